import { AttributeType, encodeResidentAttribute, sumLengths } from './file-record.ts';
import { alignUp, applyFixups, type FileReference, PAGE_BYTES, SECTOR_BYTES, StructWriter } from './struct.ts';

export const Collation = {
  FileName: 0x01,
  Number: 0x10,
  SecurityHash: 0x12,
} as const;
export type Collation = (typeof Collation)[keyof typeof Collation];

const HAS_CHILD = 1;
const LAST_ENTRY = 2;
const FIRST_ENTRY_OFFSET = 0x40;
const END_ENTRY = new StructWriter(16).u64(0).u16(16).u16(0).u16(LAST_ENTRY).buffer;

export function encodeNameEntry(file: FileReference, fileName: Buffer): Buffer {
  const length = alignUp(16 + fileName.length);
  return new StructWriter(length).reference(file).u16(length).u16(fileName.length).u32(0).bytes(fileName).buffer;
}

/** Encodes an entry of a view index, such as $SDH or $SII. */
export function encodeViewEntry(key: Buffer, data: Buffer): Buffer {
  const length = alignUp(16 + key.length + data.length);
  const writer = new StructWriter(length)
    .u16(16 + key.length)
    .u16(data.length)
    .u32(0);
  return writer.u16(length).u16(key.length).u32(0).bytes(key).bytes(data).buffer;
}

/** Encodes $INDEX_ROOT. If `childVcn` is given, the end entry points to that INDX block. */
export function encodeIndexRoot(
  name: string,
  collation: Collation,
  entries: readonly Buffer[],
  clusterSize: number,
  childVcn?: number,
): Buffer {
  const node = Buffer.concat([...entries, addChildPointer(childVcn, END_ENTRY)]);
  const writer = new StructWriter(32 + node.length).u32(collation === Collation.FileName ? AttributeType.FileName : 0);
  writer.u32(collation).u32(PAGE_BYTES).u32(getVcnsPerBlock(clusterSize));
  writer
    .u32(16)
    .u32(16 + node.length)
    .u32(16 + node.length);
  return encodeResidentAttribute(
    AttributeType.IndexRoot,
    writer.u32(childVcn === undefined ? 0 : 1).bytes(node).buffer,
    name,
  );
}

/** Builds a B-tree of INDX blocks over `sortedEntries`, bottom up. `topVcn` identifies the top block. */
export function encodeIndexBlocks(
  sortedEntries: readonly Buffer[],
  clusterSize: number,
): { blocks: Buffer; topVcn: number } {
  const blocks: Buffer[] = [];
  const appendBlock = (entries: readonly Buffer[], lastChildVcn: number | undefined) => {
    const vcn = blocks.length * getVcnsPerBlock(clusterSize);
    blocks.push(encodeIndexBlock(vcn, entries, lastChildVcn));
    return vcn;
  };
  let level = sortedEntries.map((entry) => ({ entry, childVcn: undefined as number | undefined }));
  let lastChildVcn: number | undefined;
  while (true) {
    const parentLevel: typeof level = [];
    let node: Buffer[] = [];
    level.forEach(({ entry, childVcn }, index) => {
      // Nodes are half full, as after a split. The last entry is never promoted, so no node is empty.
      if (sumLengths(node) < PAGE_BYTES / 2 || index === level.length - 1) node.push(addChildPointer(childVcn, entry));
      else {
        parentLevel.push({ entry, childVcn: appendBlock(node, childVcn) });
        node = [];
      }
    });
    lastChildVcn = appendBlock(node, lastChildVcn);
    if (parentLevel.length === 0) return { blocks: Buffer.concat(blocks), topVcn: lastChildVcn };
    level = parentLevel;
  }
}

function getVcnsPerBlock(clusterSize: number): number {
  return PAGE_BYTES / (clusterSize > PAGE_BYTES ? SECTOR_BYTES : clusterSize);
}

function addChildPointer(childVcn: number | undefined, entry: Buffer): Buffer {
  if (childVcn === undefined) return entry;
  const writer = new StructWriter(entry.length + 8).bytes(entry).u64(childVcn);
  return writer
    .seek(8)
    .u16(entry.length + 8)
    .seek(12)
    .u16(entry.readUInt16LE(12) | HAS_CHILD).buffer;
}

function encodeIndexBlock(vcn: number, entries: readonly Buffer[], lastChildVcn: number | undefined): Buffer {
  const node = Buffer.concat([...entries, addChildPointer(lastChildVcn, END_ENTRY)]);
  const nodeHeaderOffset = 0x18;
  const writer = new StructWriter(PAGE_BYTES)
    .text('INDX', 'latin1')
    .u16(0x28)
    .u16(PAGE_BYTES / SECTOR_BYTES + 1)
    .u64(0)
    .u64(vcn);
  writer
    .u32(FIRST_ENTRY_OFFSET - nodeHeaderOffset)
    .u32(FIRST_ENTRY_OFFSET - nodeHeaderOffset + node.length)
    .u32(PAGE_BYTES - nodeHeaderOffset);
  return applyFixups(
    writer
      .u32(lastChildVcn === undefined ? 0 : 1)
      .seek(FIRST_ENTRY_OFFSET)
      .bytes(node).buffer,
  );
}
