import { UsnReason } from '../../../synthetic-case/disk/usn-journal.ts';
import { MINUTE, SECOND } from '../../../synthetic-case/time.ts';
import {
  getRecordBytes,
  HeaderOffset,
  parseStoredFile,
  RECORD_BYTES,
  readFileReference,
  type StoredFile,
} from './stored-file.ts';

const ROOT_RECORD = 5;
export const UsnOffset = { File: 8, Usn: 24, Time: 32, Reasons: 40 };
const FIRST_USER_RECORD = 64;
/** The number of files sampled by `estimateCounters`. */
const COUNTER_SAMPLE_COUNT = 5;

export interface JournalRow {
  readonly bytes: Buffer;
  readonly usn: number;
  readonly time: bigint;
}

export function parseJournalRows(stream: Buffer): JournalRow[] {
  const rows = [];
  for (let offset = 0; offset + 8 <= stream.length; offset += stream.readUInt32LE(offset) || 8) {
    const bytes = stream.subarray(offset, offset + stream.readUInt32LE(offset));
    if (bytes.length === 0) continue;
    rows.push({
      bytes,
      usn: Number(bytes.readBigUInt64LE(UsnOffset.Usn)),
      time: bytes.readBigUInt64LE(UsnOffset.Time),
    });
  }
  return rows;
}

/** Returns the first index at which `predicate` is true. `items` must be partitioned with all such items last. */
export function findPartitionPoint<T>(items: readonly T[], predicate: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (predicate(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

const getLatestTime = (...times: bigint[]) => times.sort((a, b) => Number(b - a))[0];

/** The read-only history of a real volume, derived from its $MFT and optional $J. */
export class RealVolume {
  /** By record number. */
  readonly files: readonly (StoredFile | undefined)[];
  readonly liveFiles: readonly StoredFile[];
  readonly rows: readonly JournalRow[];
  readonly formatTime: bigint;
  /** Times at which the machine was active, ascending. If there is a $J, only the times of its records. */
  readonly clockReadings: readonly bigint[];
  /** Files with no times inherited from a copy source, in order of creation. */
  readonly locallyCreatedFiles: readonly StoredFile[];
  /** Unused records, each with the sequence number of its next file and the time at which it became free. */
  readonly freeRecords: readonly { record: number; sequence: number; freeTime: bigint }[];
  /** By the directory's record number. */
  readonly children = new Map<number, StoredFile[]>();
  readonly #lastUsnTimes = new Map<number, bigint>();
  readonly #creationTimes = new Map<number, bigint>();
  readonly #byLastChange: readonly { file: StoredFile; changeTime: bigint }[];
  readonly mft: Buffer;
  /** Whether a write updates the accessed time, as on XP. */
  readonly updatesAccessTime: boolean;

  constructor(mft: Buffer, journal: Buffer = Buffer.alloc(0), updatesAccessTime = false) {
    this.mft = mft;
    this.updatesAccessTime = updatesAccessTime;
    this.files = Array.from({ length: mft.length / RECORD_BYTES }, (_, record) => parseStoredFile(mft, record));
    const namedFiles = this.files.filter((file) => file !== undefined);
    this.liveFiles = namedFiles.filter(({ inUse, record }) => inUse && record >= FIRST_USER_RECORD);
    this.formatTime = namedFiles[0].names[0].times.created;
    this.rows = parseJournalRows(journal);
    for (const { bytes, time } of this.rows) {
      const { record, sequence } = readFileReference(bytes, UsnOffset.File);
      const isCreation =
        bytes.readUInt32LE(UsnOffset.Reasons) & UsnReason.FileCreate && this.files[record]?.sequence === sequence;
      if (isCreation && !this.#creationTimes.has(record)) this.#creationTimes.set(record, time);
      this.#lastUsnTimes.set(record, time);
    }
    for (const file of namedFiles.filter(({ inUse }) => inUse)) {
      for (const { parent } of file.names) {
        this.children.getOrInsert(parent.record, []).push(file);
      }
    }
    const createdOnVolume = namedFiles.filter(
      ({ names: [{ times }] }) => times.created === times.changed && times.created >= this.formatTime,
    );
    const readings =
      this.rows.length > 0
        ? this.rows.map(({ time }) => time)
        : createdOnVolume.map((file) => this.getCreationTime(file));
    this.clockReadings = [...new Set(readings)].sort((a, b) => Number(a - b));
    this.locallyCreatedFiles = createdOnVolume
      .filter(({ times, names }) => times.created === names[0].times.created && times.modified >= times.created)
      .sort((a, b) => Number(a.times.created - b.times.created));
    // Directories are excluded because their times change without a USN record.
    this.#byLastChange = this.liveFiles
      .filter(({ directory }) => !directory)
      .map((file) => ({ file, changeTime: this.getLastChangeTime(file) }))
      .sort((a, b) => Number(a.changeTime - b.changeTime));
    this.freeRecords = this.files.flatMap((_, record) => {
      const recordBytes = getRecordBytes(mft, record);
      if (record < FIRST_USER_RECORD || recordBytes.readUInt16LE(HeaderOffset.Flags) !== 0) return [];
      // A deleted file with no USN record can be overwritten at any time.
      const freeTime = this.#lastUsnTimes.get(record) ?? 0n;
      return { record, sequence: recordBytes.readUInt16LE(HeaderOffset.Sequence) || 1, freeTime };
    });
  }

  /** The time of the last change to any file. */
  get lastChangeTime(): bigint {
    return this.#byLastChange[this.#byLastChange.length - 1].changeTime;
  }

  /** Returns a time from which `file` certainly existed. */
  getCreationTime(file: StoredFile): bigint {
    return this.#creationTimes.get(file.record) ?? getLatestTime(this.formatTime, file.names[0].times.created);
  }

  getLastChangeTime(file: StoredFile): bigint {
    const { changed, modified } = file.times;
    return getLatestTime(this.getCreationTime(file), changed, modified, this.#lastUsnTimes.get(file.record) ?? 0n);
  }

  /**
   * Estimates the USN and LSN at `time` from the files that changed next. Uses the median, since some have stale
   * values.
   */
  estimateCounters(time: bigint): { usn: number; lsn: number } {
    const nextIndex = findPartitionPoint(this.#byLastChange, ({ changeTime }) => changeTime >= time);
    const samples = this.#byLastChange.slice(nextIndex, nextIndex + COUNTER_SAMPLE_COUNT);
    const estimateCounter = (name: 'usn' | 'lsn') => {
      if (samples.length > 0)
        return Math.max(0, samples.map(({ file }) => file[name]).sort((a, b) => a - b)[samples.length >> 1] - 8);
      // After the last real change, extrapolate at 8 bytes per second.
      const last = this.liveFiles.reduce((max, file) => Math.max(max, file[name]), 0);
      return last + 8 * (1 + Number((time - this.lastChangeTime) / SECOND));
    };
    return { usn: estimateCounter('usn'), lsn: estimateCounter('lsn') };
  }

  /** Groups `clockReadings` by minute. Drawing a minute first keeps bursts from dominating the start times. */
  groupReadingsByMinute(): bigint[][] {
    return [...Map.groupBy(this.clockReadings, (time) => time / MINUTE).values()];
  }

  getPath(file: StoredFile, name = file.names[0]): string {
    const parent = this.files[name.parent.record];
    return file.record === ROOT_RECORD || !parent ? '' : `${this.getPath(parent)}\\${name.text}`;
  }
}
