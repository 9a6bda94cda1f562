// Serializes and signs leaves in batches. For a large append, a worker shares the signing.

import { setImmediate } from 'node:timers/promises';
import { UnstompError } from '../core/errors.ts';
import { markHandled } from '../core/promises.ts';
import { CanonicalWriter } from './canonical-json.ts';
import { MAX_LEAF_BYTES, writeUnsignedLine } from './leaf.ts';
import type { LineBatch } from './line-batch.ts';
import { signLines } from './line-batch.ts';
import { HASH_BYTES } from './merkle-tree.ts';
import type { Signer } from './private-key.ts';

/** A batch fits in a CPU core's L2 cache. */
const BATCH_BYTES = 256 << 10;
/** Below this count, starting a worker costs more time than it saves. */
const MIN_WORKER_LEAF_COUNT = 1500;
/** When the worker has this many batches, the main thread signs the next one, so that both stay busy. */
const MAX_QUEUED_BATCH_COUNT = 4;
const MAX_PENDING_BATCH_COUNT = 16;

/** The bodies of one append. `at` is called in index order, and its results are not retained. */
export interface LeafBodies {
  readonly length: number;
  at(index: number): object | undefined;
}

interface PendingBatch {
  readonly lines: LineBatch;
  /** Undefined once the batch is signed. */
  signing?: Promise<unknown>;
}

/** Yields `bodies` as signed lines, starting at `firstIndex`. Each batch is valid until the next one is requested. */
export async function* signLeaves(
  signer: Signer,
  origin: string,
  firstIndex: number,
  bodies: LeafBodies,
): AsyncGenerator<LineBatch> {
  const worker = bodies.length >= MIN_WORKER_LEAF_COUNT ? signer.startWorker() : undefined;
  const writer = new CanonicalWriter();
  const pendingBatches: PendingBatch[] = [];
  const freeBuffers: ArrayBufferLike[] = [];
  try {
    for (let nextBodyIndex = 0; nextBodyIndex < bodies.length || pendingBatches.length > 0;) {
      if (nextBodyIndex < bodies.length) {
        const lineEnds = writeUnsignedLines(writer, bodies, nextBodyIndex, firstIndex);
        const batch: PendingBatch = {
          lines: {
            origin,
            firstIndex: firstIndex + nextBodyIndex,
            lineEnds,
            ...copyToSharedMemory(writer.takeBytes(), lineEnds, freeBuffers),
          },
        };
        nextBodyIndex += lineEnds.length;
        pendingBatches.push(batch);
        if (!worker || worker.pendingCount >= MAX_QUEUED_BATCH_COUNT) signLines(batch.lines, signer.sign);
        else batch.signing = markHandled(worker.request(batch.lines).then(() => (batch.signing = undefined)));
      }
      // Lets the event loop handle worker responses, signals and the lock's refresh timer.
      await setImmediate();
      if (nextBodyIndex === bodies.length || pendingBatches.length === MAX_PENDING_BATCH_COUNT)
        await pendingBatches[0].signing;
      while (pendingBatches.length > 0 && !pendingBatches[0].signing) {
        const { lines } = pendingBatches.shift() as PendingBatch;
        yield lines;
        freeBuffers.push(lines.bytes.buffer);
      }
    }
  } finally {
    worker?.stop();
  }
}

/** Writes one batch of unsigned lines, starting with body `startBodyIndex`. Returns the offset of each newline. */
function writeUnsignedLines(
  writer: CanonicalWriter,
  bodies: LeafBodies,
  startBodyIndex: number,
  firstIndex: number,
): number[] {
  const lineEnds = [];
  for (let index = startBodyIndex; index < bodies.length && writer.length < BATCH_BYTES; index++) {
    const start = writer.length;
    writeUnsignedLine(writer, firstIndex + index, bodies.at(index));
    const length = writer.length - start;
    if (length > MAX_LEAF_BYTES) {
      throw new UnstompError('too-large', `a leaf has ${length} bytes, and the limit is ${MAX_LEAF_BYTES}`);
    }
    lineEnds.push(writer.length);
    writer.writeAscii('\n');
  }
  return lineEnds;
}

/** Reuses `freeBuffers`, because a new SharedArrayBuffer per batch would trigger repeated full garbage collections. */
function copyToSharedMemory(lineBytes: Uint8Array, lineEnds: readonly number[], freeBuffers: ArrayBufferLike[]) {
  const requiredBytes = lineBytes.length + HASH_BYTES * lineEnds.length;
  const freeBuffer = freeBuffers.pop();
  const buffer =
    freeBuffer && freeBuffer.byteLength >= requiredBytes
      ? freeBuffer
      : new SharedArrayBuffer(requiredBytes + (requiredBytes >> 2));
  const bytes = new Uint8Array(buffer, 0, lineBytes.length);
  bytes.set(lineBytes);
  return { bytes, leafHashes: new Uint8Array(buffer, lineBytes.length, HASH_BYTES * lineEnds.length) };
}
