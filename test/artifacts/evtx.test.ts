import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { evtxParser } from '../../src/artifacts/catalog.ts';
import { MAX_EVENT_COUNT } from '../../src/artifacts/evtx/event-extractor.ts';
import { EvtxStreamParser } from '../../src/artifacts/evtx/stream-parser.ts';
import { deduplicateClockSteps } from '../../src/artifacts/match.ts';
import { DAY, fromIso, HOUR, SECOND, toIso } from '../../synthetic-case/time.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import {
  buildClockChangeEvent,
  buildEventLog,
  buildFileCreateEvent,
  buildTimeChangeEvent,
  LOG_DIRECTORY,
  SYSMON_LOG,
  updateChecksums,
} from './evtx-builder.ts';
import { listFiles, parseMutations, parseSample } from './helpers.ts';

const NOON = fromIso('2024-05-06T12:00:00.1230000Z');
const buildStomp = (index) =>
  buildTimeChangeEvent(`C:\\f${index}.exe`, { at: NOON + BigInt(index) * SECOND, before: NOON, value: NOON - DAY });
const buildStomps = (count) => Array.from({ length: count }, (_, index) => buildStomp(index));
const parseLog = (content, path = SYSMON_LOG) => parseSample(evtxParser, content, path);
const getChunkOffset = (index) => 4096 + index * 65_536;
const formatSysmonTime = (time) => (time === null ? undefined : toIso(time).slice(0, 23).replace('T', ' '));

/** Returns the relevant fields of the log at `path`, as libevtx prints them. */
function runEvtxexport(path) {
  const xml = execFileSync('evtxexport', ['-f', 'xml', path], { encoding: 'utf8', maxBuffer: 1 << 28 });
  const events = xml.split('<Event').filter((part) => /^[ >]/.test(part)).length;
  const [observations, steps] = [[], []];
  for (const event of xml.split('</Event>')) {
    const kind = `${/Provider Name="Microsoft-Windows-(.*?)"/.exec(event)?.[1]} ${/<EventID.*?>(\d+)/.exec(event)?.[1]}`;
    const getField = (name) => new RegExp(`<Data Name="${name}">(.*?)<`).exec(event)?.[1].replaceAll('&amp;', '&');
    const machine = /<Computer>(.*?)</.exec(event)?.[1];
    if (kind === 'Sysmon 2' || (kind === 'Sysmon 11' && !getField('TargetFilename').includes(':', 2))) {
      const fields = ['TargetFilename', 'UtcTime', 'CreationUtcTime', 'PreviousCreationUtcTime', 'Image'];
      observations.push([machine, ...fields.map(getField)].join());
    } else if (kind === 'Kernel-General 1' || kind === 'Security-Auditing 4616') {
      const [from, to] = [getField('OldTime') ?? getField('PreviousTime'), getField('NewTime')];
      if (from !== to) steps.push([machine, from.slice(0, 27), to.slice(0, 27), getField('ProcessName')].join());
    }
  }
  return { events, observations: observations.sort(), steps: steps.sort() };
}

async function summarizeLog(path) {
  const { observations, clockSteps, damage } = await parseLog(path);
  expect(damage).toBeUndefined();
  const parser = new EvtxStreamParser(() => {});
  parser.push(readFileSync(path), 0);
  return {
    events: parser.recordCount,
    observations: observations
      .map(({ subject, at, value, before, process }) =>
        [subject.machine, subject.path, ...[at, value, before].map(formatSysmonTime), process].join(),
      )
      .sort(),
    steps: clockSteps
      .map(({ machine, from, to, process }) =>
        [machine, toIso(from).slice(0, 27), toIso(to).slice(0, 27), process].join(),
      )
      .sort(),
  };
}

describe.skipIf(!hasPrograms('evtxexport'))('against evtxexport', () => {
  test.skipIf(!hasCorpus)('every real log, clean or dirty, has equal events and values', async () => {
    const logs = Object.values(listFiles(getCorpusPath('witnesses'))).filter((path) => path.endsWith('.evtx'));
    const totals = { events: 0, observations: 0, steps: 0 };
    for (const path of logs) {
      const expected = runEvtxexport(path);
      expect(await summarizeLog(path), path).toEqual(expected);
      totals.events += expected.events;
      totals.observations += expected.observations.length;
      totals.steps += expected.steps.length;
    }
    expect(totals.observations).toBeGreaterThan(851);
    expect(totals.steps).toBeGreaterThan(300);
  });

  test('a generated log has equal events and values', async () => {
    const path = join(createTempDirectory(), 'made.evtx');
    writeFileSync(
      path,
      buildEventLog([
        ...buildStomps(50),
        buildFileCreateEvent('C:\\ü.txt', { at: NOON }),
        buildClockChangeEvent(NOON, NOON - HOUR, 'C:\\a.exe'),
      ]),
    );
    expect(await summarizeLog(path)).toEqual({ ...runEvtxexport(path), events: 52 });
  });
});

