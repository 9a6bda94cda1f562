import { readUint64 } from '../columns.ts';

export const UsnHeader = {
  RecordLength: 0x00,
  MajorVersion: 0x04,
  MinorVersion: 0x06,
  FileReferenceNumber: 0x08,
} as const;

/** Offsets relative to the Usn field, which follows the two file references. Version 4 shares only `Usn`. */
export const UsnBody = {
  Usn: 0x00,
  TimeStamp: 0x08,
  Reason: 0x10,
  FileAttributes: 0x1c,
  FileNameLength: 0x20,
  FileNameOffset: 0x22,
  End: 0x24,
} as const;

export const UsnReason = {
  DataOverwrite: 0x1,
  DataExtend: 0x2,
  DataTruncation: 0x4,
  Data: 0x7,
  FileCreate: 0x100,
  FileDelete: 0x200,
  RenameOldName: 0x1000,
  RenameNewName: 0x2000,
  BasicInfoChange: 0x8000,
  HardLinkChange: 0x10000,
  ReparsePointChange: 0x100000,
  Close: 0x80000000,
  /** Mask of the reasons that give a file new content. */
  Writing: 0x107,
  Naming: 0x12000,
} as const;
export type UsnReason = number;

/** No record crosses a page boundary. The unused end of a page is zeros. */
export const USN_PAGE_BYTES = 4096;

/** USN_REASON_* names by bit number. `-` marks an undefined bit. */
const REASON_NAMES = `DATA_OVERWRITE DATA_EXTEND DATA_TRUNCATION - NAMED_DATA_OVERWRITE NAMED_DATA_EXTEND
  NAMED_DATA_TRUNCATION - FILE_CREATE FILE_DELETE EA_CHANGE SECURITY_CHANGE RENAME_OLD_NAME RENAME_NEW_NAME
  INDEXABLE_CHANGE BASIC_INFO_CHANGE HARD_LINK_CHANGE COMPRESSION_CHANGE ENCRYPTION_CHANGE OBJECT_ID_CHANGE
  REPARSE_POINT_CHANGE STREAM_CHANGE TRANSACTED_CHANGE INTEGRITY_CHANGE DESIRED_STORAGE_CLASS_CHANGE
  - - - - - - CLOSE`.split(/\s+/);

export function getReasonNames(reasons: number): string[] {
  return REASON_NAMES.flatMap((name, bit) => {
    if (((reasons >>> bit) & 1) === 0) return [];
    return name === '-' ? `0x${(2 ** bit).toString(16)}` : name;
  });
}

/**
 * Returns true if `reasons` starts a new USN session after `previousReasons`. Reasons accumulate until CLOSE, so a
 * record that drops one starts a new session even if a crash lost the CLOSE record.
 */
export function startsUsnSession(previousReasons: number, reasons: number): boolean {
  return (
    (previousReasons & UsnReason.Close) !== 0 ||
    (previousReasons & ~reasons & ~(UsnReason.RenameOldName | UsnReason.RenameNewName)) !== 0
  );
}

export function getUsnVersion(view: DataView, offset: number): number {
  return view.getUint16(offset + UsnHeader.MajorVersion, true);
}

/** Version 2 has 64-bit file references; later versions have 128 bits, of which NTFS uses the low 64. */
export function getFileReferenceSize(view: DataView, offset: number): number {
  return getUsnVersion(view, offset) === 2 ? 8 : 16;
}

export function getUsnBodyOffset(view: DataView, offset: number): number {
  return offset + UsnHeader.FileReferenceNumber + 2 * getFileReferenceSize(view, offset);
}

/** Returns the length of the record at `offset`, padded to 8 bytes, or 0 if no valid record starts there. */
export function getUsnRecordLength(view: DataView, offset: number, end: number): number {
  if (offset + UsnHeader.FileReferenceNumber > end) return 0;
  const length = view.getUint32(offset + UsnHeader.RecordLength, true);
  const version = getUsnVersion(view, offset);
  if (version < 2 || version > 4 || view.getUint16(offset + UsnHeader.MinorVersion, true) !== 0) return 0;
  const body = getUsnBodyOffset(view, offset);
  if (length > USN_PAGE_BYTES || offset + length > end || body + (version === 4 ? 0x18 : UsnBody.End) > offset + length)
    return 0;
  if (readUint64(view, body + UsnBody.Usn) > Number.MAX_SAFE_INTEGER) return 0;
  if (version !== 4) {
    const nameOffset = view.getUint16(body + UsnBody.FileNameOffset, true);
    const paddingBytes = length - nameOffset - view.getUint16(body + UsnBody.FileNameLength, true);
    if (offset + nameOffset !== body + UsnBody.End || paddingBytes < 0) return 0;
  }
  return (length + 7) & ~7;
}
