import { existsSync, mkdtempSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const DEMO_KEY = join(ROOT, 'keys/demo.key');
export const DEMO_PUBLIC_KEY_PATH = join(ROOT, 'keys/demo.pub');

/** Tests skip when the corpus or an external program is missing. CI provides all of them, and fails on a skip. */
export const hasCorpus = Boolean(process.env.UNSTOMP_CORPUS);

export function getCorpusPath(...segments) {
  return join(process.env.UNSTOMP_CORPUS ?? '', ...segments);
}

export function findProgram(name) {
  const directories = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin'];
  return directories.map((directory) => join(directory, name)).find((path) => existsSync(path));
}

export function hasPrograms(...names) {
  return names.every(findProgram);
}

/** Creates an empty directory, which is deleted after the test file finishes. */
export function createTempDirectory() {
  return mkdtempSync(join(process.env.UNSTOMP_TEST_SCRATCH, 'work-'));
}

/** The size of a seeded sample: `quick` by default, `full` if `UNSTOMP_FULL` is set, as in CI, and `thorough` if `UNSTOMP_THOROUGH` is. */
export function selectSampleSize({ quick, full, thorough }) {
  if (process.env.UNSTOMP_THOROUGH) return thorough;
  return process.env.UNSTOMP_FULL ? full : quick;
}
