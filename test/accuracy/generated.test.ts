import { expect, test } from 'vitest';
import { evaluateGeneratedVolume } from '../../bench/accuracy/trials.ts';
import { ATTACK_FAMILIES, BENIGN_FAMILIES, createPlan, getStyles } from '../../synthetic-case/index.ts';
import { createTempDirectory, selectSampleSize } from '../support/environment.ts';
import { findViolations, getDelays, THOROUGH } from './properties.ts';

/** Each round uses every delay once, and rotates the styles by one. */
const ROUND_COUNT = THOROUGH ? 12 : 1;

const DELAY_STRIDE = selectSampleSize({ quick: 5, full: 1, thorough: 1 });

async function runAllDelays(family) {
  const directory = createTempDirectory();
  const styles = getStyles(family);
  const violations = [];
  for (let round = 0; round < ROUND_COUNT; round++) {
    for (const [index, delay] of getDelays(family).entries()) {
      if (index % DELAY_STRIDE !== 0) continue;
      const plan = createPlan({
        family,
        delay,
        seed: 100 * round + index,
        style: styles[(round + index) % styles.length],
      });
      violations.push(...findViolations(await evaluateGeneratedVolume(plan, directory)));
    }
  }
  return violations;
}

test.each(ATTACK_FAMILIES)(
  '%s is clean at no delay up to an hour, and no additional source makes it clean',
  async (family) => {
    expect(await runAllDelays(family)).toEqual([]);
  },
);

test.each(BENIGN_FAMILIES)('%s is confirmed at no delay in its range, from any sources', async (family) => {
  expect(await runAllDelays(family)).toEqual([]);
});
