import { computeMarvin32 } from '../../src/artifacts/registry/transaction-log.ts';
import { buildStruct, encodeUtf16, parseTicks, u16, u32 } from './lnk-builder.ts';

export const WRITTEN = parseTicks('2024-05-07T12:00:00.5000001Z');
const SEGMENT_BYTES = 16_344;

/** Returns the base block of `from`, with `fields` overwritten and a valid checksum. */
export function buildBaseBlock(from, fields = {}) {
  const block = buildStruct(512, { 0: from.subarray(0, 512), ...fields });
  let sum = 0;
  for (let offset = 0; offset < 508; offset += 4) sum ^= block.readInt32LE(offset);
  block.writeInt32LE(sum, 508);
  return block;
}

/** Objects in `root` become keys; strings and buffers become values. A repeated object shares one cell. */
export function buildHive(root, minorVersion = 5) {
  const cells = [Buffer.alloc(32)];
  let end = 32;
  const addCell = (...parts) => {
    const content = Buffer.concat(parts);
    const size = Math.ceil((content.length + 4) / 8) * 8;
    cells.push(buildStruct(size, { 0: -size, 4: content }));
    end += size;
    return end - size;
  };
  const addData = (bytes) => {
    if (bytes.length <= SEGMENT_BYTES || minorVersion < 4) return addCell(bytes);
    const count = Math.ceil(bytes.length / SEGMENT_BYTES);
    const segments = Array.from({ length: count }, (_, index) =>
      bytes.subarray(index * SEGMENT_BYTES, (index + 1) * SEGMENT_BYTES),
    );
    return addCell(Buffer.from('db'), u16(count), u32(addCell(...segments.map((segment) => u32(addCell(segment))))));
  };
  const addValue = ([name, content]) => {
    const bytes = typeof content === 'string' ? encodeUtf16(`${content}\0`) : content;
    const location =
      bytes.length <= 4 ? { 4: 2 ** 31 + bytes.length, 8: bytes } : { 4: bytes.length, 8: addData(bytes) };
    return addCell(buildStruct(20, { 0: 'vk', 2: u16(name.length), ...location, 12: 3, 16: 1 }), Buffer.from(name));
  };
  const offsetByKey = new Map();
  const addKey = ([name, content]) => {
    if (offsetByKey.has(content)) return offsetByKey.get(content);
    const isValue = ([, item]) => typeof item === 'string' || Buffer.isBuffer(item);
    const values = Object.entries(content).filter(isValue).map(addValue);
    const keys = Object.entries(content)
      .filter((entry) => !isValue(entry))
      .map(addKey);
    const addList = (kind, items) => addCell(Buffer.from(kind), u16(items.length), ...items);
    const addHashLeaf = (offsets) =>
      addList(
        'lh',
        offsets.map((offset) => buildStruct(8, { 0: offset })),
      );
    const subkeys =
      keys.length > 2
        ? addList('ri', [addHashLeaf(keys.slice(0, 2)), addList('li', keys.slice(2).map(u32))].map(u32))
        : addHashLeaf(keys);
    const fields = { 20: keys.length, 28: subkeys, 36: values.length, 40: addCell(...values.map(u32), u32(0)) };
    const node = buildStruct(76, { 0: 'nk', 2: u16(0x20), 4: WRITTEN, ...fields, 72: u16(name.length) });
    offsetByKey.set(content, addCell(node, Buffer.from(name)));
    return offsetByKey.get(content);
  };
  const rootOffset = addKey(['ROOT', root]);
  const size = Math.ceil(end / 4096) * 4096;
  const header = buildStruct(512, {
    0: 'regf',
    4: 5,
    8: 5,
    12: WRITTEN,
    20: 1,
    24: minorVersion,
    36: rootOffset,
    40: size,
  });
  return buildStruct(4096 + size, { 0: buildBaseBlock(header), 4096: Buffer.concat(cells) });
}

/** Returns a copy of the hive `bytes` with unequal sequence numbers, as while Windows has it open. */
export function markDirty(bytes) {
  return Buffer.concat([buildBaseBlock(bytes, { 4: bytes.readUInt32LE(8) + 1 }), bytes.subarray(512)]);
}

/** Returns the hive bin sectors of `after` that differ from `before`. */
function listDirtySectors(before, after) {
  const getSector = (bytes, index) => bytes.subarray(4096 + 512 * index, 4096 + 512 * (index + 1));
  const all = Array.from({ length: (after.length - 4096) / 512 }, (_, index) => ({
    index,
    bytes: getSector(after, index),
  }));
  return all.filter(({ index, bytes }) => !bytes.equals(getSector(before, index)));
}

