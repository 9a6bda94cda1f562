import { UnstompError } from '../../core/errors.ts';
import type { FileTime } from '../../core/filetime.ts';
import { readGuid, readUint64LE } from '../../evidence/binary.ts';
import { type ByteSource, readBytes } from '../../evidence/byte-source.ts';
import { enforceLimit } from '../../evidence/limits.ts';

/** VSS stores both data and metadata in blocks of this size. */
export const VSS_BLOCK_BYTES = 0x4000;

export const VssBlockType = {
  VolumeHeader: 1,
  Catalog: 2,
  Descriptors: 3,
  Bitmap: 6,
} as const;
export type VssBlockType = (typeof VssBlockType)[keyof typeof VssBlockType];

const BlockHeader = {
  Type: 20,
  Next: 40,
  End: 128,
} as const;

const VSS_IDENTIFIER = '3808876b-c176-4e48-b7ae-04046e6cc752';
/** 512 MiB per list: the descriptors of 254 GiB of changes, or the bitmap of a 63 TiB volume. */
const MAX_LIST_BLOCK_COUNT = 1 << 15;

const VolumeHeader = {
  Catalog: 48,
  End: 512,
  Position: 0x1e00,
} as const;

const CatalogEntry = {
  Type: 0,
  StoreId: 16,
  End: 128,
} as const;

const SnapshotEntry = {
  Type: 2,
  Sequence: 32,
  CreationTime: 48,
} as const;

const StoreEntry = {
  Type: 3,
  Descriptors: 8,
  Bitmap: 48,
  PreviousBitmap: 72,
} as const;

/** Windows keeps at most 512 snapshots per volume. */
const MAX_SNAPSHOT_COUNT = 1024;

/** The offsets of a store's block lists. `volume` may differ from the volume of the snapshot. */
export interface StoreLocation {
  readonly volume: ByteSource;
  readonly descriptors: number;
  readonly bitmaps: readonly number[];
}

export interface VssCatalog {
  /** Oldest first. */
  readonly snapshots: { readonly storeId: string; readonly sequence: number; readonly taken: FileTime }[];
  readonly stores: Map<string, StoreLocation>;
}

export async function readVssCatalog(volume: ByteSource): Promise<VssCatalog> {
  const catalog: VssCatalog = { snapshots: [], stores: new Map() };
  const header = await readBytes(volume, VolumeHeader.Position, VolumeHeader.End);
  if (!isVssBlock(header, VssBlockType.VolumeHeader)) return catalog;
  for await (const block of readBlockList(volume, readUint64LE(header, VolumeHeader.Catalog), VssBlockType.Catalog)) {
    for (let offset = 0; offset < block.length; offset += CatalogEntry.End)
      addCatalogEntry(catalog, volume, block.subarray(offset));
    enforceLimit(
      'the catalog',
      Math.max(catalog.snapshots.length, catalog.stores.size),
      MAX_SNAPSHOT_COUNT,
      'shadow copies',
    );
  }
  // Sort by sequence number first: the clock can be set back between snapshots, and each store depends on the next.
  catalog.snapshots.sort((a, b) => a.sequence - b.sequence || Number(a.taken - b.taken));
  return catalog;
}

function addCatalogEntry({ snapshots, stores }: VssCatalog, volume: ByteSource, entry: Buffer): void {
  const type = readUint64LE(entry, CatalogEntry.Type);
  if (type === SnapshotEntry.Type) {
    const taken = entry.readBigUInt64LE(SnapshotEntry.CreationTime) as FileTime;
    snapshots.push({
      storeId: readGuid(entry, CatalogEntry.StoreId),
      sequence: readUint64LE(entry, SnapshotEntry.Sequence),
      taken,
    });
  } else if (type === StoreEntry.Type) {
    const bitmaps = [StoreEntry.Bitmap, StoreEntry.PreviousBitmap]
      .map((field) => readUint64LE(entry, field))
      .filter(Boolean);
    stores.set(readGuid(entry, CatalogEntry.StoreId), {
      volume,
      descriptors: readUint64LE(entry, StoreEntry.Descriptors),
      bitmaps,
    });
  }
}

function isVssBlock(block: Buffer, type: VssBlockType): boolean {
  return readGuid(block, 0) === VSS_IDENTIFIER && block.readUInt32LE(BlockHeader.Type) === type;
}

/** Yields the body of each block in the linked list that starts at byte `firstOffset` of `volume`. */
export async function* readBlockList(
  volume: ByteSource,
  firstOffset: number,
  type: VssBlockType,
): AsyncGenerator<Buffer> {
  const seen = new Set<number>();
  for (let position = firstOffset; position !== 0;) {
    if (seen.has(position)) throw createVssError(`a block list has a cycle at offset ${position}`);
    if (seen.add(position).size > MAX_LIST_BLOCK_COUNT)
      throw createVssError(`a block list is longer than ${MAX_LIST_BLOCK_COUNT} blocks`);
    const block = await readBytes(volume, position, VSS_BLOCK_BYTES);
    if (!isVssBlock(block, type))
      throw createVssError(`the block at offset ${position} is not a VSS block of type ${type}`);
    yield block.subarray(BlockHeader.End);
    position = readUint64LE(block, BlockHeader.Next);
  }
}

export function createVssError(problem: string): UnstompError {
  return new UnstompError('bad-shadow-copy', `the shadow storage is damaged: ${problem}`);
}
