import { DAY, type FileTime, formatEpochDay, SECOND, toUnixSeconds } from '../core/filetime.ts';
import { isOutputClosed, writeOutput } from '../core/output.ts';
import { toDataView } from '../evidence/byte-source.ts';
import type { TimeColumn } from '../ntfs/columns.ts';

const FLUSH_THRESHOLD_BYTES = 1 << 18;
/** Capacity for all fixed-size content of a line, so that only evidence text needs a capacity check. */
const HEADROOM_BYTES = 1 << 12;
const WORD = 2 ** 32;
const SECONDS_IN_WORD = Math.floor(WORD / SECOND);
const WORD_REMAINDER_TICKS = WORD % SECOND;
const DAY_SECONDS = DAY / SECOND;
const DATE_CACHE_SIZE = 1 << 13;
const DIGIT_ZERO = 0x30;
const DOT = 0x2e;
const FOUR_DIGIT_BASE = 10_000;
const EIGHT_DIGIT_BASE = FOUR_DIGIT_BASE * FOUR_DIGIT_BASE;
const FILETIME_EPOCH_SECONDS = toUnixSeconds(0n as FileTime);

/** ASCII text packed into float64 words, for eight-byte writes. ASCII never forms a NaN, so the bits are preserved. */
export interface Literal {
  readonly words: readonly number[];
  readonly length: number;
}

export function packLiteral(text: string): Literal {
  const bytes = Buffer.from(text.padEnd(8 * Math.ceil(text.length / 8)), 'ascii');
  const words = Array.from({ length: bytes.length / 8 }, (_, word) => bytes.readDoubleLE(8 * word));
  return { words, length: text.length };
}

/** The four ASCII digits of each number below 10,000, as a little-endian word. */
const FOUR_DIGIT_TEXTS = Int32Array.from({ length: FOUR_DIGIT_BASE }, (_, value) => {
  const getDigit = (divisor: number) => DIGIT_ZERO + (Math.floor(value / divisor) % 10);
  return getDigit(1000) | (getDigit(100) << 8) | (getDigit(10) << 16) | (getDigit(1) << 24);
});
/** `HH:MM:` for each minute of the day. */
const HOURS_AND_MINUTES = Float64Array.from({ length: 24 * 60 }, (_, minute) => {
  const formatTwoDigits = (value: number) => String(value).padStart(2, '0');
  return packLiteral(`${formatTwoDigits(Math.floor(minute / 60))}:${formatTwoDigits(minute % 60)}:`).words[0];
});

/** Returns whole seconds since 1601. Every intermediate product is below 2^53, so the result is exact. */
function getSeconds({ words }: TimeColumn, row: number): number {
  const high = words[2 * row + 1];
  const quotient = (high / SECOND) | 0;
  const remainder = high - quotient * SECOND;
  return (
    quotient * WORD +
    remainder * SECONDS_IN_WORD +
    Math.floor((remainder * WORD_REMAINDER_TICKS + words[2 * row]) / SECOND)
  );
}

export function getUnixSeconds(column: TimeColumn, row: number): number {
  return getSeconds(column, row) + FILETIME_EPOCH_SECONDS;
}

/** Returns the ticks after `seconds`. The result is below 2^32, so the low words suffice. */
function getFraction(seconds: number, { words }: TimeColumn, row: number): number {
  return (words[2 * row] - Math.imul(seconds, SECOND)) | 0;
}

export const TimeSeparator = {
  T: 0x54,
  Space: 0x20,
} as const;
export type TimeSeparator = (typeof TimeSeparator)[keyof typeof TimeSeparator];

/** A file's eight timestamps usually have two or three distinct values, so recent texts are cached, 32 bytes each. */
const RECENT_BITS = 6;
const HASH_MULTIPLIER = 0x9e3779b1 | 0;
const CLOCK_LENGTH = 'T00:00:00.0000000'.length;
/** Four elements per slot: the low word, the high word, the text length and padding. */
const recentKeys = new Int32Array(4 << RECENT_BITS);
const recentTexts = new Float64Array(4 << RECENT_BITS);
const recentView = new DataView(recentTexts.buffer);
const days = new Int32Array(DATE_CACHE_SIZE).fill(-1);
const dates = new Float64Array(2 * DATE_CACHE_SIZE);
const dateLengths = new Uint8Array(DATE_CACHE_SIZE);

