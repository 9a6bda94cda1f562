import { linkSync, readFileSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { buildCase, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { hasPrograms } from '../support/environment.ts';
import {
  createDirectoryWithFiles,
  createEvidenceFile,
  createTar,
  createZip,
  createZipWith7z,
  examineEvidence,
  getScanError,
  getScanOutcome,
  runProgram,
} from './helpers.ts';

const { layout } = buildCase(DEMO_RECIPE);
const files = { 'C/$MFT': layout.mft, 'C/$Extend/$J': layout.journal, 'C/$LogFile': layout.logFile };
const directory = createDirectoryWithFiles(files);
const expected = await getScanOutcome(directory);
const expectedImage = await getScanOutcome(createEvidenceFile(layout.buildImage()));
const copyWithFlippedBit = (path, offset) =>
  createEvidenceFile(
    readFileSync(path).map((byte, index, { length }) => (index === (offset + length) % length ? byte ^ 1 : byte)),
  );

afterEach(() => vi.unstubAllEnvs());

describe.skipIf(!hasPrograms('zip', '7z', 'tar', 'xz'))('an archive', () => {
  test.each([
    ['Deflate64', () => createZipWith7z(directory, '-mm=Deflate64')],
    ['tar', () => createTar(directory)],
    ['tar with gzip', () => createTar(directory, '-z', '--format=pax')],
    ['tar with xz', () => createTar(directory, '-J')],
    [
      'a tar.gz in a zip',
      () => createZip(dirname(createEvidenceFile(readFileSync(createTar(directory, '-z')), 'host.tar.gz'))),
    ],
    [
      'each file gzipped',
      () =>
        createDirectoryWithFiles(
          Object.fromEntries(Object.entries(files).map(([path, bytes]) => [`${path}.gz`, gzipSync(bytes)])),
        ),
    ],
  ])('gives the same outcome as its directory: %s', async (_, create) => {
    expect(await getScanOutcome(create())).toEqual(expected);
  });

  test('reads a gzipped image, and a gzipped $MFT with its journals', async () => {
    expect(
      await getScanOutcome(createEvidenceFile(gzipSync(Buffer.concat([layout.buildImage(), Buffer.alloc(3 << 20)])))),
    ).toEqual(expectedImage);
    const [mft, usn, logfile] = Object.values(files).map((bytes) => createEvidenceFile(gzipSync(bytes)));
    expect((await getScanOutcome(mft, { usn, logfile })).hashes).toEqual(expected.hashes);
    expect(await getScanError(createEvidenceFile(gzipSync(layout.buildImage())), { usn })).toMatch(/^not-loose-mft/);
  });

  test("resolves a tar's hard links and long names, and rejects its sparse files", async () => {
    const longName = `${'long '.repeat(30)}name`;
    const linkDirectory = createDirectoryWithFiles({ [`${longName}/C/a`]: layout.mft });
    linkSync(join(linkDirectory, longName, 'C/a'), join(linkDirectory, longName, 'C/$MFT'));
    for (const order of [
      ['a', '$MFT'],
      ['$MFT', 'a'],
    ]) {
      const path = join(createDirectoryWithFiles({}), 'linked.tar');
      runProgram('tar', ['-cf', path, ...order.map((name) => `${longName}/C/${name}`)], { cwd: linkDirectory });
      expect((await getScanOutcome(path)).hashes).toEqual([{ $MFT: expected.hashes[0].$MFT }]);
    }
    const sparseDirectory = createDirectoryWithFiles({ 'disk.raw': layout.buildImage() });
    truncateSync(join(sparseDirectory, 'disk.raw'), 64 << 20);
    for (const format of ['gnu', 'pax']) {
      expect(await getScanError(createTar(sparseDirectory, '--sparse', `--format=${format}`))).toMatch(
        /sparse.*extract/,
      );
    }
  });

  test.each([
    ['gzip', () => copyWithFlippedBit(createTar(directory, '-z'), -6), /^bad-archive: the gzip file is damaged/],
    ['xz', () => copyWithFlippedBit(createTar(directory, '-J'), 2000), /^bad-archive: the xz file is damaged/],
    [
      'xz, truncated',
      () => createEvidenceFile(readFileSync(createTar(directory, '-J')).subarray(0, -40)),
      /^bad-archive: the xz file/,
    ],
    [
      'tar, truncated',
      () => createEvidenceFile(readFileSync(createTar(directory)).subarray(0, 100_000)),
      /^bad-archive: the tar is damaged, truncated/,
    ],
    [
      'Deflate64',
      () => copyWithFlippedBit(createZipWith7z(createDirectoryWithFiles({ $MFT: layout.mft }), '-mm=Deflate64'), 3000),
      /^bad-zip/,
    ],
  ])('is rejected if damaged: %s', async (_, create, message) => {
    expect(await getScanError(create())).toMatch(message);
  });

  test.each([
    ['AES', (input) => createZipWith7z(input, '-mem=AES256', '-pletmein')],
    ['ZipCrypto', (input) => createZip(input, '-P', 'letmein')],
  ])('with a password (%s) needs that password, which is never signed', async (_, create) => {
    const path = create(directory);
    expect(await getScanError(path)).toMatch(/^encrypted: .*give it with --password/);
    vi.stubEnv('UNSTOMP_ZIP_PASSWORD', 'hunter2');
    // ZipCrypto's check accepts one wrong password in 256, which then fails the CRC.
    expect(await getScanError(path)).toMatch(/^encrypted: .*does not open|^bad-zip/);
    vi.stubEnv('UNSTOMP_ZIP_PASSWORD', 'letmein');
    expect(await getScanOutcome(path)).toEqual(expected);
    expect(JSON.stringify((await examineEvidence(path)).open)).not.toContain('letmein');
    // Velociraptor nests the collection as data.zip in an encrypted zip.
    expect(
      await getScanOutcome(create(dirname(createEvidenceFile(readFileSync(createZip(directory)), 'data.zip')))),
    ).toEqual(expected);
  });

  test('with a password allows partial reads of many entries', async () => {
    vi.stubEnv('UNSTOMP_ZIP_PASSWORD', 'letmein');
    const textFiles = Array.from({ length: 40 }, (_, index) => [`C/${index}.txt`, Buffer.alloc(2 << 20, 'text')]);
    const path = createZipWith7z(
      createDirectoryWithFiles({ ...files, ...Object.fromEntries(textFiles) }),
      '-mm=Deflate64',
      '-pletmein',
    );
    expect(await getScanOutcome(path)).toEqual(expected);
  });

  test.each(['-mx0', '-mx1'])('is rejected if its AES authentication fails, with %s', async (level) => {
    vi.stubEnv('UNSTOMP_ZIP_PASSWORD', 'letmein');
    const path = createZipWith7z(createDirectoryWithFiles({ $MFT: layout.mft }), level, '-mem=AES256', '-pletmein');
    // The authentication code ends where the central directory starts.
    const authCodeOffset = readFileSync(path).lastIndexOf('PK\x01\x02') - 1;
    for (const offset of [authCodeOffset >> 1, authCodeOffset])
      expect(await getScanError(copyWithFlippedBit(path, offset))).toMatch(/^bad-zip/);
  });

  test('is reported as split, given any part or its directory', async () => {
    const lastPart = createZip(directory, '-0', '-s', '1m');
    for (const path of [lastPart, lastPart.replace(/zip$/, 'z01'), lastPart.replace(/zip$/, 'z02')]) {
      expect(await getScanError(path)).toMatch(/^split-zip: this is one part of a split zip/);
    }
    expect(await getScanError(dirname(lastPart))).toMatch(/^split-zip: evidence.z01: [^;]*;[^;]*$/);
  });
});
