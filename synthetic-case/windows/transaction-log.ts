import {
  AttributeType,
  encodeDuplicatedInformation,
  encodeFileName,
  encodeFileRecord,
  encodeResidentAttribute,
  getFirstAttributeOffset,
  RESIDENT_HEADER_BYTES,
  sumLengths,
} from '../disk/file-record.ts';
import { Collation, encodeIndexRoot, encodeNameEntry } from '../disk/index-tree.ts';
import { type LogFile, RecordType } from '../disk/log-file.ts';
import { alignUp, EMPTY_BUFFER, PAGE_BYTES, SECTOR_BYTES, StructWriter } from '../disk/struct.ts';
import { type Geometry, MFT_OFFSET } from '../disk/system-files.ts';
import { encodeUsnRecord, type UsnRecord } from '../disk/usn-journal.ts';
import { encodeNameAttributes, type File, getFileNames, type Link } from './file.ts';

const Op = {
  Noop: 0x00,
  Compensation: 0x01,
  InitializeRecord: 0x02,
  DeallocateRecord: 0x03,
  CreateAttribute: 0x05,
  DeleteAttribute: 0x06,
  UpdateResident: 0x07,
  UpdateNonResident: 0x08,
  SetSizes: 0x0b,
  AddIndexEntry: 0x0e,
  DeleteIndexEntry: 0x0f,
  UpdateIndexEntry: 0x14,
  SetBits: 0x15,
  ClearBits: 0x16,
  Forget: 0x1b,
} as const;
type Op = (typeof Op)[keyof typeof Op];

/** Offsets in the open attribute table. */
const Stream = {
  Mft: 0x18,
  Index: 0x40,
  Journal: 0x68,
  MftBitmap: 0x130,
} as const;
type Stream = (typeof Stream)[keyof typeof Stream];

interface Target {
  readonly stream: Stream;
  /** The byte offset of the target structure in its stream. */
  readonly position: number;
  readonly size: number;
  readonly recordOffset?: number;
  readonly attributeOffset?: number;
}

type Operation = readonly [Op, Buffer?];

const TRANSACTION_SLOT = 0x18;
const NO_REDO = 2;
const NO_UNDO = 4;
/** Directories are laid out only when the volume is written, so logged index entries have a placeholder offset. */
const PLACEHOLDER_INDEX_TARGET: Target = { stream: Stream.Index, position: 0, size: PAGE_BYTES, attributeOffset: 0x40 };

/** Writes the log records of each NTFS operation, in the order observed on Windows 10. */
export class TransactionLog {
  #previousLsn = 0;
  #checkpointLsn = 0;
  readonly file: LogFile;
  readonly #geometry: Geometry;

  constructor(file: LogFile, geometry: Geometry) {
    this.file = file;
    this.#geometry = geometry;
  }

  logCreate(file: File): void {
    const { clusterSize, recordSize } = this.#geometry;
    this.#logBitmapUpdate(file, Op.SetBits, Op.ClearBits);
    this.#logRecordUpdate(file, [Op.Noop], [Op.DeallocateRecord, Buffer.alloc(8)]);
    for (const entry of encodeIndexEntries(file, file.links[0])) {
      this.#logUpdate(PLACEHOLDER_INDEX_TARGET, [Op.AddIndexEntry, entry], [Op.DeleteIndexEntry]);
    }
    const body = file.children
      ? encodeIndexRoot('$I30', Collation.FileName, [], clusterSize)
      : encodeResidentAttribute(AttributeType.Data, EMPTY_BUFFER);
    const image = encodeFileRecord(getRecordHeader(file), [...file.encodeLeadingAttributes(), body], recordSize);
    this.#logRecordUpdate(file, [Op.InitializeRecord, image], [Op.Noop]);
  }

