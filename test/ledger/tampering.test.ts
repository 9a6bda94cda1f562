import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, test, vi } from 'vitest';
import { proveLeaf } from '../../src/case/verify/prove-leaf.ts';
import { verifyCase } from '../../src/case/verify/verify-case.ts';
import { verifyCaseLeaf, verifyProof } from '../../src/case/verify/verify-leaf.ts';
import { browserCrypto } from '../../src/ledger/browser-crypto.ts';
import { signCheckpoint } from '../../src/ledger/checkpoint.ts';
import { readLedger } from '../../src/ledger/files.ts';
import { loadSigner } from '../../src/ledger/key-files.ts';
import { MAX_LEAF_BYTES } from '../../src/ledger/leaf.ts';
import { hashLeaf } from '../../src/ledger/merkle-tree.ts';
import { nodeCrypto } from '../../src/ledger/node-crypto.ts';
import { formatProof, parseProof } from '../../src/ledger/proof.ts';
import { createVerifierKey, formatVerifierKey, parseVerifierKey } from '../../src/ledger/verifier-key.ts';
import { runUnstomp } from '../support/cli.ts';
import { ROOT } from '../support/environment.ts';
import {
  copyCase,
  copyCaseWithLines,
  createAuditBodies,
  createAuditBody,
  createExaminer,
  createStompedImage,
  getCheckpointPath,
  getLeavesPath,
  listFailureCodes,
  readLeafLines,
  rewriteFile,
  scanEvidence,
} from './cases.ts';

const examiner = await createExaminer();
const { bodies } = await scanEvidence(createStompedImage('a.exe', 'b.exe', 'c.exe'));
const directory = await examiner.sign(bodies);
const otherLog = await examiner.sign(bodies.with(0, createAuditBody('another first leaf, so another origin')));

const MODIFICATIONS = [
  [
    'edited',
    (lines) => lines.with(2, lines[2].replace('"confirmed"', '"clean"')),
    ['leaf-signature@2', 'root-mismatch'],
  ],
  ['added at the end', (lines) => [...lines, lines[1]], ['log-extra@5']],
  [
    'added in the middle',
    (lines) => lines.toSpliced(2, 0, lines[1]),
    ['leaf-position@2', 'root-mismatch', 'log-extra@5'],
  ],
  ['removed', (lines) => lines.toSpliced(1, 1), ['leaf-position@1', 'log-cut@4']],
  [
    'moved',
    (lines) => lines.with(1, lines[3]).with(3, lines[1]),
    ['leaf-position@1', 'leaf-position@3', 'root-mismatch'],
  ],
  ['truncated with the end of the log', (lines) => lines.slice(0, 3), ['log-cut@3']],
  ['removed with all the others', () => [], ['log-cut@0']],
  [
    'taken from another log',
    (lines) => lines.with(2, readLeafLines(otherLog)[2]),
    ['leaf-signature@2', 'root-mismatch'],
  ],
  ['replaced by null', (lines) => lines.with(2, 'null'), ['leaf-malformed@2', 'root-mismatch']],
];

test('an edited leaf makes verify-db exit 2, with the leaf index and the failure code', () => {
  const { status, stdout } = runUnstomp([
    'verify-db',
    copyCaseWithLines(directory, MODIFICATIONS[0][1]),
    '--key',
    examiner.pub,
  ]);
  expect([status, stdout]).toEqual([2, expect.stringMatching(/^FAILED.\n {2}leaf 2: .+ \[leaf-signature\]\n/)]);
});

test.each(MODIFICATIONS)(
  'a leaf %s gives the same failures from disk, from text and with browserCrypto',
  async (_, modify, expected) => {
    const changed = copyCaseWithLines(directory, modify);
    const text = await readLedger(join(changed, 'ledger'));
    expect(listFailureCodes(await examiner.verify(changed))).toEqual(expected);
    for (const cryptoProvider of [nodeCrypto, browserCrypto]) {
      const { verification, leaves } = await verifyCase(text, examiner.trusted, cryptoProvider);
      expect([listFailureCodes(verification), leaves]).toEqual([expected, []]);
    }
  },
);

