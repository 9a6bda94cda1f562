import { UnstompError } from '../../core/errors.ts';
import {
  type ByteSource,
  createMemorySource,
  type Extent,
  joinExtents,
  readBytes,
  readHead,
  sliceSource,
  toDataView,
} from '../../evidence/byte-source.ts';
import { enforceLimit } from '../../evidence/limits.ts';
import { readUint64 } from '../columns.ts';
import { applyFixups } from '../fixup.ts';
import {
  AttributeHeader,
  AttributeType,
  getValueLength,
  getValueOffset,
  isResident,
  iterateAttributes,
  NonResidentHeader,
  RecordSignature,
  SystemRecord,
} from '../mft/file-record.ts';
import { BOOT_SECTOR_BYTES, type BootSector, parseBootSector } from './boot-sector.ts';
import { openCompressedStream, parseDataRuns } from './data-runs.ts';

const AttributeListEntry = {
  Length: 0x04,
  Record: 0x10,
  End: 0x1a,
} as const;

/** Windows limits an $ATTRIBUTE_LIST to 256 KiB. */
const MAX_ATTRIBUTE_LIST_BYTES = 4 << 20;
/** A compression unit is 16 clusters of at most 4 KiB, or at most 64 KiB in newer versions of Windows. */
const MAX_COMPRESSION_UNIT_BYTES = 1 << 20;

const AttributeFlag = {
  Compressed: 0x00ff,
  Encrypted: 0x4000,
} as const;

interface AttributeRecord {
  readonly record: Buffer;
  readonly view: DataView;
  readonly offset: number;
}

/** Opens the data streams of an NTFS volume. EFS-encrypted streams are not supported. */
export class NtfsVolume {
  #mft: ByteSource;
  readonly source: ByteSource;
  readonly boot: BootSector;

  private constructor(source: ByteSource, boot: BootSector, firstRecordPosition: number) {
    this.source = source;
    this.boot = boot;
    this.#mft = sliceSource(source, firstRecordPosition, boot.recordSize);
  }

  static async open(source: ByteSource): Promise<NtfsVolume> {
    const boot = parseBootSector(await readHead(source, BOOT_SECTOR_BYTES));
    const openAt = async (position: number) => {
      const volume = new NtfsVolume(source, boot, position);
      const mft = await volume.openStream(SystemRecord.Mft);
      if (!mft) throw new UnstompError('bad-record', 'record 0 of the $MFT has no $DATA stream');
      if (mft.size > boot.volumeSize)
        throw new UnstompError(
          'bad-record',
          `record 0 declares an $MFT of ${mft.size} bytes in a volume of ${boot.volumeSize}`,
        );
      volume.#mft = mft;
      return volume;
    };
    // Fall back to the copy of record 0 in $MFTMirr. If that also fails, report the first error.
    return openAt(boot.mftPosition).catch((error) => openAt(boot.mirrorPosition).catch(() => Promise.reject(error)));
  }

  get mft(): ByteSource {
    return this.#mft;
  }

