import type { FileTime } from '../../core/filetime.ts';
import type { TimeColumn } from '../../ntfs/columns.ts';
import { SystemRecord } from '../../ntfs/mft/file-record.ts';
import type { MftTable } from '../../ntfs/mft/mft-table.ts';
import { UsnReason } from '../../ntfs/usn/usn-record.ts';
import type { UsnTable } from '../../ntfs/usn/usn-table.ts';
import { LIMITS } from '../rules/limits.ts';
import { MAX_DIRECTORY_DEPTH } from './batch-classes.ts';
import type { CreationTimeIndex } from './creation-times.ts';

/**
 * Returns, for each directory in `deadlines`, when a descendant was last created, written, renamed or deleted.
 * @param deadlines By directory: the latest time to consider, in approximate ticks.
 */
export function findLastChildAddedTimes(
  mft: MftTable,
  creationTimes: CreationTimeIndex,
  journals: readonly UsnTable[],
  deadlines: ReadonlyMap<number, number>,
): Map<number, FileTime> {
  const latest = new Map<number, { time: number; column: TimeColumn; index: number }>();
  if (deadlines.size === 0) return new Map();
  // By directory: its nearest ancestor-or-self in `deadlines`, plus two. 1 means none, and 0 not yet computed.
  const nearest = new Uint32Array(mft.count);
  function findNearestCandidate(directory: number, depth: number): number {
    if (directory >= mft.count || depth > MAX_DIRECTORY_DEPTH) return -1;
    if (deadlines.has(directory)) return directory;
    if (directory === SystemRecord.Root) return -1;
    nearest[directory] ||= findNearestCandidate(mft.getParentRecordNumber(directory), depth + 1) + 2;
    return nearest[directory] - 2;
  }
  function recordActivity(parent: number, column: TimeColumn, index: number): void {
    if (nearest[parent] === 1) return;
    const time = column.getApproximateTicks(index);
    for (
      let directory = findNearestCandidate(parent, 0), depth = 0;
      directory >= 0 && depth < MAX_DIRECTORY_DEPTH;
      depth++
    ) {
      const isLatest =
        time <= (deadlines.get(directory) ?? 0) + LIMITS.maxRoundingError && time > (latest.get(directory)?.time ?? 0);
      if (isLatest) latest.set(directory, { time, column, index });
      directory = directory === SystemRecord.Root ? -1 : findNearestCandidate(mft.getParentRecordNumber(directory), 0);
    }
  }
  for (let record = 0; record < mft.count; record++) {
    if (creationTimes.isKnown(record) && record !== SystemRecord.Root)
      recordActivity(mft.getParentRecordNumber(record), creationTimes.time, record);
  }
  for (const { count, reasons, parent, time } of journals) {
    for (let row = 0; row < count; row++) {
      if (reasons[row] & (UsnReason.Writing | UsnReason.RenameNewName | UsnReason.FileDelete))
        recordActivity(parent[row], time, row);
    }
  }
  return new Map([...latest].map(([directory, { column, index }]) => [directory, column.get(index)]));
}
