import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { collectArtifactTimestamps } from '../../src/artifacts/collect.ts';
import { matchRecord } from '../../src/artifacts/match.ts';
import { EMPTY_ARTIFACT_TIMESTAMPS } from '../../src/artifacts/observation.ts';
import { MAX_OBSERVATION_COUNT_FOR_CREATIONS, parseArtifactFiles } from '../../src/artifacts/parse-files.ts';
import { ArtifactDiagnostics } from '../../src/artifacts/parser.ts';
import { PathIndex } from '../../src/artifacts/path-index.ts';
import { PathResolver } from '../../src/ntfs/mft/path-resolver.ts';
import { DAY, fromIso } from '../../synthetic-case/time.ts';
import { readLooseVolume } from '../support/volumes.ts';
import {
  buildClockChangeEvent,
  buildEventLog,
  buildFileCreateEvent,
  LOG_DIRECTORY,
  SYSMON_LOG,
} from './evtx-builder.ts';
import { createFileTree } from './helpers.ts';
import { buildMft } from './mft-builder.ts';
import { buildPrefetch } from './prefetch-builder.ts';

const NOON = fromIso('2024-05-06T12:00:00.1230000Z');
const FILES = [
  { path: '\\Program Files', isFolder: true, shortName: 'PROGRA~1' },
  {
    path: '\\Program Files\\Long name.exe',
    record: 50,
    sequence: 3,
    shortName: 'LONGNA~1.EXE',
    links: ['\\x\\link.exe'],
  },
  { path: '\\a.exe', record: 51, isDeleted: true },
  { path: '\\a.exe', record: 52 },
  { path: '\\old.txt', record: 53, isDeleted: true, born: NOON },
  { path: '\\old.txt', record: 54, isDeleted: true, born: NOON - DAY },
  { path: '\\Straße é.txt', record: 55 },
  { path: '\\case', record: 56 },
  { path: '\\CASE', record: 57 },
  { path: '\\odd\ud800.txt', record: 58 },
  { path: '\\Users\\analyst\\Sysmon.evtx' },
  { path: `${LOG_DIRECTORY}\\Renamed.evtx` },
];
const volume = await readLooseVolume({ mft: buildMft(FILES) });

describe('matchRecord', () => {
  const index = new PathIndex(volume.mft);
  const KNOWN = { serial: 7, likelySerial: 7, letter: 'C', machines: new Set(['HOST']) };
  const UNKNOWN = { serial: undefined, likelySerial: undefined, letter: undefined, machines: new Set() };
  const describeMatch = (subject, identifiers = KNOWN) => {
    const found = matchRecord(
      { path: null, reference: null, serial: null, machine: null, ...subject },
      volume.mft,
      index,
      identifiers,
    );
    return typeof found === 'string' ? found : `${found.record} by ${found.tie}`;
  };
  const reference = { record: 50, sequence: 3 };

  test.each([
    ['c:\\PROGRAM FILES\\long NAME.exe', '50 by path'],
    ['\\??\\C:\\PROGRA~1\\LONGNA~1.EXE', '50 by path'],
    ['\\\\?\\C:\\x\\link.exe', '50 by path'],
    ['SYSVOL\\a.exe', '52 by path'],
    ['C:\\old.txt', '53 by path'],
    ['C:\\STRAßE É.TXT', '55 by path'],
    ['C:\\odd\ud800.txt', '58 by path'],
    ['C:\\STRASSE É.TXT', 'no-record'],
    ['C:\\case', 'no-record'],
    ['C:\\x\\lınk.exe', 'no-record'],
    ['C:\\x\\a.exe', 'no-record'],
    ['D:\\a.exe', 'other-volume'],
    ['\\\\server\\c$\\a.exe', 'other-volume'],
    ['\\Device\\HarddiskVolume2\\a.exe', 'other-volume'],
    ['\\Device\\HarddiskVolumeShadowCopy2\\a.exe', 'other-volume'],
  ])('%s: %s', (path, expected) => expect(describeMatch({ path })).toBe(expected));

  test("matches a device path by serial number, and requires the volume's own drive letter", () => {
    expect(describeMatch({ path: '\\VOLUME{1-7}\\A.EXE', serial: 7 })).toBe('52 by path');
    expect(describeMatch({ path: '\\DEVICE\\HARDDISKVOLUME2\\A.EXE', serial: 7 })).toBe('52 by path');
    expect(describeMatch({ path: '\\VOLUME{1-8}\\A.EXE', serial: 8 })).toBe('other-volume');
    expect(describeMatch({ path: 'C:\\a.exe', serial: 8 })).toBe('other-volume');
    expect(describeMatch({ path: 'X:\\a.exe', serial: 7 })).toBe('other-volume');
    expect(describeMatch({ path: 'C:\\a.exe', serial: 7 }, UNKNOWN)).toBe('other-volume');
  });

  test('matches a reference after a rename, and never falls back to the path', () => {
    expect(describeMatch({ path: 'E:\\before.txt', reference, serial: 7, machine: 'host.example.org' })).toBe(
      '50 by reference',
    );
    expect(describeMatch({ path: 'C:\\a.exe', reference: { record: 52, sequence: 9 }, serial: 7 })).toBe('no-record');
    expect(describeMatch({ path: 'C:\\a.exe', reference: { record: 2 ** 31, sequence: 1 }, serial: 7 })).toBe(
      'no-record',
    );
    expect(describeMatch({ path: 'C:\\x\\link.exe', reference, serial: 8 })).toBe('other-volume');
    expect(describeMatch({ path: 'C:\\x\\link.exe', reference, serial: 7, machine: 'clone' })).toBe('other-volume');
  });

  test('requires an equal name if either serial number is unknown', () => {
    expect(describeMatch({ path: 'C:\\moved\\link.exe', reference, serial: 7 }, UNKNOWN)).toBe('50 by reference');
    expect(describeMatch({ path: 'C:\\before.txt', reference, serial: 7 }, UNKNOWN)).toBe('other-volume');
    expect(describeMatch({ reference, serial: 7 }, UNKNOWN)).toBe('other-volume');
    expect(describeMatch({ path: 'C:\\x\\link.exe', reference })).toBe('50 by reference');
    expect(describeMatch({ path: 'D:\\x\\link.exe', reference })).toBe('other-volume');
    expect(describeMatch({ path: 'C:\\a.exe', reference })).toBe('no-record');
  });
});

