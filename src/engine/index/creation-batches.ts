import { DAY } from '../../core/filetime.ts';
import { addToSet } from '../../core/maps.ts';
import { SystemRecord } from '../../ntfs/mft/file-record.ts';
import type { MftTable } from '../../ntfs/mft/mft-table.ts';
import { isInstallationBatch } from '../rules/causes/creation.ts';
import type { CreationBatch } from '../rules/facts.ts';
import { LIMITS } from '../rules/limits.ts';
import { BatchClasses, FileSetCounters, MAX_DIRECTORY_DEPTH } from './batch-classes.ts';
import { DisjointSets } from './clustering.ts';
import type { CreationTimeIndex } from './creation-times.ts';
import { KeyIndex } from './key-index.ts';

/** Whether the files of a class belong to the installation batch of their burst. */
const Membership = {
  No: 0,
  Yes: 1,
  /** In a large installation, with a rare date: a member unless it has an isolated BASIC_INFO_CHANGE. */
  UnlessUpdatedLater: 2,
  /** At another site, with an installation's date: a member if it was written the way installers write files. */
  IfInstallerPattern: 3,
} as const;
type Membership = number;

/** Describes each site as a creation batch. Only small installations are tested for cloned timestamps. */
function describeSites(
  { sites, createdDirectoryBySite: createdDirectory }: BatchClasses,
  filterCloned: (records: number[]) => number[],
): CreationBatch[] {
  const samplesBySite = createdDirectory.map((isNewDirectory, site) =>
    sites.fileCounts[site] < LIMITS.minLargeBatchCount &&
    isInstallationBatch(sites.toCreationBatch(site, isNewDirectory))
      ? sites.getFirstRecords(site)
      : [],
  );
  const clonedRecords = new Set(filterCloned(samplesBySite.flat()));
  return createdDirectory.map((isNewDirectory, site) =>
    sites.toCreationBatch(
      site,
      isNewDirectory,
      samplesBySite[site].length > 0 && samplesBySite[site].every((record) => clonedRecords.has(record)),
    ),
  );
}

/**
 * Returns the `Membership` of each class. The files of a large installation share dates and security IDs, so a file
 * that shares neither is excluded.
 */
function classifyMembership(classes: BatchClasses, sites: readonly CreationBatch[]): Uint8Array {
  const isInstallationSite = sites.map(isInstallationBatch);
  const { isInstallationDate, owners } = findInstallationTraits(classes, sites, isInstallationSite);
  return new Uint8Array(classes.count).map((_, classIndex) => {
    const site = classes.site[classIndex];
    if (!isInstallationSite[site]) {
      return isInstallationDate[classes.date[classIndex]] || isInstallationDate[classes.version[classIndex]]
        ? Membership.IfInstallerPattern
        : Membership.No;
    }
    if (!hasRareDate(classes, classIndex) || sites[site].fileCount < LIMITS.minLargeBatchCount) return Membership.Yes;
    return owners.find(classes.burst[classIndex], classes.securityId[classIndex]) < 0
      ? Membership.No
      : Membership.UnlessUpdatedLater;
  });
}

/**
 * Marks the date sets that belong to installations. `owners` holds each pair of burst and security ID that occurs on an
 * installed file with a common date, or on most files of a site.
 */
function findInstallationTraits(
  classes: BatchClasses,
  sites: readonly CreationBatch[],
  isInstallationSite: readonly boolean[],
) {
  const { dates } = classes;
  const installedCounts = new Uint32Array(2 * classes.count);
  const [owners, siteOwners, fileCountByOwner] = [new KeyIndex(), new KeyIndex(), new Uint32Array(classes.count)];
  for (let classIndex = 0; classIndex < classes.count; classIndex++) {
    const [site, securityId, fileCount] = [
      classes.site[classIndex],
      classes.securityId[classIndex],
      classes.fileCounts[classIndex],
    ];
    if (!isInstallationSite[site]) continue;
    installedCounts[classes.date[classIndex]] += fileCount;
    if (classes.version[classIndex] !== classes.date[classIndex])
      installedCounts[classes.version[classIndex]] += fileCount;
    if (hasRareDate(classes, classIndex)) {
      const owner = siteOwners.getOrAdd(site, securityId);
      fileCountByOwner[owner] += fileCount;
      if (2 * fileCountByOwner[owner] <= sites[site].fileCount) continue;
    }
    owners.getOrAdd(classes.burst[classIndex], securityId);
  }
  const isInstallationDate = new Uint8Array(installedCounts.length);
  for (let date = 0; dates.fileCounts[date] > 0; date++) {
    if (installedCounts[date] >= LIMITS.minPatternCount || isInstallationBatch(dates.toCreationBatch(date, false)))
      isInstallationDate[date] = 1;
  }
  return { isInstallationDate, owners };
}

