import { UnstompError } from '../../core/errors.ts';
import {
  type ByteSource,
  isFilledWith,
  isZero,
  iterateChunks,
  readHead,
  readToEnd,
  sliceSource,
  ZeroFillingSource,
} from '../../evidence/byte-source.ts';
import { streamAndHash } from '../../evidence/hashed-stream.ts';
import { enforceLimit } from '../../evidence/limits.ts';
import { detectMftRecordSize, MFT_PROBE_BYTES } from '../../evidence/signatures.ts';
import { findLoggedClusterSize, LogFile, parseLog } from '../logfile/log-file.ts';
import { LOG_PAGE_BYTES, readLogGeometry } from '../logfile/log-pages.ts';
import { type AttributeVisitor, countRecordsInSlack, getDeclaredMftSize, MftParser } from '../mft/mft-parser.ts';
import { MftTable } from '../mft/mft-table.ts';
import { UsnParser } from '../usn/usn-parser.ts';
import { USN_PAGE_BYTES } from '../usn/usn-record.ts';
import { UsnTable } from '../usn/usn-table.ts';
import { BOOT_SECTOR_BYTES, type BootSector, parseBootSector } from './boot-sector.ts';
import type { ArtifactDigest, Diagnostic, SourceSelection } from './volume.ts';

/** The names of all records must fit in one buffer, addressed by 32-bit offsets. */
export const MAX_MFT_RECORD_COUNT = 60_000_000;
const MAX_USN_JOURNAL_BYTES = 16 * 2 ** 30;
const MAX_LOG_FILE_BYTES = 2 ** 31;
/** $Boot is 8 KiB, or one cluster. */
const MAX_BOOT_BYTES = 16 << 20;
/** Size of a USN_RECORD_V2 with a short name. Used only for the initial capacity. */
const TYPICAL_USN_RECORD_BYTES = 80;

export interface ReadOptions {
  readonly signal?: AbortSignal;
  /**
   * Digests signed by earlier scans. Each file is hashed over its signed range, regardless of its current container.
   */
  readonly signedArtifacts?: readonly ArtifactDigest[];
  /** Restricts the sources that are read with the $MFT of this hash. Undefined selects all. */
  readonly selectSources?: (mftSha256: string) => SourceSelection | undefined;
  readonly onProgress?: (step: string, done: number, total: number) => void;
}

type ChunkConsumer = (chunk: Uint8Array, position: number) => void;

/** Reads each metadata file once, hashing exactly the bytes that it parses. */
export class MetadataReader {
  readonly digests: ArtifactDigest[] = [];
  readonly diagnostics: Diagnostic[] = [];
  readonly #options: ReadOptions;

  constructor(options: ReadOptions) {
    this.#options = options;
  }

