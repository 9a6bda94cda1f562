import { DAY, HOUR } from '../../core/filetime.ts';
import { addToSet } from '../../core/maps.ts';
import { TimeColumn } from '../../ntfs/columns.ts';
import { SystemRecord } from '../../ntfs/mft/file-record.ts';
import { type MftTable, RecordKind } from '../../ntfs/mft/mft-table.ts';
import type { InferredCreationTime } from '../rules/facts.ts';
import { LIMITS } from '../rules/limits.ts';
import type { EqualValueIndex } from './equal-value-index.ts';
import type { JournalIndex } from './journal-index.ts';

/** Lower bounds are estimated per block of records, from a few samples. */
const BLOCK_RECORD_COUNT = 64;
const SAMPLE_COUNT = 7;
const SAMPLE_STRIDE = 3;

/**
 * Derives a lower bound on creation times from record numbers. NTFS allocates new records in ascending order, so no
 * file is older than the first files (sequence number 1) in lower records. Whole-second samples are skipped, and the
 * median suppresses other set timestamps.
 */
class AllocationOrderIndex {
  /** By block: the earliest possible creation time, or 0 if unknown. */
  readonly lowerBounds: TimeColumn;
  /** By block: `lowerBounds` minus the tolerance, in approximate ticks. */
  readonly #earliestPlausibleTicks: Float64Array;
  /** Days that are below the bound, but that the system clock really showed. */
  #correctedClockDays: ReadonlySet<number> | undefined;
  /** The system clock advances 64 times a second, so one genuine timestamp in 64 is a whole second. */
  readonly hasCoarseClock: boolean;
  readonly #mft: MftTable;

  constructor(mft: MftTable) {
    this.#mft = mft;
    const { names } = mft;
    this.lowerBounds = new TimeColumn(Math.ceil(mft.count / BLOCK_RECORD_COUNT) + 1);
    this.#earliestPlausibleTicks = new Float64Array(Math.ceil(mft.count / BLOCK_RECORD_COUNT) + 1).fill(
      -LIMITS.maxBenignOffset,
    );
    const samples = new TimeColumn(SAMPLE_COUNT);
    for (let block = 0; block + 1 < this.#earliestPlausibleTicks.length; block++) {
      let sampleCount = 0;
      for (
        let record = block * BLOCK_RECORD_COUNT;
        record < (block + 1) * BLOCK_RECORD_COUNT && sampleCount < SAMPLE_COUNT;
        record += SAMPLE_STRIDE
      ) {
        if (mft.sequence[record] !== 1 || !this.#hasOriginalNameTimes(record)) continue;
        const { created } = names.getTimeColumns(mft.longName[record]);
        const row = names.getTimeRow(mft.longName[record]);
        if (!created.isWholeSecond(row)) insertSorted(samples, sampleCount++, created, row);
      }
      if (sampleCount === SAMPLE_COUNT) this.lowerBounds.copy(block + 1, samples, SAMPLE_COUNT >> 1);
      else this.lowerBounds.copy(block + 1, this.lowerBounds, block);
      this.#earliestPlausibleTicks[block + 1] =
        this.lowerBounds.getApproximateTicks(block + 1) - LIMITS.maxBenignOffset;
    }
    this.hasCoarseClock = this.#detectCoarseClock();
  }

  /** Returns the index of `record` in `lowerBounds`. */
  getBlockIndex(record: number): number {
    return Math.floor(record / BLOCK_RECORD_COUNT);
  }

  /** Whether `time`, in approximate ticks, predates the first allocation of `record`. */
  isTooEarly(record: number, time: number): boolean {
    if (time >= this.#earliestPlausibleTicks[this.getBlockIndex(record)]) return false;
    this.#correctedClockDays ??= this.#findCorrectedClockDays();
    return !this.#correctedClockDays.has(Math.floor(time / DAY));
  }

  /** Whether the $FN of `record` still has the timestamps that Windows wrote at creation. */
  #hasOriginalNameTimes(record: number): boolean {
    const { kind, longName, names } = this.#mft;
    if (kind[record] !== RecordKind.File || longName[record] === 0) return false;
    const { created, changed } = names.getTimeColumns(longName[record]);
    const row = names.getTimeRow(longName[record]);
    return created.getTicksUntil(row, changed, row) === 0;
  }

