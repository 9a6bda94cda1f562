import { beforeAll, describe, expect, test } from 'vitest';
import {
  findMismatches,
  formatMismatch,
  mustBeFound,
  writeCaseWithoutJournal,
  writeSourceCombinations,
} from '../../bench/accuracy/mixtures.ts';
import { scanInProcess } from '../../bench/accuracy/scan.ts';
import { BENIGN_SCENARIOS, buildCase, createMixtureRecipe, STOMP_SCENARIOS } from '../../synthetic-case/index.ts';
import { createTempDirectory } from '../support/environment.ts';

const SEED_COUNT = process.env.UNSTOMP_THOROUGH ? 300 : 60;

async function checkRecipe(recipe, directory = createTempDirectory()) {
  const syntheticCase = buildCase(recipe);
  const mismatches = [];
  for (const { name, input, ...sources } of writeSourceCombinations(syntheticCase, directory)) {
    const found = findMismatches(syntheticCase.truth, (await scanInProcess(input)).findings, sources);
    const isExempt = ({ kind, truth }) => kind === 'false-provisional' && truth.mimickedStomp && !sources.log;
    mismatches.push(
      ...found
        .filter((mismatch) => !isExempt(mismatch))
        .map((mismatch) => formatMismatch(`seed ${recipe.seed}`, name, mismatch)),
    );
  }
  return {
    truth: syntheticCase.truth,
    mismatches: mismatches.filter((mismatch) => !mismatch.startsWith('false-lead')),
  };
}

describe('each scenario alone, under each combination of sources', () => {
  test.each([...Object.keys(STOMP_SCENARIOS), ...Object.keys(BENIGN_SCENARIOS)])('%s', async (scenario) => {
    const { truth, mismatches } = await checkRecipe({ seed: 1, parts: [scenario] });
    expect(truth.some((file) => file.scenario === scenario)).toBe(true);
    expect(mismatches).toEqual([]);
  });
});

describe('seeded mixtures', () => {
  const truths = [];
  const mismatches = [];
  const filterMismatches = (pattern) => mismatches.filter((mismatch) => pattern.test(mismatch));

  beforeAll(async () => {
    const directory = createTempDirectory();
    for (let seed = 1; seed <= SEED_COUNT; seed++) {
      const result = await checkRecipe(createMixtureRecipe(seed), directory);
      truths.push(...result.truth);
      mismatches.push(...result.mismatches);
    }
  });

  test('include stomps held by both journals, by each alone, and by neither', () => {
    const changes = truths.filter((truth) => !truth.unprovableReason).flatMap((truth) => truth.changes);
    expect(new Set(changes.map(({ inJournal, inLog }) => `${inJournal} ${inLog}`)).size).toBe(4);
    expect(truths.filter((truth) => mustBeFound(truth, { journal: true, log: true })).length).toBeGreaterThan(
      SEED_COUNT,
    );
  });

  test('no benign file is confirmed', () => expect(filterMismatches(/^false-confirmed/)).toEqual([]));

  test('every catalogued stomp that a journal recorded reaches its required verdict', () =>
    expect(filterMismatches(/^missed/)).toEqual([]));

  test('an unprovable stomp is at most an anomaly', () => expect(filterMismatches(/^overclaimed/)).toEqual([]));

  test('a confirmed stomp has the true fields, times and donor', () =>
    expect(filterMismatches(/^wrong-.*got confirmed/)).toEqual([]));
});

test('without $J there are no USN sessions, so stomps are found but never confirmed', async () => {
  const directory = createTempDirectory();
  const verdicts = new Set();
  for (let seed = 1; seed <= SEED_COUNT / 3; seed++) {
    const [, { input }] = writeCaseWithoutJournal(createMixtureRecipe(seed), directory);
    for (const { verdict } of (await scanInProcess(input)).findings) verdicts.add(verdict);
  }
  expect(verdicts).toEqual(new Set(['provisional', 'anomaly']));
});

test('a seed gives the same bytes each time, and another seed gives different bytes', () => {
  const [first, again, other] = [5, 5, 6].map((seed) => buildCase(createMixtureRecipe(seed)).layout.buildImage());
  expect([first.equals(again), first.equals(other)]).toEqual([true, false]);
});
