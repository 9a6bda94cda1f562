import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { prefetchParser } from '../../src/artifacts/catalog.ts';
import { decodePrefetch, findExecutable, hashExecutablePath } from '../../src/artifacts/prefetch/prefetch.ts';
import { decompressXpressHuffman } from '../../src/artifacts/prefetch/xpress-huffman.ts';
import { DAY, fromIso, toIso } from '../../synthetic-case/time.ts';
import { getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import { createFileTree, listFiles, parseMutations, parseSample } from './helpers.ts';
import { buildPrefetch, compressPrefetch } from './prefetch-builder.ts';

const NOON = fromIso('2024-05-06T12:00:00.1234567Z');
const listSamples = () => Object.values(listFiles(getCorpusPath('witnesses'))).filter((path) => path.endsWith('.pf'));
const sample = buildPrefetch('A.EXE', [NOON - DAY, NOON], [['\\A.DLL', 200], ['\\B.DLL'], ['\\A.EXE', 201]]);
const parsePrefetch = (content) => parseSample(prefetchParser, content);

test.skipIf(!hasCorpus || !hasPrograms('sccainfo'))('every real file matches sccainfo', () => {
  let comparedCount = 0;
  for (const path of listSamples()) {
    const { version, name, hash, runs, files } = decodePrefetch(readFileSync(path));
    const { stdout, status } = spawnSync('sccainfo', [path], { encoding: 'utf8' });
    // This libscca is older than version 31.
    if (version === 31 && status !== 0) continue;
    const getValues = (label) =>
      [...stdout.matchAll(new RegExp(`\\t${label}[^\\t]*\\t+: (.*)`, 'g'))].map((match) => match[1]);
    const toIsoText = (text) =>
      `${new Date(`${text.slice(0, 21)} UTC`).toISOString().slice(0, 19)}${text.slice(21, 29)}Z`;
    const getSerial = (file) =>
      Number(
        getValues('Serial number')[getValues('Device path').findIndex((device) => file.startsWith(`${device}\\`))],
      );
    expect(
      [
        version,
        name,
        hash,
        runs.map(({ time }) => toIso(time)),
        files.map(({ subject }) => [subject.path, subject.serial ?? Number.NaN]),
      ],
      path,
    ).toEqual([
      Number(getValues('Format version')[0]),
      getValues('Executable filename')[0],
      Number(getValues('Prefetch hash')[0]),
      getValues('Last run time')
        .filter((text) => text.endsWith('UTC'))
        .map(toIsoText),
      getValues('Filename:').map((file) => [file, getSerial(file)]),
    ]);
    comparedCount++;
  }
  expect(comparedCount).toBe(listSamples().length - 1);
});

test.skipIf(!hasCorpus)('finds the executable of every real file, by hash if the name is ambiguous', () => {
  const prefetchFiles = listSamples().map((path) => decodePrefetch(readFileSync(path)));
  expect(prefetchFiles.filter((prefetch) => !findExecutable(prefetch)).map(({ name }) => name)).toEqual([
    expect.stringMatching(/^Op-/),
  ]);
  const hashed = prefetchFiles.filter(
    (prefetch) =>
      prefetch.version < 30 &&
      hashExecutablePath(findExecutable(prefetch).subject.path, prefetch.version) === prefetch.hash,
  );
  expect(new Set(hashed.map(({ version }) => version))).toEqual(new Set([17, 23, 26]));
});

test('only the latest run has the reference, and loaded files require one', async () => {
  for (const bytes of [sample, compressPrefetch(sample)]) {
    expect((await parsePrefetch(bytes)).observations).toMatchObject([
      { event: 'ran', relation: 'not-after', value: NOON, subject: { reference: { record: 201 }, serial: 0x1234 } },
      { event: 'ran', value: NOON - DAY, subject: { reference: null } },
      { event: 'loaded', value: NOON, subject: { reference: { record: 200 } } },
    ]);
  }
});

test.each([
  [17, null],
  [23, { record: 201, sequence: 1 }],
  [26, { record: 201, sequence: 1 }],
  [30, { record: 201, sequence: 1 }],
  [31, { record: 201, sequence: 1 }],
])('parses a generated file of version %i', async (version, reference) => {
  const bytes = buildPrefetch('A.EXE', [NOON], [['\\B.DLL'], ['\\A.EXE', 201]], 7, version);
  const { observations } = await parsePrefetch(bytes);
  expect(observations).toMatchObject([
    { event: 'ran', value: NOON, subject: { path: expect.stringMatching(/\\A\.EXE$/), serial: 7, reference } },
  ]);
  expect(bytes.readBigUInt64LE(observations[0].offset)).toBe(NOON);
});

test('decompresses an overlapping LZ77 match', () => {
  // All 512 symbols have 9-bit codes, so each code equals its symbol.
  const encodeSymbol = (symbol) => symbol.toString(2).padStart(9, '0');
  // Symbol 256 + 16 * distanceBits + (length - 3), then one distance bit: length 7, distance 2.
  const bits = `${[0x61, 0x62, 256 + 16 + 4].map(encodeSymbol).join('')}0`.padEnd(64, '0');
  const words = Uint16Array.from(bits.match(/.{16}/g), (word) => Number.parseInt(word, 2));
  const input = Buffer.concat([Buffer.alloc(256, 0x99), Buffer.from(words.buffer)]);
  expect(decompressXpressHuffman(input, 9).toString()).toBe('ababababa');
  expect(() => decompressXpressHuffman(input, 8)).toThrow('match of distance 2 at output offset 2 is out of bounds');
});

test('yields no run if the executable is ambiguous', async () => {
  expect((await parsePrefetch(buildPrefetch('A.EXE', [NOON], [['\\X\\A.EXE'], ['\\Y\\A.EXE']]))).observations).toEqual(
    [],
  );
});

test('ignores colour profiles and Windows.old', () => {
  const paths = ['\\Java\\sRGB.pf', '\\Windows.old\\Windows\\Prefetch\\A.EXE-00000001.pf', '\\WINNT\\prefetch\\a.PF'];
  const found = prefetchParser.findFiles(createFileTree(Object.fromEntries(paths.map((path) => [path, sample]))));
  expect(found.map(({ path }) => path)).toEqual([paths[2]]);
});

test('rejects invalid files with the cause', async () => {
  await expect(parsePrefetch(Buffer.alloc(300))).rejects.toThrow('not a Prefetch file');
  await expect(parsePrefetch(sample.subarray(0, 400))).rejects.toThrow('but its size is 400');
  await expect(parsePrefetch(compressPrefetch(sample).subarray(0, 400))).rejects.toThrow('damaged');
  await expect(parsePrefetch(Buffer.from('MAM\x04\xff\xff\xff\x7f', 'latin1'))).rejects.toThrow(
    'the limit is 16777216',
  );
  expect(() => decompressXpressHuffman(Buffer.alloc(300, 0x11), 10)).toThrow('table entries; expected 32768');
});

describe('seeded mutations', () => {
  const createCorpusReader = (path) => () => readFileSync(getCorpusPath('witnesses/prefetch', path));
  const SEEDS = {
    generated: () => sample,
    'generated, compressed': () => compressPrefetch(sample),
    'real XP': createCorpusReader('XPPro/CMD.EXE-087B4001.pf'),
    'real, compressed': createCorpusReader('Win10/CMD.EXE-D269B812.pf'),
  };
  for (const [name, createFile] of Object.entries(SEEDS)) {
    test.skipIf(name.startsWith('real') && !hasCorpus)(
      `${name}: is parsed or rejected, and never crashes`,
      async () => {
        const original = createFile();
        const results = await parseMutations(original, 300, parsePrefetch, [
          [0, 300],
          [0, original.length],
        ]);
        expect(new Set(results.map(Boolean))).toEqual(new Set([true, false]));
      },
    );
  }
});
