import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buildCase, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { runUnstomp, scanRows } from '../support/cli.ts';
import { createTempDirectory, DEMO_KEY, DEMO_PUBLIC_KEY_PATH } from '../support/environment.ts';

const readLedger = (directory) =>
  ['leaves.jsonl', 'checkpoint'].map((name) => readFileSync(join(directory, 'ledger', name), 'utf8'));

function runDemo(options) {
  const directory = join(createTempDirectory(), 'a case');
  return { directory, ...runUnstomp(['demo', '--case', directory], options) };
}

test('two runs write the same ledger, which verifies under the demo key', () => {
  const first = runDemo();
  const second = runDemo({ env: { ...process.env, TZ: 'Asia/Kathmandu', LANG: 'tr_TR.UTF-8', PATH: '' } });
  expect([first.status, second.status]).toEqual([0, 0]);
  expect(readLedger(second.directory)).toEqual(readLedger(first.directory));
  expect(runUnstomp(['verify-db', first.directory, '--key', DEMO_PUBLIC_KEY_PATH]).status).toBe(0);
});

test('the demo explains the verdict cap, detects the tampered copy and deletes that copy', () => {
  const tempDirectory = createTempDirectory();
  const { directory, stdout, stderr } = runDemo({ env: { ...process.env, TMPDIR: tempDirectory } });
  expect(stdout).toMatch(
    /0 confirmed, 3 provisional, \d+ anomaly[\s\S]*the demo key is public[\s\S]*Verified[\s\S]*FAILED/,
  );
  expect(stderr).toBe('');
  expect(readdirSync(tempDirectory)).toEqual([]);
  expect(readdirSync(directory).sort()).toEqual(['demo.raw', 'ledger']);
});

test('a second run in the same directory prints the same output and signs nothing more', () => {
  const cwd = createTempDirectory();
  const first = runUnstomp(['demo'], { cwd });
  const ledger = readLedger(join(cwd, 'unstomp-demo'));
  expect(runUnstomp(['demo'], { cwd })).toEqual(first);
  expect(readLedger(join(cwd, 'unstomp-demo'))).toEqual(ledger);
});

test('a private key confirms the recorded stomps, first and with their true times', () => {
  const { rows } = scanRows(join(runDemo().directory, 'demo.raw'));
  const stompedFiles = buildCase(DEMO_RECIPE).truth.filter(({ stomped }) => stomped);
  // One installer gives all its files the same whole-second time, as an attacker would. That group ranks below every
  // stomp.
  const others = rows.splice(stompedFiles.length);
  expect(new Set(others.map(({ verdict, group }) => `${verdict} ${group}`)).size).toBeLessThanOrEqual(1);
  expect(others.filter(({ verdict }) => verdict !== 'anomaly')).toEqual([]);
  expect(rows.toSorted((a, b) => a.record - b.record)).toMatchObject(
    stompedFiles.map(({ record, path, unprovableReason, changes }) => ({
      record,
      path,
      verdict: unprovableReason ? 'anomaly' : 'confirmed',
      changes: changes.map(({ field, stored, original, at }) => ({
        field,
        stored,
        ...(unprovableReason ? {} : { original, at }),
      })),
    })),
  );
});

test('the suggested commands work', () => {
  const cwd = createTempDirectory();
  const commands = Array.from(runUnstomp(['demo'], { cwd }).stdout.matchAll(/ unstomp (\w+ .*)/g), ([, args]) =>
    args.match(/'.*?'|\S+/g),
  );
  const statuses = commands.map((args) => [
    args[0],
    runUnstomp(
      args.map((arg) => arg.replaceAll("'", '')),
      { cwd },
    ).status,
  ]);
  expect(statuses).toEqual([
    ['scan', 2],
    ['explain', 2],
    ['report', expect.toBeOneOf([0, 2])],
  ]);
  expect(readFileSync(join(cwd, 'unstomp-demo/report.html'), 'utf8')).toContain('svchost32.exe');
});

test.each([
  ['your own key', []],
  ['the demo key', ['--key', DEMO_KEY]],
])('the demo does not modify a case signed with %s', (_, key) => {
  const directory = join(createTempDirectory(), 'case');
  runUnstomp(['scan', join(runDemo().directory, 'demo.raw'), '--case', directory, ...key]);
  const ledger = readLedger(directory);
  const entries = readdirSync(directory);
  expect(runUnstomp(['demo', '--case', directory])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('another case'),
  });
  expect([readLedger(directory), readdirSync(directory)]).toEqual([ledger, entries]);
});

test('the demo never overwrites a file', () => {
  const directory = join(createTempDirectory(), 'case');
  mkdirSync(directory);
  writeFileSync(join(directory, 'demo.raw'), 'mine');
  expect(runUnstomp(['demo', '--case', directory]).status).toBe(1);
  expect(readFileSync(join(directory, 'demo.raw'), 'utf8')).toBe('mine');
});
