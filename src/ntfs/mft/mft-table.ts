import type { Times } from '../../core/filetime.ts';
import { TimesColumns } from '../columns.ts';
import { RecordFlag, SystemRecord } from './file-record.ts';
import { NameTable } from './name-table.ts';

export const RecordKind = {
  Zeroed: 0,
  File: 1,
  Extension: 2,
  Damaged: 3,
  /** Has a valid header, but describes no file. */
  Unused: 4,
} as const;

/**
 * Initial capacity. Files on a system volume have an 8.3 name and one or two hard links. Unused pages are not resident.
 */
const NAMES_PER_RECORD = 4;

/** A volume's $MFT as columns, indexed by record number. */
export class MftTable {
  readonly kind: Uint8Array;
  readonly flags: Uint8Array;
  readonly sequence: Uint16Array;
  readonly lsn: Float64Array;
  readonly si: TimesColumns;
  /** Offset of the $STANDARD_INFORMATION value within its record. */
  readonly siOffset: Uint16Array;
  readonly attributes: Uint32Array;
  readonly usn: Float64Array;
  /** Shared by files with the same security descriptor. 0 before NTFS 3.0, which has no such field. */
  readonly securityId: Uint32Array;
  readonly reparseTag: Uint32Array;
  /** Size of the unnamed $DATA stream in bytes. */
  readonly size: Float64Array;
  /** Rows of `names`: the head of the file's name list, and its first long name. 0 if the file has no name. */
  readonly firstName: Uint32Array;
  readonly longName: Uint32Array;
  /** The file attributes stored in the $FILE_NAME of `longName`. */
  readonly nameAttributes: Uint32Array;
  readonly names: NameTable;
  /** Derived from the $MFTMirr record, so unlike $Boot it cannot come from another volume. */
  clusterSize: number | undefined;
  /** The valid data length of the $MFT in bytes, according to record 0. */
  declaredSize = 0;
  /** A description of the damage, by record number. */
  readonly damage = new Map<number, string>();
  readonly count: number;
  readonly recordSize: number;

  constructor(count: number, recordSize: number) {
    this.count = count;
    this.recordSize = recordSize;
    this.kind = new Uint8Array(count);
    this.flags = new Uint8Array(count);
    this.sequence = new Uint16Array(count);
    this.lsn = new Float64Array(count);
    this.si = new TimesColumns(count);
    this.siOffset = new Uint16Array(count);
    this.attributes = new Uint32Array(count);
    this.usn = new Float64Array(count);
    this.securityId = new Uint32Array(count);
    this.reparseTag = new Uint32Array(count);
    this.size = new Float64Array(count);
    this.firstName = new Uint32Array(count);
    this.longName = new Uint32Array(count);
    this.nameAttributes = new Uint32Array(count);
    this.names = new NameTable(NAMES_PER_RECORD * count + 2);
  }

  isInUse(record: number): boolean {
    return (this.flags[record] & RecordFlag.InUse) !== 0;
  }

  isDirectory(record: number): boolean {
    return (this.flags[record] & RecordFlag.Directory) !== 0;
  }

  /**
   * Returns the sequence number that references to this file use. Deallocation increments the stored one, skipping
   * zero.
   */
  getReferenceSequence(record: number): number {
    const stored = this.sequence[record];
    return this.isInUse(record) ? stored : stored - 1 || 0xffff;
  }

  /** Returns true if (`record`, `sequence`) references the file in that record, not an earlier or later use of it. */
  matchesFileReference(record: number, sequence: number): boolean {
    return this.kind[record] === RecordKind.File && this.getReferenceSequence(record) === sequence;
  }

  /** Returns the parent directory of the first long name of `record`, or 0 if it has no name. */
  getParentRecordNumber(record: number): number {
    return this.names.parent[this.longName[record] ?? 0];
  }

  getNameTimes(row: number): Times {
    return this.names.getTimeColumns(row).get(this.names.getTimeRow(row));
  }

  /** Returns the byte offset in the $MFT of the $FILE_NAME value of name `row`. */
  getNameOffset(row: number): number {
    const { extensionRecordByRow, owner, valueOffset } = this.names;
    return (extensionRecordByRow.get(row) ?? owner[row]) * this.recordSize + valueOffset[row];
  }

  markDamaged(record: number, damage: string): void {
    this.kind[record] = RecordKind.Damaged;
    this.damage.set(record, damage);
  }

  getNameRows(record: number): number[] {
    const rows = [];
    for (let row = this.firstName[record]; row !== 0; row = this.names.getNextRow(row)) rows.push(row);
    return rows;
  }
}

/** The USN journal is in `\$Extend` and has no fixed record number. */
const USN_JOURNAL_FILE_NAME = '$UsnJrnl';

export function findUsnJournalRecordNumber(mft: MftTable): number | undefined {
  for (let record = 0; record < mft.count; record++) {
    const row = mft.longName[record];
    if (mft.names.parent[row] !== SystemRecord.Extend || mft.kind[record] !== RecordKind.File) continue;
    if (mft.isInUse(record) && mft.names.getText(row) === USN_JOURNAL_FILE_NAME) return record;
  }
  return undefined;
}
