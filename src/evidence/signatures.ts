import { type ByteSource, isZero, readBytes, readHead } from './byte-source.ts';

/** Offsets in an NTFS boot sector. Defined in this layer because the length of a split image is checked against it. */
export const Boot = {
  BytesPerSector: 0x0b,
  SectorsPerCluster: 0x0d,
  TotalSectors: 0x28,
  MftCluster: 0x30,
  MirrorCluster: 0x38,
  ClustersPerRecord: 0x40,
  Serial: 0x48,
  End: 0x50,
} as const;

const RECORD_SIZES = [1024, 4096];
/** The first 16 records are system files, so even a damaged $MFT has a valid header among them. */
export const MFT_PROBE_BYTES = 16 * 4096;
/** The 16 records that every $MFT starts with. A shorter file is $MFTMirr or an exported record. */
export const MIN_MFT_BYTES = 16 << 10;
const JOURNAL_PAGE_BYTES = 4096;

/** Content type, offset and signature. The first match wins: BitLocker To Go also has the FAT32 signature. */
const SIGNATURES = [
  ['ntfs', 3, 'NTFS    '],
  ['ewf', 0, 'EVF\t\r\n\xff\0'],
  ['vhd', 0, 'conectix'],
  ['vhdx', 0, 'vhdxfile'],
  ['vmdk', 0, 'KDMV'],
  ['qcow2', 0, 'QFI\xfb'],
  ['zip', 0, 'PK\x03\x04'],
  ['zip', 0, 'PK\x05\x06'],
  ['zip', 0, 'PK\x07\x08'],
  ['logfile', 0, 'RSTR'],
  ['logfile', 0, 'CHKD'],
  ['logfile', 4096, 'RSTR'],
  ['BitLocker', 3, '-FVE-FS-'],
  ['BitLocker To Go', 424, '\x3b\xd6\x67\x49\x29\x2e\xd8\x4a\x83\x99\xf6\xa3\x39\xe3\xd0\x01'],
  ['LUKS', 0, 'LUKS\xba\xbe'],
  ['Ex01', 0, 'EVF2\r\n\x81\0'],
  ['L01', 0, 'LVF\t\r\n\xff\0'],
  ['Lx01', 0, 'LEF2\r\n\x81\0'],
  ['AD1', 0, 'ADSEGMENTEDFILE'],
  ['AFF', 0, 'AFF10\r\n'],
  ['VDI', 64, '\x7f\x10\xda\xbe'],
  ['ESXi sparse', 0, 'COWD'],
  ['ESXi sparse', 0, '\xbe\xba\xfe\xca\0\0\0\0'],
  ['gzip', 0, '\x1f\x8b\x08'],
  ['7z', 0, '7z\xbc\xaf\x27\x1c'],
  ['RAR', 0, 'Rar!\x1a\x07'],
  ['xz', 0, '\xfd7zXZ\0'],
  ['bzip2', 4, '1AY&SY'],
  ['Zstandard', 0, '\x28\xb5\x2f\xfd'],
  ['tar', 257, 'ustar'],
  ['exFAT', 3, 'EXFAT   '],
  ['ReFS', 3, 'ReFS\0\0\0\0'],
  ['FAT', 82, 'FAT32   '],
  ['FAT', 54, 'FAT1'],
  ['XFS', 0, 'XFSB'],
  ['APFS', 32, 'NXSB'],
  ['HFS+', 1024, 'H+\0\x04'],
  ['LVM', 512, 'LABELONE'],
] as const;

export type ContentType = (typeof SIGNATURES)[number][0] | 'disk' | 'ext' | 'mft' | 'usn' | 'unknown';

export async function detectContentType(source: ByteSource): Promise<ContentType> {
  return detectHeadType(await readHead(source, MFT_PROBE_BYTES));
}

/** Like `detectContentType`, but also detects a $J that starts with a hole, from its last 1 MiB. */
export async function detectFileType(source: ByteSource): Promise<ContentType> {
  const head = await readHead(source, MFT_PROBE_BYTES);
  if (!isZero(head) || source.size === head.length) return detectHeadType(head);
  const length = Math.min(source.size, 1 << 20);
  return isJournalStart(await readBytes(source, source.size - length, length)) ? 'usn' : 'unknown';
}

function detectHeadType(head: Buffer): ContentType {
  const hasSignature = (offset: number, signature: string) =>
    head.toString('latin1', offset, offset + signature.length) === signature;
  const match = SIGNATURES.find(([, offset, signature]) => hasSignature(offset, signature));
  if (match) return match[0];
  if (hasSignature(512, 'EFI PART') || hasSignature(4096, 'EFI PART') || isPartitionTable(head)) return 'disk';
  if (detectMftRecordSize(head)) return 'mft';
  if (head.subarray(0, 1024).includes('# Disk DescriptorFile')) return 'vmdk';
  if (hasSignature(1080, '\x53\xef') && isZero(head.subarray(512, 1024))) return 'ext';
  return isJournalStart(head) ? 'usn' : 'unknown';
}

export function isNtfsBootSector(head: Buffer): boolean {
  return head.toString('latin1', 3, 11) === 'NTFS    ';
}

export function isPartitionTable(sector: Buffer): boolean {
  if (sector.length < 512 || sector.readUInt16BE(510) !== 0x55aa) return false;
  return [446, 462, 478, 494].every((entry) => (sector[entry] & 0x7f) === 0);
}

/** Returns the record size in the first valid record header, or undefined if `head` is not the start of an $MFT. */
export function detectMftRecordSize(head: Buffer): number | undefined {
  for (let offset = 0; offset + 0x30 <= head.length; offset += 1024) {
    const size = head.readUInt32LE(offset + 0x1c);
    if (head.toString('latin1', offset, offset + 4) !== 'FILE' || !RECORD_SIZES.includes(size) || offset % size !== 0)
      continue;
    // Since XP a record stores its number. A mismatch means that `head` is something else, such as a wiped volume.
    if (offset === 0 || head.readUInt16LE(offset + 4) < 0x30 || head.readUInt32LE(offset + 0x2c) === offset / size)
      return size;
  }
  return undefined;
}

/**
 * Returns true if a version 2 or 3 USN record starts within a page of the first non-zero page.
 * A trimmed journal can start at any byte.
 */
function isJournalStart(bytes: Buffer): boolean {
  let start = 0;
  while (start < bytes.length && isZero(bytes.subarray(start, start + JOURNAL_PAGE_BYTES))) start += JOURNAL_PAGE_BYTES;
  for (let offset = start; offset < Math.min(start + 2 * JOURNAL_PAGE_BYTES, bytes.length - 0x50); offset++) {
    const version = bytes.readUInt32LE(offset + 4);
    if (version !== 2 && version !== 3) continue;
    const nameOffset = version === 2 ? 0x3c : 0x4c;
    const padding = bytes.readUInt32LE(offset) - nameOffset - bytes.readUInt16LE(offset + nameOffset - 4);
    if (bytes.readUInt16LE(offset + nameOffset - 2) === nameOffset && padding >= 0 && padding < 8) return true;
  }
  return false;
}
