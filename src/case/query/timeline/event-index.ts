import { growColumn, type TimeColumn } from '../../../ntfs/columns.ts';
import type { TimeWindow } from '../time-window.ts';

/** The 32-bit words of one entry: the FILETIME, a row number, and a tag that identifies the row's table. */
const Word = {
  Low: 0,
  High: 1,
  Row: 2,
  Tag: 3,
  Count: 4,
} as const;
type Word = (typeof Word)[keyof typeof Word];

const DIGIT_BITS = 11;
const RADIX = 1 << DIGIT_BITS;

/** Stores events in 16 bytes each, so that millions can be sorted without allocating objects. */
export class EventIndex {
  length = 0;
  #words = new Uint32Array(1024 * Word.Count);

  add(low: number, high: number, row: number, tag: number): void {
    const offset = this.length++ * Word.Count;
    if (offset === this.#words.length) this.#words = growColumn(this.#words, 2 * offset);
    const words = this.#words;
    words[offset + Word.Low] = low;
    words[offset + Word.High] = high;
    words[offset + Word.Row] = row;
    words[offset + Word.Tag] = tag;
  }

  getRow(index: number): number {
    return this.#words[index * Word.Count + Word.Row];
  }

  getTag(index: number): number {
    return this.#words[index * Word.Count + Word.Tag];
  }

  /** Sorts by time, stably. Uses a radix sort, because typed arrays cannot sort records by a 64-bit key. */
  sort(): void {
    const end = this.length * Word.Count;
    let [from, to] = [this.#words, new Uint32Array(end)];
    for (const word of [Word.Low, Word.High]) {
      for (let shift = 0; shift < 32; shift += DIGIT_BITS) {
        if (sortByDigit(from, to, end, word, shift)) [from, to] = [to, from];
      }
    }
    this.#words = from;
  }
}

/** Runs one radix pass from `from` into `to`. Returns false, and moves nothing, if all entries have the same digit. */
function sortByDigit(from: Uint32Array, to: Uint32Array, end: number, word: Word, shift: number): boolean {
  const bucketOffsets = new Uint32Array(RADIX + 1);
  for (let offset = word; offset < end; offset += Word.Count)
    bucketOffsets[((from[offset] >>> shift) & (RADIX - 1)) + 1] += Word.Count;
  if (bucketOffsets.includes(end)) return false;
  for (let digit = 1; digit < RADIX; digit++) bucketOffsets[digit] += bucketOffsets[digit - 1];
  for (let offset = 0; offset < end; offset += Word.Count) {
    const digit = (from[offset + word] >>> shift) & (RADIX - 1);
    const targetOffset = bucketOffsets[digit];
    bucketOffsets[digit] = targetOffset + Word.Count;
    to[targetOffset + Word.Low] = from[offset + Word.Low];
    to[targetOffset + Word.High] = from[offset + Word.High];
    to[targetOffset + Word.Row] = from[offset + Word.Row];
    to[targetOffset + Word.Tag] = from[offset + Word.Tag];
  }
  return true;
}

export function splitTime(time: bigint): [low: number, high: number] {
  return [Number(BigInt.asUintN(32, time)), Number(time >> 32n)];
}

/** Calls `visit` for each of the first `count` rows whose time is in `window`. */
export function visitRowsInWindow(
  { words }: TimeColumn,
  count: number,
  window: TimeWindow,
  visit: (row: number) => void,
): void {
  const [firstLow, firstHigh] = splitTime(window.from);
  const [lastLow, lastHigh] = splitTime(window.to);
  for (let row = 0; row < count; row++) {
    const high = words[2 * row + 1];
    if (high < firstHigh || high > lastHigh) continue;
    const low = words[2 * row];
    if ((high > firstHigh || low >= firstLow) && (high < lastHigh || low <= lastLow)) visit(row);
  }
}
