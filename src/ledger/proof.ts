// Formats, parses and verifies inclusion proofs in the format of c2sp.org/tlog-proof.

import { UnstompError } from '../core/errors.ts';
import type { VerifiedCheckpoint } from './checkpoint.ts';
import type { CryptoProvider } from './crypto-provider.ts';
import { decodeBase64, encodeBase64 } from './encoding.ts';
import { rejectReencodedDash, rejectUtf16 } from './failure.ts';
import { type Leaf, verifyLeafLine } from './leaf.ts';
import { hashLeaf, verifyInclusion } from './merkle-tree.ts';

/** `line` is the leaf, which is stored in the format's `extra` field. */
export interface InclusionProof {
  readonly line: Uint8Array;
  readonly index: number;
  readonly auditPath: readonly Uint8Array[];
  readonly checkpoint: string;
}

export const PROOF_HEADER = 'c2sp.org/tlog-proof@v1';
const SIGNATURE_MARK = '—';
const CHECKPOINT_TOKEN_COUNT = 3;
const MAX_AUDIT_PATH_LENGTH = 64;

export function formatProof({ line, index, auditPath, checkpoint }: InclusionProof): string {
  return [
    PROOF_HEADER,
    `extra ${encodeBase64(line)}`,
    `index ${index}`,
    ...auditPath.map(encodeBase64),
    '',
    checkpoint,
  ].join('\n');
}

/**
 * Splits `text` on white space, because e-mail wraps and quotes lines, converts line endings and adds blank lines. This
 * leniency is safe, since `verifyInclusionProof` checks the signatures of the result.
 */
export function parseProof(text: string): InclusionProof {
  rejectUtf16(text, 'the proof');
  const [header, extra, ...tokens] = text
    .replace(/^[> ]+/gm, '')
    .split(/\s+/)
    .filter(Boolean);
  const markPosition = tokens.indexOf(SIGNATURE_MARK);
  const indexLabelPosition = tokens.lastIndexOf('index', markPosition);
  if (header === PROOF_HEADER && markPosition < 0) rejectReencodedDash(text, 'the proof');
  const [index, ...auditPath] = tokens.slice(indexLabelPosition + 1, markPosition - CHECKPOINT_TOKEN_COUNT);
  const isWellFormedBody =
    header === PROOF_HEADER &&
    extra === 'extra' &&
    indexLabelPosition > 0 &&
    markPosition > indexLabelPosition + CHECKPOINT_TOKEN_COUNT;
  if (!isWellFormedBody || !/^(0|[1-9]\d{0,14})$/.test(index) || auditPath.length > MAX_AUDIT_PATH_LENGTH)
    throwMalformedProof();
  const signatures = tokens
    .slice(markPosition + 1)
    .join(' ')
    .split(` ${SIGNATURE_MARK} `)
    .map((line) => line.split(' '))
    .map(([name, ...fragments]) => `${SIGNATURE_MARK} ${name} ${fragments.join('')}\n`);
  const decode = (encoded: string) => decodeBase64(encoded) ?? throwMalformedProof();
  return {
    line: decode(tokens.slice(0, indexLabelPosition).join('')),
    index: Number(index),
    auditPath: auditPath.map(decode),
    checkpoint: `${tokens.slice(markPosition - CHECKPOINT_TOKEN_COUNT, markPosition).join('\n')}\n\n${signatures.join('')}`,
  };
}

/** Throws unless `line` was signed for `index`, and `auditPath` leads from it to the root of `checkpoint`. */
export function verifyInclusionProof(
  { line, index, auditPath }: InclusionProof,
  { checkpoint, signer }: VerifiedCheckpoint,
  cryptoProvider: CryptoProvider,
): Leaf {
  const leaf = verifyLeafLine(line, index, checkpoint.origin, cryptoProvider.createVerifier(signer.publicKey));
  const treeHead = { size: checkpoint.size, root: decodeBase64(checkpoint.root) as Uint8Array };
  if (verifyInclusion(cryptoProvider, treeHead, index, hashLeaf(cryptoProvider, line), auditPath)) return leaf;
  throw new UnstompError('not-included', 'the audit path does not lead to the checkpoint’s root hash');
}

function throwMalformedProof(): never {
  throw new UnstompError('proof-malformed', 'this is not a proof in the format of unstomp prove');
}