test('a case that another key signed exits 2, naming both keys', async () => {
  const other = await createExaminer();
  const { status, stdout } = runUnstomp(['verify-db', directory, '--key', other.pub]);
  expect(status).toBe(2);
  expect(stdout).toContain(`another key, examiner+${examiner.trusted[0].id}, not by examiner+${other.trusted[0].id}`);
  expect(runUnstomp(['verify-db', directory, '--key', other.pub, '--key', examiner.pub]).status).toBe(0);
});

test('a ledger with both files removed fails', async () => {
  const copy = copyCase(directory);
  for (const path of [getLeavesPath(copy), getCheckpointPath(copy)]) rmSync(path);
  expect(listFailureCodes(await examiner.verify(copy))).toEqual(['checkpoint-missing']);
});

test('a line over MAX_LEAF_BYTES is malformed, and later lines keep their indexes', async () => {
  const longCase = copyCaseWithLines(directory, (lines) => lines.with(1, 'x'.repeat(MAX_LEAF_BYTES + (3 << 20))));
  expect(listFailureCodes(await examiner.verify(longCase))).toEqual(['leaf-malformed@1', 'root-mismatch']);
});

test('a cosignature on the checkpoint is ignored', async () => {
  const copy = copyCase(directory);
  rewriteFile(
    getCheckpointPath(copy),
    (note) => `${note}— witness.example ${Buffer.alloc(76, 7).toString('base64')}\n`,
  );
  expect((await examiner.verify(copy)).verified).toBe(true);
});

describe('a signed line that is not canonical JSON', () => {
  const body = JSON.stringify(Object.fromEntries(Object.entries(createAuditBody('x')).sort()));

  async function verifySignedLine(bodyText, modifyLine = (line) => line) {
    const signer = await loadSigner(examiner.key);
    const signature = Buffer.from(
      signer.sign(Buffer.from(['unstomp leaf v1', 'log', 0, bodyText].join('\0'))),
    ).toString('base64');
    const line = modifyLine(`{"body":${bodyText},"index":0,"signature":"${signature}","version":1}`);
    const root = Buffer.from(hashLeaf(nodeCrypto, Buffer.from(line))).toString('base64');
    const ledger = { checkpoint: signCheckpoint({ origin: 'log', size: 1, root }, signer), lines: [line] };
    return listFailureCodes((await verifyCase(ledger, examiner.trusted, nodeCrypto)).verification);
  }

  test('is rejected, although the signature and the root hash are valid', async () => {
    expect(await verifySignedLine(body)).toEqual([]);
    for (const failures of [
      await verifySignedLine(body.replace('"text"', '"text":"other","text"')),
      await verifySignedLine(body, (line) => line.replace('"text"', '"text":"other","text"')),
      await verifySignedLine(body, (line) => line.replace('{', '{"body":{},')),
      await verifySignedLine(body.replace('"x"', '"\\u0078"')),
      await verifySignedLine(body.replace('"x"', '"\\ud800"')),
      await verifySignedLine(body.replace(':', ': ')),
      await verifySignedLine('null', (line) => line.replace('"body":null,', '')),
    ]) {
      expect(failures).toEqual(['leaf-malformed@0']);
    }
  });
});

