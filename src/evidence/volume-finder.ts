import { UnstompError } from '../core/errors.ts';
import { type ArchiveListing, ZipPassword } from './archives/archive.ts';
import { decompressSource, wrapCompressedMember } from './archives/compressed.ts';
import { type ByteSource, iterateChunks, readToEnd } from './byte-source.ts';
import { type ClassifiedMembers, classifyMembers } from './collections/classification.ts';
import { createNoMftError, findCollectedVolumes } from './collections/collection.ts';
import type { Disk } from './containers/container.ts';
import { openImage } from './containers/image.ts';
import { findDiskVolumes } from './disk.ts';
import { createSplitZipError } from './errors.ts';
import { DEFAULT_VOLUME_NAME, type DiscoveryResult, toVolumeReadError } from './evidence.ts';
import type { EvidenceFiles } from './files.ts';
import { enforceLimit, MAX_ARCHIVE_DEPTH, MAX_CONTAINER_COUNT } from './limits.ts';
import { getMemberName, type Member, SiblingFiles } from './members.ts';
import { type ContentType, detectFileType } from './signatures.ts';

const ARCHIVE_TYPES: readonly ContentType[] = ['zip', 'tar', 'gzip', 'xz'];
const EWF_EXTENSION = /\.(?:e\d\d|[e-h][a-z]{2})$/i;

/** Finds the volumes in one evidence item, through all containers and archives. Each is named by its full path. */
export class VolumeFinder {
  #containerCount = 0;
  readonly #password: ZipPassword;
  readonly #files: EvidenceFiles;
  readonly #signal: AbortSignal | undefined;

  constructor(files: EvidenceFiles, signal?: AbortSignal, password?: string) {
    this.#files = files;
    this.#signal = signal;
    this.#password = new ZipPassword(password);
  }

  async searchFile(member: Member, siblings: SiblingFiles, depth = 0): Promise<DiscoveryResult[]> {
    // The last part of a split zip has no signature at its start, so the set is detected by name.
    const firstPart = siblings.find(getMemberName(member).replace(/\.z(?:ip|\d\d+)$/i, '.z01'));
    if (firstPart && /\.z01$/i.test(getMemberName(firstPart))) throw createSplitZipError();
    return this.#searchDisk(await openImage(member, siblings), depth);
  }

