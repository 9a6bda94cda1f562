import { crc32 } from 'node:zlib';
import { UnstompError } from '../core/errors.ts';
import { readGuid, readUint64LE } from './binary.ts';
import { type ByteSource, isZero, readBytes, sliceSource } from './byte-source.ts';
import { enforceLimit, MAX_PARTITION_COUNT } from './limits.ts';
import { detectContentType, isPartitionTable } from './signatures.ts';

const MbrEntry = {
  First: 446,
  Type: 4,
  Start: 8,
  Sectors: 12,
  End: 16,
} as const;

const GptHeader = {
  Size: 12,
  Checksum: 16,
  Entries: 72,
  Count: 80,
  EntrySize: 84,
  EntriesChecksum: 88,
  End: 92,
} as const;

const GptEntry = {
  First: 32,
  Last: 40,
  End: 128,
} as const;

const SECTOR_SIZES = [512, 4096];
const EXTENDED_TYPES = [0x05, 0x0f, 0x85];
const PROTECTIVE_MBR_TYPE = 0xee;
/** Standard partitions that hold no user files, by MBR or GPT type. */
const SYSTEM_PARTITION_NAMES: Record<string, string> = {
  239: 'EFI system partition',
  'c12a7328-f81f-11d2-ba4b-00a0c93ec93b': 'EFI system partition',
  'e3c9e316-0b5c-4db8-817d-f92df00215ae': 'Microsoft reserved partition',
  '5808c8aa-7e8f-42e0-85d2-e1e90434cfb3': 'dynamic disk metadata partition',
  '21686148-6449-6e6f-744e-656564454649': 'BIOS boot partition',
};

/** The Logical Disk Manager keeps any number of volumes in one partition of this type. */
const DYNAMIC_DISK_TYPES: readonly (number | string)[] = [0x42, 'af9b60a0-1431-4f62-bc68-3311714a69ad'];

export interface Partition {
  /** Numbered as on Linux: by slot, with logical partitions from 5. */
  readonly number: number;
  readonly position: number;
  readonly length: number;
  readonly systemPartitionName?: string;
  readonly isDynamic?: boolean;
  /** True if the chain of logical partitions is broken at `position`, so that more may exist. */
  readonly isBrokenLink?: boolean;
}

export async function readPartitions(disk: ByteSource): Promise<Partition[]> {
  const mbr = await readMbrTable(disk, 0);
  // A disk that was repartitioned with an MBR can retain a stale GPT.
  if (mbr?.length && !mbr.some(({ type }) => type === PROTECTIVE_MBR_TYPE)) return readMbrAnySize(disk, mbr);
  for (const isBackup of [false, true]) {
    for (const sectorSize of SECTOR_SIZES) {
      const backupPosition = (Math.floor(disk.size / sectorSize) - 1) * sectorSize;
      const partitions = await readGpt(disk, isBackup ? backupPosition : sectorSize, sectorSize);
      if (partitions) return partitions;
    }
  }
  if (mbr?.length === 0) return [];
  throw new UnstompError(
    'bad-partition-table',
    'both copies of the GPT are damaged; carve the volume out and scan that',
  );
}

type MbrTable = { slot: number; type: number; startSector: number; sectorCount: number }[];

async function readMbrTable(disk: ByteSource, position: number): Promise<MbrTable | undefined> {
  const sector = position + 512 <= disk.size ? await readBytes(disk, position, 512) : undefined;
  if (!sector || !isPartitionTable(sector)) return undefined;
  return [0, 1, 2, 3]
    .map((slot) => {
      const entry = sector.subarray(MbrEntry.First + slot * MbrEntry.End);
      const startSector = entry.readUInt32LE(MbrEntry.Start);
      const sectorCount = entry.readUInt32LE(MbrEntry.Sectors);
      return { slot, type: entry[MbrEntry.Type], startSector, sectorCount };
    })
    .filter(({ startSector, sectorCount }) => startSector !== 0 && sectorCount !== 0);
}

