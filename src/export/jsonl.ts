import { createRow } from '../case/query/row.ts';
import { FIELDS } from '../core/filetime.ts';
import { stringifySafely } from '../core/text.ts';
import type { TimesColumns } from '../ntfs/columns.ts';
import type { ExportFormat } from './entry.ts';
import { type LineBuffer, packLiteral, TimeSeparator } from './line-buffer.ts';
import { CachedText, TextEscaper } from './text-escaper.ts';

/** Escapes the content of a JSON string, without the quotes. */
export const JSON_ESCAPER = new TextEscaper((text) => stringifySafely(text).slice(1, -1));

const RECORD = packLiteral('{"record":');
const SEQUENCE = packLiteral(',"sequence":');
const PATH = packLiteral(',"path":"');
const VERDICT = packLiteral('","verdict":"');
const REASON = packLiteral('","reason":"');
const NO_LEAF = packLiteral('","leaf":null');
const [SI, FN] = [packLiteral(',"si":'), packLiteral(',"fn":')];
const TIMES = FIELDS.map((field, index) => packLiteral(`${index === 0 ? '{' : 'Z",'}"${field}":"`));
const NO_CHANGES = packLiteral(',"changes":[]');
const EVIDENCE = packLiteral(',"evidence":"');
const VOLUME = packLiteral(',"volume":"');
const DELETED = [false, true].map((value) => packLiteral(`","deleted":${value}`));
const DIRECTORY = [false, true].map((value) => packLiteral(`,"directory":${value}`));

/** Writes one `Row` per line. `withEvidence` adds the `evidence` field. */
export function createJsonlFormat(withEvidence: boolean): ExportFormat {
  const [evidence, volume] = [new CachedText(), new CachedText()];
  return {
    write(out, entry) {
      if (entry.leaf) {
        out.writeText(`${stringifySafely(createRow(entry.leaf, withEvidence))}\n`);
        return;
      }
      out.writeLiteral(RECORD);
      out.writeInteger(entry.record);
      out.writeLiteral(SEQUENCE);
      out.writeInteger(entry.sequence);
      out.writeLiteral(PATH);
      entry.writePath(out, JSON_ESCAPER);
      out.writeLiteral(VERDICT);
      out.writeLiteral(entry.verdictLiteral);
      out.writeLiteral(REASON);
      out.writeLiteral(entry.reasonLiteral);
      out.writeLiteral(NO_LEAF);
      out.writeLiteral(SI);
      writeTimes(out, entry.si, entry.siRow);
      out.writeLiteral(FN);
      writeTimes(out, entry.fn, entry.fnRow);
      out.writeLiteral(NO_CHANGES);
      if (withEvidence) {
        out.writeLiteral(EVIDENCE);
        JSON_ESCAPER.writeCachedText(out, evidence, entry.evidence);
        out.writeAscii('"');
      }
      out.writeLiteral(VOLUME);
      JSON_ESCAPER.writeCachedText(out, volume, entry.volume);
      out.writeLiteral(DELETED[Number(entry.deleted)]);
      out.writeLiteral(DIRECTORY[Number(entry.directory)]);
      out.writeAscii('}\n');
    },
  };
}

function writeTimes(out: LineBuffer, times: TimesColumns | null, row: number): void {
  for (let field = 0; times && field < FIELDS.length; field++) {
    out.writeLiteral(TIMES[field]);
    out.writeTime(times.all[field], row, TimeSeparator.T);
  }
  out.writeAscii(times ? 'Z"}' : 'null');
}