function hasRareDate({ dates, date }: BatchClasses, classIndex: number): boolean {
  return (
    dates.fileCounts[date[classIndex]] < LIMITS.minLargeBatchCount &&
    dates.directoryCounts[date[classIndex]] < LIMITS.minPatternCount
  );
}

interface BatchQueries {
  /** Returns the `records` whose timestamps equal those of an unrelated file. */
  filterCloned(records: readonly number[]): number[];
  /**
   * Whether a journal shows a BASIC_INFO_CHANGE on `record` that is isolated from any data write.
   * @param fileAge `new` requires that the journal also shows the file's creation, `old` that it does not.
   */
  hasIsolatedBasicInfoChange(record: number, fileAge: 'old' | 'new'): boolean;
}

/**
 * Partitions the files created with set timestamps into creation batches. Files are first split into bursts by time.
 * Within a burst, an installation batch is recognized by the directories that it created or spans, and absorbs files
 * elsewhere that have its dates. The remaining files are merged by directory and security ID, and by date.
 */
export class CreationBatchIndex {
  /** By record: an index into `batches` plus one, or 0 for none. */
  readonly batchByRecord: Uint32Array;
  readonly batches: CreationBatch[] = [];
  readonly isInstallationByBatch: boolean[] = [];
  /** Records in batches of fewer than `LIMITS.minLargeBatchCount` files. */
  readonly smallBatchRecords: number[] = [];
  readonly nonInstallationRecords: number[] = [];
  readonly #mft: MftTable;
  readonly #creationTimes: CreationTimeIndex;
  readonly #queries: BatchQueries;

  /** @param members Record numbers in ascending order. */
  constructor(mft: MftTable, creationTimes: CreationTimeIndex, members: Uint32Array, queries: BatchQueries) {
    this.#mft = mft;
    this.#creationTimes = creationTimes;
    this.#queries = queries;
    this.batchByRecord = new Uint32Array(mft.count);
    const classes = new BatchClasses(mft, creationTimes, members);
    const sites = describeSites(classes, queries.filterCloned);
    this.#buildRemainingBatches(members, classes, sites, this.#buildInstallationBatches(members, classes, sites));
    this.#listRecordsByBatchKind(members);
  }

  getFacts(record: number): CreationBatch | null {
    return this.batchByRecord[record] === 0 ? null : this.batches[this.batchByRecord[record] - 1];
  }

  isInInstallationBatch(record: number): boolean {
    return this.batchByRecord[record] !== 0 && this.isInstallationByBatch[this.batchByRecord[record] - 1];
  }

  /** Builds at most one installation batch per burst, and returns the indexes of the `members` that are in none. */
  #buildInstallationBatches(members: Uint32Array, classes: BatchClasses, sites: readonly CreationBatch[]): number[] {
    const membership = classifyMembership(classes, sites);
    const counters = new FileSetCounters(this.#mft, classes.burstCount);
    const createdDirectory: boolean[] = [];
    // By burst: the index of its installation batch plus one.
    const batchByBurst = new Uint32Array(classes.burstCount);
    const remaining: number[] = [];
    for (let member = 0; member < members.length; member++) {
      const record = members[member];
      const classIndex = classes.classByMember[member];
      if (membership[classIndex] !== Membership.Yes && !this.#isConditionalMember(record, membership[classIndex])) {
        remaining.push(member);
        continue;
      }
      batchByBurst[classes.burst[classIndex]] ||= createdDirectory.push(false);
      const set = batchByBurst[classes.burst[classIndex]] - 1;
      counters.add(set, record, this.#mft.getParentRecordNumber(record));
      createdDirectory[set] ||=
        membership[classIndex] !== Membership.IfInstallerPattern && sites[classes.site[classIndex]].createdDirectory;
      this.batchByRecord[record] = set + 1;
    }
    for (const [set, isNewDirectory] of createdDirectory.entries())
      this.#addBatch(counters.toCreationBatch(set, isNewDirectory));
    return remaining;
  }

  #isConditionalMember(record: number, membership: Membership): boolean {
    if (membership === Membership.UnlessUpdatedLater) return !this.#queries.hasIsolatedBasicInfoChange(record, 'old');
    // An installer sets each file's timestamps as it writes the file, and does not set $SI changed.
    const isChangedSet =
      this.#mft.si.changed.getTicksUntil(record, this.#creationTimes.time, record) > LIMITS.maxBenignOffset;
    return (
      membership === Membership.IfInstallerPattern &&
      !isChangedSet &&
      !this.#queries.hasIsolatedBasicInfoChange(record, 'new')
    );
  }

