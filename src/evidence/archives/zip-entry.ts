import { pipeline, Readable } from 'node:stream';
import { crc32, createInflateRaw } from 'node:zlib';
import { getErrorMessage, UnstompError } from '../../core/errors.ts';
import { SerialQueue } from '../../core/promises.ts';
import { type ByteSource, requireRange } from '../byte-source.ts';

export const DEFLATED = 8;
const MAX_CHUNK_BYTES = 1 << 20;

export interface ZipEntry {
  readonly name: string;
  readonly size: number;
  /** Undefined for an AES entry, which has an authentication code instead. */
  readonly crc: number | undefined;
  readChunks(): AsyncIterable<Buffer>;
}

export function inflateChunks(deflated: AsyncIterable<Uint8Array>, size: number): AsyncIterable<Buffer> {
  const inflate = createInflateRaw({ chunkSize: Math.max(64, Math.min(size, MAX_CHUNK_BYTES)) });
  return pipeline(Readable.from(deflated, { highWaterMark: 1 }), inflate, () => {});
}

/** A zip entry, decompressed as a stream: a backward read restarts it. The read of the last byte verifies the CRC. */
export class ZipEntrySource implements ByteSource {
  readonly size: number;
  readonly isSequential = true;
  #chunks: AsyncGenerator<Buffer> | undefined;
  #chunk: Buffer = Buffer.alloc(0);
  #chunkPosition = 0;
  #error: unknown;
  readonly #queue = new SerialQueue();
  readonly #entry: ZipEntry;

  constructor(entry: ZipEntry) {
    this.#entry = entry;
    this.size = entry.size;
  }

  read(target: Uint8Array, position: number): Promise<void> {
    return this.#queue.enqueue(async () => {
      // After a failure the rest of the entry cannot be trusted, so every later read fails too.
      if (this.#error) throw this.#error;
      try {
        await this.#read(target, position);
      } catch (error) {
        this.#error = error;
        throw error;
      }
    });
  }

  /** Releases the decompressor of an entry that was not read to its end. */
  async close(): Promise<void> {
    await this.#chunks?.return(undefined);
    this.#chunks = undefined;
  }

  async #read(target: Uint8Array, position: number): Promise<void> {
    requireRange(this.size, position, target.length);
    if (!this.#chunks || position < this.#chunkPosition) {
      await this.close();
      this.#chunks = readVerifiedChunks(this.#entry);
      this.#chunk = Buffer.alloc(0);
      this.#chunkPosition = 0;
    }
    for (let filledBytes = 0; filledBytes < target.length;) {
      const offsetInChunk = position + filledBytes - this.#chunkPosition;
      if (offsetInChunk < this.#chunk.length) {
        filledBytes += this.#chunk.copy(target, filledBytes, offsetInChunk);
        continue;
      }
      this.#chunkPosition += this.#chunk.length;
      this.#chunk = (await this.#chunks.next()).value;
    }
  }
}

/** Yields exactly `size` bytes. The last chunk is withheld until the length and the CRC are verified. */
async function* readVerifiedChunks({ name, size, crc, readChunks }: ZipEntry): AsyncGenerator<Buffer> {
  let totalBytes = 0;
  let actualCrc = 0;
  let lastChunk: Buffer | undefined;
  try {
    for await (const chunk of readChunks()) {
      totalBytes += chunk.length;
      actualCrc = crc32(chunk, actualCrc);
      if (totalBytes > size) throw new Error(`expected ${size} bytes, found at least ${totalBytes}`);
      if (totalBytes < size) yield chunk;
      else lastChunk ??= chunk;
    }
    if (!lastChunk) throw new Error(`expected ${size} bytes, found ${totalBytes}`);
    if (crc !== undefined && actualCrc !== crc) {
      throw new Error(`expected CRC 0x${crc.toString(16)}, found 0x${actualCrc.toString(16)}`);
    }
    yield lastChunk;
  } catch (error) {
    throw new UnstompError('bad-zip', `${name} is damaged in the zip: ${getErrorMessage(error)}; get a fresh copy`, {
      cause: error,
    });
  }
}
