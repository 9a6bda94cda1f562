// Verifies the `stamp` leaves of a log whose signatures and root hash are already verified.

import type { X509Certificate } from 'node:crypto';
import { UnstompError } from '../../core/errors.ts';
import { type Checkpoint, verifyCheckpoint } from '../../ledger/checkpoint.ts';
import { decodeBase64, encodeBase64 } from '../../ledger/encoding.ts';
import { createFailure, type Failure } from '../../ledger/failure.ts';
import { CompactMerkleTree } from '../../ledger/merkle-tree.ts';
import { nodeCrypto } from '../../ledger/node-crypto.ts';
import type { VerifiedToken } from '../../ledger/time-stamp/token.ts';
import type { VerifierKey } from '../../ledger/verifier-key.ts';
import type { LogEntry, StampBody } from '../schema/bodies.ts';

export interface VerifiedTimeStamp extends VerifiedToken {
  readonly leaf: number;
  /** If `trusted` is true, the first `size` leaves existed by `time`. */
  readonly size: number;
}

export interface VerifiedLog {
  readonly origin: string;
  readonly keys: readonly VerifierKey[];
  readonly leafHashes: Iterable<Uint8Array>;
}

/**
 * Each of `leaves` must stamp an earlier checkpoint of `log`. If `authorities` is not empty, at least one stamp must be
 * trusted.
 */
export async function verifyTimeStamps(
  leaves: readonly LogEntry<StampBody>[],
  log: VerifiedLog,
  authorities: readonly X509Certificate[],
): Promise<{ stamps: VerifiedTimeStamp[]; failures: Failure[] }> {
  const stamps: VerifiedTimeStamp[] = [];
  const failures: Failure[] = [];
  const checkpoints = leaves.map(({ body }) => tryVerifyCheckpoint(body.checkpoint, log));
  const roots = computeRootHashes(new Set(checkpoints.flatMap((checkpoint) => checkpoint?.size ?? [])), log.leafHashes);
  for (const [stampIndex, { index, body }] of leaves.entries()) {
    try {
      const checkpoint = checkpoints[stampIndex];
      if (
        checkpoint?.origin !== log.origin ||
        checkpoint.size > index ||
        roots.get(checkpoint.size) !== checkpoint.root
      ) {
        throw new UnstompError('stamp-mismatch', 'the stamped checkpoint is not an earlier checkpoint of this log');
      }
      const { verifyToken } = await import('../../ledger/time-stamp/token.ts');
      const token = await verifyToken(decodeBase64(body.token) ?? new Uint8Array(), body.checkpoint, authorities);
      stamps.push({ leaf: index, size: checkpoint.size, ...token });
    } catch (error) {
      failures.push(createFailure(error, index));
    }
  }
  if (authorities.length > 0 && failures.length === 0 && !stamps.some(({ trusted }) => trusted)) {
    const message =
      stamps.length > 0 ? 'no time stamp in the case is from the given authority' : 'the case has no time stamp';
    failures.push({ code: 'no-trusted-stamp', leaf: null, message });
  }
  return { stamps, failures };
}

function tryVerifyCheckpoint(note: string, { keys }: VerifiedLog): Checkpoint | undefined {
  try {
    return verifyCheckpoint(note, keys, nodeCrypto).checkpoint;
  } catch (error) {
    if (error instanceof UnstompError) return undefined;
    throw error;
  }
}

function computeRootHashes(sizes: ReadonlySet<number>, leafHashes: Iterable<Uint8Array>): Map<number, string> {
  const tree = new CompactMerkleTree(nodeCrypto);
  const roots = new Map<number, string>();
  for (const hash of leafHashes) {
    if (roots.size === sizes.size) break;
    tree.appendLeafHash(hash);
    if (sizes.has(tree.size)) roots.set(tree.size, encodeBase64(tree.getRootHash()));
  }
  return roots;
}
