import { toDataView } from '../../evidence/byte-source.ts';
import { readUint64 } from '../columns.ts';
import { AttributeType } from '../mft/file-record.ts';
import { LOG_PAGE_BYTES, LOG_RECORD_HEADER_BYTES, type LogGeometry, type LogPage } from './log-pages.ts';

const LogRecordHeader = {
  ThisLsn: 0x00,
  ClientPreviousLsn: 0x08,
  ClientDataLength: 0x18,
  RecordType: 0x20,
  TransactionId: 0x24,
} as const;

const LogRecordType = {
  Update: 1,
  Checkpoint: 2,
} as const;
type LogRecordType = (typeof LogRecordType)[keyof typeof LogRecordType];

const UpdateBody = {
  RedoOperation: 0x00,
  UndoOperation: 0x02,
  RedoOffset: 0x04,
  UndoOffset: 0x08,
  RecordOffset: 0x10,
  AttributeOffset: 0x12,
  ClusterBlockOffset: 0x14,
  TargetVcn: 0x18,
  End: 0x20,
} as const;
type UpdateBody = (typeof UpdateBody)[keyof typeof UpdateBody];

const CHECKPOINT_CLUSTER_SIZE_OFFSET = 0x50;
const CLUSTER_BLOCK_BYTES = 512;

export const LogOperation = {
  CompensationLogRecord: 0x01,
  InitializeFileRecordSegment: 0x02,
  DeallocateFileRecordSegment: 0x03,
  CreateAttribute: 0x05,
  DeleteAttribute: 0x06,
  UpdateResidentValue: 0x07,
  UpdateNonresidentValue: 0x08,
  SetNewAttributeSizes: 0x0b,
  ForgetTransaction: 0x1b,
} as const;
export type LogOperation = number;

export interface LogRecord {
  readonly lsn: number;
  /** LSN of the previous record in the same transaction, or 0 for the first. */
  readonly previousLsn: number;
  readonly type: LogRecordType;
  readonly transactionId: number;
  /** Byte offset of the record header in the file. */
  readonly offset: number;
  /** The body is the `length` bytes of `view` at offset `body`. */
  readonly view: DataView;
  readonly body: number;
  readonly length: number;
  /** The expected LSN of the next record. If this record is the last on its page, `nextPageFirstLsn` is also valid. */
  readonly nextLsn: number;
  readonly nextPageFirstLsn: number | undefined;
}

/** Far above the largest table dump that NTFS logs. */
const MAX_BODY_BYTES = 1 << 20;

/**
 * Returns every complete record, in LSN order. Pages retain stale records from earlier wraps of the circular log, so a
 * header is accepted only at the offset that its LSN encodes.
 */
export function readLogRecords(log: Buffer, pages: ReadonlyMap<number, LogPage>, geometry: LogGeometry): LogRecord[] {
  const view = toDataView(log);
  const records: LogRecord[] = [];
  for (const [page, { position }] of pages) {
    for (
      let pageOffset = geometry.dataOffset;
      pageOffset + LOG_RECORD_HEADER_BYTES <= LOG_PAGE_BYTES;
      pageOffset += 8
    ) {
      const lsnLow = view.getUint32(position + pageOffset + LogRecordHeader.ThisLsn, true);
      if ((lsnLow % geometry.lsnsPerWrap) * 8 !== page * LOG_PAGE_BYTES + pageOffset) continue;
      const record = readRecord(log, view, pages, geometry, page, pageOffset);
      if (!record) continue;
      records.push(record);
      pageOffset += LOG_RECORD_HEADER_BYTES + alignTo8(record.length) - 8;
    }
  }
  return records.sort((a, b) => a.lsn - b.lsn);
}

