import { type FileTime, toUnixSeconds } from '../../core/filetime.ts';
import type { RawObservation, Subject } from '../observation.ts';
import { createDamageError, Structure } from '../structure.ts';
import { type FileItem, readLastFileItem } from './shell-item.ts';

/** A shell link ([MS-SHLLINK]) to a local target. Its arguments and description are never decoded. */
interface ShellLink {
  readonly created: FileTime | null;
  readonly modified: FileTime | null;
  readonly serial: number;
  /** Null if stored in an ANSI code page, which the LNK file does not identify. */
  readonly path: string | null;
  readonly machine: string | null;
  readonly item: FileItem | null;
}

/** HeaderSize and LinkCLSID. */
export const LNK_SIGNATURE = Buffer.from('4c0000000114020000000000c000000000000046', 'hex');
/** Header offsets of the target's timestamps. */
const TIME_OFFSETS = { created: 28, modified: 44 } as const;

const HEADER_SIZE = 76;
const LinkFlag = { items: 0x1, linkInfo: 0x2, unicode: 0x80, linkInfoIgnored: 0x100 };
/** Description, relative path, working directory, arguments and icon, in storage order. */
const STRING_FLAGS = [0x4, 0x8, 0x10, 0x20, 0x40];
const HAS_LOCAL_PATH = 0x1;
const UNICODE_INFO_SIZE = 0x24;
const REMOTE_DRIVE = 4;
const TRACKER_BLOCK = 0xa0000003;

/** Returns null if the target is not on a local volume: a share, a URL or a control panel item. */
function parseShellLink(bytes: Buffer): ShellLink | null {
  if (!LNK_SIGNATURE.equals(bytes.subarray(0, LNK_SIGNATURE.length)))
    throw createDamageError('not an LNK file: expected header size 76 and the shell link CLSID');
  const link = new Structure('the LNK file', bytes);
  const flags = link.slice('the header', 0, HEADER_SIZE).u32(20);
  if (!(flags & LinkFlag.linkInfo) || flags & LinkFlag.linkInfoIgnored) return null;

  const items = flags & LinkFlag.items ? link.slice('the IDList', HEADER_SIZE + 2, link.u16(HEADER_SIZE)) : null;
  const infoOffset = HEADER_SIZE + (items ? 2 + items.size : 0);
  const info = link.slice('the LinkInfo', infoOffset, link.u32(infoOffset));
  if (!(info.u32(8) & HAS_LOCAL_PATH)) return null;
  const volume = info.slice('the VolumeID', info.u32(12), 16);
  if (volume.u32(4) === REMOTE_DRIVE) return null;

  return {
    created: link.readTime(TIME_OFFSETS.created),
    modified: link.readTime(TIME_OFFSETS.modified),
    serial: volume.u32(8),
    path: readLocalPath(info),
    machine: readMachineId(link, skipStringData(link, infoOffset + info.size, flags)),
    item: items && readLastFileItem(items),
  };
}

/** Joins LocalBasePath and CommonPathSuffix. A target in a shared directory uses both. */
function readLocalPath(info: Structure): string | null {
  const readPart = (ansiField: number, unicodeField: number) => {
    const unicodeOffset = info.u32(4) >= UNICODE_INFO_SIZE ? info.u32(unicodeField) : 0;
    return unicodeOffset
      ? info.readText('utf16le', unicodeOffset)
      : toAsciiOrNull(info.readText('latin1', info.u32(ansiField)));
  };
  const [base, suffix] = [readPart(16, 28), readPart(24, 32)];
  if (!base || suffix === null) return null;
  return suffix === '' || base.endsWith('\\') ? base + suffix : `${base}\\${suffix}`;
}

/** Only ASCII decodes equally in all code pages. `?` replaces a character that the code page lacked. */
function toAsciiOrNull(text: string): string | null {
  return /[?\x80-\xff]/.test(text) ? null : text;
}

function skipStringData(link: Structure, start: number, flags: number): number {
  const width = flags & LinkFlag.unicode ? 2 : 1;
  return STRING_FLAGS.reduce((offset, flag) => (flags & flag ? offset + 2 + width * link.u16(offset) : offset), start);
}

/** Returns the NetBIOS name of the target's machine, from the TrackerDataBlock. */
function readMachineId(link: Structure, start: number): string | null {
  // Some programs omit the terminal block.
  for (let offset = start; offset !== link.size && link.u32(offset) >= 8; offset += link.u32(offset)) {
    if (link.u32(offset + 4) === TRACKER_BLOCK) return toAsciiOrNull(link.readText('latin1', offset + 16, 16)) || null;
  }
  return null;
}

type Field = keyof typeof TIME_OFFSETS;

/** The location of an LNK's bytes and, in `at`, its write time if the container records one. */
export interface LnkOrigin {
  readonly source: string;
  readonly file: string;
  readonly at: FileTime | null;
  getFileOffset(position: number): number;
}

export function readLnkObservations(bytes: Buffer, origin: LnkOrigin): RawObservation[] {
  const link = parseShellLink(bytes);
  if (!link) return [];
  return (['created', 'modified'] as const).flatMap((field): RawObservation[] => {
    const value = link[field];
    const reference = getVerifiedReference(field, link);
    if (value === null || (link.path === null && reference === null)) return [];
    return [
      {
        source: origin.source,
        event: 'opened',
        field,
        relation: 'was',
        value,
        before: null,
        resolution: 0,
        at: origin.at,
        basis: 'stored',
        process: null,
        file: origin.file,
        offset: origin.getFileOffset(TIME_OFFSETS[field]),
        subject: { path: link.path, reference, serial: link.serial, machine: link.machine },
      },
    ];
  });
}

/**
 * The header timestamps come from the file, but the shell item from a directory listing that can be older. Another file
 * can have taken the name since, and a safe-save also inherits the creation time. The item's file reference is
 * therefore returned only if the item matches the target's name, its creation time and `field`.
 */
function getVerifiedReference(field: Field, link: ShellLink): Subject['reference'] {
  const { item, path } = link;
  if (!item) return null;
  const matchesItem = (timeField: Field) => {
    const exact = link[timeField];
    const roundedUpBy = exact === null ? -1 : item[timeField] - toUnixSeconds(exact);
    return roundedUpBy >= 0 && roundedUpBy <= 2;
  };
  // Without a path to compare, both timestamps must match.
  const isTarget =
    path === null ? matchesItem('modified') : path.toUpperCase().endsWith(`\\${item.name.toUpperCase()}`);
  return isTarget && matchesItem('created') && matchesItem(field) ? item.reference : null;
}
