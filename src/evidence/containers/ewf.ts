import { isDeepStrictEqual } from 'node:util';
import { inflateSync } from 'node:zlib';
import { UnstompError } from '../../core/errors.ts';
import { adler32, isPowerOfTwo, readUint64LE } from '../binary.ts';
import { createBlockSource, createTableCache } from '../block-source.ts';
import { type ByteSource, type Extent, findExtentIndex, joinExtents, readBytes } from '../byte-source.ts';
import { createMalformedError, createMissingSegmentError } from '../errors.ts';
import { enforceLimit, MAX_ENCODED_BLOCK_BYTES } from '../limits.ts';
import { type ContainerFile, type Disk, inflateBlock } from './container.ts';

const FileHeader = {
  Segment: 9,
  End: 13,
} as const;

const Section = {
  Next: 16,
  Size: 24,
  End: 76,
} as const;

const Media = {
  SectorsPerChunk: 8,
  BytesPerSector: 12,
  Sectors: 16,
  /** The original format, which SMART still writes, ends here and counts sectors in 32 bits. */
  ShortEnd: 94,
  SetId: 64,
  End: 1052,
} as const;

const TableHeader = {
  Count: 0,
  Base: 8,
  End: 24,
} as const;

const ErrorList = {
  Count: 0,
  Entries: 520,
} as const;

/** EnCase stops at 65,534 entries, but libewf can be configured to write more. */
const MAX_ENTRY_COUNT = 1 << 24;

const COMPRESSED_FLAG = 2 ** 31;

interface EwfMedia {
  readonly size: number;
  readonly sectorSize: number;
  readonly chunkSize: number;
  /** The same in every segment of one acquisition. Some imagers leave it blank. */
  readonly setId: string;
  readonly hasTableChecksums: boolean;
}

interface ChunkTable {
  readonly source: ByteSource;
  readonly count: number;
  readonly base: number;
  /** The offsets of the entries in the "table" section and in its "table2" copy. */
  readonly entryPositions: number[];
  /** The offset at which the last chunk ends. */
  readonly end: number;
}

interface Segment {
  media?: EwfMedia;
  readonly tables: ChunkTable[];
  /** The sectors that the imager could not read, and stored as zeros. */
  readonly badSectors: { first: number; count: number }[];
  isLast: boolean;
}

/** Opens an Expert Witness image (E01, S01). `file` may be any of its segments. */
export async function openEwf(file: ContainerFile): Promise<Disk> {
  const segments = await readSegments(file);
  const { media } = segments[0];
  if (!media) throw createMalformedError('E01', 'its first segment has no volume section');
  if (!isPowerOfTwo(media.chunkSize, 512, MAX_ENCODED_BLOCK_BYTES)) {
    throw createMalformedError(
      'E01',
      `its chunk size is ${media.chunkSize}; expected a power of two up to ${MAX_ENCODED_BLOCK_BYTES}`,
    );
  }
  const tables = segments.flatMap((segment) => segment.tables);
  const badSectors = segments.flatMap((segment) => segment.badSectors);
  return { source: maskBadSectors(createChunkSource(media, tables), badSectors, media.sectorSize) };
}

async function readSegments({ name, source, siblings }: ContainerFile): Promise<Segment[]> {
  const givenNumber = await readSegmentNumber(source);
  const segments: Segment[] = [];
  for (let number = 1; !segments.at(-1)?.isLast; number++) {
    const segmentName = number === givenNumber ? name : getSegmentName(name, number);
    const member = siblings.find(segmentName);
    const bytes = number === givenNumber ? source : member && (await siblings.open(member));
    if (!bytes) throw createMissingSegmentError(segmentName);
    const segment = await readSegment(segmentName, bytes);
    const isForeign = segment.media && number > 1 && !isDeepStrictEqual(segment.media, segments[0].media);
    if (isForeign || (await readSegmentNumber(bytes)) !== number || (segment.isLast && number < givenNumber)) {
      throw new UnstompError(
        'wrong-segment',
        `${segmentName} is not segment ${number} of this image; check the file names`,
      );
    }
    segments.push(segment);
  }
  return segments;
}

