// Summaries are wrapped but not colored: with a machine-readable `--format` they go to standard error, where control
// characters are escaped.

import { listInputGaps } from '../../case/inventory.ts';
import type { Coverage, Period, ScanClose, ScanOpen } from '../../case/schema/bodies.ts';
import { wrapLine } from '../../core/terminal.ts';
import { escapeUnsafeCharacters, formatCount, formatNumber } from '../../core/text.ts';
import { VERDICTS } from '../../engine/rules/judgement.ts';
import { formatArtifactCounts, getCleanReasonLabel, getSourceLabel } from '../terms.ts';

/** The column at which the text of a labeled line starts. */
export const TEXT_COLUMN = 13;
/** More lines than this after the verdict counts could scroll the counts off a terminal of 24 rows. */
const MAX_TRAILING_LINE_COUNT = 8;

/** Yields each volume's coverage and the reasons for clean verdicts, then the verdict counts and the unread inputs. */
export function* formatScanSummary(open: ScanOpen, close: ScanClose): Generator<string> {
  yield 'SOURCES';
  for (const coverage of open.volumes) {
    if (open.volumes.length + open.refused.length > 1) yield* wrapLabeledLine('volume', coverage.volume);
    yield* formatCoverage(coverage);
  }
  const reasonCounts = Object.entries(close.explained)
    .filter(([reason]) => reason !== 'consistent')
    .sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1));
  if (reasonCounts.length > 0) yield* ['', 'EXPLAINED AS CLEAN'];
  for (const [reason, fileCount] of reasonCounts) {
    yield* wrapLine(`${formatNumber(fileCount).padStart(TEXT_COLUMN - 1)} ${getCleanReasonLabel(reason)}`, TEXT_COLUMN);
  }
  yield* formatTotals(
    `${escapeUnsafeCharacters(open.evidence)}: ${formatVerdictCounts(close.counts)}`,
    open.refused.flatMap(({ name, cause }) => wrapLabeledLine('NOT READ', `${name}: ${cause}`)),
    listInputGaps(open).length,
  );
}

/**
 * Yields the end of a summary, so that `totals` and the INCOMPLETE line are always on the last screen.
 * @param trailingLines The lines that follow `totals`. If there are many, `totals` is repeated after them.
 * @param gapCount The number of inputs that were not read in full.
 */
export function* formatTotals(totals: string, trailingLines: readonly string[], gapCount: number): Generator<string> {
  const totalLines = ['', ...wrapLine(totals, 2)];
  yield* totalLines;
  yield* trailingLines;
  if (trailingLines.length > MAX_TRAILING_LINE_COUNT) yield* totalLines;
  if (gapCount === 0) return;
  const inputs = formatCount(gapCount, 'input was', 'inputs were');
  yield* wrapLabeledLine('INCOMPLETE', `${inputs} not read in full, so findings may be missing.`);
}

export function formatVerdictCounts(counts: ScanClose['counts']): string {
  return VERDICTS.map((verdict) => `${formatNumber(counts[verdict])} ${verdict}`).join(', ');
}

export function* formatCoverage(coverage: Coverage): Generator<string> {
  const { records, journal, log, snapshots, witnesses: artifactFiles = [], notes } = coverage;
  yield* wrapLabeledLine('$MFT', formatCount(records, 'record'));
  if (journal) yield* wrapLabeledLine('$J', formatJournalPeriod(journal));
  if (log) yield* wrapLabeledLine('$LogFile', formatJournalPeriod(log));
  for (const { name, taken } of snapshots) yield* wrapLabeledLine('snapshot', `${name}, taken ${taken}`);
  yield* formatArtifactCoverage(artifactFiles);
  for (const { kind, text } of notes) yield* wrapLabeledLine(kind, text);
  yield* wrapLabeledLine(
    'note',
    journal || log
      ? 'Outside these periods, clean is weak evidence.'
      : `With no journal, ${artifactFiles.length > 0 ? '' : 'nothing can be confirmed and '}clean is weak evidence.`,
  );
}

/** Yields one line for each artifact type in `artifactFiles`. */
function* formatArtifactCoverage(artifactFiles: Required<Coverage>['witnesses']): Generator<string> {
  for (const [source, files] of Map.groupBy(artifactFiles, (file) => file.source)) {
    const times = files.flatMap(({ from, to }) => [from ?? [], to ?? []].flat()).sort();
    const period = times.length > 0 ? `, ${times[0]} to ${times.at(-1)}` : '';
    yield* wrapLabeledLine('artifact', `${getSourceLabel(source)}: ${formatArtifactCounts(files)}${period}`);
  }
}

function formatJournalPeriod({ records, from, to }: Period): string {
  return `${formatCount(records, 'record')}, ${from === null ? 'none of which can be dated' : `${from} to ${to}`}`;
}

export function formatLabeledLine(label: string, text: string): string {
  return `  ${label}`.padEnd(TEXT_COLUMN) + text;
}

/** Escapes unsafe characters in `text`, and wraps it to the terminal's width beside `label`. */
export function wrapLabeledLine(label: string, text: string): string[] {
  return wrapLine(formatLabeledLine(label, escapeUnsafeCharacters(text)), TEXT_COLUMN);
}
