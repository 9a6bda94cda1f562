import type { NamedTree } from '../evidence/file-tree.ts';
import type { ReadOptions } from '../ntfs/volume/metadata-reader.ts';
import type { Volume } from '../ntfs/volume/volume.ts';
import { ARTIFACT_PARSERS, cacheSuffixSearch } from './catalog.ts';
import { type ArtifactTimestamps, EMPTY_ARTIFACT_TIMESTAMPS } from './observation.ts';
import { ArtifactDiagnostics } from './parser.ts';
import type { FlaggedFile } from './pe/link-time.ts';

/** Link times affect only ranking, so further files are skipped without a diagnostic. */
export const MAX_FLAGGED_FILE_COUNT = 256;

/** Parses every artifact in `trees` and matches the observations to the records of `volume`. */
export async function collectArtifactTimestamps(
  volume: Volume,
  trees: readonly NamedTree[],
  options: ReadOptions = {},
): Promise<ArtifactTimestamps> {
  // An observation that occurs in several trees is attributed to the first, which is the live volume.
  const cachedTrees = trees.map(({ snapshot, tree }) => ({ snapshot, tree: cacheSuffixSearch(tree) }));
  const discoveredFiles = ARTIFACT_PARSERS.flatMap((parser) =>
    cachedTrees.flatMap(({ snapshot, tree }) =>
      parser.findFiles(tree).map((file) => ({ parser, snapshot, tree, file })),
    ),
  );
  const diagnostics = new ArtifactDiagnostics();
  for (const { tree } of cachedTrees.filter(({ snapshot }) => snapshot === null)) {
    for (const { source, findUnusedFiles } of ARTIFACT_PARSERS) {
      for (const { file, kind, reason } of findUnusedFiles?.(tree) ?? [])
        diagnostics.add(kind, source, file.path, `not used: ${reason}`);
    }
  }
  if (discoveredFiles.length === 0) return { ...EMPTY_ARTIFACT_TIMESTAMPS, diagnostics: diagnostics.toArray() };
  return (await import('./match.ts')).matchArtifacts(volume, discoveredFiles, diagnostics, options);
}

/** Returns `timestamps` plus the PE link times of the first `MAX_FLAGGED_FILE_COUNT` live files in `flagged`. */
export async function collectLinkTimes(
  timestamps: ArtifactTimestamps,
  trees: readonly NamedTree[],
  flagged: Iterable<FlaggedFile>,
  options: ReadOptions = {},
): Promise<ArtifactTimestamps> {
  const liveVolume = trees.find(({ snapshot }) => snapshot === null);
  const selectedFiles: FlaggedFile[] = [];
  for (const file of flagged) if (selectedFiles.push(file) === MAX_FLAGGED_FILE_COUNT) break;
  if (!liveVolume || selectedFiles.length === 0) return timestamps;
  return (await import('./pe/link-time.ts')).addLinkTimes(timestamps, liveVolume.tree, selectedFiles, options);
}
