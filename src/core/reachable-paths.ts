import { type Dirent, existsSync, readdirSync, readlinkSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isPathInside, isWindowsDevice, resolveExistingPath, resolveRealPath } from './paths.ts';

/** Equals the file limit of an evidence directory. A scan rejects a larger directory. */
const MAX_ENTRY_COUNT = 1_000_000;
/** Linux's limit for one path resolution. Terminates a symlink cycle. */
const MAX_SYMLINK_HOP_COUNT = 40;

let rootsCache: Map<string, readonly string[]> | undefined;

/** Makes `isReachableFrom` walk each directory tree only once. Not for a long-lived process, where trees change. */
export function enableReachabilityCache(): void {
  rootsCache ??= new Map();
}

/**
 * Returns true if `target` is `source` or lies under it, directly or through a symlink at any depth below `source`.
 * Neither path has to exist.
 */
export function isReachableFrom(source: string, target: string): boolean {
  if (isWindowsDevice(source)) return false;
  const realTarget = resolveRealPath(target);
  if (isPathInside(resolveRealPath(source), realTarget)) return true;
  const roots = rootsCache?.get(source) ?? listReachableRoots(source);
  rootsCache?.set(source, roots);
  return roots.some((root) => isPathInside(root, realTarget));
}

/** Returns the real path of `source` and of the destination of each symlink below it, breadth first. */
function listReachableRoots(source: string): string[] {
  const roots = new Set([resolveSymlinks(source)]);
  // A Set's iterator also visits the entries that are added during iteration.
  const directories = new Set(roots);
  let entryCount = 0;
  for (const directory of directories) {
    for (const entry of readEntries(directory)) {
      entryCount++;
      if (entry.isDirectory()) directories.add(join(directory, entry.name));
      else if (entry.isSymbolicLink()) {
        const destination = resolveSymlinks(join(directory, entry.name));
        roots.add(destination);
        directories.add(destination);
      }
    }
    if (entryCount > MAX_ENTRY_COUNT) break;
  }
  return [...roots];
}

/** Returns no entries for a file or an unreadable directory: a scan cannot descend into either. */
function readEntries(directory: string): Dirent[] {
  try {
    return readdirSync(directory, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** Unlike `resolveRealPath`, also follows a dangling symlink, because a write can create its destination. */
function resolveSymlinks(path: string, budget = { hopCount: MAX_SYMLINK_HOP_COUNT }): string {
  if (existsSync(path)) return resolveExistingPath(path);
  const absolutePath = resolve(path);
  if (dirname(absolutePath) === absolutePath) return absolutePath;
  const parent = resolveSymlinks(dirname(absolutePath), budget);
  const entryPath = join(parent, basename(absolutePath));
  const destination = readSymlink(entryPath);
  if (destination === undefined || budget.hopCount-- <= 0) return entryPath;
  return resolveSymlinks(resolve(parent, destination), budget);
}

function readSymlink(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}
