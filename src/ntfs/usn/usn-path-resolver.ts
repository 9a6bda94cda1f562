import { appendToList, memoizeByKey } from '../../core/maps.ts';
import { findPartitionPoint } from '../columns.ts';
import { FileAttribute, SystemRecord } from '../mft/file-record.ts';
import type { MftTable } from '../mft/mft-table.ts';
import { ORPHAN_ROOT } from '../mft/path-pattern.ts';
import type { UsnTable } from './usn-table.ts';

/** Limits recursion. Far above any real directory depth. */
const MAX_DIRECTORY_DEPTH = 1024;

/** A directory's path, valid for journal rows in [`from`, `until`). */
interface PathSpan {
  readonly path: string;
  readonly from: number;
  readonly until: number;
}

const ROOT_SPAN: PathSpan = { path: '', from: 0, until: Number.POSITIVE_INFINITY };
const ORPHAN_SPAN: PathSpan = { ...ROOT_SPAN, path: ORPHAN_ROOT };
/** Resolves a file's path at the time of a USN record, despite later renames, moves and record reuse. */
export class UsnPathResolver {
  /** The journal rows of each directory, by packed file reference. */
  readonly #directoryRows = new Map<number, number[]>();
  /** The most recently resolved span of each directory, by packed file reference. */
  readonly #spans = new Map<number, PathSpan>();
  private readonly journal: UsnTable;
  readonly #mft: MftTable;

  constructor(journal: UsnTable, mft: MftTable) {
    this.journal = journal;
    this.#mft = mft;
    for (let row = 0; row < journal.count; row++) {
      if (!(journal.attributes[row] & FileAttribute.Directory)) continue;
      const key = packFileReference(journal.record[row], journal.sequence[row]);
      appendToList(this.#directoryRows, key, row);
    }
  }

  /** Returns the resolver for `journal`, created on first use and cached for the lifetime of `journal`. */
  static readonly getInstance = memoizeByKey(
    (journal: UsnTable, mft: MftTable): UsnPathResolver => new UsnPathResolver(journal, mft),
  );

  getPath(row: number): string {
    const { journal } = this;
    return journal.record[row] === SystemRecord.Root ? '\\' : `${this.getDirectoryPath(row)}\\${journal.getName(row)}`;
  }

  /** Returns the path of the parent directory of `row`, or '' for the root. */
  getDirectoryPath(row: number): string {
    return this.#resolveSpan(this.journal.parent[row], this.journal.parentSequence[row], row, 0).path;
  }

  #resolveSpan(record: number, sequence: number, row: number, depth: number): PathSpan {
    if (record === SystemRecord.Root) return ROOT_SPAN;
    const key = packFileReference(record, sequence);
    const cached = this.#spans.get(key);
    if (cached && cached.from <= row && row < cached.until) return cached;
    // A rename logs the old name first, so the directory's next USN record still has its name as of `row`.
    const rows = this.#directoryRows.get(key) ?? [];
    const next = findPartitionPoint(rows.length, (index) => rows[index] > row);
    const link =
      rows.length > 0 ? this.#getJournalLink(rows[next] ?? rows[next - 1]) : this.#getMftLink(record, sequence);
    if (!link || depth >= MAX_DIRECTORY_DEPTH) return ORPHAN_SPAN;
    const from = rows[next - 1] ?? 0;
    const until = rows[next] ?? Number.POSITIVE_INFINITY;
    // Cache the directory as an orphan while resolving its ancestors, so that a parent cycle terminates.
    this.#spans.set(key, { path: ORPHAN_ROOT, from, until });
    const parentSpan = this.#resolveSpan(link.parent, link.parentSequence, row, depth + 1);
    const span = {
      path: `${parentSpan.path}\\${link.name}`,
      from: Math.max(from, parentSpan.from),
      until: Math.min(until, parentSpan.until),
    };
    this.#spans.set(key, span);
    return span;
  }

  #getMftLink(record: number, sequence: number): DirectoryLink | undefined {
    const { names, longName } = this.#mft;
    const name = longName[record];
    if (!this.#mft.matchesFileReference(record, sequence) || name === 0) return undefined;
    return { name: names.getText(name), parent: names.parent[name], parentSequence: names.parentSequence[name] };
  }

  #getJournalLink(row: number): DirectoryLink {
    const { journal } = this;
    return { name: journal.getName(row), parent: journal.parent[row], parentSequence: journal.parentSequence[row] };
  }
}

interface DirectoryLink {
  readonly name: string;
  readonly parent: number;
  readonly parentSequence: number;
}

/** Packs a record number and a sequence number into one map key. */
export function packFileReference(record: number, sequence: number): number {
  return record * 0x10000 + sequence;
}
