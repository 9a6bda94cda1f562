import type { FileTime } from '../core/filetime.ts';
import { appendToList } from '../core/maps.ts';
import { formatCount } from '../core/text.ts';
import type { FileTree, TreeFile } from '../evidence/file-tree.ts';
import type { Diagnostic } from '../ntfs/volume/volume.ts';
import type { ClockStep, RawObservation } from './observation.ts';
import { escapeLoneSurrogates } from './windows-paths.ts';

export interface LoggedClockStep extends ClockStep {
  readonly machine: string;
}

/** The result of parsing one artifact file. */
export interface ParseResult {
  readonly observations: readonly RawObservation[];
  readonly clockSteps?: readonly LoggedClockStep[];
  /** The computer names in a file that belongs to one machine, such as an event log. */
  readonly machines?: readonly string[];
  /**
   * Event logs only. `primary`: one of `LOCAL_EVENT_LOG_PATHS`. `log-directory`: another file in `EVENT_LOG_DIRECTORY`.
   * `other`: any other path. `forwarded`: a ForwardedEvents log, which has events of many machines.
   */
  readonly logLocation?: 'primary' | 'log-directory' | 'other' | 'forwarded';
  /** The period that the file covers, if wider than that of `observations`. */
  readonly period?: { readonly from: FileTime; readonly to: FileTime };
  /** Describes the unreadable parts of a partly readable file. */
  readonly damage?: string;
}

/** The only access to an artifact's bytes, so that the scan hashes exactly the bytes that are parsed. */
export interface ArtifactReader {
  /** Throws `too-large` if `file` exceeds `maxBytes`. */
  readAll(file: TreeFile, maxBytes: number): Promise<Buffer>;
  /** Calls `consume` in file order with chunks that are multiples of 64 KiB. `consume` must not retain `chunk`. */
  readStream(file: TreeFile, maxBytes: number, consume: (chunk: Uint8Array, position: number) => void): Promise<void>;
}

interface UnusedFile {
  readonly file: TreeFile;
  /** `skipped` if `file` is known not to describe the volume's current files. */
  readonly kind: 'skipped' | 'unusable';
  readonly reason: string;
}

/** Finds and parses the files of one artifact format. Makes no judgement. */
export interface ArtifactParser {
  readonly source: string;
  /** True if a machine has hundreds of these files. One unreadable file is then `damaged` instead of `unusable`. */
  readonly hasManyFiles?: boolean;
  findFiles(tree: FileTree): TreeFile[];
  /** Returns the files that are named like this artifact but that `findFiles` excludes. */
  findUnusedFiles?(tree: FileTree): UnusedFile[];
  /** Throws `UnstompError` if no part of `file` is usable. `tree` supplies companions, such as transaction logs. */
  parseFile(file: TreeFile, reader: ArtifactReader, tree: FileTree): Promise<ParseResult>;
}

/** Paths recorded by an earlier Windows installation name files that have since been moved or replaced. */
export function isInWindowsOld({ path }: TreeFile): boolean {
  return /^\\Windows\.old/i.test(path);
}

const MAX_LISTED_FILE_COUNT = 5;

/** Collects diagnostics. For each kind and source, lists `MAX_LISTED_FILE_COUNT` files and counts the rest. */
export class ArtifactDiagnostics {
  readonly #byKindAndSource = new Map<string, Diagnostic[]>();

  add(kind: Diagnostic['kind'], source: string, path: string, message: string): void {
    const text = message.includes(path) ? message : `${path}: ${message}`;
    appendToList(this.#byKindAndSource, `${kind} ${source}`, { kind, source, text: escapeLoneSurrogates(text) });
  }

  toArray(): Diagnostic[] {
    return [...this.#byKindAndSource.values()].flatMap((diagnostics) => {
      if (diagnostics.length <= MAX_LISTED_FILE_COUNT) return diagnostics;
      const [{ kind, source }] = diagnostics;
      const state = { damaged: 'damaged', skipped: 'partly or wholly skipped' }[kind as string] ?? 'unusable';
      const text = `${source}: ${formatCount(diagnostics.length - MAX_LISTED_FILE_COUNT, 'more file is', 'more files are')} ${state}`;
      return [...diagnostics.slice(0, MAX_LISTED_FILE_COUNT), { kind, source, text }];
    });
  }
}
