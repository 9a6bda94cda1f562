import { appendFileSync, closeSync, openSync, readFileSync, symlinkSync, writeFileSync, writeSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { getScanExitStatus } from '../../src/cli/exit-status.ts';
import { piecesAmong } from '../../src/index.ts';
import { buildCase, createMixtureRecipe, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { scanRows } from '../support/cli.ts';
import { getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import {
  acquireEwf,
  createDirectoryWithFiles,
  createEvidenceFile,
  createZip,
  examineEvidence,
  getScanError,
  getScanOutcome,
  runProgram,
} from './helpers.ts';

const { layout } = buildCase(DEMO_RECIPE);
const otherLayout = buildCase(createMixtureRecipe(1)).layout;
const { mft, journal, logFile } = layout;
const baseFiles = { 'C/$MFT': mft, 'C/$Extend/$J': journal, 'C/$LogFile': logFile };
const expected = await getScanOutcome(createDirectoryWithFiles(baseFiles));
const removeSkippedNotes = (outcome) => ({
  ...outcome,
  notes: outcome.notes.filter((note) => !note.startsWith('skipped')),
});
const zeroTail = (bytes, start) => Buffer.from(bytes).fill(0, start);
const appendBytes = (bytes, suffix) => Buffer.concat([bytes, suffix]);
const SEVEN_ZIP_SIGNATURE = Buffer.from('377abcaf271c', 'hex');

describe('export leftovers', () => {
  test.each([
    ['a copy of the $MFT', { 'C/$MFT.copy0': mft }],
    [
      'incomplete copies of the $MFT',
      { 'C/$MFT.copy0': zeroTail(mft, 64 << 10), 'C/$MFT.copy1': mft.subarray(0, 32 << 10) },
    ],
    ['a stub for the $MFT', { 'C/$MFT': '', 'C/$MFT.copy0': mft }],
    ['copies of the journals', { 'C/$Extend/$J.copy0': journal, 'C/$LogFile (1)': logFile, 'backup/$J': journal }],
    [
      'a stub for $J',
      { 'C/$Extend/$J': '', 'C/$Extend/$UsnJrnl': Buffer.alloc(32, 1), 'C/$Extend/$UsnJrnl_$J': journal },
    ],
    ['a short copy of $J', { 'C/$Extend/$J': journal.subarray(0, 4096), 'C/$Extend/$J.copy0': journal }],
    [
      'slack files',
      { 'C/$Extend/$J.FileSlack': otherLayout.journal.subarray(0, 4096), 'C/$MFT-slack': otherLayout.mft },
    ],
    ['slack after the $MFT', { 'C/$MFT': appendBytes(mft, Buffer.alloc(512)) }],
    [
      'old data after each',
      { 'C/$MFT': appendBytes(mft, Buffer.alloc(8192, 7)), 'C/$LogFile': appendBytes(logFile, Buffer.alloc(5000, 7)) },
    ],
    ['a 7z of samples, and a damaged document', { 'samples.7z': SEVEN_ZIP_SIGNATURE, 'notes.docx': 'PK\x03\x04' }],
  ])('do not change the outcome: %s', async (_, files) => {
    expect(removeSkippedNotes(await getScanOutcome(createDirectoryWithFiles({ ...baseFiles, ...files })))).toEqual(
      expected,
    );
  });

  test('hide no record: those past the declared size are counted', async () => {
    const underdeclared = Buffer.from(mft);
    const sizes = Buffer.alloc(16);
    for (const offset of [0, 8]) sizes.writeUInt32LE(mft.length, offset);
    const offset = underdeclared.lastIndexOf(sizes, 1024);
    for (const field of [offset, offset + 8]) underdeclared.writeUInt32LE(32 << 10, field);
    expect((await getScanOutcome(createEvidenceFile(underdeclared))).notes.join()).toMatch(
      /lost: \d+ records are past the 32768 bytes/,
    );
    expect((await getScanOutcome(createEvidenceFile(appendBytes(mft, otherLayout.mft)))).notes.join()).toMatch(
      /skipped: \d+ records are past/,
    );
  });

  test('are hashed to the size that an earlier scan signed', async () => {
    const slack = appendBytes(mft, Buffer.alloc(4096));
    const signedArtifacts = [{ name: '$MFT', size: slack.length, from: 0, sha256: '' }];
    const [{ artifacts, records }] = (await examineEvidence(createEvidenceFile(slack), { signedArtifacts })).open
      .volumes;
    expect([artifacts[0].size, records]).toEqual([slack.length, slack.length / 1024]);
  });
});

describe('journals are paired with the $MFT that they agree with', async () => {
  const expectedHashes = [
    expected.hashes[0],
    (await getScanOutcome(createDirectoryWithFiles({ $MFT: otherLayout.mft, $J: otherLayout.journal }))).hashes[0],
  ];

  test.each([
    ['in one directory', { 1: mft, 2: otherLayout.mft, 3: otherLayout.journal, 4: journal, 5: logFile }],
    [
      'when they were swapped',
      { ...baseFiles, 'C/$Extend/$J': otherLayout.journal, 'D/$MFT': otherLayout.mft, 'D/$J': journal },
    ],
    [
      'from another directory',
      { 'C/$MFT': mft, 'D/$MFT': otherLayout.mft, 'x/$J': otherLayout.journal, 'y/$J': journal, 'y/$LogFile': logFile },
    ],
  ])('%s', async (_, files) => {
    expect(await getScanOutcome(createDirectoryWithFiles(files))).toMatchObject({
      hashes: expectedHashes,
      refused: [],
    });
  });
});

describe.skipIf(!hasPrograms('zip'))('a file that cannot be opened', () => {
  const createWithDanglingLinks = (...names) => {
    const directory = createDirectoryWithFiles(baseFiles);
    for (const name of names) symlinkSync('nowhere', join(directory, name));
    return directory;
  };

  test('is only noted when the scan does not need it', async () => {
    const outcome = await getScanOutcome(createWithDanglingLinks('C/Documents and Settings', 'C/vm.vhdx', 'latest'));
    expect([removeSkippedNotes(outcome), outcome.notes.length - expected.notes.length]).toEqual([expected, 3]);
    const zip = createZip(createDirectoryWithFiles(baseFiles));
    const samples = createDirectoryWithFiles({ 'sample.bin': 'x', d41d8cd9: 'x' });
    runProgram('zip', ['-qr', '-P', 'infected', zip, '.'], { cwd: samples });
    expect(removeSkippedNotes(await getScanOutcome(zip))).toEqual(expected);
    const withSamples = createDirectoryWithFiles({
      ...baseFiles,
      'samples.zip': readFileSync(createZip(samples, '-P', 'infected')),
    });
    expect(removeSkippedNotes(await getScanOutcome(withSamples))).toEqual(expected);
  });

  test('is a read error if it may be a volume or a host', async () => {
    expect((await getScanOutcome(createWithDanglingLinks('D.zip', 'disk.E01'))).refused).toEqual([
      'D.zip: cannot-read',
      'disk.E01: cannot-read',
    ]);
    const locked = readFileSync(createZip(createDirectoryWithFiles({ 'data.zip': 'x' }), '-P', 'x'));
    const hosts = createDirectoryWithFiles({ 'ws01/C/$MFT': mft, 'ws02.zip': locked, 'ws03.7z': SEVEN_ZIP_SIGNATURE });
    symlinkSync('nowhere', join(hosts, 'ws04'));
    expect((await getScanOutcome(hosts)).refused).toEqual([
      'data.zip: encrypted',
      'ws03.7z: unsupported-archive',
      'ws04: cannot-read',
    ]);
    expect(await getScanError(createZip(createDirectoryWithFiles({ 'renamed.txt': mft }), '-P', 'x'))).toMatch(
      /^encrypted/,
    );
  });
});

test.skipIf(!hasPrograms('zip'))(
  'a sparse $J has the same hash in a directory and a zip, and honours a signed offset',
  async () => {
    const HOLE_BYTES = 2 ** 28 + 4096;
    const sparseLayout = buildCase({ ...DEMO_RECIPE, volume: { firstUsn: HOLE_BYTES } }).layout;
    const directory = createDirectoryWithFiles({ 'C/$MFT': sparseLayout.mft });
    const file = openSync(join(directory, 'C/$J'), 'w');
    writeSync(file, sparseLayout.journal, 0, sparseLayout.journal.length, HOLE_BYTES);
    closeSync(file);
    const getJournalDigest = async (path, options = {}) =>
      (await examineEvidence(path, options)).open.volumes[0].artifacts[1];
    const directoryDigest = await getJournalDigest(directory);
    expect([directoryDigest.from, await getJournalDigest(createZip(directory, '-1'))]).toEqual([
      HOLE_BYTES,
      directoryDigest,
    ]);
    const getHashStart = async (from) =>
      (await getJournalDigest(directory, { signedArtifacts: [{ ...directoryDigest, from }] })).from;
    // A signed offset never skips a record.
    expect([await getHashStart(HOLE_BYTES - 8192), await getHashStart(HOLE_BYTES + 4096)]).toEqual([
      HOLE_BYTES - 8192,
      HOLE_BYTES,
    ]);
  },
);

describe('an $MFT whose end was never copied', () => {
  const hasLostNote = async (files) =>
    (await getScanOutcome(createDirectoryWithFiles(files))).notes.some((note) => note.startsWith('lost'));

  test('is detected through either journal', async () => {
    const incompleteMft = zeroTail(mft, 100 << 10);
    expect(await hasLostNote(baseFiles)).toBe(false);
    expect([
      await hasLostNote({ $MFT: incompleteMft, $J: journal }),
      await hasLostNote({ $MFT: incompleteMft, $LogFile: logFile }),
    ]).toEqual([true, true]);
  });

  test.skipIf(!hasCorpus).each([
    ['kape-stomp/collection/D', 44],
    ['win7-benign', 2048],
    ['xp-intrusion', 52_000],
  ])('is detected from the $MFT alone: %s', async (dataset, records) => {
    const path = createEvidenceFile(zeroTail(readFileSync(getCorpusPath(dataset, '$MFT')), records << 10));
    const { open } = await examineEvidence(path);
    expect(open.volumes[0].notes).toContainEqual(expect.objectContaining({ kind: 'lost', source: '$MFT' }));
    expect(getScanExitStatus(open, 0)).toBe(1);
  });

  test.skipIf(!hasCorpus)('is reported by the command line, with exit status 1', () => {
    const { status, stderr } = scanRows(
      createEvidenceFile(zeroTail(readFileSync(getCorpusPath('kape-stomp/collection/D/$MFT')), 44 << 10)),
    );
    expect([status, stderr]).toEqual([1, expect.stringContaining('$MFT has lost records')]);
  });
});

test.each([
  ['grows', (path) => appendFileSync(path, 'x')],
  ['is rewritten', (path) => writeFileSync(path, journal, { flag: 'r+' })],
])('evidence that %s while it is read is noted, and counts as live', async (_, change) => {
  const directory = createDirectoryWithFiles(baseFiles);
  await new Promise((resolve) => setTimeout(resolve, 20));
  const onProgress = (step) => step === '$LogFile' && change(join(directory, 'C/$Extend/$J'));
  const [{ volume }] = (await examineEvidence(directory, { onProgress })).volumes;
  expect(volume.live).toBe(true);
  expect(volume.diagnostics).toContainEqual({
    kind: 'changed',
    source: 'evidence',
    text: expect.stringMatching(/^\$J changed/),
  });
});

describe.skipIf(!hasPrograms('zip', 'ewfacquire'))('the evidence items in a directory', () => {
  const listItems = async (files) => {
    const directory = createDirectoryWithFiles(files);
    return (await piecesAmong([directory])).map((path) => relative(directory, path));
  };

  test('are its archives, images and collections', async () => {
    const first = acquireEwf(createEvidenceFile(layout.buildImage()), '-S', '1MiB', '-c', 'none');
    const segments = ['E01', 'E02'].map((extension) => first.replace(/E01$/, extension));
    const zip = readFileSync(createZip(createDirectoryWithFiles(baseFiles)));
    const outcome = await listItems({
      ...Object.fromEntries(segments.map((path) => [basename(path), readFileSync(path)])),
      'a.zip': zip,
      'notes.txt': 'x',
      'site/b.zip': zip,
      'site/c.zip': zip,
      'ws01/C/$MFT': mft,
      'ws02/mft/$MFT': mft,
      'ws02/usn/$J': journal,
      'ws03/triage.zip': zip,
    });
    expect(outcome).toEqual(['a.zip', 'disk.E01', 'site/b.zip', 'site/c.zip', 'ws01', 'ws02', 'ws03']);
  });

  test.each([
    [{ ...baseFiles, 'D/$MFT': otherLayout.mft }],
    [{ $MFT: mft, 'more/$MFT': otherLayout.mft }],
    [{ 'one/$MFT': mft, 'two/$MFT': otherLayout.mft, 'journals/$J': journal }],
    [{ 'only/disk.raw': layout.buildImage() }],
  ])('are the directory itself if it is one collection (%#)', async (files) => {
    expect(await listItems(files)).toEqual(['']);
  });
});
