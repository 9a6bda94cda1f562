import { UnstompError } from '../../core/errors.ts';
import {
  type ByteSource,
  createMemorySource,
  type Extent,
  isZero,
  iterateChunks,
  joinExtents,
  readBytes,
  readHead,
} from '../byte-source.ts';
import { enforceLimit, MAX_DESCRIPTOR_BYTES } from '../limits.ts';

const PAGE_BYTES = 4096;
/** A shorter file is read whole, so that its hash matches that of other tools. */
const MIN_SKIPPED_HOLE_FILE_BYTES = 256 << 20;
/** The space that a file system may allocate beyond the data, for partial blocks and extent maps. */
const ALLOCATION_SLACK_BYTES = 256 << 10;

/** Restores the holes that Velociraptor omits from the sparse file `source`. `index` is its `.idx` file. */
export async function restoreHoles(name: string, source: ByteSource, index: ByteSource): Promise<ByteSource> {
  enforceLimit(`${name}.idx`, index.size, MAX_DESCRIPTOR_BYTES);
  const extents: Extent[] = [];
  let end = 0;
  let storedBytes = 0;
  for (const range of parseRanges(name, await readHead(index, MAX_DESCRIPTOR_BYTES))) {
    const { original_offset: start = 0, file_offset: position = 0, file_length: length = 0 } = range ?? {};
    if (![start, position, length].every(Number.isSafeInteger) || length < 0) throw createBadIndexError(name);
    if (length === 0) continue;
    if (start < end || position !== storedBytes) throw createBadIndexError(name);
    extents.push({ position: 0, length: start - end }, { source, position, length });
    end = start + length;
    storedBytes += length;
  }
  if (source.size < storedBytes) {
    throw new UnstompError(
      'cut-off',
      `${name} is truncated: it has ${source.size} of the ${storedBytes} bytes that its .idx lists`,
    );
  }
  // An export can restore the holes and still include the index.
  return source.size > storedBytes ? source : joinExtents(extents);
}

function parseRanges(name: string, text: Buffer): Record<string, number | undefined>[] {
  try {
    return [...JSON.parse(new TextDecoder().decode(text)).ranges];
  } catch (cause) {
    throw createBadIndexError(name, { cause });
  }
}

function createBadIndexError(name: string, options?: ErrorOptions): UnstompError {
  return new UnstompError('bad-index', `${name}.idx is not an ordered list of ranges; scan a copy without it`, options);
}

/** Returns `journal` with `dataStart` at the page where its leading hole ends. Node lacks SEEK_DATA, so this probes. */
export async function skipLeadingHole(journal: ByteSource): Promise<ByteSource> {
  const { size, allocatedBytes, dataStart } = journal;
  if (dataStart || size < MIN_SKIPPED_HOLE_FILE_BYTES) return journal;
  if (allocatedBytes === undefined) return skipLeadingZeros(journal);
  const start = await probeStart(journal);
  // Probes can miss data, so `start` is trusted only if the bytes after it account for all of `allocatedBytes`.
  const explainedBytes = size - start < PAGE_BYTES ? 0 : size - start + ALLOCATION_SLACK_BYTES;
  if (allocatedBytes <= explainedBytes) return { ...journal, dataStart: start };
  return allocatedBytes > start / 2 ? skipLeadingZeros(journal) : journal;
}

/** Every page of a journal starts with a record, so a binary search finds the end of the hole. */
async function probeStart(journal: ByteSource): Promise<number> {
  const pageCount = Math.floor(journal.size / PAGE_BYTES);
  const isZeroPage = async (page: number) => isZero(await readBytes(journal, page * PAGE_BYTES, PAGE_BYTES));
  if (!(await isZeroPage(0))) return 0;
  let distanceFromEnd = 1;
  while (distanceFromEnd <= pageCount && (await isZeroPage(pageCount - distanceFromEnd))) distanceFromEnd *= 2;
  let low = 0;
  let high = distanceFromEnd > pageCount ? pageCount : pageCount - distanceFromEnd;
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (await isZeroPage(middle)) low = middle + 1;
    else high = middle;
  }
  return low * PAGE_BYTES;
}

/** Skips a hole that is stored as zeros. The first non-zero chunk is cached, so that a zip entry need not be restarted. */
async function skipLeadingZeros(journal: ByteSource): Promise<ByteSource> {
  let position = 0;
  for await (const chunk of iterateChunks(journal)) {
    const end = position + chunk.length;
    if (!isZero(chunk)) {
      const firstNonZero = chunk.findIndex(Boolean);
      const start = firstNonZero - (firstNonZero % PAGE_BYTES);
      return joinExtents([
        { position: 0, length: position + start },
        { source: createMemorySource(chunk), position: start, length: chunk.length - start },
        { source: journal, position: end, length: journal.size - end },
      ]);
    }
    position = end;
  }
  return joinExtents([{ position: 0, length: journal.size }]);
}
