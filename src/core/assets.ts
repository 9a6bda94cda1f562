import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const sea = process.getBuiltinModule('node:sea');
/** Relative to this module, which is bundled into dist/ but is run from src/core/ by tests and scripts. */
const DIST_DIRECTORY_URL = import.meta.url.endsWith('.ts') ? '../../dist/' : './';

/** True in the single executable, which embeds the build's assets. */
export const isSingleExecutable = sea.isSea();

/** Returns the path of the asset `name` in dist/. Not valid in the single executable. */
export function getAssetPath(name: string): string {
  return fileURLToPath(new URL(DIST_DIRECTORY_URL + name, import.meta.url));
}

export function readAssetBytes(name: string): Buffer {
  return isSingleExecutable ? Buffer.from(sea.getRawAsset(name) as ArrayBuffer) : readFileSync(getAssetPath(name));
}

export async function readAssetText(name: string): Promise<string> {
  return readAssetBytes(name).toString();
}
