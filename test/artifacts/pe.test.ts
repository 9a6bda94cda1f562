import { expect, test } from 'vitest';
import { collectLinkTimes, MAX_FLAGGED_FILE_COUNT } from '../../src/artifacts/collect.ts';
import { EMPTY_ARTIFACT_TIMESTAMPS } from '../../src/artifacts/observation.ts';
import { readLinkTime } from '../../src/artifacts/pe/link-time.ts';
import { StructWriter } from '../../synthetic-case/disk/struct.ts';
import { DAY, fromIso } from '../../synthetic-case/time.ts';
import { createFileTree, parseMutations } from './helpers.ts';

const LINKED = fromIso('2020-09-13T12:26:40.0000000Z');

function buildPe({ seconds = 1_600_000_000, debugType = 2, is64 = true } = {}) {
  const directories = 0x98 + (is64 ? 112 : 96);
  const file = new StructWriter(1024).text('MZ', 'latin1').seek(0x3c).u32(0x80).seek(0x80).u32(0x4550).u16(0).u16(1);
  file
    .u32(seconds)
    .u64(0)
    .u16(240)
    .u16(0)
    .u16(is64 ? 0x20b : 0x10b);
  file
    .seek(directories - 4)
    .u32(16)
    .seek(directories + 48)
    .u32(0x1010)
    .u32(56);
  file
    .seek(0x98 + 240 + 12)
    .u32(0x1000)
    .u32(512)
    .u32(512);
  return file.seek(512 + 16 + 28 + 12).u32(debugType).buffer;
}

function collectFromContents(contents, overrides = {}) {
  const flagged = Object.keys(contents).map((path, record) => ({ record, path, ...overrides }));
  return collectLinkTimes(EMPTY_ARTIFACT_TIMESTAMPS, [{ snapshot: null, tree: createFileTree(contents) }], flagged);
}

test('reads the link time of a PE file with any name, and hashes the file', async () => {
  const { byRecord, files } = await collectFromContents({
    '\\a.txt': buildPe(),
    '\\b.exe': Buffer.from('text'),
    '\\c.exe': Buffer.from('MZ'),
  });
  expect([...byRecord]).toMatchObject([
    [0, [{ event: 'linked', relation: 'not-before', value: LINKED, offset: 0x88 }]],
  ]);
  expect(files).toMatchObject([{ path: '\\a.txt', size: 1024, sha256: expect.stringMatching(/^[0-9a-f]{64}$/) }]);
  expect(EMPTY_ARTIFACT_TIMESTAMPS.byRecord.size).toBe(0);
});

test.each([
  ['zero', { seconds: 0 }],
  ["Delphi's constant", { seconds: 0x2a425e19 }],
  ['past 2038', { seconds: 0xc000_0000 }],
  ['a reproducible build', { debugType: 16 }],
  ['a reproducible 32-bit build', { debugType: 16, is64: false }],
])('ignores the link time of %s', (_, changes) => {
  expect(readLinkTime(buildPe(changes))).toBeUndefined();
});

test('ignores a link time after existedBy', async () => {
  expect((await collectFromContents({ '\\a.exe': buildPe() }, { existedBy: LINKED - DAY })).byRecord.size).toBe(0);
  expect((await collectFromContents({ '\\a.exe': buildPe() }, { existedBy: LINKED + DAY })).byRecord.size).toBe(1);
});

test('reads at most MAX_FLAGGED_FILE_COUNT files', async () => {
  const contents = Object.fromEntries(
    Array.from({ length: MAX_FLAGGED_FILE_COUNT + 9 }, (_, index) => [`\\${index}`, buildPe()]),
  );
  expect((await collectFromContents(contents)).files).toHaveLength(MAX_FLAGGED_FILE_COUNT);
});

test('seeded mutations give a time or undefined, and never crash', async () => {
  expect(new Set((await parseMutations(buildPe(), 1000, readLinkTime)).map(Boolean))).toEqual(new Set([true, false]));
});
