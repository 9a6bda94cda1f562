import { formatTime, parseTime } from '../../core/filetime.ts';
import { memoizeByKey } from '../../core/maps.ts';
import type { MftTable } from '../../ntfs/mft/mft-table.ts';
import { UsnPathResolver } from '../../ntfs/usn/usn-path-resolver.ts';
import { getReasonNames } from '../../ntfs/usn/usn-record.ts';
import type { UsnTable } from '../../ntfs/usn/usn-table.ts';
import type { Examination } from '../scan/examine.ts';
import { locateVolume, requireJournal } from './locate.ts';
import { parsePeriod } from './time-window.ts';

export interface JournalQuery {
  readonly volume?: string;
  /** Matches every file that has used this record. `sequence` distinguishes them. */
  readonly record?: number;
  /** Inclusive bounds, in any form that `parsePeriod` accepts. */
  readonly from?: string;
  readonly to?: string;
  readonly skip?: number;
  readonly limit?: number;
}

export interface JournalRecord {
  readonly usn: number;
  readonly offset: number;
  readonly time: string;
  readonly record: number;
  readonly sequence: number;
  /** The path at `time`. */
  readonly path: string;
  readonly reasons: readonly string[];
  readonly attributes: number;
}

/** Per-journal indexes and the last query's rows, so that paging does not rescan the journal. */
interface JournalLookup {
  readonly paths: UsnPathResolver;
  readonly getRecordRows: (record: number) => number[];
  lastQuery?: { readonly query: string; readonly rows: ArrayLike<number> };
}

const getJournalLookup = memoizeByKey(
  (journal: UsnTable, mft: MftTable): JournalLookup => ({
    paths: UsnPathResolver.getInstance(journal, mft),
    getRecordRows: indexByRecord(journal),
  }),
);

/** Returns the USN records that match `query`, in USN order. `total` ignores `skip` and `limit`. */
export function inspectUsnJrnl(
  examination: Examination,
  query: JournalQuery = {},
): { volume: string; total: number; records: JournalRecord[] } {
  const { volume } = locateVolume(examination, query.volume);
  const { name, mft } = volume;
  const journal = requireJournal(volume);
  const lookup = getJournalLookup(journal, mft);
  const rows = findMatchingRows(journal, lookup, query);
  const { skip = 0, limit = rows.length } = query;
  const records = Array.from({ length: Math.min(limit, rows.length - skip) }, (_, index) => {
    const row = rows[skip + index];
    return {
      usn: journal.usn[row],
      offset: journal.getFileOffset(row),
      time: formatTime(journal.time.get(row)),
      record: journal.record[row],
      sequence: journal.sequence[row],
      path: lookup.paths.getPath(row),
      reasons: getReasonNames(journal.reasons[row]),
      attributes: journal.attributes[row],
    };
  });
  return { volume: name, total: rows.length, records };
}

function findMatchingRows(
  journal: UsnTable,
  lookup: JournalLookup,
  { record, from, to }: JournalQuery,
): ArrayLike<number> {
  const query = JSON.stringify([record, from, to]);
  if (lookup.lastQuery?.query === query) return lookup.lastQuery.rows;
  const earliest = from === undefined ? undefined : parsePeriod(from).from;
  const latest = to === undefined ? undefined : (parseTime(to) ?? parsePeriod(to).to);
  const isInRange = (row: number) =>
    (earliest === undefined || journal.time.get(row) >= earliest) &&
    (latest === undefined || journal.time.get(row) <= latest);
  const rows =
    record === undefined ? new Uint32Array(journal.count).map((_, row) => row) : lookup.getRecordRows(record);
  lookup.lastQuery = { query, rows: rows.filter(isInRange) };
  return lookup.lastQuery.rows;
}

/** Builds a chained hash table of rows. It hashes modulo `count`, because a damaged row can have any record number. */
function indexByRecord({ count, record: records }: UsnTable): JournalLookup['getRecordRows'] {
  // Both arrays store row + 1, so 0 ends a chain.
  const first = new Uint32Array(count);
  const next = new Uint32Array(count);
  for (let row = count - 1; row >= 0; row--) {
    next[row] = first[records[row] % count];
    first[records[row] % count] = row + 1;
  }
  return (record) => {
    const rows = [];
    for (let link = first[record % count]; link; link = next[link - 1]) {
      if (records[link - 1] === record) rows.push(link - 1);
    }
    return rows;
  };
}
