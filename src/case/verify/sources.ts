// Set operations on the sources of a volume, as signed by a scan and as found in the evidence.
import type { Diagnostic, SourceSelection } from '../../ntfs/volume/volume.ts';
import { isGapNote } from '../inventory.ts';
import type { Coverage } from '../schema/bodies.ts';

/**
 * Maps a key that includes each source's hash to its name. Omits $Boot, which holds no timestamp, and of which an image
 * gives one sector and a collection the whole file.
 */
export function indexSources({ artifacts, witnesses = [] }: Coverage): Map<string, string> {
  return new Map([
    ...artifacts.flatMap(({ name, from, sha256 }) =>
      name === '$Boot' ? [] : [[`${name} ${from} ${sha256}`, name] as const],
    ),
    ...witnesses.map(({ path, sha256 }) => [`${path.toUpperCase()} ${sha256}`, path] as const),
  ]);
}

/** Returns a key that is equal for volumes with the same sources. */
export function getSourcesKey(coverage: Coverage): string {
  return [...indexSources(coverage).keys()].sort().join('\n');
}

/** Lists the names of the sources of `coverage` that `other` lacks, or has with a different hash. */
export function subtractSources(coverage: Coverage, other: Coverage): string[] {
  const otherSources = indexSources(other);
  return [...indexSources(coverage)].flatMap(([key, name]) => (otherSources.has(key) ? [] : name));
}

/** Lists the sources of `actual` that `signed` did not read, including those that were too damaged to hash. */
export function listUnreadSources(signed: Coverage, actual: Coverage): string[] {
  const selection = createSelection(signed);
  const unhashed = actual.notes.filter(
    (diagnostic) =>
      isGapNote(diagnostic) && diagnostic.source !== 'evidence' && !selection.hasSource(diagnostic.source),
  );
  return [...new Set([...subtractSources(actual, signed), ...unhashed.map(({ source }) => source)])];
}

/** Selects the sources that a scan lists, and those that it attempted to read according to `notes`. */
export function createSelection({ artifacts, witnesses = [], notes }: Coverage): SourceSelection {
  const attempted = notes.filter(({ kind }) => kind !== 'missing');
  const names = new Set([
    ...artifacts.map(({ name }) => name),
    ...[...attempted, ...witnesses].map(({ source }) => source),
  ]);
  if ([...names].some((name) => name.startsWith('vss'))) names.add('shadow copies');
  const paths = new Set(witnesses.map(({ path }) => path.toUpperCase()));
  return {
    hasSource: (name) => names.has(name),
    hasFile: (path) => paths.has(path.toUpperCase()) || attempted.some(({ text }) => text.includes(path)),
  };
}

/** Returns whether a diagnostic describes the container or a skipped file, rather than a source of the volume. */
export function isContainerNote({ kind, source }: Diagnostic): boolean {
  return source === 'evidence' || kind === 'skipped';
}
