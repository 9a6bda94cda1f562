import type { MftTable } from '../../ntfs/mft/mft-table.ts';
import { startsUsnSession, UsnReason } from '../../ntfs/usn/usn-record.ts';
import type { UsnTable } from '../../ntfs/usn/usn-table.ts';
import type { JournalFacts } from '../rules/facts.ts';
import { LIMITS } from '../rules/limits.ts';

/** USN reasons accumulate, so a record with any of these may come from the middle of the creating session. */
const POST_CREATE_REASONS = UsnReason.Data | UsnReason.BasicInfoChange | UsnReason.RenameNewName | UsnReason.Close;

/** Flags that summarize a file's BASIC_INFO_CHANGE and rename records. */
export const ChangeFlag = {
  BasicInfo: 1,
  /** A BASIC_INFO_CHANGE outside the creating session. */
  BasicInfoAfterCreation: 2,
  /** A BASIC_INFO_CHANGE that is neither in a session that writes data nor just after one. */
  IsolatedBasicInfo: 4,
  /** A rename, which can tunnel a creation time or copy a set one into $FN. */
  Renamed: 8,
} as const;

/** Per-record state while the journal is scanned. Each value is a row plus one. */
const ScanState = {
  /** The last row of the record's current file. */
  LastCurrentRow: 0,
  LastOverwrittenRow: 1,
  SessionStartRow: 2,
  LastWriteRow: 3,
  Count: 4,
} as const;

/**
 * Maps USN journal rows to the current file of each MFT record. Row columns hold a row plus one, so 0 means none. Rows
 * that the MFT record does not yet reflect are omitted.
 */
export class JournalIndex {
  readonly firstRow: Uint32Array;
  readonly creationRow: Uint32Array;
  /** By record: the first row of the last session that created or wrote the file. */
  readonly lastWriteSessionRow: Uint32Array;
  /** By row: the same file's next row, plus one. */
  readonly nextRow: Uint32Array;
  readonly changeFlags: Uint8Array;
  /** The rows of every `ChangeFlag.IsolatedBasicInfo` change, including those of files whose records were reused. */
  readonly isolatedChangeRows: number[] = [];
  /** The rows whose timestamp is over a day earlier than the previous row's. */
  readonly backwardJumpRows: number[] = [];
  readonly journal: UsnTable;
  readonly mft: MftTable;
  readonly source: JournalFacts['source'];

  constructor(journal: UsnTable, mft: MftTable, source: JournalFacts['source']) {
    this.journal = journal;
    this.mft = mft;
    this.source = source;
    this.firstRow = new Uint32Array(mft.count);
    this.creationRow = new Uint32Array(mft.count);
    this.lastWriteSessionRow = new Uint32Array(mft.count);
    this.changeFlags = new Uint8Array(mft.count);
    this.nextRow = new Uint32Array(journal.count);
    const state = new Uint32Array(ScanState.Count * mft.count);
    for (let row = 0; row < journal.count; row++) this.#indexRow(row, state);
  }

  getRows(record: number): number[] {
    const rows = [];
    for (let link = this.firstRow[record]; link !== 0; link = this.nextRow[link - 1]) rows.push(link - 1);
    return rows;
  }

  /** Whether `row`, the first row of a file, records its creation rather than a later step of the creating session. */
  isCreationRow(row: number): boolean {
    const { journal, mft } = this;
    if (!(journal.reasons[row] & UsnReason.FileCreate)) return false;
    if (!(journal.reasons[row] & POST_CREATE_REASONS)) return true;
    const name = mft.longName[journal.record[row]];
    const { created } = mft.names.getTimeColumns(name);
    return Math.abs(journal.time.getTicksUntil(row, created, mft.names.getTimeRow(name))) <= LIMITS.maxSameEventSkew;
  }

  #indexRow(row: number, state: Uint32Array): void {
    const { journal, mft } = this;
    if (row > 0 && journal.time.getTicksUntil(row, journal.time, row - 1) > LIMITS.maxBenignOffset)
      this.backwardJumpRows.push(row);
    const record = journal.record[row];
    if (record >= mft.count) return;
    const isCurrentFile = mft.matchesFileReference(record, journal.sequence[row]);
    if (isCurrentFile && !this.#isReflectedInMft(row, record)) return;
    const stateOffset = ScanState.Count * record;
    const lastRowOffset = stateOffset + (isCurrentFile ? ScanState.LastCurrentRow : ScanState.LastOverwrittenRow);
    const previous =
      state[lastRowOffset] !== 0 && journal.sequence[state[lastRowOffset] - 1] === journal.sequence[row]
        ? state[lastRowOffset]
        : 0;
    state[lastRowOffset] = row + 1;
    const isIsolated = this.#trackSession(row, previous, state, stateOffset);
    if (isIsolated) this.isolatedChangeRows.push(row);
    if (!isCurrentFile) return;
    this.#linkCurrentFileRow(row, record, previous, isIsolated);
    if (journal.reasons[row] & UsnReason.Writing)
      this.lastWriteSessionRow[record] = state[stateOffset + ScanState.SessionStartRow];
  }

  /** Tracks the record's current session. Returns true if `row` is an isolated BASIC_INFO_CHANGE. */
  #trackSession(row: number, previous: number, state: Uint32Array, stateOffset: number): boolean {
    const { reasons, time } = this.journal;
    const startsNewSession = previous === 0 || startsUsnSession(reasons[previous - 1], reasons[row]);
    if (startsNewSession) state[stateOffset + ScanState.SessionStartRow] = row + 1;
    if (reasons[row] & UsnReason.Writing) state[stateOffset + ScanState.LastWriteRow] = row + 1;
    else if (previous === 0) state[stateOffset + ScanState.LastWriteRow] = 0;
    const isNewBasicInfoChange =
      reasons[row] & UsnReason.BasicInfoChange &&
      (startsNewSession || !(reasons[previous - 1] & UsnReason.BasicInfoChange));
    if (!isNewBasicInfoChange || reasons[row] & UsnReason.Writing) return false;
    const lastWriteRow = state[stateOffset + ScanState.LastWriteRow];
    return (
      lastWriteRow === 0 ||
      Math.abs(time.getTicksUntil(lastWriteRow - 1, time, state[stateOffset + ScanState.SessionStartRow] - 1)) >
        LIMITS.maxStepDelay
    );
  }

  #linkCurrentFileRow(row: number, record: number, previous: number, isIsolated: boolean): void {
    const reasons = this.journal.reasons[row];
    if (previous !== 0) this.nextRow[previous - 1] = row + 1;
    else {
      this.firstRow[record] = row + 1;
      if (this.isCreationRow(row)) this.creationRow[record] = row + 1;
    }
    if (reasons & UsnReason.BasicInfoChange) {
      this.changeFlags[record] |=
        ChangeFlag.BasicInfo |
        (reasons & UsnReason.FileCreate ? 0 : ChangeFlag.BasicInfoAfterCreation) |
        (isIsolated ? ChangeFlag.IsolatedBasicInfo : 0);
    }
    if (reasons & UsnReason.RenameNewName) this.changeFlags[record] |= ChangeFlag.Renamed;
  }

  /** Deleting a file does not update its $SI USN, and an $SI too old to have that field reads as 0. */
  #isReflectedInMft(row: number, record: number): boolean {
    const { journal, mft } = this;
    if (journal.usn[row] <= mft.usn[record] || mft.usn[record] === 0 || !mft.isInUse(record)) return true;
    return journal.time.getTicksUntil(row, mft.si.changed, record) >= 0;
  }
}
