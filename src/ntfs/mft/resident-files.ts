import { UnstompError } from '../../core/errors.ts';
import { type ByteSource, createMemorySource, readBytes, toDataView } from '../../evidence/byte-source.ts';
import { applyFixups } from '../fixup.ts';
import { AttributeHeader, AttributeType, findAttribute, getValueOffset, isResident } from './file-record.ts';
import { type MftTable, RecordKind } from './mft-table.ts';
import type { ContentProvider } from './mft-tree.ts';

const SLAB_BYTES = 4 << 20;

/** Provides the content of files whose unnamed $DATA attribute is resident. */
export class ResidentFiles implements ContentProvider {
  /** By record number: offset of the content within the record, or 0 if it is empty or nonresident. */
  readonly #valueOffsets: Uint16Array;
  /** By record number: offset of the cached content in the concatenation of `#slabs`. */
  readonly #cacheOffsets: Float64Array | undefined;
  readonly #slabs: Buffer[] = [];
  #usedBytes = 0;
  readonly #mft: MftTable;
  readonly #source: ByteSource;

  /** @param cacheContent Copies the content to memory. Use if `source` is expensive to read twice or will be closed. */
  constructor(mft: MftTable, source: ByteSource, cacheContent: boolean) {
    this.#mft = mft;
    this.#source = source;
    this.#valueOffsets = new Uint16Array(mft.count);
    this.#cacheOffsets = cacheContent ? new Float64Array(mft.count) : undefined;
  }

  /** Processes `chunk`, which `MftParser.push` must already have parsed and fixed up. */
  push(chunk: Uint8Array, position: number): void {
    const { kind, size, recordSize } = this.#mft;
    const view = toDataView(chunk);
    for (
      let offset = 0, record = position / recordSize;
      offset + recordSize <= chunk.length;
      offset += recordSize, record++
    ) {
      if (size[record] === 0 || size[record] >= recordSize || kind[record] !== RecordKind.File) continue;
      const data = findAttribute(view, offset, recordSize, AttributeType.Data);
      if (data < 0 || !isResident(view, data) || view.getUint8(data + AttributeHeader.NameLength) !== 0) continue;
      const start = getValueOffset(view, data);
      this.#valueOffsets[record] = start - offset;
      if (this.#cacheOffsets)
        this.#cacheOffsets[record] = this.#appendToCache(chunk.subarray(start, start + size[record]));
    }
  }

  has(record: number): boolean {
    return this.#valueOffsets[record] > 0;
  }

  /** Returns undefined unless `cacheContent` was set and `record` has resident content. */
  getContent(record: number): Buffer | undefined {
    if (!this.#cacheOffsets || !this.has(record)) return undefined;
    const offset = this.#cacheOffsets[record] % SLAB_BYTES;
    return this.#slabs[(this.#cacheOffsets[record] - offset) / SLAB_BYTES].subarray(
      offset,
      offset + this.#mft.size[record],
    );
  }

  async open(record: number): Promise<ByteSource> {
    return createMemorySource(this.getContent(record) ?? (await this.#readFromSource(record)));
  }

  async #readFromSource(record: number): Promise<Buffer> {
    const { size, recordSize } = this.#mft;
    const bytes = await readBytes(this.#source, record * recordSize, recordSize);
    if (applyFixups(toDataView(bytes), 0, recordSize))
      return bytes.subarray(this.#valueOffsets[record]).subarray(0, size[record]);
    throw new UnstompError('bad-record', `record ${record} of the $MFT is damaged`);
  }

  #appendToCache(content: Uint8Array): number {
    if (this.#usedBytes + content.length > this.#slabs.length * SLAB_BYTES) {
      this.#usedBytes = this.#slabs.length * SLAB_BYTES;
      this.#slabs.push(Buffer.allocUnsafeSlow(SLAB_BYTES));
    }
    this.#slabs[this.#slabs.length - 1].set(content, this.#usedBytes % SLAB_BYTES);
    this.#usedBytes += content.length;
    return this.#usedBytes - content.length;
  }
}
