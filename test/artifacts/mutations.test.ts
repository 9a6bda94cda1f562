import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { amcacheParser, jumpListParser, lnkParser, shimCacheParser } from '../../src/artifacts/catalog.ts';
import { UnstompError } from '../../src/core/errors.ts';
import { Random } from '../../synthetic-case/random.ts';
import { mutateBytes } from '../fuzz/mutate.ts';
import { getCorpusPath, hasCorpus } from '../support/environment.ts';
import { parseSample } from './helpers.ts';
import {
  buildBaseBlock,
  buildControlSet,
  buildHive,
  buildNewFormatLog,
  buildOldFormatLog,
  markDirty,
  SHIM_CACHE_BUILDERS,
  updateEntryHashes,
} from './hive-builder.ts';
import {
  buildAutomaticDestinations,
  buildCustomDestinations,
  buildLnk,
  buildStruct,
  CREATED,
  MODIFIED,
  u32,
} from './lnk-builder.ts';

const ROUND_COUNT = process.env.UNSTOMP_THOROUGH ? 4000 : 400;

/** Recomputes checksums, which would otherwise reject most mutations. */
function updateChecksums(bytes) {
  if (bytes.length >= 512 && bytes.toString('latin1', 0, 4) === 'regf') bytes.set(buildBaseBlock(bytes));
  if (bytes.length >= 1024 && bytes.length % 512 === 0 && bytes.toString('latin1', 512, 516) === 'HvLE')
    updateEntryHashes(bytes.subarray(512));
  return bytes;
}

/** Mutates one of `files` per round. The first file is parsed, and the others are its companions. */
async function fuzzParser(parser, files: Record<string, Buffer>, roundCount = ROUND_COUNT) {
  const random = new Random(14);
  const paths = Object.keys(files);
  const outcomes = { parsedCount: 0, damagedCount: 0 };
  for (let round = 0; round < roundCount; round++) {
    const path = random.pick(paths);
    const copy = Buffer.from(files[path]);
    const changed = {
      ...files,
      [path]: updateChecksums(copy.subarray(0, mutateBytes(copy, [[0, copy.length]], random))),
    };
    const result = await parseSample(parser, changed[paths[0]], paths[0], changed).catch((error) => {
      if (error instanceof UnstompError) return { observations: [], damage: error.message };
      throw new Error(`round ${round}`, { cause: error });
    });
    const mislocated = result.observations.filter(
      ({ event, file, offset, value }) =>
        value <= 0n || (event !== 'linked' && changed[file][offset] !== Number(value & 255n)),
    );
    expect(mislocated, `round ${round}`).toEqual([]);
    if (result.observations.length > 0) outcomes.parsedCount++;
    if (result.damage) outcomes.damagedCount++;
  }
  expect(Math.min(outcomes.parsedCount, outcomes.damagedCount)).toBeGreaterThan(0);
}

describe('mutated files give observations with correct offsets, or an UnstompError', { timeout: 600_000 }, () => {
  const links = [buildLnk(), buildLnk({ isUnicode: true, item: { isWrapped: true } })];
  const entries = [...links, Buffer.concat([links[0], Buffer.alloc(4096)])].map((link) => ({ link, used: MODIFIED }));
  const buildSystemHive = (version, modified = MODIFIED, count = 3) =>
    buildHive({
      ControlSet001: buildControlSet(
        SHIM_CACHE_BUILDERS[version](Array.from({ length: count }, (_, index) => [`C:\\${index}.exe`, modified])),
      ),
    });
  const [before, after] = [buildSystemHive(11), buildSystemHive(11, CREATED)];
  const Root = {
    File: { volume: { '100001a': { 15: 'c:\\a.exe', 12: buildStruct(8, { 0: CREATED }), f: u32(1_600_000_000) } } },
    InventoryApplicationFile: Object.fromEntries(
      [...'abc'].map((name) => [name, { LowerCaseLongPath: `c:\\${name}.exe`, LinkDate: '02/03/2021 04:05:06' }]),
    ),
  };

  it.each([
    ...links.map((link, index) => [`LNK ${index}`, lnkParser, { '\\a.lnk': link }]),
    ...[1, 4].map((version) => [
      `Jump List ${version}`,
      jumpListParser,
      { '\\a.automaticDestinations-ms': buildAutomaticDestinations(entries, version) },
    ]),
    ['custom Jump List', jumpListParser, { '\\a.customDestinations-ms': buildCustomDestinations(links) }],
    ...Object.keys(SHIM_CACHE_BUILDERS).map((version) => [
      `ShimCache ${version}`,
      shimCacheParser,
      { '\\h': buildSystemHive(version) },
    ]),
    ['segmented value', shimCacheParser, { '\\h': buildSystemHive(11, MODIFIED, 340) }],
    ['old log', shimCacheParser, { '\\h': markDirty(before), '\\h.LOG': buildOldFormatLog(before, after) }],
    ['new log', shimCacheParser, { '\\h': markDirty(before), '\\h.LOG1': buildNewFormatLog(5, before, after) }],
    ['Amcache', amcacheParser, { '\\h': buildHive({ Root }) }],
  ])('%s', (_, parser, files) => fuzzParser(parser, files));

  it.skipIf(!hasCorpus).each([
    ['lnk/Beth_Secret.lnk', lnkParser],
    ['jumplists/9b9cdc69c1c24e2b.automaticDestinations-ms', jumpListParser],
    ['jumplists/28c8b86deab549a1.customDestinations-ms', jumpListParser],
    ['amcache/Amcache.hve', amcacheParser],
  ])('the real %s', (name, parser) =>
    fuzzParser(
      parser,
      { [`\\${name}`]: readFileSync(getCorpusPath('witnesses/hosts/szechuan-dc01', name)) },
      ROUND_COUNT / 4,
    ),
  );
});
