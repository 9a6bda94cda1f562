import {
  AttributeType,
  encodeFileRecord,
  encodeNonResidentAttribute,
  encodeResidentAttribute,
  RESIDENT_HEADER_BYTES,
} from '../../../synthetic-case/disk/file-record.ts';
import { Collation, encodeIndexRoot } from '../../../synthetic-case/disk/index-tree.ts';
import { alignUp, applyFixups, PAGE_BYTES } from '../../../synthetic-case/disk/struct.ts';
import { encodeUsnRecord } from '../../../synthetic-case/disk/usn-journal.ts';
import type { Random } from '../../../synthetic-case/random.ts';
import { DAY, FIELDS, HOUR, roundDown, SECOND } from '../../../synthetic-case/time.ts';
import { encodeNameAttributes, type File, type Link } from '../../../synthetic-case/windows/file.ts';
import { getRecordHeader } from '../../../synthetic-case/windows/transaction-log.ts';
import type { Overlay } from './overlay.ts';
import { parseJournalRows, type RealVolume, UsnOffset } from './real-volume.ts';
import {
  getAttributeType,
  getRecordBytes,
  getSiValue,
  HeaderOffset,
  isNonResidentData,
  listAttributes,
  RECORD_BYTES,
  readFileReference,
  removeFixups,
  SiOffset,
} from './stored-file.ts';

export interface MetadataBytes {
  readonly mft: Buffer;
  /** $J without its sparse prefix. */
  readonly journal?: Buffer;
}

/** Returns a copy of the real metadata with the changes of `overlay`. Directory indexes and bitmaps are not updated. */
export function applyOverlay(overlay: Overlay, withJournal: boolean): MetadataBytes {
  const { real, files, origins } = overlay;
  const mft = Buffer.alloc(Math.max(real.mft.length, RECORD_BYTES * (1 + Math.max(...files.keys()))));
  real.mft.copy(mft);
  const merged = withJournal ? mergeJournals(overlay) : undefined;
  for (const { record, usn } of real.files.filter((file) => file !== undefined)) {
    const newUsn = merged?.realUsns.get(usn);
    if (newUsn) getSiValue(getRecordBytes(mft, record)).writeBigUInt64LE(BigInt(newUsn), SiOffset.Usn);
  }
  const lastRows = new Map(overlay.journal.entries.map((entry) => [entry.file.record, entry]));
  for (const [file, origin] of origins) {
    const recordBytes = getRecordBytes(mft, file.record);
    if ('directory' in origin) writeNewRecord(recordBytes, file, getInheritedSecurityId(overlay, origin.directory));
    else if (lastRows.has(file.record)) rewriteRecord(recordBytes, file, origin.links);
    const si = getSiValue(recordBytes);
    for (const [index, field] of FIELDS.entries()) si.writeBigUInt64LE(file.times[field], 8 * index);
    const last = lastRows.get(file.record);
    if (!last) continue;
    const counters = real.estimateCounters(last.time);
    si.writeUInt32LE(file.flags, SiOffset.Flags);
    si.writeBigUInt64LE(BigInt(merged?.injectedUsns.get(last.usn) ?? counters.usn), SiOffset.Usn);
    recordBytes.writeBigUInt64LE(BigInt(counters.lsn), HeaderOffset.Lsn);
  }
  return { mft, journal: merged?.stream };
}

/** Merges the injected USN records with the real ones by time, and renumbers them all. */
function mergeJournals({ real, journal: { entries } }: Overlay) {
  const first = real.rows[0]?.usn ?? alignUp(real.estimateCounters(entries[0].time).usn, PAGE_BYTES);
  const injectedRows = entries.map((entry) => ({ ...entry, bytes: encodeUsnRecord(entry, 0) }));
  const realUsns = new Map<number, number>();
  const injectedUsns = new Map<number, number>();
  const stream = Buffer.alloc(
    2 * [...real.rows, ...injectedRows].reduce((sum, { bytes }) => sum + bytes.length, PAGE_BYTES),
  );
  let position = 0;
  let nextIndex = 0;
  const appendRow = ({ bytes, usn }: { bytes: Buffer; usn: number }, usns: Map<number, number>) => {
    if (((first + position) % PAGE_BYTES) + bytes.length > PAGE_BYTES)
      position = alignUp(first + position, PAGE_BYTES) - first;
    bytes.copy(stream, position);
    stream.writeBigUInt64LE(BigInt(first + position), position + UsnOffset.Usn);
    usns.set(usn, first + position);
    position += bytes.length;
  };
  for (const row of real.rows) {
    while (nextIndex < injectedRows.length && injectedRows[nextIndex].time < row.time)
      appendRow(injectedRows[nextIndex++], injectedUsns);
    appendRow(row, realUsns);
  }
  for (const row of injectedRows.slice(nextIndex)) appendRow(row, injectedUsns);
  return { stream: stream.subarray(0, position), realUsns, injectedUsns };
}

/**
 * Returns the security ID that a new file inherits from `directory`: that of the last file created there, or else that
 * of a file in a directory with the same descriptor, or else the next unused ID.
 */
