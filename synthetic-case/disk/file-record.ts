// Encoders for FILE records and their attributes.

import type { Times } from '../time.ts';
import { alignUp, type FileReference, SECTOR_BYTES, StructWriter } from './struct.ts';

export const AttributeType = {
  StandardInformation: 0x10,
  FileName: 0x30,
  VolumeName: 0x60,
  VolumeInformation: 0x70,
  Data: 0x80,
  IndexRoot: 0x90,
  IndexAllocation: 0xa0,
  Bitmap: 0xb0,
  ReparsePoint: 0xc0,
} as const;
export type AttributeType = (typeof AttributeType)[keyof typeof AttributeType];

export const FileAttribute = {
  ReadOnly: 0x1,
  Hidden: 0x2,
  System: 0x4,
  Directory: 0x10,
  Archive: 0x20,
  Normal: 0x80,
  Sparse: 0x200,
  ReparsePoint: 0x400,
  Offline: 0x1000,
  NotIndexed: 0x2000,
  Pinned: 0x8_0000,
  RecallOnDataAccess: 0x40_0000,
  HasNameIndex: 0x1000_0000,
} as const;
export type FileAttribute = (typeof FileAttribute)[keyof typeof FileAttribute];

export const Namespace = {
  Posix: 0,
  Long: 1,
  Short: 2,
  Both: 3,
} as const;
export type Namespace = number;

/** The ID of the only descriptor in $Secure, which all files share. */
export const SECURITY_ID = 0x100;
export const RESIDENT_HEADER_BYTES = 0x18;

/** The fields that $FILE_NAME and directory index entries duplicate from the file. */
export interface DuplicatedInformation {
  readonly times: Times;
  readonly size: number;
  readonly flags: number;
  readonly reparseTag: number;
}

export interface FileName {
  readonly parent: FileReference;
  readonly text: string;
  readonly namespace: Namespace;
}

/** One contiguous cluster run, optionally preceded by a sparse run. */
export interface Extent {
  readonly sparseClusterCount: number;
  readonly firstLcn: number;
  readonly clusterCount: number;
}

function writeTimes(writer: StructWriter, { created, modified, changed, accessed }: Times): StructWriter {
  return writer.u64(created).u64(modified).u64(changed).u64(accessed);
}

export function encodeStandardInformation(times: Times, flags: number, usn: number): Buffer {
  return writeTimes(new StructWriter(72), times).u32(flags).seek(0x34).u32(SECURITY_ID).u64(0).u64(usn).buffer;
}

export function encodeDuplicatedInformation({ times, size, flags, reparseTag }: DuplicatedInformation): Buffer {
  return writeTimes(new StructWriter(56), times).u64(alignUp(size)).u64(size).u32(flags).u32(reparseTag).buffer;
}

export function encodeFileName(
  { parent, text, namespace }: FileName,
  duplicatedInformation: DuplicatedInformation,
): Buffer {
  const writer = new StructWriter(66 + 2 * text.length)
    .reference(parent)
    .bytes(encodeDuplicatedInformation(duplicatedInformation));
  return writer.u8(text.length).u8(namespace).text(text).buffer;
}

export function encodeResidentAttribute(type: AttributeType, value: Buffer, name = ''): Buffer {
  const valueOffset = alignUp(RESIDENT_HEADER_BYTES + 2 * name.length);
  const length = alignUp(valueOffset + value.length);
  const indexed = type === AttributeType.FileName ? 1 : 0;
  const common = new StructWriter(length).u32(type).u32(length).u8(0).u8(name.length).u16(RESIDENT_HEADER_BYTES).u32(0);
  return common.u32(value.length).u16(valueOffset).u16(indexed).text(name).seek(valueOffset).bytes(value).buffer;
}

