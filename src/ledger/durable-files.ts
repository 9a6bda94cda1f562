// File writes that survive a crash or a power failure.

import { randomUUID } from 'node:crypto';
import { closeSync, constants, copyFileSync, fsyncSync, linkSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';

export const OWNER_ONLY_MODE = 0o600;

/** Creates `path` with its complete content or not at all, even on a crash. Returns false if `path` exists. */
export function createFileAtomically(path: string, text: string, mode: number): boolean {
  const temporaryPath = `${path}.${randomUUID()}`;
  try {
    writeFileDurably(temporaryPath, text, mode);
    linkOrCopy(temporaryPath, path);
    syncDirectory(dirname(path));
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  } finally {
    rmSync(temporaryPath, { force: true });
  }
}

/** Writes `text` to a new file at `path`, and flushes it. The caller then renames or links the file. */
export function writeFileDurably(path: string, text: string, mode = 0o666): void {
  rmSync(path, { force: true });
  const fileDescriptor = openSync(path, 'wx', mode);
  try {
    if (mode === OWNER_ONLY_MODE) restrictToOwner(path);
    writeFileSync(fileDescriptor, text);
    fsyncSync(fileDescriptor);
  } finally {
    closeSync(fileDescriptor);
  }
}

/** Flushes `directory`, so that a rename or a new entry in it survives a power failure. */
export function syncDirectory(directory: string): void {
  let fileDescriptor: number | undefined;
  try {
    fileDescriptor = openSync(directory, 'r');
    fsyncSync(fileDescriptor);
  } catch {
    // Windows and some network file systems cannot sync a directory.
  } finally {
    if (fileDescriptor !== undefined) closeSync(fileDescriptor);
  }
}

/** Falls back to a copy on file systems without hard links, such as FAT. The copy is exclusive, but not atomic. */
function linkOrCopy(sourcePath: string, targetPath: string): void {
  try {
    linkSync(sourcePath, targetPath);
  } catch {
    copyFileSync(sourcePath, targetPath, constants.COPYFILE_EXCL);
  }
}

/**
 * The Windows equivalent of mode 0600: Windows ignores the mode, and a new file inherits its directory's ACL. Fails
 * silently on a volume without ACLs, such as FAT, where only a passphrase protects the file.
 */
function restrictToOwner(path: string): void {
  if (process.platform !== 'win32') return;
  const { SystemRoot = 'C:\\Windows', USERDOMAIN } = process.env;
  const user = `${USERDOMAIN ? `${USERDOMAIN}\\` : ''}${userInfo().username}`;
  process
    .getBuiltinModule('node:child_process')
    .spawnSync(join(SystemRoot, 'System32', 'icacls.exe'), [path, '/grant:r', `${user}:F`, '/inheritance:r'], {
      stdio: 'ignore',
      windowsHide: true,
    });
}
