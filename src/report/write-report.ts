import { createReadStream, statSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { findLedger } from '../case/case-directory.ts';
import type { Verification } from '../case/verify/verify-case.ts';
import { verifyLedger } from '../case/verify/verify-db.ts';
import { UnstompError } from '../core/errors.ts';
import { replaceFile } from '../core/files.ts';
import { resolveRealPath } from '../core/paths.ts';
import { getFileSize, LEAVES_FILE, readLedger } from '../ledger/files.ts';
import type { VerifierKey } from '../ledger/verifier-key.ts';
import type { LedgerText } from '../ledger/verify-log.ts';
import { REPORT_PREFIX, renderHtmlReport } from './html-report.ts';
import { getReservedPathReason } from './output-path.ts';

/** The page embeds its ledgers in one string, and Node and browsers limit a string to about 500 MB. */
const MAX_LEDGER_BYTES = 400 * 2 ** 20;

export interface ReportResult {
  /** False if a case failed verification, in which case no file is written. */
  readonly written: boolean;
  readonly cases: readonly { readonly directory: string; readonly verification: Verification }[];
}

/**
 * Verifies each of `caseDirectories` against `trustedKeys`, and writes one HTML report for all of them to `outputPath`.
 */
export async function writeReport(
  caseDirectories: readonly string[],
  trustedKeys: readonly VerifierKey[],
  outputPath: string,
): Promise<ReportResult> {
  const sources = [...new Map(caseDirectories.map((directory) => [resolveRealPath(findLedger(directory)), directory]))];
  assertReportSize(sources.reduce((byteCount, [ledger]) => byteCount + getFileSize(join(ledger, LEAVES_FILE)), 0));
  const target = await resolveOutputPath(outputPath);
  const ledgers = [];
  const cases = [];
  for (const [path, directory] of sources) {
    const ledger = await readLedger(path);
    const { verification } = await verifyLedger(ledger, trustedKeys, { onLeaf() {} });
    ledgers.push(ledger);
    cases.push({ directory, verification });
  }
  if (!cases.every(({ verification }) => verification.verified || verification.excludedLeaves.length > 0))
    return { written: false, cases };
  const signers = new Set(cases.flatMap(({ verification }) => verification.signer?.key ?? []));
  await replaceFile(target, await renderHtmlReport(sortUniqueLedgers(ledgers), [...signers].sort()));
  return { written: true, cases };
}

/** Sorts and deduplicates `ledgers` by checkpoint, so that argument order and copied cases do not change the report. */
function sortUniqueLedgers(ledgers: readonly LedgerText[]): LedgerText[] {
  const byCheckpoint = new Map(ledgers.map((ledger) => [ledger.checkpoint, ledger]));
  return [...byCheckpoint].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, ledger]) => ledger);
}

function assertReportSize(byteCount: number): void {
  if (byteCount <= MAX_LEDGER_BYTES) return;
  const sizes = `${byteCount} bytes of leaves, and the limit for one report is ${MAX_LEDGER_BYTES}`;
  throw new UnstompError('too-large', `the cases have ${sizes}; report on fewer cases at a time`);
}

/** Returns the real path of `outputPath`. Throws if it is reserved, or exists and is neither empty nor a report. */
async function resolveOutputPath(outputPath: string): Promise<string> {
  const target = resolveRealPath(outputPath);
  const createError = (reason: string) =>
    new UnstompError('bad-out', `${outputPath} ${reason}; choose another file with --out`);
  const reason = getReservedPathReason(target);
  if (reason) throw createError(reason);
  const stats = statSync(target, { throwIfNoEntry: false });
  if (!stats) return target;
  if (!stats.isFile()) throw createError(stats.isDirectory() ? 'is a directory' : 'is not a file');
  const prefix = await text(createReadStream(target, { end: 2 * REPORT_PREFIX.length }));
  if (stats.size === 0 || prefix.replaceAll('\r', '').startsWith(REPORT_PREFIX)) return target;
  throw createError('already exists and is not a report');
}
