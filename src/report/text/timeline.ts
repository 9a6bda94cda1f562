import { MAX_LISTED_EPISODE_FILE_COUNT } from '../../case/query/context-events.ts';
import { formatEstimate } from '../../case/query/estimate.ts';
import type { QueryScope } from '../../case/query/scope.ts';
import { ALL_TIME } from '../../case/query/time-window.ts';
import { getRecordFinding } from '../../case/query/timeline/create-event.ts';
import type { TimelineEvent } from '../../case/query/timeline/event.ts';
import { findInferredCreationEstimate } from '../../case/query/timeline/mft-feed.ts';
import type { ScanOpen } from '../../case/schema/bodies.ts';
import { type FileTime, formatTime, toUnixSeconds } from '../../core/filetime.ts';
import { escapeUnsafeCharacters, formatCount, formatList, formatNumber } from '../../core/text.ts';
import type { JudgedVolume } from '../../engine/judged-volume.ts';
import type { EpisodeSummary } from '../../engine/rules/judgement.ts';
import { getCleanReasonLabel, getSourceLabel } from '../terms.ts';
import { formatVerdict } from './findings-table.ts';
import { wrapLabeledLine } from './scan-summary.ts';

export interface TimelineTableOptions {
  /** If true, no event is folded. */
  readonly all?: boolean;
  /** False when the query selects files by path, so that each file keeps its own lines. */
  readonly foldsEpisodes: boolean;
  /** The terminal's width in columns. Paths are not shortened if it is undefined. */
  readonly width?: number;
}

/** The longest interval after a file's last line in which an event can be folded into that line. */
const FOLD_WINDOW_MS = 2000;
/** Files of an episode are still written and closed shortly outside its time range. */
const EPISODE_MARGIN_MS = 60_000;
const MAX_TRACKED_FILE_COUNT = 10_000;
const MIN_PATH_WIDTH = 48;
const DEFAULT_LINE_WIDTH = 160;

/** Events that are folded into any recent line of the same file. */
const MINOR_EVENTS = new Set(['accessed', 'changed', 'name-time', 'closed', 'time-updated', 'other-change']);
const CREATION_EVENTS = new Set(['created', 'arrived']);
const WRITE_EVENTS = new Set(['modified', 'written']);

const HEADING = formatColumns('TIME (UTC)', ' ', 'SOURCE', 'EVENT', 'RECORD');

/** Formats timeline events, folding the related events of one file, and those of a large episode, into one line. */
export class TimelineTable {
  /** The number of events that were not printed on their own line. */
  foldedCount = 0;
  readonly #volumes: Map<string, JudgedVolume>;
  readonly #lastLines = new Map<string, { readonly time: number; readonly event: string }>();
  readonly #printedEpisodeKeys = new Set<string>();
  readonly #scope: QueryScope;
  readonly #options: TimelineTableOptions;

  constructor(scope: QueryScope, options: TimelineTableOptions) {
    this.#scope = scope;
    this.#options = options;
    this.#volumes = new Map(scope.volumes.map((judged) => [judged.volume.name, judged]));
  }

  *formatEvents(events: Iterable<TimelineEvent>): Generator<string> {
    let isFirst = true;
    for (const event of events) {
      if (isFirst) yield `${HEADING}PATH`;
      isFirst = false;
      const time = Date.parse(event.time);
      const episode = this.#findLargeEpisode(event, time);
      if (episode || this.#foldIntoLastLine(event, time)) this.foldedCount++;
      else yield* this.#formatEvent(event);
      if (episode) yield* this.#formatEpisodeOnce(event, episode, time);
    }
  }

  /** Returns the event's record number, or undefined if it has none or the record has been reused. */
  #getCurrentRecordNumber({ record, sequence, volume }: TimelineEvent): number | undefined {
    const isCurrent =
      record !== null &&
      sequence !== null &&
      this.#volumes.get(volume)?.volume.mft.matchesFileReference(record, sequence);
    return isCurrent ? record : undefined;
  }

