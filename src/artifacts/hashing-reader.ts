import { createHash } from 'node:crypto';
import { readBytes } from '../evidence/byte-source.ts';
import type { TreeFile } from '../evidence/file-tree.ts';
import { streamAndHash } from '../evidence/hashed-stream.ts';
import { enforceLimit } from '../evidence/limits.ts';
import type { ReadOptions } from '../ntfs/volume/metadata-reader.ts';
import type { ArtifactReader } from './parser.ts';

export interface FileDigest {
  readonly path: string;
  readonly size: number;
  readonly sha256: string;
}

/** Reads artifact files, and records the SHA-256 of each file that was read to its end. */
export class HashingReader implements ArtifactReader {
  readonly digests: FileDigest[] = [];
  readonly #options: ReadOptions;

  constructor(options: ReadOptions = {}) {
    this.#options = options;
  }

  readAll(file: TreeFile, maxBytes: number): Promise<Buffer> {
    return file.read(async (source) => {
      enforceLimit('the file', source.size, maxBytes);
      const bytes = await readBytes(source, 0, source.size);
      const sha256 = createHash('sha256').update(bytes).digest('hex');
      this.digests.push({ path: file.path, size: source.size, sha256 });
      return bytes;
    });
  }

  readStream(file: TreeFile, maxBytes: number, consume: (chunk: Uint8Array, position: number) => void): Promise<void> {
    return file.read(async (source) => {
      enforceLimit('the file', source.size, maxBytes);
      const sha256 = await streamAndHash(source, consume, { signal: this.#options.signal });
      this.digests.push({ path: file.path, size: source.size, sha256 });
    });
  }
}
