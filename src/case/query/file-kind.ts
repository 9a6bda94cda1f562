import { NAME_HEADER_BYTES, type NamePool } from '../../ntfs/name-pool.ts';

/** A file's type by extension. It affects only the order of context events, never a verdict. */
export const FileKind = {
  Other: 0,
  /** An executable, library, script or launcher. */
  Program: 1,
  /** Written by Windows a few seconds after a program starts. */
  Prefetch: 2,
} as const;
export type FileKind = (typeof FileKind)[keyof typeof FileKind];

const PROGRAM_EXTENSIONS =
  'exe dll sys scr com cpl ocx msi bat cmd ps1 psm1 vbs vbe js jse wsf hta jar reg job lnk aspx jsp php';
const MAX_EXTENSION_LENGTH = 4;
const DOT = 0x2e;
const LOWER_CASE_BIT = 0x20;

const KIND_BY_EXTENSION_KEY = new Map<number, FileKind>([
  [getPathExtensionKey('.pf'), FileKind.Prefetch],
  ...PROGRAM_EXTENSIONS.split(' ').map(
    (extension) => [getPathExtensionKey(`.${extension}`), FileKind.Program] as const,
  ),
]);

export function getPooledNameKind(pool: NamePool, name: number): FileKind {
  const length = pool.getAsciiLength(name);
  if (length < 0) return getFileKind(pool.getText(name));
  return KIND_BY_EXTENSION_KEY.get(packExtension(pool.bytes, name + NAME_HEADER_BYTES, length)) ?? FileKind.Other;
}

export function getFileKind(path: string): FileKind {
  return KIND_BY_EXTENSION_KEY.get(getPathExtensionKey(path)) ?? FileKind.Other;
}

function getPathExtensionKey(text: string): number {
  const tail = Buffer.from(text.slice(-MAX_EXTENSION_LENGTH - 1));
  return packExtension(tail, 0, tail.length);
}

/**
 * Packs the lower-cased extension into an integer, to avoid allocating a string. Returns 0 if it is absent or too long.
 */
function packExtension(bytes: Uint8Array, start: number, length: number): number {
  let key = 0;
  for (let distance = 1; distance <= Math.min(length, MAX_EXTENSION_LENGTH + 1); distance++) {
    const byte = bytes[start + length - distance];
    if (byte === DOT) return key;
    key = (key << 7) | ((byte | LOWER_CASE_BIT) & 0x7f);
  }
  return 0;
}
