import { appendToList } from '../../core/maps.ts';
import { findPartitionPoint } from '../../ntfs/columns.ts';
import { FileAttribute } from '../../ntfs/mft/file-record.ts';
import { startsUsnSession, UsnReason } from '../../ntfs/usn/usn-record.ts';
import type { UsnTable } from '../../ntfs/usn/usn-table.ts';
import type { JournalFacts, UsnSession } from '../rules/facts.ts';
import { LIMITS } from '../rules/limits.ts';
import type { BulkUpdateIndex } from './bulk-updates.ts';
import type { JournalIndex } from './journal-index.ts';

const NAME_FREEING_REASONS = UsnReason.FileDelete | UsnReason.RenameOldName | UsnReason.HardLinkChange;

/** Bound the leaf size. The earliest and latest sessions decide the verdict. */
const MAX_EARLIEST_SESSION_COUNT = 8;
const MAX_LATEST_SESSION_COUNT = 40;
const MAX_COMPARED_DELETION_COUNT = 8;
const FILE_ATTRIBUTE_HIDDEN = 0x2;

/** Indexes the names freed in each directory, modelling the NTFS tunnel cache. */
class FreedNameIndex {
  readonly #rowsByDirectory = new Map<number, number[]>();
  readonly #namesByDirectory = new Map<number, Map<string, number[]>>();
  readonly #journal: UsnTable;

  constructor(journal: UsnTable) {
    this.#journal = journal;
    for (let row = 0; row < journal.count; row++) {
      if (journal.reasons[row] & NAME_FREEING_REASONS) appendToList(this.#rowsByDirectory, journal.parent[row], row);
    }
  }

  /** Returns the record of another file that freed the name in `row` within the tunneling window, if any. */
  findPredecessor(row: number): number | undefined {
    const journal = this.#journal;
    const rows = this.#getRowsByName(journal.parent[row]).get(journal.getName(row).toUpperCase()) ?? [];
    const isOtherFile = (other: number) =>
      journal.record[other] !== journal.record[row] || journal.sequence[other] !== journal.sequence[row];
    const next = findPartitionPoint(rows.length, (index) => rows[index] >= row);
    // FILE_DELETE for a file replaced by a rename may be logged later, when its last handle closes.
    for (const other of [rows[next - 1], rows[next]]) {
      if (other === undefined || !isOtherFile(other)) continue;
      const isNear = Math.abs(journal.time.getTicksUntil(other, journal.time, row)) <= LIMITS.tunnelingWindow;
      if (isNear && (other < row || journal.reasons[other] & UsnReason.FileDelete)) {
        return journal.record[other];
      }
    }
    return undefined;
  }

  /** Whether another file with the same name, up to an extension, is deleted from the directory just after `row`. */
  isSourceDeletedAfter(row: number): boolean {
    const journal = this.#journal;
    const rows = this.#rowsByDirectory.get(journal.parent[row]) ?? [];
    const first = findPartitionPoint(rows.length, (index) => rows[index] > row);
    const removeExtension = (name: string) => name.replace(/\.[^.]*$/, '');
    return rows.slice(first, first + MAX_COMPARED_DELETION_COUNT).some((other) => {
      if (!(journal.reasons[other] & UsnReason.FileDelete) || journal.record[other] === journal.record[row])
        return false;
      if (Math.abs(journal.time.getTicksUntil(row, journal.time, other)) > LIMITS.maxStepDelay) return false;
      const name = journal.getName(other);
      return [name, removeExtension(name)].includes(removeExtension(journal.getName(row)));
    });
  }

  #getRowsByName(directory: number): Map<string, number[]> {
    return this.#namesByDirectory.getOrInsertComputed(directory, () =>
      Map.groupBy(this.#rowsByDirectory.get(directory) ?? [], (row) => this.#journal.getName(row).toUpperCase()),
    );
  }
}

/** Groups a file's USN records into sessions, and adds the context of each from the rest of the journal. */
export class UsnSessionReader {
  #freedNames: FreedNameIndex | undefined;
  readonly index: JournalIndex;
  readonly #bulkUpdates: BulkUpdateIndex;

  constructor(index: JournalIndex, bulkUpdates: BulkUpdateIndex) {
    this.index = index;
    this.#bulkUpdates = bulkUpdates;
  }

