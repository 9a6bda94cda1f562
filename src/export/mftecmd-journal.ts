import type { QueryScope } from '../case/query/scope.ts';
import { createSelection } from '../case/query/timeline/timeline.ts';
import { UsnFeed } from '../case/query/timeline/usn-feed.ts';
import { UsnPathResolver } from '../ntfs/usn/usn-path-resolver.ts';
import type { UsnTable } from '../ntfs/usn/usn-table.ts';
import { type Columns, CSV_ESCAPER, formatHeader, writeCells } from './csv.ts';
import type { ChunkedOutput } from './line-buffer.ts';
import { TimeSeparator } from './line-buffer.ts';
import { createFlagsFormatter, formatParentPath, getExtension, SHARED_ATTRIBUTES } from './mftecmd-columns.ts';
import { CachedText } from './text-escaper.ts';

interface JournalLine {
  readonly journal: UsnTable;
  readonly paths: UsnPathResolver;
  readonly sourceFile: string;
  row: number;
  name: string;
}

const formatReasons = createFlagsFormatter(
  {
    ...[
      'DataOverwrite',
      'DataExtend',
      'DataTruncation',
      '',
      'NamedDataOverwrite',
      'NamedDataExtend',
      'NamedDataTruncation',
      '',
      ...`FileCreate FileDelete EaChange SecurityChange RenameOldName RenameNewName IndexableChange BasicInfoChange
      HardLinkChange CompressionChange EncryptionChange ObjectIdChange ReparsePointChange StreamChange TransactedChange
      IntegrityChange`.split(/\s+/),
    ],
    31: 'Close',
  },
  '0',
);
const formatAttributes = createFlagsFormatter(
  { ...`${SHARED_ATTRIBUTES} HasEa`.split(/\s+/), 28: 'IsDirectory', 29: 'IsIndexView' },
  '0',
);

const SOURCE_FILE = new CachedText();

const COLUMNS: Columns<JournalLine> = {
  Name: (out, { name }) => CSV_ESCAPER.writeText(out, name),
  Extension: (out, { name }) => CSV_ESCAPER.writeText(out, getExtension(name)),
  EntryNumber: (out, { journal, row }) => out.writeInteger(journal.record[row]),
  SequenceNumber: (out, { journal, row }) => out.writeInteger(journal.sequence[row]),
  ParentEntryNumber: (out, { journal, row }) => out.writeInteger(journal.parent[row]),
  ParentSequenceNumber: (out, { journal, row }) => out.writeInteger(journal.parentSequence[row]),
  UpdateSequenceNumber: (out, { journal, row }) => out.writeInteger(journal.usn[row]),
  UpdateTimestamp: (out, { journal, row }) => out.writeTime(journal.time, row, TimeSeparator.Space),
  UpdateReasons: (out, { journal, row }) => out.writeLiteral(formatReasons(journal.reasons[row])),
  FileAttributes: (out, { journal, row }) => out.writeLiteral(formatAttributes(journal.attributes[row] | 0)),
  OffsetToData: (out, { journal, row }) => out.writeInteger(journal.getFileOffset(row)),
  SourceFile: (out, { sourceFile }) => CSV_ESCAPER.writeCachedText(out, SOURCE_FILE, sourceFile),
};
const CELLS = Object.values(COLUMNS);

/** Writes MFTECmd's $J listing in journal order. Returns the row count. */
export async function writeJournal(
  output: ChunkedOutput,
  evidence: string,
  scope: QueryScope,
  path?: string,
): Promise<number> {
  const { buffer: out } = output;
  let rowCount = 0;
  out.writeText(formatHeader(...Object.keys(COLUMNS), 'ParentPath'));
  for (const judged of scope.volumes) {
    const { journal, mft, name } = judged.volume;
    if (!journal) continue;
    const isSelected = new Uint8Array(journal.count);
    new UsnFeed(judged, journal, 'usn').select(createSelection(judged, scope, path), (_, row) => {
      isSelected[row] = 1;
    });
    const sourceFile = `${evidence}\\${name}\\$Extend\\$J`;
    const line: JournalLine = {
      journal,
      paths: UsnPathResolver.getInstance(journal, mft),
      sourceFile,
      row: -1,
      name: '',
    };
    for (let row = 0; row < journal.count; row++) {
      if (!isSelected[row]) continue;
      if (journal.name[row] !== journal.name[line.row]) line.name = journal.getName(row);
      line.row = row;
      writeCells(out, CELLS, line);
      CSV_ESCAPER.writeText(out, formatParentPath(line.paths.getDirectoryPath(row)));
      out.writeAscii('\r\n');
      rowCount++;
      if (out.isFull && !(await output.sendChunk())) return rowCount;
    }
  }
  return rowCount;
}
