import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parseLog } from '../../src/ntfs/logfile/log-file.ts';
import { replayRecord } from '../../src/ntfs/logfile/replay.ts';
import { getCorpusPath, hasCorpus } from '../support/environment.ts';
import { readVolumeFromPath } from '../support/volumes.ts';

const readCorpusLog = (name) => parseLog(readFileSync(getCorpusPath(`artifacts/logfile/${name}.bin`)));

/**
 * The expected counts come from a reader that starts at each page's last record and follows links.
 * That misses the first records of the oldest page, to which no surviving record points.
 */
function findLinkedLsns(records) {
  const byLsn = new Map(records.map((record) => [record.lsn, record]));
  const linkedLsns = new Set(new Map(records.map(({ offset, lsn }) => [offset >> 12, lsn])).values());
  // Where the file wraps, the next record is the first of the circular area.
  for (const [index, { lsn }] of records.entries()) if (lsn - records[index - 1]?.lsn > 2 ** 21) linkedLsns.add(lsn);
  for (const lsn of linkedLsns) {
    const { nextLsn, previousLsn, type, view, body } = byLsn.get(lsn);
    const checkpointLsns =
      type === 2 ? [8, 16, 24, 32, 40].map((offset) => Number(view.getBigUint64(body + offset, true))) : [];
    for (const link of [nextLsn, previousLsn, ...checkpointLsns]) if (byLsn.has(link)) linkedLsns.add(link);
  }
  return linkedLsns;
}

describe.skipIf(!hasCorpus)('$LogFile', () => {
  test.each([
    ['win7', '1.1', 778, 1],
    ['win10', '2.0', 280, 24],
    ['win10-large', '2.0', 404, 1],
    ['win10-downgraded', '1.1', 271, 12],
  ])('%s has the expected linked and unlinked records', (name, version, expectedCount, unlinkedCount) => {
    const log = readCorpusLog(name);
    const linked = findLinkedLsns(log.records);
    expect(log).toMatchObject({ version, damagedPageCount: 0 });
    expect(linked.size).toBe(expectedCount);
    expect(log.records.filter(({ lsn }) => !linked.has(lsn))).toEqual(log.records.slice(0, unlinkedCount));
  });

  test.each([
    ['win7', 8_410_141, 4],
    ['win10', 8_413_528, 34],
  ])('the newest records of %s are only in a tail page', (name, currentLsn, firstCircularPage) => {
    const newest = readCorpusLog(name).records.at(-1);
    expect(newest.lsn).toBe(currentLsn);
    expect(newest.offset).toBeLessThan(firstCircularPage * 4096);
  });

  test('a reset log has no records', () => {
    expect(readCorpusLog('empty')).toBeUndefined();
  });

  test('each file’s initial $SI created time equals the time of its first USN record', async () => {
    const { mft, log, journal } = await readVolumeFromPath(getCorpusPath('kape-stomp/collection'));
    const creationTimes = [...log.updates.keys()].flatMap((record) => {
      const { initial, unlogged } = replayRecord(log, mft, record);
      expect(unlogged).toEqual([]);
      const row = journal.record.findIndex(
        (rowRecord, row) => rowRecord === record && mft.matchesFileReference(record, journal.sequence[row]),
      );
      return initial && row >= 0 ? [[initial.times.created, journal.time.get(row)]] : [];
    });
    expect(creationTimes.length).toBeGreaterThan(20);
    for (const [logTime, usnTime] of creationTimes) expect(logTime).toBe(usnTime);
  });
});
