import { resolve, sep } from 'node:path';
import { resolveRealPath } from '../../core/paths.ts';
import type { DirectoryInventory } from '../../evidence/inventory.ts';
import { listEvidenceItems } from '../../evidence/inventory.ts';

/** One evidence item in a sweep. */
export interface Host {
  readonly path: string;
  /** The shortest suffix of `path` that is unique in the sweep, such as `ws01/collection`. */
  readonly name: string;
}

/** Returns `paths`, with each directory of several evidence items replaced by those items. */
export async function listEvidencePaths(paths: readonly string[]): Promise<string[]> {
  return (await discoverEvidence(paths)).itemPaths;
}

export async function discoverEvidence(paths: readonly string[]): Promise<DirectoryInventory> {
  const inventories: DirectoryInventory[] = [];
  for (const path of paths) inventories.push(await listEvidenceItems(path));
  return {
    itemPaths: inventories.flatMap(({ itemPaths }) => itemPaths),
    nonEvidence: inventories.flatMap(({ nonEvidence }) => nonEvidence),
  };
}

/** Names each evidence item. A path that resolves to the same file as an earlier one goes into `repeats`. */
export function nameHosts(paths: readonly string[]): { hosts: Host[]; repeats: string[] } {
  const firstPaths = new Map<string, string>();
  const repeats: string[] = [];
  for (const path of paths) {
    const real = resolveRealPath(path);
    if (firstPaths.has(real)) repeats.push(path);
    else firstPaths.set(real, path);
  }
  const countsByName = new Map<string, number>();
  for (const name of [...firstPaths.values()].flatMap(listCandidateNames))
    countsByName.set(name, (countsByName.get(name) ?? 0) + 1);
  const hosts = [...firstPaths.values()].map((path) => {
    const names = listCandidateNames(path);
    return { path, name: names.find((name) => countsByName.get(name) === 1) ?? names[names.length - 1] };
  });
  return { hosts, repeats };
}

/** Every name that a sweep could give this path, shortest first. None is an absolute path. */
export function listCandidateNames(path: string): string[] {
  const segments = resolve(path)
    .replace(/^(\w):/, '$1')
    .split(sep)
    .filter(Boolean);
  return segments.length === 0 ? ['root'] : segments.map((_, last) => segments.slice(-1 - last).join('/'));
}
