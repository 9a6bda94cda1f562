import type { FileTime } from '../../core/filetime.ts';
import { toDataView } from '../../evidence/byte-source.ts';
import { createDamageError, type DamageCollector, Structure } from '../structure.ts';

/** The header of a hive or transaction log. Layout: Maxim Suhanov, "Windows registry file format specification". */
export interface BaseBlock {
  /** Incremented before and after each write. They differ in a dirty hive. */
  readonly primarySequence: number;
  readonly secondarySequence: number;
  readonly lastWritten: FileTime;
  readonly minorVersion: number;
  readonly rootCell: number;
  readonly binsSize: number;
}

/** The hive bins follow the base block. Cell and dirty page offsets are relative to this offset. */
export const BINS_OFFSET = 4096;
export const SECTOR_BYTES = 512;

/** Returns null if the signature or checksum is wrong. */
export function parseBaseBlock(bytes: Buffer): BaseBlock | null {
  if (bytes.length < SECTOR_BYTES || bytes.toString('latin1', 0, 4) !== 'regf') return null;
  let checksum = 0;
  for (let offset = 0; offset < SECTOR_BYTES - 4; offset += 4) checksum ^= bytes.readInt32LE(offset);
  if (bytes.readInt32LE(SECTOR_BYTES - 4) !== (checksum === 0 ? 1 : checksum === -1 ? -2 : checksum)) return null;
  return {
    primarySequence: bytes.readUInt32LE(4),
    secondarySequence: bytes.readUInt32LE(8),
    lastWritten: bytes.readBigUInt64LE(12) as FileTime,
    minorVersion: bytes.readUInt32LE(24),
    rootCell: bytes.readUInt32LE(36),
    binsSize: bytes.readUInt32LE(40),
  };
}

const MARVIN_SEED = { low: 0x7a4e55c5, high: 0x82ef4d88 };

const rotateLeft = (word: number, bitCount: number) => (word << bitCount) | (word >>> (32 - bitCount));

/** Marvin32 with the transaction log seed. `bytes.length` must be a multiple of 4. */
export function computeMarvin32(bytes: Uint8Array): bigint {
  const view = toDataView(bytes);
  let [low, high] = [MARVIN_SEED.low | 0, MARVIN_SEED.high | 0];
  // The padding is two more words: 0x80 and zero.
  for (let offset = 0; offset < bytes.length + 8; offset += 4) {
    low = (low + (offset < bytes.length ? view.getInt32(offset, true) : offset === bytes.length ? 0x80 : 0)) | 0;
    high ^= low;
    low = (rotateLeft(low, 20) + high) | 0;
    high = rotateLeft(high, 9) ^ low;
    low = (rotateLeft(low, 27) + high) | 0;
    high = rotateLeft(high, 19);
  }
  return (BigInt(high >>> 0) << 32n) | BigInt(low >>> 0);
}

/** Replaces whole sectors of the hive bins. */
interface DirtyPage {
  readonly bytes: Buffer;
  readonly binsOffset: number;
  readonly logOffset: number;
}

/** One atomic write to a hive. */
export interface Transaction {
  readonly file: string;
  readonly sequence: number;
  readonly binsSize: number;
  readonly pages: readonly DirtyPage[];
}

export interface TransactionLog {
  readonly base: BaseBlock;
  /** Up to Windows 8, a log has one transaction, described by a bitmap of dirty sectors. */
  readonly isOldFormat: boolean;
  readonly transactions: readonly Transaction[];
}

const ENTRY_HEADER_BYTES = 40;

/** Returns null for an empty log. Parsing stops at a damaged entry, as in Windows. */
export function parseTransactionLog(file: string, bytes: Buffer, damage: DamageCollector): TransactionLog | null {
  const signature = bytes.toString('latin1', SECTOR_BYTES, SECTOR_BYTES + 4);
  if (signature !== 'DIRT' && signature !== 'HvLE') return null;
  const base = parseBaseBlock(bytes);
  if (!base || base.primarySequence !== base.secondarySequence)
    throw createDamageError(`the base block of ${file} is damaged`);
  const log = new Structure(file, bytes);
  const isOldFormat = signature === 'DIRT';
  return {
    base,
    isOldFormat,
    transactions: isOldFormat ? [readDirtyVector(log, base)] : readLogEntries(log, base, damage),
  };
}

function readDirtyVector(log: Structure, base: BaseBlock): Transaction {
  const bitmap = log.slice('the dirty vector', SECTOR_BYTES + 4, Math.floor(base.binsSize / SECTOR_BYTES / 8)).bytes;
  const pages: DirtyPage[] = [];
  let logOffset = SECTOR_BYTES * Math.ceil((SECTOR_BYTES + 4 + bitmap.length) / SECTOR_BYTES);
  for (let sector = 0; sector < 8 * bitmap.length; sector++) {
    if (!(bitmap[sector >> 3] & (1 << (sector & 7)))) continue;
    pages.push({
      bytes: log.slice('a page', logOffset, SECTOR_BYTES).bytes,
      binsOffset: sector * SECTOR_BYTES,
      logOffset,
    });
    logOffset += SECTOR_BYTES;
  }
  return { file: log.name, sequence: base.primarySequence, binsSize: base.binsSize, pages };
}

/** A log is overwritten from its start, so an entry with an unexpected sequence number is stale. */
function readLogEntries(log: Structure, base: BaseBlock, damage: DamageCollector): Transaction[] {
  const transactions: Transaction[] = [];
  for (let offset = SECTOR_BYTES; offset + ENTRY_HEADER_BYTES <= log.size; offset += log.u32(offset + 4)) {
    if (
      log.readText('latin1', offset, 4) !== 'HvLE' ||
      log.u32(offset + 12) !== base.primarySequence + transactions.length
    )
      break;
    const transaction = damage.tryRead(() => readLogEntry(log, offset));
    if (!transaction) break;
    transactions.push(transaction);
  }
  return transactions;
}

function readLogEntry(log: Structure, start: number): Transaction {
  const entry = log.slice(`entry ${log.u32(start + 12)}`, start, log.u32(start + 4));
  const createError = (reason: string) => createDamageError(`${entry.name} of ${log.name} is damaged: ${reason}`);
  const matchesHash = (from: number, to: number, offset: number) =>
    computeMarvin32(entry.bytes.subarray(from, to)) === entry.bytes.readBigUInt64LE(offset);
  if (entry.size === 0 || entry.size % SECTOR_BYTES !== 0)
    throw createError(`size ${entry.size} is not a positive multiple of ${SECTOR_BYTES}`);
  if (!matchesHash(0, 32, 32) || !matchesHash(ENTRY_HEADER_BYTES, entry.size, 24))
    throw createError('Marvin32 hash mismatch');

  const binsSize = entry.u32(16);
  const list = entry.slice('the dirty page list', ENTRY_HEADER_BYTES, 8 * entry.u32(20));
  const pages: DirtyPage[] = [];
  for (let offset = 0, dataOffset = ENTRY_HEADER_BYTES + list.size; offset < list.size; offset += 8) {
    const [binsOffset, size] = [list.u32(offset), list.u32(offset + 4)];
    if (size === 0 || size % SECTOR_BYTES !== 0 || binsOffset % SECTOR_BYTES !== 0 || binsOffset + size > binsSize)
      throw createError(`invalid page of ${size} bytes at offset ${binsOffset}`);
    pages.push({ bytes: entry.slice('a page', dataOffset, size).bytes, binsOffset, logOffset: start + dataOffset });
    dataOffset += size;
  }
  return { file: log.name, sequence: entry.u32(12), binsSize, pages };
}
