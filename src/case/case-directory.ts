import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { UnstompError } from '../core/errors.ts';
import { isReachableFrom } from '../core/reachable-paths.ts';
import { CHECKPOINT_FILE, LEAVES_FILE } from '../ledger/files.ts';

export function getLedgerDirectory(caseDirectory: string): string {
  return join(caseDirectory, 'ledger');
}

/** Returns the ledger directory of the case `directory`, or `directory` itself if it is a ledger under any name. */
export function findLedger(directory: string): string {
  if (existsSync(getLedgerDirectory(directory))) return getLedgerDirectory(directory);
  if ([LEAVES_FILE, CHECKPOINT_FILE].some((name) => existsSync(join(directory, name)))) return directory;
  const stats = statSync(directory, { throwIfNoEntry: false });
  const cause = !stats
    ? 'it does not exist'
    : stats.isDirectory()
      ? 'it has no ledger directory'
      : 'it is not a directory';
  throw new UnstompError('not-a-case', `${directory} is not a case: ${cause}`);
}

/** Throws if `target` is inside `evidence`, or inside the destination of a symlink below it. Neither has to exist. */
export function requireOutsideEvidence(target: string, evidence: string, description: string, remedy: string): void {
  if (!isReachableFrom(evidence, target)) return;
  throw new UnstompError('inside-evidence', `${description} would be written inside the evidence; ${remedy}`);
}
