import { readUint64LE } from '../../evidence/binary.ts';
import { type Block, createBlockSource, createPartialBlock } from '../../evidence/block-source.ts';
import type { ByteSource } from '../../evidence/byte-source.ts';
import type { StoreLocation } from './catalog.ts';
import { readBlockList, VSS_BLOCK_BYTES, VssBlockType } from './catalog.ts';

const BlockDescriptor = {
  Original: 0,
  ForwardTo: 8,
  Saved: 16,
  Flags: 24,
  Sectors: 28,
  End: 32,
} as const;
type BlockDescriptor = (typeof BlockDescriptor)[keyof typeof BlockDescriptor];

const DescriptorFlag = {
  Forwarder: 1,
  Overlay: 2,
  Unused: 4,
} as const;

const SECTOR_BYTES = 512;

/** A VSS store: the blocks overwritten between one snapshot and the next. Maps are keyed by block number. */
export class VssStore {
  /** The block number in the store at which each block's original content is saved. */
  readonly #saved = new Map<number, number>();
  /** Blocks whose original content equals another block of the next snapshot. */
  readonly #forwarded = new Map<number, number>();
  /** Sectors written to this snapshot only, just after its creation. */
  readonly #overlays = new Map<number, { position: number; sectors: number }>();
  readonly #location: StoreLocation;
  readonly #currentVolume: ByteSource;
  readonly #next: VssStore | undefined;

  private constructor(location: StoreLocation, currentVolume: ByteSource, next: VssStore | undefined) {
    this.#location = location;
    this.#currentVolume = currentVolume;
    this.#next = next;
  }

  static async read(location: StoreLocation, currentVolume: ByteSource, next: VssStore | undefined): Promise<VssStore> {
    const store = new VssStore(location, currentVolume, next);
    const forwarders = new Map<number, number>();
    for await (const list of readBlockList(location.volume, location.descriptors, VssBlockType.Descriptors)) {
      for (let offset = 0; offset < list.length; offset += BlockDescriptor.End)
        store.#addDescriptor(list, offset, forwarders);
    }
    return store;
  }

  /** Opens the volume as of this snapshot. Blocks that were free then are not preserved, and read as zeros. */
  async openSnapshot(): Promise<ByteSource> {
    const bitmaps = await Promise.all(this.#location.bitmaps.map((firstOffset) => this.#readBitmap(firstOffset)));
    const wasFree = (index: number) =>
      bitmaps.length > 0 && bitmaps.every((bitmap) => (bitmap[Math.floor(index / 8)] >> (index % 8)) & 1);
    return createBlockSource(this.#currentVolume.size, VSS_BLOCK_BYTES, (index) => {
      const isPreserved = this.#saved.has(index) || this.#forwarded.has(index) || !wasFree(index);
      const block = isPreserved ? this.#locateBlock(index) : undefined;
      const overlay = this.#overlays.get(index);
      if (!overlay) return block;
      const overlayBlock = { source: this.#location.volume, position: overlay.position };
      return createPartialBlock(
        overlayBlock,
        block,
        VSS_BLOCK_BYTES,
        SECTOR_BYTES,
        (sector) => ((overlay.sectors >>> sector) & 1) === 1,
      );
    });
  }

  #locateBlock(blockIndex: number): Block {
    let index = blockIndex;
    for (let store: VssStore | undefined = this; store; store = store.#next) {
      const position = store.#saved.get(index);
      if (position !== undefined) return { source: store.#location.volume, position: position * VSS_BLOCK_BYTES };
      index = store.#forwarded.get(index) ?? index;
    }
    return { source: this.#currentVolume, position: index * VSS_BLOCK_BYTES };
  }

  /** @param forwarders Maps each forwarding target to the block that forwards to it. */
  #addDescriptor(list: Buffer, offset: number, forwarders: Map<number, number>): void {
    const readBlockNumber = (field: BlockDescriptor) =>
      Math.floor(readUint64LE(list, offset + field) / VSS_BLOCK_BYTES);
    const flags = list.readUInt32LE(offset + BlockDescriptor.Flags);
    const declared = readBlockNumber(BlockDescriptor.Original);
    const saved = readBlockNumber(BlockDescriptor.Saved);
    if (flags & DescriptorFlag.Unused || (saved === 0 && !(flags & DescriptorFlag.Forwarder))) return;
    if (flags & DescriptorFlag.Overlay) {
      const { position = saved * VSS_BLOCK_BYTES, sectors = 0 } = this.#overlays.get(declared) ?? {};
      this.#overlays.set(declared, {
        position,
        sectors: sectors | list.readUInt32LE(offset + BlockDescriptor.Sectors),
      });
      return;
    }
    // A descriptor for a forwarding target applies to the block that forwards to it.
    const original = forwarders.get(declared) ?? declared;
    forwarders.delete(declared);
    this.#saved.delete(original);
    this.#forwarded.delete(original);
    if (flags & DescriptorFlag.Forwarder) {
      this.#forwarded.set(original, readBlockNumber(BlockDescriptor.ForwardTo));
      forwarders.set(readBlockNumber(BlockDescriptor.ForwardTo), original);
    } else this.#saved.set(original, saved);
  }

  async #readBitmap(firstOffset: number): Promise<Buffer> {
    const chunks = [];
    for await (const chunk of readBlockList(this.#location.volume, firstOffset, VssBlockType.Bitmap))
      chunks.push(chunk);
    return Buffer.concat(chunks);
  }
}
