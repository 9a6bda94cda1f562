import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { describe, expect, test } from 'vitest';
import { Timeline } from '../../src/case/query/timeline/timeline.ts';
import { examineEvidence } from '../../src/case/scan/examine.ts';
import { stringifySafely } from '../../src/core/text.ts';
import { UNSAFE_PATTERN, writeHostileCollection } from '../export/hostile.ts';
import { parseJsonLines, runUnstomp } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus } from '../support/environment.ts';

const KAPE = getCorpusPath('kape-stomp/collection');
const runTimeline = (...args) => runUnstomp(['timeline', ...args]);
const parseCsv = (text) => parse(text, { bom: true, columns: true });

describe('a hostile name', () => {
  const collection = writeHostileCollection();

  test.each(['table', 'csv', 'timesketch', 'mftecmd'])('is escaped in %s', (format) => {
    const { stdout, status } = runTimeline(collection, '--format', format);
    const lines = stdout.replace(/^\ufeff/, '').split(/\r?\n/);
    expect([status, lines.filter((line) => UNSAFE_PATTERN.test(line))]).toEqual([0, []]);
    expect(stdout).toContain('onerror');
    if (format === 'timesketch') {
      const keys = ['message', 'datetime', 'timestamp_desc', 'path'];
      expect(parseJsonLines(stdout).filter((row) => keys.some((key) => typeof row[key] !== 'string'))).toEqual([]);
    } else if (format !== 'table') {
      expect(
        parseCsv(stdout)
          .flatMap(Object.values)
          .filter((cell) => /^[=+@]|^-\D/.test(cell)),
      ).toEqual([]);
    }
  });

  test('jsonl equals the library’s events', async () => {
    const events = [...new Timeline(await examineEvidence(collection, { privateKey: true }))];
    expect(runTimeline(collection, '--format', 'jsonl').stdout.split('\n')).toEqual([
      ...events.map(stringifySafely),
      '',
    ]);
  });
});

test.each([
  [['--from', 'noon'], /noon is not a time/],
  [['--from', '2024-02-02', '--to', '2024-02-01'], /ends .* before it starts/],
  [['--within', '5m'], /give around as well/],
  [['--format', 'mftecmd', '--source', 'mft'], /lists \$J alone/],
])('%s is rejected before the evidence is read', (args, message) => {
  expect(runTimeline(createTempDirectory(), ...args)).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringMatching(message),
  });
});

describe.skipIf(!hasCorpus)('the timeline of real evidence', () => {
  test('the intrusion’s chain fits on one screen', () => {
    const { stdout, status } = runTimeline(getCorpusPath('xp-intrusion'), '--around', '3022', '--within', '5m');
    expect(stdout).toMatch(
      /Java\\Deployment\\cache.*Temp\\pkxezy1tji98\.exe.*PKXEZY1TJI98\.EXE-\w+\.pf.*svchost\.exe.*winclient\.reg/s,
    );
    expect(stdout).toMatch(/^2012-04-03T00:35:02.* arrived +3022 .*\n?.*stored created time is 2003-03-31/m);
    expect([status, stdout.split('\n').length < 40]).toEqual([0, true]);
  });

  test('the $J export equals MFTECmd’s, except for SourceFile', () => {
    const parseCells = (text) => parse(text, { bom: true }).map((row, index) => row.slice(0, index === 0 ? 12 : 11));
    const { stdout } = runTimeline(KAPE, '--source', 'usn', '--format', 'mftecmd');
    expect(parseCells(stdout)).toEqual(parseCells(readFileSync(getCorpusPath('kape-stomp/mftecmd-j.csv'))));
    expect(parseCsv(stdout)[2].ParentPath).toBe('.\\System Volume Information');
  });

  test('each timestamp write on the stomped file has its previous value', () => {
    const rows = parseJsonLines(
      runTimeline(KAPE, '--path', '*VHDX, then timestomped.txt', '--source', 'log', '--format', 'jsonl').stdout,
    );
    expect(rows.filter(({ event }) => event === 'time-set').map(({ time, detail }) => `${time} ${detail}`)).toEqual([
      expect.stringMatching(/^2020-12-13T14:38:16.* created from 2020-12-13T14:38:16.5493588Z to 2018-12-13/),
      expect.stringMatching(/^2020-12-13T14:39:04.* created from 2018-12-13T14:33:25.0000000Z to 2016-12-13/),
    ]);
  });

  test('a missing source is an error, not an empty list', () => {
    const { status, stdout, stderr } = runTimeline(getCorpusPath('xp-intrusion'), '--source', 'usn');
    expect([status, stdout, stderr]).toEqual([1, '', expect.stringContaining('$J')]);
  });

  test('a gap in $J makes only overlapping windows incomplete', () => {
    const directory = join(createTempDirectory(), 'collection');
    cpSync(KAPE, directory, { recursive: true });
    const journal = join(directory, 'D/$Extend/$J');
    writeFileSync(journal, readFileSync(journal).fill(0, 8192, 12288));
    const getStatusFrom = (time) => runTimeline(directory, '--from', time).status;
    expect(['2020-12-13 14:30', '2020-12-13 14:50'].map(getStatusFrom)).toEqual([1, 0]);
  });

  test.each([
    ['D/$MFT', 53 * 1024, 4],
    ['D/$Extend/$J', 8192, 2000],
  ])('damage to %s lists the remaining events and exits 1', (file, offset, length) => {
    const directory = join(createTempDirectory(), 'collection');
    cpSync(KAPE, directory, { recursive: true });
    writeFileSync(join(directory, file), readFileSync(join(directory, file)).fill('BAAD', offset, offset + length));
    const { status, stdout } = runTimeline(directory, '--around', '51');
    expect([status, stdout]).toEqual([1, expect.stringMatching(/time-set.*INCOMPLETE/s)]);
  });
});
