import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { beforeAll, describe, expect, test } from 'vitest';
import type { Row } from '../../src/index.ts';
import { buildCase, DEMO_RECIPE, writeCollection, writeImage } from '../../synthetic-case/index.ts';
import { runScripted } from '../agent/harness.ts';
import { DRIVERS } from '../agent/mock-api.ts';
import { createAlteredScript } from '../agent/scripts.ts';
import { openSession, readLeafBodies } from '../mcp/session.ts';
import { parseJsonLines, runUnstomp } from '../support/cli.ts';
import { createTempDirectory } from '../support/environment.ts';

const cwd = createTempDirectory();
const demo = buildCase(DEMO_RECIPE);
const image = writeImage(demo, join(cwd, 'disk.raw'));
/** Without the journals, $FILE_NAME is the only source of each original creation time. */
const { mft } = writeCollection(demo, join(cwd, 'collection'));
const getOutput = (...args) => runUnstomp(args.map(String), { cwd }).stdout;
const parseCsv = (text) => parse(text, { bom: true, columns: true });
const ESTIMATE = 'an estimate from $FILE_NAME alone';

let estimatedRow: Row;
let corroboratedRow: Row;
/** Has a corroborated creation time, an estimated modified time and an unknown changed time. */
let mixedRow: Row;
beforeAll(() => {
  const imageRows = parseJsonLines(getOutput('scan', image, '--format', 'jsonl'));
  corroboratedRow = imageRows[0];
  mixedRow = imageRows.find(({ path }) => path.endsWith('beacon.dll'));
  estimatedRow = parseJsonLines(getOutput('scan', mft, '--format', 'jsonl')).find(
    ({ path }) => path === corroboratedRow.path,
  );
});

test('jsonl and explain mark each change, and the leaves do not', () => {
  expect(estimatedRow.changes[0]).toMatchObject({ field: 'created', sources: ['$FILE_NAME'], estimated: true });
  expect(mixedRow.changes.map(({ original, estimated }) => [original !== null, estimated])).toEqual([
    [true, false],
    [true, true],
    [false, false],
  ]);
  expect(JSON.parse(getOutput('explain', image, mixedRow.record, '--format', 'json')).changes).toEqual(
    mixedRow.changes,
  );
  expect(getOutput('explain', mft, estimatedRow.record)).toMatch(
    /\(an estimate from \$FILE_NAME alone\).*created, according to \$FN \(estimated\)/s,
  );
  expect(JSON.stringify(readLeafBodies(join(cwd, 'unstomp-case')))).not.toContain('"estimated"');
});

test('verify-leaf says "originally" only of a corroborated time', () => {
  getOutput('prove', 'unstomp-case', mixedRow.leaf, '--out', 'proof');
  const text = getOutput('verify-leaf', 'proof');
  const [created, modified] = mixedRow.changes;
  expect(text).toContain(`originally ${created.original}`);
  expect(text).toContain(`possibly ${modified.original} (an estimate from $LogFile alone)`);
});

test.each(['csv', 'mftecmd'])('%s ends with EstimatedFields', (format) => {
  const rows = parseCsv(getOutput('scan', image, '--all', '--format', format));
  expect(Object.keys(rows[0]).slice(-2)).toEqual(['Acts', 'EstimatedFields']);
  const markedRows = rows.filter(({ EstimatedFields }) => EstimatedFields !== '');
  expect(markedRows).toMatchObject([{ Leaf: String(mixedRow.leaf), EstimatedFields: 'modified' }]);
});

test('bodyfile marks the line of an estimate', () => {
  const text = getOutput('scan', image, '--format', 'bodyfile');
  expect(text).toContain('beacon.dll (original created) [unstomp');
  expect(text).toContain('beacon.dll (original modified) (estimated) [unstomp');
});

test('timesketch marks the event of an estimate', () => {
  const events = parseJsonLines(getOutput('scan', image, '--format', 'timesketch')).filter(
    ({ record, timestamp_desc }) => record === mixedRow.record && timestamp_desc.startsWith('Original'),
  );
  expect(events).toMatchObject([
    { timestamp_desc: 'Original created', estimated: false, message: expect.not.stringContaining('estimate') },
    {
      timestamp_desc: 'Original modified',
      estimated: true,
      sources: ['$LogFile'],
      message: expect.stringContaining('an estimate from $LogFile alone'),
    },
  ]);
});

