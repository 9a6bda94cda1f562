import { join } from 'node:path';
import { UnstompError } from '../core/errors.ts';
import type { ByteSource } from './byte-source.ts';
import type { EvidenceFiles } from './files.ts';
import { enforceLimit, MAX_MEMBER_COUNT } from './limits.ts';

/** One file of a directory tree, an archive or a volume. */
export interface Member {
  readonly path: readonly string[];
  readonly isLink?: boolean;
  /** Returns true if opening the file needs a password that has not been given yet. */
  isLocked?(): boolean;
  /** Opens the file for one sequential read. */
  open(): Promise<ByteSource>;
  /** Opens the file for random access. Defined only where that costs more than `open`. */
  openSeekable?(): Promise<ByteSource>;
  /** Opens the file for the duration of `callback`. Defined only where `open` would retain a resource. */
  peek?<T>(callback: (source: ByteSource) => Promise<T>): Promise<T>;
  /** Like `peek`, for a file whose content the scan depends on: the file is also checked for changes. */
  readOnce?<T>(callback: (source: ByteSource) => Promise<T>): Promise<T>;
}

export function getMemberName({ path }: Member): string {
  return path[path.length - 1];
}

export async function peekMember<T>(member: Member, callback: (source: ByteSource) => Promise<T>): Promise<T> {
  return member.peek ? member.peek(callback) : callback(await member.open());
}

export function readMemberOnce<T>(member: Member, callback: (source: ByteSource) => Promise<T>): Promise<T> {
  return member.readOnce ? member.readOnce(callback) : peekMember(member, callback);
}

export function createLocalMember(files: EvidenceFiles, directory: string, path: string[], isLink = false): Member {
  const localPath = join(directory, ...path);
  return {
    path,
    isLink,
    open: () => files.open(localPath),
    peek: (callback) => files.peek(localPath, callback),
    readOnce: (callback) => files.readOnce(localPath, callback),
  };
}

/**
 * Lists every file below `directory`. A subdirectory that cannot be listed becomes a member whose `open` throws the error.
 * @param emptyDirectories Receives the path of each directory that has no entry.
 */
export async function listDirectoryMembers(
  files: EvidenceFiles,
  directory: string,
  emptyDirectories: string[][] = [],
): Promise<Member[]> {
  const members: Member[] = [];
  const visited = new Set<string>();
  const queue: string[][] = [[]];
  for (const path of queue) {
    try {
      const { real, stats } = await files.resolvePath(join(directory, ...path));
      if (stats?.isFile()) members.push(createLocalMember(files, directory, path, true));
      if (!stats?.isDirectory() || visited.has(real)) continue;
      visited.add(real);
      const entries = await files.listDirectory(real);
      if (entries.length === 0) emptyDirectories.push(path);
      for (const entry of entries) {
        if (entry.isDirectory() || entry.isSymbolicLink()) queue.push([...path, entry.name]);
        else if (entry.isFile()) members.push(createLocalMember(files, directory, [...path, entry.name]));
      }
    } catch (error) {
      if (path.length === 0) throw error;
      members.push({ path, open: () => Promise.reject(error) });
    }
    enforceLimit('the directory', members.length + queue.length, MAX_MEMBER_COUNT, 'files');
  }
  return members;
}

/** The files in an image's directory. Only these can be its segments, extents and parents. */
export class SiblingFiles {
  readonly #byName = new Map<string, Member>();
  readonly #byLowerCaseName = new Map<string, Member>();
  readonly #sources = new Map<Member, Promise<ByteSource>>();
  /** The members opened since the caller last cleared this set. */
  readonly used = new Set<Member>();

  constructor(members: readonly Member[]) {
    for (const member of members) {
      this.#byName.set(getMemberName(member), member);
      this.#byLowerCaseName.set(getMemberName(member).toLowerCase(), member);
    }
  }

  find(name: string): Member | undefined {
    return this.#byName.get(name) ?? this.#byLowerCaseName.get(name.toLowerCase());
  }

  /** Resolves a `path` that is stored in an image. Only its base name is used, and a symlink is an error. */
  findReferenced(path: string): Member | undefined {
    const member = this.find(getBaseName(path));
    if (!member?.isLink) return member;
    const problem = `the image refers to ${getMemberName(member)}, which is a symlink`;
    throw new UnstompError('outside-folder', `${problem}; put the file itself in the image's directory`);
  }

  open(member: Member): Promise<ByteSource> {
    this.used.add(member);
    const source = this.#sources.get(member) ?? member.openSeekable?.() ?? member.open();
    this.#sources.set(member, source);
    return source;
  }
}

export function getBaseName(path: string): string {
  return path.slice(Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1);
}
