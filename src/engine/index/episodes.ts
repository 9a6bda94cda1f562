import type { FileTime } from '../../core/filetime.ts';
import { SystemRecord } from '../../ntfs/mft/file-record.ts';
import { CAUSES } from '../rules/causes/catalogue.ts';
import { INSTALLATION_BATCH } from '../rules/causes/creation.ts';
import type { Group } from '../rules/facts.ts';
import { type EpisodeSummary, VERDICTS, type Verdict } from '../rules/judgement.ts';
import { MAX_DIRECTORY_DEPTH } from './batch-classes.ts';
import { findBursts } from './clustering.ts';
import type { GroupMember } from './groups.ts';
import { KeyIndex } from './key-index.ts';
import type { VolumeIndex } from './volume-index.ts';

/** The values of the `outcomes` column: not a file, a finding, or the reason for a `clean` verdict. */
export const OUTCOMES: readonly string[] = [
  ...['', 'finding', 'consistent', 'rounded', 'clock-step'],
  ...CAUSES.map(({ name }) => name),
];
export const FINDING = 1;
export const CONSISTENT = OUTCOMES.indexOf('consistent');
export const ROUNDED = OUTCOMES.indexOf('rounded');
export const INSTALLED = OUTCOMES.indexOf(INSTALLATION_BATCH.name);

export interface Episode extends EpisodeSummary {
  /** The first file with the episode's verdict. */
  readonly record: number;
}

interface EpisodeDraft {
  group: string | undefined;
  record: number;
  fileCount: number;
  from: number;
  to: number;
  /** The directories from the root down to the deepest one that contains every file added so far. */
  commonAncestors: number[];
  lastDirectory: number;
  verdict: Verdict;
  reason: string;
  /** Each bound is a time, or the number of the record whose inferred creation time is the bound. */
  exactBounds: [from: FileTime | number, to: FileTime | number];
}

interface CleanRecords {
  /** By record: an index into `OUTCOMES`. */
  readonly outcomes: Uint8Array;
  /** By record: when its timestamps were set, if known. */
  readonly writeTimes: ReadonlyMap<number, FileTime>;
}

/**
 * Builds one episode per group of findings. Clean files with set timestamps form one episode per installation batch, or
 * else per cause and burst.
 */
export function buildEpisodes(
  volumeIndex: VolumeIndex,
  members: readonly GroupMember[],
  groups: readonly Group[],
  { outcomes, writeTimes }: CleanRecords,
) {
  const { creationBatches, creationTimes } = volumeIndex;
  const builder = new EpisodeBuilder(volumeIndex);
  const byGroup = new Map<string, number>();
  for (const [item, { record, sequence, verdict, reason, at }] of members.entries()) {
    const episode = byGroup.get(groups[item].id) ?? builder.startEpisode(record, verdict, reason, groups[item].id);
    byGroup.set(groups[item].id, episode);
    builder.raiseVerdict(episode, record, verdict, reason);
    builder.addFile(episode, record, at);
    if (sequence === undefined) builder.episodeByRecord[record] = episode + 1;
  }
  const addCleanFile = (episodeByKey: number[], key: number, record: number, at?: FileTime) => {
    episodeByKey[key] ??= builder.startEpisode(record, 'clean', OUTCOMES[outcomes[record]]);
    builder.addFile(episodeByKey[key], record, at);
    builder.episodeByRecord[record] = episodeByKey[key] + 1;
  };
  const byBatch: number[] = [];
  const byBurst: number[] = [];
  const unbatched: number[] = [];
  for (let record = 0; record < outcomes.length; record++) {
    if (outcomes[record] === INSTALLED) addCleanFile(byBatch, creationBatches.batchByRecord[record], record);
    else if (outcomes[record] > CONSISTENT) unbatched.push(record);
  }
  const bursts = findBursts(unbatched.length, (item) =>
    Number(writeTimes.get(unbatched[item]) ?? creationTimes.time.getApproximateTicks(unbatched[item])),
  );
  const keys = new KeyIndex();
  for (const [item, record] of unbatched.entries()) {
    addCleanFile(byBurst, keys.getOrAdd(bursts.burstByItem[item], outcomes[record]), record, writeTimes.get(record));
  }
  return { episodes: builder.build(), episodeByRecord: builder.episodeByRecord };
}

