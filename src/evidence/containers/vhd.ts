import { isPowerOfTwo, readUint64BE } from '../binary.ts';
import { createBlockSource, createEntryReader, createPartialBlock } from '../block-source.ts';
import { type ByteSource, readBytes } from '../byte-source.ts';
import { createMalformedError } from '../errors.ts';
import type { ContainerFile, Disk } from './container.ts';

const Footer = {
  Header: 16,
  Size: 48,
  Type: 60,
  Checksum: 64,
  Id: 68,
  End: 512,
} as const;

const Header = {
  Table: 16,
  Entries: 28,
  BlockSize: 32,
  Checksum: 36,
  ParentId: 40,
  ParentName: 64,
  Locators: 576,
  LocatorsEnd: 768,
  End: 1024,
} as const;

const Locator = {
  Length: 8,
  Position: 16,
  End: 24,
} as const;

const SECTOR_BYTES = 512;
const DIFFERENCING_DISK_TYPE = 4;
const UNALLOCATED_BLOCK = 0xffffffff;

/** Opens a dynamic or differencing VHD, which starts with a copy of its footer. A fixed VHD is read as a raw disk. */
export async function openVhd(file: ContainerFile): Promise<Disk> {
  const { source } = file;
  const footer = verifyChecksum('footer', await readBytes(source, 0, Footer.End), Footer.Checksum);
  const header = verifyChecksum(
    'header',
    await readBytes(source, readUint64BE(footer, Footer.Header), Header.End),
    Header.Checksum,
  );
  const size = readUint64BE(footer, Footer.Size);
  const blockSize = header.readUInt32BE(Header.BlockSize);
  if (!isPowerOfTwo(blockSize, SECTOR_BYTES, 256 << 20))
    throw createMalformedError(
      'VHD',
      `its block size is ${blockSize}, expected a power of two from 512 bytes to 256 MiB`,
    );
  const parent =
    footer.readUInt32BE(Footer.Type) === DIFFERENCING_DISK_TYPE
      ? await file.openParent(await readParentPaths(source, header), [readId(header, Header.ParentId)])
      : undefined;
  const tableOffset = readUint64BE(header, Header.Table);
  const entryCount = header.readUInt32BE(Header.Entries);
  const bitmapBytes = Math.ceil(blockSize / SECTOR_BYTES / 8 / SECTOR_BYTES) * SECTOR_BYTES;
  const readEntry = createEntryReader(source);
  const disk = createBlockSource(Math.min(size, entryCount * blockSize), blockSize, async (index) => {
    const sector = (await readEntry(tableOffset + 4 * index, 4)).readUInt32BE();
    const parentBlock = parent && { source: parent, position: index * blockSize };
    if (sector === UNALLOCATED_BLOCK) return parentBlock;
    const ownBlock = { source, position: sector * SECTOR_BYTES + bitmapBytes };
    if (!parent) return ownBlock;
    const bitmap = await readEntry(sector * SECTOR_BYTES, bitmapBytes);
    const hasSector = (bit: number) => (bitmap[bit >> 3] & (0x80 >> (bit & 7))) !== 0;
    return createPartialBlock(ownBlock, parentBlock, blockSize, SECTOR_BYTES, hasSector);
  });
  return { source: disk, identity: readId(footer, Footer.Id) };
}

/** Returns the ID in the footer of a fixed VHD, or undefined if `source` has no footer. */
export async function readFixedVhdIdentity(source: ByteSource): Promise<string | undefined> {
  if (source.size < Footer.End) return undefined;
  const footer = await readBytes(source, source.size - Footer.End, Footer.End);
  return footer.toString('latin1', 0, 8) === 'conectix' ? readId(footer, Footer.Id) : undefined;
}

function readId(bytes: Buffer, offset: number): string {
  return bytes.toString('hex', offset, offset + 16);
}

function verifyChecksum(structure: string, bytes: Buffer, checksumOffset: number): Buffer {
  const sum = bytes.reduce(
    (total, byte, offset) => (offset >= checksumOffset && offset < checksumOffset + 4 ? total : total + byte),
    0,
  );
  const expected = bytes.readUInt32BE(checksumOffset);
  const actual = ~sum >>> 0;
  if (actual !== expected) {
    throw createMalformedError('VHD', `its ${structure} fails its checksum: expected ${expected}, found ${actual}`);
  }
  return bytes;
}

async function readParentPaths(source: ByteSource, header: Buffer): Promise<string[]> {
  const names: Buffer[] = [Buffer.from(header.subarray(Header.ParentName, Header.Locators)).swap16()];
  for (let offset: number = Header.Locators; offset < Header.LocatorsEnd; offset += Locator.End) {
    if (!/^W2[rk]u$/.test(header.toString('latin1', offset, offset + 4))) continue;
    const length = Math.min(1 << 16, header.readUInt32BE(offset + Locator.Length));
    names.push(await readBytes(source, readUint64BE(header, offset + Locator.Position), length));
  }
  return names.map((name) => name.toString('utf16le').split('\0')[0]);
}
