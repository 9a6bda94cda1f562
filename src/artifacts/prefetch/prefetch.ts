import { UnstompError } from '../../core/errors.ts';
import { type FileTime, readFileTime, SECOND } from '../../core/filetime.ts';
import { toDataView } from '../../evidence/byte-source.ts';
import type { TreeFile } from '../../evidence/file-tree.ts';
import { enforceLimit } from '../../evidence/limits.ts';
import type { RawObservation, Subject } from '../observation.ts';
import type { ArtifactReader, ParseResult } from '../parser.ts';
import { decompressXpressHuffman } from './xpress-huffman.ts';

/** Compressed or decompressed. The largest known files have about 1 MiB. */
const MAX_PREFETCH_BYTES = 16 << 20;
const MAX_FILE_COUNT = 16_384;
const MAX_VOLUME_COUNT = 256;
const MAX_PATH_LENGTH = 2048;

const Header = { Signature: 4, Size: 12, Name: 16, Hash: 76, Files: 84, Paths: 100, Volumes: 108 };
const NAME_BYTES = 60;
const HAS_CHECKSUM = 0x80;
const XPRESS_HUFFMAN = 4;

const XP = { runsOffset: 120, runCount: 1, fileBytes: 20, pathOffset: 8, referenceOffset: 0, volumeBytes: 40 };
const VISTA = { runsOffset: 128, runCount: 1, fileBytes: 32, pathOffset: 12, referenceOffset: 24, volumeBytes: 104 };
const WINDOWS_8 = { ...VISTA, runCount: 8 };
const WINDOWS_10 = { ...WINDOWS_8, volumeBytes: 96 };
const LAYOUTS: Record<number, typeof XP | undefined> = {
  17: XP,
  23: VISTA,
  26: WINDOWS_8,
  30: WINDOWS_10,
  31: WINDOWS_10,
};

export interface LoadedFile {
  readonly subject: Subject & { readonly path: string };
  readonly offset: number;
}

/** All offsets refer to the decompressed data. */
export interface PrefetchFile {
  readonly version: number;
  /** The executable name, truncated to 29 characters. */
  readonly name: string;
  /** The hash of the executable path. */
  readonly hash: number;
  readonly runs: readonly { readonly time: FileTime; readonly offset: number }[];
  readonly files: readonly LoadedFile[];
}

export function decodePrefetch(stored: Buffer): PrefetchFile {
  const bytes = decompressPrefetch(stored);
  if (bytes.toString('latin1', Header.Signature, Header.Signature + 4) !== 'SCCA')
    throw createPrefetchError('not a Prefetch file: no SCCA signature at offset 4');
  const view = toDataView(bytes);
  const version = view.getUint32(0, true);
  const layout = LAYOUTS[version];
  if (!layout)
    throw createPrefetchError(`Prefetch version is ${version}; expected one of ${Object.keys(LAYOUTS).join(', ')}`);
  const checkBounds = (offset: number, length: number) => {
    if (offset + length > bytes.length)
      throw createPrefetchError(
        `Prefetch file is truncated: expected ${length} bytes at offset ${offset}, but its size is ${bytes.length}`,
      );
    return offset;
  };
  const readUint32 = (offset: number) => view.getUint32(checkBounds(offset, 4), true);
  const readText = (offset: number, length: number) => {
    enforceLimit('a path', length, MAX_PATH_LENGTH, 'characters');
    return bytes.toString('utf16le', checkBounds(offset, 2 * length), offset + 2 * length);
  };
  const listEntryOffsets = (field: number, size: number, maxCount: number, unit: string) => {
    const count = readUint32(field + 4);
    enforceLimit('the Prefetch file', count, maxCount, unit);
    const start = checkBounds(readUint32(field), count * size);
    return Array.from({ length: count }, (_, index) => start + index * size);
  };

  checkBounds(0, readUint32(Header.Size));
  const volumes = listEntryOffsets(Header.Volumes, layout.volumeBytes, MAX_VOLUME_COUNT, 'volumes').map((offset) => ({
    prefix: `${readText(readUint32(Header.Volumes) + readUint32(offset), readUint32(offset + 4))}\\`,
    serial: readUint32(offset + 16),
  }));
  const files = listEntryOffsets(Header.Files, layout.fileBytes, MAX_FILE_COUNT, 'files').map((offset) => {
    const path = readText(
      readUint32(Header.Paths) + readUint32(offset + layout.pathOffset),
      readUint32(offset + layout.pathOffset + 4),
    );
    const matchingVolumes = volumes.filter(({ prefix }) => path.startsWith(prefix));
    // A device name can be reused by several volumes, such as USB drives. The serial is then unknown.
    const serial = matchingVolumes.length === 1 ? matchingVolumes[0].serial : null;
    const reference = layout.referenceOffset ? readFileReference(view, offset + layout.referenceOffset) : null;
    return { subject: { path, reference, serial, machine: null }, offset };
  });
  const runs = Array.from({ length: layout.runCount }, (_, index) => checkBounds(layout.runsOffset + 8 * index, 8))
    .map((offset) => ({ time: readFileTime(view, offset), offset }))
    .filter(({ time }) => time !== 0n);
  return {
    version,
    name: readText(Header.Name, NAME_BYTES / 2).split('\0')[0],
    hash: readUint32(Header.Hash),
    runs,
    files,
  };
}