  /** @param rows Pass these for a file whose record was reused. */
  getFacts(record: number, rows = this.index.getRows(record)): JournalFacts | null {
    const { journal, mft, source } = this.index;
    if (rows.length === 0) return null;
    const relevant = this.#findRelevantSessions(rows);
    const kept = relevant.filter(
      (_, index) => index < MAX_EARLIEST_SESSION_COUNT || index >= relevant.length - MAX_LATEST_SESSION_COUNT,
    );
    const [first] = rows;
    const creation = { usn: journal.usn[first], offset: journal.getFileOffset(first), time: journal.time.get(first) };
    return {
      source,
      creation: this.index.isCreationRow(first) ? creation : null,
      matchesRecordUsn: rows.some((row) => journal.usn[row] === mft.usn[record]),
      isContinuous: journal.findSegmentStart(rows[rows.length - 1]) <= first && kept.length === relevant.length,
      sessions: kept.map(([from, to]) => this.#describeSession(record, rows.slice(from, to), rows[from - 1])),
    };
  }

  /**
   * Returns, as ranges of `rows`, the first and last sessions, each session that changed basic info, a reparse point or
   * a name, and up to two data-writing sessions before each of those.
   */
  #findRelevantSessions(rows: readonly number[]): [number, number][] {
    const { reasons } = this.index.journal;
    const sessions: [number, number][] = [];
    let dataWrites: [number, number][] = [];
    for (let from = 0, to = 1, accumulatedReasons = 0; to <= rows.length; to++) {
      accumulatedReasons |= reasons[rows[to - 1]];
      if (to < rows.length && !startsUsnSession(reasons[rows[to - 1]], reasons[rows[to]])) continue;
      const isRelevant =
        accumulatedReasons & (UsnReason.BasicInfoChange | UsnReason.ReparsePointChange | UsnReason.Naming);
      if (from === 0 || to === rows.length || isRelevant) {
        sessions.push(...dataWrites, [from, to]);
        dataWrites = [];
      } else if (accumulatedReasons & UsnReason.Writing) dataWrites = [...dataWrites.slice(-1), [from, to]];
      from = to;
      accumulatedReasons = 0;
    }
    return sessions;
  }

  #describeSession(record: number, rows: readonly number[], previous: number | undefined): UsnSession {
    const { journal, mft } = this.index;
    const [first, last] = [rows[0], rows[rows.length - 1]];
    const basicInfoRow = rows.find((row) => journal.reasons[row] & UsnReason.BasicInfoChange);
    const initialAttributes = basicInfoRow === first ? mft.nameAttributes[record] : journal.attributes[first];
    const before = previous === undefined ? initialAttributes : journal.attributes[previous];
    const after = journal.usn[last] === mft.usn[record] ? mft.attributes[record] : journal.attributes[last];
    return {
      usn: journal.usn[first],
      lastUsn: journal.usn[last],
      offset: journal.getFileOffset(first),
      start: journal.time.get(first),
      end: journal.time.get(last),
      reasons: rows.reduce((combined, row) => (combined | journal.reasons[row]) >>> 0, 0),
      basicInfoChangeAt: basicInfoRow === undefined ? null : journal.time.get(basicInfoRow),
      changesAttributes: ((before ^ after) & FileAttribute.Settable) !== 0,
      clearsHidden: (before & ~after & FILE_ATTRIBUTE_HIDDEN) !== 0,
      replacesSource: basicInfoRow !== undefined && this.#getFreedNames().isSourceDeletedAfter(basicInfoRow),
      nameReuse: this.#findNameReuse(rows),
      isCoveredBefore: this.#isCoveredBefore(first, LIMITS.maxStepDelay),
      isCoveredAfter: this.#isCoveredAfter(last),
      bulkUpdate: basicInfoRow === undefined ? null : this.#bulkUpdates.getFacts(basicInfoRow),
    };
  }

  #getFreedNames(): FreedNameIndex {
    this.#freedNames ??= new FreedNameIndex(this.index.journal);
    return this.#freedNames;
  }

  #findNameReuse(rows: readonly number[]): UsnSession['nameReuse'] {
    const { journal } = this.index;
    let nameReuse: UsnSession['nameReuse'] = null;
    for (const [index, row] of rows.entries()) {
      const reasons = journal.reasons[row];
      const isNewName =
        index === 0 ||
        journal.getName(row) !== journal.getName(rows[index - 1]) ||
        journal.parent[row] !== journal.parent[rows[index - 1]];
      const isRename = (reasons & UsnReason.Naming) !== 0 && !(reasons & UsnReason.RenameOldName);
      if (!isNewName || !(isRename || (index === 0 && reasons & UsnReason.FileCreate))) continue;
      const from =
        this.#getFreedNames().findPredecessor(row) ??
        (this.#isCoveredBefore(row, LIMITS.tunnelingWindow) ? undefined : 'unknown');
      if (from !== undefined) nameReuse = { time: journal.time.get(row), by: isRename ? 'rename' : 'create', from };
    }
    return nameReuse;
  }

  /** Whether the journal is gapless for `window` ticks before `row`. A journal that starts at USN 0 is complete. */
  #isCoveredBefore(row: number, window: number): boolean {
    const { journal } = this.index;
    const start = journal.findSegmentStart(row);
    return journal.usn[start] === 0 || Math.abs(journal.time.getTicksUntil(start, journal.time, row)) > window;
  }

  #isCoveredAfter(row: number): boolean {
    const { gaps, time } = this.index.journal;
    const gap = gaps[findPartitionPoint(gaps.length, (index) => gaps[index] > row)];
    return gap === undefined || Math.abs(time.getTicksUntil(row, time, gap - 1)) > LIMITS.tunnelingWindow;
  }
}
