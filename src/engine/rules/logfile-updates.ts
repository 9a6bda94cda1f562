import { type FileTime, getElapsedTicks } from '../../core/filetime.ts';
import type { Replay, TimeUpdate } from '../../ntfs/logfile/replay.ts';
import { UsnReason } from '../../ntfs/usn/usn-record.ts';
import type { Facts, UsnSession } from './facts.ts';
import { JUDGED_FIELDS, type JudgedField } from './judgement.ts';
import { LIMITS } from './limits.ts';
import { differsBeyondRounding, getSessions, hasZeroFraction, isClearlyBefore, isWithin } from './predicates.ts';

// Interprets $LogFile updates: when each was made, and whether a program or Windows wrote the timestamp.

/**
 * Returns when the update was made: the embedded USN record's time, or else the new $SI changed unless that looks
 * forged.
 */
export function getUpdateTime({ embedded, before, after }: TimeUpdate): FileTime | null {
  if (embedded) return embedded.time;
  const isClockValue =
    after.changed >= before.changed && after.changed !== after.created && !hasZeroFraction(after.changed);
  return isClockValue ? after.changed : null;
}

/** Returns the fields that `update` set to a value other than the current time. Rounding by sync clients is ignored. */
export function getSetFields(update: TimeUpdate): JudgedField[] {
  const { before, after } = update;
  const fields = JUDGED_FIELDS.filter(
    (field) => differsBeyondRounding(before[field], after[field]) && isFieldSet(update, field),
  );
  // Programs that change an attribute often write the old $SI changed back with it.
  return fields[0] === 'changed' ? [] : fields;
}

function isFieldSet(update: TimeUpdate, field: JudgedField): boolean {
  const { before, after, embedded } = update;
  if (field === 'created') return true;
  if (embedded && !(embedded.reasons & UsnReason.BasicInfoChange)) return false;
  const changesCreated = before.created !== after.created;
  if (!embedded && !changesCreated && after.modified === after.changed && !hasZeroFraction(after.modified)) {
    // A data write gives both fields one value, even if the clock was set back by a time zone offset.
    return getElapsedTicks(after.changed, before.changed) > LIMITS.maxBenignOffset;
  }
  const now = getUpdateTime(update);
  if (now !== null && !differsBeyondRounding(after[field], now)) return false;
  const isOutOfOrder =
    isClearlyBefore(after[field], before[field]) ||
    isClearlyBefore(after[field], before.changed) ||
    (now !== null && isClearlyBefore(now, after[field]));
  // A data write or a change inside a directory can be logged much later. That advances a timestamp, but not to `now`.
  return isOutOfOrder || changesCreated || (embedded !== null && hasZeroFraction(after[field]));
}

export function findLastUpdate(log: Replay | null, field: JudgedField): TimeUpdate | undefined {
  return log?.updates.findLast(({ before, after }) => differsBeyondRounding(before[field], after[field]));
}

export function findSessionForUpdate(facts: Facts, update: TimeUpdate): UsnSession | null {
  const usn = update.embedded?.usn ?? update.usn;
  const session = getSessions(facts).find((session) => session.usn <= usn && usn <= session.lastUsn);
  // A repeated call in one session writes no USN record, so the file's last USN locates it, unless that USN closed the
  // session.
  const isAfterClose = !update.embedded && usn === session?.lastUsn && (session.reasons & UsnReason.Close) !== 0;
  if (session && !isAfterClose) return session;
  // Otherwise match by time: a call's USN record has the same timestamp as the $SI changed that the call wrote.
  return update.embedded ? null : findSessionAtTime(facts, update.after.changed);
}

/** Returns the session whose BASIC_INFO_CHANGE occurred at `time`, or null. */
export function findSessionAtTime(facts: Facts, time: FileTime | null): UsnSession | null {
  return (
    getSessions(facts).findLast(({ basicInfoChangeAt }) =>
      isWithin(basicInfoChangeAt, time, LIMITS.maxSameEventSkew),
    ) ?? null
  );
}
