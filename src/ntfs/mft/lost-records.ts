import { SECOND } from '../../core/filetime.ts';
import { toDataView } from '../../evidence/byte-source.ts';
import type { LogFile } from '../logfile/log-file.ts';
import { UsnReason } from '../usn/usn-record.ts';
import type { UsnTable } from '../usn/usn-table.ts';
import type { CheckedJournal } from '../volume/journal-consistency.ts';
import type { Diagnostic } from '../volume/volume.ts';
import {
  AttributeType,
  findAttribute,
  getValueLength,
  getValueOffset,
  isResident,
  SystemRecord,
} from './file-record.ts';
import { type MftTable, RecordKind } from './mft-table.ts';

/** Windows extends the $MFT only when it is full, by 256 records or one cluster. This limit includes a margin. */
const MAX_UNUSED_TAIL_RECORD_COUNT = 1024;
/** Windows flushes a new record to disk within seconds. */
const MAX_FLUSH_DELAY_TICKS = 60 * SECOND;

const IndexRoot = {
  Header: 0x10,
  End: 0x20,
} as const;

const IndexEntry = {
  Length: 0x08,
  End: 0x10,
} as const;

/** A run of zeroed records. `isLost` is false if they are only newer than the $MFT copy. */
interface ZeroedRecordReport {
  readonly isLost: boolean;
  readonly text: string;
}

interface Journals {
  readonly journal?: CheckedJournal<UsnTable>;
  readonly log?: CheckedJournal<LogFile>;
}

/**
 * Detects zeroed records that were wiped or not copied, as opposed to never used. Windows leaves no zeroed records
 * between used ones, and few after them. Directory indexes and the journals show which records were in use.
 */
export class LostRecordDetector {
  /** The highest record number that any $INDEX_ROOT references. */
  #highestIndexedRecord = 0;
  private readonly mft: MftTable;

  constructor(mft: MftTable) {
    this.mft = mft;
  }

  /** Processes `chunk`, which `MftParser.push` must already have parsed and fixed up. */
  push(chunk: Uint8Array, position: number): void {
    const { mft } = this;
    const view = toDataView(chunk);
    for (
      let offset = 0, record = position / mft.recordSize;
      offset < chunk.length;
      offset += mft.recordSize, record++
    ) {
      if (!mft.isDirectory(record) || !mft.isInUse(record) || mft.kind[record] !== RecordKind.File) continue;
      const root = findAttribute(view, offset, mft.recordSize, AttributeType.IndexRoot);
      if (root >= 0 && isResident(view, root) && getValueLength(view, root) >= IndexRoot.End)
        this.#scanIndexRoot(view, root);
    }
  }

  /** @param isLive The volume is mounted, so a zeroed record may be a new one that Windows has not flushed yet. */
  getDiagnostics(journals: Journals, isLive: boolean): Diagnostic[] {
    const lastUsed = this.mft.kind.lastIndexOf(RecordKind.File);
    const reports = [this.#checkInterior(lastUsed, journals, isLive), this.#checkTail(lastUsed, journals)];
    return reports
      .filter((report) => report !== undefined)
      .map(({ isLost, text }) => ({ kind: isLost && !isLive ? 'lost' : 'skewed', source: '$MFT', text }));
  }

  #scanIndexRoot(view: DataView, root: number): void {
    const header = getValueOffset(view, root) + IndexRoot.Header;
    const end = Math.min(
      header + view.getUint32(header + 4, true),
      getValueOffset(view, root) + getValueLength(view, root),
    );
    for (let offset = header + view.getUint32(header, true); offset + IndexEntry.End <= end;) {
      const length = view.getUint16(offset + IndexEntry.Length, true);
      // The last index entry has no key and references no file.
      if (length <= IndexEntry.End + 8) return;
      const record = view.getUint32(offset, true);
      if (record < this.mft.count) this.#highestIndexedRecord = Math.max(this.#highestIndexedRecord, record);
      offset += length;
    }
  }

