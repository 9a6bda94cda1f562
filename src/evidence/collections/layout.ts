import type { Member } from '../members.ts';

export type MetadataRole = 'mft' | 'usn' | 'logfile' | 'boot';

/** A Windows file name cannot contain a colon, so each tool spells `$UsnJrnl:$J` differently. */
const ROLE_PATTERNS: readonly [MetadataRole | 'other', RegExp][] = [
  ['mft', /^\$mft$/i],
  ['usn', /^(?:\$j|\$?usnjrnl[^a-z]*j|\$usnjrnl)(?:\.(?:bin|raw|dat))?$/i],
  ['logfile', /^\$logfile$/i],
  ['boot', /^\$boot$/i],
  // $MFTMirr looks like an $MFT, and macOS adds an AppleDouble "._" file for each file in a zip.
  ['other', /mftmirr|^\._/i],
  // Slack files, as FTK Imager and The Sleuth Kit name them, contain fragments of earlier data.
  ['other', /(?:\.fileslack|[-._]slack)$/i],
  // The journal's 32-byte settings stream.
  ['other', /usnjrnl[^a-z]*max$/i],
  // Document and package formats that are zip containers.
  ['other', /\.(?:doc[xm]|xls[xmb]|ppt[xm]|od[tsp]|jar|apk|appx|msix)$/i],
];

const METADATA_FILE_NAME = /(?:^|[^a-z])(?:mft|usn(?:jrnl)?|logfile)(?:[^a-z]|$)|^\$(?:j|extend)(?:[^a-z]|$)/i;
const IMAGE_NAME = /\.(?:[es]x?\d\d|raw|dd|img|a?vhdx?|vmdk|qcow2?|vdi|aff4?|ad1|\d{3})(?:\.|$)/i;
const ARCHIVE_NAME = /\.(?:zip|z\d\d|7z|rar|tar|t?gz|t?xz|bz2|zst|bin)(?:\.|$)/i;

const EVIDENCE_EXTENSION =
  /\.(?:[esl]x?\d\d|raw|dd|img|a?vhdx?|vmdk|qcow2?|vdi|aff4?|ad1|\d{3}|zip|z\d\d|7z|rar|tar|t?gz|t?xz|bz2|zst)$/i;

const ROOT_ENTRY =
  /^(?:Windows(?:\.old)?|WINNT|Users|Documents and Settings|ProgramData|Program Files.*|System Volume Information|\$(?:Extend|Recycle\.Bin)|(?:page|swap)file\.sys|hiberfil\.sys)$/i;

/** `C`, `C:`, `C$`, `C_` and `\\.\C:`. */
const DRIVE = /^(?:\\\\[.?]\\)?([a-z])[:$_]?$/i;
const SHADOW_DEVICE = /HarddiskVolumeShadowCopy(\d+)$/i;

/** Bounds the work for each file. */
const MAX_DRIVE_DEPTH = 32;

/** For an unreadable file: returns true if `name` suggests a metadata file or, unless `isInDrive`, an image or a drive. */
export function suggestsVolume(name: string, isInDrive: boolean): boolean {
  return METADATA_FILE_NAME.test(name) || (!isInDrive && (IMAGE_NAME.test(name) || DRIVE.test(name.split('.')[0])));
}

/** Returns true if `name` could be that of a host's archive or directory. */
export function suggestsContainer(name: string): boolean {
  return ARCHIVE_NAME.test(name) || !/\.[a-z]\w{0,4}$/i.test(name);
}

/** Whether `name` ends in the extension of an image or archive. Their sidecar files, such as `disk.E01.txt`, do not. */
export function hasEvidenceName(name: string): boolean {
  return EVIDENCE_EXTENSION.test(name);
}

/** Whether Windows keeps a file or directory of this name in the root of a volume. */
export function isVolumeRootEntry(name: string): boolean {
  return (
    ROOT_ENTRY.test(decodePercentEscapes(name)) ||
    ROLE_PATTERNS.some(([role, pattern]) => role !== 'other' && pattern.test(decodePercentEscapes(name)))
  );
}

/** Whether `name` is that of an event log or a hive that a scan reads. */
export function isArtifactName(name: string): boolean {
  return /\.evtx$|^(?:[a-z]_)?(?:system|amcache\.hve)$/i.test(name);
}

/** A file's location in a collection, with each tool's spelling normalized. */
export interface CollectedFile {
  readonly member: Member;
  readonly name: string;
  readonly directories: readonly string[];
  /** The lower-case path of the presumed volume root: the file's directory, or the parent of `$Extend`. */
  readonly rootDirectory: string;
  /** Equal for all copies of one drive: Velociraptor stores a drive once for each accessor. */
  readonly driveKey: string | undefined;
  readonly roleByName: MetadataRole | 'other' | undefined;
}

