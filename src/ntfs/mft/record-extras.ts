import { NamePool } from '../name-pool.ts';
import {
  AttributeHeader,
  AttributeType,
  FileReference,
  getValueLength,
  getValueOffset,
  isResident,
  RecordHeader,
} from './file-record.ts';
import { getDataSize } from './mft-parser.ts';
import type { MftTable } from './mft-table.ts';

const ExtraAttributeType = {
  ObjectId: 0x40,
  LoggedUtilityStream: 0x100,
} as const;

/** REPARSE_DATA_BUFFER of a junction or symbolic link. The name offset is relative to PathBuffer. */
const ReparseDataBuffer = {
  SubstituteNameOffset: 0x08,
  SubstituteNameLength: 0x0a,
} as const;
const PATH_BUFFER_OFFSET_BY_TAG = new Map([
  [0xa0000003, 0x10],
  [0xa000000c, 0x14],
]);
const GUID_BYTES = 16;

export interface AlternateDataStream {
  readonly name: string;
  readonly size: number;
  readonly zone: string;
}

export interface ExtraAttributes {
  objectId: string;
  reparseTarget: string;
  readonly streams: Map<string, AlternateDataStream>;
}

/** Attributes that MFTECmd lists and the engine does not use. For export only: none of them is signed. */
export class RecordExtras {
  /** 1 for a record with an unnamed $DATA stream, even an empty one. */
  readonly hasContent: Uint8Array;
  /** By record number: an offset in `#names`, or 0. Most files on a system volume have the same stream name. */
  readonly #loggedStreams: Uint32Array;
  readonly #names = new NamePool(64);
  #lastName = { name: this.#names.add(new DataView(new ArrayBuffer(0)), 0, 0), text: '' };
  /** Sparse: few records have extra attributes. */
  readonly #byRecord = new Map<number, ExtraAttributes>();
  /** By record number: 1 if `#byRecord` has an entry. Avoids a map lookup for each of millions of records. */
  readonly #hasExtras: Uint8Array;
  readonly #extensions: { extension: number; base: number; sequence: number }[] = [];
  readonly mft: MftTable;

  constructor(mft: MftTable) {
    this.mft = mft;
    this.#loggedStreams = new Uint32Array(mft.count);
    this.#hasExtras = new Uint8Array(mft.count);
    this.hasContent = new Uint8Array(mft.count);
  }

  visit(record: number, view: DataView, recordOffset: number, offset: number): void {
    const type = view.getUint32(offset, true);
    if (type === AttributeType.Data) {
      if (view.getUint8(offset + AttributeHeader.NameLength) === 0) this.hasContent[record] = 1;
      else addStream(this.#getOrCreate(record, view, recordOffset).streams, parseStream(view, offset));
    } else if (type === ExtraAttributeType.LoggedUtilityStream) {
      this.#loggedStreams[record] ||= this.#internStreamName(view, offset);
      if (getBaseSequence(view, recordOffset) !== 0) this.#getOrCreate(record, view, recordOffset);
    } else if (
      type === ExtraAttributeType.ObjectId &&
      isResident(view, offset) &&
      getValueLength(view, offset) >= GUID_BYTES
    ) {
      this.#getOrCreate(record, view, recordOffset).objectId = formatObjectId(getResidentValue(view, offset));
    } else if (type === AttributeType.ReparsePoint && isResident(view, offset)) {
      this.#getOrCreate(record, view, recordOffset).reparseTarget = parseReparseTarget(getResidentValue(view, offset));
    }
  }

  /** Call only after the whole $MFT is parsed. */
  get(record: number): ExtraAttributes | undefined {
    if (this.#extensions.length > 0) this.#mergeExtensions();
    return this.#hasExtras[record] === 1 ? this.#byRecord.get(record) : undefined;
  }

  /** Call only after `get`, which merges extension records. */
  getLoggedUtilityStreamName(record: number): string {
    const name = this.#loggedStreams[record];
    return name === 0 ? '' : name === this.#lastName.name ? this.#lastName.text : this.#names.getText(name);
  }

  #internStreamName(view: DataView, offset: number): number {
    const length = getAttributeNameLength(view, offset);
    if (length === 0) return 0;
    const name = this.#names.addOrReuse(this.#lastName.name, view, getAttributeNameOffset(view, offset), length);
    if (name !== this.#lastName.name) this.#lastName = { name, text: this.#names.getText(name) };
    return name;
  }

  #mergeExtensions(): void {
    const { mft } = this;
    const byRecord = this.#byRecord;
    for (const { extension, base, sequence } of this.#extensions.splice(0)) {
      const from = byRecord.get(extension);
      if (!from || !mft.matchesFileReference(base, sequence) || mft.isInUse(base) !== mft.isInUse(extension)) continue;
      const target = byRecord.get(base) ?? from;
      byRecord.set(base, target);
      this.#hasExtras[base] = 1;
      target.objectId ||= from.objectId;
      this.#loggedStreams[base] ||= this.#loggedStreams[extension];
      target.reparseTarget ||= from.reparseTarget;
      for (const stream of from.streams.values()) addStream(target.streams, stream);
    }
  }

  #getOrCreate(record: number, view: DataView, recordOffset: number): ExtraAttributes {
    let extras = this.#byRecord.get(record);
    if (extras) return extras;
    extras = { objectId: '', reparseTarget: '', streams: new Map() };
    this.#byRecord.set(record, extras);
    this.#hasExtras[record] = 1;
    const base = view.getUint32(recordOffset + RecordHeader.BaseRecord + FileReference.Record, true);
    const sequence = getBaseSequence(view, recordOffset);
    if (sequence !== 0) this.#extensions.push({ extension: record, base, sequence });
    return extras;
  }
}

