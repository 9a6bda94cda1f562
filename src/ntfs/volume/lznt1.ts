const CHUNK_BYTES = 4096;

const ChunkHeader = {
  /** Mask of the chunk's stored length, excluding the header, minus one. */
  Length: 0x0fff,
  Compressed: 0x8000,
} as const;

const MIN_MATCH_LENGTH = 3;

/**
 * Decompresses one compression unit ([MS-XCA] 2.5), zero-padded to `size` bytes. Returns undefined if `stored` is
 * invalid.
 */
export function decompressLznt1(stored: Buffer, size: number): Buffer | undefined {
  const content = Buffer.alloc(size);
  for (let offset = 0, start = 0; offset + 2 <= stored.length && start < size; start += CHUNK_BYTES) {
    const header = stored.readUInt16LE(offset);
    if (header === 0) break;
    const end = offset + 2 + (header & ChunkHeader.Length) + 1;
    if (end > stored.length) return undefined;
    const chunk = stored.subarray(offset + 2, end);
    const output = content.subarray(start, start + CHUNK_BYTES);
    if (!(header & ChunkHeader.Compressed)) chunk.copy(output);
    else if (!decompressChunk(chunk, output)) return undefined;
    offset = end;
  }
  return content;
}

/**
 * Each flag byte marks the next eight tokens as literals (0) or back-references (1). Returns false if `chunk` is
 * invalid.
 */
function decompressChunk(chunk: Buffer, output: Buffer): boolean {
  let outputLength = 0;
  let lengthBits = 12;
  for (let offset = 0; offset < chunk.length;) {
    // Bit 8 is a sentinel that ends the loop after eight tokens.
    for (let flags = chunk[offset++] | 0x100; flags > 1 && offset < chunk.length; flags >>= 1) {
      if (!(flags & 1)) {
        output[outputLength++] = chunk[offset++];
        continue;
      }
      if (offset + 2 > chunk.length) return false;
      const token = chunk[offset] | (chunk[offset + 1] << 8);
      offset += 2;
      // The displacement uses as many of the 16 bits as are needed to reach the start of the chunk.
      while (outputLength > 0x10000 >> lengthBits) lengthBits--;
      const displacement = (token >> lengthBits) + 1;
      const end = outputLength + (token & ((1 << lengthBits) - 1)) + MIN_MATCH_LENGTH;
      if (displacement > outputLength || end > output.length) return false;
      for (; outputLength < end; outputLength++) output[outputLength] = output[outputLength - displacement];
    }
  }
  return outputLength <= output.length;
}