/** Returns the name of segment `number`: E01 to E99, then EAA to EZZ, FAA and so on. */
function getSegmentName(knownName: string, number: number): string {
  const stem = knownName.replace(/\.[^.]*$/, '');
  const first = /\.s\w\w$/i.test(knownName) ? 's' : 'e';
  const letters = (parseInt(first, 36) - 10) * 26 * 26 + number - 100;
  const extension =
    number < 100
      ? first + `${number}`.padStart(2, '0')
      : [...letters.toString(26)].map((digit) => (parseInt(digit, 26) + 10).toString(36)).join('');
  return `${stem}.${extension.toUpperCase()}`;
}

function createChunkSource(
  { size, chunkSize, hasTableChecksums }: EwfMedia,
  tables: readonly ChunkTable[],
): ByteSource {
  const starts = [0];
  for (const { count } of tables) starts.push(starts[starts.length - 1] + count);
  const listedCount = starts[tables.length];
  const expectedCount = Math.ceil(size / chunkSize);
  // A chunk is identified only by its index, so a missing or extra entry may shift all later chunks.
  if (listedCount !== expectedCount)
    throw createMalformedError('E01', `its tables list ${listedCount} chunks, expected ${expectedCount}`);
  const getEntries = createTableCache((table) => readEntries(tables[table], hasTableChecksums));
  const inflate = (stored: Buffer) => inflateBlock(inflateSync, stored, chunkSize);
  const verifyChunk = (stored: Buffer) => (hasValidAdler32(stored) ? stored.subarray(0, -4) : undefined);
  return createBlockSource(size, chunkSize, async (chunk) => {
    const table = findExtentIndex(starts, chunk);
    const { source, base, count, end } = tables[table];
    const entries = await getEntries(table);
    const index = chunk - starts[table];
    const entry = entries.readUInt32LE(4 * index);
    const position = base + (entry % COMPRESSED_FLAG);
    const next = index + 1 < count ? base + (entries.readUInt32LE(4 * index + 4) % COMPRESSED_FLAG) : end;
    const isCompressed = entry >= COMPRESSED_FLAG;
    const length = Math.max(0, Math.min(next - position, isCompressed ? 2 * chunkSize : chunkSize + 4));
    return { source, position, encoded: { length, unpack: isCompressed ? inflate : verifyChunk } };
  });
}

async function readEntries({ source, count, entryPositions }: ChunkTable, hasChecksum: boolean): Promise<Buffer> {
  for (const position of entryPositions) {
    const entries = await readBytes(source, position, 4 * count + (hasChecksum ? 4 : 0));
    if (!hasChecksum || hasValidAdler32(entries)) return entries;
  }
  throw new UnstompError('bad-chunk', `the image's chunk table at offset ${entryPositions[0]} fails its checksum`);
}

/** Makes reads of `badSectors` fail. Their zeros would otherwise be parsed as unused records. */
function maskBadSectors(disk: ByteSource, badSectors: Segment['badSectors'], sectorSize: number): ByteSource {
  const failingSource: ByteSource = {
    size: disk.size,
    read: () => Promise.reject(new UnstompError('bad-chunk', 'the imager could not read these sectors from the disk')),
  };
  const extents: Extent[] = [];
  let position = 0;
  const extendTo = (source: ByteSource, end: number) => {
    if (end > position) extents.push({ source, position, length: end - position });
    position = Math.max(position, end);
  };
  for (const { first, count } of badSectors.sort((a, b) => a.first - b.first)) {
    extendTo(disk, first * sectorSize);
    extendTo(failingSource, (first + count) * sectorSize);
  }
  extendTo(disk, disk.size);
  return joinExtents(extents, disk.size);
}

