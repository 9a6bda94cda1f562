import { memoizeByKey } from '../../core/maps.ts';
import { NAME_HEADER_BYTES, type NamePool } from '../name-pool.ts';
import type { NameTable } from './name-table.ts';

const MAX_ENTRY_BYTES = NAME_HEADER_BYTES + 255;
const BLOCK_BITS = 5;
/** Far below V8's maximum string length. */
const SLICE_BYTES = 1 << 26;
/** Below this count, matching each name directly is as fast. */
const MIN_PREFILTER_NAME_COUNT = 1 << 14;

/**
 * Marks the pool blocks near a substring. One regular expression search of the pool is four times as fast as a loop.
 */
class NamePrefilter {
  readonly pool: NamePool;
  /** By pool block: 1 if an occurrence of the substring ends within `MAX_ENTRY_BYTES` after the block. */
  readonly #blocks: Uint8Array;

  /** @param units The substring to search for. Must be ASCII. */
  private constructor(names: NameTable, units: readonly number[]) {
    this.pool = names.pool;
    this.#blocks = new Uint8Array((names.pool.bytes.length >>> BLOCK_BITS) + 1);
    const search = new RegExp(units.map((unit) => `\\x${unit.toString(16).padStart(2, '0')}`).join(''), 'gi');
    for (const [slice, text] of getPoolSlices(names).entries()) {
      for (search.lastIndex = 0; search.test(text); search.lastIndex -= units.length - 1) {
        const end = slice * SLICE_BYTES + search.lastIndex;
        const last = end >>> BLOCK_BITS;
        for (let block = Math.max(0, end - MAX_ENTRY_BYTES) >>> BLOCK_BITS; block <= last; block++)
          this.#blocks[block] = 1;
      }
    }
  }

  /** Returns undefined if `names` is too small or `units` too short for a prefilter to save time. */
  static create(names: NameTable, units: readonly number[]): NamePrefilter | undefined {
    return names.count < MIN_PREFILTER_NAME_COUNT || units.length < 2 ? undefined : new NamePrefilter(names, units);
  }

  /** Valid only if `name` is stored as ASCII. */
  mayContain(name: number): boolean {
    return this.#blocks[name >>> BLOCK_BITS] === 1;
  }
}

/** Returns the pool of `names` as overlapping Latin-1 strings. */
const getPoolSlices = memoizeByKey((names: NameTable): string[] => {
  let last = 0;
  for (let row = 1; row < names.count; row++) last = Math.max(last, names.name[row]);
  return Array.from({ length: Math.floor(last / SLICE_BYTES) + 1 }, (_, slice) =>
    names.pool.bytes.toString(
      'latin1',
      slice * SLICE_BYTES,
      Math.min(last, (slice + 1) * SLICE_BYTES) + MAX_ENTRY_BYTES,
    ),
  );
});

const ANY_UNIT = -1;
const ESCAPE_SEQUENCE = /<U\+([\dA-F]{4,5})>/g;

/** NTFS compares names in upper case, one UTF-16 code unit at a time. Filled lazily: 0 means not computed yet. */
const UPCASE_TABLE = new Uint16Array(0x10000);

function toUpperCaseUnit(unit: number): number {
  if (UPCASE_TABLE[unit] === 0) {
    const text = String.fromCharCode(unit).toUpperCase();
    UPCASE_TABLE[unit] = text.length === 1 ? text.charCodeAt(0) : unit;
  }
  return UPCASE_TABLE[unit];
}

function toLowerCaseAscii(unit: number): number {
  return unit >= 0x41 && unit <= 0x5a ? unit | 0x20 : unit;
}

const ASCII_UPCASE_TABLE = Uint8Array.from({ length: 0x80 }, (_, unit) => toUpperCaseUnit(unit));

/** Decodes `<U+XXXX>` escapes, so that a printed name can be pasted as a pattern. */
function unescapeName(text: string): string {
  return text.includes('<')
    ? text.replace(ESCAPE_SEQUENCE, (_, code) => String.fromCodePoint(Number.parseInt(code, 16)))
    : text;
}

let scratchUnits = new Uint16Array(0x100);

function toUpperCaseUnits(text: string): number[] {
  const raw = unescapeName(text);
  return Array.from({ length: raw.length }, (_, index) => toUpperCaseUnit(raw.charCodeAt(index)));
}

/** The part of a glob between two `*` wildcards. */
class GlobSegment {
  readonly units: Int32Array;
  /** Boyer-Moore-Horspool shift table, indexed by the low byte of the code unit aligned with the segment's end. */
  readonly #shifts = new Uint8Array(0x100);

