import {
  appendFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { CompactMerkleTree } from '../../src/ledger/merkle-tree.ts';
import { nodeCrypto } from '../../src/ledger/node-crypto.ts';
import { createTempDirectory } from '../support/environment.ts';
import {
  copyCase,
  createAuditBodies,
  createAuditBody,
  createExaminer,
  createFile,
  createStompedImage,
  getCheckpointPath,
  getLeavesPath,
  listFailureCodes,
  readLeafLines,
  rewriteFile,
  scanEvidence,
} from './cases.ts';

const examiner = await createExaminer();
const scan = await scanEvidence(createStompedImage('a.exe', 'b.exe'));

const readLedgerFiles = (directory) =>
  Object.fromEntries(
    readdirSync(join(directory, 'ledger')).map((name) => [
      name,
      readFileSync(join(directory, 'ledger', name), 'latin1'),
    ]),
  );

test('the same key and leaves give the same files, however they were batched', async () => {
  const openCase = await examiner.open();
  expect(readdirSync(openCase.directory)).toEqual([]);
  const bodies = createAuditBodies(4);
  const indexes = await Promise.all(bodies.map(async (body) => (await openCase.append(body)).index));
  expect(indexes).toEqual([0, 1, 2, 3]);
  expect(readLedgerFiles(openCase.directory)).toEqual(readLedgerFiles(await examiner.sign(bodies)));
  expect(openCase.readLeaf(2)).toEqual({ index: 2, body: bodies[2] });
});

test('a scan is signed once, for any number of concurrent writers', async () => {
  const directory = await examiner.sign([{ ...createAuditBody('a decoy'), details: scan.close }]);
  const writers = await Promise.all([1, 2, 3].map(() => examiner.open(directory)));
  const signed = await Promise.all(writers.map((openCase) => openCase.signScan(scan)));
  expect(signed.map(({ reused }) => reused).sort()).toEqual([false, true, true]);
  for (const { open, close } of signed) expect([open.index, close.index]).toEqual([1, 4]);
  expect((await (await examiner.open(directory)).signScan(scan)).reused).toBe(true);
});

test('opening verifies one signature, and an append hashes only the new leaves', async () => {
  const directory = await examiner.sign(createAuditBodies(1000));
  const other = await examiner.open(directory);
  const createVerifier = vi.spyOn(nodeCrypto, 'createVerifier');
  const appendLeafHash = vi.spyOn(CompactMerkleTree.prototype, 'appendLeafHash');
  const openCase = await examiner.open(directory);
  expect(createVerifier).toHaveBeenCalledTimes(1);
  appendLeafHash.mockClear();
  await openCase.append(createAuditBody('one'));
  expect(appendLeafHash).toHaveBeenCalledTimes(1);
  await other.append(createAuditBody('two'));
  expect(appendLeafHash).toHaveBeenCalledTimes(3);
  vi.restoreAllMocks();
});

test('an oversized body fails only its own append', async () => {
  const openCase = await examiner.open(await examiner.sign(createAuditBodies(1)));
  await expect(
    openCase.appendAll([...createAuditBodies(400), createAuditBody('x'.repeat(17 << 20))]),
  ).rejects.toMatchObject({
    code: 'too-large',
  });
  expect((await openCase.append(createAuditBody('next'))).index).toBe(1);
  expect(listFailureCodes(await examiner.verify(openCase.directory))).toEqual([]);
});

test('an unwritable case path is reported', async () => {
  const signing = examiner.open(createFile('a file')).then((openCase) => openCase.append(createAuditBody('a')));
  await expect(signing).rejects.toMatchObject({
    code: 'cannot-write',
    message: expect.stringContaining('not a directory'),
  });
});

describe('after an interrupted run', () => {
  /** Opens a case that has all the scan's lines, modified by `modify`, and a checkpoint of size 1. */
  async function openInterruptedCase(modify) {
    const directory = await examiner.sign([createAuditBody('covered'), ...scan.bodies]);
    cpSync(getCheckpointPath(await examiner.sign([createAuditBody('covered')])), getCheckpointPath(directory));
    rewriteFile(getLeavesPath(directory), modify);
    expect(listFailureCodes(await examiner.verify(directory))).toEqual(['log-extra@1']);
    return examiner.open(directory);
  }

  test('a scan that lacks only its checkpoint is kept, and not signed again', async () => {
    const openCase = await openInterruptedCase((text) => text);
    expect((await openCase.signScan(scan)).reused).toBe(true);
    expect(openCase.recovery).toEqual({ keptLeaves: 4, droppedBytes: 0 });
    expect(readLedgerFiles(openCase.directory)).toEqual(
      readLedgerFiles(await examiner.sign([createAuditBody('covered'), ...scan.bodies])),
    );
  });

  test.each([
    ['that is truncated', (text) => text.slice(0, -20)],
    ['without its newline', (text) => text.slice(0, -1)],
    ['that is partly zero-filled', (text) => `${text.slice(0, -50)}${'\0'.repeat(30)}${text.slice(-20)}`],
  ])('a last line %s is dropped, and its scan is signed again', async (_, modify) => {
    const openCase = await openInterruptedCase(modify);
    expect((await openCase.signScan(scan)).open.index).toBe(4);
    expect(await examiner.verify(openCase.directory)).toMatchObject({
      verified: true,
      scans: [{ close: null }, { close: 7 }],
    });
  });

  test('a complete line with an invalid signature is neither checkpointed nor removed', async () => {
    const openCase = await openInterruptedCase((text) => text.replace('"verdict":"confirmed"', '"verdict":"clean"'));
    const before = readLedgerFiles(openCase.directory);
    await expect(openCase.signScan(scan)).rejects.toThrow(/leaf 2: the signature does not match.*first 1 lines/);
    expect(readLedgerFiles(openCase.directory)).toEqual(before);
  });
});

describe.each([
  ['small', 0],
  ['large', 2 << 20],
])('a %s ledger that was changed on disk', async (_, bytes) => {
  const createPaddedBodies = (size) => createAuditBodies(size).with(0, createAuditBody(' '.repeat(bytes)));
  const original = await examiner.sign(createPaddedBodies(3));
  const shorter = await examiner.sign(createPaddedBodies(2));
  const fork = await examiner.sign(createPaddedBodies(4).with(1, createAuditBody('step X')));

  function editInPlace(directory) {
    const { atime, mtime } = statSync(getLeavesPath(directory));
    rewriteFile(getLeavesPath(directory), (text) => text.replace('step 1', 'step X'));
    utimesSync(getLeavesPath(directory), atime, mtime);
  }

  const CHANGES = [
    ['edited in place', editInPlace, true],
    ['truncated', (directory) => cpSync(getLeavesPath(shorter), getLeavesPath(directory)), true],
    ['stripped of its checkpoint', (directory) => rmSync(getCheckpointPath(directory)), true],
    ['given another checkpoint', (directory) => cpSync(getCheckpointPath(fork), getCheckpointPath(directory)), true],
    [
      'given a forged line',
      (directory) => appendFileSync(getLeavesPath(directory), `${readLeafLines(directory)[0]}\n`),
      true,
    ],
    ['rolled back', (directory) => cpSync(shorter, directory, { recursive: true }), false],
    ['forked', (directory) => cpSync(fork, directory, { recursive: true }), false],
  ];

  test.each(CHANGES)('rejects an append after it was %s', async (_, modify, isDetectedOnOpen) => {
    const openCase = await examiner.open(copyCase(original));
    modify(openCase.directory);
    const before = readLedgerFiles(openCase.directory);
    await expect(openCase.append(createAuditBody('more'))).rejects.toThrow(/^cannot append to /);
    if (isDetectedOnOpen) {
      await expect(
        examiner.open(openCase.directory).then((next) => next.append(createAuditBody('more'))),
      ).rejects.toThrow(/^cannot append to /);
    }
    expect(readLedgerFiles(openCase.directory)).toEqual(before);
  });

  test('rejects an append if an edit follows another writer’s append', async () => {
    const openCase = await examiner.open(copyCase(original));
    await (await examiner.open(openCase.directory)).append(createAuditBody('honest'));
    editInPlace(openCase.directory);
    await expect(openCase.append(createAuditBody('more'))).rejects.toMatchObject({ code: 'log-changed' });
    expect(() => openCase.readLeaf(1)).toThrow(expect.objectContaining({ code: 'log-changed' }));
  });

  test('is not recreated after its removal', async () => {
    const directory = join(createTempDirectory(), 'case');
    cpSync(original, directory, { recursive: true });
    const openCase = await examiner.open(directory);
    rmSync(directory, { recursive: true });
    await expect(openCase.append(createAuditBody('more'))).rejects.toMatchObject({ code: 'log-changed' });
    expect(existsSync(directory)).toBe(false);
  });
});

test('an append that uses a worker gives the same ledger as small appends, and edits to it are detected', async () => {
  const examiner = await createExaminer();
  const bodies = createAuditBodies(1600, 'Привет '.repeat(100));
  const [singleAppend, splitAppend] = [await examiner.open(), await examiner.open()];
  await singleAppend.appendAll(bodies);
  for (let from = 0; from < bodies.length; from += 800) await splitAppend.appendAll(bodies.slice(from, from + 800));
  expect(singleAppend.checkpoint).toEqual(splitAppend.checkpoint);
  expect(listFailureCodes(await examiner.verify(singleAppend.directory))).toEqual([]);
  const edited = readLeafLines(singleAppend.directory).map((line, index) =>
    index % 1599 === 0 ? line.replace('П', 'Б') : line,
  );
  writeFileSync(getLeavesPath(singleAppend.directory), `${edited.join('\n')}\n`);
  const failures = listFailureCodes(await examiner.verify(singleAppend.directory));
  expect(failures).toEqual(['leaf-signature@0', 'leaf-signature@1599', 'root-mismatch']);
});
