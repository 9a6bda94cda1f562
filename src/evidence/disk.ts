import { createHash } from 'node:crypto';
import { UnstompError } from '../core/errors.ts';
import { readUint64LE } from './binary.ts';
import { type ByteSource, readBytes, readHead, sliceSource } from './byte-source.ts';
import type { Disk } from './containers/container.ts';
import { createContentTypeError, createMissingSegmentError } from './errors.ts';
import { DEFAULT_VOLUME_NAME, type DiscoveryResult, toVolumeReadError, type VolumeReadError } from './evidence.ts';
import type { Partition } from './partitions.ts';
import { Boot, type ContentType, detectContentType } from './signatures.ts';

/** Enough to identify any file system. A longer probe could fail on a bad chunk and hide the volume. */
const VOLUME_PROBE_BYTES = 4096;
const FINGERPRINT_BYTES = 64 << 10;

/** Windows aligns partitions to 1 MiB, and before Vista to a track of 63 sectors. */
const ALIGNMENT_BYTES = 1 << 20;
const TRACK_BYTES = 63 * 512;
const MIN_VOLUME_BYTES = 1 << 20;
/** A dynamic disk's last volume can end this far before its partition does. */
const MAX_DYNAMIC_DISK_SLACK_BYTES = 2 << 20;

interface DiskRange {
  readonly position: number;
  readonly length: number;
}

/** Returns every volume of a partitioned disk, or the single volume of a volume image. */
export async function findDiskVolumes(
  { source, nextSegment }: Disk,
  contentType: ContentType,
): Promise<DiscoveryResult[]> {
  if (nextSegment && (await isIncomplete(source, contentType))) throw createMissingSegmentError(nextSegment);
  if (contentType === 'ntfs') {
    const unlistedErrors = await findUnlistedVolumes(source, [{ position: 0, length: await readVolumeLength(source) }]);
    return [{ kind: 'volume', name: DEFAULT_VOLUME_NAME, source }, ...unlistedErrors];
  }
  if (contentType !== 'disk') throw createContentTypeError(contentType);
  const partitions = await loadPartitions(source);
  const results: DiscoveryResult[] = [];
  const skipped: string[] = [];
  const diskVolumes: ByteSource[] = [];
  const usedRanges: DiskRange[] = [];
  for (const partition of partitions) {
    const name = `p${partition.number}`;
    const range = { ...partition };
    usedRanges.push(range);
    try {
      const firstAtPosition = partitions.find(({ position }) => position === partition.position) as Partition;
      if (firstAtPosition !== partition) {
        throw new UnstompError(
          'bad-partition-table',
          `the partition starts at offset ${partition.position}, as does p${firstAtPosition.number}`,
        );
      }
      const volume = await openNtfsPartition(source, partition);
      if (!volume) {
        skipped.push(`${name}, the ${partition.systemPartitionName}, is not NTFS and was not read`);
        continue;
      }
      range.length = Math.min(range.length, await readVolumeLength(volume));
      if (partition.isDynamic && partition.length - range.length > MAX_DYNAMIC_DISK_SLACK_BYTES) {
        results.push(await createDynamicDiskError(source, name, partition, range.length));
        range.length = partition.length;
      }
      diskVolumes.push(volume);
      results.push({ kind: 'volume', name, source: volume, diskVolumes });
    } catch (error) {
      results.push({
        ...toVolumeReadError(name, error),
        fingerprint: await readFingerprint(source, partition.position),
      });
    }
  }
  results.push(...(await findUnlistedVolumes(source, usedRanges)));
  if (results.length === 0) {
    throw new UnstompError(
      'not-ntfs',
      'the disk lists no data partition; if one was deleted, carve it out and scan that',
    );
  }
  const firstVolumeIndex = results.findIndex((item) => 'kind' in item);
  return results.map((item, index) => (index === firstVolumeIndex ? { ...item, skipped } : item));
}

/** Returns the length in bytes that the boot sector declares, including the backup boot sector. */
async function readVolumeLength(volume: ByteSource): Promise<number> {
  const boot = await readHead(volume, Boot.End);
  if (boot.length < Boot.End) return volume.size;
  return boot.readUInt16LE(Boot.BytesPerSector) * (readUint64LE(boot, Boot.TotalSectors) + 1);
}

