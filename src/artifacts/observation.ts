import type { FileTime } from '../core/filetime.ts';
import type { Diagnostic } from '../ntfs/volume/volume.ts';

/** One source's claim about one timestamp of one file. All sources share this type, so a new one needs no new rule. */
export interface Observation {
  /** The signed source name, such as `$J`, `shortcut` or `Sysmon`. */
  readonly source: string;
  /** The timeline event: `opened`, `created`, `time-set`, `ran`, `loaded`, `cached`, `first-seen` or `linked`. */
  readonly event: string;
  readonly field: 'created' | 'modified' | 'changed';
  /** `field` `was` `value` or was `set-to` it, or its true time is `not-before` or `not-after` `value`. */
  readonly relation: 'was' | 'set-to' | 'not-before' | 'not-after';
  readonly value: FileTime;
  /** The replaced value, if `relation` is `set-to`. */
  readonly before: FileTime | null;
  /** The maximum error of `value`, in 100 ns ticks. */
  readonly resolution: number;
  /** The time of the observation, if the source records it. */
  readonly at: FileTime | null;
  /**
   * The origin of `value`: the file's `stored` timestamps, the system `clock`, or the file's `content`. Two copies of a
   * stored timestamp are not independent evidence.
   */
  readonly basis: 'stored' | 'clock' | 'content';
  /** The image path of the acting process. Never its command line. */
  readonly process: string | null;
  /** Set if the event log was read without damage or dropped events, so that no later event is missing. */
  readonly isLogComplete?: true;
  /** The artifact file, and the byte offset in it. */
  readonly file: string;
  readonly offset: number;
}

/** Identifies the file that an observation describes. A property is null if the artifact does not store it. */
export interface Subject {
  /** As stored in the artifact: `C:\a.txt`, `\VOLUME{…}\A.TXT`, `\??\C:\a.txt`. */
  readonly path: string | null;
  readonly reference: { readonly record: number; readonly sequence: number } | null;
  /** The low 32 bits of the volume's serial number. */
  readonly serial: number | null;
  readonly machine: string | null;
}

export interface RawObservation extends Observation {
  readonly subject: Subject;
}

/** A change of the system clock. */
export interface ClockStep {
  readonly source: string;
  readonly from: FileTime;
  readonly to: FileTime;
  readonly process: string | null;
  /** True if the time service, hypervisor tools, Windows Setup or the kernel made the change. */
  readonly isBySystem: boolean;
  readonly file: string;
  readonly offset: number;
}

/** An observation that was matched to an $MFT record. */
export interface MatchedObservation extends Observation {
  /** A `reference` match identifies the file exactly. A `path` match may describe an earlier file at that path. */
  readonly tie: 'reference' | 'path';
}

/** An artifact file that was parsed and hashed. */
export interface ArtifactFile {
  readonly source: string;
  /** Starts with the snapshot name if the file is from a shadow copy. */
  readonly path: string;
  readonly size: number;
  readonly sha256: string;
  /** The number of observations and clock steps used. `from` and `to` bound the period covered. */
  readonly facts: number;
  readonly from: FileTime | null;
  readonly to: FileTime | null;
}

/** The combined result of all artifact parsers for one volume. */
export interface ArtifactTimestamps {
  readonly byRecord: ReadonlyMap<number, readonly MatchedObservation[]>;
  /** Observations of files on this volume that no longer have a record. Used only by the timeline. */
  readonly unmatched: readonly RawObservation[];
  readonly clockSteps: readonly ClockStep[];
  readonly files: readonly ArtifactFile[];
  readonly diagnostics: readonly Diagnostic[];
}

export const EMPTY_ARTIFACT_TIMESTAMPS: ArtifactTimestamps = {
  byRecord: new Map(),
  unmatched: [],
  clockSteps: [],
  files: [],
  diagnostics: [],
};
