import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inspect } from 'node:util';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { getDefaultKeyStem, keygen, loadSigner, loadTrustedKeys } from '../../src/ledger/key-files.ts';
import { CLI, runUnstomp } from '../support/cli.ts';
import { createTempDirectory } from '../support/environment.ts';
import {
  createAuditBodies,
  createExaminer,
  createFile,
  createStompedImage,
  getCheckpointPath,
  getLeavesPath,
} from './cases.ts';

afterEach(() => vi.unstubAllEnvs());

test('keygen gives the private key mode 0600, and overwrites neither file', async () => {
  const cwd = createTempDirectory();
  const { status, stdout } = runUnstomp(['keygen', 'Jo Doe+lab'], { cwd });
  const [key, pub] = ['key', 'pub'].map((extension) => join(cwd, `Jo Doe+lab.${extension}`));
  expect([status, stdout]).toEqual([0, readFileSync(pub, 'utf8')]);
  expect(statSync(key).mode & 0o777).toBe(0o600);
  for (const existingPath of [key, pub]) {
    const before = readFileSync(existingPath);
    await expect(keygen(join(cwd, 'Jo Doe+lab'))).rejects.toThrow(`${existingPath} already exists`);
    expect(readFileSync(existingPath)).toEqual(before);
    rmSync(existingPath);
  }
  expect(readdirSync(cwd)).toEqual([]);
});

describe('the default key', () => {
  test('is created once when 4 scans start concurrently, and they sign one scan', async () => {
    vi.stubEnv('XDG_CONFIG_HOME', createTempDirectory());
    const [args, directory] = [[CLI, 'scan', createStompedImage('a.exe'), '--case'], createTempDirectory()];
    const runScan = () =>
      new Promise((resolve) =>
        execFile(process.execPath, [...args, directory], (error, _, stderr) => resolve([error?.code, stderr])),
      );
    const results = await Promise.all(Array.from({ length: 4 }, runScan));
    expect(results.map(([status]) => status)).toEqual(Array(4).fill(2));
    expect(results.filter(([, stderr]) => stderr.includes('Created your signing key'))).toHaveLength(1);
    expect(readdirSync(dirname(getDefaultKeyStem()))).toEqual(['examiner.key', 'examiner.pub']);
    expect(JSON.parse(runUnstomp(['verify-db', directory, '--format', 'json']).stdout)).toMatchObject({
      verified: true,
      checkpoint: { size: 3 },
    });
  });

  test('is usable without its .pub file, and is not regenerated if its .key file is missing', async () => {
    vi.stubEnv('XDG_CONFIG_HOME', createTempDirectory());
    const { key } = await loadSigner();
    const pub = readFileSync(`${getDefaultKeyStem()}.pub`);
    rmSync(`${getDefaultKeyStem()}.pub`);
    expect(await loadTrustedKeys()).toEqual([key]);
    expect((await loadSigner()).key).toEqual(key);
    expect(readFileSync(`${getDefaultKeyStem()}.pub`)).toEqual(pub);
    rmSync(`${getDefaultKeyStem()}.key`);
    await expect(loadSigner()).rejects.toMatchObject({ code: 'key-lost' });
  });
});

