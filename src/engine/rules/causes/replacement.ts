import type { FileTime } from '../../../core/filetime.ts';
import { UsnReason } from '../../../ntfs/usn/usn-record.ts';
import { LIMITS } from '../limits.ts';
import { getSetFields } from '../logfile-updates.ts';
import { getSessions, isWithin } from '../predicates.ts';
import {
  type Cause,
  getUsnReasons,
  hasOldModified,
  hasUniqueWholeSecondCreated,
  toCauseOutcome,
  type WriteContext,
} from './write-context.ts';

// Causes that transfer $SI created from the previous file with the same name.

/** File system tunneling restores the creation time of a recently freed name, without a SetFileTime call. */
export const TUNNELING: Cause = {
  name: 'tunnelled',
  maxVerdict: 'anomaly',
  test(context) {
    const { facts, write, alternatives } = context;
    const { update, session, observation } = write;
    if (write.field !== 'created' || observation) return 'refuted';
    if (write.kind === 'logged') {
      const hasNoCall = !update || (update.renames && !(getUsnReasons(write) & UsnReason.BasicInfoChange));
      return toCauseOutcome(hasNoCall && (!update || getSetFields(update).length === 1), true);
    }
    if (!session?.nameReuse || (session.basicInfoChangeAt !== null && session.nameReuse.by === 'rename'))
      return 'refuted';
    // Tunneling at creation writes the old creation time to $FN too.
    if (session.nameReuse.by === 'create' && facts.fn?.created !== write.after) return 'refuted';
    const isRecorded =
      session.nameReuse.from !== 'unknown' || (alternatives.length === 0 && session.basicInfoChangeAt === null);
    return toCauseOutcome(true, isRecorded && !mayBeSetAgain(context));
  },
};

/** A program writes a new file, gives it the old file's $SI created, and swaps the names. $SI modified is recent. */
export const SAFE_SAVE: Cause = {
  name: 'safe-save',
  maxVerdict: 'anomaly',
  test(context) {
    const { facts, write } = context;
    if (write.field !== 'created' || write.at === null) return 'refuted';
    const { at, update } = write;
    // The timestamp is set before the rename, or immediately after it.
    const isPartOfSwap = (swap: FileTime | undefined) =>
      swap !== undefined && isWithin(swap, at, swap < at ? LIMITS.maxStepDelay : LIMITS.tunnelingWindow);
    const hasRecentModified = !hasOldModified(facts);
    const mayBeDelayed = (swap: FileTime) => hasRecentModified && isWithin(swap, at, LIMITS.maxAntivirusDelay);
    const swaps = getSessions(facts)
      .flatMap(({ nameReuse }) => (nameReuse?.by === 'rename' ? nameReuse : []))
      .filter(({ time, from }) => mayBeDelayed(time) || (isPartOfSwap(time) && from !== 'unknown'));
    // Without a USN journal, the trace is the new creation time in $FN, copied there by the next rename.
    const rename = facts.log?.updates.find(({ lsn, renames }) => renames && lsn > (update?.lsn ?? 0));
    const matchesFn = facts.fn?.created === facts.si.created;
    const isSwapped =
      !write.session && matchesFn && hasRecentModified && isPartOfSwap(rename?.after.changed ?? facts.si.changed);
    const isRecorded = isSwapped || swaps.some(({ time, from }) => from !== 'unknown' && isPartOfSwap(time));
    const setsBoth = update !== undefined && getSetFields(update).includes('modified');
    return toCauseOutcome(
      isSwapped || swaps.length > 0,
      isRecorded && !setsBoth && hasRecentModified && !hasUniqueWholeSecondCreated(facts) && !mayBeSetAgain(context),
    );
  },
};

/** Whether another call can have produced the timestamp, and the value suggests that it did. */
function mayBeSetAgain({ facts, write, alternatives, clone }: WriteContext): boolean {
  const calls = alternatives.flatMap(({ session }) => (session?.basicInfoChangeAt ? session : []));
  const hasLaterCall = calls.some(({ usn }) => usn > (write.session?.usn ?? 0));
  return (
    (calls.length > 0 && hasUniqueWholeSecondCreated(facts)) ||
    (hasLaterCall && (clone !== undefined || hasOldModified(facts)))
  );
}
