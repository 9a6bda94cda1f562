import { SECOND } from '../core/filetime.ts';
import type { TimeColumn } from '../ntfs/columns.ts';
import type { MftTable } from '../ntfs/mft/mft-table.ts';
import { ORPHAN_ROOT, type PathResolver } from '../ntfs/mft/path-resolver.ts';
import type { AlternateDataStream, ExtraAttributes } from '../ntfs/mft/record-extras.ts';
import { NAME_HEADER_BYTES } from '../ntfs/name-pool.ts';
import { COMMA, type Columns, CSV_ESCAPER, writeBoolean } from './csv.ts';
import type { ExportEntry } from './entry.ts';
import { type LineBuffer, type Literal, packLiteral, TimeSeparator } from './line-buffer.ts';
import { CachedText } from './text-escaper.ts';

/** Attribute names by bit index, for the bits that MFTECmd's $MFT and $J outputs name alike. */
export const SHARED_ATTRIBUTES = `ReadOnly Hidden System VolumeLabel Directory Archive Device Normal Temporary SparseFile
  ReparsePoint Compressed Offline NotContentIndexed Encrypted IntegrityStream Virtual NoScrubData`;

export function getExtension(name: string): string {
  return /\.[^.]+$/.exec(name)?.[0] ?? '';
}

/** Formats flags as .NET formats an enum with `names` by bit index: as a number if any set bit has no name. */
export function createFlagsFormatter(
  names: Readonly<Record<number, string>>,
  zero = 'None',
): (flags: number) => Literal {
  const texts = new Map<number, Literal>();
  return (flags) => {
    let text = texts.get(flags);
    if (text !== undefined) return text;
    const setNames = Array.from({ length: 32 }, (_, bit) => bit)
      .filter((bit) => flags & (1 << bit))
      .map((bit) => names[bit]);
    text = packLiteral(setNames.every(Boolean) ? setNames.join('|') || zero : String(flags));
    texts.set(flags, text);
    return text;
  };
}

export function formatParentPath(directory: string): string {
  return directory.startsWith(ORPHAN_ROOT) ? `.\\PathUnknown${directory.slice(ORPHAN_ROOT.length)}` : `.${directory}`;
}

/** One MFTECmd row: a file under one of its long names, or one of its named streams. */
export interface MftecmdLine {
  entry: ExportEntry;
  mft: MftTable;
  paths: PathResolver;
  /** A row of the name table, or 0 for a finding without a name. */
  name: number;
  longNameCount: number;
  loggedStream: string;
  hasContent: boolean;
  extras: ExtraAttributes | undefined;
  stream: AlternateDataStream | undefined;
}

const NAME_TYPES = ['Posix', 'Windows', 'Dos', 'DosWindows'].map(packLiteral);
const UNKNOWN_TYPE = packLiteral('Unknown');
const formatSiFlags = createFlagsFormatter({
  ...`${SHARED_ATTRIBUTES} RecallOnOpen Pinned UnPinned`.split(/\s+/),
  22: 'RecallOnDataAccess',
  28: 'IsDirectory',
  29: 'IsIndexView',
});
export const TIME_HEADINGS = ['Created', 'LastModified', 'LastRecordChange', 'LastAccess'].flatMap((time) => [
  `${time}0x10`,
  `${time}0x30`,
]);
/** The text of six boolean cells, indexed by a bit mask with the first cell in bit 0. */
const SIX_BOOLEANS = Array.from({ length: 64 }, (_, flags) =>
  packLiteral(Array.from({ length: 6 }, (_, bit) => (flags & (1 << bit) ? 'True' : 'False')).join()),
);
const MILLISECOND = SECOND / 1000;
const LOGGED_STREAM = new CachedText();
const DOT = 0x2e;

export const MFTECMD_COLUMNS: Columns<MftecmdLine> = {
  EntryNumber: (out, { entry }) => out.writeInteger(entry.record),
  SequenceNumber: (out, { entry }) => out.writeInteger(entry.sequence),
  InUse: (out, { entry }) => writeBoolean(out, !entry.deleted),
  ParentEntryNumber: (out, { mft, name }) => name && out.writeInteger(mft.names.parent[name]),
  ParentSequenceNumber: (out, { mft, name }) => name && out.writeInteger(mft.names.parentSequence[name]),
  ParentPath: writeParentPath,
  FileName: writeFileName,
  Extension: writeExtension,
  FileSize: (out, line) => out.writeInteger(getSize(line)),
  ReferenceCount: (out, { longNameCount }) => out.writeInteger(longNameCount),
  ReparseTarget: (out, { extras }) => extras && CSV_ESCAPER.writeText(out, extras.reparseTarget),
  'IsDirectory,HasAds,IsAds,SI<FN,uSecZeros,Copied': writeFlags,
  SiFlags: (out, { entry, mft }) => out.writeLiteral(formatSiFlags(mft.attributes[entry.record] | 0)),
  NameType: (out, { mft, name }) => name && out.writeLiteral(NAME_TYPES[mft.names.namespace[name]] ?? UNKNOWN_TYPE),
  [TIME_HEADINGS.join()]: writeTimes,
  UpdateSequenceNumber: (out, { entry, mft }) => out.writeInteger(mft.usn[entry.record]),
  LogfileSequenceNumber: (out, { entry, mft }) => out.writeInteger(mft.lsn[entry.record]),
  SecurityId: (out, { entry, mft }) => out.writeInteger(mft.securityId[entry.record]),
  ObjectIdFileDroid: (out, { extras }) => extras && out.writeAscii(extras.objectId),
  LoggedUtilStream: (out, { loggedStream }) =>
    loggedStream && CSV_ESCAPER.writeCachedText(out, LOGGED_STREAM, loggedStream),
  ZoneIdContents: (out, { stream }) => stream && CSV_ESCAPER.writeText(out, stream.zone.trim().replace(/\r?\n/g, ' ')),
};