describe('events', () => {
  test('parses Sysmon event 2 with its process and offset', async () => {
    const log = buildEventLog([buildStomp(1)]);
    const { observations, period } = await parseLog(log);
    expect(observations).toMatchObject([
      { relation: 'set-to', value: NOON - DAY, before: NOON, at: NOON + SECOND, resolution: 10_000, offset: 4608 },
    ]);
    expect(observations[0].process).toMatch(/powershell\.exe$/);
    expect(period).toEqual({ from: NOON + SECOND, to: NOON + SECOND });
  });

  test("keeps an overwritten file's creation time, and ignores stream creation", async () => {
    const events = [
      buildFileCreateEvent('C:\\a.zip', { at: NOON, value: NOON - DAY }),
      buildFileCreateEvent('C:\\a.zip:Zone.Identifier', { at: NOON }),
      buildTimeChangeEvent('C:\\b.zip:mark', { at: NOON, before: NOON, value: NOON - HOUR }),
    ];
    expect((await parseLog(buildEventLog(events))).observations).toMatchObject([
      { event: 'time-set', subject: { path: 'C:\\b.zip' } },
      { event: 'created', relation: 'was', value: NOON - DAY, at: NOON, subject: { path: 'C:\\a.zip' } },
    ]);
  });

  test.each([
    ['30828-09-14 02:48:05.477', 9_223_372_036_854_770_000n],
    ['1601-01-01 00:00:00.000', 0n],
    ['2024-05-06 12:00:00', undefined],
    ['-', undefined],
  ])('parses the Sysmon time %s', async (CreationUtcTime, value) => {
    const { observations, damage } = await parseLog(
      buildEventLog([buildStomp(0), { ...buildStomp(1), data: { ...buildStomp(1).data, CreationUtcTime } }]),
    );
    expect([observations[1]?.value, damage === undefined]).toEqual([value, value !== undefined]);
  });

  test('parses Kernel-General event 1, and merges it with the equal Security event', async () => {
    const security = buildClockChangeEvent(NOON, NOON - DAY, 'C:\\a.exe');
    const data = { OldTime: NOON, NewTime: NOON - DAY };
    const system = { ...security, provider: 'Microsoft-Windows-Kernel-General', channel: 'System', id: 1, data };
    const { clockSteps } = await parseLog(buildEventLog([system, security]));
    expect(clockSteps).toMatchObject([
      { source: 'System log', from: NOON, to: NOON - DAY, process: null },
      { source: 'Security log' },
    ]);
    expect(deduplicateClockSteps(clockSteps)).toMatchObject([{ process: 'C:\\a.exe', isBySystem: false }]);
  });

  test("ignores another provider's event with the same ID", async () => {
    expect((await parseLog(buildEventLog([{ ...buildStomp(1), provider: 'Other' }]))).observations).toEqual([]);
  });

  test.each([
    ['C:\\Windows\\System32\\svchost.exe', true],
    ['C:\\Program Files\\Qemu-ga\\qemu-ga.exe', true],
    ['C:\\Users\\a\\Windows\\System32\\svchost.exe', false],
    ['C:\\Users\\a\\vmtoolsd.exe', false],
    ['C:\\Windows\\System32\\rundll32.exe', false],
    ['C:\\Windows\\System32\\cmd.exe', false],
  ])('a clock change by %s has isBySystem %s', async (process, isBySystem) => {
    expect(
      (await parseLog(buildEventLog([buildClockChangeEvent(NOON, NOON - DAY, process)]))).clockSteps,
    ).toMatchObject([{ process, isBySystem }]);
  });

  test.skipIf(!hasCorpus).each([
    ['evtx/clock/server2022', []],
    ['evtx/clock/win10', []],
    ['evtx/clock/win11', []],
    ['hosts/win10-busy/evtx', []],
    ['evtx/clock/win10-belkasoft', Array(2).fill('C:\\Windows\\System32\\SystemSettingsAdminFlows.exe')],
  ])('%s: deduplicates both logs, and only user changes lack isBySystem', async (directory, userProcesses) => {
    const readClockSteps = async (name) => (await parseLog(getCorpusPath('witnesses', directory, name))).clockSteps;
    const [system, security] = [await readClockSteps('System.evtx'), await readClockSteps('Security.evtx')];
    const steps = deduplicateClockSteps([...system, ...security]);
    expect(steps).toHaveLength(system.length);
    expect(steps.filter(({ isBySystem }) => !isBySystem).map(({ process }) => process)).toEqual(userProcesses);
  });
});