describe('a proof', () => {
  const listProofFailures = (proof) => listFailureCodes(verifyProof(formatProof(proof), examiner.trusted));

  test('of a leaf from another log is rejected', async () => {
    const proof = parseProof(await proveLeaf(directory, 2));
    expect(listProofFailures(proof)).toEqual([]);
    expect(listProofFailures({ ...proof, line: Buffer.from(readLeafLines(otherLog)[2]) })).toEqual([
      'leaf-signature@2',
    ]);
  });

  test('of a leaf with a valid signature from a fork is rejected', async () => {
    const [original, fork] = [
      await examiner.sign(createAuditBodies(2)),
      await examiner.sign(createAuditBodies(2).with(1, createAuditBody('taken back'))),
    ];
    const proof = parseProof(await proveLeaf(original, 1));
    expect(listProofFailures({ ...proof, line: Buffer.from(readLeafLines(fork)[1]) })).toEqual(['not-included@1']);
  });

  test('of an inner node offered as a leaf is rejected', async () => {
    const proof = parseProof(await proveLeaf(directory, 0));
    const children = Buffer.concat([hashLeaf(nodeCrypto, proof.line), proof.auditPath[0]]);
    for (const line of [children, Buffer.concat([Buffer.of(1), children])]) {
      expect(listProofFailures({ ...proof, line, hashes: proof.auditPath.slice(1) })).toEqual(['leaf-malformed@0']);
    }
  });

  test('is not generated from a modified case, and no leaf of that case verifies', async () => {
    const changed = copyCaseWithLines(directory, (lines) => lines.with(3, lines[2]));
    await expect(proveLeaf(changed, 1)).rejects.toMatchObject({ code: 'root-mismatch' });
    expect(await verifyCaseLeaf(changed, 1, examiner.trusted)).toMatchObject({ verified: false, leaf: null });
    await expect(verifyCaseLeaf(directory, 5, examiner.trusted)).rejects.toMatchObject({ code: 'no-such-leaf' });
  });
});

describe('a small-order key', () => {
  const IDENTITY = Buffer.from(`01${'00'.repeat(31)}`, 'hex');

  test.each([
    ['the identity', IDENTITY.toString('hex')],
    ['order 2', `ec${'ff'.repeat(30)}7f`],
    ['order 4', '00'.repeat(32)],
    ['order 8', 'c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a'],
    ['the identity, encoded as p + 1', `ee${'ff'.repeat(30)}7f`],
  ])('is rejected when it is read: %s', (_, hex) => {
    expect(() => parseVerifierKey(formatVerifierKey(createVerifierKey('weak', Buffer.from(hex, 'hex'))))).toThrow(
      /small order/,
    );
  });

  test('is rejected when passed to the API, although its forged signature matches any message', async () => {
    const key = createVerifierKey('weak', IDENTITY);
    const forged = { key, sign: () => Buffer.concat([IDENTITY, Buffer.alloc(32)]) };
    const root = Buffer.alloc(32).toString('base64');
    const ledger = { checkpoint: signCheckpoint({ origin: 'log', size: 1, root }, forged), lines: [] };
    for (const cryptoProvider of [nodeCrypto, browserCrypto]) {
      expect(listFailureCodes((await verifyCase(ledger, [key], cryptoProvider)).verification)).toEqual(['weak-key']);
    }
  });
});

describe('in a browser', () => {
  test('the verifier bundle uses no Node API', async () => {
    const entryPoints = ['src/case/verify/verify-case.ts', 'src/case/state.ts', 'src/ledger/browser-crypto.ts'].map(
      (path) => join(ROOT, path),
    );
    const { outputFiles } = await build({ entryPoints, bundle: true, minify: true, write: false, outdir: 'none' });
    for (const { text } of outputFiles) expect(text).not.toMatch(/\bBuffer\.|\bprocess\./);
  });

  test('without WebCrypto it still checks each signature, and reports its progress', async () => {
    const longCase = await examiner.sign(createAuditBodies(130));
    writeFileSync(
      getLeavesPath(longCase),
      readFileSync(getLeavesPath(longCase), 'utf8').replace('step 129', 'step 000'),
    );
    const [text, onProgress] = [await readLedger(join(longCase, 'ledger')), vi.fn()];
    vi.stubGlobal('crypto', {});
    const { verification } = await verifyCase(text, examiner.trusted, browserCrypto, { onProgress });
    vi.unstubAllGlobals();
    expect(listFailureCodes(verification)).toEqual(['leaf-signature@129', 'root-mismatch']);
    expect(onProgress.mock.calls).toEqual([
      [64, 130],
      [128, 130],
    ]);
  });
});
