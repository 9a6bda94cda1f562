import { formatTime } from '../../core/filetime.ts';
import { type JudgedVolume, OUTCOMES } from '../../engine/judged-volume.ts';
import type { Verdict } from '../../engine/rules/judgement.ts';
import { RecordKind } from '../../ntfs/mft/mft-table.ts';
import { normalizeVolumePath, PathPattern } from '../../ntfs/mft/path-pattern.ts';
import { UsnPathResolver } from '../../ntfs/usn/usn-path-resolver.ts';
import type { UsnTable } from '../../ntfs/usn/usn-table.ts';
import type { Examination } from '../scan/examine.ts';
import { locateVolume, sortFindingsFirst } from './locate.ts';
import { NameMatches } from './name-matches.ts';
import { getEffectiveCreationTime, resolveScope, type ScopeQuery } from './scope.ts';
import { ALL_TIME, type TimeWindow } from './time-window.ts';
import { getRecordVerdict, getReferenceFinding } from './timeline/create-event.ts';
import { EventIndex, visitRowsInWindow } from './timeline/event-index.ts';
import { findInferredCreationEstimate, isMisdated } from './timeline/mft-feed.ts';

export interface FileQuery extends ScopeQuery {
  /** A case-insensitive name or path pattern with `*`, `?` and `**`. Also matches former names in a journal. */
  readonly name?: string;
  /** Restricts results to descendants of this directory. */
  readonly folder?: string;
  readonly skip?: number;
  readonly limit?: number;
}

export interface FoundFile {
  readonly record: number;
  readonly sequence: number;
  readonly path: string;
  readonly deleted: boolean;
  /** True if the record was reused and only a journal has the file. Fields that need the record are then null. */
  readonly gone: boolean;
  readonly directory: boolean | null;
  readonly size: number | null;
  readonly verdict: Verdict | null;
  /** The reason for a clean verdict. Null for a finding. */
  readonly reason: string | null;
  /** The inferred creation time, or else $SI created. */
  readonly arrived: string | null;
  /** True if `arrived` is a finding's original creation time that has only one source. */
  readonly estimated: boolean;
  /** The stored $SI times. */
  readonly created: string | null;
  readonly modified: string | null;
  /** The file's first event in the window, if one was given. For a `gone` file, its first matching USN record. */
  readonly event: 'arrived' | 'modified' | 'changed' | 'journalled' | null;
  readonly time: string | null;
}

const DEFAULT_LIMIT = 100;
/** Indexed like the time columns in `matchByTime`. */
const WINDOW_EVENTS = ['arrived', 'arrived', 'modified', 'changed'] as const;

interface Matches {
  readonly total: number;
  at(index: number): FoundFile;
}

/**
 * Returns one page of the files on one volume that match all of `query`. With a time window, these are the files
 * created, modified or changed in it, in time order. Without one, findings come first and `gone` files last.
 */
export function findFiles(
  examination: Examination,
  query: FileQuery,
): { volume: string; total: number; files: FoundFile[] } {
  const { name, folder, skip = 0, limit = DEFAULT_LIMIT } = query;
  const judged = locateVolume(examination, query.volume);
  const { window } = resolveScope(examination, query);
  const isWindowed = window.from !== ALL_TIME.from || window.to !== ALL_TIME.to;
  const pattern = folder === undefined ? name : `${normalizeVolumePath(folder)}\\**\\${name ?? '*'}`;
  const nameMatches =
    isWindowed && pattern === undefined ? undefined : new NameMatches(judged, new PathPattern(pattern ?? '*'));
  const { total, at } =
    nameMatches && !isWindowed ? matchByName(judged, nameMatches) : matchByTime(judged, window, nameMatches);
  const files = Array.from({ length: Math.min(limit, total - skip) }, (_, index) => at(skip + index));
  return { volume: judged.volume.name, total, files };
}

function matchByName(judged: JudgedVolume, nameMatches: NameMatches): Matches {
  const records = sortFindingsFirst(judged, nameMatches.records);
  const journalOnlyFiles = [...nameMatches.journalOnlyFiles.values()];
  return {
    total: records.length + journalOnlyFiles.length,
    at: (index) =>
      index < records.length
        ? describeMftFile(judged, records[index])
        : describeJournalOnlyFile(judged, journalOnlyFiles[index - records.length]),
  };
}

function matchByTime(judged: JudgedVolume, window: TimeWindow, nameMatches: NameMatches | undefined): Matches {
  const { count, kind, si } = judged.volume.mft;
  const columns = [judged.inferredCreationTimes, si.created, si.modified, si.changed];
  const eventIndex = new EventIndex();
  for (const [tag, column] of columns.entries()) {
    visitRowsInWindow(column, count, window, (record) => {
      if (
        kind[record] !== RecordKind.File ||
        nameMatches?.isMatchByRecord[record] === 0 ||
        column.getApproximateTicks(record) === 0
      )
        return;
      // Tags 0 and 1 are both creation times. Use the inferred one if the record is misdated, and $SI created
      // otherwise.
      if (tag < 2 && isMisdated(judged, record) !== (column === judged.inferredCreationTimes)) return;
      eventIndex.add(column.words[2 * record], column.words[2 * record + 1], record, tag);
    });
  }
  eventIndex.sort();
  const isListed = new Uint8Array(count);
  const firstEventIndexes: number[] = [];
  for (let index = 0; index < eventIndex.length; index++) {
    if (isListed[eventIndex.getRow(index)] === 0) firstEventIndexes.push(index);
    isListed[eventIndex.getRow(index)] = 1;
  }
  return {
    total: firstEventIndexes.length,
    at(index) {
      const record = eventIndex.getRow(firstEventIndexes[index]);
      const tag = eventIndex.getTag(firstEventIndexes[index]);
      return {
        ...describeMftFile(judged, record),
        event: WINDOW_EVENTS[tag],
        time: formatTime(columns[tag].get(record)),
      };
    },
  };
}

function describeMftFile(judged: JudgedVolume, record: number): FoundFile {
  const { mft } = judged.volume;
  const verdict = getRecordVerdict(judged, record);
  const creationTime = getEffectiveCreationTime(judged, record);
  return {
    record,
    sequence: mft.sequence[record],
    path: judged.paths.getPath(record),
    deleted: !mft.isInUse(record),
    gone: false,
    directory: mft.isDirectory(record),
    size: mft.size[record],
    verdict,
    reason: verdict === 'clean' ? OUTCOMES[judged.outcomes[record]] : null,
    arrived: creationTime ? formatTime(creationTime) : null,
    estimated: findInferredCreationEstimate(judged, record) !== undefined,
    created: formatTime(mft.si.created.get(record)),
    modified: formatTime(mft.si.modified.get(record)),
    event: null,
    time: null,
  };
}

function describeJournalOnlyFile(
  judged: JudgedVolume,
  { journal, row }: { journal: UsnTable; row: number },
): FoundFile {
  return {
    record: journal.record[row],
    sequence: journal.sequence[row],
    path: UsnPathResolver.getInstance(journal, judged.volume.mft).getPath(row),
    deleted: true,
    gone: true,
    directory: null,
    size: null,
    verdict: getReferenceFinding(judged, journal.record[row], journal.sequence[row])?.verdict ?? null,
    reason: null,
    arrived: null,
    estimated: false,
    created: null,
    modified: null,
    event: 'journalled',
    time: formatTime(journal.time.get(row)),
  };
}