describe('files', () => {
  test('identifies the channel by content, and skips other channels', async () => {
    expect(
      (await parseLog(buildEventLog(buildStomps(3)), `${LOG_DIRECTORY}\\Archive-old.bak`)).observations,
    ).toHaveLength(3);
    expect(
      await parseLog(buildEventLog([{ ...buildStomp(1), channel: 'Application' }]), `${LOG_DIRECTORY}\\A.evtx`),
    ).toEqual({
      observations: [],
    });
    expect(await parseLog(buildEventLog(buildStomps(3)), `${LOG_DIRECTORY}\\ForwardedEvents.evtx`)).toMatchObject({
      logLocation: 'forwarded',
    });
    expect(await parseLog(Buffer.from('notes'), `${LOG_DIRECTORY}\\notes.txt`)).toEqual({ observations: [] });
    await expect(parseLog(Buffer.from('notes'))).rejects.toThrow('not an EVTX file');
  });

  test('reads all records despite stale headers', async () => {
    const log = buildEventLog(buildStomps(100));
    log.writeUInt16LE(1, 42);
    log.writeUInt32LE(log.readUInt32LE(getChunkOffset(2) + 44), getChunkOffset(2) + 48);
    expect(await parseLog(updateChecksums(log))).toMatchObject({ observations: { length: 100 }, damage: undefined });
  });

  test('accepts arbitrary or trimmed unused space at the end', async () => {
    const log = buildEventLog(buildStomps(50));
    for (const bytes of [Buffer.concat([log, Buffer.alloc(70_000, 'x')]), log.subarray(0, -20_000)]) {
      expect(await parseLog(bytes)).toMatchObject({ observations: { length: 50 }, damage: undefined });
    }
  });

  test.each([
    [
      'a changed byte',
      (log) => log.fill(7, getChunkOffset(1) + 3000, getChunkOffset(1) + 3001),
      60,
      '1 of the 64 KiB chunks are damaged',
    ],
    ['a zeroed chunk', (log) => log.fill(0, getChunkOffset(1), getChunkOffset(2)), 60, '1 of the 64 KiB chunks'],
    ['truncation', (log) => log.subarray(0, getChunkOffset(1)), 40, 'declares 3 chunks, found 1'],
  ])('reports %s, and reads the other chunks', async (_, corrupt, expectedCount, damage) => {
    const result = await parseLog(corrupt(buildEventLog(buildStomps(100))));
    expect(result.observations).toHaveLength(expectedCount);
    expect(result.damage).toContain(damage);
  });

  test('keeps the newest events at the limit, separately per event type', async () => {
    const [old, flood] = [
      buildEventLog([buildStomp(0), buildFileCreateEvent('C:\\old', { at: NOON })]),
      buildEventLog(Array(100).fill(buildFileCreateEvent('C:\\a', { at: NOON + DAY })), 100),
    ];
    const result = await parseLog(Buffer.concat([old, ...Array(MAX_EVENT_COUNT / 100).fill(flood.subarray(4096))]));
    expect(result.observations).toHaveLength(MAX_EVENT_COUNT + 1);
    expect(result.observations.filter(({ at }) => at === NOON)).toMatchObject([{ event: 'time-set' }]);
    expect(result.damage).toContain('1 older events');
  });
});

describe('seeded mutations', () => {
  const SEEDS = {
    generated: () => buildEventLog([...buildStomps(30), buildClockChangeEvent(NOON, NOON - HOUR, 'C:\\a.exe')], 16),
    real: () => readFileSync(getCorpusPath('witnesses/evtx/sysmon-851.evtx')).subarray(0, getChunkOffset(2)),
  };
  for (const [name, createLog] of Object.entries(SEEDS)) {
    test.skipIf(name === 'real' && !hasCorpus)(
      `${name}: never crashes, and checksums reject every changed value`,
      async () => {
        const original = createLog();
        const getKey = ({ value, before, at, subject }) => [value, before, at, subject.path].join();
        const known = new Set((await parseLog(original)).observations.map(getKey));
        const mutated = await parseMutations(original, 150, parseLog);
        expect(
          mutated
            .flatMap((result) => result?.observations ?? [])
            .filter((observation) => !known.has(getKey(observation))),
        ).toEqual([]);
        const rechecksummed = await parseMutations(original, 300, (bytes) => parseLog(updateChecksums(bytes)));
        expect(rechecksummed.some((result) => result?.damage?.includes('events could not be read'))).toBe(true);
      },
    );
  }
});
