// Timestamp comparisons and queries on `Facts` that several rules share.

import { type FileTime, getElapsedTicks, getSubSecondTicks } from '../../core/filetime.ts';
import { UsnReason } from '../../ntfs/usn/usn-record.ts';
import type { Facts, UsnSession } from './facts.ts';
import { LIMITS } from './limits.ts';

export function differsBeyondRounding(a: FileTime, b: FileTime): boolean {
  return Math.abs(getElapsedTicks(a, b)) > LIMITS.maxRoundingError;
}

export function isClearlyBefore(earlier: FileTime, later: FileTime): boolean {
  return getElapsedTicks(earlier, later) > LIMITS.maxRoundingError;
}

/** Whether `a` and `b` are at most `limit` ticks apart. Returns false if either is unknown. */
export function isWithin(a: FileTime | null | undefined, b: FileTime | null | undefined, limit: number): boolean {
  return a != null && b != null && Math.abs(getElapsedTicks(a, b)) <= limit;
}

export function hasZeroFraction(time: FileTime): boolean {
  return getSubSecondTicks(time) === 0;
}

/**
 * Whether $SI created was truncated to a whole second.
 * @param backdatedTicks Ticks from $SI created to the inferred creation time, at most `LIMITS.maxRoundingError`.
 */
export function isRounded(backdatedTicks: number, fraction: number): boolean {
  return fraction === 0 && backdatedTicks > 0;
}

export function getSessions({ journal }: Facts): readonly UsnSession[] {
  return journal?.sessions ?? [];
}

/** Returns the last session that created or wrote the file and starts at or before `maxUsn`. */
export function findLastDataWrite(facts: Facts, maxUsn = Number.POSITIVE_INFINITY): UsnSession | undefined {
  return getSessions(facts).findLast(({ usn, reasons }) => usn <= maxUsn && reasons & UsnReason.Writing);
}

export function hasCompleteJournal({ journal }: Facts): boolean {
  return journal?.creation != null && journal.isContinuous && journal.matchesRecordUsn;
}

/** Whether $FN created holds a set value, and is therefore no evidence of the true creation time. */
export function isFnCreatedSet({ inferredCreation }: Facts): boolean {
  return inferredCreation !== null && inferredCreation.source !== 'journal' && inferredCreation.source !== 'fn-created';
}

/** All $FN timestamps are equal at creation. A rename overwrites them with the current $SI timestamps. */
export function wasRenamed({ fn }: Facts): boolean {
  return fn !== null && (fn.created !== fn.changed || fn.created !== fn.modified);
}

/** Whether the session changed the file size. A memory-mapped write does not, and may update no timestamp. */
export function changesFileSize({ reasons }: UsnSession): boolean {
  return (reasons & (UsnReason.FileCreate | UsnReason.DataExtend | UsnReason.DataTruncation)) !== 0;
}

export interface ClonedTimes {
  readonly fields: keyof Facts['timestampMatches'];
  readonly donorCount: number;
}

/** Returns the fields that equal those of unrelated files, or undefined if none do or a copy source explains them. */
export function findClonedTimes(facts: Facts): ClonedTimes | undefined {
  const { si, fn, inferredCreation } = facts;
  const { both, created, modified } = facts.timestampMatches;
  if (both.copySource) return undefined;
  if (both.donorCount > 0) return { fields: 'both', donorCount: both.donorCount };
  if (modified.donorCount > 0 && !modified.copySource) {
    const dataWriteTime = findLastDataWrite(facts)?.start ?? inferredCreation?.time;
    if (dataWriteTime !== undefined && isClearlyBefore(si.modified, dataWriteTime))
      return { fields: 'modified', donorCount: modified.donorCount };
  }
  if (
    created.donorCount === 0 ||
    created.copySource ||
    !inferredCreation ||
    !differsBeyondRounding(si.created, inferredCreation.time)
  )
    return undefined;
  // Tunneling and safe saves transfer $SI created, so that field alone counts as cloned only if the file was never
  // renamed.
  const mayBeInherited = fn?.created !== fn?.changed || getSessions(facts).some(({ nameReuse }) => nameReuse);
  return mayBeInherited ? undefined : { fields: 'created', donorCount: created.donorCount };
}
