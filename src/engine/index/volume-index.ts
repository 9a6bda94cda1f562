import type { ArtifactTimestamps } from '../../artifacts/observation.ts';
import type { FileTime } from '../../core/filetime.ts';
import type { Replay } from '../../ntfs/logfile/replay.ts';
import { RecordKind } from '../../ntfs/mft/mft-table.ts';
import { PathResolver } from '../../ntfs/mft/path-resolver.ts';
import type { Volume } from '../../ntfs/volume/volume.ts';
import type { ClockRollback, Facts, FileFacts, Group, History, JournalFacts } from '../rules/facts.ts';
import { LIMITS } from '../rules/limits.ts';
import { getSetFields, getUpdateTime } from '../rules/logfile-updates.ts';
import { findClonedTimes } from '../rules/predicates.ts';
import { BulkUpdateIndex } from './bulk-updates.ts';
import { ClockStepIndex, findClockRollbacks } from './clock-changes.ts';
import { CreationBatchIndex, RecurringJobIndex } from './creation-batches.ts';
import { CreationTimeIndex } from './creation-times.ts';
import { findLastChildAddedTimes } from './directory-activity.ts';
import { EqualValueIndex } from './equal-value-index.ts';
import { ChangeFlag, JournalIndex } from './journal-index.ts';
import { replayLoggedRecords } from './logfile-histories.ts';
import { collectObservations } from './observations.ts';
import { TimestampMatchFinder } from './timestamp-matches.ts';
import { UsnSessionReader } from './usn-sessions.ts';

/** Holds the indexes of one volume, and builds the `History` of any record from them. */
export class VolumeIndex {
  readonly paths: PathResolver;
  readonly creationTimes: CreationTimeIndex;
  readonly creationBatches: CreationBatchIndex;
  readonly recurringJobs: RecurringJobIndex;
  /** $J first, then the USN records embedded in $LogFile. */
  readonly sessionReaders: readonly UsnSessionReader[];
  readonly replays: ReadonlyMap<number, Replay>;
  readonly clockRollbacks: ReadonlyMap<number, ClockRollback>;
  readonly #matchFinder: TimestampMatchFinder;
  readonly #clockSteps: ClockStepIndex;
  readonly #lastChildAddedTimes: ReadonlyMap<number, FileTime>;
  readonly volume: Volume;
  readonly artifactTimestamps: ArtifactTimestamps;

