import type { SignedScan } from '../case/scan/finding-refs.ts';
import type { LogEntry, VerdictBody } from '../case/schema/bodies.ts';
import { verifyCaseLeaf } from '../case/verify/verify-leaf.ts';
import { UnstompError } from '../core/errors.ts';
import { type Failure, formatFailure } from '../ledger/failure.ts';
import type { Workspace } from '../mcp/workspace.ts';

export type VerifiedScan = Omit<SignedScan, 'reused' | 'findingRefs'>;

export function createLedgerError([first]: readonly Pick<Failure, 'leaf' | 'message'>[]): UnstompError {
  return new UnstompError('ledger-failed', `the ledger failed verification: ${formatFailure(first)}`);
}

/** Verifies the case, and returns the scan whose leaves span `firstIndex` to `lastIndex` inclusive. */
export async function readVerifiedScan(
  workspace: Workspace,
  firstIndex: number,
  lastIndex: number,
): Promise<VerifiedScan> {
  const leaves: LogEntry[] = [];
  const { verified, failures } = await workspace.verifyLedger({}, (leaf) => {
    if (firstIndex <= leaf.index && leaf.index <= lastIndex) leaves.push(leaf);
  });
  if (!verified) throw createLedgerError(failures);
  return { open: leaves[0], findings: leaves.slice(1, -1), close: leaves.at(-1) } as VerifiedScan;
}

/**
 * Reads and verifies leaf `index`, which `detect_record` signed during the run. Returns undefined if it is no verdict.
 */
export async function readVerifiedVerdict({ signingCase }: Workspace, index: number): Promise<VerdictBody | undefined> {
  const { leaf, failures } = await verifyCaseLeaf(signingCase.directory, index, [signingCase.key]);
  if (!leaf) throw createLedgerError(failures);
  return leaf.body.kind === 'verdict' ? leaf.body : undefined;
}
