import {
  AttributeType,
  type Extent,
  encodeFileName,
  encodeFileRecord,
  encodeNonResidentAttribute,
  encodeReparsePoint,
  encodeResidentAttribute,
  getFreeBytes,
  sumLengths,
} from './disk/file-record.ts';
import { Collation, encodeIndexBlocks, encodeIndexRoot, encodeNameEntry } from './disk/index-tree.ts';
import {
  alignUp,
  applyFixups,
  EMPTY_BUFFER,
  encodeBitmap,
  PAGE_BYTES,
  SECTOR_BYTES,
  StructWriter,
} from './disk/struct.ts';
import {
  ATTRIBUTE_DEFINITIONS,
  BOOT_FILE_BYTES,
  encodeBootSector,
  MFT_OFFSET,
  SECURE,
  UPCASE_TABLE,
  upcase,
} from './disk/system-files.ts';
import { type File, getFileNames } from './windows/file.ts';
import type { Volume } from './windows/file-system.ts';
import { getRecordHeader } from './windows/transaction-log.ts';

const EMPTY_LOG_FILE_BYTES = 256 * 1024;
const MIRRORED_RECORD_COUNT = 4;
const BITMAP_RECORD = 6;
/** Repeated to fill each resident $DATA attribute. */
const RESIDENT_CONTENT = 'synthetic content. ';

/** Allocates clusters for every stream of a volume, and encodes its $MFT. */
export class Layout {
  readonly mft: Buffer;
  readonly boot: Buffer;
  readonly logFile: Buffer;
  /** $J without its sparse prefix. */
  readonly journal?: Buffer;
  readonly #streams: { offset: number; bytes: Buffer }[] = [];
  readonly #clusterSize: number;
  #clusterCount: number;
  #mirrorLcn = 0;
  readonly #volume: Volume;

