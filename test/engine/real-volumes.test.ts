import { describe, expect, test } from 'vitest';
import { judgeVolume } from '../../src/engine/judged-volume.ts';
import { scanRows } from '../support/cli.ts';
import { getCorpusPath, hasCorpus } from '../support/environment.ts';
import { readVolumeFromPath } from '../support/volumes.ts';
import { findInconsistencies } from './volume-consistency.ts';

/** Model-labelled. */
const XP_STOMPS = [3022, 3260, 3277, 4736, 5237];

const getGroups = (rows) => new Set(rows.map(({ group }) => group));
const filterAboveAnomaly = (rows) => rows.filter(({ verdict }) => verdict === 'confirmed' || verdict === 'provisional');

describe.skipIf(!hasCorpus)('real volumes', () => {
  test('the intrusion’s stomps rank first, in one group, with their donor', () => {
    const { rows } = scanRows(getCorpusPath('xp-intrusion'));
    expect(getGroups(rows).size).toBeLessThanOrEqual(40);
    expect(filterAboveAnomaly(rows)).toEqual([]);
    const stomps = rows.slice(0, 10).filter(({ record }) => XP_STOMPS.includes(record));
    expect(stomps).toHaveLength(5);
    expect(getGroups(stomps).size).toBe(1);
    for (const { donors, changes } of stomps) {
      expect(donors.map(({ path }) => path)).toContain('\\WINDOWS\\system32\\svchost.exe');
      expect(changes[0].original).toMatch(/^2012-04-03T/);
    }
    expect(rows.flatMap(({ methods }) => methods.flatMap(({ tools }) => tools))).toEqual([]);
  });

  test.each(['win7-benign', 'win7-benign/$MFT'])('%s has at most three groups, and only anomalies', (path) => {
    const { status, rows } = scanRows(getCorpusPath(path));
    expect(status).toBe(rows.length > 0 ? 2 : 0);
    expect(getGroups(rows).size).toBeLessThanOrEqual(3);
    expect(filterAboveAnomaly(rows)).toEqual([]);
  });

  test('an edit of the raw disk is found, with its original time', () => {
    const { rows } = scanRows(getCorpusPath('raw-edit'));
    expect(rows).toMatchObject([{ record: 39, verdict: 'anomaly', reason: 'raw-edit' }]);
    expect(rows[0].changes[0]).toMatchObject({ field: 'created', original: '2020-04-19T10:18:47.5782615Z' });
  });

  test.each(['kape-stomp/collection', 'raw-edit', 'xp-intrusion', 'win7-benign'])(
    'on %s the columns and episodes agree with the rules on every record',
    async (path) => {
      expect(findInconsistencies(judgeVolume(await readVolumeFromPath(getCorpusPath(path)), true))).toEqual([]);
    },
  );
});
