import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { LEAVES_FILE } from '../ledger/files.ts';

/** Segments of a disk image are found by name, so a new file with such a name could be read as the next segment. */
const IMAGE_SEGMENT_PATTERN = /\.(\d{3,}|[es]x?\d\d|vmdk|a?vhdx?|qcow2)$/i;

/** Returns why no command may write output to the real path `target`, or undefined if the path is not reserved. */
export function getReservedPathReason(target: string): string | undefined {
  if (isInLedger(target)) return 'is inside a ledger';
  if (/\.(key|pub)$/i.test(target)) return 'is named like a key';
  return IMAGE_SEGMENT_PATTERN.test(target) ? 'is named like a piece of a disk image' : undefined;
}

function isInLedger(path: string): boolean {
  const directory = dirname(path);
  return directory !== path && (existsSync(join(directory, LEAVES_FILE)) || isInLedger(directory));
}