  constructor(units: readonly number[]) {
    this.units = Int32Array.from(units);
    this.#shifts.fill(Math.min(0xff, units.length));
    for (const [index, unit] of units.slice(0, -1).entries()) {
      const shift = Math.min(0xff, units.length - 1 - index);
      if (unit === ANY_UNIT) this.#shifts.fill(shift);
      else this.#shifts[unit & 0xff] = this.#shifts[toLowerCaseAscii(unit) & 0xff] = shift;
    }
  }

  matchesAt(name: Uint8Array | Uint16Array, start: number): boolean {
    const { units } = this;
    for (let index = units.length - 1; index >= 0; index--) {
      if (units[index] !== toUpperCaseAscii(name[start + index]) && units[index] !== ANY_UNIT) return false;
    }
    return true;
  }

  /** Returns the end index of the first match in `name[start, end)`, or -1. */
  findEnd(name: Uint8Array | Uint16Array, start: number, end: number): number {
    const { length } = this.units;
    const shifts = this.#shifts;
    const last = this.units[length - 1];
    for (let index = start + length; index <= end;) {
      const unit = name[index - 1];
      if ((toUpperCaseAscii(unit) === last || last === ANY_UNIT) && this.matchesAt(name, index - length)) return index;
      index += shifts[unit & 0xff];
    }
    return -1;
  }
}

/** Non-ASCII units are already upper case: only ASCII names are compared in place in the pool. */
function toUpperCaseAscii(unit: number): number {
  return unit < 0x80 ? ASCII_UPCASE_TABLE[unit] : unit;
}

/** A case-insensitive glob for one name, with `*` and `?`. Matches in the pool, since a string per name is too slow. */
export class NameGlob {
  readonly #first: GlobSegment;
  readonly #inner: GlobSegment[];
  /** Undefined if the pattern has no `*`. */
  readonly #last: GlobSegment | undefined;
  readonly #minLength: number;
  #prefilter: NamePrefilter | undefined;

  constructor(pattern: string, isLiteral = false) {
    const parseSegment = (text: string) =>
      text.split('?').flatMap((run, index) => [...(index > 0 ? [ANY_UNIT] : []), ...toUpperCaseUnits(run)]);
    const segments = (isLiteral ? [toUpperCaseUnits(pattern)] : pattern.split(/\*+/).map(parseSegment)).map(
      (run) => new GlobSegment(run),
    );
    this.#first = segments[0];
    this.#inner = segments.slice(1, -1);
    this.#last = segments.length > 1 ? segments.at(-1) : undefined;
    this.#minLength = segments.reduce((sum, { units }) => sum + units.length, 0);
  }

  matchesPooledName(pool: NamePool, name: number): boolean {
    const length = pool.getAsciiLength(name);
    if (length < 0) return this.matches(pool.getText(name));
    const prefilter = this.#prefilter;
    if (prefilter !== undefined && prefilter.pool === pool && !prefilter.mayContain(name)) return false;
    return this.#matchesUnits(pool.bytes, name + NAME_HEADER_BYTES, length);
  }

  /**
   * Prepares for matching all of `names`. Only inner segments need a substring search, so only they are prefiltered.
   */
  buildPrefilter(names: NameTable): void {
    let longest: number[] = [];
    for (const { units } of this.#inner) {
      let run: number[] = [];
      for (const unit of units) {
        if (unit === ANY_UNIT || unit >= 0x80) run = [];
        else if (run.push(unit) > longest.length) longest = run;
      }
    }
    this.#prefilter = NamePrefilter.create(names, longest);
  }

  matches(text: string): boolean {
    const raw = unescapeName(text);
    if (scratchUnits.length < raw.length) scratchUnits = new Uint16Array(2 * raw.length);
    for (let index = 0; index < raw.length; index++) scratchUnits[index] = toUpperCaseUnit(raw.charCodeAt(index));
    return this.#matchesUnits(scratchUnits, 0, raw.length);
  }

  #matchesUnits(name: Uint8Array | Uint16Array, start: number, length: number): boolean {
    const first = this.#first;
    const inner = this.#inner;
    const last = this.#last;
    if (!last) return length === this.#minLength && first.matchesAt(name, start);
    const end = start + length - last.units.length;
    if (length < this.#minLength || !first.matchesAt(name, start) || !last.matchesAt(name, end)) return false;
    let index = start + first.units.length;
    for (let segment = 0; segment < inner.length && index >= 0; segment++)
      index = inner[segment].findEnd(name, index, end);
    return index >= 0;
  }
}
