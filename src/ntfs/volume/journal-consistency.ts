import { UnstompError } from '../../core/errors.ts';
import type { LogFile } from '../logfile/log-file.ts';
import { type MftTable, RecordKind } from '../mft/mft-table.ts';
import type { UsnTable } from '../usn/usn-table.ts';
import type { Diagnostic } from './volume.ts';

/** The result of comparing a journal with the last USN or LSN stored in each $MFT record. */
export interface JournalConsistency {
  /** True if mismatches outnumber matches, so the journal and the $MFT come from different volumes. */
  readonly isForeign: boolean;
  /**
   * Records whose last USN or LSN resolves to a journal record for the same file; `mismatchCount` counts the others.
   */
  readonly matchCount: number;
  readonly mismatchCount: number;
  /** Records modified after the journal was copied. */
  readonly aheadRecordCount: number;
  /** Records that the journal shows were modified after the $MFT was copied. */
  readonly behindRecordCount: number;
}

export interface CheckedJournal<T> {
  readonly value: T;
  readonly consistency: JournalConsistency;
}

/**
 * Throws if `consistency.isForeign`. Appends to `diagnostics` if the journal and the $MFT were copied at different
 * times.
 */
export function acceptJournal<T>(
  source: string,
  value: T,
  consistency: JournalConsistency,
  diagnostics: Diagnostic[],
): CheckedJournal<T> {
  const { isForeign, aheadRecordCount, behindRecordCount } = consistency;
  if (isForeign)
    throw new UnstompError('foreign', `${source} comes from another volume than the $MFT, and was not used`);
  if (aheadRecordCount > 0) {
    const text = `${source} was copied before the $MFT: ${aheadRecordCount} records changed after it ends`;
    diagnostics.push({ kind: 'skewed', source, text });
  }
  if (behindRecordCount > 0) {
    const text = `${source} was copied after the $MFT: ${behindRecordCount} records changed later, and are judged as stored`;
    diagnostics.push({ kind: 'skewed', source, text });
  }
  return { value, consistency };
}

/** Enough samples to detect a journal of another volume, whatever the journal's size. */
const MAX_SAMPLED_NAME_COUNT = 200;

export function checkUsnConsistency(mft: MftTable, journal: UsnTable): JournalConsistency {
  let matchCount = 0;
  let mismatchCount = 0;
  let aheadRecordCount = 0;
  const behindRecords = new Set<number>();
  for (let record = 0; record < mft.count; record++) {
    const usn = mft.usn[record];
    if (mft.kind[record] !== RecordKind.File || usn === 0 || usn < journal.usn[0]) continue;
    const score = usn >= journal.nextUsn ? undefined : scoreLastUsn(mft, journal, record);
    if (score === undefined) aheadRecordCount++;
    else if (score > 0) matchCount++;
    else if (score < 0) mismatchCount++;
  }
  for (let row = 0; row < journal.count; row++) {
    const record = journal.record[row];
    const isLater = mft.usn[record] > 0 && journal.usn[row] > mft.usn[record];
    if (isLater && mft.isInUse(record) && mft.matchesFileReference(record, journal.sequence[row]))
      behindRecords.add(record);
  }
  const isForeign = (matchCount - mismatchCount || scoreNames(mft, journal)) < 0;
  return {
    isForeign,
    matchCount,
    mismatchCount,
    aheadRecordCount,
    behindRecordCount: behindRecords.size,
  };
}

export function checkLogConsistency(mft: MftTable, log: LogFile): JournalConsistency {
  const { records } = log.parsed;
  const firstLsn = records[0].lsn;
  const lastLsn = records[records.length - 1].lsn;
  let matchCount = 0;
  let mismatchCount = 0;
  let aheadRecordCount = 0;
  for (let record = 0; record < mft.count; record++) {
    const lsn = mft.lsn[record];
    if (mft.kind[record] !== RecordKind.File || lsn < firstLsn) continue;
    const isMatch = log.targetsRecord(lsn, record);
    if (isMatch) matchCount++;
    else if (isMatch === false) mismatchCount++;
    else if (lsn > lastLsn) aheadRecordCount++;
  }
  const isBehind = ([record, updates]: [number, { entry: { lsn: number } }[]]) =>
    mft.kind[record] === RecordKind.File && updates[updates.length - 1].entry.lsn > mft.lsn[record];
  return {
    isForeign: matchCount < mismatchCount,
    matchCount,
    mismatchCount,
    aheadRecordCount,
    behindRecordCount: [...log.updates].filter(isBehind).length,
  };
}

/** Returns 1 if the last USN of `record` resolves to that record, 0 if it falls in a gap, and -1 otherwise. */
function scoreLastUsn(mft: MftTable, journal: UsnTable, record: number): number {
  const row = journal.findRowAtOrAfter(mft.usn[record]);
  if (journal.usn[row] === mft.usn[record]) return journal.record[row] === record ? 1 : -1;
  return journal.findSegmentStart(row) === row ? 0 : -1;
}

/**
 * Fallback when the stored USNs are inconclusive. Returns matching minus mismatching file names among the newest rows.
 */
function scoreNames(mft: MftTable, journal: UsnTable): number {
  const seen = new Set<number>();
  let score = 0;
  for (let row = journal.count - 1; row >= 0 && seen.size < MAX_SAMPLED_NAME_COUNT; row--) {
    const record = journal.record[row];
    if (seen.has(record) || !mft.matchesFileReference(record, journal.sequence[row])) continue;
    seen.add(record);
    score += mft.getNameRows(record).some((name) => mft.names.getText(name) === journal.getName(row)) ? 1 : -1;
  }
  return score;
}
