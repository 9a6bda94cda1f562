import { inflateRawSync } from 'node:zlib';
import { UnstompError } from '../../core/errors.ts';
import { readUint64BE } from '../binary.ts';
import { createBlockSource, createEntryReader } from '../block-source.ts';
import { readBytes } from '../byte-source.ts';
import { createMalformedError, createUnsupportedDiskError } from '../errors.ts';
import { type ContainerFile, type Disk, inflateBlock } from './container.ts';

const Header = {
  Version: 4,
  BackingName: 8,
  BackingNameLength: 16,
  ClusterBits: 20,
  Size: 24,
  Encryption: 32,
  L1Size: 36,
  L1TableOffset: 40,
  IncompatibleFeatures: 72,
  End: 80,
} as const;

/** Indexed by bit. Bit 0 only means that the reference counts are stale, and reading does not use them. */
const INCOMPATIBLE_FEATURES = ['', 'the corrupt flag', 'an external data file', 'Zstandard compression', 'subclusters'];
const OFFSET_MASK = 0x00fffffffffffe00n;
const COMPRESSED_FLAG = 1n << 62n;
const ZERO_FLAG = 1n;
const SECTOR_BYTES = 512;

export async function openQcow2(file: ContainerFile): Promise<Disk> {
  const { source } = file;
  const header = await readBytes(source, 0, Header.End);
  requireSupported(header);
  const clusterBits = header.readUInt32BE(Header.ClusterBits);
  if (clusterBits < 9 || clusterBits > 21)
    throw createMalformedError('QCOW2', `its cluster_bits is ${clusterBits}, expected 9 to 21`);
  const size = readUint64BE(header, Header.Size);
  const clusterSize = 2 ** clusterBits;
  const entriesPerTable = 2 ** clusterBits / 8;
  const mappedBytes = header.readUInt32BE(Header.L1Size) * entriesPerTable * clusterSize;
  if (mappedBytes < size) {
    throw createMalformedError('QCOW2', `its L1 table maps ${mappedBytes} bytes, expected at least ${size}`);
  }
  const parent = await openBacking(file, header);
  const readTableBytes = createEntryReader(source);
  const readEntry = async (tableOffset: number, index: number) =>
    (await readTableBytes(tableOffset + 8 * index, 8)).readBigUInt64BE();
  const unpack = (stored: Buffer) => inflateBlock(inflateRawSync, stored, clusterSize);
  const disk = createBlockSource(size, clusterSize, async (index) => {
    const tableOffset = Number(
      (await readEntry(readUint64BE(header, Header.L1TableOffset), Math.floor(index / entriesPerTable))) & OFFSET_MASK,
    );
    const l2Entry = tableOffset === 0 ? 0n : await readEntry(tableOffset, index % entriesPerTable);
    if (l2Entry & COMPRESSED_FLAG) {
      // The low bits are the byte offset, and the high bits the number of additional sectors.
      const position = Number(BigInt.asUintN(70 - clusterBits, l2Entry));
      const sectorCount = 1 + Number(BigInt.asUintN(clusterBits - 8, l2Entry >> BigInt(70 - clusterBits)));
      const length = Math.max(
        0,
        Math.min(sectorCount * SECTOR_BYTES - (position % SECTOR_BYTES), source.size - position),
      );
      return { source, position, encoded: { length, unpack } };
    }
    if (l2Entry & ZERO_FLAG) return undefined;
    if (l2Entry & OFFSET_MASK) return { source, position: Number(l2Entry & OFFSET_MASK) };
    return parent && { source: parent, position: index * clusterSize };
  });
  return { source: disk };
}

function requireSupported(header: Buffer): void {
  const version = header.readUInt32BE(Header.Version);
  if (version !== 2 && version !== 3) throw createUnsupportedDiskError(`this is version ${version} of QCOW`);
  if (header.readUInt32BE(Header.Encryption) !== 0) {
    throw new UnstompError('encrypted', 'the QCOW2 is encrypted; decrypt it with "qemu-img convert" and scan that');
  }
  const features = version === 3 ? readUint64BE(header, Header.IncompatibleFeatures) : 0;
  if (features > 1)
    throw createUnsupportedDiskError(
      `the QCOW2 has ${INCOMPATIBLE_FEATURES[Math.floor(Math.log2(features))] ?? 'a newer feature'}`,
    );
}

async function openBacking(file: ContainerFile, header: Buffer) {
  const position = readUint64BE(header, Header.BackingName);
  if (position === 0) return undefined;
  const name = await readBytes(file.source, position, Math.min(1023, header.readUInt32BE(Header.BackingNameLength)));
  return file.openParent([name.toString()]);
}
