import type { inflateSync } from 'node:zlib';
import type { ByteSource } from '../byte-source.ts';
import type { SiblingFiles } from '../members.ts';

export interface Disk {
  readonly source: ByteSource;
  /** The ID by which a differencing disk refers to this disk. It changes when this disk is modified. */
  readonly identity?: string;
  /** For a split image: the name after the last segment found. Only the content shows whether that segment is missing. */
  readonly nextSegment?: string;
}

/** One file of a container, with access to the others. */
export interface ContainerFile {
  readonly name: string;
  readonly source: ByteSource;
  readonly siblings: SiblingFiles;
  /**
   * @param paths The parent's paths as stored in the image, in order of preference.
   * @param identities If given, the parent's `identity` must be one of these.
   */
  openParent(paths: readonly string[], identities?: readonly string[]): Promise<ByteSource>;
}

/** Returns the inflated block, or undefined if `stored` is damaged or inflates to more than `blockSize`. */
export function inflateBlock(inflate: typeof inflateSync, stored: Uint8Array, blockSize: number): Buffer | undefined {
  try {
    // One spare byte lets zlib see the end of the stream without a second buffer.
    return inflate(stored, { chunkSize: blockSize + 1, maxOutputLength: blockSize });
  } catch {
    return undefined;
  }
}