async function createDynamicDiskError(
  disk: ByteSource,
  name: string,
  partition: Partition,
  usedBytes: number,
): Promise<VolumeReadError> {
  const position = partition.position + usedBytes;
  const remainder = `${partition.length - usedBytes} bytes from offset ${position}`;
  return {
    name: `${name}+`,
    code: 'unsupported-format',
    cause: `this is a dynamic disk, and only its first volume was read; the ${remainder} may hold more: assemble them with ldmtool, or carve them out, and scan those`,
    fingerprint: await readFingerprint(disk, position),
  };
}

/** Probes each gap between `usedRanges` for a boot sector, at the offsets where Windows would start a volume. */
async function findUnlistedVolumes(disk: ByteSource, usedRanges: readonly DiskRange[]): Promise<VolumeReadError[]> {
  const ranges = [...usedRanges.toSorted((a, b) => a.position - b.position), { position: disk.size, length: 0 }];
  const unlistedErrors: VolumeReadError[] = [];
  let gapStart = 0;
  for (const range of ranges) {
    const alignedStart = Math.ceil((gapStart + 1) / ALIGNMENT_BYTES) * ALIGNMENT_BYTES;
    // A logical partition starts one track after its extended boot record.
    for (const position of [gapStart, gapStart + TRACK_BYTES, alignedStart]) {
      if (position + MIN_VOLUME_BYTES > Math.min(range.position, disk.size)) continue;
      const contentType = await detectContentType(sliceSource(disk, position, VOLUME_PROBE_BYTES)).catch(
        () => 'unknown',
      );
      if (contentType !== 'ntfs' && contentType !== 'BitLocker') continue;
      const cause = `a boot sector at offset ${position} starts a volume that no partition entry lists; carve it out and scan that`;
      const fingerprint = await readFingerprint(disk, position);
      unlistedErrors.push({ name: `offset-${position}`, code: 'bad-partition-table', cause, fingerprint });
      break;
    }
    gapStart = Math.max(gapStart, range.position + range.length);
  }
  return unlistedErrors;
}

/** Returns undefined if the bytes at `position` cannot be read. */
function readFingerprint(disk: ByteSource, position: number): Promise<string | undefined> {
  return readBytes(disk, position, FINGERPRINT_BYTES).then(
    (bytes) => createHash('sha256').update(bytes).digest('hex'),
    () => undefined,
  );
}

/** Returns undefined for a system partition that is not NTFS. Throws for any other partition that is not NTFS. */
async function openNtfsPartition(disk: ByteSource, partition: Partition): Promise<ByteSource | undefined> {
  const { position, length, systemPartitionName, isBrokenLink } = partition;
  if (position >= disk.size) {
    throw new UnstompError(
      'cut-off',
      `the image is truncated: the partition starts at offset ${position}, but the image has ${disk.size} bytes; get the whole image`,
    );
  }
  if (isBrokenLink) {
    const problem = `the table of logical partitions at offset ${position} is damaged`;
    throw new UnstompError('bad-partition-table', `${problem}; carve the volumes out and scan those`);
  }
  const volume = sliceSource(disk, position, Math.min(length, disk.size - position));
  const contentType = await detectContentType(sliceSource(volume, 0, Math.min(volume.size, VOLUME_PROBE_BYTES)));
  if (contentType === 'ntfs') return volume;
  if (systemPartitionName && (contentType === 'FAT' || contentType === 'unknown')) return undefined;
  const readError = createContentTypeError(contentType);
  if (readError.code === 'encrypted' || readError.code === 'other-file-system') throw readError;
  throw new UnstompError(
    'not-ntfs',
    'the partition holds no known file system; check whether it is encrypted or wiped',
  );
}

/** Returns true if the partition table or boot sector of `source` declares more bytes than `source.size`. */
export async function isIncomplete(source: ByteSource, contentType: ContentType): Promise<boolean> {
  if (contentType === 'disk')
    return (await loadPartitions(source)).some(({ position, length }) => position + length > source.size);
  if (contentType !== 'ntfs') return false;
  const boot = await readHead(source, Boot.End);
  return (
    boot.length < Boot.End ||
    boot.readUInt16LE(Boot.BytesPerSector) * readUint64LE(boot, Boot.TotalSectors) > source.size
  );
}

async function loadPartitions(disk: ByteSource): Promise<Partition[]> {
  return (await import('./partitions.ts')).readPartitions(disk);
}
