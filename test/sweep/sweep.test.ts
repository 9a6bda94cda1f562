import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, cpSync, existsSync, readFileSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { parse } from 'csv-parse/sync';
import { beforeAll, describe, expect, test } from 'vitest';
import { Case } from '../../src/case/case.ts';
import { nameHosts } from '../../src/case/scan/hosts.ts';
import { scanImage } from '../../src/case/scan/scan-image.ts';
import { extractEmbeddedLedgers } from '../../src/case/verify/embedded-ledgers.ts';
import { VERDICTS } from '../../src/engine/rules/judgement.ts';
import { buildCase, createMixtureRecipe, writeCollection } from '../../synthetic-case/index.ts';
import { expireLocks } from '../ledger/cases.ts';
import { CLI, parseJsonLines, runUnstomp, scanRows } from '../support/cli.ts';
import { createTempDirectory, hasPrograms, ROOT } from '../support/environment.ts';

const rootDirectory = createTempDirectory();
const hostNames = Array.from({ length: 10 }, (_, index) => `ws${index}/collection`);
const hostPaths = hostNames.map((name) => join(rootDirectory, 'hosts', name));
const UNREADABLE_HOST_INDEXES = [4, 7, 9];
const readLedgerFiles = (caseDirectory) =>
  ['leaves.jsonl', 'checkpoint'].map((name) => readFileSync(join(caseDirectory, 'ledger', name), 'utf8'));
const readScanOpenBodies = (caseDirectory) =>
  parseJsonLines(readLedgerFiles(caseDirectory)[0]).flatMap(({ body }) => (body.kind === 'scan-open' ? body : []));
const createCasePath = () => join(createTempDirectory(), 'case');

beforeAll(() => {
  const files = hostPaths.map((hostPath, seed) => writeCollection(buildCase(createMixtureRecipe(seed)), hostPath));
  rmSync(files[7].mft);
  truncateSync(files[4].mft, 20_000);
  rmSync(hostPaths[9], { recursive: true });
  symlinkSync('unmounted', hostPaths[9]);
});

