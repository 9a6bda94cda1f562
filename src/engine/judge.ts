import { formatList } from '../core/text.ts';
import { applyGroupRarity, capVerdictForDemoKey, evaluateRules } from './rules/evaluate.ts';
import type { History } from './rules/facts.ts';
import { GATES, type GateName, type Judgement, type RuleResult, type Step } from './rules/judgement.ts';
import { CAUSE_DESCRIPTIONS, formatSiFields, formatSource, formatStep, type PrintableStep } from './sentences.ts';

const MAX_LISTED_SIGNAL_COUNT = 3;

/**
 * Returns the verdict on `history`, as codes and as sentences. This is a pure function.
 * @param canConfirm False for the demo key, which caps the verdict at `provisional`.
 * @param result The result of `evaluateRules(history)`, if the caller already has it.
 */
export function judgeHistory(
  history: History,
  canConfirm: boolean,
  result: RuleResult = evaluateRules(history),
): Judgement {
  return addSentences(capVerdictForDemoKey(applyGroupRarity(result, history), canConfirm));
}

function addSentences(result: RuleResult): Judgement {
  const { verdict, reason, changes, acts, donors, score, group, steps } = result;
  const describeGate = (name: GateName) => ({
    result: result.gates[name].result,
    facts: steps.filter(({ stage }) => stage === name).map(formatGateFact),
  });
  const [recorded, corroborated, unexplained, fingerprinted] = GATES.map(describeGate);
  const matched = steps.filter(({ outcome }) => outcome === 'matched');
  return {
    verdict,
    reason,
    changes,
    acts,
    donors,
    score,
    group,
    steps,
    summary: formatSummary(result),
    gates: { recorded, corroborated, unexplained, fingerprinted },
    methods: result.methods.map(({ name, tools }, index) => ({ name, tools, detail: formatStep(matched[index]) })),
  };
}

function formatGateFact(step: Step): string {
  return step.outcome === 'matched' ? `${formatStep(step)}.` : formatStep(step);
}

function formatSummary(result: RuleResult): string {
  const { verdict, reason, steps } = result;
  if (verdict === 'clean') return CAUSE_DESCRIPTIONS[reason][0];
  if (verdict === 'unreadable') return `The MFT record cannot be judged: ${steps.at(-1)?.values.damage}.`;
  if (verdict === 'provisional') return `${describeFinding(result)} ${describeUnmetGates(result)}`;
  return describeFinding(result);
}

function describeFinding({ reason, changes, gates, acts }: RuleResult): string {
  const isSingular = changes.length === 1;
  const fields = formatSiFields(changes.map(({ field }) => field).join(' '));
  const were = isSingular ? 'was' : 'were';
  switch (reason) {
    case 'rewritten':
      return `${fields} ${were} ${gates.recorded.result === 'pass' ? '' : 'probably '}rewritten after the file was created.`;
    case 'redated':
      return `${fields} ${were} set on an existing file. An ordinary tool may have done it.`;
    case 'arrived-alone':
      return `${fields} ${isSingular ? 'does' : 'do'} not match the file's creation on this volume, and no ordinary cause is shown.`;
    case 'raw-edit':
      return `${fields} differ${isSingular ? 's' : ''} from what $LogFile last wrote, as after a raw disk edit.`;
    case 'unrecorded-change':
      return `The USN journal covers the file since FILE_CREATE, but no BASIC_INFO_CHANGE can have set ${fields}, as after a raw disk edit.`;
    case 'clock-set-back':
      return 'The file was created while the system clock was set back, and the clock was restored afterwards.';
    default:
      return `Another source (${formatSource(acts.at(-1)?.source ?? null)}) contradicts this file's ${formatSiFields(changes[0].field)}.`;
  }
}

const UNMET_GATE_CLAUSES: Readonly<Record<GateName, string>> = {
  recorded: 'the timestamp change is not fully recorded',
  corroborated: 'no second source records the original value',
  unexplained: 'an ordinary cause is not ruled out',
  fingerprinted: 'it matches no known forgery method',
};

function describeUnmetGates({ gates }: RuleResult): string {
  const clauses = GATES.filter((gate) => gates[gate].result !== 'pass').map((gate) => UNMET_GATE_CLAUSES[gate]);
  return clauses.length === 0
    ? 'The demo key cannot confirm it.'
    : `It is not confirmed, since ${formatList(clauses)}.`;
}

/** Returns sentences on the signals in `steps` that raised and lowered the score. Accepts a leaf's `judgement.steps`. */
export function describeRank(steps: readonly PrintableStep[]): string {
  const rankSteps = steps.filter(({ stage }) => stage === 'rank');
  const getPoints = ({ values }: PrintableStep) => Number(values.points);
  const raisesRank = (step: PrintableStep) => getPoints(step) > 0 || (step.rule === 'rarity' && getPoints(step) === 0);
  const raising = rankSteps.filter(raisesRank).sort((a, b) => getPoints(b) - getPoints(a));
  const lowering = rankSteps.filter((step) => !raisesRank(step));
  const formatSignals = (prefix: string, signals: PrintableStep[]) =>
    signals.length > 0 && `${prefix} ${formatList(signals.slice(0, MAX_LISTED_SIGNAL_COUNT).map(formatStep))}.`;
  return [formatSignals('It ranks higher because', raising), formatSignals('It ranks lower because', lowering)]
    .filter(Boolean)
    .join(' ');
}
