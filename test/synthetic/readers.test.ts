import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createMixtureRecipe } from '../../synthetic-case/build-case.ts';
import { buildCase, createStompRecipe, DEMO_RECIPE, writeCollection, writeImage } from '../../synthetic-case/index.ts';
import { FIELDS, toIso } from '../../synthetic-case/time.ts';
import { createTempDirectory, hasPrograms } from '../support/environment.ts';

const runProgram = (program, ...args) =>
  execFileSync(program, args, { encoding: 'utf8', maxBuffer: 1 << 28, env: { ...process.env, TZ: 'UTC' } });
const extractMatches = (text, pattern) => Array.from(text.matchAll(pattern), ([, ...groups]) => groups.join(' '));
const formatSleuthKitTime = (time) => toIso(time).replace('T', ' ').replace('Z', '00');
const createRecipe = (seed, volume) => ({
  ...createMixtureRecipe(seed),
  volume: { ...createMixtureRecipe(seed).volume, ...volume },
});

function buildImageCase(recipe) {
  const syntheticCase = buildCase(recipe);
  const files = syntheticCase.volume.records.filter((file) => file?.record > 24);
  return { ...syntheticCase, files, image: writeImage(syntheticCase, join(createTempDirectory(), 'volume.raw')) };
}

function listLivePaths(files) {
  const live = files.filter(({ deleted }) => !deleted);
  return live.flatMap(({ record, links }) =>
    links.map(({ parent, name }) => ({ record, path: `${parent.path.replace(/^\\$/, '')}\\${name}` })),
  );
}

// fsntfsinfo reads large directories, and usnjls reads $J, only with 4 KiB clusters. usnjls also rejects a sparse
// prefix larger than the volume.
const COMPATIBLE_OPTIONS = { clusterSize: 4096, firstUsn: 1 << 20 };
const CASES = [
  ['the demo', DEMO_RECIPE],
  [
    'short names and a rolled journal',
    { ...createRecipe(2, { ...COMPATIBLE_OPTIONS, shortNames: true }), journalKept: 0.5 },
  ],
  ['4 KiB records', createRecipe(3, { ...COMPATIBLE_OPTIONS, recordSize: 4096 })],
  [
    'a directory index three levels deep',
    createStompRecipe(Array.from({ length: 150 }, (_, index) => `${index}`.padEnd(200, 'x'))),
  ],
];

describe.skipIf(!hasPrograms('fls', 'istat', 'icat', 'usnjls', 'fsntfsinfo'))('independent NTFS readers', () => {
  test.each([
    ...CASES,
    ...[512, 2048, 65_536].map((size) => [
      `${size}-byte clusters`,
      createRecipe(4, { clusterSize: size, recordSize: 1024 }),
    ]),
  ])('fls lists every name, and istat gives the times: %s', (_, recipe) => {
    const { image, files, truth, volume } = buildImageCase(recipe);
    const listed = extractMatches(runProgram('fls', '-r', '-p', '-u', image), /^[rd-]\/[rd] (\d+)-\S+\t([^$].*)$/gm);
    const expected = listLivePaths(files).map(({ record, path }) => `${record} ${path.slice(1).replaceAll('\\', '/')}`);
    expect(listed.sort()).toEqual(expected.sort());

    const stomps = truth.filter(({ changes }) => changes.length > 0).slice(0, 5);
    expect(stomps).not.toEqual([]);
    for (const { record, sequence, changes } of stomps) {
      const { times, links, usn, lsn } = volume.records[record];
      const text = runProgram('istat', '-z', 'UTC', image, `${record}`);
      const printedTimes = extractMatches(text, /\t(.*) \(UTC\)/g);
      expect(printedTimes.slice(0, 8)).toEqual(
        [times, links[0].duplicatedInformation.times].flatMap((timeSet) =>
          FIELDS.map((field) => formatSleuthKitTime(timeSet[field])),
        ),
      );
      expect(extractMatches(text, /Sequence(?: Number)?: (\d+)/g).slice(0, 3)).toEqual(
        [sequence, lsn, usn].map(String),
      );
      for (const { field, stored } of changes) expect(stored).toBe(toIso(times[field]));
    }
  });

  test.each(CASES)('usnjls and fsntfsinfo read the journal and the tree: %s', (_, recipe) => {
    const { image, files, volume } = buildImageCase(recipe);
    const retainedRecords = volume.journal.entries.filter(({ usn }) => usn >= volume.journal.firstUsn);
    const pattern = /^Reference Number: (.*)\n.*\n.*Number: (\d+)\nTime: (.*) \(UTC\)\n(?:.*\n){4}Name: (.*)/gm;
    expect(extractMatches(runProgram('usnjls', '-l', image), pattern)).toEqual(
      retainedRecords.map(
        ({ file, usn, time, name }) => `${file.record}-${file.sequence} ${usn} ${formatSleuthKitTime(time)} ${name}`,
      ),
    );
    expect(extractMatches(runProgram('fsntfsinfo', '-U', image), /sequence number\t+: (\d+)\n.*: 0x(\w+)/g)).toEqual(
      retainedRecords.map(({ usn, reasons }) => `${usn} ${(reasons >>> 0).toString(16).padStart(8, '0')}`),
    );
    expect(extractMatches(runProgram('fsntfsinfo', '-H', image), /^(\\[^$].*)$/gm).sort()).toEqual(
      listLivePaths(files)
        .map(({ path }) => path)
        .sort(),
    );
  });

  test('a collection holds the bytes that icat extracts from the image', () => {
    const syntheticCase = buildImageCase(DEMO_RECIPE);
    const { mft, logfile, boot, usn } = writeCollection(syntheticCase, createTempDirectory());
    for (const [path, address] of [
      [mft, '0'],
      [logfile, '2'],
      [boot, '7'],
      [usn, '24-128-2'],
    ]) {
      const bytes = execFileSync('icat', [syntheticCase.image, address], { maxBuffer: 1 << 28 });
      expect(bytes.equals(readFileSync(path)), path).toBe(true);
    }
  });
});
