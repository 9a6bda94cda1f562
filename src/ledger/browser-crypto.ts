// The `CryptoProvider` of the report page: WebCrypto where it is available, and pure JavaScript otherwise.

import { hashes, verify } from '@noble/ed25519';
import { sha256, sha512 } from '@noble/hashes/sha2.js';
import {
  type CryptoProvider,
  createSequentialVerifier,
  type SignedMessage,
  type VerifySignature,
} from './crypto-provider.ts';

hashes.sha512 = sha512;

export const browserCrypto: CryptoProvider = {
  sha256: (...parts) => parts.reduce((hash, part) => hash.update(part), sha256.create()).digest(),
  createVerifier: createNobleVerifier,
  async createBatchVerifier(publicKey) {
    try {
      const { subtle } = globalThis.crypto;
      const key = await subtle.importKey('raw', publicKey as BufferSource, 'Ed25519', false, ['verify']);
      const verifySignature = ({ message, signature }: SignedMessage) =>
        subtle.verify('Ed25519', key, signature as BufferSource, message as BufferSource);
      return { verify: (batch) => Promise.all(batch.map(verifySignature)) };
    } catch {
      // An older browser has no Ed25519, and a page served over plain HTTP has no WebCrypto.
      return createSequentialVerifier(createNobleVerifier(publicKey));
    }
  },
};

/** Disables ZIP 215, the library's default, which accepts encodings and keys that RFC 8032 verifiers reject. */
function createNobleVerifier(publicKey: Uint8Array): VerifySignature {
  return (message, signature) => verify(signature, message, publicKey, { zip215: false });
}
