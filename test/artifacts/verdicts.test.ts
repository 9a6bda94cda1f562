import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { evtxParser } from '../../src/artifacts/catalog.ts';
import { createUniformTimes, DAY, fromIso, HOUR, SECOND } from '../../synthetic-case/time.ts';
import { createDirectoryWithFiles } from '../evidence/helpers.ts';
import { parseJsonLines, runUnstomp } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus } from '../support/environment.ts';
import { buildEventLog, buildFileCreateEvent, buildTimeChangeEvent, SYSMON_LOG } from './evtx-builder.ts';
import { parseSample, readHostArtifacts } from './helpers.ts';
import { buildMft } from './mft-builder.ts';

const SYSMON = SYSMON_LOG.slice(1).replaceAll('\\', '/');

/** Scans `files` with the CLI. Returns the findings, and functions that run `explain` and `verify-db`. */
function runScan(files) {
  const [evidence, cwd] = [createDirectoryWithFiles(files), createTempDirectory()];
  const { stdout, status } = runUnstomp(['scan', evidence, '--format', 'jsonl'], { cwd });
  const explain = (record) => runUnstomp(['explain', evidence, `${record}`], { cwd }).stdout;
  const verify = () => runUnstomp(['verify-db', 'unstomp-case', '--evidence', evidence], { cwd });
  return { rows: parseJsonLines(stdout), status, explain, verify };
}

describe.skipIf(!hasCorpus)('a real LNK file', () => {
  const ORIGINAL = '2020-09-19T03:34:56.9704452Z';
  const [born, forged] = [fromIso(ORIGINAL), fromIso('2020-09-18T22:33:54.1234567Z')];
  const scan = (changes) => {
    const { $Boot, ...others } = readHostArtifacts('szechuan-dc01');
    const [lnkEntry] = Object.entries(others).filter(([path]) => path.endsWith('/Beth_Secret.lnk'));
    const file = { path: '\\FileShare\\Secret\\Beth_Secret.txt', record: 87_111, sequence: 2, ...changes };
    return runScan({ $Boot, [lnkEntry[0]]: lnkEntry[1], $MFT: buildMft([file]) });
  };

  test('shows a forgery of both $SI and $FN, and gives the original', () => {
    const { rows, explain, verify } = scan({ born: forged });
    expect(rows).toMatchObject([{ record: 87_111, verdict: 'provisional' }]);
    expect(JSON.stringify(rows)).toContain(ORIGINAL);
    expect(explain(87_111)).toContain('Beth_Secret.lnk');
    expect(verify().status).toBe(0);
  });

  test.each([
    ['an unmodified record', { born, si: { modified: born + HOUR, changed: born + HOUR } }],
    ['a later file with the same record and name', { born: born + DAY, sequence: 3 }],
  ])('leaves %s clean', (_, changes) => {
    expect(scan(changes)).toMatchObject({ rows: [], status: 0 });
  });
});

describe('Sysmon', () => {
  /** NTFS stores 100 ns, but Sysmon logs only milliseconds. */
  const addSubMilliseconds = (time) => (time % SECOND === 0n ? time : time + 4321n);

  test.skipIf(!hasCorpus)('none of 851 real events confirms a record that is consistent with it', async () => {
    const log = readFileSync(getCorpusPath('witnesses/evtx/sysmon-851.evtx'));
    const { observations } = await parseSample(evtxParser, log, SYSMON_LOG);
    const files = new Map();
    for (const { subject, value, before, at } of observations.toSorted((a, b) => Number(a.at - b.at))) {
      const earlier = files.get(subject.path.toUpperCase());
      const born = earlier?.value === before ? earlier.born : addSubMilliseconds(before);
      const si = {
        created: addSubMilliseconds(value),
        modified: addSubMilliseconds(value),
        changed: addSubMilliseconds(at),
      };
      files.set(subject.path.toUpperCase(), { path: subject.path.slice(2), born, si, value });
    }
    const isFolder = (path) => [...files.values()].some((other) => other.path.startsWith(`${path}\\`));
    const matchingFiles = [...files.values()]
      .sort((a, b) => a.path.length - b.path.length)
      .map((file) => ({ ...file, isFolder: isFolder(file.path) }));
    // A writer can set the creation time alone, or the modified time with it.
    for (const specs of [
      matchingFiles,
      matchingFiles.map((file) => ({ ...file, si: { ...file.si, modified: file.si.changed } })),
    ]) {
      const { rows, explain } = runScan({ $MFT: buildMft(specs), [SYSMON]: log });
      expect(rows.filter(({ verdict }) => verdict === 'confirmed')).toEqual([]);
      expect(explain(`${specs.at(-1).path}`)).toContain('Sysmon');
    }
  });

  const CREATED = fromIso('2024-05-06T12:00:00.1234567Z');
  const [at, forged] = [CREATED + 3n * HOUR, fromIso('2019-03-19T04:37:22.0000000Z')];
  const path = '\\Users\\a\\AppData\\Roaming\\update.exe';
  const $MFT = buildMft([{ path, record: 60, born: CREATED, si: { ...createUniformTimes(forged), changed: at } }]);
  const buildStompLog = (target) =>
    buildEventLog([
      buildFileCreateEvent(target, { at: CREATED }),
      buildTimeChangeEvent(target, { at, before: CREATED, value: forged }),
    ]);

  test('a logged stomp is confirmed with no journal, and names its process', () => {
    const { rows, explain, verify } = runScan({ $MFT, [SYSMON]: buildStompLog(`C:${path}`) });
    expect(rows).toMatchObject([{ record: 60, verdict: 'confirmed' }]);
    expect(explain(60)).toContain('powershell.exe');
    expect(verify().status).toBe(0);
  });

  test('the same event on another drive confirms nothing', () => {
    expect(runScan({ $MFT, [SYSMON]: buildStompLog(`E:${path}`) }).rows).toMatchObject([
      { record: 60, verdict: 'anomaly' },
    ]);
  });
});
