// The contents of $Boot, $UpCase, $AttrDef and $Secure.

import { SECURITY_ID } from './file-record.ts';
import { encodeViewEntry } from './index-tree.ts';
import { PAGE_BYTES, SECTOR_BYTES, StructWriter } from './struct.ts';

export interface Geometry {
  readonly clusterSize: number;
  readonly recordSize: number;
}

export const BOOT_FILE_BYTES = 8192;
/** In bytes. A multiple of every supported cluster size. */
export const MFT_OFFSET = 65_536;

export function encodeBootSector(
  { clusterSize, recordSize }: Geometry,
  clusterCount: number,
  mirrorLcn: number,
  serial: bigint,
) {
  // A size below one cluster is stored as the negated base-2 logarithm.
  const encodeSize = (size: number) => (size < clusterSize ? 256 - Math.log2(size) : size / clusterSize);
  const writer = new StructWriter(BOOT_FILE_BYTES).bytes(Buffer.of(0xeb, 0x52, 0x90)).text('NTFS    ', 'latin1');
  writer
    .u16(SECTOR_BYTES)
    .u8(clusterSize / SECTOR_BYTES)
    .seek(0x15)
    .u8(0xf8)
    .u16(0)
    .u16(63)
    .u16(255)
    .seek(0x24)
    .u32(0x80_0080);
  writer
    .u64((clusterCount * clusterSize) / SECTOR_BYTES)
    .u64(MFT_OFFSET / clusterSize)
    .u64(mirrorLcn);
  return writer.u32(encodeSize(recordSize)).u32(encodeSize(PAGE_BYTES)).u64(serial).seek(510).u16(0xaa55).buffer;
}

/** Maps Latin-1 only, so that $UpCase does not depend on the runtime's Unicode version. */
export function upcase(text: string): string {
  return text.replace(/[a-zà-öø-þ]+/g, (letters) => letters.toUpperCase());
}

export const UPCASE_TABLE = Buffer.from(
  upcase(Array.from({ length: 0x1_0000 }, (_, unit) => String.fromCharCode(unit)).join('')),
  'utf16le',
);

const ATTRIBUTE_NAMES = `STANDARD_INFORMATION ATTRIBUTE_LIST FILE_NAME OBJECT_ID SECURITY_DESCRIPTOR VOLUME_NAME
  VOLUME_INFORMATION DATA INDEX_ROOT INDEX_ALLOCATION BITMAP REPARSE_POINT EA_INFORMATION EA`.split(/\s+/);

export const ATTRIBUTE_DEFINITIONS = Buffer.concat(
  ATTRIBUTE_NAMES.map((name, index) => {
    const writer = new StructWriter(160)
      .text(`$${name}`)
      .seek(128)
      .u32(0x10 * (index + 1));
    return writer.seek(152).u64(2n ** 64n - 1n).buffer;
  }),
  2560,
);

const ADMINISTRATORS = new StructWriter(16).u8(1).u8(2).seek(7).u8(5).u32(32).u32(544).buffer;
const DESCRIPTOR = new StructWriter(52)
  .u16(1)
  .u16(0x8000)
  .u32(20)
  .u32(36)
  .seek(20)
  .bytes(ADMINISTRATORS)
  .bytes(ADMINISTRATORS).buffer;

function hashSecurityDescriptor(descriptor: Buffer): number {
  let hash = 0;
  for (let offset = 0; offset < descriptor.length; offset += 4) {
    hash = (descriptor.readUInt32LE(offset) + ((hash << 3) | (hash >>> 29))) >>> 0;
  }
  return hash;
}

const SDS_HEADER = new StructWriter(20)
  .u32(hashSecurityDescriptor(DESCRIPTOR))
  .u32(SECURITY_ID)
  .u64(0)
  .u32(20 + DESCRIPTOR.length).buffer;
const SDS_MIRROR_OFFSET = 0x4_0000;
const SDS_ENTRY = Buffer.concat([SDS_HEADER, DESCRIPTOR]);

export const SECURE = {
  stream: new StructWriter(SDS_MIRROR_OFFSET + SDS_ENTRY.length)
    .bytes(SDS_ENTRY)
    .seek(SDS_MIRROR_OFFSET)
    .bytes(SDS_ENTRY).buffer,
  byHash: encodeViewEntry(SDS_HEADER.subarray(0, 8), SDS_HEADER),
  byId: encodeViewEntry(SDS_HEADER.subarray(4, 8), SDS_HEADER),
};