describe('collectArtifactTimestamps', () => {
  const collect = (contents, targetVolume = volume) =>
    collectArtifactTimestamps(targetVolume, [{ snapshot: null, tree: createFileTree(contents) }]);
  const buildCreation = (path, overrides = {}) => buildFileCreateEvent(path, { at: NOON, ...overrides });
  const buildClockStep = (machine) => buildClockChangeEvent(NOON, NOON - DAY, 'C:\\a.exe', machine);
  const listMatchedPaths = ({ byRecord }) =>
    [...byRecord.keys()].map((record) => new PathResolver(volume.mft).getPath(record));
  const PREFETCH = '\\Windows\\Prefetch';
  const buildRun = (path, serial) => buildPrefetch(path.split('\\').pop(), [NOON], [[path]], serial);

  test('returns the empty result if there are no artifacts', async () =>
    expect(await collect({ '\\a.txt': Buffer.alloc(1) })).toEqual(EMPTY_ARTIFACT_TIMESTAMPS));

  test('hashes a log, and matches its observations or keeps them as unmatched', async () => {
    const log = buildEventLog([
      buildCreation('C:\\a.exe'),
      buildCreation('C:\\gone\ud800'),
      buildCreation('E:\\old.txt'),
    ]);
    const timestamps = await collect({ [SYSMON_LOG]: log });
    expect([...timestamps.byRecord]).toMatchObject([[52, [{ source: 'Sysmon', tie: 'path', file: SYSMON_LOG }]]]);
    expect(timestamps.unmatched).toMatchObject([{ subject: { path: 'C:\\gone<U+D800>' } }]);
    const sha256 = createHash('sha256').update(log).digest('hex');
    expect(timestamps.files).toEqual([
      { source: 'event log', path: SYSMON_LOG, size: log.length, sha256, facts: 2, from: NOON, to: NOON },
    ]);
  });

  test('infers the drive letter from the Windows directory', async () => {
    const process = 'D:\\Windows\\explorer.exe';
    const log = buildEventLog([buildCreation('C:\\a.exe', { process }), buildCreation('D:\\old.txt', { process })]);
    expect(listMatchedPaths(await collect({ [SYSMON_LOG]: log }))).toEqual(['\\old.txt']);
  });

  test('accepts the earlier names of a machine', async () => {
    const timestamps = await collect({
      [`${LOG_DIRECTORY}\\Security.evtx`]: buildEventLog([buildClockStep('HOST.example.org')]),
      [SYSMON_LOG]: buildEventLog([buildCreation('C:\\a.exe', { machine: 'WIN-1' }), buildCreation('C:\\old.txt')]),
    });
    expect(listMatchedPaths(timestamps)).toEqual(['\\a.exe', '\\old.txt']);
  });

  test.each([SYSMON_LOG, `${LOG_DIRECTORY}\\Renamed.evtx`, '\\Users\\analyst\\Sysmon.evtx', '\\Sysmon.evtx'])(
    "skips another machine's log at %s, with a diagnostic",
    async (path) => {
      const foreign = buildEventLog([
        buildCreation('C:\\a.exe', { machine: 'OTHER' }),
        buildClockChangeEvent(NOON, NOON + DAY, 'C:\\a.exe', 'OTHER'),
      ]);
      const timestamps = await collect({
        [`${LOG_DIRECTORY}\\Security.evtx`]: buildEventLog([buildClockStep('HOST')]),
        [path]: foreign,
      });
      expect(timestamps).toMatchObject({ byRecord: { size: 0 }, unmatched: [], clockSteps: [{ to: NOON - DAY }] });
      expect(timestamps.diagnostics).toMatchObject([
        { kind: 'skipped', text: `${path}: not used: it is from another machine, OTHER` },
      ]);
    },
  );

  test('uses a single renamed or manually added log, but not one among user files', async () => {
    const log = buildEventLog([buildCreation('C:\\a.exe')]);
    expect(listMatchedPaths(await collect({ [`${LOG_DIRECTORY}\\Renamed.evtx`]: log }))).toEqual(['\\a.exe']);
    expect(listMatchedPaths(await collect({ '\\evtx\\sysmon.evtx': log }))).toEqual(['\\a.exe']);
    expect(listMatchedPaths(await collect({ '\\Users\\analyst\\Sysmon.evtx': log }))).toEqual([]);
    const other = buildEventLog([buildCreation('C:\\old.txt', { machine: 'OTHER' })]);
    expect(listMatchedPaths(await collect({ '\\1.evtx': log, '\\2.evtx': other }))).toEqual([]);
    const collected = buildEventLog([buildCreation('C:\\a.exe'), buildCreation('C:\\old.txt', { machine: 'OTHER' })]);
    expect(listMatchedPaths(await collect({ [`${LOG_DIRECTORY}\\Renamed.evtx`]: collected }))).toEqual([]);
  });

  test("rejects artifacts that were collected with another volume's $MFT", async () => {
    const contents = {
      [SYSMON_LOG]: buildEventLog([buildCreation('C:\\a.exe')]),
      [`${PREFETCH}\\1.pf`]: buildRun('\\WINDOWS\\B.EXE', 7),
    };
    const dataVolume = await readLooseVolume({ mft: buildMft([{ path: '\\a.exe' }], { hasWindows: false }) });
    for (const targetVolume of [dataVolume, { ...volume, serial: 8 }]) {
      expect(await collect(contents, targetVolume)).toMatchObject({
        byRecord: { size: 0 },
        diagnostics: [{ kind: 'unusable' }],
      });
    }
    expect(listMatchedPaths(await collect(contents, { ...volume, serial: 7 }))).toEqual(['\\a.exe']);
  });

  test('infers the serial number from Prefetch without $Boot', async () => {
    const traces = [buildRun('\\WINDOWS\\B.EXE', 7), buildRun('\\A.EXE', 7), buildRun('\\OLD.TXT', 8)];
    const contents = Object.fromEntries(traces.map((trace, index) => [`${PREFETCH}\\${index}.pf`, trace]));
    expect(listMatchedPaths(await collect(contents))).toEqual(['\\a.exe']);
  });

  test('deduplicates the observations of shadow copies', async () => {
    const [first, second] = [buildCreation('C:\\a.exe'), buildCreation('C:\\old.txt')];
    const trees = [[second], [first, second], [second]].map((events, index) => ({
      snapshot: index ? `vss${index}` : null,
      tree: createFileTree({ [SYSMON_LOG]: buildEventLog([...events, buildClockStep('HOST')]) }),
    }));
    const { byRecord, files, clockSteps } = await collectArtifactTimestamps(volume, trees);
    expect([...byRecord.values()]).toMatchObject([[{ file: SYSMON_LOG }], [{ file: `vss1${SYSMON_LOG}` }]]);
    expect(files.map(({ path }) => path)).toEqual([SYSMON_LOG, `vss1${SYSMON_LOG}`]);
    expect(clockSteps).toHaveLength(1);
  });

  test('drops creation events but keeps timestamp writes at the observation limit', async () => {
    const subject = { path: 'C:\\a.exe', reference: null, serial: null, machine: null };
    const createObservation = (event, value) => ({ source: 'test', event, value: BigInt(value), subject });
    const lists = [
      Array.from({ length: MAX_OBSERVATION_COUNT_FOR_CREATIONS }, (_, index) => createObservation('created', index)),
      [createObservation('created', -1), createObservation('time-set', 0)],
    ];
    const tree = createFileTree({ '\\0': Buffer.alloc(0), '\\1': Buffer.alloc(0) });
    const found = lists.map((observations, index) => {
      const parseFile = (file, reader) => reader.readAll(file, 1).then(() => ({ observations }));
      return { parser: { source: 'test', parseFile }, snapshot: null, tree, file: tree.getFile(`\\${index}`) };
    });
    const diagnostics = new ArtifactDiagnostics();
    expect((await parseArtifactFiles(found as never, diagnostics, {}))[1].observations).toMatchObject([
      { event: 'time-set' },
    ]);
    expect(diagnostics.toArray()).toMatchObject([{ kind: 'damaged' }]);
  });

  test('lists and counts damaged files, and uses the others', async () => {
    const broken = Array.from({ length: 30 }, (_, index) => [`${PREFETCH}\\${index + 10}.pf`, Buffer.alloc(99)]);
    const timestamps = await collect({
      ...Object.fromEntries(broken),
      [SYSMON_LOG]: buildEventLog([buildCreation('C:\\a.exe')]),
    });
    expect(listMatchedPaths(timestamps)).toEqual(['\\a.exe']);
    expect(timestamps.diagnostics.map(({ text }) => text).slice(4)).toEqual([
      `${PREFETCH}\\14.pf: not a Prefetch file: no SCCA signature at offset 4`,
      'Prefetch: 25 more files are damaged',
    ]);
  });
});
