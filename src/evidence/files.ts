import type { Dirent, Stats } from 'node:fs';
import { type FileHandle, open, readdir, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { UnstompError } from '../core/errors.ts';
import { getFileVersion } from '../core/files.ts';
import { isPathInside, isPathMissing, isWindowsDevice, resolveExistingPath, resolveRealPath } from '../core/paths.ts';
import { getTemporaryDirectory, TEMP_DIRECTORY_VARIABLE } from '../core/temporary.ts';
import { type ByteSource, requireRange } from './byte-source.ts';
import { MAX_EXTRACTED_BYTES } from './limits.ts';

interface OpenFile {
  readonly handle: FileHandle;
  readonly name: string;
  readonly stats: Stats;
}

/** All file-system access for one evidence item. Opens files read-only, and records which were opened. */
export class EvidenceFiles {
  /** The stats of each file when it was opened, by real path. */
  readonly opened = new Map<string, Stats>();
  readonly #handles: FileHandle[] = [];
  readonly #recentlyRead = new Set<OpenFile>();
  #extractedBytes = 0;
  readonly #root: string | undefined;
  readonly #evidencePath: string | undefined;

  /**
   * @param root If given, nothing outside this directory is opened, through symlinks or otherwise.
   * @param evidencePath No temporary file is written inside this path.
   */
  constructor(root?: string, evidencePath?: string) {
    this.#root = root;
    this.#evidencePath = evidencePath;
  }

  /** Resolves symlinks and enforces the root. `stats` is undefined for a Windows device. */
  async resolvePath(path: string): Promise<{ real: string; stats: Stats | undefined }> {
    const real = await Promise.resolve(path).then(resolveExistingPath).catch(createErrorHandler(path));
    if (this.#root !== undefined && (isWindowsDevice(real) || !isPathInside(resolveExistingPath(this.#root), real))) {
      throw new UnstompError('outside-root', `${basename(path)} is outside the evidence root`);
    }
    return { real, stats: isWindowsDevice(real) ? undefined : await stat(real).catch(createErrorHandler(path)) };
  }

  async listDirectory(directory: string): Promise<Dirent[]> {
    return readdir((await this.resolvePath(directory)).real, { withFileTypes: true }).catch(
      createErrorHandler(directory),
    );
  }

  async open(path: string): Promise<ByteSource> {
    const { real, ...file } = await this.#open(path);
    this.registerHandle(file.handle);
    this.opened.set(real, file.stats);
    return createFileSource(file, () => this.#recentlyRead.add(file));
  }

  /** Opens `path` for the duration of `callback`, without recording it in `opened`: it may not be evidence. */
  async peek<T>(path: string, callback: (source: ByteSource) => Promise<T>): Promise<T> {
    const file = await this.#open(path);
    await using _handle = file.handle;
    return await callback(createFileSource(file));
  }

  /** Like `peek`, but records `path` in `opened`, and throws `changed` if the file changes during `callback`. */
  async readOnce<T>(path: string, callback: (source: ByteSource) => Promise<T>): Promise<T> {
    const { real, ...file } = await this.#open(path);
    this.opened.set(real, file.stats);
    await using _handle = file.handle;
    const result = await callback(createFileSource(file));
    if (await hasChanged(file)) throw new UnstompError('changed', formatChangedFiles([file.name]));
    return result;
  }

  /** Returns the names of the files that were read since the last call and have changed since they were opened. */
  async listChangedFiles(): Promise<string[]> {
    const files = [...this.#recentlyRead];
    this.#recentlyRead.clear();
    const changes = await Promise.all(files.map(hasChanged));
    return files.flatMap(({ name }, index) => (changes[index] ? name : [])).sort();
  }

  /** Writes `chunks` to a temporary file for random access. `close` removes the file. */
  async spillToDisk(chunks: AsyncIterable<Uint8Array>, signal?: AbortSignal): Promise<ByteSource> {
    if (
      this.#evidencePath !== undefined &&
      isPathInside(resolveRealPath(this.#evidencePath), getTemporaryDirectory())
    ) {
      throw new UnstompError(
        'inside-evidence',
        `the temporary directory is inside the evidence; set ${TEMP_DIRECTORY_VARIABLE}`,
      );
    }
    const { SpillFile } = await import('./spill-file.ts');
    const spill = await SpillFile.open();
    this.registerHandle(spill.handle);
    for await (const chunk of chunks) {
      signal?.throwIfAborted();
      this.countExtractedBytes(chunk.length);
      await spill.append(chunk);
    }
    const size = await spill.finish();
    return spill.createSource(createFileSource({ handle: spill.handle, name: 'the extracted file', stats: { size } }));
  }

  /**
   * Adds `bytes` to the total of extracted bytes, and throws if the total would exceed the limit.
   * @param pendingBytes Checked against the limit but not added, because they are counted as they are extracted.
   */
  countExtractedBytes(bytes: number, pendingBytes = 0): void {
    const totalBytes = this.#extractedBytes + bytes + pendingBytes;
    if (totalBytes > MAX_EXTRACTED_BYTES) {
      throw new UnstompError(
        'too-large',
        `the archives extract to at least ${totalBytes} bytes, and the limit is ${MAX_EXTRACTED_BYTES}; extract them and scan the result`,
      );
    }
    this.#extractedBytes += bytes;
  }

  /** Makes `close` close `handle`. */
  registerHandle(handle: FileHandle): void {
    this.#handles.push(handle);
  }

  async close(): Promise<void> {
    await Promise.all(this.#handles.splice(0).map((handle) => handle.close()));
  }

  async #open(path: string): Promise<OpenFile & { real: string }> {
    const { real, stats } = await this.resolvePath(path);
    if (!stats?.isFile()) throw new UnstompError('not-a-file', `${basename(path)} is not a regular file`);
    return { handle: await open(real, 'r').catch(createErrorHandler(path)), name: basename(path), real, stats };
  }
}

export function formatChangedFiles(names: readonly string[]): string {
  return `${names.join(', ')} changed while being read; scan again when nothing writes to it`;
}

async function hasChanged({ handle, name, stats }: OpenFile): Promise<boolean> {
  const currentStats = await handle.stat().catch(createErrorHandler(name));
  return getFileVersion(currentStats) !== getFileVersion(stats);
}

/** Returns a handler that converts a system error. Node's own message would put a local path into a signed leaf. */
function createErrorHandler(path: string): (error: NodeJS.ErrnoException) => never {
  return (cause) => {
    const { code } = cause;
    if (code === 'ENOENT' || code === 'ENOTDIR') {
      throw isPathMissing(path)
        ? new UnstompError('not-found', `${basename(path)} does not exist`, { cause })
        : new UnstompError('cannot-read', `${basename(path)} is a link to a path that does not exist`, { cause });
    }
    const reason = code === 'EACCES' || code === 'EPERM' ? 'permission denied' : code;
    throw new UnstompError('cannot-read', `${basename(path)} cannot be read: ${reason}`, { cause });
  };
}

function createFileSource(
  { handle, name, stats: { size, blocks } }: Omit<OpenFile, 'stats'> & { stats: { size: number; blocks?: number } },
  onRead?: () => void,
): ByteSource {
  const throwReadError = createErrorHandler(name);
  return {
    size,
    allocatedBytes: blocks === undefined ? undefined : blocks * 512,
    async read(target, position) {
      requireRange(size, position, target.length);
      onRead?.();
      for (let filledBytes = 0; filledBytes < target.length;) {
        const { bytesRead } = await handle
          .read(target, filledBytes, target.length - filledBytes, position + filledBytes)
          .catch(throwReadError);
        if (bytesRead === 0) {
          throw new UnstompError(
            'cut-off',
            `the file shrank during the read: no data at offset ${position + filledBytes} of ${size}`,
          );
        }
        filledBytes += bytesRead;
      }
    },
  };
}
