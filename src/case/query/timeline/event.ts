import type { Verdict } from '../../../engine/rules/judgement.ts';
import type { TimeColumn } from '../../../ntfs/columns.ts';
import type { PathPattern } from '../../../ntfs/mft/path-pattern.ts';
import type { TimeWindow } from '../time-window.ts';

export const TIMELINE_SOURCES = ['mft', 'usn', 'log', 'witness'] as const;
export type TimelineSource = (typeof TIMELINE_SOURCES)[number];

/** One line of `timeline --format jsonl`. */
export interface TimelineEvent {
  readonly time: string;
  readonly source: TimelineSource;
  /** One of the event names in docs/timeline.md. */
  readonly event: string;
  /** Null for a clock change, or an artifact observation that matches no record. */
  readonly record: number | null;
  /** The sequence number in the file reference. For a deleted file it is one less than the record's. */
  readonly sequence: number | null;
  /** For a USN record, the path at `time`. Otherwise the current path. */
  readonly path: string;
  readonly volume: string;
  /** True if the file no longer exists on the volume. */
  readonly deleted: boolean;
  /** Null if the file has no $MFT record and no finding. */
  readonly verdict: Verdict | null;
  readonly size: number | null;
  /** The specific source, such as `$SI`, `$FN`, `$J`, `$LogFile` or `Sysmon`. */
  readonly origin: string;
  /** The record's timestamps that equal `time`, in MACB notation. Empty for other sources. */
  readonly macb: string;
  /** If `time` is a recovered time, the stored time that replaced it. */
  readonly stored: string | null;
  /** The inferred creation time, if `time` precedes it or is an overwritten creation time. */
  readonly arrived: string | null;
  readonly usn: number | null;
  /** May contain untrusted text from an artifact, such as a process path. */
  readonly detail: string;
  /** True if `time`, `arrived` or `detail` gives a finding's original time that has only one source. */
  readonly estimated: boolean;
}

export interface Selection {
  readonly window: TimeWindow;
  /** Undefined selects every file. */
  readonly files?: {
    readonly pattern: PathPattern;
    readonly isMatchByRecord: Uint8Array;
    has(record: number, sequence: number): boolean;
  };
}

/** Receives one event: its time is `column[index]`, and `row` and `variant` (16 bits) identify it to `getEvent`. */
export type EventCollector = (column: TimeColumn, index: number, row: number, variant: number) => void;

/** The events of one source on one volume. */
export interface EventFeed {
  select(selection: Selection, collect: EventCollector): void;
  getEvent(row: number, variant: number): TimelineEvent;
}
