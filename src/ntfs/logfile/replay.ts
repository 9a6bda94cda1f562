import { type Field, type FileTime, readFileTime, readTimes, type Times } from '../../core/filetime.ts';
import { toDataView } from '../../evidence/byte-source.ts';
import { readUint64 } from '../columns.ts';
import {
  AttributeHeader,
  AttributeType,
  FileAttribute,
  getValueOffset,
  iterateAttributes,
  RecordHeader,
  StandardInformation,
} from '../mft/file-record.ts';
import { type MftTable, RecordKind } from '../mft/mft-table.ts';
import { UsnReason } from '../usn/usn-record.ts';
import type { LogFile, RecordUpdate, Transaction } from './log-file.ts';
import {
  getAttributeOffset,
  getChangeOffset,
  getRedoData,
  getRedoOperation,
  getUndoData,
  LogOperation,
} from './log-record.ts';

/** One logged change to a file's $STANDARD_INFORMATION times. */
export interface TimeUpdate {
  readonly lsn: number;
  readonly offset: number;
  readonly before: Times;
  readonly after: Times;
  readonly finished: boolean;
  /** True if no log record is missing between this one and the LSN of the stored record. */
  readonly unbroken: boolean;
  /** True if a $FILE_NAME was created in the same transaction, or since the previous time update. */
  readonly renames: boolean;
  /** True if the file's data changed since the previous time update. */
  readonly followsWrite: boolean;
  /** The file's last USN after this update. */
  readonly usn: number;
  /** The USN record that the same transaction wrote for this file. */
  readonly embedded: { readonly usn: number; readonly time: FileTime; readonly reasons: number } | null;
}

export interface Replay {
  /** Oldest first. The `after` values form a chain that ends at the stored value. */
  readonly updates: TimeUpdate[];
  /** The times in the InitializeFileRecordSegment image, or null if the chain does not reach it. */
  readonly initial: { readonly lsn: number; readonly offset: number; readonly times: Times } | null;
  /** Stored times that differ from the last logged values, although the record's LSN has not advanced. */
  readonly unlogged: {
    readonly field: Exclude<Field, 'accessed'>;
    readonly lsn: number;
    readonly logged: FileTime | null;
  }[];
}

/** New bytes for part of the $STANDARD_INFORMATION value. */
interface Patch extends RecordUpdate {
  readonly start: number;
  readonly redo: Uint8Array;
  /** Undefined for the record's initial image. */
  readonly undo: Uint8Array | undefined;
  followsWrite: boolean;
  renames: boolean;
}

/** Size of the created, modified and changed times. The accessed time is updated lazily, so the chain ignores it. */
const COMPARED_TIME_BYTES = 24;

/** Reconstructs the $SI history of `record` by undoing its logged updates, starting from the stored value. */
export function replayRecord(log: LogFile, mft: MftTable, record: number): Replay {
  const patches = collectPatches(log, mft, record);
  const state = encodeStoredValue(mft, record);
  const view = toDataView(state);
  const reachesRecord = log.targetsRecord(mft.lsn[record], record) === true;
  const isContiguous = ({ entry }: Patch) => reachesRecord && log.isContiguous(entry.lsn, mft.lsn[record]);
  const unlogged = findUnloggedFields(patches.filter(isContiguous), state);
  const updates: TimeUpdate[] = [];
  let initial: Replay['initial'] = null;
  for (const patch of patches) {
    const { entry, transaction, start, redo, undo } = patch;
    if (redo.some((byte, index) => start + index < COMPARED_TIME_BYTES && byte !== state[start + index])) break;
    const after = readTimes(view, StandardInformation.Times);
    if (!undo) {
      initial = { lsn: entry.lsn, offset: entry.offset, times: after };
      break;
    }
    const usn = readUint64(view, StandardInformation.Usn);
    state.set(undo.subarray(0, state.length - start), start);
    const before = readTimes(view, StandardInformation.Times);
    if (before.created === after.created && before.modified === after.modified && before.changed === after.changed) {
      continue;
    }
    updates.push({
      lsn: entry.lsn,
      offset: entry.offset,
      before,
      after,
      finished: transaction.finished,
      unbroken: isContiguous(patch),
      renames: patch.renames,
      followsWrite: patch.followsWrite,
      usn,
      embedded: findEmbeddedUsnRecord(log, transaction, record),
    });
  }
  return { updates: updates.reverse(), initial, unlogged };
}

