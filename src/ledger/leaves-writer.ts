import { closeSync, fstatSync, fsync, fsyncSync, openSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { UnstompError } from '../core/errors.ts';

/**
 * Appends to leaves.jsonl while the lock is held. A suspended process can lose its lock unnoticed, so every write first
 * checks the file's size and inode, with no `await` in between, and only appends.
 */
export class LeavesWriter {
  readonly #fileDescriptor: number;
  #size: number;
  readonly #path: string;

  constructor(path: string) {
    this.#path = path;
    this.#fileDescriptor = openSync(path, 'a');
    this.#size = fstatSync(this.#fileDescriptor).size;
  }

  get size(): number {
    return this.#size;
  }

  /** Whether the path still has the size and inode that it had after this writer's last operation. */
  get isUnchanged(): boolean {
    const stats = statSync(this.#path, { throwIfNoEntry: false });
    return stats?.size === this.#size && stats.ino === fstatSync(this.#fileDescriptor).ino;
  }

  requireUnchanged(): void {
    if (!this.isUnchanged)
      throw new UnstompError(
        'case-busy',
        'another process wrote to the ledger during this append; run the command again',
      );
  }

  append(bytes: Uint8Array): void {
    this.requireUnchanged();
    try {
      writeFileSync(this.#fileDescriptor, bytes);
      this.#size += bytes.length;
    } catch (error) {
      // A write to a full disk can be partial.
      this.#size = fstatSync(this.#fileDescriptor).size;
      throw error;
    }
  }

  truncate(size: number): void {
    this.requireUnchanged();
    if (size < this.#size) truncateSync(this.#path, size);
    this.#size = size;
  }

  flush(): Promise<void> {
    return promisify(fsync)(this.#fileDescriptor);
  }

  flushSync(): void {
    fsyncSync(this.#fileDescriptor);
  }

  [Symbol.dispose](): void {
    closeSync(this.#fileDescriptor);
  }
}
