import { UnstompError } from '../../core/errors.ts';
import type { FileTime } from '../../core/filetime.ts';
import type { FileTree, TreeFile } from '../../evidence/file-tree.ts';
import type { RawObservation } from '../observation.ts';
import type { ArtifactReader, ParseResult } from '../parser.ts';
import { createDamageError, DamageCollector, Structure } from '../structure.ts';
import { type FilePosition, type HiveImage, recoverHive } from './recover.ts';

/** A cell starts with its size, which is negative if the cell is allocated. */
const CELL_HEADER_BYTES = 4;
/** Limits total reads to this multiple of the hive size. Shared cells could otherwise make traversal unbounded. */
const MAX_PASS_COUNT = 8;
/** From format 1.4, larger value data is split into segments of this size. */
const SEGMENT_BYTES = 16_344;
const DATA_IS_INLINE = 0x80000000;
/** The element size of each subkey list type. */
const LIST_STRIDES = new Map([
  ['li', 4],
  ['lf', 8],
  ['lh', 8],
]);

/** Reads keys and values on demand. Deleted ones are not recovered. */
export class Hive {
  readonly #bins: Structure;
  #remainingReadBytes: number;
  readonly image: HiveImage;

  constructor(image: HiveImage) {
    this.image = image;
    this.#bins = new Structure('the hive', image.bins);
    this.#remainingReadBytes = MAX_PASS_COUNT * image.bins.length;
  }

  get root(): Key {
    return new Key(this, this.image.base.rootCell);
  }

  readCell(name: string, offset: number, signature = ''): Structure {
    const size = -(this.#bins.slice(name, offset, CELL_HEADER_BYTES).u32(0) | 0);
    if (size < 8 || offset % 8 !== 0) throw createDamageError(`${name} at offset ${offset} is not an allocated cell`);
    const cell = this.#bins.slice(name, offset + CELL_HEADER_BYTES, size - CELL_HEADER_BYTES);
    if (cell.readText('latin1', 0, signature.length) !== signature)
      throw createDamageError(`${name} at offset ${offset} lacks the signature "${signature}"`);
    this.#remainingReadBytes -= size;
    if (this.#remainingReadBytes < 0)
      throw new UnstompError(
        'too-large',
        `keys share the same cells: reads exceed ${MAX_PASS_COUNT} times the hive size`,
      );
    return cell;
  }

  getFilePosition(cell: number, offset: number): FilePosition {
    return this.image.getFilePosition(cell + CELL_HEADER_BYTES + offset);
  }
}

/** The data of a value, with a mapping from its bytes to file positions. */
export interface ValueData {
  readonly fields: Structure;
  getFilePosition(position: number): FilePosition;
}

export class Key {
  readonly name: string;
  readonly #node: Structure;
  readonly #hive: Hive;
  readonly #offset: number;

  constructor(hive: Hive, offset: number) {
    this.#hive = hive;
    this.#offset = offset;
    this.#node = hive.readCell('a key', offset, 'nk');
    this.name = this.#node.readText(this.#node.u16(2) & 0x20 ? 'latin1' : 'utf16le', 76, this.#node.u16(72));
  }

  /** When the key or one of its values last changed. */
  get lastWritten(): { time: FileTime | null; filePosition: FilePosition } {
    return { time: this.#node.readTime(4), filePosition: this.#hive.getFilePosition(this.#offset, 4) };
  }

  /** Yields one function per subkey that opens it, so that the caller can skip a damaged key. */
  *listSubkeys(): Generator<() => Key> {
    if (this.#node.u32(20) === 0) return;
    const top = this.#hive.readCell('a subkey list', this.#node.u32(28));
    // A key with many subkeys has an index root (`ri`), which lists subkey lists.
    const lists = top.readText('latin1', 0, 2) === 'ri' ? listCellOffsets(top, 4, top.u16(2), 4) : [this.#node.u32(28)];
    for (const offset of lists) {
      const list = this.#hive.readCell('a subkey list', offset);
      const stride = LIST_STRIDES.get(list.readText('latin1', 0, 2));
      if (!stride)
        throw createDamageError(`${list.name} at offset ${offset} has an unknown signature; expected li, lf or lh`);
      for (const key of listCellOffsets(list, 4, list.u16(2), stride)) yield () => new Key(this.#hive, key);
    }
  }

  /** Follows `name` and then `descendants`, ignoring case. */
  findSubkey(name: string, ...descendants: string[]): Key | undefined {
    for (const openKey of this.listSubkeys()) {
      const key = openKey();
      if (key.name.toLowerCase() === name.toLowerCase())
        return descendants.length > 0 ? key.findSubkey(descendants[0], ...descendants.slice(1)) : key;
    }
    return undefined;
  }

  /** Returns the data of each value in `names`, or undefined where it is missing. */
  readValues(...names: string[]): (ValueData | undefined)[] {
    const count = this.#node.u32(36);
    const lowerCaseNames = names.map((name) => name.toLowerCase());
    const results = new Array<ValueData | undefined>(names.length).fill(undefined);
    if (count === 0) return results;
    for (const offset of listCellOffsets(this.#hive.readCell('a value list', this.#node.u32(40)), 0, count, 4)) {
      const value = this.#hive.readCell('a value', offset, 'vk');
      const index = lowerCaseNames.indexOf(
        value.readText(value.u16(16) & 1 ? 'latin1' : 'utf16le', 20, value.u16(2)).toLowerCase(),
      );
      if (index >= 0) results[index] = readValueData(this.#hive, value, offset);
    }
    return results;
  }
}

function* listCellOffsets(list: Structure, from: number, count: number, stride: number): Generator<number> {
  for (let index = 0; index < count; index++) yield list.u32(from + index * stride);
}

function readValueData(hive: Hive, value: Structure, valueOffset: number): ValueData {
  const name = "a value's data";
  const [size, offset] = [value.u32(4), value.u32(8)];
  if (size >= DATA_IS_INLINE || size === 0) {
    const fields = value.slice(name, 8, Math.min(size % DATA_IS_INLINE, 4));
    return { fields, getFilePosition: (position) => hive.getFilePosition(valueOffset, 8 + position) };
  }
  if (size <= SEGMENT_BYTES || hive.image.base.minorVersion < 4)
    return {
      fields: hive.readCell(name, offset).slice(name, 0, size),
      getFilePosition: (position) => hive.getFilePosition(offset, position),
    };

  const list = hive.readCell('a segment list', hive.readCell(name, offset, 'db').u32(4));
  const cells = [...listCellOffsets(list, 0, Math.ceil(size / SEGMENT_BYTES), 4)];
  const segments = cells.map((cell, index) =>
    hive.readCell(name, cell).slice(name, 0, Math.min(SEGMENT_BYTES, size - index * SEGMENT_BYTES)),
  );
  return {
    fields: new Structure(name, Buffer.concat(segments.map(({ bytes }) => bytes))),
    getFilePosition: (position) =>
      hive.getFilePosition(cells[Math.floor(position / SEGMENT_BYTES)], position % SEGMENT_BYTES),
  };
}

/** Recovers the hive in `file` from its transaction logs in `tree`, and runs `readObservations` on the result. */
export async function parseHive(
  file: TreeFile,
  reader: ArtifactReader,
  tree: FileTree,
  readObservations: (hive: Hive, damage: DamageCollector) => RawObservation[],
): Promise<ParseResult> {
  const damage = new DamageCollector();
  const hive = new Hive(await recoverHive(file, reader, tree, damage));
  return { observations: readObservations(hive, damage), damage: damage.summary };
}