  constructor(volume: Volume) {
    this.#volume = volume;
    const { options, records, log, journal } = volume;
    this.#clusterSize = options.clusterSize;
    this.mft = Buffer.alloc(alignUp(records.length * options.recordSize, MFT_OFFSET));
    this.logFile = log?.file.toBuffer() ?? Buffer.alloc(EMPTY_LOG_FILE_BYTES, 0xff);
    this.journal = journal?.toBuffer();
    this.#clusterCount = (MFT_OFFSET + this.mft.length) / this.#clusterSize;
    for (const file of records) if (file && file.record !== BITMAP_RECORD) this.#writeRecord(file);
    // $Bitmap covers every cluster, so it is allocated last.
    this.#writeRecord(records[BITMAP_RECORD] as File);
    this.boot = encodeBootSector(options, this.#clusterCount, this.#mirrorLcn, volume.formatTime);
  }

  /** Returns the raw volume, with the backup boot sector after the last cluster. */
  buildImage(): Buffer {
    const end = this.#clusterCount * this.#clusterSize;
    const image = Buffer.alloc(end + SECTOR_BYTES);
    for (const offset of [0, end]) this.boot.copy(image, offset);
    this.mft.copy(image, MFT_OFFSET);
    for (const { offset, bytes } of this.#streams) bytes.copy(image, offset);
    return image;
  }

  #writeRecord(file: File): void {
    const { recordSize } = this.#volume.options;
    const leading = file.encodeLeadingAttributes();
    const trailing = file.reparseTag ? [encodeReparsePoint(file.reparseTag)] : [];
    const freeBytes = getFreeBytes([...leading, ...trailing], recordSize);
    const body = file.children
      ? this.#buildIndexAttributes(file, freeBytes)
      : (this.#buildSystemAttributes(file) ?? [this.#buildDataAttribute(file, freeBytes)]);
    const recordBytes = this.mft.subarray(file.record * recordSize, (file.record + 1) * recordSize);
    encodeFileRecord(getRecordHeader(file), [...leading, ...body, ...trailing], recordSize).copy(recordBytes);
    applyFixups(recordBytes);
  }

  #buildDataAttribute({ size }: File, freeBytes: number): Buffer {
    if (size + 32 <= freeBytes)
      return encodeResidentAttribute(AttributeType.Data, Buffer.alloc(size, RESIDENT_CONTENT));
    return encodeNonResidentAttribute(AttributeType.Data, size, this.#allocateClusters(size), this.#clusterSize);
  }

  #buildIndexAttributes(directory: File, freeBytes: number): Buffer[] {
    const entries = [...new Set(directory.children?.values())]
      .flatMap((file) =>
        file.links
          .filter(({ parent }) => parent === directory)
          .flatMap(getFileNames)
          .map((name) => ({
            key: upcase(name.text),
            entry: encodeNameEntry(file, encodeFileName(name, file.getDuplicatedInformation())),
          })),
      )
      .sort((a, b) => (a.key < b.key ? -1 : 1))
      .map(({ entry }) => entry);
    const encodeRoot = (rootEntries: Buffer[], childVcn?: number) =>
      encodeIndexRoot('$I30', Collation.FileName, rootEntries, this.#clusterSize, childVcn);
    if (encodeRoot([]).length + sumLengths(entries) <= freeBytes) return [encodeRoot(entries)];
    const { blocks, topVcn } = encodeIndexBlocks(entries, this.#clusterSize);
    const used = encodeBitmap(blocks.length / PAGE_BYTES, () => true);
    return [
      encodeRoot([], topVcn),
      this.#buildStreamAttribute(AttributeType.IndexAllocation, blocks, '$I30'),
      used.length <= 64
        ? encodeResidentAttribute(AttributeType.Bitmap, used, '$I30')
        : this.#buildStreamAttribute(AttributeType.Bitmap, used, '$I30'),
    ];
  }

  #buildSystemAttributes(file: File): Buffer[] | undefined {
    const { records, options, journalFile } = this.#volume;
    const clusterSize = this.#clusterSize;
    const encodeFixedData = (offset: number, size: number) => {
      const extent = {
        sparseClusterCount: 0,
        firstLcn: offset / clusterSize,
        clusterCount: Math.ceil(size / clusterSize),
      };
      return encodeNonResidentAttribute(AttributeType.Data, size, extent, clusterSize);
    };
    if (file === journalFile) return this.#buildJournalAttributes();
    switch (file.record < 12 && file.name) {
      case '$MFT': {
        const used = encodeBitmap(this.mft.length / options.recordSize, (record) => records[record]?.deleted === false);
        return [encodeFixedData(MFT_OFFSET, this.mft.length), this.#buildStreamAttribute(AttributeType.Bitmap, used)];
      }
      case '$MFTMirr':
        this.#mirrorLcn = this.#clusterCount;
        return [
          this.#buildStreamAttribute(
            AttributeType.Data,
            this.mft.subarray(0, Math.max(clusterSize, MIRRORED_RECORD_COUNT * options.recordSize)),
          ),
        ];
      case '$LogFile':
        return [this.#buildStreamAttribute(AttributeType.Data, this.logFile)];
      case '$Volume':
        return [
          encodeResidentAttribute(AttributeType.VolumeName, Buffer.from('Synthetic', 'utf16le')),
          encodeResidentAttribute(AttributeType.VolumeInformation, new StructWriter(12).u64(0).u8(3).u8(1).buffer),
          encodeResidentAttribute(AttributeType.Data, EMPTY_BUFFER),
        ];
      case '$AttrDef':
        return [this.#buildStreamAttribute(AttributeType.Data, ATTRIBUTE_DEFINITIONS)];
      case '$Bitmap': {
        // Some readers reject very small volumes, so append as much free space again.
        const totalClusterCount = 2 * this.#clusterCount;
        const used = this.#clusterCount + Math.ceil(alignUp(totalClusterCount, 64) / 8 / clusterSize);
        const attribute = this.#buildStreamAttribute(
          AttributeType.Data,
          encodeBitmap(totalClusterCount, (cluster) => cluster < used),
        );
        this.#clusterCount = totalClusterCount;
        return [attribute];
      }
      case '$Boot':
        return [encodeFixedData(0, BOOT_FILE_BYTES)];
      case '$Secure':
        return [
          this.#buildStreamAttribute(AttributeType.Data, SECURE.stream, '$SDS'),
          encodeIndexRoot('$SDH', Collation.SecurityHash, [SECURE.byHash], clusterSize),
          encodeIndexRoot('$SII', Collation.Number, [SECURE.byId], clusterSize),
        ];
      case '$UpCase':
        return [this.#buildStreamAttribute(AttributeType.Data, UPCASE_TABLE)];
      default:
        return undefined;
    }
  }

  #buildJournalAttributes(): Buffer[] {
    const { firstUsn = 0, nextUsn = 0 } = this.#volume.journal ?? {};
    const sparseClusterCount = Math.floor(firstUsn / this.#clusterSize);
    const bytes = Buffer.concat([Buffer.alloc(firstUsn % this.#clusterSize), this.journal ?? EMPTY_BUFFER]);
    const limits = new StructWriter(32)
      .u64(32 << 20)
      .u64(8 << 20)
      .u64(this.#volume.formatTime)
      .u64(firstUsn).buffer;
    return [
      encodeNonResidentAttribute(
        AttributeType.Data,
        nextUsn,
        { ...this.#storeStream(bytes), sparseClusterCount },
        this.#clusterSize,
        '$J',
      ),
      encodeResidentAttribute(AttributeType.Data, limits, '$Max'),
    ];
  }

  #buildStreamAttribute(type: AttributeType, bytes: Buffer, name = ''): Buffer {
    return encodeNonResidentAttribute(type, bytes.length, this.#storeStream(bytes), this.#clusterSize, name);
  }

  #storeStream(bytes: Buffer): Extent {
    this.#streams.push({ offset: this.#clusterCount * this.#clusterSize, bytes });
    return this.#allocateClusters(bytes.length);
  }

  #allocateClusters(size: number): Extent {
    const extent = {
      sparseClusterCount: 0,
      firstLcn: this.#clusterCount,
      clusterCount: Math.ceil(size / this.#clusterSize),
    };
    this.#clusterCount += extent.clusterCount;
    return extent;
  }
}
