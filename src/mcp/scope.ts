import { type Dirent, readdirSync, statSync } from 'node:fs';
import { basename, join, relative, resolve, sep } from 'node:path';
import { UnstompError } from '../core/errors.ts';
import { isPathInside } from '../core/paths.ts';
import type { OpenOptions } from '../evidence/evidence.ts';

export type CompanionFiles = Omit<OpenOptions, 'root'>;

/** The evidence that a server's tools may access. */
export interface EvidenceScope {
  /** The evidence root or item. No output may be written inside it. */
  readonly path: string;
  readonly options: OpenOptions;
  /** If true, a change on disk causes a new scan. False for `investigate`, which uses a single scan. */
  readonly rescansOnChange: boolean;
  /** Lists candidate values for `image_path`. `complete` is false if a limit cut the list short. */
  listPaths(): { paths: string[]; complete: boolean };
  /** Returns the local path for `imagePath`. Throws if it is out of scope. */
  resolvePath(imagePath: string): string;
}

const MAX_LISTED_PATH_COUNT = 30;
const MAX_SEARCHED_DIRECTORY_COUNT = 500;
/** Matches `.E02`, `.002` and later segments. A split image is named by its first segment. */
const LATER_SEGMENT_PATTERN = /\.(?:ex?(?!01)\d\d|(?!00[01])\d{3})$/i;

/** Creates a scope of everything under `directory`. */
export function createDirectoryScope(directory: string, password?: string): EvidenceScope {
  const root = resolve(directory);
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UnstompError(
      'not-a-folder',
      `--evidence-root ${directory} is not a directory; give the directory that contains the evidence`,
    );
  }
  return {
    path: root,
    options: { root, password },
    rescansOnChange: true,
    listPaths: () => listEvidence(root),
    resolvePath(imagePath) {
      const path = resolve(root, imagePath);
      // Check before any file system access, so that the error reveals nothing about paths outside `root`.
      if (!isPathInside(root, path)) throw new UnstompError('outside-root', 'image_path is outside the evidence root');
      return path;
    },
  };
}

/** Creates a scope of the single item `evidence`, addressed by its base name. */
export function createSingleItemScope(evidence: string, companions: CompanionFiles = {}): EvidenceScope {
  const path = resolve(evidence);
  const name = basename(path);
  return {
    path,
    options: companions,
    rescansOnChange: false,
    listPaths: () => ({ paths: [name], complete: true }),
    resolvePath(imagePath) {
      if (imagePath !== name) throw new UnstompError('not-found', 'image_path does not name the evidence of this run');
      return path;
    },
  };
}

/** Lists collections, then files, breadth first. Opens no file and follows no link. */
function listEvidence(root: string): ReturnType<EvidenceScope['listPaths']> {
  const collections: string[] = [];
  const files: string[] = [];
  const directories = [root];
  for (const [searchedCount, directory] of directories.entries()) {
    if (searchedCount === MAX_SEARCHED_DIRECTORY_COUNT) break;
    const entries = listDirectoryEntries(directory).filter(({ name }) => !name.startsWith('.'));
    const isCollection = entries.some(({ name }) => name.toLowerCase() === '$mft');
    if (isCollection) collections.push(directory);
    if (isCollection && directory !== root) continue;
    for (const entry of entries) {
      if (entry.isDirectory()) directories.push(join(directory, entry.name));
      else if (entry.isFile() && !LATER_SEGMENT_PATTERN.test(entry.name)) files.push(join(directory, entry.name));
    }
  }
  const candidates = collections.concat(files);
  return {
    paths: candidates.slice(0, MAX_LISTED_PATH_COUNT).map((path) => relative(root, path).replaceAll(sep, '/') || '.'),
    complete: candidates.length <= MAX_LISTED_PATH_COUNT && directories.length <= MAX_SEARCHED_DIRECTORY_COUNT,
  };
}

/** Returns the sorted entries of `directory`, or none if it cannot be listed. A scan of it reports the error. */
export function listDirectoryEntries(directory: string): Dirent[] {
  try {
    return readdirSync(directory, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  } catch {
    return [];
  }
}
