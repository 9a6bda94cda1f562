import type { MatchedObservation } from '../../artifacts/observation.ts';
import { type FileTime, getElapsedTicks } from '../../core/filetime.ts';
import type { TimeUpdate } from '../../ntfs/logfile/replay.ts';
import { UsnReason } from '../../ntfs/usn/usn-record.ts';
import type { Facts, UsnSession } from './facts.ts';
import type { JudgedField } from './judgement.ts';
import { LIMITS } from './limits.ts';
import {
  findLastUpdate,
  findSessionAtTime,
  findSessionForUpdate,
  getSetFields,
  getUpdateTime,
} from './logfile-updates.ts';
import {
  differsBeyondRounding,
  findClonedTimes,
  findLastDataWrite,
  getSessions,
  hasCompleteJournal,
  hasZeroFraction,
  isClearlyBefore,
  isFnCreatedSet,
  isWithin,
} from './predicates.ts';

/** The fields that get a verdict. $SI changed only indicates how they were set. */
type AssessedField = Exclude<JudgedField, 'changed'>;

/** One write of a timestamp, as far as the sources record it. */
export interface TimestampWrite {
  /**
   * - `logged`: a source records the call with its values.
   * - `call`: $J records a BASIC_INFO_CHANGE or a rename that can have set the value.
   * - `witnessed`: a snapshot or an artifact recorded another value for the same file.
   * - `arrival`: only the $MFT contradicts the value, so it may have been set at creation.
   * - `unrecorded`: the journals should record the call, and do not.
   */
  readonly kind: 'logged' | 'call' | 'witnessed' | 'arrival' | 'unrecorded';
  readonly field: AssessedField;
  readonly source: string;
  readonly before: FileTime | null;
  readonly after: FileTime;
  readonly at: FileTime | null;
  readonly session?: UsnSession | null;
  readonly update?: TimeUpdate;
  readonly observation?: MatchedObservation;
}

/**
 * Returns each write that can have produced the stored value of `field`, oldest first. A source that records values
 * yields one write. The result is empty if no source contradicts the value. Causes are not tested here.
 */
export function findTimestampWrites(facts: Facts, field: AssessedField): TimestampWrite[] {
  const rawEdit = facts.log?.unlogged.find((unlogged) => unlogged.field === field);
  if (rawEdit)
    return [
      findContradictingObservation(facts, field) ?? createUnrecordedWrite(facts, field, '$LogFile', rawEdit.logged),
    ];
  const update = findLastUpdate(facts.log, field);
  // A SetFileTime call in a data-writing session can suppress the update of $SI modified, leaving no trace in $LogFile.
  const isWrittenSince =
    field === 'modified' && (findLastDataWrite(facts)?.usn ?? 0) > (update?.embedded?.usn ?? update?.usn ?? 0);
  if (update && !isWrittenSince)
    return getSetFields(update).includes(field) ? [createLoggedWrite(facts, field, update)] : [];
  if (facts.log?.initial && !isWrittenSince) return field === 'created' ? findTunneledCreation(facts) : [];
  const call = findObservedWrite(facts, field);
  if (call) return [call];
  const change = findContradictingObservation(facts, field);
  const writes = field === 'created' ? findCreatedWrites(facts, change) : findModifiedWrites(facts);
  if (!change) return writes;
  // The observation has the old value, so no write before it can have set the new value.
  const since = change.observation?.at ?? change.before;
  const later = writes.filter(({ at }) => at && since && at > since);
  return later.length > 0 ? later.map((write) => ({ ...write, before: change.before })) : [change];
}

export function createLoggedWrite(facts: Facts, field: AssessedField, update: TimeUpdate): TimestampWrite {
  const [before, after, session] = [update.before[field], update.after[field], findSessionForUpdate(facts, update)];
  return { kind: 'logged', field, source: '$LogFile', before, after, at: getUpdateTime(update), session, update };
}

/** Only tunneling initializes a record with an old $SI created. */
function findTunneledCreation({ log, si }: Facts): TimestampWrite[] {
  const at = log?.initial?.times.changed ?? si.created;
  if (!differsBeyondRounding(si.created, at)) return [];
  return [{ kind: 'logged', field: 'created', source: '$LogFile', before: null, after: si.created, at }];
}

