import { alignUp, applyFixups, PAGE_BYTES, SECTOR_BYTES, StructWriter } from './struct.ts';

export interface LogOptions {
  readonly version: '1.1' | '2.0';
  readonly size: number;
  /** If true, the newest page is written only to the tail copy area, and not to the circular buffer. */
  readonly staged: boolean;
}

export const RecordType = {
  Update: 1,
  Checkpoint: 2,
} as const;
export type RecordType = (typeof RecordType)[keyof typeof RecordType];

export interface LogRecord {
  readonly type: RecordType;
  readonly previousLsn: number;
  readonly transaction: number;
  readonly flags: number;
  readonly body: Buffer;
}

const RECORD_HEADER_BYTES = 0x30;
const PAGE_DATA_OFFSET = 0x40;
const MULTI_PAGE = 1;
const FIRST_SEQUENCE_NUMBER = 2;

/** The circular buffer of $LogFile. It writes page and record headers; record bodies are opaque. */
export class LogFile {
  lastLsn = 0;
  readonly #ring: Buffer;
  readonly #ringStart: number;
  readonly #offsetBits: number;
  #sequenceNumber = FIRST_SEQUENCE_NUMBER;
  #pageOffset: number;
  #usedBytes = PAGE_DATA_OFFSET;
  #lastEndLsn = 0;
  #checkpointLsn = 0;
  #lastLength = 0;
  /** The contents of the current page before the log last wrapped. */
  readonly #overwrittenPage = Buffer.alloc(PAGE_BYTES, 0xff);
  readonly options: LogOptions;

  constructor(options: LogOptions) {
    this.options = options;
    this.#ring = Buffer.alloc(options.size, 0xff);
    this.#ringStart = (options.version === '1.1' ? 4 : 34) * PAGE_BYTES;
    this.#offsetBits = options.size.toString(2).length - 3;
    this.#pageOffset = this.#ringStart;
    this.#ring.fill(0, this.#pageOffset, this.#pageOffset + PAGE_BYTES);
  }

  /** The LSN that the next `append` returns. Advances the page if a record header no longer fits. */
  get nextLsn(): number {
    if (PAGE_BYTES - this.#usedBytes < RECORD_HEADER_BYTES) this.#advancePage();
    return this.#computeLsn(this.#sequenceNumber, this.#pageOffset + this.#usedBytes);
  }

  /** Whether the page that holds `lsn` has not yet been overwritten. */
  containsLsn(lsn: number): boolean {
    return lsn >= this.#computeLsn(this.#sequenceNumber - 1, this.#pageOffset + PAGE_BYTES);
  }

  append({ type, previousLsn, transaction, flags, body }: LogRecord): number {
    const lsn = this.nextLsn;
    const isMultiPage = this.#usedBytes + RECORD_HEADER_BYTES + body.length > PAGE_BYTES;
    const writer = new StructWriter(RECORD_HEADER_BYTES + alignUp(body.length))
      .u64(lsn)
      .u64(previousLsn)
      .u64(previousLsn);
    writer
      .u32(body.length)
      .u32(0)
      .u32(type)
      .u32(transaction)
      .u16(flags | (isMultiPage ? MULTI_PAGE : 0));
    let remaining = writer.seek(RECORD_HEADER_BYTES).bytes(body).buffer;
    this.lastLsn = lsn;
    while (this.#usedBytes + remaining.length > PAGE_BYTES) {
      remaining = remaining.subarray(
        remaining.copy(this.#ring, this.#pageOffset + this.#usedBytes, 0, PAGE_BYTES - this.#usedBytes),
      );
      this.#advancePage();
    }
    this.#usedBytes += remaining.copy(this.#ring, this.#pageOffset + this.#usedBytes);
    this.#lastEndLsn = lsn;
    this.#lastLength = body.length;
    if (type === RecordType.Checkpoint) this.#checkpointLsn = lsn;
    return lsn;
  }

  toBuffer(): Buffer {
    this.#writePageHeader();
    const file = Buffer.from(this.#ring);
    const getPage = (offset: number) => file.subarray(offset, offset + PAGE_BYTES);
    const staged = getPage(2 * PAGE_BYTES);
    getPage(this.#pageOffset).copy(staged);
    if (this.options.version === '1.1') staged.writeBigUInt64LE(BigInt(this.#pageOffset), 0x08);
    else staged.writeUInt32LE(this.#pageOffset, 0x3c);
    if (this.options.staged) this.#overwrittenPage.copy(file, this.#pageOffset);
    for (const offset of [0, PAGE_BYTES]) this.#encodeRestartPage().copy(file, offset);
    for (let offset = 0; offset < file.length; offset += PAGE_BYTES)
      if (file[offset] !== 0xff) applyFixups(getPage(offset));
    return file;
  }

  #computeLsn(sequenceNumber: number, offset: number): number {
    return sequenceNumber * 2 ** this.#offsetBits + offset / 8;
  }

  /** After the log wraps, the new page is not cleared, so stale records remain after the new ones. */
  #advancePage(): void {
    this.#writePageHeader();
    this.#pageOffset += PAGE_BYTES;
    if (this.#pageOffset === this.#ring.length)
      [this.#pageOffset, this.#sequenceNumber] = [this.#ringStart, this.#sequenceNumber + 1];
    this.#ring.copy(this.#overwrittenPage, 0, this.#pageOffset, this.#pageOffset + PAGE_BYTES);
    if (this.#sequenceNumber === FIRST_SEQUENCE_NUMBER)
      this.#ring.fill(0, this.#pageOffset, this.#pageOffset + PAGE_BYTES);
    this.#usedBytes = PAGE_DATA_OFFSET;
    this.#lastEndLsn = 0;
  }

  #writePageHeader(): void {
    const writer = new StructWriter(PAGE_DATA_OFFSET)
      .text('RCRD', 'latin1')
      .u16(0x28)
      .u16(PAGE_BYTES / SECTOR_BYTES + 1)
      .u64(this.lastLsn);
    writer
      .u32(this.#lastEndLsn ? 1 : 0)
      .u16(1)
      .u16(1)
      .u64(this.#usedBytes)
      .u64(this.#lastEndLsn);
    writer.buffer.copy(this.#ring, this.#pageOffset);
  }

  #encodeRestartPage(): Buffer {
    const [major, minor] = this.options.version.split('.').map(Number);
    const areaOffset = 0x30;
    const clientArrayOffset = 0x40;
    const noClient = 0xffff;
    const writer = new StructWriter(PAGE_BYTES)
      .text('RSTR', 'latin1')
      .u16(0x1e)
      .u16(PAGE_BYTES / SECTOR_BYTES + 1)
      .u64(0);
    writer.u32(PAGE_BYTES).u32(PAGE_BYTES).u16(areaOffset).u16(minor).u16(major).seek(areaOffset);
    writer
      .u64(this.lastLsn)
      .u16(1)
      .u16(noClient)
      .u16(0)
      .u16(0)
      .u32(64 - this.#offsetBits)
      .u16(0xe0)
      .u16(clientArrayOffset);
    writer
      .u64(this.#ring.length)
      .u32(this.#lastLength)
      .u16(RECORD_HEADER_BYTES)
      .u16(PAGE_DATA_OFFSET)
      .seek(areaOffset + clientArrayOffset);
    writer.u64(this.#checkpointLsn).u64(this.#checkpointLsn).u16(noClient).u16(noClient).u64(0);
    return writer.u32(8).text('NTFS').buffer;
  }
}
