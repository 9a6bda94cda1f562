import { execFile } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { Case } from '../../src/case/case.ts';
import { addNote } from '../../src/case/notes.ts';
import { scanImage } from '../../src/case/scan/scan-image.ts';
import { addStamp, requestStamp } from '../../src/case/stamps.ts';
import { buildCaseState } from '../../src/case/state.ts';
import { hasCertificationPath } from '../../src/ledger/time-stamp/certification-path.ts';
import { sendTimeStampRequest } from '../../src/ledger/time-stamp/http-client.ts';
import { CLI, parseJsonLines, runUnstomp } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import { createAuthority } from './authority.ts';
import {
  copyCaseWithLines,
  createAuditBodies,
  createAuditBody,
  createExaminer,
  createFile,
  createStompedImage,
  getCheckpointPath,
  listFailureCodes,
  readLeafLines,
  signUnchecked,
} from './cases.ts';

const examiner = await createExaminer();
const image = createStompedImage('a.exe', 'b.exe');
const runWithKey = (...args) => runUnstomp([...args, '--key', examiner.key]);

async function createScannedCase(details = {}, directory = createTempDirectory()) {
  const openCase = await Case.open(directory, { key: examiner.key, ...details });
  await scanImage(openCase, image);
  return openCase;
}

describe('exhibit details', () => {
  test('are signed once, after the scan, and give the same bytes each time', async () => {
    const details = { examiner: 'Examiner 7', caseNumber: '24-113' };
    const openCase = await createScannedCase(details, (await createScannedCase(details)).directory);
    expect([...openCase.leaves()].slice(4)).toEqual([{ index: 4, body: { kind: 'exhibit', ...details } }]);
    expect(readLeafLines(openCase.directory)).toEqual(readLeafLines((await createScannedCase(details)).directory));
    expect(readLeafLines(openCase.directory).slice(0, 4)).toEqual(readLeafLines((await createScannedCase()).directory));
    expect((await createScannedCase({ examiner: 'Examiner 8' }, openCase.directory)).exhibit).toMatchObject({
      examiner: 'Examiner 8',
      caseNumber: '24-113',
    });
  });
});

describe('a note', () => {
  test('supersedes an earlier note, which stays visible, and changes no verdict', async () => {
    const openCase = await createScannedCase({ examiner: 'Examiner 7' });
    expect(runWithKey('note', openCase.directory, '1-2', '--decision', 'benign', '--text', 'A test.').stdout).toContain(
      '2 benign, 0 open',
    );
    const secondNote = runWithKey('note', openCase.directory, '2', '--decision', 'malicious', '--text', 'It was not.');
    expect(secondNote).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('supersedes the earlier note on 1 file'),
    });
    const { counts, decided, findFile } = buildCaseState([[...(await examiner.open(openCase.directory)).leaves()]]);
    expect([counts.confirmed, decided]).toEqual([2, { malicious: 1, benign: 1, open: 0 }]);
    expect(findFile(0, 2).notes.map(({ body }) => `${body.examiner}: ${body.text}`)).toEqual([
      'Examiner 7: A test.',
      'Examiner 7: It was not.',
    ]);
    const edited = copyCaseWithLines(openCase.directory, (lines) =>
      lines.with(6, lines[6].replace('malicious', 'benign')),
    );
    expect(listFailureCodes(await examiner.verify(edited))).toEqual(['leaf-signature@6', 'root-mismatch']);
  });

  test('may refer only to verdict leaves', async () => {
    const openCase = await createScannedCase();
    const note = { decision: 'benign', text: '' };
    await expect(addNote(openCase, { ...note, about: [1, 3] })).rejects.toMatchObject({ code: 'not-a-verdict' });
    await expect(addNote(openCase, { ...note, about: [4] })).rejects.toMatchObject({ code: 'no-such-leaf' });
    await signUnchecked(openCase.directory, examiner.key, [{ kind: 'note', ...note, about: [0], examiner: null }]);
    expect(listFailureCodes(await examiner.verify(openCase.directory))).toEqual(['note-mismatch@4']);
  });
});

