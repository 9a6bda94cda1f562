// A minimal FILE record parser. It is independent of `src`, so that the injector and the product cannot share a bug.

import { AttributeType, Namespace, RESIDENT_HEADER_BYTES } from '../../../synthetic-case/disk/file-record.ts';
import { type FileReference, SECTOR_BYTES } from '../../../synthetic-case/disk/struct.ts';
import type { Times } from '../../../synthetic-case/time.ts';

export const RECORD_BYTES = 1024;
export const HeaderOffset = {
  Lsn: 0x08,
  Sequence: 0x10,
  Links: 0x12,
  First: 0x14,
  Flags: 0x16,
  Used: 0x18,
  NextId: 0x28,
};
export const SiOffset = { Flags: 0x20, Security: 0x34, Usn: 0x40, Size: 0x48 };
const ATTRIBUTE_LIST = 0x20;
const END_MARKER = 0xffff_ffff;

interface StoredName {
  readonly parent: FileReference;
  readonly text: string;
  readonly namespace: Namespace;
  readonly times: Times;
}

export interface StoredFile extends FileReference {
  readonly inUse: boolean;
  readonly directory: boolean;
  readonly lsn: number;
  readonly times: Times;
  readonly flags: number;
  readonly security: number;
  readonly usn: number;
  readonly size: number;
  /** Excludes 8.3 names. */
  readonly names: readonly StoredName[];
  /**
   * True if the file has a full-size $SI and no attribute list, and is a directory or has non-resident data and space
   * for a longer name.
   */
  readonly isEditable: boolean;
}

export function getRecordBytes(mft: Buffer, record: number): Buffer {
  return mft.subarray(record * RECORD_BYTES, (record + 1) * RECORD_BYTES);
}

/** Returns a copy of `recordBytes` with the fixups undone. */
export function removeFixups(recordBytes: Buffer): Buffer {
  const bytes = Buffer.from(recordBytes);
  const arrayOffset = recordBytes.readUInt16LE(4);
  for (let sector = 1; sector * SECTOR_BYTES <= RECORD_BYTES; sector++) {
    bytes.writeUInt16LE(recordBytes.readUInt16LE(arrayOffset + 2 * sector), sector * SECTOR_BYTES - 2);
  }
  return bytes;
}

/** Returns a view of each attribute in `bytes`, including its header. */
export function listAttributes(bytes: Buffer): Buffer[] {
  const attributes = [];
  for (
    let offset = bytes.readUInt16LE(HeaderOffset.First);
    bytes.readUInt32LE(offset) !== END_MARKER;
    offset += bytes.readUInt32LE(offset + 4)
  ) {
    attributes.push(bytes.subarray(offset, offset + bytes.readUInt32LE(offset + 4)));
  }
  return attributes;
}

export function getAttributeType(attribute: Buffer): number {
  return attribute.readUInt32LE(0);
}

/** Whether `attribute` is a non-resident, unnamed $DATA. */
export function isNonResidentData(attribute: Buffer): boolean {
  return getAttributeType(attribute) === AttributeType.Data && attribute[8] === 1 && attribute[9] === 0;
}

/** $SI is the first attribute and ends before the first fixup, so `recordBytes` may still have its fixups. */
export function getSiValue(recordBytes: Buffer): Buffer {
  return recordBytes.subarray(recordBytes.readUInt16LE(HeaderOffset.First) + RESIDENT_HEADER_BYTES);
}

export function readFileReference(bytes: Buffer, offset: number): FileReference {
  return { record: bytes.readUInt32LE(offset), sequence: bytes.readUInt16LE(offset + 6) };
}

function readTimes(bytes: Buffer, offset: number): Times {
  const readTime = (index: number) => bytes.readBigUInt64LE(offset + 8 * index);
  return { created: readTime(0), modified: readTime(1), changed: readTime(2), accessed: readTime(3) };
}

/** Returns undefined if `record` has no $SI or no long name. */
export function parseStoredFile(mft: Buffer, record: number): StoredFile | undefined {
  const recordBytes = getRecordBytes(mft, record);
  if (recordBytes.toString('latin1', 0, 4) !== 'FILE') return;
  const bytes = removeFixups(recordBytes);
  const attributes = listAttributes(bytes);
  const names = attributes
    .filter((attribute) => getAttributeType(attribute) === AttributeType.FileName)
    .map((attribute) => parseFileName(attribute.subarray(RESIDENT_HEADER_BYTES)))
    .filter(({ namespace }) => namespace !== Namespace.Short);
  if (names.length === 0 || getAttributeType(attributes[0]) !== AttributeType.StandardInformation) return;
  const si = getSiValue(bytes);
  const recordFlags = bytes.readUInt16LE(HeaderOffset.Flags);
  const data = attributes.find(isNonResidentData);
  const hasFullSi = attributes[0].readUInt32LE(0x10) === SiOffset.Size;
  const directory = (recordFlags & 2) !== 0;
  const hasAttributeList = attributes.some((attribute) => getAttributeType(attribute) === ATTRIBUTE_LIST);
  const hasFreeSpace = data !== undefined && bytes.readUInt32LE(HeaderOffset.Used) < RECORD_BYTES - 256;
  return {
    record,
    sequence: bytes.readUInt16LE(HeaderOffset.Sequence),
    inUse: (recordFlags & 1) !== 0,
    directory,
    lsn: Number(bytes.readBigUInt64LE(HeaderOffset.Lsn)),
    times: readTimes(si, 0),
    flags: si.readUInt32LE(SiOffset.Flags),
    security: hasFullSi ? si.readUInt32LE(SiOffset.Security) : 0,
    usn: hasFullSi ? Number(si.readBigUInt64LE(SiOffset.Usn)) : 0,
    size: data ? Number(data.readBigUInt64LE(0x30)) : 0,
    names,
    isEditable: hasFullSi && !hasAttributeList && (directory || hasFreeSpace),
  };
}

function parseFileName(value: Buffer): StoredName {
  const text = value.toString('utf16le', 0x42, 0x42 + 2 * value[0x40]);
  return { parent: readFileReference(value, 0), text, namespace: value[0x41], times: readTimes(value, 8) };
}
