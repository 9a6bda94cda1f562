import { describe, expect, test } from 'vitest';
import { toDataView } from '../../src/evidence/byte-source.ts';
import { applyFixups } from '../../src/ntfs/fixup.ts';
import { MftParser } from '../../src/ntfs/mft/mft-parser.ts';
import { MftTable, RecordKind } from '../../src/ntfs/mft/mft-table.ts';
import { PathResolver } from '../../src/ntfs/mft/path-resolver.ts';
import { RecordExtras } from '../../src/ntfs/mft/record-extras.ts';
import {
  BASE_TIME,
  encodeFields,
  encodeFileName,
  encodeFileReference,
  encodeMft,
  encodeNonResidentData,
  encodeResidentAttribute,
  encodeStandardInformation,
  writeUpdateSequence,
} from './structures.ts';

const createFile = (name, options = {}) => [encodeStandardInformation(), encodeFileName(name, options)];

describe.each([1024, 4096])('with %i-byte records', (recordSize) => {
  /** Parses `records` in two chunks, after `corrupt` has modified record 24. */
  function parseMft(records, corrupt = (_record) => {}) {
    const bytes = encodeMft(records, recordSize);
    corrupt(bytes.subarray(24 * recordSize, 25 * recordSize));
    const mft = new MftTable(bytes.length / recordSize, recordSize);
    const extras = new RecordExtras(mft);
    const parser = new MftParser(mft, extras.visit.bind(extras));
    parser.push(bytes.subarray(0, 25 * recordSize), 0);
    parser.push(bytes.subarray(25 * recordSize), 25 * recordSize);
    parser.finish();
    return { mft, extras, paths: new PathResolver(mft), bytes };
  }

  describe('applyFixups', () => {
    const createProtectedRecord = () => writeUpdateSequence(Buffer.alloc(recordSize, 'abcde'));

    test('restores the end of every stride, and accepts a record that is already fixed up', () => {
      const record = createProtectedRecord();
      const expectedBody = Buffer.alloc(recordSize, 'abcde').subarray(0x48);
      expect(record.subarray(0x48)).not.toEqual(expectedBody);
      for (let call = 0; call < 2; call++) {
        expect(applyFixups(toDataView(record), 0, recordSize)).toBe(true);
        expect(record.subarray(0x48)).toEqual(expectedBody);
      }
    });

    test('detects a torn write in any stride', () => {
      for (let strideEnd = 512; strideEnd <= recordSize; strideEnd += 512) {
        const record = createProtectedRecord();
        record[strideEnd - 1] ^= 1;
        expect(applyFixups(toDataView(record), 0, recordSize)).toBe(false);
      }
    });

    test.each([
      ['offset', 4],
      ['size', 6],
    ])('rejects an invalid update sequence array %s', (_, fieldOffset) => {
      const record = createProtectedRecord();
      record.writeUInt16LE(0xfff0, fieldOffset);
      expect(applyFixups(toDataView(record), 0, recordSize)).toBe(false);
    });
  });

  test('parses $SI, $FN and $DATA, including a name that crosses a stride boundary', () => {
    const name = `${'é'.repeat(200)}.txt`;
    const fnTime = BASE_TIME + 100n;
    const { mft, paths, bytes } = parseMft({
      24: { attributes: createFile('Users'), sequence: 2, flags: 3 },
      25: {
        sequence: 7,
        attributes: [
          encodeStandardInformation(BASE_TIME, 2 ** 40),
          encodeFileName(name, { parent: encodeFileReference(24, 2), time: fnTime }),
          encodeNonResidentData([0x11, 1, 1], 2 ** 33),
        ],
      },
    });
    const toTimes = (time) => ({ created: time, modified: time + 1n, changed: time + 2n, accessed: time + 3n });
    expect([...mft.kind.subarray(24, 27)]).toEqual([RecordKind.File, RecordKind.File, RecordKind.Zeroed]);
    expect([mft.isDirectory(24), mft.isDirectory(25)]).toEqual([true, false]);
    expect([mft.sequence[25], mft.usn[25], mft.size[25]]).toEqual([7, 2 ** 40, 2 ** 33]);
    expect(mft.si.get(25)).toEqual(toTimes(BASE_TIME));
    expect(mft.getNameTimes(mft.longName[25])).toEqual(toTimes(fnTime));
    expect(bytes.readBigUInt64LE(mft.getNameOffset(mft.longName[25]) + 8)).toBe(fnTime);
    expect(paths.getPath(25)).toBe(`\\Users\\${name}`);
  });

  test('prefers the long name, and finds a file by its 8.3 name', () => {
    const attributes = [...createFile('LONGNA~1.TXT', { namespace: 2 }), encodeFileName('Long name.txt')];
    const { paths } = parseMft({ 24: { attributes } });
    expect(paths.getPath(24)).toBe('\\Long name.txt');
    expect(paths.findRecord('C:\\longna~1.txt')).toBe(24);
  });

  test('resolves a path through a deleted directory, but not through a reused record', () => {
    const { paths } = parseMft({
      24: { attributes: createFile('deleted'), sequence: 3, flags: 2 },
      25: { attributes: createFile('a', { parent: encodeFileReference(24, 2) }), flags: 0 },
      26: { attributes: createFile('b', { parent: encodeFileReference(24, 1) }), flags: 0 },
    });
    expect([paths.getPath(25), paths.getPath(26)]).toEqual(['\\deleted\\a', '[orphan]\\b']);
  });

  test('merges extension records on either side of the base record, and ignores stale ones', () => {
    const base = encodeFileReference(25, 1);
    const { mft } = parseMft({
      24: { base, attributes: [encodeFileName('before')] },
      25: { attributes: createFile('SHORT~1', { namespace: 2 }) },
      26: { base, attributes: [encodeFileName('after'), encodeNonResidentData([0x11, 1, 1], 1234)] },
      27: { base, flags: 0, attributes: [encodeFileName('deallocated')] },
      28: { base: encodeFileReference(25, 9), attributes: [encodeFileName('other sequence')] },
    });
    const rows = mft.getNameRows(25);
    expect(rows.map((row) => mft.names.getText(row))).toEqual(['SHORT~1', 'before', 'after']);
    expect(rows.map((row) => Math.floor(mft.getNameOffset(row) / recordSize))).toEqual([25, 24, 26]);
    expect([mft.kind[24], mft.longName[25], mft.size[25]]).toEqual([RecordKind.Extension, rows[1], 1234]);
  });

  test('parses the object ID, the junction target and alternate data streams', () => {
    const target = Buffer.from('\\??\\C:\\Target', 'utf16le');
    const reparseHeader = encodeFields(0x10, [
      [0x00, 4, 0xa000_0003],
      [0x0a, 2, target.length],
    ]);
    const { mft, extras } = parseMft({
      24: {
        attributes: [
          ...createFile('junction'),
          encodeResidentAttribute(0x40, Buffer.from('000102030405060708090a0b0c0d0e0f', 'hex')),
          encodeResidentAttribute(0xc0, Buffer.concat([reparseHeader, target])),
        ],
      },
      25: {
        base: encodeFileReference(24, 1),
        attributes: [encodeResidentAttribute(0x80, Buffer.from('ZoneId=3'), 'Zone.Identifier')],
      },
    });
    expect(mft.reparseTag[24]).toBe(0xa000_0003);
    expect(extras.get(24)).toEqual({
      objectId: '03020100-0504-0706-0809-0a0b0c0d0e0f',
      reparseTarget: 'C:\\Target',
      streams: new Map([['Zone.Identifier', { name: 'Zone.Identifier', size: 8, zone: 'ZoneId=3' }]]),
    });
  });

  const getFirstAttribute = (record) => record.subarray(record.readUInt16LE(0x14));

  test.each([
    ['a BAAD signature', (record) => record.write('BAAD'), /BAAD/],
    ['an unknown signature', (record) => record.write('INDX'), /expected FILE/],
    ['a torn write', (record) => record.fill(0, 510, 512), /update sequence/],
    ['an oversized attribute', (record) => getFirstAttribute(record).writeUInt32LE(8192, 4), /overruns/],
    ['a short $SI', (record) => getFirstAttribute(record).writeUInt32LE(8, 0x10), /too short/],
    ['no $SI', (record) => getFirstAttribute(record).writeUInt32LE(0x50), /no \$STANDARD_INFORMATION/],
  ])('marks only the record with %s as damaged', (_, corrupt, expectedDamage) => {
    const { mft } = parseMft({ 24: { attributes: createFile('a') }, 25: { attributes: createFile('b') } }, corrupt);
    expect([...mft.damage]).toEqual([[24, expect.stringMatching(expectedDamage)]]);
    expect([mft.kind[24], mft.kind[25]]).toEqual([RecordKind.Damaged, RecordKind.File]);
  });
});
