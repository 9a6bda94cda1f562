import { describe, expect, test } from 'vitest';
import { Case } from '../../src/case/case.ts';
import { verifyCaseLeaf } from '../../src/case/verify/verify-leaf.ts';
import { GATES } from '../../src/engine/rules/judgement.ts';
import { RULES_VERSION } from '../../src/engine/rules/version.ts';
import { loadTrustedKeys } from '../../src/ledger/key-files.ts';
import { runUnstomp, scanRows } from '../support/cli.ts';
import {
  createTempDirectory,
  DEMO_KEY,
  DEMO_PUBLIC_KEY_PATH,
  getCorpusPath,
  hasCorpus,
} from '../support/environment.ts';
import {
  createAuditBody,
  createExaminer,
  createStompedImage,
  listFailureCodes,
  scanEvidence,
  signUnchecked,
} from './cases.ts';

const examiner = await createExaminer();
const [open, finding, close] = (await scanEvidence(createStompedImage('a.exe'))).bodies;

const verifyBodies = async (...bodies) => examiner.verify(await examiner.sign(bodies));
const replaceJudgement = (body, change) => ({ ...body, judgement: { ...body.judgement, ...change } });
const setRulesVersion1 = (body) => ({ ...body, rules: 1 });
const setNextRulesVersion = (body) => ({ ...body, rules: RULES_VERSION + 1 });

describe('the demo key', () => {
  test.skipIf(!hasCorpus)('makes the real stomp provisional, in a case that verifies', () => {
    const directory = createTempDirectory();
    const { rows } = scanRows(getCorpusPath('kape-stomp/collection'), '--key', DEMO_KEY, '--case', directory);
    expect(rows[0]).toMatchObject({ record: 51, verdict: 'provisional' });
    expect(runUnstomp(['verify-db', directory, '--key', DEMO_PUBLIC_KEY_PATH])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('anyone can sign with it'),
    });
  });

  test.each([
    ['the current rules', (body) => body],
    ['rules version 1', setRulesVersion1],
  ])('cannot sign a confirmed verdict with %s, even with a valid signature', async (_, setVersion) => {
    const openCase = await Case.open(createTempDirectory(), { key: DEMO_KEY });
    const bodies = [setVersion(open), setVersion(finding), close];
    await expect(openCase.appendAll(bodies)).rejects.toMatchObject({ code: 'confirmed-by-demo-key' });
    await signUnchecked(openCase.directory, DEMO_KEY, bodies);
    const { status, stdout } = runUnstomp([
      'verify-db',
      openCase.directory,
      '--key',
      DEMO_PUBLIC_KEY_PATH,
      '--format',
      'json',
    ]);
    expect([status, listFailureCodes(JSON.parse(stdout))]).toEqual([2, ['confirmed-by-demo-key@1']]);
    const leaf = await verifyCaseLeaf(openCase.directory, 1, await loadTrustedKeys([DEMO_PUBLIC_KEY_PATH]));
    expect(listFailureCodes(leaf)).toEqual(['confirmed-by-demo-key@1']);
  });
});

