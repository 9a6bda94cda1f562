// Integer and GUID fields, and the checksums that container formats use.

const ADLER_MODULUS = 65521;
/** The longest run of bytes over which both Adler-32 sums stay below 2^31. */
const MAX_ADLER_RUN_BYTES = 3800;

/** Exact below 2^53. A larger offset or size is out of range for any source. */
export function readUint64LE(bytes: Buffer, offset: number): number {
  return bytes.readUInt32LE(offset + 4) * 2 ** 32 + bytes.readUInt32LE(offset);
}

export function readUint64BE(bytes: Buffer, offset: number): number {
  return bytes.readUInt32BE(offset) * 2 ** 32 + bytes.readUInt32BE(offset + 4);
}

/** Formats the GUID at `offset`. In the Windows layout, the first three groups are little-endian. */
export function readGuid(bytes: Buffer, offset: number): string {
  const copyRange = (start: number, end: number) => Buffer.from(bytes.subarray(offset + start, offset + end));
  const groups = [
    copyRange(0, 4).reverse(),
    copyRange(4, 6).reverse(),
    copyRange(6, 8).reverse(),
    copyRange(8, 10),
    copyRange(10, 16),
  ];
  return groups.map((group) => group.toString('hex')).join('-');
}

export function isPowerOfTwo(size: number, min: number, max: number): boolean {
  return size >= min && size <= max && Number.isInteger(Math.log2(size));
}

export function adler32(bytes: Uint8Array): number {
  let low = 1;
  let high = 0;
  for (let offset = 0; offset < bytes.length;) {
    for (const end = Math.min(bytes.length, offset + MAX_ADLER_RUN_BYTES); offset < end; offset++) {
      low = (low + bytes[offset]) | 0;
      high = (high + low) | 0;
    }
    low %= ADLER_MODULUS;
    high %= ADLER_MODULUS;
  }
  return high * 0x10000 + low;
}

/** CRC-32C (Castagnoli), which zlib lacks. The bitwise loop is fast enough, since only headers are checked. */
export function crc32c(bytes: Uint8Array): number {
  let crc = -1;
  for (let offset = 0; offset < bytes.length; offset++) {
    crc ^= bytes[offset];
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (-(crc & 1) & 0x82f63b78);
  }
  return ~crc >>> 0;
}
