import { DAY, HOUR } from '../../core/filetime.ts';
import type { TimeColumn } from '../../ntfs/columns.ts';
import { SystemRecord } from '../../ntfs/mft/file-record.ts';
import type { MftTable } from '../../ntfs/mft/mft-table.ts';
import type { CreationBatch } from '../rules/facts.ts';
import { LIMITS } from '../rules/limits.ts';
import { type Bursts, findBursts } from './clustering.ts';
import type { CreationTimeIndex } from './creation-times.ts';
import { KeyIndex } from './key-index.ts';

/** Terminates parent cycles. No real directory tree is this deep. */
export const MAX_DIRECTORY_DEPTH = 256;

/** Duplicate classes are harmless, so the class index is cleared at this size to keep it in the CPU cache. */
const MAX_OPEN_CLASS_COUNT = 1 << 13;
/** Lower than any date bucket. */
const NO_VERSION = -(2 ** 31);

/** Finds the directories that were created during a burst of files. */
class NewDirectoryIndex {
  /** Two words per directory: a burst plus one, and the topmost ancestor-or-self that this burst created. */
  readonly #cache: Uint32Array;
  readonly #mft: MftTable;
  readonly #creationTimes: CreationTimeIndex;
  readonly #bursts: Pick<Bursts, 'from' | 'to'>;

  constructor(mft: MftTable, creationTimes: CreationTimeIndex, bursts: Pick<Bursts, 'from' | 'to'>) {
    this.#mft = mft;
    this.#creationTimes = creationTimes;
    this.#bursts = bursts;
    this.#cache = new Uint32Array(2 * mft.count);
  }

  /**
   * Returns the topmost ancestor of `record` created during `burst`. Without one, returns `record` if it is a
   * directory, and otherwise 0.
   */
  findTopNewDirectory(record: number, directory: number, burst: number): number {
    const { time } = this.#creationTimes;
    const fallback = this.#mft.isDirectory(record) ? record : 0;
    if (
      directory >= this.#mft.count ||
      Math.abs(time.getTicksUntil(directory, time, record)) > LIMITS.maxInstallDuration
    )
      return fallback;
    return this.#findTopNewAncestor(directory, burst, 0) || fallback;
  }

  #findTopNewAncestor(directory: number, burst: number, depth: number): number {
    if (directory === SystemRecord.Root || directory >= this.#mft.count || depth > MAX_DIRECTORY_DEPTH) return 0;
    const cache = this.#cache;
    if (cache[2 * directory] !== burst + 1) {
      const createdTicks = this.#creationTimes.time.getApproximateTicks(directory);
      const isNew =
        createdTicks >= this.#bursts.from[burst] - LIMITS.maxFirstFileDelay &&
        createdTicks <= this.#bursts.to[burst] + LIMITS.maxJobPause;
      cache[2 * directory + 1] = isNew
        ? this.#findTopNewAncestor(this.#mft.getParentRecordNumber(directory), burst, depth + 1) || directory
        : 0;
      cache[2 * directory] = burst + 1;
    }
    return cache[2 * directory + 1];
  }
}

/** Counters for numbered sets of files. They are columnar because there can be one set per file. */
export class FileSetCounters {
  readonly fileCounts: Uint32Array;
  /** Saturates at `LIMITS.minPatternCount`. */
  readonly directoryCounts: Uint8Array;
  /** Whether the files have more than one $SI created value. */
  readonly hasVariedTimes: Uint8Array;
  /** The first `LIMITS.minPatternCount` entries of each set. */
  readonly #firstRecords: Uint32Array;
  readonly #firstDirectories: Uint32Array;
  readonly #mft: MftTable;

  constructor(mft: MftTable, maxSetCount: number) {
    this.#mft = mft;
    this.fileCounts = new Uint32Array(maxSetCount);
    this.directoryCounts = new Uint8Array(maxSetCount);
    this.hasVariedTimes = new Uint8Array(maxSetCount);
    this.#firstRecords = new Uint32Array(LIMITS.minPatternCount * maxSetCount);
    this.#firstDirectories = new Uint32Array(LIMITS.minPatternCount * maxSetCount);
  }

  add(set: number, record: number, directory: number): void {
    const position = this.fileCounts[set]++;
    if (this.directoryCounts[set] !== LIMITS.minPatternCount || !this.hasVariedTimes[set])
      this.#updateSamples(set, position, record, directory);
  }