function findCreatedWrites(facts: Facts, change: TimestampWrite | undefined): TimestampWrite[] {
  const { si, fn, inferredCreation, log } = facts;
  // A rename copies $SI into $FN, so $FN shows whether the value was set before or after the rename.
  const matchesFn = fn?.created === si.created;
  const rename = getSessions(facts).findLast(({ reasons }) => reasons & UsnReason.RenameNewName);
  // The copy includes $SI changed, which an ordinary call before the rename would have updated.
  const call = getSessions(facts).findLast(
    ({ usn, basicInfoChangeAt, changesAttributes }) =>
      rename && usn < rename.usn && basicInfoChangeAt && !changesAttributes,
  );
  const isForgedInFn =
    matchesFn &&
    inferredCreation?.source !== 'journal' &&
    call !== undefined &&
    getElapsedTicks(fn.changed, call.start) > LIMITS.maxBenignOffset;
  // $LogFile records the call from which the creation time was inferred, and shows that it left $SI created unchanged.
  // An earlier call may still have set it, so a suspicious value remains a candidate.
  const isSuspect = hasZeroFraction(si.created) || inferredCreation?.predatesRecord || findClonedTimes(facts);
  const isInferenceWrong =
    !isSuspect &&
    inferredCreation?.source === 'fn-changed' &&
    log?.updates.some(({ after }) => after.changed === inferredCreation.time);
  if (
    !change &&
    (isInferenceWrong ||
      !(isForgedInFn || (inferredCreation && differsBeyondRounding(si.created, inferredCreation.time))))
  )
    return [];
  const isLinked = getSessions(facts).some(({ reasons }) => reasons & UsnReason.HardLinkChange);
  const isConsistentWithFn = ({ usn }: UsnSession) =>
    !rename || isLinked || (matchesFn ? usn <= rename.usn : usn >= rename.usn);
  // Tunneling at creation writes the old creation time to $FN too.
  const mayTunnel = ({ nameReuse }: UsnSession) => nameReuse !== null && (nameReuse.by === 'rename' || matchesFn);
  const sessions = getSessions(facts).filter(
    (session) => isConsistentWithFn(session) && (session.basicInfoChangeAt !== null || mayTunnel(session)),
  );
  const isSinceRename = rename !== undefined && !isLinked && !matchesFn && facts.journal?.isContinuous === true;
  const isFullyCovered = hasCompleteJournal(facts) || isForgedInFn || (isSinceRename && sessions.length > 0);
  if (isFullyCovered && sessions.length === 0)
    return [createUnrecordedWrite(facts, 'created', facts.journal?.source ?? '$J', null)];
  return createSessionWrites(
    facts,
    'created',
    sessions,
    isFullyCovered || (!!facts.journal?.creation && sessions.length > 0),
  );
}

function findModifiedWrites(facts: Facts): TimestampWrite[] {
  const { si, fn, inferredCreation, journal, hasCoarseClock } = facts;
  const dataWrite = findLastDataWrite(facts);
  // A later data write would have overwritten $SI modified.
  const sessions = getSessions(facts).filter(
    ({ usn, basicInfoChangeAt }) => basicInfoChangeAt !== null && usn >= (dataWrite?.usn ?? 0),
  );
  const isAfterChanged = isClearlyBefore(si.changed, si.modified) && !wasOpenAt(facts, si.modified);
  // On a coarse clock one data write in 64 leaves a whole second, but only at a time within a session.
  const isTyped = hasZeroFraction(si.modified) && !wasOpenAt(facts, si.modified);
  if (dataWrite) {
    const contradictsDataWrite =
      isClearlyBefore(si.modified, dataWrite.start) || isAfterChanged || (isTyped && !hasCoarseClock);
    if (contradictsDataWrite && sessions.length > 0) return createSessionWrites(facts, 'modified', sessions, true);
    // A memory-mapped write updates no timestamp, but a value from before the file's creation still requires a call.
    const isBeforeCreation =
      journal?.creation != null && getElapsedTicks(si.modified, journal.creation.time) > LIMITS.maxBenignOffset;
    const hadNoCall =
      hasCompleteJournal(facts) && getSessions(facts).every(({ basicInfoChangeAt }) => basicInfoChangeAt === null);
    return isBeforeCreation && hadNoCall ? [createUnrecordedWrite(facts, 'modified', journal.source, null)] : [];
  }
  const mayBeInherited =
    inferredCreation !== null && (isClearlyBefore(si.modified, inferredCreation.time) || si.modified === si.created);
  const isSetSince =
    (isAfterChanged || (isTyped && (mayBeInherited || !hasCoarseClock))) && fn?.modified !== si.modified;
  const differsFromCreation = mayBeInherited && differsBeyondRounding(si.modified, inferredCreation.time);
  const isSetWithCreated = differsFromCreation && differsBeyondRounding(si.created, inferredCreation.time);
  return createSessionWrites(facts, 'modified', isSetSince || isSetWithCreated ? sessions : [], !differsFromCreation);
}

