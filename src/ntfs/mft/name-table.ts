import { growColumn, TimeColumn, TimesColumns } from '../columns.ts';
import { NamePool } from '../name-pool.ts';
import { FileName, FileReference } from './file-record.ts';

/**
 * Deduplicated $FN times. Most names have one value in all four fields, and the same times as the previous name. Each
 * name stores a code, which `getColumns` and `getRow` decode.
 */
class NameTimes {
  /** Sets whose four times are equal. Row 0, and therefore code 0, is reserved for name row 0. */
  readonly #uniform: TimesColumns;
  readonly #mixed: TimesColumns;
  #lastUniformRow = 0;
  #lastMixedRow = 0;

  constructor(capacity: number) {
    const sharedColumn = new TimeColumn(capacity);
    this.#uniform = new TimesColumns(capacity, () => sharedColumn);
    this.#mixed = new TimesColumns(capacity);
  }

  getColumns(code: number): TimesColumns {
    return code & 1 ? this.#mixed : this.#uniform;
  }

  getRow(code: number): number {
    return code >>> 1;
  }

  /** Adds the four times at `offset` in `view`, and returns their code. */
  add(view: DataView, offset: number): number {
    const low = view.getInt32(offset, true);
    const high = view.getInt32(offset + 4, true);
    let differences = 0;
    for (let next = offset + 8; next < offset + 32; next += 8) {
      differences |= (view.getInt32(next, true) ^ low) | (view.getInt32(next + 4, true) ^ high);
    }
    if (differences !== 0) return this.#addMixed(view, offset);
    const { created } = this.#uniform;
    if (!created.equalsBytes(this.#lastUniformRow, view, offset)) created.read(++this.#lastUniformRow, view, offset);
    return 2 * this.#lastUniformRow;
  }

  grow(capacity: number): void {
    this.#uniform.created.grow(capacity);
    this.#mixed.grow(capacity);
  }

  #addMixed(view: DataView, offset: number): number {
    if (!this.#mixed.equalsBytes(this.#lastMixedRow, view, offset))
      this.#mixed.read(++this.#lastMixedRow, view, offset);
    return 2 * this.#lastMixedRow + 1;
  }
}

/** The location of the same file's next name. */
const NextLink = {
  None: 0,
  NextRow: 1,
  NonAdjacent: 2,
} as const;

/** One row per $FILE_NAME of a volume. Row 0 is unused, so 0 means "none". */
export class NameTable {
  count = 1;
  /** The base record number of the file that has the name. */
  owner: Uint32Array;
  parent: Uint32Array;
  parentSequence: Uint16Array;
  namespace: Uint8Array;
  /** Offset of the $FILE_NAME value within the record that stores it. */
  valueOffset: Uint16Array;
  name: Uint32Array;
  readonly pool: NamePool;
  /** Has an entry only for names that are stored in an extension record. */
  readonly extensionRecordByRow = new Map<number, number>();
  #next: Uint8Array;
  readonly #nonAdjacentNextRows = new Map<number, number>();
  #timeCode: Uint32Array;
  readonly #times: NameTimes;

  constructor(capacity: number) {
    this.#next = new Uint8Array(capacity);
    this.owner = new Uint32Array(capacity);
    this.parent = new Uint32Array(capacity);
    this.parentSequence = new Uint16Array(capacity);
    this.namespace = new Uint8Array(capacity);
    this.valueOffset = new Uint16Array(capacity);
    this.name = new Uint32Array(capacity);
    this.#timeCode = new Uint32Array(capacity);
    this.#times = new NameTimes(capacity);
    this.pool = new NamePool(Math.min(32 * capacity, 2 ** 31));
  }

  /**
   * Adds the $FILE_NAME value at `value` in `view`, and returns its row.
   * @param valueOffset Offset of that value within `record`.
   */
  add(view: DataView, value: number, record: number, valueOffset: number): number {
    if (this.count >= this.owner.length) this.#grow(2 * this.count);
    const row = this.count++;
    this.owner[row] = record;
    this.parent[row] = view.getUint32(value + FileName.Parent + FileReference.Record, true);
    this.parentSequence[row] = view.getUint16(value + FileName.Parent + FileReference.Sequence, true);
    this.namespace[row] = view.getUint8(value + FileName.Namespace);
    this.valueOffset[row] = valueOffset;
    this.name[row] = this.pool.add(view, value + FileName.Name, view.getUint8(value + FileName.Length));
    this.#timeCode[row] = this.#times.add(view, value + FileName.Times);
    return row;
  }

  /** Returns the row of the same file's next name, or 0. */
  getNextRow(row: number): number {
    const next = this.#next[row];
    return next === NextLink.NextRow
      ? row + 1
      : next === NextLink.None
        ? 0
        : (this.#nonAdjacentNextRows.get(row) as number);
  }

  link(row: number, next: number): void {
    this.#next[row] = next === row + 1 ? NextLink.NextRow : NextLink.NonAdjacent;
    if (next !== row + 1) this.#nonAdjacentNextRows.set(row, next);
  }

  getText(row: number): string {
    return this.pool.getText(this.name[row]);
  }

  /** Returns the columns that store the times of `row`, at index `getTimeRow(row)`. */
  getTimeColumns(row: number): TimesColumns {
    return this.#times.getColumns(this.#timeCode[row]);
  }

  getTimeRow(row: number): number {
    return this.#times.getRow(this.#timeCode[row]);
  }

  getApproximateCreated(row: number): number {
    return this.getTimeColumns(row).created.getApproximateTicks(this.getTimeRow(row));
  }

  #grow(capacity: number): void {
    this.#next = growColumn(this.#next, capacity);
    this.owner = growColumn(this.owner, capacity);
    this.parent = growColumn(this.parent, capacity);
    this.parentSequence = growColumn(this.parentSequence, capacity);
    this.namespace = growColumn(this.namespace, capacity);
    this.valueOffset = growColumn(this.valueOffset, capacity);
    this.name = growColumn(this.name, capacity);
    this.#timeCode = growColumn(this.#timeCode, capacity);
    this.#times.grow(capacity);
  }
}
