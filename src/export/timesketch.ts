/** JSONL for Timesketch's importer, which requires `message`, `datetime` and `timestamp_desc`. */
import { formatEstimate } from '../case/query/estimate.ts';
import type { Row, RowChange } from '../case/query/row.ts';
import { FIELDS, formatTime } from '../core/filetime.ts';
import { stringifySafely } from '../core/text.ts';
import type { TimeColumn, TimesColumns } from '../ntfs/columns.ts';
import { type ExportEntry, type ExportFormat, formatValueChange, parseTimeColumn } from './entry.ts';
import { JSON_ESCAPER } from './jsonl.ts';
import { getUnixSeconds, type LineBuffer, TimeSeparator } from './line-buffer.ts';

/** One time outside pandas' range, 1677 to 2262, makes the importer reject the file. These bound its whole years. */
const MIN_TIME = '1678-01-01T00:00:00.0000000Z';
const MAX_TIME = '2261-12-31T23:59:59.9999999Z';
const MIN_TIME_COLUMN = parseTimeColumn(MIN_TIME);
const MAX_TIME_COLUMN = parseTimeColumn(MAX_TIME);
const PLACEHOLDER_TIME = '1970-01-01T00:00:00.0000000Z';
const FRACTION_INDEX = '1970-01-01T00:00:00.'.length;

/** Returns the `timestamp_desc` values of `attribute`, indexed by a bit mask of the fields that share a value. */
const listDescriptions = (attribute: string) =>
  Array.from(
    { length: 16 },
    (_, mask) => `${attribute} ${FIELDS.filter((_, index) => mask & (1 << index)).join(', ')}`,
  );
const SI_DESCRIPTIONS = listDescriptions('$SI');
const FN_DESCRIPTIONS = listDescriptions('$FN');

interface FindingEvent {
  readonly description: string;
  readonly time: string;
  /** The timestamp write that happened at `time`. */
  readonly write?: ExportEntry['timestampWrites'][number];
  /** The change whose original value is `time`. */
  readonly change?: RowChange;
}

/** Writes one event for each distinct time of an attribute. */
export const timesketchFormat: ExportFormat = {
  write(out, entry) {
    const { finding } = entry;
    if (finding) {
      for (const event of listFindingEvents(finding)) writeFindingEvent(out, entry, finding, event);
      return;
    }
    if (entry.si) writeCleanEvents(out, entry, SI_DESCRIPTIONS, entry.si, entry.siRow);
    if (entry.fn) writeCleanEvents(out, entry, FN_DESCRIPTIONS, entry.fn, entry.fnRow);
  },
};

/** A `Rewrite` is the write that set a field's stored value. Any other write is a `Setting`. */
function* listFindingEvents({ si, fn, changes, acts: writes = [] }: Row): Generator<FindingEvent> {
  if (si) yield* listStoredEvents(SI_DESCRIPTIONS, si);
  else yield { description: 'Not a time', time: PLACEHOLDER_TIME };
  if (fn) yield* listStoredEvents(FN_DESCRIPTIONS, fn);
  const otherWrites = new Set(writes);
  for (const change of changes) {
    const { field, original, at } = change;
    if (original) yield { description: `Original ${field}`, time: original, change };
    if (!at) continue;
    const write = writes.findLast((candidate) => candidate.field === field && candidate.at === at);
    yield { description: `Rewrite of ${field}`, time: at, write };
    if (write) otherWrites.delete(write);
  }
  for (const write of otherWrites) {
    if (write.at) yield { description: `Setting of ${write.field}`, time: write.at, write };
  }
}

function* listStoredEvents(descriptions: string[], times: NonNullable<Row['si']>): Generator<FindingEvent> {
  for (const time of new Set(FIELDS.map((field) => times[field]))) {
    const mask = FIELDS.reduce((bits, field, index) => (times[field] === time ? bits | (1 << index) : bits), 0);
    yield { description: descriptions[mask], time };
  }
}

function writeFindingEvent(out: LineBuffer, entry: ExportEntry, finding: Row, event: FindingEvent): void {
  const { description, time, write, change } = event;
  writeMessageStart(out, entry);
  JSON_ESCAPER.writeText(out, ` [unstomp: ${finding.verdict}] ${finding.summary}`);
  if (write) out.writeAscii(` (${formatValueChange(write)})`);
  if (change?.estimated) JSON_ESCAPER.writeText(out, ` (${formatEstimate(change)})`);
  writeTimeFields(out, time);
  if (change) out.writeText(`,"estimated":${change.estimated},"sources":${stringifySafely(change.sources)}`);
  if (write) out.writeAscii(`,"before":${JSON.stringify(write.before)},"after":${JSON.stringify(write.after)}`);
  writeFileFields(out, entry, description);
  out.writeText(`,"leaf":${finding.leaf},"tag":["unstomp-${entry.verdict}"]}\n`);
}