  /** Marks zeroed records before `lastUsed` as damaged if other evidence shows them in use, and reports the rest. */
  #checkInterior(lastUsed: number, journals: Journals, isLive: boolean): ZeroedRecordReport | undefined {
    const { mft } = this;
    const isReserved = (record: number) => record > SystemRecord.Extend && record < SystemRecord.FirstUnreserved;
    const isZeroed = (record: number) =>
      record < lastUsed && mft.kind[record] === RecordKind.Zeroed && !isReserved(record);
    const findPrevious = (record: number) => (record > 0 ? mft.kind.lastIndexOf(RecordKind.Zeroed, record - 1) : -1);
    const countZeroed = () => {
      let first = 0;
      let count = 0;
      for (let record = findPrevious(lastUsed); record >= 0; record = findPrevious(record)) {
        if (!isZeroed(record)) continue;
        first = record;
        count++;
      }
      return { first, count };
    };
    if (countZeroed().count === 0) return undefined;
    const markIfZeroed = (record: number, reason: string) => {
      if (!isLive && isZeroed(record)) mft.markDamaged(record, `it is all zeros, but ${reason}`);
    };
    const journal = journals.journal?.value;
    for (let row = 0; journal && row < journal.count; row++) {
      if (!(journal.reasons[row] & UsnReason.FileDelete)) markIfZeroed(journal.record[row], '$J shows a file in it');
    }
    for (let row = 1; row < mft.names.count; row++) {
      markIfZeroed(mft.names.parent[row], 'a file names it as its folder');
    }
    const { first, count } = countZeroed();
    if (count === 0) return undefined;
    return { isLost: true, text: `$MFT has ${count} zeroed records between used records, from record ${first}` };
  }

  /** Reports zeroed records after `lastUsed` if their count or other evidence shows that they were in use. */
  #checkTail(lastUsed: number, { journal, log }: Journals): ZeroedRecordReport | undefined {
    const { mft } = this;
    const zeroedCount = mft.kind.subarray(lastUsed + 1).filter((kind) => kind === RecordKind.Zeroed).length;
    if (zeroedCount === 0) return undefined;
    const isZeroed = (record: number) => record > lastUsed && mft.kind[record] === RecordKind.Zeroed;
    const { earlierCount, totalCount } = journal
      ? this.#countJournalReferences(journal, isZeroed)
      : { earlierCount: 0, totalCount: 0 };
    const loggedCount = [...(log?.value.updates ?? [])].filter(
      ([record, updates]) =>
        isZeroed(record) && updates.some(({ transaction }) => transaction.finished && !transaction.rolledBack),
    ).length;
    const maxUnusedCount = Math.max(MAX_UNUSED_TAIL_RECORD_COUNT, (mft.clusterSize ?? 0) / mft.recordSize);
    const reasons = [
      zeroedCount > maxUnusedCount && `Windows leaves at most ${maxUnusedCount} unused`,
      (isZeroed(this.#highestIndexedRecord) || mft.names.parent.subarray(0, mft.names.count).some(isZeroed)) &&
        'other records refer to them',
      earlierCount > 0 && `$J shows files in ${earlierCount} of them`,
      loggedCount > 0 && log?.consistency.behindRecordCount === 0 && `$LogFile shows files in ${loggedCount} of them`,
    ].filter(Boolean);
    if (reasons.length > 0) {
      const text = `$MFT has lost records: the ${zeroedCount} after record ${lastUsed} are all zeros, but ${reasons.join(', and ')}`;
      return { isLost: true, text: `${text}; their files were not judged, so collect the $MFT again` };
    }
    const newCount = Math.max(totalCount, loggedCount);
    if (newCount === 0) return undefined;
    const text = `the journals show ${newCount} new records that are not in the $MFT yet, and were not judged`;
    return { isLost: false, text };
  }

  /**
   * Counts the zeroed records that the journal references. `earlierCount` includes only those that
   * predate the $MFT copy: a journal that was copied later also references newer files, which are not lost.
   */
  #countJournalReferences(
    { value: journal, consistency }: CheckedJournal<UsnTable>,
    isZeroed: (record: number) => boolean,
  ) {
    const { usn, kind } = this.mft;
    const earlier = new Set<number>();
    const all = new Set<number>();
    let newestRow: number | undefined;
    for (let row = 0; row < journal.count; row++) {
      if (!isZeroed(journal.record[row])) continue;
      newestRow ??= journal.findRowAtOrAfter(
        usn.reduce(
          (maxUsn, recordUsn, record) => (kind[record] === RecordKind.File ? Math.max(maxUsn, recordUsn) : maxUsn),
          0,
        ),
      );
      const isEarlier =
        row < newestRow &&
        journal.time.getTicksUntil(row, journal.time, Math.min(newestRow, journal.count - 1)) > MAX_FLUSH_DELAY_TICKS;
      all.add(journal.record[row]);
      if (isEarlier || consistency.behindRecordCount === 0) earlier.add(journal.record[row]);
    }
    return { earlierCount: earlier.size, totalCount: all.size };
  }
}
