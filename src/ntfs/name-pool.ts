import { escapeCharacter } from '../core/text.ts';
import { toDataView } from '../evidence/byte-source.ts';

/** Escapes unpaired surrogates (invalid in UTF-8), backslashes (the path separator) and `<U+` (the escape prefix). */
const NEEDS_ESCAPE = /\p{Surrogate}|\\|<(?=U\+)/gu;
/** Set in the header of a name stored as UTF-16. The other bits are its length in code units. */
const UTF16_FLAG = 0x8000;
const ASCII_PAIR_MASK = 0x007f007f;
/** Setting this bit lower-cases an ASCII letter. It also conflates some non-letters, which a prefilter tolerates. */
const CASE_BIT = 0x20;
export const NAME_HEADER_BYTES = 2;

/** Packed file names, each after a 2-byte header. ASCII names use one byte per character. A name's ID is its offset. */
export class NamePool {
  bytes: Buffer;
  #view: DataView;
  #usedBytes = 0;

  constructor(expectedBytes: number) {
    this.bytes = Buffer.alloc(expectedBytes);
    this.#view = toDataView(this.bytes);
  }

  add(view: DataView, offset: number, length: number): number {
    const name = this.#usedBytes;
    const start = name + NAME_HEADER_BYTES;
    if (start + 2 * length > this.bytes.length) this.#grow(2 * (start + 2 * length));
    const { bytes } = this;
    const poolView = this.#view;
    let unitBits = 0;
    let index = 0;
    for (; index + 4 <= length; index += 4) {
      const first = view.getInt32(offset + 2 * index, true);
      const second = view.getInt32(offset + 2 * index + 4, true);
      unitBits |= first | second;
      poolView.setInt32(start + index, ((first | (first >> 8)) & 0xffff) | ((second | (second >> 8)) << 16), true);
    }
    for (; index < length; index++) {
      const unit = view.getUint16(offset + 2 * index, true);
      unitBits |= unit;
      bytes[start + index] = unit;
    }
    const isUtf16 = (unitBits & ~ASCII_PAIR_MASK) !== 0;
    if (isUtf16) for (let byte = 0; byte < 2 * length; byte++) bytes[start + byte] = view.getUint8(offset + byte);
    poolView.setUint16(name, isUtf16 ? length | UTF16_FLAG : length, true);
    this.#usedBytes = start + (isUtf16 ? 2 * length : length);
    return name;
  }

  /** Returns `previous` if it equals the name at `offset` in `view`; otherwise adds that name. */
  addOrReuse(previous: number, view: DataView, offset: number, length: number): number {
    const name = this.add(view, offset, length);
    const { bytes } = this;
    for (let byte = 0; name + byte < this.#usedBytes; byte++)
      if (bytes[previous + byte] !== bytes[name + byte]) return name;
    if (previous !== name) this.#usedBytes = name;
    return previous;
  }

  /** Returns the length of the unescaped bytes at `name + NAME_HEADER_BYTES`, or -1 if `name` is not ASCII. */
  getAsciiLength(name: number): number {
    const header = this.#readHeader(name);
    return header & UTF16_FLAG ? -1 : header;
  }

  /** Returns `name` as a well-formed string, escaped reversibly. */
  getText(name: number): string {
    const header = this.#readHeader(name);
    const start = name + NAME_HEADER_BYTES;
    const raw =
      header & UTF16_FLAG
        ? this.bytes.toString('utf16le', start, start + 2 * (header - UTF16_FLAG))
        : this.bytes.toString('latin1', start, start + header);
    return raw.replace(NEEDS_ESCAPE, escapeCharacter);
  }

  /** Compares names `a` and `b`, ignoring case. */
  isSameName(a: number, b: number): boolean {
    const length = this.#readHeader(a);
    if (length !== this.#readHeader(b)) return false;
    // Fast path without decoding: ASCII names that are identical, or differ in more than the case bit.
    let differences = 0;
    for (let offset = NAME_HEADER_BYTES; offset < NAME_HEADER_BYTES + length && !(length & UTF16_FLAG); offset++)
      differences |= this.bytes[a + offset] ^ this.bytes[b + offset];
    if (!(length & UTF16_FLAG) && differences !== CASE_BIT) return differences === 0;
    return this.getText(a).toUpperCase() === this.getText(b).toUpperCase();
  }

  #readHeader(name: number): number {
    return this.bytes[name] | (this.bytes[name + 1] << 8);
  }

  #grow(length: number): void {
    const grown = Buffer.alloc(length);
    this.bytes.copy(grown, 0, 0, this.#usedBytes);
    this.bytes = grown;
    this.#view = toDataView(grown);
  }
}

/**
 * Returns the rows, from 1, whose names end in any of `suffixes`, ignoring case. Allocates no strings for names.
 * @param names The pool offset of each row's name.
 * @param suffixes Must be ASCII.
 */
export function findRowsBySuffix(pool: NamePool, names: Uint32Array, suffixes: readonly string[]): number[] {
  const upperCaseSuffixes = suffixes.map((suffix) => suffix.toUpperCase());
  // Indexed by the last two characters of a name.
  const mayMatch = new Uint8Array(1 << 16).fill(suffixes.some(({ length }) => length < 2) ? 1 : 0);
  for (const suffix of suffixes) {
    mayMatch[
      suffix.charCodeAt(suffix.length - 2) | CASE_BIT | ((suffix.charCodeAt(suffix.length - 1) | CASE_BIT) << 8)
    ] = 1;
  }
  return filterByLastTwoCharacters(pool.bytes, names, mayMatch).filter((row) =>
    upperCaseSuffixes.some((suffix) => hasSuffix(pool, names[row], suffix)),
  );
}

/** A name has at most 255 code units, so header byte 0 is its length. Header byte 1 is nonzero only for UTF-16. */
function filterByLastTwoCharacters(bytes: Uint8Array, names: Uint32Array, mayMatch: Uint8Array): number[] {
  const rows = [];
  for (let row = 1; row < names.length; row++) {
    const name = names[row];
    const width = bytes[name + 1] === 0 ? 1 : 2;
    const end = name + NAME_HEADER_BYTES + bytes[name] * width;
    if (mayMatch[bytes[end - 2 * width] | CASE_BIT | ((bytes[end - width] | CASE_BIT) << 8)] === 1) rows.push(row);
  }
  return rows;
}

function hasSuffix(pool: NamePool, name: number, suffix: string): boolean {
  const { bytes } = pool;
  const length = bytes[name];
  const width = pool.getAsciiLength(name) < 0 ? 2 : 1;
  if (suffix.length > length) return false;
  for (let index = 0; index < suffix.length; index++) {
    const offset = name + NAME_HEADER_BYTES + (length - suffix.length + index) * width;
    const unit = width === 1 ? bytes[offset] : bytes[offset] | (bytes[offset + 1] << 8);
    if ((unit >= 0x61 && unit <= 0x7a ? unit - CASE_BIT : unit) !== suffix.charCodeAt(index)) return false;
  }
  return true;
}