  /** @param rootName The name of the directory that contains `rawMembers`. */
  async searchCollection(rawMembers: readonly Member[], depth = 0, rootName = ''): Promise<DiscoveryResult[]> {
    const members = rawMembers.map((member) => wrapCompressedMember(member, this.#files, this.#signal));
    const { files, layout, metadataFiles, failed, ...classified } = await classifyMembers(members, rootName);
    const { results, consumed, segments, failedSetKeys } = await this.#searchContainers(classified, members, depth);
    // A segment of a split image can start with any signature, even that of an $MFT.
    const standaloneFiles = metadataFiles.filter(({ member }) => !consumed.has(member));
    const failures = [...failed].flatMap(([member, readError]) =>
      segments.has(member) || failedSetKeys.has(getSegmentSetKey(member)) ? [] : readError,
    );
    return [...(await findCollectedVolumes(standaloneFiles, files, layout)), ...results, ...failures];
  }

  async #searchArchive({ members, error }: ArchiveListing, depth: number): Promise<DiscoveryResult[]> {
    const results = await this.searchCollection(members, depth + 1);
    return error ? [...results, toVolumeReadError('archive', error)] : results;
  }

  async #searchDisk(disk: Disk, depth: number): Promise<DiscoveryResult[]> {
    const { source } = disk;
    if (source.size === 0) throw new UnstompError('empty', 'the file is empty');
    const contentType = await detectFileType(source);
    if (contentType === 'mft') return [{ kind: 'collected', name: DEFAULT_VOLUME_NAME, mft: source }];
    if (!ARCHIVE_TYPES.includes(contentType)) return findDiskVolumes(disk, contentType);
    enforceLimit('the archive', depth + 1, MAX_ARCHIVE_DEPTH, 'levels of archives');
    if (contentType === 'zip') {
      const { listZipMembers } = await import('./archives/zip.ts');
      return this.#searchArchive(await listZipMembers(source, this.#makeSeekable, this.#password), depth);
    }
    if (contentType === 'tar') {
      const { listTarMembers } = await import('./archives/tar.ts');
      return this.#searchArchive(await listTarMembers(source, this.#signal), depth);
    }
    const content = await decompressSource(source, this.#files, this.#signal);
    const member = { path: ['the extracted file'], open: async () => content };
    return this.searchFile(member, new SiblingFiles([member]), depth + 1);
  }

  /** Searches each container. A segment, extent or parent of another image is not searched separately. */
  async #searchContainers(
    { containers, incidentalContainers }: Pick<ClassifiedMembers, 'containers' | 'incidentalContainers'>,
    members: readonly Member[],
    depth: number,
  ) {
    const membersByDirectory = Map.groupBy(containers.length > 0 ? members : [], getDirectoryPath);
    const siblingsByDirectory = new Map<string, SiblingFiles>();
    const resultsByMember = new Map<Member, DiscoveryResult[]>();
    const consumed = new Set<Member>();
    const segments = new Set<Member>();
    const failedSetKeys = new Set<string>();
    for (const member of containers) {
      const memberPath = member.path.join('/');
      const setKey = getSegmentSetKey(member);
      if (consumed.has(member) || failedSetKeys.has(setKey)) continue;
      enforceLimit('the evidence', ++this.#containerCount, MAX_CONTAINER_COUNT, 'images and archives');
      const siblings = siblingsByDirectory.getOrInsertComputed(
        getDirectoryPath(member),
        (directory) => new SiblingFiles(membersByDirectory.get(directory) ?? []),
      );
      siblings.used.clear();
      const results = await this.searchFile(member, siblings, depth).then<DiscoveryResult[], DiscoveryResult[]>(
        (items) =>
          items.length === 0
            ? [{ ...toVolumeReadError(memberPath, createNoMftError()), isIgnorable: incidentalContainers.has(member) }]
            : items.map((item) => ({ ...item, name: `${memberPath}/${item.name}` })),
        (error) => [toVolumeReadError(memberPath, error)],
      );
      const isRead = results.some((item) => 'kind' in item);
      if (!isRead) failedSetKeys.add(setKey);
      for (const referenced of siblings.used) segments.add(referenced);
      // If the image failed to open, its parent disk may still be valid, and is searched separately.
      for (const referenced of isRead ? siblings.used : []) {
        resultsByMember.delete(referenced);
        consumed.add(referenced);
      }
      resultsByMember.set(member, incidentalContainers.has(member) ? results.map(markIgnorableIfLocked) : results);
    }
    return { results: [...resultsByMember.values()].flat(), consumed, segments, failedSetKeys };
  }

  readonly #makeSeekable = async (
    sequential: ByteSource,
    uncompressed: ByteSource | undefined,
  ): Promise<ByteSource> => {
    if (!uncompressed) {
      this.#files.countExtractedBytes(0, sequential.size);
      return this.#files.spillToDisk(iterateChunks(sequential), this.#signal);
    }
    this.#files.countExtractedBytes(sequential.size);
    await readToEnd(sequential, 0, this.#signal);
    return uncompressed;
  };
}

/** Returns a key that is equal for all segments of an E01, and for all parts of a split zip. */
export function getSegmentSetKey({ path }: Member): string {
  return path
    .join('/')
    .replace(EWF_EXTENSION, '.E01')
    .replace(/\.z\d\d+$/i, '.zip');
}

/** Malware samples are shared in locked archives that are not meant to be opened. */
function markIgnorableIfLocked(item: DiscoveryResult): DiscoveryResult {
  const isLocked =
    'cause' in item &&
    (item.code === 'unsupported-archive' || (item.code === 'encrypted' && /password/.test(item.cause)));
  return isLocked ? { ...item, isIgnorable: true } : item;
}

function getDirectoryPath({ path }: Member): string {
  return path.slice(0, -1).join('/');
}