function findEmbeddedUsnRecord(
  { journal }: LogFile,
  { journalRows }: Transaction,
  record: number,
): TimeUpdate['embedded'] {
  const row = journalRows.find((row) => journal.record[row] === record);
  return row === undefined
    ? null
    : { usn: journal.usn[row], time: journal.time.get(row), reasons: journal.reasons[row] };
}

/** Returns the patches of the file that now occupies `record`, newest first, up to the first undecodable one. */
function collectPatches(log: LogFile, mft: MftTable, record: number): Patch[] {
  const patches: Patch[] = [];
  const attribute = mft.siOffset[record] - AttributeHeader.ResidentEnd;
  const renameTransactions = new Set<Transaction>();
  let expectsDeallocation = !mft.isInUse(record);
  for (const update of (log.updates.get(record) ?? []).toReversed()) {
    const { entry, transaction } = update;
    // A live collection copies the log after the $MFT, so the log may contain changes that the stored record lacks.
    if (entry.lsn > mft.lsn[record] || transaction.rolledBack) continue;
    const operation = getRedoOperation(entry);
    if (operation === LogOperation.DeallocateFileRecordSegment) {
      if (!expectsDeallocation) break;
      expectsDeallocation = false;
      continue;
    }
    if (operation === LogOperation.InitializeFileRecordSegment) {
      return [
        ...patches,
        ...parseInitialImage(update).filter(({ sequence }) => sequence === mft.getReferenceSequence(record)),
      ];
    }
    const { journal } = log;
    const isForAnotherFile = (row: number) =>
      journal.record[row] === record && !mft.matchesFileReference(record, journal.sequence[row]);
    if (transaction.journalRows.some(isForAnotherFile)) break;
    if (operation === LogOperation.CreateAttribute) {
      renameTransactions.add(transaction);
      if (patches.length > 0) patches[patches.length - 1].renames = true;
      continue;
    }
    if (operation === LogOperation.SetNewAttributeSizes || getAttributeOffset(entry) !== attribute) {
      if (patches.length > 0) patches[patches.length - 1].followsWrite = true;
      continue;
    }
    const start = getChangeOffset(entry) - AttributeHeader.ResidentEnd;
    const [redo, undo] = [getRedoData(entry), getUndoData(entry)];
    if (start < 0 || start >= StandardInformation.V3End) break;
    if (redo && undo)
      patches.push({ ...update, start, redo, undo, followsWrite: false, renames: renameTransactions.has(transaction) });
    else if (start < COMPARED_TIME_BYTES) break;
  }
  return patches;
}

function parseInitialImage(update: RecordUpdate): (Patch & { readonly sequence: number })[] {
  const image = getRedoData(update.entry);
  if (!image || image.length < RecordHeader.End) return [];
  const view = toDataView(image);
  const [first] = iterateAttributes(view, 0, image.length);
  if (first === undefined || view.getUint32(first, true) !== AttributeType.StandardInformation) return [];
  const sequence = view.getUint16(RecordHeader.Sequence, true);
  const redo = image.subarray(getValueOffset(view, first)).subarray(0, StandardInformation.Attributes);
  return [{ ...update, start: 0, redo, undo: undefined, followsWrite: false, renames: false, sequence }];
}

function encodeStoredValue(mft: MftTable, record: number): Uint8Array {
  const value = new Uint8Array(StandardInformation.V3End);
  const view = toDataView(value);
  for (const [field, column] of mft.si.all.entries()) view.setBigUint64(8 * field, column.get(record), true);
  view.setBigUint64(StandardInformation.Usn, BigInt(mft.usn[record]), true);
  return value;
}

