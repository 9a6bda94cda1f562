import { createHash } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readBytes } from '../../src/evidence/byte-source.ts';
import { openEvidence } from '../../src/evidence/open.ts';
import { NtfsVolume } from '../../src/ntfs/volume/ntfs-volume.ts';
import { openVssStores } from '../../src/ntfs/vss/shadow-copies.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, hasPrograms, ROOT } from '../support/environment.ts';
import { examineEvidence, runProgram } from './helpers.ts';

/** The first sector of each volume, and the format from which qemu-img must convert the image for The Sleuth Kit. */
const SCANNED = {
  '2mib-clusters.raw': [[128]],
  'dynamic.vhd': [[128], 'vpc'],
  'dynamic.vhdx': [[128], 'vhdx'],
  'fixed.vhd': [[128]],
  'gpt.vhdx': [[128], 'vhdx'],
  'mbr.raw': [[128]],
  'shadows.qcow2': [[0], 'qcow2'],
  'two-volumes-shadows.raw': [[2048, 4_196_352]],
  'volume.E01': [[0]],
  'win10-journals.raw': [[2048]],
  'win2003-shadows.raw': [[63]],
};
const REJECTED = {
  'bitlocker-to-go.raw': /encrypted with BitLocker To Go; unlock/,
  'bitlocker.raw': /encrypted with BitLocker; unlock/,
  'no-parent.avhdx': /without its parent, Generation 1_.*\.avhdx; put/,
  'not-ntfs.Ex01': /Ex01 images are not supported; export/,
  'velociraptor-no-mft.zip': /no \$MFT; collect/,
};
const getImagePath = (name) => getCorpusPath('images', name);

function getRawImagePath(name) {
  const [, format] = SCANNED[name];
  if (!format) return getImagePath(name);
  const path = join(createTempDirectory(), 'disk.raw');
  runProgram('qemu-img', ['convert', '-f', format, '-O', 'raw', getImagePath(name), path]);
  return path;
}

/** Lists the record and path of each undeleted file, according to an independent reader. */
function listReferenceFiles(name, path, sector) {
  const matchGroups = (text, pattern) => [...text.matchAll(pattern)].map(({ groups }) => groups);
  // The Sleuth Kit cannot read clusters over 64 KiB.
  const rows =
    name === '2mib-clusters.raw'
      ? listWithFsntfsinfo(path, sector)
      : matchGroups(
          runProgram('fls', ['-rpu', '-o', `${sector}`, path]),
          /^[^V]\S+ (?<record>\d+)-\S+\t(?<path>[^:\n]+)/gm,
        );
  return rows
    .map(({ record, path }) => `${record} \\${path.replaceAll('/', '\\')}`)
    .filter((row) => !row.endsWith('\\.'));
}

function listWithFsntfsinfo(path, sector) {
  const text = runProgram('fsntfsinfo', ['-H', '-o', `${sector * 512}`, path]);
  return [...text.matchAll(/^\\([^:\n]+)/gm)].map(([, path]) => ({ record: '', path }));
}

