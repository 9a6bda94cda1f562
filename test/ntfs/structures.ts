// Encoders for on-disk NTFS structures. Offsets are literals, so that they cannot share a mistake with src/ntfs.

export const CLUSTER_BYTES = 4096;
/** 2023-01-01T00:00:00Z as a FILETIME. */
export const BASE_TIME = 133_170_048_000_000_000n;

const alignTo8 = (length) => Math.ceil(length / 8) * 8;

/** Returns `size` bytes with each `[offset, width, value]` of `fields` written as a little-endian integer. */
export function encodeFields(size, fields) {
  const bytes = Buffer.alloc(size);
  for (const [offset, width, value] of fields) {
    if (width === 8) bytes.writeBigUInt64LE(BigInt(value), offset);
    else bytes.writeUIntLE(value, offset, width);
  }
  return bytes;
}

export function encodeFileReference(record, sequence) {
  return (BigInt(sequence) << 48n) | BigInt(record);
}

/** Moves the last two bytes of each 512 into an update sequence array at offset 0x30, in place. */
export function writeUpdateSequence(bytes) {
  const updateSequenceNumber = 0x1234;
  bytes.writeUInt16LE(0x30, 4);
  bytes.writeUInt16LE(bytes.length / 512 + 1, 6);
  bytes.writeUInt16LE(updateSequenceNumber, 0x30);
  for (let stride = 1; stride <= bytes.length / 512; stride++) {
    bytes.copy(bytes, 0x30 + 2 * stride, 512 * stride - 2, 512 * stride);
    bytes.writeUInt16LE(updateSequenceNumber, 512 * stride - 2);
  }
  return bytes;
}

export function encodeResidentAttribute(type, value, name = '') {
  const valueOffset = alignTo8(0x18 + 2 * name.length);
  const length = alignTo8(valueOffset + value.length);
  const bytes = encodeFields(length, [
    [0x00, 4, type],
    [0x04, 4, length],
    [0x09, 1, name.length],
    [0x0a, 2, 0x18],
    [0x10, 4, value.length],
    [0x14, 2, valueOffset],
  ]);
  bytes.write(name, 0x18, 'utf16le');
  bytes.set(value, valueOffset);
  return bytes;
}

/** Encodes an unnamed, nonresident $DATA attribute. `mappingPairs` excludes the terminating zero byte. */
export function encodeNonResidentData(mappingPairs, size, { lowestVcn = 0, validDataLength = size, flags = 0 } = {}) {
  const length = alignTo8(0x40 + mappingPairs.length + 1);
  const bytes = encodeFields(length, [
    [0x00, 4, 0x80],
    [0x04, 4, length],
    [0x08, 1, 1],
    [0x0c, 2, flags],
    [0x10, 8, lowestVcn],
    [0x20, 2, 0x40],
    // Two clusters per compression unit, which keeps the test volumes small.
    [0x22, 1, flags & 1],
    [0x30, 8, size],
    [0x38, 8, validDataLength],
  ]);
  bytes.set(mappingPairs, 0x40);
  return bytes;
}

/** The created, modified, changed and accessed times are `time`, `time + 1`, `time + 2` and `time + 3`. */
function listTimeFields(offset, time) {
  return [0, 1, 2, 3].map((index) => [offset + 8 * index, 8, time + BigInt(index)]);
}

export function encodeStandardInformation(time = BASE_TIME, usn = 0) {
  return encodeResidentAttribute(0x10, encodeFields(0x48, [...listTimeFields(0, time), [0x40, 8, usn]]));
}

export function encodeFileName(name, { parent = encodeFileReference(5, 5), namespace = 1, time = BASE_TIME } = {}) {
  const value = encodeFields(0x42 + 2 * name.length, [
    [0x00, 8, parent],
    ...listTimeFields(0x08, time),
    [0x40, 1, name.length],
    [0x41, 1, namespace],
  ]);
  value.write(name, 0x42, 'utf16le');
  return encodeResidentAttribute(0x30, value);
}

/**
 * Encodes an $MFT of `recordCount` records. `records` maps a record number to `{ attributes, sequence, flags, base }`.
 * The other records are zeroed.
 */
export function encodeMft(records, recordSize = 1024, recordCount = 32) {
  const mft = Buffer.alloc(recordCount * recordSize);
  for (const [number, { attributes, sequence = 1, flags = 1, base = 0 }] of Object.entries(records)) {
    const firstAttributeOffset = alignTo8(0x32 + recordSize / 256);
    const record = encodeFields(recordSize, [
      [0x10, 2, sequence],
      [0x14, 2, firstAttributeOffset],
      [0x16, 2, flags],
      [0x1c, 4, recordSize],
      [0x20, 8, base],
      [0x2c, 4, Number(number)],
    ]);
    record.write('FILE');
    record.set(Buffer.concat([...attributes, Buffer.alloc(4, 0xff)]), firstAttributeOffset);
    mft.set(writeUpdateSequence(record), Number(number) * recordSize);
  }
  return mft;
}

/** Encodes a USN_RECORD_V2, V3 or V4 for file reference (`record`, 3) in the root directory. */
export function encodeUsnRecord({ version = 2, usn, record = 40, name = 'a.txt', reason = 0x100, time = BASE_TIME }) {
  const referenceBytes = version === 2 ? 8 : 16;
  const usnOffset = 8 + 2 * referenceBytes;
  const nameOffset = usnOffset + 0x24;
  const length = version === 4 ? 0x50 : alignTo8(nameOffset + 2 * name.length);
  const versionFields =
    version === 4
      ? [[usnOffset + 0x08, 4, reason]]
      : [
          [usnOffset + 0x08, 8, time],
          [usnOffset + 0x10, 4, reason],
          [usnOffset + 0x1c, 4, 0x20],
          [usnOffset + 0x20, 2, 2 * name.length],
          [usnOffset + 0x22, 2, nameOffset],
        ];
  const bytes = encodeFields(length, [
    [0x00, 4, length],
    [0x04, 2, version],
    [0x08, 8, encodeFileReference(record, 3)],
    [0x08 + referenceBytes, 8, encodeFileReference(5, 5)],
    [usnOffset, 8, usn],
    ...versionFields,
  ]);
  if (version !== 4) bytes.write(name, nameOffset, 'utf16le');
  return bytes;
}
