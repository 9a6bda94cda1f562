// The `CryptoProvider` for Node.js, and buffers that avoid one allocation per hash.

import { createPublicKey, hash, type KeyObject, verify } from 'node:crypto';
import { WorkerClient } from '../core/workers.ts';
import { type CryptoProvider, createSequentialVerifier, type SignedMessage } from './crypto-provider.ts';
import { HASH_BYTES } from './merkle-tree.ts';

/** Below this count, starting a worker costs more time than it saves. */
const MIN_WORKER_SIGNATURE_COUNT = 500;
let scratchBuffer = new Uint8Array(0);

/** Concatenates `parts`. The returned view is valid until the next call. */
export function concatIntoScratchBuffer(parts: readonly Uint8Array[]): Uint8Array {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  if (scratchBuffer.length < length) scratchBuffer = new Uint8Array(2 * length);
  let offset = 0;
  for (const part of parts) {
    scratchBuffer.set(part, offset);
    offset += part.length;
  }
  return scratchBuffer.subarray(0, length);
}

export const nodeCrypto: CryptoProvider = {
  // The one-shot `hash` creates no Hash object, whose finalization costs as much as hashing a leaf.
  sha256: (...parts) => hash('sha256', concatIntoScratchBuffer(parts), 'buffer'),
  createVerifier(publicKey) {
    const key = importPublicKey(publicKey);
    return (message, signature) => verify(null, message, key, signature);
  },
  async createBatchVerifier(publicKey, signatureCount) {
    if (signatureCount < MIN_WORKER_SIGNATURE_COUNT) return createSequentialVerifier(this.createVerifier(publicKey));
    const worker = new WorkerClient<readonly SignedMessage[], boolean[]>('verify-worker', Uint8Array.from(publicKey));
    return { verify: (batch) => worker.request(batch), stop: () => worker.stop() };
  },
};

function importPublicKey(publicKey: Uint8Array): KeyObject {
  const x = publicKey.toBase64({ alphabet: 'base64url', omitPadding: true });
  return createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x } });
}

/** Stores hashes contiguously in one buffer. One object per hash would take several times the memory. */
export class HashList implements Iterable<Uint8Array> {
  #bytes = new Uint8Array(HASH_BYTES << 8);
  #byteLength = 0;

  push(leafHash: Uint8Array): void {
    if (this.#byteLength === this.#bytes.length) {
      const oldBytes = this.#bytes;
      this.#bytes = new Uint8Array(2 * oldBytes.length);
      this.#bytes.set(oldBytes);
    }
    this.#bytes.set(leafHash, this.#byteLength);
    this.#byteLength += HASH_BYTES;
  }

  *[Symbol.iterator](): Iterator<Uint8Array> {
    for (let offset = 0; offset < this.#byteLength; offset += HASH_BYTES) {
      yield Buffer.from(this.#bytes.buffer, offset, HASH_BYTES);
    }
  }
}
