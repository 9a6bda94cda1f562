import { join } from 'node:path';
import { UnstompError } from '../core/errors.ts';
import { COMPRESSED_EXTENSION } from './archives/compressed.ts';
import { classifyMembers, isCollectorLog } from './collections/classification.ts';
import {
  decodePercentEscapes,
  isArtifactName,
  isVolumeRootEntry,
  parseDriveName,
  suggestsVolume,
} from './collections/layout.ts';
import { openImage } from './containers/image.ts';
import { EvidenceFiles } from './files.ts';
import { getMemberName, listDirectoryMembers, type Member, SiblingFiles } from './members.ts';
import { getSegmentSetKey } from './volume-finder.ts';

type RelativePath = readonly string[];

/** Every file below a directory is under one of `itemPaths`, or is listed in `nonEvidence`. */
export interface DirectoryInventory {
  /** The paths to scan as separate hosts, including those that will fail. */
  readonly itemPaths: string[];
  readonly nonEvidence: { readonly path: string; readonly reason: string }[];
}

interface DirectorySplit {
  readonly items: RelativePath[];
  readonly nonEvidence: [RelativePath, string][];
  /** True if any item has a recognised format. */
  readonly hasEvidence: boolean;
  /** True if the directory directly contains an $MFT. */
  readonly isVolumeRoot?: boolean;
}

/** Velociraptor's accessors, which name the directories in `uploads`. */
const ACCESSOR = /^(?:auto|file|(?:lazy_|raw_)?ntfs(?:_vss)?|mft)$/i;

/**
 * Splits `path` into evidence items: each archive, image and collection, and each file that may be a damaged one.
 * If `path` is not a directory or cannot be listed, it is the only item, and its scan reports any error. Nothing is extracted.
 */
export async function listEvidenceItems(path: string, root?: string): Promise<DirectoryInventory> {
  const files = new EvidenceFiles(root);
  const singleItem = { itemPaths: [path], nonEvidence: [] };
  try {
    if (!(await files.resolvePath(path)).stats?.isDirectory() || (await containsDrive(files, path))) return singleItem;
    const emptyDirectories: string[][] = [];
    const members = await listDirectoryMembers(files, path, emptyDirectories);
    const split = await splitDirectory(members, emptyDirectories, []);
    if (!split || split.items.length <= 1 || !split.hasEvidence) return singleItem;
    return {
      itemPaths: split.items.map((relativePath) => join(path, ...relativePath)).sort(),
      nonEvidence: split.nonEvidence.map(([relativePath, reason]) => ({ path: join(path, ...relativePath), reason })),
    };
  } catch (error) {
    if (error instanceof UnstompError) return singleItem;
    throw error;
  } finally {
    await files.close();
  }
}

/** Fast path: most directories are one collection, which this detects without walking the tree. */
async function containsDrive(files: EvidenceFiles, path: string): Promise<boolean> {
  for (const { name } of await files.listDirectory(path)) {
    if (!mayBeDrive(name)) continue;
    const children = await files.listDirectory(join(path, name)).catch(() => []);
    if (children.some((child) => isDriveContent(name, child.name))) return true;
  }
  return false;
}

function mayBeDrive(directory: string): boolean {
  return /^uploads$/i.test(directory) || parseDriveName(decodePercentEscapes(directory)) !== undefined;
}

/** Returns true if `child` shows that `directory`, for which `mayBeDrive` is true, is part of a collection. */
function isDriveContent(directory: string, child: string): boolean {
  const isDrive = parseDriveName(decodePercentEscapes(child)) !== undefined;
  if (/^uploads$/i.test(directory)) return isDrive || ACCESSOR.test(child);
  return isVolumeRootEntry(child) || (isDrive && /^vss/i.test(directory));
}

