import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { EMPTY_ARTIFACT_TIMESTAMPS } from '../../src/artifacts/observation.ts';
import { findContextEvents } from '../../src/case/query/context-events.ts';
import { findFiles } from '../../src/case/query/find-files.ts';
import { locateRecord } from '../../src/case/query/locate.ts';
import { Timeline } from '../../src/case/query/timeline/timeline.ts';
import { examineEvidence } from '../../src/case/scan/examine.ts';
import { formatTime, SECOND } from '../../src/core/filetime.ts';
import { judgeVolume } from '../../src/engine/judged-volume.ts';
import { buildCase, DEMO_RECIPE, writeCollection } from '../../synthetic-case/index.ts';
import { createTempDirectory, getCorpusPath, hasCorpus } from '../support/environment.ts';

const examinePath = (path) => examineEvidence(path, { privateKey: true });
const examineRecipe = (recipe) =>
  examinePath(writeCollection(buildCase(recipe), join(createTempDirectory(), 'host')).directory);
const catchError = (call) => {
  try {
    call();
  } catch (error) {
    return error;
  }
};

describe('on a generated volume', async () => {
  const examination = await examineRecipe(DEMO_RECIPE);
  const [judged] = examination.volumes;
  const allEvents = [...new Timeline(examination)];

  test('the full timeline is sorted, and has each stored time and USN record once', () => {
    expect(allEvents.map(({ time }) => time)).toEqual(allEvents.map(({ time }) => time).sort());
    const { mft, journal } = judged.volume;
    const usns = allEvents.filter(({ source }) => source === 'usn').map(({ usn }) => usn);
    expect(usns.toSorted((a, b) => a - b)).toEqual([...journal.usn.subarray(0, journal.count)]);
    expect(allEvents.filter(({ source, usn }) => source === 'log' && usns.includes(usn))).toEqual([]);
    const listed = allEvents.filter(({ macb }) => macb).map(({ record, time }) => `${record} ${time}`);
    expect(new Set(listed).size).toBe(listed.length);
    for (let record = 0; record < mft.count; record++) {
      const { si, fn } = judged.getFileFacts(record);
      const times = [...Object.values(si ?? {}), ...Object.values(fn ?? {})].filter(Boolean);
      expect(listed).toEqual(expect.arrayContaining(times.map((time) => `${record} ${formatTime(time)}`)));
    }
  });

  test('a window selects exactly its part of the full timeline, to 100 ns', async () => {
    const index = fc.nat(allEvents.length - 1);
    await fc.assert(
      fc.property(index, index, (a, b) => {
        const [from, to] = [allEvents[Math.min(a, b)].time, allEvents[Math.max(a, b)].time];
        const expected = allEvents.filter(({ time }) => time >= from && time <= to);
        expect(JSON.stringify([...new Timeline(examination, { from, to })])).toBe(JSON.stringify(expected));
      }),
      { numRuns: 25 },
    );
  });

  test('artifacts give events for existing files, missing files and clock changes', () => {
    const [record] = judged.findings;
    const at = judged.inferredCreationTimes.get(record) + BigInt(SECOND);
    const observation = { source: 'shortcut', event: 'opened', relation: 'was', basis: 'stored', before: null, at };
    const location = { process: null, file: '\\a.lnk', offset: 0, resolution: 1 };
    const copies = ['created', 'modified'].map((field) => ({
      ...observation,
      ...location,
      field,
      value: at - 5n,
      tie: 'path',
    }));
    const subject = { path: 'C:\\Temp\\gone.exe', reference: null, serial: null, machine: null };
    const ran = { ...copies[0], source: 'Prefetch', event: 'ran', relation: 'not-after', basis: 'clock', subject };
    const cached = { ...copies[1], source: 'ShimCache', event: 'cached', at: null, value: 5n, subject };
    const step = { ...location, source: 'Security log', from: at + 1n, to: 7n, isBySystem: true };
    const artifactTimestamps = {
      ...EMPTY_ARTIFACT_TIMESTAMPS,
      byRecord: new Map([[record, copies]]),
      unmatched: [ran, cached],
      clockSteps: [step],
    };
    const judgedWithArtifacts = judgeVolume(judged.volume, true, artifactTimestamps);
    const listArtifactEvents = (query) =>
      [...new Timeline({ ...examination, volumes: [judgedWithArtifacts] }, query)].filter(
        ({ source }) => source === 'witness',
      );
    expect(listArtifactEvents({})).toMatchObject([
      { event: 'had-modified', origin: 'ShimCache', time: formatTime(5n) },
      { event: 'opened', record, detail: expect.stringMatching(/^created was .*; modified was .*; in \\a.lnk$/) },
      { event: 'ran', record: null, path: '\\Temp\\gone.exe', deleted: true },
      { event: 'clock-set', path: '', deleted: false },
    ]);
    expect(listArtifactEvents({ path: 'GONE.*' })).toHaveLength(2);
    expect(findContextEvents(judgedWithArtifacts, [record])[0]).toContainEqual({
      time: formatTime(at),
      source: 'Prefetch',
      event: 'ran',
      record: null,
      path: '\\Temp\\gone.exe',
    });
  });

  test('context events do not depend on which other records are requested', () => {
    const batchResult = findContextEvents(judged, judged.findings);
    expect(batchResult).toEqual(judged.findings.map((record) => findContextEvents(judged, [record])[0]));
  });
});

