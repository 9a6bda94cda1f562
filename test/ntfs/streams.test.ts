import { describe, expect, test } from 'vitest';
import { createMemorySource, readBytes, toDataView } from '../../src/evidence/byte-source.ts';
import { parseBootSector } from '../../src/ntfs/volume/boot-sector.ts';
import { parseDataRuns } from '../../src/ntfs/volume/data-runs.ts';
import { decompressLznt1 } from '../../src/ntfs/volume/lznt1.ts';
import { NtfsVolume } from '../../src/ntfs/volume/ntfs-volume.ts';
import {
  CLUSTER_BYTES,
  encodeFields,
  encodeMft,
  encodeNonResidentData,
  encodeResidentAttribute,
} from './structures.ts';

const MFT_LCN = 1;
const MIRROR_LCN = 9;

function encodeBootSector({ bytesPerSector = 512, sectorsPerCluster = 8, clustersPerRecord = 0xf6 } = {}) {
  const bytes = encodeFields(512, [
    [0x0b, 2, bytesPerSector],
    [0x0d, 1, sectorsPerCluster],
    [0x28, 8, 256],
    [0x30, 8, MFT_LCN],
    [0x38, 8, MIRROR_LCN],
    [0x40, 1, clustersPerRecord],
    [0x48, 8, 0x1122_3344_5566_7788n],
  ]);
  bytes.write('NTFS    ', 3);
  return bytes;
}

function encodeLznt1Chunk(data, isCompressed = true) {
  const header = (isCompressed ? 0xb000 : 0x3000) | (data.length - 1);
  return Buffer.from([header & 0xff, header >> 8, ...data]);
}

/** The literal `z`, then a back-reference with displacement 1 and length 4,095. */
const LZNT1_CHUNK_OF_Z = encodeLznt1Chunk([0b10, 0x7a, 0xfc, 0x0f]);

describe('parseBootSector', () => {
  test.each([
    [{}, 4096, 1024],
    [{ bytesPerSector: 4096, sectorsPerCluster: 1, clustersPerRecord: 1 }, 4096, 4096],
    [{ sectorsPerCluster: 0xf4 }, 2 << 20, 1024],
  ])('decodes the geometry of %o', (fields, clusterSize, recordSize) => {
    expect(parseBootSector(encodeBootSector(fields))).toMatchObject({
      clusterSize,
      recordSize,
      mftPosition: MFT_LCN * clusterSize,
      mirrorPosition: MIRROR_LCN * clusterSize,
      serial: 0x5566_7788,
    });
  });

  test.each([
    ['signature', Buffer.alloc(512)],
    ['sector size', encodeBootSector({ bytesPerSector: 500 })],
    ['cluster size', encodeBootSector({ sectorsPerCluster: 0 })],
    ['record size', encodeBootSector({ clustersPerRecord: 2 })],
  ])('rejects an invalid %s', (fieldName, bytes) => {
    expect(() => parseBootSector(bytes)).toThrow(fieldName);
  });
});

describe('parseDataRuns', () => {
  const source = createMemorySource(Buffer.alloc(0));
  const parseMappingPairs = (mappingPairs) =>
    parseDataRuns(toDataView(encodeNonResidentData(mappingPairs, 0)), 0, source, CLUSTER_BYTES);

  test('decodes multi-byte, sparse and negative runs', () => {
    expect(parseMappingPairs([0x22, 0x80, 0x01, 0x00, 0x10, 0x01, 0x05, 0x11, 0x02, 0xf0])).toEqual([
      { source, position: 0x1000 * CLUSTER_BYTES, length: 0x180 * CLUSTER_BYTES },
      { position: 0, length: 5 * CLUSTER_BYTES },
      { source, position: 0xff0 * CLUSTER_BYTES, length: 2 * CLUSTER_BYTES },
    ]);
  });

  test.each([
    ['no length field', [0x10, 0x01]],
    ['a zero length', [0x11, 0x00, 0x01]],
    ['a negative length', [0x11, 0xff, 0x01]],
    ['a negative LCN', [0x11, 0x01, 0xff]],
    ['fields past the end of the attribute', [0x88, 0x01]],
  ])('rejects a run with %s', (_, mappingPairs) => {
    expect(() => parseMappingPairs(mappingPairs)).toThrow(expect.objectContaining({ code: 'bad-run-list' }));
  });
});