describe.skipIf(!hasPrograms('openssl'))('a time stamp', () => {
  const [authority, otherAuthority] = hasPrograms('openssl') ? [createAuthority(['rsa:2048']), createAuthority()] : [];
  const verifyWithCertificates = (directory, ...tsaCerts) => examiner.verify(directory, { tsaCerts });
  const stampOnline = (directory) =>
    authority.runWithServer((url) =>
      promisify(execFile)(process.execPath, [CLI, 'stamp', directory, '--tsa', url, '--key', examiner.key]),
    );

  async function stampCase(stampAuthority, openCase) {
    await addStamp(openCase, stampAuthority.reply(await requestStamp(openCase.directory)));
    return openCase;
  }

  test('is fetched over HTTP, is trusted through the root or the signer in PEM or DER, and passes OpenSSL', async () => {
    const directory = await examiner.sign(createAuditBodies(3));
    await stampOnline(directory);
    const der = createFile(new X509Certificate(readFileSync(authority.root)).raw);
    for (const certificate of [authority.root, authority.signer, der]) {
      const { verified, stamps } = await verifyWithCertificates(directory, certificate);
      expect([verified, stamps]).toMatchObject([true, [{ leaf: 3, size: 3, trusted: true, authority: 'CN=signer' }]]);
      expect(Math.abs(Date.parse(stamps[0].time) - Date.now())).toBeLessThan(600_000);
    }
    const { body } = JSON.parse(readLeafLines(directory)[3]);
    const files = ['-data', createFile(body.checkpoint), '-in', createFile(Buffer.from(body.token, 'base64'))];
    expect(`${authority.runOpenssl('ts', '-verify', ...files, '-token_in', '-CAfile', authority.root)}`).toContain(
      'OK',
    );
  });

  test('is exchanged through files, even if the log grows between request and reply', async () => {
    const [directory, request] = [await examiner.sign(createAuditBodies(5)), join(createTempDirectory(), 'case.tsq')];
    expect(runUnstomp(['stamp', directory, '--request', request]).status).toBe(0);
    await (await examiner.open(directory)).append(createAuditBody('meanwhile'));
    expect(
      runWithKey('stamp', directory, '--reply', createFile(otherAuthority.reply(readFileSync(request)))).status,
    ).toBe(0);
    expect(await examiner.getOutput(directory, { tsaCerts: [otherAuthority.root] })).toMatch(
      /leaves 0 to 4 existed by 2.*when 1 later leaf/s,
    );
    expect(await examiner.getOutput(directory)).toMatch(
      /^Verified\.\n(?!.*existed by).*who made the time stamp in leaf 6/s,
    );
  });

  test('may be a bare token without certificates, for a request that OpenSSL created', async () => {
    const openCase = await examiner.open(await examiner.sign(createAuditBodies(2)));
    await addStamp(
      openCase,
      otherAuthority.reply(
        otherAuthority.runOpenssl('ts', '-query', '-sha256', '-data', getCheckpointPath(openCase.directory)),
        '-token_out',
      ),
    );
    expect((await verifyWithCertificates(openCase.directory, otherAuthority.signer)).stamps).toMatchObject([
      { size: 2, trusted: true },
    ]);
  });

  test('is required by --tsa-cert, and is untrusted from another authority with the same name', async () => {
    const openCase = await examiner.open(await examiner.sign(createAuditBodies(2)));
    expect(listFailureCodes(await verifyWithCertificates(openCase.directory, authority.root))).toEqual([
      'no-trusted-stamp',
    ]);
    await stampCase(otherAuthority, openCase);
    expect(
      runUnstomp(['verify-db', openCase.directory, '--key', examiner.pub, '--tsa-cert', authority.root]).status,
    ).toBe(2);
    expect((await verifyWithCertificates(openCase.directory, authority.signer)).verified).toBe(false);
    await stampCase(authority, openCase);
    for (const certificate of [authority.root, authority.signer]) {
      expect(await verifyWithCertificates(openCase.directory, certificate)).toMatchObject({
        verified: true,
        stamps: [{ trusted: false }, { trusted: true }],
      });
    }
  });

  test('for another checkpoint or with an edited time is rejected, and fails verification if signed', async () => {
    const [originalBodies, forkedBodies] = [
      createAuditBodies(2),
      createAuditBodies(2).with(1, createAuditBody('another history')),
    ];
    const createStampBody = async (bodies) =>
      (await stampCase(otherAuthority, await examiner.open(await examiner.sign(bodies)))).readLeaf(2).body;
    const [validStamp, forkedStamp] = [await createStampBody(originalBodies), await createStampBody(forkedBodies)];
    const openCase = await examiner.open(await examiner.sign(originalBodies));
    await expect(addStamp(openCase, Buffer.from(forkedStamp.token, 'base64'))).rejects.toMatchObject({
      code: 'stamp-mismatch',
    });
    await expect(addStamp(openCase, Buffer.from('<html>'))).rejects.toMatchObject({ code: 'stamp-malformed' });
    const backDated = btoa(atob(validStamp.token).replace(/20\d\d(?=\d{10}Z)/, '2001'));
    for (const [body, code] of [
      [forkedStamp, 'stamp-mismatch'],
      [{ ...validStamp, token: forkedStamp.token }, 'stamp-mismatch'],
      [{ ...validStamp, token: backDated }, 'stamp-signature'],
      [{ ...validStamp, token: 'AAAA' }, 'stamp-malformed'],
    ]) {
      expect(listFailureCodes(await examiner.verify(await examiner.sign([...originalBodies, body])))).toEqual([
        `${code}@2`,
      ]);
    }
  });

  test('is trusted only within the validity period of its certificates', () => {
    const [signer, root] = [otherAuthority.signer, otherAuthority.root].map(
      (path) => new X509Certificate(readFileSync(path)),
    );
    const isValidAfter = (days) => hasCertificationPath(signer, [], [root], new Date(Date.now() + days * 86_400_000));
    expect([isValidAfter(-1), isValidAfter(1), isValidAfter(99)]).toEqual([false, true, false]);
  });

  test('request that is rejected or fails reports the reason', async () => {
    const openCase = await examiner.open(await examiner.sign(createAuditBodies(1)));
    const rejection = otherAuthority.reply(
      otherAuthority.runOpenssl('ts', '-query', '-sha512', '-data', getCheckpointPath(openCase.directory)),
    );
    await expect(addStamp(openCase, rejection)).rejects.toThrow(/refused the request: .*not supported/);
    await expect(
      otherAuthority.runWithServer((url) => sendTimeStampRequest(`${url}wrong`, new Uint8Array())),
    ).rejects.toThrow('HTTP 404');
    expect(runWithKey('stamp', openCase.directory)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('no default authority'),
    });
  });

  test.skipIf(!hasCorpus)('completes a real case, which a third party then verifies', async () => {
    const [directory, evidence, report] = [
      createTempDirectory(),
      getCorpusPath('xp-intrusion'),
      join(createTempDirectory(), 'report.html'),
    ];
    const rows = parseJsonLines(
      runWithKey('scan', evidence, '--case', directory, '--examiner', 'Examiner 7', '--format', 'jsonl').stdout,
    );
    const addDecision = (decision, ...args) =>
      runWithKey('note', directory, ...args, '--decision', decision, '--text', 'Seen.').stdout;
    const { group } = rows.find(({ record }) => record === 3022);
    const firstLeaves = runWithKey('note', directory).stdout.match(/(?<=^ +)\d+/gm);
    expect(addDecision('benign', ...firstLeaves, '--group')).toContain(`${rows.length} benign, 0 open`);
    expect(addDecision('malicious', '--group', group)).toMatch(/5 malicious, \d+ benign, 0 open/);
    const allRows = parseJsonLines(runUnstomp(['scan', evidence, '--all', '--format', 'jsonl']).stdout);
    const dropper = allRows.find(({ path }) => path.endsWith('\\pkxezy1tji98.exe'));
    const asked = runWithKey('explain', evidence, `${dropper.record}`, '--case', directory);
    addDecision('malicious', /leaf (\d+)/.exec(asked.stderr)[1]);
    await stampOnline(directory);
    expect(runUnstomp(['report', directory, '--key', examiner.pub, '--out', report]).status).not.toBe(1);
    const result = runUnstomp([
      'verify-db',
      report,
      '--key',
      examiner.pub,
      '--tsa-cert',
      authority.root,
      '--evidence',
      evidence,
    ]);
    expect(result).toMatchObject({ status: 0, stdout: expect.stringMatching(/^Verified\.\n.*existed by/s) });
    const { asked: clean, findings } = buildCaseState([[...(await examiner.open(directory)).leaves()]]);
    expect([...clean, ...findings].find(({ body }) => body.file.record === dropper.record).decision).toBe('malicious');
  });
});