describe('a passphrase', () => {
  test('can be added to an existing key, and is then needed to sign but not to verify', async () => {
    const examiner = await createExaminer();
    const [directory, plaintextKey] = [
      await examiner.sign(createAuditBodies(1)),
      readFileSync(examiner.key, 'utf8').trim(),
    ];
    const env = { ...process.env, UNSTOMP_PASSPHRASE: 'caf\u00e9 noir' };
    expect(runUnstomp(['keygen', examiner.key, '--lock'], { env }).status).toBe(0);
    expect(readFileSync(examiner.key, 'utf8')).not.toContain(plaintextKey.slice(-30));
    expect(statSync(examiner.key).mode & 0o777).toBe(0o600);
    await expect(examiner.open(directory)).rejects.toThrow(/has a passphrase.*UNSTOMP_PASSPHRASE/);
    await expect(loadTrustedKeys([examiner.key])).rejects.toMatchObject({ code: 'wrong-key-kind' });
    vi.stubEnv('UNSTOMP_PASSPHRASE', 'cafe noir');
    await expect(examiner.open(directory)).rejects.toMatchObject({ code: 'wrong-passphrase' });
    vi.stubEnv('UNSTOMP_PASSPHRASE', 'cafe\u0301 noir');
    await (await examiner.open(directory)).appendAll(createAuditBodies(1));
    expect(await examiner.verify(directory)).toMatchObject({ verified: true, checkpoint: { size: 2 } });
  });

  test('encrypts a new key, and no key is created if it is requested but not given', async () => {
    const cwd = createTempDirectory();
    expect([runUnstomp(['keygen', 'lab', '--passphrase'], { cwd }).status, readdirSync(cwd)]).toEqual([1, []]);
    await keygen(join(cwd, 'lab'), 'words');
    await expect(loadSigner(join(cwd, 'lab.key'))).rejects.toMatchObject({ code: 'no-passphrase' });
  });
});

test('a key inside the case directory is not trusted', async () => {
  vi.stubEnv('XDG_CONFIG_HOME', createTempDirectory());
  const examiner = await createExaminer();
  const directory = await examiner.sign(createAuditBodies(1));
  writeFileSync(join(directory, 'ledger/examiner.pub'), readFileSync(examiner.pub));
  expect(runUnstomp(['verify-db', directory])).toMatchObject({ status: 1, stderr: expect.stringContaining('--key') });
});

test('appending with another key is rejected, and the error gives the remedy', async () => {
  const [owner, other] = [await createExaminer(), await createExaminer()];
  const directory = await owner.sign(createAuditBodies(1));
  const { status, stderr } = runUnstomp(['scan', createStompedImage('a.exe'), '--case', directory, '--key', other.key]);
  expect(status).toBe(1);
  expect(stderr).toMatch(new RegExp(`signed by examiner\\+${owner.trusted[0].id}.*--key.*--case`));
  expect((await owner.verify(directory)).checkpoint.size).toBe(1);
});

test('a wrong kind of key is reported with its path, and no secret is printed or stored', async () => {
  const examiner = await createExaminer();
  const [directory, image, text] = [
    createTempDirectory(),
    createStompedImage('a.exe'),
    readFileSync(examiner.key, 'utf8').trim(),
  ];
  const modifiedKey = createFile(text.replace('examiner', 'examinee'));
  const runScan = (key) => runUnstomp(['scan', image, '--case', directory, '--key', key]);
  const results = [
    [runScan(examiner.key), 'root'],
    [runScan(examiner.pub), `${examiner.pub}: this is a public key`],
    [runScan(modifiedKey), `${modifiedKey}: the private key does not match`],
    [runScan(text), 'not the key itself'],
    [runScan(image), `${image} is too large to be a key`],
    [runUnstomp(['verify-db', directory, '--key', examiner.key]), `${examiner.key}: this is a private key`],
    [runUnstomp(['verify-db', directory, '--key', examiner.pub, '--since', examiner.key]), 'not a signed note'],
    [runUnstomp(['verify-leaf', examiner.key, '--key', examiner.pub]), 'not a proof'],
  ];
  const outputs = results.map(([{ stdout, stderr }]) => stdout + stderr);
  expect(outputs).toEqual(results.map(([, message]) => expect.stringContaining(message)));
  const stored = [getLeavesPath(directory), getCheckpointPath(directory)].map((path) => readFileSync(path, 'utf8'));
  const printed = inspect(await examiner.open(directory), { depth: null, showHidden: true });
  expect([...outputs, ...stored, printed].join()).not.toContain(text.slice(-30));
});
