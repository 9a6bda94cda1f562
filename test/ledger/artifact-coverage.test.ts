import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scanImage } from '../../src/case/scan/scan-image.ts';
import { ExitStatus, getScanExitStatus } from '../../src/cli/exit-status.ts';
import { formatCoverage, formatScanSummary } from '../../src/report/text/scan-summary.ts';
import { buildCase, writeCollection } from '../../synthetic-case/index.ts';
import { createTempDirectory } from '../support/environment.ts';
import { createExaminer } from './cases.ts';

test('an unusable event log is signed and named, and a scan with no findings exits 1', async () => {
  const { directory } = writeCollection(buildCase({ parts: [] }), createTempDirectory());
  const logs = join(directory, 'C/Windows/System32/winevt/Logs');
  mkdirSync(logs, { recursive: true });
  writeFileSync(join(logs, 'Security.evtx'), 'no event log');
  const scan = await scanImage(await (await createExaminer()).open(), directory);
  expect(getScanExitStatus(scan.open.body, scan.findings.length)).toBe(ExitStatus.Failed);
  expect([...formatScanSummary(scan.open.body, scan.close.body)].join('\n')).toMatch(/unusable +\S+Security\.evtx/);
});

test('each artifact type has one coverage line, with the time range of all its files', () => {
  const formatDay = (number) => `2024-05-0${number}T00:00:00.0000000Z`;
  const witnesses = [
    { source: 'shortcut', facts: 2, from: formatDay(3), to: formatDay(4) },
    { source: 'Prefetch', facts: 0, from: null, to: null },
    { source: 'shortcut', facts: 1, from: formatDay(1), to: formatDay(2) },
  ];
  expect([...formatCoverage({ records: 1, snapshots: [], notes: [], witnesses })].slice(1, -1)).toEqual([
    `  artifact   LNK: 2 files read, 3 timestamps used, ${formatDay(1)} to ${formatDay(4)}`,
    '  artifact   Prefetch: 1 file read, 0 timestamps used',
  ]);
});
