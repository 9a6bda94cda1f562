import { LIMITS } from '../rules/limits.ts';
import { getSetFields } from '../rules/logfile-updates.ts';
import { ChangeFlag, type JournalIndex } from './journal-index.ts';
import type { VolumeIndex } from './volume-index.ts';

/**
 * Marks each record for which a journal, VSS snapshot or artifact may show a timestamp write after creation. False
 * positives are allowed and false negatives are not: an unmarked record has only the timestamps it was created with.
 */
export function selectCandidates(volumeIndex: VolumeIndex): Uint8Array {
  const { volume, sessionReaders, replays, creationTimes, artifactTimestamps, clockRollbacks, creationBatches } =
    volumeIndex;
  const { mft } = volume;
  const isCandidate = new Uint8Array(mft.count);
  for (const { index } of sessionReaders) {
    for (let record = 0; record < mft.count; record++) {
      if (
        index.firstRow[record] !== 0 &&
        isJournalCandidate(
          index,
          record,
          creationTimes.isCreatedSet[record] === 1,
          creationBatches.isInInstallationBatch(record),
        )
      )
        isCandidate[record] = 1;
    }
  }
  for (const [record, { updates, unlogged }] of replays) {
    const hasTimestampWrite = updates.some((update) => getSetFields(update).length > 0);
    if (hasTimestampWrite || unlogged.length > 0 || creationBatches.batchByRecord[record] !== 0)
      isCandidate[record] = 1;
  }
  for (const { changed, logged } of volume.snapshots) {
    for (const [record, { created, modified }] of changed) {
      if (created !== mft.si.created.get(record) || modified > mft.si.modified.get(record)) isCandidate[record] = 1;
    }
    for (const record of logged?.keys() ?? []) isCandidate[record] = 1;
  }
  for (const record of [...artifactTimestamps.byRecord.keys(), ...clockRollbacks.keys()]) isCandidate[record] = 1;
  return isCandidate;
}

function isJournalCandidate(index: JournalIndex, record: number, isCreatedSet: boolean, isInstalled: boolean): boolean {
  const { mft, journal, creationRow, lastWriteSessionRow } = index;
  const { modified, changed } = mft.si;
  const flags = index.changeFlags[record];
  const isCreationLogged = creationRow[record] !== 0;
  if (isCreatedSet && flags & ChangeFlag.Renamed) return true;
  if (!(flags & ChangeFlag.BasicInfo))
    return (
      isCreationLogged &&
      (isCreatedSet || modified.getTicksUntil(record, journal.time, creationRow[record] - 1) > LIMITS.maxBenignOffset)
    );
  if (!(flags & ChangeFlag.BasicInfoAfterCreation)) return false;
  return (
    (isCreatedSet && isCreationLogged) ||
    (flags & ChangeFlag.Renamed) !== 0 ||
    (lastWriteSessionRow[record] !== 0 &&
      modified.getTicksUntil(record, journal.time, lastWriteSessionRow[record] - 1) > LIMITS.maxRoundingError) ||
    changed.getTicksUntil(record, modified, record) > LIMITS.maxRoundingError ||
    (modified.isWholeSecond(record) && (lastWriteSessionRow[record] !== 0 || !isInstalled))
  );
}
