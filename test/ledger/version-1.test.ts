import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { RULES_VERSION } from '../../src/engine/rules/version.ts';
import { ROOT } from '../support/environment.ts';
import { copyCase, copyCaseWithLines, createAuditBody, listFailureCodes } from './cases.ts';

// Every later release must fully support what version 1 wrote. Never change test/fixtures/v1 or these assertions.

const getFixturePath = (name) => join(ROOT, 'test/fixtures/v1', name);

afterEach(() => vi.doUnmock('../../src/engine/rules/version.ts'));

describe.each([
  ['this release’s rules', RULES_VERSION],
  ['the next rules', RULES_VERSION + 1],
])('under %s', (_, rules) => {
  async function loadRelease() {
    vi.resetModules();
    vi.doMock('../../src/engine/rules/version.ts', async (original) => ({
      ...(await original()),
      RULES_VERSION: rules,
    }));
    const api = {
      ...(await import('../../src/index.ts')),
      ...(await import('../../src/case/verify/prove-leaf.ts')),
      ...(await import('../../src/case/verify/verify-leaf.ts')),
    };
    return { ...api, trusted: await api.loadTrustedKeys([getFixturePath('examiner.pub'), getFixturePath('demo.pub')]) };
  }

  test('the case verifies, is consistent with its earlier checkpoint, and every leaf can be read', async () => {
    const { verifyDb, rowOf, trusted } = await loadRelease();
    const { verification, leaves } = await verifyDb(getFixturePath('case'), trusted, {
      since: getFixturePath('earlier.checkpoint'),
    });
    expect(verification).toMatchObject({
      failures: [],
      signer: { demo: false },
      since: { size: 4 },
      scans: [{ rules: 1, open: 0, close: 3, findings: 2 }],
      rederived: rules === 1 ? 3 : 0,
      otherRules: rules === 1 ? 0 : 3,
    });
    expect(leaves.map(({ body }) => body.kind)).toEqual([
      'scan-open',
      'verdict',
      'verdict',
      'scan-close',
      'verdict',
      'audit',
    ]);
    const rows = leaves.filter(({ body }) => body.kind === 'verdict').map((leaf) => rowOf(leaf));
    expect(rows.map(({ verdict, path }) => `${verdict} ${path}`).sort()).toEqual([
      'clean \\',
      'confirmed \\Users\\user\\Documents\\notes.txt',
      'confirmed \\Users\\user\\Documents\\отчёт 😀.docx',
    ]);
  });

  test('an edited leaf is detected', async () => {
    const { verifyDb, trusted } = await loadRelease();
    const edited = copyCaseWithLines(getFixturePath('case'), (lines) =>
      lines.with(1, lines[1].replace('"confirmed"', '"clean"')),
    );
    expect(listFailureCodes((await verifyDb(edited, trusted)).verification)).toEqual([
      'leaf-signature@1',
      'root-mismatch',
    ]);
  });

  test('the proof verifies, and proveLeaf reproduces it', async () => {
    const { proveLeaf, verifyProof, trusted } = await loadRelease();
    const proof = readFileSync(getFixturePath('finding.tlog-proof'), 'utf8');
    expect(verifyProof(proof, trusted)).toMatchObject({
      verified: true,
      rederived: rules === 1,
      leaf: { index: 1, body: { judgement: { verdict: 'confirmed' } } },
    });
    expect(await proveLeaf(getFixturePath('case'), 1)).toBe(proof);
  });

  test('a version 1 private key appends to a version 1 case', async () => {
    const { Case, verifyDb, trusted } = await loadRelease();
    const openCase = await Case.open(copyCase(getFixturePath('demo-case')), { key: getFixturePath('demo.key') });
    expect((await openCase.append(createAuditBody('years later'))).index).toBe(4);
    const { verification } = await verifyDb(openCase.directory, trusted, {
      since: getFixturePath('demo-case/ledger/checkpoint'),
    });
    expect(verification).toMatchObject({ verified: true, signer: { demo: true } });
  });
});
