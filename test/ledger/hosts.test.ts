import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { getHostKey } from '../../src/case/identity.ts';
import { getOrSignVerdict } from '../../src/case/query/detect-record.ts';
import { scanImage } from '../../src/case/scan/scan-image.ts';
import { buildCaseState } from '../../src/case/state.ts';
import { VERDICTS } from '../../src/engine/rules/judgement.ts';
import { buildCase, createStompRecipe, writeCollection } from '../../synthetic-case/index.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory } from '../support/environment.ts';
import { createExaminer, scanEvidence } from './cases.ts';

const examiner = await createExaminer();
const createCollection = (...names) =>
  writeCollection(buildCase(createStompRecipe(names)), join(createTempDirectory(), 'triage'));
const [firstCollection, secondCollection] = [createCollection('a.exe'), createCollection('b.exe')];
const getCaseState = (...cases) => buildCaseState(cases.map((openCase) => [...openCase.leaves()]));
const listScanStates = ({ hosts }) =>
  hosts.map(({ scans }) => scans.map(({ body, state }) => `${body.evidence} ${state}`));

async function createScannedCase(...paths) {
  const openCase = await examiner.open();
  for (const path of paths) await scanImage(openCase, path);
  return openCase;
}

test('a query on evidence that the case already has reuses its scan, under any name', async () => {
  const openCase = await examiner.open();
  await scanImage(openCase, firstCollection.directory, { name: 'ws01' });
  const secondScan = await scanImage(await examiner.open(openCase.directory), firstCollection.directory);
  expect(secondScan).toMatchObject({ reused: true, open: { index: 0, body: { evidence: 'ws01' } } });
  expect(
    (await getOrSignVerdict(openCase, secondScan, { record: secondScan.findings[0].body.file.record })).index,
  ).toBe(1);
  expect(await getOrSignVerdict(openCase, secondScan, { record: 5 })).toMatchObject({
    index: 3,
    body: { evidence: 'ws01' },
  });
  expect(await examiner.verify(openCase.directory, { evidence: [firstCollection.directory] })).toMatchObject({
    verified: true,
    scans: [{}],
  });
});

test('a scan with the journals supersedes that of the $MFT alone, in either order and across cases', async () => {
  expect(listScanStates(getCaseState(await createScannedCase(firstCollection.mft, firstCollection.directory)))).toEqual(
    [['$MFT superseded', 'triage current']],
  );
  expect(listScanStates(getCaseState(await createScannedCase(firstCollection.directory, firstCollection.mft)))).toEqual(
    [['triage current', '$MFT superseded']],
  );
  const [mftOnlyCase, fullCase] = [
    await createScannedCase(firstCollection.mft),
    await createScannedCase(firstCollection.directory),
  ];
  for (const caseState of [getCaseState(mftOnlyCase, fullCase), getCaseState(fullCase, mftOnlyCase, fullCase)]) {
    expect(caseState).toMatchObject({
      hosts: [{ name: 'triage' }],
      counts: { confirmed: 1, anomaly: 0 },
      findings: [{ now: null }],
    });
  }
});

test('hosts stay distinct if they share only a name or a recovery partition', async () => {
  expect(
    getCaseState(await createScannedCase(firstCollection.directory, secondCollection.directory)).hosts.map(
      ({ name }) => name,
    ),
  ).toEqual(['triage', 'triage #2']);
  const getKey = (mfts, evidence, refused = []) =>
    getHostKey({ evidence, refused, volumes: [...mfts].map((sha256) => ({ artifacts: [{ name: '$MFT', sha256 }] })) });
  expect(getKey('ra', 'ws01')).toBe(getKey('ar', 'copy'));
  const createEncryptedEntries = (fingerprint) => [{ name: 'p2', fingerprint }];
  const keys = [
    ...['r', 'a', 'ra', 'rb'].map((mfts) => getKey(mfts, 'disk')),
    getKey('r', 'disk', createEncryptedEntries('1')),
    getKey('r', 'disk', createEncryptedEntries('2')),
    getKey('r', 'other', createEncryptedEntries('1')),
  ];
  expect(new Set(keys).size).toBe(keys.length);
});

