import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { bytesToHex } from '@noble/hashes/utils.js';
import { UnstompError } from '../core/errors.ts';
import { createDirectory, readFileVersion, renameWithRetry } from '../core/files.ts';
import { SerialQueue } from '../core/promises.ts';
import { canonicalizeJson } from './canonical-json.ts';
import { type Checkpoint, signCheckpoint } from './checkpoint.ts';
import { syncDirectory, writeFileDurably } from './durable-files.ts';
import { encodeBase64, encodeUtf8 } from './encoding.ts';
import { CHECKPOINT_FILE, getFileSize, LEAVES_FILE, readCheckpoint, wrapWriteError } from './files.ts';
import type { Leaf } from './leaf.ts';
import { LeavesWriter } from './leaves-writer.ts';
import { runWithLock } from './lock.ts';
import {
  createLogChangedError,
  indexCommittedLeaves,
  indexUncommittedLeaves,
  LogIndex,
  verifyOwnCheckpoint,
} from './log-index.ts';
import { nodeCrypto } from './node-crypto.ts';
import type { Signer } from './private-key.ts';
import { type LeafBodies, signLeaves } from './sign-leaves.ts';

/**
 * File times can be forged, so an unchanged file version does not prove unchanged content. A log up to this size is
 * rehashed before every append, and a larger one at intervals of REHASH_INTERVAL_FACTOR times the duration of the last
 * rehash. An edit between rehashes is still never signed, because the root is computed from the hashes in memory.
 */
const MAX_ALWAYS_REHASH_BYTES = 1 << 20;
const REHASH_INTERVAL_FACTOR = 20;

/** The result of recovering the data that an interrupted writer left after the checkpoint. */
export interface Recovery {
  readonly keptLeaves: number;
  readonly droppedBytes: number;
}

/** A log on disk, open for appending with one key. Other processes may append to it between calls. */
export class LedgerStore {
  recovery: Recovery | undefined;
  #checkpoint: Checkpoint | undefined;
  /** The checkpoint text and the version of leaves.jsonl when they last matched the index. */
  #lastSeen = { note: '', fileVersion: '' };
  /** On the `performance.now` clock. */
  #nextRehashTime = 0;
  /** Set during an append. Checkpoints the leaves written so far if the process is terminated. */
  #onExit: (() => void) | undefined;
  readonly #appends = new SerialQueue();
  readonly directory: string;
  readonly signer: Signer;
  readonly #log: LogIndex;

  private constructor(directory: string, signer: Signer, log: LogIndex) {
    this.directory = directory;
    this.signer = signer;
    this.#log = log;
  }

  /**
   * Indexes the log in `directory`, and writes nothing.
   * @param bookmarks Substrings that select the leaves that `listBookmarkedIndexes` returns.
   */
  static async open(directory: string, signer: Signer, bookmarks: readonly string[]): Promise<LedgerStore> {
    const log = new LogIndex(
      join(directory, LEAVES_FILE),
      bookmarks.map((text) => Buffer.from(text)),
    );
    const store = new LedgerStore(directory, signer, log);
    await store.#refreshIndex().catch((error) => store.#throwAppendError(error));
    return store;
  }

  /** Undefined while the log is empty. */
  get checkpoint(): Checkpoint | undefined {
    return this.size > 0 ? this.#checkpoint : undefined;
  }

  /** The tree size of the checkpoint. */
  get size(): number {
    return this.#checkpoint?.size ?? 0;
  }

  /** Lists the indexes, from `startIndex` on, of the checkpointed leaves that contain a bookmark. */
  listBookmarkedIndexes(startIndex: number): number[] {
    const { bookmarkedIndexes } = this.#log;
    return bookmarkedIndexes
      .slice(bookmarkedIndexes.findLastIndex((index) => index < startIndex) + 1)
      .filter((index) => index < this.size);
  }

