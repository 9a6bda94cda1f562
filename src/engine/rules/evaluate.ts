// The entry point of the rules: turns a `History` into a `RuleResult`.

import { getElapsedTicks, getSubSecondTicks } from '../../core/filetime.ts';
import { assessFields, type FieldAssessment, listReportedWrites } from './assessment.ts';
import type { TestedWrite } from './causes/catalogue.ts';
import type { Facts, FileFacts, History } from './facts.ts';
import {
  evaluateCorroboratedGate,
  evaluateFingerprintedGate,
  evaluateRecordedGate,
  evaluateUnexplainedGate,
  type GateEvaluation,
} from './gates.ts';
import { createStep, GATES, type RuleResult, type Step } from './judgement.ts';
import { LIMITS } from './limits.ts';
import { findMatchingTools, hasForgedChanged, matchMethods } from './methods.ts';
import { findOriginalTime, type OriginalTime } from './original-times.ts';
import { isRounded } from './predicates.ts';
import { createRankSteps, createRarityStep, getRarityPoints } from './rank.ts';

/** Points for each gate passed. They outweigh all rank signals. */
const POINTS_PER_GATE = 200;
const CLOCK_ROLLBACK_POINTS = 60;

interface Evaluation
  extends Pick<RuleResult, 'verdict' | 'reason'>,
    Partial<Pick<RuleResult, 'changes' | 'methods' | 'score' | 'group'>> {
  /** In the order of `GATES`. */
  readonly gateEvaluations: readonly GateEvaluation[];
  readonly rankSteps?: readonly Step[];
}

/**
 * Evaluates one file in isolation: finds its timestamp writes, tests their causes, and runs the gates on the
 * unexplained ones. The result depends only on `history`, so a verifier can reproduce it from a leaf.
 */
export function evaluateRules(
  history: History,
  assessments = history.facts ? assessFields(history.file, history.facts) : [],
): RuleResult {
  const { file, facts } = history;
  const { verdict, reason, gateEvaluations, changes, methods, rankSteps, score, group } = evaluateVerdict(
    history,
    assessments,
  );
  const [recorded, corroborated, unexplained, fingerprinted] = gateEvaluations.map(({ result }) => ({ result }));
  return {
    verdict,
    reason,
    gates: { recorded, corroborated, unexplained, fingerprinted },
    changes,
    acts: facts ? listReportedWrites(file, facts, assessments) : [],
    methods,
    donors: [],
    score,
    group,
    steps: createCauseSteps(assessments).concat(...gateEvaluations.map(({ steps }) => steps), rankSteps),
  };
}

/** Like `evaluateRules`, but skips the reported writes and the cause steps. */
export function evaluateVerdict(
  { file, facts }: History,
  assessments: readonly FieldAssessment[],
): Required<Evaluation> {
  const suspect = assessments.filter(({ status }) => status !== 'clean');
  const decisive = suspect.find(({ status }) => status === 'provisional') ?? suspect[0];
  const evaluation = decisive
    ? evaluateFinding(decisive, assessments)
    : facts
      ? (evaluateClockRollback(facts) ?? evaluateCleanFile(facts, assessments))
      : evaluateUnreadableRecord(file);
  const {
    verdict,
    reason,
    gateEvaluations,
    changes = [],
    methods = [],
    rankSteps = [],
    score = 0,
    group = null,
  } = evaluation;
  return { verdict, reason, gateEvaluations, changes, methods, rankSteps, score, group };
}

/**
 * Adds the group, its rarity and the donors, which are known only after the whole volume is judged. The verdict is
 * unchanged.
 */
export function applyGroupRarity(result: RuleResult, { facts }: History): RuleResult {
  if (!facts?.group || result.verdict === 'clean') return result;
  const rarity = createRarityStep(facts.group);
  const score = result.score + getRarityPoints(facts.group);
  return { ...result, donors: facts.donors, score, group: facts.group.id, steps: result.steps.concat(rarity) };
}

/** Lowers `confirmed` to `provisional` unless `canConfirm`. This is the only effect of the signing key on a result. */
export function capVerdictForDemoKey<Result extends Pick<RuleResult, 'verdict'>>(
  result: Result,
  canConfirm: boolean,
): Result {
  return result.verdict === 'confirmed' && !canConfirm ? { ...result, verdict: 'provisional' } : result;
}

function createCauseSteps(assessments: readonly FieldAssessment[]): Step[] {
  const steps: Step[] = [];
  for (const { testedWrites } of assessments) {
    for (const { write, shownCause, possibleCauses } of testedWrites) {
      const values = { field: write.field, at: write.at };
      if (shownCause) steps.push(createStep('causes', shownCause.name, 'shown', values));
      else
        steps.push(
          ...possibleCauses.map(({ name }) => createStep('causes', name, 'possible', values)),
          createStep('causes', 'others', 'refuted', values),
        );
    }
  }
  return steps;
}

