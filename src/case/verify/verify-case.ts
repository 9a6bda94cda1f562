// Verifies a whole case. This module and its imports use no Node API, because the report page also runs them.

import type { Checkpoint } from '../../ledger/checkpoint.ts';
import type { CryptoProvider } from '../../ledger/crypto-provider.ts';
import { createFailure, type Failure } from '../../ledger/failure.ts';
import type { Leaf } from '../../ledger/leaf.ts';
import { formatVerifierKey, isDemoKey, type VerifierKey } from '../../ledger/verifier-key.ts';
import {
  type LedgerStream,
  type LogVerification,
  LogVerifier,
  type VerificationProgressCallback,
} from '../../ledger/verify-log.ts';
import type { LogEntry } from '../schema/bodies.ts';
import { isAnnotation } from '../schema/bodies.ts';
import { parseBody } from '../schema/validation.ts';
import { type ScanOutline, ScanStructureValidator } from './scan-structure.ts';
import { describeRulesRelease, requireKnownRules, verifyVerdict } from './verify-verdict.ts';

const EMPTY_CONTENTS = { rederived: 0, otherRules: 0, rederiveWith: [], unknownKinds: [], scans: [] };

export interface SignerSummary {
  readonly key: string;
  readonly demo: boolean;
}

export interface Verification {
  readonly verified: boolean;
  readonly signer: SignerSummary | null;
  readonly checkpoint: Checkpoint | null;
  /** The number of verdicts that were re-derived. `otherRules` counts those with older rules, which were not. */
  readonly rederived: number;
  readonly otherRules: number;
  /** The releases that can re-derive the verdicts of older rules, such as `Unstomp 0.1.0`. */
  readonly rederiveWith: readonly string[];
  /** The counts of leaves that a later release wrote. Only their signatures were verified. */
  readonly unknownKinds: readonly { readonly kind: string; readonly leaves: number }[];
  readonly scans: readonly Readonly<ScanOutline>[];
  readonly failures: readonly Failure[];
  /**
   * Non-empty if all failures are in these leaves, and no other leaf depends on them: a malformed note or exhibit, or
   * an `asked` verdict whose scan is not in the case. The other leaves are then valid.
   */
  readonly excludedLeaves: readonly number[];
}

export interface CheckedCase {
  readonly verification: Verification;
  /** Empty unless the case verified or failed only in `excludedLeaves`, which are omitted. */
  readonly leaves: readonly LogEntry[];
}

export interface VerificationCallbacks {
  readonly onProgress?: VerificationProgressCallback;
  /** Receives each leaf, and the result's `leaves` stays empty. The leaves are valid only if the case verifies. */
  readonly onLeaf?: (leaf: LogEntry, hash: Uint8Array) => void;
}

/**
 * Verifies the signer, every signature, the root hash, the structure of each scan, and every verdict of `ledger`. Works
 * in short batches, and may verify signatures on other threads.
 */
export async function verifyCase(
  ledger: LedgerStream,
  trustedKeys: readonly VerifierKey[],
  cryptoProvider: CryptoProvider,
  { onProgress, onLeaf }: VerificationCallbacks = {},
): Promise<CheckedCase> {
  const verifier = new CaseVerifier(ledger.checkpoint, trustedKeys, cryptoProvider, onLeaf);
  return verifier.getResult(await verifier.logVerifier.verifyLines(ledger.lines, onProgress));
}

export function describeSigner(key: VerifierKey): SignerSummary {
  return { key: formatVerifierKey(key), demo: isDemoKey(key) };
}

class CaseVerifier {
  readonly logVerifier: LogVerifier;
  readonly #signer: SignerSummary | null;
  readonly #structure = new ScanStructureValidator();
  readonly #leaves: LogEntry[] = [];
  readonly #failures: Failure[] = [];
  readonly #excludedIndexes = new Set<number | null>();
  readonly #verdictCounts = { rederived: 0, otherRules: 0 };
  readonly #olderRulesVersions = new Set<number>();
  readonly #unknownKindCounts = new Map<string, number>();
  readonly #onLeaf: Required<VerificationCallbacks>['onLeaf'];

  constructor(
    note: string,
    trustedKeys: readonly VerifierKey[],
    cryptoProvider: CryptoProvider,
    onLeaf: Required<VerificationCallbacks>['onLeaf'] = (leaf) => this.#leaves.push(leaf),
  ) {
    this.#onLeaf = onLeaf;
    this.logVerifier = new LogVerifier(note, trustedKeys, cryptoProvider, (leaf, hash) => this.#addLeaf(leaf, hash));
    this.#signer = this.logVerifier.verifiedCheckpoint
      ? describeSigner(this.logVerifier.verifiedCheckpoint.signer)
      : null;
  }

  getResult({ checkpoint, failures: logFailures }: LogVerification): CheckedCase {
    if (checkpoint?.size === 0)
      this.#failures.push({ code: 'log-empty', leaf: null, message: 'the log has no leaves' });
    // If the log is corrupt, its bodies are unauthenticated, so neither their contents nor their failures are reported.
    const isIntact = logFailures.length === 0;
    const failures = isIntact ? this.#failures : logFailures;
    const verified = failures.length === 0;
    const contents = isIntact ? this.#summarizeContents() : EMPTY_CONTENTS;
    const isUsable = isIntact && failures.every(({ leaf }) => this.#excludedIndexes.has(leaf));
    const excludedLeaves = isUsable ? ([...this.#excludedIndexes] as number[]) : [];
    return {
      verification: { verified, signer: this.#signer, checkpoint, ...contents, failures, excludedLeaves },
      leaves: isUsable ? this.#leaves : [],
    };
  }

  #addLeaf({ index, body }: Leaf, hash: Uint8Array): void {
    const leaf = this.#captureFailure(index, () => ({ index, body: parseBody(body) }));
    if (!leaf) {
      if (isAnnotation(body)) this.#excludedIndexes.add(index);
      return;
    }
    this.#captureFailure(index, () => this.#verifyBody(leaf));
    this.#captureFailure(index, () => this.#structure.addLeaf(leaf));
    const failure = this.#failures.at(-1);
    const isOrphan = failure?.leaf === index && failure.code === 'scan-not-open';
    if (isOrphan && leaf.body.kind === 'verdict' && leaf.body.asked) this.#excludedIndexes.add(index);
    else this.#onLeaf(leaf, hash);
  }

  #verifyBody({ body }: LogEntry): void {
    if (body.kind === 'scan-open') requireKnownRules(body.rules);
    if (body.kind === 'unknown') {
      this.#unknownKindCounts.set(body.signed.kind, (this.#unknownKindCounts.get(body.signed.kind) ?? 0) + 1);
    }
    if (body.kind !== 'verdict') return;
    const isRederived = verifyVerdict(body, !this.#signer?.demo);
    this.#verdictCounts[isRederived ? 'rederived' : 'otherRules']++;
    if (!isRederived) this.#olderRulesVersions.add(body.rules);
  }

  #summarizeContents() {
    return {
      ...this.#verdictCounts,
      rederiveWith: [...this.#olderRulesVersions].map(describeRulesRelease),
      unknownKinds: [...this.#unknownKindCounts].map(([kind, leaves]) => ({ kind, leaves })),
      scans: this.#structure.scans,
    };
  }

  #captureFailure<T>(index: number, check: () => T): T | undefined {
    try {
      return check();
    } catch (error) {
      this.#failures.push(createFailure(error, index));
      return undefined;
    }
  }
}
