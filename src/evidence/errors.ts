import { UnstompError } from '../core/errors.ts';
import type { ContentType } from './signatures.ts';

/** Returns the error, with a remedy, for `contentType` where a disk or an NTFS volume is expected. */
export function createContentTypeError(contentType: ContentType): UnstompError {
  switch (contentType) {
    case 'BitLocker':
    case 'BitLocker To Go':
      return new UnstompError(
        'encrypted',
        `the volume is encrypted with ${contentType}; unlock it with its recovery key (dislocker, bdemount) and scan the decrypted image`,
      );
    case 'LUKS':
      return new UnstompError('encrypted', 'the volume is encrypted with LUKS; unlock it and scan the decrypted image');
    case 'Ex01':
    case 'AFF':
      return createUnsupportedImageError(contentType);
    case 'L01':
    case 'Lx01':
    case 'AD1':
      return new UnstompError(
        'unsupported-format',
        `${contentType} logical images are not supported; export the files and scan the directory`,
      );
    case 'VDI':
    case 'ESXi sparse':
      return createUnsupportedDiskError(`this is a ${contentType} disk`);
    case '7z':
    case 'RAR':
    case 'bzip2':
    case 'Zstandard':
      return new UnstompError(
        'unsupported-archive',
        `this is a ${contentType} archive, and only zip, tar, gzip and xz are read; extract it and scan the result`,
      );
    case 'exFAT':
    case 'ReFS':
    case 'FAT':
    case 'XFS':
    case 'APFS':
    case 'HFS+':
    case 'LVM':
    case 'ext':
      return new UnstompError(
        'other-file-system',
        `the volume is ${contentType}, not NTFS; examine it with a tool for that file system`,
      );
    case 'usn':
      return new UnstompError(
        'no-mft',
        "this is a $J, which is judged against its volume's $MFT; scan that, and add this with --usn",
      );
    case 'logfile':
      return new UnstompError(
        'no-mft',
        "this is a $LogFile, which is judged against its volume's $MFT; scan that, and add this with --logfile",
      );
    default:
      return new UnstompError(
        'not-ntfs',
        'this is not an NTFS volume, a disk image, a collection or an $MFT; check that it is whole and not encrypted',
      );
  }
}

export function createUnsupportedImageError(format: string): UnstompError {
  return new UnstompError(
    'unsupported-format',
    `${format} images are not supported; export it as E01 or raw, and scan that`,
  );
}

export function createUnsupportedDiskError(problem: string): UnstompError {
  return new UnstompError(
    'unsupported-format',
    `${problem}, which is not supported; convert it with "qemu-img convert -O raw" and scan that`,
  );
}

export function createSplitZipError(): UnstompError {
  const remedy = 'put its parts (.z01, .z02, ..., .zip) in one directory, extract it with 7-Zip and scan the result';
  return new UnstompError('split-zip', `this is one part of a split zip, which is not read; ${remedy}`);
}

/** Returns the error for a container whose own structures are invalid, so that none of its content can be trusted. */
export function createMalformedError(format: string, problem: string): UnstompError {
  return new UnstompError('bad-container', `the ${format} is damaged: ${problem}; get a fresh copy`);
}

export function createMissingSegmentError(name: string): UnstompError {
  return new UnstompError('missing-segment', `segment ${name} is missing; put every segment in one directory`);
}
