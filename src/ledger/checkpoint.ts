// A checkpoint is the signed tree head of RFC 6962, encoded as a c2sp.org/signed-note.

import { bytesToHex, concatBytes, hexToBytes } from '@noble/hashes/utils.js';
import { UnstompError } from '../core/errors.ts';
import type { CryptoProvider } from './crypto-provider.ts';
import { decodeBase64, encodeBase64, encodeUtf8 } from './encoding.ts';
import { createConversionError, rejectReencodedDash, undoTextConversion } from './failure.ts';
import { formatKeyLabel, rejectWeakKey, type VerifierKey } from './verifier-key.ts';

/** A tree head in the format of c2sp.org/tlog-checkpoint. */
export interface Checkpoint {
  readonly origin: string;
  readonly size: number;
  /** The Merkle tree hash, in base64. */
  readonly root: string;
}

export interface VerifiedCheckpoint {
  readonly checkpoint: Checkpoint;
  readonly signer: VerifierKey;
}

interface SignedNote {
  /** The lines that the signatures cover. */
  readonly text: string;
  /** The note with only its first signature line, as the log's signer wrote it. */
  readonly originalNote: string;
  readonly checkpoint: Checkpoint;
  readonly signatures: readonly { name: string; id: string; signature: Uint8Array }[];
}

const SIGNED_NOTE_PATTERN = /^(([!-~]+)\n(0|[1-9]\d{0,14})\n(\S+)\n)\n((?:— [^\s+]+ \S+\n){1,100})$/;
const KEY_ID_BYTES = 4;

export function signCheckpoint(
  { origin, size, root }: Checkpoint,
  signer: { key: VerifierKey; sign(message: Uint8Array): Uint8Array },
): string {
  const text = `${origin}\n${size}\n${root}\n`;
  const { name, id } = signer.key;
  const signature = encodeBase64(concatBytes(hexToBytes(id), signer.sign(encodeUtf8(text))));
  return `${text}\n— ${name} ${signature}\n`;
}

/** Throws unless one of `trustedKeys` signed `note`. Signatures by other keys, such as cosignatures, are ignored. */
export function verifyCheckpoint(
  note: string,
  trustedKeys: readonly VerifierKey[],
  cryptoProvider: CryptoProvider,
): VerifiedCheckpoint {
  const { text, checkpoint, signatures } = parseSignedNote(note);
  const signers = signatures.flatMap(({ name, id, signature }) => {
    const key = trustedKeys.find((candidate) => candidate.name === name && candidate.id === id);
    if (!key) return [];
    rejectWeakKey(key);
    if (signature.length === 64 && cryptoProvider.createVerifier(key.publicKey)(encodeUtf8(text), signature))
      return key;
    throw new UnstompError('checkpoint-signature', 'the checkpoint’s signature does not match its text');
  });
  if (signers.length > 0) return { checkpoint, signer: signers[0] };
  const keyLabels = `${formatKeyLabel(signatures[0])}, not by ${trustedKeys.map(formatKeyLabel).join(' or ') || 'a trusted key'}`;
  throw new UnstompError('untrusted-signer', `the checkpoint is signed by another key, ${keyLabels}`);
}

/** Parses `note` without verifying any signature. */
export function parseSignedNote(note: string): SignedNote {
  const normalizedNote = undoTextConversion(note, 'the checkpoint');
  const [, text, origin, size, root, signatureLines] =
    SIGNED_NOTE_PATTERN.exec(normalizedNote) ?? throwMalformedCheckpoint(normalizedNote);
  if (decodeBase64(root)?.length !== 32) throwMalformedCheckpoint(normalizedNote);
  const signatures = signatureLines
    .trimEnd()
    .split('\n')
    .map((line) => {
      const [, name, encoded] = line.split(' ');
      const bytes = decodeBase64(encoded) ?? throwMalformedCheckpoint(normalizedNote);
      return { name, id: bytesToHex(bytes.subarray(0, KEY_ID_BYTES)), signature: bytes.subarray(KEY_ID_BYTES) };
    });
  return {
    text,
    originalNote: `${text}\n${signatureLines.split('\n')[0]}\n`,
    checkpoint: { origin, size: Number(size), root },
    signatures,
  };
}

function throwMalformedCheckpoint(note: string): never {
  if (note === '') throw new UnstompError('checkpoint-missing', 'the checkpoint is missing or empty');
  if (note.endsWith('=') && SIGNED_NOTE_PATTERN.test(`${note}\n`)) {
    throw createConversionError('the checkpoint', 'has lost its last newline', 'restore it');
  }
  if (/=\n\s+$/.test(note) && SIGNED_NOTE_PATTERN.test(`${note.trimEnd()}\n`)) {
    throw createConversionError('the checkpoint', 'has a trailing blank line', 'remove it');
  }
  if (note.includes('\r\n'))
    throw createConversionError('the checkpoint', 'has CRLF on some lines', 'convert them to LF');
  rejectReencodedDash(note, 'the checkpoint');
  throw new UnstompError('checkpoint-malformed', 'the checkpoint is not a signed note');
}
