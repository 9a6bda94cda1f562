import { readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { describe, expect, test } from 'vitest';
import { examine, inspectUsnJrnl } from '../../src/index.ts';
import { scanRows } from '../support/cli.ts';
import { getCorpusPath, hasCorpus } from '../support/environment.ts';

const COLLECTION = getCorpusPath('kape-stomp/collection');
const COLUMNS = { created: 'Created', modified: 'LastModified', changed: 'LastRecordChange', accessed: 'LastAccess' };
const readCsv = (name) => parse(readFileSync(getCorpusPath('kape-stomp', name)), { bom: true, columns: true });
const toIsoTime = (time) => `${time.replace(' ', 'T')}Z`;

describe.skipIf(!hasCorpus)('against MFTECmd', () => {
  test('every name, path and time in the $MFT', () => {
    // MFTECmd leaves a $FILE_NAME time blank when it equals the $STANDARD_INFORMATION one.
    const parseTimes = (row, suffix) =>
      Object.fromEntries(
        Object.entries(COLUMNS).map(([field, column]) => [
          field,
          toIsoTime(row[column + suffix] || row[`${column}0x10`]),
        ]),
      );
    const expected = readCsv('mftecmd-mft.csv')
      .filter((row) => row.IsAds === 'False')
      .map((row) => ({
        record: Number(row.EntryNumber),
        sequence: Number(row.SequenceNumber),
        path: row.FileName === '.' ? '\\' : `${row.ParentPath.slice(1)}\\${row.FileName}`,
        deleted: row.InUse === 'False',
        si: parseTimes(row, '0x10'),
        fn: parseTimes(row, '0x30'),
      }));
    const actual = scanRows(COLLECTION, '--all').rows.filter(({ path }) => path !== '');
    expect(expected.length).toBeGreaterThan(50);
    expect(actual.sort((a, b) => a.record - b.record)).toMatchObject(expected.sort((a, b) => a.record - b.record));
  });

  test('every record in $J', async () => {
    const normalizeReason = (reason) => reason.replaceAll('_', '').toLowerCase();
    const expected = readCsv('mftecmd-j.csv').map((row) => [
      Number(row.UpdateSequenceNumber),
      Number(row.OffsetToData),
      Number(row.EntryNumber),
      Number(row.SequenceNumber),
      row.Name,
      toIsoTime(row.UpdateTimestamp),
      row.UpdateReasons.split('|').map(normalizeReason),
    ]);
    const { records } = inspectUsnJrnl(await examine(COLLECTION, { privateKey: true }));
    const actual = records.map(({ usn, offset, record, sequence, path, time, reasons }) => [
      usn,
      offset,
      record,
      sequence,
      path.split('\\').at(-1) || '.',
      time,
      reasons.map(normalizeReason),
    ]);
    expect(actual).toHaveLength(321);
    expect(actual).toEqual(expected);
  });
});
