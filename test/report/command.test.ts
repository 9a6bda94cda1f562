import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createStompRecipe, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory, DEMO_PUBLIC_KEY_PATH } from '../support/environment.ts';
import { buildScanLeafBodies, createCollection, createReport, createSignedCase } from './cases.ts';

const scan = await buildScanLeafBodies(createCollection(DEMO_RECIPE));
const createCase = async () => (await createSignedCase([scan])).directory;

test('the report is reproducible, and overwrites an earlier report', async () => {
  const [caseDirectory, cwd] = [await createCase(), createTempDirectory()];
  for (const _ of ['first', 'again']) expect(runUnstomp(['report', caseDirectory], { cwd }).status).toBe(0);
  expect(readdirSync(cwd)).toEqual(['unstomp-report.html']);
  const html = readFileSync(join(cwd, 'unstomp-report.html'), 'utf8');
  expect(html).toBe(readFileSync(await createReport(caseDirectory), 'utf8'));
  expect(html).toMatch(
    /Content-Security-Policy" content="default-src 'none'; script-src 'sha256-[^']+'; style-src 'sha256/,
  );
  expect(html).not.toContain(caseDirectory);
});

test('the order of the cases and duplicate cases do not change the report', async () => {
  const other = await createSignedCase([await buildScanLeafBodies(createCollection(createStompRecipe(['a.exe'])))]);
  const [first, copy] = [await createCase(), await createCase()];
  expect(readFileSync(await createReport([first, other, copy]), 'utf8')).toBe(
    readFileSync(await createReport([other, first]), 'utf8'),
  );
});

test('a case with an unknown rules version gets no report', async () => {
  const [openCase, outputPath] = [await createSignedCase([scan]), join(createTempDirectory(), 'report.html')];
  await openCase.append({ ...scan.open, scan: 'later', rules: 999 });
  const { status, stderr } = runUnstomp(['report', openCase.directory, '--out', outputPath]);
  expect([status, stderr, existsSync(outputPath)]).toEqual([
    2,
    expect.stringContaining('needs a newer release'),
    false,
  ]);
  expect(stderr).not.toContain('Verified');
});

test('one case that fails verification stops the report', async () => {
  const [validCase, tamperedCase, outputPath] = [
    await createCase(),
    await createCase(),
    join(createTempDirectory(), 'report.html'),
  ];
  const leaves = join(tamperedCase, 'ledger/leaves.jsonl');
  writeFileSync(leaves, readFileSync(leaves, 'utf8').replace('"verdict":"confirmed"', '"verdict":"clean"'));
  const { status, stderr } = runUnstomp(['report', validCase, tamperedCase, '--out', outputPath]);
  expect([status, stderr]).toEqual([
    2,
    expect.stringMatching(/leaf 1: the signature does not match[\s\S]*No report was written/),
  ]);
  expect(runUnstomp(['report', validCase, '--key', DEMO_PUBLIC_KEY_PATH, '--out', outputPath]).status).toBe(2);
  expect(existsSync(outputPath)).toBe(false);
});

test('--out rejects a path inside a ledger, and an existing file that is not a report', async () => {
  const [caseDirectory, other, cwd] = [await createCase(), await createCase(), createTempDirectory()];
  writeFileSync(join(cwd, 'notes.html'), '<!doctype html>mine');
  symlinkSync(join(caseDirectory, 'ledger'), join(cwd, 'alias'));
  symlinkSync(join(caseDirectory, 'ledger/checkpoint'), join(cwd, 'link.html'));
  for (const [outputPath, cause] of [
    [join(caseDirectory, 'ledger/leaves.jsonl'), 'is inside a ledger'],
    [join(other, 'ledger/new/report.html'), 'is inside a ledger'],
    ['alias/report.html', 'is inside a ledger'],
    ['link.html', 'is inside a ledger'],
    ['notes.html', 'already exists and is not a report'],
    ['.', 'is a directory'],
  ]) {
    const { status, stderr } = runUnstomp(['report', caseDirectory, '--out', outputPath], { cwd });
    expect([status, stderr]).toEqual([1, `unstomp: ${outputPath} ${cause}; choose another file with --out\n`]);
  }
  expect(readFileSync(join(cwd, 'notes.html'), 'utf8')).toBe('<!doctype html>mine');
  expect(runUnstomp(['verify-db', caseDirectory]).status).toBe(0);
});
