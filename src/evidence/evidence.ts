import type { Stats } from 'node:fs';
import type { ErrorCode } from '../core/error-codes.ts';
import { UnstompError } from '../core/errors.ts';
import type { ByteSource } from './byte-source.ts';
import type { NamedTree } from './file-tree.ts';

/** The name of a volume that has no drive letter or partition number. */
export const DEFAULT_VOLUME_NAME = 'volume';

const MAX_LISTED_IGNORED_COUNT = 8;

interface VolumeSourceBase {
  readonly name: string;
  /** True if the volume is on a device that may be mounted. */
  readonly isLive?: boolean;
  /** A message for each accompanying input that was not read because it is not evidence, such as an EFI partition. */
  readonly skipped?: readonly string[];
}

/** A whole NTFS volume. */
export interface ImageVolumeSource extends VolumeSourceBase {
  readonly kind: 'volume';
  readonly source: ByteSource;
  /** All NTFS volumes of the same disk. Any of them may store this volume's shadow copies. */
  readonly diskVolumes?: readonly ByteSource[];
}

/** A $J or $LogFile in a collection. */
export interface CollectedJournal {
  readonly role: 'usn' | 'logfile';
  /** The journal's path in the collection. */
  readonly name: string;
  readonly source: ByteSource;
  /** True if the journal's location identifies no single $MFT. */
  readonly isUnassigned: boolean;
  readonly isBesideMft: boolean;
}

/** The metadata files that were copied out of one volume. */
export interface CollectedVolumeSource extends VolumeSourceBase {
  readonly kind: 'collected';
  readonly mft: ByteSource;
  /** The files given with `--usn`, `--logfile` and `--boot`. */
  readonly usn?: ByteSource;
  readonly logfile?: ByteSource;
  readonly boot?: ByteSource;
  /** Candidate journals: `own` are assigned to this $MFT by location, and `all` are those of the whole collection. */
  readonly journals?: { readonly own: readonly CollectedJournal[]; readonly all: readonly CollectedJournal[] };
  /** The other files collected from the volume, followed by a tree for each of its shadow copies. */
  readonly trees?: readonly NamedTree[];
  /** The paths of the collection's event logs and hives whose location identifies no $MFT. */
  readonly unassignedArtifacts?: readonly string[];
}

/** `name` is unique in an evidence item and independent of the container, so every format of a disk gives the same rows. */
export type VolumeSource = ImageVolumeSource | CollectedVolumeSource;

/** A volume that exists but cannot be read. */
export interface VolumeReadError {
  readonly name: string;
  readonly code: ErrorCode;
  readonly cause: string;
  /** For a partition: a hash of its first bytes, which distinguishes the unread volumes of different machines. */
  readonly fingerprint?: string;
}

/** `isIgnorable` marks an unreadable file that shows no sign of being evidence. */
export type DiscoveryError = VolumeReadError & { readonly isIgnorable?: boolean };

export type DiscoveryResult = VolumeSource | DiscoveryError;

export interface Evidence {
  /** The file or directory name, without the local path. */
  readonly label: string;
  readonly volumeSources: readonly VolumeSource[];
  readonly readErrors: readonly VolumeReadError[];
  /** The real path of each local file in use, with its stats when it was opened. */
  readonly files: ReadonlyMap<string, Stats>;
  /** Returns the names of the files that were read since the last call and have changed since they were opened. */
  listChangedFiles(): Promise<string[]>;
  close(): Promise<void>;
}

export interface OpenOptions {
  /** Paths of the metadata files that accompany a loose $MFT. */
  readonly usn?: string;
  readonly logfile?: string;
  readonly boot?: string;
  /** Nothing outside this directory is opened. */
  readonly root?: string;
  /** The password of zipped evidence. The default is `UNSTOMP_ZIP_PASSWORD`. */
  readonly password?: string;
  readonly signal?: AbortSignal;
}

/**
 * Splits `results` into volume sources and read errors, and assigns their final names. Ignorable errors become `skipped`
 * messages of the first volume, and are returned as errors only if there is no volume.
 */
export function splitDiscoveryResults(results: readonly DiscoveryResult[]): {
  parts: VolumeSource[];
  refused: VolumeReadError[];
} {
  const hasVolume = results.some((item) => 'kind' in item);
  const isIgnorable = (item: DiscoveryResult): item is DiscoveryError => 'cause' in item && item.isIgnorable === true;
  const ignorableErrors = results.filter(isIgnorable);
  const renamed = assignShortNames([
    ...results.filter((item) => !isIgnorable(item)),
    ...(hasVolume ? [] : ignorableErrors),
  ]);
  const parts = renamed.filter((item) => 'kind' in item);
  if (hasVolume && ignorableErrors.length > 0) {
    const messages = ignorableErrors
      .slice(0, MAX_LISTED_IGNORED_COUNT)
      .map(({ name, cause }) => `${name} was skipped: ${cause}`);
    if (ignorableErrors.length > MAX_LISTED_IGNORED_COUNT)
      messages.push(`${ignorableErrors.length - MAX_LISTED_IGNORED_COUNT} more files were skipped`);
    parts[0] = { ...parts[0], skipped: [...(parts[0].skipped ?? []), ...messages] };
  }
  return {
    parts,
    refused: renamed.filter((item) => 'cause' in item).map(({ isIgnorable: _, ...readError }) => readError),
  };
}

/** Rethrows `error` unless it is an `UnstompError`. */
export function toVolumeReadError(name: string, error: unknown): VolumeReadError {
  if (!(error instanceof UnstompError)) throw error;
  return { name, code: error.code, cause: error.message };
}

/**
 * Shortens each `name`, a path such as `host/uploads/C`, to a case-insensitively unique name. Among paths with the same
 * last component the common prefix is dropped, so a directory and a zip of that directory give the same names.
 */
export function assignShortNames<T extends { readonly name: string }>(items: readonly T[]): T[] {
  const paths = items.map(({ name }) => name.split('/'));
  const getLastComponent = (path: string[]) => path[path.length - 1].toLowerCase();
  const commonPrefixes = new Map<string, string[]>();
  for (const path of paths) {
    const prefix = commonPrefixes.get(getLastComponent(path)) ?? path.slice(0, -1);
    const mismatchIndex = prefix.findIndex(
      (component, index) => component !== path[index] || index === path.length - 1,
    );
    commonPrefixes.set(getLastComponent(path), mismatchIndex < 0 ? prefix : prefix.slice(0, mismatchIndex));
  }
  const uniqueNames = new UniqueNames();
  return items.map((item, index) => {
    const shortPath = paths[index].slice(commonPrefixes.get(getLastComponent(paths[index]))?.length);
    if (shortPath.length > 1 && shortPath.at(-1) === DEFAULT_VOLUME_NAME) shortPath.pop();
    return { ...item, name: uniqueNames.reserve(shortPath.join('/')) };
  });
}

export class UniqueNames {
  readonly #useCounts = new Map<string, number>();

  has(name: string): boolean {
    return this.#useCounts.has(name.toLowerCase());
  }

  /** Returns `name` if it is unused in any letter case, and otherwise `name` with a numeric suffix. */
  reserve(name: string): string {
    const previousCount = this.#useCounts.get(name.toLowerCase()) ?? 0;
    this.#useCounts.set(name.toLowerCase(), previousCount + 1);
    return previousCount === 0 ? name : this.reserve(`${name}-${previousCount + 1}`);
  }
}
