import type { FileTime } from '../../core/filetime.ts';
import { LNK_SIGNATURE, type LnkOrigin, readLnkObservations } from '../lnk/lnk.ts';
import type { ParseResult } from '../parser.ts';
import { createDamageError, DamageCollector, Structure } from '../structure.ts';
import { openCompoundFile } from './compound-file.ts';

interface DestListEntry {
  readonly lastAccessTime: FileTime | null;
  readonly isAccessedOnce: boolean;
}

const DEST_LIST_HEADER_BYTES = 32;
/** 1.0 as a float. Before Windows 10 an entry has no access count, only a score that each access raises by 1. */
const SINGLE_ACCESS_SCORE = 0x3f800000;

/** Returns the DestList entries by stream name. Layout: dtformats, "Jump lists format". */
function parseDestList(bytes: Buffer): Map<string, DestListEntry> {
  const entries = new Map<string, DestListEntry>();
  if (bytes.length === 0) return entries;
  const list = new Structure('the DestList', bytes);
  const isBeforeWindows10 = list.u32(0) === 1;
  for (let offset = DEST_LIST_HEADER_BYTES, remainingCount = list.u32(4); remainingCount > 0; remainingCount--) {
    const isAccessedOnce = isBeforeWindows10
      ? list.u32(offset + 96) === SINGLE_ACCESS_SCORE
      : list.u32(offset + 116) === 1;
    entries.set(list.u32(offset + 88).toString(16), { lastAccessTime: list.readTime(offset + 100), isAccessedOnce });
    offset += isBeforeWindows10 ? 112 : 128;
    offset += 2 + 2 * list.u16(offset);
    // A property store, usually empty, follows the path.
    if (!isBeforeWindows10) offset += 4 + list.u32(offset);
  }
  return entries;
}

type Container = Pick<LnkOrigin, 'source' | 'file'>;

const CUSTOM_VERSION = 2;
const CATEGORY_FOOTER = 0xbabffbab;

/** An automaticDestinations-ms file has one stream per LNK, named by its entry number, and a DestList index. */
export function parseAutomaticDestinations(bytes: Buffer, container: Container): ParseResult {
  const streams = openCompoundFile(bytes);
  const damage = new DamageCollector();
  const index = streams.get('DestList');
  const entries = index && damage.tryRead(() => parseDestList(index().bytes));
  for (const name of entries?.keys() ?? [])
    if (!streams.has(name)) damage.add(`DestList entry ${name} has no LNK stream`);

  const links = [...streams].filter(([name]) => /^[0-9a-f]+$/.test(name));
  const observations = links.flatMap(([name, readStream]) => {
    const readEntry = () => {
      const { bytes, getFileOffset } = readStream();
      return readLnkObservations(bytes, {
        ...container,
        at: getLnkWriteTime(entries?.get(name)),
        getFileOffset,
      });
    };
    return damage.tryRead(readEntry) ?? [];
  });
  const times = [...(entries?.values() ?? [])]
    .flatMap(({ lastAccessTime }) => lastAccessTime ?? [])
    .sort((a, b) => Number(a - b));
  const period = times.length > 0 ? { from: times[0], to: times[times.length - 1] } : undefined;
  return { observations, period, damage: damage.summary };
}

/** Known only after a single access: a later access updates `entry` but can leave the LNK unchanged. */
function getLnkWriteTime(entry: DestListEntry | undefined): FileTime | null {
  return entry?.isAccessedOnce ? entry.lastAccessTime : null;
}

/** A customDestinations-ms file has objects of any class, without sizes, so LNKs are located by signature. */
export function parseCustomDestinations(bytes: Buffer, container: Container): ParseResult {
  const list = new Structure('the Jump List', bytes);
  if (list.u32(0) !== CUSTOM_VERSION)
    throw createDamageError(`not a Jump List: version is ${list.u32(0)}; expected ${CUSTOM_VERSION}`);
  const damage = new DamageCollector();
  if (list.u32(4) > 0 && list.u32(list.size - 4) !== CATEGORY_FOOTER)
    damage.add('Jump List is truncated: the category footer is missing');

  const starts: number[] = [];
  for (let start = bytes.indexOf(LNK_SIGNATURE); start >= 0; start = bytes.indexOf(LNK_SIGNATURE, start + 1))
    starts.push(start);
  const observations = starts.flatMap((start, index) => {
    const origin = { ...container, at: null, getFileOffset: (offset: number) => start + offset };
    return damage.tryRead(() => readLnkObservations(bytes.subarray(start, starts[index + 1]), origin)) ?? [];
  });
  return { observations, damage: damage.summary };
}
