import { toDataView } from '../evidence/byte-source.ts';
import { SystemRecord } from '../ntfs/mft/file-record.ts';
import type { MftTable } from '../ntfs/mft/mft-table.ts';
import type { NameTable } from '../ntfs/mft/name-table.ts';
import type { PathResolver } from '../ntfs/mft/path-resolver.ts';
import { NAME_HEADER_BYTES } from '../ntfs/name-pool.ts';
import { LineBuffer, type Literal, packLiteral } from './line-buffer.ts';

const CharacterClass = {
  Unknown: 0,
  Plain: 1,
  /** Plain, except as the first character. */
  Inner: 2,
  Special: 3,
} as const;
type CharacterClass = number;

const BACKSLASH = 0x5c;
/** Characters that `NamePool` may escape, or whose escaping depends on an adjacent character. */
const CONTEXTUAL = /[\\<;\ud800-\udfff]/;

const NO_POOL: { bytes: Uint8Array; view: DataView } = {
  bytes: new Uint8Array(0),
  view: toDataView(new Uint8Array(0)),
};

/** The escaped bytes of a column's most recent value. */
export class CachedText {
  text = '';
  view = NO_POOL.view;
  length = 0;

  set(text: string, escaped: string): void {
    // `LineBuffer.writeBytes` needs three spare bytes.
    const bytes = Buffer.from(`${escaped}   `);
    this.text = text;
    this.view = toDataView(bytes);
    this.length = bytes.length - 3;
  }
}

/**
 * Escapes text for one format. `escapeText` defines the result; as a fast path, text whose characters it leaves
 * unchanged is copied directly.
 */
export class TextEscaper {
  static readonly #all: TextEscaper[] = [];
  readonly #units = new Uint8Array(0x10000);
  readonly #separator: Literal;
  /** Indexed by two ASCII characters: 1 if neither needs escaping after the start of a value. */
  #pairs: Uint8Array | undefined;
  #pool = NO_POOL;
  #directories: DirectoryPathCache | undefined;
  readonly escapeText: (text: string) => string;

  constructor(escapeText: (text: string) => string) {
    this.escapeText = escapeText;
    TextEscaper.#all.push(this);
    this.#separator = packLiteral(escapeText('\\'));
  }

