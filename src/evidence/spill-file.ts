import type { FileHandle } from 'node:fs/promises';
import { UnstompError } from '../core/errors.ts';
import { openTemporaryFile, TEMP_DIRECTORY_VARIABLE } from '../core/temporary.ts';
import { createBlockSource } from './block-source.ts';
import { type ByteSource, isZero } from './byte-source.ts';

const BLOCK_BYTES = 1 << 20;

/** A temporary copy of a stream. All-zero blocks are omitted, since not every file system supports sparse files. */
export class SpillFile {
  /** The file position of each block, or undefined for an all-zero block. */
  readonly #blockPositions: (number | undefined)[] = [];
  readonly #block = Buffer.allocUnsafe(BLOCK_BYTES);
  #size = 0;
  #writtenBytes = 0;
  readonly handle: FileHandle;

  private constructor(handle: FileHandle) {
    this.handle = handle;
  }

  static async open(): Promise<SpillFile> {
    return new SpillFile(await openTemporaryFile().catch(throwNoSpaceError));
  }

  async append(chunk: Uint8Array): Promise<void> {
    for (let copiedBytes = 0; copiedBytes < chunk.length;) {
      const part = chunk.subarray(copiedBytes, copiedBytes + BLOCK_BYTES - (this.#size % BLOCK_BYTES));
      this.#block.set(part, this.#size % BLOCK_BYTES);
      copiedBytes += part.length;
      this.#size += part.length;
      if (this.#size % BLOCK_BYTES === 0) await this.#writeBlock(this.#block);
    }
  }

  /** Writes the last block, and returns the length of the temporary file. */
  async finish(): Promise<number> {
    await this.#writeBlock(this.#block.subarray(0, this.#size % BLOCK_BYTES));
    return this.#writtenBytes;
  }

  /** Returns the original stream for random access. `file` must read `handle`. */
  createSource(file: ByteSource): ByteSource {
    return createBlockSource(this.#size, BLOCK_BYTES, (index) => {
      const position = this.#blockPositions[index];
      return position === undefined ? undefined : { source: file, position };
    });
  }

  async #writeBlock(block: Buffer): Promise<void> {
    const hasData = !isZero(block);
    this.#blockPositions.push(hasData ? this.#writtenBytes : undefined);
    if (!hasData) return;
    await this.handle.writeFile(block).catch(throwNoSpaceError);
    this.#writtenBytes += block.length;
  }
}

function throwNoSpaceError(cause: NodeJS.ErrnoException): never {
  const problem = `the extracted file cannot be written to the temporary directory (${cause.code})`;
  throw new UnstompError('no-room', `${problem}; set ${TEMP_DIRECTORY_VARIABLE}, or extract the file and scan that`, {
    cause,
  });
}
