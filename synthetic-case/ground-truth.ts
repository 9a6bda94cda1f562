import { FIELDS, type Field, type Times, toIso } from './time.ts';
import type { File } from './windows/file.ts';
import type { Volume } from './windows/file-system.ts';

/** The true history of one file that still owns its record. Times are ISO 8601 with seven decimals. */
export interface GroundTruth {
  readonly record: number;
  readonly sequence: number;
  readonly path: string;
  readonly deleted: boolean;
  /** The scenario that created or changed the file, followed by its variations. */
  readonly scenario: string;
  readonly stomped: boolean;
  /** The forged times that are still stored, excluding the accessed time. */
  readonly changes: readonly ExpectedChange[];
  /** The record whose times were cloned. */
  readonly donor?: number;
  /** The sequence numbers of stomped files that used this record earlier. */
  readonly earlierStompedSequences?: readonly number[];
  /** Whether $J still holds the file's first USN record. */
  readonly creationInJournal: boolean;
  /** Why no evidence can prove this stomp. The verdict must be at most `anomaly`. */
  readonly unprovableReason?: string;
  /** Why `anomaly` suffices for this stomp, although a journal holds it. */
  readonly anomalyReason?: string;
  /** Why a benign tool could have left the same evidence. The verdict must be at most `provisional`. */
  readonly deniableReason?: string;
  /** The stomp from which this benign file is indistinguishable without $LogFile. */
  readonly mimickedStomp?: string;
  /** Why this stomp matches no catalogued method. */
  readonly uncataloguedReason?: string;
  /**
   * Why $J, which holds no values, cannot distinguish this stomp from a no-op BASIC_INFO_CHANGE. Set only if the stored
   * times have no pattern and could also date from the file's creation.
   */
  readonly needsLogReason?: string;
}

export interface ExpectedChange {
  readonly field: Field;
  readonly stored: string;
  /** The value just before the first forgery. */
  readonly original: string;
  /** The last value that the driver assigned. Differs from `original` if the file was copied with its times. */
  readonly systemTime: string;
  /** When the stored value was set. */
  readonly at: string;
  /** Whether $J (`inJournal`) and $LogFile (`inLog`) still hold the timestamp write. */
  readonly inJournal: boolean;
  readonly inLog: boolean;
}

interface Forgery {
  readonly value: bigint;
  readonly original: bigint;
  readonly systemTime: bigint;
  readonly at: bigint;
  /** `usn` and `lsn` are undefined if the write was not journalled. */
  readonly usn?: number;
  readonly lsn?: number;
}

/** What the scenarios record about a file while they run. */
export interface FileAnnotation
  extends Pick<
    GroundTruth,
    'donor' | 'unprovableReason' | 'anomalyReason' | 'deniableReason' | 'mimickedStomp' | 'uncataloguedReason'
  > {
  readonly labels: readonly string[];
  readonly noPatternReason?: string;
  /** The forged values are neither typed nor cloned. */
  readonly isRandom?: boolean;
  readonly hasPreservedTimes?: boolean;
  readonly forgeries?: Partial<Record<Field, Forgery>>;
}

export function buildGroundTruth(volume: Volume, annotations: ReadonlyMap<File, FileAnnotation>): GroundTruth[] {
  const { journal, log, records } = volume;
  const isInJournal = (usn?: number) => usn !== undefined && journal !== undefined && usn >= journal.firstUsn;
  const firstUsns = new Map(journal?.entries.toReversed().map(({ file, usn }) => [file, usn]));
  const listChanges = (times: Times, forgeries: FileAnnotation['forgeries']) =>
    FIELDS.flatMap((field): ExpectedChange[] => {
      const forgery = forgeries?.[field];
      if (field === 'accessed' || forgery?.value !== times[field]) return [];
      const [stored, original, systemTime, at] = [forgery.value, forgery.original, forgery.systemTime, forgery.at].map(
        toIso,
      );
      const inLog = forgery.lsn !== undefined && log?.file.containsLsn(forgery.lsn) === true;
      return [{ field, stored, original, systemTime, at, inJournal: isInJournal(forgery.usn), inLog }];
    });
  const overwrittenStomps = [...annotations].filter(
    ([file, { forgeries }]) => forgeries && records[file.record] !== file,
  );
  return records.flatMap((file) => {
    if (!file?.links.length) return [];
    const annotation: FileAnnotation = annotations.get(file) ?? { labels: ['background'] };
    const { labels, forgeries, noPatternReason, hasPreservedTimes, isRandom: _, ...otherFields } = annotation;
    const creationInJournal = isInJournal(firstUsns.get(file));
    return {
      record: file.record,
      sequence: file.storedSequence,
      path: file.path,
      deleted: file.deleted,
      scenario: labels.join(', '),
      stomped: forgeries !== undefined,
      changes: listChanges(file.times, forgeries),
      earlierStompedSequences: overwrittenStomps
        .filter(([{ record }]) => record === file.record)
        .map(([{ sequence }]) => sequence),
      creationInJournal,
      needsLogReason: hasPreservedTimes || !creationInJournal ? noPatternReason : undefined,
      ...otherFields,
    };
  });
}
