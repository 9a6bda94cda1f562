import { statSync } from 'node:fs';
import { proveLeaf } from '../case/verify/prove-leaf.ts';
import { verifyDb } from '../case/verify/verify-db.ts';
import { verifyProofFile } from '../case/verify/verify-leaf.ts';
import { verifyReport } from '../case/verify/verify-report.ts';
import { UnstompError } from '../core/errors.ts';
import { clearProgress, printLines, showProgress, writeOutput } from '../core/output.ts';
import { stringifySafely } from '../core/text.ts';
import { SOURCE_NOT_GIVEN } from '../ledger/failure.ts';
import { loadTrustedKeys } from '../ledger/key-files.ts';
import { formatLeafVerification, formatReportVerification, formatVerification } from '../report/text/verification.ts';
import { ExitStatus } from './exit-status.ts';
import type { EvidenceArguments } from './options.ts';
import { getOpenOptions } from './options.ts';

interface VerifyDbArguments extends EvidenceArguments {
  readonly case: string;
  readonly key?: readonly string[];
  readonly since?: string;
  readonly evidence?: readonly string[];
  readonly tsaCert?: readonly string[];
  readonly format: 'text' | 'json';
}

export async function runVerifyDb(args: VerifyDbArguments): Promise<ExitStatus> {
  const { since, evidence, usn, logfile, boot } = args;
  if ((usn || logfile || boot) && evidence?.length !== 1) {
    throw new UnstompError('usage', '--usn, --logfile and --boot go with one loose $MFT, given with --evidence');
  }
  const trusted = await loadTrustedKeys(args.key);
  const options = {
    since,
    tsaCerts: args.tsaCert,
    evidence,
    reading: { ...getOpenOptions(args), onProgress: showProgress },
    onProgress: (done: number, total: number) => showProgress('the ledger', done, total),
    onLeaf() {},
  };
  const result = statSync(args.case, { throwIfNoEntry: false })?.isFile()
    ? await verifyReport(args.case, trusted, options)
    : (await verifyDb(args.case, trusted, options)).verification;
  clearProgress();
  if (args.format === 'json') await printLines([stringifySafely(result)]);
  else await printLines('cases' in result ? formatReportVerification(result) : formatVerification(result));
  if (result.verified) return ExitStatus.Clear;
  const failures = 'cases' in result ? result.cases.flatMap(({ failures }) => failures) : result.failures;
  return failures.every(({ code }) => code === SOURCE_NOT_GIVEN) ? ExitStatus.Failed : ExitStatus.Found;
}

interface VerifyLeafArguments {
  readonly proof: string;
  readonly key?: readonly string[];
  readonly format: 'text' | 'json';
}

export async function runVerifyLeaf({ proof, key, format }: VerifyLeafArguments): Promise<ExitStatus> {
  const result = await verifyProofFile(proof, await loadTrustedKeys(key));
  await printLines(format === 'json' ? [stringifySafely(result)] : formatLeafVerification(result));
  return result.verified ? ExitStatus.Clear : ExitStatus.Found;
}

export async function runProve({ case: caseDirectory, leaf }: { case: string; leaf: string }): Promise<ExitStatus> {
  if (!/^\d+$/.test(leaf)) throw new UnstompError('usage', `the leaf must be a number, and ${leaf} is not one`);
  await writeOutput(await proveLeaf(caseDirectory, Number(leaf)));
  return ExitStatus.Clear;
}
