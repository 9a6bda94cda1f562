import type { EpisodeRow } from '../../case/query/episodes.ts';
import { wrapLine } from '../../core/terminal.ts';
import { escapeUnsafeCharacters, formatCount, formatNumber } from '../../core/text.ts';
import { formatVerdict } from './findings-table.ts';
import { formatLabeledLine } from './scan-summary.ts';

const VERDICT_WIDTH = 13;

const DURATION_UNITS = [
  [86_400, 'd'],
  [3600, 'h'],
  [60, 'min'],
  [1, 's'],
] as const;

/** Yields one row for each of `episodes`, then the evidence for each cause, then the totals. */
export function* formatEpisodesTable(episodes: Iterable<EpisodeRow>, showsVolume: boolean): Generator<string> {
  const evidenceByCause = new Map<string, string>();
  let episodeCount = 0;
  let unexplainedCount = 0;
  for (const { volume, from, to, files, where, path, record, verdict, reason, cause, evidence } of episodes) {
    if (episodeCount++ === 0)
      yield formatEpisodeRow(
        'FROM (UTC)',
        'LASTED',
        'FILES',
        'VERDICT'.padEnd(VERDICT_WIDTH),
        'CAUSE OR REASON',
        'WHERE',
      );
    if (cause) evidenceByCause.set(cause, evidence);
    else unexplainedCount++;
    const location = escapeUnsafeCharacters(`${showsVolume ? `${volume}:` : ''}${files === 1 ? path : where}`);
    const description = `${location}  (${files === 1 ? '' : 'such as '}record ${record})`;
    yield formatEpisodeRow(
      from.slice(0, -9).replace('T', ' '),
      formatEpisodeDuration(from, to),
      formatNumber(files),
      formatVerdict(verdict, VERDICT_WIDTH),
      reason,
      description,
    );
  }
  if (evidenceByCause.size > 0) yield* ['', 'WHAT SHOWS EACH CAUSE'];
  for (const [cause, evidence] of evidenceByCause) yield* wrapLine(`  ${cause.padEnd(20)}${evidence}`, 22);
  if (episodeCount > 0) yield '';
  yield formatLabeledLine(
    'episodes',
    `${formatCount(episodeCount, 'episode')} of set times, ${formatNumber(unexplainedCount)} with no cause shown`,
  );
}

function formatEpisodeRow(
  from: string,
  duration: string,
  files: string,
  paddedVerdict: string,
  reason: string,
  location: string,
): string {
  return `${from.padEnd(21)}${duration.padStart(7)}${files.padStart(9)}  ${paddedVerdict}${reason.padEnd(24)}${location}`;
}

function formatEpisodeDuration(from: string, to: string): string {
  const seconds = (Date.parse(to) - Date.parse(from)) / 1000;
  const unit = DURATION_UNITS.find(([size]) => seconds >= size);
  return unit ? `${Math.round(seconds / unit[0])} ${unit[1]}` : '';
}
