import { type FileTime, SECOND, type Times } from '../core/filetime.ts';

type Column = Uint8Array | Uint16Array | Uint32Array | Int32Array | Float64Array;

const UINT32_RANGE = 2 ** 32;

/** Returns a copy of `column` with `length` elements. Spare capacity is cheap: untouched pages are not resident. */
export function growColumn<T extends Column>(column: T, length: number): T {
  const grown = new (column.constructor as new (length: number) => T)(length);
  grown.set(column);
  return grown;
}

/** Reads a little-endian uint64. Exact below 2^53, which covers sizes, USNs and LSNs. */
export function readUint64(view: DataView, offset: number): number {
  return view.getUint32(offset + 4, true) * UINT32_RANGE + view.getUint32(offset, true);
}

/** Binary search: returns the first index in [0, `length`) where the monotonic `predicate` is true, or `length`. */
export function findPartitionPoint(length: number, predicate: (index: number) => boolean): number {
  let low = 0;
  for (let high = length; low < high;) {
    const middle = (low + high) >>> 1;
    if (predicate(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Computes `ticks % SECOND`; the operator is several times slower above 31 bits. Exact below 2^47. */
function moduloSecond(ticks: number): number {
  return ticks - Math.floor(ticks / SECOND) * SECOND;
}

/** FILETIMEs stored as pairs of 32-bit words, so that comparisons allocate no bigint. */
export class TimeColumn {
  words: Uint32Array;
  /** A 64-bit view of the buffer of `words`. */
  #ticks: BigUint64Array;

  constructor(length: number) {
    this.words = new Uint32Array(2 * length);
    this.#ticks = new BigUint64Array(this.words.buffer);
  }

  grow(length: number): void {
    this.words = growColumn(this.words, 2 * length);
    this.#ticks = new BigUint64Array(this.words.buffer);
  }

  read(index: number, view: DataView, offset: number): void {
    this.words[2 * index] = view.getUint32(offset, true);
    this.words[2 * index + 1] = view.getUint32(offset + 4, true);
  }

  /** Returns true if the time at `index` equals the 8 bytes at `offset` in `view`. */
  equalsBytes(index: number, view: DataView, offset: number): boolean {
    const { words } = this;
    return (
      words[2 * index] === view.getUint32(offset, true) && words[2 * index + 1] === view.getUint32(offset + 4, true)
    );
  }

  copy(index: number, from: TimeColumn, fromIndex: number): void {
    this.words[2 * index] = from.words[2 * fromIndex];
    this.words[2 * index + 1] = from.words[2 * fromIndex + 1];
  }

  get(index: number): FileTime {
    return this.#ticks[index] as FileTime;
  }

  /** Equivalent to `getElapsedTicks(this.get(index), other.get(otherIndex))`. */
  getTicksUntil(index: number, other: TimeColumn, otherIndex: number): number {
    const high = other.words[2 * otherIndex + 1] - this.words[2 * index + 1];
    return high * UINT32_RANGE + (other.words[2 * otherIndex] - this.words[2 * index]);
  }

  getSubSecondTicks(index: number): number {
    return moduloSecond(moduloSecond(this.words[2 * index + 1]) * (UINT32_RANGE % SECOND) + this.words[2 * index]);
  }

  /** One second is a multiple of 128 ticks, so testing the low 7 bits rejects most times without a division. */
  isWholeSecond(index: number): boolean {
    return (this.words[2 * index] & 127) === 0 && this.getSubSecondTicks(index) === 0;
  }

  /** Returns the ticks rounded to a double. Accurate to a few microseconds: use only for sorting and time windows. */
  getApproximateTicks(index: number): number {
    return this.words[2 * index + 1] * UINT32_RANGE + this.words[2 * index];
  }
}

/** One `TimeColumn` for each of the four NTFS timestamps. */
export class TimesColumns {
  readonly created: TimeColumn;
  readonly modified: TimeColumn;
  readonly changed: TimeColumn;
  readonly accessed: TimeColumn;
  /** The four columns, in on-disk order. */
  readonly all: readonly TimeColumn[];

  constructor(length: number, createColumn = () => new TimeColumn(length)) {
    this.all = [0, 1, 2, 3].map(createColumn);
    [this.created, this.modified, this.changed, this.accessed] = this.all;
  }

  grow(length: number): void {
    for (const column of this.all) column.grow(length);
  }

  read(row: number, view: DataView, offset: number): void {
    this.created.read(row, view, offset);
    this.modified.read(row, view, offset + 8);
    this.changed.read(row, view, offset + 16);
    this.accessed.read(row, view, offset + 24);
  }

  equalsBytes(row: number, view: DataView, offset: number): boolean {
    const { all } = this;
    for (let field = 0; field < all.length; field++)
      if (!all[field].equalsBytes(row, view, offset + 8 * field)) return false;
    return true;
  }

  copy(row: number, from: TimesColumns, fromRow: number): void {
    this.created.copy(row, from.created, fromRow);
    this.modified.copy(row, from.modified, fromRow);
    this.changed.copy(row, from.changed, fromRow);
    this.accessed.copy(row, from.accessed, fromRow);
  }

  get(row: number): Times {
    const { created, modified, changed, accessed } = this;
    return {
      created: created.get(row),
      modified: modified.get(row),
      changed: changed.get(row),
      accessed: accessed.get(row),
    };
  }
}