export function buildOldFormatLog(before, after) {
  const dirty = listDirtySectors(before, after);
  const bitmap = buildStruct(512, { 0: 'DIRT' });
  for (const { index } of dirty) bitmap[4 + (index >> 3)] |= 1 << (index & 7);
  return Buffer.concat([buildBaseBlock(after, { 28: 1 }), bitmap, ...dirty.map(({ bytes }) => bytes)]);
}

/** Builds a log with one entry per transition between consecutive `states`, numbered from `first`. */
export function buildNewFormatLog(first, ...states) {
  const entries = states.slice(1).map((after, step) => {
    const dirty = listDirtySectors(states[step], after);
    const entryList = dirty.map(({ index }) => buildStruct(8, { 0: 512 * index, 4: 512 }));
    const body = Buffer.concat([...entryList, ...dirty.map(({ bytes }) => bytes)]);
    const size = Math.ceil((40 + body.length) / 512) * 512;
    return updateEntryHashes(
      buildStruct(size, { 0: 'HvLE', 4: size, 12: first + step, 16: after.length - 4096, 20: dirty.length, 40: body }),
    );
  });
  return Buffer.concat([buildBaseBlock(states[0], { 4: first, 8: first, 28: 6 }), ...entries]);
}

export function updateEntryHashes(entry) {
  entry.writeBigUInt64LE(computeMarvin32(entry.subarray(40)), 24);
  entry.writeBigUInt64LE(computeMarvin32(entry.subarray(0, 32)), 32);
  return entry;
}

const encodeCountedString = (text) => Buffer.concat([u16(2 * text.length), encodeUtf16(text)]);

function createTaggedBuilder(header, tag, between) {
  return (entries) => {
    const parts = entries.flatMap(([path, modified]) => {
      const body = Buffer.concat([encodeCountedString(path), ...between, buildStruct(16, { 0: modified, 8: 4 })]);
      return [buildStruct(12, { 0: tag, 8: body.length }), body];
    });
    return Buffer.concat([buildStruct(header, { 0: header }), ...parts]);
  };
}

function createTableBuilder(signature, header, size, word) {
  return (entries) => {
    let pathOffset = header + size * entries.length;
    const rows = entries.map(([path, modified]) => {
      pathOffset += 2 * path.length;
      return buildStruct(size, { 0: 2 * path.length, [word]: pathOffset - 2 * path.length, [2 * word]: modified });
    });
    return Buffer.concat([
      buildStruct(header, { 0: signature, 4: entries.length }),
      ...rows,
      ...entries.map(([path]) => encodeUtf16(path)),
    ]);
  };
}

/** By Windows version: builds an AppCompatCache value from [path, modified time] pairs. */
export const SHIM_CACHE_BUILDERS = {
  XP: (entries) =>
    Buffer.concat([
      buildStruct(400, {
        0: 0xdeadbeef,
        4: 96,
        8: entries.length,
        16: Buffer.concat(entries.map((_, index) => u32(index + 1))),
      }),
      ...[['\\??\\C:\\remnant.exe', WRITTEN], ...entries].map(([path, modified]) =>
        buildStruct(552, { 0: encodeUtf16(path), 528: modified, 544: WRITTEN }),
      ),
    ]),
  'Vista, 32 bits': createTableBuilder(0xbadc0ffe, 8, 24, 4),
  'Vista, 64 bits': createTableBuilder(0xbadc0ffe, 8, 32, 8),
  '7, 32 bits': createTableBuilder(0xbadc0fee, 128, 32, 4),
  '7, 64 bits': createTableBuilder(0xbadc0fee, 128, 48, 8),
  '8.0': createTaggedBuilder(128, '00ts', [encodeCountedString(''), Buffer.alloc(8)]),
  '8.1': createTaggedBuilder(128, '10ts', [encodeCountedString('Some.Package'), Buffer.alloc(8)]),
  '10': createTaggedBuilder(48, '10ts', []),
  '11': createTaggedBuilder(52, '10ts', []),
};

export function buildControlSet(cache, keyName = 'AppCompatCache') {
  const ComputerName = { ComputerName: { ComputerName: 'DESK-1' } };
  return { Control: { ComputerName, 'Session Manager': { [keyName]: { AppCompatCache: cache } } } };
}