describe('ten collections, three of them unreadable', () => {
  const caseDirectory = createCasePath();
  let result: ReturnType<typeof scanRows>;
  beforeAll(() => {
    result = scanRows(...hostPaths, '--case', caseDirectory, '--workers', '2');
  });

  test('seven are scanned, and three are reported as unread', () => {
    expect(result.status).toBe(1);
    expect(result.stderr).toContain('7 of 10 hosts read');
    expect([...result.stderr.matchAll(/NOT READ +(\S+):/g)].map(([, name]) => name)).toEqual(
      UNREADABLE_HOST_INDEXES.map((index) => hostNames[index]),
    );
    expect(result.stderr).toMatch(/same way +\S+: \d+ files on \d+ hosts/);
    expect(result.stderr.split('\n\n')[0].match(/^ws\d+\/collection: .* clean \(\$J .*\)$/gm)).toHaveLength(7);
  });

  test('the case records every host in order, with no local path, and verifies', () => {
    expect(readScanOpenBodies(caseDirectory).map(({ evidence, volumes }) => [evidence, volumes.length])).toEqual(
      hostNames.map((name, index) => [name, UNREADABLE_HOST_INDEXES.includes(index) ? 0 : 1]),
    );
    expect(readLedgerFiles(caseDirectory)[0]).not.toContain(rootDirectory);
    expect(runUnstomp(['verify-db', caseDirectory]).status).toBe(0);
  });

  test('findings are sorted by severity, and match those of a single-host scan', () => {
    const ranks = result.rows.map(({ verdict }) => VERDICTS.indexOf(verdict));
    expect(ranks).not.toContain(-1);
    expect(ranks).toEqual(ranks.toSorted());
    const omitCaseFields = ({ leaf: _leaf, evidence: _evidence, ...row }) => row;
    const singleHostRows = scanRows(hostPaths[3]).rows;
    expect(singleHostRows.length).toBeGreaterThan(0);
    expect(result.rows.filter(({ evidence }) => evidence === hostNames[3]).map(omitCaseFields)).toEqual(
      singleHostRows.map(omitCaseFields),
    );
  });

  test('one worker gives the same ledger and rows', () => {
    const otherCaseDirectory = createCasePath();
    expect(scanRows(...hostPaths, '--case', otherCaseDirectory, '--workers', '1').stdout).toBe(result.stdout);
    expect(readLedgerFiles(otherCaseDirectory)).toEqual(readLedgerFiles(caseDirectory));
  });

  test('a killed sweep resumes and produces the same ledger', async () => {
    const otherCaseDirectory = createCasePath();
    const child = spawn(process.execPath, [CLI, 'scan', ...hostPaths, '--case', otherCaseDirectory, '--workers', '1'], {
      stdio: 'ignore',
    });
    const childClosed = once(child, 'close');
    const checkpoint = join(otherCaseDirectory, 'ledger/checkpoint');
    while (!existsSync(checkpoint) || readFileSync(checkpoint, 'utf8').includes('\n0\n')) await setTimeout(5);
    child.kill('SIGKILL');
    await childClosed;
    expireLocks(otherCaseDirectory);
    expect(scanRows(...hostPaths, '--case', otherCaseDirectory).stderr).toMatch(
      /resumed +\d+ hosts? already in the case/,
    );
    expect(readLedgerFiles(otherCaseDirectory)).toEqual(readLedgerFiles(caseDirectory));
  });

  test('a closed pipe does not truncate the ledger', async () => {
    const otherCaseDirectory = createCasePath();
    const child = spawn(process.execPath, [
      CLI,
      'scan',
      ...hostPaths,
      '--case',
      otherCaseDirectory,
      '--all',
      '--format',
      'mftecmd',
    ]);
    child.stdout.destroy();
    child.stderr.resume();
    expect(await once(child, 'close')).toEqual([1, null]);
    expect(readLedgerFiles(otherCaseDirectory)).toEqual(readLedgerFiles(caseDirectory));
  });
});

test.each(['csv', 'mftecmd'])('%s has one header row, and every row of each host', (format) => {
  const scanCsvRows = (...paths) =>
    parse(runUnstomp(['scan', ...paths, '--all', '--format', format]).stdout, { bom: true, columns: true });
  const omitCaseFields = ({ Leaf: _leaf, Evidence: _evidence, ...row }) => row;
  const sweepRows = scanCsvRows(hostPaths[0], hostPaths[7], hostPaths[1]);
  expect([...new Set(sweepRows.map(({ Evidence }) => Evidence))].sort()).toEqual([hostNames[0], hostNames[1]]);
  for (const index of [0, 1]) {
    expect(sweepRows.filter(({ Evidence }) => Evidence === hostNames[index]).map(omitCaseFields)).toEqual(
      scanCsvRows(hostPaths[index]).map(omitCaseFields),
    );
  }
});

test('evidence that was signed under a shorter name is not signed again', () => {
  const caseDirectory = createCasePath();
  runUnstomp(['scan', hostPaths[0], '--case', caseDirectory]);
  runUnstomp(['scan', hostPaths[0], hostPaths[1], '--case', caseDirectory]);
  expect(readScanOpenBodies(caseDirectory).map(({ evidence }) => evidence)).toEqual(['collection', hostNames[1]]);
});

test('a symlink to a host and a copy of it count as that one host, and form no cross-host pattern', () => {
  const copyPath = join(createTempDirectory(), 'copy');
  const symlinkPath = join(createTempDirectory(), 'alias');
  const caseDirectory = createCasePath();
  cpSync(hostPaths[0], copyPath, { recursive: true });
  symlinkSync(hostPaths[0], symlinkPath);
  const { stdout, stderr, status } = runUnstomp(['scan', hostPaths[0], symlinkPath, copyPath, '--case', caseDirectory]);
  expect([status, readScanOpenBodies(caseDirectory).map(({ evidence }) => evidence)]).toEqual([
    2,
    ['collection', 'copy'],
  ]);
  expect(stderr).toContain(`${symlinkPath} was given more than once`);
  expect(stdout).toMatch(/identical +collection and copy hold the same bytes/);
  expect(stdout).toContain('1 of 1 host read');
  expect(stdout).not.toMatch(/same time|same way/);
});