/** Runs the gates on `assessment`, a field that no shown cause explains. */
function evaluateFinding(assessment: FieldAssessment, assessments: readonly FieldAssessment[]): Evaluation {
  const { decisive, testedWrites, status } = assessment;
  const originals = findOriginalTimes(assessment, assessments);
  const forgery = { facts: decisive.facts, write: decisive.write, changes: originals.map(({ change }) => change) };
  const matched = matchMethods(forgery);
  const gateEvaluations = [
    evaluateRecordedGate(decisive),
    evaluateCorroboratedGate(originals[0]),
    evaluateUnexplainedGate(decisive, testedWrites),
    evaluateFingerprintedGate(matched),
  ];
  const passCount = gateEvaluations.filter(({ result }) => result === 'pass').length;
  const isOnExistingFile = status === 'provisional';
  const names = matched.map(({ rule }) => rule);
  const tools = isOnExistingFile ? findMatchingTools(forgery, names) : [];
  const rankSteps = createRankSteps(decisive, matched);
  return {
    verdict: isOnExistingFile ? (passCount === gateEvaluations.length ? 'confirmed' : 'provisional') : 'anomaly',
    reason: getFindingReason(decisive, isOnExistingFile),
    gateEvaluations,
    changes: forgery.changes,
    methods: names.map((name) => ({ name, tools })),
    rankSteps,
    score: rankSteps.reduce(
      (sum, { values }) => sum + Number(values.points),
      isOnExistingFile ? POINTS_PER_GATE * passCount : 0,
    ),
  };
}

/**
 * Returns the original of each suspect field. The gates evaluate the first. A copy inherits an old $SI modified, so a
 * clean modified field is included only if it is linked to the decisive write.
 */
function findOriginalTimes(assessment: FieldAssessment, assessments: readonly FieldAssessment[]): OriginalTime[] {
  const { facts, write } = assessment.decisive;
  const isLinked = ({ status, decisive }: FieldAssessment) =>
    status !== 'clean' ||
    (decisive.write.field === 'modified' &&
      (facts.si.modified === facts.si.created || (decisive.write.session ?? null) === (write.session ?? null)));
  const others = assessments.filter((other) => other !== assessment && isLinked(other));
  const originals = [assessment, ...others].map(({ decisive, testedWrites }) => {
    const sameCall = testedWrites.find((other) => other.write.session === write.session) ?? decisive;
    return findOriginalTime(facts, decisive.write.field, decisive === assessment.decisive ? write : sameCall.write);
  });
  const isStillForged = !write.update || write.update.after.changed === facts.si.changed;
  const includesChanged =
    isStillForged && hasForgedChanged({ facts, write }) && !(write.at && facts.si.changed >= write.at);
  return includesChanged ? [...originals, findOriginalTime(facts, 'changed', write)] : originals;
}

function getFindingReason(decisive: TestedWrite, isOnExistingFile: boolean): string {
  const { kind, source, observation } = decisive.write;
  if (kind === 'unrecorded')
    return source === '$LogFile' && decisive.facts.log?.unlogged.length ? 'raw-edit' : 'unrecorded-change';
  if (kind === 'witnessed')
    return observation?.event === 'snapshot' ? 'changed-since-snapshot' : 'changed-since-witness';
  if (isOnExistingFile) return 'rewritten';
  return decisive.isAtCreation ? 'arrived-alone' : 'redated';
}

/**
 * Reports a file created during a clock rollback. A rollback with many created files is ignored: that is a computer
 * that booted with a dead clock battery.
 */
export function evaluateClockRollback({ clockRollback, si }: Facts): Evaluation | undefined {
  if (!clockRollback || clockRollback.createdFileCount >= LIMITS.minLargeBatchCount) return undefined;
  const { source, from, to, process } = clockRollback;
  const rollbackStep = createStep('recorded', 'excursion', 'found', { source, from, to, process });
  return {
    verdict: 'anomaly',
    reason: 'clock-set-back',
    gateEvaluations: createUntestedGates('no-time-set').with(0, { result: 'untestable', steps: [rollbackStep] }),
    changes: [{ field: 'created', original: from, sources: [source], stored: si.created, at: null }],
    score: CLOCK_ROLLBACK_POINTS,
  };
}

function evaluateCleanFile(facts: Facts, assessments: readonly FieldAssessment[]): Evaluation {
  const explainingWrite = findExplainingWrite(assessments);
  const [, corroborated, , fingerprinted] = createUntestedGates('explained');
  const gateEvaluations = explainingWrite
    ? [evaluateRecordedGate(explainingWrite), corroborated, evaluateUnexplainedGate(explainingWrite, []), fingerprinted]
    : createUntestedGates('no-time-set');
  return { verdict: 'clean', reason: getCleanReason(facts, explainingWrite), gateEvaluations };
}

/**
 * Returns the write whose cause is a clean file's reason. Without $LogFile, an old $SI modified at creation is skipped,
 * because every copy has one.
 */
export function findExplainingWrite(assessments: readonly FieldAssessment[]): TestedWrite | undefined {
  return assessments.find(
    ({ decisive }) => decisive.write.field === 'created' || decisive.write.update || !decisive.isAtCreation,
  )?.decisive;
}

export function getCleanReason(
  { si, inferredCreation, clockRollback }: Facts,
  explainingWrite: TestedWrite | undefined,
): string {
  if (explainingWrite?.shownCause) return explainingWrite.shownCause.name;
  if (inferredCreation && isRounded(getElapsedTicks(si.created, inferredCreation.time), getSubSecondTicks(si.created)))
    return 'rounded';
  return clockRollback ? 'clock-step' : 'consistent';
}

function evaluateUnreadableRecord({ damage }: FileFacts): Evaluation {
  return {
    verdict: 'unreadable',
    reason: 'damaged-record',
    gateEvaluations: createUntestedGates('unreadable'),
    rankSteps: [createStep('causes', 'damage', 'found', { damage })],
    group: `damaged: ${damage?.replace(/0x\w+|\d+/g, 'N')}`,
  };
}

function createUntestedGates(ruleName: string): GateEvaluation[] {
  return GATES.map((stage) => ({ result: 'untestable', steps: [createStep(stage, ruleName, 'untestable')] }));
}
