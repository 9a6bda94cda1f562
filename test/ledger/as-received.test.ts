import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { embedLedgers } from '../../src/case/verify/embedded-ledgers.ts';
import { proveLeaf } from '../../src/case/verify/prove-leaf.ts';
import { verifyProofFile } from '../../src/case/verify/verify-leaf.ts';
import { readLedger } from '../../src/ledger/files.ts';
import { loadSigner, loadTrustedKeys } from '../../src/ledger/key-files.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory } from '../support/environment.ts';
import {
  copyCase,
  createAuditBody,
  createExaminer,
  createFile,
  createStompedImage,
  getCheckpointPath,
  getLeavesPath,
  rewriteFile,
  scanEvidence,
} from './cases.ts';

const CONVERSIONS = {
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  'byte-order mark': (text) => `\uFEFF${text}`,
  'last newline': (text) => text.slice(0, -1),
  'blank line': (text) => `${text}\n`,
  'UTF-16': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  'em dash': (text) => text.replace('—', 'ΓÇö'),
  'mixed line ends': (text) => text.replace(/\n(?=[e—])/g, '\r\n'),
  'blank lines throughout': (text) => `\n${text.replaceAll('\n', ' \n\n')}`,
  quoted: (text) => text.replace(/^/gm, '> '),
  wrapped: (text) => text.replace(/.{76}(?=.)/g, '$&\n'),
};

const examiner = await createExaminer();
const directory = await examiner.sign((await scanEvidence(createStompedImage('\u001b[2J</script>.exe'))).bodies);

const runWithKey = (...args) => runUnstomp([...args, '--key', examiner.pub]);
const createConversionFailure = (conversion) => ({
  code: 'text-converted',
  message: expect.stringContaining(conversion),
});
const getExpectedResult = (conversion, isAccepted) =>
  isAccepted ? { verified: true } : { verified: false, failures: [createConversionFailure(conversion)] };

describe('text conversions by Windows or e-mail', () => {
  test.each(['CRLF', 'byte-order mark', 'last newline', 'blank line'])('a key is accepted: %s', async (conversion) => {
    const convertFile = (path) => createFile(CONVERSIONS[conversion](readFileSync(path, 'utf8')));
    expect((await loadSigner(convertFile(examiner.key))).key).toEqual(examiner.trusted[0]);
    expect((await loadTrustedKeys([convertFile(examiner.pub)]))[0].id).toBe(examiner.trusted[0].id);
  });

  test('a key in UTF-16 is reported as converted', async () => {
    const convertFile = (path) => createFile(CONVERSIONS['UTF-16'](readFileSync(path, 'utf8')));
    await expect(loadSigner(convertFile(examiner.key))).rejects.toMatchObject(createConversionFailure('UTF-16'));
    await expect(loadTrustedKeys([convertFile(examiner.pub)])).rejects.toMatchObject(createConversionFailure('UTF-16'));
  });

  test.each([
    ['CRLF', true],
    ['byte-order mark', true],
    ['last newline', false],
    ['blank line', false],
    ['UTF-16', false],
    ['em dash', false],
  ])('a checkpoint is accepted, or its conversion is reported: %s', async (conversion, isAccepted) => {
    const copy = copyCase(directory);
    rewriteFile(getCheckpointPath(copy), CONVERSIONS[conversion]);
    expect(await examiner.verify(copy)).toMatchObject(getExpectedResult(conversion, isAccepted));
  });

  test.each(Object.keys(CONVERSIONS))('a proof is accepted unless it was re-encoded: %s', async (conversion) => {
    const proof = createFile(CONVERSIONS[conversion](await proveLeaf(directory, 1)));
    const isAccepted = conversion !== 'UTF-16' && conversion !== 'em dash';
    expect(await verifyProofFile(proof, examiner.trusted)).toMatchObject(getExpectedResult(conversion, isAccepted));
  });

  test.each(['CRLF', 'byte-order mark', 'last newline'])(
    'every command reports a conversion of leaves.jsonl: %s',
    async (conversion) => {
      const copy = copyCase(directory);
      rewriteFile(getLeavesPath(copy), CONVERSIONS[conversion]);
      expect(await examiner.verify(copy)).toMatchObject(getExpectedResult(conversion, false));
      expect(await examiner.getFirstLine(copy)).toBe('Could not be verified.');
      await expect(examiner.open(copy)).rejects.toMatchObject(createConversionFailure(conversion));
      await expect(proveLeaf(copy, 1)).rejects.toMatchObject(createConversionFailure(conversion));
    },
  );

  test('a case whose checkpoint has CRLF accepts appends', async () => {
    const copy = copyCase(directory);
    rewriteFile(getCheckpointPath(copy), CONVERSIONS.CRLF);
    await (await examiner.open(copy)).append(createAuditBody('more'));
    expect(await examiner.verify(copy)).toMatchObject({ verified: true, checkpoint: { size: 4 } });
  });
});

