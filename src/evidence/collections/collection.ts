import { UnstompError } from '../../core/errors.ts';
import { appendToList } from '../../core/maps.ts';
import { type ByteSource, isZero, iterateChunks, readBytes } from '../byte-source.ts';
import { type CollectedJournal, DEFAULT_VOLUME_NAME, type DiscoveryResult, type VolumeReadError } from '../evidence.ts';
import type { Member } from '../members.ts';
import { MIN_MFT_BYTES } from '../signatures.ts';
import { buildCollectedTrees } from './collected-tree.ts';
import { type CollectedFile, type CollectionLayout, getRootKey, isArtifactName, type MetadataRole } from './layout.ts';
import { restoreHoles, skipLeadingHole } from './sparse.ts';

export interface CollectedMetadataFile extends CollectedFile {
  readonly role: MetadataRole;
  /** Velociraptor's `.idx` file, which lists the ranges of a sparse file. */
  readonly sparseIndex?: Member;
}

interface CollectedMft extends CollectedMetadataFile {
  readonly source: ByteSource;
  readonly skipped: string[];
}

export const JOURNAL_NAMES = { usn: '$J', logfile: '$LogFile' } as const;
/** Bounds the work for a directory that holds the $MFTs of many hosts. */
const MAX_COMPARED_COPY_COUNT = 8;
const RECORD_BYTES = 1024;

export function createNoMftError(): UnstompError {
  return new UnstompError('no-mft', 'the collection holds no $MFT and no disk image; collect the $MFT and scan again');
}

/** Returns one volume for each $MFT. Journals are assigned by location as a first guess; the reader decides by content. */
export async function findCollectedVolumes(
  metadataFiles: readonly CollectedMetadataFile[],
  files: readonly CollectedFile[],
  layout: CollectionLayout,
): Promise<DiscoveryResult[]> {
  const namedFirst = [
    ...metadataFiles.filter(({ roleByName }) => roleByName),
    ...metadataFiles.filter(({ roleByName }) => !roleByName),
  ];
  const results: DiscoveryResult[] = [];
  const opened: CollectedMft[] = [];
  for (const mft of metadataFiles.filter(({ role }) => role === 'mft')) {
    // An $MFT that cannot be opened still owns its journals, so that they are not assigned to another by location.
    opened.push({ ...mft, source: await openMetadataFile(mft).catch(createFailingSource), skipped: [] });
  }
  if (opened.length === 0) return metadataFiles.flatMap(createOrphanJournalErrors);
  const mfts = await removeRedundantMfts(opened);
  const findOwner = createOwnerLookup(mfts);
  const mftLocations = new Set(mfts.map(getLocationKey));
  const all: CollectedJournal[] = [];
  const journals = new Map<CollectedMft | undefined, CollectedJournal[]>();
  const boots = new Map<CollectedMft | undefined, CollectedMetadataFile>();
  for (const file of namedFirst) {
    const { role } = file;
    const owner = findOwner(file);
    if (role === 'boot' && !boots.has(owner)) boots.set(owner, file);
    if (role === 'boot' || role === 'mft') continue;
    const source = await openMetadataFile(file)
      .then(role === 'usn' ? skipLeadingHole : undefined)
      .catch(createFailingSource);
    const isBesideMft = Boolean(owner) || mftLocations.has(getLocationKey(file));
    all.push({ role, name: getCollectedPath(file), source, isUnassigned: !owner, isBesideMft });
    appendToList(journals, owner, all[all.length - 1]);
  }
  const { trees, unassigned } = buildCollectedTrees(mfts, files);
  const unreadDrives = findDrivesWithoutMft(mfts, unassigned, layout);
  const unassignedArtifacts = unassigned
    .filter((file) => isArtifactName(file.name) && !unreadDrives.has(layout.getDrivePath(file) ?? ''))
    .map(getCollectedPath);
  for (const [index, mft] of mfts.entries()) {
    const boot = boots.get(mft);
    results.push({
      kind: 'collected',
      name: getVolumePath(mft),
      mft: mft.source,
      boot: boot && (await openMetadataFile(boot).catch(createFailingSource)),
      journals: { own: journals.get(mft) ?? [], all },
      trees: trees[index],
      skipped: mft.skipped,
      unassignedArtifacts: index === 0 ? unassignedArtifacts : [],
    });
  }
  const cause = 'the collection holds files of this drive but not its $MFT; collect the $MFT and scan again';
  return [...results, ...Array.from(unreadDrives, (name): VolumeReadError => ({ name, code: 'no-mft', cause }))];
}

/** Returns the paths of such drives. Returns none if an $MFT is outside every drive directory: it may belong to any. */
function findDrivesWithoutMft(
  mfts: readonly CollectedMft[],
  files: readonly CollectedFile[],
  layout: CollectionLayout,
): Set<string> {
  if (mfts.some(({ driveKey }) => driveKey === undefined)) return new Set();
  const mftRootKeys = new Set(mfts.map(({ directories }) => getRootKey(directories)));
  // A journal without an $MFT gets an error under its own name.
  const drivePaths = new Set(files.flatMap((file) => (file.roleByName ? [] : (layout.getDrivePath(file) ?? []))));
  const byKey = new Map(Array.from(drivePaths, (drivePath) => [getRootKey(drivePath.split('/')), drivePath]));
  return new Set([...byKey].flatMap(([key, drivePath]) => (mftRootKeys.has(key) ? [] : drivePath)));
}

