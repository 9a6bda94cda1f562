import type { MftTable } from '../../ntfs/mft/mft-table.ts';
import type { PathResolver } from '../../ntfs/mft/path-resolver.ts';
import type { Donor, TimestampMatches } from '../rules/facts.ts';
import { LIMITS } from '../rules/limits.ts';
import type { CreationBatchIndex } from './creation-batches.ts';
import type { CreationTimeIndex } from './creation-times.ts';
import { EqualValueIndex, MAX_MATCH_COUNT } from './equal-value-index.ts';

const MAX_LISTED_DONOR_COUNT = 8;
/** Bounds the work when thousands of files share a value. Lower records, which are older, come first. */
const MAX_COMPARED_DONOR_COUNT = 32;
export const NO_TIMESTAMP_MATCHES: TimestampMatches = { isShared: false, donorCount: 0, copySource: null };

type MatchedFields = 'both' | 'created' | 'modified';

/** Finds other files with equal timestamps: possible donors of cloned timestamps, and possible copy sources. */
export class TimestampMatchFinder {
  readonly #indexByFields: Record<MatchedFields, EqualValueIndex>;
  readonly #modifiedAndSizeIndex: EqualValueIndex;
  readonly #mft: MftTable;
  readonly #creationTimes: CreationTimeIndex;
  readonly #paths: PathResolver;

