import { type FileTime, formatTime, MINUTE } from '../../core/filetime.ts';
import { FINDING, type JudgedVolume } from '../../engine/judged-volume.ts';
import type { TimeColumn } from '../../ntfs/columns.ts';
import { SystemRecord } from '../../ntfs/mft/file-record.ts';
import { RecordKind } from '../../ntfs/mft/mft-table.ts';
import { UsnPathResolver } from '../../ntfs/usn/usn-path-resolver.ts';
import { UsnReason } from '../../ntfs/usn/usn-record.ts';
import type { UsnTable } from '../../ntfs/usn/usn-table.ts';
import type { ContextEvents } from '../schema/bodies.ts';
import { FileKind, getPooledNameKind } from './file-kind.ts';
import { getEffectiveCreationTime } from './scope.ts';
import { getArtifactFeed } from './timeline/artifact-feed.ts';
import { isMisdated } from './timeline/mft-feed.ts';

type NearbyEvent = ContextEvents['events'][number];

const RADIUS_TICKS = 5 * MINUTE;
const MAX_EVENT_COUNT = 10;
/** Prevents one busy directory, such as a browser cache, from filling the list. */
const MAX_DIRECTORY_EVENT_COUNT = 3;
const MAX_PATH_LENGTH = 400;
const HIGH_WORD_TICKS = 2 ** 32;
const SLOT_COUNT = 1 << 16;

/** Relevance, highest first. Within a tier, the event nearest in time wins. */
const Tier = {
  /** Executions, programs, scripts and other findings. */
  Action: 0,
  /** The finding's directory and its children. */
  Neighbour: 1,
  File: 2,
  Directory: 3,
  /** A member of a large episode, such as an installation. */
  Batch: 4,
} as const;
type Tier = (typeof Tier)[keyof typeof Tier];

/** Other artifact events, such as DLL loads and build dates, are too weak to list. */
const TIER_BY_ARTIFACT_EVENT: Readonly<Record<string, Tier>> = {
  ran: Tier.Action,
  'time-set': Tier.Action,
  'clock-set': Tier.Action,
  'first-seen': Tier.Neighbour,
  created: Tier.File,
  opened: Tier.File,
};

/** An episode with more files than this is summarized instead of listed. */
export const MAX_LISTED_EPISODE_FILE_COUNT = 10;

interface Candidate {
  readonly cost: number;
  readonly time: number;
  readonly directory: number;
  describe(): NearbyEvent;
}

/** The lowest-cost candidates so far around one record. */
class TopEvents {
  readonly centre: number;
  readonly directory: number;
  readonly group: string | undefined;
  readonly #candidates: Candidate[] = [];
  #maxCost = Number.POSITIVE_INFINITY;
  readonly record: number;

  constructor(judged: JudgedVolume, record: number, centre: FileTime | undefined) {
    this.record = record;
    this.centre = centre === undefined ? Number.NaN : Number(centre);
    this.directory = judged.volume.mft.getParentRecordNumber(record);
    this.group = judged.getEpisode(record)?.group;
  }

