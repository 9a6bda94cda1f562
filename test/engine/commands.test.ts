import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { buildTrial, createPlan, writeCollection } from '../../synthetic-case/index.ts';
import { SECOND } from '../../synthetic-case/time.ts';
import { parseJsonLines, runUnstomp, scanRows } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus } from '../support/environment.ts';

const COLLECTION = getCorpusPath('kape-stomp/collection');
const [MFT, USN] = ['$MFT', '$Extend/$J'].map((name) => join(COLLECTION, 'D', name));
const [CREATED_AT, COPIED, FORGED] = [
  '2020-12-13T14:38:16.5493588Z',
  '2018-12-13T14:33:25.0000000Z',
  '2016-12-13T14:33:25.0000000Z',
];
const STOMPED_AT = '2020-12-13T14:39:04.9990060Z';

const runExplain = (...args) => JSON.parse(runUnstomp(['explain', ...args, '--format', 'json']).stdout);
const filterCreated = (acts) => acts.filter(({ field }) => field === 'created');

describe.skipIf(!hasCorpus)('episodes', () => {
  test('jsonl includes explained episodes, in time order, and counts each file with set timestamps once', () => {
    const { status, stdout } = runUnstomp(['episodes', COLLECTION, '--format', 'jsonl']);
    const episodes = parseJsonLines(stdout);
    expect(status).toBe(2);
    expect(episodes.map(({ from }) => from)).toEqual(episodes.map(({ from }) => from).sort());
    const findEpisode = (record) => episodes.find((episode) => episode.record === record);
    expect(findEpisode(51)).toMatchObject({
      group: 'episode-51',
      from: STOMPED_AT,
      files: 1,
      verdict: 'confirmed',
      cause: null,
    });
    expect(findEpisode(48)).toMatchObject({
      verdict: 'clean',
      cause: 'safe-save',
      evidence: expect.stringContaining('rename onto the old name'),
    });
    const rowsWithSetTimes = scanRows(COLLECTION, '--all').rows.filter(({ reason }) => reason !== 'consistent');
    expect(episodes.reduce((sum, { files }) => sum + files, 0)).toBe(rowsWithSetTimes.length);
  });

  test('the table lists time, file count, reason and path, and the evidence for each cause', () => {
    const { stdout } = runUnstomp(['episodes', COLLECTION]);
    expect(stdout).toMatch(/2020-12-13 14:39:04 +1 +confirmed +rewritten +\\This file.*\(record 51\)/);
    expect(stdout).toMatch(/2020-12-13 14:53:20 +6 +clean +set-at-creation +\\/);
    expect(stdout).toMatch(/WHAT SHOWS EACH CAUSE[\s\S]*safe-save +A program saved/);
  });
});

describe.skipIf(!hasCorpus)('explain', () => {
  test('accepts a partial name, and lists the files if several match', () => {
    expect(runExplain(COLLECTION, 'THEN TIMESTOMPED').record).toBe(51);
    const { status, stdout, stderr } = runUnstomp(['explain', COLLECTION, 'timestomped']);
    expect([status, stdout]).toEqual([1, '']);
    expect(stderr).toMatch(/ 47 {2}\\This[\s\S]* 51 {2}\\This[\s\S]*choose one by its record number/);
  });

  test('shows content only with --content, and only if it is resident', () => {
    expect(runExplain(COLLECTION, '51')).not.toHaveProperty('content');
    expect(runUnstomp(['explain', COLLECTION, '51', '--content']).stdout).toMatch(
      /CONTENT\n[\s\S]*\| 12\/13\/2016 09:33:25/,
    );
    expect(runExplain(COLLECTION, '45', '--content').content).toEqual([
      expect.stringContaining('not stored in the $MFT'),
    ]);
  });
});

