import { join } from 'node:path';
import { expect, test } from 'vitest';
import { investigate } from '../../src/agent/investigate.ts';
import { findObjections } from '../../src/agent/sceptic.ts';
import { buildCase, createMixtureRecipe, writeImage } from '../../synthetic-case/index.ts';
import { createTempDirectory } from '../support/environment.ts';

const [stored, original, at] = [
  '2016-01-01T00:00:00.0000000Z',
  '2020-05-01T10:00:00.1234567Z',
  '2020-05-01T11:00:00.7654321Z',
];
const creation = { usn: 8, time: original, reasons: ['FILE_CREATE'] };
const basicInfoChange = { usn: 96, time: at, reasons: ['BASIC_INFO_CHANGE'] };
const record = { sequence: 1, si: { created: stored }, logged: [], logged_total: 0 };
const validInput = {
  finding: { sequence: 1, changes: [{ field: 'created', stored, original, at }] },
  acts: [{ field: 'created', at, before: null, source: '$J' }],
  record,
  journal: [creation, basicInfoChange],
};

test.each([
  ['no objection to a valid finding', {}, undefined],
  [
    'no objection if only $LogFile has the timestamp write',
    { journal: [], record: { ...record, logged: [{ changes: [{ field: 'created' }] }] } },
    undefined,
  ],
  [
    'no objection if an artifact has the timestamp write',
    { journal: [], acts: [{ field: 'created', at, source: 'Sysmon' }] },
    undefined,
  ],
  ['no objection if the record was reused', { record: undefined }, undefined],
  ['another sequence number', { record: { ...record, sequence: 2 } }, 'belongs to another file'],
  ['another stored time', { record: { ...record, si: { created: original } } }, 'does not store'],
  [
    'a FILE_CREATE at the stored time',
    { journal: [{ ...creation, time: stored }, basicInfoChange] },
    'FILE_CREATE at the stored creation time',
  ],
  [
    'a FILE_CREATE at a third time',
    { journal: [{ ...creation, time: at }, basicInfoChange] },
    'not at the original time',
  ],
  ['no timestamp write', { journal: [creation] }, 'Neither $J nor $LogFile shows'],
  [
    'a timestamp write in the creating USN session',
    { journal: [creation, { ...basicInfoChange, reasons: ['FILE_CREATE', 'BASIC_INFO_CHANGE'] }] },
    'as in a file copy',
  ],
])('the sceptic finds %s', (_, change, expectedText) => {
  expect(findObjections({ ...validInput, ...change })[0]).toEqual(
    expectedText && expect.stringContaining(expectedText),
  );
});

test('on seeded cases, the sceptic queues every anomaly and objects to no confirmed finding', async () => {
  let confirmedCount = 0;
  for (let seed = 0; seed < (process.env.UNSTOMP_THOROUGH ? 60 : 5); seed++) {
    const directory = createTempDirectory();
    const image = writeImage(buildCase(createMixtureRecipe(seed)), join(directory, 'disk.raw'));
    const { findings, queue } = await investigate(image, join(directory, 'case'));
    const filterByVerdict = (verdict) => findings.filter(({ body }) => body.judgement.verdict === verdict);
    expect(queue.map(({ finding }) => finding)).toEqual(expect.arrayContaining(filterByVerdict('anomaly')));
    expect(
      queue.flatMap(({ finding, objections }) => (filterByVerdict('confirmed').includes(finding) ? objections : [])),
      `seed ${seed}`,
    ).toEqual([]);
    confirmedCount += filterByVerdict('confirmed').length;
  }
  expect(confirmedCount).toBeGreaterThan(2);
});
