// Serializes RFC 8785 canonical JSON directly to bytes. This is the most expensive step of signing and verification,
// and takes a third of the time of sorting a copy for JSON.stringify. Also runs in a browser.

import { decodeUtf8, encodeUtf8 } from './encoding.ts';

const CharCode = {
  Space: 0x20,
  Quote: 0x22,
  Comma: 0x2c,
  OpenArray: 0x5b,
  Backslash: 0x5c,
  CloseArray: 0x5d,
  OpenObject: 0x7b,
  CloseObject: 0x7d,
  Delete: 0x7f,
} as const;
type CharCode = (typeof CharCode)[keyof typeof CharCode];

/** Bytes packed into little-endian 32-bit words, for faster copying. */
interface PackedBytes {
  readonly words: Int32Array;
  readonly length: number;
}

/** The cached serialization order for objects that have `keys`, in that insertion order. */
interface ObjectShape {
  readonly keys: readonly string[];
  /** In sorted order. `keyIndex` indexes `keys`, and `label` caches the quoted key and its colon. */
  readonly fields: readonly { readonly keyIndex: number; label: PackedBytes | undefined }[];
}

/** Bound the memory that a malicious leaf can make the shape cache use. Valid leaves have far fewer shapes. */
const MAX_FIRST_KEY_COUNT = 512;
const MAX_SHAPES_PER_KEY_COUNT = 16;
const shapesByFirstKey = new Map<string, ObjectShape[]>();

function getShape(keys: readonly string[]): ObjectShape {
  const cachedShapes = shapesByFirstKey.get(keys[0]) ?? [];
  for (const shape of cachedShapes) if (haveSameKeys(shape.keys, keys)) return shape;
  const sortedIndexes = keys.map((_, index) => index).sort((a, b) => (keys[a] < keys[b] ? -1 : 1));
  const shape = { keys, fields: sortedIndexes.map((keyIndex) => ({ keyIndex, label: undefined })) };
  if (shapesByFirstKey.size === MAX_FIRST_KEY_COUNT) shapesByFirstKey.clear();
  shapesByFirstKey.set(keys[0], [...cachedShapes.slice(1 - MAX_SHAPES_PER_KEY_COUNT), shape]);
  return shape;
}

/** Skips the first key, which is the cache key and so is known to be equal. */
function haveSameKeys(a: readonly string[], b: readonly string[]): boolean {
  if (a.length !== b.length) return false;
  for (let index = 1; index < a.length; index++) if (a[index] !== b[index]) return false;
  return true;
}

function packText(text: string): PackedBytes {
  const bytes = encodeUtf8(text);
  const padded = new Uint8Array(4 * Math.ceil(bytes.length / 4));
  padded.set(bytes);
  const view = new DataView(padded.buffer);
  const words = Int32Array.from({ length: padded.length / 4 }, (_, wordIndex) => view.getInt32(4 * wordIndex, true));
  return { words, length: bytes.length };
}

function quoteString(text: string): string {
  if (/\p{Surrogate}/u.test(text)) throw new Error('Lone surrogate is not allowed');
  return JSON.stringify(text);
}

/** Writes canonical JSON and raw ASCII to a reusable buffer. */
export class CanonicalWriter {
  length = 0;
  #bytes = new Uint8Array(1 << 12);
  #view = new DataView(this.#bytes.buffer);

  /** Returns the written bytes and resets the writer. The view is valid until the next write. */
  takeBytes(): Uint8Array {
    const written = this.#bytes.subarray(0, this.length);
    this.length = 0;
    return written;
  }

  writeValue(value: unknown): void {
    if (typeof value === 'string') this.#writeString(value);
    else if (typeof value === 'object' && value !== null) {
      if (Array.isArray(value)) this.#writeArray(value);
      else if (hasToJson(value)) this.writeValue(value.toJSON());
      else this.#writeObject(value);
    } else if (typeof value === 'boolean' || Number.isFinite(value)) this.writeAscii(`${value}`);
    else if (value === null || value === undefined) this.writeAscii('null');
    else throw new Error(`${typeof value === 'number' ? Math.abs(value) : typeof value} is not allowed`);
  }

  writeAscii(text: string): void {
    const bytes = this.#reserveBytes(text.length);
    const { length } = this;
    for (let index = 0; index < text.length; index++) bytes[length + index] = text.charCodeAt(index);
    this.length = length + text.length;
  }

  #writeString(text: string): void {
    const bytes = this.#reserveBytes(2 * text.length + 2);
    let offset = this.length;
    bytes[offset++] = CharCode.Quote;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code < CharCode.Space || code > CharCode.Delete) {
        this.#writeEscapedString(text);
        return;
      }
      if (code === CharCode.Quote || code === CharCode.Backslash) bytes[offset++] = CharCode.Backslash;
      bytes[offset++] = code;
    }
    bytes[offset++] = CharCode.Quote;
    this.length = offset;
  }

  #writeEscapedString(text: string): void {
    const encoded = encodeUtf8(quoteString(text));
    this.#reserveBytes(encoded.length).set(encoded, this.length);
    this.length += encoded.length;
  }

  #writeArray(items: readonly unknown[]): void {
    this.#writeByte(CharCode.OpenArray);
    for (let index = 0; index < items.length; index++) {
      if (index > 0) this.#writeByte(CharCode.Comma);
      this.writeValue(items[index]);
    }
    this.#writeByte(CharCode.CloseArray);
  }

  #writeObject(object: object): void {
    const { keys, fields } = getShape(Object.keys(object));
    const values = Object.values(object);
    let separator: CharCode = CharCode.OpenObject;
    for (let index = 0; index < fields.length; index++) {
      const field = fields[index];
      const value = values[field.keyIndex];
      if (value === undefined) continue;
      field.label ??= packText(`${quoteString(keys[field.keyIndex])}:`);
      const { words, length } = field.label;
      this.#reserveBytes(4 * words.length + 1)[this.length] = separator;
      const view = this.#view;
      const start = this.length + 1;
      for (let wordIndex = 0; wordIndex < words.length; wordIndex++)
        view.setInt32(start + 4 * wordIndex, words[wordIndex], true);
      this.length = start + length;
      this.writeValue(value);
      separator = CharCode.Comma;
    }
    if (separator === CharCode.OpenObject) this.#writeByte(separator);
    this.#writeByte(CharCode.CloseObject);
  }

  #writeByte(code: CharCode): void {
    this.#reserveBytes(1)[this.length++] = code;
  }

  #reserveBytes(byteCount: number): Uint8Array {
    if (this.length + byteCount > this.#bytes.length) this.#growBuffer(byteCount);
    return this.#bytes;
  }

  #growBuffer(byteCount: number): void {
    const newBytes = new Uint8Array(2 * (this.length + byteCount));
    newBytes.set(this.#bytes);
    this.#bytes = newBytes;
    this.#view = new DataView(newBytes.buffer);
  }
}

function hasToJson(value: { toJSON?: unknown }): value is { toJSON(): unknown } {
  return typeof value.toJSON === 'function';
}

const sharedWriter = new CanonicalWriter();

export function canonicalizeJson(value: object): string {
  sharedWriter.length = 0;
  sharedWriter.writeValue(value);
  return decodeUtf8(sharedWriter.takeBytes());
}
