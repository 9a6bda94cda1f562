import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { FINDING, judgeVolume } from '../../src/engine/judged-volume.ts';
import { getCorpusPath, hasCorpus } from '../support/environment.ts';
import { readLooseVolume } from '../support/volumes.ts';
import { TYPED } from './history-builder.ts';

const readMetadataFile = (name) => readFileSync(getCorpusPath('kape-stomp/collection/D', name));
const FIELD_OFFSETS = { created: 0x50, modified: 0x58 };

describe.skipIf(!hasCorpus)('on real volumes', () => {
  test.each([
    [55, 'created', true, 'raw-edit'],
    [55, 'modified', true, 'raw-edit'],
    // $J has a candidate call for this record, but $LogFile shows the value that the call wrote.
    [51, 'created', true, 'raw-edit'],
    [55, 'created', false, 'unrecorded-change'],
    [55, 'modified', false, 'unrecorded-change'],
  ])('a raw edit of record %i’s %s time is an anomaly (log: %s)', async (record, field, withLog, reason) => {
    const mft = readMetadataFile('$MFT');
    mft.writeBigUInt64LE(TYPED, record * 1024 + FIELD_OFFSETS[field]);
    const volume = await readLooseVolume({
      mft,
      usn: readMetadataFile('$Extend/$J'),
      logfile: withLog ? readMetadataFile('$LogFile') : undefined,
    });
    const judged = judgeVolume(volume, true);
    const { outcomes } = judged;
    expect(outcomes[record]).toBe(FINDING);
    expect(judged.judgeRecord(record).judgement).toMatchObject({
      verdict: 'anomaly',
      reason,
      changes: [{ field, stored: TYPED }],
    });
  });
});
