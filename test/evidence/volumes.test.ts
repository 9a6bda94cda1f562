import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { PathResolver } from '../../src/ntfs/mft/path-resolver.ts';
import { buildCase, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { hasPrograms } from '../support/environment.ts';
import { readLooseVolume, readVolumeFromPath } from '../support/volumes.ts';
import { createEvidenceFile, createNtfsVolume, getScanOutcome, hasNtfs3g, runProgram } from './helpers.ts';

const createArray = (count, create) => Array.from({ length: count }, (_, index) => create(index));
const getAllPaths = ({ mft }) => createArray(mft.count, PathResolver.prototype.getPath.bind(new PathResolver(mft)));

describe.skipIf(!hasNtfs3g || !hasPrograms('ntfscat', 'ntfsinfo'))('a volume that ntfs-3g wrote', () => {
  async function expectRead(image, paths) {
    const outcome = await getScanOutcome(image);
    const mft = runProgram('ntfscat', [image, '$MFT'], { encoding: 'buffer' });
    const volume = await readVolumeFromPath(image);
    expect(volume.mft.count * volume.mft.recordSize).toBe(mft.length);
    expect(getAllPaths(volume)).toEqual(getAllPaths(await readLooseVolume({ mft })));
    expect(getAllPaths(volume)).toEqual(expect.arrayContaining(paths));
    expect(outcome.findings).toEqual([[]]);
    expect(outcome.notes.filter((note) => !note.startsWith('missing'))).toEqual([]);
    return volume;
  }

  test.each([
    [512, 512],
    [512, 1024],
    [512, 65_536],
    [512, 131_072],
    [512, 2 << 20],
    [4096, 4096],
    [4096, 2 << 20],
  ])('with sectors of %i bytes and clusters of %i', async (sector, cluster) => {
    const image = createNtfsVolume(
      [
        ['mkdir', '/a'],
        ['put', '/a/b.txt', '/dev/null'],
      ],
      { size: 2 ** 30, sector, cluster },
    );
    const { mft } = await expectRead(image, ['\\a\\b.txt']);
    expect([mft.recordSize, mft.clusterSize]).toEqual([Math.max(1024, sector), cluster]);
  });

  test('whose $MFT lists its own runs in extension records', async () => {
    const files = createArray(2500, (index) => ['put', `/${index}`, '/dev/null']);
    const image = createNtfsVolume([['fragment'], ...files], { cluster: 512 });
    const dataAttributes = runProgram('ntfsinfo', ['-i', '0', image]).match(
      /attribute \$DATA \(0x80\) from mft record \d+/g,
    );
    expect(dataAttributes.length).toBeGreaterThan(1);
    await expectRead(image, ['\\0', '\\1250', '\\2499']);
  });

  test('with hundreds of hard links, an 8.3 name and an unpaired surrogate', async () => {
    const image = createNtfsVolume([
      ['put', '/linked', '/dev/null'],
      ...createArray(400, (index) => ['link', '/linked', `/link ${index}`]),
      ['mkdir', '/d'],
      ['put', '/d/A long name.text', '/dev/null'],
      ['short', '/d/A long name.text', 'ALONGN~1.TEX'],
      ['put', '/odd^name', '/dev/null'],
    ]);
    const { mft } = await expectRead(image, ['\\d\\A long name.text', '\\odd<U+D800>name']);
    const paths = new PathResolver(mft);
    expect(mft.getNameRows(paths.findRecord('\\linked'))).toHaveLength(401);
    expect(paths.findRecord('\\link 399')).toBe(paths.findRecord('\\linked'));
    expect(paths.getPath(paths.findRecord('\\d\\alongn~1.tex'))).toBe('\\d\\A long name.text');
    expect([12, 13, 14, 15].map((record) => paths.getPath(record))).toEqual(['', '', '', '']);
  });

  test('whose record 0 is torn is found through the mirror', async () => {
    const bytes = readFileSync(createNtfsVolume([['mkdir', '/a']]));
    bytes[bytes.readUInt32LE(0x30) * 4096 + 510] ^= 0xff;
    const outcome = await getScanOutcome(createEvidenceFile(bytes));
    expect(outcome.findings).toEqual([['0 unreadable']]);
    const mft = bytes
      .subarray(bytes.readUInt32LE(0x30) * 4096)
      .subarray(0, (await readVolumeFromPath(createEvidenceFile(bytes))).mft.count * 1024);
    expect(outcome.hashes[0].$MFT).toBe(createHash('sha256').update(mft).digest('hex'));
  });
});

describe('a deleted file', async () => {
  const { layout, truth } = buildCase(DEMO_RECIPE);
  const file = truth.find(({ path, stomped }) => stomped && path.split('\\').length > 3);
  const { mft: table } = await readLooseVolume({ mft: layout.mft });
  const getParentRecord = (record) => table.names.parent[table.longName[record]];
  const parent = getParentRecord(file.record);
  const grandparent = getParentRecord(getParentRecord(file.record));
  const [grandparentName, parentName, name] = file.path.split('\\').slice(-3);

  async function getPathAfterEdit(edit) {
    const mft = Buffer.from(layout.mft);
    const getRecord = (number) => mft.subarray(number * 1024, number * 1024 + 1024);
    const freeRecord = (number) => [
      getRecord(number)[0x10]++,
      getRecord(number).writeUInt8(getRecord(number)[0x16] & ~1, 0x16),
    ];
    freeRecord(file.record);
    edit({ mft, getRecord, freeRecord });
    return getAllPaths(await readLooseVolume({ mft }))[file.record];
  }

  test('keeps its path while its deleted directory is not reused', async () => {
    expect(await getPathAfterEdit(({ freeRecord }) => freeRecord(parent))).toBe(file.path);
  });

  test.each([
    ['was reused', ({ getRecord }) => getRecord(parent)[0x10]++],
    ['was reused and freed again', ({ getRecord, freeRecord }) => [getRecord(parent)[0x10]++, freeRecord(parent)]],
    ['is now a file', ({ getRecord }) => getRecord(parent).writeUInt8(1, 0x16)],
    ['is wiped', ({ getRecord }) => getRecord(parent).fill(0)],
    [
      'is past the end of the $MFT',
      ({ mft }) => mft.writeUInt32LE(1e9, table.getNameOffset(table.longName[file.record])),
    ],
  ])('is an orphan when its directory %s', async (_, edit) => {
    expect(await getPathAfterEdit(edit)).toBe(`[orphan]\\${name}`);
  });

  test('is an orphan under a directory cycle', async () => {
    const path = await getPathAfterEdit(({ mft }) => {
      const reference = table.getNameOffset(table.longName[grandparent]);
      mft.writeUInt32LE(parent, reference);
      mft.writeUInt16LE(table.sequence[parent], reference + 6);
    });
    expect([`[orphan]\\${grandparentName}\\${parentName}\\${name}`, `[orphan]\\${parentName}\\${name}`]).toContain(
      path,
    );
  });
});
