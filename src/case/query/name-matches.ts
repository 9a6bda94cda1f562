import { memoizeByKey } from '../../core/maps.ts';
import type { JudgedVolume } from '../../engine/judged-volume.ts';
import type { MftTable } from '../../ntfs/mft/mft-table.ts';
import type { PathPattern } from '../../ntfs/mft/path-pattern.ts';
import { NAME_HEADER_BYTES, type NamePool } from '../../ntfs/name-pool.ts';
import { packFileReference, UsnPathResolver } from '../../ntfs/usn/usn-path-resolver.ts';
import type { UsnTable } from '../../ntfs/usn/usn-table.ts';
import { listJournals } from './timeline/usn-feed.ts';

/** The files on one volume that match `pattern` by a current name, or by a former name in a journal. */
export class NameMatches {
  /** 1 if the record's current file matches, otherwise 0. */
  readonly isMatchByRecord: Uint8Array;
  readonly records: number[];
  /** Matching files whose records were reused: the first matching journal row, by packed file reference. */
  readonly journalOnlyFiles = new Map<number, { readonly journal: UsnTable; readonly row: number }>();
  readonly #judged: JudgedVolume;
  readonly pattern: PathPattern;

  constructor(judged: JudgedVolume, pattern: PathPattern) {
    this.#judged = judged;
    this.pattern = pattern;
    this.isMatchByRecord = new Uint8Array(judged.volume.mft.count);
    this.records = judged.paths.findMatchingRecords(pattern);
    for (const record of this.records) this.isMatchByRecord[record] = 1;
    for (const journal of listJournals(judged.volume)) this.#addJournalMatches(journal);
  }

  has(record: number, sequence: number): boolean {
    return this.#judged.volume.mft.matchesFileReference(record, sequence)
      ? this.isMatchByRecord[record] === 1
      : this.journalOnlyFiles.has(packFileReference(record, sequence));
  }

  #addJournalMatches(journal: UsnTable): void {
    const { pattern } = this;
    const { mft } = this.#judged.volume;
    const { pool, name, record, sequence } = journal;
    const { rows, directories } = getPathChanges(journal, mft);
    for (let changeIndex = 0; changeIndex < rows.length; changeIndex++) {
      const row = rows[changeIndex];
      if (!pattern.mayMatchName(pool, name[row]) || this.has(record[row], sequence[row])) continue;
      if (!pattern.matchesNameInDirectory(pattern.getDirectoryState(directories[changeIndex]), pool, name[row]))
        continue;
      if (mft.matchesFileReference(record[row], sequence[row])) {
        this.isMatchByRecord[record[row]] = 1;
        this.records.push(record[row]);
      } else {
        this.journalOnlyFiles.set(packFileReference(record[row], sequence[row]), { journal, row });
      }
    }
  }
}

/** The journal rows at which a file's path differs from its previous row, and the directory path at each. */
interface PathChanges {
  readonly rows: number[];
  readonly directories: string[];
}

const getPathChanges = memoizeByKey((journal: UsnTable, mft: MftTable): PathChanges => {
  const { rows, directories }: PathChanges = { rows: [], directories: [] };
  const { name, record, sequence, pool } = journal;
  const paths = UsnPathResolver.getInstance(journal, mft);
  // Stores the index into `rows` plus one, so 0 means none.
  const latestChangeByRecord = new Uint32Array(mft.count);
  for (let row = 0; row < journal.count; row++) {
    const previousChange = (latestChangeByRecord[record[row]] ?? 0) - 1;
    const directory = paths.getDirectoryPath(row);
    const isSame =
      previousChange >= 0 &&
      sequence[row] === sequence[rows[previousChange]] &&
      directory === directories[previousChange];
    if (isSame && isSameName(pool, name[row], name[rows[previousChange]])) continue;
    latestChangeByRecord[record[row]] = rows.push(row);
    directories.push(directory);
  }
  return { rows, directories };
});

function isSameName(pool: NamePool, name: number, other: number): boolean {
  if (name === other) return true;
  const length = pool.getAsciiLength(name);
  if (length < 0) return pool.getText(name) === pool.getText(other);
  for (let offset = 0; offset < NAME_HEADER_BYTES + length; offset++)
    if (pool.bytes[name + offset] !== pool.bytes[other + offset]) return false;
  return true;
}
