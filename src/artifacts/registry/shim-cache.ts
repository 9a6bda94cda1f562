import type { FileTime } from '../../core/filetime.ts';
import type { FileTree, TreeFile } from '../../evidence/file-tree.ts';
import { enforceLimit } from '../../evidence/limits.ts';
import type { RawObservation } from '../observation.ts';
import type { ArtifactReader, ParseResult } from '../parser.ts';
import { createDamageError, type DamageCollector, type Structure } from '../structure.ts';
import { type Hive, type Key, parseHive, type ValueData } from './hive.ts';

/** One entry of the `AppCompatCache` value. Layout: winreg-kb, "Application compatibility cache". */
interface CacheEntry {
  readonly path: string;
  /** The offset of the file's modified time in the value. */
  readonly modifiedOffset: number;
  /** The entry's last update time. Only XP stores it. */
  readonly updated: FileTime | null;
}

const XP = { signature: 0xdeadbeef, header: 400, entry: 552, path: 528, slots: 96 };
/** Header and entry sizes, by signature, of the formats that have an entry table followed by the paths. */
const TABLE_FORMATS = new Map([
  [0xbadc0ffe, { header: 8, entry32: 24, entry64: 32 }], // Server 2003 and Vista
  [0xbadc0fee, { header: 128, entry32: 32, entry64: 48 }], // 7
]);
const WINDOWS_8_HEADER = 128;
const WINDOWS_10_HEADERS = [48, 52];
const TAGS = ['00ts', '10ts'];

/** Yields lazily, so that entries before any damage remain usable. */
function readCacheEntries(cache: Structure): Iterable<CacheEntry> {
  if (cache.size === 0) return [];
  const signature = cache.u32(0);
  const table = TABLE_FORMATS.get(signature);
  if (table) return readTableEntries(cache, table);
  if (signature === XP.signature) return readXpEntries(cache);
  if (WINDOWS_10_HEADERS.includes(signature)) return readTaggedEntries(cache, signature);
  // Windows 8.0 does not always start with its header's size.
  if (signature === WINDOWS_8_HEADER || signature === 0) return readTaggedEntries(cache, WINDOWS_8_HEADER);
  throw createDamageError(`the ShimCache has an unknown format, 0x${signature.toString(16)}`);
}

/** The header lists the slots in use. The other slots contain stale data. */
function* readXpEntries(cache: Structure): Generator<CacheEntry> {
  for (let index = 0; index < Math.min(cache.u32(8), XP.slots); index++) {
    const offset = XP.header + XP.entry * cache.u32(16 + 4 * index);
    yield {
      path: cache.readText('utf16le', offset, XP.path),
      modifiedOffset: offset + XP.path,
      updated: cache.readTime(offset + XP.path + 16),
    };
  }
}

function* readTableEntries(
  cache: Structure,
  sizes: { header: number; entry32: number; entry64: number },
): Generator<CacheEntry> {
  const count = cache.u32(4);
  // A 64-bit entry has padding where a 32-bit entry has the path offset.
  const is64Bit = count > 0 && cache.u32(sizes.header + 4) === 0;
  const [size, pathField, timeField] = is64Bit ? [sizes.entry64, 8, 16] : [sizes.entry32, 4, 8];
  for (let index = 0, pathBytes = 0; index < count; index++) {
    const offset = sizes.header + index * size;
    pathBytes += cache.u16(offset);
    if (pathBytes > cache.size)
      throw createDamageError(`ShimCache paths overlap: they total ${pathBytes} bytes in a value of ${cache.size}`);
    const path = cache.readText('utf16le', cache.u32(offset + pathField), cache.u16(offset));
    yield { path, modifiedOffset: offset + timeField, updated: null };
  }
}

function* readTaggedEntries(cache: Structure, header: number): Generator<CacheEntry> {
  // Zeros may follow the last entry.
  for (let offset = header; offset < cache.size && cache.u32(offset) !== 0;) {
    if (!TAGS.includes(cache.readText('latin1', offset, 4)))
      throw createDamageError(`the ShimCache has no 00ts or 10ts tag at offset ${offset}`);
    const entry = cache.slice('a ShimCache entry', offset + 12, cache.u32(offset + 8));
    let timeOffset = 2 + entry.u16(0);
    // Windows 8 stores a package name and two flag fields between the path and the timestamp.
    if (header === WINDOWS_8_HEADER) timeOffset += 2 + entry.u16(timeOffset) + 8;
    // The size of the remaining data follows the timestamp. A mismatch means that the layout is different.
    if (timeOffset + 12 + entry.u32(timeOffset + 8) !== entry.size)
      throw createDamageError(`the ShimCache entry at offset ${offset} has inconsistent sizes`);
    yield { path: entry.readText('utf16le', 2, entry.u16(0)), modifiedOffset: offset + 12 + timeOffset, updated: null };
    offset += 12 + entry.size;
  }
}

/** Matches `C:\`, `\??\C:\` and Windows 8's `SYSVOL\`. Excludes shares, devices and Store apps. */
const LOCAL_PATH_PATTERN = /^(?:(?:\\[\\?]\?\\)?[a-z]:|SYSVOL)\\/i;
/** Windows keeps 1,024 in each control set. */
const MAX_ENTRY_COUNT = 100_000;

export function parseShimCache(file: TreeFile, reader: ArtifactReader, tree: FileTree): Promise<ParseResult> {
  return parseHive(file, reader, tree, readShimCache);
}

/** Reads every control set, because an older set can retain an older timestamp. */
function readShimCache(hive: Hive, damage: DamageCollector): RawObservation[] {
  const observationsByKey = new Map<string, RawObservation>();
  const readControlSet = (controlSet: Key) => {
    const control = /^ControlSet\d+$/i.test(controlSet.name) ? controlSet.findSubkey('Control') : undefined;
    const manager = control?.findSubkey('Session Manager');
    const [cache] =
      (manager?.findSubkey('AppCompatCache') ?? manager?.findSubkey('AppCompatibility'))?.readValues(
        'AppCompatCache',
      ) ?? [];
    if (!cache) return;
    const [name] = control?.findSubkey('ComputerName', 'ComputerName')?.readValues('ComputerName') ?? [];
    for (const observation of readCacheObservations(cache, name?.fields.readText('utf16le', 0) || null)) {
      // Truncated because V8 hashes a very long string by its length alone, which makes lookups slow.
      const key = `${observation.value} ${observation.subject.path?.slice(-4096)}`;
      if (!observationsByKey.has(key)) observationsByKey.set(key, observation);
      enforceLimit('the ShimCache', observationsByKey.size, MAX_ENTRY_COUNT, 'entries');
    }
  };
  for (const openKey of hive.root.listSubkeys()) damage.tryRead(() => readControlSet(openKey()));
  return [...observationsByKey.values()];
}

function* readCacheObservations(cache: ValueData, machine: string | null): Generator<RawObservation> {
  for (const { path, modifiedOffset, updated } of readCacheEntries(cache.fields)) {
    const value = cache.fields.readTime(modifiedOffset);
    if (value === null || !LOCAL_PATH_PATTERN.test(path)) continue;
    yield {
      source: 'ShimCache',
      event: 'cached',
      field: 'modified',
      relation: 'was',
      value,
      before: null,
      resolution: 0,
      // The key's write time is not used: it is the time of the shutdown that saved the cache.
      at: updated,
      basis: 'stored',
      process: null,
      ...cache.getFilePosition(modifiedOffset),
      subject: { path, reference: null, serial: null, machine },
    };
  }
}
