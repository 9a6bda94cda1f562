import { readdirSync } from 'node:fs';
import { constants } from 'node:os';
import { basename, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { createAuditBodies, createAuditBody, createExaminer, listFailureCodes } from './cases.ts';

/** Records each call that needs disk space. After `allowedCallCount` calls they fail, and a write is partial. */
const disk = vi.hoisted(() => ({ allowedCallCount: Number.POSITIVE_INFINITY, calls: [], names: new Map() }));

vi.mock('node:fs', async (importOriginal) => {
  const fs = await importOriginal();
  function recordCall(call, target, onFailure = () => {}) {
    disk.calls.push(`${call} ${basename(disk.names.get(target) ?? target)}`);
    if (disk.allowedCallCount-- > 0) return;
    onFailure();
    throw Object.assign(new Error('ENOSPC'), { code: 'ENOSPC', errno: -constants.errno.ENOSPC });
  }
  return {
    ...fs,
    openSync(path, ...rest) {
      const file = fs.openSync(path, ...rest);
      disk.names.set(file, path);
      return file;
    },
    writeFileSync(file, data) {
      recordCall('write', file, () => fs.writeFileSync(file, data.slice(0, data.length >> 1)));
      fs.writeFileSync(file, data);
    },
    fsync: (file, callback) => callback(recordCall('sync', file)),
    fsyncSync: (file) => recordCall('sync', file),
    renameSync(from, to) {
      recordCall('rename to', to);
      fs.renameSync(from, to);
    },
  };
});

test('the leaves are synced before the checkpoint is written, and it is synced before it is renamed', async () => {
  const examiner = await createExaminer();
  const openCase = await examiner.open(await examiner.sign(createAuditBodies(1)));
  disk.calls = [];
  await openCase.append(createAuditBody('one'));
  expect(disk.calls).toEqual([
    'write leaves.jsonl',
    'sync leaves.jsonl',
    'write checkpoint.new',
    'sync checkpoint.new',
    'rename to checkpoint',
    'sync ledger',
  ]);
});

test.each([
  [0, 11],
  [3, 7],
])('with %i leaves, ENOSPC at any of %i calls loses no data', async (size, callCount) => {
  const examiner = await createExaminer();
  for (let allowedCallCount = 0; allowedCallCount <= callCount; allowedCallCount++) {
    const openCase = await examiner.open(size > 0 ? await examiner.sign(createAuditBodies(size)) : undefined);
    disk.allowedCallCount = allowedCallCount;
    const error = await openCase.appendAll(createAuditBodies(300, 'more'.repeat(500))).then(
      () => undefined,
      (thrown) => thrown,
    );
    disk.allowedCallCount = Number.POSITIVE_INFINITY;
    expect(error?.code).toBe(allowedCallCount < callCount ? 'disk-full' : undefined);
    expect(readdirSync(join(openCase.directory, 'ledger'))).not.toContain('checkpoint.new');
    if (size > 0) expect(listFailureCodes(await examiner.verify(openCase.directory))).toEqual([]);
    expect((await openCase.append(createAuditBody('room again'))).index).toBe(error ? size : size + 300);
    expect(listFailureCodes(await examiner.verify(openCase.directory))).toEqual([]);
  }
});
