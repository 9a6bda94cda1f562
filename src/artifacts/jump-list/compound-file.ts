import { createDamageError, Structure } from '../structure.ts';

export interface Stream {
  readonly bytes: Buffer;
  /** Maps `position` in the stream to an offset in the file. */
  getFileOffset(position: number): number;
}

const SIGNATURE = Buffer.from('d0cf11e0a1b11ae1', 'hex');
const HEADER_SIZE = 512;
const HEADER_DIFAT_ENTRY_COUNT = 109;
/** Sector numbers from this value up mark the end of a chain or an unallocated sector. */
const NO_SECTOR = 0xfffffffa;
const ENTRY_SIZE = 128;
const STREAM_ENTRY = 2;
/** Streams smaller than `cutoff` bytes are stored in 64-byte sectors inside the root entry's stream. */
const MINI_STREAM = { cutoff: 4096, sectorSize: 64 };

/**
 * Maps each stream name of a compound file ([MS-CFB]) to a reader, which may be called once. The `cfb` package is
 * unsuitable: it reports no offsets, and runs out of memory on a cyclic chain.
 */
export function openCompoundFile(bytes: Buffer): Map<string, () => Stream> {
  if (!SIGNATURE.equals(bytes.subarray(0, 8)))
    throw createDamageError('not a compound file: expected the signature D0CF11E0A1B11AE1');
  const header = new Structure('the file', bytes).slice('the header', 0, HEADER_SIZE);
  const sectorSize = 2 ** header.u16(30);
  if (sectorSize !== 512 && sectorSize !== 4096)
    throw createDamageError(`sector size is ${sectorSize}; expected 512 or 4096`);

  const sectors = new SectorReader(
    { bytes: bytes.subarray(sectorSize), getFileOffset: (offset) => sectorSize + offset },
    sectorSize,
  );
  const fat = new Structure('the FAT', sectors.readSectors(listFatSectors(header, sectors)).bytes);
  const directory = new Structure('the directory', sectors.readChain(fat, header.u32(48)).bytes);
  const miniFat = new Structure('the mini FAT', sectors.readChain(fat, header.u32(60)).bytes);
  const miniSectors = new SectorReader(sectors.readChain(fat, directory.u32(116)), MINI_STREAM.sectorSize);

  const streams = new Map<string, () => Stream>();
  for (let offset = 0; offset + ENTRY_SIZE <= directory.size; offset += ENTRY_SIZE) {
    if (directory.bytes[offset + 66] !== STREAM_ENTRY) continue;
    const [firstSector, size] = [directory.u32(offset + 116), directory.u32(offset + 120)];
    streams.set(directory.readText('utf16le', offset, 64), () =>
      size < MINI_STREAM.cutoff
        ? miniSectors.readChain(miniFat, firstSector, size)
        : sectors.readChain(fat, firstSector, size),
    );
  }
  return streams;
}

/** The header has the first DIFAT entries. Each DIFAT sector ends with the number of the next. */
function listFatSectors(header: Structure, sectors: SectorReader): number[] {
  const count = header.u32(44);
  const sectorNumbers: number[] = [];
  let difat = header.slice('the DIFAT', 76, 4 * HEADER_DIFAT_ENTRY_COUNT);
  for (let next = header.u32(68); ;) {
    for (let offset = 0; offset < difat.size && sectorNumbers.length < count; offset += 4)
      sectorNumbers.push(sectors.claim(difat.u32(offset)));
    if (sectorNumbers.length === count) return sectorNumbers;
    const difatSector = new Structure(difat.name, sectors.readSectors([sectors.claim(next)]).bytes);
    next = difatSector.u32(difatSector.size - 4);
    difat = difatSector.slice(difat.name, 0, difatSector.size - 4);
  }
}

/** Allows each sector to be read once, which rejects cyclic chains and bounds all streams by the file size. */
class SectorReader {
  readonly #isClaimed: Uint8Array;
  private readonly store: Stream;
  private readonly sectorSize: number;

  constructor(store: Stream, sectorSize: number) {
    this.store = store;
    this.sectorSize = sectorSize;
    this.#isClaimed = new Uint8Array(Math.ceil(store.bytes.length / sectorSize));
  }

  claim(sector: number): number {
    if (sector >= this.#isClaimed.length)
      throw createDamageError(`sector ${sector} is out of range: the sector count is ${this.#isClaimed.length}`);
    if (this.#isClaimed[sector]) throw createDamageError(`sector ${sector} is used twice`);
    this.#isClaimed[sector] = 1;
    return sector;
  }

  /** Reads `size` bytes of the chain at `firstSector`, or the whole chain if `size` is undefined. */
  readChain(fat: Structure, firstSector: number, size?: number): Stream {
    const sectorCount = Math.ceil((size ?? Infinity) / this.sectorSize);
    const sectorNumbers: number[] = [];
    for (
      let sector = firstSector;
      sector < NO_SECTOR && sectorNumbers.length < sectorCount;
      sector = fat.u32(4 * sector)
    )
      sectorNumbers.push(this.claim(sector));
    const { bytes, getFileOffset } = this.readSectors(sectorNumbers);
    if (bytes.length < (size ?? 0))
      throw createDamageError(`stream is truncated: expected ${size} bytes, found ${bytes.length}`);
    return { bytes: bytes.subarray(0, size), getFileOffset };
  }

  readSectors(sectorNumbers: readonly number[]): Stream {
    const { store, sectorSize } = this;
    const buffers = sectorNumbers.map((sector) => store.bytes.subarray(sector * sectorSize, (sector + 1) * sectorSize));
    // Stop at a truncated sector, because later data would have wrong positions.
    const truncatedIndex = buffers.findIndex((buffer) => buffer.length < sectorSize);
    return {
      bytes: Buffer.concat(truncatedIndex < 0 ? buffers : buffers.slice(0, truncatedIndex + 1)),
      getFileOffset: (offset) =>
        store.getFileOffset(sectorNumbers[Math.floor(offset / sectorSize)] * sectorSize + (offset % sectorSize)),
    };
  }
}
