import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { amcacheParser, shimCacheParser } from '../../src/artifacts/catalog.ts';
import { HashingReader } from '../../src/artifacts/hashing-reader.ts';
import { Hive } from '../../src/artifacts/registry/hive.ts';
import { recoverHive } from '../../src/artifacts/registry/recover.ts';
import { DamageCollector } from '../../src/artifacts/structure.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import { createFileTree, listFiles, parseSample } from './helpers.ts';
import { buildBaseBlock, buildControlSet, buildHive } from './hive-builder.ts';
import { buildStruct, parseTicks } from './lnk-builder.ts';

/** Debian's own Python, which has its packages. */
const PYTHON = '/usr/bin/python3';
const hasLibregf = hasPrograms('regfexport') && spawnSync(PYTHON, ['-c', 'import pyregf']).status === 0;

/** regfexport does not print when a key was written. */
const KEY_TIMES = `
import pyregf, sys
def walk(key):
    print(key.get_last_written_time_as_integer())
    for child in key.sub_keys: walk(child)
hive = pyregf.file()
hive.open(sys.argv[1])
walk(hive.get_root_key())`;

const runCommand = (program, ...args) => execFileSync(program, args, { encoding: 'utf8', maxBuffer: 1 << 28 });

function runRegfexport(...args) {
  const value = /^Value: \d+ (.*)\nType: .*\nData size: .*\nData: ?(.*(?:\n[0-9a-f]{8}: .*)*)/gm;
  const keys = runCommand('regfexport', ...args)
    .split(/^Key path: /m)
    .slice(1);
  return keys.map((text) => ({
    path: text.slice(0, text.indexOf('\n')),
    values: Object.fromEntries([...text.matchAll(value)].map(([, name, data]) => [name, data])),
  }));
}

const getSamplePath = (path) => getCorpusPath('witnesses', path);

async function recoverSample(path, replaced = {}) {
  const tree = createFileTree({ ...listFiles(dirname(path)), ...replaced });
  const damage = new DamageCollector();
  const image = await recoverHive(tree.getFile(`\\${basename(path)}`), new HashingReader(), tree, damage);
  return { image, damage: damage.summary };
}

/** libregf does not replay transaction logs, so this writes the recovered hive to a temporary file for it. */
async function writeRecoveredCopy(path) {
  const { bins } = (await recoverSample(path)).image;
  const copy = join(createTempDirectory(), 'hive');
  writeFileSync(
    copy,
    buildStruct(4096 + bins.length, { 0: buildBaseBlock(readFileSync(path), { 40: bins.length }), 4096: bins }),
  );
  return copy;
}

