import type { MatchedObservation } from '../../artifacts/observation.ts';
import { UsnReason } from '../../ntfs/usn/usn-record.ts';
import type { TestedWrite } from './causes/catalogue.ts';
import { SHELL_PATTERN } from './causes/copying.ts';
import { getUsnReasons } from './causes/write-context.ts';
import type { Facts } from './facts.ts';
import { createStep, type GateResult, type Step } from './judgement.ts';
import { getUpdateTime } from './logfile-updates.ts';
import type { OriginalTime } from './original-times.ts';
import { differsBeyondRounding } from './predicates.ts';
import type { TimestampWrite } from './timestamp-writes.ts';
import { getFileObservations } from './timestamp-writes.ts';

export interface GateEvaluation {
  readonly result: GateResult;
  readonly steps: readonly Step[];
}

/** Tests whether a source records the write for this record and sequence number. */
export function evaluateRecordedGate({ facts, write, alternatives }: TestedWrite): GateEvaluation {
  const { source, field, before, after, at, update, observation, session } = write;
  if (write.kind === 'arrival') {
    const result = facts.journal || facts.log ? 'fail' : 'untestable';
    return { result, steps: [createStep('recorded', 'no-call', result)] };
  }
  if (write.kind === 'unrecorded')
    return { result: 'fail', steps: [createStep('recorded', write.kind, 'fail', { source, field })] };
  const location = {
    file: observation?.file ?? source,
    offset: observation?.offset ?? update?.offset ?? session?.offset ?? null,
    lsn: update?.lsn ?? null,
    usn: session?.usn ?? null,
  };
  const observed = { seen: observation?.at ?? null, process: observation?.process ?? null };
  const foundStep = createStep('recorded', write.kind, 'found', {
    source,
    field,
    before,
    after,
    at,
    ...location,
    ...observed,
  });
  const defect = write.kind === 'witnessed' ? 'no-moment' : findRecordingDefect(facts, write, alternatives);
  if (defect) return { result: 'untestable', steps: [foundStep, createStep('recorded', defect, 'untestable')] };
  return {
    result: 'pass',
    steps: observation ? [foundStep] : [foundStep, createStep('recorded', update ? 'chain' : 'whole-life', 'pass')],
  };
}

function findRecordingDefect(
  { journal }: Facts,
  write: TimestampWrite,
  alternatives: readonly TimestampWrite[],
): string | undefined {
  const { update, session } = write;
  if (update && !update.finished) return 'unfinished';
  if (update && !update.unbroken) return 'broken-chain';
  if (write.kind === 'logged') return undefined;
  // $J records no values, so it proves a call only if nothing else since the file's creation can have set the
  // timestamp.
  if (!journal?.creation) return 'older-than-journal';
  if (!journal.isContinuous) return 'broken-life';
  if (!journal.matchesRecordUsn) return 'out-of-step';
  if (write.field !== 'created') return 'not-by-elimination';
  if (session?.changesAttributes) return 'changed-attributes';
  return alternatives.some(({ session }) => session?.nameReuse) ? 'earlier-call' : undefined;
}

/** Tests whether two sources with independent failure modes agree on the original value. */
export function evaluateCorroboratedGate({ change, candidates, independentSourceCount }: OriginalTime): GateEvaluation {
  const candidateSteps = candidates.map(({ source, value, file, offset }) =>
    createStep('corroborated', 'word', 'found', { source, value, file, offset }),
  );
  const hasDissent = candidates.some(({ source }) => !change.sources.includes(source));
  const result = independentSourceCount >= 2 ? 'pass' : hasDissent ? 'fail' : 'untestable';
  const values = { field: change.field, sources: change.sources.join(', ') };
  return { result, steps: [...candidateSteps, createStep('corroborated', 'agreement', result, values)] };
}

/** Tests whether every ordinary cause is refuted for every write that can have produced the value. */
export function evaluateUnexplainedGate(decisive: TestedWrite, testedWrites: readonly TestedWrite[]): GateEvaluation {
  if (decisive.shownCause)
    return {
      result: 'fail',
      steps: [createStep('unexplained', 'cause', 'shown', { causes: decisive.shownCause.name })],
    };
  const names = new Set<string>();
  for (const { possibleCauses } of testedWrites) for (const { name } of possibleCauses) names.add(name);
  const causes = [...names].join(' ');
  const blockingSteps = [
    ...(causes ? [createStep('unexplained', 'cause', 'possible', { causes })] : []),
    ...findCoverageGaps(decisive).map((rule) => createStep('unexplained', rule, 'untestable')),
  ];
  if (blockingSteps.length > 0) return { result: 'untestable', steps: blockingSteps };
  return { result: 'pass', steps: [createStep('unexplained', 'cause', 'refuted', { field: decisive.write.field })] };
}

/** A cause is refuted by the absence of its traces, which proves nothing where records are missing or damaged. */
function findCoverageGaps({ facts, write }: TestedWrite): string[] {
  const { journal, log, fn, si } = facts;
  const { session, update, observation } = write;
  if (write.kind !== 'logged' && write.kind !== 'call') return ['call-unseen'];
  const changedTime = update && getUpdateTime({ ...update, embedded: null });
  const pairs = [
    [session?.basicInfoChangeAt, update?.embedded?.time],
    [journal?.creation?.time, log?.initial?.times.changed],
    [changedTime === update?.before.changed ? null : changedTime, update?.embedded?.time],
  ];
  // A rename after the write would have copied the new value into $FN.
  const isNeverRenamed = fn !== null && fn[write.field] !== si[write.field];
  const isGapNearby = session != null && !(session.isCoveredBefore && session.isCoveredAfter);
  return [
    !observation && !(getUsnReasons(write) & UsnReason.BasicInfoChange) && 'open-unseen',
    observation !== undefined && !session && !wasCreatedBySameShell(facts, observation) && 'writes-unseen',
    isGapNearby && !(update && journal?.isContinuous && isNeverRenamed) && 'gap-nearby',
    !isNeverRenamed && !(session && journal?.matchesRecordUsn) && 'rename-unseen',
    pairs.some(([a, b]) => a != null && b != null && differsBeyondRounding(a, b)) && 'two-clocks',
  ].filter((rule) => rule !== false);
}

/**
 * An event log filters by process and path and may omit clock changes, so the absence of a data write before `call`
 * refutes nothing. Two positive facts are required: the process is a shell, which has no command that sets the creation
 * time of a file as it writes it, and an undamaged log shows the same program creating this file.
 */
function wasCreatedBySameShell(facts: Facts, call: MatchedObservation): boolean {
  return (
    SHELL_PATTERN.test(call.process ?? '') &&
    getFileObservations(facts, 'created').some(
      ({ isLogComplete, process, file }) => isLogComplete && process === call.process && file === call.file,
    )
  );
}

/** Tests whether the change matches a known forgery method. */
export function evaluateFingerprintedGate(methods: readonly Step[]): GateEvaluation {
  return methods.length > 0
    ? { result: 'pass', steps: methods }
    : { result: 'fail', steps: [createStep('fingerprinted', 'no-method', 'fail')] };
}
