import { lstatSync, readdirSync } from 'node:fs';
import { join, parse } from 'node:path';
import { UnstompError } from './errors.ts';
import { isWindowsDevice } from './paths.ts';

const isWindows = process.platform === 'win32';
const WILDCARD = /[*?]/;

/**
 * Expands `*` and `?` in `pattern`, which cmd and PowerShell do not do, and returns the matches sorted by name. Returns
 * `[pattern]` if it has no wildcard or exists as a literal path.
 */
export function expandGlob(pattern: string): string[] {
  // The root may be `\\?\C:\`.
  const { root } = parse(pattern);
  const relativePattern = pattern.slice(root.length);
  if (!WILDCARD.test(relativePattern) || isWindowsDevice(pattern) || mayExist(pattern)) return [pattern];
  let paths = [root];
  for (const segment of relativePattern.split(isWindows ? /[\\/]/ : '/')) {
    paths = paths.flatMap((directory) =>
      (WILDCARD.test(segment) ? listMatchingNames(directory, segment) : [segment]).map((name) => join(directory, name)),
    );
  }
  const matchingPaths = paths.filter(mayExist);
  if (matchingPaths.length === 0) throw new UnstompError('not-found', `nothing matches ${pattern}`);
  return matchingPaths;
}

function listMatchingNames(directory: string, segment: string): string[] {
  const source = segment
    .replace(/[\\^$.+()[\]{}|]/g, '\\$&')
    .replaceAll('?', '.')
    .replace(/\*+/g, '.*');
  const expression = new RegExp(`^${source}$`, isWindows ? 'isu' : 'su');
  // As in a shell, a wildcard does not match a leading dot. This excludes the `._` AppleDouble files of macOS.
  const isMatch = (name: string) => expression.test(name) && (segment.startsWith('.') || !name.startsWith('.'));
  return listDirectory(directory || '.')
    .filter(isMatch)
    .sort();
}

/** Returns no names if `directory` does not exist. Throws if it is unreadable, because it may contain evidence. */
function listDirectory(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR') return [];
    throw new UnstompError('cannot-read', `cannot list directory ${directory} (${code})`, { cause: error });
  }
}

/** Also returns true on EACCES or EPERM if `path` has no wildcard, so that opening `path` reports the error. */
function mayExist(path: string): boolean {
  try {
    return lstatSync(path) !== undefined;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return (code === 'EACCES' || code === 'EPERM') && !WILDCARD.test(path.slice(parse(path).root.length));
  }
}
