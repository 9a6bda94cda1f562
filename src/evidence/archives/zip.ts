import yauzl, { type Entry, type ZipFile } from 'yauzl';
import { getErrorMessage, UnstompError } from '../../core/errors.ts';
import { createEntryReader } from '../block-source.ts';
import { type ByteSource, iterateChunks, readHead, sliceSource } from '../byte-source.ts';
import { createSplitZipError, createUnsupportedImageError } from '../errors.ts';
import { enforceLimit, MAX_MEMBER_COUNT } from '../limits.ts';
import { getMemberName, type Member } from '../members.ts';
import { type ArchiveListing, createPasswordRequiredError, splitArchivePath, type ZipPassword } from './archive.ts';
import type { ZipDecoder } from './zip-decoder.ts';
import { DEFLATED, inflateChunks, type ZipEntry, ZipEntrySource } from './zip-entry.ts';

const STORED = 0;
const DEFLATED_64 = 9;
const AES = 99;
/** The maximum expansion ratio of each compression method. AES hides the actual method, so it takes the largest. */
const MAX_COMPRESSION_RATIOS = new Map([
  [STORED, 1],
  [DEFLATED, 1032],
  [DEFLATED_64, 32_769],
  [AES, 32_769],
]);
const LOCAL_HEADER_BYTES = 30;
/** Allows for an extra field and a data descriptor, but not for a further entry with content. */
const MAX_USUAL_OVERHEAD_BYTES = 96;

/** The first bytes of the first part of a split zip. */
const SPLIT_SIGNATURE = 'PK\x07\x08';

interface Archive {
  readonly zip: ZipFile;
  readonly source: ByteSource;
  readonly makeSeekable: MakeSeekable;
  readonly password: ZipPassword;
  decoder?: Promise<ZipDecoder>;
}

/** Verifies all of `sequential` and returns a random-access source. `uncompressed` is the raw data of a stored entry. */
export type MakeSeekable = (sequential: ByteSource, uncompressed: ByteSource | undefined) => Promise<ByteSource>;

class SourceReader extends yauzl.RandomAccessReader {
  readonly #read: ReturnType<typeof createEntryReader>;

  constructor(source: ByteSource) {
    super();
    this.#read = createEntryReader(source);
  }

  override read(buffer: Buffer, offset: number, length: number, position: number, done: (error: Error | null) => void) {
    const reply = done as (error: Error | null, bytesRead?: number) => void;
    this.#read(position, length)
      .then((bytes) => reply(null, bytes.copy(buffer, offset)))
      .catch(reply);
  }
}

export async function listZipMembers(
  source: ByteSource,
  makeSeekable: MakeSeekable,
  password: ZipPassword,
): Promise<ArchiveListing> {
  const members: Member[] = [];
  const extents: EntryExtent[] = [];
  let storedBytes = 0;
  let index = 0;
  try {
    const options = { decodeStrings: false, autoClose: false, validateEntrySizes: false };
    const zip = await yauzl.fromRandomAccessReaderPromise(new SourceReader(source), source.size, options);
    enforceLimit('the zip', zip.entryCount, MAX_MEMBER_COUNT, 'files');
    const archive = { zip, source, makeSeekable, password };
    const directoryOffset = Number(zip.readEntryCursor);
    for await (const entry of zip.eachEntry()) {
      const name = yauzl.getFileNameLowLevel(entry.generalPurposeBitFlag, entry.fileNameRaw, entry.extraFields, false);
      if (name === 'information.turtle') throw createUnsupportedImageError('AFF4');
      // A zip bomb uses overlapping entries to expand to terabytes.
      storedBytes += entry.compressedSize;
      if (storedBytes > source.size)
        throw new Error(`entries overlap: ${storedBytes} bytes in a file of ${source.size}`);
      const path = splitArchivePath(name);
      if (path.length > 0 && !name.endsWith('/')) members.push(new ZipMember(path, entry, index, archive));
      index++;
      const { relativeOffsetOfLocalHeader: offset, fileNameLength, compressedSize } = entry;
      extents.push({ offset, compressedSize, minLength: LOCAL_HEADER_BYTES + fileNameLength + compressedSize });
    }
    const unlistedOffset = await findUnlistedEntry(source, extents, directoryOffset);
    if (unlistedOffset === undefined) return { members };
    const problem = `the zip holds data at offset ${unlistedOffset} that its central directory of ${index} entries does not list`;
    return { members, error: new UnstompError('bad-zip', `${problem}; get a whole copy, or repair it with "zip -FF"`) };
  } catch (error) {
    const isSplit =
      /multi-disk/.test(getErrorMessage(error)) || (await readHead(source, 4)).toString('latin1') === SPLIT_SIGNATURE;
    throw isSplit ? createSplitZipError() : toZipError(error);
  }
}

interface EntryExtent {
  readonly offset: number;
  readonly compressedSize: number;
  /** Excludes the local extra field and the data descriptor, whose lengths the central directory does not give. */
  readonly minLength: number;
}

