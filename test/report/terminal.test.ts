import { stripVTControlCharacters, styleText } from 'node:util';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { scanImage } from '../../src/case/scan/scan-image.ts';
import { isInteractiveOutput } from '../../src/core/output.ts';
import { formatFindingsTable } from '../../src/report/text/findings-table.ts';
import { formatScanSummary } from '../../src/report/text/scan-summary.ts';
import { DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { runUnstomp } from '../support/cli.ts';
import { createCollection, createSignedCase } from './cases.ts';

vi.mock('../../src/core/output.ts', async (importOriginal) => ({
  ...(await importOriginal()),
  isInteractiveOutput: vi.fn(() => false),
}));

const collection = createCollection(DEMO_RECIPE);
const scan = await scanImage(await createSignedCase([]), collection);
const originalColumns = process.stdout.columns;

const formatTable = () => [...formatFindingsTable(scan.findingRefs, () => '')];

function mockTerminal(columns, environment) {
  vi.mocked(isInteractiveOutput).mockReturnValue(true);
  process.stdout.columns = columns;
  for (const name of ['FORCE_COLOR', 'NO_COLOR']) vi.stubEnv(name, environment[name]);
}

afterEach(() => {
  vi.mocked(isInteractiveOutput).mockReturnValue(false);
  process.stdout.columns = originalColumns;
  vi.unstubAllEnvs();
});

describe('the findings table', () => {
  test('starts with the counts by verdict, and has no color or rank in a pipe', () => {
    const { confirmed, anomaly } = scan.close.body.counts;
    const lines = formatTable();
    expect(lines[0]).toMatch(new RegExp(`^${confirmed} confirmed, .*${anomaly} anomaly in \\d+ groups`));
    expect(lines.map(stripVTControlCharacters)).toEqual(lines);
    expect(lines.join('\n')).not.toMatch(/It ranks/);
  });

  test('colors verdicts on a terminal without shifting the columns', () => {
    const plainLines = formatTable();
    mockTerminal(1000, { FORCE_COLOR: '1' });
    const lines = formatTable();
    expect(lines[0]).toContain(styleText(['bold', 'red'], 'confirmed', { validateStream: false }));
    expect(lines.map(stripVTControlCharacters)).toEqual(plainLines);
  });

  test('fits 80 columns except for file paths, and has no color under NO_COLOR', () => {
    mockTerminal(80, { NO_COLOR: '1' });
    const lines = formatTable();
    expect(lines.filter((line) => line.length > 80 && !line.includes('\\'))).toEqual([]);
    expect(lines).toContainEqual(expect.stringMatching(/^ {13}last set at +\d{4}-/));
    expect(lines.map(stripVTControlCharacters)).toEqual(lines);
  });
});

describe('the scan summary', () => {
  test('describes clean reasons in words, and ends with the counts', () => {
    const close = { ...scan.close.body, explained: { 'arrived-in-company': 13_578 } };
    const lines = [...formatScanSummary(scan.open.body, close)];
    expect(lines).toContain('      13,578 installed or extracted with their original dates');
    expect(lines.at(-1)).toMatch(/^collection: \d+ confirmed, /);
  });

  test.each([1, 40])('has the counts, NOT READ and INCOMPLETE in its last lines with %i unread volumes', (length) => {
    const refused = Array.from({ length }, (_, index) => ({
      name: `p${index}`,
      code: 'encrypted',
      cause: 'BitLocker',
    }));
    const lastLines = [...formatScanSummary({ ...scan.open.body, refused }, scan.close.body)].slice(-4).join('\n');
    expect(lastLines).toMatch(/^collection: \d+ confirmed, /m);
    expect(lastLines).toMatch(/NOT READ.*INCOMPLETE/s);
  });
});

test('explain gives the reasons for the rank of an anomaly', () => {
  const { body } = scan.findings.find(({ body }) => body.judgement.verdict === 'anomaly');
  const { stdout } = runUnstomp(['explain', collection, String(body.file.record)]);
  expect(stdout).toMatch(/^RANK\n {2}It ranks (higher|lower) because .*\n {2}score /m);
});
