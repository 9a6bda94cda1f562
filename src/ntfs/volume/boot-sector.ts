import { UnstompError } from '../../core/errors.ts';
import { toDataView } from '../../evidence/byte-source.ts';
import { Boot, isNtfsBootSector } from '../../evidence/signatures.ts';
import { readUint64 } from '../columns.ts';

export const BOOT_SECTOR_BYTES = 512;

export interface BootSector {
  readonly clusterSize: number;
  readonly recordSize: number;
  readonly volumeSize: number;
  readonly mftPosition: number;
  readonly mirrorPosition: number;
  /** The low 32 bits of the volume serial number. */
  readonly serial: number;
}

export function parseBootSector(bytes: Buffer): BootSector {
  if (bytes.length < Boot.End || !isNtfsBootSector(bytes)) {
    throw new UnstompError('bad-boot-sector', 'the boot sector is truncated, or has no NTFS signature at offset 3');
  }
  const view = toDataView(bytes);
  const sectorSize = validateSize('sector size', view.getUint16(Boot.BytesPerSector, true), 256, 4096);
  // A count that does not fit in one byte is stored as the negated base-2 exponent.
  const sectors = view.getUint8(Boot.SectorsPerCluster);
  const clusterSize = validateSize(
    'cluster size',
    sectorSize * (sectors > 0x80 ? 2 ** (256 - sectors) : sectors),
    256,
    2 << 20,
  );
  const clusters = view.getInt8(Boot.ClustersPerRecord);
  return {
    clusterSize,
    recordSize: validateSize('record size', clusters < 0 ? 2 ** -clusters : clusters * clusterSize, 1024, 4096),
    volumeSize: readUint64(view, Boot.TotalSectors) * sectorSize,
    mftPosition: readUint64(view, Boot.MftCluster) * clusterSize,
    mirrorPosition: readUint64(view, Boot.MirrorCluster) * clusterSize,
    serial: view.getUint32(Boot.Serial, true),
  };
}

function validateSize(fieldName: string, size: number, min: number, max: number): number {
  if (size >= min && size <= max && Number.isInteger(Math.log2(size))) return size;
  throw new UnstompError(
    'bad-boot-sector',
    `the boot sector declares a ${fieldName} of ${size}; expected a power of two from ${min} to ${max}`,
  );
}
