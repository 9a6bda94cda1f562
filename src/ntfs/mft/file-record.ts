/** Layouts of a file record segment and of the attributes that Unstomp reads. Enum values are byte offsets. */

export const RecordHeader = {
  UpdateSequenceOffset: 0x04,
  Lsn: 0x08,
  Sequence: 0x10,
  LinkCount: 0x12,
  FirstAttribute: 0x14,
  Flags: 0x16,
  UsedSize: 0x18,
  BaseRecord: 0x20,
  End: 0x2a,
  /** Present since Windows XP. Earlier versions store the update sequence array at this offset. */
  RecordNumber: 0x2c,
} as const;
export type RecordHeader = (typeof RecordHeader)[keyof typeof RecordHeader];

export const RecordSignature = {
  File: 0x454c4946,
  Bad: 0x44414142,
} as const;

export const RecordFlag = {
  InUse: 1,
  Directory: 2,
} as const;

/** MFT_SEGMENT_REFERENCE. The record number has 48 bits, of which NTFS uses 32. */
export const FileReference = {
  Record: 0,
  Sequence: 6,
} as const;
export type FileReference = (typeof FileReference)[keyof typeof FileReference];

export const SystemRecord = {
  Mft: 0,
  MftMirror: 1,
  LogFile: 2,
  Root: 5,
  Extend: 11,
  FirstUser: 16,
  /** Records from `FirstUser` up to this one are reserved for extension records of the $MFT itself. */
  FirstUnreserved: 24,
} as const;

export const AttributeType = {
  StandardInformation: 0x10,
  AttributeList: 0x20,
  FileName: 0x30,
  Data: 0x80,
  IndexRoot: 0x90,
  ReparsePoint: 0xc0,
  End: 0xffffffff,
} as const;
export type AttributeType = (typeof AttributeType)[keyof typeof AttributeType];

export const AttributeHeader = {
  Length: 0x04,
  NonResident: 0x08,
  NameLength: 0x09,
  NameOffset: 0x0a,
  Flags: 0x0c,
  Instance: 0x0e,
  ValueLength: 0x10,
  ValueOffset: 0x14,
  ResidentEnd: 0x18,
} as const;

/** Fields that follow the common attribute header in a nonresident attribute. */
export const NonResidentHeader = {
  LowestVcn: 0x10,
  HighestVcn: 0x18,
  MappingPairsOffset: 0x20,
  /** Base-2 logarithm of the number of clusters per compression unit. */
  CompressionUnit: 0x22,
  AllocatedLength: 0x28,
  FileSize: 0x30,
  ValidDataLength: 0x38,
  End: 0x40,
} as const;

export const StandardInformation = {
  Times: 0x00,
  Attributes: 0x20,
  V1End: 0x30,
  SecurityId: 0x34,
  Usn: 0x40,
  V3End: 0x48,
} as const;

export const FileName = {
  Parent: 0x00,
  Times: 0x08,
  Attributes: 0x38,
  ReparseTag: 0x3c,
  Length: 0x40,
  Namespace: 0x41,
  Name: 0x42,
} as const;
export type FileName = (typeof FileName)[keyof typeof FileName];

export const Namespace = {
  Posix: 0,
  Win32: 1,
  Dos: 2,
  Win32AndDos: 3,
} as const;
export type Namespace = number;

export const FileAttribute = {
  Directory: 0x10,
  Archive: 0x20,
  ReparsePoint: 0x400,
  RecallOnDataAccess: 0x400000,
  /** Mask of the attributes that FILE_BASIC_INFORMATION can set together with the timestamps. */
  Settable: 0x183127,
} as const;
export type FileAttribute = (typeof FileAttribute)[keyof typeof FileAttribute];

export function getFirstAttributeOffset(view: DataView, recordOffset: number): number {
  return recordOffset + view.getUint16(recordOffset + RecordHeader.FirstAttribute, true);
}

/** Returns the length of the attribute at `offset`: 0 at the end marker, -1 if its header or value is out of bounds. */
export function getAttributeLength(view: DataView, offset: number, end: number): number {
  if (offset + 4 > end) return -1;
  if (view.getUint32(offset, true) === AttributeType.End) return 0;
  if (offset + AttributeHeader.ResidentEnd > end) return -1;
  const length = view.getUint32(offset + AttributeHeader.Length, true);
  const minLength = isResident(view, offset)
    ? getValueOffset(view, offset) - offset + getValueLength(view, offset)
    : NonResidentHeader.End;
  return length < AttributeHeader.ResidentEnd || length < minLength || offset + length > end ? -1 : length;
}

/**
 * Yields the offset of each attribute in the record at `recordOffset`, up to the first invalid one. Apply fixups first.
 */
export function* iterateAttributes(view: DataView, recordOffset: number, size: number): Generator<number> {
  for (let offset = getFirstAttributeOffset(view, recordOffset); ;) {
    const length = getAttributeLength(view, offset, recordOffset + size);
    if (length <= 0) return;
    yield offset;
    offset += length;
  }
}

/** Returns the offset of the first attribute of `type` in the record at `recordOffset`, or -1. Apply fixups first. */
export function findAttribute(view: DataView, recordOffset: number, size: number, type: AttributeType): number {
  for (let offset = getFirstAttributeOffset(view, recordOffset); ;) {
    const length = getAttributeLength(view, offset, recordOffset + size);
    if (length <= 0) return -1;
    if (view.getUint32(offset, true) === type) return offset;
    offset += length;
  }
}

/** Returns true if the header at `offset` stores the number `record`, or predates the record number field. */
export function matchesRecordNumber(view: DataView, offset: number, record: number): boolean {
  const hasRecordNumber = view.getUint16(offset + RecordHeader.UpdateSequenceOffset, true) > RecordHeader.RecordNumber;
  return !hasRecordNumber || view.getUint32(offset + RecordHeader.RecordNumber, true) === record;
}

export function isResident(view: DataView, attribute: number): boolean {
  return view.getUint8(attribute + AttributeHeader.NonResident) === 0;
}

export function getValueOffset(view: DataView, attribute: number): number {
  return attribute + view.getUint16(attribute + AttributeHeader.ValueOffset, true);
}

export function getValueLength(view: DataView, attribute: number): number {
  return view.getUint32(attribute + AttributeHeader.ValueLength, true);
}
