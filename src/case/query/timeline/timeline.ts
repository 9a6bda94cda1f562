import { UnstompError } from '../../../core/errors.ts';
import type { JudgedVolume } from '../../../engine/judged-volume.ts';
import { PathPattern } from '../../../ntfs/mft/path-pattern.ts';
import type { Examination } from '../../scan/examine.ts';
import { NameMatches } from '../name-matches.ts';
import { type QueryScope, resolveScope, type ScopeQuery } from '../scope.ts';
import { getArtifactFeed } from './artifact-feed.ts';
import { type EventFeed, type Selection, TIMELINE_SOURCES, type TimelineEvent, type TimelineSource } from './event.ts';
import { EventIndex } from './event-index.ts';
import { getLogFileFeed } from './logfile-feed.ts';
import { getOriginalTimeFeed, MftFeed } from './mft-feed.ts';
import { UsnFeed } from './usn-feed.ts';

export interface TimelineQuery extends ScopeQuery {
  /** A name or path pattern with `*`, `?` and `**`. A matching directory includes its descendants. */
  readonly path?: string;
  /** Defaults to all available sources. A listed source that the evidence lacks is an error. */
  readonly sources?: readonly TimelineSource[];
}

const VARIANT_BITS = 16;

/** The events of one evidence item in time order. Event objects are created on access. */
export class Timeline implements Iterable<TimelineEvent> {
  readonly scope: QueryScope;
  readonly #feeds: EventFeed[] = [];
  readonly #eventIndex = new EventIndex();

  constructor(examination: Examination, query: TimelineQuery = {}) {
    this.scope = resolveScope(examination, query);
    for (const source of query.sources ?? []) requireSource(this.scope.volumes, source);
    for (const judged of this.scope.volumes) {
      const selection = createSelection(judged, this.scope, query.path);
      for (const feed of listFeeds(judged, query.sources ?? TIMELINE_SOURCES)) {
        const tag = (this.#feeds.push(feed) - 1) << VARIANT_BITS;
        feed.select(selection, ({ words }, index, row, variant) =>
          this.#eventIndex.add(words[2 * index], words[2 * index + 1], row, tag | variant),
        );
      }
    }
    this.#eventIndex.sort();
  }

  get length(): number {
    return this.#eventIndex.length;
  }

  /** Returns the events from `start` (inclusive) to `end` (exclusive). */
  slice(start: number, end: number): TimelineEvent[] {
    return Array.from({ length: Math.min(end, this.length) - start }, (_, index) => this.at(start + index));
  }

  at(index: number): TimelineEvent {
    const tag = this.#eventIndex.getTag(index);
    return this.#feeds[tag >>> VARIANT_BITS].getEvent(this.#eventIndex.getRow(index), tag & ((1 << VARIANT_BITS) - 1));
  }

  *[Symbol.iterator](): Generator<TimelineEvent> {
    for (let index = 0; index < this.length; index++) yield this.at(index);
  }
}

export function createSelection(judged: JudgedVolume, { window }: QueryScope, path: string | undefined): Selection {
  if (path === undefined) return { window };
  return { window, files: new NameMatches(judged, new PathPattern(path, { includeDescendants: true })) };
}

function* listFeeds(judged: JudgedVolume, sources: readonly TimelineSource[]): Generator<EventFeed> {
  const { log } = judged.volume;
  const journal = sources.includes('usn') ? judged.volume.journal : undefined;
  if (sources.includes('mft')) yield* [new MftFeed(judged), getOriginalTimeFeed(judged)];
  if (journal) yield new UsnFeed(judged, journal, 'usn');
  if (log && sources.includes('log')) yield* [new UsnFeed(judged, log.journal, 'log', journal), getLogFileFeed(judged)];
  if (sources.includes('witness')) yield getArtifactFeed(judged);
}

/** Throws if none of `volumes` has `source`, because an empty timeline would suggest that nothing happened. */
export function requireSource(volumes: readonly JudgedVolume[], source: TimelineSource): void {
  const hasSource = ({ volume, artifactTimestamps }: JudgedVolume) =>
    ({ mft: volume.mft, usn: volume.journal, log: volume.log, witness: artifactTimestamps.files[0] })[source];
  if (volumes.some(hasSource)) return;
  if (source === 'witness') {
    throw new UnstompError('no-witness', 'the evidence has no event log, Prefetch file, LNK or registry hive to read');
  }
  const name = source === 'usn' ? '$J' : '$LogFile';
  const diagnostic = volumes[0].volume.diagnostics.find((diagnostic) => diagnostic.source === name);
  throw new UnstompError('no-journal', diagnostic?.text ?? `the volume has no ${name}`);
}

/** Builds the lazy indexes that searches and timelines use, by running a query with almost no results. */
export function buildQueryIndexes(examination: Examination): void {
  new Timeline(examination, { path: '\\*$Volume*' }).slice(0, 1);
}
