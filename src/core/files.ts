import { randomUUID } from 'node:crypto';
import {
  closeSync,
  fchmodSync,
  fchownSync,
  fsyncSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** The error codes of a rename on Windows while a virus scanner, the indexer or a reader has the file open. */
const FILE_BUSY_CODES = ['EPERM', 'EBUSY', 'EACCES'];
const RENAME_TIMEOUT_MS = 10_000;
const RENAME_RETRY_INTERVAL_MS = 50;

/**
 * Creates `path` and its parents. Skips an existing directory, because a recursive `mkdir` of a drive root fails on
 * Windows.
 */
export function createDirectory(path: string, mode?: number): void {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) mkdirSync(path, { recursive: true, mode });
}

/**
 * Atomically replaces `targetPath`. On Windows, retries for up to `RENAME_TIMEOUT_MS` while the file is busy.
 * @param checkPrecondition Runs synchronously before each attempt, and throws to abort the rename.
 */
export async function renameWithRetry(
  sourcePath: string,
  targetPath: string,
  checkPrecondition?: () => void,
): Promise<void> {
  for (const deadline = Date.now() + RENAME_TIMEOUT_MS; ; await sleep(RENAME_RETRY_INTERVAL_MS)) {
    checkPrecondition?.();
    try {
      return renameSync(sourcePath, targetPath);
    } catch (error) {
      const isBusy =
        process.platform === 'win32' && FILE_BUSY_CODES.includes((error as NodeJS.ErrnoException).code ?? '');
      if (!isBusy || Date.now() > deadline) throw error;
    }
  }
}

/**
 * Returns a unique path for a draft: a temporary file that will be renamed to `path`. It is in the same directory, so
 * the rename is atomic.
 */
export function createDraftPath(path: string): string {
  return join(dirname(path), `unstomp-${randomUUID()}.part`);
}

/**
 * Creates `draftPath` and returns its descriptor. If `targetPath` exists, the draft takes its permission bits and group,
 * and is owner-only until then. Windows has neither, and a draft there inherits the ACL of its directory.
 */
export function openDraft(draftPath: string, targetPath: string): number {
  const stats = process.platform === 'win32' ? undefined : statSync(targetPath, { throwIfNoEntry: false });
  if (!stats) return openSync(draftPath, 'wx');
  const descriptor = openSync(draftPath, 'wx', stats.mode & 0o700);
  try {
    fchownSync(descriptor, -1, stats.gid);
  } catch {
    // The user is not a member of that group, or the file system has no owners.
  }
  try {
    fchmodSync(descriptor, stats.mode & 0o777);
  } catch {
    // FAT and some network file systems have no per-file mode.
  }
  return descriptor;
}

/** Atomically replaces the content of `path`, creating its parent directory if needed. */
export async function replaceFile(path: string, content: string | Uint8Array): Promise<void> {
  createDirectory(dirname(path));
  const draftPath = createDraftPath(path);
  const descriptor = openDraft(draftPath, path);
  try {
    try {
      writeFileSync(descriptor, content);
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
    await renameWithRetry(draftPath, path);
  } finally {
    rmSync(draftPath, { force: true });
  }
}

/** Returns a string that changes with any write to the file. Includes `ctime`, because a program can reset `mtime`. */
export function getFileVersion({ dev, ino, size, mtimeMs, ctimeMs }: Stats): string {
  return `${dev} ${ino} ${size} ${mtimeMs} ${ctimeMs}`;
}

/** Returns `missing` if `path` does not exist or cannot be examined. */
export function readFileVersion(path: string): string {
  try {
    return getFileVersion(statSync(path));
  } catch {
    return 'missing';
  }
}
