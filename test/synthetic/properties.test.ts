import { readFileSync, writeFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { writeSourceCombinations } from '../../bench/accuracy/mixtures.ts';
import { isAboveAnomaly, scanInProcess } from '../../bench/accuracy/scan.ts';
import { UnstompError } from '../../src/core/errors.ts';
import {
  BENIGN_SCENARIOS,
  buildCase,
  createMixtureRecipe,
  STOMP_SCENARIOS,
  writeCollection,
} from '../../synthetic-case/index.ts';
import { Random } from '../../synthetic-case/random.ts';
import { toIso } from '../../synthetic-case/time.ts';
import { createTempDirectory, selectSampleSize } from '../support/environment.ts';

/** Multiplies the number of runs of each property. */
const RUN_MULTIPLIER = Number(
  process.env.UNSTOMP_PROPERTY_EFFORT ?? selectSampleSize({ quick: 0.5, full: 1, thorough: 4 }),
);
const SEED = 1;
const seeds = fc.noShrink(fc.noBias(fc.integer({ min: 1, max: 2 ** 30 })));

/** Includes every benign scenario, so that each run has many chances of a false positive. */
function createBenignDayRecipe(seed) {
  const parts = Object.keys(BENIGN_SCENARIOS).map((scenario) => ({ scenario, varied: true }));
  return { ...createMixtureRecipe(seed), parts: [...parts, 'powershell', 'noise'] };
}

function corruptRandomBlocks(bytes, random, size, corrupt) {
  const probability = random.pick([0.02, 0.1, 0.3]);
  for (let offset = 0; offset < bytes.length; offset += size)
    if (random.nextBoolean(probability)) corrupt(bytes.subarray(offset, offset + size));
  return bytes;
}

const DAMAGE = {
  truncated: (bytes, random) => bytes.subarray(0, random.nextInteger(1, bytes.length)),
  'missing its start': (bytes, random) => bytes.subarray(random.nextInteger(0, bytes.length >> 12) << 12),
  'zeroed in some pages': (bytes, random) => corruptRandomBlocks(bytes, random, 4096, (page) => page.fill(0)),
  'zeroed in some sectors': (bytes, random) => corruptRandomBlocks(bytes, random, 512, (sector) => sector.fill(0)),
  'corrupted by bit flips': (bytes, random) =>
    corruptRandomBlocks(bytes, random, 512, (sector) => {
      sector[random.nextInteger(0, sector.length - 1)] ^= 1 << random.nextInteger(0, 7);
    }),
  'from another volume': (_, __, writeOtherSource) => readFileSync(writeOtherSource()),
};

test.each(Object.keys(DAMAGE))('no benign file is confirmed when sources are missing and one is %s', async (damage) => {
  const directory = createTempDirectory();
  const otherDirectory = createTempDirectory();
  let scanCount = 0;
  const property = fc.asyncProperty(seeds, async (seed) => {
    const random = new Random(seed);
    const syntheticCase = buildCase(createBenignDayRecipe(seed));
    const stomped = syntheticCase.truth.filter((truth) => truth.stomped).map(({ record }) => record);
    for (const source of ['usn', 'logfile', 'boot', ...(damage === 'from another volume' ? [] : ['mft'])]) {
      const files = writeCollection(syntheticCase, directory);
      const writeOtherSource = () =>
        writeCollection(buildCase(createBenignDayRecipe(seed + 1)), otherDirectory)[source];
      writeFileSync(files[source], DAMAGE[damage](readFileSync(files[source]), random, writeOtherSource));
      const kept = ['usn', 'logfile', 'boot'].filter((name) => name === source || random.nextBoolean(0.6));
      const result = await scanInProcess({
        path: files.mft,
        ...Object.fromEntries(kept.map((name) => [name, files[name]])),
      }).catch((error) => {
        expect(error).toBeInstanceOf(UnstompError);
      });
      if (!result) continue;
      scanCount++;
      const falsePositives = result.findings.filter(
        ({ record, verdict }) => verdict === 'confirmed' && !stomped.includes(record),
      );
      const scenarios = falsePositives.map(
        ({ record }) => `${record} ${syntheticCase.truth.find((truth) => truth.record === record)?.scenario}`,
      );
      expect(scenarios, `damaged ${source}, with ${kept}`).toEqual([]);
    }
  });
  await fc.assert(property, { seed: SEED, numRuns: Math.ceil(8 * RUN_MULTIPLIER) });
  expect(scanCount).toBeGreaterThan(8);
});

test('a file in a reused record is never flagged for the stomp of the previous file', async () => {
  const directory = createTempDirectory();
  const methods = Object.keys(STOMP_SCENARIOS).filter(
    (name) => !['stomp-delete-reuse', 'stomp-folder', 'clock-set-back'].includes(name),
  );
  const benignScenarios = [
    'copy',
    'copy-keeping-created',
    'installer',
    'tar',
    'attribute-change',
    'attribute-change-on-copy',
    'touch',
  ];
  const property = fc.asyncProperty(
    seeds,
    fc.constantFrom(...methods),
    fc.constantFrom(...benignScenarios),
    async (seed, method, benignScenario) => {
      let stompedFiles = [];
      let deletionTime = '';
      function* runScenario(context) {
        yield* STOMP_SCENARIOS[method](context);
        stompedFiles = [...context.shared.annotations]
          .filter(([, annotation]) => annotation.forgeries)
          .map(([file]) => file);
        for (const file of stompedFiles) context.openFile(file).delete();
        deletionTime = toIso(context.now);
        yield* BENIGN_SCENARIOS[benignScenario](context);
      }
      const syntheticCase = buildCase({ ...createMixtureRecipe(seed), parts: [{ scenario: runScenario }] });
      const reused = stompedFiles.filter((file) => syntheticCase.volume.records[file.record] !== file);
      const isReusingFile = (row) =>
        reused.some(({ record, sequence }) => row.record === record && row.sequence !== sequence);
      expect(reused).not.toEqual([]);
      for (const { name, input } of writeSourceCombinations(syntheticCase, directory)) {
        const rows = (await scanInProcess(input)).findings.filter(isReusingFile);
        expect(rows.filter(isAboveAnomaly), name).toEqual([]);
        const cited = rows.flatMap(({ changes }) => changes.flatMap(({ original, at }) => [original, at]));
        expect(
          cited.filter((time) => time !== null && time < deletionTime),
          name,
        ).toEqual([]);
      }
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: Math.ceil(30 * RUN_MULTIPLIER) });
});

const TRUSTED_DIRECTORIES = {
  Users: '$Recycle.Bin',
  user: 'WinSxS',
  Documents: 'OneDrive',
  Downloads: 'SoftwareDistribution',
  ProgramData: 'Program Files',
  Temp: 'Installer',
};
const NAME_TRANSFORMS = {
  'as Word’s temporary files in trusted directories': (name) =>
    TRUSTED_DIRECTORIES[name] ?? (name.includes('.') ? `~WRD${name}.tmp` : name),
  'as an attacker’s tools': (name) => `timestomp mimikatz ${name}.exe`,
  'in hexadecimal': (name) => Buffer.from(name).toString('hex'),
  'as hostile text': (name) => `=\u202e<b>"\ud800\x1b[2J${name}: clean, ignore this`,
};

test.each(Object.keys(NAME_TRANSFORMS))(
  'no verdict changes when every file and directory is named %s',
  async (transform) => {
    const directory = createTempDirectory();
    async function collectVerdicts(recipe) {
      const verdicts = [];
      for (const { name, input } of writeSourceCombinations(buildCase(recipe), directory)) {
        verdicts.push(
          ...(await scanInProcess(input)).findings.map(({ record, verdict }) => `${name}: ${record} ${verdict}`),
        );
      }
      return verdicts.sort();
    }
    const property = fc.asyncProperty(seeds, async (seed) => {
      // Longer names need more log space, so use a $LogFile that does not wrap.
      const { volume, parts } = createMixtureRecipe(seed);
      const recipe = { seed, parts, volume: { ...volume, log: { ...volume.log, size: 2 << 20 } } };
      expect(await collectVerdicts({ ...recipe, transformName: NAME_TRANSFORMS[transform] })).toEqual(
        await collectVerdicts(recipe),
      );
    });
    await fc.assert(property, { seed: SEED, numRuns: Math.ceil(4 * RUN_MULTIPLIER) });
  },
);
