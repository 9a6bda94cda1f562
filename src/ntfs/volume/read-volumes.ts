import { UnstompError } from '../../core/errors.ts';
import { classifyMembers } from '../../evidence/collections/classification.ts';
import { createNoMftError, findCollectedVolumes } from '../../evidence/collections/collection.ts';
import {
  type CollectedFile,
  CollectionLayout,
  parseDriveName,
  toCollectedFile,
} from '../../evidence/collections/layout.ts';
import {
  type DiscoveryResult,
  type Evidence,
  type ImageVolumeSource,
  splitDiscoveryResults,
  toVolumeReadError,
  UniqueNames,
  type VolumeReadError,
} from '../../evidence/evidence.ts';
import { formatChangedFiles } from '../../evidence/files.ts';
import type { Member } from '../../evidence/members.ts';
import { SystemRecord } from '../mft/file-record.ts';
import { type MftTable, RecordKind } from '../mft/mft-table.ts';
import { createVolumeTree } from '../mft/mft-tree.ts';
import { PathResolver } from '../mft/path-resolver.ts';
import { NAME_HEADER_BYTES } from '../name-pool.ts';
import { JournalMatcher } from './journal-matcher.ts';
import { NtfsVolume } from './ntfs-volume.ts';
import { openVolume, type VolumeOptions } from './read-volume.ts';
import type { Diagnostic, OpenVolume } from './volume.ts';

const KAPE_LOG = /(?:Copy|Skip|Console)Log\.(?:csv|txt)/i;
/** Entries that Windows and KAPE create in the root of a container, other than drive directories and logs. */
const IGNORED_ROOT_ENTRY = /^(?:System Volume Information|\$RECYCLE\.BIN|LongFileNames)$/i;
/**
 * Metadata files are at paths such as `\C\$MFT` and `\vss1\C\$Extend\$J`: drive directories, then optionally $Extend.
 */
const EXTEND_DIRECTORY = /^\$Extend$/i;
const MAX_DRIVE_DIRECTORY_DEPTH = 3;
const DOLLAR = 0x24;

interface NestedCollection {
  /** True if the volume contains only a collection, so its own timestamps record only the copy operation. */
  readonly isWrapper: boolean;
  readonly found: readonly DiscoveryResult[];
  readonly diagnostics: readonly Diagnostic[];
}

/** Finds a collection that KAPE wrote into a new NTFS volume, with one root directory per drive. */
async function findNestedCollection(volumeSource: ImageVolumeSource, mft: MftTable): Promise<NestedCollection> {
  const { rootRecords, metadataRecords } = listCandidateRecords(mft);
  const getName = (record: number) => mft.names.getText(mft.longName[record]);
  const isDrive = (record: number) => mft.isDirectory(record) && parseDriveName(getName(record)) !== undefined;
  const isLog = (record: number) => !mft.isDirectory(record) && KAPE_LOG.test(getName(record));
  // A volume with damaged records is never a wrapper: their content is unknown and must be reported.
  const hasOnlyCollectionEntries =
    mft.damage.size === 0 &&
    rootRecords.every((record) => isDrive(record) || isLog(record) || IGNORED_ROOT_ENTRY.test(getName(record)));

  const paths = new PathResolver(mft);
  const members: Member[] = [];
  const otherMftPaths: string[] = [];
  for (const record of metadataRecords) {
    const path = paths.getPath(record).split('\\');
    if (isCollectedPath(path))
      members.push({ path: path.slice(1), open: () => openCollectedFile(volumeSource, record) });
    else if (getName(record).toUpperCase() === '$MFT') otherMftPaths.push(paths.getPath(record));
  }
  const { metadataFiles, failed } = await classifyMembers(members);
  const hasMft = metadataFiles.some(({ role }) => role === 'mft');
  const isWrapper = hasOnlyCollectionEntries && (hasMft || rootRecords.some(isLog));
  const files = hasMft ? await listCollectedFiles(volumeSource, mft) : [];
  const volumeSources = hasMft ? await findCollectedVolumes(metadataFiles, files, new CollectionLayout(files, '')) : [];
  const nested = splitDiscoveryResults(hasMft ? [...volumeSources, ...failed.values()] : []);
  const found: DiscoveryResult[] = [...nested.parts, ...nested.refused];
  if (isWrapper && !hasMft) found.push(toVolumeReadError('collection', createNoMftError()));

  const skipped = isWrapper ? ['this is a collection inside an NTFS volume, whose own records were not judged'] : [];
  if (otherMftPaths.length > 0) {
    const more = otherMftPaths.length > 1 ? ` and ${otherMftPaths.length - 1} more` : '';
    skipped.push(`there is a copied $MFT at ${otherMftPaths[0]}${more}; to judge that too, copy it out and scan it`);
  }
  return {
    isWrapper,
    found: isWrapper
      ? found.map((item) => ('kind' in item ? { ...item, skipped: [...(item.skipped ?? []), ...skipped] } : item))
      : found,
    diagnostics: skipped.map((text) => ({ kind: 'skipped', source: 'evidence', text })),
  };
}

