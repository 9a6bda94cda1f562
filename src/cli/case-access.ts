import { existsSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { Case } from '../case/case.ts';
import { findLedger } from '../case/case-directory.ts';
import { UnstompError } from '../core/errors.ts';
import { printDiagnostic } from '../core/output.ts';
import { formatCount } from '../core/text.ts';
import { getDefaultKeyStem } from '../ledger/key-files.ts';
import { ExitStatus } from './exit-status.ts';

let hasSigned = false;

/** Prints at exit, unless the command failed before it signed anything: bad input then gets only its error message. */
export function printKeyCreated(stem: string): void {
  process.once('exit', (status) => {
    if (status === ExitStatus.Failed && !hasSigned) return;
    printDiagnostic(`Created your signing key, ${stem}.key. Keep it private; give ${stem}.pub to whoever will verify.`);
  });
}

/** Prints the size and root for the examiner to record, as the input of a later `verify-db --since`. */
export function printCheckpoint({ directory: caseDirectory, checkpoint, recovery }: Case): void {
  hasSigned = true;
  if (recovery) {
    const kept = formatCount(recovery.keptLeaves, 'signed leaf', 'signed leaves');
    printDiagnostic(
      `Repaired an interrupted run: kept ${kept}, and dropped ${formatCount(recovery.droppedBytes, 'byte')} of an unfinished one.`,
    );
  }
  if (checkpoint)
    printDiagnostic(
      `Case ${caseDirectory}: ${formatCount(checkpoint.size, 'leaf', 'leaves')}, root ${checkpoint.root}`,
    );
}

export interface CaseArguments {
  readonly case: string;
  readonly key?: string;
  readonly examiner?: string;
  readonly caseNumber?: string;
}

/** Opens an existing case. Never creates a key, since a new key could not sign into that case. */
export async function openExistingCase({
  case: caseDirectory,
  key,
  examiner,
  caseNumber,
}: CaseArguments): Promise<Case> {
  const isLedger = findLedger(caseDirectory) === caseDirectory;
  if (isLedger && basename(resolve(caseDirectory)) !== 'ledger') {
    throw new UnstompError(
      'not-a-case',
      `to add to ${caseDirectory}, put it in a case directory under the name ledger`,
    );
  }
  if (key === undefined && !existsSync(`${getDefaultKeyStem()}.key`)) {
    throw new UnstompError('other-key', 'you have no key of your own; give the one that signed the case with --key');
  }
  return Case.open(isLedger ? dirname(resolve(caseDirectory)) : caseDirectory, { key, examiner, caseNumber });
}