  /** Returns an empty reader whose digests and diagnostics are discarded unless it is passed to `merge`. */
  fork(): MetadataReader {
    return new MetadataReader(this.#options);
  }

  merge({ digests, diagnostics }: MetadataReader): void {
    this.digests.push(...digests);
    this.diagnostics.push(...diagnostics);
  }

  /** @param createConsumer Creates a consumer that receives each chunk after it is parsed and fixed up. */
  async readMft(
    name: string,
    file: ByteSource,
    visit?: AttributeVisitor,
    createConsumer?: (table: MftTable) => ChunkConsumer,
  ) {
    const head = await readHead(new ZeroFillingSource(name, file, USN_PAGE_BYTES), MFT_PROBE_BYTES);
    const recordSize = detectMftRecordSize(head);
    if (!recordSize) {
      // Read again without zero-filling, so that an I/O error is reported in preference to a format error.
      await readHead(file, MFT_PROBE_BYTES);
      throw new UnstompError('not-mft', `${name} does not start with FILE records`);
    }
    enforceLimit(name, file.size, MAX_MFT_RECORD_COUNT * recordSize);
    const source = this.#trimSlack(name, file, getDeclaredMftSize(head, recordSize));
    const table = new MftTable(Math.floor(source.size / recordSize), recordSize);
    const parser = new MftParser(table, visit);
    const consumeParsed = createConsumer?.(table);
    const unreadableUnits = await this.streamFile(name, source, recordSize, (chunk, position) => {
      parser.push(chunk, position);
      consumeParsed?.(chunk, position);
    });
    for (const [position, cause] of unreadableUnits)
      table.markDamaged(position / recordSize, `it could not be read: ${cause}`);
    parser.finish();
    if (source.size < table.declaredSize || source.size % recordSize !== 0) {
      const expected =
        source.size < table.declaredSize
          ? `record 0 declares ${table.declaredSize}`
          : `expected a multiple of ${recordSize}`;
      throw new UnstompError('cut-off', `${name} is truncated: it has ${source.size} bytes; ${expected}`);
    }
    const { ownCount, foreignCount } = await countRecordsInSlack(file, source.size, recordSize);
    if (ownCount + foreignCount > 0) {
      const text = `${ownCount + foreignCount} records are past the ${source.size} bytes that ${name} declares, and were not judged`;
      this.diagnostics.push({ kind: ownCount > 0 ? 'lost' : 'skipped', source: name, text });
    }
    return table;
  }

  /** @param journal The table to append to. May already contain older records. */
  async readJournal(name: string, source: ByteSource, journal = allocateUsnTable(source)): Promise<UsnTable> {
    const parser = new UsnParser(journal);
    await this.readJournalPages(name, source, (chunk, position) => parser.push(chunk, position));
    parser.finish();
    return journal;
  }

  async readJournalPages(name: string, source: ByteSource, consume: ChunkConsumer): Promise<void> {
    const from = await this.#findJournalStart(name, source);
    enforceLimit(name, source.size - from, MAX_USN_JOURNAL_BYTES);
    await this.streamFile(name, source, USN_PAGE_BYTES, consume, from);
  }

  /** Returns undefined for a reset log, which is filled with 0xFF. Chunks of 0xFF are left as untouched zero pages. */
  async readLogBytes(name: string, file: ByteSource): Promise<Buffer | undefined> {
    enforceLimit(name, file.size, MAX_LOG_FILE_BYTES);
    const head = await readHead(new ZeroFillingSource(name, file, LOG_PAGE_BYTES), 2 * LOG_PAGE_BYTES);
    const source = this.#trimSlack(name, file, getDeclaredLogSize(head));
    let bytes: Buffer | undefined;
    await this.streamFile(name, source, LOG_PAGE_BYTES, (chunk, position) => {
      if (isFilledWith(chunk, 0xff)) return;
      bytes ??= Buffer.alloc(source.size);
      bytes.set(chunk, position);
    });
    await readToEnd(file, source.size);
    return bytes;
  }

  async readBootSector(name: string, source: ByteSource): Promise<BootSector> {
    enforceLimit(name, source.size, MAX_BOOT_BYTES);
    let sector = Buffer.alloc(0);
    await this.streamFile(name, source, BOOT_SECTOR_BYTES, (chunk, position) => {
      if (position === 0) sector = Buffer.from(chunk.subarray(0, BOOT_SECTOR_BYTES));
    });
    return parseBootSector(sector);
  }

  /**
   * Hashes `source` from byte `from`, and passes its chunks to `consume`. An unreadable block of `unitBytes` is
   * consumed and hashed as zeros. Returns the error for each such block, by position.
   */
  async streamFile(name: string, source: ByteSource, unitBytes: number, consume: ChunkConsumer, from = 0) {
    const { signal, onProgress } = this.#options;
    const reportProgress = (done: number, total: number) => onProgress?.(name, done, total);
    const zeroFillingSource = new ZeroFillingSource(name, source, unitBytes);
    const sha256 = await streamAndHash(zeroFillingSource, consume, { from, signal, onProgress: reportProgress });
    const { unreadableUnits, unreadableBytes, firstErrorMessage } = zeroFillingSource;
    if (unreadableBytes > 0) {
      const text = `${unreadableBytes} bytes of ${name} could not be read: ${firstErrorMessage}`;
      if (unreadableBytes === source.size - from) throw new UnstompError('cannot-read', text);
      this.diagnostics.push({ kind: 'damaged', source: name, text });
    }
    this.digests.push({ name, size: source.size, from, sha256 });
    return unreadableUnits;
  }

  #findSignedDigests(name: string, size: number): ArtifactDigest[] {
    return (this.#options.signedArtifacts ?? []).filter((signed) => signed.name === name && signed.size === size);
  }

  /**
   * Truncates `file` to `declared` bytes, unless only its full size was signed: earlier releases hashed the slack too.
   */
  #trimSlack(name: string, file: ByteSource, declared = file.size): ByteSource {
    const isSignedWithSlack =
      this.#findSignedDigests(name, file.size).length > 0 && this.#findSignedDigests(name, declared).length === 0;
    return declared >= file.size || isSignedWithSlack ? file : sliceSource(file, 0, declared);
  }