/** An MBR does not store the sector size, so this selects the size at which a partition starts with a known signature. */
async function readMbrAnySize(disk: ByteSource, mbr: MbrTable): Promise<Partition[]> {
  for (const sectorSize of SECTOR_SIZES) {
    const partitions = await readMbr(disk, mbr, sectorSize);
    for (const { position, length } of partitions) {
      const contentType = await detectContentType(sliceSource(disk, position, Math.min(length, 4096))).catch(
        () => 'unknown',
      );
      if (contentType !== 'unknown' && contentType !== 'mft' && contentType !== 'usn') return partitions;
    }
  }
  return readMbr(disk, mbr, SECTOR_SIZES[0]);
}

async function readMbr(disk: ByteSource, mbr: MbrTable, sectorSize: number): Promise<Partition[]> {
  const partitions: Partition[] = [];
  const addPartition = (number: number, baseSector: number, { type, startSector, sectorCount }: MbrTable[number]) =>
    partitions.push({
      number,
      position: (baseSector + startSector) * sectorSize,
      length: sectorCount * sectorSize,
      systemPartitionName: SYSTEM_PARTITION_NAMES[type],
      isDynamic: DYNAMIC_DISK_TYPES.includes(type),
    });
  const isLink = ({ type }: MbrTable[number]) => EXTENDED_TYPES.includes(type);
  for (const entry of mbr) if (!isLink(entry)) addPartition(entry.slot + 1, 0, entry);
  let nextLogicalNumber = 5;
  const visited = new Set<number>();
  for (const { startSector } of mbr.filter(isLink)) {
    // A logical partition's start is relative to its own table, and a link's is relative to the first table.
    for (let tableSector: number | undefined = startSector; tableSector !== undefined && !visited.has(tableSector);) {
      enforceLimit('the disk', visited.add(tableSector).size, MAX_PARTITION_COUNT, 'partitions');
      const table: MbrTable | undefined = await readMbrTable(disk, tableSector * sectorSize);
      if (!table)
        partitions.push({
          number: nextLogicalNumber++,
          position: tableSector * sectorSize,
          length: 0,
          isBrokenLink: true,
        });
      for (const entry of table ?? []) if (!isLink(entry)) addPartition(nextLogicalNumber++, tableSector, entry);
      const link = table?.find(isLink);
      tableSector = link && startSector + link.startSector;
    }
  }
  return partitions;
}

async function readGpt(disk: ByteSource, position: number, sectorSize: number): Promise<Partition[] | undefined> {
  if (position < 0 || position + sectorSize > disk.size) return undefined;
  const header = await readBytes(disk, position, sectorSize);
  const size = header.readUInt32LE(GptHeader.Size);
  const checksum = header.readUInt32LE(GptHeader.Checksum);
  header.writeUInt32LE(0, GptHeader.Checksum);
  if (header.toString('latin1', 0, 8) !== 'EFI PART' || size < GptHeader.End) return undefined;
  if (crc32(header.subarray(0, size)) !== checksum) return undefined;
  const entryCount = header.readUInt32LE(GptHeader.Count);
  const entrySize = header.readUInt32LE(GptHeader.EntrySize);
  enforceLimit('the disk', entryCount, MAX_PARTITION_COUNT, 'partitions');
  const entriesPosition = readUint64LE(header, GptHeader.Entries) * sectorSize;
  if (entrySize < GptEntry.End || entrySize > sectorSize || entriesPosition + entryCount * entrySize > disk.size)
    return undefined;
  const entries = await readBytes(disk, entriesPosition, entryCount * entrySize);
  if (crc32(entries) !== header.readUInt32LE(GptHeader.EntriesChecksum)) return undefined;
  return Array.from({ length: entryCount }, (_, slot) => entries.subarray(slot * entrySize)).flatMap((entry, slot) => {
    if (isZero(entry.subarray(0, 16))) return [];
    const firstSector = readUint64LE(entry, GptEntry.First);
    const lastSector = readUint64LE(entry, GptEntry.Last);
    const length = Math.max(0, lastSector + 1 - firstSector) * sectorSize;
    const type = readGuid(entry, 0);
    return {
      number: slot + 1,
      position: firstSector * sectorSize,
      length,
      systemPartitionName: SYSTEM_PARTITION_NAMES[type],
      isDynamic: DYNAMIC_DISK_TYPES.includes(type),
    };
  });
}