test('a directory of hosts is swept, and the case verifies against that directory', async () => {
  const hostsDirectory = createTempDirectory();
  const caseDirectory = createCasePath();
  for (const index of [0, 1, 2]) cpSync(hostPaths[index], join(hostsDirectory, `ws${index}`), { recursive: true });
  expect(runUnstomp(['scan', hostsDirectory, '--case', caseDirectory]).stdout).toContain('3 of 3 hosts read');
  expect(runUnstomp(['verify-db', caseDirectory, '--evidence', hostsDirectory]).stdout).toMatch(/^Verified\.\n/);
  await expect(scanImage(await Case.open(caseDirectory), hostsDirectory)).rejects.toMatchObject({
    code: 'several-hosts',
  });
});

test('hosts get the shortest unique names', () => {
  const paths = ['/c/a/out/C.vhdx', '/c/b/out/C.vhdx', '/c/b/D.vhdx', '/x/disk', '/y/x/disk'];
  expect(nameHosts(paths).hosts.map(({ name }) => name)).toEqual([
    'a/out/C.vhdx',
    'b/out/C.vhdx',
    'D.vhdx',
    'x/disk',
    'y/x/disk',
  ]);
});

test.each([
  ['a nonexistent path', [join(rootDirectory, 'missing')], /does not exist/],
  ['--usn with several hosts', [hostPaths[0], hostPaths[1], '--usn', CLI], /--usn goes with one evidence item/],
  ['--name with several hosts', [hostPaths[0], hostPaths[1], '--name', 'x'], /--name goes with one evidence item/],
  ['--workers 0', [hostPaths[0], hostPaths[1], '--workers', '0'], /--workers takes a whole number/],
])('%s prints one error line, and creates no case', (_, args, expectedMessage) => {
  const caseDirectory = createCasePath();
  const { status, stdout, stderr } = runUnstomp(['scan', ...args, '--case', caseDirectory, '--format', 'csv']);
  expect([status, stdout, stderr.trimEnd().split('\n'), existsSync(caseDirectory)]).toEqual([
    1,
    '',
    [expect.stringMatching(expectedMessage)],
    false,
  ]);
});

test.skipIf(!hasPrograms('parallel'))('the GNU Parallel recipe in the docs makes one report of many cases', () => {
  const [, recipe] = /```sh\n(unstomp keygen sweep\n[^`]+)```/.exec(readFileSync(join(ROOT, 'docs/sweeps.md'), 'utf8'));
  const cwd = createTempDirectory();
  for (const index of [0, 1, 7]) cpSync(hostPaths[index], join(cwd, 'hosts', `host ${index}`), { recursive: true });
  writeFileSync(join(cwd, 'unstomp'), `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`);
  chmodSync(join(cwd, 'unstomp'), 0o755);
  // `:` is GNU Parallel's name for this machine, which it uses without ssh.
  writeFileSync(join(cwd, 'machines'), ':\n');
  const env = { ...process.env, HOME: cwd, PATH: `${cwd}${delimiter}${process.env.PATH}` };
  const { stdout } = spawnSync('bash', ['-c', recipe], { cwd, env, encoding: 'utf8' });
  const ledgers = JSON.parse(extractEmbeddedLedgers(readFileSync(join(cwd, 'report.html'), 'utf8')));
  expect(ledgers.map(({ lines }) => JSON.parse(lines[0]).body.evidence).sort()).toEqual(['host 0', 'host 1', 'host 7']);
  expect(stdout.trimEnd().split('\n').at(-1)).toMatch(/\t1\t0\t.*host 7/);
});
