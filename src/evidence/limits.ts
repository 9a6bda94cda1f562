// Resource limits for untrusted input. Each is well above the size of real evidence. docs/evidence.md lists them.
import { UnstompError } from '../core/errors.ts';

/** Files in one directory tree or archive. */
export const MAX_MEMBER_COUNT = 1_000_000;
/** Levels of nested archives. A tar.gz counts as two. */
export const MAX_ARCHIVE_DEPTH = 4;
/** Images and archives in one evidence item. */
export const MAX_CONTAINER_COUNT = 1000;
/** Total size of the zipped images, gzip files and xz files that must be verified or extracted for random access. */
export const MAX_EXTRACTED_BYTES = 256 * 2 ** 30;
/** Hyper-V allows 50 checkpoints, and VMware 32. */
export const MAX_PARENT_DISK_COUNT = 64;
/** The compression unit of an image. Imagers default to 32 or 64 KiB. */
export const MAX_ENCODED_BLOCK_BYTES = 16 << 20;
/** A VMDK descriptor, or the `.idx` of a sparse file. */
export const MAX_DESCRIPTOR_BYTES = 16 << 20;
export const MAX_PARTITION_COUNT = 1024;
/** Unreadable bytes in one metadata file, after which the whole file fails. */
export const MAX_UNREADABLE_BYTES = 64 << 20;

/** Throws `too-large` if `amount` exceeds `limit`. `subject` starts the message. */
export function enforceLimit(subject: string, amount: number, limit: number, unit = 'bytes'): void {
  if (amount > limit)
    throw new UnstompError('too-large', `${subject} has ${amount} ${unit}, and the limit is ${limit}`);
}
