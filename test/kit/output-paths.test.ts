import {
  chmodSync,
  closeSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { openDraft } from '../../src/core/files.ts';
import { encryptKey } from '../../src/ledger/private-key.ts';
import { buildCase, createStompRecipe, writeCollection } from '../../synthetic-case/index.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory, DEMO_KEY } from '../support/environment.ts';

const cwd = createTempDirectory();
const runCommand = (args, env = {}) => runUnstomp(args, { cwd, env: { ...process.env, ...env } });
const getMode = (path) => statSync(join(cwd, path)).mode & 0o777;
const listExternalFiles = () => readdirSync(join(cwd, 'external'), { recursive: true }).sort();

beforeAll(() => {
  const volume = buildCase(createStompRecipe(['a.exe']));
  writeCollection(volume, join(cwd, 'hosts/ws01'));
  writeCollection(volume, join(cwd, 'external/ws03'));
  for (const name of ['logs', 'nested']) mkdirSync(join(cwd, 'external', name));
  mkdirSync(join(cwd, 'hosts/ws01/extra/deep'), { recursive: true });
  symlinkSync('../external/ws03', join(cwd, 'hosts/ws03'));
  symlinkSync('../external/unmounted', join(cwd, 'hosts/ws04'));
  symlinkSync(join(cwd, 'external/logs'), join(cwd, 'hosts/ws01/extra/deep/logs'));
  symlinkSync('../nested', join(cwd, 'external/logs/nested'));
  symlinkSync('cycle', join(cwd, 'hosts/ws01/extra/cycle'));
  symlinkSync('..', join(cwd, 'hosts/ws01/extra/deep/parent'));
  runCommand(['scan', 'external/ws03', '--case', 'case']);
});

describe('a passphrase-locked key', () => {
  const lockedKey = `${encryptKey(readFileSync(DEMO_KEY, 'utf8').trim(), 'passphrase')}\n`;

  test.each([
    [['scan', 'external/ws03', '--out'], 'holds a key'],
    [['prove', 'case', '1', '--out'], 'holds a key'],
    [['report', 'case', '--out'], 'is not a report'],
    [['stamp', 'case', '--request'], 'already exists'],
  ])('is not replaced by %j', (args, expectedMessage) => {
    writeFileSync(join(cwd, 'backup'), lockedKey);
    expect(runCommand([...args, 'backup'])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(expectedMessage),
    });
    expect(readFileSync(join(cwd, 'backup'), 'utf8')).toBe(lockedKey);
  });
});

test.each([
  [['report', 'case', '--out', 'new.key'], 'is named like a key'],
  [['stamp', 'case', '--request', 'new.pub'], 'is named like a key'],
  [['stamp', 'case', '--request', 'case/ledger/request'], 'is inside a ledger'],
  [['stamp', 'case', '--request', 'same.tsq', '--out', 'same.tsq'], 'is the --request file'],
])('%j is rejected', (args, expectedMessage) => {
  expect(runCommand(args)).toMatchObject({ status: 1, stderr: expect.stringContaining(expectedMessage) });
  expect(existsSync(join(cwd, args.at(-1)))).toBe(false);
});

describe('the destination of a symlink in the evidence', () => {
  function expectRejection(args, env, expectedMessage) {
    const expectedFiles = listExternalFiles();
    expect(runCommand(args, env)).toMatchObject({ status: 1, stderr: expect.stringMatching(expectedMessage) });
    expect(listExternalFiles()).toEqual(expectedFiles);
  }

  test.each(['ws03', 'logs', 'nested', 'unmounted'])('external/%s gets no output, case or key', (name) => {
    const directory = join(cwd, 'external', name);
    expectRejection(['scan', 'hosts', '--out', join(directory, 'x.csv')], {}, /is the evidence, or inside it/);
    expectRejection(['scan', 'hosts', '--case', join(directory, 'case')], {}, /the case .* inside the evidence/);
    expectRejection(['scan', 'hosts'], { XDG_CONFIG_HOME: directory }, /your key .* inside the evidence/);
  });

  test.each([
    [['timeline', 'hosts/ws01', '--out']],
    [['explain', 'hosts/ws01', '5', '--case']],
    [['investigate', 'hosts/ws01', '--case']],
    [['mcp', '--evidence-root', 'hosts', '--case']],
  ])('is rejected by %j', (args) => {
    expectRejection([...args, 'external/logs/new'], {}, /inside (it|the evidence)/);
  });

  test('does not include its siblings', () => {
    expect(runCommand(['timeline', 'hosts/ws03', '--out', 'external/ws03.txt']).status).toBe(0);
    expect(runCommand(['scan', 'hosts/ws01', '--case', 'external/logs-case']).stderr).toContain('external/logs-case');
    expect(existsSync(join(cwd, 'external/logs-case/ledger/checkpoint'))).toBe(true);
  });
});

describe.each([0o600, 0o664])('an existing file with mode %i', (mode) => {
  function createFile(name) {
    const path = `${mode}-${name}`;
    writeFileSync(join(cwd, path), '');
    chmodSync(join(cwd, path), mode);
    return path;
  }

  test.each(['verify-db', 'report'])('keeps it when %s replaces the file', (commandName) => {
    const path = createFile(commandName);
    expect(runCommand([commandName, 'case', '--out', path]).status).toBe(0);
    expect([getMode(path), statSync(join(cwd, path)).size > 0]).toEqual([mode, true]);
  });

  test('gives it to the .incomplete-N file', () => {
    const path = createFile('rows');
    expect(runCommand(['scan', 'hosts/ws03', 'hosts/ws04', '--out', path]).status).toBe(1);
    expect(getMode(`${path}.incomplete-1`)).toBe(mode);
  });

  test('gives it to the draft before the first write', () => {
    const path = createFile('target');
    closeSync(openDraft(join(cwd, `${path}.part`), join(cwd, path)));
    expect(getMode(`${path}.part`)).toBe(mode);
  });
});