  /** Returns the cost of a candidate, or undefined if it is too high to enter the list. */
  getCost(tier: Tier, time: number, directory: number): number | undefined {
    const cost = tier * 2 * RADIUS_TICKS + Math.abs(time - this.centre);
    if (cost >= this.#maxCost) return undefined;
    return cost < (this.#candidates[this.#findEvictionIndex(directory)]?.cost ?? Number.POSITIVE_INFINITY)
      ? cost
      : undefined;
  }

  add(candidate: Candidate): void {
    this.#candidates.splice(this.#findEvictionIndex(candidate.directory), 1);
    this.#candidates.push(candidate);
    this.#candidates.sort((a, b) => a.cost - b.cost);
    this.#maxCost = this.#candidates[MAX_EVENT_COUNT - 1]?.cost ?? this.#maxCost;
  }

  listEvents(): NearbyEvent[] {
    return this.#candidates
      .toSorted((a, b) => a.time - b.time)
      .map((candidate) => candidate.describe())
      .map((event) => ({ ...event, path: shortenPath(event.path) }));
  }

  /** Returns the index of the entry that a new candidate from `directory` would replace. */
  #findEvictionIndex(directory: number): number {
    const candidates = this.#candidates;
    for (let index = 0, sameDirectoryCount = 0; index < candidates.length; index++) {
      if (candidates[index].directory === directory && ++sameDirectoryCount === MAX_DIRECTORY_EVENT_COUNT) return index;
    }
    return MAX_EVENT_COUNT - 1;
  }
}

/**
 * For each of `records`, returns the most relevant events within five minutes of its creation, in time order. The
 * result is signed, so it must depend only on the evidence. Omits the record's own episode, which its group lists.
 *
 * @param getCentre Overrides the creation time, such as with the time of a much later timestamp write.
 */
export function findContextEvents(
  judged: JudgedVolume,
  records: readonly number[],
  getCentre: (record: number, index: number) => FileTime | null | undefined = () => undefined,
): NearbyEvent[][] {
  const lists = records.map(
    (record, index) =>
      new TopEvents(judged, record, getCentre(record, index) ?? getEffectiveCreationTime(judged, record)),
  );
  if (lists.length === 0) return [];
  const scanNearbyRows = createNearbyRowScanner(lists);
  const { journal, log } = judged.volume;
  addMftCandidates(judged, scanNearbyRows);
  if (journal) addJournalCandidates(judged, journal, '$J', scanNearbyRows);
  else if (log) addJournalCandidates(judged, log.journal, '$LogFile', scanNearbyRows);
  addArtifactCandidates(judged, scanNearbyRows);
  return lists.map((list) => list.listEvents());
}

type NearbyRowScanner = (
  column: TimeColumn,
  count: number,
  visit: (row: number, time: number, list: TopEvents) => void,
) => void;

/**
 * Returns a scanner that serves all `lists` in one pass over a column. Lists are bucketed by the high word of the
 * FILETIME, which spans about seven minutes.
 */
function createNearbyRowScanner(lists: readonly TopEvents[]): NearbyRowScanner {
  const listsBySlot = new Array<TopEvents[] | undefined>(SLOT_COUNT).fill(undefined);
  for (const list of lists) {
    for (
      let high = Math.floor((list.centre - RADIUS_TICKS) / HIGH_WORD_TICKS);
      high * HIGH_WORD_TICKS <= list.centre + RADIUS_TICKS;
      high++
    ) {
      listsBySlot[high & (SLOT_COUNT - 1)] = [...(listsBySlot[high & (SLOT_COUNT - 1)] ?? []), list];
    }
  }
  return (column, count, visit) => {
    const { words } = column;
    for (let row = 0; row < count; row++) {
      const slotLists = listsBySlot[words[2 * row + 1] & (SLOT_COUNT - 1)];
      if (slotLists === undefined) continue;
      const time = column.getApproximateTicks(row);
      for (const list of slotLists) if (Math.abs(time - list.centre) <= RADIUS_TICKS) visit(row, time, list);
    }
  };
}

function addMftCandidates(judged: JudgedVolume, scanNearbyRows: NearbyRowScanner): void {
  const { inferredCreationTimes, paths, outcomes } = judged;
  const { mft } = judged.volume;
  const getNameKind = (record: number) => getPooledNameKind(mft.names.pool, mft.names.name[mft.longName[record]]);
  // A one-record cache: all lists near a record visit it consecutively.
  let cachedRecord = -1;
  let tier: Tier | undefined;
  let directory = 0;
  let group: string | undefined;
  const loadRecord = (record: number) => {
    const episode = judged.getEpisode(record);
    cachedRecord = record;
    directory = mft.getParentRecordNumber(record);
    group = episode?.group;
    if (mft.kind[record] !== RecordKind.File || mft.longName[record] === 0 || record < SystemRecord.FirstUser) {
      tier = undefined;
    } else if (episode && episode.files > MAX_LISTED_EPISODE_FILE_COUNT) tier = Tier.Batch;
    else if (outcomes[record] === FINDING) tier = Tier.Action;
    else tier = mft.isDirectory(record) ? Tier.Directory : getNameKind(record) ? Tier.Action : Tier.File;
  };
  const addCandidate = (column: TimeColumn, record: number, time: number, list: TopEvents) => {
    if (record !== cachedRecord) loadRecord(record);
    if (tier === undefined || record === list.record || (group !== undefined && group === list.group)) return;
    const isNeighbour =
      tier > Tier.Action && tier < Tier.Batch && (record === list.directory || directory === list.directory);
    const cost = list.getCost(isNeighbour ? Tier.Neighbour : tier, time, directory);
    if (cost !== undefined) list.add({ cost, time, directory, describe: createDescriber(column, record) });
  };
  const createDescriber = (column: TimeColumn, record: number) => () => {
    const event = column !== inferredCreationTimes ? 'modified' : isMisdated(judged, record) ? 'arrived' : 'created';
    return { time: formatTime(column.get(record)), source: '$MFT', event, record, path: paths.getPath(record) };
  };
  scanNearbyRows(inferredCreationTimes, mft.count, (record, time, list) =>
    addCandidate(inferredCreationTimes, record, time, list),
  );
  // A write to an older Prefetch file indicates an execution, and a write to an older program a replacement.
  scanNearbyRows(mft.si.modified, mft.count, (record, time, list) => {
    const isOlder = inferredCreationTimes.getApproximateTicks(record) < list.centre - RADIUS_TICKS;
    if (isOlder && !mft.isDirectory(record) && getNameKind(record)) addCandidate(mft.si.modified, record, time, list);
  });
}

/** Adds events that the $MFT lacks: program deletions, files whose records were reused, and earlier executions. */
function addJournalCandidates(
  judged: JudgedVolume,
  journal: UsnTable,
  source: string,
  scanNearbyRows: NearbyRowScanner,
): void {
  const { mft } = judged.volume;
  scanNearbyRows(journal.time, journal.count, (row, time, list) => {
    const reasons = journal.reasons[row];
    if (!(reasons & UsnReason.Close)) return;
    const record = journal.record[row];
    const isCurrentFile = mft.matchesFileReference(record, journal.sequence[row]);
    const kind = getPooledNameKind(journal.pool, journal.name[row]);
    let event: string;
    if (reasons & UsnReason.FileCreate) event = isCurrentFile ? '' : 'created';
    else if (reasons & UsnReason.FileDelete) event = kind === FileKind.Program ? 'deleted' : '';
    else {
      const isInMft =
        isCurrentFile && Math.abs(mft.si.modified.getApproximateTicks(record) - list.centre) <= RADIUS_TICKS;
      event = kind === FileKind.Prefetch && reasons & UsnReason.Data && !isInMft ? 'written' : '';
    }
    const directory = journal.parent[row];
    const tier = kind ? Tier.Action : directory === list.directory ? Tier.Neighbour : Tier.File;
    const cost = event === '' ? undefined : list.getCost(tier, time, directory);
    if (cost === undefined) return;
    const getPath = () => UsnPathResolver.getInstance(journal, mft).getPath(row);
    const describe = () => ({ time: formatTime(journal.time.get(row)), source, event, record, path: getPath() });
    list.add({ cost, time, directory, describe });
  });
}

function addArtifactCandidates(judged: JudgedVolume, scanNearbyRows: NearbyRowScanner): void {
  const { times, entries } = getArtifactFeed(judged);
  scanNearbyRows(times, entries.length, (row, time, list) => {
    const tier = TIER_BY_ARTIFACT_EVENT[entries[row].artifactEvent ?? ''];
    // Artifact events have no parent directory, so each tier counts as one directory.
    const directory = -1 - tier;
    const cost = tier === undefined ? undefined : list.getCost(tier, time, directory);
    if (cost === undefined) return;
    const describe = () => {
      const { time, origin: source, event, record, path } = entries[row].createEvent();
      return { time, source, event, record, path };
    };
    list.add({ cost, time, directory, describe });
  });
}

/**
 * Elides the middle of a long `path` to bound leaf size. Splits at code points, since a lone surrogate cannot be
 * signed.
 */
export function shortenPath(path: string): string {
  if (path.length <= MAX_PATH_LENGTH) return path;
  const characters = [...path];
  return `${characters.slice(0, MAX_PATH_LENGTH / 4).join('')}…${characters.slice(-MAX_PATH_LENGTH / 2).join('')}`;
}
