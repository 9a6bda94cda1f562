import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { classifyEvents } from '../../src/agent/correlation.ts';
import { formatInvestigation } from '../../src/agent/format-investigation.ts';
import { investigate } from '../../src/agent/investigate.ts';
import { MAX_EXAMINED_COUNT } from '../../src/agent/record-states.ts';
import { Case } from '../../src/case/case.ts';
import { scanImage } from '../../src/case/scan/scan-image.ts';
import { buildCase, createStompRecipe, writeImage } from '../../synthetic-case/index.ts';
import { openSession, readLeafBodies } from '../mcp/session.ts';
import { createTempDirectory, getCorpusPath, hasCorpus } from '../support/environment.ts';
import { runScripted } from './harness.ts';
import { createAlteredScript, createClaim, createExaminationCalls } from './scripts.ts';

const getTime = (seconds) => new Date(Date.UTC(2024, 0, 1, 12, 0, seconds)).toISOString();
const anchor = { time: getTime(0), action: 'was created', record: 70, path: '\\Windows\\help\\x.dll' };
const createEvent = (seconds, path, event = 'created') => ({
  time: getTime(seconds),
  source: '$MFT',
  event,
  record: 1,
  path,
});
const program = '\\Temp\\a-program-with-a-rather-long-name.exe';
const prefetchFile = '\\Windows\\Prefetch\\A-PROGRAM-WITH-A-RATHER-LONG--0A1B2C3D.pf';

test.each([
  ['was created and ran before the finding', [createEvent(-60, program), createEvent(-40, prefetchFile)], 'suspects'],
  [
    'was created before the finding, with its Prefetch file just after',
    [createEvent(-2, program), createEvent(8, prefetchFile)],
    'suspects',
  ],
  [
    'was created, and has an execution in an artifact',
    [createEvent(-60, program), createEvent(-50, program.toUpperCase(), 'ran')],
    'suspects',
  ],
  ['ran only after the finding', [createEvent(-60, program), createEvent(90, prefetchFile)], 'related'],
  ['was created after the finding', [createEvent(1, program), createEvent(12, prefetchFile)], 'related'],
  [
    'was created after another with its name ran',
    [createEvent(-90, prefetchFile), createEvent(-60, program)],
    'related',
  ],
  [
    'was created while another program ran',
    [createEvent(-60, program), createEvent(-40, '\\Windows\\Prefetch\\B.EXE-0A1B2C3D.pf')],
    'related',
  ],
  [
    'was created in a batch',
    [program, ...'abcd'].map((name, index) => createEvent(index, index ? `\\App\\${name}.dll` : name)),
    'arrived',
  ],
])('a program that %s', (_, nearby, expectedSection) => {
  const links = Object.entries(classifyEvents(anchor, nearby));
  expect(links.find(([, list]) => list.some(({ path }) => path === program))[0]).toBe(expectedSection);
});

test('findings beyond the limit are sampled from every group', async () => {
  const names = Array.from({ length: MAX_EXAMINED_COUNT + 20 }, (_, number) => `file${number}.txt`);
  const recipe = createStompRecipe(names);
  const image = writeImage(
    buildCase({ ...recipe, parts: [...recipe.parts, 'raw-edit'] }),
    join(createTempDirectory(), 'many.raw'),
  );
  const caseDirectory = join(createTempDirectory(), 'case');
  const run = await investigate(image, caseDirectory);
  const reviewed = readLeafBodies(caseDirectory).flatMap(({ event, details }) =>
    event === 'review' ? details.leaf : [],
  );
  expect([reviewed.length, run.examinedCount]).toEqual([MAX_EXAMINED_COUNT, MAX_EXAMINED_COUNT]);
  const getGroups = (findings) => new Set(findings.map(({ body }) => body.judgement.group));
  expect(getGroups(run.findings.filter(({ index }) => reviewed.includes(index)))).toEqual(getGroups(run.findings));
  expect([...formatInvestigation(run)].join('\n')).toContain(
    `${MAX_EXAMINED_COUNT} of ${run.findings.length} findings examined`,
  );
});

