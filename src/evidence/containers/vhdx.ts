import { UnstompError } from '../../core/errors.ts';
import { crc32c, isPowerOfTwo, readGuid, readUint64LE } from '../binary.ts';
import { createBlockSource, createEntryReader, createPartialBlock } from '../block-source.ts';
import { type ByteSource, isZero, readBytes } from '../byte-source.ts';
import { createMalformedError } from '../errors.ts';
import type { ContainerFile, Disk } from './container.ts';

const Header = {
  Sequence: 8,
  DataWriteId: 32,
  LogId: 48,
  LogLength: 68,
  Log: 72,
  End: 4096,
} as const;

const LogEntry = {
  LogId: 32,
  End: 48,
} as const;

/** The region table and the metadata table both list 32-byte entries that start with a GUID. */
const Table = {
  RegionCount: 8,
  Regions: 16,
  ItemCount: 10,
  Items: 32,
  End: 0x10000,
} as const;

const Item = {
  Parameters: 'caa16737-fa36-4d43-b3b6-33f0aa44e76b',
  DiskSize: '2fa54224-cd1b-4876-b211-5dbed83bf4b8',
  SectorSize: '8141bf1d-a96f-4709-ba47-f233a8faab5f',
  ParentLocator: 'a8d35f2d-b30b-454d-abf7-d3d84834ab0c',
} as const;

const Locator = {
  Count: 18,
  Entries: 20,
  EntryBytes: 12,
} as const;

/** Blocks in any other state read as zeros. */
const State = {
  NotPresent: 0,
  Present: 6,
  PartlyPresent: 7,
} as const;

const HAS_PARENT = 2;
const MEBIBYTE = 1 << 20;
const SECTORS_PER_BITMAP = 2 ** 23;
/** The format defines five keys. */
const MAX_LOCATOR_KEY_COUNT = 64;

const ENTRY_BYTES = 32;
const HEADER_OFFSETS = [0x10000, 0x20000];
const REGION_TABLE_OFFSETS = [0x30000, 0x40000];
const BLOCK_TABLE_GUID = '2dc27766-f623-4200-9d64-115e9bfd4a08';
const METADATA_GUID = '8b7ca206-4790-4b9a-b8fe-575f050f886e';
const LOG_SECTOR_BYTES = 4096;
/** The format's own limit on a metadata item. */
const MAX_ITEM_BYTES = MEBIBYTE;

interface VhdxLayout {
  readonly identity: string;
  readonly blockTableOffset: number;
  readItem(id: string, minBytes: number): Promise<Buffer>;
  requireEmptyLog(): Promise<void>;
}

export async function openVhdx(file: ContainerFile): Promise<Disk> {
  const { source } = file;
  const layout = await readLayout(source);
  const parameters = await layout.readItem(Item.Parameters, 8);
  const blockSize = parameters.readUInt32LE();
  const sectorSize = (await layout.readItem(Item.SectorSize, 4)).readUInt32LE();
  if (!isPowerOfTwo(blockSize, MEBIBYTE, 256 * MEBIBYTE) || !isPowerOfTwo(sectorSize, 512, 4096)) {
    throw createMalformedError(
      'VHDX',
      `its block size is ${blockSize} and its sector size ${sectorSize}, expected powers of two from 1 to 256 MiB and from 512 to 4096`,
    );
  }
  const parent =
    parameters[4] & HAS_PARENT
      ? await openParent(file, await layout.readItem(Item.ParentLocator, Locator.Entries))
      : undefined;
  await layout.requireEmptyLog();

  const readTableBytes = createEntryReader(source);
  const readEntry = async (index: number) => {
    const value = readUint64LE(await readTableBytes(layout.blockTableOffset + 8 * index, 8), 0);
    return { state: value % 8, position: value - (value % MEBIBYTE) };
  };
  // After each group of blocks, the table has an entry for that group's sector bitmap.
  const sectorsPerBlock = blockSize / sectorSize;
  const groupSize = SECTORS_PER_BITMAP / sectorsPerBlock;
  const disk = createBlockSource(readUint64LE(await layout.readItem(Item.DiskSize, 8), 0), blockSize, async (index) => {
    const group = Math.floor(index / groupSize);
    const { state, position } = await readEntry(index + group);
    const parentBlock = parent && { source: parent, position: index * blockSize };
    if (state === State.Present) return { source, position };
    if (state !== State.PartlyPresent) return state === State.NotPresent ? parentBlock : undefined;
    const bitmapEntry = await readEntry(group * (groupSize + 1) + groupSize);
    if (!parent || bitmapEntry.state !== State.Present)
      throw createMalformedError('VHDX', `block ${index} has no sector bitmap`);
    const bitmap = await readTableBytes(
      bitmapEntry.position + ((index % groupSize) * sectorsPerBlock) / 8,
      sectorsPerBlock / 8,
    );
    const hasSector = (sector: number) => ((bitmap[sector >> 3] >> (sector & 7)) & 1) === 1;
    return createPartialBlock({ source, position }, parentBlock, blockSize, sectorSize, hasSector);
  });
  return { source: disk, identity: layout.identity };
}