  constructor(mft: MftTable, creationTimes: CreationTimeIndex, paths: PathResolver, equalTimes: EqualValueIndex) {
    this.#mft = mft;
    this.#creationTimes = creationTimes;
    this.#paths = paths;
    const [created, modified] = [mft.si.created.words, mft.si.modified.words];
    this.#indexByFields = {
      both: equalTimes,
      created: new EqualValueIndex(mft, created),
      modified: new EqualValueIndex(mft, modified),
    };
    this.#modifiedAndSizeIndex = new EqualValueIndex(mft, modified, new Uint32Array(mft.size.buffer));
  }

  /** Indexes the timestamps of `records` in one scan. Call before `getFacts` on many records. */
  prefetch(records: readonly number[]): void {
    for (const index of [...Object.values(this.#indexByFields), this.#modifiedAndSizeIndex]) index.prefetch(records);
  }

  /** Returns the `records` that have a donor and no copy source. Faster than `getFacts`, and needs no batches. */
  filterCloned(records: readonly number[], fields: 'both' | 'modified'): number[] {
    const [timeIndex, sizeIndex] = [this.#indexByFields[fields], this.#modifiedAndSizeIndex];
    const candidates = records.filter((record) => this.#mayHaveDonor(record, fields));
    timeIndex.prefetch(candidates);
    const withDonor = candidates.filter((record) =>
      timeIndex.findMatches(record, MAX_COMPARED_DONOR_COUNT).some(this.#createDonorPredicate(record, fields)),
    );
    sizeIndex.prefetch(withDonor);
    return withDonor.filter(
      (record) => !sizeIndex.findMatches(record, MAX_MATCH_COUNT).some((other) => this.#mayBeCopySource(other, record)),
    );
  }

  getFacts(record: number, creationBatches: CreationBatchIndex): Record<MatchedFields, TimestampMatches> {
    const { created } = this.#mft.si;
    const copies = this.#modifiedAndSizeIndex
      .findMatches(record, MAX_MATCH_COUNT)
      .filter((other) => this.#mayBeCopySource(other, record));
    const isSource = (other: number) =>
      this.#mayBeCopySource(other, record) &&
      created.getTicksUntil(other, created, record) === 0 &&
      this.#hasExplainedCreatedTime(other, creationBatches);
    return {
      both: this.#describeMatches(record, 'both', creationBatches, () => copies.filter(isSource)),
      created: this.#describeMatches(record, 'created', creationBatches, (matches) => matches.filter(isSource)),
      modified: this.#describeMatches(record, 'modified', creationBatches, () => copies),
    };
  }

  /** Orders donors by likelihood: same directory first, then equal $SI accessed, then oldest. */
  listDonors(record: number, fields: MatchedFields, creationBatches: CreationBatchIndex): Donor[] {
    const mft = this.#mft;
    const { time } = this.#creationTimes;
    const getLikelihood = (other: number) =>
      2 * Number(mft.getParentRecordNumber(other) === mft.getParentRecordNumber(record)) +
      Number(mft.si.accessed.getTicksUntil(other, mft.si.accessed, record) === 0);
    return this.#filterDonors(
      this.#indexByFields[fields].findMatches(record, MAX_COMPARED_DONOR_COUNT),
      record,
      fields,
      creationBatches,
    )
      .sort((a, b) => getLikelihood(b) - getLikelihood(a) || time.getTicksUntil(b, time, a))
      .slice(0, MAX_LISTED_DONOR_COUNT)
      .map((other) => ({ record: other, path: this.#paths.getPath(other) }));
  }

  #describeMatches(
    record: number,
    fields: MatchedFields,
    creationBatches: CreationBatchIndex,
    filterCopySources: (matches: number[]) => number[],
  ) {
    const matches = this.#indexByFields[fields].findMatches(record, MAX_COMPARED_DONOR_COUNT);
    if (matches.length === 0) return NO_TIMESTAMP_MATCHES;
    const copySources = filterCopySources(matches);
    const sameNameSource = copySources.find((other) => this.#hasSameName(other, record));
    // Among many files with one date, equal sizes occur by chance. A copy that keeps $SI created keeps the name too.
    const copySource =
      sameNameSource ?? (fields === 'modified' || matches.length <= copySources.length ? copySources[0] : undefined);
    return {
      isShared: matches.some(
        (other) =>
          creationBatches.batchByRecord[other] === 0 ||
          creationBatches.batchByRecord[other] !== creationBatches.batchByRecord[record],
      ),
      donorCount: this.#filterDonors(matches, record, fields, creationBatches).length,
      copySource: copySource === undefined ? null : { record: copySource, sameName: copySource === sameNameSource },
    };
  }

  #filterDonors(
    matches: readonly number[],
    record: number,
    fields: MatchedFields,
    creationBatches: CreationBatchIndex,
  ): number[] {
    if (!this.#mayHaveDonor(record, fields)) return [];
    const { time } = this.#creationTimes;
    const donors = matches.filter(this.#createDonorPredicate(record, fields));
    const explained = donors.filter((other) => this.#hasExplainedCreatedTime(other, creationBatches));
    return explained.length > 0
      ? explained
      : donors.filter((other) => time.getTicksUntil(other, time, record) > LIMITS.maxInstallDuration);
  }

  /** A file whose own $SI created is unexplained cannot explain that of another file. */
  #hasExplainedCreatedTime(other: number, creationBatches: CreationBatchIndex): boolean {
    return !this.#creationTimes.isCreatedSet[other] || creationBatches.isInInstallationBatch(other);
  }

  /** The size of an empty file or a directory is no evidence, so those must also match by name. */
  #mayBeCopySource(other: number, record: number): boolean {
    const { size } = this.#mft;
    return size[other] === size[record] && (size[record] > 0 || this.#hasSameName(other, record));
  }

  #hasSameName(other: number, record: number): boolean {
    const { names, longName } = this.#mft;
    return names.pool.isSameName(names.name[longName[other]], names.name[longName[record]]);
  }

  /**
   * Every copy has an old $SI modified. One from the same day conceals nothing, and a new directory has no old files to
   * clone from.
   */
  #mayHaveDonor(record: number, fields: MatchedFields): boolean {
    if (fields !== 'modified') return true;
    // A directory has no size by which to distinguish a copy from a clone.
    if (this.#mft.isDirectory(record)) return false;
    const { modified } = this.#mft.si;
    const { time } = this.#creationTimes;
    if (Math.abs(modified.getTicksUntil(record, time, record)) <= LIMITS.maxBenignOffset) return false;
    return (
      !modified.isWholeSecond(record) ||
      time.getTicksUntil(this.#mft.getParentRecordNumber(record), time, record) > LIMITS.maxBenignOffset
    );
  }

  /** Returns a test for donors to `record`. Files created together legitimately have equal timestamps. */
  #createDonorPredicate(record: number, fields: MatchedFields): (other: number) => boolean {
    const mft = this.#mft;
    const { time, isCreatedSet } = this.#creationTimes;
    // Many files share a whole second by coincidence, or because they come from one installer.
    const requiresSibling =
      fields !== 'both' && (fields === 'created' ? mft.si.created : mft.si.modified).isWholeSecond(record);
    const directory = mft.getParentRecordNumber(record);
    return (other) => {
      const olderByTicks = time.getTicksUntil(other, time, record);
      if (Math.abs(olderByTicks) <= LIMITS.maxAntivirusDelay && (isCreatedSet[other] || !isCreatedSet[record]))
        return false;
      if (requiresSibling && !(olderByTicks > LIMITS.maxBenignOffset && mft.getParentRecordNumber(other) === directory))
        return false;
      return !(this.#mayBeCopySource(other, record) && (fields === 'modified' || this.#hasSameName(other, record)));
    };
  }
}