  #buildRemainingBatches(
    members: Uint32Array,
    classes: BatchClasses,
    sites: readonly CreationBatch[],
    remaining: readonly number[],
  ): void {
    const mft = this.#mft;
    const sets = new DisjointSets(remaining.length);
    for (let item = 0; item < remaining.length; item++) {
      const classIndex = classes.classByMember[remaining[item]];
      sets.unionByKey(item, -1 - classes.site[classIndex]);
      sets.unionByKey(item, classes.date[classIndex]);
      sets.unionByKey(item, classes.version[classIndex]);
    }
    const counters = new FileSetCounters(mft, remaining.length);
    const batchByRoot = new Map<number, { set: number; createdDirectory: boolean; hasClonedTimes: boolean }>();
    for (let item = 0; item < remaining.length; item++) {
      const record = members[remaining[item]];
      const site = sites[classes.site[classes.classByMember[remaining[item]]]];
      const batch = batchByRoot.get(sets.findRoot(item)) ?? {
        set: batchByRoot.size,
        createdDirectory: true,
        hasClonedTimes: false,
      };
      batchByRoot.set(sets.findRoot(item), batch);
      counters.add(batch.set, record, mft.getParentRecordNumber(record));
      batch.createdDirectory &&= site.createdDirectory && !isInstallationBatch(site);
      batch.hasClonedTimes ||= site.hasClonedTimes;
      this.batchByRecord[record] = this.batches.length + batch.set + 1;
    }
    for (const { set, createdDirectory, hasClonedTimes } of batchByRoot.values())
      this.#addBatch(counters.toCreationBatch(set, createdDirectory, hasClonedTimes));
  }

  #listRecordsByBatchKind(members: Uint32Array): void {
    const { batchByRecord, batches, isInstallationByBatch, smallBatchRecords, nonInstallationRecords } = this;
    for (let member = 0; member < members.length; member++) {
      const batchIndex = batchByRecord[members[member]] - 1;
      if (batches[batchIndex].fileCount < LIMITS.minLargeBatchCount) smallBatchRecords.push(members[member]);
      if (!isInstallationByBatch[batchIndex]) nonInstallationRecords.push(members[member]);
    }
  }

  #addBatch(creationBatch: CreationBatch): void {
    this.batches.push(creationBatch);
    this.isInstallationByBatch.push(isInstallationBatch(creationBatch));
  }
}

/** Counts, for each base directory, the days on which its new subdirectories received files with one $SI created. */
export class RecurringJobIndex {
  readonly #dayCountByDirectory = new Map<number, number>();
  readonly #mft: MftTable;
  readonly #creationTimes: CreationTimeIndex;

  constructor(mft: MftTable, creationTimes: CreationTimeIndex, creationBatches: CreationBatchIndex) {
    this.#mft = mft;
    this.#creationTimes = creationTimes;
    const daysByKey = new Map<string, Set<number>>();
    for (const record of creationBatches.smallBatchRecords) {
      const baseDirectory = this.findBaseDirectory(record);
      if (baseDirectory === mft.getParentRecordNumber(record)) continue;
      const key = `${baseDirectory} ${mft.si.created.getApproximateTicks(record)}`;
      const days = addToSet(daysByKey, key, Math.floor(creationTimes.time.getApproximateTicks(record) / DAY));
      this.#dayCountByDirectory.set(
        baseDirectory,
        Math.max(days.size, this.#dayCountByDirectory.get(baseDirectory) ?? 0),
      );
    }
  }

  getDayCount(record: number): number {
    const baseDirectory = this.findBaseDirectory(record);
    return baseDirectory === this.#mft.getParentRecordNumber(record)
      ? 0
      : (this.#dayCountByDirectory.get(baseDirectory) ?? 0);
  }

  /** Returns the nearest ancestor of `record` that was created long before or after it. */
  findBaseDirectory(record: number): number {
    const mft = this.#mft;
    const creationTimes = this.#creationTimes;
    let directory = mft.getParentRecordNumber(record);
    for (
      let depth = 0;
      directory !== SystemRecord.Root && directory < mft.count && depth < MAX_DIRECTORY_DEPTH;
      depth++
    ) {
      if (
        Math.abs(creationTimes.time.getTicksUntil(directory, creationTimes.time, record)) >
        LIMITS.maxRecurringDirectoryAge
      )
        return directory;
      directory = mft.getParentRecordNumber(directory);
    }
    // On a new volume every directory is new, and the root belongs to no job.
    return mft.getParentRecordNumber(record);
  }
}
