import { once } from 'node:events';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';
import { Worker } from 'node:worker_threads';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { readAssetBytes } from '../../src/core/assets.ts';
import { getErrorMessage } from '../../src/core/errors.ts';
import { createDirectory, renameWithRetry, replaceFile } from '../../src/core/files.ts';
import { expandGlob } from '../../src/core/glob.ts';
import { resolveExistingPath, resolveRealPath } from '../../src/core/paths.ts';
import { getCodeCacheName } from '../../src/core/program.ts';
import { openTemporaryFile } from '../../src/core/temporary.ts';
import { createTempDirectory } from '../support/environment.ts';

vi.mock('node:fs', async (importOriginal) => {
  const actual = await importOriginal();
  return { ...actual, renameSync: vi.fn(actual.renameSync), mkdirSync: vi.fn(actual.mkdirSync) };
});
afterEach(() => {
  vi.restoreAllMocks();
  vi.resetAllMocks();
});

const createFailingCall = (code) => () => {
  throw Object.assign(new Error(code), { code });
};

function createFileTree(...files) {
  const directory = fs.realpathSync(createTempDirectory());
  for (const file of files) {
    fs.mkdirSync(dirname(join(directory, file)), { recursive: true });
    fs.writeFileSync(join(directory, file), file);
  }
  return directory;
}

describe('Windows behaviour', () => {
  test('resolves a path on a mounted image, where realpath.native fails', () => {
    const directory = createFileTree('real/file');
    fs.symlinkSync('real', join(directory, 'link'));
    vi.spyOn(fs.realpathSync, 'native').mockImplementation(createFailingCall('EISDIR'));
    expect(resolveRealPath(join(directory, 'link/new/case'))).toBe(join(directory, 'real/new/case'));
    expect(() => resolveExistingPath(join(directory, 'missing'))).toThrow('ENOENT');
  });

  test.each(['\\\\.\\C:', '\\\\.\\PhysicalDrive0', '\\\\?\\GLOBALROOT\\Device\\HarddiskVolume2'])(
    'the device path %s is neither resolved nor expanded',
    (device) => {
      expect([resolveRealPath(device), ...expandGlob(device)]).toEqual([device, device]);
    },
  );

  test('ignores EPERM from mkdir on a drive root', () => {
    vi.mocked(fs.mkdirSync).mockImplementation(createFailingCall('EPERM'));
    expect(() => createDirectory('/')).not.toThrow();
  });

  test('retries a rename while a virus scanner locks the file', async () => {
    const directory = createFileTree('old', 'new');
    vi.spyOn(process, 'platform', 'get').mockReturnValue('win32');
    vi.mocked(fs.renameSync)
      .mockImplementationOnce(createFailingCall('EPERM'))
      .mockImplementationOnce(createFailingCall('EBUSY'));
    const check = vi.fn();
    await renameWithRetry(join(directory, 'new'), join(directory, 'old'), check);
    expect(fs.readFileSync(join(directory, 'old'), 'utf8')).toBe('new');
    expect(check).toHaveBeenCalledTimes(3);
  });
});

test('a failed replacement keeps the original file and removes the draft', async () => {
  const directory = createFileTree('old');
  vi.mocked(fs.renameSync).mockImplementationOnce(createFailingCall('EIO'));
  await expect(replaceFile(join(directory, 'old'), 'new')).rejects.toThrow('EIO');
  expect([fs.readdirSync(directory), fs.readFileSync(join(directory, 'old'), 'utf8')]).toEqual([['old'], 'old']);
});

test('a temporary file is unlinked while open', async () => {
  const file = await openTemporaryFile();
  expect((await file.stat()).nlink).toBe(0);
  await file.close();
});

describe('glob patterns', () => {
  const FILES = ['b/x.zip', 'a/x.zip', 'a/y.zip', 'a/._y.zip', 'a/x.zip.txt', 'c[1]/$MFT', 'odd/?', 'odd/z'];

  test.each([
    ['a/*.zip', ['a/x.zip', 'a/y.zip']],
    ['*/x.zip', ['a/x.zip', 'b/x.zip']],
    ['?/?.zip', ['a/x.zip', 'a/y.zip', 'b/x.zip']],
    ['c[1]*/$M*', ['c[1]/$MFT']],
    ['odd/?', ['odd/?']],
    ['missing', ['missing']],
  ])('%s', (pattern, expected) => {
    const directory = createFileTree(...FILES);
    expect(expandGlob(join(directory, pattern))).toEqual(expected.map((path) => join(directory, path)));
  });

  test('no match is an error', () => {
    expect(() => expandGlob(join(createFileTree(...FILES), '*/*.E01'))).toThrow('nothing matches');
  });
});

test('reports out-of-memory errors from the main thread and from a worker', async () => {
  const worker = new Worker('for (const all = []; ; ) all.push([all.length])', {
    eval: true,
    resourceLimits: { maxOldGenerationSizeMb: 8 },
  });
  const [workerError] = await once(worker, 'error');
  const mainThreadError = await (async () => new ArrayBuffer(2 ** 52))().catch((error) => error);
  for (const error of [workerError, mainThreadError]) expect(getErrorMessage(error)).toContain('not enough memory');
});

// The build for `npm run coverage` has no code cache.
test.skipIf(process.env.NODE_V8_COVERAGE).each(['scan', 'command-line'])(
  'V8 accepts the code cache of %s',
  (program) => {
    const script = new Script(readAssetBytes(`${program}.cjs`).toString(), {
      cachedData: readAssetBytes(getCodeCacheName(program)),
    });
    expect(script.cachedDataRejected).toBe(false);
  },
);