  /** Opens the $DATA stream `name` of `record`. Returns undefined if there is no such stream. */
  async openStream(record: number, name = ''): Promise<ByteSource | undefined> {
    const base = await this.#readRecord(record);
    const segments = findAttributes(base, AttributeType.Data, name);
    for (const extension of await this.#findDataExtensionRecords(base, record)) {
      // The extension records of the $MFT are in the range that its earlier attribute segments map.
      if (record === SystemRecord.Mft && segments.length > 0) this.#mft = this.#openAttribute(segments);
      segments.push(...findAttributes(await this.#readRecord(extension), AttributeType.Data, name));
    }
    if (segments.length === 0) return undefined;
    const stream = this.#openAttribute(segments);
    const [{ view, offset }] = segments;
    if (!isResident(view, offset) && stream.size < readUint64(view, offset + NonResidentHeader.FileSize)) {
      throw new UnstompError(
        'bad-run-list',
        `the data runs of record ${record} map ${stream.size} bytes; expected ${readUint64(view, offset + NonResidentHeader.FileSize)}`,
      );
    }
    return stream;
  }

  async #readRecord(record: number): Promise<Buffer> {
    const { recordSize } = this.boot;
    const bytes = await readBytes(this.#mft, record * recordSize, recordSize);
    if (bytes.readUInt32LE(0) === RecordSignature.File && applyFixups(toDataView(bytes), 0, recordSize)) return bytes;
    throw new UnstompError('bad-record', `record ${record} of the $MFT is damaged`);
  }

  async #findDataExtensionRecords(base: Buffer, record: number): Promise<Set<number>> {
    const extensions = new Set<number>();
    const segments = findAttributes(base, AttributeType.AttributeList, '');
    if (segments.length === 0) return extensions;
    const list = await readHead(this.#openAttribute(segments), MAX_ATTRIBUTE_LIST_BYTES);
    for (let offset = 0; offset + AttributeListEntry.End <= list.length;) {
      if (list.readUInt32LE(offset) === AttributeType.Data)
        extensions.add(list.readUInt32LE(offset + AttributeListEntry.Record));
      offset += Math.max(AttributeListEntry.End, list.readUInt16LE(offset + AttributeListEntry.Length));
    }
    extensions.delete(record);
    return extensions;
  }

  /** Sorts `segments` in place by lowest VCN, and opens them as one stream. */
  #openAttribute(segments: AttributeRecord[]): ByteSource {
    const getLowestVcn = ({ view, offset }: AttributeRecord) => readUint64(view, offset + NonResidentHeader.LowestVcn);
    const [{ record, view, offset }] = segments.sort((a, b) => getLowestVcn(a) - getLowestVcn(b));
    if (isResident(view, offset))
      return createMemorySource(
        record.subarray(getValueOffset(view, offset)).subarray(0, getValueLength(view, offset)),
      );
    const flags = view.getUint16(offset + AttributeHeader.Flags, true);
    if (flags & AttributeFlag.Encrypted) {
      throw new UnstompError('unsupported-stream', 'the file is encrypted with EFS; decrypt it and scan the copy');
    }
    const { clusterSize } = this.boot;
    let runs = segments.flatMap((segment) => parseDataRuns(segment.view, segment.offset, this.source, clusterSize));
    if (flags & AttributeFlag.Compressed) {
      const unitBytes = clusterSize * 2 ** view.getUint8(offset + NonResidentHeader.CompressionUnit);
      enforceLimit("the file's compression unit", unitBytes, MAX_COMPRESSION_UNIT_BYTES);
      const source = openCompressedStream(runs, unitBytes);
      runs = [{ source, position: 0, length: source.size }];
    }
    const validDataLength = readUint64(view, offset + NonResidentHeader.ValidDataLength);
    return joinExtents(
      applyValidDataLength(runs, validDataLength),
      readUint64(view, offset + NonResidentHeader.FileSize),
    );
  }
}

function findAttributes(record: Buffer, type: AttributeType, name: string): AttributeRecord[] {
  const view = toDataView(record);
  return [...iterateAttributes(view, 0, record.length)]
    .filter((offset) => {
      const start = offset + view.getUint16(offset + AttributeHeader.NameOffset, true);
      const end = start + 2 * view.getUint8(offset + AttributeHeader.NameLength);
      return view.getUint32(offset, true) === type && record.toString('utf16le', start, end) === name;
    })
    .map((offset) => ({ record, view, offset }));
}

/** Replaces everything after `validDataLength` with a sparse extent: those clusters contain stale data. */
function applyValidDataLength(runs: readonly Extent[], validDataLength: number): Extent[] {
  let start = 0;
  return runs.flatMap((run) => {
    const validLength = Math.max(0, Math.min(run.length, validDataLength - start));
    start += run.length;
    return [
      { ...run, length: validLength },
      { position: 0, length: run.length - validLength },
    ].filter((extent) => extent.length > 0);
  });
}
