import { type FileTime, formatTime } from '../../../core/filetime.ts';
import { memoizeByKey } from '../../../core/maps.ts';
import { FINDING, type JudgedVolume } from '../../../engine/judged-volume.ts';
import type { Judgement, ReportedWrite, Verdict } from '../../../engine/rules/judgement.ts';
import { packFileReference } from '../../../ntfs/usn/usn-path-resolver.ts';
import type { TimelineEvent, TimelineSource } from './event.ts';

type FindingSummary = Pick<Judgement, 'verdict' | 'changes' | 'acts'>;

const getFindingCache = memoizeByKey((_: JudgedVolume) => new Map<number, FindingSummary>());
const getOverwrittenFindings = memoizeByKey(
  ({ overwrittenFiles }: JudgedVolume) =>
    new Map(
      overwrittenFiles.map(({ history: { file }, judgement }) => [
        packFileReference(file.record, file.sequence),
        judgement,
      ]),
    ),
);

/** Returns undefined if `record` is clean. Results are cached. */
export function getRecordFinding(judged: JudgedVolume, record: number): FindingSummary | undefined {
  if (judged.outcomes[record] !== FINDING) return undefined;
  return getFindingCache(judged).getOrInsertComputed(record, () => {
    const { verdict, changes, acts } = judged.judgeRecord(record).judgement;
    return { verdict, changes, acts };
  });
}

/** Like `getRecordFinding`, but by file reference, so it also finds a file whose record was reused. */
export function getReferenceFinding(
  judged: JudgedVolume,
  record: number,
  sequence: number,
): FindingSummary | undefined {
  if (judged.volume.mft.matchesFileReference(record, sequence)) return getRecordFinding(judged, record);
  if (judged.overwrittenFiles.length === 0) return undefined;
  return getOverwrittenFindings(judged).get(packFileReference(record, sequence));
}

export function getRecordVerdict(judged: JudgedVolume, record: number): Verdict {
  return getRecordFinding(judged, record)?.verdict ?? 'clean';
}

export type MutableEvent = { -readonly [Key in keyof TimelineEvent]: TimelineEvent[Key] };

export interface EventHeader {
  readonly time: FileTime;
  readonly source: TimelineSource;
  readonly origin: string;
  readonly event: string;
}

/** Creates an event for a file reference. Adds the current $MFT data if `record` still has that `sequence`. */
export function createReferenceEvent(
  judged: JudgedVolume,
  { time, source, origin, event }: EventHeader,
  record: number | null,
  sequence: number | null,
  path: string,
): MutableEvent {
  const { mft, name } = judged.volume;
  const isReferenced = record !== null && sequence !== null;
  const isCurrentFile = isReferenced && mft.matchesFileReference(record, sequence);
  const finding = isReferenced ? getReferenceFinding(judged, record, sequence) : undefined;
  return {
    time: formatTime(time),
    source,
    event,
    record,
    sequence,
    path,
    volume: name,
    deleted: isCurrentFile ? !mft.isInUse(record) : path !== '',
    verdict: finding?.verdict ?? (isCurrentFile ? 'clean' : null),
    size: isCurrentFile && !mft.isDirectory(record) ? mft.size[record] : null,
    origin,
    macb: '',
    stored: null,
    arrived: null,
    usn: null,
    detail: '',
    estimated: false,
  };
}

export function createRecordEvent(judged: JudgedVolume, header: EventHeader, record: number): MutableEvent {
  return createReferenceEvent(
    judged,
    header,
    record,
    judged.volume.mft.getReferenceSequence(record),
    judged.paths.getPath(record),
  );
}

export function formatTimestampWrite({
  field,
  before,
  after,
}: Pick<ReportedWrite, 'field' | 'before' | 'after'>): string {
  const formatValue = (time: FileTime | null) => (time === null ? 'unknown' : formatTime(time));
  return `${field} from ${formatValue(before)} to ${formatValue(after)}`;
}
