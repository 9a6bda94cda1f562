import type { Random } from '../../synthetic-case/random.ts';

const BOUNDARY_VALUES = [
  0,
  1,
  2,
  7,
  8,
  0x7f,
  0x80,
  0xff,
  0x200,
  0x1000,
  0x7fff,
  0xffff,
  2 ** 24,
  2 ** 31 - 1,
  2 ** 31,
  2 ** 32 - 1,
];

/**
 * Mutates `bytes` at a few offsets within `reads`, the ranges that a scan of the original reads. Returns the new length.
 * Each range is equally likely, so a small header is mutated as often as a large table.
 */
export function mutateBytes(bytes: Buffer, reads: readonly [number, number][], random: Random): number {
  const nextBelow = (bound) => random.nextInteger(0, bound - 1);
  const pick = (items) => random.pick<never>(items);
  const pickOffset = ([start, length]) => {
    let offset = start + nextBelow(nextBelow(4) === 0 ? Math.min(length, 128) : length);
    // Most of a disk is padding, so prefer an offset near non-zero data.
    for (let attempt = 0; attempt < 200 && !(bytes[offset] | bytes[offset + 4] | bytes[offset - 4]); attempt++)
      offset = start + nextBelow(length);
    return Math.min(offset, bytes.length - 8);
  };
  const edits = [
    (offset) => bytes.writeUInt8(bytes[offset] ^ (1 << nextBelow(8)), offset),
    (offset) => bytes.writeUInt8(nextBelow(256), offset),
    (offset) => bytes.writeUInt8((bytes[offset] + pick([1, 8, 248, 255])) & 0xff, offset),
    (offset) => bytes.writeUInt16LE(pick(BOUNDARY_VALUES) & 0xffff, offset - (offset % 2)),
    (offset) => bytes.writeUInt32LE(pick(BOUNDARY_VALUES), offset - (offset % 4)),
    (offset) => bytes.writeUInt32BE(pick(BOUNDARY_VALUES), offset - (offset % 4)),
    (offset) => bytes.fill(pick([0, 0xff]), offset, Math.min(bytes.length, offset + pick([8, 8, 64, 512, 4096]))),
    (offset) => {
      const sourceOffset = pickOffset(pick(reads));
      const length = pick([8, 8, 32, 512, 1024, 4096]);
      bytes.copy(
        bytes,
        offset - (offset % length),
        sourceOffset - (sourceOffset % length),
        sourceOffset - (sourceOffset % length) + length,
      );
    },
  ];
  const read = pick(reads);
  for (let remainingCount = pick([1, 1, 2, 4, 16, 64]); remainingCount > 0; remainingCount--)
    pick(edits)(pickOffset(nextBelow(2) ? read : pick(reads)));
  return nextBelow(25) === 0 ? pickOffset(pick(reads)) : bytes.length;
}