describe('a verdict with a valid signature', () => {
  test.each(GATES)('cannot be confirmed unless the gate %s passed, with any rules', async (gate) => {
    for (const result of ['fail', 'untestable']) {
      const forgedBody = replaceJudgement(finding, {
        gates: { ...finding.judgement.gates, [gate]: { result, facts: [] } },
      });
      expect(listFailureCodes(await verifyBodies(open, forgedBody, close))).toEqual(['confirmed-without-gates@1']);
      expect(listFailureCodes(await verifyBodies(setRulesVersion1(open), setRulesVersion1(forgedBody), close))).toEqual(
        ['confirmed-without-gates@1'],
      );
    }
  });

  test('must equal the judgement that its facts give, in every field', async () => {
    const [change] = finding.judgement.changes;
    for (const forgedBody of [
      replaceJudgement(finding, { score: finding.judgement.score + 1 }),
      replaceJudgement(finding, { changes: [{ ...change, original: change.stored }] }),
      replaceJudgement(finding, { summary: 'The defendant did it.' }),
      replaceJudgement(finding, { extra: true }),
    ]) {
      expect(listFailureCodes(await verifyBodies(open, forgedBody, close))).toEqual(['verdict-mismatch@1']);
    }
    expect(listFailureCodes(await verifyBodies(open, { ...finding, facts: {} }, close))).toEqual(['facts-malformed@1']);
  });

  test.each([0, RULES_VERSION + 1, 999])(
    'with the unknown rules version %i never verifies, in a case or as a proof',
    async (rules) => {
      const forgedBody = { ...finding, rules, facts: null };
      const other = { scan: 'other', rules };
      const directory = await examiner.sign([open, finding, close, { ...open, ...other }, { ...forgedBody, ...other }]);
      expect(listFailureCodes(await examiner.verify(directory))).toEqual(['unknown-rules@3', 'unknown-rules@4']);
      expect(await examiner.getOutput(directory)).toMatch(/^Could not be verified\.\n.*needs a newer release/);
      expect(listFailureCodes(await verifyCaseLeaf(directory, 4, examiner.trusted))).toEqual(['unknown-rules@4']);
    },
  );

  test('verifies alongside leaves of an unknown kind, which are counted and named', async () => {
    const directory = await examiner.sign([open, finding, close, { kind: 'custody', to: 'a' }, { kind: 'custody' }]);
    expect(await examiner.verify(directory)).toMatchObject({
      verified: true,
      unknownKinds: [{ kind: 'custody', leaves: 2 }],
    });
    expect(await examiner.getOutput(directory)).toMatch(/^Verified\. Only a newer release can read 2 .*kind custody/s);
    expect((await verifyCaseLeaf(directory, 3, examiner.trusted)).leaf.body.signed).toEqual({
      kind: 'custody',
      to: 'a',
    });
  });

  test('must match the body schema', async () => {
    for (const body of [
      { kind: 7 },
      [],
      { ...finding, judgement: null },
      replaceJudgement(finding, { verdict: 'Confirmed' }),
      replaceJudgement(finding, { gates: {} }),
      { ...finding, rules: '1' },
      { ...finding, file: { ...finding.file, si: { ...finding.file.si, created: '<b>' } } },
    ]) {
      expect(listFailureCodes(await verifyBodies(open, body))).toEqual(['body-malformed@1']);
    }
  });
});

describe('a scan', () => {
  test('may be interleaved with audit leaves and asked verdicts, which it does not count', async () => {
    const result = await verifyBodies(
      createAuditBody('a'),
      open,
      finding,
      createAuditBody('b'),
      close,
      { ...finding, asked: true },
      createAuditBody('c'),
    );
    expect(result).toMatchObject({ verified: true, rederived: 2, scans: [{ open: 1, close: 4, findings: 1 }] });
  });

  test('must have a scan-open leaf and correct counts', async () => {
    expect(listFailureCodes(await verifyBodies(finding))).toEqual(['scan-not-open@0']);
    expect(listFailureCodes(await verifyBodies({ ...finding, asked: true }))).toEqual(['scan-not-open@0']);
    expect(listFailureCodes(await verifyBodies(close))).toEqual(['scan-not-open@0']);
    expect(listFailureCodes(await verifyBodies(open, finding, close, finding))).toEqual(['scan-not-open@3']);
    expect(listFailureCodes(await verifyBodies(open, close))).toEqual(['scan-counts@1']);
    expect(listFailureCodes(await verifyBodies(open, finding, finding, close))).toEqual(['scan-counts@3']);
    expect(listFailureCodes(await verifyBodies(open, setNextRulesVersion(finding), close))).toContain(
      'scan-mismatch@1',
    );
    expect(listFailureCodes(await verifyBodies(open, { ...finding, volume: 'other' }, close))).toEqual([
      'scan-mismatch@1',
    ]);
  });

  test('cannot be replaced by a different scan with the same ID', async () => {
    const empty = { ...close, counts: { ...close.counts, confirmed: 0 } };
    expect(listFailureCodes(await verifyBodies(open, finding, close, open, empty))).toEqual(['scan-repeated@4']);
    expect(listFailureCodes(await verifyBodies(open, finding, close, { ...open, volumes: [] }))).toEqual([
      'scan-repeated@3',
    ]);
  });

  test('with no closing leaf verifies, and the first line says that it is incomplete', async () => {
    const getOutput = async (...bodies) => examiner.getOutput(await examiner.sign(bodies));
    expect(await getOutput(open)).toMatch(/^Verified\. 1 scan was never finished\..*may be missing/s);
    expect(await getOutput(open, finding, open, finding, close)).toMatch(
      /^Verified\.\n.*from leaf 0 .* whole from leaf 2/s,
    );
  });
});