  #isCenterFile(event: TimelineEvent): boolean {
    const file = this.#scope.centre?.file;
    return event.volume === file?.judged.volume.name && this.#getCurrentRecordNumber(event) === file.record;
  }

  /**
   * Returns the large episode that `event` is folded into. Only events during the episode, and the older timestamps
   * that it stored, are folded. Later events of the same files are not.
   */
  #findLargeEpisode(event: TimelineEvent, time: number): EpisodeSummary | undefined {
    const { all, foldsEpisodes } = this.#options;
    const record = this.#getCurrentRecordNumber(event);
    if (all || !foldsEpisodes || record === undefined) return undefined;
    const episode = this.#volumes.get(event.volume)?.getEpisode(record);
    if (
      !episode ||
      episode.files <= MAX_LISTED_EPISODE_FILE_COUNT ||
      event.source === 'witness' ||
      this.#isCenterFile(event)
    )
      return undefined;
    return event.arrived !== null || isDuringEpisode(episode, time) ? episode : undefined;
  }

  #foldIntoLastLine({ volume, record, sequence, event, source, size, verdict }: TimelineEvent, time: number): boolean {
    if (this.#options.all) return false;
    // Each process loads dozens of DLLs.
    if (source === 'witness')
      return event === 'loaded' && this.#options.foldsEpisodes && (verdict ?? 'clean') === 'clean';
    // A directory's timestamps change whenever a child is added or removed, and the child has its own line.
    if (event === 'time-updated' && size === null) return true;
    const fileKey = `${record} ${sequence} ${volume}`;
    const last = this.#lastLines.get(fileKey);
    if (last && time - last.time <= FOLD_WINDOW_MS) {
      const followsCreation = CREATION_EVENTS.has(last.event);
      if (MINOR_EVENTS.has(event) || (event === 'created' && followsCreation)) return true;
      if (WRITE_EVENTS.has(event) && (followsCreation || WRITE_EVENTS.has(last.event))) return true;
    }
    if (this.#lastLines.size >= MAX_TRACKED_FILE_COUNT) this.#lastLines.clear();
    this.#lastLines.set(fileKey, { time, event });
    return false;
  }

  *#formatEvent(event: TimelineEvent): Generator<string> {
    const isFinding = event.verdict !== null && event.verdict !== 'clean';
    const mark = this.#isCenterFile(event) ? '>' : isFinding ? '!' : ' ';
    const origin = event.source === 'mft' ? '$MFT' : getSourceLabel(event.origin);
    const columns = formatColumns(
      truncateToMilliseconds(event.time),
      mark,
      origin,
      event.event,
      String(event.record ?? ''),
    );
    const line = columns + this.#formatPath(event, event.path) + (event.deleted ? ' [deleted]' : '');
    const note = escapeUnsafeCharacters(formatEventNote(event, isFinding));
    // Without a terminal width, the note of a clean $MFT event always stays on the event's line.
    const maxWidth =
      this.#options.width ?? (isFinding || event.source !== 'mft' ? DEFAULT_LINE_WIDTH : Number.POSITIVE_INFINITY);
    if (note === '') yield line;
    else if (line.length + note.length + 4 <= maxWidth) yield `${line}  (${note})`;
    else yield* [line, `${' '.repeat(HEADING.indexOf('SOURCE'))}(${note})`];
  }

  *#formatEpisodeOnce(event: TimelineEvent, episode: EpisodeSummary, time: number): Generator<string> {
    const { group, files, where, verdict, reason, from, to } = episode;
    const isInEpisode = isDuringEpisode(episode, time);
    const key = `${isInEpisode} ${group} ${event.volume}`;
    if (this.#printedEpisodeKeys.has(key)) return;
    this.#printedEpisodeKeys.add(key);
    const columns = formatColumns(
      truncateToMilliseconds(event.time),
      verdict === 'clean' ? ' ' : '!',
      '',
      isInEpisode ? 'episode' : 'stored-times',
      '',
    );
    const period = isInEpisode
      ? `until ${truncateToMilliseconds(formatTime(to))}`
      : `from the episode of ${truncateToMilliseconds(formatTime(from))}`;
    const location = this.#formatPath(event, where || '\\');
    const outcome = `${formatVerdict(verdict)}: ${verdict === 'clean' ? getCleanReasonLabel(reason) : reason}`;
    yield `${columns}${formatCount(files, 'file')} under ${location}, ${period}  (${outcome})`;
  }

  #formatPath({ volume }: TimelineEvent, path: string): string {
    const { width = Number.POSITIVE_INFINITY } = this.#options;
    const fullPath = escapeUnsafeCharacters(this.#volumes.size > 1 && path !== '' ? `${volume}:${path}` : path);
    return shortenPath(fullPath, Math.max(MIN_PATH_WIDTH, width - HEADING.length - 1));
  }
}

function formatColumns(time: string, mark: string, source: string, event: string, record: string): string {
  return `${time.padEnd(24)} ${mark} ${source.padEnd(9)} ${event.padEnd(17)} ${record.padStart(7)}  `;
}

