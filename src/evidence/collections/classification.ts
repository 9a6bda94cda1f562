import { isUtf8 } from 'node:buffer';
import { UnstompError } from '../../core/errors.ts';
import { createPasswordRequiredError } from '../archives/archive.ts';
import { type ByteSource, readHead } from '../byte-source.ts';
import { type DiscoveryError, toVolumeReadError } from '../evidence.ts';
import { type Member, peekMember } from '../members.ts';
import { type ContentType, detectFileType, MIN_MFT_BYTES } from '../signatures.ts';
import type { CollectedMetadataFile } from './collection.ts';
import {
  type CollectedFile,
  CollectionLayout,
  hasEvidenceName,
  type MetadataRole,
  suggestsContainer,
  suggestsVolume,
  toCollectedFile,
} from './layout.ts';

/** In a file up to this size, an NTFS boot sector is a $Boot, and a partition table is a copy of the MBR. */
const MAX_BOOT_FILE_BYTES = 64 << 10;
const USN_MAX_STREAM_BYTES = 32;

const MEMORY_IMAGE = /memory|(?:^|[^a-z])(?:mem|ram)(?:[^a-z]|dump|$)/i;

const SAMPLE_BYTES = 4096;

/** A zipped $MFT of a few records is about this size. */
const MIN_EVIDENCE_BYTES = 1024;

/** Leading bytes of formats that hold no NTFS metadata. */
const NON_EVIDENCE_SIGNATURES: readonly (readonly [format: string, signature: string])[] = [
  ['a PDF', '%PDF-'],
  ['a PNG image', '\x89PNG'],
  ['a JPEG image', '\xff\xd8\xff'],
  ['a GIF image', 'GIF8'],
  ['an OLE document', '\xd0\xcf\x11\xe0'],
  ['an SQLite database', 'SQLite format 3'],
  ['a Windows executable', 'MZ'],
  ['an ELF executable', '\x7fELF'],
  ['a packet capture', '\xd4\xc3\xb2\xa1'],
  ['a packet capture', '\n\r\r\n'],
  ['a crash dump', 'PAGEDU'],
  ['a crash dump', 'MDMP'],
];

/** Files that a desktop or a hypervisor keeps beside the user's files and disks. */
const COMPANION_NAME = /^(?:\.DS_Store|\.git\w+|Thumbs\.db)$|\.(?:nvram|vmem|vms[dns]|vm[gr]s|vmcx|sav|lck|rct|mrt)$/i;

/** A collector writes its log even when it collects nothing. */
const COLLECTOR_LOG = /(?:Copy|Skip|Console)Log\.(?:csv|txt)$|^collection_context\.json$/i;

/** Every member is in exactly one of `metadataFiles`, `containers`, `failed` and `nonEvidence`. */
export interface ClassifiedMembers {
  readonly files: readonly CollectedFile[];
  readonly layout: CollectionLayout;
  readonly metadataFiles: CollectedMetadataFile[];
  /** Images and archives, whether or not they can be read. */
  readonly containers: Member[];
  /** The containers that only accompany a collected drive, such as a zip of samples. */
  readonly incidentalContainers: Set<Member>;
  /** Unreadable or unrecognised members. One may still be a segment or an extent of a container. */
  readonly failed: Map<Member, DiscoveryError>;
  /** A description of each member that is known not to be evidence. */
  readonly nonEvidence: Map<Member, string>;
}

type Classification =
  | { readonly role: MetadataRole | 'container' }
  | { readonly nonEvidence: string }
  | { readonly error: unknown; readonly isIgnorable: boolean }
  | { readonly isUnrecognised: true; readonly mayBeNeeded: boolean };

const VOLUME_FILE = { nonEvidence: 'a file of a collected volume' };

/**
 * Classifies a collection's files: by name where a tool's name is certain, and otherwise by content.
 * @param rootName The name of the directory that holds `members`, which may be a drive's.
 */
export async function classifyMembers(members: readonly Member[], rootName = ''): Promise<ClassifiedMembers> {
  const files = members
    .map((member) => ({ key: member.path.join('/'), member }))
    .sort((a, b) => (a.key < b.key ? -1 : 1))
    .map(({ member }) => toCollectedFile(member));
  const getPathKey = ({ member }: CollectedFile) => member.path.join('/').toLowerCase();
  const sparseIndexes = new Map(
    files.filter(({ name }) => /\.idx$/i.test(name)).map((file) => [getPathKey(file), file.member]),
  );
  const layout = new CollectionLayout(files, rootName);
  const result: ClassifiedMembers = {
    files,
    layout,
    metadataFiles: [],
    containers: [],
    incidentalContainers: new Set(),
    failed: new Map(),
    nonEvidence: new Map(),
  };
  const classified: Classification[] = [];
  for (const file of files) classified.push(await classifyFile(file, layout));
  const hasMft = classified.some((outcome) => 'role' in outcome && outcome.role === 'mft');
  for (const [index, file] of files.entries()) {
    const { member, name, directories } = file;
    const initial = classified[index];
    const outcome =
      'isUnrecognised' in initial ? await classifyUnrecognised(file, hasMft, initial.mayBeNeeded) : initial;
    if ('nonEvidence' in outcome) result.nonEvidence.set(member, outcome.nonEvidence);
    else if ('error' in outcome) {
      const readError = toVolumeReadError([...directories, name].join('/'), outcome.error);
      result.failed.set(member, { ...readError, isIgnorable: outcome.isIgnorable });
    } else if (outcome.role === 'container') {
      result.containers.push(member);
      if (layout.getLocation(file) !== 'outside' && !suggestsVolume(name, false))
        result.incidentalContainers.add(member);
    } else
      result.metadataFiles.push({
        ...file,
        role: outcome.role,
        sparseIndex: sparseIndexes.get(`${getPathKey(file)}.idx`),
      });
  }
  return result;
}

