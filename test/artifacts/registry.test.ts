import { describe, expect, it } from 'vitest';
import { amcacheParser, shimCacheParser } from '../../src/artifacts/catalog.ts';
import { createFileTree, parseSample } from './helpers.ts';
import {
  buildBaseBlock,
  buildControlSet,
  buildHive,
  buildNewFormatLog,
  buildOldFormatLog,
  markDirty,
  SHIM_CACHE_BUILDERS,
  WRITTEN,
} from './hive-builder.ts';
import { buildStruct, CREATED, MODIFIED, parseTicks, u32 } from './lnk-builder.ts';

const PATH = '\\??\\C:\\Tools\\run.exe';
const buildSystemHive = (...entries) => buildHive({ ControlSet001: buildControlSet(SHIM_CACHE_BUILDERS[11](entries)) });

/** Also asserts that each value is stored at its observation's `file` and `offset`. */
async function parseShimCache(bytes, logs = {}) {
  const files = { '\\SYSTEM': bytes, ...logs };
  const result = await parseSample(shimCacheParser, bytes, '\\SYSTEM', logs);
  for (const { file, offset, value } of result.observations)
    expect(files[file].readUInt8(offset)).toBe(Number(value & 255n));
  return { ...result, values: result.observations.map(({ value }) => value) };
}

it('finds the hives where Windows keeps them', () => {
  const paths = ['\\WINDOWS\\system32\\config\\system', '\\Windows\\appcompat\\Programs\\Amcache.hve'];
  const tree = createFileTree(Object.fromEntries([...paths, `\\Windows.old${paths[0]}`].map((path) => [path, ''])));
  expect([...shimCacheParser.findFiles(tree), ...amcacheParser.findFiles(tree)].map(({ path }) => path)).toEqual(paths);
});

it.each([
  [['\\SYSTEM', '\\filesystem'], ['\\SYSTEM']],
  [['\\registry\\System'], ['\\registry\\System']],
  [['\\a\\SYSTEM', '\\b\\SYSTEM'], []],
  [['\\Users\\a\\SYSTEM'], []],
  [['\\SYSTEM', '\\WINNT\\system32\\config\\system'], ['\\WINNT\\system32\\config\\system']],
])('uses a hive outside the Windows directory only if it is unambiguous: %j', (paths, expected) => {
  const tree = createFileTree(Object.fromEntries(paths.map((path) => [path, ''])));
  expect(shimCacheParser.findFiles(tree).map(({ path }) => path)).toEqual(expected);
});

describe('the ShimCache', () => {
  it.each(Object.keys(SHIM_CACHE_BUILDERS))(
    'of Windows %s gives the modified times of local files',
    async (version) => {
      const cache = SHIM_CACHE_BUILDERS[version]([
        [PATH, MODIFIED],
        ['\\??\\UNC\\server\\share\\a.exe', MODIFIED],
        ['C:\\no-time.exe', 0n],
        ['SYSVOL\\b.exe', CREATED],
      ]);
      const set = buildControlSet(cache, version === 'XP' ? 'AppCompatibility' : 'AppCompatCache');
      const { observations, values, damage } = await parseShimCache(buildHive({ ControlSet001: set }));
      expect({ values, damage }).toEqual({ values: [MODIFIED, CREATED], damage: undefined });
      expect(observations[0]).toMatchObject({
        ...{ source: 'ShimCache', event: 'cached', field: 'modified', relation: 'was', basis: 'stored' },
        at: version === 'XP' ? WRITTEN : null,
        subject: { path: PATH, reference: null, serial: null, machine: 'DESK-1' },
      });
    },
  );

  it('is read from every control set, without duplicates', async () => {
    const buildSet = (modified) => buildControlSet(SHIM_CACHE_BUILDERS[10]([[PATH, modified]]));
    const bytes = buildHive({
      ControlSet001: buildSet(CREATED),
      ControlSet002: buildSet(CREATED),
      ControlSet003: buildSet(MODIFIED),
    });
    expect((await parseShimCache(bytes)).values).toEqual([CREATED, MODIFIED]);
  });

  it.each([3, 5])('is read when large, in a hive of format 1.%i', async (minorVersion) => {
    const entries = Array.from({ length: 1024 }, (_, index) => [PATH, MODIFIED + BigInt(index)]);
    const bytes = buildHive({ ControlSet001: buildControlSet(SHIM_CACHE_BUILDERS[11](entries)) }, minorVersion);
    expect((await parseShimCache(bytes)).values).toEqual(entries.map(([, modified]) => modified));
  });

  it('keeps the entries before damage, and reports an unknown format', async () => {
    const truncated = SHIM_CACHE_BUILDERS[11]([CREATED, MODIFIED].map((modified) => [PATH, modified])).subarray(0, -9);
    expect(await parseShimCache(buildHive({ ControlSet001: buildControlSet(truncated) }))).toMatchObject({
      values: [CREATED],
      damage: expect.stringContaining('exceeds'),
    });
    expect(
      (await parseShimCache(buildHive({ ControlSet001: buildControlSet(buildStruct(64, { 0: 56 })) }))).damage,
    ).toContain('unknown format');
  });
});

