import { escapeUnsafeCharacters } from '../core/text.ts';
import type { TimeColumn, TimesColumns } from '../ntfs/columns.ts';
import type { ExportFormat } from './entry.ts';
import { type ExportEntry, formatValueChange, parseTimeColumn } from './entry.ts';
import { getUnixSeconds, type LineBuffer, packLiteral } from './line-buffer.ts';
import { TextEscaper } from './text-escaper.ts';

/**
 * mactime splits on `|` and then decodes `%XX`. A decoded newline would break its output, so controls use `<U+XXXX>`.
 */
const NAME_ESCAPER = new TextEscaper((text) =>
  escapeUnsafeCharacters(text).replace(/[|%]/g, encodeURIComponent).replaceAll('\\', '/'),
);

const PIPE = 0x7c;
const DIRECTORY_MODE = packLiteral('|d/drwxrwxrwx|0|0|');
const FILE_MODE = packLiteral('|r/rrwxrwxrwx|0|0|');

/** The buffer range of `0|path` in the current file's first line, which its other lines copy. */
const linePrefix = { start: 0, length: 0 };

/** MD5|name|inode|mode|UID|GID|size|accessed|modified|changed|created, as The Sleuth Kit 3 defines it. */
export const bodyfileFormat: ExportFormat = {
  needsColumns: true,
  write(out, entry) {
    const { si, fn, finding } = entry;
    linePrefix.length = 0;
    if (si) writeLine(out, entry, '', si, entry.siRow);
    if (fn) writeLine(out, entry, ' ($FILE_NAME)', fn, entry.fnRow);
    if (!si) writeLine(out, entry, '', {}, 0);
    for (const { field, original, at, estimated } of finding?.changes ?? []) {
      const originalSuffix = ` (original ${field})${estimated ? ' (estimated)' : ''}`;
      if (original) writeLine(out, entry, originalSuffix, { [field]: parseTimeColumn(original) }, 0);
      if (at) writeLine(out, entry, ` (${field} rewritten)`, { changed: parseTimeColumn(at) }, 0);
    }
    if (!finding) return;
    for (const write of entry.timestampWrites) {
      if (write.at)
        writeLine(
          out,
          entry,
          ` (${write.field} set ${formatValueChange(write)})`,
          { changed: parseTimeColumn(write.at) },
          0,
        );
    }
  },
};

function writeLine(
  out: LineBuffer,
  entry: ExportEntry,
  suffix: string,
  times: Partial<TimesColumns>,
  row: number,
): void {
  if (linePrefix.length > 0) out.writeBytes(out.view, linePrefix.start, linePrefix.length);
  else {
    linePrefix.start = out.length;
    out.writeAscii('0|');
    entry.writePath(out, NAME_ESCAPER, entry.pathPrefix);
    linePrefix.length = out.length - linePrefix.start;
  }
  out.writeAscii(suffix);
  if (entry.deleted) out.writeAscii(' (deleted)');
  if (entry.finding) out.writeAscii(` [unstomp: ${entry.verdict}]`);
  out.writeByte(PIPE);
  out.writeInteger(entry.record);
  out.writeLiteral(entry.directory ? DIRECTORY_MODE : FILE_MODE);
  out.writeInteger(entry.size ?? 0);
  writeTime(out, times.accessed, row);
  writeTime(out, times.modified, row);
  writeTime(out, times.changed, row);
  writeTime(out, times.created, row);
  out.writeAscii('\n');
}

/** Writes 0, which means "no time", if `column` is undefined or the time is before 1970. */
function writeTime(out: LineBuffer, column: TimeColumn | undefined, row: number): void {
  out.writeByte(PIPE);
  out.writeInteger(column ? Math.max(0, getUnixSeconds(column, row)) : 0);
}
