// Implements `verify-db --since` with an RFC 6962 consistency proof.

import { existsSync } from 'node:fs';
import { UnstompError } from '../../core/errors.ts';
import { type Checkpoint, verifyCheckpoint } from '../../ledger/checkpoint.ts';
import { decodeBase64, encodeBase64 } from '../../ledger/encoding.ts';
import { createFailure, type Failure } from '../../ledger/failure.ts';
import { readSmallFile } from '../../ledger/files.ts';
import { proveConsistency, verifyConsistency } from '../../ledger/merkle-tree.ts';
import { nodeCrypto } from '../../ledger/node-crypto.ts';
import { PROOF_HEADER, parseProof } from '../../ledger/proof.ts';
import type { VerifierKey } from '../../ledger/verifier-key.ts';

/** A tree head that was given as `SIZE:ROOT` has no `origin`. */
export type EarlierTreeHead = Pick<Checkpoint, 'size' | 'root'> & Partial<Checkpoint>;

export interface ConsistencyResult {
  readonly size: number;
  readonly root: string;
  /** The base64 consistency proof from this tree head to the case's checkpoint, for other tools to verify. */
  readonly proof: readonly string[];
}

const SIZE_AND_ROOT_PATTERN = /^([1-9][\d,]{0,14}):([A-Za-z0-9+/]{43}=)$/;

/** `since` is a checkpoint file, a proof file or `SIZE:ROOT`. Returns a `Failure` if its signature is not trusted. */
export async function readEarlierTreeHead(
  since: string,
  trustedKeys: readonly VerifierKey[],
): Promise<EarlierTreeHead | Failure> {
  const [, size, root] = SIZE_AND_ROOT_PATTERN.exec(since) ?? [];
  if (root && !existsSync(since)) return { size: Number(size.replaceAll(',', '')), root };
  // This file is the verifier's reference, not the data under test, so white space and CRLF are normalized.
  const text = `${(await readSmallFile(since, 'a checkpoint')).trim().replaceAll('\r\n', '\n')}\n`;
  try {
    const note = text.startsWith(PROOF_HEADER) ? parseProof(text).checkpoint : text;
    return verifyCheckpoint(note, trustedKeys, nodeCrypto).checkpoint;
  } catch (error) {
    const { code, message } = createFailure(error, null);
    const isSignatureFailure = code === 'untrusted-signer' || code === 'checkpoint-signature';
    if (!isSignatureFailure) throw new UnstompError(code, `${since}: ${message}`, { cause: error });
    return { code: 'since-untrusted', leaf: null, message: `${since}: ${message}` };
  }
}

/** Verifies that the log with `leafHashes`, which must already be verified, is an extension of `earlier`. */
export async function verifyAppendOnly(
  earlier: EarlierTreeHead,
  { origin, size }: Checkpoint,
  leafHashes: readonly Uint8Array[],
): Promise<ConsistencyResult | Failure> {
  if ((earlier.origin ?? origin) !== origin) {
    return {
      code: 'since-other-log',
      leaf: null,
      message: `the earlier checkpoint belongs to another log, ${earlier.origin}`,
    };
  }
  if (earlier.size > size) {
    const message = `the leaf is missing: the log had ${earlier.size} leaves, and was rolled back to ${size}`;
    return { code: 'rolled-back', leaf: size, message };
  }
  if (earlier.size === 0) return { size: 0, root: earlier.root, proof: [] };
  const { ProofTree } = await import('../../ledger/proof-tree.ts');
  const tree = new ProofTree(leafHashes);
  const proof = proveConsistency(tree, earlier.size);
  const earlierHead = { size: earlier.size, root: decodeBase64(earlier.root) ?? new Uint8Array() };
  if (verifyConsistency(nodeCrypto, earlierHead, { size, root: tree.getRootHash() }, proof)) {
    return { size: earlier.size, root: earlier.root, proof: proof.map(encodeBase64) };
  }
  const message = `the log was rewritten: its first ${earlier.size} leaves do not hash to the earlier root ${earlier.root}`;
  return { code: 'forked', leaf: null, message };
}
