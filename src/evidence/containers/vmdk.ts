import { inflateSync } from 'node:zlib';
import { UnstompError } from '../../core/errors.ts';
import { isPowerOfTwo, readUint64LE } from '../binary.ts';
import { createBlockSource, createEntryReader } from '../block-source.ts';
import { type ByteSource, type Extent, joinExtents, readBytes, readHead, sliceSource } from '../byte-source.ts';
import { createMalformedError, createMissingSegmentError, createUnsupportedDiskError } from '../errors.ts';
import { enforceLimit, MAX_DESCRIPTOR_BYTES, MAX_ENCODED_BLOCK_BYTES } from '../limits.ts';
import { getBaseName } from '../members.ts';
import { type ContainerFile, type Disk, inflateBlock } from './container.ts';

const Header = {
  Flags: 8,
  Capacity: 12,
  GrainSectors: 20,
  Descriptor: 28,
  DescriptorSectors: 36,
  TableEntries: 44,
  Directory: 56,
  End: 512,
} as const;

/** The header of a compressed grain. */
const Marker = {
  Sector: 0,
  Length: 8,
  End: 12,
} as const;

const SECTOR_BYTES = 512;
const COMPRESSED_FLAG = 0x10000;
const UNALLOCATED_GRAIN = 0;
const ZERO_GRAIN = 1;

const EXTENT_LINE = /^[ \t]*(?:RW|RDONLY|NOACCESS)[ \t]+(\d+)[ \t]+(\w+)(?:[ \t]+"([^"\n]*)"(?:[ \t]+(\d+))?)?/gm;
/** A 62 TB disk in 2 GB extents has half as many. */
const MAX_EXTENT_COUNT = 65_536;

/** Opens a VMDK. `file` is a descriptor file, or a sparse extent with an embedded descriptor. */
export async function openVmdk(file: ContainerFile): Promise<Disk> {
  const isEmbedded = await isSparseExtent(file.source);
  if (!isEmbedded) enforceLimit('the VMDK descriptor', file.source.size, MAX_DESCRIPTOR_BYTES);
  const bytes = isEmbedded
    ? await readEmbeddedDescriptor(file.source)
    : await readHead(file.source, MAX_DESCRIPTOR_BYTES);
  const [descriptor] = bytes.toString().split('\0', 1);
  const getValue = (key: string) =>
    new RegExp(`^[ \\t]*${key}[ \\t]*=[ \\t]*"?([^"\\r\\n]*)`, 'mi').exec(descriptor)?.[1];
  const getContentId = (key: string) => `${Number.parseInt(getValue(key) ?? 'ffffffff', 16)}`;
  const lines = [...descriptor.matchAll(EXTENT_LINE)];
  if (lines.length === 0 && isEmbedded)
    throw createMissingSegmentError(`${file.name.replace(/(-s\d+)?\.\w+$/, '')}.vmdk (the descriptor)`);
  if (lines.length === 0) throw createMalformedError('VMDK', 'its descriptor lists no extent');
  enforceLimit('the VMDK', lines.length, MAX_EXTENT_COUNT, 'extents');
  const hasParent = getContentId('parentCID') !== `${0xffffffff}`;
  const parent = hasParent
    ? await file.openParent([getValue('parentFileNameHint') ?? ''], [getContentId('parentCID')])
    : undefined;

  const extents: Extent[] = [];
  let start = 0;
  for (const [, sectors, type, path = '', offset = '0'] of lines) {
    const length = Number(sectors) * SECTOR_BYTES;
    if (!Number.isSafeInteger(start + length))
      throw createMalformedError('VMDK', `an extent has ${sectors.slice(0, 30)} sectors`);
    // A monolithic disk stores its own file name, which is stale if the file was renamed.
    const openExtent = async () => (isEmbedded && lines.length === 1 ? file.source : openExtentFile(file, path));
    if (type === 'ZERO') extents.push({ position: 0, length });
    else if (type === 'FLAT' || type === 'VMFS')
      extents.push({ source: await openExtent(), position: Number(offset) * SECTOR_BYTES, length });
    else if (type === 'SPARSE') {
      const source = await openSparseExtent(await openExtent(), parent && sliceSource(parent, start, length));
      extents.push({ source, position: 0, length });
    } else throw createUnsupportedDiskError(`the VMDK has a ${type.slice(0, 30)} extent`);
    start += length;
  }
  return { source: joinExtents(extents), identity: getContentId('CID') };
}

