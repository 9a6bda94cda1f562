import { UnstompError } from '../../core/errors.ts';
import type { FileTime } from '../../core/filetime.ts';
import type { NamedTree } from '../../evidence/file-tree.ts';
import type { LogFile } from '../logfile/log-file.ts';
import type { Replay } from '../logfile/replay.ts';
import type { MftTable } from '../mft/mft-table.ts';
import type { UsnTable } from '../usn/usn-table.ts';

export interface ArtifactDigest {
  /** `$MFT`, `$J`, `$LogFile` or `$Boot`; a snapshot's are prefixed with its name. */
  readonly name: string;
  readonly size: number;
  /** Offset of the first hashed byte. Nonzero only if a leading sparse range was skipped. */
  readonly from: number;
  readonly sha256: string;
}

/** The sources to read with an $MFT. Any other source is treated as absent from the evidence. */
export interface SourceSelection {
  /** @param name `$Boot`, `$J`, `$LogFile`, `shadow copies` or `collection`. */
  hasSource(name: string): boolean;
  /** @param path Relative to the volume root, prefixed with the snapshot name for a file in a shadow copy. */
  hasFile(path: string): boolean;
}

/** A file's $SI times in a shadow copy. */
export interface SnapshotFile {
  readonly created: FileTime;
  readonly modified: FileTime;
}

export interface Snapshot {
  readonly name: string;
  readonly taken: FileTime;
  /** By record number: files that still occupy the record, and whose $SI created or modified time has since changed. */
  readonly changed: ReadonlyMap<number, SnapshotFile>;
  /** By record number, for files that still occupy the record: the replay of the snapshot's own $LogFile. */
  readonly logged: ReadonlyMap<number, Replay>;
}

/** The parsed metadata of one volume. Holds no open file. */
export interface Volume {
  readonly name: string;
  /** The low 32 bits of the serial number in $Boot, as Windows displays it and LNK files store it. */
  readonly serial?: number;
  /**
   * True if the volume was mounted, or its file changed, while it was read. Its sources then date from different times,
   * so the absence of a record from one of them proves nothing.
   */
  readonly live?: boolean;
  readonly mft: MftTable;
  /** Returns the resident content of `record`. Defined only if `keepResident` was set. */
  readonly residentContent?: (record: number) => Buffer | undefined;
  readonly journal?: UsnTable;
  readonly log?: LogFile;
  /** Oldest first. */
  readonly snapshots: readonly Snapshot[];
  readonly artifacts: readonly ArtifactDigest[];
  readonly diagnostics: readonly Diagnostic[];
}

/** A volume's metadata and file trees. The trees are readable only while the evidence is open. */
export interface OpenVolume {
  readonly volume: Volume;
  /** The current volume, followed by its shadow copies, oldest first. */
  readonly trees: readonly NamedTree[];
}

/** A condition of one source that affects how the results must be interpreted. */
export interface Diagnostic {
  /**
   * - `missing`: absent or empty.
   * - `unusable`: present, but none of it could be used.
   * - `damaged`: partly used.
   * - `cut-off`: the image is shorter than its volume.
   * - `lost`: records are missing from the $MFT.
   * - `changed`: the evidence changed while it was read.
   * - `skewed`: copied at a different time than the $MFT.
   * - `skipped`: present, and intentionally not read.
   */
  readonly kind: 'missing' | 'unusable' | 'damaged' | 'cut-off' | 'lost' | 'changed' | 'skewed' | 'skipped';
  readonly source: string;
  readonly text: string;
}

/** Calls `read`. If it throws an `UnstompError`, appends a diagnostic for `source` and returns undefined. */
export async function readOptionalSource<T>(
  diagnostics: Diagnostic[],
  source: string,
  read: () => Promise<T>,
): Promise<T | undefined> {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof UnstompError)) throw error;
    const text = error.message.includes(source) ? error.message : `${source}: ${error.message}`;
    diagnostics.push({ kind: error.code === 'missing' ? 'missing' : 'unusable', source, text });
    return undefined;
  }
}