  readLeaf(index: number): Leaf {
    if (Number.isInteger(index) && index >= 0 && index < this.size)
      return [...this.#log.readLeaves(index, index + 1)][0];
    throw new UnstompError('no-such-leaf', `there is no leaf ${index}: the case has ${this.size} leaves`);
  }

  readLeaves(startIndex = 0): Iterable<Leaf> {
    return this.size > startIndex ? this.#log.readLeaves(startIndex, this.size) : [];
  }

  /** Returns the signed checkpoint for the first `size` leaves. Ed25519 is deterministic, so the text never varies. */
  async getSignedCheckpoint(size: number): Promise<string> {
    const latest = this.checkpoint;
    if (!latest || size > latest.size)
      throw new UnstompError(
        'no-such-leaf',
        `there is no checkpoint of size ${size}: the case has ${this.size} leaves`,
      );
    const root = size === latest.size ? latest.root : encodeBase64(await this.#log.computeRootHash(size));
    return signCheckpoint({ origin: latest.origin, size, root }, this.signer);
  }

  /**
   * Signs bodies as consecutive leaves under one new checkpoint, and returns the index of the first.
   * @param getBodies Called with the lock held, after the leaves of other writers have been indexed.
   */
  append(getBodies: () => LeafBodies): Promise<number> {
    const result = this.#appends.enqueue(() => {
      if (this.size > 0 && !existsSync(this.#log.path)) throw createLogChangedError();
      createDirectory(this.directory);
      return runWithLock(
        this.directory,
        () => this.#appendUnderLock(getBodies),
        () => this.#onExit?.(),
      );
    });

    return result.catch((error) => this.#throwAppendError(error));
  }

  async #appendUnderLock(getBodies: () => LeafBodies): Promise<number> {
    using writer = new LeavesWriter(this.#log.path);
    try {
      await this.#refreshIndex();
      if (this.#checkpoint && writer.size > this.#log.byteLength) await this.#recoverLeaves(writer, this.#checkpoint);
      const firstIndex = this.size;
      const bodies = getBodies();
      if (bodies.length > 0) await this.#writeLeaves(writer, bodies);
      return firstIndex;
    } finally {
      this.#onExit = undefined;
    }
  }

  async #refreshIndex(): Promise<void> {
    // The size is read before the checkpoint, so that a concurrent first writer never appears to have leaves but no
    // checkpoint.
    const fileSize = getFileSize(this.#log.path);
    const fileVersion = readFileVersion(this.#log.path);
    const note = await readCheckpoint(this.directory);
    if (note === '' && fileSize === 0 && !this.#checkpoint) return;
    const isUnmodified = note === this.#lastSeen.note && fileVersion === this.#lastSeen.fileVersion;
    const startTime = performance.now();
    if (isUnmodified && fileSize > MAX_ALWAYS_REHASH_BYTES && startTime < this.#nextRehashTime) return;
    if (fileSize < this.#log.byteLength || !(await this.#log.matchesFile())) throw createLogChangedError();
    if (note !== this.#lastSeen.note || !this.#checkpoint) {
      const checkpoint = verifyOwnCheckpoint(note, this.signer.key);
      if (checkpoint.size < this.size) throw createLogChangedError();
      await this.#log.runTransaction(() => indexCommittedLeaves(this.#log, checkpoint));
      this.#checkpoint = checkpoint;
    }
    this.#lastSeen = { note, fileVersion };
    this.#nextRehashTime = startTime + (performance.now() - startTime) * REHASH_INTERVAL_FACTOR;
  }

  async #recoverLeaves(writer: LeavesWriter, checkpoint: Checkpoint): Promise<void> {
    await this.#log.runTransaction(async () => {
      await indexUncommittedLeaves(this.#log, checkpoint, this.signer.key);
      const recovery = {
        keptLeaves: this.#log.size - checkpoint.size,
        droppedBytes: writer.size - this.#log.byteLength,
      };
      writer.truncate(this.#log.byteLength);
      await this.#commitLeaves(writer, checkpoint.origin);
      this.recovery = recovery;
    });
  }

  async #writeLeaves(writer: LeavesWriter, bodies: LeafBodies): Promise<void> {
    const origin = this.#checkpoint?.origin ?? this.#deriveOrigin(bodies.at(0) as object);
    // An empty checkpoint is written first, so that leaves without a checkpoint never result from a crash, and are
    // never recovered.
    if (!this.#checkpoint) await this.#commitLeaves(writer, origin);
    this.#onExit = () => {
      if (writer.size !== this.#log.byteLength) return;
      writer.flushSync();
      // The first rename attempt is synchronous, so it completes before the process exits.
      this.#writeCheckpoint(writer, origin).catch(() => {});
    };
    try {
      await this.#log.runTransaction(async () => {
        for await (const batch of signLeaves(this.signer, origin, this.size, bodies)) {
          writer.append(batch.bytes);
          this.#log.appendBatch(batch);
        }
        await this.#commitLeaves(writer, origin);
      });
    } catch (error) {
      // Rolling back the append leaves a case that verifies, and frees the space on a full disk.
      if (writer.isUnchanged && (await readCheckpoint(this.directory)) === this.#lastSeen.note)
        writer.truncate(this.#log.byteLength);
      throw error;
    }
  }

  /** Flushes the leaves before it writes the checkpoint that covers them. */
  async #commitLeaves(writer: LeavesWriter, origin: string): Promise<void> {
    if (writer.size > 0) await writer.flush();
    await this.#writeCheckpoint(writer, origin);
  }

  /** Replaces the checkpoint atomically. Nothing after the rename can fail. */
  async #writeCheckpoint(writer: LeavesWriter, origin: string): Promise<void> {
    const checkpoint = { origin, size: this.#log.size, root: encodeBase64(this.#log.tree.getRootHash()) };
    const state = { note: signCheckpoint(checkpoint, this.signer), fileVersion: readFileVersion(this.#log.path) };
    const path = join(this.directory, CHECKPOINT_FILE);
    writer.requireUnchanged();
    try {
      writeFileDurably(`${path}.new`, state.note);
      await renameWithRetry(`${path}.new`, path, () => writer.requireUnchanged());
    } catch (error) {
      if (writer.isUnchanged) rmSync(`${path}.new`, { force: true });
      throw error;
    }
    syncDirectory(this.directory);
    this.#checkpoint = checkpoint;
    this.#lastSeen = state;
  }

  /** The origin is deterministic, so that the same evidence and key give a byte-identical ledger. */
  #deriveOrigin(firstBody: object): string {
    const hash = nodeCrypto.sha256(this.signer.key.publicKey, encodeUtf8(canonicalizeJson(firstBody)));
    return `unstomp/${bytesToHex(hash.subarray(0, 16))}`;
  }

  #throwAppendError(error: unknown): never {
    if (!(error instanceof UnstompError)) throw wrapWriteError(error, `to ${this.directory}`);
    throw new UnstompError(error.code, `cannot append to ${this.directory}: ${error.message}`, { cause: error });
  }
}