function truncateToMilliseconds(time: string): string {
  return `${time.slice(0, -5)}Z`;
}

function truncateToSeconds(time: string): string {
  return `${time.slice(0, -9)}Z`;
}

function isDuringEpisode({ from, to }: EpisodeSummary, time: number): boolean {
  const toUnixMilliseconds = (fileTime: FileTime) => 1000 * toUnixSeconds(fileTime);
  return time >= toUnixMilliseconds(from) - EPISODE_MARGIN_MS && time <= toUnixMilliseconds(to) + EPISODE_MARGIN_MS;
}

function formatEventNote({ event, verdict, stored, arrived, usn, detail }: TimelineEvent, isFinding: boolean): string {
  const parts = [
    stored &&
      `stored ${event === 'arrived' ? 'created ' : ''}time is ${isFinding ? stored : truncateToSeconds(stored)}`,
    arrived && `actually created ${truncateToSeconds(arrived)}`,
    // For USN records and automatic updates, `detail` only repeats the event name.
    (event === 'time-set' || (usn === null && event !== 'time-updated')) && detail,
  ].filter(Boolean);
  return [...(isFinding && (parts.length > 0 || CREATION_EVENTS.has(event)) ? [verdict] : []), ...parts].join('; ');
}

/** Elides middle directories of `path` to fit `maxWidth`. Always keeps the first directory and the file name. */
function shortenPath(path: string, maxWidth: number): string {
  if (path.length <= maxWidth) return path;
  const headEnd = path.indexOf('\\', path.indexOf('\\') + 1) + 1;
  const separatorIndex = path.indexOf('\\', path.length - Math.max(1, maxWidth - headEnd - 1));
  const tailStart = separatorIndex < 0 ? path.lastIndexOf('\\') : separatorIndex;
  return headEnd > 0 && tailStart > headEnd + 1 ? `${path.slice(0, headEnd)}…${path.slice(tailStart)}` : path;
}

/** Yields the event count and each source's coverage, which is needed to interpret a period without events. */
export function* formatTimelineSummary(
  open: ScanOpen,
  scope: QueryScope,
  eventCount: number,
  foldedCount = 0,
): Generator<string> {
  const { from, to } = scope.window;
  const period =
    (from === ALL_TIME.from ? '' : ` from ${formatTime(from)}`) + (to === ALL_TIME.to ? '' : ` to ${formatTime(to)}`);
  const foldedNote = foldedCount > 0 ? `; ${formatNumber(foldedCount)} folded into other lines (--all lists each)` : '';
  yield `${escapeUnsafeCharacters(open.evidence)}: ${formatCount(eventCount, 'event')}${period}${foldedNote}`;
  const centerFile = scope.centre?.file;
  const estimate = centerFile && findInferredCreationEstimate(centerFile.judged, centerFile.record);
  if (estimate) yield* wrapLabeledLine('estimate', `the centre of this window is ${formatEstimate(estimate)}`);
  yield* formatWritesOutsideWindow(scope);
  for (const { volume, journal, log, notes } of open.volumes) {
    const judged = scope.volumes.find((judged) => judged.volume.name === volume);
    if (!judged) continue;
    if (open.volumes.length > 1) yield* wrapLabeledLine('volume', volume);
    if (journal?.from) yield* wrapLabeledLine('$J', `covers ${journal.from} to ${journal.to}`);
    if (log) yield* wrapLabeledLine('$LogFile', log.from ? `covers ${log.from} to ${log.to}` : 'has no dated record');
    const artifactTypes = [...new Set(judged.artifactTimestamps.files.map(({ source }) => getSourceLabel(source)))];
    if (artifactTypes.length > 0) yield* wrapLabeledLine('artifacts', formatList(artifactTypes));
    for (const { kind, text } of notes) yield* wrapLabeledLine(kind, text);
  }
  for (const { name, cause } of open.refused) yield* wrapLabeledLine('NOT READ', `${name}: ${cause}`);
}

/** Suggests another `--around` time if the center file's timestamps were set outside `window`. */
function* formatWritesOutsideWindow({ centre, window }: QueryScope): Generator<string> {
  const changes = centre?.file && getRecordFinding(centre.file.judged, centre.file.record)?.changes;
  const at = changes?.find(({ at }) => at !== null && (at < window.from || at > window.to))?.at;
  if (at) yield* wrapLabeledLine('see also', `its times were set outside this window: --around ${formatTime(at)}`);
}
