import { type ByteSource, iterateChunks, toDataView } from '../../evidence/byte-source.ts';
import { MIN_MFT_BYTES } from '../../evidence/signatures.ts';
import { readUint64 } from '../columns.ts';
import { applyFixups } from '../fixup.ts';
import {
  AttributeHeader,
  AttributeType,
  FileAttribute,
  FileName,
  FileReference,
  getAttributeLength,
  getFirstAttributeOffset,
  getValueLength,
  getValueOffset,
  isResident,
  matchesRecordNumber,
  Namespace,
  NonResidentHeader,
  RecordFlag,
  RecordHeader,
  RecordSignature,
  StandardInformation,
  SystemRecord,
} from './file-record.ts';
import { MftTable, RecordKind } from './mft-table.ts';

/** Called for each parsed attribute, for exports that need more than `MftTable` stores. */
export type AttributeVisitor = (
  record: number,
  view: DataView,
  recordStart: number,
  attribute: number,
  table: MftTable,
) => void;

/** Fills an `MftTable` from chunks of whole records. */
export class MftParser {
  /** Flattened triples: extension record number, base record number, base sequence number. */
  readonly #extensions: number[] = [];
  private readonly table: MftTable;
  readonly #visit: AttributeVisitor | undefined;

  constructor(table: MftTable, visit?: AttributeVisitor) {
    this.table = table;
    this.#visit = visit;
  }

  push(chunk: Uint8Array, position: number): void {
    const { table } = this;
    const view = toDataView(chunk);
    let record = position / table.recordSize;
    for (let offset = 0; offset + table.recordSize <= chunk.length; offset += table.recordSize, record++) {
      const damage = this.#parseRecord(view, offset, record);
      if (damage !== undefined) table.markDamaged(record, damage);
    }
  }

  /** Merges the names, size and reparse tag of each extension record into its base record. */
  finish(): void {
    const { table } = this;
    const lastNameRow = new Map<number, number>();
    for (let index = 0; index < this.#extensions.length; index += 3) {
      const [extension, base, sequence] = this.#extensions.slice(index, index + 3);
      if (table.kind[extension] !== RecordKind.Extension) continue;
      // A deallocated extension record of an in-use file contains stale names.
      if (!table.matchesFileReference(base, sequence) || table.isInUse(base) !== table.isInUse(extension)) continue;
      table.size[base] ||= table.size[extension];
      table.reparseTag[base] ||= table.reparseTag[extension];
      let previousRow = lastNameRow.get(base) ?? table.getNameRows(base).at(-1) ?? 0;
      for (const row of table.getNameRows(extension)) {
        previousRow = this.#linkName(base, previousRow, row);
        table.names.owner[row] = base;
        table.names.extensionRecordByRow.set(row, extension);
      }
      if (table.longName[base] === table.longName[extension])
        table.nameAttributes[base] = table.nameAttributes[extension];
      lastNameRow.set(base, previousRow);
    }
  }

  /** Returns a description of the damage, or undefined if the record is valid. */
  #parseRecord(view: DataView, offset: number, record: number): string | undefined {
    const { table } = this;
    const signature = view.getUint32(offset, true);
    if (signature !== RecordSignature.File) return describeBadSignature(view, offset, table.recordSize);
    table.kind[record] = RecordKind.Unused;
    table.sequence[record] = view.getUint16(offset + RecordHeader.Sequence, true);
    table.flags[record] = view.getUint8(offset + RecordHeader.Flags);
    if (!applyFixups(view, offset, table.recordSize))
      return 'its update sequence does not match: a torn or damaged write';
    table.lsn[record] = readUint64(view, offset + RecordHeader.Lsn);
    const damage = this.#parseAttributes(view, offset, record);
    if (damage !== undefined) return damage;

