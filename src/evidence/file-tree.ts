import type { ByteSource } from './byte-source.ts';

export interface TreeFile {
  /** The path from the volume's root, such as `\Windows\Prefetch\CMD.EXE-0BD30981.pf`. */
  readonly path: string;
  /** Calls `callback` with a random-access source that is valid until it settles. Throws an `UnstompError` if unreadable. */
  read<T>(callback: (source: ByteSource) => Promise<T>): Promise<T>;
}

/** The regular files of one volume, from an image or a collection. Paths are case-insensitive. */
export interface FileTree {
  getFile(path: string): TreeFile | undefined;
  /** Returns the files directly in `directory`, sorted by path. */
  listDirectory(directory: string): TreeFile[];
  /** Returns every file whose name ends in one of `suffixes`, such as `.lnk`, sorted by path. */
  findBySuffix(suffixes: readonly string[]): TreeFile[];
}

export interface NamedTree {
  /** The name of the shadow copy, or null for the live volume. */
  readonly snapshot: string | null;
  readonly tree: FileTree;
}

/** Returns the components of `path` in upper case, the form in which they are compared. */
export function splitUpperCasePath(path: string): string[] {
  return path.toUpperCase().split('\\').filter(Boolean);
}

/** Case-insensitive, with case as the tie-breaker, so that every format of the evidence gives the same order. */
export function compareByPath(a: TreeFile, b: TreeFile): number {
  const first = a.path.toUpperCase();
  const second = b.path.toUpperCase();
  return (first === second ? a.path < b.path : first < second) ? -1 : 1;
}

export function filterTree(tree: FileTree, isIncluded: (file: TreeFile) => boolean): FileTree {
  return {
    getFile: (path) => [tree.getFile(path)].find((file) => file && isIncluded(file)),
    listDirectory: (directory) => tree.listDirectory(directory).filter(isIncluded),
    findBySuffix: (suffixes) => tree.findBySuffix(suffixes).filter(isIncluded),
  };
}

/** Returns the union of both trees. `upper` takes precedence for a path that is in both. */
export function overlayTrees(upper: FileTree, lower: FileTree): FileTree {
  const mergeListings = (listFiles: (tree: FileTree) => TreeFile[]) =>
    [...listFiles(upper), ...listFiles(lower).filter(({ path }) => !upper.getFile(path))].sort(compareByPath);
  return {
    getFile: (path) => upper.getFile(path) ?? lower.getFile(path),
    listDirectory: (directory) => mergeListings((tree) => tree.listDirectory(directory)),
    findBySuffix: (suffixes) => mergeListings((tree) => tree.findBySuffix(suffixes)),
  };
}
