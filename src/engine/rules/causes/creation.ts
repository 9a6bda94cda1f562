import type { CreationBatch } from '../facts.ts';
import { LIMITS } from '../limits.ts';
import { hasZeroFraction, isClearlyBefore, isWithin, wasRenamed } from '../predicates.ts';
import {
  type Cause,
  hasOldModified,
  hasUniqueWholeSecondCreated,
  isBenignOffset,
  isInCreatingSession,
  isInheritedModifiedTime,
  toCauseOutcome,
} from './write-context.ts';

// Causes of timestamps set at file creation. A dropper can make the same calls, so only positive traces clear a file.

/** An installer creates directories for files with varied dates, or populates several directories at once. */
export function isInstallationBatch({
  fileCount,
  directoryCount,
  createdDirectory,
  hasVariedTimes,
  hasClonedTimes,
}: CreationBatch): boolean {
  if (fileCount >= LIMITS.minLargeBatchCount) return createdDirectory || (hasVariedTimes && directoryCount > 1);
  return fileCount >= LIMITS.minPatternCount && createdDirectory && hasVariedTimes && !hasClonedTimes;
}

export const INSTALLATION_BATCH: Cause = {
  name: 'arrived-in-company',
  maxVerdict: 'anomaly',
  test(context) {
    const { creationBatch } = context.facts;
    return toCauseOutcome(creationBatch !== null && isInstallationBatch(creationBatch) && context.isAtCreation, true);
  },
};

/** A copy or a move sets the timestamps in the session that creates the file. */
export const SET_AT_CREATION: Cause = {
  name: 'set-at-creation',
  maxVerdict: 'anomaly',
  test: (context) =>
    toCauseOutcome(isInCreatingSession(context.write), isInheritedModifiedTime(context) || isBenignOffset(context)),
};

/**
 * Extractors and mirroring tools reopen a file to set its timestamps, right after writing it or after an antivirus
 * scan.
 */
export const SET_AFTER_CREATION: Cause = {
  name: 'set-after-creation',
  maxVerdict: 'anomaly',
  test(context) {
    const isPossible = context.write.kind !== 'arrival' && !isInCreatingSession(context.write) && context.isAtCreation;
    return toCauseOutcome(isPossible, isInheritedModifiedTime(context) || isBenignOffset(context));
  },
};

/** Timestamps set at creation with no journal record. A safe save is renamed and has a recent $SI modified. */
export const CARRIED_OVER: Cause = {
  name: 'carried-over',
  maxVerdict: 'anomaly',
  test(context) {
    const { facts, write } = context;
    if (write.kind !== 'arrival') return 'refuted';
    const { si, fn, inferredCreation } = facts;
    const isModifiedNew =
      inferredCreation?.source === 'fn-created'
        ? !isClearlyBefore(si.modified, inferredCreation.time)
        : isWithin(fn?.modified, inferredCreation?.time, LIMITS.maxBenignOffset) &&
          fn?.modified !== si.created &&
          !hasOldModified(facts);
    // A small file can be written and renamed within one clock tick, which leaves no trace in $FN.
    const isInOneTick = isWithin(si.changed, inferredCreation?.time, LIMITS.maxClockTick);
    const isSafeSave =
      (wasRenamed(facts) || isInOneTick) && isModifiedNew && !hasUniqueWholeSecondCreated(facts) && !context.clone;
    // A whole second from an archive is indistinguishable from a typed one, so a later call prevents `shown`.
    const mayBeTyped = context.alternatives.length > 0 && hasZeroFraction(write.after);
    return toCauseOutcome(
      true,
      (isInheritedModifiedTime(context) && !mayBeTyped) || isBenignOffset(context) || isSafeSave,
    );
  },
};

/** Updaters and backups create a new directory in the same location day after day, and write the same files to it. */
export const RECURRING_JOB: Cause = {
  name: 'routine',
  maxVerdict: 'anomaly',
  test(context) {
    const { facts } = context;
    const isPossible = facts.recurringDayCount >= LIMITS.minRecurringDayCount && context.isAtCreation;
    return toCauseOutcome(isPossible, !context.clone && facts.timestampMatches.created.isShared);
  },
};
