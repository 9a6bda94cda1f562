import { memoizeByKey } from '../../../core/maps.ts';
import type { JudgedVolume } from '../../../engine/judged-volume.ts';
import { UsnPathResolver } from '../../../ntfs/usn/usn-path-resolver.ts';
import { getReasonNames, startsUsnSession, UsnReason } from '../../../ntfs/usn/usn-record.ts';
import type { UsnTable } from '../../../ntfs/usn/usn-table.ts';
import type { Volume } from '../../../ntfs/volume/volume.ts';
import type { TimeWindow } from '../time-window.ts';
import { createReferenceEvent, formatTimestampWrite, getReferenceFinding } from './create-event.ts';
import type { EventCollector, EventFeed, Selection, TimelineEvent } from './event.ts';
import { visitRowsInWindow } from './event-index.ts';

const STREAM_REASONS = 0x200070;
const SECURITY_CHANGE = 0x800;

/** A USN record is named after the first of these reasons that it adds to its USN session. */
const EVENT_BY_REASON: readonly (readonly [reasons: number, event: string])[] = [
  [UsnReason.FileDelete, 'deleted'],
  [UsnReason.FileCreate, 'created'],
  [UsnReason.RenameOldName, 'renamed-from'],
  [UsnReason.RenameNewName, 'renamed-to'],
  [UsnReason.BasicInfoChange, 'info-set'],
  [UsnReason.Data, 'written'],
  [UsnReason.HardLinkChange, 'link-changed'],
  [STREAM_REASONS, 'stream-changed'],
  [SECURITY_CHANGE, 'access-changed'],
  [~UsnReason.Close, 'other-change'],
  [UsnReason.Close, 'closed'],
];

/** Returns $J and the table of USN records embedded in $LogFile, where present. */
export function listJournals({ journal, log }: Volume): UsnTable[] {
  return [journal, log?.journal].filter((table) => table !== undefined);
}

function hasUsn(journal: UsnTable | undefined, usn: number): boolean {
  const row = journal?.findRowAtOrAfter(usn) ?? 0;
  return journal !== undefined && row < journal.count && journal.usn[row] === usn;
}

/** Returns true if gaps are the journal's only damage, and every gap lies entirely outside the window. */
export function isJournalCompleteInWindow(
  { gaps, time, count, unreadableBytes }: UsnTable,
  { from, to }: TimeWindow,
): boolean {
  const isOutside = (gap: number) => {
    const ends = gap > 0 && gap < count ? [time.get(gap - 1), time.get(gap)] : [from, to];
    return ends.every((end) => end < from) || ends.every((end) => end > to);
  };
  return unreadableBytes === 0 && gaps.length > 0 && gaps.every(isOutside);
}

/** One event per USN record. */
export class UsnFeed implements EventFeed {
  readonly #reasonTexts = new Map<number, string>();
  readonly #judged: JudgedVolume;
  readonly #journal: UsnTable;
  readonly #source: 'usn' | 'log';
  readonly #listedJournal: UsnTable | undefined;

  /** @param listedJournal Another journal in the same timeline. Records that it also has are skipped. */
  constructor(judged: JudgedVolume, journal: UsnTable, source: 'usn' | 'log', listedJournal?: UsnTable) {
    this.#judged = judged;
    this.#journal = journal;
    this.#source = source;
    this.#listedJournal = listedJournal;
  }

  select({ window, files }: Selection, collect: EventCollector): void {
    const { time, count, record, sequence, usn } = this.#journal;
    const visit = (row: number) => {
      if (files?.has(record[row], sequence[row]) !== false && !hasUsn(this.#listedJournal, usn[row]))
        collect(time, row, row, 0);
    };
    visitRowsInWindow(time, count, window, visit);
  }

  getEvent(row: number): TimelineEvent {
    const judged = this.#judged;
    const journal = this.#journal;
    const source = this.#source;
    const { mft } = judged.volume;
    const record = journal.record[row];
    const reasons = journal.reasons[row];
    const time = journal.time.get(row);
    const event = EVENT_BY_REASON[getEventIndexes(journal, mft.count)[row]]?.[1] ?? 'other-change';
    const header = { time, source, origin: source === 'usn' ? '$J' : '$LogFile', event };
    const result = createReferenceEvent(
      judged,
      header,
      record,
      journal.sequence[row],
      UsnPathResolver.getInstance(journal, mft).getPath(row),
    );
    result.usn = journal.usn[row];
    result.detail = this.#reasonTexts.getOrInsertComputed(reasons, formatReasons);
    if (source === 'log' || event !== 'info-set' || result.verdict === null) return result;
    const writes =
      getReferenceFinding(judged, record, journal.sequence[row])?.acts.filter(({ at }) => at === time) ?? [];
    if (writes.length === 0) return result;
    result.event = 'time-set';
    result.detail = writes.map(formatTimestampWrite).join('; ');
    return result;
  }
}

function formatReasons(reasons: number): string {
  return getReasonNames(reasons).join('|');
}

/**
 * Returns each row's index into EVENT_BY_REASON. Reasons accumulate within a USN session, so only the newly added ones
 * count.
 */
const getEventIndexes = memoizeByKey((journal: UsnTable, recordCount: number): Uint8Array => {
  const events = new Uint8Array(journal.count);
  const { record, reasons } = journal;
  const lastReasonsByRecord = new Uint32Array(recordCount);
  for (let row = 0; row < journal.count; row++) {
    const previousReasons = lastReasonsByRecord[record[row]] ?? 0;
    // Every RENAME_NEW_NAME after a RENAME_OLD_NAME is an event, although its bit stays set.
    const knownReasons =
      previousReasons & UsnReason.RenameOldName ? previousReasons & ~UsnReason.RenameNewName : previousReasons;
    const addedReasons = startsUsnSession(previousReasons, reasons[row]) ? reasons[row] : reasons[row] & ~knownReasons;
    let event = 0;
    while (event < EVENT_BY_REASON.length && !(addedReasons & EVENT_BY_REASON[event][0])) event++;
    events[row] = event;
    lastReasonsByRecord[record[row]] = reasons[row];
  }
  return events;
});
