// Display names for the codes in signed leaves, shared by the terminal text and the page. A code that this release
// does not know is displayed unchanged.

import { formatCount } from '../core/text.ts';
import { CAUSE_LABELS, CAUSE_NAMES, formatFieldName } from '../engine/sentences.ts';

export function getSourceLabel(source: string): string {
  return source === 'shortcut' ? 'LNK' : source;
}

/** `$SI created`, `$SI entry-changed` */
export function getTimestampLabel(field: string): string {
  return `$SI ${formatFieldName(field)}`;
}

/** Returns the words that follow a count of files that are clean for `reason`. */
export function getCleanReasonLabel(reason: string): string {
  return Object.hasOwn(CAUSE_LABELS, reason) ? CAUSE_LABELS[reason] : reason;
}

/** Returns a noun phrase for the ordinary `cause` of a timestamp write. */
export function getCauseName(cause: string): string {
  return Object.hasOwn(CAUSE_NAMES, cause) ? CAUSE_NAMES[cause] : cause;
}

/** `29 files read, 0 timestamps used` */
export function formatArtifactCounts(artifactFiles: readonly { readonly facts: number }[]): string {
  const timestampCount = artifactFiles.reduce((sum, { facts }) => sum + facts, 0);
  return `${formatCount(artifactFiles.length, 'file')} read, ${formatCount(timestampCount, 'timestamp')} used`;
}