/** Compares each byte of `stored` with the newest logged byte at the same offset. */
function findUnloggedFields(patches: readonly Patch[], stored: Uint8Array): Replay['unlogged'] {
  return (['created', 'modified', 'changed'] as const).flatMap((field, fieldIndex) => {
    const logged = new Uint8Array(8);
    let knownByteCount = 0;
    let lsn = 0;
    for (let byte = 0; byte < 8; byte++) {
      const index = 8 * fieldIndex + byte;
      const patch = patches.find(({ start, redo }) => index >= start && index < start + redo.length);
      if (!patch) continue;
      knownByteCount++;
      logged[byte] = patch.redo[index - patch.start];
      if (logged[byte] !== stored[index]) lsn = Math.max(lsn, patch.entry.lsn);
    }
    return lsn === 0 ? [] : { field, lsn, logged: knownByteCount === 8 ? readFileTime(toDataView(logged), 0) : null };
  });
}

/** The replay of a deleted file whose record has been reused. */
export interface OverwrittenRecordReplay extends Replay {
  readonly record: number;
  readonly sequence: number;
  readonly directory: boolean;
}

/**
 * Replays each earlier use of a reused record forward to its deallocation, since no stored record remains to undo from.
 */
export function replayOverwrittenRecords(log: LogFile, mft: MftTable): OverwrittenRecordReplay[] {
  const replays: OverwrittenRecordReplay[] = [];
  for (const [record, updates] of log.updates) {
    if (mft.kind[record] !== RecordKind.File) continue;
    let from = 0;
    for (const [index, { entry }] of updates.entries()) {
      if (getRedoOperation(entry) !== LogOperation.DeallocateFileRecordSegment) continue;
      const replay = replayForward(log, mft, record, updates.slice(from, index + 1));
      if (replay && !mft.matchesFileReference(record, replay.sequence) && entry.lsn < mft.lsn[record])
        replays.push(replay);
      from = index + 1;
    }
  }
  return replays;
}

function replayForward(log: LogFile, mft: MftTable, record: number, recordUpdates: readonly RecordUpdate[]) {
  const { journal } = log;
  const rows = recordUpdates
    .flatMap(({ transaction }) => transaction.journalRows)
    .filter((row) => journal.record[row] === record);
  const [image] = recordUpdates
    .filter(({ entry }) => getRedoOperation(entry) === LogOperation.InitializeFileRecordSegment)
    .flatMap(parseInitialImage);
  const sequence = image?.sequence ?? journal.sequence[rows[0]];
  if (sequence === undefined) return undefined;
  const state = new Uint8Array(StandardInformation.V3End);
  const view = toDataView(state);
  // An update omits unchanged bytes, so only the initial image or earlier updates can supply them.
  const known = new Uint8Array(COMPARED_TIME_BYTES).fill(image ? 1 : 0);
  if (image) state.set(image.redo);
  const initial = image ? { lsn: image.entry.lsn, offset: image.entry.offset, times: readTimes(view, 0) } : null;
  const updates: Replay['updates'] = [];
  for (const { entry, transaction } of recordUpdates) {
    const targetsStandardInformation = getAttributeOffset(entry) === mft.siOffset[record] - AttributeHeader.ResidentEnd;
    if (
      getRedoOperation(entry) !== LogOperation.UpdateResidentValue ||
      !targetsStandardInformation ||
      transaction.rolledBack
    )
      continue;
    const start = getChangeOffset(entry) - AttributeHeader.ResidentEnd;
    const [redo, undo] = [getRedoData(entry), getUndoData(entry)];
    if (!redo || !undo || start < 0 || start >= state.length) continue;
    state.set(undo.subarray(0, state.length - start), start);
    known.fill(1, start, start + undo.length);
    const before = readTimes(view, StandardInformation.Times);
    state.set(redo.subarray(0, state.length - start), start);
    if (known.includes(0) || start >= COMPARED_TIME_BYTES) continue;
    const embedded = findEmbeddedUsnRecord(log, transaction, record);
    updates.push({
      lsn: entry.lsn,
      offset: entry.offset,
      before,
      after: readTimes(view, StandardInformation.Times),
      finished: transaction.finished,
      unbroken: false,
      followsWrite: false,
      renames: ((embedded?.reasons ?? UsnReason.RenameNewName) & UsnReason.RenameNewName) !== 0,
      usn: readUint64(view, StandardInformation.Usn),
      embedded,
    });
  }
  const directory = (journal.attributes[rows[0]] & FileAttribute.Directory) !== 0;
  return { record, sequence, directory, initial, updates, unlogged: [] };
}