  constructor(volume: Volume, artifactTimestamps: ArtifactTimestamps) {
    this.volume = volume;
    this.artifactTimestamps = artifactTimestamps;
    const { mft, journal, log } = volume;
    const indexes = [
      ...(journal ? [new JournalIndex(journal, mft, '$J')] : []),
      ...(log?.journal.count ? [new JournalIndex(log.journal, mft, '$LogFile')] : []),
    ];
    const equalTimes = new EqualValueIndex(mft, mft.si.created.words, mft.si.modified.words);
    const creationTimes = new CreationTimeIndex(mft, indexes, equalTimes);
    this.creationTimes = creationTimes;
    this.paths = new PathResolver(mft);
    this.replays = replayLoggedRecords(volume);
    this.#matchFinder = new TimestampMatchFinder(mft, creationTimes, this.paths, equalTimes);
    this.creationBatches = new CreationBatchIndex(mft, creationTimes, this.#findRecordsCreatedWithSetTimes(), {
      filterCloned: (records) => this.#matchFinder.filterCloned(records, 'both'),
      hasIsolatedBasicInfoChange: (record, fileAge) =>
        indexes.some(
          ({ changeFlags, creationRow }) =>
            changeFlags[record] & ChangeFlag.IsolatedBasicInfo && (creationRow[record] === 0) === (fileAge === 'old'),
        ),
    });
    this.recurringJobs = new RecurringJobIndex(mft, creationTimes, this.creationBatches);
    this.sessionReaders = indexes.map(
      (index) =>
        new UsnSessionReader(
          index,
          new BulkUpdateIndex(index.journal, index.isolatedChangeRows, mft, creationTimes, this.creationBatches),
        ),
    );
    this.#clockSteps = new ClockStepIndex(artifactTimestamps.clockSteps);
    this.clockRollbacks = findClockRollbacks(indexes, artifactTimestamps.clockSteps, creationTimes);
    const tables = indexes.map(({ journal }) => journal);
    this.#lastChildAddedTimes = findLastChildAddedTimes(mft, creationTimes, tables, this.#findCandidateDirectories());
  }

  /** Indexes the timestamps of `records` in one scan. Call before `buildHistory` on many records. */
  prefetchMatches(records: readonly number[]): void {
    this.#matchFinder.prefetch(records);
  }

  buildHistory(record: number): History {
    const file = this.getFileFacts(record);
    return { file, facts: file.si && this.#buildFacts(record, file.si, file.fn) };
  }

  /** Adds the facts that only a finding needs and that cannot affect its verdict. */
  addGroupAndDonors({ file, facts }: History, group: Group): History {
    const fields = facts && findClonedTimes(facts)?.fields;
    const donors = fields ? this.#matchFinder.listDonors(file.record, fields, this.creationBatches) : [];
    return { file, facts: facts && { ...facts, donors, group } };
  }

  getFileFacts(record: number): FileFacts {
    const { mft } = this.volume;
    const isReadable = mft.kind[record] === RecordKind.File;
    const name = mft.longName[record];
    return {
      record,
      sequence: mft.sequence[record],
      path: this.paths.getPath(record),
      deleted: isReadable && !mft.isInUse(record),
      directory: mft.isDirectory(record),
      offset: record * mft.recordSize,
      si: isReadable ? mft.si.get(record) : null,
      fn: isReadable && name !== 0 ? mft.getNameTimes(name) : null,
      damage: mft.damage.get(record) ?? null,
      size: isReadable ? mft.size[record] : null,
    };
  }

  #buildFacts(record: number, si: Facts['si'], fn: Facts['fn']): Facts {
    const { mft } = this.volume;
    const { creationBatches } = this;
    const inferredCreation = this.creationTimes.getFacts(record);
    const journal = this.#getJournalFacts(record);
    const log = this.replays.get(record) ?? null;
    const observations = collectObservations(record, this.volume, this.artifactTimestamps);
    return {
      si,
      fn,
      siOffset: record * mft.recordSize + mft.siOffset[record],
      fnOffset: fn && mft.getNameOffset(mft.longName[record]),
      attributes: mft.attributes[record],
      reparseTag: mft.reparseTag[record],
      hasCoarseClock: this.creationTimes.allocationOrder.hasCoarseClock,
      inferredCreation,
      creationBatch: creationBatches.getFacts(record),
      recurringDayCount: creationBatches.batchByRecord[record] === 0 ? 0 : this.recurringJobs.getDayCount(record),
      lastChildAddedAt: this.#lastChildAddedTimes.get(record) ?? null,
      journal,
      log,
      observations,
      clockSteps: this.#clockSteps.findNear({ inferredCreation, journal, log, observations }),
      clockRollback: this.clockRollbacks.get(record) ?? null,
      timestampMatches: this.#matchFinder.getFacts(record, creationBatches),
      donors: [],
      group: null,
    };
  }

  #getJournalFacts(record: number): JournalFacts | null {
    const primary = this.sessionReaders[0]?.getFacts(record) ?? null;
    const fallback = primary?.matchesRecordUsn ? undefined : this.sessionReaders[1]?.getFacts(record);
    const best = fallback?.matchesRecordUsn ? fallback : (primary ?? fallback ?? null);
    // On a live volume the sources are read at different times, so a missing USN record proves nothing.
    return best && this.volume.live ? { ...best, matchesRecordUsn: false } : best;
  }

  /** Every copy has an old $SI modified, so that qualifies a record only if it equals an unrelated file's. */
  #findRecordsCreatedWithSetTimes(): Uint32Array {
    const { creationTimes } = this;
    const { mft } = this.volume;
    const oldModifiedRecords = [];
    for (let record = 0; record < mft.count; record++) {
      if (creationTimes.isCreatedSet[record] || !creationTimes.isKnown(record)) continue;
      if (mft.si.modified.getTicksUntil(record, creationTimes.time, record) > LIMITS.maxRoundingError)
        oldModifiedRecords.push(record);
    }
    const isMember = creationTimes.isCreatedSet.slice();
    for (const record of this.#matchFinder.filterCloned(oldModifiedRecords, 'modified')) isMember[record] = 1;
    return listNonZeroIndexes(isMember);
  }

  /**
   * Returns the directories whose timestamps were set outside an installation batch, with the estimated time of each
   * change.
   */
  #findCandidateDirectories(): Map<number, number> {
    const { mft } = this.volume;
    const changeTimes = new Map<number, number>();
    for (const record of this.creationBatches.nonInstallationRecords) {
      if (mft.isDirectory(record)) {
        changeTimes.set(record, mft.si.changed.getApproximateTicks(record));
      }
    }
    for (const [record, { updates }] of this.replays) {
      const write = mft.isDirectory(record) ? updates.findLast((update) => getSetFields(update).length > 0) : undefined;
      if (write) changeTimes.set(record, Number(getUpdateTime(write) ?? write.before.changed));
    }
    for (const { index } of this.sessionReaders.toReversed()) {
      const { record: records, sequence, time } = index.journal;
      for (const row of index.isolatedChangeRows) {
        const record = records[row];
        const isSetEarlier =
          time.getApproximateTicks(row) > (changeTimes.get(record) ?? 0) &&
          this.replays.get(record)?.updates.some((update) => getSetFields(update).length > 0);
        if (mft.matchesFileReference(record, sequence[row]) && mft.isDirectory(record) && !isSetEarlier)
          changeTimes.set(record, time.getApproximateTicks(row));
      }
    }
    return changeTimes;
  }
}

function listNonZeroIndexes(flags: Uint8Array): Uint32Array {
  const records = new Uint32Array(flags.length);
  let count = 0;
  for (let record = 0; record < flags.length; record++) if (flags[record]) records[count++] = record;
  return records.subarray(0, count);
}
