import { spawnSync } from 'node:child_process';
import { parse } from 'csv-parse/sync';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatTime, parseTime, toUnixSeconds } from '../../src/core/filetime.ts';
import { CSV_ESCAPER } from '../../src/export/csv.ts';
import { JSON_ESCAPER } from '../../src/export/jsonl.ts';
import { getUnixSeconds, LineBuffer, TimeSeparator } from '../../src/export/line-buffer.ts';
import { writeColumnTimeFields, writeTimeFields } from '../../src/export/timesketch.ts';
import { TimeColumn } from '../../src/ntfs/columns.ts';
import { FileName, RecordFlag, SystemRecord } from '../../src/ntfs/mft/file-record.ts';
import { MftTable, RecordKind } from '../../src/ntfs/mft/mft-table.ts';
import { PathResolver } from '../../src/ntfs/mft/path-resolver.ts';
import { parseJsonLines, runUnstomp } from '../support/cli.ts';
import { hasPrograms } from '../support/environment.ts';
import { ESCAPED_HOSTILE_NAME, HOSTILE_NAME, UNSAFE_PATTERN, writeHostileCollection } from './hostile.ts';

describe('a hostile name', () => {
  const collection = writeHostileCollection();
  const listings = {};
  const getListing = (format) =>
    (listings[format] ??= runUnstomp(['scan', collection, '--all', '--format', format]).stdout);
  const listPaths = (name, separator = '\\') =>
    [
      ['', 'Users', name],
      ['', name, 'Ordner ü', name],
    ].map((components) => components.join(separator));
  const cellText = ESCAPED_HOSTILE_NAME.replace(';=', '<U+003B>=');

  test.each(['table', 'jsonl', 'csv', 'mftecmd', 'bodyfile', 'timesketch'])('is safe to print as %s', (format) => {
    const lines = getListing(format)
      .replace(/^\ufeff/, '')
      .split(/\r?\n/);
    expect(lines.filter((line) => line.includes('onerror')).length).toBeGreaterThanOrEqual(3);
    expect(lines.filter((line) => UNSAFE_PATTERN.test(line))).toEqual([]);
  });

  test('decodes exactly from jsonl and timesketch', () => {
    expect(parseJsonLines(getListing('jsonl')).map(({ path }) => path)).toEqual(
      expect.arrayContaining(listPaths(HOSTILE_NAME)),
    );
    const messages = parseJsonLines(getListing('timesketch')).map(({ message }) => message.split(' [unstomp')[0]);
    expect(messages).toEqual(expect.arrayContaining(listPaths(HOSTILE_NAME)));
  });

  test.each([
    ['csv', 'Path', listPaths(cellText)],
    ['mftecmd', 'FileName', [`'${cellText}`]],
  ])('is one cell and no formula in %s', (format, column, expected) => {
    const text = getListing(format);
    // The parser throws on a row that gains or loses a column.
    const rows = parse(text, { bom: true, columns: true });
    expect(rows.map((row) => row[column])).toEqual(expect.arrayContaining(expected));
    expect(rows.flatMap(Object.values).filter((cell) => /^[=+@]|^-\D/.test(cell))).toEqual([]);
    expect(text).not.toContain(';=');
  });

  test.skipIf(!hasPrograms('mactime'))('is unchanged by mactime', () => {
    const input = getListing('bodyfile');
    expect(
      new Set(
        input
          .trimEnd()
          .split('\n')
          .map((line) => line.split('|').length),
      ),
    ).toEqual(new Set([11]));
    const timeline = spawnSync('mactime', ['-d', '-y'], { input, encoding: 'utf8' }).stdout;
    const names = parse(timeline, { columns: true }).map((row) => row['File Name'].replace(/ \[unstomp.*/, ''));
    expect(names).toEqual(expect.arrayContaining(listPaths(ESCAPED_HOSTILE_NAME, '/')));
  });
});

/** Adds `record` as a directory, so that it can be any other record's parent. Returns its name row. */
function addFile(mft, record, parent, name) {
  const value = Buffer.concat([Buffer.alloc(FileName.Name), Buffer.from(name, 'utf16le')]);
  value.writeUint32LE(parent, FileName.Parent);
  value[FileName.Length] = name.length;
  mft.kind[record] = RecordKind.File;
  mft.flags[record] = RecordFlag.InUse | RecordFlag.Directory;
  mft.longName[record] = mft.names.add(new DataView(value.buffer, value.byteOffset), 0, 0);
  return mft.longName[record];
}

const out = new LineBuffer();
const captureOutput = (write) => {
  write(out);
  return Buffer.from(out.takeChunk()).toString();
};

test('the fast path for names equals escapeText', async () => {
  const unit = fc.oneof(fc.constantFrom(...'ab.=-@,";\\<U+|é中\n\u202e'), fc.nat(0xffff).map(String.fromCharCode));
  const text = fc.string({ unit, maxLength: 9 });
  await fc.assert(
    fc.property(fc.constantFrom(CSV_ESCAPER, JSON_ESCAPER), text, text, text, (escaper, prefix, directory, name) => {
      const mft = new MftTable(8, 1024);
      const { names } = mft;
      addFile(mft, 6, SystemRecord.Root, directory);
      const row = addFile(mft, 7, 6, name);
      const paths = new PathResolver(mft);
      const escapeToUtf8 = (text) => Buffer.from(escaper.escapeText(text)).toString();
      for (const _ of ['uncached', 'cached']) {
        expect(captureOutput((out) => escaper.writePath(out, prefix, mft, paths, row))).toBe(
          escapeToUtf8(prefix + paths.getPath(7)),
        );
      }
      expect(captureOutput((out) => escaper.writeName(out, names, row))).toBe(escapeToUtf8(names.getText(row)));
    }),
    { numRuns: 1000 },
  );
});

test('cached directory paths equal PathResolver in deep, cyclic and orphaned trees', async () => {
  const records = 200;
  const parents = fc.array(fc.oneof({ arbitrary: fc.constant(-1), weight: 30 }, fc.nat(records)), {
    minLength: records,
    maxLength: records,
  });
  await fc.assert(
    fc.property(parents, fc.boolean(), (parents, isBackwards) => {
      const mft = new MftTable(records, 1024);
      const rows = parents
        .slice(6)
        .map((parent, index) => addFile(mft, index + 6, parent < 0 ? index + 5 : parent, `f${index}`));
      const paths = new PathResolver(mft);
      for (const row of isBackwards ? rows.reverse() : rows) {
        expect(captureOutput((out) => CSV_ESCAPER.writePath(out, '', mft, paths, row))).toBe(paths.getNamePath(row));
      }
    }),
    { numRuns: 30 },
  );
});

test('LineBuffer writes times and integers as formatTime and String do', async () => {
  await fc.assert(
    fc.property(fc.bigInt(0n, 2n ** 64n - 1n), fc.maxSafeNat(), (time, number) => {
      const column = new TimeColumn(1);
      column.read(0, new DataView(BigUint64Array.of(time).buffer), 0);
      out.writeTime(column, 0, TimeSeparator.T);
      out.writeAscii('Z');
      out.writeInteger(number);
      expect(Buffer.from(out.takeChunk()).toString()).toBe(`${formatTime(time)}${number}`);
      expect(getUnixSeconds(column, 0)).toBe(toUnixSeconds(time));
    }),
    { numRuns: 5000 },
  );
});

test('a time is exported identically from text and from a column', async () => {
  const boundaries = ['1678', '1970', '2262'].flatMap((year) => {
    const time = parseTime(`${year}-01-01T00:00:00Z`);
    return [time - 1n, time, time + 1n];
  });
  const times = fc.oneof(fc.constantFrom(...boundaries), fc.bigInt(0n, 2n ** 58n), fc.bigInt(0n, 2n ** 64n - 1n));
  await fc.assert(
    fc.property(times, (time) => {
      const column = new TimeColumn(1);
      column.read(0, new DataView(BigUint64Array.of(time).buffer), 0);
      const text = formatTime(time);
      expect(captureOutput((out) => out.writeTimeText(text, TimeSeparator.Space))).toBe(
        captureOutput((out) => out.writeTime(column, 0, TimeSeparator.Space)),
      );
      expect(captureOutput((out) => writeTimeFields(out, text))).toBe(
        captureOutput((out) => writeColumnTimeFields(out, column, 0)),
      );
    }),
    { numRuns: 2000 },
  );
});