describe('decompressLznt1', () => {
  test('expands an overlapping back-reference, and pads the output with zeros', () => {
    const chunk = encodeLznt1Chunk([0b1000, ...Buffer.from('abc'), 0x04, 0x20]);
    expect(decompressLznt1(chunk, 12).toString()).toBe('abcabcabca\0\0');
  });

  test.each([
    [16, 0xf000],
    [17, 0x8000],
  ])('splits a token correctly after %i bytes of output', (prefixLength, token) => {
    // `ab` and a run of `b` make the prefix. `token` copies 3 bytes from its start.
    const chunk = encodeLznt1Chunk([0b1100, 0x61, 0x62, prefixLength - 5, 0, token & 0xff, token >> 8]);
    expect(decompressLznt1(chunk, prefixLength + 3).toString()).toBe(`a${'b'.repeat(prefixLength - 1)}abb`);
  });

  test('starts each chunk at a multiple of 4,096 bytes, and copies an uncompressed chunk', () => {
    const stored = Buffer.concat([encodeLznt1Chunk([0, 0x61]), encodeLznt1Chunk(Buffer.alloc(4096, 'xy'), false)]);
    expect(decompressLznt1(stored, 8192).toString()).toBe('a'.padEnd(4096, '\0') + 'xy'.repeat(2048));
  });

  test.each([
    ['a truncated chunk', LZNT1_CHUNK_OF_Z.subarray(0, -1)],
    ['a truncated token', encodeLznt1Chunk([0b10, 0x61, 0x00])],
    ['a displacement before the start of the chunk', encodeLznt1Chunk([0b10, 0x61, 0x00, 0x10])],
    ['a match past the end of the chunk', encodeLznt1Chunk([0b10, 0x61, 0xff, 0x0f])],
  ])('returns undefined for %s', (_, stored) => {
    expect(decompressLznt1(stored, 8192)).toBeUndefined();
  });
});

describe('NtfsVolume', () => {
  /** Encodes a volume of 32 clusters. Each cluster after the $MFT mirror is filled with its own LCN. */
  function encodeVolume(records) {
    const image = Buffer.concat(Array.from({ length: 32 }, (_, lcn) => Buffer.alloc(CLUSTER_BYTES, lcn)));
    const mft = encodeMft({ 0: { attributes: [encodeNonResidentData([0x11, 8, MFT_LCN], 32 * 1024)] }, ...records });
    image.set(encodeBootSector());
    image.set(mft, MFT_LCN * CLUSTER_BYTES);
    image.set(mft.subarray(0, CLUSTER_BYTES), MIRROR_LCN * CLUSTER_BYTES);
    return image;
  }

  /** Returns the stream `name` of record 24 as a Latin-1 string. */
  async function readStream(image, name = '') {
    const stream = await (await NtfsVolume.open(createMemorySource(image))).openStream(24, name);
    return stream && (await readBytes(stream, 0, stream.size)).toString('latin1');
  }

  const fillClusters = (...values) => values.map((value) => String.fromCharCode(value).repeat(CLUSTER_BYTES)).join('');
  const encodeSingleFileVolume = (...attributes) => encodeVolume({ 24: { attributes } });

  test('opens a resident stream by name, through $MFTMirr if record 0 is damaged', async () => {
    const image = encodeSingleFileVolume(encodeResidentAttribute(0x80, Buffer.from('content'), 'ads'));
    expect([await readStream(image, 'ads'), await readStream(image)]).toEqual(['content', undefined]);
    image.write('BAAD', MFT_LCN * CLUSTER_BYTES);
    expect(await readStream(image, 'ads')).toBe('content');
  });

  test('reads sparse runs and bytes past the valid data length as zeros', async () => {
    const validDataLength = 2 * CLUSTER_BYTES + 10;
    const data = encodeNonResidentData([0x11, 1, 20, 0x01, 1, 0x11, 1, 0xfb], validDataLength + 5, { validDataLength });
    expect(await readStream(encodeSingleFileVolume(data))).toBe(`${fillClusters(20, 0)}${'\x0f'.repeat(10)}\0\0\0\0\0`);
  });

  test('joins the segments of an $ATTRIBUTE_LIST in VCN order', async () => {
    const entries = [25, 26].map((record) =>
      encodeFields(0x20, [
        [0x00, 4, 0x80],
        [0x04, 2, 0x20],
        [0x10, 4, record],
      ]),
    );
    const image = encodeVolume({
      24: { attributes: [encodeResidentAttribute(0x20, Buffer.concat(entries))] },
      25: { attributes: [encodeNonResidentData([0x11, 1, 12], 0, { lowestVcn: 2 })] },
      26: { attributes: [encodeNonResidentData([0x11, 2, 20], 3 * CLUSTER_BYTES)] },
    });
    expect(await readStream(image)).toBe(fillClusters(20, 21, 12));
  });

  test('reads uncompressed, sparse and LZNT1 compression units', async () => {
    const mappingPairs = [0x11, 2, 20, 0x01, 2, 0x11, 1, 5, 0x01, 1];
    const image = encodeSingleFileVolume(encodeNonResidentData(mappingPairs, 6 * CLUSTER_BYTES, { flags: 1 }));
    image.set([...LZNT1_CHUNK_OF_Z, 0, 0], 25 * CLUSTER_BYTES);
    expect(await readStream(image)).toBe(fillClusters(20, 21, 0, 0, 0x7a, 0));
  });

  test.each([
    ['is encrypted', encodeNonResidentData([0x11, 1, 20], 1, { flags: 0x4000 }), 'unsupported-stream'],
    ['is longer than its data runs', encodeNonResidentData([0x11, 1, 20], CLUSTER_BYTES + 1), 'bad-run-list'],
  ])('rejects a stream that %s', async (_, attribute, code) => {
    await expect(readStream(encodeSingleFileVolume(attribute))).rejects.toMatchObject({ code });
  });
});
