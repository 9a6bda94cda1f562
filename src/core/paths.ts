import { existsSync, lstatSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';

/**
 * Returns true for a Windows volume or disk path, such as `\\.\C:`, which `node:path` normalizes to a root directory.
 */
export function isWindowsDevice(path: string): boolean {
  return /^[\\/]{2}[.?][\\/](GLOBALROOT[\\/]Device[\\/])?[^\\/]+$/i.test(path);
}

/** Resolves the symlinks in `path`. Throws the system error if `path` does not exist. */
export function resolveExistingPath(path: string): string {
  if (isWindowsDevice(path)) return path;
  try {
    return realpathSync.native(path);
  } catch {
    // The native call fails on a Windows volume that bypasses the mount manager, as those of many image mounters do.
    statSync(path);
    return realpathSync(path);
  }
}

/** Resolves the symlinks in the longest existing prefix of `path`, and appends the remaining segments. */
export function resolveRealPath(path: string): string {
  if (isWindowsDevice(path)) return path;
  const absolutePath = resolve(path);
  if (existsSync(absolutePath)) return resolveExistingPath(absolutePath);
  return dirname(absolutePath) === absolutePath
    ? absolutePath
    : join(resolveRealPath(dirname(absolutePath)), basename(absolutePath));
}

/**
 * Returns true only if `path` is known not to exist. Returns false for a Windows device, on EACCES or EPERM, and for a
 * dangling symlink or a path through one, so that opening `path` reports the error.
 */
export function isPathMissing(path: string): boolean {
  if (isWindowsDevice(path)) return false;
  try {
    lstatSync(path);
    return false;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') return !hasDanglingSymlink(resolve(path));
    return code === 'ENOTDIR' || code === 'ENAMETOOLONG';
  }
}

/** Returns true if the longest prefix of `absolutePath` that has a directory entry is a dangling symlink. */
function hasDanglingSymlink(absolutePath: string): boolean {
  try {
    return lstatSync(absolutePath).isSymbolicLink() && !existsSync(absolutePath);
  } catch {
    const parent = dirname(absolutePath);
    return parent !== absolutePath && hasDanglingSymlink(parent);
  }
}

/** Returns true if `path` is `directory` or a descendant of it. Both must be real paths. */
export function isPathInside(directory: string, path: string): boolean {
  const relativePath = relative(directory, path);
  return relativePath !== '..' && !relativePath.startsWith(`..${sep}`) && !isAbsolute(relativePath);
}