export function toCollectedFile(member: Member): CollectedFile {
  const path = member.path.map(decodePercentEscapes);
  const name = path[path.length - 1];
  const directories = path
    .slice(0, -1)
    .map((directory) => (isPlainLetter(directory) ? directory : (parseDriveName(directory) ?? directory)));
  if (directories.at(-1)?.toLowerCase() === '$extend') directories.pop();
  const letter = parseDriveName(directories.at(-1) ?? '');
  if (letter) directories[directories.length - 1] = letter;
  const rootDirectory = directories.join('/').toLowerCase();
  const driveKey = letter ? directories.join('/').replace(/(^|\/)uploads\/[^/]+(\/[^/]+)$/i, '$1uploads$2') : undefined;
  return {
    member,
    name,
    directories,
    rootDirectory,
    driveKey,
    roleByName: ROLE_PATTERNS.find(([, pattern]) => pattern.test(name))?.[0],
  };
}

export function parseDriveName(directory: string): string | undefined {
  const snapshotNumber = SHADOW_DEVICE.exec(directory)?.[1] ?? /^vss(\d+)$/i.exec(directory)?.[1];
  return snapshotNumber ? `vss${snapshotNumber}` : DRIVE.exec(directory)?.[1].toUpperCase();
}

export function isSnapshotName(driveName: string): boolean {
  return /^vss\d+$/.test(driveName);
}

/** Returns a lower-case key that is equal for all copies of one drive. Each component is preceded by a slash. */
export function getRootKey(directories: readonly string[]): string {
  const key = directories.map((directory) => `/${directory.toLowerCase()}`).join('');
  return key.replace(/\/uploads\/(?!vss\d)[^/]+(\/(?:[a-z]|vss\d+))$/, '/uploads$1');
}

/** A directory with such a name is treated as a drive only if it directly contains the file. */
function isPlainLetter(directory: string): boolean {
  return /^[a-z]$/.test(directory);
}

export function decodePercentEscapes(name: string): string {
  return name.replace(/%[0-7][0-9a-f]/gi, decodeURIComponent);
}

/**
 * - `in-volume`: in the root of a collected volume, or one directory below it.
 * - `deep-in-volume`: further below.
 * - `beside-volume`: in the directory that holds the drives, or below an $MFT that is in no drive's directory.
 * - `outside`: unrelated to any $MFT.
 */
export type FileLocation = 'in-volume' | 'deep-in-volume' | 'beside-volume' | 'outside';

/** Determines which directories of a collection are volumes. A drive letter alone does not make one. */
export class CollectionLayout {
  readonly hasMft: boolean;
  /** By `getRootKey`: the directories that contain an $MFT, the parents of those that are drives, and the drives. */
  readonly #mftDirectories = new Set<string>();
  readonly #driveParents = new Set<string>();
  readonly #drives = new Set<string>();

  /** @param rootName The name of the collection's own directory. */
  constructor(files: readonly CollectedFile[], rootName: string) {
    for (const { directories, name, roleByName, driveKey } of files) {
      if (roleByName === 'mft') {
        this.#mftDirectories.add(getRootKey(directories));
        if (driveKey) this.#driveParents.add(getRootKey(directories.slice(0, -1)).replace(/\/uploads\/[^/]+$/, ''));
      }
      for (let depth = 1; depth <= Math.min(directories.length, MAX_DRIVE_DEPTH); depth++) {
        const letter = parseDriveName(directories[depth - 1]);
        if (letter && (isSnapshotName(letter) || isVolumeRootEntry(directories[depth] ?? name))) {
          this.#drives.add(getRootKey(directories.slice(0, depth)));
        }
      }
    }
    this.hasMft = this.#mftDirectories.size > 0;
    if (parseDriveName(rootName) && this.#mftDirectories.has('')) this.#drives.add('');
  }

  getLocation({ directories, name }: CollectedFile): FileLocation {
    const directory = getRootKey(directories);
    let location: FileLocation = this.#driveParents.has(directory) ? 'beside-volume' : 'outside';
    for (let depth = 0; depth <= Math.min(directories.length, MAX_DRIVE_DEPTH); depth++) {
      const key = getRootKey(directories.slice(0, depth));
      const hasMft = this.#mftDirectories.has(key);
      const child = directories[depth] ?? name;
      if (this.#drives.has(key) || (hasMft && (isVolumeRootEntry(child) || parseDriveName(directories[depth] ?? '')))) {
        const isDeep = depth + 1 < directories.length && !this.#mftDirectories.has(directory);
        return isDeep ? 'deep-in-volume' : 'in-volume';
      }
      if (hasMft) location = 'beside-volume';
    }
    return location;
  }

  /** Returns the path of the drive that contains the file, or undefined if there is none or it is a shadow copy. */
  getDrivePath({ directories }: CollectedFile): string | undefined {
    for (let depth = 1; depth <= Math.min(directories.length, MAX_DRIVE_DEPTH); depth++) {
      const components = directories.slice(0, depth);
      if (this.#drives.has(getRootKey(components)))
        return isSnapshotName(components[depth - 1]) ? undefined : components.join('/');
    }
    return undefined;
  }
}
