import { beforeAll, describe, expect, test } from 'vitest';
import { Injector, UNINJECTABLE_FAMILIES } from '../../bench/accuracy/injector/injector.ts';
import { isAboveAnomaly } from '../../bench/accuracy/scan.ts';
import { createPlans, evaluateInjectedVolume, MFT_ONLY, WITH_JOURNAL } from '../../bench/accuracy/trials.ts';
import { ATTACK_FAMILIES, BENIGN_FAMILIES, createPlan } from '../../synthetic-case/index.ts';
import { getCorpusPath, hasCorpus } from '../support/environment.ts';
import { findViolations, getDelays, THOROUGH } from './properties.ts';

const COPY_COUNT = THOROUGH ? 48 : 16;

describe.skipIf(!hasCorpus).each(['win7-benign', 'xp-intrusion+J'])('activities injected into %s', (host) => {
  let injector: Injector;
  beforeAll(() => {
    injector = new Injector(host, getCorpusPath());
  });

  /** Injects one activity of each family into each copy, so that every family runs with each of its delays. */
  async function runAllDelays(families) {
    const violations = [];
    for (let seed = 0; seed < COPY_COUNT; seed++) {
      const plans = families
        .filter((family) => !UNINJECTABLE_FAMILIES.includes(family))
        .map((family, index) => {
          const delays = getDelays(family);
          return createPlan({ family, seed: 100 * seed + index, delay: delays[(seed + index) % delays.length] });
        });
      const results = await evaluateInjectedVolume(injector.inject(plans, { seed }), [MFT_ONLY, WITH_JOURNAL]);
      violations.push(...plans.flatMap((_, index) => findViolations(results.map(({ outcomes }) => outcomes[index]))));
    }
    return violations;
  }

  test('no attack is clean at any delay up to an hour, and $J never makes one clean', async () => {
    expect(await runAllDelays(ATTACK_FAMILIES)).toEqual([]);
  });

  test('no benign activity is confirmed at any delay in its range', async () => {
    expect(await runAllDelays(BENIGN_FAMILIES)).toEqual([]);
  });
});

test.skipIf(!hasCorpus)(
  'a clock that ran ahead during installation causes no false positive and no missed stomp',
  async () => {
    const injected = new Injector('win7-benign', getCorpusPath()).inject(createPlans(1, ['A1', 'A2']), {
      seed: 1,
      clockAhead: true,
    });
    const results = await evaluateInjectedVolume(injected, [MFT_ONLY, WITH_JOURNAL]);
    expect(results.flatMap(({ otherFindings }) => otherFindings.filter(isAboveAnomaly))).toEqual([]);
    expect(results.flatMap(({ outcomes }) => outcomes.flatMap((outcome) => findViolations([outcome])))).toEqual([]);
  },
);
