import { constants, existsSync, readdirSync, type Stats, statSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { dirname, join, toNamespacedPath } from 'node:path';
import { UnstompError } from '../core/errors.ts';
import { isWindowsDevice, resolveRealPath } from '../core/paths.ts';
import { type ByteSource, requireRange } from './byte-source.ts';

/** A multiple of every sector size. A device accepts only sector-aligned reads. */
const MAX_SECTOR_BYTES = 4096;
const MIN_SECTOR_BYTES = 512;
const MAX_DEVICE_BYTES = 2 ** 52;

export interface Device {
  readonly handle: FileHandle;
  readonly source: ByteSource;
  /** True if the device may be mounted, and so may change during the scan. */
  readonly isLive: boolean;
}

/** `stats` is undefined for a Windows device. macOS and the BSDs expose raw disks as character devices; Linux does not. */
export function isDevice(stats: Stats | undefined): boolean {
  return !stats || stats.isBlockDevice() || (stats.isCharacterDevice() && process.platform !== 'linux');
}

export function isDevicePath(path: string): boolean {
  return isWindowsDevice(path) || (existsSync(path) && isDevice(statSync(path)));
}

export async function openDevice(path: string): Promise<Device> {
  const handle = await open(toOpenablePath(path), 'r').catch((cause: NodeJS.ErrnoException) => {
    const { code } = cause;
    if (code === 'ENOENT') throw new UnstompError('not-found', `${path} does not exist`, { cause });
    if (code !== 'EACCES' && code !== 'EPERM') {
      throw new UnstompError('cannot-read', `${path} cannot be read: ${code}`, { cause });
    }
    const remedy = process.platform === 'win32' ? 'from a terminal opened with "Run as administrator"' : 'with sudo';
    throw new UnstompError('no-rights', `permission denied for the device ${path}; run this ${remedy}`, { cause });
  });
  const readAt: ReadAt = async (target, position) => (await handle.read(target, 0, target.length, position)).bytesRead;
  return { handle, source: await createAlignedSource(readAt), isLive: await isInUse(path) };
}

/**
 * Some Node versions treat `\\.\C:` as a root directory and append a backslash, which opens the file system instead
 * of the device (nodejs/node#54025). The GLOBALROOT form avoids that.
 */
function toOpenablePath(path: string): string {
  if (!toNamespacedPath(path).endsWith('\\')) return path;
  return `\\\\.\\GLOBALROOT\\??\\${path.slice(4)}`;
}

/** On Linux, O_EXCL fails while the device or one of its partitions is mounted. Other systems have no such test. */
async function isInUse(path: string): Promise<boolean> {
  if (process.platform !== 'linux') return true;
  return open(path, constants.O_RDONLY | constants.O_EXCL).then(
    (handle) => handle.close().then(() => false),
    () => true,
  );
}

/** Returns the number of bytes read, or throws the system error. */
type ReadAt = (target: Uint8Array, position: number) => Promise<number>;

/** Returns a source that calls `readAt` only with sector-aligned ranges. */
export async function createAlignedSource(readAt: ReadAt): Promise<ByteSource> {
  const canRead = async (position: number, length: number) =>
    (await readAt(Buffer.alloc(length), position).catch(() => 0)) === length;
  const sectorSize = (await canRead(0, MIN_SECTOR_BYTES)) ? MIN_SECTOR_BYTES : MAX_SECTOR_BYTES;
  const hasSector = (index: number) => canRead(index * sectorSize, sectorSize);
  const size = (await countSectors(hasSector, MAX_DEVICE_BYTES / sectorSize)) * sectorSize;
  return {
    size,
    async read(target, position) {
      requireRange(size, position, target.length);
      const start = position - (position % sectorSize);
      const length = Math.ceil((position + target.length - start) / sectorSize) * sectorSize;
      const alignedBuffer = length === target.length ? target : Buffer.allocUnsafeSlow(length);
      for (let filledBytes = 0; filledBytes < length;) {
        const offset = start + filledBytes;
        const bytesRead = await readAt(alignedBuffer.subarray(filledBytes), offset).catch((cause) => {
          throw new UnstompError('bad-chunk', `the device read at offset ${offset} failed: ${cause.code}`, { cause });
        });
        if (bytesRead === 0) {
          throw new UnstompError(
            'cut-off',
            `the device shrank during the read: no data at offset ${offset} of ${size}`,
          );
        }
        filledBytes += bytesRead;
      }
      if (alignedBuffer !== target) target.set(alignedBuffer.subarray(position - start).subarray(0, target.length));
    },
  };
}

/** Node has no API for a device's size, so this binary-searches for the first sector that cannot be read. */
async function countSectors(hasSector: (index: number) => Promise<boolean>, maxCount: number): Promise<number> {
  let low = 0;
  let high = maxCount;
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    // The second probe distinguishes a bad sector from the end of the device.
    if ((await hasSector(middle)) || (await hasSector(middle + 1024))) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Returns a warning if writing to `directory` modifies, or may modify, the device at `evidencePath`. */
export async function getDeviceWriteWarning(directory: string, evidencePath: string): Promise<string | undefined> {
  if (!isDevicePath(evidencePath)) return undefined;
  const effect =
    'so writing to it can overwrite deleted files and journal records there; put it on another disk with --case';
  const realPath = resolveRealPath(directory);
  if (!isWindowsDevice(evidencePath)) {
    return isPathOnDevice(statSync(evidencePath).rdev, realPath)
      ? `The case directory is on ${evidencePath}, ${effect}.`
      : undefined;
  }
  const letter = /([a-z]):$/i.exec(evidencePath)?.[1].toUpperCase();
  if (letter)
    return realPath.toUpperCase().startsWith(`${letter}:`)
      ? `The case directory is on ${evidencePath}, ${effect}.`
      : undefined;
  // Node has no API that maps a drive letter to its disk.
  return /^[a-z]:/i.test(realPath)
    ? `Check that the case's drive, ${realPath.slice(0, 2)}, is not on ${evidencePath}: writing there can overwrite evidence.`
    : undefined;
}

/** Returns true if `path` is on the device with number `device`, or on a partition or mapping of that device. */
function isPathOnDevice(device: number, path: string): boolean {
  if (!existsSync(path)) return dirname(path) !== path && isPathOnDevice(device, dirname(path));
  const { dev } = statSync(path);
  return dev === device || listChildDevices(getSysfsPath(device)).includes(getSysfsPath(dev));
}

/** Recursive. In sysfs, a disk's partitions are its subdirectories, and its mappings are listed under `holders`. */
function listChildDevices(sysfsPath: string): string[] {
  const listEntries = (directory: string) =>
    existsSync(directory) ? readdirSync(directory).map((name) => join(directory, name)) : [];
  const children = [
    ...listEntries(sysfsPath).filter((path) => existsSync(join(path, 'partition'))),
    ...listEntries(join(sysfsPath, 'holders')),
  ];
  return children.map(resolveRealPath).flatMap((child) => [child, ...listChildDevices(child)]);
}

function getSysfsPath(device: number): string {
  return resolveRealPath(`/sys/dev/block/${(device >> 8) & 0xfff}:${(device & 0xff) | ((device >>> 12) & 0xfff00)}`);
}
