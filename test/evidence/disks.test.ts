import { readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { buildCase, createMixtureRecipe, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { runUnstomp, scanRows } from '../support/cli.ts';
import { hasPrograms } from '../support/environment.ts';
import { createGptDisk, createMbrDisk } from './disks.ts';
import {
  acquireEwf,
  createDirectoryWithFiles,
  createEvidenceFile,
  createZip,
  getScanError,
  getScanOutcome,
  runProgram,
} from './helpers.ts';

const { layout, truth } = buildCase(DEMO_RECIPE);
const IMAGE_A = layout.buildImage();
const IMAGE_B = buildCase(createMixtureRecipe(1)).layout.buildImage();
const [findingsA, findingsB] = await Promise.all(
  [IMAGE_A, IMAGE_B].map(async (image) => (await getScanOutcome(createEvidenceFile(image))).findings[0]),
);
const MFT_OFFSET = IMAGE_A.indexOf(layout.mft.subarray(0, 16 * 1024));

function createWithSignature(offset, text) {
  const bytes = Buffer.alloc(1 << 17);
  bytes.write(text, offset, 'latin1');
  return bytes;
}

describe.each([512, 4096])('a disk with sectors of %i bytes', (sectorSize) => {
  test('gives every primary and logical volume', async () => {
    expect(findingsA).not.toEqual(findingsB);
    const outcome = await getScanOutcome(
      createEvidenceFile(createMbrDisk([IMAGE_A], [IMAGE_B, IMAGE_A, IMAGE_B], sectorSize)),
    );
    expect(outcome).toMatchObject({
      names: ['p1', 'p5', 'p6', 'p7'],
      findings: [findingsA, findingsB, findingsA, findingsB],
      refused: [],
    });
  });

  test('gives every GPT volume, from the backup table too, and names the system partitions', async () => {
    const disk = createGptDisk(
      [
        ['efi', createWithSignature(82, 'FAT32   ')],
        ['reserved', createWithSignature(0, '')],
        ['data', IMAGE_A],
        ['data', IMAGE_B],
      ],
      sectorSize,
    );
    const outcome = await getScanOutcome(createEvidenceFile(disk));
    expect(outcome).toMatchObject({ names: ['p3', 'p4'], findings: [findingsA, findingsB], refused: [] });
    expect(outcome.notes.join()).toMatch(/p1, the EFI system partition.*p2, the Microsoft reserved partition/);
    disk[2 * sectorSize + 33] ^= 1;
    expect(await getScanOutcome(createEvidenceFile(disk))).toEqual(outcome);
    expect(await getScanError(createEvidenceFile(disk.fill(0, disk.length - sectorSize)))).toMatch(
      /^bad-partition-table/,
    );
  });
});

test.skipIf(!hasPrograms('mmls'))('mmls lists the expected partitions of the test disks', () => {
  const countMatches = (disk, pattern) => runProgram('mmls', [createEvidenceFile(disk)]).match(pattern).length;
  expect(countMatches(createMbrDisk([IMAGE_A], [IMAGE_B, IMAGE_A, IMAGE_B]), /NTFS/g)).toBe(4);
  expect(
    countMatches(
      createGptDisk([
        ['data', IMAGE_A],
        ['data', IMAGE_B],
      ]),
      /^\d+: {2}00\d /gm,
    ),
  ).toBe(2);
});

test('a cyclic chain of logical partitions terminates, and a broken chain is reported', async () => {
  const disk = createMbrDisk([IMAGE_A], [IMAGE_B, IMAGE_A]);
  const first = disk.readUInt32LE(446 + 16 + 8) * 512;
  const second = first + disk.readUInt32LE(first + 446 + 16 + 8) * 512;
  disk.copy(disk, second + 462, first + 462, first + 478);
  expect((await getScanOutcome(createEvidenceFile(disk))).names).toEqual(['p1', 'p5', 'p6']);
  const broken = await getScanOutcome(createEvidenceFile(disk.fill(0, second, second + 512)));
  expect(broken).toMatchObject({ names: ['p1', 'p5'], refused: ['p6: bad-partition-table'] });
});

test('rows and explain distinguish the volumes, and an encrypted volume gives exit status 1', () => {
  const path = createEvidenceFile(createMbrDisk([IMAGE_A, createWithSignature(3, '-FVE-FS-'), IMAGE_A]));
  const { status, rows, stderr } = scanRows(path);
  expect(status).toBe(1);
  expect(stderr).toMatch(/p2: the volume is encrypted with BitLocker; unlock/);
  expect(rows.map(({ volume }) => volume).sort()).toEqual([...findingsA.map(() => 'p1'), ...findingsA.map(() => 'p3')]);
  expect(runUnstomp(['explain', path, `${rows[0].record}`]).stderr).toContain('choose one of: p1, p3');
  expect(runUnstomp(['explain', path, `${rows[0].record}`, '--volume', 'P3']).stdout).toContain(rows[0].path);
});

describe('a read error gives the cause and the remedy', () => {
  test.each([
    [Buffer.from('377abcaf271c', 'hex'), /^unsupported-archive: .*7z.*; extract/],
    [createWithSignature(0, "7z\xbc\xaf'\x1c"), /^unsupported-archive: .*7z/],
    [createWithSignature(0, 'Rar!\x1a\x07\x01'), /^unsupported-archive: .*RAR/],
    [createWithSignature(3, 'EXFAT   '), /^other-file-system: .*exFAT/],
    [createMbrDisk([createWithSignature(1080, 'S\xef')]), /^other-file-system: p1: .* ext, not NTFS/],
    [createMbrDisk([createWithSignature(0, '')]), /^not-ntfs: p1: .*encrypted or wiped/],
    [layout.journal, /^no-mft: this is a \$J.*--usn/],
    [Buffer.concat([Buffer.alloc(3 << 20), layout.journal]), /^no-mft: this is a \$J/],
    [layout.logFile, /^no-mft: this is a \$LogFile.*--logfile/],
    [Buffer.concat([Buffer.alloc(16384), layout.mft]), /^not-ntfs/],
  ])('case %#', async (bytes, message) => {
    expect(await getScanError(createEvidenceFile(bytes))).toMatch(message);
  });

  test.skipIf(!hasPrograms('zip'))('AFF4, and an encrypted zip', async () => {
    const aff4 = createZip(createDirectoryWithFiles({ 'container.description': 'aff4://1', 'information.turtle': '' }));
    expect(await getScanError(aff4)).toMatch(/^unsupported-format: AFF4 .*; export/);
    expect(await getScanError(createZip(createDirectoryWithFiles({ $MFT: layout.mft }), '-P', 'secret'))).toMatch(
      /^encrypted: the zip .*password/,
    );
  });
});

test.each([
  ['$MFT', 70 * 2 ** 30],
  ['$J', 17 * 2 ** 30],
  ['$LogFile', 3 * 2 ** 30],
])('a %s over its size limit is not read', async (name, size) => {
  const directory = createDirectoryWithFiles({ $MFT: layout.mft, $J: layout.journal, $LogFile: layout.logFile });
  truncateSync(join(directory, name), size);
  const message = name === '$MFT' ? await getScanError(directory) : (await getScanOutcome(directory)).notes.join();
  expect(message).toContain(`${name} has ${size} bytes, and the limit is`);
});

describe('unreadable bytes are never treated as valid data', () => {
  const stompedRecord = truth.find(({ record }) => findingsA.includes(`${record} confirmed`)).record;
  const listUnreadableRecords = ({ findings }) =>
    findings[0]
      .filter((row) => row.endsWith('unreadable'))
      .map((row) => Number.parseInt(row, 10))
      .sort((x, y) => x - y);

  test.skipIf(!hasPrograms('ewfacquire'))('a bad E01 chunk makes exactly its own records unreadable', async () => {
    const image = readFileSync(acquireEwf(createEvidenceFile(IMAGE_A), '-c', 'none', '-b', '16'));
    const record = layout.mft.subarray(stompedRecord * 1024, stompedRecord * 1024 + 1024);
    image[image.indexOf(record) + 0x50] ^= 1;
    const outcome = await getScanOutcome(createEvidenceFile(image));
    const first = (Math.floor((MFT_OFFSET + stompedRecord * 1024) / 8192) * 8192 - MFT_OFFSET) / 1024;
    expect(listUnreadableRecords(outcome)).toEqual([0, 1, 2, 3, 4, 5, 6, 7].map((index) => first + index));
    expect(outcome.notes.join()).toMatch(/damaged: 8192 bytes of \$MFT could not be read: .*checksum/);
  });

  test.skipIf(!hasPrograms('ewfacquire'))('a bad E01 table is read from its copy', async () => {
    const image = readFileSync(acquireEwf(createEvidenceFile(IMAGE_A), '-c', 'fast'));
    image[image.lastIndexOf('table\0') + 76 + 24] ^= 1;
    expect((await getScanOutcome(createEvidenceFile(image))).findings).toEqual([findingsA]);
    image[image.lastIndexOf('table2') + 76 + 24] ^= 1;
    expect(await getScanError(createEvidenceFile(image))).toMatch(/^bad-chunk: .*chunk table/);
  });

  test.skipIf(!hasPrograms('ewfacquire'))('sectors that the imager could not read are not unused records', async () => {
    const image = readFileSync(acquireEwf(createEvidenceFile(IMAGE_A), '-c', 'fast'));
    const path = createEvidenceFile(appendBadSectorList(image, MFT_OFFSET / 512 + 2 * stompedRecord, 4));
    expect(runProgram('ewfinfo', ['-e', createEvidenceFile(readFileSync(path), 'disk.E01')])).toMatch(/number: 4/);
    expect(listUnreadableRecords(await getScanOutcome(path))).toEqual([stompedRecord, stompedRecord + 1]);
  });

  test('an image truncated inside the $MFT keeps the earlier records', async () => {
    const outcome = await getScanOutcome(createEvidenceFile(IMAGE_A.subarray(0, MFT_OFFSET + 40 * 1024 + 100)));
    expect(listUnreadableRecords(outcome)).toEqual(
      Array.from({ length: layout.mft.length / 1024 - 40 }, (_, index) => 40 + index),
    );
    expect(outcome.notes.join()).toContain('cut-off: the image is truncated');
  });

  test('a partition past the end of the image is reported', async () => {
    const outcome = await getScanOutcome(
      createEvidenceFile(createMbrDisk([IMAGE_A, IMAGE_B]).subarray(0, IMAGE_A.length + (1 << 17))),
    );
    expect(outcome).toMatchObject({ findings: [findingsA], refused: ['p2: cut-off'] });
  });
});

/** Inserts an "error2" section, which lists `count` bad sectors from `first`, before the final section of `image`. */
function appendBadSectorList(image, first, count) {
  const createWithAdler32 = (length, fill) => {
    const bytes = Buffer.alloc(length);
    fill(bytes);
    // A zlib stream ends with the Adler-32 of its content.
    bytes.writeUInt32LE(deflateSync(bytes.subarray(0, -4)).subarray(-4).readUInt32BE(), length - 4);
    return bytes;
  };
  const createSection = (type, next, size) =>
    createWithAdler32(76, (bytes) => [bytes.write(type), bytes.writeUInt32LE(next, 16), bytes.writeUInt32LE(size, 24)]);
  const start = image.length - 76;
  const size = 76 + 520 + 12;
  return Buffer.concat([
    image.subarray(0, start),
    createSection('error2', start + size, size),
    createWithAdler32(520, (bytes) => bytes.writeUInt32LE(1)),
    createWithAdler32(12, (bytes) => [bytes.writeUInt32LE(first), bytes.writeUInt32LE(count, 4)]),
    createSection('done', start + size, 0),
  ]);
}
