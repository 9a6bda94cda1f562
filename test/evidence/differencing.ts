// qemu-img cannot write a differencing VHD or VHDX, so these helpers convert its dynamic disks to children.
import { crc32c } from '../../src/evidence/binary.ts';
import { encodeGuid } from './disks.ts';

const MEBIBYTE = 1 << 20;

export function updateVhdChecksum(bytes, checksumOffset) {
  bytes.writeUInt32BE(0, checksumOffset);
  bytes.writeUInt32BE(~bytes.reduce((sum, byte) => sum + byte, 0) >>> 0, checksumOffset);
}

/** Marks only the even sectors of `child` as present, and overwrites the odd ones, which must then come from `parent`. */
export function createVhdChild(child, parent, parentPath) {
  const footer = child.subarray(0, 512);
  const header = child.subarray(512, 1536);
  footer.writeUInt32BE(4, 60);
  parent.copy(header, 40, 68, 84);
  Buffer.from(parentPath, 'utf16le').swap16().copy(header, 64);
  updateVhdChecksum(footer, 64);
  updateVhdChecksum(header, 36);
  const table = header.readUInt32BE(20);
  for (let block = 0; block < header.readUInt32BE(28); block++) {
    const sector = child.readUInt32BE(table + 4 * block);
    if (sector === 0xffffffff) continue;
    child.fill(0xaa, sector * 512, sector * 512 + 512);
    overwriteOddSectors(child.subarray(sector * 512 + 512).subarray(0, 2 * MEBIBYTE));
  }
  return child;
}

export function updateVhdxChecksum(bytes) {
  bytes.writeUInt32LE(crc32c(bytes.fill(0, 4, 8)), 4);
}

export function getVhdxHeaders(disk) {
  const headers = [0x10000, 0x20000].map((offset) => disk.subarray(offset, offset + 4096));
  return headers.sort((a, b) => Number(b.readBigUInt64LE(8) - a.readBigUInt64LE(8)));
}

export function getVhdxRegions(disk) {
  const getRegionOffset = (id) => disk.readUInt32LE(disk.indexOf(encodeGuid(id), 0x30000) + 16);
  return {
    table: getRegionOffset('2dc27766-f623-4200-9d64-115e9bfd4a08'),
    metadata: getRegionOffset('8b7ca206-4790-4b9a-b8fe-575f050f886e'),
  };
}

/** Like `createVhdChild`, for a VHDX with 1 MiB blocks. All of the first block comes from `parent`. */
export function createVhdxChild(child, parent, parentPath) {
  const { table, metadata } = getVhdxRegions(child);
  const parameters = child.indexOf(encodeGuid('caa16737-fa36-4d43-b3b6-33f0aa44e76b'), metadata);
  child[metadata + child.readUInt32LE(parameters + 16) + 4] |= 2;
  const id = getVhdxHeaders(parent)[0].subarray(32, 48);
  const groups = [4, 6, 8, 10, 16].map((end, index, ends) => Buffer.from(id.subarray(ends[index - 1] ?? 0, end)));
  const linkage = groups.map((group, index) => (index < 3 ? group.reverse() : group).toString('hex')).join('-');

  const item = metadata + 32 + 32 * child[metadata + 10]++;
  encodeGuid('a8d35f2d-b30b-454d-abf7-d3d84834ab0c').copy(child, item);
  child.writeUInt32LE(0x20000, item + 16);
  child.writeUInt32LE(0x1000, item + 20);
  const locator = child.subarray(metadata + 0x20000);
  locator[18] = 2;
  for (const [index, text] of ['parent_linkage', `{${linkage}}`, 'relative_path', parentPath].entries()) {
    const entry = 20 + 12 * (index >> 1);
    const offset = 0x200 * (index + 1);
    locator.writeUInt32LE(offset, entry + 4 * (index & 1));
    locator.writeUInt16LE(locator.write(text, offset, 'utf16le'), entry + 8 + 2 * (index & 1));
  }

  for (let block = 1; block < 4096; block++) {
    const entry = child.readUInt32LE(table + 8 * block);
    if (entry % 8 !== 6) continue;
    child[table + 8 * block] = 7;
    overwriteOddSectors(child.subarray(entry - 6, entry - 6 + MEBIBYTE));
  }
  child.writeUInt32LE(0, table);
  child.writeUInt32LE(child.length + 6, table + 8 * 4096);
  return Buffer.concat([child, Buffer.alloc(MEBIBYTE, 0x55)]);
}

function overwriteOddSectors(block) {
  for (let offset = 512; offset < block.length; offset += 1024) block.fill(0xee, offset, offset + 512);
}
