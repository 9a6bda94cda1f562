import { UnstompError } from '../core/errors.ts';
import { MAX_UNREADABLE_BYTES } from './limits.ts';

/** The first chunk is small, because many readers need only the header of a file. */
const FIRST_CHUNK_BYTES = 64 << 10;
const CHUNK_BYTES = 1 << 20;

/** Errors that affect only the requested range. `bad-zip` is not one, because a zip's CRC covers a whole file. */
const RECOVERABLE_ERROR_CODES = new Set(['bad-chunk', 'cut-off']);

/** Read-only random access to bytes. Every file, container, partition and NTFS stream implements it. */
export interface ByteSource {
  readonly size: number;
  /** All bytes before this offset are a sparse hole, which a reader may skip. */
  readonly dataStart?: number;
  /** The disk space that a local file occupies. It is less than `size` for a sparse file. */
  readonly allocatedBytes?: number;
  /** True if the data is decompressed as a stream, so that a backward read restarts from offset 0. */
  readonly isSequential?: boolean;
  /** Fills all of `target` from `position`, or throws an `UnstompError`. Calls may run concurrently. */
  read(target: Uint8Array, position: number): Promise<void>;
}

export async function readBytes(source: ByteSource, position: number, length: number): Promise<Buffer> {
  requireRange(source.size, position, length);
  const bytes = Buffer.alloc(length);
  await source.read(bytes, position);
  return bytes;
}

/** Reads the first `length` bytes of `source`, or all of it if it is shorter. */
export function readHead(source: ByteSource, length: number): Promise<Buffer> {
  return readBytes(source, 0, Math.min(length, source.size));
}

/** Waits for all `reads` to settle before throwing, so that none is still writing when its buffer is reused. */
export async function waitForReads(reads: readonly Promise<void>[]): Promise<void> {
  for (const result of await Promise.allSettled(reads)) if (result.status === 'rejected') throw result.reason;
}

export function isFilledWith(bytes: Uint8Array, value: number): boolean {
  // Compares each byte with the next. One native comparison is much faster than a loop.
  return (bytes[0] ?? value) === value && Buffer.compare(bytes.subarray(1), bytes.subarray(0, -1)) === 0;
}

export function isZero(bytes: Uint8Array): boolean {
  return isFilledWith(bytes, 0);
}

export function toDataView(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export function requireRange(size: number, position: number, length: number): void {
  if (position >= 0 && position + length <= size) return;
  throw new UnstompError(
    'cut-off',
    `the data is truncated: expected ${length} bytes at offset ${position}, but its size is ${size}`,
  );
}

export function createMemorySource(bytes: Uint8Array): ByteSource {
  return {
    size: bytes.length,
    async read(target, position) {
      requireRange(bytes.length, position, target.length);
      target.set(bytes.subarray(position, position + target.length));
    },
  };
}

/** Reads and discards `source` from offset `from`, because the last read of an archive member verifies its checksum. */
export async function readToEnd(source: ByteSource, from = 0, signal?: AbortSignal): Promise<void> {
  for await (const _ of iterateChunks(source, from)) signal?.throwIfAborted();
}

/** Yields `source` in order from offset `from`. The caller owns each chunk. */
export async function* iterateChunks(source: ByteSource, from = 0): AsyncGenerator<Buffer> {
  for (let position = from; position < source.size;) {
    const chunk = await readBytes(
      source,
      position,
      Math.min(position === from ? FIRST_CHUNK_BYTES : CHUNK_BYTES, source.size - position),
    );
    position += chunk.length;
    yield chunk;
  }
}

/** `length` bytes of `source` from `position`. An extent without `source` is a hole, which reads as zeros. */
export interface Extent {
  readonly source?: ByteSource;
  readonly position: number;
  readonly length: number;
}

/** Concatenates `extents`: the segments of a split image, the ranges of a sparse file, or an NTFS run list. */
export function joinExtents(extents: readonly Extent[], maxSize = Number.POSITIVE_INFINITY): ByteSource {
  const starts = [0];
  for (const extent of extents) starts.push(starts[starts.length - 1] + extent.length);
  const size = Math.min(maxSize, starts[extents.length]);
  const firstDataIndex = extents.findIndex((extent) => extent.source);
  return {
    size,
    dataStart: firstDataIndex < 0 ? size : Math.min(size, starts[firstDataIndex]),
    async read(target, position) {
      requireRange(size, position, target.length);
      const reads: Promise<void>[] = [];
      for (let index = findExtentIndex(starts, position), filledBytes = 0; filledBytes < target.length; index++) {
        const extent = extents[index];
        const offsetInExtent = position + filledBytes - starts[index];
        const chunk = target.subarray(filledBytes, filledBytes + extent.length - offsetInExtent);
        if (extent.source) reads.push(extent.source.read(chunk, extent.position + offsetInExtent));
        else chunk.fill(0);
        filledBytes += chunk.length;
      }
      await waitForReads(reads);
    },
  };
}

export function sliceSource(source: ByteSource, position: number, length: number): ByteSource {
  return joinExtents([{ source, position, length }]);
}

/** Returns the index of the extent that contains `position`. The last element of `starts` is the total length. */
export function findExtentIndex(starts: readonly number[], position: number): number {
  let low = 0;
  let high = starts.length - 1;
  while (high - low > 1) {
    const middle = (low + high) >>> 1;
    if (starts[middle] <= position) low = middle;
    else high = middle;
  }
  return low;
}

/** Wraps a source so that each unreadable unit reads as zeros. The caller must report `unreadableUnits`. */
export class ZeroFillingSource implements ByteSource {
  readonly size: number;
  /** The error message of each unreadable unit, by position. */
  readonly unreadableUnits = new Map<number, string>();
  unreadableBytes = 0;
  readonly #name: string;
  readonly #source: ByteSource;
  readonly #unitBytes: number;

  constructor(name: string, source: ByteSource, unitBytes: number) {
    this.#name = name;
    this.#source = source;
    this.#unitBytes = unitBytes;
    this.size = source.size;
  }

  async read(target: Uint8Array, position: number): Promise<void> {
    try {
      await this.#source.read(target, position);
    } catch (error) {
      if (!(error instanceof UnstompError && RECOVERABLE_ERROR_CODES.has(error.code))) throw error;
      if (this.unreadableBytes >= MAX_UNREADABLE_BYTES) {
        const problem = `over ${MAX_UNREADABLE_BYTES} bytes of ${this.#name} cannot be read`;
        throw new UnstompError(error.code, `${problem}: ${error.message}`, { cause: error });
      }
      if (target.length > this.#unitBytes) return this.#readHalves(target, position);
      target.fill(0);
      this.unreadableUnits.set(position, error.message);
      this.unreadableBytes += target.length;
    }
  }

  /** The message at the lowest position. Reads run concurrently, so the order of failures is not deterministic. */
  get firstErrorMessage(): string | undefined {
    return this.unreadableUnits.get([...this.unreadableUnits.keys()].reduce((a, b) => Math.min(a, b), this.size));
  }

  async #readHalves(target: Uint8Array, position: number): Promise<void> {
    const half = Math.ceil(target.length / this.#unitBytes / 2) * this.#unitBytes;
    await this.read(target.subarray(0, half), position);
    await this.read(target.subarray(half), position + half);
  }
}
