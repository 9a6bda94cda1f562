// Scan inputs for generated cases, and the comparison of findings with their ground truth.

import { join } from 'node:path';
import type { Row } from '../../src/case/query/row.ts';
import {
  buildCase,
  type ExpectedChange,
  type GroundTruth,
  type Recipe,
  type Sources,
  type SyntheticCase,
  writeCollection,
  writeImage,
} from '../../synthetic-case/index.ts';
import { fromIso, SECOND } from '../../synthetic-case/time.ts';
import { isAboveAnomaly, type ScanInput } from './scan.ts';

export interface SourceCombination extends Sources {
  readonly name: string;
  readonly input: ScanInput;
}

/** Writes `syntheticCase` to `directory`, and returns a scan input for each combination of sources. */
export function writeSourceCombinations(syntheticCase: SyntheticCase, directory: string): SourceCombination[] {
  const { mft: path, usn, logfile, boot } = writeCollection(syntheticCase, join(directory, 'collection'));
  const image = writeImage(syntheticCase, join(directory, 'volume.raw'));
  return [
    { name: '$MFT + $J + $LogFile', journal: true, log: true, input: { path: image } },
    { name: '$MFT + $LogFile', journal: false, log: true, input: { path, logfile, boot } },
    { name: '$MFT + $J', journal: true, log: false, input: { path, usn } },
    { name: '$MFT', journal: false, log: false, input: { path } },
  ];
}

const NO_CHANGE_JOURNAL = '$LogFile, no $J ever';

/**
 * Builds `recipe` on a volume with no $J, like most data disks. Its $LogFile then has no USN records to date writes.
 */
export function writeCaseWithoutJournal(recipe: Recipe, directory: string): [SyntheticCase, SourceCombination] {
  const syntheticCase = buildCase({ ...recipe, volume: { ...recipe.volume, firstUsn: null } });
  const { mft: path, logfile } = writeCollection(syntheticCase, join(directory, 'no-journal'));
  return [syntheticCase, { name: NO_CHANGE_JOURNAL, journal: false, log: true, input: { path, logfile } }];
}

type MismatchKind =
  | 'false-confirmed'
  | 'false-provisional'
  | 'false-lead'
  | 'missed'
  | 'overclaimed'
  | 'wrong-field'
  | 'wrong-original'
  | 'wrong-moment'
  | 'wrong-donor';

export interface Mismatch {
  readonly kind: MismatchKind;
  readonly truth: GroundTruth;
  readonly expected: string;
  readonly actual: string;
}

/** $J dates only the first write of a USN session, and one stomp may take several calls. */
const TIME_TOLERANCE = SECOND / 4n;

function isRecorded({ inJournal, inLog }: ExpectedChange, { journal, log }: Sources): boolean {
  return (inJournal && journal) || (inLog && log);
}

/**
 * Whether `truth` is a catalogued stomp that `sources` recorded. Its verdict must be at least `provisional`, or
 * `anomaly` if it has an `anomalyReason`.
 */
export function mustBeFound(truth: GroundTruth, sources: Sources): boolean {
  const usableSources = { ...sources, journal: sources.journal && !truth.needsLogReason };
  return (
    !truth.unprovableReason &&
    !truth.uncataloguedReason &&
    truth.changes.some((change) => isRecorded(change, usableSources))
  );
}

/** Removes the findings on stomped files whose records have since been reused. */
export function excludeEarlierStomps(truths: readonly GroundTruth[], findings: readonly Row[]): Row[] {
  const sequencesByRecord = new Map(
    truths.map(({ record, earlierStompedSequences }) => [record, earlierStompedSequences]),
  );
  return findings.filter(({ record, sequence }) => !sequencesByRecord.get(record)?.includes(sequence));
}