function writeCleanEvents(
  out: LineBuffer,
  entry: ExportEntry,
  descriptions: string[],
  { all }: TimesColumns,
  row: number,
): void {
  for (let field = 0, writtenMask = 0; field < all.length; field++) {
    if (writtenMask & (1 << field)) continue;
    let equalMask = 0;
    for (let other = field; other < all.length; other++) {
      if (all[field].getTicksUntil(row, all[other], row) === 0) equalMask |= 1 << other;
    }
    writeMessageStart(out, entry);
    writeColumnTimeFields(out, all[field], row);
    writeFileFields(out, entry, descriptions[equalMask]);
    out.writeAscii('}\n');
    writtenMask |= equalMask;
  }
}

function writeMessageStart(out: LineBuffer, entry: ExportEntry): void {
  out.writeAscii('{"message":"');
  entry.writePath(out, JSON_ESCAPER, entry.pathPrefix);
}

function writeFileFields(out: LineBuffer, entry: ExportEntry, description: string): void {
  out.writeAscii(',"timestamp_desc":"');
  out.writeAscii(description);
  out.writeAscii('","data_type":"unstomp:file","evidence":"');
  JSON_ESCAPER.writeText(out, entry.evidence);
  out.writeAscii('","volume":"');
  JSON_ESCAPER.writeText(out, entry.volume);
  out.writeAscii('","record":');
  out.writeInteger(entry.record);
  out.writeAscii(entry.deleted ? ',"deleted":true,"verdict":"' : ',"deleted":false,"verdict":"');
  out.writeLiteral(entry.verdictLiteral);
  out.writeAscii('","reason":"');
  out.writeLiteral(entry.reasonLiteral);
  out.writeAscii('","path":"');
  entry.writePath(out, JSON_ESCAPER);
  out.writeAscii('"');
}

/**
 * Closes the open `message` string, and writes `datetime` and `timestamp` for `time`, which is in `formatTime` form.
 * An out-of-range `time` goes into the message and `time_out_of_range`, and the event is dated `PLACEHOLDER_TIME`.
 */
export function writeTimeFields(out: LineBuffer, time: string): void {
  // Years after 9999 start with "+", which sorts before `MIN_TIME`.
  const isInRange = time >= MIN_TIME && time <= MAX_TIME;
  if (!isInRange) out.writeAscii(` (stored as ${time})","time_out_of_range":"${time}`);
  const datetime = isInRange ? time : PLACEHOLDER_TIME;
  out.writeAscii('","datetime":"');
  out.writeTimeText(datetime, TimeSeparator.T);
  const microseconds = Number(datetime.slice(FRACTION_INDEX, FRACTION_INDEX + 6));
  writeTimestampField(out, Math.floor(Date.parse(datetime) / 1000), microseconds);
}

/** Writes the same bytes as `writeTimeFields`, without allocating a string for an in-range time. */
export function writeColumnTimeFields(out: LineBuffer, column: TimeColumn, row: number): void {
  if (column.getTicksUntil(row, MIN_TIME_COLUMN, 0) > 0 || column.getTicksUntil(row, MAX_TIME_COLUMN, 0) < 0) {
    writeTimeFields(out, formatTime(column.get(row)));
    return;
  }
  out.writeAscii('","datetime":"');
  out.writeTime(column, row, TimeSeparator.T);
  writeTimestampField(out, getUnixSeconds(column, row), Math.floor(column.getSubSecondTicks(row) / 10));
}

/** Closes `datetime` and writes `timestamp` in microseconds, so that the importer does not derive it through a float. */
function writeTimestampField(out: LineBuffer, unixSeconds: number, microseconds: number): void {
  out.writeAscii('+00:00","timestamp":');
  if (unixSeconds > 0) {
    out.writeInteger(unixSeconds);
    out.writeDigits(Math.floor(microseconds / 1000), 3);
    out.writeDigits(microseconds % 1000, 3);
  } else {
    out.writeAscii(String(BigInt(unixSeconds) * 1_000_000n + BigInt(microseconds)));
  }
}
