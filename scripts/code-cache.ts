import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { build } from 'esbuild';
import { useTemporaryDirectory } from '../src/core/temporary.ts';
import { SCRIPT_BUNDLE_OPTIONS } from './bundles.ts';

/** V8 compiles a function on its first call, so the cache contains the functions that these commands call. */
const WARM_UP_COMMANDS = [['demo'], ['scan', 'unstomp-demo/demo.raw', '--format', 'csv', '--out', 'rows.csv']];

/**
 * Writes V8 code caches to `distDirectory`. A failed warm-up command is ignored: it only makes startup slower.
 * @param nodeCommand The argv that starts the Node binary that will load the caches.
 */
export async function createCodeCache(distDirectory: string, nodeCommand: readonly string[]): Promise<void> {
  const [program, ...programArguments] = nodeCommand;
  const scriptPath = join(distDirectory, 'warm-up.cjs');
  await build({ ...SCRIPT_BUNDLE_OPTIONS, entryPoints: ['scripts/warm-up.ts'], outfile: scriptPath });
  await useTemporaryDirectory(async (cwd) => {
    // `scan` generates a default key, which must not be written to the user's configuration directory.
    const env = { ...process.env, XDG_CONFIG_HOME: '.', UNSTOMP_PASSPHRASE: undefined };
    for (const args of WARM_UP_COMMANDS)
      spawnSync(program, [...programArguments, relative(cwd, scriptPath), ...args], { cwd, env, stdio: 'ignore' });
  });
  rmSync(scriptPath);
}