function writeFlags(out: LineBuffer, { entry, mft, name, extras, stream }: MftecmdLine): void {
  const { si, siRow } = entry;
  let flags = entry.directory ? 1 : 0;
  if (stream) flags |= 4;
  else if (extras !== undefined && extras.streams.size > 0) flags |= 2;
  if (si) {
    if (name !== 0 && isBefore(si.created, siRow, mft.names.getTimeColumns(name).created, mft.names.getTimeRow(name)))
      flags |= 8;
    if (hasZeroMilliseconds(si.created, siRow) || hasZeroMilliseconds(si.modified, siRow)) flags |= 16;
    if (isBefore(si.modified, siRow, si.created, siRow)) flags |= 32;
  }
  out.writeLiteral(SIX_BOOLEANS[flags]);
}

/** MFTECmd omits zero timestamps, and $FN timestamps that equal their $SI counterparts. */
function writeTimes(out: LineBuffer, { entry: { si, siRow }, mft, name }: MftecmdLine): void {
  const { all } = mft.names.getTimeColumns(name);
  const row = mft.names.getTimeRow(name);
  for (let field = 0; field < all.length; field++) {
    const siColumn = si?.all[field];
    if (field > 0) out.writeByte(COMMA);
    if (siColumn && isSet(siColumn, siRow)) out.writeTime(siColumn, siRow, TimeSeparator.Space);
    out.writeByte(COMMA);
    const fnColumn = all[field];
    if (isSet(fnColumn, row) && !(siColumn && isSame(siColumn, siRow, fnColumn, row)))
      out.writeTime(fnColumn, row, TimeSeparator.Space);
  }
}

function isSame({ words }: TimeColumn, row: number, other: TimeColumn, otherRow: number): boolean {
  return words[2 * row] === other.words[2 * otherRow] && words[2 * row + 1] === other.words[2 * otherRow + 1];
}

function isSet({ words }: TimeColumn, row: number): boolean {
  return (words[2 * row] | words[2 * row + 1]) !== 0;
}

function isBefore(column: TimeColumn, row: number, other: TimeColumn, otherRow: number): boolean {
  return isSet(column, row) && column.getTicksUntil(row, other, otherRow) > 0;
}

/** Despite its name, `uSecZeros` tests only the milliseconds. */
function hasZeroMilliseconds(column: TimeColumn, row: number): boolean {
  return isSet(column, row) && column.getSubSecondTicks(row) < MILLISECOND;
}

/** A file without an unnamed stream, such as $Secure, reports the size of its first named stream. */
function getSize({ entry, mft, hasContent, extras, stream }: MftecmdLine): number {
  if (stream) return stream.size;
  if (entry.directory) return 0;
  return extras && !hasContent ? (extras.streams.values().next().value?.size ?? 0) : mft.size[entry.record];
}

function writeParentPath(out: LineBuffer, { mft, paths, name }: MftecmdLine): void {
  if (name === 0 || CSV_ESCAPER.tryWriteDirectory(out, '.', mft, paths, name)) return;
  CSV_ESCAPER.writeText(
    out,
    formatParentPath(paths.getDirectoryPath(mft.names.parent[name], mft.names.parentSequence[name])),
  );
}

function writeFileName(out: LineBuffer, { mft: { names }, name, stream }: MftecmdLine): void {
  if (stream) CSV_ESCAPER.writeText(out, `${names.getText(name)}:${stream.name}`);
  else if (name !== 0) CSV_ESCAPER.writeName(out, names, name);
}

function writeExtension(out: LineBuffer, { entry, mft: { names }, name, stream }: MftecmdLine): void {
  if (stream) {
    CSV_ESCAPER.writeText(out, getExtension(stream.name));
  } else if (name !== 0 && !entry.directory) {
    const { pool } = names;
    const start = names.name[name] + NAME_HEADER_BYTES;
    const lastIndex = pool.getAsciiLength(names.name[name]) - 1;
    let dotIndex = lastIndex;
    while (dotIndex >= 0 && pool.bytes[start + dotIndex] !== DOT) dotIndex--;
    if (
      lastIndex >= 0 &&
      (dotIndex < 0 || dotIndex === lastIndex || CSV_ESCAPER.tryWriteName(out, names, name, dotIndex, true))
    )
      return;
    CSV_ESCAPER.writeText(out, getExtension(names.getText(name)));
  }
}
