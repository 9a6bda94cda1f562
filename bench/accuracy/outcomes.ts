// Scores a trial against its allowed verdicts, and prints tables of the results.

import {
  FAMILIES,
  type Family,
  getAllowedVerdicts,
  isAttack,
  type Sources,
  STYLES,
  type Trial,
  VERDICT_ORDER,
  type VerdictLevel,
} from '../../synthetic-case/index.ts';
import { SECOND, toIso } from '../../synthetic-case/time.ts';
import { groupFindings, type VolumeFindings } from './scan.ts';

type Fault = 'missed' | 'too-low' | 'too-high' | 'split';

/** The result of one trial under one set of sources. */
export interface Outcome {
  readonly trial: Trial;
  readonly sources: Sources;
  /** The lowest verdict among an attack's files, or the highest among a benign activity's. */
  readonly verdict: VerdictLevel;
  readonly reason: string;
  readonly record: number;
  /** 1 plus the number of the volume's own groups ranked above the trial. Infinity if all its files are clean. */
  readonly rank: number;
  /** The number of the volume's own files in the trial's first group. */
  readonly unrelatedFileCount: number;
  /** True for an attack that `sources` must detect. */
  readonly isRequired: boolean;
  readonly fault?: Fault;
}

/** `modifiedRecords` holds the records of all trials on the volume, whose groups do not affect each other's rank. */
export function evaluateTrial(
  trial: Trial,
  sources: Sources,
  volumeFindings: VolumeFindings,
  modifiedRecords: ReadonlySet<number>,
): Outcome {
  const isAttackPlan = isAttack(trial.plan.family);
  // A deleted file is listed under the incremented sequence number. In A10 that belongs to the record's next file, so
  // match the sequence too.
  const isReused = trial.plan.family === 'A10';
  const files = trial.files.map(({ record, sequence }) => {
    const finding = volumeFindings.findings.find(
      (candidate) => candidate.record === record && (!isReused || candidate.sequence === sequence),
    );
    return { record, finding, level: Math.max(0, VERDICT_ORDER.indexOf(finding?.verdict as VerdictLevel)) };
  });
  const { record, finding, level } = files.toSorted((a, b) =>
    isAttackPlan ? a.level - b.level : b.level - a.level,
  )[0];
  const groups = groupFindings(volumeFindings.findings);
  const trialGroups = groups.filter((group) => files.some(({ finding }) => finding && group.includes(finding)));
  const countRealFiles = (group: (typeof groups)[number] = []) =>
    group.filter(({ record }) => !modifiedRecords.has(record)).length;
  const higherGroups = groups.slice(0, groups.indexOf(trialGroups[0])).filter((group) => countRealFiles(group) > 0);
  const { lowest, highest } = getAllowedVerdicts(trial.plan, sources);
  const isRequired = lowest !== 'clean';
  let fault: Fault | undefined;
  if (level < VERDICT_ORDER.indexOf(lowest)) fault = level === 0 ? 'missed' : 'too-low';
  else if (files.some((file) => file.level > VERDICT_ORDER.indexOf(highest))) fault = 'too-high';
  else if (isRequired && trialGroups.length > 1) fault = 'split';
  return {
    trial,
    sources,
    verdict: VERDICT_ORDER[level],
    reason: finding?.reason ?? volumeFindings.getCleanReason(record),
    record,
    rank: trialGroups.length > 0 ? higherGroups.length + 1 : Number.POSITIVE_INFINITY,
    unrelatedFileCount: countRealFiles(trialGroups[0]),
    isRequired,
    fault,
  };
}

export function formatSources({ journal, log }: Sources): string {
  return ['$MFT', ...(journal ? ['$J'] : []), ...(log ? ['$LogFile'] : [])].join('+');
}

