/** Writes the little-endian fields of one structure sequentially. Skipped bytes are zero. */
export class StructWriter {
  readonly buffer: Buffer;
  #offset = 0;

  constructor(size: number) {
    this.buffer = Buffer.allocUnsafe(size).fill(0);
  }

  u8(value: number): this {
    this.#offset = this.buffer.writeUInt8(value, this.#offset);
    return this;
  }

  u16(value: number): this {
    this.#offset = this.buffer.writeUInt16LE(value, this.#offset);
    return this;
  }

  u32(value: number): this {
    this.#offset = this.buffer.writeUInt32LE(value, this.#offset);
    return this;
  }

  u64(value: number | bigint): this {
    if (typeof value === 'number') return this.u32(value % 2 ** 32).u32(Math.floor(value / 2 ** 32));
    this.#offset = this.buffer.writeBigUInt64LE(value, this.#offset);
    return this;
  }

  reference({ record, sequence }: FileReference): this {
    return this.u32(record).u16(0).u16(sequence);
  }

  bytes(value: Uint8Array): this {
    this.buffer.set(value, this.#offset);
    this.#offset += value.length;
    return this;
  }

  text(value: string, encoding: 'latin1' | 'utf16le' = 'utf16le'): this {
    this.#offset += this.buffer.write(value, this.#offset, encoding);
    return this;
  }

  seek(offset: number): this {
    this.#offset = offset;
    return this;
  }
}

export interface FileReference {
  readonly record: number;
  readonly sequence: number;
}

export const EMPTY_BUFFER: Buffer = Buffer.alloc(0);
export const SECTOR_BYTES = 512;
/** The page size of $J and $LogFile, and the size of an INDX block. */
export const PAGE_BYTES = 4096;

export function alignUp(value: number, alignment = 8): number {
  return Math.ceil(value / alignment) * alignment;
}

/** Moves the last two bytes of each sector of `block` into its update sequence array, in place. */
export function applyFixups(block: Buffer): Buffer {
  const arrayOffset = block.readUInt16LE(4);
  const updateSequenceNumber = 1;
  block.writeUInt16LE(updateSequenceNumber, arrayOffset);
  for (let sector = 1; sector * SECTOR_BYTES <= block.length; sector++) {
    block.writeUInt16LE(block.readUInt16LE(sector * SECTOR_BYTES - 2), arrayOffset + 2 * sector);
    block.writeUInt16LE(updateSequenceNumber, sector * SECTOR_BYTES - 2);
  }
  return block;
}

export function encodeBitmap(bitCount: number, isSet: (bit: number) => boolean): Buffer {
  const bytes = Buffer.alloc(alignUp(bitCount, 64) / 8);
  for (let bit = 0; bit < bitCount; bit++) if (isSet(bit)) bytes[bit >> 3] |= 1 << (bit & 7);
  return bytes;
}
