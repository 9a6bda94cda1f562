import { UnstompError } from '../../core/errors.ts';
import { parseSignedNote } from '../../ledger/checkpoint.ts';
import { undoTextConversion } from '../../ledger/failure.ts';
import { streamLedger } from '../../ledger/files.ts';
import { rejectConvertedLine } from '../../ledger/leaf.ts';
import { hashLeaf, proveInclusion } from '../../ledger/merkle-tree.ts';
import { nodeCrypto } from '../../ledger/node-crypto.ts';
import { formatProof } from '../../ledger/proof.ts';
import { requireMatchingRoot } from '../../ledger/verify-log.ts';
import { findLedger } from '../case-directory.ts';

/** Returns the text of an inclusion proof for the leaf at `index`. Checks the root hash, but no signature. */
export async function proveLeaf(directory: string, index: number): Promise<string> {
  const { checkpoint: note, lines } = await streamLedger(findLedger(directory));
  const { checkpoint } = parseSignedNote(note);
  if (!Number.isInteger(index) || index < 0 || index >= checkpoint.size) {
    throw new UnstompError(
      'no-such-leaf',
      `there is no leaf ${index}: the case has leaves 0 to ${checkpoint.size - 1}`,
    );
  }
  const leafHashes: Uint8Array[] = [];
  let line: Uint8Array = new Uint8Array();
  for await (const currentLine of lines) {
    rejectConvertedLine(currentLine);
    if (leafHashes.length === index) line = currentLine;
    leafHashes.push(hashLeaf(nodeCrypto, currentLine));
    if (leafHashes.length === checkpoint.size) break;
  }
  const { ProofTree } = await import('../../ledger/proof-tree.ts');
  const tree = new ProofTree(leafHashes);
  requireMatchingRoot(tree, checkpoint);
  return formatProof({
    line,
    index,
    auditPath: proveInclusion(tree, index),
    checkpoint: undoTextConversion(note, 'the checkpoint'),
  });
}
