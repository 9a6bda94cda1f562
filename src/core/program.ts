import { createRequire } from 'node:module';
import { Script } from 'node:vm';
import { getAssetPath, isSingleExecutable, readAssetBytes } from './assets.ts';

/**
 * The name of a bundle. `command-line` has every command and dependency. `scan` is far smaller, for a fast start when
 * it is run once for each host.
 */
export type Program = 'scan' | 'command-line';

export function selectProgram(): Program {
  return process.argv[2] === 'scan' ? 'scan' : 'command-line';
}

/**
 * Returns the asset name of the V8 code cache of `program`. A cache is valid only for the Node build that created it,
 * and any other build compiles the source.
 */
export function getCodeCacheName(program: Program): string {
  return `${program}.${process.platform}-${process.arch}-${process.versions.v8}.cache`;
}

/** Runs `program`, and returns its `Script`, from which a code cache can be created. */
export function launchProgram(program: Program): Script {
  const filename = isSingleExecutable ? process.execPath : getAssetPath(`${program}.cjs`);
  const script = new Script(readAssetBytes(`${program}.cjs`).toString(), {
    filename,
    cachedData: readCodeCache(program),
  });
  script.runInThisContext()(createRequire(filename), filename);
  return script;
}

function readCodeCache(program: Program): Buffer | undefined {
  try {
    return readAssetBytes(getCodeCacheName(program));
  } catch {
    return undefined;
  }
}
