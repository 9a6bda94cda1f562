import type { EpisodeSummary } from '../../engine/rules/judgement.ts';
import { CAUSE_DESCRIPTIONS } from '../../engine/sentences.ts';
import type { Examination } from '../scan/examine.ts';
import { type Serialized, serializeTimes } from '../schema/json.ts';
import { locateVolume } from './locate.ts';

export interface EpisodeRow extends Serialized<EpisodeSummary> {
  readonly volume: string;
  /** The record of one member, for `explain`. */
  readonly record: number;
  readonly path: string;
  /** The benign cause, or null for findings. */
  readonly cause: string | null;
  /** The evidence for `cause`, or the finding's summary. */
  readonly evidence: string;
}

/** Yields every episode of timestamp writes, including explained ones, by volume and then in time order. */
export function* listEpisodes(examination: Examination, volume?: string): Generator<EpisodeRow> {
  for (const judged of volume === undefined ? examination.volumes : [locateVolume(examination, volume)]) {
    for (const { record, ...episode } of judged.episodes) {
      const isClean = episode.verdict === 'clean';
      const overwrittenFile = judged.overwrittenFiles.find(({ judgement }) => judgement.group === episode.group);
      const path = overwrittenFile?.history.file.path ?? judged.paths.getPath(record);
      const evidence = isClean
        ? CAUSE_DESCRIPTIONS[episode.reason].join(' ')
        : (overwrittenFile ?? judged.judgeRecord(record)).judgement.summary;
      yield {
        volume: judged.volume.name,
        ...serializeTimes(episode),
        record,
        path,
        cause: isClean ? episode.reason : null,
        evidence,
      };
    }
  }
}
