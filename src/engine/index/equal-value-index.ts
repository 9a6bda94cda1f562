import { growColumn } from '../../ntfs/columns.ts';
import { type MftTable, RecordKind } from '../../ntfs/mft/mft-table.ts';
import { KeyIndex } from './key-index.ts';

/** No rule needs more matches for one value. */
export const MAX_MATCH_COUNT = 256;
/** Indexing every value costs about 100 scans and 100 bytes per record, so it is deferred for this many misses. */
const MAX_SINGLE_SCAN_COUNT = 512;
const HASH_MULTIPLIER = 0x9e3779b1 | 0;

/**
 * Finds the records that equal a given record in one or two 64-bit columns, lowest record first. Values are indexed on
 * demand by a scan of the columns, so call `prefetch` before looking up many records.
 */
export class EqualValueIndex {
  /** Signed, so that V8 boxes none of the words. */
  readonly #firstColumn: Int32Array;
  readonly #secondColumn: Int32Array;
  /** Assigns an ID to each value. */
  readonly #values = new KeyIndex();
  /** Three words per value ID: first link, last link and link count. */
  #lists = new Uint32Array(0);
  /** Two words per link: a record and the next link. Link 0 terminates a list. */
  #links = new Uint32Array(1024);
  #linkWordCount = 2;
  #missCount = 0;
  readonly #mft: MftTable;

  /** `firstColumn` and `secondColumn` have two words per record. */
  constructor(mft: MftTable, firstColumn: Uint32Array, secondColumn = firstColumn) {
    this.#mft = mft;
    this.#firstColumn = new Int32Array(firstColumn.buffer);
    this.#secondColumn = new Int32Array(secondColumn.buffer);
  }

  prefetch(records: ArrayLike<number>): void {
    const firstColumn = this.#firstColumn;
    const secondColumn = this.#secondColumn;
    const knownCount = this.#values.size;
    // A Bloom filter with one bit per new value. It rejects most records and fits in the CPU cache.
    const shift = Math.min(Math.max(Math.clz32(records.length) - 5, 5), 16);
    const filter = new Int32Array(2 ** (27 - shift));
    for (let item = 0; item < records.length; item++) {
      const offset = 2 * records[item];
      if (
        this.#values.getOrAdd(
          firstColumn[offset],
          firstColumn[offset + 1],
          secondColumn[offset],
          secondColumn[offset + 1],
        ) < knownCount
      )
        continue;
      const hash = hashLowWords(firstColumn[offset], secondColumn[offset]) >>> shift;
      filter[hash >>> 5] |= 1 << hash;
    }
    if (this.#values.size === knownCount) return;
    if (this.#lists.length < 3 * this.#values.size) this.#lists = growColumn(this.#lists, 6 * this.#values.size);
    forEachFilterHit(filter, shift, firstColumn, secondColumn, (record) => this.#appendIfIndexed(record, knownCount));
  }

  /** @param maxCount At most `MAX_MATCH_COUNT`. */
  findMatches(record: number, maxCount: number): number[] {
    let valueId = this.#findValueId(record);
    if (valueId < 0) {
      const shouldIndexAll = ++this.#missCount > MAX_SINGLE_SCAN_COUNT;
      this.prefetch(shouldIndexAll ? new Uint32Array(this.#mft.count).map((_, index) => index) : [record]);
      valueId = this.#findValueId(record);
    }
    const links = this.#links;
    const matches = [];
    for (let link = this.#lists[3 * valueId]; link !== 0 && matches.length < maxCount; link = links[link + 1]) {
      if (links[link] !== record) matches.push(links[link] | 0);
    }
    return matches;
  }

  #findValueId(record: number): number {
    const firstColumn = this.#firstColumn;
    const secondColumn = this.#secondColumn;
    const offset = 2 * record;
    return this.#values.find(
      firstColumn[offset],
      firstColumn[offset + 1],
      secondColumn[offset],
      secondColumn[offset + 1],
    );
  }

  #appendIfIndexed(record: number, firstNewId: number): void {
    const valueId = this.#findValueId(record);
    const lists = this.#lists;
    // The list holds one extra link, because it may include the queried record.
    if (valueId < firstNewId || lists[3 * valueId + 2] > MAX_MATCH_COUNT) return;
    if (this.#mft.kind[record] !== RecordKind.File || this.#mft.longName[record] === 0) return;
    const link = this.#linkWordCount;
    if (link === this.#links.length) this.#links = growColumn(this.#links, 4 * link);
    this.#linkWordCount += 2;
    this.#links[link] = record;
    if (lists[3 * valueId + 2]++ === 0) lists[3 * valueId] = link;
    else this.#links[lists[3 * valueId + 1] + 1] = link;
    lists[3 * valueId + 1] = link;
  }
}

function hashLowWords(firstWord: number, secondWord: number): number {
  return Math.imul(Math.imul(firstWord, HASH_MULTIPLIER) + secondWord, HASH_MULTIPLIER);
}

function forEachFilterHit(
  filter: Int32Array,
  shift: number,
  firstColumn: Int32Array,
  secondColumn: Int32Array,
  visit: (record: number) => void,
): void {
  for (let offset = 0; offset < firstColumn.length; offset += 2) {
    const hash = hashLowWords(firstColumn[offset], secondColumn[offset]) >>> shift;
    if (filter[hash >>> 5] & (1 << hash)) visit(offset >> 1);
  }
}