  logDelete(file: File): void {
    for (const entry of encodeIndexEntries(file, file.links[0])) {
      this.#logUpdate(PLACEHOLDER_INDEX_TARGET, [Op.DeleteIndexEntry], [Op.AddIndexEntry, entry]);
    }
    const header = encodeFileRecord(
      getRecordHeader(file),
      file.encodeLeadingAttributes(),
      this.#geometry.recordSize,
    ).subarray(0, 0x18);
    this.#logRecordUpdate(file, [Op.DeallocateRecord], [Op.InitializeRecord, header]);
    this.#logBitmapUpdate(file, Op.ClearBits, Op.SetBits);
  }

  /** `file.links` must contain `link`: call this after adding the link, or before removing it. */
  logLinkChange(file: File, link: Link, isAdded: boolean): void {
    const before = [encodeResidentAttribute(AttributeType.StandardInformation, file.storedSi)];
    before.push(...file.links.slice(0, file.links.indexOf(link)).flatMap(encodeNameAttributes));
    let offset = getFirstAttributeOffset(this.#geometry.recordSize) + sumLengths(before);
    const entries = encodeIndexEntries(file, link);
    encodeNameAttributes(link).forEach((attribute, index) => {
      if (isAdded) {
        this.#logRecordUpdate(file, [Op.CreateAttribute, attribute], [Op.DeleteAttribute], offset);
        this.#logUpdate(PLACEHOLDER_INDEX_TARGET, [Op.AddIndexEntry, entries[index]], [Op.DeleteIndexEntry]);
        offset += attribute.length;
      } else {
        this.#logUpdate(PLACEHOLDER_INDEX_TARGET, [Op.DeleteIndexEntry], [Op.AddIndexEntry, entries[index]]);
        this.#logRecordUpdate(file, [Op.DeleteAttribute], [Op.CreateAttribute, attribute], offset);
      }
    });
  }

  /** Logs the range from the first byte of `value` that differs from `file.storedSi` to the end. */
  logSiChange(file: File, value: Buffer): void {
    const firstChangedOffset = value.findIndex((byte, offset) => byte !== file.storedSi[offset]);
    if (firstChangedOffset < 0) return;
    const redo = value.subarray(firstChangedOffset);
    const undo = file.storedSi.subarray(firstChangedOffset);
    const offset = getFirstAttributeOffset(this.#geometry.recordSize);
    this.#logRecordUpdate(
      file,
      [Op.UpdateResident, redo],
      [Op.UpdateResident, undo],
      offset,
      RESIDENT_HEADER_BYTES + firstChangedOffset,
    );
  }

  /** Logs the update of the directory's index entry, as a separate transaction. `before` is the previous $SI value. */
  logIndexEntryChange(file: File, before: Buffer): void {
    const redo = encodeDuplicatedInformation(file.getDuplicatedInformation());
    const undo = Buffer.concat([before.subarray(0, 32), redo.subarray(32)]);
    if (!redo.equals(undo))
      this.#logUpdate(PLACEHOLDER_INDEX_TARGET, [Op.UpdateIndexEntry, redo], [Op.UpdateIndexEntry, undo]);
    this.commit();
  }

  logUsnRecord(journal: File, usnRecord: UsnRecord, usn: number): void {
    const record = encodeUsnRecord(usnRecord, usn);
    const encodeSizes = (size: number) =>
      new StructWriter(32).u64(alignUp(size, PAGE_BYTES)).u64(size).u64(size).buffer;
    this.#logRecordUpdate(
      journal,
      [Op.SetSizes, encodeSizes(usn + record.length)],
      [Op.SetSizes, encodeSizes(usn)],
      0x108,
    );
    const recordOffset = usn % PAGE_BYTES;
    const target = { stream: Stream.Journal, position: usn - recordOffset, size: 0, recordOffset };
    this.#logUpdate(target, [Op.UpdateNonResident, record], [Op.Noop]);
  }