  /** Writes `text` as one value. Backslashes are treated as path separators. */
  writeText(out: LineBuffer, text: string): void {
    const start = out.length;
    if (this.#tryCopyText(out, text, true)) return;
    out.length = start;
    out.writeText(this.escapeText(text));
  }

  /** Like `writeText`, for `text` that rarely changes between calls with the same `cache`, such as a volume name. */
  writeCachedText(out: LineBuffer, cache: CachedText, text: string): void {
    if (text !== cache.text) cache.set(text, this.escapeText(text));
    out.writeBytes(cache.view, 0, cache.length);
  }

  /** Writes `prefix` and the parent path of name `row`. Returns false and writes nothing if escaping is needed. */
  tryWriteDirectory(out: LineBuffer, prefix: string, mft: MftTable, paths: PathResolver, row: number): boolean {
    if (this.#directories?.paths !== paths) this.#directories = new DirectoryPathCache(this, mft, paths);
    const start = out.length;
    const isPlain = (prefix === '' || this.#tryCopyText(out, prefix, true)) && this.#directories.tryWrite(out, row);
    if (!isPlain) out.length = start;
    return isPlain;
  }

  /** Writes `prefix` and the path of name `row` as one value. */
  writePath(out: LineBuffer, prefix: string, mft: MftTable, paths: PathResolver, row: number): void {
    const start = out.length;
    if (this.tryWriteDirectory(out, prefix, mft, paths, row) && this.tryWriteComponent(out, mft.names, row)) return;
    out.length = start;
    this.writeText(out, prefix + paths.getNamePath(row));
  }

  /** Writes a separator and name `row`. Returns false, after a partial write, if escaping is needed. */
  tryWriteComponent(out: LineBuffer, names: NameTable, row: number): boolean {
    out.writeLiteral(this.#separator);
    return this.tryWriteName(out, names, row, 0, false) || this.#tryCopyText(out, names.getText(row), false);
  }

  /** Drops every escaper's references to the exported volume, so that it can be garbage collected. */
  static releaseVolumes(): void {
    for (const escaper of TextEscaper.#all) {
      escaper.#directories = undefined;
      escaper.#pool = NO_POOL;
    }
  }

  /** Writes name `row` as one value. */
  writeName(out: LineBuffer, names: NameTable, row: number): void {
    if (!this.tryWriteName(out, names, row, 0, true)) this.writeText(out, names.getText(row));
  }

  /** Copies name `row` from `startIndex`. Returns false and writes nothing if it is not ASCII or needs escaping. */
  tryWriteName(out: LineBuffer, { pool, name }: NameTable, row: number, startIndex: number, isFirst: boolean): boolean {
    const length = pool.getAsciiLength(name[row]);
    out.reserve(length);
    const source = pool.bytes;
    if (source !== this.#pool.bytes) this.#pool = { bytes: source, view: toDataView(source) };
    const pairs = this.#pairs ?? this.#classifyPairs();
    const words = this.#pool.view;
    const { view } = out;
    let offset = name[row] + NAME_HEADER_BYTES + startIndex;
    const end = offset + length - startIndex;
    const shift = out.length - offset;
    if (length < 0 || (isFirst && offset < end && !this.#isPlain(source[offset], true))) return false;
    for (; offset + 4 <= end; offset += 4) {
      const word = words.getInt32(offset, true);
      if ((pairs[word & 0x7f7f] & pairs[(word >> 16) & 0x7f7f]) === 0) return false;
      view.setInt32(offset + shift, word, true);
    }
    for (; offset < end; offset++) {
      if (pairs[source[offset] * 0x101] === 0) return false;
      view.setUint8(offset + shift, source[offset]);
    }
    out.length = end + shift;
    return true;
  }

  #classifyPairs(): Uint8Array {
    const plain = Array.from({ length: 0x80 }, (_, unit) => unit).filter((unit) => this.#isPlain(unit, false));
    this.#pairs = new Uint8Array(0x8000);
    for (const first of plain) for (const second of plain) this.#pairs[first | (second << 8)] = 1;
    return this.#pairs;
  }

  #tryCopyText(out: LineBuffer, text: string, isFirst: boolean): boolean {
    out.reserve(3 * text.length);
    const { bytes } = out;
    const units = this.#units;
    let end = out.length;
    for (let offset = 0; offset < text.length; offset++) {
      const unit = text.charCodeAt(offset);
      if (unit < 0x80 && units[unit] === CharacterClass.Plain) {
        bytes[end++] = unit;
        continue;
      }
      out.length = end;
      if (unit === BACKSLASH) out.writeLiteral(this.#separator);
      else if (!this.#isPlain(unit, isFirst && offset === 0)) return false;
      else if (unit < 0x80) out.writeByte(unit);
      else writeUtf8(out, unit);
      end = out.length;
    }
    out.length = end;
    return true;
  }

  #isPlain(unit: number, isFirst: boolean): boolean {
    const kind = this.#units[unit] || this.#classify(unit);
    return kind === CharacterClass.Plain || (kind === CharacterClass.Inner && !isFirst);
  }

  #classify(unit: number): CharacterClass {
    const character = String.fromCharCode(unit);
    const isUnchanged = (text: string) => this.escapeText(text) === text;
    const isSpecial = CONTEXTUAL.test(character) || !isUnchanged(`a${character}`);
    this.#units[unit] = isSpecial
      ? CharacterClass.Special
      : isUnchanged(character)
        ? CharacterClass.Plain
        : CharacterClass.Inner;
    return this.#units[unit];
  }
}

function writeUtf8(out: LineBuffer, unit: number): void {
  const { bytes } = out;
  if (unit < 0x800) {
    bytes[out.length++] = 0xc0 | (unit >> 6);
  } else {
    bytes[out.length++] = 0xe0 | (unit >> 12);
    bytes[out.length++] = 0x80 | ((unit >> 6) & 0x3f);
  }
  bytes[out.length++] = 0x80 | (unit & 0x3f);
}

/** Deeper or longer paths, including parent cycles, are left to `PathResolver`. */
const MAX_DIRECTORY_DEPTH = 64;
const MAX_PATH_BYTES = 4096;
/** The cache is cleared whenever it exceeds this size. */
const MAX_CACHE_BYTES = 16 << 20;
const [UNKNOWN, NOT_PLAIN] = [0, -1];

/**
 * Caches each directory's path as output bytes, built from its parent's, so that writing it allocates no string. Only
 * paths that reach the root and need no escaping are cached.
 */
class DirectoryPathCache {
  readonly #store = new LineBuffer();
  /** Two elements per record: the path's offset in `#store`, and its length plus 1. */
  readonly #spans: Int32Array;
  readonly #escaper: TextEscaper;
  readonly #mft: MftTable;
  readonly paths: PathResolver;

  constructor(escaper: TextEscaper, mft: MftTable, paths: PathResolver) {
    this.#escaper = escaper;
    this.#mft = mft;
    this.paths = paths;
    this.#spans = new Int32Array(2 * Math.max(mft.count, SystemRecord.Root + 1));
  }

  /** Writes the parent path of name `row`. Returns false and writes nothing if that path is not cacheable. */
  tryWrite(out: LineBuffer, row: number): boolean {
    if (this.#store.length > MAX_CACHE_BYTES) {
      this.#store.length = 0;
      this.#spans.fill(UNKNOWN);
    }
    return this.#tryWrite(out, row, 0);
  }

  #tryWrite(out: LineBuffer, row: number, depth: number): boolean {
    const { names } = this.#mft;
    const directory = names.parent[row];
    if (directory === SystemRecord.Root) return true;
    if (depth > MAX_DIRECTORY_DEPTH || !this.paths.isNamedDirectory(directory, names.parentSequence[row])) return false;
    const spans = this.#spans;
    if (spans[2 * directory + 1] === UNKNOWN) this.#add(directory, depth);
    const length = spans[2 * directory + 1] - 1;
    if (length < 0) return false;
    out.writeBytes(this.#store.view, spans[2 * directory], length);
    return true;
  }

  #add(directory: number, depth: number): void {
    const mft = this.#mft;
    const store = this.#store;
    const row = mft.longName[directory];
    const initialLength = store.length;
    let isPlain = this.#tryWrite(store, row, depth + 1);
    // The recursive call may have cached ancestors, which precede this directory's copy of the parent path.
    const parent = mft.names.parent[row];
    const start =
      !isPlain || parent === SystemRecord.Root ? initialLength : store.length - (this.#spans[2 * parent + 1] - 1);
    isPlain &&= this.#escaper.tryWriteComponent(store, mft.names, row) && store.length - start <= MAX_PATH_BYTES;
    this.#spans[2 * directory] = start;
    this.#spans[2 * directory + 1] = isPlain ? store.length - start + 1 : NOT_PLAIN;
  }
}