/** @param isFullyCovered True if nothing before the start of the journal can have set the value. */
function createSessionWrites(
  facts: Facts,
  field: AssessedField,
  sessions: readonly UsnSession[],
  isFullyCovered: boolean,
): TimestampWrite[] {
  const { si, inferredCreation, journal } = facts;
  const after = si[field];
  const createWrite = (session: UsnSession): TimestampWrite => {
    const at = session.basicInfoChangeAt ?? session.nameReuse?.time ?? null;
    return { kind: 'call', field, source: journal?.source ?? '$J', before: null, after, at, session };
  };
  // One call can set both attributes and timestamps, but it is a candidate only if there is no other.
  const likely = sessions.filter(
    (session) => !session.changesAttributes || session.nameReuse || session.reasons & UsnReason.Writing,
  );
  if (isFullyCovered) return (likely.length > 0 ? likely : sessions).map(createWrite);
  const source =
    inferredCreation?.source === 'record-number' || inferredCreation?.source === 'si-changed' ? '$MFT' : '$FILE_NAME';
  return [{ kind: 'arrival', field, source, before: null, after, at: null }, ...likely.map(createWrite)];
}

function createUnrecordedWrite(
  { si }: Facts,
  field: AssessedField,
  source: string,
  before: TimestampWrite['before'],
): TimestampWrite {
  return { kind: 'unrecorded', field, source, before, after: si[field], at: null };
}

/** A `time` within a session was written by Windows, even if the clock has since been set back. */
function wasOpenAt(facts: Facts, time: TimestampWrite['after']): boolean {
  return getSessions(facts).some(({ start, end }) => !isClearlyBefore(time, start) && !isClearlyBefore(end, time));
}

// Writes derived from observations. These rules do not depend on the kind of artifact.

/**
 * Returns the observations of `field` that refer to this file. One that is matched only by path may refer to an earlier
 * file of that name, unless it was recorded after this file's creation.
 */
export function getFileObservations(facts: Facts, field: AssessedField): MatchedObservation[] {
  const { inferredCreation, si } = facts;
  return facts.observations.filter(({ field: observedField, tie, at, value, resolution }) => {
    if (observedField !== field) return false;
    if (tie === 'reference') return true;
    // A rename has obscured the creation time, so only an equal value links the observation to this file.
    if (!inferredCreation || isFnCreatedSet(facts)) return isWithin(value, si[field], resolution);
    return !isClearlyBefore(at ?? value, inferredCreation.time);
  });
}

/** Returns the last observed timestamp change if it produced the stored value. */
function findObservedWrite(facts: Facts, field: AssessedField): TimestampWrite | undefined {
  const observation = getFileObservations(facts, field).findLast(isTimestampChange);
  if (!observation || !isWithin(observation.value, facts.si[field], observation.resolution)) return undefined;
  return { ...createObservedWrite(facts, observation), after: facts.si[field] };
}

export function isTimestampChange({ before, value }: MatchedObservation): boolean {
  return before !== null && differsBeyondRounding(before, value);
}

export function createObservedWrite(facts: Facts, observation: MatchedObservation): TimestampWrite {
  const { source, before, value, at } = observation;
  const field = observation.field as AssessedField;
  return {
    kind: 'logged',
    field,
    source,
    before,
    after: value,
    at,
    session: findSessionAtTime(facts, at),
    observation,
  };
}

/** Returns a write for the latest observation from which the stored value cannot follow in normal use. */
function findContradictingObservation(facts: Facts, field: AssessedField): TimestampWrite | undefined {
  const after = facts.si[field];
  const observation = getFileObservations(facts, field).findLast(({ relation, value, tie }) => {
    // $SI modified advances in normal use, and never decreases.
    if (field === 'modified') return relation === 'was' && isClearlyBefore(after, value);
    // An update replaces a file at the same path, so a path match cannot prove that $SI created changed.
    if (tie === 'path') return false;
    if (relation === 'not-after') return getElapsedTicks(value, after) > LIMITS.maxBenignOffset;
    return relation !== 'not-before' && differsBeyondRounding(after, value);
  });
  if (!observation) return undefined;
  const before = observation.relation === 'not-after' ? null : observation.value;
  return { kind: 'witnessed', field, source: observation.source, before, after, at: null, observation };
}
