import { listEpisodes } from '../case/query/episodes.ts';
import { examineEvidence } from '../case/scan/examine.ts';
import { prefixErrorWithPath } from '../core/errors.ts';
import { clearProgress, printDiagnostic, printLines, showProgress } from '../core/output.ts';
import { escapeUnsafeCharacters, stringifySafely } from '../core/text.ts';
import { formatEpisodesTable } from '../report/text/episodes-table.ts';
import { formatCoverage, formatLabeledLine } from '../report/text/scan-summary.ts';
import { ExitStatus, getScanExitStatus } from './exit-status.ts';
import type { EvidenceArguments } from './options.ts';
import { getOpenOptions } from './options.ts';

interface EpisodesArguments extends EvidenceArguments {
  readonly evidence: string;
  readonly format: 'table' | 'jsonl';
  readonly volume?: string;
}

/** Signs nothing. */
export async function runEpisodes(args: EpisodesArguments): Promise<ExitStatus> {
  const { evidence, format, volume } = args;
  const options = { ...getOpenOptions(args), privateKey: true, onProgress: showProgress };
  const examination = await examineEvidence(evidence, options).catch(prefixErrorWithPath(evidence));
  clearProgress();
  const { open, volumes } = examination;
  const episodes = listEpisodes(examination, volume);
  const damagedRecordCount = volumes.reduce((sum, { volume }) => sum + volume.mft.damage.size, 0);
  const sources = [
    ...open.volumes.flatMap((volumeCoverage) => [
      ...(volumes.length > 1 ? [formatLabeledLine('volume', escapeUnsafeCharacters(volumeCoverage.volume))] : []),
      ...formatCoverage(volumeCoverage),
    ]),
    ...(damagedRecordCount > 0 ? [formatLabeledLine('NOT READ', `${damagedRecordCount} damaged $MFT records`)] : []),
    ...open.refused.map(({ name, cause }) =>
      formatLabeledLine('NOT READ', escapeUnsafeCharacters(`${name}: ${cause}`)),
    ),
  ];
  if (format === 'table') await printLines([...formatEpisodesTable(episodes, volumes.length > 1), ...sources]);
  else {
    await printLines(Array.from(episodes, stringifySafely));
    sources.forEach(printDiagnostic);
  }
  const exitStatus = getScanExitStatus(open, 0);
  const hasFindings = volumes.some(({ findings, overwrittenFiles }) => findings.length + overwrittenFiles.length > 0);
  return exitStatus === ExitStatus.Clear && hasFindings ? ExitStatus.Found : exitStatus;
}
