// Generates, parses and encrypts Ed25519 private keys. docs/ledger.md specifies the formats.

import {
  createCipheriv,
  createDecipheriv,
  createPrivateKey,
  createPublicKey,
  randomBytes,
  scryptSync,
  sign,
} from 'node:crypto';
import { UnstompError } from '../core/errors.ts';
import { WorkerClient } from '../core/workers.ts';
import { encodeBase64 } from './encoding.ts';
import type { LineBatch } from './line-batch.ts';
import {
  createVerifierKey,
  ED25519_ALGORITHM,
  PRIVATE_KEY_PREFIX,
  parseKeyFields,
  type VerifierKey,
} from './verifier-key.ts';

/** The PKCS #8 bytes that precede an Ed25519 seed (RFC 8410). */
const PKCS8_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');

const ENCRYPTED_KEY_PREFIX = `LOCKED+${PRIVATE_KEY_PREFIX}`;
const CIPHER = 'aes-256-gcm';
const SALT_BYTES = 16;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
/** Part of the key format. Each derivation takes 128 MiB. */
const SCRYPT_OPTIONS = { N: 2 ** 17, r: 8, p: 1, maxmem: 256 << 20 };

/** Holds the private key in a closure, so that it cannot be logged or serialized by mistake. */
export interface Signer {
  readonly key: VerifierKey;
  sign(message: Uint8Array): Buffer;
  /** Starts a worker that signs line batches with the same key. The caller must stop it. */
  startWorker(): WorkerClient<LineBatch, null>;
}

/** Returns a new private key in the format of Go's `sumdb/note`. */
export function generatePrivateKey(name: string): string {
  const seed = randomBytes(32);
  const { id } = createSigner(name, seed).key;
  return `${PRIVATE_KEY_PREFIX}${name}+${id}+${encodeBase64(Buffer.concat([ED25519_ALGORITHM, seed]))}`;
}

export function parsePrivateKey(text: string): Signer {
  const line = text.trim();
  const isPrivate = line.startsWith(PRIVATE_KEY_PREFIX);
  const { name, id, bytes } = parseKeyFields(isPrivate ? line.slice(PRIVATE_KEY_PREFIX.length) : line, 'private');
  if (!isPrivate) {
    throw new UnstompError('wrong-key-kind', 'this is a public key; signing requires the private key, the .key file');
  }
  const signer = createSigner(name, bytes);
  if (signer.key.id === id) return signer;
  throw new UnstompError('bad-key', 'the private key does not match its key ID; the file was modified');
}

function createSigner(name: string, seed: Uint8Array): Signer {
  const privateKey = createPrivateKey({ format: 'der', type: 'pkcs8', key: Buffer.concat([PKCS8_PREFIX, seed]) });
  const publicKey = createPublicKey(privateKey).export({ format: 'der', type: 'spki' }).subarray(-32);
  return {
    key: createVerifierKey(name, publicKey),
    sign: (message) => sign(null, message, privateKey),
    startWorker: () => new WorkerClient('sign-worker', privateKey),
  };
}

export function isEncryptedKey(text: string): boolean {
  return text.trim().startsWith(ENCRYPTED_KEY_PREFIX);
}

/** Returns `LOCKED+PRIVATE+KEY+base64(salt ‖ nonce ‖ ciphertext ‖ tag)` for the private key `line`. */
export function encryptKey(line: string, passphrase: string): string {
  const salt = randomBytes(SALT_BYTES);
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, deriveAesKey(passphrase, salt), nonce);
  const payload = Buffer.concat([salt, nonce, cipher.update(line), cipher.final(), cipher.getAuthTag()]);
  return ENCRYPTED_KEY_PREFIX + payload.toString('base64');
}

export function decryptKey(text: string, passphrase: string): string {
  const payload = Buffer.from(text.trim().slice(ENCRYPTED_KEY_PREFIX.length), 'base64');
  const aesKey = deriveAesKey(passphrase, payload.subarray(0, SALT_BYTES));
  const ciphertextOffset = SALT_BYTES + NONCE_BYTES;
  const nonce = payload.subarray(SALT_BYTES, ciphertextOffset);
  try {
    const decipher = createDecipheriv(CIPHER, aesKey, nonce, { authTagLength: TAG_BYTES });
    decipher.setAuthTag(payload.subarray(-TAG_BYTES));
    return Buffer.concat([
      decipher.update(payload.subarray(ciphertextOffset, -TAG_BYTES)),
      decipher.final(),
    ]).toString();
  } catch (cause) {
    throw new UnstompError('wrong-passphrase', 'the passphrase is wrong, or the key file was modified', { cause });
  }
}

/** Normalizes `passphrase`, because systems encode accented letters differently. */
function deriveAesKey(passphrase: string, salt: Uint8Array): Buffer {
  return scryptSync(passphrase.normalize('NFC'), salt, 32, SCRYPT_OPTIONS);
}
