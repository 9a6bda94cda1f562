import { describe, expect, test } from 'vitest';
import { createMemorySource, readBytes } from '../../src/evidence/byte-source.ts';
import { readVssCatalog } from '../../src/ntfs/vss/catalog.ts';
import { openVssStores } from '../../src/ntfs/vss/shadow-copies.ts';
import { BASE_TIME, encodeFields } from './structures.ts';

const BLOCK_BYTES = 0x4000;
const VSS_IDENTIFIER = Buffer.from('6b87083876c1484eb7ae04046e6cc752', 'hex');
const BlockType = { VolumeHeader: 1, Catalog: 2, Descriptors: 3, Bitmap: 6 };
const DescriptorFlag = { Forwarder: 1, Overlay: 2, Unused: 4 };
/** Catalog blocks are 1 and 2. The lists of the stores follow, two blocks each. */
const FIRST_STORE_BLOCK = 3;

function encodeListBlock(type, entries, nextBlock = 0) {
  const block = encodeFields(BLOCK_BYTES, [
    [20, 4, type],
    [40, 8, nextBlock * BLOCK_BYTES],
  ]);
  block.set(VSS_IDENTIFIER);
  block.set(Buffer.concat(entries), 128);
  return block;
}

function encodeDescriptor({ original, saved = 0, forwardTo = 0, flags = 0, sectors = 0 }) {
  return encodeFields(32, [
    [0, 8, original * BLOCK_BYTES],
    [8, 8, forwardTo * BLOCK_BYTES],
    [16, 8, saved * BLOCK_BYTES],
    [24, 4, flags],
    [28, 4, sectors],
  ]);
}

/**
 * Encodes a volume of 32 blocks with one snapshot for each of `stores`, oldest first. Each data block is filled with
 * its own number. The catalog lists the newest snapshot first, and the creation times decrease with the sequence.
 */
function encodeVolume(stores) {
  const image = Buffer.concat(Array.from({ length: 32 }, (_, block) => Buffer.alloc(BLOCK_BYTES, block)));
  const snapshotEntries = [];
  const storeEntries = [];
  for (const [index, { descriptors = [], freeBlocks = [] }] of stores.entries()) {
    const listOffset = (FIRST_STORE_BLOCK + 2 * index) * BLOCK_BYTES;
    const bitmap = encodeFields(4, [[0, 4, freeBlocks.reduce((bits, block) => bits + 2 ** block, 0)]]);
    image.set(encodeListBlock(BlockType.Descriptors, descriptors.map(encodeDescriptor)), listOffset);
    image.set(encodeListBlock(BlockType.Bitmap, [bitmap]), listOffset + BLOCK_BYTES);
    const storeIdField = [16, 4, index + 1];
    snapshotEntries.unshift(
      encodeFields(128, [[0, 8, 2], storeIdField, [32, 8, index + 1], [48, 8, BASE_TIME - BigInt(index)]]),
    );
    storeEntries.push(
      encodeFields(128, [[0, 8, 3], storeIdField, [8, 8, listOffset], [48, 8, listOffset + BLOCK_BYTES]]),
    );
  }
  const volumeHeader = encodeListBlock(BlockType.VolumeHeader, []).subarray(0, 512);
  volumeHeader.writeUInt32LE(BLOCK_BYTES, 48);
  image.set(volumeHeader, 0x1e00);
  image.set(encodeListBlock(BlockType.Catalog, snapshotEntries, 2), BLOCK_BYTES);
  image.set(encodeListBlock(BlockType.Catalog, storeEntries), 2 * BLOCK_BYTES);
  return image;
}

/** Returns the byte at each of `blocks`, which may be fractional, for each snapshot of `image`. */
async function sampleSnapshots(image, blocks) {
  const diagnostics = [];
  const samples = [];
  for (const { store } of await openVssStores(createMemorySource(image), [], diagnostics)) {
    const snapshot = await store.openSnapshot();
    const bytes = await readBytes(snapshot, 0, snapshot.size);
    samples.push(blocks.map((block) => bytes[block * BLOCK_BYTES]));
  }
  expect(diagnostics).toEqual([]);
  return samples;
}

