// A writer's in-memory index of leaves.jsonl, and the functions that extend it with leaves that other processes wrote.

import { createHash } from 'node:crypto';
import { closeSync, openSync, readSync } from 'node:fs';
import { UnstompError } from '../core/errors.ts';
import { type Checkpoint, parseSignedNote, verifyCheckpoint } from './checkpoint.ts';
import { createFailure, formatFailure } from './failure.ts';
import { getFileSize, readChunks, readLines } from './files.ts';
import { CORRUPTION_MARKER, type Leaf, rejectConvertedLine, verifyLeafLine } from './leaf.ts';
import { type LineBatch, splitLines } from './line-batch.ts';
import { CompactMerkleTree, HASH_BYTES, hashLeaf } from './merkle-tree.ts';
import { nodeCrypto } from './node-crypto.ts';
import { formatKeyLabel, type VerifierKey } from './verifier-key.ts';
import { requireMatchingRoot } from './verify-log.ts';

/** Holds an offset and a checksum for each leaf, but not its text. */
export class LogIndex {
  tree = new CompactMerkleTree(nodeCrypto);
  /** The indexes of the leaves whose line contains one of the `bookmarks` byte strings. */
  readonly bookmarkedIndexes: number[] = [];
  /** The file offset of each line, followed by the end offset. */
  readonly #offsets = [0];
  /** The first 6 bytes of each leaf hash, to detect a modification when the leaf is read again. */
  readonly #checksums: number[] = [];
  #fileHash = createHash('sha256');
  readonly path: string;
  readonly #bookmarks: readonly Buffer[];

  constructor(path: string, bookmarks: readonly Buffer[]) {
    this.path = path;
    this.#bookmarks = bookmarks;
  }

  get size(): number {
    return this.tree.size;
  }

  get byteLength(): number {
    return this.#offsets[this.size];
  }

  appendLine(line: Buffer): void {
    this.#indexLine(line, hashLeaf(nodeCrypto, line));
    this.#fileHash.update(line).update('\n');
  }

  appendBatch(batch: LineBatch): void {
    // Copied, because the tree retains some hashes and the batch's buffer is reused.
    const hashes = Buffer.from(batch.leafHashes);
    for (const [indexInBatch, line] of splitLines(batch).entries()) {
      this.#indexLine(line, hashes.subarray(HASH_BYTES * indexInBatch, HASH_BYTES * (indexInBatch + 1)));
    }
    this.#fileHash.update(batch.bytes);
  }

  #indexLine(line: Buffer, hash: Uint8Array): void {
    if (this.#bookmarks.some((bookmark) => line.includes(bookmark))) this.bookmarkedIndexes.push(this.size);
    this.#offsets.push(this.byteLength + line.length + 1);
    this.#checksums.push(getChecksum(hash));
    this.tree.appendLeafHash(hash);
  }

  /** Runs `update`, and rolls back the lines that it appended if it throws. */
  async runTransaction(update: () => Promise<void>): Promise<void> {
    const tree = this.tree.clone();
    const fileHash = this.#fileHash.copy();
    const bookmarkCount = this.bookmarkedIndexes.length;
    try {
      await update();
    } catch (error) {
      this.tree = tree;
      this.#fileHash = fileHash;
      this.bookmarkedIndexes.length = bookmarkCount;
      this.#offsets.length = tree.size + 1;
      this.#checksums.length = tree.size;
      throw error;
    }
  }

  /** Returns whether the file still starts with the indexed lines. Computes one SHA-256, and no Merkle tree. */
  async matchesFile(): Promise<boolean> {
    const hash = createHash('sha256');
    for await (const chunk of readChunks(this.path, 0, this.byteLength)) hash.update(chunk);
    return hash.digest().equals(this.#fileHash.copy().digest());
  }

  /** Yields the leaves from `startIndex` up to, but not including, `endIndex`. */
  *readLeaves(startIndex: number, endIndex: number): Generator<Leaf> {
    const fileDescriptor = openSync(this.path, 'r');
    try {
      for (let index = startIndex; index < endIndex; index++) {
        const line = Buffer.allocUnsafe(this.#offsets[index + 1] - this.#offsets[index] - 1);
        readSync(fileDescriptor, line, 0, line.length, this.#offsets[index]);
        if (getChecksum(hashLeaf(nodeCrypto, line)) !== this.#checksums[index]) throw createLogChangedError();
        yield JSON.parse(line.toString());
      }
    } finally {
      closeSync(fileDescriptor);
    }
  }

  /** Returns the Merkle tree hash of the first `size` leaves. */
  async computeRootHash(size: number): Promise<Uint8Array> {
    const tree = new CompactMerkleTree(nodeCrypto);
    for await (const line of readLines(this.path, 0, this.#offsets[size])) {
      const hash = hashLeaf(nodeCrypto, line);
      if (getChecksum(hash) !== this.#checksums[tree.size]) throw createLogChangedError();
      tree.appendLeafHash(hash);
    }
    if (tree.size !== size) throw createLogChangedError();
    return tree.getRootHash();
  }
}

export function createLogChangedError(): UnstompError {
  return new UnstompError('log-changed', 'the ledger was modified, rolled back or removed while it was open');
}

function getChecksum(hash: Uint8Array): number {
  let checksum = 0;
  for (let index = 0; index < 6; index++) checksum = checksum * 256 + hash[index];
  return checksum;
}

/** Verifies `note` with the writer's `key`. Throws `other-key` if that key did not sign it. */
export function verifyOwnCheckpoint(note: string, key: VerifierKey): Checkpoint {
  const signers = parseSignedNote(note).signatures.map(formatKeyLabel);
  if (signers.includes(formatKeyLabel(key))) return verifyCheckpoint(note, [key], nodeCrypto).checkpoint;
  const remedy = 'give that key with --key, or start another case with --case';
  throw new UnstompError(
    'other-key',
    `the case is signed by ${signers[0]}, and your key is ${formatKeyLabel(key)}; ${remedy}`,
  );
}

/** Extends `log` to the size of `checkpoint`. The signed root covers these leaves, so their signatures are skipped. */
export async function indexCommittedLeaves(log: LogIndex, checkpoint: Checkpoint): Promise<void> {
  for await (const line of readLines(log.path, log.byteLength, getFileSize(log.path))) {
    if (log.size === checkpoint.size) break;
    rejectConvertedLine(line);
    log.appendLine(line);
  }
  requireMatchingRoot(log.tree, checkpoint);
}

/**
 * Extends `log` with the leaves that an interrupted writer left after the checkpoint. A validly signed leaf is kept,
 * because dropping it would fork the log if a later checkpoint was lost. Stops at a truncated or zero-filled line.
 */
export async function indexUncommittedLeaves(
  log: LogIndex,
  { origin, size }: Checkpoint,
  key: VerifierKey,
): Promise<void> {
  const verify = nodeCrypto.createVerifier(key.publicKey);
  for await (const line of readLines(log.path, log.byteLength, getFileSize(log.path))) {
    if (line.includes(CORRUPTION_MARKER)) return;
    try {
      verifyLeafLine(line, log.size, origin, verify);
    } catch (error) {
      const failure = createFailure(error, log.size);
      const remedy = `no checkpoint covers it, so keep a copy and truncate leaves.jsonl to its first ${size} lines`;
      throw new UnstompError(failure.code, `${formatFailure(failure)}; ${remedy}`, { cause: error });
    }
    log.appendLine(line);
  }
}