test('explain reports a stomped file whose record was reused', () => {
  const built = buildTrial(createPlan({ family: 'A10', seed: 1, style: 'typed', delay: 600n * SECOND }));
  const { mft, usn, logfile, boot } = writeCollection(built, createTempDirectory());
  const [{ record, sequence, path }] = built.trial.files;
  const args = [mft, `${record}`, '--usn', usn, '--logfile', logfile, '--boot', boot];
  const current = runExplain(...args);
  expect(current).toMatchObject({
    verdict: 'clean',
    earlierOwners: [{ record, sequence, path, verdict: 'provisional' }],
  });
  expect(current.sequence).toBeGreaterThan(sequence);
  const { status, stdout } = runUnstomp(['explain', ...args]);
  expect(status).toBe(2);
  expect(stdout).toContain(`AN EARLIER FILE IN THIS RECORD\n${path}`);
});

describe.skipIf(!hasCorpus)('the outputs claim only what the evidence shows', () => {
  const EXPECTED_WRITES = [
    { before: CREATED_AT, after: COPIED, at: CREATED_AT, cause: 'set-at-creation' },
    { before: COPIED, after: FORGED, at: STOMPED_AT, cause: null },
  ];
  let rows = [];
  let caseDirectory = '';

  beforeAll(() => {
    caseDirectory = join(createTempDirectory(), 'case');
    rows = scanRows(COLLECTION, '--case', caseDirectory).rows;
  });

  test('each write has its previous value, in rows, leaves, the table and explain', () => {
    expect(filterCreated(rows[0].acts)).toMatchObject(EXPECTED_WRITES);
    expect(filterCreated(runExplain(COLLECTION, '51').judgement.acts)).toMatchObject(EXPECTED_WRITES);
    const leaves = readFileSync(join(caseDirectory, 'ledger/leaves.jsonl'), 'utf8');
    expect(filterCreated(parseJsonLines(leaves)[rows[0].leaf].body.judgement.acts)).toMatchObject(EXPECTED_WRITES);
    const { stdout } = runUnstomp(['scan', COLLECTION]);
    for (const { at, before, after } of EXPECTED_WRITES)
      expect(stdout).toContain(`${at}  $SI created ${before} -> ${after}`);
    expect(stdout).not.toMatch(/betray|on this volume (is|are) similar|with only \d+ like it/i);
  });

  test('a tool is named only if the call pattern matches, and never on an anomaly', () => {
    const tools = rows.map(({ record, methods }) => [record, methods.flatMap((method) => method.tools)]);
    expect(tools).toEqual([
      [51, ['NewFileTime', 'SKTimeStamp']],
      [47, []],
    ]);
  });

  test('a call in the creating session passes the recorded gate', () => {
    expect(rows[1].changes[0].at).toBe('2020-12-13T14:34:05.0604104Z');
    expect(runExplain(COLLECTION, '47').judgement.gates.recorded.result).toBe('pass');
  });

  test('explain lists every USN session', () => {
    const { stdout } = runUnstomp(['explain', COLLECTION, '51']);
    expect(stdout).toMatch(/14:39:14\S+ +\$J +OBJECT_ID_CHANGE[\s\S]*14:39:33\S+ +\$J +DATA_EXTEND/);
  });

  test('a forged $FN time is not reported as the inferred creation time', () => {
    const [, history] = runUnstomp(['explain', getCorpusPath('raw-edit'), '39']).stdout.match(
      /HISTORY\n([\s\S]*)GATES/,
    );
    expect(history).toContain('2020-04-19T10:18:47.5782615Z');
    expect(history).not.toMatch(/^ +2015-/m);
  });

  test('without $LogFile, no gate refutes a cause that remains possible', () => {
    const { gates } = runExplain(MFT, '51', '--usn', USN).judgement;
    expect(gates.recorded.facts.join(' ')).toContain('one of its BASIC_INFO_CHANGE records set the value');
    expect(gates.unexplained).toEqual({
      result: 'untestable',
      facts: [expect.stringMatching(/^Not ruled out: a copy/)],
    });
  });

  test('a value from one source is printed as an estimate, not as the original', () => {
    const { stdout } = runUnstomp(['scan', MFT]);
    expect(stdout).toMatch(new RegExp(`created +${COPIED} +only estimated`));
    expect(stdout).toMatch(/estimate +\$SI created was 2020-12-13T14:34:05.0594095Z, according to \$FILE_NAME alone/);
  });
});
