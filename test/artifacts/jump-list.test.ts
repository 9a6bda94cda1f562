import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { jumpListParser } from '../../src/artifacts/catalog.ts';
import { openCompoundFile } from '../../src/artifacts/jump-list/compound-file.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import { listFiles, parseSample } from './helpers.ts';
import {
  buildAutomaticDestinations,
  buildCustomDestinations,
  buildLnk,
  CREATED,
  MODIFIED,
  parseTicks,
} from './lnk-builder.ts';
import { getExpectedObservations, pickComparedFields, runLnkinfo } from './lnkinfo.ts';

const USED = parseTicks('2024-06-01T08:00:00.0000001Z');
const AUTOMATIC = '\\a.automaticDestinations-ms';
const CUSTOM = '\\a.CUSTOMDESTINATIONS-MS';
const buildPaddedLnk = (size) => Buffer.concat([buildLnk(), Buffer.alloc(size)]);

/** Also asserts that each value is stored at its observation's `offset`. */
async function parseJumpList(bytes, path) {
  const result = await parseSample(jumpListParser, bytes, path);
  for (const { offset, value } of result.observations) expect(bytes.readBigUInt64LE(offset)).toBe(value);
  return result;
}

describe('a Jump List', () => {
  it.each([1, 3, 4, 6])('of version %i dates only the entries that were used once', async (version) => {
    const entries = [
      { link: buildLnk(), used: USED, properties: 40 },
      { link: buildPaddedLnk(5000), used: USED + 5n, uses: 2 },
      { link: buildLnk({ isLocal: false }), used: USED + 9n },
    ];
    const { observations, period, damage } = await parseJumpList(
      buildAutomaticDestinations(entries, version),
      AUTOMATIC,
    );
    expect(observations.map(({ value, at }) => [value, at])).toEqual([
      [CREATED, USED],
      [MODIFIED, USED],
      [CREATED, null],
      [MODIFIED, null],
    ]);
    expect({ period, damage }).toEqual({ period: { from: USED, to: USED + 9n }, damage: undefined });
  });

  it('is parsed when its FAT needs a DIFAT sector', async () => {
    const bytes = buildAutomaticDestinations(
      [buildPaddedLnk(8 << 20), buildPaddedLnk(5000)].map((link) => ({ link, used: USED })),
    );
    expect(bytes.readUInt32LE(72)).toBeGreaterThan(0);
    expect((await parseJumpList(bytes, AUTOMATIC)).observations).toHaveLength(4);
  });

  it('keeps the other entries when some are damaged', async () => {
    const links = [buildLnk().subarray(0, 90), null, buildLnk()];
    const { observations, damage } = await parseJumpList(
      buildAutomaticDestinations(links.map((link) => ({ link, used: USED }))),
      AUTOMATIC,
    );
    expect(observations).toHaveLength(2);
    expect(damage).toBe('DestList entry a has no LNK stream (and 1 more)');
  });

  it('is rejected if a sector chain is cyclic', async () => {
    const bytes = buildAutomaticDestinations([{ link: buildLnk(), used: USED }]);
    const [directory, table] = [bytes.readUInt32LE(48), bytes.readUInt32LE(76)];
    bytes.writeUInt32LE(directory, 512 * (table + 1) + 4 * directory);
    await expect(parseJumpList(bytes, AUTOMATIC)).rejects.toThrow('is used twice');
  });

  it('in the custom format yields its LNKs, and reports truncation', async () => {
    const bytes = buildCustomDestinations([buildLnk(), buildLnk()]);
    expect(await parseJumpList(bytes, CUSTOM)).toMatchObject({ observations: { length: 4 }, damage: undefined });
    const truncated = await parseJumpList(bytes.subarray(0, -300), CUSTOM);
    expect(truncated).toMatchObject({ observations: { length: 2 }, damage: expect.stringContaining('truncated') });
  });
});

describe.skipIf(!hasCorpus || !hasPrograms('lnkinfo', 'olecfexport'))('real Jump Lists', { timeout: 120_000 }, () => {
  const listSamples = (suffix) =>
    Object.values(listFiles(getCorpusPath('witnesses'))).filter((path) => path.endsWith(suffix));

  it('match olecfexport and lnkinfo', async () => {
    let datedCount = 0;
    for (const path of listSamples('.automaticDestinations-ms')) {
      const target = join(createTempDirectory(), 'list');
      execFileSync('olecfexport', ['-t', target, path]);
      const getExportedPath = (name) => join(`${target}.export`, name, 'StreamData.bin');
      const bytes = readFileSync(path);
      const streams = openCompoundFile(bytes);
      expect([...streams.keys()].sort()).toEqual(readdirSync(`${target}.export`).sort());
      const index = streams.get('DestList')().bytes;
      if (index.length > 0) expect(index).toEqual(readFileSync(getExportedPath('DestList')));

      const names = [...streams.keys()].filter((name) => /^[0-9a-f]+$/.test(name));
      const links = runLnkinfo(names.map(getExportedPath));
      const { observations, damage } = await parseJumpList(bytes, AUTOMATIC);
      expect(damage, path).toBeUndefined();
      expect(observations.map(pickComparedFields), path).toEqual(links.flatMap(getExpectedObservations));

      // libyal has no DestList parser. An entry's time is 12 bytes after its entry number.
      const numbers = links.flatMap((link, at) =>
        getExpectedObservations(link).map(() => Number.parseInt(names[at], 16)),
      );
      for (const [position, { at, value }] of observations.entries()) {
        if (at === null) continue;
        const isMatchingEntry = (_, byte) =>
          byte + 20 <= index.length &&
          index.readUInt32LE(byte) === numbers[position] &&
          index.readBigUInt64LE(byte + 12) === at;
        expect(index.some(isMatchingEntry) && at >= value, path).toBe(true);
        datedCount++;
      }
    }
    expect(datedCount).toBeGreaterThan(40);
  });

  it('in the custom format match lnkinfo', async () => {
    const linkClass = buildLnk().toString('latin1', 4, 20);
    let count = 0;
    for (const path of listSamples('.customDestinations-ms')) {
      const bytes = readFileSync(path);
      const directory = createTempDirectory();
      const objects = bytes.toString('latin1').split(`${linkClass}L\0\0\0`).slice(1);
      for (const [index, object] of objects.entries())
        writeFileSync(join(directory, `${index}`), `L\0\0\0${object}`, 'latin1');
      const { observations, damage } = await parseJumpList(bytes, CUSTOM);
      expect(damage, path).toBeUndefined();
      expect(observations.map(pickComparedFields), path).toEqual(
        runLnkinfo(objects.map((_, index) => join(directory, `${index}`))).flatMap(getExpectedObservations),
      );
      count += observations.length;
    }
    expect(count).toBeGreaterThan(40);
  });

  it("do not date the first access's timestamps with a later access", async () => {
    const path = getCorpusPath('witnesses/hosts/szechuan-dc01/jumplists/9b9cdc69c1c24e2b.automaticDestinations-ms');
    const { observations } = await parseSample(jumpListParser, path, AUTOMATIC);
    const modified = (name) =>
      observations.find(({ field, subject }) => field === 'modified' && subject.path.endsWith(name));
    // The file's separate LNK shows a write at 22:30:24, five hours before the entry's last access.
    expect(modified('NoJerry.txt')).toMatchObject({ value: parseTicks('2020-09-18T22:29:47.7869929Z'), at: null });
    expect(modified('Beth_Secret.txt').at).toBe(parseTicks('2020-09-19T03:35:07.8292776Z'));
  });
});
