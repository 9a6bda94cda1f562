import { expect, test } from 'vitest';
import { judgeVolume } from '../../src/engine/judged-volume.ts';
import {
  ATTACK_FAMILIES,
  BENIGN_FAMILIES,
  buildCase,
  buildTrial,
  createMixtureRecipe,
  createPlan,
  writeCollection,
} from '../../synthetic-case/index.ts';
import { createTempDirectory } from '../support/environment.ts';
import { readVolumeFromPath } from '../support/volumes.ts';
import { findInconsistencies } from './volume-consistency.ts';

const SEED_COUNT = process.env.UNSTOMP_THOROUGH ? 20 : 1;

async function findInconsistenciesForAllSources(build) {
  const [directory, errors] = [createTempDirectory(), []];
  for (let seed = 1; seed <= SEED_COUNT; seed++) {
    const { mft, usn, logfile, boot } = writeCollection(build(seed), directory);
    for (const companions of [{}, { usn }, { logfile, boot }, { usn, logfile, boot }]) {
      const found = findInconsistencies(judgeVolume(await readVolumeFromPath(mft, companions), true));
      errors.push(...found.map((error) => `seed ${seed} [${Object.keys(companions)}] ${error}`));
    }
  }
  return errors;
}

test.each([...ATTACK_FAMILIES, ...BENIGN_FAMILIES])(
  'the columns and episodes agree with the rules on %s',
  async (family) => {
    expect(await findInconsistenciesForAllSources((seed) => buildTrial(createPlan({ family, seed })))).toEqual([]);
  },
);

test.each([100, 200, 300, 400, 500])(
  'the columns and episodes agree with the rules on a mixture of scenarios, from seed %i',
  async (firstSeed) => {
    expect(await findInconsistenciesForAllSources((seed) => buildCase(createMixtureRecipe(firstSeed + seed)))).toEqual(
      [],
    );
  },
);
