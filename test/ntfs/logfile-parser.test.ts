import { describe, expect, test } from 'vitest';
import { formatTime } from '../../src/core/filetime.ts';
import { findLoggedClusterSize, LogFile, parseLog } from '../../src/ntfs/logfile/log-file.ts';
import { replayRecord } from '../../src/ntfs/logfile/replay.ts';
import { buildCase } from '../../synthetic-case/index.ts';
import { readLooseVolume } from '../support/volumes.ts';

const PAGE_BYTES = 4096;
const LOG_BYTES = 2 << 20;

const listLsns = (log) => parseLog(Buffer.from(log)).records.map(({ lsn }) => lsn);

describe.each([
  ['1.1', 4],
  ['2.0', 34],
])('$LogFile %s', (version, firstCircularPage) => {
  const buildVolume = ({ size = LOG_BYTES, staged = false, ...geometry } = {}) =>
    buildCase({ parts: ['set-file-time'], volume: { ...geometry, log: { version, size, staged } } });
  const { logFile } = buildVolume().layout;
  const allLsns = listLsns(logFile);

  function expectContiguousRecords(parsed) {
    const { records } = parsed;
    expect(parsed).toMatchObject({ version, damagedPageCount: 0, missingPageCount: 0 });
    expect(records.some(({ offset, length }) => (offset % PAGE_BYTES) + 0x30 + length > PAGE_BYTES)).toBe(true);
    expect(new LogFile(parsed, 4096, 1024).isContiguous(records[0].lsn, records.at(-1).lsn)).toBe(true);
  }

  test('has every record parsed up to CurrentLsn, including multi-page records', () => {
    const parsed = parseLog(Buffer.from(logFile));
    expectContiguousRecords(parsed);
    expect(parsed.records[0].offset).toBe(firstCircularPage * PAGE_BYTES + 0x40);
    expect(parsed.records.at(-1).lsn).toBe(Number(logFile.readBigUInt64LE(0x30)));
    // The generated 1.1 checkpoint is 0x40 bytes long, so it ends before the cluster size at 0x50.
    expect(findLoggedClusterSize(parsed)).toBe(version === '2.0' ? 4096 : undefined);
  });

  test('is parsed in LSN order after it wraps', () => {
    const parsed = parseLog(buildVolume({ size: (firstCircularPage + 8) * PAGE_BYTES }).layout.logFile);
    expectContiguousRecords(parsed);
    expect(parsed.records.length).toBeLessThan(allLsns.length);
  });

  test('has its newest page read from a tail page', () => {
    const { records } = parseLog(buildVolume({ staged: true }).layout.logFile);
    expect(records.map(({ lsn }) => lsn)).toEqual(allLsns);
    expect(records.at(-1).offset).toBeLessThan(firstCircularPage * PAGE_BYTES);
  });

  test('needs only one valid restart page', () => {
    const log = Buffer.from(logFile).fill(0, 0, PAGE_BYTES);
    expect(listLsns(log)).toEqual(allLsns);
    expect(parseLog(log.fill(0, PAGE_BYTES, 2 * PAGE_BYTES))).toBeUndefined();
  });

  test('reports a torn page, and a gap in the LSNs', () => {
    const log = Buffer.from(logFile);
    log[(firstCircularPage + 3) * PAGE_BYTES + 511] ^= 0xff;
    const parsed = parseLog(log);
    expect(parsed.damagedPageCount).toBe(1);
    expect([parsed.records[0].lsn, parsed.records.at(-1).lsn]).toEqual([allLsns[0], allLsns.at(-1)]);
    expect(new LogFile(parsed, 4096, 1024).isContiguous(allLsns[0], allLsns.at(-1))).toBe(false);
  });

  test('reports the pages that a truncated file lacks', () => {
    expect(parseLog(Buffer.from(logFile.subarray(0, -3 * PAGE_BYTES))).missingPageCount).toBe(3);
  });

  test.each([1024, 4096])('yields the original times by replay with %i-byte $MFT records', async (recordSize) => {
    const { layout, truth } = buildVolume({ recordSize });
    const { mft, log } = await readLooseVolume({ mft: layout.mft, logfile: layout.logFile });
    const { record, changes } = truth.find(({ stomped }) => stomped);
    const { updates, unlogged } = replayRecord(log, mft, record);
    expect(unlogged).toEqual([]);
    expect(changes).not.toEqual([]);
    for (const { field, original, stored } of changes) {
      const transitions = updates.map(({ before, after }) => [formatTime(before[field]), formatTime(after[field])]);
      expect(transitions).toContainEqual([original, stored]);
    }
  });
});
