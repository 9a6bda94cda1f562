// Verifies the checkpoint, the leaf signatures and the root hash of a log, without interpreting any body.

import { UnstompError } from '../core/errors.ts';
import { markHandled } from '../core/promises.ts';
import { type Checkpoint, type VerifiedCheckpoint, verifyCheckpoint } from './checkpoint.ts';
import type { BatchVerifier, CryptoProvider, SignedMessage } from './crypto-provider.ts';
import { encodeBase64, encodeUtf8 } from './encoding.ts';
import { createFailure, type Failure, formatFailure, TEXT_CONVERTED } from './failure.ts';
import { createPositionError, createSignatureError, type Leaf, parseLeaf, type UnverifiedLeaf } from './leaf.ts';
import { CompactMerkleTree, hashLeaf } from './merkle-tree.ts';
import type { VerifierKey } from './verifier-key.ts';

/** A ledger in memory, as a report embeds it. */
export interface LedgerText {
  readonly checkpoint: string;
  readonly lines: readonly string[];
}

/** A ledger that need not fit in memory. */
export interface LedgerStream {
  readonly checkpoint: string;
  readonly lines: Iterable<string> | AsyncIterable<Uint8Array>;
}

export interface LogVerification {
  readonly signer: VerifierKey | null;
  readonly checkpoint: Checkpoint | null;
  readonly failures: readonly Failure[];
}

/** Called after each batch. It may return a promise, to let a page render, or throw, to cancel. */
export type VerificationProgressCallback = (verifiedCount: number, totalCount: number) => unknown;

/** A batch takes about 100 ms with the slowest signature implementation. */
const BATCH_LEAF_COUNT = 64;
const MAX_PENDING_BATCH_COUNT = 4;

interface IndexedSignature extends SignedMessage {
  readonly index: number;
}

/** Verifies the signer, the signature and index of every leaf, and the root hash. Call `verifyLines` once. */
export class LogVerifier {
  readonly verifiedCheckpoint: VerifiedCheckpoint | undefined;
  readonly #tree: CompactMerkleTree;
  /** At most one failure per leaf index. */
  readonly #failures = new Map<number | null, Failure>();
  /** The previous leaf's signed index minus its actual index. A removal shifts all later leaves, but is one failure. */
  #indexOffset = 0;
  #extraLineCount = 0;
  readonly #cryptoProvider: CryptoProvider;
  readonly #onLeaf: (leaf: Leaf, hash: Uint8Array) => void;

  /** @param onLeaf Receives each leaf before its signature is verified. Its data is valid only if nothing fails. */
  constructor(
    note: string,
    trustedKeys: readonly VerifierKey[],
    cryptoProvider: CryptoProvider,
    onLeaf: (leaf: Leaf, hash: Uint8Array) => void,
  ) {
    this.#cryptoProvider = cryptoProvider;
    this.#onLeaf = onLeaf;
    this.#tree = new CompactMerkleTree(cryptoProvider);
    try {
      this.verifiedCheckpoint = verifyCheckpoint(note, trustedKeys, cryptoProvider);
    } catch (error) {
      this.#addFailure(error, null);
    }
  }