/** Formats an outcome as one tab-separated line. */
export function formatOutcome({
  trial,
  sources,
  verdict,
  reason,
  record,
  rank,
  unrelatedFileCount,
  fault,
}: Outcome): string {
  const { plan, variations, files } = trial;
  const { lowest, highest } = getAllowedVerdicts(plan, sources);
  const trialFile = files.find((file) => file.record === record);
  const calls = plan.calls === 'each' && isAttack(plan.family) ? ['one call per field'] : [];
  const at = trialFile?.calls.at(-1)?.at;
  return [
    fault ?? (isAttack(plan.family) ? 'low-rank' : 'lead'),
    plan.family,
    formatSources(sources),
    `${verdict} (${reason}), allowed ${lowest} to ${highest}`,
    Number.isFinite(rank)
      ? `rank ${rank}${unrelatedFileCount > 0 ? ` among ${unrelatedFileCount} real files` : ''}`
      : 'no rank',
    [plan.style, ...calls, ...variations].join(', '),
    `${files.length} files, delay ${(Number(plan.delay) / Number(SECOND)).toFixed(3)} s`,
    `record ${record} ${trialFile?.path}${at ? ` at ${toIso(at)}` : ''}`,
  ].join('\t');
}

/** The number of groups that a responder is assumed to review. */
export const MAX_REVIEWED_GROUP_COUNT = 20;

export function printTable(title: string, rows: readonly (readonly string[])[]): void {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const formatRow = (row: readonly string[]) =>
    row.map((cell, column) => (column === 0 ? cell.padEnd(widths[0]) : cell.padStart(widths[column]))).join('  ');
  console.log(`\n${title}\n${rows.map((row) => `  ${formatRow(row)}`.trimEnd()).join('\n')}`);
}

export const isFound = ({ verdict }: Outcome) => verdict !== 'clean';
export const isReviewed = ({ rank }: Outcome) => rank <= MAX_REVIEWED_GROUP_COUNT;

export function formatFraction<T>(items: readonly T[], predicate: (item: T) => boolean): string {
  return items.length > 0 ? `${items.filter(predicate).length}/${items.length}` : '-';
}

/** Returns a row for each family in `outcomes`, and a total row. */
function buildFamilyRows(
  outcomes: readonly Outcome[],
  buildCells: (subset: readonly Outcome[]) => string[],
): string[][] {
  const rows = (Object.keys(FAMILIES) as Family[]).flatMap((family) => {
    const subset = outcomes.filter(({ trial }) => trial.plan.family === family);
    return subset.length > 0 ? [[`${family} ${FAMILIES[family].title}`, ...buildCells(subset)]] : [];
  });
  return [...rows, ['all', ...buildCells(outcomes)]];
}

function groupBySources(outcomes: readonly Outcome[]): [string, Outcome[]][] {
  return [...Map.groupBy(outcomes, ({ sources }) => formatSources(sources))];
}

/**
 * Prints a table per set of sources, for the required attacks only. An attack is found if none of its files is clean.
 */
export function printAttackTables(title: string, outcomes: readonly Outcome[], withRank = true): void {
  for (const [name, sourceOutcomes] of groupBySources(outcomes.filter(({ isRequired }) => isRequired))) {
    const rows = buildFamilyRows(sourceOutcomes, (subset) => {
      const byStyle = STYLES.map((style) => subset.filter(({ trial }) => trial.plan.style === style));
      const median = subset.map(({ rank }) => rank).sort((a, b) => (a < b ? -1 : 1))[subset.length >> 1];
      const ranks = [
        ...[subset, ...byStyle].map((part) => formatFraction(part, isReviewed)),
        Number.isFinite(median) ? `${median}` : '-',
      ];
      const correctFraction = formatFraction(subset, ({ fault }) => !fault);
      return [
        ...[subset, ...byStyle].map((part) => formatFraction(part, isFound)),
        correctFraction,
        ...(withRank ? ranks : []),
      ];
    });
    const ranks = withRank ? [`in first ${MAX_REVIEWED_GROUP_COUNT}`, ...STYLES, 'median rank'] : [];
    printTable(`${title}, ${name}`, [['', 'found', ...STYLES, 'correct verdict', ...ranks], ...rows]);
  }
}

/** Prints a table per set of sources. Each trial counts under the highest verdict among its files. */
export function printBenignTables(title: string, outcomes: readonly Outcome[]): void {
  for (const [name, sourceOutcomes] of groupBySources(outcomes)) {
    const rows = buildFamilyRows(sourceOutcomes, (subset) => [
      ...VERDICT_ORDER.map((level) => `${subset.filter(({ verdict }) => verdict === level).length}`),
      formatFraction(subset, ({ fault }) => !fault),
    ]);
    printTable(`${title}, ${name}`, [['', ...VERDICT_ORDER, 'correct verdict'], ...rows]);
  }
}