/** A fragmented stream has several attribute segments, and only the first stores its size. */
function addStream(streams: Map<string, AlternateDataStream>, stream: AlternateDataStream): void {
  if (stream.size >= (streams.get(stream.name)?.size ?? 0)) streams.set(stream.name, stream);
}

function parseStream(view: DataView, offset: number): AlternateDataStream {
  const name = getAttributeName(view, offset);
  const readContent = () =>
    isResident(view, offset) ? getResidentValue(view, offset).toString() : '(Zone.Identifier data is non-resident)';
  return { name, size: getDataSize(view, offset), zone: name === 'Zone.Identifier' ? readContent() : '' };
}

function getResidentValue(view: DataView, offset: number): Buffer {
  return Buffer.from(view.buffer, view.byteOffset + getValueOffset(view, offset), getValueLength(view, offset));
}

function getBaseSequence(view: DataView, record: number): number {
  return view.getUint16(record + RecordHeader.BaseRecord + FileReference.Sequence, true);
}

function getAttributeNameOffset(view: DataView, offset: number): number {
  return offset + view.getUint16(offset + AttributeHeader.NameOffset, true);
}

/** Returns 0 if the name extends past the end of the attribute. */
function getAttributeNameLength(view: DataView, offset: number): number {
  const length = view.getUint8(offset + AttributeHeader.NameLength);
  return getAttributeNameOffset(view, offset) - offset + 2 * length >
    view.getUint32(offset + AttributeHeader.Length, true)
    ? 0
    : length;
}

function getAttributeName(view: DataView, offset: number): string {
  const length = getAttributeNameLength(view, offset);
  const pool = new NamePool(1 + length);
  return pool.getText(pool.add(view, getAttributeNameOffset(view, offset), length));
}

/** The first three groups of a GUID are little-endian. */
function formatObjectId(value: Buffer): string {
  const sliceGroup = (from: number, to: number) => Buffer.from(value.subarray(from, to));
  const groups = [
    sliceGroup(0, 4).reverse(),
    sliceGroup(4, 6).reverse(),
    sliceGroup(6, 8).reverse(),
    sliceGroup(8, 10),
    sliceGroup(10, 16),
  ];
  return groups.map((bytes) => bytes.toString('hex')).join('-');
}

function parseReparseTarget(value: Buffer): string {
  const pathBufferOffset =
    value.length >= ReparseDataBuffer.SubstituteNameLength + 2 && PATH_BUFFER_OFFSET_BY_TAG.get(value.readUint32LE());
  if (!pathBufferOffset) return '';
  const from = pathBufferOffset + value.readUint16LE(ReparseDataBuffer.SubstituteNameOffset);
  return value
    .toString('utf16le', from, from + value.readUint16LE(ReparseDataBuffer.SubstituteNameLength))
    .replace('\\??\\', '');
}
