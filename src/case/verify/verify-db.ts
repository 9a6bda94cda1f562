// Implements `verify-db`: verifies a case, and then its consistency, its time stamps and its evidence.

import { tuneV8ForRules } from '../../core/v8-tuning.ts';
import type { Failure } from '../../ledger/failure.ts';
import { streamLedger } from '../../ledger/files.ts';
import { HashList, nodeCrypto } from '../../ledger/node-crypto.ts';
import { readCertificates } from '../../ledger/time-stamp/certification-path.ts';
import type { VerifierKey } from '../../ledger/verifier-key.ts';
import type { LedgerStream } from '../../ledger/verify-log.ts';
import { findLedger } from '../case-directory.ts';
import type { ExamineOptions } from '../scan/examine.ts';
import type { LogEntry, StampBody } from '../schema/bodies.ts';
import type { VolumeComparison } from './compare-evidence.ts';
import { SignedClaims } from './signed-claims.ts';
import { type Verification, type VerificationCallbacks, verifyCase } from './verify-case.ts';
import { type ConsistencyResult, readEarlierTreeHead, verifyAppendOnly } from './verify-consistency.ts';
import { type VerifiedTimeStamp, verifyTimeStamps } from './verify-time-stamps.ts';

export interface VerifyOptions extends VerificationCallbacks {
  /** The path of an earlier checkpoint, or `SIZE:ROOT`. The log must be an extension of that tree head. */
  readonly since?: string;
  /** The paths of evidence to rescan. `reading` has the options for opening it. */
  readonly evidence?: readonly string[];
  readonly reading?: Omit<ExamineOptions, 'privateKey'>;
  /** Certificate files of time-stamp authorities or their roots. One of them must have stamped the case. */
  readonly tsaCerts?: readonly string[];
}

export interface DbVerification extends Verification {
  /** Null unless consistency with an earlier checkpoint was proved. */
  readonly since: ConsistencyResult | null;
  /** Null unless the case was compared with evidence. */
  readonly evidence: readonly VolumeComparison[] | null;
  readonly stamps: readonly VerifiedTimeStamp[];
}

export interface CheckedDb {
  readonly verification: DbVerification;
  /** Empty unless the case verified or failed only in `excludedLeaves`. Also empty if `onLeaf` is given. */
  readonly leaves: readonly LogEntry[];
}

/** Verifies the case in `directory`: the signer, every signature, the root hash and every verdict. */
export async function verifyDb(
  directory: string,
  trustedKeys: readonly VerifierKey[],
  options: VerifyOptions = {},
): Promise<CheckedDb> {
  return verifyLedger(await streamLedger(findLedger(directory)), trustedKeys, options);
}

export async function verifyLedger(
  ledger: LedgerStream,
  trustedKeys: readonly VerifierKey[],
  options: VerifyOptions = {},
): Promise<CheckedDb> {
  const { since, evidence = [], tsaCerts = [], reading, onProgress } = options;
  const earlier = since === undefined ? undefined : await readEarlierTreeHead(since, trustedKeys);
  const authorities = (await Promise.all(tsaCerts.map(readCertificates))).flat();
  const leaves: LogEntry[] = [];
  const stampLeaves: LogEntry<StampBody>[] = [];
  const leafHashes = new HashList();
  const claims = new SignedClaims();
  function onLeaf(leaf: LogEntry, hash: Uint8Array): void {
    if (options.onLeaf) options.onLeaf(leaf, hash);
    else leaves.push(leaf);
    leafHashes.push(hash);
    if (leaf.body.kind === 'stamp') stampLeaves.push({ index: leaf.index, body: leaf.body });
    if (evidence.length > 0) claims.addLeaf(leaf);
  }
  tuneV8ForRules();
  const { verification } = await verifyCase(ledger, trustedKeys, nodeCrypto, { onProgress, onLeaf });
  const { verified, checkpoint, signer } = verification;
  if (!verified || !checkpoint) {
    return {
      verification: { ...verification, since: null, evidence: null, stamps: [] },
      leaves: verification.excludedLeaves.length > 0 ? leaves : [],
    };
  }

  const consistency =
    earlier && (isFailure(earlier) ? earlier : await verifyAppendOnly(earlier, checkpoint, [...leafHashes]));
  const stampResult = await verifyTimeStamps(
    stampLeaves,
    { origin: checkpoint.origin, keys: trustedKeys, leafHashes },
    authorities,
  );
  // Imported lazily, so that the parsers load only if there is evidence.
  const evidenceModule = evidence.length > 0 ? await import('./read-evidence.ts') : undefined;
  const comparison = await evidenceModule?.compareWithEvidence(claims.scans, evidence, {
    ...reading,
    privateKey: !signer?.demo,
  });
  const failures = [
    ...(isFailure(consistency) ? [consistency] : []),
    ...stampResult.failures,
    ...(comparison?.failures ?? []),
  ];
  return {
    verification: {
      ...verification,
      verified: failures.length === 0,
      failures,
      since: consistency && !isFailure(consistency) ? consistency : null,
      evidence: comparison?.volumes ?? null,
      stamps: stampResult.stamps,
    },
    leaves: failures.length === 0 ? leaves : [],
  };
}

function isFailure(value: object | undefined): value is Failure {
  return value !== undefined && 'code' in value;
}
