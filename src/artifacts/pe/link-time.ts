import { UnstompError } from '../../core/errors.ts';
import { type FileTime, parseTime, SECOND } from '../../core/filetime.ts';
import { readHead } from '../../evidence/byte-source.ts';
import type { FileTree } from '../../evidence/file-tree.ts';
import type { ReadOptions } from '../../ntfs/volume/metadata-reader.ts';
import { HashingReader } from '../hashing-reader.ts';
import type { ArtifactTimestamps } from '../observation.ts';
import { ArtifactDiagnostics } from '../parser.ts';
import { Structure } from '../structure.ts';

const UNIX_EPOCH = parseTime('1970-01-01T00:00:00Z') as FileTime;
/** The year of Windows NT. Earlier link times are constants, such as zero or Delphi's date in 1992. */
const MIN_LINK_TIME = parseTime('1993-01-01T00:00:00Z') as FileTime;

const HEADER_POINTER = 0x3c;
const Header = { Signature: 0x4550, Sections: 6, Linked: 8, OptionalBytes: 20, Optional: 24 };
/** The offset of the data directories, by optional header magic: PE32 and PE32+. */
const DATA_DIRECTORY_OFFSETS = new Map([
  [0x10b, 96],
  [0x20b, 112],
]);
const DEBUG_DIRECTORY = 6;
const Section = { Address: 12, Bytes: 16, Position: 20, End: 40 };
const Debug = { Type: 12, End: 28, Reproducible: 16 };

function hasMzSignature(head: Buffer): boolean {
  return head.toString('latin1', 0, 2) === 'MZ';
}

/** Returns undefined unless `bytes` is a PE file with a real link time. A malformed PE file is not damaged evidence. */
export function readLinkTime(bytes: Buffer): { time: FileTime; offset: number } | undefined {
  const file = new Structure('the PE file', bytes);
  try {
    const header = file.u32(HEADER_POINTER);
    if (!hasMzSignature(bytes) || file.u32(header) !== Header.Signature || isReproducible(file, header))
      return undefined;
    const offset = header + Header.Linked;
    // Read as signed, so that values from 2^31, which are always hashes, fall before 1970.
    const time = (UNIX_EPOCH + BigInt(file.u32(offset) | 0) * BigInt(SECOND)) as FileTime;
    return time >= MIN_LINK_TIME ? { time, offset } : undefined;
  } catch (error) {
    if (error instanceof UnstompError) return undefined;
    throw error;
  }
}

/** A reproducible build stores a hash as its link time, and has an IMAGE_DEBUG_TYPE_REPRO debug entry. */
function isReproducible(file: Structure, header: number): boolean {
  const optional = header + Header.Optional;
  const directories = DATA_DIRECTORY_OFFSETS.get(file.u16(optional));
  if (directories === undefined || file.u32(optional + directories - 4) <= DEBUG_DIRECTORY) return false;
  const entry = optional + directories + 8 * DEBUG_DIRECTORY;
  const [address, size] = [file.u32(entry), file.u32(entry + 4)];
  const sections = optional + file.u16(header + Header.OptionalBytes);
  for (let index = 0; index < file.u16(header + Header.Sections); index++) {
    const section = file.slice('a section', sections + index * Section.End, Section.End);
    const sectionOffset = address - section.u32(Section.Address);
    if (sectionOffset < 0 || sectionOffset >= section.u32(Section.Bytes)) continue;
    const debug = file.slice('the debug directory', section.u32(Section.Position) + sectionOffset, size);
    for (let offset = 0; offset + Debug.End <= size; offset += Debug.End) {
      if (debug.u32(offset + Debug.Type) === Debug.Reproducible) return true;
    }
    break;
  }
  return false;
}

const SOURCE = 'link time';
/** Link times affect only ranking, so files over these limits are skipped without a diagnostic. */
const MAX_PE_BYTES = 32 << 20;
const MAX_TOTAL_PE_BYTES = 128 << 20;

export interface FlaggedFile {
  readonly record: number;
  readonly path: string;
  /** A time at which the file is known to have existed. A later link time is ignored. */
  readonly existedBy?: FileTime;
}

export async function addLinkTimes(
  timestamps: ArtifactTimestamps,
  tree: FileTree,
  flagged: readonly FlaggedFile[],
  options: ReadOptions,
): Promise<ArtifactTimestamps> {
  const byRecord = new Map(timestamps.byRecord);
  const files = [...timestamps.files];
  const diagnostics = new ArtifactDiagnostics();
  let remainingBytes = MAX_TOTAL_PE_BYTES;
  for (const { record, path, existedBy } of flagged) {
    options.signal?.throwIfAborted();
    const file = tree.getFile(path);
    if (!file) continue;
    const maxBytes = Math.min(remainingBytes, MAX_PE_BYTES);
    try {
      if (!(await file.read(async (source) => source.size <= maxBytes && hasMzSignature(await readHead(source, 2)))))
        continue;
      const reader = new HashingReader(options);
      const bytes = await reader.readAll(file, maxBytes);
      remainingBytes -= bytes.length;
      const linkTime = readLinkTime(bytes);
      if (!linkTime || (existedBy !== undefined && linkTime.time > existedBy)) continue;
      const [digest] = reader.digests;
      files.push({ source: SOURCE, ...digest, facts: 1, from: null, to: null });
      byRecord.set(record, [
        ...(byRecord.get(record) ?? []),
        {
          source: SOURCE,
          event: 'linked',
          field: 'created',
          relation: 'not-before',
          value: linkTime.time,
          before: null,
          resolution: SECOND,
          at: null,
          basis: 'content',
          process: null,
          file: digest.path,
          offset: linkTime.offset,
          tie: 'reference',
        },
      ]);
    } catch (error) {
      if (!(error instanceof UnstompError)) throw error;
      diagnostics.add('skipped', SOURCE, path, error.message);
    }
  }
  return { ...timestamps, byRecord, files, diagnostics: [...timestamps.diagnostics, ...diagnostics.toArray()] };
}
