import { chmodSync, copyFileSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isPathMissing } from '../../src/core/paths.ts';
import { buildCase, createStompRecipe, writeImage } from '../../synthetic-case/index.ts';
import { readLeafBodies } from '../mcp/session.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory } from '../support/environment.ts';

const image = writeImage(buildCase(createStompRecipe(['a.exe'])), join(createTempDirectory(), 'disk.raw'));

/** Runs as a new user, and asserts exit status 1, no echo of the word "secret", and no key, case or output file. */
function expectRejection(args, expectedMessage) {
  const cwd = createTempDirectory();
  const env = { ...process.env, XDG_CONFIG_HOME: join(cwd, 'config') };
  const { status, stdout, stderr } = runUnstomp(
    args.map((arg) => (arg === 'IMAGE' ? image : arg)),
    { cwd, env },
  );
  expect({ status, stdout, files: readdirSync(cwd) }).toEqual({ status: 1, stdout: '', files: [] });
  expect(stderr.trimEnd().split('\n')).toEqual([expect.stringContaining(expectedMessage)]);
  expect(stderr).not.toContain('secret');
}

describe('option parsing', () => {
  test.each([
    [['note', 'case', '--no-examiner'], 'unknown option --no-examiner'],
    [['scan', 'IMAGE', '--no-case'], 'unknown option --no-case'],
    [['verify-db', 'case', '--no-key'], 'unknown option --no-key'],
    [['licences', '--no-out'], 'unknown option --no-out'],
    [['scan', 'IMAGE', '--examiner.x=secret'], 'unknown option --examiner.x'],
    [['mcp', '--evidence-root', '.', '--case.x', 'y'], 'unknown option --case.x'],
    [['keygen', 'k', '--passphrase=secret'], '--passphrase takes no value'],
    [['keygen', 'k', '--passphrase', 'secret'], '--passphrase takes no value'],
    [['keygen', '--passphrase', 'secret'], '--passphrase takes no value'],
    [['--passphrase=secret', 'keygen', 'k'], '--passphrase takes no value'],
    [['keygen', 'k', '--passphrase='], '--passphrase takes no value'],
    [['keygen', 'k', '--no-passphrase=secret'], '--no-passphrase takes no value'],
    [['keygen', 'k', '--lock', 'secret'], '--lock takes no value'],
    [['keygen', 'k', '-psecret'], 'unknown option -p'],
    [['scan', 'IMAGE', '--all=1'], '--all takes no value'],
    [['explain', 'IMAGE', '5', '--password', 'my', 'secret'], 'quote a --password'],
    [['scan', 'IMAGE', '--workers', '0x2'], '--workers takes a whole number'],
    [['scan', 'IMAGE', '--workers', '1', '--workers', '1'], 'give --workers only once'],
    [['episodes', 'IMAGE', '--format'], '--format requires a value'],
    [['scan', 'IMAGE', '--case='], '--case must not be empty'],
    [['scan', 'IMAGE', '--usn', ''], '--usn must not be empty'],
    [['investigate', 'IMAGE', '--examiner', ' '], '--examiner must not be empty'],
    [['report', 'case', '--out', ''], '--out must not be empty'],
    [['note', 'case', '1', '--group='], '--group must not be empty'],
    [['keygen', ''], 'argument 1 of keygen must not be empty'],
    [['scan', 'IMAGE', ''], 'argument 2 of scan must not be empty'],
    [['keygen', 'k', '--name', 'other'], 'unknown option --name'],
    [['scan', 'IMAGE', '-'], '"-" is not a supported argument'],
    [['scan', 'IMAGE', '--', 'secret'], '"--" is not a supported argument'],
  ])('rejects %j', expectRejection);

  test('preserves strings that look like numbers', () => {
    const cwd = createTempDirectory();
    copyFileSync(image, join(cwd, '1.10'));
    const args = ['scan', '1.10', '--case', '1e3', '--examiner', '007', '--case-number=0x10', '--workers', '1'];
    expect(runUnstomp(args, { cwd }).status).toBe(2);
    const bodies = readLeafBodies(join(cwd, '1e3'));
    expect([bodies[0].evidence, bodies.at(-1)]).toEqual([
      '1.10',
      { kind: 'exhibit', examiner: '007', caseNumber: '0x10' },
    ]);
  });

  test.each([
    [['--all'], true],
    [['--all=true'], true],
    [['--all', 'true'], true],
    [['--all=false'], false],
    [['--no-all'], false],
  ])('accepts %j before a positional', (flag, expected) => {
    const { status, stdout } = runUnstomp(['scan', ...flag, image, '--format', 'jsonl']);
    expect([status, stdout.includes('"verdict":"clean"')]).toEqual([2, expected]);
  });
});

describe('evidence paths', () => {
  test.each([
    [['scan', 'IMAGE', '--password', 'my', 'secret'], 'evidence path 2 of 2 does not exist'],
    [['scan', 'IMAGE', 'typo', '--out', 'new/rows.txt'], 'typo does not exist'],
    [['scan', 'IMAGE', join(image, 'child')], 'child does not exist'],
    [['scan', 'IMAGE', '--usn', 'typo'], '--usn typo does not exist'],
    [['investigate', 'IMAGE', '--logfile', 'typo'], '--logfile typo does not exist'],
    [['explain', 'IMAGE', '5', '--case', 'case', '--boot', 'typo'], '--boot typo does not exist'],
    [['explain', 'typo', '5', '--case', 'case'], 'typo does not exist'],
    [['investigate', 'typo'], 'typo does not exist'],
    [['episodes', 'typo', '--out', 'new/rows.txt'], 'typo does not exist'],
    [['timeline', 'typo', '--out', 'new/rows.txt'], 'typo does not exist'],
    [['verify-db', 'case', '--evidence', 'typo'], 'typo does not exist'],
  ])('rejects %j', expectRejection);

  test.each(['\\\\.\\C:', '\\\\.\\PhysicalDrive0', '\\\\?\\GLOBALROOT\\Device\\HarddiskVolumeShadowCopy1'])(
    'the device path %s is not missing',
    (path) => expect(isPathMissing(path)).toBe(false),
  );

  test('a sweep signs dangling symlinks and inaccessible paths as unread', () => {
    const cwd = createTempDirectory();
    symlinkSync('unmounted', join(cwd, 'dangling'));
    mkdirSync(join(cwd, 'denied/host'), { recursive: true });
    chmodSync(join(cwd, 'denied'), 0);
    onTestFinished(() => chmodSync(join(cwd, 'denied'), 0o700));
    expect(runUnstomp(['scan', image, 'dangling', 'dangling/triage', 'denied/host'], { cwd }).status).toBe(1);
    const unreadScans = readLeafBodies(join(cwd, 'unstomp-case')).filter(
      ({ kind, volumes }) => kind === 'scan-open' && volumes.length === 0,
    );
    expect(unreadScans.map(({ evidence }) => evidence)).toEqual(['dangling', 'triage', 'host']);
  });
});