export function encodeNonResidentAttribute(
  type: AttributeType,
  size: number,
  extent: Extent,
  clusterSize: number,
  name = '',
): Buffer {
  const isSparse = extent.sparseClusterCount > 0;
  const nameOffset = isSparse ? 0x48 : 0x40;
  const runsOffset = alignUp(nameOffset + 2 * name.length);
  const runs = encodeRunList(extent);
  const length = alignUp(runsOffset + runs.length);
  const clusterCount = extent.sparseClusterCount + extent.clusterCount;
  const writer = new StructWriter(length).u32(type).u32(length).u8(1).u8(name.length).u16(nameOffset);
  writer.u32(isSparse ? 0x8000 : 0);
  writer.u64(0).u64(BigInt.asUintN(64, BigInt(clusterCount - 1)));
  writer
    .u16(runsOffset)
    .u16(isSparse ? 4 : 0)
    .u32(0);
  writer
    .u64(clusterCount * clusterSize)
    .u64(size)
    .u64(size);
  if (isSparse) writer.u64(extent.clusterCount * clusterSize);
  return writer.text(name).seek(runsOffset).bytes(runs).buffer;
}

function encodeRunList({ sparseClusterCount, firstLcn, clusterCount }: Extent): Buffer {
  const encodeRun = (length: number[], start: number[]) => [(start.length << 4) | length.length, ...length, ...start];
  return Buffer.from([
    ...(sparseClusterCount > 0 ? encodeRun(encodeSignedInteger(sparseClusterCount), []) : []),
    ...(clusterCount > 0 ? encodeRun(encodeSignedInteger(clusterCount), encodeSignedInteger(firstLcn)) : []),
    0,
  ]);
}

/** Encodes non-negative `value` in the fewest little-endian bytes that leave the sign bit clear. */
function encodeSignedInteger(value: number): number[] {
  return value < 0x80 ? [value] : [value % 256, ...encodeSignedInteger(Math.floor(value / 256))];
}

export function encodeReparsePoint(tag: number): Buffer {
  return encodeResidentAttribute(AttributeType.ReparsePoint, new StructWriter(16).u32(tag).u16(8).buffer);
}

export interface RecordHeader extends FileReference {
  readonly lsn: number;
  readonly linkCount: number;
  readonly inUse: boolean;
  readonly directory: boolean;
}

const FIXUP_ARRAY_OFFSET = 0x30;
const END_MARKER_BYTES = 8;

export function getFirstAttributeOffset(recordSize: number): number {
  return alignUp(FIXUP_ARRAY_OFFSET + 2 * (recordSize / SECTOR_BYTES + 1));
}

export function sumLengths(buffers: readonly Buffer[]): number {
  return buffers.reduce((total, { length }) => total + length, 0);
}

/** Returns the free bytes in a record that holds `attributes`. Negative if they do not fit. */
export function getFreeBytes(attributes: readonly Buffer[], recordSize: number): number {
  return recordSize - getFirstAttributeOffset(recordSize) - sumLengths(attributes) - END_MARKER_BYTES;
}

/** Encodes the used part of a FILE record, without fixups. Writes each attribute's ID into `attributes`. */
export function encodeFileRecord(header: RecordHeader, attributes: readonly Buffer[], recordSize: number): Buffer {
  const usedBytes = recordSize - getFreeBytes(attributes, recordSize);
  if (usedBytes > recordSize)
    throw new Error(
      `record ${header.record} needs ${usedBytes} bytes, but recordSize is ${recordSize} and attribute lists are not modelled; use shorter names`,
    );
  const firstAttributeOffset = getFirstAttributeOffset(recordSize);
  const writer = new StructWriter(usedBytes)
    .text('FILE', 'latin1')
    .u16(FIXUP_ARRAY_OFFSET)
    .u16(recordSize / SECTOR_BYTES + 1);
  writer.u64(header.lsn).u16(header.sequence).u16(header.linkCount).u16(firstAttributeOffset);
  writer.u16((header.inUse ? 1 : 0) | (header.directory ? 2 : 0));
  writer.u32(usedBytes).u32(recordSize).u64(0).u32(attributes.length).u32(header.record).seek(firstAttributeOffset);
  attributes.forEach((attribute, id) => {
    attribute.writeUInt16LE(id, 0x0e);
    writer.bytes(attribute);
  });
  return writer.u32(0xffff_ffff).buffer;
}
