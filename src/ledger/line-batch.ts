import { getSignedParts, SIGNATURE_OFFSET_FROM_END } from './leaf.ts';
import { HASH_BYTES, hashLeaf } from './merkle-tree.ts';
import { concatIntoScratchBuffer, nodeCrypto } from './node-crypto.ts';

/** Consecutive lines in shared memory, each with its newline and a signature or a placeholder for one. */
export interface LineBatch {
  readonly origin: string;
  /** The leaf index of the first line. */
  readonly firstIndex: number;
  readonly bytes: Uint8Array;
  /** The offset in `bytes` of each line's newline. */
  readonly lineEnds: readonly number[];
  /** Receives the leaf hash of each line. */
  readonly leafHashes: Uint8Array;
}

/** Returns a view of each line, without its newline. */
export function splitLines({ bytes, lineEnds }: LineBatch): Buffer[] {
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return lineEnds.map((end, index) => text.subarray(index === 0 ? 0 : lineEnds[index - 1] + 1, end));
}

/** Writes the signature of each line into `batch.bytes`, and its leaf hash into `batch.leafHashes`. */
export function signLines(batch: LineBatch, sign: (message: Uint8Array) => Buffer): void {
  const { origin, firstIndex, leafHashes } = batch;
  for (const [index, line] of splitLines(batch).entries()) {
    const signature = sign(concatIntoScratchBuffer(getSignedParts(line, origin, firstIndex + index)));
    line.write(signature.toString('base64'), line.length - SIGNATURE_OFFSET_FROM_END, 'latin1');
    leafHashes.set(hashLeaf(nodeCrypto, line), HASH_BYTES * index);
  }
}