/** Removes each $MFT that is a stub or a copy of another in the same location. */
async function removeRedundantMfts(mfts: readonly CollectedMft[]): Promise<CollectedMft[]> {
  const keptByLocation = new Map<string, CollectedMft[]>();
  const redundant = new Set<CollectedMft>();
  const largestFirst = mfts.toSorted(
    (a, b) => b.source.size - a.source.size || Number(!a.roleByName) - Number(!b.roleByName),
  );
  for (const mft of largestFirst) {
    for (const other of keptByLocation.get(getLocationKey(mft))?.slice(-MAX_COMPARED_COPY_COUNT) ?? []) {
      if (redundant.has(mft) || !(await isRedundantCopy(mft.source, other.source))) continue;
      redundant.add(mft);
      other.skipped.push(`${mft.name} was not read: it is a stub or a copy of ${other.name}`);
    }
    if (!redundant.has(mft)) appendToList(keptByLocation, getLocationKey(mft), mft);
  }
  return mfts.filter((mft) => !redundant.has(mft));
}

/**
 * Returns a function that finds a file's $MFT: by root directory, then by drive, then in the whole collection.
 * A key applies only if exactly one $MFT has it.
 */
function createOwnerLookup(mfts: readonly CollectedMft[]): (file: CollectedMetadataFile) => CollectedMft | undefined {
  const keyFunctions = [
    ({ rootDirectory }: CollectedMetadataFile) => rootDirectory,
    ({ driveKey }: CollectedMetadataFile) => driveKey,
    ({ driveKey, role }: CollectedMetadataFile) => (role === 'mft' || driveKey === undefined ? 'anywhere' : undefined),
  ];
  const owners = keyFunctions.map((getKey) => {
    const owner = new Map<string | undefined, CollectedMft | undefined>([[undefined, undefined]]);
    for (const mft of mfts) owner.set(getKey(mft), owner.has(getKey(mft)) ? undefined : mft);
    return owner;
  });
  return (file) => keyFunctions.map((getKey, index) => owners[index].get(getKey(file))).find(Boolean);
}

function getLocationKey({ driveKey, rootDirectory }: CollectedMetadataFile): string {
  return driveKey ?? rootDirectory;
}

function getCollectedPath({ directories, name }: CollectedFile): string {
  return [...directories, name].join('/');
}

function getVolumePath({ directories, driveKey, roleByName, name }: CollectedMetadataFile): string {
  return [...directories, ...(driveKey ? [] : roleByName ? [DEFAULT_VOLUME_NAME] : [name, DEFAULT_VOLUME_NAME])].join(
    '/',
  );
}

async function openMetadataFile({ member, sparseIndex, name }: CollectedMetadataFile): Promise<ByteSource> {
  const source = await member.open();
  return sparseIndex ? restoreHoles(name, source, await sparseIndex.open()) : source;
}

/** Returns a source whose reads throw `error`. `cut-off` becomes `unusable`, or `ZeroFillingSource` would read zeros. */
function createFailingSource(error: unknown): ByteSource {
  if (!(error instanceof UnstompError)) throw error;
  const failure = error.code === 'cut-off' ? new UnstompError('unusable', error.message, { cause: error }) : error;
  return { size: 1, read: () => Promise.reject(failure) };
}

function createOrphanJournalErrors(file: CollectedMetadataFile): VolumeReadError[] {
  if (file.role !== 'usn' && file.role !== 'logfile') return [];
  const cause = `the collection holds this ${JOURNAL_NAMES[file.role]} but no $MFT; collect the $MFT and scan again`;
  return [{ name: getCollectedPath(file), code: 'no-mft', cause }];
}

/** Returns true if `copy` is a stub, or a possibly incomplete copy of `mft`, which must be at least as long. */
async function isRedundantCopy(copy: ByteSource, mft: ByteSource): Promise<boolean> {
  if (mft.size < MIN_MFT_BYTES) return false;
  let position = 0;
  try {
    for await (const chunk of iterateChunks(copy)) {
      if (copy.size < MIN_MFT_BYTES) return true;
      const other = await readBytes(mft, position, chunk.length);
      position += chunk.length;
      for (let offset = chunk.equals(other) ? chunk.length : 0; offset < chunk.length; offset += RECORD_BYTES) {
        const record = chunk.subarray(offset, offset + RECORD_BYTES);
        if (!isZero(record) && !record.equals(other.subarray(offset, offset + RECORD_BYTES))) return false;
      }
    }
    return true;
  } catch (error) {
    // The error is reported when the file is read as a volume.
    if (error instanceof UnstompError) return false;
    throw error;
  }
}
