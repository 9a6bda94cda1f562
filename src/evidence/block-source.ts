import { UnstompError } from '../core/errors.ts';
import { type ByteSource, readBytes, requireRange, waitForReads } from './byte-source.ts';

const MAX_CACHED_TABLE_COUNT = 32;
const TABLE_PAGE_BYTES = 1 << 14;

/** The storage location of one block of a virtual disk. */
export interface Block {
  readonly source: ByteSource;
  readonly position: number;
  /** Set if the block is compressed or checksummed. `unpack` returns undefined if `stored` is damaged. */
  readonly encoded?: { readonly length: number; unpack(stored: Buffer): Uint8Array | undefined };
}

/** The part of one block that a read covers. */
interface BlockRange {
  readonly block: Block;
  readonly offsetInBlock: number;
  /** The range's offset in the buffer that the read fills. */
  readonly targetOffset: number;
  readonly length: number;
  /** The bytes to fetch from `block.source`. For an encoded block this is the whole block. */
  readonly storedStart: number;
  readonly storedEnd: number;
}

/**
 * Returns a disk of equal-sized blocks. A block for which `locateBlock` returns undefined reads as zeros.
 * Blocks that are stored contiguously are fetched in one read.
 */
export function createBlockSource(
  size: number,
  blockSize: number,
  locateBlock: (index: number) => Block | undefined | Promise<Block | undefined>,
): ByteSource {
  return {
    size: Math.min(size, Number.MAX_SAFE_INTEGER),
    async read(target, position) {
      requireRange(this.size, position, target.length);
      const runs: BlockRange[][] = [];
      for (let targetOffset = 0; targetOffset < target.length;) {
        const offsetInBlock = (position + targetOffset) % blockSize;
        const length = Math.min(blockSize - offsetInBlock, target.length - targetOffset);
        const block = await locateBlock((position + targetOffset - offsetInBlock) / blockSize);
        if (block) {
          const storedStart = block.encoded ? block.position : block.position + offsetInBlock;
          appendRange(runs, {
            block,
            offsetInBlock,
            targetOffset,
            length,
            storedStart,
            storedEnd: storedStart + (block.encoded?.length ?? length),
          });
        } else target.fill(0, targetOffset, targetOffset + length);
        targetOffset += length;
      }
      await waitForReads(runs.map((run) => readRun(run, target, position)));
    },
  };
}

function appendRange(runs: BlockRange[][], range: BlockRange): void {
  const run = runs.at(-1);
  const last = run?.at(-1);
  if (last && isAdjacent(last, range)) run?.push(range);
  else runs.push([range]);
}

function isAdjacent(last: BlockRange, next: BlockRange): boolean {
  if (last.block.source !== next.block.source || !last.block.encoded !== !next.block.encoded) return false;
  // Some formats give only an upper bound on the encoded length, so adjacent blocks can overlap.
  if (next.block.encoded)
    return (
      next.storedStart >= last.storedStart && next.storedStart <= last.storedEnd && next.storedEnd >= last.storedEnd
    );
  return next.storedStart === last.storedEnd && next.targetOffset === last.targetOffset + last.length;
}

async function readRun(run: readonly BlockRange[], target: Uint8Array, position: number): Promise<void> {
  const first = run[0];
  const last = run[run.length - 1];
  const { source, encoded } = first.block;
  if (!encoded)
    return source.read(target.subarray(first.targetOffset, last.targetOffset + last.length), first.storedStart);
  const stored = await readBytes(source, first.storedStart, last.storedEnd - first.storedStart);
  for (const { block, offsetInBlock, targetOffset, length, storedStart, storedEnd } of run) {
    const content = block.encoded?.unpack(
      stored.subarray(storedStart - first.storedStart, storedEnd - first.storedStart),
    );
    if (!content || content.length < offsetInBlock + length) {
      const chunk = `the image's chunk at disk offset ${position + targetOffset - offsetInBlock}`;
      throw new UnstompError('bad-chunk', `${chunk} fails its checksum or does not decompress`);
    }
    target.set(content.subarray(offsetInBlock, offsetInBlock + length), targetOffset);
  }
}

/** Returns a block of a differencing disk: each sector comes from `ownBlock` if `hasSector`, else from `parentBlock`. */
export function createPartialBlock(
  ownBlock: Block,
  parentBlock: Block | undefined,
  size: number,
  sectorSize: number,
  hasSector: (sector: number) => boolean,
): Block {
  const source = createBlockSource(size, sectorSize, (sector) => {
    const block = hasSector(sector) ? ownBlock : parentBlock;
    return block && { source: block.source, position: block.position + sector * sectorSize };
  });
  return { source, position: 0 };
}

/** Memoizes the most recently loaded tables, so that a disk's whole block map is never read or held in memory. */
export function createTableCache<T>(load: (key: number) => Promise<T>): (key: number) => Promise<T> {
  const cache = new Map<number, Promise<T>>();
  return (key) => {
    if (!cache.has(key) && cache.size === MAX_CACHED_TABLE_COUNT) cache.delete(cache.keys().next().value as number);
    return cache.getOrInsertComputed(key, load);
  };
}

/** Returns a function that reads the table entries of `source` through a page cache. */
export function createEntryReader(source: ByteSource): (position: number, length: number) => Promise<Buffer> {
  const readPage = createTableCache((start) =>
    readBytes(source, start, Math.min(TABLE_PAGE_BYTES, source.size - start)),
  );
  return async (position, length) => {
    requireRange(source.size, position, length);
    const pageOffset = position % TABLE_PAGE_BYTES;
    if (pageOffset + length > TABLE_PAGE_BYTES) return readBytes(source, position, length);
    return (await readPage(position - pageOffset)).subarray(pageOffset, pageOffset + length);
  };
}
