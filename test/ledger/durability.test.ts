import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { verifyDb } from '../../src/case/verify/verify-db.ts';
import { CLI, runUnstomp } from '../support/cli.ts';
import { createTempDirectory, hasPrograms, ROOT, selectSampleSize } from '../support/environment.ts';
import {
  createAuditBodies,
  createAuditBody,
  createExaminer,
  createFile,
  createStompedImage,
  expireLocks,
  getCheckpointPath,
  getLeavesPath,
  listFailureCodes,
  THOROUGH,
} from './cases.ts';

const examiner = await createExaminer();

function startWriter(directory, name, batchCount, maxBatchSize = 300) {
  const args = [
    join(ROOT, 'test/ledger/writer.mjs'),
    directory,
    examiner.key,
    name,
    `${batchCount}`,
    `${maxBatchSize}`,
  ];
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const [lines, acknowledged] = [createInterface(child.stdout), []];
  lines.on('line', (line) => line !== 'ready' && acknowledged.push(line));
  return { child, acknowledged, ready: once(lines, 'line'), ended: once(child, 'close') };
}

async function expectValidCase(directory, ...treeHeads) {
  for (const since of treeHeads) expect(listFailureCodes(await examiner.verify(directory, { since }))).toEqual([]);
  expect(readdirSync(join(directory, 'ledger'))).toEqual(['checkpoint', 'leaves.jsonl']);
}

test('SIGKILL at a random time loses no checkpointed leaf', { timeout: 3_600_000 }, async () => {
  let directory = '';
  let recoveryCount = 0;
  const delays = await fc.sample(fc.noBias(fc.integer({ min: 0, max: 150 })), {
    numRuns: selectSampleSize({ quick: 2, full: 6, thorough: 200 }),
  });
  for (const [killIndex, delay] of delays.entries()) {
    if (killIndex % 2 === 0) directory = createTempDirectory();
    const writer = startWriter(directory, 'killed', Number.POSITIVE_INFINITY);
    await writer.ready;
    await sleep(delay);
    writer.child.kill('SIGKILL');
    await writer.ended;
    const savedCheckpoint = existsSync(getCheckpointPath(directory))
      ? createFile(readFileSync(getCheckpointPath(directory)))
      : undefined;
    expireLocks(directory);
    const next = await examiner.open(directory);
    await next.append(createAuditBody('the next run'));
    if (next.recovery) recoveryCount++;
    await expectValidCase(directory, savedCheckpoint, ...writer.acknowledged.slice(-1));
  }
  if (THOROUGH) expect(recoveryCount).toBeGreaterThan(0);
});

test.each(['SIGINT', 'SIGTERM'])('%s during an append leaves a case that verifies without recovery', async (signal) => {
  const directory = createTempDirectory();
  const writer = startWriter(directory, 'stopped', 1, 50_000);
  while (!statSync(getLeavesPath(directory), { throwIfNoEntry: false })?.size) await sleep(2);
  writer.child.kill(signal);
  expect(await writer.ended).toEqual([null, signal]);
  expect(writer.acknowledged).toEqual([]);
  await expectValidCase(directory, undefined);
});

test('4 writers serialize after a stale lock, and a reader never sees a partial append', async () => {
  const directory = await examiner.sign(createAuditBodies(1));
  mkdirSync(join(directory, 'ledger/writer.lock'));
  if (!THOROUGH) expireLocks(directory);
  const writers = Array.from({ length: 4 }, (_, index) => startWriter(directory, `writer ${index}`, 6, 130));
  let exitResults = [];
  Promise.all(writers.map(({ ended }) => ended)).then((results) => {
    exitResults = results;
  });
  for (; exitResults.length === 0; await sleep(100))
    expect(listFailureCodes(await examiner.verify(directory))).toEqual([]);
  expect(exitResults.map(([status]) => status)).toEqual(Array(4).fill(0));
  const { leaves } = await verifyDb(directory, examiner.trusted);
  for (let index = 0; index < 4; index++)
    expect(leaves.filter(({ body }) => body.run === `writer ${index}`)).toHaveLength(266);
  await expectValidCase(directory, ...writers.slice(0, 2).map(({ acknowledged }) => acknowledged[2]));
});

test('a suspended writer that lost its lock overwrites nothing when it resumes', async () => {
  const directory = await examiner.sign(createAuditBodies(1));
  const [paused, other] = [await examiner.open(directory), await examiner.open(directory)];
  const scanArgs = ['scan', createStompedImage('a.exe'), '--case', directory, '--key', examiner.key];
  let stderr: string | undefined;
  const lockLosingBody = {
    ...createAuditBody('late'),
    get text() {
      expireLocks(directory);
      stderr ??= runUnstomp(scanArgs).stderr;
      return stderr;
    },
  };
  await expect(paused.appendAll([...createAuditBodies(400), lockLosingBody])).rejects.toMatchObject({
    code: 'case-busy',
  });
  await other.append(createAuditBody('after'));
  await paused.append(createAuditBody('again'));
  expect(await examiner.verify(directory)).toMatchObject({ verified: true, scans: [{ findings: 1 }] });
});

test.skipIf(!hasPrograms('bash'))(
  'a scan that exceeds the file size limit prints a one-line error, and leaves the case unchanged',
  async () => {
    const directory = await examiner.sign(createAuditBodies(3));
    const before = readFileSync(getLeavesPath(directory));
    const scanArgs = ['scan', createStompedImage('a.exe', 'b.exe'), '--case', directory, '--key', examiner.key];
    const limitedResult = spawnSync(
      'bash',
      ['-c', 'unset NODE_V8_COVERAGE; ulimit -f 4; exec "$@"', '-', process.execPath, CLI, ...scanArgs],
      {
        encoding: 'utf8',
      },
    );
    expect(limitedResult).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^unstomp: .*cannot write .*too large\n$/),
    });
    expect(readFileSync(getLeavesPath(directory))).toEqual(before);
    expect(runUnstomp(scanArgs).status).toBe(2);
    await expectValidCase(directory, undefined);
  },
);