/** Windows 10 and later compress the whole file. */
function decompressPrefetch(stored: Buffer): Buffer {
  if (stored.length < 8 || stored.toString('latin1', 0, 3) !== 'MAM') return stored;
  const method = stored[3] & ~HAS_CHECKSUM;
  if (method !== XPRESS_HUFFMAN)
    throw createPrefetchError(`compression format is ${method}; expected ${XPRESS_HUFFMAN}`);
  const size = stored.readUInt32LE(4);
  enforceLimit('the decompressed Prefetch file', size, MAX_PREFETCH_BYTES);
  return decompressXpressHuffman(stored.subarray(stored[3] & HAS_CHECKSUM ? 12 : 8), size);
}

function readFileReference(view: DataView, offset: number): Subject['reference'] {
  const sequence = view.getUint16(offset + 6, true);
  return sequence === 0 || view.getUint16(offset + 4, true) !== 0
    ? null
    : { record: view.getUint32(offset, true), sequence };
}

function createPrefetchError(message: string): UnstompError {
  return new UnstompError('bad-prefetch', message);
}

const MAX_EXECUTABLE_NAME_LENGTH = 29;
const VISTA_VERSION = 23;
/** Windows 10 hashes the device name but stores `\VOLUME{…}`, so each device number is tried. */
const DEVICES = Array.from({ length: 32 }, (_, index) => `\\DEVICE\\HARDDISKVOLUME${index + 1}`);
const MAX_CANDIDATE_COUNT = 64;

/** Finds the executable in `files`. Installers often load files of their own name, so `hash` disambiguates. */
export function findExecutable({ version, name, hash, files }: PrefetchFile): LoadedFile | undefined {
  const candidates = files.filter(({ subject: { path } }) => {
    const baseName = path.slice(path.lastIndexOf('\\') + 1);
    return baseName.slice(0, MAX_EXECUTABLE_NAME_LENGTH) === name;
  });
  if (candidates.length === 1) return candidates[0];
  return candidates.slice(0, MAX_CANDIDATE_COUNT).find(({ subject: { path } }) => {
    const paths = path.startsWith('\\VOLUME{') ? DEVICES.map((device) => path.replace(/^\\[^\\]*/, device)) : [path];
    return paths.some((candidate) => hashExecutablePath(candidate, version) === hash);
  });
}

export function hashExecutablePath(path: string, version: number): number {
  let hash = version < VISTA_VERSION ? 0 : 314_159;
  for (const byte of Buffer.from(path, 'utf16le')) hash = (Math.imul(hash, 37) + byte) | 0;
  return version < VISTA_VERSION ? Math.abs(Math.imul(hash, 314_159_269)) % 1_000_000_007 : hash >>> 0;
}

/** Windows prefetches and traces a program's files for this long after it starts. */
const TRACE_DURATION = 10 * SECOND;

/**
 * The file list accumulates over many runs and has no timestamps. Windows obtains a file reference by opening the file
 * when a run starts, so that exact file existed at the latest run. A path is weaker, because an update may have
 * replaced the file. Earlier runs are therefore matched by path, and loaded files are used only if they have a
 * reference.
 */
export async function parsePrefetch(file: TreeFile, reader: ArtifactReader): Promise<ParseResult> {
  const prefetch = decodePrefetch(await reader.readAll(file, MAX_PREFETCH_BYTES));
  // Runs are stored in order of trace completion, which can differ from start order.
  const runs = prefetch.runs.toSorted((a, b) => Number(b.time - a.time));
  if (runs.length === 0) return { observations: [] };
  const createObservation = (event: string, time: FileTime, offset: number, subject: Subject): RawObservation => ({
    source: 'Prefetch',
    event,
    field: 'created',
    relation: 'not-after',
    value: time,
    before: null,
    resolution: TRACE_DURATION,
    at: time,
    basis: 'clock',
    process: null,
    file: file.path,
    offset,
    subject,
  });
  const executable = findExecutable(prefetch);
  const runObservations = executable
    ? runs.map(({ time, offset }, index) =>
        createObservation(
          'ran',
          time,
          offset,
          index === 0 ? executable.subject : { ...executable.subject, reference: null },
        ),
      )
    : [];
  const loadObservations = prefetch.files
    .filter((other) => other !== executable && other.subject.reference)
    .map(({ offset, subject }) => createObservation('loaded', runs[0].time, offset, subject));
  return { observations: [...runObservations, ...loadObservations] };
}