  #detectCoarseClock(): boolean {
    const { names, longName } = this.#mft;
    let sampleCount = 0;
    let alignedCount = 0;
    for (let record = 0; record < this.#mft.count; record += 1 + (this.#mft.count >> 12)) {
      if (!this.#hasOriginalNameTimes(record)) continue;
      sampleCount++;
      const fraction = names
        .getTimeColumns(longName[record])
        .created.getSubSecondTicks(names.getTimeRow(longName[record]));
      if (fraction % (DAY / 86_400 / 64) === 0) alignedCount++;
    }
    return alignedCount >= LIMITS.minPatternCount && alignedCount * LIMITS.minLargeBatchCount > sampleCount;
  }

  /**
   * If the clock ran ahead during Windows setup and was then corrected, the files of the following days fall below the
   * bound. This is detected as many distinct timestamps of one day that are all below it.
   */
  #findCorrectedClockDays(): Set<number> {
    const mft = this.#mft;
    const timesByDay = new Map<number, Set<number>>();
    for (let record = 0; record < mft.count; record++) {
      const time = mft.names.getApproximateCreated(mft.longName[record]);
      const earliestTicks = this.#earliestPlausibleTicks[this.getBlockIndex(record)];
      if (time >= earliestTicks || time < earliestTicks - LIMITS.maxClockError || !this.#hasOriginalNameTimes(record))
        continue;
      const day = Math.floor(time / DAY);
      addToSet(timesByDay, day, time);
    }
    const days = new Set<number>();
    for (const [day, times] of timesByDay) {
      if (times.size < LIMITS.minPatternCount) continue;
      for (let dayOffset = -1; dayOffset <= LIMITS.maxClockError / DAY; dayOffset++) days.add(day + dayOffset);
    }
    return days;
  }
}

/** Inserts row `row` of `source` among the first `count` rows of `sorted`. */
function insertSorted(sorted: TimeColumn, count: number, source: TimeColumn, row: number): void {
  let index = count;
  for (; index > 0 && sorted.getTicksUntil(index - 1, source, row) < 0; index--) sorted.copy(index, sorted, index - 1);
  sorted.copy(index, source, row);
}

const SOURCE_CODES = [undefined, 'journal', 'fn-created', 'fn-changed', 'si-changed', 'record-number'] as const;
const TimeSource = {
  None: 0,
  Journal: 1,
  NameCreated: 2,
  NameChanged: 3,
  Changed: 4,
  RecordNumber: 5,
} as const;
type TimeSource = (typeof TimeSource)[keyof typeof TimeSource];

/** Infers when each file was really created on the volume. */
export class CreationTimeIndex {
  readonly time: TimeColumn;
  /** By record: 1 if $SI created differs from the inferred creation time. */
  readonly isCreatedSet: Uint8Array;
  readonly allocationOrder: AllocationOrderIndex;
  readonly #source: Uint8Array;
  /** Records that count as set and then renamed only if an unrelated file has the same timestamps. */
  readonly #cloneCandidates: number[] = [];
  readonly #mft: MftTable;

