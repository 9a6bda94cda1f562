import { appendToList } from '../../core/maps.ts';
import { toDataView } from '../../evidence/byte-source.ts';
import { findPartitionPoint } from '../columns.ts';
import { getUsnRecordLength } from '../usn/usn-record.ts';
import { UsnTable } from '../usn/usn-table.ts';
import { LOG_PAGE_BYTES, readLogGeometry, readLogPages } from './log-pages.ts';
import {
  createsFileName,
  getCheckpointClusterSize,
  getRedoData,
  getRedoOperation,
  getTargetRecordNumber,
  isRollback,
  isUpdate,
  LogOperation,
  type LogRecord,
  readLogRecords,
} from './log-record.ts';

export interface Transaction {
  finished: boolean;
  rolledBack: boolean;
  /** Rows of `LogFile.journal` that this transaction wrote. */
  readonly journalRows: number[];
}

/** One logged operation on one $MFT record. */
export interface RecordUpdate {
  readonly entry: LogRecord;
  readonly transaction: Transaction;
}

export interface ParsedLog {
  readonly version: string;
  readonly records: readonly LogRecord[];
  readonly damagedPageCount: number;
  /** Pages that the restart area declares, but that are past the end of the file. */
  readonly missingPageCount: number;
}

const FILE_RECORD_OPERATIONS = new Set<number>([
  LogOperation.InitializeFileRecordSegment,
  LogOperation.DeallocateFileRecordSegment,
  LogOperation.UpdateResidentValue,
  LogOperation.SetNewAttributeSizes,
]);

/** Parses `log`, applying fixups in place. Returns undefined if it has no valid restart page. */
export function parseLog(log: Buffer): ParsedLog | undefined {
  const geometry = readLogGeometry(log);
  if (!geometry) return undefined;
  const { pages, damagedPageCount: damaged } = readLogPages(log, geometry);
  return {
    version: geometry.version,
    records: readLogRecords(log, pages, geometry),
    damagedPageCount: damaged,
    missingPageCount: Math.max(0, geometry.pageCount - Math.floor(log.length / LOG_PAGE_BYTES)),
  };
}

export function findLoggedClusterSize({ records }: ParsedLog): number | undefined {
  const checkpoint = records.findLast(getCheckpointClusterSize);
  return checkpoint && getCheckpointClusterSize(checkpoint);
}

/** A $LogFile, indexed by the $MFT record that each update targets. */
export class LogFile {
  /** Oldest first. */
  readonly updates = new Map<number, RecordUpdate[]>();
  /** The USN records embedded in the log. They are part of $LogFile, and do not count as an independent source. */
  readonly journal = new UsnTable();
  /** The first LSN of each gap-free segment of records. */
  readonly #segmentStartLsns: number[] = [];
  readonly parsed: ParsedLog;
  readonly #clusterSize: number;
  readonly #recordSize: number;

  constructor(parsed: ParsedLog, clusterSize: number, recordSize: number) {
    this.parsed = parsed;
    this.#clusterSize = clusterSize;
    this.#recordSize = recordSize;
    const openTransactions = new Map<number, Transaction>();
    let previous: LogRecord | undefined;
    for (const entry of parsed.records) {
      if (entry.lsn !== previous?.nextLsn && entry.lsn !== previous?.nextPageFirstLsn) {
        this.#segmentStartLsns.push(entry.lsn);
        // Open transactions may have ended in the gap, and their IDs may have been reused.
        openTransactions.clear();
      }
      previous = entry;
      if (isUpdate(entry)) this.#addUpdate(entry, openTransactions);
    }
    this.journal.isolateOutlierTimes();
  }

  /**
   * Returns whether the log record at `lsn` targets $MFT record `record`, or undefined if the log does not cover `lsn`.
   */
  targetsRecord(lsn: number, record: number): boolean | undefined {
    const { records } = this.parsed;
    const entry = records[findPartitionPoint(records.length, (index) => records[index].lsn >= lsn)];
    if (entry?.lsn === lsn) return isUpdate(entry) && this.#getTargetRecordNumber(entry) === record;
    return entry && this.#getSegmentIndex(lsn) === this.#getSegmentIndex(entry.lsn) ? false : undefined;
  }

  /** Returns true if no log record is missing between the LSNs `from` and `to`. */
  isContiguous(from: number, to: number): boolean {
    return this.#getSegmentIndex(from) === this.#getSegmentIndex(to);
  }

  #getSegmentIndex(lsn: number): number {
    return findPartitionPoint(this.#segmentStartLsns.length, (segment) => this.#segmentStartLsns[segment] > lsn);
  }

  #getTargetRecordNumber(entry: LogRecord): number {
    return getTargetRecordNumber(entry, this.#clusterSize, this.#recordSize);
  }

  #addUpdate(entry: LogRecord, openTransactions: Map<number, Transaction>): void {
    const transaction = (entry.previousLsn !== 0 && openTransactions.get(entry.transactionId)) || createTransaction();
    openTransactions.set(entry.transactionId, transaction);
    const operation = getRedoOperation(entry);
    transaction.rolledBack ||= isRollback(entry);
    if (operation === LogOperation.ForgetTransaction) {
      transaction.finished = true;
      openTransactions.delete(entry.transactionId);
    } else if (operation === LogOperation.UpdateNonresidentValue) {
      this.#addJournalRecords(entry, transaction);
    } else if (FILE_RECORD_OPERATIONS.has(operation) || createsFileName(entry)) {
      const record = this.#getTargetRecordNumber(entry);
      appendToList(this.updates, record, { entry, transaction });
    }
  }

  #addJournalRecords(entry: LogRecord, transaction: Transaction): void {
    const bytes = getRedoData(entry);
    if (!bytes) return;
    const view = toDataView(bytes);
    const row = this.journal.count;
    const length = getUsnRecordLength(view, 0, bytes.length);
    // The same operation writes other metadata streams. A write to $J is exactly one USN record.
    if (length === 0 || bytes.length > length) return;
    this.journal.add(view, 0, length, entry.offset);
    if (this.journal.count > row) transaction.journalRows.push(row);
  }
}

function createTransaction(): Transaction {
  return { finished: false, rolledBack: false, journalRows: [] };
}
