import { UnstompError } from '../core/errors.ts';
import { RELEASE } from '../core/release.ts';
import { parseSignedNote } from '../ledger/checkpoint.ts';
import { readCheckpoint } from '../ledger/files.ts';
import type { Case } from './case.ts';
import { findLedger } from './case-directory.ts';

export interface SignedStamp {
  readonly leaf: number;
  /** The tree size of the stamped checkpoint. */
  readonly size: number;
  /** The token's time and signer are unauthenticated until `verifyDb` checks the authority's certificate. */
  readonly time: string;
  readonly authority: string | null;
}

/** Returns an RFC 3161 request that contains the checkpoint's hash and tree size. No key is needed. */
export async function requestStamp(caseDirectory: string): Promise<Uint8Array> {
  const note = await readCheckpoint(findLedger(caseDirectory));
  const { checkpoint, originalNote: signedNote } = parseSignedNote(note);
  if (checkpoint.size === 0) throw new UnstompError('log-empty', `${caseDirectory} has no leaves to stamp`);
  return (await import('../ledger/time-stamp/token.ts')).createTimeStampRequest(signedNote, checkpoint.size);
}

/** Signs the authority's reply into the case, which may have grown since the request. */
export async function addStamp(signingCase: Case, reply: Uint8Array): Promise<SignedStamp> {
  const { verifyToken, matchesCheckpoint, getRequestedTreeSize, extractToken } = await import(
    '../ledger/time-stamp/token.ts'
  );
  const token = extractToken(reply);
  const leafCount = signingCase.checkpoint?.size ?? 0;
  for (const size of [leafCount, getRequestedTreeSize(token)].filter(
    (candidate) => candidate > 0 && candidate <= leafCount,
  )) {
    const checkpoint = await signingCase.signCheckpointAt(size);
    if (!(await matchesCheckpoint(token, checkpoint))) continue;
    const { time, authority } = await verifyToken(token, checkpoint, []);
    const body = { kind: 'stamp', checkpoint, token: Buffer.from(token).toString('base64'), release: RELEASE } as const;
    return { leaf: (await signingCase.append(body)).index, size, time, authority };
  }
  throw new UnstompError('stamp-mismatch', 'its token is not for a checkpoint of this case');
}
