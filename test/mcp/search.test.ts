import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Case } from '../../src/case/case.ts';
import { buildCase, createStompRecipe, DEMO_RECIPE, writeImage } from '../../synthetic-case/index.ts';
import { signUnchecked } from '../ledger/cases.ts';
import { createTempDirectory, DEMO_KEY, getCorpusPath, hasCorpus, ROOT } from '../support/environment.ts';
import { openSession, readLeafBodies } from './session.ts';

const image_path = 'disk.raw';
const demo = buildCase(DEMO_RECIPE);
const stomp = demo.truth.find(({ scenario }) => scenario === 'powershell');

function createEvidenceRoot(built = demo) {
  const root = createTempDirectory();
  writeImage(built, join(root, image_path));
  return root;
}

test('inspect_mft finds a file by substring, directory and inferred creation time', async () => {
  const { call, callExpectingError } = await openSession(createEvidenceRoot());
  const findRecords = async (search) =>
    (await call('inspect_mft', { image_path, ...search })).files.map(({ record }) => record);
  const [directory, name] = stomp.path.split(/\\(?=[^\\]*$)/);
  const { original, stored } = stomp.changes.find(({ field }) => field === 'created');
  for (const search of [
    { name: name.slice(1, -1).toUpperCase() },
    { name: stomp.path },
    { folder: directory, name: `${name[0]}*` },
    { from: original, to: original },
    { around: `${stomp.record}`, within: '1s' },
  ])
    expect(await findRecords(search), JSON.stringify(search)).toContain(stomp.record);
  expect(await findRecords({ name: 'no-such-name' })).toEqual([]);
  const { events } = await call('inspect_mft', { image_path, name: stomp.path, sources: ['log'] });
  expect(events.map(({ detail }) => detail?.untrusted).join()).toContain(`${original} to ${stored}`);
  expect(await callExpectingError('inspect_mft', { image_path })).toBe('usage');
  expect(await callExpectingError('inspect_mft', { image_path, mft_record: 5, name })).toBe('usage');
  expect(await callExpectingError('inspect_mft', { image_path, name, sources: ['witness'] })).toBe('no-witness');
});

test('a search is paged, and a token is valid only for its own search', async () => {
  const { call, callExpectingError } = await openSession(
    createEvidenceRoot(buildCase(createStompRecipe(Array.from({ length: 30 }, (_, n) => `file${n}.txt`)))),
  );
  const first = await call('inspect_mft', { image_path, name: 'file*.txt' });
  const page_token = first.next_page_token;
  const second = await call('inspect_mft', { image_path, name: 'file*.txt', page_token });
  expect([first.total, first.files.length, second.next_page_token]).toEqual([30, 25, null]);
  expect(new Set([...first.files, ...second.files].map(({ record }) => record)).size).toBe(30);
  expect(await callExpectingError('inspect_mft', { image_path, name: '*.txt', page_token })).toBe('bad-page-token');
});

test('scan_image puts each finding in exactly one group', async () => {
  const { call, callExpectingError } = await openSession(createEvidenceRoot());
  const { groups, total } = await call('scan_image', { image_path });
  const leaves = [];
  for (const { group, files, records } of groups) {
    const { findings } = await call('scan_image', { image_path, group });
    expect([findings.length, findings[0].record, findings[0].group]).toEqual([files, records[0], group]);
    leaves.push(...findings.map(({ leaf }) => leaf));
  }
  expect([leaves.length, new Set(leaves).size]).toEqual([total, total]);
  expect(await callExpectingError('scan_image', { image_path, group: 'none' })).toBe('no-such-group');
});

test('verdicts of older rules and leaves of unknown kinds are named, and unknown rules never verify', async () => {
  const caseDirectory = join(createTempDirectory(), 'case');
  cpSync(join(ROOT, 'test/fixtures/v1/demo-case'), caseDirectory, { recursive: true });
  const signingCase = await Case.open(caseDirectory, { key: DEMO_KEY });
  const later = await signingCase.append({ kind: 'from-a-later-release' });
  const { call } = await openSession(createTempDirectory(), { caseDirectory, key: DEMO_KEY });
  const older = { verified: true, rederive_with: ['Unstomp 0.1.0'] };
  const unknown_kinds = [{ kind: { untrusted: 'from-a-later-release' }, leaves: 1 }];
  expect(await call('verify_db')).toMatchObject({ ...older, rederived: 0, unknown_kinds });
  expect(await call('verify_leaf', { leaf: 1 })).toMatchObject({ ...older, rederived: false, finding: { leaf: 1 } });
  expect(await call('verify_leaf', { leaf: later.index })).toMatchObject({ verified: true, kind: 'unknown' });
  const leaf = await signUnchecked(caseDirectory, DEMO_KEY, [
    { ...readLeafBodies(caseDirectory)[1], rules: 999, asked: true },
  ]);
  const refused = {
    verified: false,
    failures: expect.arrayContaining([expect.objectContaining({ code: 'unknown-rules' })]),
  };
  expect(await call('verify_leaf', { leaf })).toMatchObject({ ...refused, finding: null });
  expect(await call('verify_db')).toMatchObject(refused);
});

describe.skipIf(!hasCorpus)('on xp-intrusion', () => {
  test('a client finds the dropper in three calls', async () => {
    const { call, callExpectingError, transcript } = await openSession(getCorpusPath());
    const evidence = { image_path: 'xp-intrusion' };
    const { groups, coverage } = await call('scan_image', evidence);
    const { findings } = await call('scan_image', { ...evidence, group: groups[0].group });
    const earliest = findings.find(({ changes }) => changes[0].original === groups[0].from);
    const { centre, nearby } = await call('inspect_mft', { ...evidence, around: earliest.record, within: '5m' });
    expect(centre).toMatch(/^2012-04-03T00:35:02/);
    expect(JSON.stringify(nearby)).toMatch(/Java.*pkxezy1tji98\.exe.*PKXEZY1TJI98\.EXE-.*winclient\.reg/);

    expect(coverage[0].witnesses).toMatchObject([{ source: 'shortcut', files: expect.any(Number) }]);
    expect((await call('inspect_mft', { ...evidence, name: 'spinlock.exe' })).total).toBeGreaterThan(0);
    expect(await callExpectingError('inspect_usnjrnl', evidence)).toBe('no-journal');
    expect(transcript.at(-1)).toContain('Call inspect_mft with around');
  });
});
