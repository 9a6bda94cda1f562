import {
  copyFileSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { readBytes } from '../../src/evidence/byte-source.ts';
import { openImage } from '../../src/evidence/containers/image.ts';
import { EvidenceFiles } from '../../src/evidence/files.ts';
import { listDirectoryMembers, SiblingFiles } from '../../src/evidence/members.ts';
import { scanRows } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import { createVhdChild, createVhdxChild, getVhdxHeaders, getVhdxRegions, updateVhdxChecksum } from './differencing.ts';
import {
  acquireEwf,
  convertImage,
  createDirectoryWithFiles,
  createEvidenceFile,
  createZip,
  getScanError,
  getScanOutcome,
  runProgram,
} from './helpers.ts';

const RAW = getCorpusPath('images/mbr.raw');
const getSiblingPath = (path, name) => join(dirname(path), name);
const createSegmentedEwf = () => acquireEwf(RAW, '-c', 'none', '-S', '4MiB');

function splitImage(prefix, ...flags) {
  const directory = createTempDirectory();
  runProgram('split', ['-b', '5000000', ...flags, RAW, prefix], { cwd: directory });
  return join(directory, readdirSync(directory).sort()[0]);
}

/** Reads the whole disk in the image at `path`, with reads that are aligned to no block. */
async function readDiskContent(path) {
  const files = new EvidenceFiles();
  const members = await listDirectoryMembers(files, dirname(path));
  const { source } = await openImage(
    members.find((member) => getSiblingPath(path, member.path[0]) === path),
    new SiblingFiles(members),
  );
  const chunks = [];
  for (let offset = 0; offset < source.size; offset += 3_000_001)
    chunks.push(readBytes(source, offset, Math.min(3_000_001, source.size - offset)));
  return Buffer.concat(await Promise.all(chunks).finally(() => files.close()));
}

function createOverlay(format, parent, parentFormat) {
  const path = getSiblingPath(parent, `child.${format}`);
  runProgram('qemu-img', ['create', '-f', format, '-b', parent, '-F', parentFormat, path]);
  return path;
}

function createDifferencingDisk(createChild, parentPath, ...convertArguments: [string, string, ...string[]]) {
  const parent = convertImage(RAW, ...convertArguments);
  const child = getSiblingPath(parent, 'child');
  writeFileSync(child, createChild(readFileSync(parent), readFileSync(parent), parentPath));
  return child;
}

const VHD = ['disk.vhd', 'vpc', '-o', 'force_size=on'] as const;
const VHDX = ['disk.vhdx', 'vhdx', '-o', 'block_size=1M'] as const;
const createVmdk = (subformat) => convertImage(RAW, 'disk.vmdk', 'vmdk', '-o', `subformat=${subformat}`);
const IMAGE_FACTORIES = {
  'E01, compressed': () => acquireEwf(RAW, '-c', 'fast'),
  'E01, in segments': createSegmentedEwf,
  'E01, by a later segment': () => getSiblingPath(createSegmentedEwf(), 'disk.E03'),
  'E01, with large chunks': () => acquireEwf(RAW, '-c', 'best', '-b', '2048'),
  'E01 of EnCase 1': () => acquireEwf(RAW, '-c', 'fast', '-f', 'encase1'),
  'E01 of FTK': () => acquireEwf(RAW, '-c', 'empty-block', '-f', 'ftk'),
  S01: () => acquireEwf(RAW, '-c', 'fast', '-f', 'smart'),
  'VHD, dynamic': () => convertImage(RAW, ...VHD),
  'VHD, fixed': () => convertImage(RAW, 'disk.vhd', 'vpc', '-o', 'subformat=fixed,force_size=on'),
  'VHD, differencing': () => createDifferencingDisk(createVhdChild, 'C:\\VMs\\DISK.VHD', ...VHD),
  VHDX: () => convertImage(RAW, ...VHDX),
  'VHDX, fixed': () => convertImage(RAW, 'disk.vhdx', 'vhdx', '-o', 'subformat=fixed'),
  'VHDX, differencing': () => createDifferencingDisk(createVhdxChild, '..\\base\\disk.vhdx', ...VHDX),
  'VMDK, sparse': () => createVmdk('monolithicSparse'),
  'VMDK, flat': () => createVmdk('monolithicFlat'),
  'VMDK, split': () => createVmdk('twoGbMaxExtentSparse'),
  'VMDK, by an extent': () => getSiblingPath(createVmdk('twoGbMaxExtentSparse'), 'disk-s001.vmdk'),
  'VMDK, stream-optimised': () => createVmdk('streamOptimized'),
  'VMDK, differencing': () => createOverlay('vmdk', createVmdk('monolithicSparse'), 'vmdk'),
  QCOW2: () => convertImage(RAW, 'disk.qcow2', 'qcow2'),
  'QCOW2, compressed': () => convertImage(RAW, 'disk.qcow2', 'qcow2', '-c'),
  'QCOW2, version 2 with small clusters': () =>
    convertImage(RAW, 'disk', 'qcow2', '-c', '-o', 'compat=0.10,cluster_size=1024'),
  'QCOW2, differencing': () => createOverlay('qcow2', convertImage(RAW, 'base.raw', 'raw'), 'raw'),
  'split, numbered from 001': () => splitImage('disk.', '--numeric-suffixes=1', '-a', '3'),
  'split, numbered from 00': () => splitImage('disk', '-d'),
  'split, lettered': () => splitImage('x'),
  'split, by a later segment': () => getSiblingPath(splitImage('disk.raw.'), 'disk.raw.ac'),
};

describe.skipIf(!hasCorpus || !hasPrograms('ewfacquire', 'qemu-img', 'split', 'zip'))('one real disk', () => {
  let raw: Buffer;
  let expectedRows: string;
  let expected: Awaited<ReturnType<typeof getScanOutcome>>;
  beforeAll(async () => {
    raw = readFileSync(RAW);
    expectedRows = scanRows(RAW, '--all').stdout;
    expected = await getScanOutcome(RAW);
    expect(expectedRows.split('\n').length).toBeGreaterThan(60);
  });

  test.each(Object.entries(IMAGE_FACTORIES))(
    'as %s gives the same bytes and rows, by file or by directory',
    async (_, create) => {
      const path = create();
      expect((await readDiskContent(path)).subarray(0, raw.length).equals(raw)).toBe(true);
      expect(scanRows(path, '--all')).toMatchObject({ status: 0, stdout: expectedRows });
      expect(await getScanOutcome(dirname(path))).toEqual(expected);
      rmSync(dirname(path), { recursive: true });
    },
  );

  test.each(['E01, compressed', 'VMDK, sparse', 'VHDX'])('as %s is detected under any file name', async (format) => {
    const path = IMAGE_FACTORIES[format]();
    renameSync(path, getSiblingPath(path, 'notes.txt'));
    expect(await getScanOutcome(getSiblingPath(path, 'notes.txt'))).toEqual(expected);
  });

  test.each([
    ['VHDX', '-1'],
    ['E01, in segments', '-0'],
  ])('as %s inside a zip (%s) gives the same outcome', async (format, level) => {
    expect(await getScanOutcome(createZip(dirname(IMAGE_FACTORIES[format]()), level))).toEqual(expected);
  });

  test('in over 99 segments is read through E99 into EAA, in any letter case', async () => {
    const large = createEvidenceFile(raw);
    truncateSync(large, 110 << 20);
    const firstSegment = acquireEwf(large, '-c', 'none', '-S', '1MiB');
    renameSync(getSiblingPath(firstSegment, 'disk.EAB'), getSiblingPath(firstSegment, 'DISK.eab'));
    expect(await getScanOutcome(firstSegment)).toEqual(expected);
  });

  test.each([
    ['E01, in segments', 'disk.E02'],
    ['E01, by a later segment', 'disk.E01'],
    ['VMDK, split', 'disk-s001.vmdk'],
    ['VMDK, by an extent', 'disk.vmdk'],
    ['split, numbered from 001', 'disk.003'],
    ['split, numbered from 001', 'disk.007'],
  ])('as %s without %s reports the missing segment', async (format, name) => {
    const path = IMAGE_FACTORIES[format]();
    rmSync(getSiblingPath(path, name));
    expect(await getScanError(path)).toContain(`missing-segment: segment ${name} `);
  });

  test('rejects a segment of another acquisition, and a truncated segment', async () => {
    const firstSegment = createSegmentedEwf();
    const firstSplitSegment = IMAGE_FACTORIES['split, lettered']();
    copyFileSync(
      getSiblingPath(acquireEwf(createEvidenceFile(raw.subarray(512)), '-c', 'none', '-S', '4MiB'), 'disk.E02'),
      getSiblingPath(firstSegment, 'disk.E02'),
    );
    expect(await getScanError(firstSegment)).toMatch(/^wrong-segment: disk.E02 /);
    expect(await getScanError(dirname(firstSegment))).toMatch(/^wrong-segment: disk.E01: [^:]*$/);
    truncateSync(firstSegment, 100_000);
    expect(await getScanError(firstSegment)).toMatch(/^cut-off: disk.E01 /);
    truncateSync(getSiblingPath(firstSplitSegment, 'xab'), 1000);
    expect(await getScanError(firstSplitSegment)).toMatch(/^cut-off: segment xab /);
  });

  test('an unrelated file does not break a lettered set', async () => {
    const firstSegment = splitImage('disk.');
    writeFileSync(getSiblingPath(firstSegment, 'disk.sh'), 'split');
    expect(await getScanOutcome(firstSegment)).toEqual(expected);
  });

  test('separate images with numbered names are not joined', async () => {
    const directory = createDirectoryWithFiles({ host01: raw, host02: raw.subarray(128 * 512) });
    expect((await getScanOutcome(join(directory, 'host02'))).names).toEqual(['volume']);
    expect((await getScanOutcome(directory)).names).toEqual(['p1', 'volume']);
    copyFileSync(getCorpusPath('images/bitlocker-to-go.raw'), join(directory, 'host02'));
    expect(await getScanError(join(directory, 'host02'))).toMatch(/^encrypted/);
    expect(await getScanOutcome(directory)).toMatchObject({ names: ['p1'], refused: ['host02: encrypted'] });
  });

  test.each([
    ['VHD, differencing', 'disk.vhd', VHD],
    ['VHDX, differencing', 'disk.vhdx', VHDX],
    ['VMDK, differencing', 'disk.vmdk', ['disk.vmdk', 'vmdk']],
  ] as const)('as %s is rejected with the wrong parent, or none', async (format, parent, convertArguments) => {
    const child = IMAGE_FACTORIES[format]();
    copyFileSync(convertImage(RAW, ...(convertArguments as [string, string])), getSiblingPath(child, parent));
    expect(await getScanError(child)).toMatch(/^wrong-parent/);
    rmSync(getSiblingPath(child, parent));
    expect((await getScanError(child)).toLowerCase()).toContain(
      `no-parent: this is a differencing disk without its parent, ${parent}`,
    );
  });

  test("a path stored in an image never leaves the image's directory", async () => {
    const directory = createDirectoryWithFiles({ 'outside.raw': raw, 'in/keep': '' });
    const createDescriptor = (path) => `# Disk DescriptorFile\nRW ${raw.length / 512} FLAT "${path}" 0\n`;
    const image = join(directory, 'in/disk.vmdk');
    const child = join(directory, 'in/child.qcow2');
    for (const path of ['../outside.raw', join(directory, 'outside.raw'), '..\\outside.raw']) {
      writeFileSync(image, createDescriptor(path));
      expect(await getScanError(image)).toMatch(/^missing-segment/);
    }
    runProgram('qemu-img', ['create', '-f', 'qcow2', '-b', '../outside.raw', '-F', 'raw', child]);
    expect(await getScanError(child)).toMatch(/^no-parent/);
    symlinkSync('../outside.raw', join(directory, 'in/outside.raw'));
    for (const path of [image, child]) expect(await getScanError(path)).toMatch(/^outside-folder/);
  });

  test('a segment that links out of the evidence root is not opened', async () => {
    const firstSegment = createSegmentedEwf();
    const outside = join(createTempDirectory(), 'segment');
    renameSync(getSiblingPath(firstSegment, 'disk.E02'), outside);
    symlinkSync(outside, getSiblingPath(firstSegment, 'disk.E02'));
    expect(await getScanOutcome(firstSegment)).toEqual(expected);
    expect(await getScanError(firstSegment, { root: dirname(firstSegment) })).toMatch(/^outside-root/);
  });

  test('a disk that is its own parent exceeds the parent limit', async () => {
    const path = join(createTempDirectory(), 'loop.qcow2');
    runProgram('qemu-img', ['create', '-u', '-f', 'qcow2', '-b', 'loop.qcow2', '-F', 'qcow2', path, '1M']);
    expect(await getScanError(path)).toMatch(/^too-large: the chain of differencing disks/);
  });

  test.each([0, 1, 2, 3])(
    'an absent VHDX block in state %i reads as zeros, regardless of its offset',
    async (state) => {
      const disk = readFileSync(IMAGE_FACTORIES.VHDX());
      disk[getVhdxRegions(disk).table] = state;
      const content = await readDiskContent(createEvidenceFile(disk));
      expect(content.equals(Buffer.concat([Buffer.alloc(1 << 20), raw.subarray(1 << 20)]))).toBe(true);
    },
  );

  test('a VHDX with an unreplayed log is rejected', async () => {
    const disk = readFileSync(IMAGE_FACTORIES.VHDX());
    const [header] = getVhdxHeaders(disk);
    updateVhdxChecksum(header.fill(7, 48, 64));
    expect(await getScanOutcome(createEvidenceFile(disk))).toEqual(expected);
    const entry = disk.subarray(header.readUInt32LE(72) + 8192);
    entry.fill(7, 32, 48).write('loge');
    expect(await getScanError(createEvidenceFile(disk))).toMatch(/^unreplayed-log/);
  });
});
