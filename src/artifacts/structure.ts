import { UnstompError } from '../core/errors.ts';
import type { FileTime } from '../core/filetime.ts';

/** Reads the little-endian fields of one structure. An out-of-bounds read throws `bad-witness`. */
export class Structure {
  readonly name: string;
  readonly bytes: Buffer;

  /** @param name Used in error messages, such as `the LinkInfo`. */
  constructor(name: string, bytes: Buffer) {
    this.name = name;
    this.bytes = bytes;
  }

  get size(): number {
    return this.bytes.length;
  }

  u16(offset: number): number {
    return this.bytes.readUInt16LE(this.#checkBounds(offset, 2));
  }

  u32(offset: number): number {
    return this.bytes.readUInt32LE(this.#checkBounds(offset, 4));
  }

  /** Returns null for zero, which means unknown, and for negative values, which Windows cannot store. */
  readTime(offset: number): FileTime | null {
    const ticks = this.bytes.readBigInt64LE(this.#checkBounds(offset, 8));
    return ticks > 0n ? (ticks as FileTime) : null;
  }

  slice(name: string, offset: number, length: number): Structure {
    if (!this.#contains(offset, length))
      throw createDamageError(
        `${name} (${length} bytes at offset ${offset}) exceeds ${this.name} (${this.size} bytes)`,
      );
    return new Structure(name, this.bytes.subarray(offset, offset + length));
  }

  /** Decodes up to the first NUL. Lone surrogates are preserved, as in NTFS names. */
  readText(encoding: 'latin1' | 'utf16le', offset: number, length = this.size - offset): string {
    return this.bytes.toString(encoding, this.#checkBounds(offset, length), offset + length).split('\0', 1)[0];
  }

  #contains(offset: number, length: number): boolean {
    return offset >= 0 && length >= 0 && offset + length <= this.size;
  }

  #checkBounds(offset: number, length: number): number {
    if (this.#contains(offset, length)) return offset;
    throw createDamageError(`a field (${length} bytes at offset ${offset}) exceeds ${this.name} (${this.size} bytes)`);
  }
}

export function createDamageError(message: string): UnstompError {
  return new UnstompError('bad-witness', message);
}

/** A file with more damaged parts is rejected, because its remaining parts are not trustworthy. */
const MAX_DAMAGED_PART_COUNT = 1000;

/** Counts a file's unreadable parts, so that parsing can continue with the others. */
export class DamageCollector {
  #first: string | undefined;
  #count = 0;

  add(message: string): void {
    this.#first ??= message;
    if (++this.#count > MAX_DAMAGED_PART_COUNT)
      throw new UnstompError(
        'too-large',
        `over ${MAX_DAMAGED_PART_COUNT} parts are damaged; the first: ${this.#first}`,
      );
  }

  /** Returns undefined and records the error if `read` finds damage. Rethrows `too-large`, which rejects the file. */
  tryRead<T>(read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof UnstompError) || error.code === 'too-large') throw error;
      this.add(error.message);
      return undefined;
    }
  }

  get summary(): string | undefined {
    return this.#count > 1 ? `${this.#first} (and ${this.#count - 1} more)` : this.#first;
  }
}
