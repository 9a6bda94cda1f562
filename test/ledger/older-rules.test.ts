import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { addNote } from '../../src/case/notes.ts';
import { buildCaseState } from '../../src/case/state.ts';
import { verifyReport } from '../../src/case/verify/verify-report.ts';
import {
  Case,
  explainRecord,
  loadTrustedKeys,
  proveLeaf,
  scanImage,
  verifyCaseLeaf,
  verifyDb,
  verifyProof,
  writeReport,
} from '../../src/index.ts';
import { formatLeafVerification, formatVerification } from '../../src/report/text/verification.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, ROOT } from '../support/environment.ts';
import { copyCase, createExaminer, listFailureCodes } from './cases.ts';

// Simulates a release with later rules, which then reads cases that release 0.1.0 wrote.
vi.mock('../../src/engine/rules/version.ts', async (original) => ({
  RULES_VERSION: (await original()).RULES_VERSION + 1,
}));

const getFixturePath = (name) => join(ROOT, 'test/fixtures/v1-whole', name);
const trusted = await loadTrustedKeys([getFixturePath('throw-away.pub')]);
const evidence = readdirSync(getFixturePath('evidence')).map((name) => getFixturePath(`evidence/${name}`));
const { leaves } = await verifyDb(getFixturePath('case'), trusted);

/** Asserts that the case verifies alone and against `paths`, and supports proofs, reports and appends. */
async function expectCompatible(directory, key, trustedKeys, paths) {
  const { verification, leaves: caseLeaves } = await verifyDb(directory, trustedKeys, { evidence: paths });
  expect(verification).toMatchObject({ failures: [], rederived: 0, rederiveWith: ['Unstomp 0.1.0'] });
  expect(new Set(verification.evidence.map(({ result }) => result))).toEqual(new Set(['files-only']));
  expect([...formatVerification(verification)][0]).toMatch(
    /^Verified\. Only Unstomp 0\.1\.0 can re-derive its \d+ verdicts/,
  );
  const { index } = caseLeaves.find(({ body }) => body.kind === 'verdict');
  expect([...formatLeafVerification(await verifyCaseLeaf(directory, index, trustedKeys))][0]).toMatch(
    /^Verified\..*Unstomp 0\.1\.0/,
  );

  const openCase = await Case.open(copyCase(directory), { key });
  expect((await scanImage(openCase, paths[0])).reused).toBe(false);
  await addNote(openCase, { about: [index], decision: 'malicious', text: 'Years later.' });
  const extended = await verifyDb(openCase.directory, trustedKeys, {
    since: join(directory, 'ledger/checkpoint'),
    evidence: [paths[0]],
  });
  expect(listFailureCodes(extended.verification)).toEqual([]);
  const [before, after] = [buildCaseState([caseLeaves]), buildCaseState([extended.leaves])];
  expect(after.hosts).toHaveLength(before.hosts.length);
  expect(after.findings.length).toBeGreaterThanOrEqual(before.findings.length);
  expect(after.findFile(0, index).decision).toBe('malicious');
  expect(
    (await writeReport([openCase.directory], trustedKeys, join(createTempDirectory(), 'report.html'))).written,
  ).toBe(true);
}

test('the fixture has every kind of leaf and verdict, and 22 reasons', () => {
  const judgements = leaves.flatMap(({ body }) => body.judgement ?? []);
  expect(new Set(leaves.map(({ body }) => body.kind))).toEqual(
    new Set(['scan-open', 'verdict', 'scan-close', 'audit']),
  );
  expect(new Set(judgements.map(({ verdict }) => verdict)).size).toBe(5);
  expect(new Set(judgements.map(({ verdict, reason }) => `${verdict} ${reason}`)).size).toBe(22);
  expect(buildCaseState([leaves])).toMatchObject({
    hosts: { length: 7 },
    unread: [{ body: { evidence: 'unread.bin' } }],
  });
});

test('the fixture is fully supported', async () => {
  await expectCompatible(getFixturePath('case'), getFixturePath('throw-away.key'), trusted, evidence);
  expect(
    (await verifyDb(getFixturePath('case'), trusted, { since: getFixturePath('earlier.checkpoint') })).verification
      .verified,
  ).toBe(true);
  expect(await proveLeaf(getFixturePath('case'), 1)).toBe(readFileSync(getFixturePath('finding.tlog-proof'), 'utf8'));
});

describe('a signer who claims an older rules version', async () => {
  const examiner = await createExaminer();
  const bodies = leaves.map(({ body }) => body);
  const confirmed = bodies.find(({ judgement }) => judgement?.verdict === 'confirmed');
  const open = bodies.find(({ kind, scan }) => kind === 'scan-open' && scan === confirmed.scan);
  const options = { evidence: [getFixturePath(`evidence/${open.evidence}`)] };
  const verifyBodies = async (...extraBodies) => examiner.verify(await examiner.sign([open, ...extraBodies]), options);

  test('cannot confirm a clean file, change a timestamp, or omit the facts', async () => {
    const openCase = await examiner.open();
    const { examination } = await scanImage(openCase, options.evidence[0]);
    const { file } = explainRecord(examination, { record: 5 });
    const moved = { ...confirmed.file, si: { ...confirmed.file.si, created: confirmed.file.fn.changed } };
    expect(listFailureCodes(await verifyBodies(confirmed))).not.toContain('finding-differs@1');
    expect(listFailureCodes(await verifyBodies({ ...confirmed, file }))).toContain('finding-differs@1');
    expect(listFailureCodes(await verifyBodies({ ...confirmed, file: moved }))).toContain('finding-differs@1');
    expect(listFailureCodes(await verifyBodies({ ...confirmed, facts: null }))).toEqual(['facts-malformed@1']);
  });

  test('cannot omit a confirmed finding', async () => {
    const result = await verifyBodies();
    expect(result.evidence[0].changes).toContainEqual(
      expect.objectContaining({ leaf: null, path: confirmed.file.path }),
    );
    expect(listFailureCodes(result)).toContain('finding-left-out@0');
  });
});

describe.skipIf(!hasCorpus)('cases of real evidence', () => {
  const getReleasedPath = (name) => getCorpusPath('released-v1', name);
  const loadKeys = () => loadTrustedKeys([getReleasedPath('examiner.pub')]);
  const others = ['win7-benign', 'raw-edit/si-vs-fn.raw', 'images/two-volumes-shadows.raw', 'images/bitlocker.raw'];

  test.each([
    ['kape', ['kape-stomp/collection']],
    ['xp-agent', ['xp-intrusion']],
    ['sweep', ['kape-stomp/collection', ...others]],
    ['synthetic', ['released-v1/demo.raw']],
  ])('%s is fully supported', async (name, paths) => {
    await expectCompatible(
      getReleasedPath(name),
      getReleasedPath('examiner.key'),
      await loadKeys(),
      paths.map((path) => getCorpusPath(path)),
    );
  });

  test('the proof and the report verify', async () => {
    expect(verifyProof(readFileSync(getReleasedPath('kape-1.tlog-proof'), 'utf8'), await loadKeys()).verified).toBe(
      true,
    );
    expect((await verifyReport(getReleasedPath('report.html'), await loadKeys())).verified).toBe(true);
  });
});
