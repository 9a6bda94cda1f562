import { Case } from '../case/case.ts';
import { getOrSignVerdict } from '../case/query/detect-record.ts';
import { AmbiguousFileError, locateVolume, type Target } from '../case/query/locate.ts';
import { type Explanation, explainRecordHistory } from '../case/query/record-history.ts';
import { createRow } from '../case/query/row.ts';
import { type Examination, examineEvidence } from '../case/scan/examine.ts';
import { scanImage } from '../case/scan/scan-image.ts';
import { prefixErrorWithPath, UnstompError } from '../core/errors.ts';
import { clearProgress, printDiagnostic, printLines, showProgress } from '../core/output.ts';
import { formatCount, stringifySafely } from '../core/text.ts';
import { loadSigner } from '../ledger/key-files.ts';
import { isDemoKey } from '../ledger/verifier-key.ts';
import { formatExplanation, formatResidentContent } from '../report/text/explanation.ts';
import { formatCoverage } from '../report/text/scan-summary.ts';
import { printCheckpoint, printKeyCreated } from './case-access.ts';
import { ExitStatus, getScanExitStatus } from './exit-status.ts';
import { type EvidenceArguments, getOpenOptions } from './options.ts';

interface ExplainArguments extends EvidenceArguments {
  readonly evidence: string;
  readonly record: string;
  readonly volume?: string;
  readonly case?: string;
  readonly key?: string;
  readonly format: 'text' | 'json';
  readonly content?: boolean;
}

export async function runExplain(args: ExplainArguments): Promise<ExitStatus> {
  const { record, volume } = args;
  const { examination, signing } = await readEvidence(args).finally(clearProgress);
  const target = { record: /^\d+$/.test(record) ? Number(record) : record, volume };
  const explanations = explainOrListCandidates(examination, target);
  const [{ body }] = explanations;
  const leaf = signing && (await getOrSignVerdict(signing.case, signing.scan, { record: body.file.record, volume }));
  const [coverage] = examination.open.volumes.filter((candidate) => candidate.volume === body.volume);
  const content = args.content
    ? formatResidentContent(locateVolume(examination, volume).volume.residentContent?.(body.file.record))
    : undefined;

  if (args.format === 'json') {
    const [current, ...earlierOwners] = explanations.map(({ body, detail, journal }, index) => ({
      ...createRow({ index: 0, body }),
      leaf: (index === 0 && leaf?.index) || null,
      ...{ file: body.file, facts: body.facts, judgement: body.judgement, names: detail?.names ?? [], journal },
    }));
    await printLines([stringifySafely({ ...current, earlierOwners, coverage, content })]);
  } else {
    await printLines([
      ...explanations.flatMap((explanation, index) => [
        ...(index > 0 ? ['', 'AN EARLIER FILE IN THIS RECORD'] : []),
        ...formatExplanation(explanation),
      ]),
      ...(content ? ['', 'CONTENT', ...content.map((line) => `  | ${line}`)] : []),
      ...['', 'SOURCES', ...formatCoverage(coverage)],
    ]);
  }
  if (signing && leaf) {
    printDiagnostic(`Its verdict is leaf ${leaf.index}.`);
    printCheckpoint(signing.case);
  }
  if (explanations.some(({ body }) => body.judgement.verdict !== 'clean')) return ExitStatus.Found;
  // A clean verdict does not exit 0 if part of the file's volume could not be read.
  return getScanExitStatus({ ...examination.open, volumes: [coverage], refused: [] }, 0);
}

/** Examines the evidence. With `--case`, it also signs the scan. */
async function readEvidence(args: ExplainArguments) {
  const { evidence, key } = args;
  const options = { ...getOpenOptions(args), keepResident: args.content, onProgress: showProgress };
  if (args.case) {
    const signingCase = await Case.open(args.case, { key, evidence: [evidence], onKeyCreated: printKeyCreated });
    const scan = await scanImage(signingCase, evidence, options).catch(prefixErrorWithPath(evidence));
    return { examination: scan.examination, signing: { case: signingCase, scan } };
  }
  const canConfirm = key === undefined || !isDemoKey((await loadSigner(key)).key);
  const examination = await examineEvidence(evidence, { ...options, privateKey: canConfirm }).catch(
    prefixErrorWithPath(evidence),
  );
  return { examination };
}

/** If `target` matches several files, prints them and throws. */
function explainOrListCandidates(examination: Examination, target: Target): Explanation[] {
  try {
    return explainRecordHistory(examination, target);
  } catch (error) {
    if (!(error instanceof AmbiguousFileError)) throw error;
    const { total, candidates } = error;
    for (const { record, path, deleted, isFinding } of candidates) {
      printDiagnostic(
        `${`${record}`.padStart(9)}  ${path}${deleted ? ' [deleted]' : ''}${isFinding ? '  (a finding)' : ''}`,
      );
    }
    const listed = total > candidates.length ? `, of which ${candidates.length} are listed` : '';
    throw new UnstompError(
      error.code,
      `${target.record} fits ${formatCount(total, 'file')}${listed}; choose one by its record number`,
      { cause: error },
    );
  }
}