describe.skipIf(!hasCorpus)('the images of the corpus', () => {
  test('are all accounted for', () => {
    expect(readdirSync(getCorpusPath('images')).sort()).toEqual(Object.keys({ ...SCANNED, ...REJECTED }).sort());
  });

  test.each(Object.entries(REJECTED))('%s is rejected', (name, message) => {
    const { status, stdout, stderr } = runUnstomp(['scan', getImagePath(name)]);
    expect([status, stdout, stderr.trim().split('\n').length]).toEqual([1, '', 1]);
    expect(stderr).toMatch(message);
  });

  test.skipIf(!hasPrograms('fls', 'fsntfsinfo', 'qemu-img')).each(Object.keys(SCANNED))(
    '%s has no finding, and has the files that an independent reader lists',
    async (name) => {
      const { open, volumes } = await examineEvidence(getImagePath(name));
      const [[sectors], path] = [SCANNED[name], getRawImagePath(name)];
      expect([volumes.length, open.refused]).toEqual([sectors.length, []]);
      for (const [index, { volume, paths, findings }] of volumes.entries()) {
        const { mft, diagnostics } = volume;
        const expectedFiles = listReferenceFiles(name, path, sectors[index]);
        const actualFiles = Array.from({ length: mft.count }, (_, record) => record)
          .filter(
            (record) => record !== 5 && mft.isInUse(record) && mft.matchesFileReference(record, mft.sequence[record]),
          )
          .flatMap((record) => mft.getNameRows(record).map((row) => [record, row]))
          .filter(([, row]) => mft.names.namespace[row] !== 2)
          .map(([record, row]) => `${expectedFiles[0][0] === ' ' ? '' : record} ${paths.getNamePath(row)}`);
        expect(new Set(actualFiles)).toEqual(new Set(expectedFiles));
        expect(findings).toEqual([]);
        expect(diagnostics.filter(({ kind }) => kind === 'damaged' || kind === 'unusable')).toEqual([]);
      }
    },
  );
});

describe.skipIf(!hasCorpus || !hasPrograms('vshadowinfo', 'qemu-img'))('real shadow copies', () => {
  test.each([
    ['shadows.qcow2', 2],
    ['two-volumes-shadows.raw', 2],
    ['win10-journals.raw', 2],
    ['win2003-shadows.raw', 6],
  ])('of %s are those that vshadowinfo lists', async (name, count) => {
    const text = runProgram('vshadowinfo', ['-o', `${SCANNED[name][0].at(-1) * 512}`, getRawImagePath(name)]);
    const times = [...text.matchAll(/Creation time\s+: (.*)\.(\d{7})/g)].map(
      ([, time, ticks]) => `${new Date(`${time} UTC`).toISOString().slice(0, 19)}.${ticks}Z`,
    );
    expect(times).toHaveLength(count);
    expect((await examineEvidence(getImagePath(name))).open.volumes.at(-1).snapshots.map(({ taken }) => taken)).toEqual(
      times,
    );
  });

  // libvshadow cannot read the shadow copies of two-volumes-shadows.raw, which are stored on its other volume.
  test.each(['shadows.qcow2', 'win10-journals.raw', 'win2003-shadows.raw'])(
    'of %s hold the bytes that libvshadow reads',
    async (name) => {
      const evidence = await openEvidence(getImagePath(name));
      const ranges = [];
      const hashes = [];
      for (const { store } of await openVssStores(evidence.volumeSources[0].source, [], [])) {
        const snapshot = await store.openSnapshot();
        const snapshotRanges = await findMetadataRanges(snapshot);
        const hashRange = async ([offset, length]) =>
          createHash('sha256')
            .update(await readBytes(snapshot, offset, length))
            .digest('hex');
        ranges.push(snapshotRanges);
        hashes.push(await Promise.all(snapshotRanges.map(hashRange)));
      }
      await evidence.close();
      const args = [
        join(ROOT, 'test/evidence/snapshot-hashes.py'),
        getRawImagePath(name),
        `${SCANNED[name][0][0] * 512}`,
      ];
      expect(hashes.flat().length).toBeGreaterThan(20);
      expect(JSON.parse(runProgram('env', ['/usr/bin/python3', ...args], { input: JSON.stringify(ranges) }))).toEqual(
        hashes,
      );
    },
  );
});

/** Returns the ranges of the $MFT, $LogFile and $J in `snapshot`, by recording the reads of each. */
async function findMetadataRanges(snapshot) {
  const ranges = new Map();
  const read = (target, position) => {
    ranges.set(`${position} ${target.length}`, [position, target.length]);
    return snapshot.read(target, position);
  };
  const volume = await NtfsVolume.open({ size: snapshot.size, read });
  const streams = [volume.mft, await volume.openStream(2)];
  for (let record = 24; record < 64; record++)
    streams.push(await volume.openStream(record, '$J').catch(() => undefined));
  for (const stream of streams.filter(Boolean)) await readBytes(stream, 0, stream.size);
  return [...ranges.values()];
}
