import { FIELDS } from '../core/filetime.ts';
import { memoizeByKey } from '../core/maps.ts';
import { Namespace } from '../ntfs/mft/file-record.ts';
import type { MftTable } from '../ntfs/mft/mft-table.ts';
import { RecordExtras } from '../ntfs/mft/record-extras.ts';
import {
  COMMA,
  CSV_ESCAPER,
  ENDING_HEADINGS,
  formatHeader,
  formatTimeCell,
  LOCATION_COLUMNS,
  VERDICT_COLUMNS,
  writeCells,
  writeLineEnding,
} from './csv.ts';
import type { ExportEntry, ExportFormat } from './entry.ts';
import type { LineBuffer } from './line-buffer.ts';
import { formatParentPath, getExtension, MFTECMD_COLUMNS, type MftecmdLine, TIME_HEADINGS } from './mftecmd-columns.ts';

const UNSTOMP_COLUMNS = { ...LOCATION_COLUMNS, ...VERDICT_COLUMNS };
const [MFTECMD_CELLS, UNSTOMP_CELLS] = [Object.values(MFTECMD_COLUMNS), Object.values(UNSTOMP_COLUMNS)];

/** MFTECmd's $MFT listing, with one row per long name and named stream, followed by Unstomp's columns. */
export function createMftecmdFormat(): ExportFormat {
  const getOrCreateExtras = memoizeByKey((mft: MftTable) => new RecordExtras(mft));
  let line = {} as MftecmdLine;
  let currentExtras: RecordExtras | undefined;

  function getExtras(mft: MftTable): RecordExtras {
    if (currentExtras?.mft === mft) return currentExtras;
    currentExtras = getOrCreateExtras(mft);
    line = {} as MftecmdLine; // Releases the previous volume's columns.
    return currentExtras;
  }

  return {
    header: formatHeader(...Object.keys({ ...MFTECMD_COLUMNS, ...UNSTOMP_COLUMNS }), ...ENDING_HEADINGS),
    needsColumns: true,
    visit: (record, view, start, attribute, mft) => getExtras(mft).visit(record, view, start, attribute),
    write(out, entry) {
      if (!entry.judged) return writeOverwrittenRecord(out, entry);
      const { paths, volume } = entry.judged;
      const extras = getExtras(volume.mft);
      line.paths = paths;
      fillLine(line, entry, extras);
      writeFile(out, line);
    },
  };
}

function fillLine(line: MftecmdLine, entry: ExportEntry, extras: RecordExtras): void {
  const { mft } = extras;
  const { record } = entry;
  line.entry = entry;
  line.mft = mft;
  line.hasContent = extras.hasContent[record] === 1 || mft.size[record] > 0;
  line.extras = extras.get(record);
  line.loggedStream = extras.getLoggedUtilityStreamName(record);
  line.longNameCount = 0;
  for (let name = mft.firstName[record]; name !== 0; name = mft.names.getNextRow(name)) {
    if (isListed(mft, record, name)) line.longNameCount++;
  }
}

/** An 8.3 name is listed only if the file has no other name. */
function isListed({ names, longName }: MftTable, record: number, name: number): boolean {
  return names.namespace[name] !== Namespace.Dos || name === longName[record];
}

function writeFile(out: LineBuffer, line: MftecmdLine): void {
  const { mft, entry, extras } = line;
  // MFTECmd omits a record without a name, but every finding needs a row.
  if (line.longNameCount === 0 && entry.finding) writeLine(out, line, 0, undefined);
  for (let name = mft.firstName[entry.record]; name !== 0; name = mft.names.getNextRow(name)) {
    if (!isListed(mft, entry.record, name)) continue;
    writeLine(out, line, name, undefined);
    if (extras) for (const stream of extras.streams.values()) writeLine(out, line, name, stream);
  }
}

function writeLine(out: LineBuffer, line: MftecmdLine, name: number, stream: MftecmdLine['stream']): void {
  line.name = name;
  line.stream = stream;
  writeCells(out, MFTECMD_CELLS, line);
  writeCells(out, UNSTOMP_CELLS, line.entry);
  writeLineEnding(out, line.entry);
}

/** Writes a finding whose record was reused by another file, using only the values in its leaf. */
function writeOverwrittenRecord(out: LineBuffer, entry: ExportEntry): void {
  const { path = '', si, fn } = entry.finding ?? {};
  const separatorIndex = path.lastIndexOf('\\');
  const times = FIELDS.flatMap((field) => [si?.[field], fn?.[field] === si?.[field] ? '' : fn?.[field]]);
  const cells: Record<string, string> = {
    EntryNumber: String(entry.record),
    SequenceNumber: String(entry.sequence),
    InUse: 'False',
    ParentPath: separatorIndex < 0 ? '' : formatParentPath(path.slice(0, separatorIndex)),
    FileName: path.slice(separatorIndex + 1),
    Extension: entry.directory ? '' : getExtension(path.slice(separatorIndex + 1)),
    IsDirectory: entry.directory ? 'True' : 'False',
    ...Object.fromEntries(TIME_HEADINGS.map((heading, index) => [heading, formatTimeCell(times[index])])),
  };
  for (const heading of Object.keys(MFTECMD_COLUMNS).join().split(',')) {
    CSV_ESCAPER.writeText(out, cells[heading] ?? '');
    out.writeByte(COMMA);
  }
  writeCells(out, UNSTOMP_CELLS, entry);
  writeLineEnding(out, entry);
}
