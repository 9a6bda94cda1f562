import { alignUp, type FileReference, PAGE_BYTES, StructWriter } from './struct.ts';

export const UsnReason = {
  DataOverwrite: 0x1,
  DataExtend: 0x2,
  DataTruncation: 0x4,
  FileCreate: 0x100,
  FileDelete: 0x200,
  SecurityChange: 0x800,
  RenameOldName: 0x1000,
  RenameNewName: 0x2000,
  IndexableChange: 0x4000,
  BasicInfoChange: 0x8000,
  HardLinkChange: 0x1_0000,
  ReparsePointChange: 0x10_0000,
  Close: 0x8000_0000,
} as const;
export type UsnReason = number;

export interface UsnRecord {
  readonly file: FileReference;
  readonly parent: FileReference;
  readonly name: string;
  readonly time: bigint;
  readonly reasons: number;
  readonly flags: number;
}

const HEADER_BYTES = 60;

/** $UsnJrnl:$J, as USN_RECORD_V2 records. A record's USN is its offset in the stream. */
export class UsnJournal {
  readonly entries: (UsnRecord & { readonly usn: number })[] = [];
  /** The stream is sparse before this offset. */
  firstUsn: number;
  nextUsn: number;

  constructor(nextUsn: number) {
    this.nextUsn = nextUsn;
    this.firstUsn = nextUsn;
  }

  append(record: UsnRecord): number {
    const length = getRecordLength(record);
    // A record never crosses a page boundary.
    const usn = (this.nextUsn % PAGE_BYTES) + length > PAGE_BYTES ? alignUp(this.nextUsn, PAGE_BYTES) : this.nextUsn;
    this.entries.push({ ...record, usn });
    this.nextUsn = usn + length;
    return usn;
  }

  /** Frees the oldest pages, keeping `keptFraction` of them. Like Windows, this may split a USN session. */
  rollOver(keptFraction: number): void {
    const pageCount = Math.floor((this.nextUsn - this.firstUsn) / PAGE_BYTES);
    this.firstUsn += Math.floor(pageCount * (1 - keptFraction)) * PAGE_BYTES;
  }

  /** Returns the stream from `firstUsn` onwards. */
  toBuffer(): Buffer {
    const stream = Buffer.alloc(this.nextUsn - this.firstUsn);
    for (const entry of this.entries) {
      if (entry.usn >= this.firstUsn) encodeUsnRecord(entry, entry.usn).copy(stream, entry.usn - this.firstUsn);
    }
    return stream;
  }
}

function getRecordLength({ name }: UsnRecord): number {
  return alignUp(HEADER_BYTES + 2 * name.length);
}

export function encodeUsnRecord(record: UsnRecord, usn: number): Buffer {
  const { file, parent, name, time, reasons, flags } = record;
  const writer = new StructWriter(getRecordLength(record))
    .u32(getRecordLength(record))
    .u16(2)
    .u16(0)
    .reference(file)
    .reference(parent);
  writer
    .u64(usn)
    .u64(time)
    .u32(reasons >>> 0)
    .u32(0)
    .u32(0)
    .u32(flags);
  return writer
    .u16(2 * name.length)
    .u16(HEADER_BYTES)
    .text(name).buffer;
}
