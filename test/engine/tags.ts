import { judgeHistory } from '../../src/engine/judge.ts';
import { CAUSES } from '../../src/engine/rules/causes/catalogue.ts';
import { GATES, mayConfirm } from '../../src/engine/rules/judgement.ts';

/**
 * Returns the judgement of `history` as tags that a case can expect: the verdict, `as:REASON`, `shown:CAUSE`,
 * `GATE:RESULT`, `GATE:STEP`, `method:NAME`, `tools:A+B`, `sign:NAME`, and the changes and writes with their values.
 */
export function getTags(history, canConfirm = true) {
  const { verdict, reason, gates, steps, methods, changes, acts, score, group } = judgeHistory(history, canConfirm);
  const causes = steps.filter(({ stage }) => stage === 'causes');
  const createdCauses = causes.filter(({ values }) => values.field === 'created');
  const tools = [...new Set(methods.flatMap((method) => method.tools))];
  return new Set([
    ...[verdict, `as:${reason}`, `score:${score}`, `group:${group}`, `may-confirm:${mayConfirm(gates, canConfirm)}`],
    ...getCauseTags(causes),
    ...getCauseTags(createdCauses).map((tag) => `created.${tag}`),
    ...steps.flatMap(getStepTags),
    ...GATES.map((gate) => `${gate}:${gates[gate].result}`),
    `words:${steps.filter(({ rule }) => rule === 'word').length}`,
    `tools:${tools.join('+').replaceAll(' ', '') || 'none'}`,
    `changes:${changes.map(({ field }) => field).join('+')}`,
    ...changes.flatMap(({ field, original, sources, at }) => [
      `${field}.original:${original}`,
      `${field}.sources:${sources.toSorted().join('+').replaceAll(' ', '-')}`,
      `${field}.at:${at}`,
    ]),
    `acts:${acts.map(({ field, cause }) => (cause ? `${field}(${cause})` : field)).join('+')}`,
    ...acts.flatMap(({ field, before, after, source }) => [`${field}:${before}>${after}`, `by:${source}`]),
  ]);
}

/** A cause counts as refuted if it is shown or possible for none of the writes. */
function getCauseTags(steps) {
  const unrefuted = steps.filter(({ outcome }) => outcome !== 'refuted');
  const isRefuted = ({ name }) => unrefuted.length < steps.length && !unrefuted.some(({ rule }) => rule === name);
  return [
    ...unrefuted.map(({ outcome, rule }) => `${outcome}:${rule}`),
    ...CAUSES.filter(isRefuted).map(({ name }) => `refuted:${name}`),
  ];
}

function getStepTags({ stage, rule, outcome, values }) {
  if (stage === 'rank') return `sign:${rule}`;
  if (outcome !== 'matched') return `${stage}:${rule}`;
  return [`method:${rule}`, `method:${rule}:${(values.fields ?? values.field)?.replaceAll(' ', '+')}`];
}

/** Returns the expected tags of a case that are unmet. `!tag` must be absent, and `a|b` needs either. */
export function findUnmetTags([, history, expected, { canConfirm = true } = {}]) {
  const tags = getTags(history, canConfirm);
  const isMet = (tag) =>
    tag.startsWith('!') ? !tags.has(tag.slice(1)) : tag.split('|').some((option) => tags.has(option));
  return expected.split(' ').filter((tag) => !isMet(tag));
}