  commit(): void {
    if (this.#previousLsn === 0) return;
    this.#logUpdate(undefined, [Op.Forget], [Op.Compensation]);
    this.#previousLsn = 0;
  }

  /** Only the longer checkpoint record of version 2.0 includes the cluster size. */
  writeCheckpoint(): void {
    if (this.#checkpointLsn === this.file.lastLsn) return;
    const fullBody = new StructWriter(0x70)
      .u32(1)
      .u32(0)
      .u64(this.file.lastLsn)
      .seek(0x50)
      .u64(this.#geometry.clusterSize).buffer;
    const body = this.file.options.version === '2.0' ? fullBody : fullBody.subarray(0, 0x40);
    this.#checkpointLsn = this.file.append({
      type: RecordType.Checkpoint,
      previousLsn: 0,
      transaction: 0,
      flags: 0,
      body,
    });
  }

  #logBitmapUpdate(file: File, redo: Op, undo: Op): void {
    const range = new StructWriter(8).u32(file.record).u32(1).buffer;
    this.#logUpdate({ stream: Stream.MftBitmap, position: 0, size: 0 }, [redo, range], [undo, range]);
  }

  #logRecordUpdate(file: File, redo: Operation, undo: Operation, recordOffset = 0, attributeOffset = 0): void {
    const size = this.#geometry.recordSize;
    const target = { stream: Stream.Mft, position: file.record * size, size, recordOffset, attributeOffset };
    file.lsn = this.#logUpdate(target, redo, undo);
  }

  #logUpdate(
    target: Target | undefined,
    [redoOp, redo = EMPTY_BUFFER]: Operation,
    [undoOp, undo = EMPTY_BUFFER]: Operation,
  ): number {
    const { clusterSize, recordSize } = this.#geometry;
    const { stream = Stream.Mft, position = 0, size = recordSize, recordOffset, attributeOffset } = target ?? {};
    const clusterCount = target ? Math.max(1, Math.ceil(size / clusterSize)) : 0;
    const vcn = Math.floor(position / clusterSize);
    const redoOffset = 0x20 + 8 * Math.max(1, clusterCount);
    const undoOffset = redoOffset + alignUp(redo.length);
    const writer = new StructWriter(undoOffset + alignUp(undo.length)).u16(redoOp).u16(undoOp);
    writer.u16(redoOffset).u16(redo.length).u16(undoOffset).u16(undo.length).u16(stream).u16(clusterCount);
    writer
      .u16(recordOffset ?? 0)
      .u16(attributeOffset ?? 0)
      .u16((position % clusterSize) / SECTOR_BYTES);
    writer.u16(size / SECTOR_BYTES).u64(vcn);
    // Only the $MFT's LCN is known before layout. Other streams get a placeholder.
    const firstCluster = stream === Stream.Mft ? MFT_OFFSET / clusterSize : 2 ** 24 + stream;
    for (let cluster = 0; cluster < clusterCount; cluster++) writer.u64(firstCluster + vcn + cluster);
    const body = writer.seek(redoOffset).bytes(redo).seek(undoOffset).bytes(undo).buffer;
    const hasRecordFlags = this.file.options.version === '2.0';
    const flags = hasRecordFlags ? (redo.length === 0 ? NO_REDO : undo.length === 0 ? NO_UNDO : 0) : 0;
    const previousLsn = this.#previousLsn;
    this.#previousLsn = this.file.append({
      type: RecordType.Update,
      previousLsn,
      transaction: TRANSACTION_SLOT,
      flags,
      body,
    });
    return this.#previousLsn;
  }
}

function encodeIndexEntries(file: File, link: Link): Buffer[] {
  return getFileNames(link).map((name) => encodeNameEntry(file, encodeFileName(name, file.getDuplicatedInformation())));
}

export function getRecordHeader(file: File) {
  const { record, lsn, deleted, links, children } = file;
  const linkCount = links.flatMap(getFileNames).length;
  return {
    record,
    sequence: file.storedSequence,
    lsn,
    linkCount,
    inUse: !deleted,
    directory: Boolean(children),
  };
}
