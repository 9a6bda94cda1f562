// Builds partition tables and VSS stores around given volumes, from the format specifications.
import { crc32 } from 'node:zlib';

const ALIGNMENT_BYTES = 1 << 16;
const VSS_BLOCK_BYTES = 0x4000;
const roundUp = (length, unit) => Math.ceil(length / unit) * unit;

export function encodeGuid(text) {
  const groups = text.split('-').map((group) => Buffer.from(group, 'hex'));
  return Buffer.concat(groups.map((group, index) => (index < 3 ? group.reverse() : group)));
}

function allocateDisk(contents) {
  let end = ALIGNMENT_BYTES;
  const starts = contents.map((content) => {
    const start = end + ALIGNMENT_BYTES;
    end = start + roundUp(content.length, ALIGNMENT_BYTES);
    return start;
  });
  const disk = Buffer.alloc(end + ALIGNMENT_BYTES);
  for (const [index, content] of contents.entries()) content.copy(disk, starts[index]);
  return { disk, starts };
}

function writeEntry(disk, table, slot, type, start, sectors) {
  const offset = table + 446 + 16 * slot;
  disk[offset + 4] = type;
  disk.writeUInt32LE(start, offset + 8);
  disk.writeUInt32LE(sectors, offset + 12);
  disk.writeUInt16BE(0x55aa, table + 510);
}

export function createMbrDisk(primary, logical = [], sectorSize = 512) {
  const contents = [...primary, ...logical];
  const { disk, starts } = allocateDisk(contents);
  const countSectors = (index) => Math.ceil(contents[index].length / sectorSize);
  const extended = starts[primary.length] - ALIGNMENT_BYTES;
  for (const [index, start] of starts.entries()) {
    const table = start - ALIGNMENT_BYTES;
    if (index < primary.length) writeEntry(disk, 0, index, 7, start / sectorSize, countSectors(index));
    else writeEntry(disk, table, 0, 7, ALIGNMENT_BYTES / sectorSize, countSectors(index));
    if (index === primary.length)
      writeEntry(disk, 0, index, 0x0f, table / sectorSize, (disk.length - table) / sectorSize);
    if (index > primary.length) {
      writeEntry(
        disk,
        starts[index - 1] - ALIGNMENT_BYTES,
        1,
        5,
        (table - extended) / sectorSize,
        countSectors(index) + ALIGNMENT_BYTES / sectorSize,
      );
    }
  }
  return disk;
}

const GPT_TYPES = {
  data: 'ebd0a0a2-b9e5-4433-87c0-68b6b72699c7',
  efi: 'c12a7328-f81f-11d2-ba4b-00a0c93ec93b',
  reserved: 'e3c9e316-0b5c-4db8-817d-f92df00215ae',
};

/** @param partitions Pairs of type and content. */
export function createGptDisk(partitions, sectorSize = 512) {
  const { disk, starts } = allocateDisk(partitions.map(([, content]) => content));
  const entries = Buffer.alloc(128 * 128);
  for (const [slot, [type, content]] of partitions.entries()) {
    encodeGuid(GPT_TYPES[type]).copy(entries, 128 * slot);
    entries.writeUInt32LE(starts[slot] / sectorSize, 128 * slot + 32);
    entries.writeUInt32LE(starts[slot] / sectorSize + Math.ceil(content.length / sectorSize) - 1, 128 * slot + 40);
  }
  const lastSector = disk.length / sectorSize - 1;
  writeEntry(disk, 0, 0, 0xee, 1, lastSector);
  for (const [headerSector, alternateSector, entriesSector] of [
    [1, lastSector, 2],
    [lastSector, 1, lastSector - entries.length / sectorSize],
  ]) {
    const header = disk.subarray(headerSector * sectorSize, headerSector * sectorSize + 92);
    header.write('EFI PART');
    const fields = {
      8: 0x10000,
      12: 92,
      24: headerSector,
      32: alternateSector,
      40: 34,
      48: lastSector - 33,
      72: entriesSector,
      80: 128,
      84: 128,
    };
    for (const [offset, value] of Object.entries({ ...fields, 88: crc32(entries) }))
      header.writeUInt32LE(value, Number(offset));
    header.writeUInt32LE(crc32(header), 16);
    entries.copy(disk, entriesSector * sectorSize);
  }
  return disk;
}

/**
 * Returns the `live` volume followed by a VSS store for each of `snapshots`.
 * @param snapshots Oldest first. Each has its `image`, the time `taken`, and optionally the indexes of its `free` blocks.
 */
export function appendShadowCopies(live, snapshots) {
  const volume = Buffer.concat([live], roundUp(live.length, VSS_BLOCK_BYTES));
  const storeBlocks = [];
  const appendBlock = (block) => volume.length + VSS_BLOCK_BYTES * (storeBlocks.push(block) - 1);
  const createListBlock = (type, block = Buffer.alloc(VSS_BLOCK_BYTES)) => {
    encodeGuid('3808876b-c176-4e48-b7ae-04046e6cc752').copy(block);
    block.writeUInt32LE(1, 16);
    block.writeUInt32LE(type, 20);
    return block;
  };
  const catalog = createListBlock(2);
  createListBlock(1, volume.subarray(0x1e00, 0x2000).fill(0)).writeUInt32LE(appendBlock(catalog), 48);
  for (const [index, { image, taken, free = [] }] of snapshots.entries()) {
    const descriptors = createListBlock(3);
    const bitmap = createListBlock(6);
    const newer = snapshots[index + 1]?.image ?? live;
    for (let offset = 0, slot = 128; offset < live.length; offset += VSS_BLOCK_BYTES) {
      const block = image.subarray(offset, offset + VSS_BLOCK_BYTES);
      if (block.equals(newer.subarray(offset, offset + VSS_BLOCK_BYTES)) || free.includes(offset / VSS_BLOCK_BYTES))
        continue;
      descriptors.writeUInt32LE(offset, slot);
      descriptors.writeUInt32LE(appendBlock(Buffer.concat([block], VSS_BLOCK_BYTES)), slot + 16);
      slot += 32;
    }
    for (const block of free) bitmap[128 + (block >> 3)] |= 1 << (block & 7);
    const [snapshot, store] = [0, 128].map((offset) => catalog.subarray(128 + 256 * index + offset));
    // The entry types, then the store ID of each entry and the snapshot's sequence number.
    snapshot[0] = 2;
    store[0] = 3;
    snapshot[16] = index + 1;
    store[16] = index + 1;
    snapshot[32] = index + 1;
    snapshot.writeBigUInt64LE(taken, 48);
    store.writeUInt32LE(appendBlock(descriptors), 8);
    store.writeUInt32LE(appendBlock(bitmap), 48);
  }
  return Buffer.concat([volume, ...storeBlocks]);
}
