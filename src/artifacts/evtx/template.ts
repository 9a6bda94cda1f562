/** The location of a field: a substitution value index, or the chunk offset of literal text in the template. */
export type Slot = number | { readonly offset: number; readonly bytes: number };

/** A BinXml template, reduced to the names and locations of its fields. */
export interface Template {
  /** Keyed by element (`EventID`), attribute (`Provider.Name`) or `Data` element name (`Data.Image`). */
  readonly slots: ReadonlyMap<string, Slot>;
  readonly eventId: Slot | undefined;
}

/** BinXml tokens ([MS-EVEN6] 2.2.12), without `HAS_MORE_FLAG`. */
export const Token = {
  End: 0,
  OpenElement: 1,
  CloseStart: 2,
  CloseEmpty: 3,
  EndElement: 4,
  Text: 5,
  Attribute: 6,
  CData: 7,
  Character: 8,
  Entity: 9,
  Target: 10,
  Instruction: 11,
  Instance: 12,
  Value: 13,
  OptionalValue: 14,
  Fragment: 15,
} as const;

const HAS_MORE_FLAG = 0x40;
const NAME_HEADER_BYTES = 8;
/** The next template's offset, a GUID and the data size. */
export const TEMPLATE_HEADER_BYTES = 24;
/** Per chunk. Valid templates never overlap; overlapping ones would make parsing time quadratic. */
const MAX_TEMPLATE_BYTES = 4 << 16;

/** The templates of one chunk, parsed on first use. Throws `RangeError` on damage. */
export class TemplateCache {
  readonly #byOffset = new Map<number, Template>();
  readonly #names = new Map<number, string>();
  #bytesRead = 0;
  readonly #chunk: Buffer;
  private readonly view: DataView;

  constructor(chunk: Buffer, view: DataView) {
    this.#chunk = chunk;
    this.view = view;
  }

  getTemplate(offset: number): Template {
    let template = this.#byOffset.get(offset);
    if (!template) {
      const start = offset + TEMPLATE_HEADER_BYTES;
      template = this.parse(start, start + this.view.getUint32(start - 4, true));
      this.#byOffset.set(offset, template);
    }
    return template;
  }

  parse(start: number, end: number): Template {
    const { view } = this;
    this.#bytesRead += end - start;
    if (this.#bytesRead > MAX_TEMPLATE_BYTES)
      throw new RangeError(`templates overlap: ${this.#bytesRead} bytes parsed in one chunk`);
    const slots = new Map<string, Slot>();
    let element = '';
    let attribute: string | undefined;
    for (let position = start; position < end;) {
      const token = view.getUint8(position);
      let slot: Slot | undefined;
      switch (token & ~HAS_MORE_FLAG) {
        case Token.End:
          return { slots, eventId: slots.get('EventID') };
        case Token.OpenElement:
          element = this.#readName(position + 7);
          position = this.#skipName(position + 7) + (token & HAS_MORE_FLAG ? 4 : 0);
          break;
        case Token.Attribute:
          attribute = this.#readName(position + 1);
          position = this.#skipName(position + 1);
          break;
        case Token.CloseStart:
          attribute = undefined;
          position++;
          break;
        case Token.CloseEmpty:
        case Token.EndElement:
          element = '';
          attribute = undefined;
          position++;
          break;
        case Token.Text:
          slot = { offset: position + 4, bytes: 2 * view.getUint16(position + 2, true) };
          position = slot.offset + slot.bytes;
          break;
        case Token.Value:
        case Token.OptionalValue:
          slot = view.getUint16(position + 1, true);
          position += 4;
          break;
        case Token.CData:
        case Token.Instruction:
          position += 3 + 2 * view.getUint16(position + 1, true);
          break;
        case Token.Character:
          position += 3;
          break;
        case Token.Entity:
        case Token.Target:
          position = this.#skipName(position + 1);
          break;
        case Token.Fragment:
          position += 4;
          break;
        default:
          throw new RangeError(`unknown BinXml token ${token} at offset ${position}`);
      }
      if (slot === undefined) continue;
      if (attribute === undefined) slots.set(element, slot);
      else if (element === 'Data' && typeof slot !== 'number')
        element = `Data.${this.#readText(slot.offset, slot.bytes)}`;
      else if (element === 'Provider') slots.set(`Provider.${attribute}`, slot);
    }
    throw new RangeError(`the template at offset ${start} has no end token`);
  }

  #readName(link: number): string {
    const offset = this.view.getUint32(link, true);
    let name = this.#names.get(offset);
    if (name === undefined) {
      name = this.#readText(offset + NAME_HEADER_BYTES, 2 * this.view.getUint16(offset + NAME_HEADER_BYTES - 2, true));
      this.#names.set(offset, name);
    }
    return name;
  }

  /** Returns the position after the name at `link`. A name is inline at its first use in a chunk, and linked later. */
  #skipName(link: number): number {
    const next = link + 4;
    if (this.view.getUint32(link, true) !== next) return next;
    return next + NAME_HEADER_BYTES + 2 * this.view.getUint16(next + NAME_HEADER_BYTES - 2, true) + 2;
  }

  /** Truncates to 64 characters, which no relevant name exceeds. */
  #readText(position: number, bytes: number): string {
    return this.#chunk.toString('utf16le', position, position + Math.min(bytes, 128));
  }
}
