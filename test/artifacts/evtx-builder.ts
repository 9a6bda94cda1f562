import { crc32 } from 'node:zlib';
import { toIso } from '../../synthetic-case/time.ts';

const [HEADER_BYTES, CHUNK_BYTES] = [4096, 65_536];
export const LOG_DIRECTORY = '\\Windows\\System32\\winevt\\Logs';
export const SYSMON_LOG = `${LOG_DIRECTORY}\\Microsoft-Windows-Sysmon%4Operational.evtx`;
const POWERSHELL = 'C:\\Windows\\System32\\WindowsPowerShell\\v1.0\\powershell.exe';

const formatSysmonTime = (time) => toIso(time).slice(0, 23).replace('T', ' ');
const sysmon = { provider: 'Microsoft-Windows-Sysmon', channel: 'Microsoft-Windows-Sysmon/Operational' };

export function buildTimeChangeEvent(path, { at, before, value, process = POWERSHELL, machine = 'HOST' }) {
  const times = { CreationUtcTime: formatSysmonTime(value), PreviousCreationUtcTime: formatSysmonTime(before) };
  return {
    ...sysmon,
    id: 2,
    at,
    machine,
    data: { UtcTime: formatSysmonTime(at), Image: process, TargetFilename: path, ...times },
  };
}

export function buildFileCreateEvent(path, { at, value = at, process = POWERSHELL, machine = 'HOST' }) {
  const data = {
    UtcTime: formatSysmonTime(at),
    Image: process,
    TargetFilename: path,
    CreationUtcTime: formatSysmonTime(value),
  };
  return { ...sysmon, id: 11, at, machine, data };
}

export function buildClockChangeEvent(from, to, process, machine = 'HOST') {
  const data = { PreviousTime: from, NewTime: to, ProcessName: process };
  return { provider: 'Microsoft-Windows-Security-Auditing', channel: 'Security', id: 4616, at: to, machine, data };
}

const u16 = (value) => [value & 255, value >> 8];
const u32 = (value) => [...u16(value & 0xffff), ...u16(value >>> 16)];
const u64 = (value) => [...u32(Number(value & 0xffff_ffffn)), ...u32(Number(value >> 32n))];
const encodeUtf16 = (value) => [...Buffer.from(value, 'utf16le')];

/** Writes BinXml directly into a chunk, because names and templates are referenced by chunk offset. */
class ChunkWriter {
  readonly bytes: number[] = Array(512).fill(0);
  readonly #templates = new Map<string, number>();

  writeRecord(number, event) {
    const start = this.bytes.length;
    this.#append(u32(0x2a2a), u32(0), u64(BigInt(number)), u64(event.at), [15, 1, 1, 0, 12, 1], u32(event.id));
    const values = [[6, u16(event.id)], ...Object.values(event.data).map(encodeValue)];
    const key = `${event.id} ${event.machine}`;
    if (!this.#templates.has(key)) this.#templates.set(key, this.bytes.length + 4);
    this.#append(u32(this.#templates.get(key)));
    if (this.#templates.get(key) === this.bytes.length) this.#writeTemplate(event, values);
    this.#append(u32(values.length), ...values.map(([type, bytes]) => [...u16(bytes.length), type, 0]));
    this.#append(...values.map(([, bytes]) => bytes), [0]);
    const size = this.bytes.length + 4 - start;
    this.#append(u32(size));
    this.bytes.splice(start + 4, 4, ...u32(size));
  }

  #writeTemplate({ id, provider, channel, machine, data }, values) {
    const createValueWriter = (index) => () => this.#append([13], u16(index), [values[index][0]]);
    const createTextWriter = (content) => () => this.#writeText(content);
    this.#append(u32(0), u32(id), Array(12).fill(0));
    this.#writeSized(() => {
      this.#append([15, 1, 1, 0]);
      this.#writeElement('Event', () => {
        this.#writeElement('System', () => {
          this.#writeElement('Provider', undefined, provider);
          this.#writeElement('EventID', createValueWriter(0));
          this.#writeElement('Channel', createTextWriter(channel));
          this.#writeElement('Computer', createTextWriter(machine));
        });
        this.#writeElement('EventData', () => {
          for (const [index, name] of Object.keys(data).entries())
            this.#writeElement('Data', createValueWriter(index + 1), name);
        });
      });
      this.#append([0]);
    });
  }

  #writeElement(name, content, nameAttribute = undefined) {
    this.#append([nameAttribute ? 0x41 : 1, 255, 255]);
    this.#writeSized(() => {
      this.#writeName(name);
      if (nameAttribute) {
        this.#writeSized(() => {
          this.#append([6]);
          this.#writeName('Name');
          this.#writeText(nameAttribute);
        });
      }
      this.#append([content ? 2 : 3]);
      content?.();
      if (content) this.#append([4]);
    });
  }

  #writeName(name) {
    this.#append(u32(this.bytes.length + 4), u32(0), u16(0), u16(name.length), encodeUtf16(name), [0, 0]);
  }

  #writeText(content) {
    this.#append([5, 1], u16(content.length), encodeUtf16(content));
  }

  #writeSized(write) {
    const start = this.bytes.push(0, 0, 0, 0);
    write();
    this.bytes.splice(start - 4, 4, ...u32(this.bytes.length - start));
  }

  #append(...parts) {
    for (const part of parts) this.bytes.push(...part);
  }
}

function encodeValue(value) {
  return typeof value === 'bigint' ? [0x11, u64(value)] : [1, encodeUtf16(`${value}\0`)];
}

/** Recomputes the checksums of each chunk in `log`. */
export function updateChecksums(log: Buffer): Buffer {
  for (let at = HEADER_BYTES; at + CHUNK_BYTES <= log.length; at += CHUNK_BYTES) {
    const chunk = log.subarray(at, at + CHUNK_BYTES);
    chunk.writeUInt32LE(crc32(chunk.subarray(512, chunk.readUInt32LE(48))), 52);
    chunk.writeUInt32LE(crc32(chunk.subarray(128, 512), crc32(chunk.subarray(0, 120))), 124);
  }
  return log;
}

export function buildEventLog(events, eventsPerChunk = 40): Buffer {
  const chunks = Math.ceil(events.length / eventsPerChunk);
  const log = Buffer.alloc(HEADER_BYTES + chunks * CHUNK_BYTES);
  log.write('ElfFile');
  log.set(
    [...u64(BigInt(chunks - 1)), ...u64(BigInt(events.length + 1)), ...u32(128), 1, 0, 3, 0, 0, 16, ...u16(chunks)],
    16,
  );
  log.writeUInt32LE(crc32(log.subarray(0, 120)), 124);
  for (let index = 0; index < chunks; index++) {
    const writer = new ChunkWriter();
    const first = index * eventsPerChunk + 1;
    const chunkEvents = events.slice(first - 1, first - 1 + eventsPerChunk);
    let lastRecordOffset = 0;
    for (const [recordIndex, event] of chunkEvents.entries()) {
      lastRecordOffset = writer.bytes.length;
      writer.writeRecord(first + recordIndex, event);
    }
    const chunk = log.subarray(HEADER_BYTES + index * CHUNK_BYTES);
    const numbers = [...u64(BigInt(first)), ...u64(BigInt(first + chunkEvents.length - 1))];
    chunk.set(writer.bytes);
    chunk.set([
      ...Buffer.from('ElfChnk\0'),
      ...numbers,
      ...numbers,
      ...u32(128),
      ...u32(lastRecordOffset),
      ...u32(writer.bytes.length),
    ]);
  }
  return updateChecksums(log);
}