test('an ambiguous name is an error', async () => {
  const createPart = (directory) => ({ scenario: 'set-file-time', name: 'twin.exe', directory });
  const examination = await examineRecipe({
    parts: [createPart('One'), createPart('Two'), { ...createPart('Two'), name: 'twin.exe.bak' }],
  });
  const resolvePath = (record) => examination.volumes[0].paths.getPath(locateRecord(examination, { record }).record);
  expect(['c:/one/TWIN.exe', 'two\\twin.exe', '.bak'].map(resolvePath)).toEqual([
    '\\One\\twin.exe',
    '\\Two\\twin.exe',
    '\\Two\\twin.exe.bak',
  ]);
  expect(catchError(() => resolvePath('twin.exe'))).toMatchObject({ code: 'which-file', total: 2 });
  expect(catchError(() => resolvePath('twin'))).toMatchObject({ code: 'which-file', total: 3 });
  for (const name of ['\\twin.exe', '\\One\\twin', 'nothing', ''])
    expect(catchError(() => resolvePath(name)).code).toBe('no-such-file');
});

describe.skipIf(!hasCorpus)('on real volumes', () => {
  test('the stomped svchost.exe is listed at its true creation time, among the intrusion’s files', async () => {
    const examination = await examinePath(getCorpusPath('xp-intrusion'));
    const [contextEvents] = findContextEvents(examination.volumes[0], [3022]);
    expect(contextEvents.map(({ path }) => path.split('\\').at(-1))).toEqual(
      expect.arrayContaining([
        '63b75a3e-77699f39',
        'pkxezy1tji98.exe',
        'PKXEZY1TJI98.EXE-0BCBF29B.pf',
        'winclient.reg',
      ]),
    );
    expect(contextEvents.length).toBeLessThanOrEqual(10);
    const findRecords = (query) => findFiles(examination, query).files.map(({ record }) => record);
    expect(findRecords({ name: 'SpinLock.exe' })).toEqual([7793]);
    expect(findRecords({ name: '\\DOCUME~1\\tdungan\\LOCALS~1\\Temp\\PKXEZY~1.EXE' })).toEqual([3019]);
    expect(findRecords({ folder: 'dllhost' })).toEqual([3022, 3023]);
    expect(findRecords({ name: '*.exe', around: 3022, within: '2m' })).toEqual([3019, 3022]);
    expect(findRecords({ name: '*.exe', around: 3022, within: '2m', skip: 1, limit: 1 })).toEqual([3022]);
    expect(
      findFiles(examination, { name: 'svchost.exe', from: '2012-04-03', to: '2012-04-03' }).files[0],
    ).toMatchObject({
      record: 3022,
      event: 'arrived',
      time: '2012-04-03T00:35:02.5615496Z',
    });
    const forged = new Timeline(examination, { path: 'dllhost\\svchost.exe', to: '2003-03-31' });
    expect([...forged]).toMatchObject([{ event: 'stored-created', arrived: '2012-04-03T00:35:02.5615496Z' }]);
  });

  test('a search of hard-linked files matches a brute-force search of every path', async () => {
    const examination = await examinePath(getCorpusPath('win7-benign'));
    const { paths, volume } = examination.volumes[0];
    const all = Array.from(volume.mft.kind, (kind, record) =>
      kind === 1 ? volume.mft.getNameRows(record).map((row) => paths.getNamePath(row)) : [],
    );
    for (const [name, regex] of [
      ['*shell*', /shell[^\\]*$/i],
      ['\\windows\\system32\\*.dll', /^\\windows\\system32\\[^\\]*\.dll$/i],
      ['*defender*\\**\\*.mui', /defender[^\\]*\\.*\.mui$/i],
    ] as const) {
      const expected = all.flatMap((links, record) => (links.some((path) => regex.test(path)) ? record : []));
      const found = new Set(findFiles(examination, { name, limit: 1e6 }).files.map(({ record }) => record));
      expect(expected.length).toBeGreaterThan(0);
      expect(expected.filter((record) => !found.has(record))).toEqual([]);
    }
  });

  test('a former name selects the file’s whole history, and excludes other files in the reused record', async () => {
    const examination = await examinePath(getCorpusPath('kape-stomp/collection'));
    const renamed = [...new Timeline(examination, { path: '*renamed shortly thereafter.txt', sources: ['usn'] })];
    const names = renamed.filter(({ event }) => event.startsWith('renamed')).map(({ path }) => path);
    expect(names.at(0)).toBe('\\New Text Document.txt');
    expect(names.at(-1)).toMatch(/rename test\.txt$/);
    expect(new Set(renamed.map(({ record, sequence }) => `${record} ${sequence}`)).size).toBe(1);
    expect(findFiles(examination, { name: 'sdeletetest.txt' }).files).toMatchObject([{ deleted: true }]);
  });
});
