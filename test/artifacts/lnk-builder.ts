import CFB from 'cfb';
import { parseTime } from '../../src/core/filetime.ts';

export const parseTicks = (text) => parseTime(text) as bigint;
export const encodeUtf16 = (text) => Buffer.from(text, 'utf16le');

/** Returns `size` bytes with `fields` by offset. Numbers take 32 bits, and bigints 64. */
export function buildStruct(size, fields = {}) {
  const bytes = Buffer.alloc(size);
  for (const [at, value] of Object.entries<number | bigint | Buffer | string>(fields)) {
    if (typeof value === 'bigint') bytes.writeBigUInt64LE(value, +at);
    else if (typeof value === 'number') bytes.writeUInt32LE(value >>> 0, +at);
    else bytes.set(Buffer.from(value as string, 'latin1'), +at);
  }
  return bytes;
}

export const u16 = (value) => Buffer.from([value & 255, value >> 8]);
export const u32 = (value) => buildStruct(4, { 0: value });

export const CREATED = parseTicks('2024-03-05T10:20:30.1234567Z');
export const MODIFIED = parseTicks('2024-04-06T11:21:33.7654321Z');

function encodeFatTime(ticks) {
  const date = new Date(Number((ticks - parseTicks('1970-01-01T00:00:00Z') + 19_999_999n) / 20_000_000n) * 2000);
  return Buffer.concat([
    u16(((date.getUTCFullYear() - 1980) << 9) | ((date.getUTCMonth() + 1) << 5) | date.getUTCDate()),
    u16((date.getUTCHours() << 11) | (date.getUTCMinutes() << 5) | (date.getUTCSeconds() / 2)),
  ]);
}

function buildShellItem({
  name = 'plan.txt',
  created = CREATED,
  modified = MODIFIED,
  sequence = 7,
  isWrapped = false,
}) {
  const entry = buildStruct(24, { 2: '\x32', 8: encodeFatTime(modified), 14: 'SHORT.TXT' });
  const head = isWrapped ? Buffer.concat([buildStruct(10, { 2: '\x74', 6: 'CFSF' }), entry, Buffer.alloc(34)]) : entry;
  const size = 46 + 2 * name.length + 4;
  const fields = {
    0: u16(size),
    2: u16(9),
    4: 0xbeef0004,
    8: encodeFatTime(created),
    16: u16(46),
    20: 4242,
    26: u16(sequence),
  };
  const item = Buffer.concat([
    head,
    buildStruct(size, { ...fields, 46: encodeUtf16(name), [size - 2]: u16(head.length) }),
  ]);
  item.writeUInt16LE(item.length);
  return item;
}

/** Builds an LNK file. The default target is C:\Data\plan.txt, with file reference 4242-7. */
export function buildLnk(options = {}) {
  const { created = CREATED, modified = MODIFIED, base = 'C:\\Data\\plan.txt', rest = '', item = {} } = options;
  const { isUnicode = false, isLocal = true, driveType = 3, flags = 0 } = options;
  const items = Buffer.concat([buildStruct(25, { 0: u16(25), 2: '\x2fC:\\' }), buildShellItem(item), u16(0)]);
  const header = isUnicode ? 36 : 28;
  const texts = [base, rest].map((text) => Buffer.from(`${text}\0`, 'latin1'));
  if (isUnicode) texts.push(encodeUtf16(`${base}\0`), encodeUtf16(`${rest}\0`));
  const at = (index) => header + 17 + Buffer.concat(texts.slice(0, index)).length;
  const info = buildStruct(at(4), {
    ...{ 0: at(4), 4: header, 8: isLocal ? 1 : 2, 12: header, 16: at(0), 24: at(1) },
    ...(isUnicode && { 28: at(2), 32: at(3) }),
    [header]: buildStruct(17, { 0: 17, 4: driveType, 8: 0xc0ffee01, 12: 16 }),
    [at(0)]: Buffer.concat(texts),
  });
  return Buffer.concat([
    buildStruct(76, { 0: 76, 4: 0x21401, 12: 0xc0, 19: 'F', 20: 0xa3 | flags, 28: created, 44: modified }),
    ...[u16(items.length), items, info],
    ...[u16(17), encodeUtf16('--password hunter')],
    ...[buildStruct(96, { 0: 96, 4: 0xa0000003, 8: 88, 16: 'desk-1' }), u32(0)],
  ]);
}

/** Uses the `cfb` package, which shares no code with the parser under test. */
export function buildAutomaticDestinations(entries, version = 4) {
  const file = CFB.utils.cfb_new();
  const index = entries.map(({ link, used, uses = 1, properties = 0 }, position) => {
    const number = position + 9;
    if (link) CFB.utils.cfb_add(file, number.toString(16), link, { unsafe: true });
    const entry = buildStruct(version === 1 ? 112 : 128, { 88: number, 100: used, ...(version > 1 && { 116: uses }) });
    entry.writeFloatLE(uses, 96);
    const store = version === 1 ? [] : [u32(properties), Buffer.alloc(properties, 1)];
    return Buffer.concat([entry, u16(3), encodeUtf16('C:\\'), ...store]);
  });
  CFB.utils.cfb_add(file, 'DestList', Buffer.concat([buildStruct(32, { 0: version, 4: entries.length }), ...index]));
  return Buffer.from(CFB.write(file, { type: 'buffer' }));
}

export function buildCustomDestinations(links) {
  const objects = links.flatMap((link) => [link.subarray(4, 20), link]);
  return Buffer.concat([buildStruct(20, { 0: 2, 4: 1, 12: 2, 16: links.length }), ...objects, u32(0xbabffbab)]);
}