async function listCollectedFiles({ source }: ImageVolumeSource, mft: MftTable): Promise<CollectedFile[]> {
  const files = createVolumeTree(await NtfsVolume.open(source), mft).walkDirectories(
    (directory) => parseDriveName(directory) !== undefined,
  );
  return [...files].map(({ path, read }) =>
    toCollectedFile({ path: path.split('\\').slice(1), open: () => read(async (source) => source) }),
  );
}

/**
 * Returns the in-use user records in the root directory, and the files in other directories whose names start with `$`.
 */
function listCandidateRecords(mft: MftTable): { rootRecords: number[]; metadataRecords: number[] } {
  const { names } = mft;
  const rootRecords: number[] = [];
  const metadataRecords: number[] = [];
  for (let record: number = SystemRecord.FirstUser; record < mft.count; record++) {
    const row = mft.longName[record];
    if (mft.kind[record] !== RecordKind.File || row === 0 || !mft.isInUse(record)) continue;
    if (names.parent[row] === SystemRecord.Root) rootRecords.push(record);
    else if (names.pool.bytes[names.name[row] + NAME_HEADER_BYTES] === DOLLAR && !mft.isDirectory(record))
      metadataRecords.push(record);
  }
  return { rootRecords, metadataRecords };
}

function isCollectedPath([top, ...path]: readonly string[]): boolean {
  const directories = path.slice(0, EXTEND_DIRECTORY.test(path.at(-2) ?? '') ? -2 : -1);
  return (
    top === '' &&
    directories.length > 0 &&
    directories.length <= MAX_DRIVE_DIRECTORY_DEPTH &&
    directories.every(parseDriveName)
  );
}

async function openCollectedFile({ source }: ImageVolumeSource, record: number) {
  const volume = await NtfsVolume.open(source);
  // A collector that preserves alternate data streams writes the journal as `$UsnJrnl:$J`.
  const stream = (await volume.openStream(record, '$J')) ?? (await volume.openStream(record));
  if (!stream) throw new UnstompError('bad-record', `record ${record} of the outer volume has no $DATA stream`);
  return stream;
}

/** Yields each volume of `evidence` and of any collection nested in a volume, or an error for each unreadable one. */
export async function* readVolumes(
  evidence: Evidence,
  options: VolumeOptions,
): AsyncGenerator<OpenVolume | VolumeReadError> {
  for await (const result of openEachVolume(evidence, options)) {
    const changed = await evidence.listChangedFiles();
    if (changed.length === 0) yield result;
    else if ('cause' in result) yield { name: result.name, code: 'changed', cause: formatChangedFiles(changed) };
    else
      yield appendDiagnostics(
        result,
        [{ kind: 'changed', source: 'evidence', text: formatChangedFiles(changed) }],
        true,
      );
    // Check again, since the consumer has now read the volume's files.
    const changedLater = await evidence.listChangedFiles();
    const name = 'cause' in result ? result.name : result.volume.name;
    if (changed.length === 0 && changedLater.length > 0)
      yield { name, code: 'changed', cause: formatChangedFiles(changedLater) };
  }
}

async function* openEachVolume(
  evidence: Evidence,
  options: VolumeOptions,
): AsyncGenerator<OpenVolume | VolumeReadError> {
  const names = new UniqueNames();
  for (const { name } of [...evidence.volumeSources, ...evidence.readErrors]) names.reserve(name);
  const matcher = new JournalMatcher();
  const openResult = async (item: DiscoveryResult) => {
    if ('cause' in item) return item;
    return openVolume(item, options, matcher).catch((error) => {
      if (item.kind === 'collected') matcher.discardJournals(item);
      return toVolumeReadError(item.name, error);
    });
  };
  for (const volumeSource of evidence.volumeSources) {
    const opened = await openResult(volumeSource);
    if ('cause' in opened || volumeSource.kind === 'collected') {
      yield opened;
      continue;
    }
    const { isWrapper, found, diagnostics } = await findNestedCollection(volumeSource, opened.volume.mft);
    if (!isWrapper) yield appendDiagnostics(opened, diagnostics, opened.volume.live);
    for (const item of found) {
      const name = names.reserve(names.has(item.name) ? `${volumeSource.name}/${item.name}` : item.name);
      yield await openResult({ ...item, name });
    }
  }
  for (const readError of matcher.getUnmatchedJournals()) yield { ...readError, name: names.reserve(readError.name) };
}

function appendDiagnostics(
  { volume, trees }: OpenVolume,
  diagnostics: readonly Diagnostic[],
  live: boolean | undefined,
): OpenVolume {
  return { volume: { ...volume, live, diagnostics: [...volume.diagnostics, ...diagnostics] }, trees };
}