  /** Returns the end of the leading sparse range, or the signed start offset if that skips only zeros. */
  async #findJournalStart(name: string, source: ByteSource): Promise<number> {
    const { size, dataStart = 0 } = source;
    const sparseEnd = dataStart - (dataStart % USN_PAGE_BYTES);
    const signed = this.#findSignedDigests(name, size).map(({ from }) => from);
    const [from = sparseEnd] = signed.includes(sparseEnd) ? [] : signed;
    if (from <= sparseEnd) return size - from > MAX_USN_JOURNAL_BYTES ? sparseEnd : from;
    if (from > size || from % USN_PAGE_BYTES !== 0) return sparseEnd;
    for await (const chunk of iterateChunks(sliceSource(source, sparseEnd, from - sparseEnd)))
      if (!isZero(chunk)) return sparseEnd;
    return from;
  }
}

/** Returns the $LogFile size in bytes according to the restart pages in `head`, or undefined if they are invalid. */
function getDeclaredLogSize(head: Buffer): number | undefined {
  const geometry = readLogGeometry(Buffer.from(head));
  return geometry && geometry.pageCount > geometry.firstCircularPage ? geometry.pageCount * LOG_PAGE_BYTES : undefined;
}

export function allocateUsnTable({ size, dataStart = 0 }: ByteSource): UsnTable {
  return new UsnTable(Math.min(1 << 22, Math.ceil((size - dataStart) / TYPICAL_USN_RECORD_BYTES)));
}

/** Reads a $LogFile and appends its diagnostics to `reader`. The caller checks its consistency with `mft`. */
export async function readLogFile(
  reader: MetadataReader,
  name: string,
  source: ByteSource,
  mft: MftTable,
  knownClusterSize: number | undefined,
): Promise<LogFile> {
  const bytes = await reader.readLogBytes(name, source);
  // NTFS resets its log by filling it with 0xFF, and never truncates it.
  if (source.size === 0) throw new UnstompError('not-log', `${name} has 0 bytes`);
  const parsed = bytes && parseLog(bytes);
  if (bytes && !parsed) throw new UnstompError('not-log', `${name} has no valid restart page of version 1.1 or 2.0`);
  if (!parsed?.records.length) throw new UnstompError('missing', `${name} has been reset, and contains no records`);
  const clusterSize = knownClusterSize ?? findLoggedClusterSize(parsed);
  if (!clusterSize) throw new UnstompError('no-cluster-size', `${name} needs the cluster size; add $Boot with --boot`);
  const reportDamage = (text: string) => reader.diagnostics.push({ kind: 'damaged', source: name, text });
  if (parsed.damagedPageCount > 0) reportDamage(`${name} has ${parsed.damagedPageCount} damaged pages`);
  if (parsed.missingPageCount > 0) reportDamage(`${name} is truncated: ${parsed.missingPageCount} pages are missing`);
  return new LogFile(parsed, clusterSize, mft.recordSize);
}
