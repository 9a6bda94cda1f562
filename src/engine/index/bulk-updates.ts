import { findPartitionPoint } from '../../ntfs/columns.ts';
import type { MftTable } from '../../ntfs/mft/mft-table.ts';
import type { UsnTable } from '../../ntfs/usn/usn-table.ts';
import type { BulkUpdate } from '../rules/facts.ts';
import { LIMITS } from '../rules/limits.ts';
import type { CreationBatchIndex } from './creation-batches.ts';
import type { CreationTimeIndex } from './creation-times.ts';
import { KeyIndex } from './key-index.ts';

/** Counts the distinct files per bulk update and key. */
class DistinctFileCounter {
  readonly #sets = new KeyIndex();
  readonly #counted = new KeyIndex();
  /** By change: its set index plus one. */
  readonly #setByChange: Uint32Array;
  /** Indexed by set index plus one. */
  readonly #fileCounts: Uint32Array;

  constructor(changeCount: number) {
    this.#setByChange = new Uint32Array(changeCount);
    this.#fileCounts = new Uint32Array(changeCount + 1);
  }

  add(change: number, record: number, bulkUpdate: number, key: number): void {
    const set = this.#sets.getOrAddWide(key, bulkUpdate) + 1;
    const nextId = this.#counted.size;
    this.#setByChange[change] = set;
    if (this.#counted.getOrAdd(set, record) === nextId) this.#fileCounts[set]++;
  }

  /** Returns the file count of the set of `change`, or 0 if `change` was not added. */
  getFileCount(change: number): number {
    return this.#fileCounts[this.#setByChange[change]];
  }
}

/** Splits isolated BASIC_INFO_CHANGE records into bulk updates at each pause, and counts the related files in each. */
export class BulkUpdateIndex {
  readonly #byDirectory: DistinctFileCounter;
  readonly #byBatch: DistinctFileCounter;
  readonly #oldFiles: DistinctFileCounter;
  readonly #byCreatedTime: DistinctFileCounter;
  readonly #changeRows: readonly number[];

  /** @param changeRows Journal rows in ascending order. */
  constructor(
    journal: UsnTable,
    changeRows: readonly number[],
    mft: MftTable,
    creationTimes: CreationTimeIndex,
    creationBatches: CreationBatchIndex,
  ) {
    this.#changeRows = changeRows;
    this.#byDirectory = new DistinctFileCounter(changeRows.length);
    this.#byBatch = new DistinctFileCounter(changeRows.length);
    this.#oldFiles = new DistinctFileCounter(changeRows.length);
    this.#byCreatedTime = new DistinctFileCounter(changeRows.length);
    for (let change = 0, bulkUpdate = 0; change < changeRows.length; change++) {
      const row = changeRows[change];
      const record = journal.record[row];
      if (
        change > 0 &&
        Math.abs(journal.time.getTicksUntil(changeRows[change - 1], journal.time, row)) > LIMITS.maxStepDelay
      )
        bulkUpdate++;
      // A file whose record is reused or unreadable still counts by its directory.
      this.#byDirectory.add(change, record, bulkUpdate, journal.parent[row]);
      if (!mft.matchesFileReference(record, journal.sequence[row])) continue;
      if (creationBatches.batchByRecord[record] !== 0)
        this.#byBatch.add(change, record, bulkUpdate, creationBatches.batchByRecord[record]);
      if (creationTimes.time.getTicksUntil(record, journal.time, row) <= LIMITS.maxInstallDuration) continue;
      this.#oldFiles.add(change, record, bulkUpdate, 0);
      this.#byCreatedTime.add(change, record, bulkUpdate, mft.si.created.getApproximateTicks(record));
    }
  }

  getFacts(row: number): BulkUpdate | null {
    const changeRows = this.#changeRows;
    const change = findPartitionPoint(changeRows.length, (index) => changeRows[index] >= row);
    if (changeRows[change] !== row) return null;
    return {
      relatedFileCount: Math.max(this.#byDirectory.getFileCount(change), this.#byBatch.getFileCount(change)),
      oldFileCount: this.#oldFiles.getFileCount(change),
      sameCreatedCount: this.#byCreatedTime.getFileCount(change),
    };
  }
}