function openParent(file: ContainerFile, locator: Buffer): Promise<ByteSource> {
  const values = new Map<string, string>();
  const count = Math.min(MAX_LOCATOR_KEY_COUNT, locator.readUInt16LE(Locator.Count));
  const end = Math.min(locator.length, Locator.Entries + count * Locator.EntryBytes);
  for (
    let entryOffset: number = Locator.Entries;
    entryOffset + Locator.EntryBytes <= end;
    entryOffset += Locator.EntryBytes
  ) {
    const readString = (offset: number, length: number) =>
      locator
        .subarray(locator.readUInt32LE(entryOffset + offset))
        .toString('utf16le', 0, locator.readUInt16LE(entryOffset + length));
    values.set(readString(0, 8), readString(4, 10));
  }
  const getValues = (...keys: string[]) => keys.flatMap((key) => values.get(key) ?? []);
  const identities = getValues('parent_linkage', 'parent_linkage2').map((id) => id.replace(/[{}]/g, '').toLowerCase());
  return file.openParent(getValues('relative_path', 'absolute_win32_path', 'volume_path'), identities);
}

async function readLayout(source: ByteSource): Promise<VhdxLayout> {
  const headers = await readValidCopies(source, 'head', HEADER_OFFSETS, Header.End);
  const [header] = headers.sort((a, b) => readUint64LE(b, Header.Sequence) - readUint64LE(a, Header.Sequence));
  const [regions] = await readValidCopies(source, 'regi', REGION_TABLE_OFFSETS, Table.End);
  const getRegionOffset = (id: string) =>
    readUint64LE(findTableEntry(regions, Table.Regions, regions.readUInt32LE(Table.RegionCount), id), 16);
  const metadataOffset = getRegionOffset(METADATA_GUID);
  const items = await readBytes(source, metadataOffset, Table.End);
  return {
    identity: readGuid(header, Header.DataWriteId),
    blockTableOffset: getRegionOffset(BLOCK_TABLE_GUID),
    async readItem(id, minBytes) {
      const entry = findTableEntry(items, Table.Items, items.readUInt16LE(Table.ItemCount), id);
      const length = entry.readUInt32LE(20);
      if (length < minBytes || length > MAX_ITEM_BYTES)
        throw createMalformedError(
          'VHDX',
          `metadata item ${id} has ${length} bytes, expected ${minBytes} to ${MAX_ITEM_BYTES}`,
        );
      return readBytes(source, metadataOffset + entry.readUInt32LE(16), length);
    },
    requireEmptyLog: () => requireEmptyLog(source, header),
  };
}

async function readValidCopies(source: ByteSource, signature: string, positions: number[], length: number) {
  const copies = await Promise.all(positions.map((position) => readBytes(source, position, length)));
  const validCopies = copies.filter((copy) => {
    const checksum = copy.readUInt32LE(4);
    return copy.toString('latin1', 0, 4) === signature && crc32c(copy.fill(0, 4, 8)) === checksum;
  });
  if (validCopies.length === 0)
    throw createMalformedError(
      'VHDX',
      `both copies of the "${signature}" structure, at offsets ${positions.join(' and ')}, are invalid`,
    );
  return validCopies;
}

function findTableEntry(table: Buffer, firstOffset: number, count: number, id: string): Buffer {
  const end = Math.min(firstOffset + count * ENTRY_BYTES, table.length - ENTRY_BYTES);
  for (let entryOffset = firstOffset; entryOffset < end; entryOffset += ENTRY_BYTES)
    if (readGuid(table, entryOffset) === id) return table.subarray(entryOffset);
  throw createMalformedError('VHDX', `it lacks the required entry ${id}`);
}

/** Throws if the log has an entry: until it is replayed, the block table may point at the wrong data. */
async function requireEmptyLog(source: ByteSource, header: Buffer): Promise<void> {
  const id = header.subarray(Header.LogId, Header.LogId + 16);
  if (isZero(id)) return;
  for (let logOffset = 0; logOffset < header.readUInt32LE(Header.LogLength); logOffset += MEBIBYTE) {
    const log = await readBytes(source, readUint64LE(header, Header.Log) + logOffset, MEBIBYTE);
    for (let entryOffset = 0; entryOffset < log.length; entryOffset += LOG_SECTOR_BYTES) {
      const isEntry = log.toString('latin1', entryOffset, entryOffset + 4) === 'loge';
      if (!isEntry || !id.equals(log.subarray(entryOffset + LogEntry.LogId, entryOffset + LogEntry.End))) continue;
      throw new UnstompError(
        'unreplayed-log',
        'the VHDX was copied while in use, and its log is not replayed; run "qemu-img check -r all" on a copy and scan that',
      );
    }
  }
}