describe('the Amcache', () => {
  const parseAmcache = async (Root) => {
    const { observations } = await parseSample(amcacheParser, buildHive({ Root }));
    return observations.map(({ event, field, relation, basis, value, subject }) => [
      `${event} ${field} ${relation} ${basis}`,
      value,
      subject.reference,
    ]);
  };
  const buildInventory = (LinkDate) => ({
    InventoryApplicationFile: { a: { LowerCaseLongPath: 'c:\\a.exe', LinkDate } },
  });
  const SEEN = 'first-seen created not-after clock';
  const LINKED = 'linked created not-before content';

  it('yields a first-seen time and a link time', async () => {
    expect(await parseAmcache(buildInventory('02/03/2021 04:05:06'))).toEqual([
      [SEEN, WRITTEN, null],
      [LINKED, parseTicks('2021-02-03T04:05:06Z'), null],
    ]);
  });

  it.each(['', '01/01/1970 00:00:00', '06/19/1992 22:22:17', '05/08/2024 00:00:00', '13/40/2020 00:00:00'])(
    'drops the link date "%s"',
    async (date) => {
      expect(await parseAmcache(buildInventory(date))).toEqual([[SEEN, WRITTEN, null]]);
    },
  );

  it.each([
    ['e0000430d', { record: 0x430d, sequence: 0xe }],
    ['100000169dd', { record: 0x169dd, sequence: 0x10 }],
    ['2000010000', { record: 0x10000, sequence: 2 }],
    ['3a4f60', null],
  ])('of the old format reads the key %s', async (name, reference) => {
    const entry = { 15: 'C:\\a.exe', 12: buildStruct(8, { 0: CREATED }), f: u32(1_600_000_000) };
    expect(await parseAmcache({ File: { volume: { [name]: entry, 10000: { 15: '\\\\server\\a.exe' } } } })).toEqual([
      [SEEN, WRITTEN, reference],
      ['cached created was stored', CREATED, reference],
      [LINKED, parseTicks('2020-09-13T12:26:40Z'), reference],
    ]);
  });

  it('rejects keys that share cells', async () => {
    const entry = { LowerCaseLongPath: `c:\\${'a'.repeat(8000)}` };
    const shared = Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`k${index}`, entry]));
    await expect(parseAmcache({ InventoryApplicationFile: shared })).rejects.toThrow('the same cells');
  });
});

describe('transaction logs', () => {
  const states = [0n, 1n, 2n, 3n].map((step) => buildSystemHive([PATH, MODIFIED + step]));
  const [first, second, third, fourth] = states;
  const replayLogs = async (logs, bytes = markDirty(first)) => {
    const logFiles = Object.fromEntries(Object.entries(logs).map(([suffix, log]) => [`\\SYSTEM.${suffix}`, log]));
    const { values, damage } = await parseShimCache(bytes, logFiles);
    return [Number(values[0] - MODIFIED), damage];
  };
  const corruptByte = (bytes, at) => Buffer.from(bytes).fill(0x55, at, at + 1);

  it('are replayed in sequence order', async () => {
    expect(
      await replayLogs({ LOG1: buildNewFormatLog(7, third, fourth), log2: buildNewFormatLog(5, first, second, third) }),
    ).toEqual([3, undefined]);
  });

  it('of the old format are replayed only if their write time matches', async () => {
    expect(await replayLogs({ LOG: buildOldFormatLog(first, second) })).toEqual([1, undefined]);
    const stale = buildOldFormatLog(first, second);
    stale.set(buildBaseBlock(stale, { 12: WRITTEN - 1n }));
    expect(await replayLogs({ LOG1: stale })).toEqual([0, expect.stringContaining('latest changes are missing')]);
  });

  it('are ignored if the hive is clean or already contains them', async () => {
    expect(await replayLogs({ LOG1: buildNewFormatLog(5, first, second) }, first)).toEqual([0, undefined]);
    expect(
      await replayLogs({ LOG1: buildNewFormatLog(5, first, second), LOG2: buildNewFormatLog(4, third, fourth) }),
    ).toEqual([1, undefined]);
  });

  it('stop at a stale entry, a sequence gap or a hash mismatch', async () => {
    const stale = Buffer.concat([
      buildNewFormatLog(5, first, second),
      buildNewFormatLog(2, third, fourth).subarray(512),
    ]);
    expect(await replayLogs({ LOG1: stale })).toEqual([1, undefined]);
    expect(
      await replayLogs({ LOG1: buildNewFormatLog(5, first, second), LOG2: buildNewFormatLog(7, third, fourth) }),
    ).toEqual([1, expect.stringContaining('has sequence number 7; expected 6')]);
    const log = buildNewFormatLog(5, first, second, third);
    expect(await replayLogs({ LOG1: corruptByte(log, log.length - 1) })).toEqual([
      1,
      'entry 6 of \\SYSTEM.LOG1 is damaged: Marvin32 hash mismatch',
    ]);
  });

  it('replace a damaged base block', async () => {
    expect(await replayLogs({ LOG1: buildNewFormatLog(5, first, second) }, corruptByte(first, 36))).toEqual([
      1,
      undefined,
    ]);
    await expect(replayLogs({}, corruptByte(first, 36))).rejects.toThrow('base block is damaged');
  });

  it('can make a hive grow', async () => {
    const empty = markDirty(first).subarray(0, 4096);
    expect(await replayLogs({ LOG1: buildNewFormatLog(5, empty, second) }, empty)).toEqual([1, undefined]);
  });
});