function readRecord(
  log: Buffer,
  view: DataView,
  pages: ReadonlyMap<number, LogPage>,
  geometry: LogGeometry,
  firstPage: number,
  pageOffset: number,
): LogRecord | undefined {
  let page = pages.get(firstPage) as LogPage;
  const offset = page.position + pageOffset;
  const lsn = readUint64(view, offset + LogRecordHeader.ThisLsn);
  const type = view.getUint32(offset + LogRecordHeader.RecordType, true);
  const length = view.getUint32(offset + LogRecordHeader.ClientDataLength, true);
  const isKnownType = type === LogRecordType.Update || type === LogRecordType.Checkpoint;
  if (!isKnownType || length > MAX_BODY_BYTES || lsn > page.lastLsn) return undefined;

  let pageLsn = lsn - pageOffset / 8;
  let end = pageOffset + LOG_RECORD_HEADER_BYTES + length;
  const fragments =
    end > LOG_PAGE_BYTES ? [log.subarray(offset + LOG_RECORD_HEADER_BYTES, page.position + LOG_PAGE_BYTES)] : [];
  while (end > LOG_PAGE_BYTES) {
    pageLsn = getNextPageLsn(pageLsn, geometry);
    const next = pages.get(((pageLsn % geometry.lsnsPerWrap) * 8) / LOG_PAGE_BYTES);
    // A continuation page from another wrap contains another record's bytes.
    if (!next || (next.lastLsn !== lsn && (next.lastLsn < pageLsn || next.lastLsn >= pageLsn + LOG_PAGE_BYTES / 8))) {
      return undefined;
    }
    page = next;
    end += geometry.dataOffset - LOG_PAGE_BYTES;
    fragments.push(log.subarray(page.position + geometry.dataOffset, page.position + Math.min(end, LOG_PAGE_BYTES)));
  }
  const nextPageFirstLsn = getNextPageLsn(pageLsn, geometry) + geometry.dataOffset / 8;
  return {
    lsn,
    previousLsn: readUint64(view, offset + LogRecordHeader.ClientPreviousLsn),
    type,
    transactionId: view.getUint32(offset + LogRecordHeader.TransactionId, true),
    offset,
    view: fragments.length === 0 ? view : toDataView(Buffer.concat(fragments)),
    body: fragments.length === 0 ? offset + LOG_RECORD_HEADER_BYTES : 0,
    length,
    nextLsn: alignTo8(end) + LOG_RECORD_HEADER_BYTES > LOG_PAGE_BYTES ? nextPageFirstLsn : pageLsn + alignTo8(end) / 8,
    nextPageFirstLsn: page.lastLsn === lsn ? nextPageFirstLsn : undefined,
  };
}

function getNextPageLsn(pageLsn: number, { lsnsPerWrap, pageCount, firstCircularPage }: LogGeometry): number {
  const lsnInWrap = pageLsn % lsnsPerWrap;
  if (lsnInWrap * 8 + LOG_PAGE_BYTES < pageCount * LOG_PAGE_BYTES) return pageLsn + LOG_PAGE_BYTES / 8;
  return pageLsn - lsnInWrap + lsnsPerWrap + (firstCircularPage * LOG_PAGE_BYTES) / 8;
}

function alignTo8(length: number): number {
  return (length + 7) & ~7;
}

export function isUpdate(record: LogRecord): boolean {
  return record.type === LogRecordType.Update && record.length >= UpdateBody.End;
}

export function getRedoOperation({ view, body }: LogRecord): LogOperation {
  return view.getUint16(body + UpdateBody.RedoOperation, true);
}

/** A rollback logs each undo as a compensation record. ForgetTransaction has the same undo code, but is no rollback. */
export function isRollback(record: LogRecord): boolean {
  const redo = getRedoOperation(record);
  const undo = record.view.getUint16(record.body + UpdateBody.UndoOperation, true);
  return (
    redo === LogOperation.CompensationLogRecord ||
    (undo === LogOperation.CompensationLogRecord && redo !== LogOperation.ForgetTransaction)
  );
}

export function createsFileName(record: LogRecord): boolean {
  return (
    getRedoOperation(record) === LogOperation.CreateAttribute && getRedoData(record)?.[0] === AttributeType.FileName
  );
}

/** Returns the $MFT record number that an update targets. Meaningful only for an operation on the $MFT. */
export function getTargetRecordNumber({ view, body }: LogRecord, clusterSize: number, recordSize: number): number {
  const position = readUint64(view, body + UpdateBody.TargetVcn) * clusterSize;
  return (position + view.getUint16(body + UpdateBody.ClusterBlockOffset, true) * CLUSTER_BLOCK_BYTES) / recordSize;
}

/** Returns the offset of the target attribute within its $MFT record. */
export function getAttributeOffset({ view, body }: LogRecord): number {
  return view.getUint16(body + UpdateBody.RecordOffset, true);
}

/** Returns the offset of the change within its attribute. Unaligned, because unchanged leading bytes are omitted. */
export function getChangeOffset({ view, body }: LogRecord): number {
  return view.getUint16(body + UpdateBody.AttributeOffset, true);
}

/** Returns undefined if the declared redo data extends past the end of `record`. */
export function getRedoData(record: LogRecord): Uint8Array | undefined {
  return getPayload(record, UpdateBody.RedoOffset);
}

export function getUndoData(record: LogRecord): Uint8Array | undefined {
  return getPayload(record, UpdateBody.UndoOffset);
}

function getPayload({ view, body, length }: LogRecord, field: UpdateBody): Uint8Array | undefined {
  const start = view.getUint16(body + field, true);
  const size = view.getUint16(body + field + 2, true);
  if (size === 0) return new Uint8Array(0);
  return start + size > length ? undefined : new Uint8Array(view.buffer, view.byteOffset + body + start, size);
}

export function getCheckpointClusterSize({ type, view, body, length }: LogRecord): number | undefined {
  if (type !== LogRecordType.Checkpoint || length < CHECKPOINT_CLUSTER_SIZE_OFFSET + 4) return undefined;
  const size = view.getUint32(body + CHECKPOINT_CLUSTER_SIZE_OFFSET, true);
  return size >= CLUSTER_BLOCK_BYTES && Number.isInteger(Math.log2(size)) ? size : undefined;
}