async function readSegmentNumber(source: ByteSource): Promise<number> {
  return (await readBytes(source, 0, FileHeader.End)).readUInt16LE(FileHeader.Segment);
}

function hasValidAdler32(bytes: Buffer): boolean {
  return bytes.length >= 4 && adler32(bytes.subarray(0, -4)) === bytes.readUInt32LE(bytes.length - 4);
}

/** Walks the linked list of sections, without reading any chunk or table entry. */
async function readSegment(name: string, source: ByteSource): Promise<Segment> {
  const readVerified = async (structure: string, position: number, length: number) => {
    if (position + length > source.size) {
      throw new UnstompError(
        'cut-off',
        `${name} is truncated: expected ${length} bytes at offset ${position}, but its size is ${source.size}; copy it again`,
      );
    }
    const bytes = await readBytes(source, position, length);
    if (!hasValidAdler32(bytes))
      throw createMalformedError('E01', `the ${structure} at offset ${position} of ${name} fails its checksum`);
    return bytes;
  };
  const segment: Segment = { tables: [], badSectors: [], isLast: false };
  let chunksEnd: number | undefined;
  for (let sectionOffset: number = FileHeader.End; ;) {
    const section = await readVerified('section', sectionOffset, Section.End);
    const [type] = section.toString('latin1', 0, Section.Next).split('\0');
    if (type === 'next' || type === 'done') return { ...segment, isLast: type === 'done' };
    const bodyOffset = sectionOffset + Section.End;
    const next = readUint64LE(section, Section.Next);
    if (next < bodyOffset)
      throw createMalformedError(
        'E01',
        `the section at offset ${sectionOffset} of ${name} points back to offset ${next}`,
      );
    if (type === 'volume' || type === 'disk' || type === 'data') {
      const length = readUint64LE(section, Section.Size) - Section.End === Media.ShortEnd ? Media.ShortEnd : Media.End;
      segment.media ??= parseMedia(await readVerified('media description', bodyOffset, length));
    } else if (type === 'sectors') {
      chunksEnd = next;
    } else if (type === 'table') {
      const header = await readVerified('chunk table', bodyOffset, TableHeader.End);
      const count = header.readUInt32LE(TableHeader.Count);
      const base = readUint64LE(header, TableHeader.Base);
      enforceLimit('a chunk table', count, MAX_ENTRY_COUNT, 'entries');
      // The oldest writers have no "sectors" section, and store the chunks in the "table" section.
      segment.tables.push({
        source,
        count,
        base,
        entryPositions: [bodyOffset + TableHeader.End],
        end: chunksEnd ?? next,
      });
    } else if (type === 'table2') {
      segment.tables.at(-1)?.entryPositions.push(bodyOffset + TableHeader.End);
    } else if (type === 'error2') {
      const count = (await readVerified('error list', bodyOffset, ErrorList.Entries)).readUInt32LE(ErrorList.Count);
      enforceLimit('the list of bad sectors', count, MAX_ENTRY_COUNT, 'entries');
      const list = await readVerified('error list', bodyOffset + ErrorList.Entries, 8 * count + 4);
      for (let entry = 0; entry < 8 * count; entry += 8) {
        segment.badSectors.push({ first: list.readUInt32LE(entry), count: list.readUInt32LE(entry + 4) });
      }
    }
    sectionOffset = next;
  }
}

function parseMedia(bytes: Buffer): EwfMedia {
  const isShort = bytes.length === Media.ShortEnd;
  const sectorSize = bytes.readUInt32LE(Media.BytesPerSector);
  return {
    size: sectorSize * (isShort ? bytes.readUInt32LE(Media.Sectors) : readUint64LE(bytes, Media.Sectors)),
    sectorSize,
    chunkSize: sectorSize * bytes.readUInt32LE(Media.SectorsPerChunk),
    setId: isShort ? '' : bytes.toString('hex', Media.SetId, Media.SetId + 16),
    hasTableChecksums: !isShort,
  };
}
