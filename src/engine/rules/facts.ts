import type { MatchedObservation } from '../../artifacts/observation.ts';
import type { FileTime, Times } from '../../core/filetime.ts';
import type { Replay } from '../../ntfs/logfile/replay.ts';

/**
 * The complete input of the rules for one file. A verdict leaf embeds it, so it contains no file content and its size
 * is bounded.
 */
export interface History {
  readonly file: FileFacts;
  /** Null if the record is too damaged to parse. */
  readonly facts: Facts | null;
}

export interface FileFacts {
  readonly record: number;
  readonly sequence: number;
  readonly path: string;
  readonly deleted: boolean;
  readonly directory: boolean;
  /** Byte offset of the record in the $MFT. */
  readonly offset: number;
  readonly si: Times | null;
  /** Timestamps of the first long $FILE_NAME. */
  readonly fn: Times | null;
  readonly damage: string | null;
  /** Content size in bytes. Null if no record holds it, and absent in rules version 1. */
  readonly size?: number | null;
}

export interface Facts {
  readonly si: Times;
  readonly fn: Times | null;
  /** Byte offsets in the $MFT. */
  readonly siOffset: number;
  readonly fnOffset: number | null;
  readonly attributes: number;
  readonly reparseTag: number;
  /** The system clock advances 64 times a second, so one timestamp in 64 is a whole second by chance. */
  readonly hasCoarseClock: boolean;
  readonly inferredCreation: InferredCreationTime | null;
  /** Non-null if the file was created with set timestamps. */
  readonly creationBatch: CreationBatch | null;
  /** The number of days on which new sibling directories received files with one $SI created value. */
  readonly recurringDayCount: number;
  /** For a directory: when a descendant was last added before the directory's timestamps were set. */
  readonly lastChildAddedAt: FileTime | null;
  readonly journal: JournalFacts | null;
  readonly log: Replay | null;
  /** Observations from VSS snapshots and artifacts. */
  readonly observations: readonly MatchedObservation[];
  /** Non-null if the file was created while the clock was set back, and the clock was later restored. */
  readonly clockRollback: ClockRollback | null;
  /** Logged system clock changes near an event of this file. */
  readonly clockSteps: readonly { readonly from: FileTime; readonly to: FileTime }[];
  readonly timestampMatches: Readonly<Record<'both' | 'created' | 'modified', TimestampMatches>>;
  /** The most likely sources of cloned timestamps. */
  readonly donors: readonly Donor[];
  /** Known only after the whole volume is judged. Affects the score, never the verdict. */
  readonly group: Group | null;
}

/** The best estimate of when the file was created on this volume. */
export interface InferredCreationTime {
  readonly time: FileTime;
  /**
   * `fn-changed` if a rename copied a set $SI created into $FN, and `si-changed` if it copied a set $SI changed too.
   * `record-number` if no genuine timestamp remains: `time` is then a lower bound.
   */
  readonly source: 'journal' | 'fn-created' | 'fn-changed' | 'si-changed' | 'record-number';
  /** $SI created is earlier than the first allocation of this record number. */
  readonly predatesRecord: boolean;
}

/** Similar files that were created with set timestamps at about the same time and location. */
export interface CreationBatch {
  readonly fileCount: number;
  readonly directoryCount: number;
  /** The files are in a directory that was created for the batch. */
  readonly createdDirectory: boolean;
  /** Whether the files have more than one $SI created value. */
  readonly hasVariedTimes: boolean;
  /** The first files all have the timestamps of older, unrelated files. */
  readonly hasClonedTimes: boolean;
}

export interface JournalFacts {
  /** $LogFile embeds USN records, which are used if $J lacks the file. */
  readonly source: '$J' | '$LogFile';
  readonly creation: { readonly usn: number; readonly offset: number; readonly time: FileTime } | null;
  /** The USN in $SI is one of this file's USN records, so the journal is current for the MFT record. */
  readonly matchesRecordUsn: boolean;
  /**
   * There is no gap between the file's first and last USN records, and `sessions` omits none that can set a timestamp.
   */
  readonly isContinuous: boolean;
  readonly sessions: readonly UsnSession[];
}

/** One file's consecutive USN records up to CLOSE. */
export interface UsnSession {
  readonly usn: number;
  readonly lastUsn: number;
  readonly offset: number;
  readonly start: FileTime;
  readonly end: FileTime;
  readonly reasons: number;
  /** Time of the first record with BASIC_INFO_CHANGE, which means that timestamps or attributes were set. */
  readonly basicInfoChangeAt: FileTime | null;
  readonly changesAttributes: boolean;
  readonly clearsHidden: boolean;
  /** Just after the BASIC_INFO_CHANGE, a file in the same directory whose name differs only in extension was deleted. */
  readonly replacesSource: boolean;
  /**
   * The file took a name that record `from` had just freed. `from` is `unknown` if the journal does not cover that
   * period.
   */
  readonly nameReuse: {
    readonly time: FileTime;
    readonly by: 'create' | 'rename';
    readonly from: number | 'unknown';
  } | null;
  /** Whether the journal is gapless just before and just after the session. */
  readonly isCoveredBefore: boolean;
  readonly isCoveredAfter: boolean;
  readonly bulkUpdate: BulkUpdate | null;
}

/** A run of BASIC_INFO_CHANGE records on existing files. Each count includes this file. */
export interface BulkUpdate {
  /** Files in this file's directory or creation batch. */
  readonly relatedFileCount: number;
  /** Files created long before the update. */
  readonly oldFileCount: number;
  /** Those of the old files whose $SI created equals this file's. */
  readonly sameCreatedCount: number;
}

export interface ClockRollback {
  readonly source: string;
  /** The true times at which the clock was set back and restored. */
  readonly from: FileTime;
  readonly to: FileTime;
  readonly createdFileCount: number;
  readonly process: string | null;
}

/** Other files whose $SI created, modified or both equal this file's to 100 ns. */
export interface TimestampMatches {
  /** At least one match is outside this file's creation batch. */
  readonly isShared: boolean;
  /** The number of unrelated files that had the value first, capped. */
  readonly donorCount: number;
  /** A matching file of the same size, of which this file may be a copy. */
  readonly copySource: { readonly record: number; readonly sameName: boolean } | null;
}

export interface Donor {
  readonly record: number;
  readonly path: string;
}

/** The group of findings that contains this file. */
export interface Group {
  readonly id: string;
  readonly fileCount: number;
  /** The number of other groups with the same pattern: on the volume, and under the same base directory. */
  readonly similarGroupCount: number;
  readonly similarLocalGroupCount: number;
}
