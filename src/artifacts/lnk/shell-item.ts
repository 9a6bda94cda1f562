import type { Subject } from '../observation.ts';
import type { Structure } from '../structure.ts';

/** A file entry shell item, as cached by Explorer. Layout: libfwsi, "Windows Shell Item format". */
export interface FileItem {
  readonly name: string;
  /** Unix seconds, from FAT times: UTC, rounded up to an even second. */
  readonly created: number;
  readonly modified: number;
  readonly reference: Subject['reference'];
}

const FILE_EXTENSION_SIGNATURE = 0xbeef0004;
/** Items under a user profile directory wrap a file entry at `offset`. */
const DELEGATE_ITEM = { type: 0x74, signature: 'CFSF', offset: 10 };
/** The extension block version of Windows Vista. */
const MIN_VERSION_WITH_REFERENCE = 7;

/** Returns the last item of `list` if it is a file entry, and null for known folders, libraries and searches. */
export function readLastFileItem(list: Structure): FileItem | null {
  let last: Structure | undefined;
  for (let offset = 0; list.u16(offset) !== 0; offset += last.size)
    last = list.slice('a shell item', offset, list.u16(offset));
  return last && last.size >= 16 ? readFileItem(last) : null;
}

function readFileItem(item: Structure): FileItem | null {
  const isDelegate = item.bytes[2] === DELEGATE_ITEM.type && item.readText('latin1', 6, 4) === DELEGATE_ITEM.signature;
  const entryOffset = isDelegate ? DELEGATE_ITEM.offset : 0;
  if ((item.bytes[entryOffset + 2] & 0x70) !== 0x30) return null;
  // An item with extension blocks ends with the offset of the first block.
  const offset = item.u16(item.size - 2);
  if (offset + 8 > item.size || item.u32(offset + 4) !== FILE_EXTENSION_SIGNATURE) return null;
  const block = item.slice("a shell item's extension", offset, item.u16(offset));
  return {
    name: block.readText('utf16le', block.u16(16)),
    created: readFatTime(block, 8),
    modified: readFatTime(item, entryOffset + 8),
    reference: block.u16(2) >= MIN_VERSION_WITH_REFERENCE ? readFileReference(block) : null,
  };
}

/** Returns null for other file systems, which store a position here and no sequence number. */
function readFileReference(block: Structure): Subject['reference'] {
  const [record, high, sequence] = [block.u32(20), block.u16(24), block.u16(26)];
  return record !== 0 && high === 0 && sequence !== 0 ? { record, sequence } : null;
}

function readFatTime(fields: Structure, offset: number): number {
  const [date, time] = [fields.u16(offset), fields.u16(offset + 2)];
  const day = Date.UTC(1980 + (date >> 9), ((date >> 5) & 15) - 1, date & 31) / 1000;
  return day + (time >> 11) * 3600 + ((time >> 5) & 63) * 60 + (time & 31) * 2;
}