export function findMismatches(truths: readonly GroundTruth[], findings: readonly Row[], sources: Sources): Mismatch[] {
  return truths.flatMap((truth) => {
    const rows = findings.filter(({ record }) => record === truth.record);
    const row = rows.find(({ sequence }) => sequence === truth.sequence);
    const overwrittenRows = rows.filter(
      (other) => other !== row && !truth.earlierStompedSequences?.includes(other.sequence),
    );
    const details = [
      ...(truth.stomped ? checkStompedFile(truth, row, sources) : checkBenignFile(row)),
      ...overwrittenRows.flatMap((other) =>
        [...checkBenignFile(other)].map(
          ([kind]): MismatchDetail => [kind, 'a clean overwritten record', formatVerdict(other)],
        ),
      ),
    ];
    return Array.from(details, ([kind, expected, actual = formatVerdict(row)]) => ({ kind, truth, expected, actual }));
  });
}

type MismatchDetail = [kind: MismatchKind, expected: string, actual?: string];

function formatVerdict(row: Row | undefined): string {
  return row ? `${row.verdict} (${row.reason})` : 'clean';
}

function* checkBenignFile(row: Row | undefined): Generator<MismatchDetail> {
  if (row?.verdict === 'confirmed' || row?.verdict === 'provisional') yield [`false-${row.verdict}`, 'clean'];
  else if (row) yield ['false-lead', 'clean'];
}

function* checkStompedFile(truth: GroundTruth, row: Row | undefined, sources: Sources): Generator<MismatchDetail> {
  if (!isAboveAnomaly(row)) {
    const isSufficient = row !== undefined && truth.anomalyReason !== undefined;
    if (mustBeFound(truth, sources) && !isSufficient)
      yield ['missed', `at least ${truth.anomalyReason ? 'anomaly' : 'provisional'}`];
    return;
  }
  if (truth.unprovableReason) return yield ['overclaimed', `at most anomaly, since ${truth.unprovableReason}`];
  if (truth.deniableReason && row.verdict === 'confirmed')
    yield ['overclaimed', `at most provisional, since ${truth.deniableReason}`];
  // A forgery that was later overwritten is a true finding, but has no values to compare.
  if (truth.changes.length === 0) return;
  for (const reported of row.changes) yield* checkChange(reported, truth, sources, row);
  const donors = row.donors?.map(({ record }) => record) ?? [];
  if (truth.donor !== undefined && donors.length > 0 && !donors.includes(truth.donor)) {
    yield ['wrong-donor', `record ${truth.donor}`, `${formatVerdict(row)}, records ${donors.join(', ')}`];
  }
}

/** Checks one reported change against `truth`. A null time means unknown, and is never a mismatch. */
function* checkChange(
  reported: Row['changes'][number],
  truth: GroundTruth,
  sources: Sources,
  row: Row,
): Generator<MismatchDetail> {
  const verdict = formatVerdict(row);
  const { field, original, at } = reported;
  const change = truth.changes.find((candidate) => candidate.field === field);
  if (!change) return yield ['wrong-field', `${field} not forged`, `${verdict}, ${field} changed from ${original}`];
  const tolerance = field === 'created' ? 0n : TIME_TOLERANCE;
  if (original && ![change.original, change.systemTime].some((time) => isWithinTolerance(time, original, tolerance))) {
    yield ['wrong-original', `${field} ${change.original}`, `${verdict}, ${original}`];
  }
  // If the journals no longer hold the stomp, a provisional finding can only cite a later BASIC_INFO_CHANGE.
  if (
    at &&
    (row.verdict === 'confirmed' || isRecorded(change, sources)) &&
    !isWithinTolerance(change.at, at, TIME_TOLERANCE)
  ) {
    yield ['wrong-moment', `${field} set at ${change.at}`, `${verdict}, ${at}`];
  }
}

function isWithinTolerance(first: string, second: string, tolerance: bigint): boolean {
  const gap = fromIso(first) - fromIso(second);
  return -tolerance <= gap && gap <= tolerance;
}

export function formatMismatch(caseName: string, sources: string, { kind, truth, expected, actual }: Mismatch): string {
  const creationLabel = truth.creationInJournal ? 'creation in $J' : 'creation not in $J';
  const cells = [kind, caseName, sources, `record ${truth.record}`, truth.scenario, creationLabel];
  return [...cells, `expected ${expected}`, `got ${actual}`].join('\t');
}
