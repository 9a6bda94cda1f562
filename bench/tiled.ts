import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ensureInput, getCorpusPath, SHARED_DIRECTORY } from './inputs.ts';
import { type Timing, timeProcess } from './measure.ts';

const TILE_COUNT = 20;

/** Returns a directory with a real volume's $MFT and $J, repeated to over a million records. */
export function ensureTiledVolume(name: 'win7-benign' | 'xp-intrusion'): string {
  const [mft, journal] = [getCorpusPath(`${name}/$MFT`), getCorpusPath(`${name}/$J`)];
  return ensureInput(`${name}-tiled-${TILE_COUNT}`, (path) =>
    execFileSync('python3', [
      join(SHARED_DIRECTORY, 'tools/tile-volume.py'),
      mft,
      `${TILE_COUNT}`,
      path,
      ...[journal].filter(existsSync),
    ]),
  );
}

/** Times SHA-256 of the files in `directory`: the baseline for a signed scan. */
export function timeHash(directory: string): Timing {
  return timeProcess('openssl', ['dgst', '-sha256', ...readdirSync(directory).map((name) => join(directory, name))]);
}
