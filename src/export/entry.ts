import { createRow, type Row } from '../case/query/row.ts';
import type { LogEntry, VerdictBody } from '../case/schema/bodies.ts';
import type { Serialized } from '../case/schema/json.ts';
import { FIELDS, parseTime } from '../core/filetime.ts';
import { type JudgedVolume, OUTCOMES } from '../engine/judged-volume.ts';
import type { ReportedWrite, Verdict } from '../engine/rules/judgement.ts';
import { TimeColumn, TimesColumns } from '../ntfs/columns.ts';
import { SystemRecord } from '../ntfs/mft/file-record.ts';
import type { AttributeVisitor } from '../ntfs/mft/mft-parser.ts';
import { type LineBuffer, packLiteral } from './line-buffer.ts';
import type { TextEscaper } from './text-escaper.ts';

const CLEAN = packLiteral('clean');
const REASONS = OUTCOMES.map(packLiteral);

/**
 * The file being exported: a finding, filled from its leaf, or a clean record, which points into the $MFT columns. One
 * instance is reused for all rows, to avoid allocation.
 */
export class ExportEntry {
  /** `leaf` and `finding` are null for a clean record. */
  leaf: LogEntry<VerdictBody> | null = null;
  finding: Row | null = null;
  /** Can be undefined for a finding, and always is if the finding's record was reused by another file. */
  judged: JudgedVolume | undefined;
  evidence = '';
  volume = '';
  /** Identifies the host and volume in formats that have no column for them. */
  pathPrefix = '';
  record = 0;
  sequence = 0;
  deleted = false;
  directory = false;
  verdict: Verdict = 'clean';
  verdictLiteral = CLEAN;
  reasonLiteral = CLEAN;
  /** For a finding, `si` and `fn` are null until `parseFindingTimes`. `finding` has the times as text. */
  si: TimesColumns | null = null;
  siRow = 0;
  fn: TimesColumns | null = null;
  fnRow = 0;
  readonly #leafTimes = new TimesColumns(2);

  /** Null if neither the $MFT columns nor the leaf has the size. */
  get size(): number | null {
    return this.judged?.volume.mft.size[this.record] ?? this.leaf?.body.file.size ?? null;
  }

  /** The finding's timestamp writes, oldest first. Empty for a leaf of rules version 1. */
  get timestampWrites(): readonly Serialized<ReportedWrite>[] {
    return this.finding?.acts ?? [];
  }

  setFinding(leaf: LogEntry<VerdictBody>, judged: JudgedVolume | undefined): void {
    const row = createRow(leaf);
    this.leaf = leaf;
    this.judged = judged?.volume.mft.sequence[row.record] === row.sequence ? judged : undefined;
    this.finding = row;
    this.evidence = leaf.body.evidence;
    this.volume = row.volume;
    this.record = row.record;
    this.sequence = row.sequence;
    this.deleted = row.deleted;
    this.directory = row.directory;
    this.verdict = row.verdict;
    this.verdictLiteral = packLiteral(row.verdict);
    this.reasonLiteral = packLiteral(row.reason);
    this.si = null;
    this.fn = null;
  }

  /** Fills `si` and `fn` from the finding's leaf, for a format that computes with timestamps. */
  parseFindingTimes(): void {
    this.siRow = 0;
    this.fnRow = 1;
    this.si = this.#parseTimes(this.finding?.si, this.siRow);
    this.fn = this.#parseTimes(this.finding?.fn, this.fnRow);
  }

  #parseTimes(times: Row['si'] | undefined, row: number): TimesColumns | null {
    if (!times) return null;
    for (const field of FIELDS) setTime(this.#leafTimes[field], row, times[field]);
    return this.#leafTimes;
  }

  setClean(judged: JudgedVolume, record: number): void {
    const { mft } = judged.volume;
    this.leaf = null;
    this.finding = null;
    this.record = record;
    this.sequence = mft.sequence[record];
    this.deleted = !mft.isInUse(record);
    this.directory = mft.isDirectory(record);
    this.verdict = 'clean';
    this.verdictLiteral = CLEAN;
    this.reasonLiteral = REASONS[judged.outcomes[record]];
    this.si = mft.si;
    this.siRow = record;
    const name = mft.longName[record];
    this.fnRow = mft.names.getTimeRow(name);
    this.fn = name === 0 ? null : mft.names.getTimeColumns(name);
  }

  writePath(out: LineBuffer, escaper: TextEscaper, prefix = ''): void {
    const { judged } = this;
    if (this.finding || !judged || !this.fn || this.record === SystemRecord.Root) {
      escaper.writeText(out, prefix + (this.finding?.path ?? judged?.paths.getPath(this.record)));
      return;
    }
    const { mft } = judged.volume;
    escaper.writePath(out, prefix, mft, judged.paths, mft.longName[this.record]);
  }
}

/** Returns a column with the ISO 8601 `time` in row 0. */
export function parseTimeColumn(time: string): TimeColumn {
  const column = new TimeColumn(1);
  setTime(column, 0, time);
  return column;
}

function setTime({ words }: TimeColumn, row: number, time: string): void {
  const ticks = parseTime(time) ?? 0n;
  words[2 * row] = Number(BigInt.asUintN(32, ticks));
  words[2 * row + 1] = Number(ticks >> 32n);
}

/** Returns `from X to Y`, with `unknown` for a missing value. */
export function formatValueChange({ before, after }: Serialized<ReportedWrite>): string {
  return `from ${before ?? 'unknown'} to ${after ?? 'unknown'}`;
}

export interface ExportFormat {
  readonly header?: string;
  /** True if a finding's rows need the $MFT columns and its timestamps as ticks, in addition to its leaf. */
  readonly needsColumns?: boolean;
  /** Called during $MFT parsing, to collect attribute data that the columns omit. */
  readonly visit?: AttributeVisitor;
  /** Writes all rows of `entry`. */
  write(out: LineBuffer, entry: ExportEntry): void;
}
