import { UnstompError } from '../../core/errors.ts';
import { memoizeByKey } from '../../core/maps.ts';
import type { ByteSource } from '../../evidence/byte-source.ts';
import { compareByPath, type FileTree, splitUpperCasePath, type TreeFile } from '../../evidence/file-tree.ts';
import { findRowsBySuffix, type NamePool } from '../name-pool.ts';
import type { NtfsVolume } from '../volume/ntfs-volume.ts';
import { FileAttribute, Namespace, RecordFlag, SystemRecord } from './file-record.ts';
import { type MftTable, RecordKind } from './mft-table.ts';
import type { NameTable } from './name-table.ts';

/** The greatest depth that the Windows path length limit allows. */
const MAX_DIRECTORY_DEPTH = 16_384;
const NOT_ASCII = -1;
/** Building the directory index costs about as much as this many linear searches for one directory's names. */
const MAX_LINEAR_SEARCH_COUNT = 8;

/** Provides file content by record number. */
export interface ContentProvider {
  has(record: number): boolean;
  open(record: number): Promise<ByteSource>;
}

/**
 * A `FileTree` of the in-use files of an $MFT, addressable by any of their names. Decodes only the names that a query
 * can match. Retains only the columns that it needs, so that a shadow copy's `MftTable` can be garbage-collected.
 */
export class MftTree implements FileTree {
  readonly #mft: Pick<MftTable, 'kind' | 'flags' | 'sequence' | 'longName'>;
  readonly #names: Pick<NameTable, 'parent' | 'parentSequence' | 'namespace' | 'name' | 'owner' | 'count'>;
  readonly #pool: NamePool;
  #searchCount = 0;
  /** For each directory and name length: name rows by upper-case name. */
  readonly #nameIndexes = new Map<string, Map<string, number>>();
  readonly #directoryPaths = new Map<number, string | undefined>([[SystemRecord.Root, '']]);
  readonly #contents: ContentProvider;

  constructor({ kind, flags, sequence, longName, names }: MftTable, contents: ContentProvider) {
    this.#contents = contents;
    const { count, parent, parentSequence, namespace, name, owner, pool } = names;
    this.#mft = { kind, flags, sequence, longName };
    this.#names = { count, parent, parentSequence, namespace, name, owner };
    this.#pool = pool;
  }

  getFile(path: string): TreeFile | undefined {
    const row = this.#findRow(splitUpperCasePath(path));
    return row === undefined ? undefined : this.#createFiles(row)[0];
  }

  listDirectory(directory: string): TreeFile[] {
    const components = splitUpperCasePath(directory);
    const row = this.#findRow(components);
    if (row === undefined && components.length > 0) return [];
    const rows = this.#getChildRows(
      row === undefined ? SystemRecord.Root : this.#getRecordNumber(row),
      (row) => !this.#isShortName(row),
    );
    return rows.flatMap((row) => this.#createFiles(row)).sort(compareByPath);
  }

