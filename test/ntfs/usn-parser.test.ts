import { describe, expect, test } from 'vitest';
import { UsnParser } from '../../src/ntfs/usn/usn-parser.ts';
import { getReasonNames } from '../../src/ntfs/usn/usn-record.ts';
import { UsnTable } from '../../src/ntfs/usn/usn-table.ts';
import { BASE_TIME, encodeUsnRecord } from './structures.ts';

const FIRST_USN = 2 ** 33;
const PAGE_BYTES = 4096;

/** Encodes `records` from `FIRST_USN`, padding each page that the next record does not fit. */
function encodeJournal(records) {
  const bytes = Buffer.alloc(8 * PAGE_BYTES);
  const offsets = [];
  let offset = 0;
  for (const record of records) {
    const { length } = encodeUsnRecord({ ...record, usn: 0 });
    if ((offset % PAGE_BYTES) + length > PAGE_BYTES) offset += PAGE_BYTES - (offset % PAGE_BYTES);
    bytes.set(encodeUsnRecord({ ...record, usn: FIRST_USN + offset }), offset);
    offsets.push(offset);
    offset += length;
  }
  return { bytes, offsets };
}

function parseInChunks(bytes, chunkBytes = bytes.length) {
  const table = new UsnTable(1);
  const parser = new UsnParser(table);
  for (let offset = 0; offset < bytes.length; offset += chunkBytes) {
    parser.push(bytes.subarray(offset, offset + chunkBytes), offset);
  }
  parser.finish();
  return table;
}

const listOffsets = (table) => Array.from(table.usn.subarray(0, table.count), (usn) => usn - FIRST_USN);

describe.each([2, 3])('USN_RECORD_V%i', (version) => {
  const records = Array.from({ length: 200 }, (_, index) => ({ version, name: `file-${index}.txt` }));

  test('has every field parsed', () => {
    const record = { version, record: 70_000, name: 'résumé.txt', reason: 0x8000_8000, time: BASE_TIME + 1n };
    const table = parseInChunks(encodeJournal([record]).bytes);
    expect([table.count, table.usn[0], table.record[0], table.sequence[0]]).toEqual([1, FIRST_USN, 70_000, 3]);
    expect([table.parent[0], table.parentSequence[0], table.attributes[0]]).toEqual([5, 5, 0x20]);
    expect([table.getName(0), table.time.get(0)]).toEqual([record.name, record.time]);
    expect(getReasonNames(table.reasons[0])).toEqual(['BASIC_INFO_CHANGE', 'CLOSE']);
  });

  test.each([333, PAGE_BYTES, 1 << 20])('is parsed across page padding in chunks of %i bytes', (chunkBytes) => {
    const { bytes, offsets } = encodeJournal(records);
    const table = parseInChunks(bytes, chunkBytes);
    expect(listOffsets(table)).toEqual(offsets);
    expect(table).toMatchObject({ gaps: [], unreadableBytes: 0 });
    expect(table.getName(199)).toBe('file-199.txt');
  });

  test('is parsed after an unaligned sparse range, or a start trimmed inside a record', () => {
    const { bytes, offsets } = encodeJournal(records);
    const padded = parseInChunks(Buffer.concat([Buffer.alloc(10_001), bytes]));
    expect(listOffsets(padded)).toEqual(offsets);
    expect(padded.getFileOffset(1)).toBe(10_001 + offsets[1]);
    expect(listOffsets(parseInChunks(bytes.subarray(offsets[3] + 13)))).toEqual(offsets.slice(4));
  });

  test.each([0x00, 0xff])('leaves one gap where records are overwritten with byte %i', (fillByte) => {
    const { bytes, offsets } = encodeJournal(records);
    const table = parseInChunks(bytes.fill(fillByte, offsets[10], offsets[15]));
    expect(listOffsets(table)).toEqual(offsets.toSpliced(10, 5));
    expect(table.gaps).toEqual([10]);
  });

  test('with a corrupt USN does not hide later records', () => {
    const { bytes, offsets } = encodeJournal(records);
    bytes.set(encodeUsnRecord({ ...records[10], usn: 2 ** 50 }), offsets[10]);
    expect(listOffsets(parseInChunks(bytes))).toEqual(offsets.toSpliced(10, 1));
  });

  test('with an outlier time gets a gap on each side', () => {
    const { bytes } = encodeJournal(records.with(10, { ...records[10], time: 1n }));
    expect(parseInChunks(bytes).gaps).toEqual([10, 11]);
  });
});

test('a USN_RECORD_V4 is counted, and adds neither a row nor a gap', () => {
  const { bytes, offsets } = encodeJournal([2, 4, 4, 3].map((version) => ({ version })));
  const table = parseInChunks(bytes);
  expect(listOffsets(table)).toEqual([offsets[0], offsets[3]]);
  expect(table).toMatchObject({ rangeRecordCount: 2, gaps: [], unreadableBytes: 0 });
});

test('a record of an unknown version is unreadable, and leaves a gap', () => {
  const { bytes, offsets } = encodeJournal([2, 5, 2].map((version) => ({ version })));
  const table = parseInChunks(bytes);
  expect(listOffsets(table)).toEqual([offsets[0], offsets[2]]);
  expect(table.gaps).toEqual([1]);
  expect(table.unreadableBytes).toBeGreaterThan(0);
});
