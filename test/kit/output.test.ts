import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { CLI, runUnstomp } from '../support/cli.ts';
import { createTempDirectory, DEMO_KEY, DEMO_PUBLIC_KEY_PATH } from '../support/environment.ts';

let cwd = '';
const IMAGE = 'unstomp-demo/demo.raw';
const SCAN_ARGUMENTS = ['scan', IMAGE, '--all', '--format', 'jsonl'];
const runCommand = (...args) => runUnstomp(args, { cwd });
const readText = (path) => readFileSync(join(cwd, path), 'utf8');
const runInShell = (script, ...args) =>
  spawnSync('bash', ['-c', script, 'bash', process.execPath, CLI, ...args], { cwd, encoding: 'utf8' });
const listDrafts = () => readdirSync(cwd).filter((name) => name.endsWith('.part'));
let expectedRows = '';

beforeAll(() => {
  cwd = createTempDirectory();
  runCommand('demo');
  expectedRows = runCommand(...SCAN_ARGUMENTS).stdout;
  cpSync(join(cwd, 'unstomp-case'), join(cwd, 'bad'), { recursive: true });
  writeFileSync(
    join(cwd, 'bad/ledger/leaves.jsonl'),
    readText('bad/ledger/leaves.jsonl').replace('"confirmed"', '"clean"'),
  );
  writeFileSync(join(cwd, 'bad.proof'), runCommand('prove', 'unstomp-case', '1').stdout);
});

describe('closed stdout and stderr pipes', () => {
  async function runWithClosedPipes(...args) {
    const child = spawn(process.execPath, [CLI, ...args], { cwd });
    child.stdout.destroy();
    child.stderr.destroy();
    return (await once(child, 'exit'))[0];
  }

  test.each([
    [2, 'verify-db', 'bad', '--format', 'json'],
    [0, 'verify-db', 'unstomp-case'],
    [2, 'verify-leaf', 'bad.proof', '--key', DEMO_PUBLIC_KEY_PATH],
    [2, 'investigate', IMAGE, '--case', 'investigated'],
    [2, ...SCAN_ARGUMENTS],
    [1, 'scan', 'missing'],
  ])('preserve exit status %i of %s', async (expectedStatus, ...args) => {
    expect(await runWithClosedPipes(...args)).toBe(expectedStatus);
  });

  test('do not interrupt signing', async () => {
    expect(await runWithClosedPipes('demo', '--case', 'closed-pipes')).toBe(0);
    expect(readText('closed-pipes/ledger/checkpoint')).toBe(readText('unstomp-demo/ledger/checkpoint'));
  });
});

test('a slow reader receives all output from a pipe that stderr shares', () => {
  const { stdout } = runInShell('"$@" 2>&1 | (sleep 0.3; cat)', ...SCAN_ARGUMENTS);
  expect(expectedRows.length).toBeGreaterThan(1 << 16);
  expect(stdout.slice(0, expectedRows.length)).toBe(expectedRows);
});

describe('a partial write', () => {
  test.each([[SCAN_ARGUMENTS], [['prove', 'unstomp-case', '1']], [['--help']]])('fails %j', (args) => {
    expect(runInShell('unset NODE_V8_COVERAGE; ulimit -f 1; "$@" >short', ...args)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('cannot write the output: file too large'),
    });
  });

  test.skipIf(!existsSync('/dev/full'))('reports a full disk after signing the case', () => {
    expect(runInShell('"$@" >/dev/full', 'demo', '--case', 'full')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('the disk is full'),
    });
    expect(readText('full/ledger/checkpoint')).toBe(readText('unstomp-demo/ledger/checkpoint'));
  });
});

describe('--out', () => {
  test.each([[SCAN_ARGUMENTS], [['prove', 'unstomp-case', '1']], [['verify-db', 'bad']]])(
    'receives the stdout of %j',
    (args) => {
      const { status, stdout } = runCommand(...args);
      expect(runCommand(...args, '--out', 'new/out.txt')).toMatchObject({ status, stdout: '' });
      expect(readText('new/out.txt')).toBe(stdout);
    },
  );

  test('replaces a UTF-16 file from a PowerShell redirection', () => {
    writeFileSync(join(cwd, 'utf16'), '\ufeffrows\r\n', 'utf16le');
    runCommand(...SCAN_ARGUMENTS, '--out', 'utf16');
    expect(readText('utf16')).toBe(expectedRows);
  });

  test('preserves an existing file when the run fails', () => {
    writeFileSync(join(cwd, 'earlier.jsonl'), 'earlier');
    expect(runCommand('scan', 'missing', '--out', 'earlier.jsonl').status).toBe(1);
    expect(
      runInShell('unset NODE_V8_COVERAGE; ulimit -f 1; "$@"', ...SCAN_ARGUMENTS, '--out', 'earlier.jsonl').status,
    ).toBe(1);
    symlinkSync('unmounted', join(cwd, 'dangling'));
    const partial = runCommand(
      'scan',
      IMAGE,
      'dangling',
      '--format',
      'jsonl',
      '--case',
      'partial',
      '--out',
      'earlier.jsonl',
    );
    expect(partial).toMatchObject({ status: 1, stderr: expect.stringContaining('earlier.incomplete-1.jsonl') });
    expect(readText('earlier.incomplete-1.jsonl')).toContain('"confirmed"');
    expect([readText('earlier.jsonl'), listDrafts()]).toEqual(['earlier', []]);
  });

  describe('is rejected before anything is written', () => {
    beforeAll(() => {
      mkdirSync(join(cwd, 'collection'));
      symlinkSync('collection', join(cwd, 'link'));
      cpSync(DEMO_KEY, join(cwd, 'secret'));
      cpSync(DEMO_PUBLIC_KEY_PATH, join(cwd, 'public'));
      runCommand('report', 'unstomp-case');
    });

    test.each([
      ['link/new/rows.csv', 'inside it'],
      ['fresh', 'is the case'],
      ['fresh/ledger/leaves.jsonl', 'inside a ledger'],
      ['unstomp-case/ledger/checkpoint', 'inside a ledger'],
      ['secret', 'holds a key'],
      ['public', 'holds a key'],
      ['new.key', 'like a key'],
      ['disk.E02', 'piece of a disk image'],
      [IMAGE, 'not text'],
      ['unstomp-report.html', 'may be a report'],
      ['bad', 'is a directory'],
    ])('%s', (outputPath, expectedMessage) => {
      const result = runCommand('scan', 'collection', '--case', 'fresh', '--out', outputPath);
      expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining(expectedMessage) });
      expect([existsSync(join(cwd, 'fresh')), readdirSync(join(cwd, 'collection'))]).toEqual([false, []]);
    });
  });
});

test('a command that takes one path takes a pattern with one match', () => {
  expect(runCommand('verify-db', 'unstomp-c*').status).toBe(0);
  expect(runCommand('verify-db', 'unstomp-*')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('takes one'),
  });
});