/** A reusable output buffer. Writing a line allocates no string or object. */
export class LineBuffer {
  bytes = Buffer.allocUnsafeSlow(FLUSH_THRESHOLD_BYTES + 2 * HEADROOM_BYTES);
  length = 0;
  view = toDataView(this.bytes);
  #spare = Buffer.allocUnsafeSlow(this.bytes.length);

  get isFull(): boolean {
    return this.length >= FLUSH_THRESHOLD_BYTES;
  }

  /** Returns the written bytes, which stay valid until the next `takeChunk`, and empties the buffer. */
  takeChunk(): Uint8Array {
    const chunk = this.bytes.subarray(0, this.length);
    [this.bytes, this.#spare] = [this.#spare, this.bytes];
    this.view = toDataView(this.bytes);
    this.length = 0;
    return chunk;
  }

  reserve(bytes: number): void {
    const requiredBytes = this.length + bytes + HEADROOM_BYTES;
    if (requiredBytes <= this.bytes.length) return;
    this.bytes = Buffer.concat([this.bytes], 2 * requiredBytes);
    this.view = toDataView(this.bytes);
  }

  /** Writes short ASCII `text` without a capacity check. Never pass text from the evidence. */
  writeAscii(text: string): void {
    const { bytes, length } = this;
    for (let offset = 0; offset < text.length; offset++) bytes[length + offset] = text.charCodeAt(offset);
    this.length = length + text.length;
  }

  /** Writes `text`, which must already be escaped, as UTF-8. */
  writeText(text: string): void {
    this.reserve(3 * text.length);
    this.length += this.bytes.write(text, this.length);
  }

  /** Copies complete UTF-8, which never forms a NaN, in words. `source` needs three spare bytes after the range. */
  writeBytes(source: DataView, start: number, length: number): void {
    this.reserve(length);
    const { view } = this;
    const end = this.length;
    let offset = 0;
    for (; offset + 8 <= length; offset += 8)
      view.setFloat64(end + offset, source.getFloat64(start + offset, true), true);
    for (; offset < length; offset += 4) view.setInt32(end + offset, source.getInt32(start + offset, true), true);
    this.length = end + length;
  }

  writeLiteral({ words, length }: Literal): void {
    const view = this.view;
    const start = this.length;
    for (let word = 0; word < words.length; word++) view.setFloat64(start + 8 * word, words[word], true);
    this.length = start + length;
  }

  /** `value` must be a non-negative integer. */
  writeInteger(value: number): void {
    if (value < EIGHT_DIGIT_BASE) {
      this.#writeSmallInteger(value | 0);
    } else if (value <= Number.MAX_SAFE_INTEGER) {
      const head = Math.floor(value / EIGHT_DIGIT_BASE);
      const remainder = (value - head * EIGHT_DIGIT_BASE) | 0;
      const middle = (remainder / FOUR_DIGIT_BASE) | 0;
      this.#writeSmallInteger(head | 0);
      this.view.setInt32(this.length, FOUR_DIGIT_TEXTS[middle], true);
      this.view.setInt32(this.length + 4, FOUR_DIGIT_TEXTS[remainder - middle * FOUR_DIGIT_BASE], true);
      this.length += 8;
    } else {
      this.writeAscii(String(value));
    }
  }

  #writeSmallInteger(value: number): void {
    const head = value < FOUR_DIGIT_BASE ? value : (value / FOUR_DIGIT_BASE) | 0;
    this.writeDigits(head, head < 100 ? (head < 10 ? 1 : 2) : head < 1000 ? 3 : 4);
    if (value >= FOUR_DIGIT_BASE) this.writeDigits(value - head * FOUR_DIGIT_BASE, 4);
  }

