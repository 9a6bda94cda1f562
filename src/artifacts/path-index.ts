import { randomInt } from 'node:crypto';
import { appendToList } from '../core/maps.ts';
import { SystemRecord } from '../ntfs/mft/file-record.ts';
import { type MftTable, RecordKind } from '../ntfs/mft/mft-table.ts';
import { getDirectoryIndex } from '../ntfs/mft/mft-tree.ts';
import { NAME_HEADER_BYTES } from '../ntfs/name-pool.ts';

/** Randomized to prevent hash flooding. Results do not depend on it. */
const HASH_SEED = randomInt(2 ** 31);
const HASH_PRIME = 0x01000193;
const [LOWER_A, LOWER_Z, CASE_BIT] = [0x61, 0x7a, 0x20];

/** NTFS folds each UTF-16 code unit separately and reversibly: `ß` is not `SS`, and dotless `ı` is not `I`. */
export function foldCase(name: string): string {
  if (!/[^ -~]/.test(name)) return name.toUpperCase();
  return name.replace(/./gs, (unit) => (unit.toUpperCase().toLowerCase() === unit ? unit.toUpperCase() : unit));
}

/** Maps paths to record numbers, using any of a file's names. Directories are indexed on first lookup. */
export class PathIndex {
  readonly #byHash = new Map<number, Map<number, number[]>>();
  readonly #directories = new Map<string, number | undefined>();
  private readonly mft: MftTable;

  constructor(mft: MftTable) {
    this.mft = mft;
  }

  /** Returns the live record at `path`, otherwise the most recently changed deleted one. */
  findRecord(path: string): number | undefined {
    const separatorIndex = path.lastIndexOf('\\');
    const directory = this.#findDirectory(path.slice(0, separatorIndex));
    return directory === undefined ? undefined : this.#findChild(directory, path.slice(separatorIndex + 1));
  }

  #findDirectory(path: string): number | undefined {
    if (this.#directories.has(path)) return this.#directories.get(path);
    let directory: number | undefined = SystemRecord.Root;
    for (const name of path.split('\\'))
      if (name && directory !== undefined) directory = this.#findChild(directory, name);
    this.#directories.set(path, directory);
    return directory;
  }

  #findChild(directory: number, name: string): number | undefined {
    const { mft } = this;
    const foldedName = foldCase(name);
    let match: number | undefined;
    for (const row of this.#indexDirectory(directory).get(hashName(foldedName)) ?? []) {
      const record = mft.names.owner[row];
      if (match !== undefined && !mft.isInUse(record)) break;
      if (record === match || foldCase(mft.names.getText(row)) !== foldedName) continue;
      // Names that differ only in case can coexist, and artifacts do not preserve case, so the path is ambiguous.
      if (match !== undefined) return undefined;
      match = record;
    }
    return match;
  }

  /** Groups the name rows of `directory` by hash: live files first, then deleted ones by descending changed time. */
  #indexDirectory(directory: number): Map<number, number[]> {
    let rowsByHash = this.#byHash.get(directory);
    if (rowsByHash) return rowsByHash;
    rowsByHash = new Map();
    this.#byHash.set(directory, rowsByHash);
    const { mft } = this;
    const { names } = mft;
    const { first, next } = getDirectoryIndex(names.parent, names.count, mft.count);
    for (let row = first[directory]; row > 0; row = next[row]) {
      const isInside =
        directory === SystemRecord.Root || mft.matchesFileReference(directory, names.parentSequence[row]);
      if (isInside && mft.kind[names.owner[row]] === RecordKind.File) appendToList(rowsByHash, this.#hashRow(row), row);
    }
    const { changed } = mft.si;
    for (const rows of rowsByHash.values()) {
      rows.sort((rowA, rowB) => {
        const [a, b] = [mft.names.owner[rowA], mft.names.owner[rowB]];
        return Number(mft.isInUse(b)) - Number(mft.isInUse(a)) || changed.getTicksUntil(a, changed, b) || a - b;
      });
    }
    return rowsByHash;
  }

  #hashRow(row: number): number {
    const { pool, name } = this.mft.names;
    const length = pool.getAsciiLength(name[row]);
    if (length < 0) return hashName(foldCase(pool.getText(name[row])));
    let hash = HASH_SEED;
    for (let offset = name[row] + NAME_HEADER_BYTES, end = offset + length; offset < end; offset++) {
      const byte = pool.bytes[offset];
      hash = mixHash(hash, byte >= LOWER_A && byte <= LOWER_Z ? byte ^ CASE_BIT : byte);
    }
    return hash >> 2;
  }
}

function mixHash(hash: number, unit: number): number {
  return Math.imul(hash ^ unit, HASH_PRIME);
}

/** Truncated to 30 bits, so that V8 stores the hash as a small integer. */
function hashName(foldedName: string): number {
  let hash = HASH_SEED;
  for (let offset = 0; offset < foldedName.length; offset++) hash = mixHash(hash, foldedName.charCodeAt(offset));
  return hash >> 2;
}