    const base = view.getUint32(offset + RecordHeader.BaseRecord + FileReference.Record, true);
    const baseSequence = view.getUint16(offset + RecordHeader.BaseRecord + FileReference.Sequence, true);
    if (table.siOffset[record] !== 0) {
      table.kind[record] = RecordKind.File;
    } else if (base !== 0 || baseSequence !== 0) {
      table.kind[record] = RecordKind.Extension;
      this.#extensions.push(record, base, baseSequence);
    } else if (table.firstName[record] !== 0 || (table.isInUse(record) && record >= SystemRecord.FirstUser)) {
      return 'it has no $STANDARD_INFORMATION';
    }
    return undefined;
  }

  #parseAttributes(view: DataView, recordOffset: number, record: number): string | undefined {
    const { table } = this;
    const end = recordOffset + table.recordSize;
    let lastNameRow = 0;
    for (let offset = getFirstAttributeOffset(view, recordOffset); ;) {
      const length = getAttributeLength(view, offset, end);
      if (length === 0) return undefined;
      if (length < 0) return `the attribute at offset ${offset - recordOffset} overruns the record`;
      const type = view.getUint32(offset, true);
      if (type === AttributeType.StandardInformation) {
        if (!this.#parseStandardInformation(view, recordOffset, offset, record))
          return 'its $STANDARD_INFORMATION is too short';
      } else if (type === AttributeType.FileName) {
        const row = this.#parseFileName(view, recordOffset, offset, record);
        if (row === 0) return `the $FILE_NAME at offset ${offset - recordOffset} is too short`;
        lastNameRow = this.#linkName(record, lastNameRow, row);
        if (table.longName[record] === row) table.nameAttributes[record] = readFileNameAttributes(view, offset);
      } else if (type === AttributeType.Data && view.getUint8(offset + AttributeHeader.NameLength) === 0) {
        table.size[record] ||= getDataSize(view, offset);
        if (record <= SystemRecord.MftMirror && !isResident(view, offset)) this.#parseGeometry(view, offset, record);
      } else if (type === AttributeType.ReparsePoint && isResident(view, offset) && getValueLength(view, offset) >= 4) {
        table.reparseTag[record] = view.getUint32(getValueOffset(view, offset), true);
      }
      this.#visit?.(record, view, recordOffset, offset, table);
      offset += length;
    }
  }

  #parseStandardInformation(view: DataView, recordOffset: number, offset: number, record: number): boolean {
    const { table } = this;
    const value = getValueOffset(view, offset);
    const length = getValueLength(view, offset);
    if (!isResident(view, offset) || length < StandardInformation.V1End) return false;
    table.siOffset[record] = value - recordOffset;
    table.si.read(record, view, value + StandardInformation.Times);
    table.attributes[record] = view.getUint32(value + StandardInformation.Attributes, true);
    if (length < StandardInformation.V3End) return true;
    table.securityId[record] = view.getUint32(value + StandardInformation.SecurityId, true);
    table.usn[record] = readUint64(view, value + StandardInformation.Usn);
    return true;
  }

  #parseFileName(view: DataView, recordOffset: number, offset: number, record: number): number {
    const { table } = this;
    const value = getValueOffset(view, offset);
    const nameCapacity = getValueLength(view, offset) - FileName.Name;
    if (!isResident(view, offset) || nameCapacity < 0 || nameCapacity < 2 * view.getUint8(value + FileName.Length))
      return 0;
    // A large $REPARSE_POINT is nonresident, so this copy of its tag is the only one in the $MFT.
    if (table.attributes[record] & readFileNameAttributes(view, offset) & FileAttribute.ReparsePoint) {
      table.reparseTag[record] = view.getUint32(value + FileName.ReparseTag, true);
    }
    return table.names.add(view, value, record, value - recordOffset);
  }

  #parseGeometry(view: DataView, offset: number, record: number): void {
    if (record === SystemRecord.Mft) {
      this.table.declaredSize ||= readUint64(view, offset + NonResidentHeader.ValidDataLength);
      return;
    }
    // One attribute always maps all of $MFTMirr, so allocated length / cluster count is exactly the cluster size.
    const clusterCount = readUint64(view, offset + NonResidentHeader.HighestVcn) + 1;
    const size = readUint64(view, offset + NonResidentHeader.AllocatedLength) / clusterCount;
    if (size >= 512 && Number.isInteger(Math.log2(size))) this.table.clusterSize = size;
  }

  /**
   * Links `row` after `previousRow` in the name list of `record`. An 8.3 name is the long name only if there is no
   * other.
   */
  #linkName(record: number, previousRow: number, row: number): number {
    const { firstName, longName, names } = this.table;
    if (previousRow === 0) firstName[record] = row;
    else names.link(previousRow, row);
    const isShortName = names.namespace[row] === Namespace.Dos;
    if (previousRow === 0 || (!isShortName && names.namespace[longName[record]] === Namespace.Dos))
      longName[record] = row;
    return row;
  }
}

function readFileNameAttributes(view: DataView, attribute: number): number {
  return view.getUint32(getValueOffset(view, attribute) + FileName.Attributes, true);
}

export function getDataSize(view: DataView, attribute: number): number {
  if (isResident(view, attribute)) return getValueLength(view, attribute);
  const isFirstSegment = readUint64(view, attribute + NonResidentHeader.LowestVcn) === 0;
  return isFirstSegment ? readUint64(view, attribute + NonResidentHeader.FileSize) : 0;
}

function describeBadSignature(view: DataView, offset: number, size: number): string | undefined {
  const signature = view.getUint32(offset, true);
  if (signature === RecordSignature.Bad) return 'Windows marked it BAAD';
  for (let word = offset; word < offset + size; word += 4) {
    if (view.getUint32(word, true) !== 0) return `it starts with 0x${signature.toString(16)}; expected FILE`;
  }
  return undefined;
}

// Export tools often copy a file's slack: the rest of its last cluster, or of its allocation.

/**
 * Returns the $MFT size in bytes according to record 0, or undefined if that record is damaged or the size is invalid.
 */
export function getDeclaredMftSize(head: Buffer, recordSize: number): number | undefined {
  const table = new MftTable(1, recordSize);
  new MftParser(table).push(Buffer.from(head.subarray(0, recordSize)), 0);
  const size = table.size[SystemRecord.Mft];
  const isValid = size >= Math.max(MIN_MFT_BYTES, table.declaredSize) && size % recordSize === 0;
  return table.kind[SystemRecord.Mft] === RecordKind.File && isValid ? size : undefined;
}

/**
 * Counts the in-use records in `source` after byte `end`. A record whose stored number does not match its position
 * belongs to another $MFT, and is counted as foreign.
 */
export async function countRecordsInSlack(source: ByteSource, end: number, recordSize: number) {
  const counts = { ownCount: 0, foreignCount: 0 };
  let record = end / recordSize;
  for await (const chunk of iterateChunks(source, end)) {
    const view = toDataView(chunk);
    for (let offset = 0; offset + recordSize <= chunk.length; offset += recordSize, record++) {
      const isInUse =
        view.getUint32(offset, true) === RecordSignature.File && chunk[offset + RecordHeader.Flags] & RecordFlag.InUse;
      if (isInUse) counts[matchesRecordNumber(view, offset, record) ? 'ownCount' : 'foreignCount']++;
    }
  }
  return counts;
}
