import { DAY, type FileTime, getElapsedTicks, parseTime, SECOND } from '../../../core/filetime.ts';
import { UsnReason } from '../../../ntfs/usn/usn-record.ts';
import type { Facts, FileFacts } from '../facts.ts';
import { LIMITS } from '../limits.ts';
import { getSetFields, getUpdateTime } from '../logfile-updates.ts';
import {
  type ClonedTimes,
  findClonedTimes,
  findLastDataWrite,
  getSessions,
  hasZeroFraction,
  isFnCreatedSet,
  isWithin,
} from '../predicates.ts';
import type { TimestampWrite } from '../timestamp-writes.ts';

/**
 * `shown`: the evidence has traces of the cause. `possible`: consistent, but without traces. `refuted`: inconsistent.
 */
type CauseOutcome = 'shown' | 'possible' | 'refuted';

export interface WriteInput {
  readonly file: FileFacts;
  readonly facts: Facts;
  readonly write: TimestampWrite;
  /** Other writes that can have produced the same value. */
  readonly alternatives: readonly TimestampWrite[];
}

/** A write with the derived properties that most causes test. */
export interface WriteContext extends WriteInput {
  /** The write is part of the file's creation, or no source shows otherwise. */
  readonly isAtCreation: boolean;
  /** The write is the first on this field since the last data write, and follows it closely. */
  readonly followsDataWrite: boolean;
  readonly clone: ClonedTimes | undefined;
}

/** An ordinary cause of set timestamps. */
export interface Cause {
  readonly name: string;
  /**
   * The highest verdict while this cause is possible: `anomaly` if it sets timestamps along with the file or its
   * content, and `provisional` if it changes them on an existing file.
   */
  readonly maxVerdict: 'anomaly' | 'provisional';
  test(context: WriteContext): CauseOutcome;
}

export function toCauseOutcome(isPossible: boolean, isShown: boolean): CauseOutcome {
  if (!isPossible) return 'refuted';
  return isShown ? 'shown' : 'possible';
}

// Timing of a write: at creation, after a data write, or isolated from both.

/** Copy tools mark an incomplete file with a date at the start of the FAT epoch. */
const INCOMPLETE_COPY_MARKER = parseTime('1980-01-02T00:00:00Z') as FileTime;

export function getUsnReasons({ session, update }: TimestampWrite): number {
  return (session?.reasons ?? 0) | (update?.embedded?.reasons ?? 0);
}

export function isInCreatingSession(write: TimestampWrite): boolean {
  return (getUsnReasons(write) & UsnReason.FileCreate) !== 0;
}

export function createWriteContext(input: WriteInput): WriteContext {
  const { file, facts, write, alternatives } = input;
  const followsDataWrite = isFirstSinceDataWrite(input);
  const isAtCreation =
    write.kind === 'arrival' || isInCreatingSession(write) || (followsDataWrite && isDuringCreation(input));
  return {
    file,
    facts,
    write,
    alternatives,
    isAtCreation,
    followsDataWrite,
    clone: findClonedTimes(facts),
  };
}

/** A writer sets a file's timestamps once, as soon as possible after its last data write. */
function isFirstSinceDataWrite(context: WriteInput): boolean {
  const { facts, write } = context;
  if (write.kind !== 'logged' && write.kind !== 'call') return false;
  // Without USN records, $LogFile shows no session boundaries, only that the data changed just before.
  const followsWrite = write.update?.followsWrite && getUsnReasons(write) === 0;
  if (getUsnReasons(write) & UsnReason.Writing || write.at === null || followsWrite) return true;
  const dataWriteTimes = listPriorDataWriteTimes(facts, write);
  if (dataWriteTimes.some((time) => isWithin(time, write.session?.start ?? write.at, LIMITS.maxStepDelay))) return true;
  return (
    dataWriteTimes.some((time) =>
      mayBeWithin(facts, time, write.session?.start ?? write.at, getMaxWriterDelay(context)),
    ) && !wasCreatedAlreadySet(facts, write)
  );
}

/** Whether at most `limit` ticks can really have passed from `earlier` to `later`, allowing for steps of the clock. */
function mayBeWithin(
  { clockSteps }: Facts,
  earlier: FileTime | null | undefined,
  later: FileTime | null | undefined,
  limit: number,
): boolean {
  return (
    isWithin(earlier, later, limit) ||
    (clockSteps.some(({ from }) => isWithin(earlier, from, limit)) &&
      clockSteps.some(({ to }) => isWithin(to, later, limit)))
  );
}

/** Only a journal shows when a file was closed. Without one, the delay includes the time to write the whole file. */
function getMaxWriterDelay({ file, write }: WriteInput): number {
  return LIMITS.maxAntivirusDelay + (write.session ? 0 : ((file.size ?? 0) / LIMITS.minWriteBytesPerSecond) * SECOND);
}

