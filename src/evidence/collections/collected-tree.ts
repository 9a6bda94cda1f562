import { unescape as decodePercent } from 'node:querystring';
import { appendToList } from '../../core/maps.ts';
import { compareByPath, type FileTree, type NamedTree, splitUpperCasePath, type TreeFile } from '../file-tree.ts';
import { type Member, readMemberOnce } from '../members.ts';
import { type CollectedFile, getRootKey, isSnapshotName, parseDriveName } from './layout.ts';
import { restoreHoles } from './sparse.ts';

/** Bounds the work for each file. */
const MAX_ROOT_DEPTH = 32;
const VELOCIRAPTOR_ROOT = /%|(?:^|\/)uploads\/[^/]+\/[^/]+$/i;

/** `depth` is the number of leading path components that form the root of the file's volume. */
interface RootedFile {
  readonly file: CollectedFile;
  readonly depth: number;
}

/** The files that a collector copied from one volume. */
class CollectedTree implements FileTree {
  /** By upper-case path. */
  readonly #files = new Map<string, TreeFile>();

  constructor(files: readonly RootedFile[]) {
    const members = new Map(files.map(({ file: { member } }) => [member.path.join('/'), member]));
    for (const { file, depth } of files) {
      const { member } = file;
      // Only Velociraptor percent-encodes names. Event logs have literal names such as `Defender%4Admin.evtx`.
      const isEncoded = VELOCIRAPTOR_ROOT.test(member.path.slice(0, depth).join('/'));
      const components = member.path
        .slice(depth)
        .map((component) => (isEncoded ? decodePercent(component) : component));
      const path = `\\${components.join('\\')}`;
      const sparseIndex = isEncoded ? members.get(`${member.path.join('/')}.idx`) : undefined;
      this.#files.set(path.toUpperCase(), createTreeFile(path, member, sparseIndex));
    }
  }

  getFile(path: string): TreeFile | undefined {
    return this.#files.get(`\\${splitUpperCasePath(path).join('\\')}`);
  }

  listDirectory(directory: string): TreeFile[] {
    const prefix = ['', ...splitUpperCasePath(directory), ''].join('\\');
    return this.#filterFiles((path) => path.startsWith(prefix) && !path.includes('\\', prefix.length));
  }

  findBySuffix(suffixes: readonly string[]): TreeFile[] {
    const upperCaseSuffixes = suffixes.map((suffix) => suffix.toUpperCase());
    return this.#filterFiles((path) => upperCaseSuffixes.some((suffix) => path.endsWith(suffix)));
  }

  #filterFiles(isMatch: (path: string) => boolean): TreeFile[] {
    const matches = [];
    for (const [path, file] of this.#files) if (isMatch(path)) matches.push(file);
    return matches.sort(compareByPath);
  }
}

function createTreeFile(path: string, member: Member, sparseIndex: Member | undefined): TreeFile {
  return {
    path,
    read: (callback) =>
      readMemberOnce(member, async (source) =>
        callback(
          sparseIndex
            ? await readMemberOnce(sparseIndex, (indexSource) => restoreHoles(path, source, indexSource))
            : source,
        ),
      ),
  };
}

/**
 * Returns, for each of `mfts`, a tree of the `files` below its drive or directory and a tree for each shadow copy.
 * Files in a directory that two $MFTs share are `unassigned`: an artifact from another machine could cause a false finding.
 */