describe('a host that cannot be read', () => {
  function createUnreadableCollection() {
    const directory = join(createTempDirectory(), 'triage');
    mkdirSync(directory);
    writeFileSync(join(directory, '$MFT'), 'cut');
    return directory;
  }

  test('is recorded even if scanned alone, and is not cleared by another host with the same name', async () => {
    const directory = createTempDirectory();
    const { status, stderr } = runUnstomp([
      'scan',
      createUnreadableCollection(),
      '--case',
      directory,
      '--key',
      examiner.key,
    ]);
    expect([status, stderr.trimEnd().split('\n').length]).toEqual([1, 1]);
    const openCase = await examiner.open(directory);
    await scanImage(openCase, firstCollection.directory);
    expect(getCaseState(openCase)).toMatchObject({ hosts: [{}], unread: [{ body: { evidence: 'triage' } }] });
    expect(await examiner.getOutput(directory)).toMatch(/^Verified\. 1 scan could read nothing\..*1 complete scan/s);
  });

  test('is cleared by a scan of the same path, or with the same explicit name', async () => {
    const [openCase, path] = [await examiner.open(), createUnreadableCollection()];
    for (const _ of [1, 2]) await expect(scanImage(openCase, path)).rejects.toThrow();
    await expect(scanImage(openCase, createUnreadableCollection(), { name: 'ws02' })).rejects.toThrow();
    expect(getCaseState(openCase).unread).toHaveLength(2);
    rmSync(path, { recursive: true });
    cpSync(firstCollection.directory, path, { recursive: true });
    await scanImage(openCase, path);
    await scanImage(openCase, secondCollection.directory, { name: 'ws02' });
    expect(listScanStates(getCaseState(openCase))).toEqual([
      ['triage unread', 'triage current'],
      ['ws02 unread', 'ws02 current'],
    ]);
    expect(getCaseState(openCase).unread).toEqual([]);
    expect((await scanImage(openCase, path)).reused).toBe(true);
    expect(await examiner.getFirstLine(openCase.directory, { evidence: [path, secondCollection.directory] })).toBe(
      'Verified.',
    );
  });
});

test('no appended leaf hides a finding or lowers its verdict', async () => {
  const { open, findings, close } = await scanEvidence(firstCollection.directory);
  const [coverage] = open.volumes;
  const extendedCoverage = { ...coverage, artifacts: [...coverage.artifacts, { name: 'vss1/$MFT', sha256: 'f' }] };
  const finding = fc.tuple(fc.constantFrom(...VERDICTS), fc.constantFrom('\\a', '\\b'), fc.boolean());
  const scan = fc
    .tuple(
      fc.constantFrom('x', 'y'),
      fc.constantFrom([], [coverage], [extendedCoverage]),
      fc.array(finding, { maxLength: 3 }),
      fc.boolean(),
    )
    .map(([id, volumes, verdicts, isClosed]) => [
      { ...open, scan: id, volumes, retries: ['x', 'y'] },
      ...(volumes.length > 0 ? verdicts : []).map(([verdict, path, asked]) => {
        const [{ file, judgement }] = findings;
        return { ...findings[0], scan: id, asked, file: { ...file, path }, judgement: { ...judgement, verdict } };
      }),
      ...(isClosed ? [{ ...close, scan: id }] : []),
    ]);
  await fc.assert(
    fc.property(fc.array(scan, { maxLength: 5 }), (scans) => {
      const leaves = scans.flat().map((body, index) => ({ index, body }));
      const { findings: reportedFindings, counts } = buildCaseState([leaves]);
      for (const { body } of leaves.filter(
        ({ body }) => body.kind === 'verdict' && body.judgement.verdict !== 'clean',
      )) {
        const { verdict } = reportedFindings.find((file) => file.body.file.path === body.file.path).body.judgement;
        expect(VERDICTS.indexOf(verdict)).toBeLessThanOrEqual(VERDICTS.indexOf(body.judgement.verdict));
        expect(counts[verdict]).toBeGreaterThan(0);
      }
    }),
  );
});