describe('timeline', () => {
  test.each(['jsonl', 'timesketch'])('%s marks each event that gives an estimate', (format) => {
    const listMarkedEvents = (evidence, { path }) =>
      parseJsonLines(getOutput('timeline', evidence, '--path', path, '--format', format)).flatMap(
        ({ event, estimated }) => (estimated ? event : []),
      );
    expect(listMarkedEvents(mft, estimatedRow)).toEqual(expect.arrayContaining(['stored-created', 'arrived']));
    expect(listMarkedEvents(image, mixedRow)).toEqual(['original-modified']);
    expect(listMarkedEvents(image, corroboratedRow)).toEqual([]);
  });

  test('csv ends with Estimated', () => {
    const rows = parseCsv(getOutput('timeline', mft, '--path', estimatedRow.path, '--format', 'csv'));
    expect(Object.keys(rows[0]).slice(-3)).toEqual(['Detail', 'Evidence', 'Estimated']);
    expect(rows.find(({ Event }) => Event === 'arrived')).toMatchObject({
      Estimated: 'True',
      Detail: `the inferred creation time is ${ESTIMATE}`,
    });
  });

  test('the table marks the arrival and the centre of the window', () => {
    const text = getOutput('timeline', mft, '--around', estimatedRow.record);
    expect(text).toContain(`the inferred creation time is ${ESTIMATE}`);
    expect(text).toContain(`the centre of this window is ${ESTIMATE}`);
    expect(getOutput('timeline', image, '--around', corroboratedRow.record)).not.toContain('estimate');
  });
});

test('every MCP result that gives an estimate has estimated and sources', async () => {
  const { call } = await openSession(cwd, { built: true });
  const expected = { estimated: true, sources: ['$FILE_NAME'] };
  const { record } = estimatedRow;
  const image_path = mft;
  const { findings, groups } = await call('scan_image', { image_path });
  const finding = findings.find((candidate) => candidate.record === record);
  expect(finding.changes[0]).toMatchObject(expected);
  expect(groups.find(({ group }) => group === finding.group)).toMatchObject(expected);
  expect((await call('detect_record', { image_path, mft_record: record })).changes[0]).toMatchObject(expected);
  expect((await call('verify_leaf', { leaf: finding.leaf })).finding.changes[0]).toMatchObject(expected);

  const isArrival = (entry) => entry.record === record && entry.event === 'arrived';
  const search = await call('inspect_mft', { image_path, around: record, within: '1s' });
  expect(search).toMatchObject({ centre_estimated: true, centre_sources: ['$FILE_NAME'] });
  expect(search.files.find(isArrival)).toMatchObject(expected);
  const { events, nearby } = await call('inspect_mft', {
    image_path,
    around: search.centre,
    within: '1s',
    sources: ['mft'],
  });
  expect([events.find(isArrival), nearby.find(isArrival)]).toMatchObject([expected, expected]);

  const corroborated = await call('detect_record', { image_path: image, mft_record: record });
  expect(corroborated.changes[0]).toMatchObject({ estimated: false, sources: corroboratedRow.changes[0].sources });
});

test('investigate marks the arrival time that it searched around', () => {
  const text = getOutput('investigate', mft, '--case', 'investigated');
  expect(text).toContain(`the inferred creation time of record ${estimatedRow.record} is ${ESTIMATE}`);
  expect(JSON.stringify(readLeafBodies(join(cwd, 'investigated')))).not.toContain('estimate');
});

test.each([
  [{ estimated: undefined }, 'unmarked-estimate'],
  [{ estimated: false }, 'value-not-in-leaf'],
  [{ sources: ['$J', '$LogFile'] }, 'value-not-in-leaf'],
])('a claim with %o on an estimate is rejected as %s', async (override, expectedCode) => {
  const script = createAlteredScript('claim', (claim) => [
    ['claim', { ...claim, times: claim.times.map((time) => (time.estimated ? { ...time, ...override } : time)) }],
  ]);
  const run = await runScripted(DRIVERS[0], script, image);
  expect(run.steps('rejection').map(({ details }) => details.code)).toEqual([expectedCode]);
});
