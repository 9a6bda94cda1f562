import { randomUUID } from 'node:crypto';
import { constants } from 'node:fs';
import { type FileHandle, mkdtemp, open, rm, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { resolveRealPath } from './paths.ts';

const isWindows = process.platform === 'win32';
/**
 * libuv's `UV_FS_O_TEMPORARY`, which Node accepts but does not export. Windows deletes the file when its last handle
 * closes.
 */
const DELETE_ON_CLOSE = 0x40;

/** The environment variable that sets the temporary directory, for error messages. */
export const TEMP_DIRECTORY_VARIABLE = isWindows ? 'TEMP' : 'TMPDIR';

/** Returns the real path of the system's temporary directory. */
export function getTemporaryDirectory(): string {
  return resolveRealPath(tmpdir());
}

/**
 * Opens an empty read-write file that is deleted when the handle closes or the process exits. The file is sparse only
 * if the file system makes files sparse by default, so on Windows a hole uses as much disk space as data.
 */
export async function openTemporaryFile(): Promise<FileHandle> {
  const path = join(getTemporaryDirectory(), `unstomp-${randomUUID()}`);
  const flags = constants.O_RDWR | constants.O_CREAT | constants.O_EXCL;
  if (isWindows) return open(path, flags | DELETE_ON_CLOSE);
  const handle = await open(path, flags, 0o600);
  await unlink(path);
  return handle;
}

/** Calls `callback` with a new empty directory, and deletes the directory afterwards. */
export async function useTemporaryDirectory<T>(callback: (directory: string) => Promise<T>): Promise<T> {
  const directory = await mkdtemp(join(getTemporaryDirectory(), 'unstomp-'));
  try {
    return await callback(directory);
  } finally {
    // Retry, because a virus scanner may still have a new file open.
    await rm(directory, { recursive: true, force: true, maxRetries: 10 });
  }
}