function getInheritedSecurityId({ real, origins }: Overlay, directory: File): number {
  let origin = origins.get(directory);
  for (; origin && 'directory' in origin; origin = origins.get(directory)) directory = origin.directory;
  const sibling = real.locallyCreatedFiles.findLast(
    (file) => !file.directory && file.names.length === 1 && file.names[0].parent.record === directory.record,
  );
  return sibling?.security ?? getFallbackSecurityId(real, directory);
}

function getFallbackSecurityId(real: RealVolume, directory: File): number {
  const directorySecurityId = real.files[directory.record]?.security;
  const similarFile = real.locallyCreatedFiles.findLast(
    (file) =>
      !file.directory &&
      file.names.length === 1 &&
      real.files[file.names[0].parent.record]?.security === directorySecurityId,
  );
  return similarFile?.security ?? real.liveFiles.reduce((max, { security }) => Math.max(max, security), 0) + 1;
}

function writeNewRecord(recordBytes: Buffer, file: File, security: number): void {
  const extent = {
    sparseClusterCount: 0,
    firstLcn: 1_000_000 + 16 * file.record,
    clusterCount: Math.ceil(file.size / PAGE_BYTES),
  };
  const data =
    file.size > 0
      ? encodeNonResidentAttribute(AttributeType.Data, file.size, extent, PAGE_BYTES)
      : encodeResidentAttribute(AttributeType.Data, Buffer.alloc(0));
  const body = file.children ? encodeIndexRoot('$I30', Collation.FileName, [], PAGE_BYTES) : data;
  encodeFileRecord(getRecordHeader(file), [...file.encodeLeadingAttributes(), body], RECORD_BYTES).copy(
    recordBytes.fill(0),
  );
  getSiValue(applyFixups(recordBytes)).writeUInt32LE(security, SiOffset.Security);
}

/** Updates the size of `file` and replaces a renamed $FN. All other real attributes are kept. */
function rewriteRecord(recordBytes: Buffer, file: File, [originalLink]: readonly Link[]): void {
  const bytes = removeFixups(recordBytes);
  let attributes = listAttributes(bytes);
  const data = attributes.find(isNonResidentData);
  for (const offset of [0x30, 0x38]) data?.writeBigUInt64LE(BigInt(file.size), offset);
  if (file.links[0] !== originalLink) {
    const isOld = (attribute: Buffer) =>
      getAttributeType(attribute) === AttributeType.FileName &&
      readFileReference(attribute, 0x18).record === originalLink.parent.record;
    attributes = [...attributes.filter((attribute) => !isOld(attribute)), ...encodeNameAttributes(file.links[0])];
    attributes.sort((a, b) => getAttributeType(a) - getAttributeType(b));
  }
  const linkCount = attributes.filter((attribute) => getAttributeType(attribute) === AttributeType.FileName).length;
  encodeFileRecord({ ...getRecordHeader(file), linkCount }, attributes, RECORD_BYTES).copy(recordBytes.fill(0));
  applyFixups(recordBytes);
}

/** The first idle period of this length marks the end of the installation. */
const INSTALLATION_END_GAP = 6n * HOUR;

export interface ClockError {
  /** The clock was ahead by `offset` between the true times `from` and `to`. */
  readonly from: bigint;
  readonly to: bigint;
  readonly offset: bigint;
}

/** Draws an error that puts the end of the installation 2 to 20 days after the machine's next use. */
export function drawClockError({ clockReadings, formatTime }: RealVolume, random: Random): ClockError {
  const last = clockReadings.findIndex((time, index) => clockReadings[index + 1] - time > INSTALLATION_END_GAP);
  const offset = clockReadings[last + 1] - clockReadings[last] + random.nextDuration(2n * DAY, 20n * DAY);
  return { from: formatTime, to: clockReadings[last] + INSTALLATION_END_GAP / 2n, offset: roundDown(offset, SECOND) };
}

/** Adds `offset` to every $SI, $FN and USN time between `from` and `to`, in place. */
export function applyClockError({ mft, journal }: MetadataBytes, { from, to, offset }: ClockError): void {
  const shiftTimes = (bytes: Buffer, start: number, count: number) => {
    for (let position = start; position < start + 8 * count; position += 8) {
      const time = bytes.readBigUInt64LE(position);
      if (time >= from && time <= to) bytes.writeBigUInt64LE(time + offset, position);
    }
  };
  for (let record = 0; getRecordBytes(mft, record).length > 0; record++) {
    const recordBytes = getRecordBytes(mft, record);
    if (recordBytes.toString('latin1', 0, 4) !== 'FILE') continue;
    const bytes = removeFixups(recordBytes);
    for (const attribute of listAttributes(bytes)) {
      if (getAttributeType(attribute) === AttributeType.StandardInformation)
        shiftTimes(attribute, RESIDENT_HEADER_BYTES, 4);
      if (getAttributeType(attribute) === AttributeType.FileName) shiftTimes(attribute, RESIDENT_HEADER_BYTES + 8, 4);
    }
    applyFixups(bytes).copy(recordBytes);
  }
  for (const { bytes } of journal ? parseJournalRows(journal) : []) shiftTimes(bytes, UsnOffset.Time, 1);
}
