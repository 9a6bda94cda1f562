import { createHash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runUnstomp, scanRows } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus } from '../support/environment.ts';

const COLLECTION = getCorpusPath('kape-stomp/collection');
const readMetadataFile = (name) => readFileSync(join(COLLECTION, 'D', name));

function writeTempFile(bytes) {
  const path = join(createTempDirectory(), 'input');
  writeFileSync(path, bytes);
  return path;
}

function expectSingleLineError(args, expectedMessage) {
  const cwd = createTempDirectory();
  const { status, stdout, stderr } = runUnstomp(args, { cwd });
  expect({ status, stdout }).toEqual({ status: 1, stdout: '' });
  expect(stderr.trimEnd().split('\n')).toEqual([expect.stringMatching(expectedMessage)]);
  expect(readdirSync(cwd)).toEqual([]);
}

function snapshotDirectory(directory) {
  const paths = readdirSync(directory, { recursive: true })
    .sort()
    .map((name) => join(directory, name));
  const hashFile = (path) => statSync(path).isFile() && createHash('sha256').update(readFileSync(path)).digest('hex');
  return paths.map((path) => [path, statSync(path).mtimeMs, hashFile(path)]);
}

test.each([
  ['a missing input', () => ['scan', 'nothing-here'], /nothing-here does not exist/],
  ['an empty file', () => ['scan', writeTempFile('')], /empty/],
  ['a file that is not NTFS', () => ['scan', writeTempFile('plain text\n'.repeat(999))], /not an? .*NTFS/],
  ['an empty directory', () => ['scan', createTempDirectory()], /no \$MFT/],
  ['an unknown option', () => ['scan', 'x', '--frobnicate'], /frobnicate/],
  ['an unknown format', () => ['scan', 'x', '--format', 'xml'], /format/],
  ['an option given twice', () => ['scan', 'x', '--case', 'a', '--case', 'b'], /--case.*once/],
])('%s prints one error line and exits 1, even on the first run', (_, createArgs, expectedMessage) => {
  process.env.XDG_CONFIG_HOME = createTempDirectory();
  expectSingleLineError(createArgs(), expectedMessage);
});

describe.skipIf(!hasCorpus)('real evidence', () => {
  test.each([65_536, 65_000])('an $MFT truncated at %i bytes is rejected', (length) => {
    expectSingleLineError(['scan', writeTempFile(readMetadataFile('$MFT').subarray(0, length))], /truncated/);
  });

  test('a truncated image exits 1, even if its metadata files are intact', () => {
    const { status, stderr } = scanRows(
      writeTempFile(readFileSync(getCorpusPath('images/mbr.raw')).subarray(0, -(4 << 20))),
    );
    expect([status, stderr]).toEqual([1, expect.stringMatching(/truncated/)]);
  });

  test('a scan does not modify the evidence, and rejects a case directory inside it', () => {
    const evidenceDirectory = join(createTempDirectory(), 'collection');
    cpSync(COLLECTION, evidenceDirectory, { recursive: true });
    const symlinkPath = join(createTempDirectory(), 'link');
    symlinkSync(evidenceDirectory, symlinkPath);
    const initialSnapshot = snapshotDirectory(evidenceDirectory);
    expect(scanRows(evidenceDirectory).status).toBe(2);
    for (const directory of [evidenceDirectory, join(evidenceDirectory, 'D/new/case'), join(symlinkPath, 'case')]) {
      expectSingleLineError(['scan', evidenceDirectory, '--case', directory], /inside the evidence/);
    }
    expect(runUnstomp(['scan', '.'], { cwd: evidenceDirectory }).status).toBe(1);
    expect(existsSync(join(evidenceDirectory, 'unstomp-case'))).toBe(false);
    expect(snapshotDirectory(evidenceDirectory)).toEqual(initialSnapshot);
  });

  test('damaged records are reported, and the other records are still evaluated', () => {
    const mft = readMetadataFile('$MFT');
    mft.write('BAAD', 45 * 1024);
    mft[46 * 1024 + 510] ^= 0xff;
    mft.writeUInt32LE(0x7fffffff, 52 * 1024 + 0x3c);
    mft.fill(0xa5, 53 * 1024, 54 * 1024);
    mft.fill(0, 54 * 1024, 55 * 1024);
    const { status, rows } = scanRows(
      writeTempFile(mft),
      '--usn',
      join(COLLECTION, 'D/$Extend/$J'),
      '--logfile',
      join(COLLECTION, 'D/$LogFile'),
    );
    expect(status).toBe(2);
    expect(rows[0]).toMatchObject({ record: 51, verdict: 'confirmed' });
    expect(rows.filter(({ verdict }) => verdict === 'unreadable').map(({ record }) => record)).toEqual([
      45, 46, 52, 53, 54,
    ]);
  });

  test.each([
    ['--usn', 'win7-benign/$J', /\$J comes from another volume/],
    ['--logfile', 'artifacts/logfile/win10.bin', /\$LogFile comes from another volume|\$LogFile .*\$MFT/],
    ['--usn', 'kape-stomp/collection/D/$Boot', /\$J contains no valid USN records/],
    ['--logfile', 'kape-stomp/collection/D/$Extend/$J', /\$LogFile has no valid restart page/],
  ])('%s %s is reported as the wrong file, and raises no verdict above anomaly', (flag, path, expectedMessage) => {
    const { rows, stderr } = scanRows(join(COLLECTION, 'D/$MFT'), flag, getCorpusPath(path));
    expect(stderr).toMatch(expectedMessage);
    expect(rows.map(({ verdict }) => verdict)).toEqual(['anomaly', 'anomaly']);
  });

  test.each([
    ['9999', /record 9999 does not exist/],
    ['200', /record 200 holds no file/],
    ['\\no\\such.txt', /no file has the path/],
  ])('explain %s reports why the record was not found', (record, expectedMessage) => {
    expectSingleLineError(['explain', COLLECTION, record], expectedMessage);
  });
});
