// Ed25519 public keys in the verifier key format of c2sp.org/signed-note.

import { Point } from '@noble/ed25519';
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, concatBytes } from '@noble/hashes/utils.js';
import { UnstompError } from '../core/errors.ts';
import { decodeBase64, encodeBase64, encodeUtf8 } from './encoding.ts';
import { rejectUtf16 } from './failure.ts';

/** The algorithm byte of a C2SP signed-note key. */
export const ED25519_ALGORITHM = Uint8Array.of(1);
export const PRIVATE_KEY_PREFIX = 'PRIVATE+KEY+';
/** The private key is published in `keys/demo.key`, so its signatures identify nobody. */
const DEMO_PUBLIC_KEY = 'aebec57d429880151e5a714a43fb02f8cbb925f9eac35eaa1b3cd50fccda7c5f';

export interface VerifierKey {
  readonly name: string;
  /** Four bytes, in hex. */
  readonly id: string;
  readonly publicKey: Uint8Array;
}

export function createVerifierKey(name: string, publicKey: Uint8Array): VerifierKey {
  return {
    name,
    id: bytesToHex(sha256(concatBytes(encodeUtf8(`${name}\n`), ED25519_ALGORITHM, publicKey)).subarray(0, 4)),
    publicKey,
  };
}

export function isDemoKey({ publicKey }: VerifierKey): boolean {
  return bytesToHex(publicKey) === DEMO_PUBLIC_KEY;
}

export function formatVerifierKey({ name, id, publicKey }: VerifierKey): string {
  return `${name}+${id}+${encodeBase64(concatBytes(ED25519_ALGORITHM, publicKey))}`;
}

/** Returns `NAME+ID`, which identifies a key in a message. */
export function formatKeyLabel({ name, id }: Pick<VerifierKey, 'name' | 'id'>): string {
  return `${name}+${id}`;
}

export function parseVerifierKey(text: string): VerifierKey {
  if (text.includes(PRIVATE_KEY_PREFIX)) {
    throw new UnstompError(
      'wrong-key-kind',
      'this is a private key; verification requires the public key, the .pub file',
    );
  }
  const { name, id, bytes } = parseKeyFields(text, 'public');
  const key = createVerifierKey(name, bytes);
  if (key.id !== id)
    throw new UnstompError('bad-key', 'the public key does not match its key ID; the file was modified');
  rejectWeakKey(key);
  return key;
}

/** Parses `NAME+ID+BASE64` of a public or private key. No error message quotes `text`, which may be secret. */
export function parseKeyFields(text: string, kind: string): { name: string; id: string; bytes: Uint8Array } {
  rejectUtf16(text, 'the key');
  // `trim` also removes a byte-order mark and a CR.
  const [, name, id, encoded = ''] = /^([^\s+]+)\+([0-9a-f]{8})\+(\S+)$/.exec(text.trim()) ?? [];
  const bytes = decodeBase64(encoded);
  if (bytes?.length !== 33 || bytes[0] !== ED25519_ALGORITHM[0]) {
    throw new UnstompError(
      'bad-key',
      `this is not an Unstomp ${kind} key; expected one line in the format of unstomp keygen`,
    );
  }
  return { name, id, bytes: bytes.subarray(1) };
}

export function rejectWeakKey({ publicKey }: VerifierKey): void {
  if (isLargeOrderPoint(publicKey)) return;
  throw new UnstompError(
    'weak-key',
    'the public key has small order or is not on the curve, so it identifies no signer',
  );
}

function isLargeOrderPoint(publicKey: Uint8Array): boolean {
  try {
    return !Point.fromBytes(publicKey, false).clearCofactor().is0();
  } catch {
    return false;
  }
}