  /** A file with several matching names is returned once. */
  findBySuffix(suffixes: readonly string[]): TreeFile[] {
    const { name, count } = this.#names;
    const found = new Map<number, TreeFile>();
    for (const row of findRowsBySuffix(this.#pool, name.subarray(0, count), suffixes)) {
      const [file] = this.#isShortName(row) || found.has(this.#getRecordNumber(row)) ? [] : this.#createFiles(row);
      if (file) found.set(this.#getRecordNumber(row), file);
    }
    return [...found.values()].sort(compareByPath);
  }

  /** Yields each file, once per hard link, under the top-level directories whose names pass `isIncluded`. */
  *walkDirectories(isIncluded: (directory: string) => boolean): Generator<TreeFile> {
    const isDirectory = (row: number) =>
      this.#isInUse(this.#getRecordNumber(row), true) && row === this.#mft.longName[this.#getRecordNumber(row)];
    const rows = this.#getChildRows(SystemRecord.Root, (row) => isDirectory(row) && isIncluded(this.#getText(row)));
    for (const directory of rows) {
      for (const row of this.#getChildRows(this.#getRecordNumber(directory), (row) => !this.#isShortName(row))) {
        if (isDirectory(row)) rows.push(row);
        else yield* this.#createFiles(row);
      }
    }
  }

  #createFiles(row: number): TreeFile[] {
    const record = this.#getRecordNumber(row);
    if (!this.#isInUse(record, false) || !this.#contents.has(record)) return [];
    const path = this.#resolvePath(this.#isShortName(row) ? this.#mft.longName[record] : row);
    return path === undefined ? [] : [{ path, read: async (consume) => consume(await this.#contents.open(record)) }];
  }

  #getRecordNumber(row: number): number {
    return this.#names.owner[row];
  }

  /** Returns undefined if `row` is not connected to the root through in-use directories. */
  #resolvePath(row: number): string | undefined {
    const rows = [row];
    const getParent = (row: number) => (this.#hasParent(row) ? this.#names.parent[row] : -1);
    let directory = getParent(row);
    for (; directory >= 0 && !this.#directoryPaths.has(directory); directory = getParent(rows[rows.length - 1])) {
      this.#directoryPaths.set(directory, undefined);
      rows.push(this.#mft.longName[directory]);
    }
    let path = rows.length > MAX_DIRECTORY_DEPTH ? undefined : this.#directoryPaths.get(directory);
    for (let index = rows.length - 1; index >= 0 && path !== undefined; index--) {
      path = `${path}\\${this.#getText(rows[index])}`;
      if (index > 0) this.#directoryPaths.set(getParent(rows[index - 1]), path);
    }
    return path;
  }

  #findRow(components: readonly string[]): number | undefined {
    let row: number | undefined;
    for (const component of components) {
      const directory = row === undefined ? SystemRecord.Root : this.#getRecordNumber(row);
      row =
        this.#getNameIndex(directory, component.length).get(component) ??
        this.#getNameIndex(directory, NOT_ASCII).get(component);
      if (row === undefined) break;
    }
    return row;
  }

  #getNameIndex(directory: number, length: number): Map<string, number> {
    const key = `${directory} ${length}`;
    let rows = this.#nameIndexes.get(key);
    if (!rows) {
      const candidates = this.#getChildRows(
        directory,
        (row) => this.#pool.getAsciiLength(this.#names.name[row]) === length,
      );
      rows = new Map(candidates.map((row) => [this.#getText(row).toUpperCase(), row]));
      this.#nameIndexes.set(key, rows);
    }
    return rows;
  }

  /** Returns the rows of the in-use names in `directory` that pass `isIncluded`. */
  #getChildRows(directory: number, isIncluded: (row: number) => boolean): number[] {
    const rows: number[] = [];
    const addIfIncluded = (row: number) => {
      if (!isIncluded(row) || !this.#hasParent(row)) return;
      const owner = this.#getRecordNumber(row);
      if (owner !== directory && (this.#isInUse(owner, false) || this.#isInUse(owner, true))) rows.push(row);
    };
    const { parent, count } = this.#names;
    if (++this.#searchCount <= MAX_LINEAR_SEARCH_COUNT) {
      const used = parent.subarray(0, count);
      for (let row = used.indexOf(directory, 1); row >= 0; row = used.indexOf(directory, row + 1)) addIfIncluded(row);
      return rows;
    }
    const { first, next } = getDirectoryIndex(parent, count, this.#mft.kind.length);
    for (let row = first[directory]; row > 0; row = next[row]) addIfIncluded(row);
    return rows;
  }

  #hasParent(row: number): boolean {
    const directory = this.#names.parent[row];
    if (directory === SystemRecord.Root) return true;
    return this.#isInUse(directory, true) && this.#mft.sequence[directory] === this.#names.parentSequence[row];
  }

  #isInUse(record: number, isDirectory: boolean): boolean {
    const expectedFlags = RecordFlag.InUse | (isDirectory ? RecordFlag.Directory : 0);
    const flags = this.#mft.flags[record] & (RecordFlag.InUse | RecordFlag.Directory);
    return this.#mft.kind[record] === RecordKind.File && flags === expectedFlags;
  }

  #isShortName(row: number): boolean {
    return this.#names.namespace[row] === Namespace.Dos;
  }

  #getText(row: number): string {
    return this.#pool.getText(this.#names.name[row]);
  }
}

/** A filter driver stores the content of these files. Their $DATA stream is only a sparse placeholder. */
const FILTER_DRIVER_BY_REPARSE_TAG = new Map([
  [0x80000013, 'Data Deduplication'],
  [0x80000017, "Windows' system compression"],
]);

/** Returns the files of a volume image or shadow copy, excluding cloud placeholders. */
export function createVolumeTree(volume: NtfsVolume, mft: MftTable): MftTree {
  const { attributes, reparseTag } = mft;
  return new MftTree(mft, {
    has: (record) => !(attributes[record] & FileAttribute.RecallOnDataAccess),
    async open(record) {
      const filterDriver = FILTER_DRIVER_BY_REPARSE_TAG.get(reparseTag[record]);
      if (filterDriver)
        throw new UnstompError('unsupported-stream', `the file is stored by ${filterDriver}, which is not supported`);
      const stream = await volume.openStream(record);
      if (!stream) throw new UnstompError('bad-record', `record ${record} of the $MFT has no $DATA stream`);
      return stream;
    },
  });
}

/**
 * Builds a linked list of name rows per directory: `first` is indexed by directory record number, and `next` by row.
 */
export const getDirectoryIndex = memoizeByKey((parent: Uint32Array, rowCount: number, recordCount: number) => {
  const first = new Uint32Array(recordCount);
  const next = new Uint32Array(rowCount);
  for (let row = rowCount - 1; row > 0; row--) {
    const directory = parent[row];
    if (directory >= recordCount) continue;
    next[row] = first[directory];
    first[directory] = row;
  }
  return { first, next };
});
