import { spawnSync } from 'node:child_process';
import { closeSync, constants, openSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createMemorySource } from '../../src/evidence/byte-source.ts';
import { createAlignedSource, getDeviceWriteWarning, isDevicePath } from '../../src/evidence/device.ts';
import { buildCase, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { createTempDirectory, findProgram } from '../support/environment.ts';
import { readVolume } from '../support/volumes.ts';
import { createMbrDisk } from './disks.ts';
import { createEvidenceFile, examineEvidence, getScanError, getScanOutcome, runProgram } from './helpers.ts';

const { layout } = buildCase(DEMO_RECIPE);
const image = layout.buildImage();
const readSourceVolume = (source, isLive = false) => readVolume({ kind: 'volume', name: 'volume', source, isLive });
const expectedVolume = await readSourceVolume(createMemorySource(image));
const getRecordOffset = (record) => image.indexOf(layout.mft.subarray(record * 1024, record * 1024 + 1024));

/** Like a Windows device, fails a read that is not sector-aligned, passes the end or includes `badOffset`. */
const createMockDevice = (sectorSize, badOffset = -1) =>
  createAlignedSource(async (target, position) => {
    const end = position + target.length;
    if (position % sectorSize || end % sectorSize || end > image.length || (position <= badOffset && badOffset < end)) {
      throw Object.assign(new Error(), { code: 'EIO' });
    }
    return image.copy(target, 0, position, end);
  });

test.each([512, 4096])(
  'a device with sectors of %i bytes has the right size, and gets only aligned reads',
  async (sectorSize) => {
    const source = await createMockDevice(sectorSize);
    expect([source.size, (await readSourceVolume(source)).artifacts]).toEqual([
      image.length - (image.length % sectorSize),
      expectedVolume.artifacts,
    ]);
  },
);

test('a bad sector makes only its own record unreadable', async () => {
  const { mft } = await readSourceVolume(await createMockDevice(512, getRecordOffset(50)));
  expect([...mft.damage]).toEqual([[50, expect.stringContaining('the device read at offset')]]);
});

test('on a live volume, a torn or unwritten record is not a finding', async () => {
  const staleImage = Buffer.from(image).fill(0, getRecordOffset(100), getRecordOffset(100) + 1024);
  let mftReadCount = 0;
  const read = async (target, position) => {
    staleImage.copy(target, 0, position, position + target.length);
    // Each read of the $MFT finds a different torn record.
    if (target.length === layout.mft.length) target[(60 + mftReadCount++) * 1024 + 510] ^= 0xff;
  };
  const { mft, diagnostics, live } = await readSourceVolume({ size: image.length, read }, true);
  expect([live, mftReadCount, mft.damage.size]).toEqual([true, 2, 0]);
  expect(diagnostics.map(({ kind, text }) => `${kind}: ${text}`)).toEqual([
    expect.stringMatching(/^skewed: record 61 was being written/),
    expect.stringMatching(/^skewed: .*zeroed records between used records, from record 100/),
    expect.stringMatching(/^skewed: the volume may have been in use/),
  ]);
});

test('only device paths are detected as devices', async () => {
  const paths = ['\\\\.\\C:', '\\\\.\\PhysicalDrive0', '\\\\?\\C:\\disk.raw', createEvidenceFile(''), 'none'];
  expect(paths.map(isDevicePath)).toEqual([true, true, false, false, false]);
  expect(await getDeviceWriteWarning(createTempDirectory(), createEvidenceFile(''))).toBeUndefined();
});

// Attaching a loop device needs root and kernel support, which a container seldom has.
const losetup = findProgram('losetup');
if (process.getuid?.() === 0 && losetup && spawnSync(losetup, ['--find']).status === 0) {
  test('a loop device gives the outcome of its image, and is live only while opened exclusively', async () => {
    const path = createEvidenceFile(createMbrDisk([image]));
    const loopDevice = runProgram('losetup', ['--find', '--show', '--read-only', path]).trim();
    try {
      expect(await getScanOutcome(loopDevice)).toEqual(await getScanOutcome(path));
      expect(await getScanError(loopDevice, { root: createTempDirectory() })).toMatch(/^outside-root/);
      expect([isDevicePath(loopDevice), await getDeviceWriteWarning(createTempDirectory(), loopDevice)]).toEqual([
        true,
        undefined,
      ]);
      // A mounted file system holds its device with O_EXCL.
      const descriptor = openSync(loopDevice, constants.O_RDONLY | constants.O_EXCL);
      const { volumes } = await examineEvidence(loopDevice).finally(() => closeSync(descriptor));
      expect(volumes[0].volume.live).toBe(true);
    } finally {
      runProgram('losetup', ['--detach', loopDevice]);
    }
  });
}
