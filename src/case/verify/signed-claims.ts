// Reduces the leaves of each scan to the values and digests that are compared with the evidence.

import { createHash } from 'node:crypto';
import type { Verdict } from '../../engine/rules/judgement.ts';
import { RULES_VERSION } from '../../engine/rules/version.ts';
import { canonicalizeJson } from '../../ledger/canonical-json.ts';
import type { LogEntry, ScanClose, ScanOpen, VerdictBody } from '../schema/bodies.ts';
import { type Assertions, extractAssertions } from './evidence-lookup.ts';

/** The part of a verdict leaf that is compared with the evidence. */
export interface Claim {
  readonly leaf: number;
  readonly volume: string;
  readonly record: number;
  readonly sequence: number;
  readonly path: string;
  readonly asked: boolean;
  readonly verdict: Verdict;
  readonly digest: string;
  readonly fileDigest: string;
  /** The digest of the facts that come only from the $MFT and the journals. */
  readonly journalDigest: string;
  /** Set only for older rules, whose digests a rescan cannot reproduce. */
  readonly assertions?: Assertions;
}

export interface ScanClaims {
  readonly open: LogEntry<ScanOpen>;
  readonly verdicts: Claim[];
  close?: LogEntry<ScanClose>;
}

/** Collects the claims of each scan, without retaining the facts. */
export class SignedClaims {
  readonly scans: ScanClaims[] = [];
  readonly #latestScansById = new Map<string, ScanClaims>();

  addLeaf({ index, body }: LogEntry): void {
    if (body.kind === 'scan-open') {
      const scanClaims = { open: { index, body }, verdicts: [] };
      this.scans.push(scanClaims);
      this.#latestScansById.set(body.scan, scanClaims);
    }
    if (body.kind !== 'verdict' && body.kind !== 'scan-close') return;
    const scan = this.#latestScansById.get(body.scan);
    if (!scan) return;
    if (body.kind === 'scan-close') scan.close = { index, body };
    else scan.verdicts.push(createClaim(index, body));
  }
}

/** Includes `sequence`, because a reused record can have a finding for each file that occupied it. */
export function getFileKey({ record, sequence }: Pick<Claim, 'record' | 'sequence'>): string {
  return `${record} ${sequence}`;
}

/** Omits `scan`, `evidence`, `volume` and `asked`, which vary with the container or the command. */
export function getVerdictDigest(body: VerdictBody): string {
  return hashJson({ ...body, scan: '', evidence: '', volume: '', asked: false });
}

/** Covers the $MFT fields that no rules version changes. The text of `damage` varies by release, so it is omitted. */
export function getFileDigest({ file }: VerdictBody): string {
  const { record, sequence, path, deleted, directory, offset, si, fn, damage } = file;
  return hashJson([record, sequence, path, deleted, directory, offset, si, fn, damage !== null]);
}

export function getJournalDigest({ facts }: VerdictBody): string {
  return hashJson([facts?.arrival ?? null, facts?.journal ?? null, facts?.log ?? null]);
}

function hashJson(value: object): string {
  return createHash('sha256').update(canonicalizeJson(value)).digest('base64');
}

function createClaim(leaf: number, body: VerdictBody): Claim {
  const { volume, asked, file, judgement } = body;
  return {
    leaf,
    volume,
    record: file.record,
    sequence: file.sequence,
    path: file.path,
    asked,
    verdict: judgement.verdict,
    digest: getVerdictDigest(body),
    fileDigest: getFileDigest(body),
    journalDigest: getJournalDigest(body),
    assertions: body.rules === RULES_VERSION ? undefined : extractAssertions(body),
  };
}
