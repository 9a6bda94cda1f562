import { SystemRecord } from './file-record.ts';
import { type MftTable, RecordKind } from './mft-table.ts';
import type { NameGlob } from './name-glob.ts';
import { type MatchState, normalizeVolumePath, ORPHAN_ROOT, PathPattern } from './path-pattern.ts';

export { ORPHAN_ROOT };

/** The Windows path limit in UTF-16 code units. Deeper directories are shown as orphans, which limits the work. */
const MAX_PATH_LENGTH = 32_767;

/** Resolves full paths from an $MFT, caching the path of each directory. */
export class PathResolver {
  readonly #directoryPaths = new Map<number, string>([[SystemRecord.Root, '']]);
  private readonly mft: MftTable;

  constructor(mft: MftTable) {
    this.mft = mft;
  }

  /** Returns the path of the first long name of `record`, or '' if it has no name. */
  getPath(record: number): string {
    if (record === SystemRecord.Root) return '\\';
    const row = this.mft.longName[record];
    return row === 0 ? '' : this.getNamePath(row);
  }

  getNamePath(row: number): string {
    const { names } = this.mft;
    return `${this.getDirectoryPath(names.parent[row], names.parentSequence[row])}\\${names.getText(row)}`;
  }

  /** Returns the path of a directory reference: '' for the root, `ORPHAN_ROOT` if its record is missing or reused. */
  getDirectoryPath(record: number, sequence: number): string {
    if (!this.isNamedDirectory(record, sequence)) return ORPHAN_ROOT;
    return this.#directoryPaths.get(record) ?? this.#resolveDirectory(record);
  }

  /** Returns the record at `path`, matching any of its names and ignoring case. Prefers an in-use record. */
  findRecord(path: string): number | undefined {
    const records = this.findRecords(path);
    return records.find((record) => this.mft.isInUse(record)) ?? records[0];
  }

  /** Returns all records at `path`. Deleted files can share a path with each other and with an in-use file. */
  findRecords(path: string): number[] {
    if (/^\\*$/.test(normalizeVolumePath(path))) return [SystemRecord.Root];
    return this.findMatchingRecords(new PathPattern(path, { isLiteral: true }));
  }

  /** Returns the records with any name that matches `pattern`, including hard links, 8.3 names and deleted files. */
  findMatchingRecords(pattern: PathPattern): number[] {
    const { kind, firstName, names, count } = this.mft;
    const { pool, name, parent, parentSequence } = names;
    pattern.buildPrefilters(names);
    const getDirectoryState = this.#createStateLookup(pattern);
    const records = [];
    for (let record = 0; record < count; record++) {
      if (kind[record] !== RecordKind.File) continue;
      for (let row = firstName[record]; row !== 0; row = names.getNextRow(row)) {
        if (!pattern.mayMatchName(pool, name[row])) continue;
        if (!pattern.matchesNameInDirectory(getDirectoryState(parent[row], parentSequence[row]), pool, name[row]))
          continue;
        records.push(record);
        break;
      }
    }
    return records;
  }

  /** Returns a memoized function from a directory reference to its state in `pattern`. */
  #createStateLookup(pattern: PathPattern): (record: number, sequence: number) => MatchState {
    const { names, firstName, longName, count } = this.mft;
    const orphanState = pattern.getDirectoryState(ORPHAN_ROOT);
    const states = [orphanState, pattern.initialState];
    // By record number: an index into `states` plus one, or 0 if not computed yet.
    const stateIndexes = new Uint32Array(Math.max(count, SystemRecord.Root + 1));
    stateIndexes[SystemRecord.Root] = 2;
    const ancestors: number[] = [];
    let directory = 0;
    const hasMatchingName = (glob: NameGlob) => {
      let row = firstName[directory];
      while (row !== 0 && !glob.matchesPooledName(names.pool, names.name[row])) row = names.getNextRow(row);
      return row !== 0;
    };
    return (first, firstSequence) => {
      let record = first;
      let isDirectory = this.isNamedDirectory(record, firstSequence);
      while (isDirectory && stateIndexes[record] === 0) {
        // Mark the directory as an orphan until it is resolved, so that a parent cycle terminates.
        stateIndexes[record] = 1;
        ancestors.push(record);
        const row = longName[record];
        record = names.parent[row];
        isDirectory = this.isNamedDirectory(record, names.parentSequence[row]);
      }
      let state = isDirectory ? states[stateIndexes[record] - 1] : orphanState;
      while (ancestors.length > 0) {
        directory = ancestors.pop() as number;
        state = pattern.enterDirectory(state, hasMatchingName);
        stateIndexes[directory] = states.indexOf(state) + 1 || states.push(state);
      }
      return state;
    };
  }

  /** Returns true if (`record`, `sequence`) references the root or a directory that has a name. */
  isNamedDirectory(record: number, sequence: number): boolean {
    const { mft } = this;
    if (record === SystemRecord.Root) return true;
    return mft.matchesFileReference(record, sequence) && mft.isDirectory(record) && mft.longName[record] !== 0;
  }

  #resolveDirectory(directory: number): string {
    const { names, longName } = this.mft;
    const ancestors = new Set<number>();
    let path: string | undefined;
    for (let record = directory; path === undefined;) {
      ancestors.add(record);
      const row = longName[record];
      record = names.parent[row];
      const isOrphan = ancestors.has(record) || !this.isNamedDirectory(record, names.parentSequence[row]);
      path = isOrphan ? ORPHAN_ROOT : this.#directoryPaths.get(record);
    }
    for (const record of [...ancestors].reverse()) {
      path = `${path.length > MAX_PATH_LENGTH ? ORPHAN_ROOT : path}\\${names.getText(longName[record])}`;
      this.#directoryPaths.set(record, path);
    }
    return path;
  }
}
