import { pipeline, Readable } from 'node:stream';
import tar, { type Header } from 'tar-stream';
import { getErrorMessage, UnstompError } from '../../core/errors.ts';
import { type ByteSource, isZero, iterateChunks, readBytes, sliceSource } from '../byte-source.ts';
import { enforceLimit, MAX_MEMBER_COUNT } from '../limits.ts';
import type { Member } from '../members.ts';
import { type ArchiveListing, splitArchivePath } from './archive.ts';

const HEADER_BYTES = 512;
/** Two zero blocks end an archive, and GNU tar then pads it to a record of 20 blocks. */
const END_MARKER_BYTES = 2 * HEADER_BYTES;
const RECORD_BYTES = 20 * HEADER_BYTES;
const FILE_ENTRY_TYPES: readonly Header['type'][] = ['file', 'contiguous-file'];

/** A tar has no central directory, so this reads all of `source` once. The members then read from it in place. */
export async function listTarMembers(source: ByteSource, signal?: AbortSignal): Promise<ArchiveListing> {
  const members = new Map<string, Member>();
  const entries = pipeline(Readable.from(iterateChunks(source), { highWaterMark: 1, signal }), tar.extract(), () => {});
  let entryCount = 0;
  let endOffset = 0;
  let damageError: UnstompError | undefined;
  try {
    for await (const entry of entries) {
      enforceLimit('the tar', ++entryCount, MAX_MEMBER_COUNT, 'files');
      const { name, type, size = 0, linkname, pax } = entry.header as Header & { pax: Record<string, string> | null };
      const path = splitArchivePath(pax?.['GNU.sparse.name'] ?? name);
      const position = entry.offset + HEADER_BYTES;
      // The parser skips zero blocks. Between two entries, they indicate an overwritten entry.
      if (entry.offset > endOffset && isZero(await readBytes(source, endOffset, HEADER_BYTES))) {
        damageError ??= createDamageError(`it has zeros at offset ${endOffset}, where a header is expected`);
      }
      endOffset = position + Math.ceil(size / HEADER_BYTES) * HEADER_BYTES;
      // GNU tar marks a sparse file with its own entry type, or with `GNU.sparse.*` pax keys.
      const isSparse = !type || Object.keys(pax ?? {}).some((key) => key.startsWith('GNU.sparse.'));
      const openContent = async () =>
        isSparse ? Promise.reject(createSparseFileError(path)) : sliceSource(source, position, size);
      const open = type === 'link' ? members.get(splitArchivePath(linkname ?? '').join('/'))?.open : openContent;
      const isFile = isSparse || type === 'link' || FILE_ENTRY_TYPES.includes(type);
      if (isFile && open && path.length > 0) members.set(path.join('/'), { path, open });
      entry.resume();
    }
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof UnstompError) throw error;
    const problem = `the tar is damaged, truncated or made with --sparse (${getErrorMessage(error).split('. ')[0]})`;
    throw new UnstompError('bad-archive', `${problem}; extract it and scan the directory`, { cause: error });
  }
  return { members: [...members.values()], error: damageError ?? checkTrailer(source.size, endOffset) };
}

/** Returns an error if the bytes from `endOffset`, the end of the last entry, to `size` are not a valid trailer. */
function checkTrailer(size: number, endOffset: number): UnstompError | undefined {
  const padding = size - endOffset - END_MARKER_BYTES;
  if (padding < 0) return createDamageError(`it is truncated at byte ${size}, with no end-of-archive marker`);
  // A larger blocking factor is a power of two, and pads to the next multiple of it.
  const recordSize = 2 ** Math.ceil(Math.log2(padding + 1));
  if (padding < RECORD_BYTES || (recordSize <= 1 << 20 && size % recordSize === 0)) return undefined;
  return createDamageError(`its last ${size - endOffset} bytes, from offset ${endOffset}, are zeros`);
}

function createDamageError(problem: string): UnstompError {
  return new UnstompError('bad-archive', `the tar may have lost files: ${problem}; get a whole copy`);
}

function createSparseFileError(path: readonly string[]): UnstompError {
  const problem = `${path.at(-1)} is stored in the tar as a sparse file`;
  return new UnstompError('unsupported-archive', `${problem}; extract the tar and scan the directory`);
}
