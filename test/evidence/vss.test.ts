import { describe, expect, test } from 'vitest';
import { formatTime } from '../../src/core/filetime.ts';
import { replayRecord } from '../../src/ntfs/logfile/replay.ts';
import { buildCase, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { listJudgedFindings, readVolumeFromPath } from '../support/volumes.ts';
import { appendShadowCopies } from './disks.ts';
import { createEvidenceFile, examineEvidence, getScanOutcome } from './helpers.ts';

const DAY = 864_000_000_000n;

describe("a snapshot's $MFT", async () => {
  const { layout, truth } = buildCase({ parts: [], volume: { log: null, firstUsn: null } });
  const before = layout.buildImage();
  const { mft } = await readVolumeFromPath(createEvidenceFile(before));
  const { record } = truth.findLast(({ record }) => mft.isInUse(record) && !mft.isDirectory(record));
  const start = before.indexOf(layout.mft.subarray(record * 1024, record * 1024 + 1024));
  const original = mft.si.created.get(record);
  const taken = original + 400n * DAY;
  // A raw disk edit of both $STANDARD_INFORMATION and $FILE_NAME leaves no trace in the live record.
  const after = Buffer.from(before);
  for (const offset of [mft.siOffset[record], (mft.getNameOffset(mft.longName[record]) % 1024) + 8]) {
    after.writeBigUInt64LE(original - 700n * DAY, start + offset);
  }
  const listFindings = async (image) =>
    listJudgedFindings((await examineEvidence(createEvidenceFile(image))).volumes[0]);

  test('gives the original time, and alone does not confirm', async () => {
    expect(await listFindings(after)).toEqual([]);
    const [{ history, judgement }, ...others] = await listFindings(
      appendShadowCopies(after, [{ image: before, taken }]),
    );
    expect([history.file.record, judgement.verdict, others]).toEqual([record, 'provisional', []]);
    expect(judgement.changes[0]).toMatchObject({ field: 'created', original, sources: ['shadow copy'] });
  });

  test('is read through the newer stores', async () => {
    const image = appendShadowCopies(after, [
      { image: before, taken },
      { image: before, taken: taken + DAY },
      { image: after, taken: taken + 2n * DAY },
    ]);
    const { snapshots, artifacts } = await readVolumeFromPath(createEvidenceFile(image));
    expect(snapshots.map(({ changed }) => [...changed.keys()])).toEqual([[record], [record], []]);
    expect(artifacts.find(({ name }) => name === 'vss1/$MFT').sha256).toBe(
      (await getScanOutcome(createEvidenceFile(before))).hashes[0].$MFT,
    );
  });

  test.each([
    ['a record with another sequence number', 0x10],
    ['a freed record', 0x16],
    ['a record with the wrong record number', 0x2c],
    ['a torn record', 510],
  ])('gives no finding from %s', async (_, offset) => {
    const image = Buffer.from(before);
    image[start + offset] ^= 1;
    expect(await listFindings(appendShadowCopies(after, [{ image, taken }]))).toEqual([]);
  });

  test('gives no change from a block that the snapshot did not preserve', async () => {
    const snapshots = [
      { image: after, taken, free: [Math.floor(start / 0x4000)] },
      { image: before, taken: taken + DAY },
    ];
    const volume = await readVolumeFromPath(createEvidenceFile(appendShadowCopies(after, snapshots)));
    expect(volume.snapshots.map(({ changed }) => changed.size)).toEqual([0, 1]);
  });

  test('is not read through a damaged newer store', async () => {
    const image = appendShadowCopies(after, [
      { image: before, taken },
      { image: after, taken: taken + DAY },
    ]);
    image[image.length - 2 * 0x4000] ^= 1;
    const { snapshots, diagnostics } = await readVolumeFromPath(createEvidenceFile(image));
    expect(snapshots).toEqual([]);
    expect(diagnostics).toContainEqual(expect.objectContaining({ kind: 'unusable', source: 'vss1 to vss2' }));
  });
});

describe("a snapshot's $LogFile", async () => {
  const { layout, truth } = buildCase(DEMO_RECIPE);
  const before = layout.buildImage();
  const { mft, log } = await readVolumeFromPath(createEvidenceFile(before));
  const { record } = truth.find(({ stomped, record }) => stomped && replayRecord(log, mft, record).updates.length > 0);
  const taken = mft.si.changed.get(record) + DAY;
  const withoutLog = Buffer.from(before);
  const start = withoutLog.indexOf(layout.logFile.subarray(0, 4096));
  withoutLog.fill(0xff, start, start + layout.logFile.length);

  test('gives the updates that the live one has lost, and is hashed', async () => {
    const volume = await readVolumeFromPath(
      createEvidenceFile(appendShadowCopies(withoutLog, [{ image: before, taken }])),
    );
    expect(volume.log).toBeUndefined();
    expect(volume.snapshots[0].logged.get(record)).toEqual(replayRecord(log, mft, record));
    expect([...volume.snapshots[0].logged.values()].every(({ updates }) => updates.length > 0)).toBe(true);
    expect(volume.artifacts.find(({ name }) => name === 'vss1/$LogFile').sha256).toBe(
      (await getScanOutcome(createEvidenceFile(before))).hashes[0].$LogFile,
    );
  });

  test('gives no updates for a reused record', async () => {
    const reused = Buffer.from(withoutLog);
    reused[before.indexOf(layout.mft.subarray(record * 1024, record * 1024 + 1024)) + 0x10]++;
    const [{ logged }] = (
      await readVolumeFromPath(createEvidenceFile(appendShadowCopies(reused, [{ image: before, taken }])))
    ).snapshots;
    expect([logged.size > 0, logged.has(record)]).toEqual([true, false]);
  });
});

describe("a snapshot's $J", async () => {
  const recipe = { ...DEMO_RECIPE, volume: { ...DEMO_RECIPE.volume, log: null, firstUsn: 0 } };
  const [whole, rolled] = [1, 0.2].map((journalKept) => buildCase({ ...recipe, journalKept }).layout);
  const size = Math.max(whole.buildImage().length, rolled.buildImage().length);
  const [before, live] = [whole, rolled].map((layout) => Buffer.concat([layout.buildImage()], size));
  const { journal: fullJournal } = await readVolumeFromPath(createEvidenceFile(before));
  const { journal: liveJournal } = await readVolumeFromPath(createEvidenceFile(live));
  const taken = fullJournal.time.get(fullJournal.count - 1);
  const getColumn = (journal, name) =>
    Array.from({ length: journal.count }, (_, row) =>
      name === 'offset' ? journal.getFileOffset(row) : journal[name][row],
    );

  test('extends the live one backwards, with offsets that are still USNs', async () => {
    const path = createEvidenceFile(
      appendShadowCopies(live, [
        { image: before, taken },
        { image: before, taken },
      ]),
    );
    const { journal } = await readVolumeFromPath(path);
    expect(liveJournal.count).toBeLessThan(fullJournal.count / 2);
    for (const name of ['usn', 'offset', 'record', 'reasons'])
      expect(getColumn(journal, name)).toEqual(getColumn(fullJournal, name));
    expect(journal.gaps).toEqual([]);
    expect((await getScanOutcome(path)).findings).toEqual((await getScanOutcome(createEvidenceFile(before))).findings);
    expect((await getScanOutcome(path)).findings).not.toEqual(
      (await getScanOutcome(createEvidenceFile(live))).findings,
    );
  });

  test('reports a gap where its pages are stale', async () => {
    const image = Buffer.from(before);
    const start = image.indexOf(whole.journal.subarray(0, 4096));
    image.fill(whole.journal.subarray(0, 4096), start + 4096, start + whole.journal.length);
    const { journal, diagnostics } = await readVolumeFromPath(
      createEvidenceFile(appendShadowCopies(live, [{ image, taken }])),
    );
    const keptRowCount = fullJournal.findRowAtOrAfter(4096);
    expect([journal.count, journal.gaps]).toEqual([keptRowCount + liveJournal.count, [keptRowCount]]);
    const period = `from ${formatTime(fullJournal.time.get(keptRowCount - 1))} to ${formatTime(liveJournal.time.get(0))}`;
    expect(diagnostics).toContainEqual({
      kind: 'missing',
      source: '$J',
      text: `no copy of $J covers the time ${period}`,
    });
  });

  test('is skipped with a diagnostic if it is a different journal', async () => {
    const image = Buffer.from(before);
    const name = image.indexOf(Buffer.from('$Max', 'utf16le'), image.indexOf(whole.mft.subarray(0, 16384)));
    image[name + 8 + 0x10] ^= 1;
    const { journal, diagnostics } = await readVolumeFromPath(
      createEvidenceFile(appendShadowCopies(live, [{ image, taken }])),
    );
    expect(journal.count).toBe(liveJournal.count);
    expect(diagnostics.map(({ text }) => text).join()).toContain('vss1/$J was not read');
  });
});