  /** Parses each batch of `lines` while the signatures of earlier batches are being verified. */
  async verifyLines(lines: LedgerStream['lines'], onProgress?: VerificationProgressCallback): Promise<LogVerification> {
    if (!this.verifiedCheckpoint) return this.#getResult();
    const { signer, checkpoint } = this.verifiedCheckpoint;
    const verifier = await this.#cryptoProvider.createBatchVerifier(signer.publicKey, checkpoint.size);
    const pendingBatches: Promise<void>[] = [];
    let batch: IndexedSignature[] = [];
    try {
      for await (const line of lines) {
        const index = this.#tree.size;
        const parsedLeaf = this.#addLine(line, checkpoint);
        if (!parsedLeaf) continue;
        batch.push({ index, message: parsedLeaf.message, signature: parsedLeaf.signature });
        if (batch.length < BATCH_LEAF_COUNT) continue;
        pendingBatches.push(markHandled(this.#verifySignatures(verifier, batch)));
        batch = [];
        if (pendingBatches.length > MAX_PENDING_BATCH_COUNT) await pendingBatches.shift();
        await onProgress?.(this.#tree.size, checkpoint.size);
      }
      await Promise.all([...pendingBatches, this.#verifySignatures(verifier, batch)]);
    } finally {
      verifier.stop?.();
    }
    return this.#getResult();
  }

  async #verifySignatures(verifier: BatchVerifier, batch: readonly IndexedSignature[]): Promise<void> {
    const results = await verifier.verify(batch);
    for (const [indexInBatch, { index }] of batch.entries())
      if (!results[indexInBatch]) this.#addFailure(createSignatureError(), index);
  }

  #addLine(line: string | Uint8Array, { origin, size }: Checkpoint): UnverifiedLeaf | undefined {
    const index = this.#tree.size;
    if (index === size) {
      this.#extraLineCount++;
      return undefined;
    }
    const bytes = typeof line === 'string' ? encodeUtf8(line) : line;
    const hash = hashLeaf(this.#cryptoProvider, bytes);
    this.#tree.appendLeafHash(hash);
    let parsedLeaf: UnverifiedLeaf;
    try {
      parsedLeaf = parseLeaf(bytes, origin);
    } catch (error) {
      this.#addFailure(error, index);
      return undefined;
    }
    const indexOffset = parsedLeaf.leaf.index - index;
    if (indexOffset !== 0 && indexOffset !== this.#indexOffset)
      this.#addFailure(createPositionError(parsedLeaf.leaf), index);
    this.#indexOffset = indexOffset;
    this.#onLeaf(parsedLeaf.leaf, hash);
    return parsedLeaf;
  }

  #addFailure(error: unknown, leaf: number | null): void {
    this.#failures.set(leaf, createFailure(error, leaf));
  }

  #getResult(): LogVerification {
    const failures = [...this.#failures.values()].sort((a, b) => Number(a.leaf) - Number(b.leaf));
    if (!this.verifiedCheckpoint) return { signer: null, checkpoint: null, failures };
    // A text conversion also changes the root hash and may affect every line, so it is reported once.
    if (failures.length > 0 && failures.every(({ code }) => code === TEXT_CONVERTED)) {
      return { ...this.verifiedCheckpoint, failures: [{ ...failures[0], leaf: null }] };
    }
    return {
      ...this.verifiedCheckpoint,
      failures: [
        ...failures,
        ...listTreeFailures(this.#tree, this.verifiedCheckpoint.checkpoint, this.#extraLineCount),
      ],
    };
  }
}

type HashableTree = Pick<CompactMerkleTree, 'size' | 'getRootHash'>;

/** Throws unless `tree` matches `checkpoint`. For callers that only hash leaves, and so cannot locate a bad one. */
export function requireMatchingRoot(tree: HashableTree, checkpoint: Checkpoint): void {
  const [failure] = listTreeFailures(tree, checkpoint, 0);
  if (failure) throw new UnstompError(failure.code, `${formatFailure(failure)}; run unstomp verify-db for details`);
}

function listTreeFailures(tree: HashableTree, { size, root }: Checkpoint, extraLineCount: number): Failure[] {
  const counts = `the checkpoint covers ${size} leaves, and the log has ${tree.size + extraLineCount} lines`;
  if (tree.size < size) return [{ code: 'log-cut', leaf: tree.size, message: `the leaf is missing: ${counts}` }];
  const failures: Failure[] = [];
  const actualRoot = encodeBase64(tree.getRootHash());
  if (actualRoot !== root) {
    const message = `the root hash of the leaves is ${actualRoot}, but the checkpoint has ${root}`;
    failures.push({ code: 'root-mismatch', leaf: null, message });
  }
  if (extraLineCount > 0) {
    const explanation = 'a line was added, or an append was interrupted, which the next scan repairs';
    failures.push({
      code: 'log-extra',
      leaf: size,
      message: `the line is after the checkpoint: ${counts}; ${explanation}`,
    });
  }
  return failures;
}
