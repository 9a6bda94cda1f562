import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { createTempDirectory, ROOT } from './environment.ts';

export const CLI = join(ROOT, 'dist/unstomp.js');

/** Runs the built CLI in a child process. `options.cwd` defaults to a new empty directory. */
export function runUnstomp(args, options = {}) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [CLI, ...args], {
    cwd: createTempDirectory(),
    encoding: 'utf8',
    maxBuffer: 1 << 30,
    ...options,
  });
  return { status, stdout, stderr };
}

export function parseJsonLines(text) {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

export function scanRows(...args) {
  const result = runUnstomp(['scan', ...args, '--format', 'jsonl']);
  return { ...result, rows: parseJsonLines(result.stdout) };
}
