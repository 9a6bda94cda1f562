import { SECOND } from '../../core/filetime.ts';
import { findPartitionPoint, growColumn, readUint64, TimeColumn } from '../columns.ts';
import { FileReference } from '../mft/file-record.ts';
import { NamePool } from '../name-pool.ts';
import {
  getFileReferenceSize,
  getUsnBodyOffset,
  getUsnVersion,
  USN_PAGE_BYTES,
  UsnBody,
  UsnHeader,
} from './usn-record.ts';

/** A processor reads the clock before it acquires the journal lock, so times can be slightly out of order. */
const MAX_CLOCK_JITTER_TICKS = SECOND;

/** USN records as columns, in USN order. */
export class UsnTable {
  count = 0;
  usn: Float64Array;
  record: Uint32Array;
  sequence: Uint16Array;
  parent: Uint32Array;
  parentSequence: Uint16Array;
  reasons: Uint32Array;
  attributes: Uint32Array;
  name: Uint32Array;
  readonly time: TimeColumn;
  readonly pool: NamePool;
  /** The rows that follow missing records, in ascending order. */
  gaps: number[] = [];
  /** Number of USN_RECORD_V4 records. They list modified ranges, have no time or name, and get no row. */
  rangeRecordCount = 0;
  unreadableBytes = 0;
  /** The USN just past the last record. */
  nextUsn = 0;
  /** The rows at which USN minus file offset changes. It is constant within one copy of a journal. */
  readonly #shifts: { row: number; shift: number }[] = [];
  #shift = Number.NaN;

  constructor(capacity = 1024) {
    this.usn = new Float64Array(capacity);
    this.record = new Uint32Array(capacity);
    this.sequence = new Uint16Array(capacity);
    this.parent = new Uint32Array(capacity);
    this.parentSequence = new Uint16Array(capacity);
    this.reasons = new Uint32Array(capacity);
    this.attributes = new Uint32Array(capacity);
    this.name = new Uint32Array(capacity);
    this.time = new TimeColumn(capacity);
    this.pool = new NamePool(32 * capacity);
  }

  /** Adds a record that `getUsnRecordLength` validated. Returns false if its USN is below `nextUsn`. */
  add(view: DataView, offset: number, length: number, fileOffset: number): boolean {
    const body = getUsnBodyOffset(view, offset);
    const usn = readUint64(view, body + UsnBody.Usn);
    if (usn < this.nextUsn) return false;
    const skippedBytes = usn - this.nextUsn;
    // Windows pads a page only if the next record does not fit, so longer padding means that records are missing.
    const isPadding = usn % USN_PAGE_BYTES === 0 && skippedBytes < length;
    if (skippedBytes > 0 && !isPadding && this.count > 0) this.markGap();
    this.nextUsn = usn + length;
    if (getUsnVersion(view, offset) === 4) this.rangeRecordCount++;
    else this.#addRow(view, offset, body, usn, fileOffset);
    return true;
  }

  markGap(): void {
    if (this.gaps.at(-1) !== this.count) this.gaps.push(this.count);
  }

  /**
   * $J has no checksum. Treats a single time that is out of order with its neighbours as damage: adds a gap on each
   * side.
   */
  isolateOutlierTimes(): void {
    const { time, count } = this;
    const gaps = new Set(this.gaps);
    for (let row = 1; row + 1 < count; row++) {
      const isOutOfOrder =
        time.getTicksUntil(row - 1, time, row) < -MAX_CLOCK_JITTER_TICKS ||
        time.getTicksUntil(row, time, row + 1) < -MAX_CLOCK_JITTER_TICKS;
      if (!isOutOfOrder || time.getTicksUntil(row - 1, time, row + 1) < -MAX_CLOCK_JITTER_TICKS) continue;
      gaps.add(row).add(row + 1);
    }
    this.gaps = [...gaps].sort((a, b) => a - b);
  }

  /** Returns the first row of the gap-free segment that contains `row`. */
  findSegmentStart(row: number): number {
    const { gaps } = this;
    const after = findPartitionPoint(gaps.length, (gap) => gaps[gap] > row);
    return after === 0 ? 0 : gaps[after - 1];
  }

  /** Returns the first row whose USN is at least `usn`, or `count`. */
  findRowAtOrAfter(usn: number): number {
    return findPartitionPoint(this.count, (row) => this.usn[row] >= usn);
  }

  /** Returns the byte offset of `row` in the file that it was read from. */
  getFileOffset(row: number): number {
    const shifts = this.#shifts;
    return this.usn[row] - shifts[findPartitionPoint(shifts.length, (run) => shifts[run].row > row) - 1].shift;
  }

  getName(row: number): string {
    return this.pool.getText(this.name[row]);
  }

  #addRow(view: DataView, offset: number, body: number, usn: number, fileOffset: number): void {
    if (this.count === this.usn.length) this.#grow(2 * this.count + 1);
    const row = this.count++;
    const file = offset + UsnHeader.FileReferenceNumber;
    const parent = file + getFileReferenceSize(view, offset);
    this.usn[row] = usn;
    if (usn - fileOffset !== this.#shift) this.#recordShift(row, usn - fileOffset);
    this.record[row] = view.getUint32(file + FileReference.Record, true);
    this.sequence[row] = view.getUint16(file + FileReference.Sequence, true);
    this.parent[row] = view.getUint32(parent + FileReference.Record, true);
    this.parentSequence[row] = view.getUint16(parent + FileReference.Sequence, true);
    this.reasons[row] = view.getUint32(body + UsnBody.Reason, true);
    this.attributes[row] = view.getUint32(body + UsnBody.FileAttributes, true);
    this.time.read(row, view, body + UsnBody.TimeStamp);
    // Consecutive records usually concern the same file, so most names equal the previous one.
    const name = body + UsnBody.End;
    const nameLength = view.getUint16(body + UsnBody.FileNameLength, true) >> 1;
    this.name[row] = this.pool.addOrReuse(row > 0 ? this.name[row - 1] : 0, view, name, nameLength);
  }

  #recordShift(row: number, shift: number): void {
    this.#shift = shift;
    this.#shifts.push({ row, shift });
  }

  #grow(capacity: number): void {
    this.usn = growColumn(this.usn, capacity);
    this.record = growColumn(this.record, capacity);
    this.sequence = growColumn(this.sequence, capacity);
    this.parent = growColumn(this.parent, capacity);
    this.parentSequence = growColumn(this.parentSequence, capacity);
    this.reasons = growColumn(this.reasons, capacity);
    this.attributes = growColumn(this.attributes, capacity);
    this.name = growColumn(this.name, capacity);
    this.time.grow(capacity);
  }
}
