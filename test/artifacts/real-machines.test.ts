import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ARTIFACT_PARSERS } from '../../src/artifacts/catalog.ts';
import { collectArtifactTimestamps } from '../../src/artifacts/collect.ts';
import { HashingReader } from '../../src/artifacts/hashing-reader.ts';
import { parseVolumePath } from '../../src/artifacts/windows-paths.ts';
import { openEvidence } from '../../src/evidence/open.ts';
import { readVolumes } from '../../src/ntfs/volume/read-volumes.ts';
import { DAY, fromIso } from '../../synthetic-case/time.ts';
import {
  createDirectoryWithFiles,
  createEvidenceFile,
  createNtfsVolume,
  createZip,
  hasNtfs3g,
  runProgram,
} from '../evidence/helpers.ts';
import { getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import { parseJournal } from '../support/volumes.ts';
import { buildClockChangeEvent, buildEventLog, buildFileCreateEvent, SYSMON_LOG } from './evtx-builder.ts';
import { createFileTree, readHostArtifacts } from './helpers.ts';
import { buildMft } from './mft-builder.ts';
import { buildPrefetch } from './prefetch-builder.ts';

const FILE_CREATE = 0x100;

async function collectFromEvidence(path) {
  const evidence = await openEvidence(path, {});
  try {
    for await (const read of readVolumes(evidence, {})) {
      if ('volume' in read)
        return { volume: read.volume, ...(await collectArtifactTimestamps(read.volume, read.trees)) };
    }
  } finally {
    await evidence.close();
  }
  throw new Error(`${path} has no volume`);
}

describe.skipIf(!hasCorpus)('real machines', () => {
  test.each([
    ['xp-intrusion', 29, 0],
    ['win7-benign', 17, 1],
  ])('the resident LNK files of %s agree with its $MFT', async (name, lnkCount, matchedCount) => {
    const { volume, byRecord, files, diagnostics } = await collectFromEvidence(getCorpusPath(name));
    expect([files.length, byRecord.size, diagnostics]).toEqual([lnkCount, matchedCount, []]);
    for (const [record, observations] of byRecord) {
      for (const { field, value } of observations) {
        const stored = volume.mft.si[field].get(record);
        if (field === 'created') expect(value).toBe(stored);
        else expect(value).toBeLessThanOrEqual(stored);
      }
    }
  });

  test("win10-busy's artifacts agree with its $J", async () => {
    const journal = await parseJournal(readFileSync(getCorpusPath('artifacts/usn/win10-busy.bin')));
    const [names, creationTimes] = [new Map(), new Map()];
    for (let row = 0; row < journal.count; row++) {
      const key = `${journal.record[row]}-${journal.sequence[row]}`;
      names.set(key, (names.get(key) ?? new Set()).add(journal.getName(row).toUpperCase()));
      if (!(journal.reasons[row] & FILE_CREATE) || creationTimes.has(key)) continue;
      creationTimes.set(key, journal.time.get(row));
    }
    const files = Object.entries(readHostArtifacts('win10-busy')).map(([path, bytes]) => [
      `\\${path.replaceAll('/', '\\')}`,
      bytes,
    ]);
    const tree = createFileTree(Object.fromEntries(files));
    const checked = { names: 0, creationTimes: 0 };
    for (const parser of ARTIFACT_PARSERS) {
      for (const file of parser.findFiles(tree)) {
        for (const { subject, field, relation, value } of (await parser.parseFile(file, new HashingReader(), tree))
          .observations) {
          const key = `${subject.reference?.record}-${subject.reference?.sequence}`;
          const path = parseVolumePath(subject.path)?.path.toUpperCase();
          if (names.has(key)) {
            expect(names.get(key), file.path).toContain(path.split('\\').pop());
            checked.names++;
          }
          if (field === 'created' && creationTimes.has(key)) {
            if (relation === 'was') expect(value).toBe(creationTimes.get(key));
            else expect(value).toBeGreaterThanOrEqual(creationTimes.get(key));
            checked.creationTimes++;
          }
        }
      }
    }
    expect(checked.names).toBeGreaterThan(2000);
    expect(checked.creationTimes).toBeGreaterThan(0);
  });

  test('a real collection is attributed to one machine, and never to another volume', async () => {
    const files = { ...readHostArtifacts('win10-busy'), $MFT: buildMft([{ path: '\\Windows\\System32\\cmd.exe' }]) };
    const local = await collectFromEvidence(createDirectoryWithFiles(files));
    expect(local.diagnostics).toEqual([]);
    expect(local.clockSteps).toHaveLength(7);
    expect(new Set(local.files.filter(({ facts }) => facts > 0).map(({ source }) => source))).toEqual(
      new Set(['Amcache', 'event log', 'Jump List', 'Prefetch']),
    );
    const other = await collectFromEvidence(
      createDirectoryWithFiles({ ...files, $Boot: readHostArtifacts('szechuan-dc01').$Boot }),
    );
    expect([other.byRecord.size, other.unmatched, other.clockSteps]).toEqual([0, [], []]);
  });
});

test.skipIf(!hasNtfs3g || !hasPrograms('zip', 'icat'))(
  'an image, its collection and their ZIP give equal results',
  async () => {
    const NOON = fromIso('2024-05-06T12:00:00.1230000Z');
    const serial = 0x1234;
    const artifacts = {
      [SYSMON_LOG.slice(1).replaceAll('\\', '/')]: buildEventLog([
        buildFileCreateEvent('C:\\Windows\\a.exe', { at: NOON }),
        buildFileCreateEvent('C:\\gone.exe', { at: NOON }),
        buildClockChangeEvent(NOON, NOON - DAY, 'C:\\a.exe'),
      ]),
      'Windows/Prefetch/A.EXE-00000001.pf': buildPrefetch('A.EXE', [NOON], [['\\WINDOWS\\A.EXE']], serial),
      'Windows/Prefetch/B.EXE-00000001.pf': Buffer.from('broken'),
    };
    const directories = [
      'Windows',
      'Windows/System32',
      'Windows/System32/winevt',
      ...Object.keys(artifacts).slice(0, 2).map(dirname),
    ];
    const fileEntries = Object.entries({ ...artifacts, 'Windows/a.exe': Buffer.from('MZ') });
    const imageBytes = readFileSync(
      createNtfsVolume(
        [
          ...directories.map((path) => ['mkdir', `/${path}`]),
          ...fileEntries.map(([path, bytes]) => ['put', `/${path}`, createEvidenceFile(bytes)]),
        ],
        { size: 4 << 20 },
      ),
    );
    imageBytes.writeUInt32LE(serial, 72);
    const image = createEvidenceFile(imageBytes);
    const directory = createDirectoryWithFiles({
      ...artifacts,
      $MFT: runProgram('icat', [image, '0'], { encoding: 'buffer' }),
      $Boot: imageBytes.subarray(0, 8192),
    });
    const { volume: _, ...expected } = await collectFromEvidence(image);
    expect([...expected.byRecord.values()]).toMatchObject([[{ source: 'Prefetch' }, { source: 'Sysmon' }]]);
    expect(expected).toMatchObject({ unmatched: { length: 1 }, clockSteps: { length: 1 }, diagnostics: { length: 1 } });
    for (const path of [directory, createZip(directory)])
      expect(await collectFromEvidence(path)).toEqual({ volume: expect.anything(), ...expected });
  },
);
