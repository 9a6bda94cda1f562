import { createHash } from 'node:crypto';
import { markHandled } from '../core/promises.ts';
import { WorkerClient } from '../core/workers.ts';
import type { ByteSource } from './byte-source.ts';

/** Multiples of every record and page size, so that none straddles two chunks or slices. A slice fits in the L2 cache. */
const CHUNK_BYTES = 2 << 20;
const SLICE_BYTES = 256 << 10;
const READ_AHEAD_COUNT = 2;
const RING_SLOT_COUNT = 6;

/** For a shorter stream, starting the thread costs more than the hashing that it offloads. */
const MIN_THREAD_START_BYTES = 96 << 20;
/** After this many bytes, the cost of restarting the thread for the next volume is negligible. */
const MIN_THREAD_STOP_BYTES = 512 << 20;

/** The SHA-256 of one stream. A chunk must not change until its `update` resolves. Always call `digest`. */
interface Hasher {
  update(chunk: Uint8Array): Promise<unknown>;
  digest(): Promise<string>;
}

/** One worker thread that hashes all streams. */
class HashThread {
  readonly #worker = new WorkerClient<[streamId: number, chunk: Uint8Array | null], string>('hash-worker');
  #nextStreamId = 0;
  #openStreamCount = 0;
  #totalBytes = 0;

  open(streamBytes: number): Hasher {
    const streamId = this.#nextStreamId++;
    this.#openStreamCount++;
    this.#totalBytes += streamBytes;
    return {
      update: (chunk) => this.#worker.request([streamId, chunk]),
      digest: () => this.#worker.request([streamId, null]).finally(() => this.#openStreamCount--),
    };
  }

  /** Stops the worker if it is idle and has hashed `MIN_THREAD_STOP_BYTES`. Returns true if it stopped. */
  stopIfDone(): boolean {
    if (this.#openStreamCount > 0 || this.#totalBytes < MIN_THREAD_STOP_BYTES) return false;
    this.#worker.stop();
    return true;
  }
}

let thread: HashThread | undefined;

/** Returns a hasher for a stream of `streamBytes`. Its chunks must be in shared memory. */
function createHasher(streamBytes: number): Hasher {
  if (streamBytes >= MIN_THREAD_START_BYTES) thread ??= new HashThread();
  if (thread) return thread.open(streamBytes);
  const hash = createHash('sha256');
  return { update: async (chunk) => hash.update(chunk), digest: async () => hash.digest('hex') };
}

/** The worker is slow to release shared memory, so ring buffers are reused. */
const spareRings: Uint8Array[] = [];

export interface StreamOptions {
  readonly from?: number;
  readonly signal?: AbortSignal;
  readonly onProgress?: (doneBytes: number, totalBytes: number) => void;
}

/**
 * Passes `source` to `consume` in order, and returns its SHA-256. Reading, hashing and consuming run concurrently.
 * `consume` receives a copy of exactly the bytes that are hashed. It may modify the copy, but must not retain it.
 */
export async function streamAndHash(
  source: ByteSource,
  consume: (slice: Uint8Array, position: number) => void,
  { from = 0, signal, onProgress }: StreamOptions = {},
): Promise<string> {
  const totalBytes = source.size - from;
  const hasher = createHasher(totalBytes);
  const ring = spareRings.pop() ?? new Uint8Array(new SharedArrayBuffer(CHUNK_BYTES * RING_SLOT_COUNT));
  const slice = Buffer.alloc(Math.min(totalBytes, SLICE_BYTES));
  const pendingReads: Promise<Buffer>[] = [];
  const pendingHashes: Promise<unknown>[] = [];

  async function readChunk(offset: number, slotReleased: unknown): Promise<Buffer> {
    const chunk = Buffer.from(ring.buffer, offset % ring.length, Math.min(CHUNK_BYTES, totalBytes - offset));
    await slotReleased;
    await source.read(chunk, from + offset);
    return chunk;
  }

  try {
    for (let requestedBytes = 0, doneBytes = 0; doneBytes < totalBytes;) {
      for (; requestedBytes < totalBytes && pendingReads.length < READ_AHEAD_COUNT; requestedBytes += CHUNK_BYTES) {
        pendingReads.push(
          markHandled(readChunk(requestedBytes, requestedBytes >= ring.length && pendingHashes.shift())),
        );
      }
      const chunk = await (pendingReads.shift() as Promise<Buffer>);
      signal?.throwIfAborted();
      pendingHashes.push(markHandled(hasher.update(chunk)));
      for (let offset = 0; offset < chunk.length; offset += SLICE_BYTES) {
        consume(slice.subarray(0, chunk.copy(slice, 0, offset)), from + doneBytes + offset);
      }
      doneBytes += chunk.length;
      onProgress?.(doneBytes, totalBytes);
    }
  } catch (error) {
    await Promise.allSettled([...pendingReads, hasher.digest()]);
    throw error;
  }
  return hasher.digest().finally(() => spareRings.push(ring));
}

/** Releases the worker and the ring buffers. Call it after reading a volume, before the engine allocates its indexes. */
export function stopHashing(): void {
  if (!thread?.stopIfDone()) return;
  thread = undefined;
  spareRings.length = 0;
}