export function buildCollectedTrees(
  mfts: readonly CollectedFile[],
  files: readonly CollectedFile[],
): { trees: NamedTree[][]; unassigned: CollectedFile[] } {
  const keys = mfts.map(({ directories }) => getRootKey(directories));
  const roots = groupFilesByRoot(new Set(keys), files);
  const drivesByParent = new Map<string, string[]>();
  for (const root of roots.keys())
    if (parseDriveName(getLastComponent(root))) appendToList(drivesByParent, getParentKey(root), root);
  const mftCounts = new Map<string, number>();
  for (const key of keys) mftCounts.set(key, (mftCounts.get(key) ?? 0) + 1);
  const snapshotsByDrive = new Map<string, { name: string; files: RootedFile[] }[]>();
  for (const [root, rootFiles] of roots) {
    const snapshot = identifySnapshot(root, drivesByParent);
    if (snapshot) appendToList(snapshotsByDrive, snapshot.driveKey, { name: snapshot.name, files: rootFiles });
  }
  const unassigned = new Set(files);
  const createTree = (snapshot: string | null, members: readonly RootedFile[]): NamedTree => {
    for (const { file } of members) unassigned.delete(file);
    return { snapshot, tree: new CollectedTree(members) };
  };

  const trees = keys.map((key) => {
    if (mftCounts.get(key) !== 1) return [];
    // An $MFT may be stored beside its drive's directory.
    const [drive, secondDrive] = (drivesByParent.get(key) ?? []).filter(
      (root) => !isSnapshotName(getLastComponent(root)),
    );
    const adjacentDrive =
      drive && !secondDrive && !mftCounts.has(drive) && !parseDriveName(getLastComponent(key)) ? drive : undefined;
    const rootFiles = [...(roots.get(key) ?? []), ...((adjacentDrive && roots.get(adjacentDrive)) || [])];
    const snapshotTrees = (snapshotsByDrive.get(adjacentDrive ?? key) ?? []).map(({ name, files }) =>
      createTree(name, files),
    );
    return [createTree(null, rootFiles), ...snapshotTrees.sort((a, b) => getSnapshotNumber(a) - getSnapshotNumber(b))];
  });
  return { trees, unassigned: [...unassigned] };
}

/** Assigns each file to the deepest $MFT directory above it, or else to its drive. Inside a drive, `C` is not a drive. */
function groupFilesByRoot(mftRoots: ReadonlySet<string>, files: readonly CollectedFile[]): Map<string, RootedFile[]> {
  const roots = new Map<string, RootedFile[]>();
  let last: { rootDirectory: string; root?: string; depth: number } | undefined;
  for (const file of files) {
    if (file.roleByName === 'other') continue;
    if (last?.rootDirectory !== file.rootDirectory)
      last = { rootDirectory: file.rootDirectory, ...findRoot(file.directories, mftRoots) };
    if (last.root !== undefined) appendToList(roots, last.root, { file, depth: last.depth });
  }
  return roots;
}

function findRoot(directories: readonly string[], mftRoots: ReadonlySet<string>): { root?: string; depth: number } {
  let best: { root?: string; depth: number } = { depth: 0 };
  for (let depth = 0; depth <= Math.min(directories.length, MAX_ROOT_DEPTH); depth++) {
    const root = getRootKey(directories.slice(0, depth));
    const enclosingDrive = parseDriveName(getLastComponent(best.root ?? ''));
    const mayBeDrive =
      best.root === undefined || (best.depth === depth - 1 && (!enclosingDrive || isSnapshotName(enclosingDrive)));
    if (mftRoots.has(root) || (mayBeDrive && parseDriveName(getLastComponent(root)))) best = { root, depth };
  }
  return best;
}

/** `vss1/C` is a shadow copy of `C`. A bare `vss1` is a shadow copy of its sibling drive, if there is exactly one. */
function identifySnapshot(
  root: string,
  drivesByParent: ReadonlyMap<string, string[]>,
): { name: string; driveKey: string } | undefined {
  const last = getLastComponent(root);
  const parent = getParentKey(root);
  if (isSnapshotName(getLastComponent(parent)))
    return { name: getLastComponent(parent), driveKey: `${getParentKey(parent)}/${last}` };
  if (!isSnapshotName(last) || drivesByParent.has(root)) return undefined;
  const [drive, secondDrive] = (drivesByParent.get(parent) ?? []).filter(
    (other) => !isSnapshotName(getLastComponent(other)),
  );
  return drive && !secondDrive ? { name: last, driveKey: drive } : undefined;
}

function getSnapshotNumber({ snapshot }: NamedTree): number {
  return Number(snapshot?.slice('vss'.length));
}

function getLastComponent(root: string): string {
  return root.slice(root.lastIndexOf('/') + 1);
}

function getParentKey(root: string): string {
  return root.slice(0, Math.max(0, root.lastIndexOf('/')));
}
