import type { ArtifactTimestamps } from '../artifacts/observation.ts';
import type { TimeColumn } from '../ntfs/columns.ts';
import { replayRecord, type TimeUpdate } from '../ntfs/logfile/replay.ts';
import { RecordKind } from '../ntfs/mft/mft-table.ts';
import type { PathResolver } from '../ntfs/mft/path-resolver.ts';
import type { Volume } from '../ntfs/volume/volume.ts';
import type { JudgedFile, RankedFinding, VolumeEvaluation } from './evaluate-volume.ts';
import { createRankedFinding, evaluateVolume } from './evaluate-volume.ts';
import { buildEpisodes, type Episode, FINDING, OUTCOMES } from './index/episodes.ts';
import { createGroupMember, groupFindings } from './index/groups.ts';
import { buildOverwrittenHistories } from './index/logfile-histories.ts';
import { collectObservations } from './index/observations.ts';
import type { VolumeIndex } from './index/volume-index.ts';
import { judgeHistory } from './judge.ts';
import { capVerdictForDemoKey, evaluateRules } from './rules/evaluate.ts';
import type { FileFacts, Group, History } from './rules/facts.ts';
import { type Judgement, VERDICTS } from './rules/judgement.ts';
import { getRarityPoints } from './rules/rank.ts';

export { FINDING, OUTCOMES };

/** A volume with a verdict for every record. This is the engine's interface to the rest of the product. */
export class JudgedVolume {
  readonly paths: PathResolver;
  /** By record: an index into `OUTCOMES`. */
  readonly outcomes: Uint8Array;
  /** The records with a verdict other than `clean`. */
  readonly findings: readonly number[];
  readonly volume: Volume;
  readonly artifactTimestamps: ArtifactTimestamps;
  /** Findings on files whose records were reused, reconstructed from $LogFile. */
  readonly overwrittenFiles: readonly JudgedFile[];
  /** By record: the inferred creation time, or 0 if unknown. */
  readonly inferredCreationTimes: TimeColumn;
  /** In time order. */
  readonly episodes: readonly Episode[];
  readonly #index: VolumeIndex;
  readonly #evaluation: VolumeEvaluation;
  readonly #groups = new Map<number, Group>();
  readonly #getEpisode: (record: number) => Episode | undefined;

  /**
   * The last stages of the pipeline: enrich the findings of `evaluation`, which this takes over, and group them.
   * @param artifactTimestamps Those of `evaluation`, plus observations that can change a rank and never a verdict.
   */
  constructor(evaluation: VolumeEvaluation, artifactTimestamps = evaluation.volumeIndex.artifactTimestamps) {
    const { volumeIndex, canConfirm, findings, cache, members, cleanWriteTimes } = evaluation;
    const { volume } = volumeIndex;
    this.#evaluation = evaluation;
    this.#index = volumeIndex;
    this.volume = volume;
    this.artifactTimestamps = artifactTimestamps;
    this.paths = volumeIndex.paths;
    this.inferredCreationTimes = volumeIndex.creationTimes.time;
    this.outcomes = evaluation.outcomes;
    this.findings = [...findings.keys()];

    for (const record of artifactTimestamps.byRecord.keys()) {
      if (!this.#isEnriched(record)) continue;
      const history = this.#getHistory(record);
      findings.set(record, createRankedFinding(history, capVerdictForDemoKey(evaluateRules(history), canConfirm)));
      cache.delete(record);
    }
    // Temporary files are often created with set timestamps, so an overwritten file counts only if they were set later.
    const overwritten = buildOverwrittenHistories(volume, volumeIndex.sessionReaders).filter(
      (history) => evaluateRules(history).verdict === 'provisional',
    );
    const all = [...members, ...overwritten.map((history) => createGroupMember(history, evaluateRules(history), true))];
    const groups = groupFindings(all, volumeIndex);
    for (const [item, { record }] of members.entries()) this.#groups.set(record, groups[item]);
    this.overwrittenFiles = overwritten.map(({ file, facts }, item) => {
      const history = { file, facts: facts && { ...facts, group: groups[members.length + item] } };
      return { history, judgement: judgeHistory(history, canConfirm) };
    });
    const { episodes, episodeByRecord } = buildEpisodes(volumeIndex, all, groups, {
      outcomes: this.outcomes,
      writeTimes: cleanWriteTimes,
    });
    this.#getEpisode = (record) => episodes[episodeByRecord[record] - 1];
    this.episodes = episodes.toSorted((a, b) => Number(a.from - b.from));
  }

  /** Returns all findings, most severe first. */
  getRankedFindings(): RankedFinding[] {
    const current = [...this.#evaluation.findings.values()].map((finding): RankedFinding => {
      const { verdict, score, record, eventTime } = finding;
      const group = this.#groups.get(record);
      return group ? { verdict, score: score + getRarityPoints(group), group: group.id, record, eventTime } : finding;
    });
    const overwritten = this.overwrittenFiles.map(
      (file): RankedFinding => ({ ...createRankedFinding(file.history, file.judgement), overwrittenFile: file }),
    );
    return [...current, ...overwritten].sort(compareBySeverity);
  }

  getFileFacts(record: number): FileFacts {
    return this.#index.getFileFacts(record);
  }

  judgeRecord(record: number): JudgedFile {
    const cached = this.#evaluation.cache.get(record);
    const group = this.#groups.get(record);
    const ungrouped = cached?.history ?? this.#getHistory(record);
    const history = group ? this.#index.addGroupAndDonors(ungrouped, group) : ungrouped;
    return { history, judgement: judgeHistory(history, this.#evaluation.canConfirm, cached?.result) };
  }

  /** Returns the episode in which the timestamps of `record` were set, if any. */
  getEpisode(record: number): Episode | undefined {
    return this.#getEpisode(record);
  }

  /** Returns the $LogFile updates of `record`, oldest first. */
  getLoggedUpdates(record: number): readonly TimeUpdate[] {
    const { log, mft } = this.volume;
    return log && mft.kind[record] === RecordKind.File ? replayRecord(log, mft, record).updates : [];
  }

  #isEnriched(record: number): boolean {
    return this.artifactTimestamps.byRecord.get(record) !== this.#index.artifactTimestamps.byRecord.get(record);
  }

  #getHistory(record: number): History {
    const history = this.#index.buildHistory(record);
    if (!history.facts || !this.#isEnriched(record)) return history;
    return {
      ...history,
      facts: { ...history.facts, observations: collectObservations(record, this.volume, this.artifactTimestamps) },
    };
  }
}

/** Runs the whole pipeline with no enrichment. */
export function judgeVolume(...parameters: Parameters<typeof evaluateVolume>): JudgedVolume {
  return new JudgedVolume(evaluateVolume(...parameters));
}

type Severity = Pick<Judgement, 'verdict' | 'score'>;

export function compareBySeverity(a: Severity, b: Severity): number {
  return VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict) || b.score - a.score;
}
