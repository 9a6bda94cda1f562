import { UnstompError } from '../core/errors.ts';
import type { FileTree, TreeFile } from '../evidence/file-tree.ts';
import type { ReadOptions } from '../ntfs/volume/metadata-reader.ts';
import { type FileDigest, HashingReader } from './hashing-reader.ts';
import type { RawObservation } from './observation.ts';
import type { ArtifactDiagnostics, ArtifactParser, ParseResult } from './parser.ts';

/** For one volume and its shadow copies together. */
const MAX_OBSERVATION_COUNT = 1_000_000;
/** Archived logs can have millions of file creation events. Those are dropped first, to keep timestamp writes. */
export const MAX_OBSERVATION_COUNT_FOR_CREATIONS = 200_000;

export interface DiscoveredFile {
  readonly parser: ArtifactParser;
  readonly snapshot: string | null;
  readonly tree: FileTree;
  readonly file: TreeFile;
}

/** The parse result of one file, without the observations that earlier files supplied. */
export interface ParsedFile extends ParseResult {
  readonly source: string;
  readonly path: string;
  /** The snapshot name, or '' for the live volume. Prepended to each path. */
  readonly prefix: string;
  /** The digests of the file and its companions. */
  readonly digests: readonly FileDigest[];
  /** True if the file was hashed but could not be parsed. */
  readonly isFailed?: boolean;
}

export async function parseArtifactFiles(
  discoveredFiles: readonly DiscoveredFile[],
  diagnostics: ArtifactDiagnostics,
  options: ReadOptions,
): Promise<ParsedFile[]> {
  const parsedFiles: ParsedFile[] = [];
  const seenFiles = new Set<string>();
  const seenObservations = new Set<string>();
  for (const [index, { parser, snapshot, tree, file }] of discoveredFiles.entries()) {
    options.signal?.throwIfAborted();
    options.onProgress?.('witnesses', index, discoveredFiles.length);
    const { source } = parser;
    const { path } = file;
    const prefix = snapshot ?? '';
    if (seenObservations.size >= MAX_OBSERVATION_COUNT) {
      diagnostics.add(
        'unusable',
        source,
        prefix + path,
        `not read: the volume reached the limit of ${MAX_OBSERVATION_COUNT} observations`,
      );
      continue;
    }
    const reader = new HashingReader(options);
    const result = await parser.parseFile(file, reader, tree).catch(getParseErrorMessage);
    const { digests } = reader;
    const fileKey = [source, path, ...digests.map(({ sha256 }) => sha256), typeof result === 'string' && result];
    if (!addIfAbsent(seenFiles, fileKey.join('|'))) continue;
    if (typeof result === 'string') {
      diagnostics.add(parser.hasManyFiles ? 'damaged' : 'unusable', source, prefix + path, result);
      if (digests.length > 0) parsedFiles.push({ observations: [], isFailed: true, source, path, prefix, digests });
      continue;
    }
    if (result.damage) diagnostics.add('damaged', source, prefix + path, result.damage);

    const isFull = seenObservations.size >= MAX_OBSERVATION_COUNT_FOR_CREATIONS;
    const retained = isFull ? result.observations.filter(({ event }) => event !== 'created') : result.observations;
    if (retained.length < result.observations.length) {
      diagnostics.add(
        'damaged',
        source,
        prefix + path,
        `file creation events were dropped: the volume reached ${MAX_OBSERVATION_COUNT_FOR_CREATIONS} observations`,
      );
    }
    const observations = retained.filter((observation) =>
      addIfAbsent(seenObservations, getObservationKey(observation)),
    );
    if (digests.length > 0) parsedFiles.push({ ...result, observations, source, path, prefix, digests });
  }
  options.onProgress?.('witnesses', discoveredFiles.length, discoveredFiles.length);
  return parsedFiles;
}

/** Returns the message of an `UnstompError`, and rethrows any other `error`. */
function getParseErrorMessage(error: unknown): string {
  if (error instanceof UnstompError) return error.message;
  throw error;
}

function addIfAbsent(seen: Set<string>, key: string): boolean {
  return seen.size < seen.add(key).size;
}

/** Omits `file` and `offset`. Long names are truncated because V8 hashes a very long string by its length alone. */
function getObservationKey({ source, event, field, value, before, at, subject }: RawObservation): string {
  const { path, reference, serial, machine } = subject;
  const identifiers = [reference?.record, reference?.sequence, serial, machine?.slice(0, 64), path?.slice(-1024)];
  return [source, event, field, value.toString(16), before?.toString(16), at?.toString(16), ...identifiers].join('|');
}
