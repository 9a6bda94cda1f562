import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatTime } from '../../src/core/filetime.ts';
import { getCorpusPath, hasCorpus } from '../support/environment.ts';
import { parseJournal } from '../support/volumes.ts';

const readCorpusFile = (name) => readFileSync(getCorpusPath('artifacts/usn', name));
const listUsns = (journal) => [...journal.usn.subarray(0, journal.count)];

describe.skipIf(!hasCorpus)('$J', () => {
  test.each([
    ['win10-busy.bin', 275_540, 0, 209_715_200],
    ['app-install.bin', 15_214, 22, 0],
    ['v2-v4.bin', 264, 7, 0],
  ])('%s has the expected record count, with no gap', async (name, recordCount, rangeRecordCount, firstUsn) => {
    const journal = await parseJournal(readCorpusFile(name));
    expect(journal).toMatchObject({ count: recordCount, rangeRecordCount, unreadableBytes: 0, gaps: [] });
    expect(journal.usn[0]).toBe(firstUsn);
  });

  test('matches the fsutil listing', async () => {
    const journal = await parseJournal(readCorpusFile('v2-v4.bin'));
    const listing = readCorpusFile('v2-v4.fsutil.txt').toString().replaceAll('\r', '');
    const pattern =
      /^Usn +: (\d+)\nFile name +: (.*)\n.*\nReason +: (\w+).*\nTime stamp +: (.*)\nFile attributes +: (\w+).*\nFile ID +: (\w+)/gm;
    const expected = [...listing.matchAll(pattern)].map(([, usn, name, reasons, time, attributes, id]) => [
      Number(usn),
      name,
      Number(reasons),
      new Date(`${time} UTC`).toISOString().slice(0, 19),
      Number(attributes),
      Number.parseInt(id.slice(-12), 16),
    ]);
    const actual = listUsns(journal).map((usn, row) => [
      usn,
      journal.getName(row),
      journal.reasons[row],
      formatTime(journal.time.get(row)).slice(0, 19),
      journal.attributes[row],
      journal.record[row],
    ]);
    // The listing predates the copy of $J, and its header gives the next USN at that time.
    const end = Number(/Next USN +: (\d+)/.exec(listing)[1]);
    expect(expected).toHaveLength(261);
    expect(actual.slice(0, 261)).toEqual(expected);
    expect(actual.slice(261).every(([usn]) => usn >= end)).toBe(true);
  });

  test('parses identically with a leading sparse range of any length, or trimmed at any byte', async () => {
    const bytes = readCorpusFile('v2-v4.bin');
    const allUsns = listUsns(await parseJournal(bytes));
    await fc.assert(
      fc.asyncProperty(fc.nat(3 << 20), fc.nat(20_000), async (sparseBytes, trimmedBytes) => {
        expect(listUsns(await parseJournal(Buffer.concat([Buffer.alloc(sparseBytes), bytes])))).toEqual(allUsns);
        expect(listUsns(await parseJournal(bytes.subarray(trimmedBytes)))).toEqual(
          allUsns.filter((usn) => usn >= trimmedBytes),
        );
      }),
      { numRuns: 60 },
    );
  });

  test('wiped records leave a gap, and the other records are parsed', async () => {
    const bytes = readCorpusFile('v2-v4.bin');
    const allUsns = listUsns(await parseJournal(bytes));
    const row = fc.integer({ min: 2, max: 200 });
    await fc.assert(
      fc.asyncProperty(
        row,
        fc.integer({ min: 1, max: 50 }),
        fc.constantFrom(0, 0xff),
        async (firstRow, rowCount, fillByte) => {
          const journal = await parseJournal(
            Buffer.from(bytes).fill(fillByte, allUsns[firstRow], allUsns[firstRow + rowCount]),
          );
          expect(listUsns(journal)).toEqual(allUsns.toSpliced(firstRow, rowCount));
          expect(journal.gaps).toEqual([firstRow]);
        },
      ),
    );
  });
});
