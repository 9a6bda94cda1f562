import { type FileTime, readFileTime } from '../../core/filetime.ts';
import { type Slot, TEMPLATE_HEADER_BYTES, type Template, type TemplateCache, Token } from './template.ts';

export const RECORD_HEADER_BYTES = 24;
const FRAGMENT_HEADER_BYTES = 4;
const DIGIT_ZERO = 0x30;
const TIME_SEPARATORS = '-- ::.';
const FILETIME_EPOCH_MS = Date.UTC(1601, 0);
const ValueType = { Text: 0x01, UInt16: 0x06, UInt32: 0x08, FileTime: 0x11, Xml: 0x21 } as const;

interface Value {
  readonly type: number;
  readonly offset: number;
  readonly bytes: number;
}

/** One event record, decoded lazily from its chunk. Throws `RangeError` on damage. */
export class EventRecord {
  readonly #template: Template;
  /** The offset of the value descriptors (size and type). The values follow them. */
  readonly #descriptorOffset: number = 0;
  readonly #valueCount: number = 0;
  readonly #chunk: Buffer;
  private readonly view: DataView;
  readonly #templates: TemplateCache;
  readonly #end: number;

  constructor(chunk: Buffer, view: DataView, templates: TemplateCache, start: number, end: number) {
    this.#chunk = chunk;
    this.view = view;
    this.#templates = templates;
    this.#end = end;
    const instance = view.getUint8(start) === Token.Fragment ? start + FRAGMENT_HEADER_BYTES : start;
    if (view.getUint8(instance) !== Token.Instance) {
      this.#template = templates.parse(start, end);
      return;
    }
    const definition = view.getUint32(instance + 6, true);
    let offset = instance + 10;
    if (definition === offset)
      offset += TEMPLATE_HEADER_BYTES + view.getUint32(offset + TEMPLATE_HEADER_BYTES - 4, true);
    this.#template = templates.getTemplate(definition);
    this.#valueCount = view.getUint32(offset, true);
    this.#descriptorOffset = offset + 4;
    if (this.#descriptorOffset + 4 * this.#valueCount > end)
      throw new RangeError(`${this.#valueCount} value descriptors at offset ${offset} exceed the record end, ${end}`);
  }

  get id(): number | undefined {
    return this.#decodeNumber(this.#findValue(this.#template.eventId));
  }

  getNumber(field: string): number | undefined {
    return this.#decodeNumber(this.#findField(field));
  }

  getText(field: string): string | undefined {
    return this.#decodeText(this.#findField(field));
  }

  getTime(field: string): FileTime | undefined {
    const value = this.#findField(field);
    if (value?.type === ValueType.Text) return this.#parseSysmonTime(value);
    return value?.type === ValueType.FileTime && value.bytes === 8 ? readFileTime(this.view, value.offset) : undefined;
  }

  /** Returns the record with the `Data` fields. Most providers nest them in the last value, with their own template. */
  getEventData(): EventRecord {
    const last = this.#findValue(this.#valueCount - 1);
    if (last?.type !== ValueType.Xml || last.bytes === 0) return this;
    return new EventRecord(this.#chunk, this.view, this.#templates, last.offset, last.offset + last.bytes);
  }

  #findField(name: string): Value | undefined {
    return this.#findValue(this.#template.slots.get(name));
  }

  #findValue(slot: Slot | undefined): Value | undefined {
    if (typeof slot !== 'number') return slot && { type: ValueType.Text, offset: slot.offset, bytes: slot.bytes };
    if (slot < 0 || slot >= this.#valueCount) return undefined;
    const { view } = this;
    const entry = this.#descriptorOffset + 4 * slot;
    let offset = this.#descriptorOffset + 4 * this.#valueCount;
    for (let descriptor = this.#descriptorOffset; descriptor < entry; descriptor += 4)
      offset += view.getUint16(descriptor, true);
    const bytes = view.getUint16(entry, true);
    if (offset + bytes > this.#end)
      throw new RangeError(`value ${slot} (${bytes} bytes at offset ${offset}) exceeds its record`);
    return { type: view.getUint8(entry + 2), offset, bytes };
  }

  #decodeNumber(value: Value | undefined): number | undefined {
    if (value?.type === ValueType.UInt16) return this.view.getUint16(value.offset, true);
    if (value?.type === ValueType.UInt32) return this.view.getUint32(value.offset, true);
    return value?.type === ValueType.Text ? Number(this.#decodeText(value)) : undefined;
  }

  /** Parses `2017-09-03 13:06:28.736` without allocating a string, because a log can have millions. */
  #parseSysmonTime({ offset, bytes }: Value): FileTime | undefined {
    const parts = [0, 0, 0, 0, 0, 0, 0];
    let [part, digits] = [0, 0];
    for (let end = offset + bytes; offset < end; offset += 2) {
      const unit = this.view.getUint16(offset, true);
      if (unit >= DIGIT_ZERO && unit <= DIGIT_ZERO + 9 && digits++ < 5)
        parts[part] = 10 * parts[part] + unit - DIGIT_ZERO;
      else if (unit === TIME_SEPARATORS.charCodeAt(part)) [part, digits] = [part + 1, 0];
      else if (unit !== 0) return undefined;
    }
    if (part !== TIME_SEPARATORS.length || digits !== 3 || parts[0] < 1601) return undefined;
    const milliseconds = Date.UTC(parts[0], parts[1] - 1, parts[2], parts[3], parts[4], parts[5], parts[6]);
    return (BigInt(milliseconds - FILETIME_EPOCH_MS) * 10_000n) as FileTime;
  }

  #decodeText(value: Value | undefined): string | undefined {
    if (value?.type !== ValueType.Text) return undefined;
    let end = value.offset + value.bytes;
    while (end > value.offset && this.view.getUint16(end - 2) === 0) end -= 2;
    return this.#chunk.toString('utf16le', value.offset, end);
  }
}
