import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readHead } from '../../src/evidence/byte-source.ts';
import { openEvidence } from '../../src/evidence/open.ts';
import { readVolumes } from '../../src/ntfs/volume/read-volumes.ts';
import { buildCase, createMixtureRecipe, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { Random } from '../../synthetic-case/random.ts';
import { getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import {
  createDirectoryWithFiles,
  createEvidenceFile,
  createNtfsVolume,
  createZip,
  examineEvidence,
  getScanOutcome,
  hasNtfs3g,
  runProgram,
} from './helpers.ts';

const readTreeFile = (file) => file.read((source) => readHead(source, 1 << 30));
const getPaths = (files) => files.map(({ path }) => path);

async function mapVolumeTrees(path, callback) {
  const evidence = await openEvidence(path);
  const results = [];
  for await (const { trees, volume } of readVolumes(evidence, {})) results.push(await callback(trees, volume));
  await evidence.close();
  return results;
}

/** Returns, for each volume, the text of each `.lnk` and `.evtx` file, keyed by snapshot and path. */
const readArtifactTexts = (path) =>
  mapVolumeTrees(path, async (trees) => {
    const contents = {} as Record<string, string>;
    for (const { snapshot, tree } of trees) {
      for (const file of tree.findBySuffix(['.lnk', '.evtx']))
        contents[`${snapshot ?? ''}${file.path}`] = `${await readTreeFile(file)}`;
    }
    return contents;
  });

describe.skipIf(!hasNtfs3g || !hasPrograms('icat', 'ifind', 'istat', 'zip'))('a volume', () => {
  const random = new Random(1);
  const createNoise = (length) => Buffer.from(Array.from({ length }, () => random.nextInteger(0, 255)));
  const prose = Buffer.from(
    Array.from({ length: 30_000 }, () => random.pick(['log ', 'event ', `${random.nextInteger(0, 9999)}`])).join(''),
  );
  const mixed = Buffer.concat([prose, createNoise(140_000), Buffer.alloc(200_000), prose, createNoise(3000)]);

  test.each([512, 4096])('reads compressed files as icat does, with clusters of %i bytes', async (cluster) => {
    const files = {
      mixed,
      prose,
      short: prose.subarray(0, 5001),
      noise: createNoise(70_000),
      tiny: Buffer.from('tiny'),
    };
    const putCommands = Object.entries(files).map(([name, bytes]) => ['put', `/z/${name}`, createEvidenceFile(bytes)]);
    const image = createNtfsVolume([['mkdir', '/z'], ['compress', '/z'], ...putCommands], { cluster });
    await mapVolumeTrees(image, async ([{ tree }]) => {
      for (const [name, bytes] of Object.entries(files)) {
        const record = runProgram('ifind', ['-n', `/z/${name}`, image]).trim();
        if (name !== 'tiny') expect(runProgram('istat', [image, record])).toContain('Non-Resident, Compressed');
        const actual = await readTreeFile(tree.getFile(`\\Z\\${name}`));
        expect([
          actual.equals(runProgram('icat', [image, record], { encoding: 'buffer' })),
          actual.equals(bytes),
        ]).toEqual([true, true]);
      }
      const part = Buffer.alloc(70_001);
      await tree.getFile('\\z\\mixed').read((source) => source.read(part, 65_000));
      expect(part.equals(mixed.subarray(65_000, 135_001))).toBe(true);
    });
  });

  const createSampleVolume = () =>
    createNtfsVolume([
      ['mkdir', '/Users'],
      ['mkdir', '/Users/folder.lnk'],
      ['put', '/Users/b.LNK', createEvidenceFile('small')],
      ['put', '/Users/A long name.lnk', createEvidenceFile(prose)],
      ['short', '/Users/A long name.lnk', 'ALONGN~1.LNK'],
      ['put', '/Users/not.lnkx', createEvidenceFile('other')],
      ['short', '/Users/not.lnkx', 'NOT~1.LNK'],
      ['put', '/odd^.lnk', createEvidenceFile('wide'.repeat(140))],
      ['link', '/Users/b.LNK', '/Users/folder.lnk/second'],
    ]);

  test('finds a file by any of its names, in any letter case', () =>
    mapVolumeTrees(createSampleVolume(), async ([{ tree }]) => {
      const longPath = '\\Users\\A long name.lnk';
      expect(getPaths(tree.findBySuffix(['.Lnk']))).toEqual(['\\odd<U+D800>.lnk', longPath, '\\Users\\b.LNK']);
      expect(getPaths(tree.listDirectory('\\users\\'))).toEqual([longPath, '\\Users\\b.LNK', '\\Users\\not.lnkx']);
      expect(tree.getFile('\\USERS\\alongn~1.lnk').path).toBe(longPath);
      expect(`${await readTreeFile(tree.getFile('\\users\\Folder.lnk\\SECOND'))}`).toBe('small');
      expect(tree.getFile('\\odd<U+D800>.lnk')).toBeDefined();
      expect([tree.getFile('\\Users'), tree.getFile('\\none\\b.lnk'), tree.listDirectory('\\none')]).toEqual([
        undefined,
        undefined,
        [],
      ]);
    }));

  test('finds names in extension records, on repeated calls too', () => {
    const links = Array.from({ length: 60 }, (_, index) => `/link ${index}.${index === 59 ? 'lnk' : 'txt'}`);
    const image = createNtfsVolume([
      ['put', '/first', createEvidenceFile(prose)],
      ...links.map((link) => ['link', '/first', link]),
    ]);
    return mapVolumeTrees(image, async ([{ tree }]) => {
      expect(getPaths(tree.findBySuffix(['.lnk']))).toEqual(['\\link 59.lnk']);
      for (let repetition = 0; repetition < 20; repetition++)
        expect(getPaths(tree.listDirectory('\\')).filter((path) => path.includes('link'))).toHaveLength(60);
      expect((await readTreeFile(tree.getFile('\\LINK 58.txt'))).equals(prose)).toBe(true);
    });
  });

  test('has its resident files in its $MFT, and collected files take precedence', async () => {
    const image = createSampleVolume();
    const mft = runProgram('icat', [image, '0'], { encoding: 'buffer' });
    const resident = { '\\Users\\b.LNK': 'small', '\\odd<U+D800>.lnk': 'wide'.repeat(140) };
    expect(await readArtifactTexts(createEvidenceFile(mft))).toEqual([resident]);
    expect(
      await readArtifactTexts(createZip(createDirectoryWithFiles({ 'C/$MFT': mft, 'C/Users/b.LNK': 'collected' }))),
    ).toEqual([{ ...resident, '\\Users\\b.LNK': 'collected' }]);
    const [{ volume, paths }] = (await examineEvidence(image, { keepResident: true })).volumes;
    const contents = ['\\Users\\b.lnk', '\\Users\\A long name.lnk'].map((path) =>
      volume.residentContent(paths.findRecord(path)),
    );
    expect(contents).toEqual([Buffer.from('small'), undefined]);
  });

  test('that wraps a compressed collection gives that collection and its files', async () => {
    const { mft, journal } = buildCase(DEMO_RECIPE).layout;
    const files = { 'C/$MFT': mft, 'C/$J': journal, 'C/Logs/a.evtx': 'log' };
    const putCommands = Object.entries(files).map(([path, bytes]) => ['put', `/${path}`, createEvidenceFile(bytes)]);
    const image = createNtfsVolume([['mkdir', '/C'], ['compress', '/C'], ['mkdir', '/C/Logs'], ...putCommands]);
    expect((await getScanOutcome(image)).hashes).toEqual(
      (await getScanOutcome(createDirectoryWithFiles(files))).hashes,
    );
    expect(await readArtifactTexts(image)).toMatchObject([{ '\\Logs\\a.evtx': 'log' }]);
  });
});

describe('a collection', () => {
  const [mft, otherMft] = [DEMO_RECIPE, createMixtureRecipe(1)].map((recipe) => buildCase(recipe).layout.mft);
  const NTFS = 'uploads/ntfs/%5C%5C.%5CC%3A';
  const SHADOW = 'uploads/ntfs/%5C%5C%3F%5CGLOBALROOT%5CDevice%5CHarddiskVolumeShadowCopy3';
  const sparseIndex = JSON.stringify({ ranges: [{ original_offset: 2, file_length: 1 }] });

  test.each([
    [
      'by KAPE',
      { 'x/C/$MFT': mft, 'x/C/D/a%4Admin.evtx': '1', 'x/D/$MFT': otherMft, 'x/D/b.lnk': '2', 'x/E/c/d.lnk': '3' },
      [{ '\\D\\a%4Admin.evtx': '1' }, { '\\b.lnk': '2' }],
    ],
    [
      'by Velociraptor',
      {
        [`${NTFS}/$MFT`]: mft,
        'uploads/auto/C%3A/Logs/a%254Admin.evtx': '1',
        [`${NTFS}/Logs/b.evtx`]: '2',
        [`${NTFS}/Logs/b.evtx.idx`]: sparseIndex,
        [`${SHADOW}/Logs/b.evtx`]: '3',
      },
      [{ '\\Logs\\a%4Admin.evtx': '1', '\\Logs\\b.evtx': '\0\u00002', 'vss3\\Logs\\b.evtx': '3' }],
    ],
    [
      'with shadow copies',
      { 'c/$MFT': mft, 'vss1/Users/a.lnk': '1', 'VSS2/C/Users/a.lnk': '2', 'vss2/D/Users/b.lnk': '3' },
      [{ 'vss1\\Users\\a.lnk': '1', 'vss2\\Users\\a.lnk': '2' }],
    ],
    [
      'beside its drive',
      { $MFT: mft, 'C/Users/a.lnk': '1', 'evtx/b.evtx': '2' },
      [{ '\\Users\\a.lnk': '1', '\\evtx\\b.evtx': '2' }],
    ],
    ['of two hosts in one directory', { 'a.mft': mft, 'b.mft': otherMft, 'a.lnk': '1' }, [{}, {}]],
    ["beside another host's files", { 'one/C/$MFT': mft, 'two/C/Users/a.lnk': '1' }, [{}]],
  ])('%s gives each volume its own files', async (_, files, expected) => {
    const residentTexts = await Promise.all(
      [mft, otherMft].map(async (bytes) => (await readArtifactTexts(createEvidenceFile(bytes)))[0]),
    );
    expect(await readArtifactTexts(createDirectoryWithFiles(files))).toEqual(
      expected.map((files, index) => ({ ...residentTexts[index], ...files })),
    );
  });

  test('lists a directory, and finds a file, in any letter case', () =>
    mapVolumeTrees(
      createDirectoryWithFiles({ 'C/$MFT': mft, 'C/Pre/B.pf': '', 'C/Pre/a.pf': '', 'C/Pre/x/c.pf': '' }),
      ([{ tree }]) => {
        expect(getPaths(tree.listDirectory('\\PRE'))).toEqual(['\\Pre\\a.pf', '\\Pre\\B.pf']);
        expect(tree.getFile('\\pre\\X\\C.PF').path).toBe('\\Pre\\x\\c.pf');
      },
    ));
});

describe.skipIf(!hasCorpus || !hasPrograms('icat', 'ifind', 'fsstat'))('a volume that Windows wrote', () => {
  test.each([
    ['mbr.raw', '128'],
    ['win2003-shadows.raw', '63'],
  ])('%s gives its serial number and files as The Sleuth Kit does', async (name, sector) => {
    const image = getCorpusPath('images', name);
    await mapVolumeTrees(image, async ([{ tree }], { serial }) => {
      expect(runProgram('fsstat', ['-o', sector, image])).toMatch(
        new RegExp(`Serial Number: \\w{8}0*${serial.toString(16)}`, 'i'),
      );
      const files = tree.findBySuffix(['']).filter(({ path }) => !/^\\(?:\$|System Volume)/.test(path));
      expect(files.length).toBeGreaterThan(0);
      for (const file of files.slice(0, 20)) {
        const record = runProgram('ifind', ['-o', sector, '-n', file.path.replaceAll('\\', '/'), image]).trim();
        expect(
          (await readTreeFile(file)).equals(runProgram('icat', ['-o', sector, image, record], { encoding: 'buffer' })),
        ).toBe(true);
      }
    });
  });

  test('gives the LNK files that are resident in its $MFT', async () => {
    const path = join(getCorpusPath('xp-intrusion'), '$MFT');
    const [contents] = await mapVolumeTrees(path, ([{ tree }]) =>
      Promise.all(tree.findBySuffix(['.lnk']).map(readTreeFile)),
    );
    expect(contents.length).toBeGreaterThan(10);
    expect(new Set(contents.map((bytes) => bytes.toString('hex', 0, 8)))).toEqual(new Set(['4c00000001140200']));
    expect(readFileSync(path).includes(contents[0].subarray(0, 64))).toBe(true);
  });
});
