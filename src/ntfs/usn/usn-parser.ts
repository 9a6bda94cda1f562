import { toDataView } from '../../evidence/byte-source.ts';
import { growColumn, readUint64 } from '../columns.ts';
import { getUsnBodyOffset, getUsnRecordLength, USN_PAGE_BYTES, UsnBody } from './usn-record.ts';
import type { UsnTable } from './usn-table.ts';

/** Enough for one record and the next. */
const LOOKAHEAD_BYTES = 2 * USN_PAGE_BYTES;

/**
 * Fills a `UsnTable` from consecutive chunks of a $J. The leading sparse range may be present or trimmed at any byte.
 */
export class UsnParser {
  /** Starts with the unparsed tail of the previous chunk, which may contain an incomplete record. */
  #window = new Uint8Array(0);
  #pendingBytes = 0;
  #pendingPosition = 0;
  /** USN minus file offset, which is constant within one copy of a journal. */
  #shift: number | undefined;
  private readonly table: UsnTable;

  constructor(table: UsnTable) {
    this.table = table;
  }

  push(chunk: Uint8Array, position: number): void {
    const length = this.#pendingBytes + chunk.length;
    if (this.#window.length < length) this.#window = growColumn(this.#window, length + LOOKAHEAD_BYTES);
    this.#window.set(chunk, this.#pendingBytes);
    const start = position - this.#pendingBytes;
    const parsedBytes = this.#parse(this.#window.subarray(0, length), start, length - LOOKAHEAD_BYTES);
    this.#window.copyWithin(0, parsedBytes, length);
    this.#pendingBytes = length - parsedBytes;
    this.#pendingPosition = start + parsedBytes;
  }

  finish(): void {
    this.#parse(this.#window.subarray(0, this.#pendingBytes), this.#pendingPosition, this.#pendingBytes);
    this.table.isolateOutlierTimes();
  }

  #parse(bytes: Uint8Array, position: number, end: number): number {
    const { table } = this;
    const view = toDataView(bytes);
    let offset = 0;
    while (offset < end) {
      if (offset + 8 <= bytes.length && view.getUint32(offset, true) === 0 && view.getUint32(offset + 4, true) === 0) {
        // Before the first record the alignment is unknown, and a record may start in the next few bytes.
        offset += this.#shift === undefined ? measureZeroRun(view, offset, end) : 8;
        continue;
      }
      const length = getUsnRecordLength(view, offset, bytes.length);
      if (
        length > 0 &&
        this.#acceptUsn(view, offset, length, position) &&
        table.add(view, offset, length, position + offset)
      ) {
        offset += length;
        continue;
      }
      if (bytes[offset] !== 0) {
        table.unreadableBytes++;
        if (table.count > 0) table.markGap();
      }
      offset++;
    }
    return offset;
  }

  /** Accepts a change in USN minus offset only if the next record agrees, so one corrupt USN cannot hide the rest. */
  #acceptUsn(view: DataView, offset: number, length: number, position: number): boolean {
    const usn = readUint64(view, getUsnBodyOffset(view, offset) + UsnBody.Usn);
    const shift = usn - position - offset;
    if (shift === this.#shift) return true;
    let next = offset + length;
    while (next + 4 <= view.byteLength && next < offset + USN_PAGE_BYTES && view.getUint32(next, true) === 0) next += 8;
    const hasNext = getUsnRecordLength(view, next, view.byteLength) > 0;
    const usnDelta = hasNext ? readUint64(view, getUsnBodyOffset(view, next) + UsnBody.Usn) - usn : 0;
    if (hasNext ? usnDelta < length || usnDelta > 2 * USN_PAGE_BYTES : usn % 8 !== 0) return false;
    this.#shift = shift;
    return true;
  }
}

function measureZeroRun(view: DataView, from: number, end: number): number {
  let offset = from + 8;
  while (offset + 4 <= end && view.getUint32(offset, true) === 0) offset += 4;
  return offset - from;
}
