import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { formatTime } from '../../src/core/filetime.ts';
import { RecordKind } from '../../src/ntfs/mft/mft-table.ts';
import { PathResolver } from '../../src/ntfs/mft/path-resolver.ts';
import { scanRows } from '../support/cli.ts';
import { getCorpusPath, hasCorpus } from '../support/environment.ts';
import { readLooseVolume, readVolumeFromPath } from '../support/volumes.ts';

const UTC_OFFSET_HOURS = { MSK: 3, UTC: 0 };

function parseFlsTime(text) {
  const [, day, time, zone] = /(\S+) (\S+) \((\w+)\)/.exec(text);
  return new Date(Date.parse(`${day}T${time}Z`) - UTC_OFFSET_HOURS[zone] * 3_600_000).toISOString().slice(0, 19);
}

describe.skipIf(!hasCorpus)('$MFT', () => {
  test.each(['4k-records', 'orphan', 'unicode'])('%s matches its fls listing', (name) => {
    const { rows, status } = scanRows(getCorpusPath(`artifacts/mft/${name}.mft`), '--all');
    expect(status).toBe(0);
    const expected = new Map();
    for (const line of readFileSync(getCorpusPath(`artifacts/mft/${name}.fls`), 'utf8')
      .trim()
      .split(/\r?\n/)) {
      const [entry, path, ...times] = line.split('\t');
      if (entry.startsWith('V/V')) continue;
      expected.set(Number(/\d+/.exec(entry)), [
        `\\${path.split(':')[0].replaceAll('/', '\\')}`,
        ...times.slice(0, 4).map(parseFlsTime),
      ]);
    }
    const inUseRows = rows.filter(({ path, deleted }) => path.length > 1 && !deleted);
    const truncateToSeconds = ({ modified, accessed, changed, created }) =>
      [modified, accessed, changed, created].map((time) => time.slice(0, 19));
    expect(new Map(inUseRows.map(({ record, path, si }) => [record, [path, ...truncateToSeconds(si)]]))).toEqual(
      expected,
    );
  });

  test('deleted files keep their paths, and are orphans once their parent directory’s record is reused', () => {
    const listDeletedPaths = (name) =>
      scanRows(getCorpusPath(`artifacts/mft/${name}.mft`), '--all')
        .rows.filter((row) => row.deleted && row.path)
        .map(({ path }) => path);
    expect(listDeletedPaths('deleted')).toMatchInlineSnapshot(`
      [
        "\\1",
        "\\1\\2",
        "\\1\\2\\3",
        "\\1\\2\\33",
        "\\1\\2\\3\\4",
        "\\1\\2\\3\\4\\file.txt",
      ]
    `);
    expect(listDeletedPaths('orphan')).toMatchInlineSnapshot(`
      [
        "[orphan]\\2.txt",
        "[orphan]\\3.txt",
        "[orphan]\\4.txt",
        "[orphan]\\5.txt",
      ]
    `);
  });

  test('names in extension records are merged into the base record', async () => {
    const { mft } = await readVolumeFromPath(getCorpusPath('win7-benign'));
    const paths = new PathResolver(mft);
    const bytes = readFileSync(getCorpusPath('win7-benign/$MFT'));
    let extendedRecordCount = 0;
    for (let record = 16; record < mft.count; record++) {
      if (mft.kind[record] !== RecordKind.File || !mft.isInUse(record)) continue;
      const rows = mft.getNameRows(record);
      // The record header stores the file's hard link count.
      if (rows.length !== bytes.readUInt16LE(record * 1024 + 0x12))
        expect.fail(`record ${record} has ${rows.length} names`);
      if (paths.getPath(record).startsWith('[orphan]')) expect.fail(`record ${record} is an orphan`);
      if (rows.some((row) => Math.floor(mft.getNameOffset(row) / 1024) !== record)) extendedRecordCount++;
    }
    expect(extendedRecordCount).toBeGreaterThan(0);
  });

  test('an export with its fixups already applied parses identically', async () => {
    const raw = readFileSync(getCorpusPath('kape-stomp/collection/D/$MFT'));
    const fixedUp = Buffer.from(raw);
    for (let offset = 0; offset < raw.length; offset += 1024) {
      if (raw.toString('latin1', offset, offset + 4) !== 'FILE') continue;
      const array = offset + raw.readUInt16LE(offset + 4);
      for (const stride of [1, 2])
        raw.copy(fixedUp, offset + 512 * stride - 2, array + 2 * stride, array + 2 * stride + 2);
    }
    const listRecords = async (bytes) => {
      const { mft } = await readLooseVolume({ mft: bytes });
      const paths = new PathResolver(mft);
      return [...mft.kind].map((kind, record) => [kind, paths.getPath(record), formatTime(mft.si.created.get(record))]);
    };
    expect(fixedUp).not.toEqual(raw);
    expect(await listRecords(fixedUp)).toEqual(await listRecords(raw));
  });
});