test('evidence that the case already has under another name is not signed again', async () => {
  const root = createTempDirectory();
  const caseDirectory = join(createTempDirectory(), 'case');
  const image = writeImage(buildCase(createStompRecipe(['a.txt'])), join(root, 'disk.raw'));
  const { open } = await scanImage(await Case.open(caseDirectory), image, { name: 'ws01' });
  expect((await investigate(image, caseDirectory)).open).toEqual(open);
  await (await openSession(root, { caseDirectory })).call('scan_image', { image_path: 'disk.raw' });
  const bodies = readLeafBodies(caseDirectory);
  expect(bodies.filter(({ kind }) => kind === 'scan-open')).toHaveLength(1);
  const calls = bodies.filter(({ event, text }) => event === 'tool-call' && text !== 'verify_db');
  expect(new Set(calls.map(({ details }) => details.scan))).toEqual(new Set([open.body.scan]));
});

describe('a finding on an earlier file in a reused record', () => {
  const image = writeImage(buildCase({ parts: ['stomp-delete-reuse'] }), join(createTempDirectory(), 'reused.raw'));

  test('is examined, and not compared with the record’s current file', async () => {
    const caseDirectory = join(createTempDirectory(), 'case');
    const { findings, queue } = await investigate(image, caseDirectory);
    expect(findings[0].body.file).toMatchObject({ deleted: true, fn: null, record: findings[1].body.file.record });
    expect(queue.map(({ finding }) => finding)).not.toContain(findings[0]);
    const steps = readLeafBodies(caseDirectory).filter(({ event, asked }) => asked || event === 'claim');
    expect(steps.map(({ details }) => details)).toMatchObject(
      findings.map(({ index, body }) => ({ leaf: index, path: body.file.path })),
    );
  });

  test('is not closed by a claim on the record’s current file', async () => {
    const script = ({ role, turn, imagePath, results }) => {
      if (role === 'sceptic' || turn > 2) return {};
      if (turn === 0) return { calls: [['scan_image', { image_path: imagePath }]] };
      const [finding] = results[0].findings;
      if (turn === 1)
        return { calls: createExaminationCalls(imagePath, finding, { expected_verdict: finding.verdict }) };
      expect(results[2]).toMatchObject({ deleted: false, other_findings: [finding] });
      return { calls: [['claim', createClaim(results[2])]] };
    };
    const run = await runScripted('openai', script, image);
    expect(run.steps('claim').map(({ actor, details }) => [actor, details.leaf === 1])).toEqual([
      ['investigator', false],
      ['code', true],
    ]);
    expect(run.steps('retraction')).toEqual([]);
  });
});

test('a retraction is printed with its file, statement and reason', async () => {
  const image = writeImage(buildCase(createStompRecipe(['a.txt'])), join(createTempDirectory(), 'single.raw'));
  const script = createAlteredScript('state_hypothesis', (input) => [
    ['state_hypothesis', { ...input, expected_verdict: 'clean' }],
  ]);
  expect([...formatInvestigation(await runScripted('openai', script, image))].join('\n')).toMatch(
    /RETRACTIONS.*\n.*a\.txt.*unverified\n +retracted +Its times were forged\.\n +reason +Expected clean, and leaf 1 says confirmed/,
  );
});

test.skipIf(!hasCorpus)('on xp-intrusion, the offline run identifies the dropper and audits it', async () => {
  const caseDirectory = join(createTempDirectory(), 'case');
  const run = await investigate(getCorpusPath('xp-intrusion'), caseDirectory);
  const { suspects, related, ran } = run.contexts.find(({ group }) =>
    group.members.some(({ body }) => body.file.record === 3022),
  );
  expect(suspects).toMatchObject([{ path: expect.stringMatching(/pkxezy1tji98\.exe$/), source: '$MFT' }]);
  expect(related.map(({ path }) => path).join()).toContain('winclient.reg');
  expect(ran.map(({ path }) => path).join()).toMatch(/PKXEZY1TJI98.*REG\.EXE.*HYDRAKATZ.*PE\.EXE/);
  expect([...formatInvestigation(run)].join('\n')).toMatch(/pkxezy1tji98\.exe.*\n +possible dropper/);
  expect(JSON.stringify(readLeafBodies(caseDirectory).filter(({ event }) => event === 'context'))).toContain(
    'pkxezy1tji98.exe',
  );
});