/** Returns undefined if `members` belong to a collection that is rooted higher, as a journal without an $MFT does. */
async function splitDirectory(
  members: readonly Member[],
  emptyDirectories: readonly RelativePath[],
  relativePath: RelativePath,
): Promise<DirectorySplit | undefined> {
  const depth = relativePath.length;
  const singleItem: DirectorySplit = { items: [relativePath], nonEvidence: [], hasEvidence: true };
  const ownFiles = members.filter(({ path }) => path.length === depth + 1);
  const subdirectories = Map.groupBy(
    members.filter(({ path }) => path.length > depth + 1),
    ({ path }) => path[depth],
  );
  const emptyBySubdirectory = Map.groupBy(
    emptyDirectories.filter((path) => path.length > depth),
    (path) => path[depth],
  );
  for (const [name, descendants] of subdirectories) {
    if (mayBeDrive(name) && descendants.some(({ path }) => isDriveContent(name, path[depth + 1]))) return singleItem;
  }

  const { metadataFiles, containers, failed, nonEvidence: identified } = await classifyMembers(ownFiles);
  const compressedMetadataFiles = containers.filter(
    (member) => COMPRESSED_EXTENSION.test(getMemberName(member)) && suggestsVolume(getMemberName(member), true),
  );
  if (
    metadataFiles.some(({ role }) => role === 'mft') ||
    compressedMetadataFiles.some((member) => /mft/i.test(getMemberName(member)))
  ) {
    return { ...singleItem, isVolumeRoot: true };
  }
  if (metadataFiles.some(({ role }) => role !== 'boot') || compressedMetadataFiles.length > 0) return undefined;

  const { images, segments } = await groupSegments(containers, ownFiles);
  const items: RelativePath[] = images.map(({ path }) => path);
  const nonEvidence: DirectorySplit['nonEvidence'] = [];
  // A boot sector without an $MFT is the remainder of a truncated image.
  for (const { member } of metadataFiles) if (!segments.has(member)) items.push(member.path);
  for (const [member, { isIgnorable, cause }] of failed) {
    if (segments.has(member)) continue;
    if (isIgnorable) nonEvidence.push([member.path, cause]);
    else items.push(member.path);
  }
  for (const [member, reason] of identified) if (!segments.has(member)) nonEvidence.push([member.path, reason]);

  let hasEvidence = images.length > 0;
  let hasDirectoryHost = false;
  const evidenceSplits: DirectorySplit[] = [];
  let hasArtifactDirectory = false;
  for (const [name, descendants] of subdirectories) {
    const subdirectory = [...relativePath, name];
    const split = await splitDirectory(descendants, emptyBySubdirectory.get(name) ?? [], subdirectory);
    if (!split || (split.isVolumeRoot && mayBeDrive(name))) return singleItem;
    const isFailedHost =
      !split.hasEvidence &&
      (split.items.length > 0 || descendants.some((member) => isCollectorLog(getMemberName(member))));
    if (isFailedHost || split.items.length === 1) {
      items.push(subdirectory);
      hasDirectoryHost = true;
    } else {
      items.push(...split.items);
      nonEvidence.push(...split.nonEvidence);
    }
    hasEvidence ||= split.hasEvidence;
    if (split.hasEvidence) evidenceSplits.push(split);
    else hasArtifactDirectory ||= descendants.some((member) => isArtifactName(getMemberName(member)));
  }
  // Some collectors sort one machine's files by type: the $MFT in one directory, and logs and hives in others.
  if (hasArtifactDirectory && images.length === 0 && evidenceSplits.length === 1 && evidenceSplits[0].isVolumeRoot)
    return singleItem;
  for (const name of emptyBySubdirectory.keys()) {
    if (subdirectories.has(name)) continue;
    // Beside hosts that are directories, an empty directory is a failed collection.
    if (hasDirectoryHost && hasEvidence) items.push([...relativePath, name]);
    else nonEvidence.push([[...relativePath, name], 'an empty directory']);
  }
  return { items, nonEvidence, hasEvidence };
}

/** Reduces `containers` to one member for each image. `segments` has every file that an image refers to. */
async function groupSegments(containers: readonly Member[], members: readonly Member[]) {
  const siblings = new SiblingFiles(members);
  const consumed = new Set<Member>();
  const segments = new Set<Member>();
  const setKeys = new Set<string>();
  const images = new Set<Member>();
  for (const member of containers) {
    if (consumed.has(member) || setKeys.has(getSegmentSetKey(member))) continue;
    setKeys.add(getSegmentSetKey(member));
    siblings.used.clear();
    const isOpened = await openImage(member, siblings).then(
      () => true,
      (error) => {
        if (error instanceof UnstompError) return false;
        throw error;
      },
    );
    for (const referenced of siblings.used) {
      segments.add(referenced);
      // If the image failed to open, its parent disk may still be valid, and stays a separate item.
      if (!isOpened) continue;
      consumed.add(referenced);
      images.delete(referenced);
    }
    images.add(member);
  }
  return { images: [...images], segments };
}