/** Returns the offset of the first bytes that belong to no listed entry, or undefined if the entries fill the archive. */
async function findUnlistedEntry(source: ByteSource, extents: EntryExtent[], directoryOffset: number) {
  extents.sort((a, b) => a.offset - b.offset);
  if ((extents[0]?.offset ?? directoryOffset) >= LOCAL_HEADER_BYTES) return 0;
  const read = createEntryReader(source);
  for (const [index, { offset, compressedSize, minLength }] of extents.entries()) {
    const nextOffset = extents[index + 1]?.offset ?? directoryOffset;
    if (nextOffset - offset - minLength <= MAX_USUAL_OVERHEAD_BYTES) continue;
    const header = await read(offset, LOCAL_HEADER_BYTES);
    const endOffset = offset + LOCAL_HEADER_BYTES + header.readUInt16LE(26) + header.readUInt16LE(28) + compressedSize;
    if (nextOffset - endOffset >= LOCAL_HEADER_BYTES) return endOffset;
  }
  return undefined;
}

class ZipMember implements Member {
  /** Only the numeric fields: a whole yauzl entry retains several buffers. */
  readonly #entry: Entry;
  readonly #isEncrypted: boolean;
  readonly path: readonly string[];
  readonly #index: number;
  readonly #archive: Archive;

  constructor(path: readonly string[], entry: Entry, index: number, archive: Archive) {
    this.path = path;
    this.#index = index;
    this.#archive = archive;
    const { compressionMethod, compressedSize, uncompressedSize, crc32, relativeOffsetOfLocalHeader } = entry;
    this.#entry = { compressionMethod, compressedSize, uncompressedSize, crc32, relativeOffsetOfLocalHeader } as Entry;
    this.#isEncrypted = entry.isEncrypted();
  }

  isLocked(): boolean {
    return this.#isEncrypted && this.#archive.password.isUnknown;
  }

  async open(): Promise<ByteSource> {
    return new ZipEntrySource(await this.#openEntry());
  }

  async peek<T>(callback: (source: ByteSource) => Promise<T>): Promise<T> {
    const source = new ZipEntrySource(await this.#openEntry());
    return callback(source).finally(() => source.close());
  }

  async openSeekable(): Promise<ByteSource> {
    const entry = await this.#openEntry();
    return this.#archive.makeSeekable(new ZipEntrySource(entry), entry.uncompressed);
  }

  /** `uncompressed` is set if the entry is stored without compression or encryption. */
  async #openEntry(): Promise<ZipEntry & { uncompressed?: ByteSource }> {
    const name = getMemberName(this);
    const { zip, source } = this.#archive;
    const { compressionMethod: method, compressedSize, uncompressedSize: size, crc32 } = this.#entry;
    const maxRatio = MAX_COMPRESSION_RATIOS.get(method);
    if (!maxRatio) {
      const problem = `${name} is zipped with method ${method}, and only store, Deflate and Deflate64 are read`;
      throw new UnstompError('unsupported-archive', `${problem}; extract the zip and scan the directory`);
    }
    const entry = { name, size, crc: method === AES ? undefined : crc32 };
    try {
      if (size > compressedSize * maxRatio) {
        throw new Error(`${name} cannot have ${size} bytes, since its compressed size is ${compressedSize}`);
      }
      if (this.#isEncrypted || method > DEFLATED) return { ...entry, readChunks: await this.#createDecodedReader() };
      const { fileDataStart } = await zip.readLocalFileHeaderPromise(this.#entry, { minimal: true });
      const stored = sliceSource(source, fileDataStart, compressedSize);
      if (method === STORED) return { ...entry, readChunks: () => iterateChunks(stored), uncompressed: stored };
      return { ...entry, readChunks: () => inflateChunks(iterateChunks(stored), size) };
    } catch (error) {
      throw toZipError(error);
    }
  }

  async #createDecodedReader(): Promise<ZipEntry['readChunks']> {
    const archive = this.#archive;
    const index = this.#index;
    const password = this.#isEncrypted ? await archive.password.get() : undefined;
    if (this.#isEncrypted && !password) throw createPasswordRequiredError();
    archive.decoder ??= import('./zip-decoder.ts').then(({ ZipDecoder }) => ZipDecoder.open(archive.source));
    const decoder = await archive.decoder;
    if (password && !(await decoder.checkPassword(index, password))) {
      throw new UnstompError('encrypted', 'the password does not open the zip; check it, and give it with --password');
    }
    return () => decoder.readChunks(index, password);
  }
}

function toZipError(error: unknown): UnstompError {
  if (error instanceof UnstompError) return error;
  if (getErrorMessage(error).includes('encryption')) {
    return new UnstompError('encrypted', "the zip uses PKWARE's strong encryption; extract it and scan the directory", {
      cause: error,
    });
  }
  const detail = getErrorMessage(error).split(/\.(?: |$)/)[0];
  return new UnstompError(
    'bad-zip',
    `the zip is damaged, truncated or one of several parts (${detail}); get a whole copy`,
    { cause: error },
  );
}
