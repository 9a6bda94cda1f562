import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const SHARED_DIRECTORY = process.env.UNSTOMP_SHARED ?? fileURLToPath(new URL('../../shared', import.meta.url));
const INPUT_DIRECTORY = process.env.UNSTOMP_BENCH_INPUTS ?? join(tmpdir(), 'unstomp-bench-inputs');

/** Returns the path of the cached input `name`. On first use, calls `create` to write it to a temporary path. */
export function ensureInput(name: string, create: (path: string) => void): string {
  const path = join(INPUT_DIRECTORY, name);
  if (existsSync(path)) return path;
  console.error(`creating ${name}`);
  mkdirSync(INPUT_DIRECTORY, { recursive: true });
  rmSync(`${path}.part`, { recursive: true, force: true });
  create(`${path}.part`);
  renameSync(`${path}.part`, path);
  return path;
}

/** Returns the path of a raw volume written by ntfs-3g. */
export function ensureVolume(fileCount: number, usnRecordCount = fileCount): string {
  const tool = join(SHARED_DIRECTORY, 'tools/make-volume.sh');
  return ensureInput(`volume-${fileCount}-${usnRecordCount}.raw`, (path) =>
    execFileSync(tool, [path, `${fileCount}`, `${usnRecordCount}`]),
  );
}

export function getCorpusPath(path: string): string {
  const unpack = (directory: string) => execFileSync(join(SHARED_DIRECTORY, 'corpus/unpack'), [directory]);
  return join(process.env.UNSTOMP_CORPUS ?? ensureInput('corpus', unpack), path);
}
