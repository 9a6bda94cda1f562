import { closeSync, openSync, readFileSync, symlinkSync, writeFileSync, writeSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { buildCase, createMixtureRecipe, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import { createMbrDisk } from './disks.ts';
import {
  convertImage,
  createDirectoryWithFiles,
  createEvidenceFile,
  createNtfsVolume,
  createZip,
  examineEvidence,
  getScanError,
  getScanOutcome,
  hasNtfs3g,
} from './helpers.ts';

const { layout } = buildCase(DEMO_RECIPE);
const otherLayout = buildCase(createMixtureRecipe(1)).layout;
const thirdLayout = buildCase(createMixtureRecipe(2)).layout;
const { mft, journal, logFile, boot } = layout;
const createKapeFiles = (drive, volume = layout) => ({
  [`${drive}/$MFT`]: volume.mft,
  [`${drive}/$Extend/$J`]: volume.journal,
  [`${drive}/$LogFile`]: volume.logFile,
  [`${drive}/$Boot`]: volume.boot,
});
const expected = await getScanOutcome(createDirectoryWithFiles(createKapeFiles('C')));
const VELOCIRAPTOR = 'uploads/ntfs/%5C%5C.%5CC%3A';

const LAYOUTS = {
  'in lower case': ['C', { 'c/$mft': mft, 'c/$extend/$j': journal, 'c/$logfile': logFile, 'c/$boot': boot }],
  'deep in a case directory': [
    'C',
    { ...createKapeFiles('case 12/host/C'), 'case 12/CopyLog.csv': 'a,b', '__MACOSX/C/._$MFT': 'x' },
  ],
  'by Velociraptor, through two accessors': [
    'C',
    {
      'uploads/auto/C%3A/$MFT': mft,
      [`${VELOCIRAPTOR}/$Extend/$UsnJrnl%3A$J`]: journal,
      [`${VELOCIRAPTOR}/$LogFile`]: logFile,
      [`${VELOCIRAPTOR}/$Boot`]: boot,
    },
  ],
  'with the colon replaced': [
    'volume',
    { $MFT: mft, $UsnJrnl_$J: journal, $UsnJrnl: '', $LogFile: logFile, $Boot: boot },
  ],
  renamed: ['volume', { 'MFT.bin': mft, 'a.dat': journal, log: logFile, vbr: boot, mirror: mft.subarray(0, 4096) }],
  'in separate directories': [
    'volume',
    { 'mft/$MFT': mft, 'usn/changes': journal, 'log/$LogFile': logFile, $Boot: boot },
  ],
  "among the drive's own files": [
    'C',
    { ...createKapeFiles('C'), 'C/Users/a/vm.raw': otherLayout.buildImage(), 'C/$MFTMirr': mft },
  ],
};

describe.each(Object.entries(LAYOUTS))('a collection %s', (_, [name, files]) => {
  test('gives the same outcome as the KAPE layout', async () => {
    expect(expected.findings[0].join()).toContain('confirmed');
    expect(await getScanOutcome(createDirectoryWithFiles(files))).toEqual({ ...expected, names: [name] });
  });

  test.skipIf(!hasPrograms('zip'))('gives the same outcome when zipped', async () => {
    expect(await getScanOutcome(createZip(createDirectoryWithFiles(files)))).toEqual({ ...expected, names: [name] });
  });
});

test('each drive gets its own journals, and no two volumes share a name', async () => {
  const files = {
    ...createKapeFiles('x/one/C'),
    ...createKapeFiles('x/one/D', otherLayout),
    ...createKapeFiles('x/two/C'),
    'x/disk.dd': layout.buildImage(),
  };
  const outcome = await getScanOutcome(
    createDirectoryWithFiles({ ...files, 'x/a.dd': createMbrDisk([layout.buildImage()]), 'x/loose/$MFT': mft }),
  );
  expect(outcome.names).toEqual(['loose', 'one/C', 'D', 'two/C', 'p1', 'disk.dd']);
  expect(outcome.hashes[1]).toEqual(expected.hashes[0]);
  expect(outcome.hashes[2]).toEqual(
    (await getScanOutcome(createDirectoryWithFiles(createKapeFiles('D', otherLayout)))).hashes[0],
  );
  expect(
    (await getScanOutcome(createDirectoryWithFiles({ 'C/$MFT': mft, 'C%3A/$MFT': otherLayout.mft }))).names,
  ).toEqual(['C', 'C-2']);
});

test.each([
  ['of another drive', { 'C/$MFT': mft, 'D/$Extend/$J': otherLayout.journal }, ['$J: unpaired']],
  [
    'between two $MFTs',
    { 'a.mft': otherLayout.mft, 'b.mft': thirdLayout.mft, $LogFile: logFile },
    ['$LogFile: unpaired'],
  ],
  ['beside another', { $MFT: mft, $J: journal, 'older.bin': otherLayout.journal }, ['older.bin: unpaired']],
  ['in an archive', { $MFT: mft, '$J.7z': Buffer.from('377abcaf271c', 'hex') }, ['$J.7z: unsupported-archive']],
])('a journal %s gets a read error under its name', async (_, files, refused) => {
  expect((await getScanOutcome(createDirectoryWithFiles(files))).refused).toEqual(refused);
});

test('a loose $MFT is scanned without the files beside it', async () => {
  const { hashes } = await getScanOutcome(join(createDirectoryWithFiles({ $MFT: mft, $J: journal }), '$MFT'));
  expect(Object.keys(hashes[0])).toEqual(['$MFT']);
});

test('symlinked directories are followed once, and never out of the evidence root', async () => {
  const directory = createDirectoryWithFiles({ 'in/C/$MFT': mft, 'out/$J': journal });
  symlinkSync('..', join(directory, 'in/C/up'));
  symlinkSync('../../out', join(directory, 'in/C/$Extend'));
  expect((await getScanOutcome(join(directory, 'in'))).hashes).toMatchObject([{ $J: expected.hashes[0].$J }]);
  const confined = await getScanOutcome(join(directory, 'in'), { root: join(directory, 'in') });
  expect(confined.refused).toEqual(['$Extend: outside-root']);
  expect(Object.keys(confined.hashes[0])).toEqual(['$MFT']);
});

describe('the hole at the start of a $J', () => {
  const HOLE_BYTES = 3 * 2 ** 40;
  const sparseLayout = buildCase({ ...DEMO_RECIPE, volume: { firstUsn: HOLE_BYTES } }).layout;
  const files = { 'C/$MFT': sparseLayout.mft, 'C/$LogFile': sparseLayout.logFile };
  const createSparseIndex = (length) =>
    JSON.stringify({ ranges: [{ length: HOLE_BYTES }, { original_offset: HOLE_BYTES, file_length: length, length }] });

  async function expectSkipped(path) {
    const { open, volumes } = await examineEvidence(path);
    const { journal } = volumes[0].volume;
    expect(open.volumes[0].artifacts.find(({ name }) => name === '$J').from).toBe(HOLE_BYTES);
    expect([journal.usn[0], journal.getFileOffset(0)]).toEqual([HOLE_BYTES, HOLE_BYTES]);
    expect((await getScanOutcome(path)).findings).toEqual(expected.findings);
  }

  test('is skipped in a sparse file', async () => {
    const directory = createDirectoryWithFiles(files);
    const file = openSync(join(directory, 'C/$J'), 'w');
    writeSync(file, sparseLayout.journal, 0, sparseLayout.journal.length, HOLE_BYTES);
    closeSync(file);
    await expectSkipped(directory);
  });

  test('is skipped in a volume', () => expectSkipped(createEvidenceFile(sparseLayout.buildImage())));

  test.skipIf(!hasNtfs3g)('is skipped in a volume that ntfs-3g wrote', async () => {
    const image = createNtfsVolume([
      ['put', '/$Extend/$UsnJrnl', createEvidenceFile(sparseLayout.journal), '$J', HOLE_BYTES],
    ]);
    const { artifacts } = (await examineEvidence(image)).open.volumes[0];
    expect(artifacts.find(({ name }) => name === '$J')).toMatchObject({
      from: HOLE_BYTES,
      size: HOLE_BYTES + sparseLayout.journal.length,
    });
  });

  test.skipIf(!hasPrograms('zip'))("is restored from Velociraptor's index", async () => {
    const directory = createDirectoryWithFiles({
      ...files,
      'C/$J': sparseLayout.journal,
      'C/$J.idx': createSparseIndex(sparseLayout.journal.length),
    });
    await expectSkipped(createZip(directory));
    writeFileSync(join(directory, 'C/$J.idx'), createSparseIndex(sparseLayout.journal.length + 8));
    expect((await getScanOutcome(directory)).notes.join()).toMatch(/unusable: \$J is truncated/);
  });
});

describe.skipIf(!hasPrograms('zip'))('a zip', () => {
  test.skipIf(!hasCorpus).each([['-9'], ['-0'], ['-fz'], ['-fd']])(
    'of a real collection (%s) gives the outcome of its directory',
    async (flag) => {
      const directory = getCorpusPath('kape-stomp/collection');
      const outcome = await getScanOutcome(createZip(directory, flag));
      expect([outcome.findings[0][0], outcome]).toEqual(['51 confirmed', await getScanOutcome(directory)]);
    },
  );

  test('entry that fails its CRC is not used', async () => {
    const createCorruptZip = (directory, bytes) => {
      const zip = readFileSync(createZip(directory, '-0'));
      zip[zip.indexOf(bytes) + 1001] ^= 1;
      return createEvidenceFile(zip);
    };
    expect(await getScanError(createCorruptZip(createDirectoryWithFiles(createKapeFiles('C')), mft))).toMatch(
      /^bad-zip: C: \$MFT .* CRC/,
    );
    expect(
      (await getScanOutcome(createCorruptZip(createDirectoryWithFiles(createKapeFiles('C')), journal))).notes.join(),
    ).toMatch(/unusable: \$J .* CRC/);
    expect(await getScanError(createCorruptZip(createDirectoryWithFiles({ disk: layout.buildImage() }), mft))).toMatch(
      /^bad-zip: disk: .* CRC/,
    );
  });

  test('is rejected if it is truncated, is nested too deep or declares an impossible size', async () => {
    let path = createZip(createDirectoryWithFiles({ $MFT: mft }));
    const zip = readFileSync(path);
    expect(await getScanError(createEvidenceFile(zip.subarray(0, -30)))).toMatch(
      /^bad-zip: the zip is damaged, truncated/,
    );
    zip.writeUInt32LE(0xfffffc00, zip.indexOf('PK\x01\x02') + 24);
    expect(await getScanError(createEvidenceFile(zip))).toMatch(/^bad-zip: .*cannot have/);
    for (let level = 2; level <= 4; level++) path = createZip(dirname(path));
    expect((await getScanOutcome(path)).names).toEqual(['volume']);
    expect(await getScanError(createZip(dirname(path)))).toMatch(/^too-large: .*levels of archives/);
  });
});

describe.skipIf(!hasNtfs3g || !hasPrograms('qemu-img', 'zip'))('a collection inside a volume', () => {
  const createLogCommand = () => ['put', '/2024-01-02T030405_CopyLog.csv', createEvidenceFile('a,b')];
  const createDriveCommands = () => [
    ['mkdir', '/C'],
    ['mkdir', '/C/$Extend'],
    ...Object.entries(createKapeFiles('/C')).map(([path, bytes]) => ['put', path, createEvidenceFile(bytes)]),
  ];

  test("is scanned in place of KAPE's VHDX, zipped or not", async () => {
    const vhdx = convertImage(
      createEvidenceFile(
        createMbrDisk([readFileSync(createNtfsVolume([...createDriveCommands(), createLogCommand()]))]),
      ),
      'kape.vhdx',
      'vhdx',
    );
    const notes = [...expected.notes, expect.stringMatching(/^skipped: this is a collection inside/)];
    expect(await getScanOutcome(vhdx)).toEqual({ ...expected, notes });
    expect(await getScanOutcome(createZip(dirname(vhdx)))).toEqual({ ...expected, notes });
  });

  test('is rejected if KAPE collected no $MFT', async () => {
    expect(await getScanError(createNtfsVolume([['mkdir', '/C'], createLogCommand()]))).toMatch(/^no-mft/);
  });

  test('does not hide a volume that has files of its own', async () => {
    const volumeCommands = [
      ['mkdir', '/Users'],
      ['put', '/Users/$MFT', createEvidenceFile(mft)],
    ];
    expect((await getScanOutcome(createNtfsVolume([...volumeCommands, ...createDriveCommands()]))).names).toEqual([
      'volume',
      'C',
    ]);
    const outcome = await getScanOutcome(createNtfsVolume(volumeCommands));
    expect(outcome.names).toEqual(['volume']);
    expect(outcome.notes.join()).toContain('there is a copied $MFT at \\Users\\$MFT');
  });
});
