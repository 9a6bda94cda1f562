import { UnstompError } from '../../core/errors.ts';

const BLOCK_BYTES = 65_536;
const SYMBOL_COUNT = 512;
const MAX_CODE_BITS = 15;
const MIN_MATCH_LENGTH = 3;

/** Indexed by the next 15 input bits. Each entry is `symbol << 4 | codeLength`. */
const table = new Uint16Array(1 << MAX_CODE_BITS);

/** Decompresses LZ77+Huffman data ([MS-XCA] 2.2) to `size` bytes. */
export function decompressXpressHuffman(input: Uint8Array, size: number): Buffer {
  const output = Buffer.alloc(size);
  for (let offset = 0, written = 0; written < size;) {
    buildDecodingTable(input, offset);
    offset += SYMBOL_COUNT / 2;
    let bits = (input[offset] << 16) | (input[offset + 1] << 24) | input[offset + 2] | (input[offset + 3] << 8);
    // The number of valid bits in `bits` beyond the first 16.
    let spareBits = 16;
    offset += 4;
    for (const blockEnd = Math.min(size, written + BLOCK_BYTES); written < blockEnd;) {
      const entry = table[bits >>> (32 - MAX_CODE_BITS)];
      const symbol = entry >> 4;
      bits <<= entry & 15;
      spareBits -= entry & 15;
      if (spareBits < 0) {
        bits |= (input[offset] | (input[offset + 1] << 8)) << -spareBits;
        spareBits += 16;
        offset += 2;
      }
      if (symbol < 256) {
        output[written++] = symbol;
        continue;
      }
      let length = symbol & 15;
      if (length === 15) {
        length += input[offset++];
        if (length === 15 + 255) {
          length = input[offset] | (input[offset + 1] << 8);
          offset += 2;
          if (length === 0) {
            length =
              input[offset] + input[offset + 1] * 2 ** 8 + input[offset + 2] * 2 ** 16 + input[offset + 3] * 2 ** 24;
            offset += 4;
          }
        }
      }
      const distanceBits = (symbol >> 4) & 15;
      const distance = (1 << distanceBits) + ((bits >>> 1) >>> (31 - distanceBits));
      bits <<= distanceBits;
      spareBits -= distanceBits;
      if (spareBits < 0) {
        bits |= (input[offset] | (input[offset + 1] << 8)) << -spareBits;
        spareBits += 16;
        offset += 2;
      }
      const end = written + length + MIN_MATCH_LENGTH;
      if (distance > written || !(end <= size))
        throw createCompressionError(`match of distance ${distance} at output offset ${written} is out of bounds`);
      for (; written < end; written++) output[written] = output[written - distance];
    }
    if (offset > input.length) throw createCompressionError(`truncated at ${input.length} bytes`);
  }
  return output;
}

function buildDecodingTable(input: Uint8Array, offset: number): void {
  if (offset + SYMBOL_COUNT / 2 > input.length) throw createCompressionError(`truncated at ${input.length} bytes`);
  let entryCount = 0;
  for (let length = 1; length <= MAX_CODE_BITS; length++) {
    for (let symbol = 0; symbol < SYMBOL_COUNT; symbol++) {
      if (((input[offset + (symbol >> 1)] >> (4 * (symbol & 1))) & 15) !== length) continue;
      const end = entryCount + (1 << (MAX_CODE_BITS - length));
      table.fill((symbol << 4) | length, entryCount, end);
      entryCount = end;
    }
  }
  if (entryCount !== table.length)
    throw createCompressionError(
      `the Huffman codes at offset ${offset} fill ${entryCount} table entries; expected ${table.length}`,
    );
}

function createCompressionError(reason: string): UnstompError {
  return new UnstompError('bad-prefetch', `the compressed data is damaged: ${reason}`);
}