  /** Writes `value` zero-padded to `width` digits, at most 4. */
  writeDigits(value: number, width: number): void {
    this.view.setUint32(this.length, FOUR_DIGIT_TEXTS[value | 0] >>> (8 * (4 - width)), true);
    this.length += width;
  }

  /** Writes the time in `row` as `formatTime` does, but with `separator` after the date and without the "Z". */
  writeTime(column: TimeColumn, row: number, separator: TimeSeparator): void {
    const low = column.words[2 * row] | 0;
    const high = column.words[2 * row + 1] | 0;
    const slot = 4 * (Math.imul(low, HASH_MULTIPLIER) >>> (32 - RECENT_BITS));
    if (recentKeys[slot] !== low || recentKeys[slot + 1] !== high || recentKeys[slot + 2] === 0) {
      cacheTimeText(column, row, slot);
    }
    const { view, length } = this;
    view.setFloat64(length, recentTexts[slot], true);
    view.setFloat64(length + 8, recentTexts[slot + 1], true);
    view.setFloat64(length + 16, recentTexts[slot + 2], true);
    view.setFloat64(length + 24, recentTexts[slot + 3], true);
    this.length = length + recentKeys[slot + 2];
    view.setUint8(this.length - CLOCK_LENGTH, separator);
  }

  /** Like `writeTime`, for a `time` that `formatTime` already formatted. */
  writeTimeText(time: string, separator: TimeSeparator): void {
    this.writeAscii(time);
    this.length -= 'Z'.length;
    this.bytes[this.length - CLOCK_LENGTH] = separator;
  }

  writeByte(code: number): void {
    this.bytes[this.length++] = code;
  }
}

/** Formats the time in `row` into cache `slot`. */
function cacheTimeText(column: TimeColumn, row: number, slot: number): void {
  const seconds = getSeconds(column, row);
  const day = Math.floor(seconds / DAY_SECONDS);
  const secondOfDay = (seconds - day * DAY_SECONDS) | 0;
  const minutes = (secondOfDay / 60) | 0;
  const fraction = getFraction(seconds, column, row);
  const milliseconds = (fraction / FOUR_DIGIT_BASE) | 0;
  const dateSlot = day & (DATE_CACHE_SIZE - 1);
  if (days[dateSlot] !== day) {
    const { words, length } = packLiteral(formatEpochDay(day + FILETIME_EPOCH_SECONDS / DAY_SECONDS));
    days[dateSlot] = day;
    dates.set(words, 2 * dateSlot);
    dateLengths[dateSlot] = length;
  }
  recentTexts[slot] = dates[2 * dateSlot];
  recentTexts[slot + 1] = dates[2 * dateSlot + 1];
  const offset = 8 * slot + dateLengths[dateSlot];
  recentView.setFloat64(offset + 1, HOURS_AND_MINUTES[minutes], true);
  recentView.setUint16(offset + 7, FOUR_DIGIT_TEXTS[secondOfDay - 60 * minutes] >>> 16, true);
  recentView.setInt32(offset + 9, FOUR_DIGIT_TEXTS[milliseconds] - (DIGIT_ZERO - DOT), true);
  recentView.setInt32(offset + 13, FOUR_DIGIT_TEXTS[fraction - FOUR_DIGIT_BASE * milliseconds], true);
  recentKeys[slot] = column.words[2 * row];
  recentKeys[slot + 1] = column.words[2 * row + 1];
  recentKeys[slot + 2] = dateLengths[dateSlot] + CLOCK_LENGTH;
}

/** Double-buffered output: one chunk fills while the previous one is written, so a slow reader cannot grow memory. */
export class ChunkedOutput {
  readonly buffer = new LineBuffer();
  #pendingWrite = Promise.resolve();

  /** Starts writing the buffered bytes. Returns false if the output is closed. */
  async sendChunk(): Promise<boolean> {
    await this.#pendingWrite;
    if (this.buffer.length > 0) this.#pendingWrite = writeOutput(this.buffer.takeChunk());
    return !isOutputClosed();
  }

  async flush(): Promise<void> {
    await this.sendChunk();
    await this.#pendingWrite;
  }
}
