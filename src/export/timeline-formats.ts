import type { TimelineEvent } from '../case/query/timeline/event.ts';
import { type Columns, CSV_ESCAPER, formatHeader, formatTimeCell, writeBoolean, writeCells } from './csv.ts';
import { JSON_ESCAPER } from './jsonl.ts';
import type { ChunkedOutput } from './line-buffer.ts';
import { type LineBuffer, packLiteral, TimeSeparator } from './line-buffer.ts';
import { writeTimeFields } from './timesketch.ts';

interface EventFormat {
  readonly header?: string;
  write(out: LineBuffer, event: TimelineEvent, evidence: string): void;
}

/** The keys of a `jsonl` row, in output order. */
const KEYS = Object.keys({
  time: 0,
  source: 0,
  event: 0,
  record: 0,
  sequence: 0,
  path: 0,
  volume: 0,
  deleted: 0,
  verdict: 0,
  size: 0,
  origin: 0,
  macb: 0,
  stored: 0,
  arrived: 0,
  usn: 0,
  detail: 0,
  estimated: 0,
} satisfies Record<keyof TimelineEvent, 0>) as (keyof TimelineEvent)[];
const JSON_KEYS = KEYS.map((key, index) => packLiteral(`${index === 0 ? '' : ','}"${key}":`));

/** Writes the members of `event` from `KEYS[firstIndex]` on. Equals `stringifySafely`, but is several times faster. */
function writeMembers(out: LineBuffer, event: TimelineEvent, firstIndex: number): void {
  for (let index = firstIndex; index < KEYS.length; index++) {
    const value = event[KEYS[index]];
    out.writeLiteral(JSON_KEYS[index]);
    if (typeof value === 'string') {
      out.writeAscii('"');
      JSON_ESCAPER.writeText(out, value);
      out.writeAscii('"');
    } else if (typeof value === 'number') out.writeInteger(value);
    else out.writeAscii(value === null ? 'null' : value ? 'true' : 'false');
  }
  out.writeAscii('}\n');
}

const jsonlFormat: EventFormat = {
  write(out, event) {
    out.writeAscii('{');
    writeMembers(out, event, 0);
  },
};

/** Writes `time` as `formatTimeCell` does. A year after 9999 starts with "+", which needs formula escaping. */
function writeTime(out: LineBuffer, time: string): void {
  if (time.startsWith('+')) CSV_ESCAPER.writeText(out, formatTimeCell(time));
  else out.writeTimeText(time, TimeSeparator.Space);
}

const COLUMNS: Columns<TimelineEvent> = {
  Time: (out, { time }) => writeTime(out, time),
  Source: (out, { source }) => out.writeAscii(source),
  Event: (out, { event }) => CSV_ESCAPER.writeText(out, event),
  Record: (out, { record }) => record !== null && out.writeInteger(record),
  Sequence: (out, { sequence }) => sequence !== null && out.writeInteger(sequence),
  Path: (out, { path }) => CSV_ESCAPER.writeText(out, path),
  Volume: (out, { volume }) => CSV_ESCAPER.writeText(out, volume),
  Deleted: (out, { deleted }) => writeBoolean(out, deleted),
  Verdict: (out, { verdict }) => out.writeAscii(verdict ?? ''),
  Size: (out, { size }) => size !== null && out.writeInteger(size),
  Origin: (out, { origin }) => CSV_ESCAPER.writeText(out, origin),
  Macb: (out, { macb }) => out.writeAscii(macb),
  Stored: (out, { stored }) => stored && writeTime(out, stored),
  Arrived: (out, { arrived }) => arrived && writeTime(out, arrived),
  Usn: (out, { usn }) => usn !== null && out.writeInteger(usn),
  Detail: (out, { detail }) => CSV_ESCAPER.writeText(out, detail),
};
const CELLS = Object.values(COLUMNS);

const csvFormat: EventFormat = {
  header: formatHeader(...Object.keys(COLUMNS), 'Evidence', 'Estimated'),
  write(out, event, evidence) {
    writeCells(out, CELLS, event);
    CSV_ESCAPER.writeText(out, evidence);
    out.writeAscii(',');
    writeBoolean(out, event.estimated);
    out.writeAscii('\r\n');
  },
};

const timesketchFormat: EventFormat = {
  write(out, event, evidence) {
    const { path, detail, origin, verdict } = event;
    const isFinding = verdict !== null && verdict !== 'clean';
    out.writeAscii('{"message":"');
    JSON_ESCAPER.writeText(out, `${path}${isFinding ? ` [unstomp: ${verdict}]` : ''} ${detail}`.trim());
    writeTimeFields(out, event.time);
    out.writeAscii(',"timestamp_desc":"');
    JSON_ESCAPER.writeText(out, `${origin} ${event.event}`);
    out.writeAscii('","data_type":"unstomp:event","evidence":"');
    JSON_ESCAPER.writeText(out, evidence);
    out.writeAscii(isFinding ? `","tag":["unstomp-${verdict}"]` : '"');
    writeMembers(out, event, 1);
  },
};

const EVENT_FORMATS = { jsonl: jsonlFormat, csv: csvFormat, timesketch: timesketchFormat };

export async function writeEvents(
  output: ChunkedOutput,
  name: keyof typeof EVENT_FORMATS,
  evidence: string,
  events: Iterable<TimelineEvent>,
): Promise<void> {
  const format = EVENT_FORMATS[name];
  const out = output.buffer;
  out.writeText(format.header ?? '');
  for (const event of events) {
    format.write(out, event, evidence);
    if (out.isFull && !(await output.sendChunk())) return;
  }
}