/** Returns each source's time for the last data write before the timestamp write. */
function listPriorDataWriteTimes(
  facts: Facts,
  { session, update, observation, before, field }: TimestampWrite,
): (FileTime | undefined)[] {
  const dataWrite = session ? findLastDataWrite(facts, session.usn) : undefined;
  const createdAt = isFnCreatedSet(facts) ? undefined : facts.inferredCreation?.time;
  const observedTimes = observation && [field === 'created' ? facts.si.modified : undefined, before ?? undefined];
  // An artifact that logs file creation logs an overwrite as the same event.
  const creationEventTimes = facts.observations
    .filter(({ event }) => event === 'created')
    .map(({ at }) => at ?? undefined);
  return [
    ...creationEventTimes,
    dataWrite?.end,
    update?.before.modified,
    createdAt,
    facts.log?.initial?.times.changed,
    ...(observedTimes ?? []),
  ];
}

/** Whether $LogFile shows an earlier call that set $SI created, with no data write since. */
function wasCreatedAlreadySet(facts: Facts, { update, field, session }: TimestampWrite): boolean {
  if (!update || field !== 'created' || isWithin(update.before.created, INCOMPLETE_COPY_MARKER, 2 * DAY)) return false;
  const last = facts.log?.updates.findLast((other) => other.lsn < update.lsn && setsCreatedByCall(other));
  // Copying over the file sets $SI modified back, so the USN journal is checked for data writes too.
  if (!last || (findLastDataWrite(facts, session?.usn)?.usn ?? 0) > (last.embedded?.usn ?? last.usn)) return false;
  return (getUpdateTime(last) ?? last.before.changed) >= update.before.modified;
}

function setsCreatedByCall(update: NonNullable<TimestampWrite['update']>): boolean {
  return getSetFields(update).includes('created') && !update.renames;
}

/** Whether the file was never idle for longer than `LIMITS.maxAntivirusDelay` between its creation and the write. */
function isDuringCreation(context: WriteInput): boolean {
  const { facts, write } = context;
  const [first, ...later] = getSessions(facts).filter(({ usn }) => usn <= (write.session?.usn ?? -1));
  if (!(first?.reasons & UsnReason.FileCreate)) {
    const createdAt =
      facts.log?.initial?.times.changed ?? (isFnCreatedSet(facts) ? write.before : facts.inferredCreation?.time);
    // A call that also set $SI changed has no known time, so the previous $SI changed is its lower bound.
    return mayBeWithin(
      facts,
      createdAt,
      write.session?.start ?? write.at ?? write.update?.before.changed,
      getMaxWriterDelay(context),
    );
  }
  return later.every(({ start }, index) => {
    const { end } = later[index - 1] ?? first;
    return (
      getElapsedTicks(end, start) <= LIMITS.maxAntivirusDelay ||
      mayBeWithin(facts, end, start, LIMITS.maxAntivirusDelay)
    );
  });
}

// Properties of the written value.

/** Every copy and download gives a new file an old $SI modified. */
export function isInheritedModifiedTime({ facts, write, clone }: WriteContext): boolean {
  return write.field === 'modified' && !clone && !(replacesAnotherFile(facts) && !isRecent(facts, write));
}

/**
 * A timestamp from the same day, or a whole second from the last hour, conceals nothing. Moves, time zones and mail
 * produce those.
 */
export function isBenignOffset({ facts, write, clone }: WriteContext): boolean {
  const limit = hasZeroFraction(write.after) ? LIMITS.maxInteractiveDuration : LIMITS.maxBenignOffset;
  return isWithin(write.after, write.at ?? facts.inferredCreation?.time, limit) && !clone;
}

/** A whole second that no file outside the creation batch shares was probably typed. */
export function hasUniqueWholeSecondCreated({ si, timestampMatches }: Facts): boolean {
  return hasZeroFraction(si.created) && !timestampMatches.created.isShared;
}

/** Whether $SI modified precedes the last data write by more than a time zone offset. */
export function hasOldModified(facts: Facts): boolean {
  const dataWriteTime = findLastDataWrite(facts)?.start ?? facts.inferredCreation?.time;
  return (
    dataWriteTime !== undefined &&
    facts.si.modified < dataWriteTime &&
    !isWithin(facts.si.modified, dataWriteTime, LIMITS.maxBenignOffset)
  );
}

function isRecent({ inferredCreation }: Facts, { after, at }: WriteContext['write']): boolean {
  return isWithin(after, at ?? inferredCreation?.time, LIMITS.maxBenignOffset);
}

function replacesAnotherFile(facts: Facts): boolean {
  return getSessions(facts).some(({ nameReuse }) => typeof nameReuse?.from === 'number');
}
