import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeRank, judgeHistory } from '../../src/engine/judge.ts';
import { CAUSES } from '../../src/engine/rules/causes/catalogue.ts';
import { GATES } from '../../src/engine/rules/judgement.ts';
import { METHODS } from '../../src/engine/rules/methods.ts';
import { RANK_SIGNALS } from '../../src/engine/rules/rank.ts';
import { CAUSE_DESCRIPTIONS, CAUSE_NAMES, formatStep } from '../../src/engine/sentences.ts';
import { ROOT } from '../support/environment.ts';
import { CASES_BY_TOPIC } from './cases/index.ts';
import { getTags } from './tags.ts';

const cases = Object.values(CASES_BY_TOPIC).flat();
const expectedTags = new Set(
  cases.flatMap(([, , expected]) => expected.split(' ')).map((tag) => tag.replace(/^created\./, '')),
);
const judgements = cases.map(([, history, , options]) => judgeHistory(history, options?.canConfirm ?? true));
const causes = CAUSES.map(({ name }) => name);

/** The first three causes leave no traces, and an installation batch is always shown or refuted. */
const UNREACHABLE_OUTCOMES = ['shown:time-sync', 'shown:updated', 'shown:converted', 'possible:arrived-in-company'];

test('the cases cover each outcome of each cause and gate, and each method and signal', () => {
  const outcomes = [
    ...causes.flatMap((cause) => ['shown', 'possible', 'refuted'].map((outcome) => `${outcome}:${cause}`)),
    ...GATES.flatMap((gate) => ['pass', 'fail', 'untestable'].map((result) => `${gate}:${result}`)),
    ...Object.keys(METHODS).map((method) => `!method:${method}`),
    ...Object.keys(RANK_SIGNALS).flatMap((sign) => [`sign:${sign}`, `!sign:${sign}`]),
  ];
  expect(outcomes.filter((tag) => !expectedTags.has(tag)).sort()).toEqual(UNREACHABLE_OUTCOMES.toSorted());
});

test('each tag that a case forbids occurs in some judgement', () => {
  const actualTags = new Set(cases.flatMap(([, history]) => [...getTags(history)]));
  expect([...expectedTags].filter((tag) => tag.startsWith('!') && !actualTags.has(tag.slice(1)))).toEqual([]);
});

test('every cause has a name and a description', () => {
  expect(causes.filter((cause) => !CAUSE_NAMES[cause])).toEqual([]);
  expect(causes.filter((cause) => !CAUSE_DESCRIPTIONS[cause]).map((cause) => `shown:${cause}`)).toEqual(
    UNREACHABLE_OUTCOMES.slice(0, 3),
  );
});

test('every code has a sentence with no missing value', () => {
  const sentences = judgements.flatMap(({ summary, gates, methods, steps }) => [
    summary,
    ...GATES.flatMap((gate) => gates[gate].facts),
    ...methods.map(({ detail }) => detail),
    ...steps.filter(({ stage }) => stage === 'rank').map(formatStep),
  ]);
  expect(
    [...new Set(sentences)].filter((text) => !text || /undefined|null|NaN|\[object| {2}| [.,]/.test(text)),
  ).toEqual([]);
});

test('describeRank explains the rank of an anomaly, and the signed summary does not', () => {
  const rankedAnomalies = judgements.filter(
    ({ verdict, steps }) => verdict === 'anomaly' && steps.some(({ stage }) => stage === 'rank'),
  );
  expect(rankedAnomalies.length).toBeGreaterThan(0);
  for (const { summary, steps } of rankedAnomalies) {
    expect(describeRank(steps)).toMatch(/^It ranks (higher|lower) because /);
    expect(summary).not.toContain('It ranks');
  }
});

test('the manual names every reason, cause, method and signal', () => {
  const manual = readFileSync(join(ROOT, 'docs/rules.md'), 'utf8');
  const codes = [...judgements.map(({ reason }) => reason), ...causes, ...Object.keys({ ...METHODS, ...RANK_SIGNALS })];
  expect([...new Set(codes)].filter((code) => !manual.includes(`\`${code}\``))).toEqual([]);
});
