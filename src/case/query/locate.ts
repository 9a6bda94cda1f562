import { UnstompError } from '../../core/errors.ts';
import { formatCount } from '../../core/text.ts';
import { FINDING, type JudgedVolume } from '../../engine/judged-volume.ts';
import { RecordKind } from '../../ntfs/mft/mft-table.ts';
import { isRooted, normalizeVolumePath, PathPattern } from '../../ntfs/mft/path-pattern.ts';
import type { UsnTable } from '../../ntfs/usn/usn-table.ts';
import type { Volume } from '../../ntfs/volume/volume.ts';
import type { Examination } from '../scan/examine.ts';

/** `record` is a record number, path, name or part of a name. `volume` is required if the evidence has several. */
export interface Target {
  readonly record: number | string;
  readonly volume?: string;
}

const MAX_CANDIDATE_COUNT = 20;
const MAX_MESSAGE_CANDIDATE_COUNT = 8;

export interface Candidate {
  readonly record: number;
  readonly path: string;
  readonly deleted: boolean;
  readonly isFinding: boolean;
}

/** Thrown when a name matches several files. None is chosen automatically, because the result may be signed. */
export class AmbiguousFileError extends UnstompError {
  /** The name that was searched for. */
  readonly query: string;
  readonly total: number;
  readonly candidates: readonly Candidate[];

  /** @param candidates The first of the `total` matches: findings, then live files, then deleted files. */
  constructor(query: string, total: number, candidates: readonly Candidate[]) {
    const labels = candidates
      .slice(0, MAX_MESSAGE_CANDIDATE_COUNT)
      .map(({ record, path, deleted }) => `${record} ${path}${deleted ? ' [deleted]' : ''}`);
    if (total > labels.length) labels.push(`and ${formatCount(total - labels.length, 'other')}`);
    super(
      'which-file',
      `${query} matches ${formatCount(total, 'file')}; choose one by its record number: ${labels.join('; ')}`,
    );
    this.query = query;
    this.total = total;
    this.candidates = candidates;
  }
}

/** Returns the volume called `name`, ignoring case. `name` may be undefined if there is only one volume. */
export function locateVolume({ volumes }: Examination, name: string | undefined): JudgedVolume {
  const names = volumes.map(({ volume }) => volume.name);
  const index =
    name === undefined && volumes.length === 1
      ? 0
      : names.findIndex((volumeName) => volumeName.toLowerCase() === name?.toLowerCase());
  if (index >= 0) return volumes[index];
  const problem = name === undefined ? 'the evidence has several volumes' : `no readable volume is named ${name}`;
  throw new UnstompError('which-volume', `${problem}; choose one of: ${names.join(', ')}`);
}

export function requireJournal({ journal, diagnostics }: Volume): UsnTable {
  if (journal) return journal;
  throw new UnstompError(
    'no-journal',
    diagnostics.find(({ source }) => source === '$J')?.text ?? 'the volume has no $J',
  );
}

/** Resolves `target` to a base record. Throws if the record is missing, unused or an extension record. */
export function locateRecord(examination: Examination, target: Target): { judged: JudgedVolume; record: number } {
  const judged = locateVolume(examination, target.volume);
  const { volume } = judged;
  const record = typeof target.record === 'number' ? target.record : resolveRecordByName(judged, target.record);
  const kind = volume.mft.kind[record];
  if (kind === RecordKind.File || kind === RecordKind.Damaged) return { judged, record };
  const problem =
    kind === undefined
      ? `does not exist: the $MFT ends at record ${volume.mft.count - 1}`
      : kind === RecordKind.Extension
        ? 'is an extension record, which has no timestamps'
        : 'holds no file';
  throw new UnstompError('no-such-record', `record ${record} ${problem}`);
}

function resolveRecordByName(judged: JudgedVolume, text: string): number {
  const records = findRecordsByName(judged, text);
  if (records.length === 1) return records[0];
  if (records.length === 0) {
    const hint = judged.volume.journal ? '; a timeline of that path also finds files that exist only in $J' : '';
    const condition = isRooted(text) ? 'has the path' : 'in the $MFT has a name containing';
    throw new UnstompError('no-such-file', `no file ${condition} ${text}${hint}`);
  }
  const { paths, volume, outcomes } = judged;
  const candidates = sortFindingsFirst(judged, records)
    .slice(0, MAX_CANDIDATE_COUNT)
    .map((record) => ({
      record,
      path: paths.getPath(record),
      deleted: !volume.mft.isInUse(record),
      isFinding: outcomes[record] === FINDING,
    }));
  throw new AmbiguousFileError(text, records.length, candidates);
}

/** Returns the first non-empty set of matches for `text`: as a full path, as a whole name, then as a substring. */
function findRecordsByName({ paths, volume }: JudgedVolume, text: string): number[] {
  const normalized = normalizeVolumePath(text);
  if (text === '') return [];
  if (isRooted(text) || normalized.includes('\\')) {
    const records = paths.findRecords(text);
    // For a full path, prefer the file that exists now.
    const liveRecords = records.filter((record) => volume.mft.isInUse(record));
    if (records.length > 0) return liveRecords.length > 0 ? liveRecords : records;
  }
  const nameMatches = paths.findMatchingRecords(new PathPattern(text));
  return nameMatches.length > 0 || isRooted(text)
    ? nameMatches
    : paths.findMatchingRecords(new PathPattern(`*${normalized}*`));
}

/** Stably orders `records`: findings, then live files, then deleted files. */
export function sortFindingsFirst({ outcomes, volume: { mft } }: JudgedVolume, records: Iterable<number>): number[] {
  const [findings, live, deleted]: number[][] = [[], [], []];
  for (const record of records)
    (outcomes[record] === FINDING ? findings : mft.isInUse(record) ? live : deleted).push(record);
  return findings.concat(live, deleted);
}