test('a proof file verifies alone, and control characters in its path are escaped', () => {
  const proof = createFile(runUnstomp(['prove', directory, '1']).stdout);
  const { status, stdout } = runWithKey('verify-leaf', proof);
  expect(status).toBe(0);
  expect(stdout).toMatch(/leaf 1 +confirmed: .*<U\+001B>\[2J/);
  expect(JSON.parse(runWithKey('verify-leaf', proof, '--format', 'json').stdout)).toMatchObject({
    rederived: true,
    leaf: { index: 1 },
  });
  expect(runWithKey('verify-leaf', getCheckpointPath(directory))).toMatchObject({
    status: 2,
    stdout: expect.stringContaining('not a proof'),
  });
});

test('the ledger directory is accepted in place of the case directory', () => {
  expect(runWithKey('verify-db', join(directory, 'ledger')).status).toBe(0);
  expect(runUnstomp(['prove', join(directory, 'ledger'), '1']).stdout).toBe(
    runUnstomp(['prove', directory, '1']).stdout,
  );
});

test('an invalid case, proof or leaf index gives a one-line error and exit status 1', () => {
  for (const [{ status, stderr }, expectedMessage] of [
    [runWithKey('verify-db', 'missing'), 'does not exist'],
    [runWithKey('verify-db', createTempDirectory()), 'no ledger directory'],
    [runWithKey('verify-db', getLeavesPath(directory)), 'not a case directory'],
    [runWithKey('verify-db', directory, '--usn', process.execPath), '--evidence'],
    [runWithKey('verify-leaf', directory), 'is a directory'],
    [runUnstomp(['prove', directory, '3']), 'leaves 0 to 2'],
    [runUnstomp(['prove', directory, 'one']), 'must be a number'],
  ]) {
    expect([status, stderr.split('\n')]).toEqual([1, [expect.stringContaining(expectedMessage), '']]);
  }
});

describe('a report', () => {
  const createReport = (...elements) => createFile(`<!doctype html>${elements.join('')}<p>Findings`, 'renamed.txt');

  test('is verified through its embedded ledgers, and the output says that its code was not', async () => {
    const ledger = await readLedger(join(directory, 'ledger'));
    const { status, stdout } = runWithKey('verify-db', createReport(embedLedgers([ledger, ledger])));
    expect(stdout).toMatch(/^Verified: the report holds 2 cases.*not the page’s code/s);
    expect(status).toBe(0);
    const edited = {
      ...ledger,
      lines: ledger.lines.map((line) => line.replace('"verdict":"confirmed"', '"verdict":"clean"')),
    };
    const failed = runWithKey('verify-db', createReport(embedLedgers([ledger, edited])), '--format', 'json');
    expect(failed.status).toBe(2);
    expect(JSON.parse(failed.stdout)).toMatchObject({
      verified: false,
      cases: [{ verified: true }, { verified: false }],
    });
  });

  test('is rejected if its ledger element is empty, truncated or repeated', async () => {
    const element = embedLedgers([await readLedger(join(directory, 'ledger'))]);
    for (const path of [
      createReport(embedLedgers([])),
      createReport(element.slice(0, 900)),
      createReport(element, element),
    ]) {
      expect(runWithKey('verify-db', path)).toMatchObject({ status: 1, stdout: '' });
    }
  });
});
