import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { parse } from 'csv-parse/sync';
import { describe, expect, test } from 'vitest';
import { createRow } from '../../src/case/query/row.ts';
import { examineEvidence } from '../../src/case/scan/examine.ts';
import { buildScanBodies } from '../../src/case/scan/scan-bodies.ts';
import { stringifySafely } from '../../src/core/text.ts';
import { listCleanRows } from '../../src/export/clean-rows.ts';
import { CLI, parseJsonLines, runUnstomp } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';

const KAPE = getCorpusPath('kape-stomp/collection');
const FORMATS = ['table', 'jsonl', 'csv', 'mftecmd', 'bodyfile', 'timesketch'];
const SECOND_WRITE = 'from 2018-12-13T14:33:25.0000000Z to 2016-12-13T14:33:25.0000000Z';
const runExport = (evidence, format, ...extraArgs) =>
  runUnstomp(['scan', evidence, '--format', format, ...extraArgs]).stdout;
const parseCsv = (text) => parse(text, { bom: true, columns: true });

describe.skipIf(!hasCorpus)('exports of real evidence', () => {
  test('mftecmd equals MFTECmd’s own file in every column', () => {
    const [headings, ...expectedRows] = parse(readFileSync(getCorpusPath('kape-stomp/mftecmd-mft.csv')), { bom: true });
    const [actualHeadings, ...actualRows] = parse(runExport(KAPE, 'mftecmd', '--all'), { bom: true });
    expect(actualHeadings.slice(0, headings.length)).toEqual(headings);
    expect(actualRows.map((row) => row.slice(0, headings.length)).sort((a, b) => a[0] - b[0])).toEqual(expectedRows);
    expect(actualRows[0].slice(headings.length, headings.length + 4)).toEqual([
      'collection',
      'D',
      'confirmed',
      'rewritten',
    ]);
  });

  test('mftecmd lists each hard link, and streams kept in extension records once', async () => {
    const evidence = getCorpusPath('win7-benign');
    const rows = parseCsv(runExport(evidence, 'mftecmd', '--all'));
    const links = new Map();
    for (const { EntryNumber, IsAds } of rows) {
      if (IsAds === 'False') links.set(EntryNumber, (links.get(EntryNumber) ?? 0) + 1);
    }
    expect([...links.values()].filter((names) => names > 1).length).toBeGreaterThan(10_000);
    expect(rows.filter((row) => Number(row.ReferenceCount) !== links.get(row.EntryNumber))).toEqual([]);
    expect(rows.filter(({ FileName }) => FileName === '$UsnJrnl:$J')).toHaveLength(1);
    expect(rows.find(({ FileName }) => FileName === 'Documents and Settings').ReparseTarget).toMatch(/^\w:\\Users$/);
  });

  test.each(['kape-stomp/collection', 'xp-intrusion', 'artifacts/mft/unicode.mft'])(
    'jsonl of %s is the library’s rows',
    async (path) => {
      const examination = await examineEvidence(getCorpusPath(path), { privateKey: true });
      const findings = buildScanBodies(examination).findings.map((body, position) =>
        createRow({ index: position + 1, body }),
      );
      const rows = [...findings, ...listCleanRows(examination, false)];
      expect(runExport(getCorpusPath(path), 'jsonl', '--all').split('\n')).toEqual([...rows.map(stringifySafely), '']);
    },
  );

  test('csv has the stored, original and write times of the stomp', () => {
    const text = runExport(KAPE, 'csv');
    expect(text).toMatch(/^\ufeffEvidence,.*\r\n/);
    expect(parseCsv(text)).toMatchObject([
      {
        Record: '51',
        Verdict: 'confirmed',
        SiCreated: '2016-12-13 14:33:25.0000000',
        OriginalCreated: '2020-12-13 14:38:16.5493588',
        RewrittenAt: '2020-12-13 14:39:04.9990060',
        Leaf: '1',
        Size: '323',
        Group: expect.stringMatching(/./),
        Acts: expect.stringContaining(`created ${SECOND_WRITE} at 2020-12-13T14:39:04.9990060Z`),
      },
      { Record: '47', Verdict: 'anomaly' },
    ]);
  });

  test.skipIf(!hasPrograms('mactime'))('mactime lists the original time and the timestamp write', () => {
    const input = runExport(KAPE, 'bodyfile', '--all');
    const rows = parseCsv(spawnSync('mactime', ['-d', '-y', '2000-01-01'], { input, encoding: 'utf8' }).stdout);
    const events = rows
      .filter(({ Meta, Type }) => Meta === '51' && /^(\.\.\.b|\.\.c\.)$/.test(Type))
      .filter((row) => !row['File Name'].includes(' set from '))
      .map((row) => [row.Date, row.Size, row['File Name'].split('.txt ')[1]]);
    expect(events).toEqual([
      ['2016-12-13T14:33:25Z', '323', '[unstomp: confirmed]'],
      ['2020-12-13T14:38:16Z', '323', '(original created) [unstomp: confirmed]'],
      ['2020-12-13T14:39:04Z', '323', '(created rewritten) [unstomp: confirmed]'],
    ]);
    expect(rows.filter((row) => row.Meta === '51' && row['File Name'].includes(SECOND_WRITE))).toContainEqual(
      expect.objectContaining({ Date: '2020-12-13T14:39:04Z', 'File Name': expect.stringContaining('(created set') }),
    );
    expect(new Set(rows.map(({ Meta }) => Meta)).size).toBe(parseJsonLines(runExport(KAPE, 'jsonl', '--all')).length);
  });

  test('timesketch has the required fields, and times that agree', () => {
    const events = parseJsonLines(runExport(KAPE, 'timesketch', '--all'));
    for (const { message, datetime, timestamp, timestamp_desc, path } of events) {
      expect([typeof message, typeof timestamp_desc, typeof path]).toEqual(['string', 'string', 'string']);
      expect(datetime > '1678' && datetime < '2262').toBe(true);
      expect(Date.parse(datetime)).toBe(Math.floor(timestamp / 1000));
    }
    expect(events.find(({ timestamp_desc }) => timestamp_desc === 'Rewrite of created')).toMatchObject({
      datetime: '2020-12-13T14:39:04.9990060+00:00',
      timestamp: 1607870344999006,
      before: '2018-12-13T14:33:25.0000000Z',
      after: '2016-12-13T14:33:25.0000000Z',
      record: 51,
    });
  });

  test('a damaged record and times at the ends of the range are in every format', () => {
    const directory = join(createTempDirectory(), 'collection');
    cpSync(KAPE, directory, { recursive: true });
    const mft = readFileSync(join(directory, 'D/$MFT'));
    mft.write('BAAD', 53 * 1024);
    mft.writeBigUint64LE(1n, 54 * 1024 + 0x50);
    mft.writeBigUint64LE(2n ** 63n - 1n, 54 * 1024 + 0x58);
    writeFileSync(join(directory, 'D/$MFT'), mft);
    for (const format of FORMATS) expect(runExport(directory, format), format).toContain('unreadable');
    for (const format of ['csv', 'mftecmd'])
      expect(parseCsv(runExport(directory, format, '--all')).length).toBeGreaterThan(50);
    const events = parseJsonLines(runExport(directory, 'timesketch', '--all')).filter(({ record }) => record === 54);
    const placeholder = { datetime: '1970-01-01T00:00:00.0000000+00:00', timestamp: 0 };
    expect(events.slice(0, 2)).toMatchObject([
      { ...placeholder, time_out_of_range: '1601-01-01T00:00:00.0000001Z' },
      { ...placeholder, time_out_of_range: expect.stringContaining('+030828-09-14') },
    ]);
  });

  test.each(['table', 'mftecmd'])('%s exits silently on a closed pipe, and leaves a valid case', async (format) => {
    const directory = join(createTempDirectory(), 'case');
    const child = spawn(process.execPath, [
      CLI,
      'scan',
      getCorpusPath('xp-intrusion'),
      '--case',
      directory,
      '--all',
      '--format',
      format,
    ]);
    child.stdout.once('data', () => child.stdout.destroy());
    const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, 'close')]);
    expect([stderr, status]).toEqual([expect.not.stringMatching(/EPIPE|unstomp:/), 2]);
    expect(runUnstomp(['verify-db', directory]).status).toBe(0);
  });
});
