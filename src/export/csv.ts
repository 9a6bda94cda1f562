import { stringify } from 'csv-stringify/sync';
import type { Row } from '../case/query/row.ts';
import { FIELDS } from '../core/filetime.ts';
import { escapeCharacter, escapeUnsafeCharacters } from '../core/text.ts';
import type { JudgedField } from '../engine/rules/judgement.ts';
import { type ExportEntry, type ExportFormat, formatValueChange } from './entry.ts';
import { type LineBuffer, packLiteral, TimeSeparator } from './line-buffer.ts';
import { CachedText, TextEscaper } from './text-escaper.ts';

/** In locales whose list separator is a semicolon, Excel starts a cell there, even inside quotes. */
const FORMULA_AFTER_SEMICOLON = /;(?=[\s"]*[=+\-@])/g;

const [TRUE, FALSE] = [packLiteral('True'), packLiteral('False')];
const [EVIDENCE, VOLUME] = [new CachedText(), new CachedText()];
export const COMMA = 0x2c;

export const CSV_ESCAPER = new TextEscaper((text) =>
  stringify([[escapeUnsafeCharacters(text).replace(FORMULA_AFTER_SEMICOLON, escapeCharacter)]], {
    escape_formulas: true,
    eof: false,
  }),
);

/**
 * Maps each heading to its cell writer. Adjacent columns that are faster to write together share a comma-joined key.
 */
export type Columns<Subject> = Readonly<Record<string, (out: LineBuffer, subject: Subject) => void>>;

/** Without the byte order mark, Excel reads UTF-8 as the local code page. */
export function formatHeader(...headings: string[]): string {
  return `\ufeff${headings.join(',')}\r\n`;
}

export function writeCells<Subject>(out: LineBuffer, cells: Columns<Subject>[string][], subject: Subject): void {
  for (let column = 0; column < cells.length; column++) {
    cells[column](out, subject);
    out.bytes[out.length++] = COMMA;
  }
}

export function writeBoolean(out: LineBuffer, value: boolean): void {
  out.writeLiteral(value ? TRUE : FALSE);
}

export const LOCATION_COLUMNS: Columns<ExportEntry> = {
  Evidence: (out, { evidence }) => CSV_ESCAPER.writeCachedText(out, EVIDENCE, evidence),
  Volume: (out, { volume }) => CSV_ESCAPER.writeCachedText(out, VOLUME, volume),
};

export const VERDICT_COLUMNS: Columns<ExportEntry> = {
  Verdict: (out, { verdictLiteral }) => out.writeLiteral(verdictLiteral),
  Reason: (out, { reasonLiteral }) => out.writeLiteral(reasonLiteral),
};

export const formatTimeCell = (time: string | null | undefined) => time?.replace('T', ' ').slice(0, -1) ?? '';
const createOriginalTimeCell = (name: JudgedField) => (row: Row) =>
  formatTimeCell(row.changes.find(({ field }) => field === name)?.original);

/** The columns before `Size`. Empty for a clean record. */
const FINDING_COLUMNS: Readonly<Record<string, (row: Row) => string>> = {
  ForgedFields: ({ changes }) => changes.map(({ field }) => field).join('|'),
  OriginalCreated: createOriginalTimeCell('created'),
  OriginalModified: createOriginalTimeCell('modified'),
  OriginalChanged: createOriginalTimeCell('changed'),
  RewrittenAt: ({ changes }) => formatTimeCell(changes.find(({ at }) => at)?.at),
  Methods: ({ methods = [] }) => methods.map(({ name }) => name).join('|'),
  Donors: ({ donors = [] }) => donors.map(({ path }) => path).join('|'),
  Summary: ({ summary = '' }) => summary,
  Leaf: ({ leaf }) => String(leaf),
};

/** The columns after `Size`. Empty for a clean record. New columns are appended, so that positions stay stable. */
const TRAILING_COLUMNS: Readonly<Record<string, (entry: ExportEntry) => string>> = {
  Group: ({ finding }) => finding?.group ?? '',
  Acts: ({ timestampWrites }) =>
    timestampWrites.map((write) => `${write.field} ${formatValueChange(write)} at ${write.at ?? 'unknown'}`).join('|'),
  EstimatedFields: ({ finding }) =>
    (finding?.changes ?? []).flatMap(({ field, estimated }) => (estimated ? field : [])).join('|'),
};

export const ENDING_HEADINGS = [...Object.keys(FINDING_COLUMNS), 'Size', ...Object.keys(TRAILING_COLUMNS)];
const EMPTY_FINDING_CELLS = packLiteral(','.repeat(Object.keys(FINDING_COLUMNS).length));
const EMPTY_TRAILING_CELLS = packLiteral(`${','.repeat(Object.keys(TRAILING_COLUMNS).length)}\r\n`);

export function writeLineEnding(out: LineBuffer, entry: ExportEntry): void {
  const { finding, size } = entry;
  if (!finding) {
    out.writeLiteral(EMPTY_FINDING_CELLS);
    out.writeInteger(size ?? 0);
    out.writeLiteral(EMPTY_TRAILING_CELLS);
    return;
  }
  for (const formatCell of Object.values(FINDING_COLUMNS)) {
    CSV_ESCAPER.writeText(out, formatCell(finding));
    out.writeByte(COMMA);
  }
  if (size !== null) out.writeInteger(size);
  for (const formatCell of Object.values(TRAILING_COLUMNS)) {
    out.writeByte(COMMA);
    CSV_ESCAPER.writeText(out, formatCell(entry));
  }
  out.writeAscii('\r\n');
}

/** Pairs each $SI column with its $FN column. */
const TIME_COLUMNS = FIELDS.map((field, index): Columns<ExportEntry> => {
  const name = field[0].toUpperCase() + field.slice(1);
  return {
    [`Si${name}`]: (out, { finding, si, siRow }) => {
      if (finding?.si) out.writeTimeText(finding.si[field], TimeSeparator.Space);
      else if (si) out.writeTime(si.all[index], siRow, TimeSeparator.Space);
    },
    [`Fn${name}`]: (out, { finding, fn, fnRow }) => {
      if (finding?.fn) out.writeTimeText(finding.fn[field], TimeSeparator.Space);
      else if (fn) out.writeTime(fn.all[index], fnRow, TimeSeparator.Space);
    },
  };
});

const COLUMNS: Columns<ExportEntry> = {
  ...LOCATION_COLUMNS,
  Record: (out, { record }) => out.writeInteger(record),
  Sequence: (out, { sequence }) => out.writeInteger(sequence),
  Path: (out, entry) => entry.writePath(out, CSV_ESCAPER),
  ...VERDICT_COLUMNS,
  Deleted: (out, { deleted }) => writeBoolean(out, deleted),
  Directory: (out, { directory }) => writeBoolean(out, directory),
  ...Object.assign({}, ...TIME_COLUMNS),
};
const CELLS = Object.values(COLUMNS);

export const csvFormat: ExportFormat = {
  header: formatHeader(...Object.keys(COLUMNS), ...ENDING_HEADINGS),
  write(out, entry) {
    writeCells(out, CELLS, entry);
    writeLineEnding(out, entry);
  },
};