  /** @param equalTimes Index on $SI created and modified. */
  constructor(mft: MftTable, indexes: readonly JournalIndex[], equalTimes: EqualValueIndex) {
    this.#mft = mft;
    this.time = new TimeColumn(mft.count);
    this.isCreatedSet = new Uint8Array(mft.count);
    this.#source = new Uint8Array(mft.count);
    this.allocationOrder = new AllocationOrderIndex(mft);
    for (const { creationRow, journal } of indexes.toReversed()) {
      for (let record = 0; record < mft.count; record++) {
        if (creationRow[record] !== 0) this.#setTime(record, TimeSource.Journal, journal.time, creationRow[record] - 1);
      }
    }
    for (let record = 0; record < mft.count; record++) {
      if (mft.kind[record] !== RecordKind.File) continue;
      if (this.#source[record] === TimeSource.None) this.#inferFromFileName(record);
      this.#updateIsCreatedSet(record);
    }
    this.#inferForClones(equalTimes);
  }

  isKnown(record: number): boolean {
    return this.#source[record] !== TimeSource.None;
  }

  /** Returns the ticks from $SI created to the inferred creation time of `record`. */
  getBackdatedTicks(record: number): number {
    return this.#mft.si.created.getTicksUntil(record, this.time, record);
  }

  /** Returns $FN created in approximate ticks, or NaN if `record` has no inferred creation time. */
  getNameCreatedTicks(record: number): number {
    return this.isKnown(record) ? this.#mft.names.getApproximateCreated(this.#mft.longName[record]) : Number.NaN;
  }

  getFacts(record: number): InferredCreationTime | null {
    const source = SOURCE_CODES[this.#source[record]];
    if (!source) return null;
    const predatesRecord = this.allocationOrder.isTooEarly(record, this.#mft.si.created.getApproximateTicks(record));
    return { time: this.time.get(record), source, predatesRecord };
  }

  #inferFromFileName(record: number): void {
    const mft = this.#mft;
    const { allocationOrder } = this;
    const name = mft.longName[record];
    const { created, changed } = mft.names.getTimeColumns(name);
    const row = mft.names.getTimeRow(name);
    const nameCreatedTicks = created.getApproximateTicks(row);
    // Formatting leaves some NTFS system files with zero timestamps.
    const hasZeroTimes =
      record < SystemRecord.FirstUser && (mft.si.created.getApproximateTicks(record) === 0 || nameCreatedTicks === 0);
    if (name === 0 || hasZeroTimes) return;
    const isTooEarly = allocationOrder.isTooEarly(record, nameCreatedTicks);
    // A coarse clock often writes a whole second, but almost never a whole hour.
    const isTyped =
      created.isWholeSecond(row) && (!allocationOrder.hasCoarseClock || created.get(row) % BigInt(HOUR) === 0n);
    const age = created.getTicksUntil(row, changed, row);
    if (isTooEarly ? allocationOrder.isTooEarly(record, changed.getApproximateTicks(row)) : isTyped && age === 0) {
      // All $FN timestamps were set. The rename that copied them to $FN updated $SI changed.
      const wasChangedByRename = changed.getTicksUntil(row, mft.si.changed, record) > LIMITS.maxBenignOffset;
      if (wasChangedByRename && !allocationOrder.isTooEarly(record, mft.si.changed.getApproximateTicks(record))) {
        this.#setTime(record, TimeSource.Changed, mft.si.changed, record);
      } else if (isTooEarly)
        this.#setTime(
          record,
          TimeSource.RecordNumber,
          allocationOrder.lowerBounds,
          allocationOrder.getBlockIndex(record),
        );
      else this.#setTime(record, TimeSource.NameCreated, created, row);
    } else if (age !== 0 && this.#wasSetThenRenamed(record, row, age, isTooEarly || isTyped)) {
      this.#setTime(record, TimeSource.NameChanged, changed, row);
    } else this.#setTime(record, TimeSource.NameCreated, created, row);
  }

  /**
   * A rename copies a set $SI created into $FN, together with $SI changed, which records when it was set. If an old
   * file is merely moved, $FN changed is the time of its last data write instead.
   * @param age Ticks from $FN created to $FN changed.
   */
  #wasSetThenRenamed(record: number, row: number, age: number, isImplausible: boolean): boolean {
    const { si, names, longName } = this.#mft;
    const { created, modified, changed } = names.getTimeColumns(longName[record]);
    // A copy can inherit an entry-changed time from before `record` was first allocated.
    if (age < -LIMITS.maxBenignOffset)
      return isImplausible || !this.allocationOrder.isTooEarly(record, changed.getApproximateTicks(row));
    if (age > LIMITS.maxRoundingError && isImplausible) return true;
    const ticksSinceDataWrite = modified.getTicksUntil(row, changed, row);
    if (ticksSinceDataWrite <= LIMITS.maxRoundingError || age <= LIMITS.maxRoundingError) return false;
    const isInteractive = Math.abs(changed.getTicksUntil(row, si.changed, record)) <= LIMITS.maxInteractiveDuration;
    if (Math.min(age, ticksSinceDataWrite) > LIMITS.maxBenignOffset) return isInteractive || created.isWholeSecond(row);
    if (isInteractive) this.#cloneCandidates.push(record);
    return false;
  }

  #inferForClones(equalTimes: EqualValueIndex): void {
    const { names, longName, size } = this.#mft;
    equalTimes.prefetch(this.#cloneCandidates);
    for (const record of this.#cloneCandidates.splice(0)) {
      // Files created in one clock tick legitimately have equal timestamps, and have adjacent record numbers.
      const isUnrelated = (other: number) =>
        size[other] !== size[record] && Math.abs(other - record) > LIMITS.minLargeBatchCount;
      if (!equalTimes.findMatches(record, LIMITS.minLargeBatchCount).some(isUnrelated)) continue;
      this.#setTime(
        record,
        TimeSource.NameChanged,
        names.getTimeColumns(longName[record]).changed,
        names.getTimeRow(longName[record]),
      );
      this.#updateIsCreatedSet(record);
    }
  }

  #updateIsCreatedSet(record: number): void {
    this.isCreatedSet[record] =
      this.isKnown(record) && Math.abs(this.getBackdatedTicks(record)) > LIMITS.maxRoundingError ? 1 : 0;
  }

  #setTime(record: number, source: TimeSource, column: TimeColumn, index: number): void {
    this.#source[record] = source;
    this.time.copy(record, column, index);
  }
}
