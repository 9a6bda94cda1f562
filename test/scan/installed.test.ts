import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, lstatSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseJsonLines } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, hasPrograms, ROOT } from '../support/environment.ts';

const KAPE_COLLECTION = getCorpusPath('kape-stomp/collection');
const env = { ...process.env, NODE_EXTRA_CA_CERTS: process.env.UNSTOMP_TEST_CA_CERTS };
const runCommand = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
const runNpm = (cwd, ...args) => runCommand(cwd, 'npm', ...args, '--prefer-offline', '--no-audit', '--no-fund');

const CONSUMER_SOURCE = `
import { Case, rowOf, scanImage, type Verdict } from 'unstomp';
const scan = await scanImage(await Case.open('case'), ${JSON.stringify(KAPE_COLLECTION)});
const verdict: Verdict = rowOf(scan.findings[0]).verdict;
// @ts-expect-error This would compile if an unresolved import had made the type \`any\`.
const invalidVerdict: Verdict = 'invalid';
console.log(verdict);`;

function expectWorkingCli(binPath) {
  const cwd = createTempDirectory();
  const runInstalled = (...args) => spawnSync(binPath, args, { cwd, encoding: 'utf8' });
  const [firstRow] = parseJsonLines(runInstalled('scan', KAPE_COLLECTION, '--format', 'jsonl').stdout);
  expect(firstRow).toMatchObject({ record: 51, verdict: 'confirmed' });
  expect(runInstalled('verify-db', 'unstomp-case').status).toBe(0);
  // These commands read assets: the demo key, and the report's script and stylesheet.
  expect([runInstalled('demo').status, runInstalled('report', 'unstomp-case').status]).toEqual([0, 0]);
}

describe.skipIf(!hasCorpus || !hasPrograms('git', 'npm'))('installation outside the checkout', () => {
  const packageSpecs = {};

  // Packing rebuilds dist/, which other tests are using, so it runs in a copy of the checkout.
  beforeAll(() => {
    const repository = createTempDirectory();
    const paths = runCommand(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0');
    for (const path of paths) {
      if (path && existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(repository, path));
    }
    const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid'];
    runCommand(repository, 'git', 'init', '-q');
    runCommand(repository, 'git', 'add', '.');
    runCommand(repository, 'git', ...identity, 'commit', '-qm', 'Copy');
    runNpm(repository, 'ci', '--ignore-scripts');
    packageSpecs.tarball = join(repository, runNpm(repository, 'pack', '--silent').trim().split('\n').at(-1));
    packageSpecs['git URL'] = `git+file://${repository}`;
  });

  describe.each(['tarball', 'git URL'])('from a %s', (specName) => {
    test('a local install provides the CLI, the library and its types', () => {
      const project = createTempDirectory();
      writeFileSync(join(project, 'package.json'), '{"type":"module"}');
      runNpm(project, 'install', packageSpecs[specName]);
      // Dependencies are bundled. Only the type declarations import zod.
      const packageNames = readdirSync(join(project, 'node_modules')).filter((name) => !name.startsWith('.'));
      expect(packageNames).toEqual(['unstomp', 'zod']);
      expectWorkingCli(join(project, 'node_modules/.bin/unstomp'));

      // Without --skipLibCheck, tsc also checks every import in the declaration files.
      writeFileSync(join(project, 'consumer.ts'), CONSUMER_SOURCE);
      const options = ['--strict', '--module', 'nodenext', '--types', 'node'];
      const typeRoots = ['--typeRoots', join(ROOT, 'node_modules/@types')];
      runCommand(project, join(ROOT, 'node_modules/.bin/tsc'), 'consumer.ts', ...options, ...typeRoots);
      expect(runCommand(project, process.execPath, 'consumer.js')).toBe('confirmed\n');
    });

    test('a global install provides the CLI', () => {
      const prefix = createTempDirectory();
      runNpm(createTempDirectory(), 'install', '--global', '--prefix', prefix, packageSpecs[specName]);
      // A symlink would point to npm's temporary clone.
      expect(lstatSync(join(prefix, 'lib/node_modules/unstomp')).isDirectory()).toBe(true);
      expectWorkingCli(join(prefix, 'bin/unstomp'));
    });
  });
});