describe.skipIf(!hasCorpus || !hasLibregf)('real hives', { timeout: 120_000 }, () => {
  it.each([
    'hosts/szechuan-dc01/amcache',
    'hosts/win10-busy/amcache',
    'registry/amcache-old',
    'registry/amcache-win11',
  ])('%s matches libregf', async (directory) => {
    const path = getSamplePath(`${directory}/Amcache.hve`);
    const copy = await writeRecoveredCopy(path);
    const written = runCommand(PYTHON, '-c', KEY_TIMES, copy).trim().split('\n').map(BigInt);
    const fromUnix = (seconds) => parseTicks('1970-01-01T00:00:00Z') + BigInt(seconds) * 10_000_000n;
    const expected = runRegfexport(copy).flatMap(({ path, values }, index) => {
      const old = /\\Root\\File\\.*\\(.*)/.exec(path)?.[1];
      const target = old ? values[15] : path.includes('\\InventoryApplicationFile\\') && values.LowerCaseLongPath;
      if (!target) return [];
      const seconds = old ? Number(values.f) : Date.parse(`${values.LinkDate} UTC`) / 1000;
      const linked = seconds >= Date.UTC(1993) / 1000 && fromUnix(seconds) <= written[index] && fromUnix(seconds);
      const valuesByEvent = { 'first-seen': written[index], cached: old && values[12] && BigInt(values[12]), linked };
      return Object.entries(valuesByEvent).flatMap(([event, value]) => (value ? [[event, value, target, old]] : []));
    });

    const files = listFiles(getSamplePath(directory));
    const { observations } = await parseSample(amcacheParser, path, '\\Amcache.hve', files);
    const formatKeyName = (reference) =>
      reference ? `${reference.sequence.toString(16)}0000${reference.record.toString(16)}` : undefined;
    expect(
      observations.map(({ event, value, subject }) => [event, value, subject.path, formatKeyName(subject.reference)]),
    ).toEqual(expected);
    expect(observations.length).toBeGreaterThan(100);

    const bytes = Object.fromEntries(Object.entries(files).map(([name, local]) => [name, readFileSync(local)]));
    for (const { event, file, offset, value } of observations)
      if (event !== 'linked') expect(bytes[file].readBigUInt64LE(offset)).toBe(value);
  });

  it.each(['hosts/nromanoff/SYSTEM', 'registry/SYSTEM_WIN_10_1709'])(
    '%s has the ShimCache that regfexport reads',
    async (name) => {
      const path = getSamplePath(name);
      const readValues = (key) => runRegfexport('-K', `ControlSet001\\Control\\${key}`, path)[0].values;
      const lines = readValues('Session Manager\\AppCompatCache').AppCompatCache.trim().split('\n');
      const expected = Buffer.from(lines.map((line) => line.slice(10, 58).replaceAll(' ', '')).join(''), 'hex');
      const { root } = new Hive((await recoverSample(path)).image);
      const [cache] = root
        .findSubkey('ControlSet001', 'Control', 'Session Manager', 'AppCompatCache')
        .readValues('AppCompatCache');
      expect(cache.fields.bytes.equals(expected)).toBe(true);

      const { observations } = await parseSample(shimCacheParser, path);
      const bytes = readFileSync(path);
      expect(observations.length).toBeGreaterThan(300);
      expect(observations[0].subject.machine).toBe(readValues('ComputerName\\ComputerName').ComputerName);
      for (const { offset, value } of observations) expect(bytes[offset]).toBe(Number(value & 255n));
    },
  );

  it('retain the earlier time of a stomped file', async () => {
    const { observations } = await parseSample(shimCacheParser, getSamplePath('hosts/nromanoff/SYSTEM'));
    const values = observations
      .filter(({ subject }) => subject.path.endsWith('dllhost\\svchost.exe'))
      .map(({ value }) => value);
    expect(values).toContain(parseTicks('2012-04-03T22:40:25.4139109Z'));
  });

  // Expected: the number of tags, or the declared count in untagged formats, minus duplicates and Store apps.
  it.each([
    ['WinXPx86', 17],
    ['Win2k8Standard', 873],
    ['win7x86', 91],
    ['win7x64', 304],
    ['Win80', 104 - 7],
    ['Win81', 1024],
    ['Win10', 350 - 10],
    ['Win10Creators', 506 - 75],
  ])('give every file in the ShimCache value %s', async (name, count) => {
    const cache = readFileSync(getSamplePath(`registry/shimcache/${name}.bin`));
    const { observations, damage } = await parseSample(
      shimCacheParser,
      buildHive({ ControlSet001: buildControlSet(cache) }),
    );
    expect({ count: observations.length, damage }).toEqual({ count, damage: undefined });
    for (const { value } of observations)
      expect(value > parseTicks('1999-01-01T00:00:00Z') && value < parseTicks('2018-01-01T00:00:00Z')).toBe(true);
  });

  it('are rebuilt from their logs exactly as Windows wrote them', async () => {
    const path = getSamplePath('hosts/szechuan-dc01/amcache/Amcache.hve');
    const closed = readFileSync(path);
    const emptied = buildBaseBlock(closed, { 4: 18, 8: 17 });
    const { image, damage } = await recoverSample(path, { '\\Amcache.hve': emptied });
    expect(damage).toBeUndefined();
    expect(image.bins.equals(closed.subarray(4096, 4096 + closed.readUInt32LE(40)))).toBe(true);
  });

  it.each([
    'hosts/win10-busy/amcache/Amcache.hve',
    'registry/amcache-win11/Amcache.hve',
    'registry/shellbags/UsrClass.dat',
  ])('%s is complete after log replay', async (name) => {
    const { image, damage } = await recoverSample(getSamplePath(name));
    const countKeys = (key) => [...key.listSubkeys()].reduce((sum, open) => sum + countKeys(open()), 1);
    expect(damage).toBeUndefined();
    expect(countKeys(new Hive(image).root)).toBe(runRegfexport(await writeRecoveredCopy(getSamplePath(name))).length);
  });
});
