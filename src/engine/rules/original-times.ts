import type { Observation } from '../../artifacts/observation.ts';
import { type FileTime, getElapsedTicks } from '../../core/filetime.ts';
import { UsnReason } from '../../ntfs/usn/usn-record.ts';
import type { Facts } from './facts.ts';
import type { Change, JudgedField } from './judgement.ts';
import { LIMITS } from './limits.ts';
import { getSetFields } from './logfile-updates.ts';
import { changesFileSize, findLastDataWrite, isFnCreatedSet, isWithin } from './predicates.ts';
import type { TimestampWrite } from './timestamp-writes.ts';
import { getFileObservations } from './timestamp-writes.ts';

/** One source's value for a timestamp before it was set. */
type OriginalTimeCandidate = Pick<Observation, 'source' | 'value' | 'resolution' | 'basis' | 'file' | 'offset'>;

export interface OriginalTime {
  readonly change: Change;
  readonly candidates: readonly OriginalTimeCandidate[];
  /** The number of sources with independent failure modes that report `change.original`. */
  readonly independentSourceCount: number;
}

/**
 * Selects the value on which the most independent sources agree. Ties go to the candidate nearest the file's creation.
 */
export function findOriginalTime(facts: Facts, field: JudgedField, write: TimestampWrite): OriginalTime {
  const stored = facts.si[field];
  const all =
    field === 'created' ? listCreatedCandidates(facts, write) : listMutableFieldCandidates(facts, field, write);
  const candidates = all.filter(({ value, resolution }) => !isWithin(value, stored, resolution));
  let majority: OriginalTimeCandidate[] = [];
  let independentSourceCount = 0;
  for (const candidate of candidates) {
    const agreeing = candidates.filter((other) => candidatesAgree(candidate, other));
    const sourceCount = listDistinct(agreeing, getIndependenceKey).length;
    if (sourceCount > independentSourceCount) {
      majority = agreeing;
      independentSourceCount = sourceCount;
    }
  }
  const mostPrecise = majority.find(({ resolution }) => majority.every((other) => other.resolution >= resolution));
  const sources = listDistinct(majority, ({ source }) => source);
  return {
    change: { field, original: mostPrecise?.value ?? null, sources, stored, at: write.at },
    candidates,
    independentSourceCount,
  };
}

/** Uses a linear search, which is faster than a Set for so few candidates. */
function listDistinct(
  candidates: readonly OriginalTimeCandidate[],
  getName: (candidate: OriginalTimeCandidate) => string,
): string[] {
  const names: string[] = [];
  for (const candidate of candidates) if (!names.includes(getName(candidate))) names.push(getName(candidate));
  return names;
}

function candidatesAgree(a: OriginalTimeCandidate, b: OriginalTimeCandidate): boolean {
  return isWithin(a.value, b.value, Math.max(a.resolution, b.resolution, LIMITS.maxSameEventSkew));
}

/** Copies of $SI, such as those in an LNK file and a VSS snapshot, count as one source. */
function getIndependenceKey({ basis, source }: OriginalTimeCandidate): string {
  return basis === 'stored' ? basis : source;
}

function createClockCandidate(source: string, value: FileTime, offset: number, resolution = 0): OriginalTimeCandidate {
  return { source, value, resolution, basis: 'clock', file: source === '$FILE_NAME' ? '$MFT' : source, offset };
}