async function classifyFile(file: CollectedFile, layout: CollectionLayout): Promise<Classification> {
  const { member, name, roleByName } = file;
  if (roleByName === 'other') return { nonEvidence: 'a document, or a by-product of an export' };
  const location = layout.getLocation(file);
  // A volume can have millions of files, so those more than one directory below its root are not opened.
  if (location === 'deep-in-volume' && !roleByName) return VOLUME_FILE;

  const isInVolume = location === 'in-volume' || location === 'deep-in-volume';
  const isVolumeName = suggestsVolume(name, isInVolume);
  const mayBeNeeded = isVolumeName || (location === 'outside' && suggestsContainer(name));
  try {
    // No password is requested for a file that is unlikely to matter.
    if (!mayBeNeeded && !roleByName && member.isLocked?.()) throw createPasswordRequiredError();
    // Copying `$UsnJrnl` from NTFS gives its empty unnamed stream or its `$Max` stream, not the journal.
    if (
      name.toLowerCase() === '$usnjrnl' &&
      (await peekMember(member, async ({ size }) => size <= USN_MAX_STREAM_BYTES))
    ) {
      return { nonEvidence: 'a stream of $UsnJrnl other than $J' };
    }
    const role = await getRole(file);
    // An image or archive in a collected drive is one of that drive's files.
    if (role === 'container' && isInVolume) return VOLUME_FILE;
    if (role) return { role };
    if (isInVolume && !isVolumeName) return VOLUME_FILE;
    return { isUnrecognised: true, mayBeNeeded };
  } catch (error) {
    return { error, isIgnorable: !mayBeNeeded && (layout.hasMft || hasDocumentName(name)) };
  }
}

/** @param isInCollection True if the file accompanies an $MFT. Collectors write many binary files, so size is then no signal. */
async function classifyUnrecognised(
  { member, name }: CollectedFile,
  isInCollection: boolean,
  mayBeNeeded: boolean,
): Promise<Exclude<Classification, { isUnrecognised: true }>> {
  // The first bytes were already read, so a read error here leaves the file unrecognised.
  const { description, size } = await peekMember(member, async (source) => ({
    description: await identifyNonEvidence(name, source).catch(() => undefined),
    size: source.size,
  }));
  if (description) return { nonEvidence: description };
  if (isInCollection && !hasEvidenceName(name) && !suggestsVolume(name, true))
    return { nonEvidence: 'a collected file' };
  const error =
    size === 0
      ? new UnstompError('empty', 'the file is empty; get a fresh copy')
      : new UnstompError(
          'not-ntfs',
          `its content matches no evidence format; check that it is whole and not encrypted`,
        );
  return { error, isIgnorable: isInCollection && (!mayBeNeeded || MEMORY_IMAGE.test(name)) };
}

function hasDocumentName(name: string): boolean {
  return /\.(?:txt|md|log|csv|json|xml|html?|pdf|png|jpe?g|ini)$/i.test(name);
}

async function getRole({ member, roleByName }: CollectedFile): Promise<MetadataRole | 'container' | undefined> {
  if (roleByName) return roleByName as MetadataRole;
  return peekMember(member, async (source) => getRoleByContentType(await detectFileType(source), source.size));
}

function getRoleByContentType(contentType: ContentType, size: number): MetadataRole | 'container' | undefined {
  if (contentType === 'usn' || contentType === 'logfile') return contentType;
  if (contentType === 'mft') return size < MIN_MFT_BYTES ? undefined : contentType;
  if (size <= MAX_BOOT_FILE_BYTES && (contentType === 'ntfs' || contentType === 'disk'))
    return contentType === 'ntfs' ? 'boot' : undefined;
  return contentType === 'unknown' ? undefined : 'container';
}

export function isCollectorLog(name: string): boolean {
  return COLLECTOR_LOG.test(name);
}

/** Returns a description of a file that matches no evidence format, or undefined if it may be damaged evidence. */
async function identifyNonEvidence(name: string, source: ByteSource): Promise<string | undefined> {
  if (COMPANION_NAME.test(name)) return 'a desktop or hypervisor file';
  // A failed download leaves an error page under the name of the evidence.
  if (hasEvidenceName(name)) return undefined;
  const head = await readHead(source, SAMPLE_BYTES);
  const start = head.toString('latin1', 0, 16);
  const match = NON_EVIDENCE_SIGNATURES.find(([, signature]) => start.startsWith(signature));
  if (match) return match[0];
  if (isText(head)) return 'text';
  return source.size < MIN_EVIDENCE_BYTES && /\.\w{1,8}$/.test(name) ? 'too small to be evidence' : undefined;
}

function isText(head: Buffer): boolean {
  if (head[0] === 0xff && head[1] === 0xfe) return true;
  if (head.length === 0 || head.some((byte) => byte < 0x09 || (byte > 0x0d && byte < 0x1a))) return false;
  // Text in a legacy code page is not UTF-8, and is still mostly ASCII.
  return isUtf8(head) || head.includes(0x0a) || head.filter((byte) => byte >= 0x80).length * 4 < head.length;
}