/** Accumulates episode summaries one file at a time. */
class EpisodeBuilder {
  /** By record: the episode index plus one, or 0 for none. */
  readonly episodeByRecord: Uint32Array;
  readonly #drafts: EpisodeDraft[] = [];
  /** By directory: the index plus one of the last episode whose `commonAncestors` were checked against it. */
  readonly #lastEpisodeByDirectory: Uint32Array;
  readonly #volumeIndex: VolumeIndex;

  constructor(volumeIndex: VolumeIndex) {
    this.#volumeIndex = volumeIndex;
    this.episodeByRecord = new Uint32Array(volumeIndex.volume.mft.count);
    this.#lastEpisodeByDirectory = new Uint32Array(volumeIndex.volume.mft.count);
  }

  /** Returns the index of the new episode. */
  startEpisode(record: number, verdict: Verdict, reason: string, group?: string): number {
    const directory = this.#volumeIndex.volume.mft.getParentRecordNumber(record);
    this.#drafts.push({
      group,
      record,
      fileCount: 0,
      verdict,
      reason,
      from: Number.POSITIVE_INFINITY,
      to: Number.NEGATIVE_INFINITY,
      exactBounds: [0, 0],
      commonAncestors: this.#getAncestors(directory),
      lastDirectory: directory,
    });
    return this.#drafts.length - 1;
  }

  /** @param at When the timestamps of `record` were set. Defaults to its inferred creation time. */
  addFile(episode: number, record: number, at?: FileTime | null): void {
    const { creationTimes, volume } = this.#volumeIndex;
    const draft = this.#drafts[episode];
    const time = at == null ? creationTimes.time.getApproximateTicks(record) : Number(at);
    if (time < draft.from) {
      draft.from = time;
      draft.exactBounds[0] = at ?? record;
    }
    if (time > draft.to) {
      draft.to = time;
      draft.exactBounds[1] = at ?? record;
    }
    draft.fileCount++;
    const directory = volume.mft.getParentRecordNumber(record);
    if (
      directory === draft.lastDirectory ||
      draft.commonAncestors.length === 0 ||
      this.#lastEpisodeByDirectory[directory] === episode + 1
    )
      return;
    const ancestors = this.#getAncestors(directory);
    const divergence = draft.commonAncestors.findIndex((ancestor, depth) => ancestor !== ancestors[depth]);
    if (divergence >= 0) draft.commonAncestors.length = divergence;
    draft.lastDirectory = directory;
    this.#lastEpisodeByDirectory[directory] = episode + 1;
  }

  /** Gives `episode` the verdict of `record` if that is more severe. */
  raiseVerdict(episode: number, record: number, verdict: Verdict, reason: string): void {
    const draft = this.#drafts[episode];
    if (VERDICTS.indexOf(verdict) < VERDICTS.indexOf(draft.verdict)) Object.assign(draft, { record, verdict, reason });
  }

  /** Returns the episodes in index order. */
  build(): Episode[] {
    const resolveTime = (time: FileTime | number) =>
      typeof time === 'number' ? this.#volumeIndex.creationTimes.time.get(time) : time;
    return this.#drafts.map(
      ({ group, record, fileCount, commonAncestors, verdict, reason, exactBounds: [from, to] }) => ({
        group: group ?? `episode-${record}`,
        from: resolveTime(from),
        to: resolveTime(to),
        files: fileCount,
        where: this.#volumeIndex.paths.getPath(commonAncestors.at(-1) ?? SystemRecord.Root),
        verdict,
        reason,
        record,
      }),
    );
  }

  #getAncestors(directory: number): number[] {
    const { mft } = this.#volumeIndex.volume;
    const ancestors = [];
    for (let ancestor = directory; ancestor !== SystemRecord.Root; ancestor = mft.getParentRecordNumber(ancestor)) {
      if (!mft.isDirectory(ancestor) || ancestors.push(ancestor) > MAX_DIRECTORY_DEPTH) return [];
    }
    return ancestors.reverse();
  }
}
