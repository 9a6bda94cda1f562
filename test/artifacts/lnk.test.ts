import { describe, expect, it } from 'vitest';
import { lnkParser } from '../../src/artifacts/catalog.ts';
import { getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import { createFileTree, listFiles, parseSample } from './helpers.ts';
import { buildLnk, CREATED, MODIFIED, parseTicks } from './lnk-builder.ts';
import { getExpectedObservations, pickComparedFields, runLnkinfo } from './lnkinfo.ts';

const REFERENCE = { record: 4242, sequence: 7 };
const MINUTE = 600_000_000n;
const parseLnk = async (options) => (await parseSample(lnkParser, buildLnk(options))).observations;

describe('an LNK file', () => {
  it('is found anywhere, in any letter case', () => {
    const tree = createFileTree({ '\\A.LNK': '', '\\Users\\b\\c.lnk': '', '\\d.txt': '' });
    expect(lnkParser.findFiles(tree).map(({ path }) => path)).toEqual(['\\A.LNK', '\\Users\\b\\c.lnk']);
  });

  it("yields its target's timestamps, and not its arguments", async () => {
    const common = {
      ...{ source: 'shortcut', event: 'opened', relation: 'was', basis: 'stored', resolution: 0, file: '\\sample' },
      ...{ before: null, at: null, process: null },
      subject: { path: 'C:\\Data\\plan.txt', reference: REFERENCE, serial: 0xc0ffee01, machine: 'desk-1' },
    };
    expect(await parseLnk({})).toEqual([
      { ...common, field: 'created', value: CREATED, offset: 28 },
      { ...common, field: 'modified', value: MODIFIED, offset: 44 },
    ]);
  });

  it.each([
    ['is wrapped, as under a profile', { isWrapped: true }, [REFERENCE, REFERENCE]],
    ['has the name in other letter case', { name: 'PLAN.txt' }, [REFERENCE, REFERENCE]],
    ['was listed before the last write', { modified: MODIFIED - MINUTE }, [REFERENCE, null]],
    ['is an earlier file of that name', { created: CREATED - MINUTE }, [null, null]],
    ["is the target's directory", { name: 'Data' }, [null, null]],
    ['has only the end of the name', { name: 'an.txt' }, [null, null]],
    ['is not on NTFS', { sequence: 0 }, [null, null]],
  ])('yields only verified references when its shell item %s', async (_, item, references) => {
    expect((await parseLnk({ item })).map(({ subject }) => subject.reference)).toEqual(references);
  });

  it.each([
    [{ base: 'C:\\Data\\', rest: 'plan.txt' }, 'C:\\Data\\plan.txt'],
    [{ base: 'C:\\Data', rest: 'plan.txt' }, 'C:\\Data\\plan.txt'],
    [{ base: 'C:\\Данные\\plan.txt', isUnicode: true }, 'C:\\Данные\\plan.txt'],
    [{ base: 'C:\\Jos\xe9\\plan.txt' }, null],
    [{ base: 'C:\\??\\plan.txt' }, null],
  ])('reads the path of %o, and guesses no code page', async (options, path) => {
    expect((await parseLnk(options))[0].subject).toMatchObject({ path, reference: REFERENCE });
  });

  it.each([
    ['a share', { isLocal: false }],
    ['a mapped drive', { driveType: 4 }],
    ['link information that Windows ignores', { flags: 0x100 }],
    ['zero times', { created: 0n, modified: 0n }],
    ['impossible times', { created: 2n ** 63n, modified: 2n ** 64n - 1n }],
    ['a target that it cannot name', { base: 'C:\\\xe9.txt', item: { modified: CREATED } }],
  ])('yields nothing for %s', async (_, options) => {
    expect(await parseLnk(options)).toEqual([]);
  });

  it.each([
    [Buffer.from('SECTIONS { .text }'), 'not an LNK file'],
    [buildLnk().subarray(0, 100), /the IDList \(\d+ bytes at offset 78\) exceeds the LNK file \(100 bytes\)/],
    [Buffer.alloc((16 << 20) + 1), 'the limit is 16777216'],
  ])('reports why a file is invalid (%#)', async (bytes, message) => {
    await expect(parseSample(lnkParser, bytes)).rejects.toThrow(message);
  });
});

describe.skipIf(!hasCorpus || !hasPrograms('lnkinfo'))('real LNK files', () => {
  it('match lnkinfo', { timeout: 120_000 }, async () => {
    const paths = Object.values(listFiles(getCorpusPath('witnesses'))).filter((path) => path.endsWith('.lnk'));
    let referenceCount = 0;
    for (const [index, link] of runLnkinfo(paths).entries()) {
      const { observations } = await parseSample(lnkParser, paths[index]);
      // lnkinfo drops the character after an unpaired surrogate.
      link.path = link.path?.replace(/\ufffd+/, '\ud800.') ?? null;
      expect(link.isRead, paths[index]).toBe(true);
      expect(observations.map(pickComparedFields), paths[index]).toEqual(getExpectedObservations(link));
      if (observations[0]?.subject.reference) referenceCount++;
    }
    expect(referenceCount).toBeGreaterThan(100);
  });

  it('keep the creation time of a file that was later stomped', async () => {
    const { observations } = await parseSample(
      lnkParser,
      getCorpusPath('witnesses/hosts/szechuan-dc01/lnk/Beth_Secret.lnk'),
    );
    expect(observations[0]).toMatchObject({
      value: parseTicks('2020-09-19T03:34:56.9704452Z'),
      subject: { reference: { record: 87111, sequence: 2 } },
    });
  });
});