function openExtentFile({ siblings }: ContainerFile, path: string): Promise<ByteSource> {
  const member = siblings.findReferenced(path);
  if (!member) throw createMissingSegmentError(getBaseName(path));
  return siblings.open(member);
}

async function isSparseExtent(source: ByteSource): Promise<boolean> {
  return (await readHead(source, 4)).toString('latin1') === 'KDMV';
}

/** The result is empty for an extent of a split disk. */
async function readEmbeddedDescriptor(source: ByteSource): Promise<Buffer> {
  const header = await readBytes(source, 0, Header.End);
  const length = readUint64LE(header, Header.DescriptorSectors) * SECTOR_BYTES;
  enforceLimit('the VMDK descriptor', length, MAX_DESCRIPTOR_BYTES);
  return readBytes(source, readUint64LE(header, Header.Descriptor) * SECTOR_BYTES, length);
}

/** @param parent The range of the parent disk that this extent covers. */
async function openSparseExtent(source: ByteSource, parent: ByteSource | undefined): Promise<ByteSource> {
  const header = await readEffectiveHeader(source);
  const grainSize = readUint64LE(header, Header.GrainSectors) * SECTOR_BYTES;
  const entriesPerTable = header.readUInt32LE(Header.TableEntries);
  if (!isPowerOfTwo(grainSize, SECTOR_BYTES, MAX_ENCODED_BLOCK_BYTES) || entriesPerTable === 0) {
    throw createMalformedError(
      'VMDK',
      `its grain size is ${grainSize} with ${entriesPerTable} entries per table, expected a power of two up to ${MAX_ENCODED_BLOCK_BYTES} and at least 1 entry`,
    );
  }
  const readTableBytes = createEntryReader(source);
  const readEntry = async (sector: number, index: number) =>
    (await readTableBytes(sector * SECTOR_BYTES + 4 * index, 4)).readUInt32LE();
  return createBlockSource(readUint64LE(header, Header.Capacity) * SECTOR_BYTES, grainSize, async (grain) => {
    const tableSector = await readEntry(readUint64LE(header, Header.Directory), Math.floor(grain / entriesPerTable));
    const index = grain % entriesPerTable;
    const sector = tableSector <= ZERO_GRAIN ? tableSector : await readEntry(tableSector, index);
    if (sector === UNALLOCATED_GRAIN) return parent && { source: parent, position: grain * grainSize };
    if (sector === ZERO_GRAIN) return undefined;
    const position = sector * SECTOR_BYTES;
    if (!(header.readUInt32LE(Header.Flags) & COMPRESSED_FLAG)) return { source, position };
    // The exact length is in the grain's marker. The next grain's start bounds it without another read.
    const nextPosition = index + 1 < entriesPerTable ? (await readEntry(tableSector, index + 1)) * SECTOR_BYTES : 0;
    const end = Math.min(nextPosition > position ? nextPosition : source.size, position + 2 * grainSize + SECTOR_BYTES);
    const unpack = (stored: Buffer) =>
      stored.length > Marker.End && readUint64LE(stored, Marker.Sector) * SECTOR_BYTES === grain * grainSize
        ? inflateBlock(
            inflateSync,
            stored.subarray(Marker.End, Marker.End + stored.readUInt32LE(Marker.Length)),
            grainSize,
          )
        : undefined;
    return { source, position, encoded: { length: Math.max(0, end - position), unpack } };
  });
}

/** A stream-optimised disk stores the grain directory's offset only in the footer, which repeats the header. */
async function readEffectiveHeader(source: ByteSource): Promise<Buffer> {
  const header = await readBytes(source, 0, Header.End);
  if (!(await isSparseExtent(source))) throw createMalformedError('VMDK', 'a sparse extent does not start with KDMV');
  if (header.readBigInt64LE(Header.Directory) !== -1n) return header;
  const footer = await readBytes(source, source.size - 2 * SECTOR_BYTES, Header.End);
  if (footer.compare(header, 0, 4, 0, 4) === 0) return footer;
  throw new UnstompError(
    'cut-off',
    `the VMDK is truncated: expected its footer at offset ${source.size - 2 * SECTOR_BYTES}; copy it again`,
  );
}
