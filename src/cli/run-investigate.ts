import { formatDisclosure, type ModelDriver, resolveEndpoint } from '../agent/drivers/endpoint.ts';
import { loadModel } from '../agent/drivers/load.ts';
import type { Model } from '../agent/drivers/model.ts';
import { formatInvestigation } from '../agent/format-investigation.ts';
import { investigate } from '../agent/investigate.ts';
import { createRow } from '../case/query/row.ts';
import { parseDuration } from '../case/query/time-window.ts';
import { toFindingRef } from '../case/scan/finding-refs.ts';
import { prefixErrorWithPath, UnstompError } from '../core/errors.ts';
import { SECOND } from '../core/filetime.ts';
import { clearProgress, printDiagnostic, printLines, showProgress } from '../core/output.ts';
import { stringifySafely } from '../core/text.ts';
import { formatFindingsTable } from '../report/text/findings-table.ts';
import { formatScanSummary } from '../report/text/scan-summary.ts';
import type { CaseArguments } from './case-access.ts';
import { printCheckpoint, printKeyCreated } from './case-access.ts';
import type { ExitStatus } from './exit-status.ts';
import { getScanExitStatus } from './exit-status.ts';
import type { EvidenceArguments } from './options.ts';
import { getOpenOptions } from './options.ts';

interface InvestigateArguments extends CaseArguments, EvidenceArguments {
  readonly evidence: string;
  readonly format: 'text' | 'jsonl';
  readonly driver: 'policy' | ModelDriver;
  readonly model?: string;
  readonly baseUrl?: string;
  readonly timeout?: string;
}

export async function runInvestigate(args: InvestigateArguments): Promise<ExitStatus> {
  const { evidence, key, examiner, caseNumber, timeout } = args;
  const turnTimeoutMs = timeout === undefined ? undefined : (1000 * parseDuration(timeout)) / SECOND;
  const investigation = await investigate(evidence, args.case, {
    ...getOpenOptions(args),
    model: await selectModel(args),
    turnTimeoutMs,
    key,
    examiner,
    caseNumber,
    onKeyCreated: printKeyCreated,
    onProgress: showProgress,
    onStatus: printDiagnostic,
  }).catch(prefixErrorWithPath(evidence));
  clearProgress();
  const { open, findings, close } = investigation;
  const summaryLines = [...formatScanSummary(open.body, close.body), ...formatInvestigation(investigation)];
  if (args.format === 'text') {
    await printLines(
      formatFindingsTable(findings.map(toFindingRef), ({ volume }) =>
        open.body.volumes.length > 1 ? `${volume}:` : '',
      ),
    );
    await printLines(summaryLines);
  } else {
    await printLines(findings.map((finding) => stringifySafely(createRow(finding))));
    for (const line of summaryLines) printDiagnostic(line);
  }
  printCheckpoint(investigation.signingCase);
  return getScanExitStatus(open.body, findings.length);
}

async function selectModel({ driver, model, baseUrl }: InvestigateArguments): Promise<Model | undefined> {
  if (driver === 'policy') {
    if (model === undefined && baseUrl === undefined) return undefined;
    throw new UnstompError('usage', '--model and --base-url need --driver anthropic or --driver openai');
  }
  const endpoint = resolveEndpoint(driver, { model, baseUrl });
  printDiagnostic(formatDisclosure(endpoint));
  return loadModel(endpoint);
}
