import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { crc32, gzipSync } from 'node:zlib';
import { adler32 } from '../../src/evidence/binary.ts';
import { buildCase, createMixtureRecipe, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { createVhdChild, createVhdxChild, updateVhdChecksum, updateVhdxChecksum } from '../evidence/differencing.ts';
import { appendShadowCopies, createGptDisk, createMbrDisk } from '../evidence/disks.ts';
import {
  acquireEwf,
  convertImage,
  createDirectoryWithFiles,
  createEvidenceFile,
  createNtfsVolume,
  createTar,
  createZip,
  createZipWith7z,
  hasNtfs3g,
} from '../evidence/helpers.ts';
import { getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';

export interface Seed {
  /** File contents by name. Only the first is mutated. */
  readonly files: Record<string, Buffer>;
  readonly stomped: readonly number[];
  /** Recomputes checksums, so that a mutation reaches the parser behind them. */
  readonly updateChecksums?: (bytes: Buffer, original: Buffer, reads: readonly [number, number][]) => void;
  /** True if a checksum covers every byte, so that every mutation must be detected. */
  readonly isFullyChecksummed?: boolean;
}

const SMALL_LOG = { version: '2.0', size: 512 << 10, staged: true } as const;
const listStompedRecords = ({ truth }) => truth.filter(({ stomped }) => stomped).map(({ record }) => record);
const buildSmallCase = (changes = {}) => buildCase({ ...DEMO_RECIPE, volume: { log: SMALL_LOG }, ...changes });
const demo = buildSmallCase();
const image = demo.layout.buildImage();
const createDiskSeed = (bytes, overrides = {}): Seed => ({
  files: { disk: bytes },
  stomped: listStompedRecords(demo),
  ...overrides,
});
const getMetadataFiles = ({ layout }) => ({ $MFT: layout.mft, $J: layout.journal, $LogFile: layout.logFile });
const convertDemoImage = (format, ...flags) =>
  readFileSync(convertImage(createEvidenceFile(image), 'disk', format, ...flags));

function createLooseSeed(mutatedName, files, stomped): Seed {
  return { files: { [mutatedName]: files[mutatedName], ...files }, stomped };
}

function createSyntheticSeed(mutatedName, seed) {
  const built = buildCase(createMixtureRecipe(seed));
  const files = Object.entries(getMetadataFiles(built)).filter(([, bytes]) => bytes);
  return createLooseSeed(mutatedName, Object.fromEntries(files), listStompedRecords(built));
}

function createCorpusSeed(mutatedName, ...others) {
  const read = (name) => readFileSync(getCorpusPath('kape-stomp/collection/D', name === '$J' ? '$Extend/$J' : name));
  return createLooseSeed(
    mutatedName,
    Object.fromEntries([mutatedName, ...others].map((name) => [name, read(name)])),
    [47, 51],
  );
}

function createVssSeed() {
  const live = buildSmallCase({ journalKept: 0.3 }).layout.buildImage();
  const snapshots = [image, image].map((bytes, index) => ({ image: bytes, taken: 133n * 10n ** 15n + BigInt(index) }));
  return createDiskSeed(appendShadowCopies(Buffer.concat([live], Math.max(live.length, image.length)), snapshots));
}

function createSplitVmdkSeed(): Seed {
  const directory = dirname(
    convertImage(createEvidenceFile(image), 'a.vmdk', 'vmdk', '-o', 'subformat=twoGbMaxExtentSparse'),
  );
  const names = readdirSync(directory).sort((a, b) => a.length - b.length);
  return createDiskSeed(undefined, {
    files: Object.fromEntries(names.map((name) => [name, readFileSync(join(directory, name))])),
  });
}

function createChildSeed(create, parent, updateChecksums) {
  return createDiskSeed(undefined, {
    files: { child: create(Buffer.from(parent), parent, 'parent'), parent },
    updateChecksums,
  });
}

function createWrapperSeed() {
  const files = Object.entries(getMetadataFiles(demo)).map(([name, bytes]) => [
    'put',
    `/C/${name}`,
    createEvidenceFile(bytes),
  ]);
  return createDiskSeed(readFileSync(createNtfsVolume([['mkdir', '/C'], ...files], { size: 4 << 20 })));
}

function createFragmentedSeed(): Seed {
  const files = Array.from({ length: 900 }, (_, index) => ['put', `/${index}`, '/dev/null']);
  return createDiskSeed(readFileSync(createNtfsVolume([['fragment'], ...files], { size: 6 << 20, cluster: 512 })), {
    stomped: [],
  });
}

function createCompressedSeed(): Seed {
  const putCommands = Object.entries(getMetadataFiles(demo)).map(([name, bytes]) => [
    'put',
    `/packed/${name}.lnk`,
    createEvidenceFile(bytes.subarray(0, 80_000)),
  ]);
  const commands = [
    ['mkdir', '/packed'],
    ['compress', '/packed'],
    ...putCommands,
    ['put', '/packed/small', createEvidenceFile('small')],
  ];
  return createDiskSeed(readFileSync(createNtfsVolume(commands, { size: 4 << 20 })), { stomped: [] });
}

function createSparseIndexSeed() {
  const { length } = demo.layout.journal;
  const ranges = [{ length: 4096 }, { original_offset: 4096, file_offset: 0, file_length: length, length }];
  return createLooseSeed(
    '$J.idx',
    { ...getMetadataFiles(demo), '$J.idx': Buffer.from(JSON.stringify({ ranges })) },
    listStompedRecords(demo),
  );
}

const updateAdlerChecksums: Seed['updateChecksums'] = (bytes, original, reads) => {
  for (const [start, length] of reads.filter(([, length]) => length < 1 << 14)) {
    const end = start + length - 4;
    if (adler32(original.subarray(start, end)) !== original.readUInt32LE(end)) continue;
    bytes.writeUInt32LE(adler32(bytes.subarray(start, end)), end);
  }
};

function updateGptChecksums(bytes) {
  const header = bytes.subarray(512, 604);
  header.writeUInt32LE(crc32(bytes.subarray(1024, 1024 + 128 * 128)), 88);
  header.writeUInt32LE(crc32(header.fill(0, 16, 20)), 16);
}

function updateVhdChecksums(bytes) {
  updateVhdChecksum(bytes.subarray(0, 512), 64);
  updateVhdChecksum(bytes.subarray(512, 1536), 36);
}

function updateVhdxChecksums(bytes) {
  for (const offset of [0x10000, 0x20000]) updateVhdxChecksum(bytes.subarray(offset, offset + 0x1000));
  updateVhdxChecksum(bytes.subarray(0x30000, 0x40000));
}

const [hasQemu, hasEwf, hasZip] = ['qemu-img', 'ewfacquire', 'zip'].map((name) => hasPrograms(name));
const createEwfSeed = (level) =>
  createDiskSeed(readFileSync(acquireEwf(createEvidenceFile(image), '-c', level)), {
    updateChecksums: updateAdlerChecksums,
    isFullyChecksummed: true,
  });
const createZipSeed = (...flags) =>
  createDiskSeed(readFileSync(createZip(createDirectoryWithFiles(getMetadataFiles(demo)), ...flags)), {
    isFullyChecksummed: true,
  });

const createArchiveBytes = (create, ...flags) =>
  readFileSync(create(createDirectoryWithFiles(getMetadataFiles(demo)), ...flags));

/** For each target: whether the programs and data that it needs are available, and the function that builds its seed. */
export const TARGETS: Record<string, [boolean, () => Seed]> = {
  mft: [true, () => createSyntheticSeed('$MFT', 1)],
  journal: [true, () => createSyntheticSeed('$J', 1)],
  'demo-mft': [true, () => createLooseSeed('$MFT', getMetadataFiles(demo), listStompedRecords(demo))],
  'demo-journal': [true, () => createLooseSeed('$J', getMetadataFiles(demo), listStompedRecords(demo))],
  log: [true, () => createLooseSeed('$LogFile', getMetadataFiles(demo), listStompedRecords(demo))],
  'real-mft': [hasCorpus, () => createCorpusSeed('$MFT', '$J', '$LogFile')],
  'real-mft-no-log': [hasCorpus, () => createCorpusSeed('$MFT', '$J')],
  'real-journal': [hasCorpus, () => createCorpusSeed('$J', '$MFT')],
  'real-log': [hasCorpus, () => createCorpusSeed('$LogFile', '$MFT', '$J')],
  volume: [true, () => createDiskSeed(image)],
  'fragmented-volume': [hasNtfs3g, createFragmentedSeed],
  wrapper: [hasNtfs3g, createWrapperSeed],
  shadows: [true, createVssSeed],
  'real-shadows': [
    hasCorpus,
    () => createDiskSeed(readFileSync(getCorpusPath('images/shadows.qcow2')), { stomped: [] }),
  ],
  mbr: [true, () => createDiskSeed(createMbrDisk([Buffer.alloc(512)], [Buffer.alloc(512), image]))],
  gpt: [
    true,
    () =>
      createDiskSeed(
        createGptDisk([
          ['reserved', Buffer.alloc(512)],
          ['data', image],
        ]),
        { updateChecksums: updateGptChecksums },
      ),
  ],
  e01: [hasEwf, () => createEwfSeed('fast')],
  'e01-stored': [hasEwf, () => createEwfSeed('none')],
  vhd: [hasQemu, () => createChildSeed(createVhdChild, convertDemoImage('vpc'), updateVhdChecksums)],
  vhdx: [
    hasQemu,
    () => createChildSeed(createVhdxChild, convertDemoImage('vhdx', '-o', 'block_size=1M'), updateVhdxChecksums),
  ],
  vmdk: [hasQemu, () => createDiskSeed(convertDemoImage('vmdk'))],
  'vmdk-stream': [hasQemu, () => createDiskSeed(convertDemoImage('vmdk', '-o', 'subformat=streamOptimized'))],
  'vmdk-descriptor': [hasQemu, createSplitVmdkSeed],
  qcow2: [hasQemu, () => createDiskSeed(convertDemoImage('qcow2', '-c', '-o', 'cluster_size=16384'))],
  zip: [hasZip, () => createZipSeed('-1')],
  zip64: [hasZip, () => createZipSeed('-0', '-fz')],
  'zip-crypto': [hasZip, () => createZipSeed('-1', '-P', 'letmein')],
  'zip-aes': [
    hasPrograms('7z'),
    () => createDiskSeed(createArchiveBytes(createZipWith7z, '-mem=AES256', '-pletmein'), { isFullyChecksummed: true }),
  ],
  deflate64: [
    hasPrograms('7z'),
    () => createDiskSeed(createArchiveBytes(createZipWith7z, '-mm=Deflate64'), { isFullyChecksummed: true }),
  ],
  tar: [hasPrograms('tar'), () => createDiskSeed(createArchiveBytes(createTar, '--format=pax'))],
  gzip: [true, () => createDiskSeed(gzipSync(demo.layout.mft), { isFullyChecksummed: true })],
  xz: [
    hasPrograms('tar', 'xz'),
    () => createDiskSeed(createArchiveBytes(createTar, '-J'), { isFullyChecksummed: true }),
  ],
  'compressed-files': [hasNtfs3g, createCompressedSeed],
  'sparse-index': [true, createSparseIndexSeed],
};
