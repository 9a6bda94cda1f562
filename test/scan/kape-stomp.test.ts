import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runUnstomp, scanRows } from '../support/cli.ts';
import {
  createTempDirectory,
  DEMO_KEY,
  DEMO_PUBLIC_KEY_PATH,
  getCorpusPath,
  hasCorpus,
} from '../support/environment.ts';

const COLLECTION = getCorpusPath('kape-stomp/collection');
const [MFT_PATH, USN_PATH, LOGFILE_PATH] = ['$MFT', '$Extend/$J', '$LogFile'].map((name) =>
  join(COLLECTION, 'D', name),
);
const EXPECTED_CHANGE = {
  field: 'created',
  stored: '2016-12-13T14:33:25.0000000Z',
  original: '2020-12-13T14:38:16.5493588Z',
  at: '2020-12-13T14:39:04.9990060Z',
};
const getVerdictsByRecord = (rows) => Object.fromEntries(rows.map(({ record, verdict }) => [record, verdict]));

describe.skipIf(!hasCorpus)('a real Windows 10 collection', () => {
  test('confirms the forged timestamp, recovers the original, and writes a case that verifies', () => {
    const caseDirectory = join(createTempDirectory(), 'case');
    const { status, rows } = scanRows(COLLECTION, '--case', caseDirectory);
    expect(status).toBe(2);
    expect(rows.map(({ record, verdict }) => [record, verdict])).toEqual([
      [51, 'confirmed'],
      [47, 'anomaly'],
    ]);
    expect(rows[0]).toMatchObject({ sequence: 1, reason: 'rewritten', leaf: 1, changes: [EXPECTED_CHANGE] });
    expect(runUnstomp(['verify-db', caseDirectory]).status).toBe(0);
  });

  test('classifies copies, moves and Word saves as clean', () => {
    const reasonsByRecord = new Map(
      scanRows(COLLECTION, '--all').rows.map((row) => [row.record, `${row.verdict} ${row.reason}`]),
    );
    for (const record of [45, 46, 49, 50, 52, 53, 54, 64, 65, 66, 67, 68, 69, 70]) {
      expect(reasonsByRecord.get(record), `record ${record}`).toBe('clean set-at-creation');
    }
    expect(reasonsByRecord.get(48)).toBe('clean safe-save');
  });

  test('the demo key caps the verdict at provisional', () => {
    const caseDirectory = join(createTempDirectory(), 'case');
    const { rows } = scanRows(COLLECTION, '--key', DEMO_KEY, '--case', caseDirectory);
    expect(rows[0]).toMatchObject({ record: 51, verdict: 'provisional', changes: [EXPECTED_CHANGE] });
    expect(runUnstomp(['verify-db', caseDirectory, '--key', DEMO_PUBLIC_KEY_PATH]).status).toBe(0);
  });

  test.each([
    ['both journals', ['--usn', USN_PATH, '--logfile', LOGFILE_PATH], 'confirmed'],
    ['$LogFile alone', ['--logfile', LOGFILE_PATH], 'confirmed'],
    // The USN session that created the file also has BASIC_INFO_CHANGE, so $J cannot show which one wrote the value.
    ['$J alone', ['--usn', USN_PATH], 'provisional'],
    ['no journal', [], 'anomaly'],
  ])('a loose $MFT with %s', (_, journalArgs, verdict) => {
    const { rows } = scanRows(MFT_PATH, ...journalArgs);
    expect(getVerdictsByRecord(rows)).toEqual({ 51: verdict, 47: 'anomaly' });
    expect(rows.find(({ record }) => record === 51).changes[0].original).toBe(EXPECTED_CHANGE.original);
  });

  test('the table shows the stored, original and change times, and the $J coverage', () => {
    const { stdout } = runUnstomp(['scan', COLLECTION]);
    expect(stdout).toMatch(
      new RegExp(`created +${EXPECTED_CHANGE.stored} +${EXPECTED_CHANGE.original} +${EXPECTED_CHANGE.at}`),
    );
    expect(stdout).toMatch(/\$J +321 records, 2020-12-04T\S+ to 2020-12-13T/);
  });

  test('explain accepts a record number or a path, and also explains a clean file', () => {
    const byRecord = runUnstomp(['explain', COLLECTION, '51']);
    expect(byRecord.stdout).toMatch(/recorded +pass\n.*LSN 2141332 \(offset \d+\)/);
    const path = 'd:/THIS FILE was created on Computer A, copied to VHDX, then timestomped.txt';
    expect(runUnstomp(['explain', COLLECTION, path])).toEqual(byRecord);
    const cleanResult = runUnstomp(['explain', COLLECTION, '48']);
    expect(cleanResult.status).toBe(0);
    expect(cleanResult.stdout).toMatch(/clean \(safe-save\)[\s\S]*LSN 2128283/);
  });

  test('a second scan of the same bytes appends no leaves', () => {
    const caseDirectory = join(createTempDirectory(), 'case');
    const firstScan = scanRows(COLLECTION, '--case', caseDirectory);
    const secondScan = scanRows(COLLECTION, '--case', caseDirectory);
    expect(secondScan.rows).toEqual(firstScan.rows);
    expect(secondScan.stderr).toContain(': 4 leaves');
  });
});
