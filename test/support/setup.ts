import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterAll } from 'vitest';

// Each test file gets its own temporary and configuration directories, so no test accesses the user's real key.
const tempDirectory = mkdtempSync(join(tmpdir(), 'unstomp-test-'));
process.env.UNSTOMP_TEST_SCRATCH = tempDirectory;
process.env.XDG_CONFIG_HOME = join(tempDirectory, 'config');
afterAll(() => rmSync(tempDirectory, { recursive: true, force: true }));

fc.configureGlobal({ seed: 1 });
