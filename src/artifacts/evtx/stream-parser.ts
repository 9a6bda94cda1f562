import { crc32 } from 'node:zlib';
import { type FileTime, readFileTime } from '../../core/filetime.ts';
import { isZero, toDataView } from '../../evidence/byte-source.ts';
import { EventRecord, RECORD_HEADER_BYTES } from './event-record.ts';
import { TemplateCache } from './template.ts';

export const FILE_HEADER_BYTES = 4096;
export const CHUNK_BYTES = 65_536;
const NEXT_RECORD_ID_OFFSET = 24;
const CHUNK_COUNT_OFFSET = 42;
const Chunk = { FirstId: 24, FreeSpace: 48, RecordsCrc: 52, Flags: 120, HeaderCrc: 124, Tables: 128, Records: 512 };
const NO_CHECKSUMS = 4;
const Record = { Signature: 0x2a2a, Size: 4, Id: 8, Written: 16, Smallest: 32 };

/** `offset` is the file offset of the record. `event` is valid only during the call. */
export type EventVisitor = (event: EventRecord, offset: number, isFirstInChunk: boolean) => void;

export function isEventLog(head: Buffer): boolean {
  return head.toString('latin1', 0, 8) === 'ElfFile\0';
}

/** Parses an EVTX file incrementally. Reads every chunk, because the header of a log in use can declare too few. */
export class EvtxStreamParser {
  recordCount = 0;
  damagedRecordCount = 0;
  damagedChunkCount = 0;
  /** The number of declared chunks that are all zeros, if the file header says that records were written. */
  zeroedChunkCount = 0;
  /** The write times of the oldest and newest records. */
  period: { from: FileTime; to: FileTime } | undefined;
  readonly #chunk = Buffer.alloc(CHUNK_BYTES);
  readonly #view = toDataView(this.#chunk);
  #declaredSize = 0;
  #declaresRecords = false;
  #size = 0;
  /** Chunks of preallocated space, with arbitrary content. They count as damaged if a used chunk follows. */
  #unusedChunkCount = 0;
  readonly #visit: EventVisitor;

  constructor(visit: EventVisitor) {
    this.#visit = visit;
  }

  push(bytes: Uint8Array, position: number): void {
    if (position === 0 && bytes.length >= FILE_HEADER_BYTES && isEventLog(Buffer.from(bytes.subarray(0, 8)))) {
      this.#declaredSize = FILE_HEADER_BYTES + CHUNK_BYTES * toDataView(bytes).getUint16(CHUNK_COUNT_OFFSET, true);
      this.#declaresRecords = toDataView(bytes).getBigUint64(NEXT_RECORD_ID_OFFSET, true) > 1n;
    }
    this.#size = position + bytes.length;
    for (let offset = Math.max(position, FILE_HEADER_BYTES); offset < this.#size;) {
      const filledBytes = (offset - FILE_HEADER_BYTES) % CHUNK_BYTES;
      const length = Math.min(CHUNK_BYTES - filledBytes, this.#size - offset);
      this.#chunk.set(bytes.subarray(offset - position, offset - position + length), filledBytes);
      offset += length;
      if (filledBytes + length === CHUNK_BYTES) this.#readChunk(offset - CHUNK_BYTES);
    }
  }

  get hasHeader(): boolean {
    return this.#declaredSize > 0;
  }

  /** The declared and found chunk counts, if at least one whole chunk is missing. */
  get truncation(): { declared: number; found: number } | undefined {
    if (this.#size + CHUNK_BYTES > this.#declaredSize) return undefined;
    return {
      declared: (this.#declaredSize - FILE_HEADER_BYTES) / CHUNK_BYTES,
      found: Math.ceil((this.#size - FILE_HEADER_BYTES) / CHUNK_BYTES),
    };
  }

  /** Parses a partial last chunk, whose unused end a collector may have trimmed. */
  finish(): void {
    const filledBytes = Math.max(0, this.#size - FILE_HEADER_BYTES) % CHUNK_BYTES;
    if (filledBytes > 0) {
      this.#chunk.fill(0, filledBytes);
      this.#readChunk(this.#size - filledBytes);
    }
  }

  #readChunk(position: number): void {
    const chunk = this.#chunk;
    const view = this.#view;
    if (chunk.toString('latin1', 0, 8) !== 'ElfChnk\0') {
      if (position < this.#declaredSize && !isZero(chunk)) this.damagedChunkCount++;
      else if (position < this.#declaredSize && this.#declaresRecords) this.zeroedChunkCount++;
      else this.#unusedChunkCount++;
      return;
    }
    this.damagedChunkCount += this.#unusedChunkCount;
    this.#unusedChunkCount = 0;
    if (!this.#hasValidChecksums()) {
      this.damagedChunkCount++;
      return;
    }
    const templates = new TemplateCache(chunk, view);
    const freeSpace = view.getUint32(Chunk.FreeSpace, true);
    let nextId = view.getUint32(Chunk.FirstId, true);
    let lastRecordOffset = 0;
    let offset = Chunk.Records;
    for (let size = this.#readRecordSize(offset); size > 0; offset += size, size = this.#readRecordSize(offset)) {
      const id = view.getUint32(offset + Record.Id, true);
      // Records can be flushed before the chunk header. Past `freeSpace`, a nonconsecutive ID is a stale record.
      if (offset >= freeSpace && id !== nextId) break;
      nextId = (id + 1) >>> 0;
      this.recordCount++;
      try {
        this.#visit(
          new EventRecord(chunk, view, templates, offset + RECORD_HEADER_BYTES, offset + size - 4),
          position + offset,
          !lastRecordOffset,
        );
      } catch (error) {
        if (!(error instanceof RangeError)) throw error;
        this.damagedRecordCount++;
      }
      lastRecordOffset = offset;
    }
    if (offset < freeSpace) this.damagedChunkCount++;
    if (lastRecordOffset)
      for (const record of [Chunk.Records, lastRecordOffset])
        this.#extendPeriod(readFileTime(view, record + Record.Written));
  }

  /** A corrupt timestamp could cause a false finding, so a chunk that fails a checksum is skipped entirely. */
  #hasValidChecksums(): boolean {
    const chunk = this.#chunk;
    const [headerCrc, recordsCrc] = [chunk.readUInt32LE(Chunk.HeaderCrc), chunk.readUInt32LE(Chunk.RecordsCrc)];
    if (chunk[Chunk.Flags] & NO_CHECKSUMS && headerCrc === 0 && recordsCrc === 0) return true;
    return (
      crc32(chunk.subarray(Chunk.Tables, Chunk.Records), crc32(chunk.subarray(0, Chunk.Flags))) === headerCrc &&
      crc32(chunk.subarray(Chunk.Records, chunk.readUInt32LE(Chunk.FreeSpace))) === recordsCrc
    );
  }

  /** Returns 0 if no complete record starts at `offset`. */
  #readRecordSize(offset: number): number {
    const view = this.#view;
    if (offset + Record.Smallest > CHUNK_BYTES || view.getUint32(offset, true) !== Record.Signature) return 0;
    const size = view.getUint32(offset + Record.Size, true);
    return size >= Record.Smallest && offset + size <= CHUNK_BYTES && view.getUint32(offset + size - 4, true) === size
      ? size
      : 0;
  }

  #extendPeriod(time: FileTime): void {
    if (time === 0n) return;
    this.period ??= { from: time, to: time };
    if (time < this.period.from) this.period.from = time;
    if (time > this.period.to) this.period.to = time;
  }
}