  #updateSamples(set: number, position: number, record: number, directory: number): void {
    const { created } = this.#mft.si;
    const start = LIMITS.minPatternCount * set;
    if (position < LIMITS.minPatternCount) this.#firstRecords[start + position] = record;
    if (!this.hasVariedTimes[set] && created.getTicksUntil(record, created, this.#firstRecords[start]) !== 0)
      this.hasVariedTimes[set] = 1;
    const directoryCount = this.directoryCounts[set];
    if (directoryCount === LIMITS.minPatternCount) return;
    for (let index = start; index < start + directoryCount; index++)
      if (this.#firstDirectories[index] === directory) return;
    this.#firstDirectories[start + this.directoryCounts[set]++] = directory;
  }

  getFirstRecords(set: number): number[] {
    const start = LIMITS.minPatternCount * set;
    return [...this.#firstRecords.subarray(start, start + Math.min(LIMITS.minPatternCount, this.fileCounts[set]))];
  }

  toCreationBatch(set: number, createdDirectory: boolean, hasClonedTimes = false): CreationBatch {
    return {
      fileCount: this.fileCounts[set],
      directoryCount: this.directoryCounts[set],
      createdDirectory,
      hasVariedTimes: this.hasVariedTimes[set] === 1,
      hasClonedTimes,
    };
  }
}

/** Buckets whole seconds (from archives) by day, and timestamps with a sub-second part (from one build) by hour. */
function getDateBucket(column: TimeColumn, record: number): number {
  const time = column.getApproximateTicks(record);
  return column.isWholeSecond(record) ? ~(time / DAY) : (time / HOUR) | 0;
}

/**
 * Partitions the files created with set timestamps into classes of equal burst, site, security ID, creation date and
 * version, so that most tests run once per class. A site is the parent of the directories that the burst created, or
 * else one directory and security ID. A version is the date bucket of an old $SI modified.
 */
export class BatchClasses {
  count = 0;
  readonly classByMember: Uint32Array;
  /** This and the next five columns are indexed by class. */
  readonly fileCounts: Uint32Array;
  readonly burst: Uint32Array;
  readonly site: Uint32Array;
  readonly securityId: Uint32Array;
  /** Set indexes into `dates`. `version` equals `date` if $SI modified is not old. */
  readonly date: Uint32Array;
  readonly version: Uint32Array;
  readonly sites: FileSetCounters;
  readonly dates: FileSetCounters;
  readonly createdDirectoryBySite: boolean[] = [];
  readonly burstCount: number;

  constructor(mft: MftTable, creationTimes: CreationTimeIndex, members: Uint32Array) {
    this.fileCounts = new Uint32Array(members.length);
    this.burst = new Uint32Array(members.length);
    this.site = new Uint32Array(members.length);
    this.securityId = new Uint32Array(members.length);
    this.date = new Uint32Array(members.length);
    this.version = new Uint32Array(members.length);
    this.sites = new FileSetCounters(mft, members.length);
    this.dates = new FileSetCounters(mft, 2 * members.length);
    const bursts = findBursts(members.length, (member) => creationTimes.time.getApproximateTicks(members[member]));
    this.burstCount = bursts.from.length;
    // Reuses the array: each member's burst is overwritten with its class.
    this.classByMember = bursts.burstByItem;
    const keys = { sites: new KeyIndex(), dates: new KeyIndex(), classes: new KeyIndex() };
    const state = {
      mft,
      creationTimes,
      newDirectories: new NewDirectoryIndex(mft, creationTimes, bursts),
      ...keys,
    };
    for (let member = 0; member < members.length; member++) {
      this.classByMember[member] = this.#classify(state, members[member], this.classByMember[member]);
    }
  }

  /** Adds `record` to its class, and returns the class index. */
  #classify(
    { mft, creationTimes, newDirectories, sites, dates, classes }: ClassificationState,
    record: number,
    burst: number,
  ): number {
    const { created, modified } = mft.si;
    const directory = mft.getParentRecordNumber(record);
    const securityId = mft.securityId[record];
    const topNewDirectory = newDirectories.findTopNewDirectory(record, directory, burst);
    const site = sites.getOrAdd(
      burst,
      topNewDirectory === 0 ? directory : mft.getParentRecordNumber(topNewDirectory),
      topNewDirectory === 0 ? securityId + 1 : 0,
    );
    const date = getDateBucket(created, record);
    const version =
      modified.getTicksUntil(record, creationTimes.time, record) > LIMITS.maxBenignOffset
        ? getDateBucket(modified, record)
        : NO_VERSION;
    if (classes.size === MAX_OPEN_CLASS_COUNT) classes.clear();
    const classIndex = this.count - classes.size + classes.getOrAdd(site, securityId, date, version);
    if (classIndex === this.count) {
      this.count++;
      this.createdDirectoryBySite[site] ??= topNewDirectory !== 0;
      this.burst[classIndex] = burst;
      this.site[classIndex] = site;
      this.securityId[classIndex] = securityId;
      this.date[classIndex] = dates.getOrAdd(burst, date);
      this.version[classIndex] = version === NO_VERSION ? this.date[classIndex] : dates.getOrAdd(burst, version, 1);
    }
    this.fileCounts[classIndex]++;
    this.sites.add(site, record, directory);
    this.dates.add(this.date[classIndex], record, directory);
    if (version !== NO_VERSION) this.dates.add(this.version[classIndex], record, directory);
    return classIndex;
  }
}

/** State that is needed only during classification. */
interface ClassificationState extends Readonly<Record<'sites' | 'dates' | 'classes', KeyIndex>> {
  readonly mft: MftTable;
  readonly creationTimes: CreationTimeIndex;
  readonly newDirectories: NewDirectoryIndex;
}
