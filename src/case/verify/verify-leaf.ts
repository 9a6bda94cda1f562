// Implements `verify-leaf`: verifies one leaf from its inclusion proof.

import { type Checkpoint, type VerifiedCheckpoint, verifyCheckpoint } from '../../ledger/checkpoint.ts';
import { createFailure, type Failure } from '../../ledger/failure.ts';
import { readSmallFile } from '../../ledger/files.ts';
import { MAX_LEAF_BYTES } from '../../ledger/leaf.ts';
import { nodeCrypto } from '../../ledger/node-crypto.ts';
import { parseProof, verifyInclusionProof } from '../../ledger/proof.ts';
import { isDemoKey, type VerifierKey } from '../../ledger/verifier-key.ts';
import type { LogEntry } from '../schema/bodies.ts';
import { parseBody } from '../schema/validation.ts';
import { proveLeaf } from './prove-leaf.ts';
import { describeSigner, type SignerSummary } from './verify-case.ts';
import { describeRulesRelease, requireKnownRules, verifyVerdict } from './verify-verdict.ts';

export interface LeafVerification {
  /** The leaf's signature is valid, it is included under a trusted checkpoint, and its verdict is valid. */
  readonly verified: boolean;
  readonly signer: SignerSummary | null;
  readonly checkpoint: Checkpoint | null;
  /** Null unless `verified`. */
  readonly leaf: LogEntry | null;
  /** Whether the rules were re-run on the facts. False for other kinds of leaf, and for other rules versions. */
  readonly rederived: boolean;
  /** For a verdict with older rules, the release that can re-derive it. */
  readonly rederiveWith: readonly string[];
  readonly failures: readonly Failure[];
}

const UNVERIFIED = {
  verified: false,
  signer: null,
  checkpoint: null,
  leaf: null,
  rederived: false,
  rederiveWith: [],
} as const;

/** Verifies the proof `text`, without access to the case. */
export function verifyProof(text: string, trustedKeys: readonly VerifierKey[]): LeafVerification {
  let verifiedCheckpoint: VerifiedCheckpoint | undefined;
  let index: number | null = null;
  const getCheckpointFields = () =>
    verifiedCheckpoint && {
      signer: describeSigner(verifiedCheckpoint.signer),
      checkpoint: verifiedCheckpoint.checkpoint,
    };
  try {
    const proof = parseProof(text);
    verifiedCheckpoint = verifyCheckpoint(proof.checkpoint, trustedKeys, nodeCrypto);
    index = proof.index;
    const body = parseBody(verifyInclusionProof(proof, verifiedCheckpoint, nodeCrypto).body);
    if (body.kind === 'scan-open') requireKnownRules(body.rules);
    const rederived = body.kind === 'verdict' && verifyVerdict(body, !isDemoKey(verifiedCheckpoint.signer));
    const rederiveWith = body.kind === 'verdict' && !rederived ? [describeRulesRelease(body.rules)] : [];
    return {
      ...UNVERIFIED,
      ...getCheckpointFields(),
      verified: true,
      leaf: { index, body },
      rederived,
      rederiveWith,
      failures: [],
    };
  } catch (error) {
    return { ...UNVERIFIED, ...getCheckpointFields(), failures: [createFailure(error, index)] };
  }
}

export async function verifyProofFile(path: string, trustedKeys: readonly VerifierKey[]): Promise<LeafVerification> {
  return verifyProof(await readSmallFile(path, 'a proof', 2 * MAX_LEAF_BYTES), trustedKeys);
}

/** Verifies the leaf at `index` of the case in `directory`. Throws only if the case or the leaf does not exist. */
export async function verifyCaseLeaf(
  directory: string,
  index: number,
  trustedKeys: readonly VerifierKey[],
): Promise<LeafVerification> {
  try {
    return verifyProof(await proveLeaf(directory, index), trustedKeys);
  } catch (error) {
    const failure = createFailure(error, null);
    if (failure.code === 'not-a-case' || failure.code === 'no-such-leaf') throw error;
    return { ...UNVERIFIED, failures: [failure] };
  }
}
