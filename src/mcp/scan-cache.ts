import { totalmem } from 'node:os';
import { dirname, join } from 'node:path';
import type { Case } from '../case/case.ts';
import { listInputGaps } from '../case/inventory.ts';
import { buildHistoryIndexes } from '../case/query/detect-record.ts';
import { buildQueryIndexes } from '../case/query/timeline/timeline.ts';
import { type Scan, type ScanOptions, scanImage } from '../case/scan/scan-image.ts';
import { getFileVersion, readFileVersion } from '../core/files.ts';
import { EvidenceFiles } from '../evidence/files.ts';
import { type EvidenceScope, listDirectoryEntries } from './scope.ts';

export type ProgressOptions = Pick<ScanOptions, 'signal' | 'onProgress'>;

interface CacheEntry {
  readonly scan: Scan;
  /** The version, at scan time, of each path that the scan depends on. */
  readonly versions: ReadonlyMap<string, string>;
  readonly bytes: number;
}

const MAX_CACHE_BYTES = Math.min(totalmem() / 4, 2 * 2 ** 30);
const BYTES_PER_FINDING = 8192;

/** An LRU cache of scans by local path, limited to `maxBytes`. The most recent scan is never evicted. */
export class ScanCache {
  readonly #entries = new Map<string, CacheEntry>();
  /** Kept after eviction, so that `get` still reports a change. */
  readonly #lastScanIds = new Map<string, string>();
  readonly #signingCase: Case;
  readonly #scope: EvidenceScope;
  readonly #maxBytes: number;

  constructor(signingCase: Case, scope: EvidenceScope, maxBytes = MAX_CACHE_BYTES) {
    this.#signingCase = signingCase;
    this.#scope = scope;
    this.#maxBytes = maxBytes;
  }

  /**
   * Scans `path` unless its cached scan is current. `changed` is true if the scan ID differs from the previous call's.
   */
  async get(path: string, progress: ProgressOptions = {}): Promise<{ scan: Scan; changed: boolean }> {
    const entry = this.#takeIfCurrent(path) ?? (await this.#read(path, progress));
    this.#entries.set(path, entry);
    this.#evict();
    const id = entry.scan.open.body.scan;
    const changed = (this.#lastScanIds.get(path) ?? id) !== id;
    this.#lastScanIds.set(path, id);
    return { scan: entry.scan, changed };
  }

  delete(path: string): void {
    this.#entries.delete(path);
  }

  #takeIfCurrent(path: string): CacheEntry | undefined {
    const entry = this.#entries.get(path);
    this.#entries.delete(path);
    if (!entry || !this.#scope.rescansOnChange) return entry;
    return [...entry.versions].every(([watchedPath, version]) => readFileVersion(watchedPath) === version)
      ? entry
      : undefined;
  }

  async #read(path: string, progress: ProgressOptions): Promise<CacheEntry> {
    await new EvidenceFiles(this.#scope.options.root).resolvePath(path);
    const versions = readDirectoryVersions(path);
    const parentVersion = readFileVersion(dirname(path));
    const scan = await scanImage(this.#signingCase, path, { ...this.#scope.options, ...progress });
    // Build the indexes while the client is already waiting, so that the first query is as fast as later ones.
    buildHistoryIndexes(scan.examination);
    buildQueryIndexes(scan.examination);
    for (const [file, stats] of scan.examination.files) versions.set(file, getFileVersion(stats));
    // A missing segment or parent disk may be added to the parent directory later.
    if (isPartlyRead(scan)) versions.set(dirname(path), parentVersion);
    return { scan, versions, bytes: estimateScanBytes(scan) };
  }

  #evict(): void {
    let totalBytes = [...this.#entries.values()].reduce((sum, { bytes }) => sum + bytes, 0);
    for (const [path, { bytes }] of this.#entries) {
      if (totalBytes <= this.#maxBytes || this.#entries.size === 1) return;
      this.#entries.delete(path);
      totalBytes -= bytes;
    }
  }
}

/** Returns the versions of `path`, which may be a retargeted link, and of its subdirectories, which may gain files. */
function readDirectoryVersions(path: string): Map<string, string> {
  const versions = new Map([[path, readFileVersion(path)]]);
  for (const directory of versions.keys()) {
    for (const entry of listDirectoryEntries(directory)) {
      if (entry.isDirectory()) versions.set(join(directory, entry.name), readFileVersion(join(directory, entry.name)));
    }
  }
  return versions;
}

export function isPartlyRead({ open: { body } }: Scan): boolean {
  return listInputGaps(body).length > 0;
}

/** Returns an upper bound: parsed columns are smaller than the metadata files that they come from. */
function estimateScanBytes({ open, findings }: Scan): number {
  const metadataFiles = open.body.volumes.flatMap((volume) => volume.artifacts);
  return metadataFiles.reduce((sum, { size, from }) => sum + size - from, findings.length * BYTES_PER_FINDING);
}