/** The original is the time of creation on this volume, not a date inherited from a copy source. */
function listCreatedCandidates(facts: Facts, write: TimestampWrite): OriginalTimeCandidate[] {
  const { journal, log, fn, fnOffset } = facts;
  const createdUpdates = log?.updates.filter(({ before, after }) => before.created !== after.created) ?? [];
  // A rename copies the current $SI into $FN, which may be an earlier forgery.
  const isCopied = isFnCreatedSet(facts) || createdUpdates.some(({ after }) => after.created === fn?.created);
  const observations = getFileObservations(facts, 'created');
  const firstCall = observations.find(({ relation }) => relation === 'set-to');
  const candidates: OriginalTimeCandidate[] = [];
  if (journal?.creation)
    candidates.push(
      createClockCandidate(journal.source, journal.creation.time, journal.creation.offset, LIMITS.maxSameEventSkew),
    );
  if (log?.initial) candidates.push(createClockCandidate('$LogFile', log.initial.times.created, log.initial.offset));
  if (write.kind === 'unrecorded' && write.before !== null)
    candidates.push(createClockCandidate(write.source, write.before, facts.siOffset));
  const observedValues = observations.filter(({ relation }) => relation === 'was');
  // An observation of another value takes precedence over $FN, which may be forged too.
  if (write.kind === 'witnessed') candidates.push(...observedValues);
  if (fn && fnOffset !== null && !isCopied) candidates.push(createClockCandidate('$FILE_NAME', fn.created, fnOffset));
  if (write.kind !== 'witnessed') candidates.push(...observedValues);
  if (firstCall?.before) candidates.push({ ...firstCall, value: firstCall.before, basis: 'clock' });
  if (createdUpdates.length > 0 && !log?.initial)
    candidates.push(createClockCandidate('$LogFile', createdUpdates[0].before.created, createdUpdates[0].offset));
  return candidates;
}

/** Modified and changed advance in normal use, so only the value just before the forgery is the original. */
function listMutableFieldCandidates(
  facts: Facts,
  field: 'modified' | 'changed',
  write: TimestampWrite,
): OriginalTimeCandidate[] {
  const { journal, fn, fnOffset } = facts;
  const candidates: OriginalTimeCandidate[] = [];
  const first = findFirstConsecutiveSet(facts, field, write);
  if (first) candidates.push(createClockCandidate('$LogFile', first.before[field], first.offset));
  if (field === 'changed') return candidates;
  if (!first && write.before !== null)
    candidates.push(
      write.observation
        ? { ...write.observation, value: write.before }
        : createClockCandidate(write.source, write.before, 0),
    );
  const dataWrite = write.session ? findLastDataWrite(facts, write.session.usn) : undefined;
  // $J records a session's first data write and its close. The last data write is between them.
  if (
    journal &&
    dataWrite &&
    dataWrite.basicInfoChangeAt === null &&
    changesFileSize(dataWrite) &&
    dataWrite.reasons & UsnReason.Close
  ) {
    const duration = Math.abs(getElapsedTicks(dataWrite.start, dataWrite.end));
    if (duration <= LIMITS.maxSameEventSkew || candidates.length > 0)
      candidates.push(
        createClockCandidate(journal.source, dataWrite.end, dataWrite.offset, duration + LIMITS.maxSameEventSkew),
      );
  }
  // An older source can corroborate the first candidate but is insufficient alone: the file may have been written
  // since.
  const older = getFileObservations(facts, field).filter(
    ({ relation }) => relation === 'was',
  ) as OriginalTimeCandidate[];
  if (fn && fnOffset !== null) older.push(createClockCandidate('$FILE_NAME', fn.modified, fnOffset));
  return [
    ...candidates,
    ...older.filter((candidate) => candidates.length > 0 && candidatesAgree(candidates[0], candidate)),
  ];
}

/**
 * Returns the first of the consecutive updates that set `field`, because a later undo value may be an earlier forgery.
 */
function findFirstConsecutiveSet({ log }: Facts, field: JudgedField, { update }: TimestampWrite) {
  const changes = log?.updates.filter(({ before, after }) => before[field] !== after[field]) ?? [];
  let first = update && changes.pop();
  for (const earlier of first ? changes.reverse() : []) {
    const writesData = (earlier.embedded?.reasons ?? 0) & UsnReason.Writing;
    if (writesData || !getSetFields(earlier).includes(field)) break;
    first = earlier;
  }
  return first;
}