describe('the VSS catalog', () => {
  test('is empty without a VSS volume header', async () => {
    expect(await readVssCatalog(createMemorySource(Buffer.alloc(BLOCK_BYTES)))).toEqual({
      snapshots: [],
      stores: new Map(),
    });
  });

  test('is read across blocks, and sorted by sequence number instead of creation time', async () => {
    const { snapshots, stores } = await readVssCatalog(createMemorySource(encodeVolume([{}, {}])));
    expect(snapshots).toEqual([
      { storeId: '00000001-0000-0000-0000-000000000000', sequence: 1, taken: BASE_TIME },
      { storeId: '00000002-0000-0000-0000-000000000000', sequence: 2, taken: BASE_TIME - 1n },
    ]);
    expect(stores.get(snapshots[1].storeId)).toMatchObject({
      descriptors: 5 * BLOCK_BYTES,
      bitmaps: [6 * BLOCK_BYTES],
    });
  });

  test.each([
    ['a cycle', 1, /cycle at offset 16384/],
    ['a block of another type', FIRST_STORE_BLOCK, /offset 49152 is not a VSS block of type 2/],
  ])('is rejected if its block list has %s', async (_, nextBlock, expectedMessage) => {
    const image = encodeVolume([{}]);
    image.writeUInt32LE(nextBlock * BLOCK_BYTES, 2 * BLOCK_BYTES + 40);
    await expect(readVssCatalog(createMemorySource(image))).rejects.toThrow(expectedMessage);
  });
});

describe('a VSS store', () => {
  test('reads a block from its own copy, then from newer stores, then from the current volume', async () => {
    const older = { descriptors: [{ original: 10, saved: 20 }] };
    const newer = {
      descriptors: [
        { original: 10, saved: 21 },
        { original: 11, saved: 22 },
        { original: 12, saved: 23, flags: DescriptorFlag.Unused },
      ],
    };
    expect(await sampleSnapshots(encodeVolume([older, newer]), [10, 11, 12])).toEqual([
      [20, 22, 12],
      [21, 22, 12],
    ]);
  });

  test('follows a forwarder into the next snapshot', async () => {
    const older = { descriptors: [{ original: 10, forwardTo: 11, flags: DescriptorFlag.Forwarder }] };
    const newer = { descriptors: [{ original: 11, saved: 22 }] };
    expect(await sampleSnapshots(encodeVolume([older, newer]), [10])).toEqual([[22], [10]]);
  });

  test('applies a descriptor for a forwarding target to the forwarded block', async () => {
    const descriptors = [
      { original: 10, forwardTo: 11, flags: DescriptorFlag.Forwarder },
      { original: 11, saved: 22 },
    ];
    expect(await sampleSnapshots(encodeVolume([{ descriptors }]), [10, 11])).toEqual([[22, 11]]);
  });

  test('applies an overlay only to its sectors, and only in its own snapshot', async () => {
    const newer = { descriptors: [{ original: 10, saved: 20, flags: DescriptorFlag.Overlay, sectors: 0x8000_0002 }] };
    const sectorStarts = [0, 1, 2, 31].map((sector) => 10 + sector / 32);
    expect(await sampleSnapshots(encodeVolume([{}, newer]), sectorStarts)).toEqual([
      [10, 10, 10, 10],
      [10, 20, 10, 20],
    ]);
  });

  test('reads a free block as zeros unless it was saved', async () => {
    const store = { descriptors: [{ original: 11, saved: 20 }], freeBlocks: [10, 11] };
    expect(await sampleSnapshots(encodeVolume([store]), [10, 11, 12])).toEqual([[0, 20, 12]]);
  });

  test('that is damaged makes the older snapshots unusable too', async () => {
    const image = encodeVolume([{}, {}, {}]);
    image[(FIRST_STORE_BLOCK + 2) * BLOCK_BYTES] ^= 0xff;
    const diagnostics = [];
    const stores = await openVssStores(createMemorySource(image), [], diagnostics);
    expect(stores.map(({ name }) => name)).toEqual(['vss3']);
    expect(diagnostics).toMatchObject([{ kind: 'unusable', source: 'vss1 to vss2' }]);
  });
});
