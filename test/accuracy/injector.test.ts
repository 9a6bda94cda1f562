import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { type InjectedVolume, Injector, UNINJECTABLE_FAMILIES } from '../../bench/accuracy/injector/injector.ts';
import { readInMemory } from '../../bench/accuracy/scan.ts';
import { writeInjectedVolume } from '../../bench/accuracy/trials.ts';
import { checkUsnConsistency } from '../../src/ntfs/volume/journal-consistency.ts';
import type { Volume } from '../../src/ntfs/volume/volume.ts';
import { createPlan, FAMILIES } from '../../synthetic-case/index.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';

const plans = Object.keys(FAMILIES)
  .filter((family) => !UNINJECTABLE_FAMILIES.includes(family))
  .map((family, seed) => createPlan({ family, seed }));

describe.skipIf(!hasCorpus).each(['win7-benign', 'xp-intrusion+J'])('every family injected into %s', (host) => {
  let injector: Injector, injected: InjectedVolume, before: Volume, after: Volume;

  beforeAll(async () => {
    injector = new Injector(host, getCorpusPath());
    injected = injector.inject(plans, { seed: 1 });
    [before, after] = [await readInMemory(injector.original), await readInMemory(injected)];
  });

  test('leaves no damaged record, and a journal with no gap that is as consistent with the $MFT as before', () => {
    expect([after.mft.damage, after.journal.gaps, after.journal.unreadableBytes]).toEqual([before.mft.damage, [], 0]);
    const originalConsistency = before.journal && checkUsnConsistency(before.mft, before.journal);
    const { aheadRecordCount = 0, behindRecordCount = 0, mismatchCount = 0 } = originalConsistency ?? {};
    const expected = { isForeign: false, aheadRecordCount, behindRecordCount, mismatchCount };
    expect(checkUsnConsistency(after.mft, after.journal)).toMatchObject(expected);
  });

  test('stores the last times that were set, and points each file at its last USN record', () => {
    const { mft, journal } = after;
    for (const { plan, files } of injected.trials) {
      expect(files.length, plan.family).toBeGreaterThan(0);
      for (const { record, sequence, calls } of files) {
        const lastSetTimes = Object.assign({}, ...calls.map(({ times }) => times));
        // An A4 follow-up may change the modified time, and a move over another file tunnels the creation time.
        const field = plan.family === 'A4' ? 'created' : 'modified';
        expect([mft.sequence[record], mft.si[field].get(record)], plan.family).toEqual([sequence, lastSetTimes[field]]);
        expect(mft.usn[record]).toBe(journal.usn[journal.record.lastIndexOf(record, journal.count - 1)]);
      }
    }
  });

  test('keeps every real USN record, in order', () => {
    const listRealRows = ({ journal }) =>
      Array.from({ length: journal?.count ?? 0 }, (_, row) => row)
        .filter((row) => !injected.modifiedRecords.has(journal.record[row]))
        .map((row) => `${journal.record[row]} ${journal.reasons[row]} ${journal.time.get(row)}`);
    expect(listRealRows(after)).toEqual(listRealRows(before));
  });

  test('gives the same bytes for the same seed, and different bytes for another seed', () => {
    const [again, other] = [1, 2].map((seed) => injector.inject(plans, { seed }).mft);
    expect([injected.mft.equals(again), injected.mft.equals(other)]).toEqual([true, false]);
  });

  test.skipIf(!hasPrograms('fsntfsinfo'))('is read by libfsntfs with the injected names', () => {
    const directory = createTempDirectory();
    writeInjectedVolume(injected, directory);
    for (const { record, path } of injected.trials.map(({ files }) => files[0])) {
      const text = execFileSync('fsntfsinfo', ['-E', `${record}`, join(directory, '$MFT')], { encoding: 'utf8' });
      expect(text).toContain(path.split('\\').at(-1));
    }
  });
});
