import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parseJsonLines } from '../support/cli.ts';
import { ROOT, selectSampleSize } from '../support/environment.ts';
import { TARGETS } from './targets.ts';

const INPUT_COUNT = selectSampleSize({ quick: 3, full: 15, thorough: 200 });
let child: ReturnType<typeof spawnSync>;

// The fuzzer runs in a child process, so that a hang or a runaway allocation can be stopped.
beforeAll(() => {
  const args = ['--max-old-space-size=512', join(ROOT, 'test/fuzz/main.ts'), `${INPUT_COUNT}`];
  child = spawnSync(process.execPath, args, { cwd: ROOT, encoding: 'utf8', timeout: 280_000 });
});

for (const [target, [isAvailable]] of Object.entries(TARGETS)) {
  test.skipIf(!isAvailable)(`mutated ${target}: no crash, hang, silent change or false confirmation`, () => {
    const result = parseJsonLines(child.stdout).find((line) => line.target === target);
    expect(result, `${child.stderr}`).toMatchObject({ inputs: INPUT_COUNT, faults: [] });
    // One checksum covers all of a gzip or xz file, so almost every mutation is rejected.
    if (!['gzip', 'xz'].includes(target)) expect(result.scanned).toBeGreaterThan(0);
  });
}
