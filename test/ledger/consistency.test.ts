import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { proveLeaf } from '../../src/case/verify/prove-leaf.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory } from '../support/environment.ts';
import {
  createAuditBodies,
  createAuditBody,
  createExaminer,
  createFile,
  createStompedImage,
  getCheckpointPath,
  listFailureCodes,
} from './cases.ts';

const examiner = await createExaminer();
const [earlierCase, laterCase] = [await examiner.sign(createAuditBodies(3)), await examiner.sign(createAuditBodies(7))];

const verifySince = async (directory, earlier) =>
  listFailureCodes(await examiner.verify(directory, { since: getCheckpointPath(earlier) }));

test('an extended or unchanged log is consistent', async () => {
  expect(await verifySince(laterCase, earlierCase)).toEqual([]);
  expect(await verifySince(laterCase, laterCase)).toEqual([]);
});

test('a rolled-back, forked or replaced log is inconsistent, although it verifies alone', async () => {
  expect(await verifySince(earlierCase, laterCase)).toEqual(['rolled-back@3']);
  for (const size of [3, 7]) {
    expect(
      await verifySince(
        await examiner.sign(createAuditBodies(size).with(2, createAuditBody('rewritten'))),
        earlierCase,
      ),
    ).toEqual(['forked']);
  }
  expect(await verifySince(await examiner.sign(createAuditBodies(7, 'other')), earlierCase)).toEqual([
    'since-other-log',
  ]);
  expect(await verifySince(laterCase, await (await createExaminer()).sign(createAuditBodies(3)))).toEqual([
    'since-untrusted',
  ]);
});

test('--since accepts a proof file', async () => {
  const result = await examiner.verify(laterCase, { since: createFile(await proveLeaf(earlierCase, 1)) });
  expect(result).toMatchObject({ verified: true, since: { size: 3 } });
});

test('--since accepts a checkpoint with converted line endings or a byte-order mark', async () => {
  const note = readFileSync(getCheckpointPath(earlierCase), 'utf8');
  for (const text of [note.replaceAll('\n', '\r\n'), `\uFEFF${note}`, note.trimEnd(), `\n${note}\r\n`]) {
    expect(await examiner.verify(laterCase, { since: createFile(text) })).toMatchObject({
      verified: true,
      since: { size: 3 },
    });
  }
});

test('--since accepts the size and root that a scan prints', () => {
  const directory = createTempDirectory();
  const runScan = (name) =>
    runUnstomp(['scan', createStompedImage(name), '--case', directory, '--key', examiner.key]).stderr;
  const [, size, root] = /(\d+) leaves, root (\S+)/.exec(runScan('a.exe'));
  runScan('b.exe');
  const runVerifyDb = (treeHead) => runUnstomp(['verify-db', directory, '--key', examiner.pub, '--since', treeHead]);
  expect(runVerifyDb(`${size}:${root}`)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('only grew since it had 3'),
  });
  expect(runVerifyDb(`4:${root}`)).toMatchObject({ status: 2, stdout: expect.stringContaining('[forked]') });
  expect(runVerifyDb('missing')).toMatchObject({ status: 1, stderr: 'unstomp: missing does not exist\n' });
});
