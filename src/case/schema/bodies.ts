import type { Verdict } from '../../engine/rules/judgement.ts';
import type { WireType } from './codec.ts';
import type {
  artifactFileCodec,
  diagnosticCodec,
  episodeCodec,
  factsCodec,
  fileCodec,
  judgementCodec,
  metadataFileCodec,
  readErrorCodec,
} from './codecs.ts';

/** The body of a leaf. No body contains file content or a local path. */
export type Body = ScanOpen | VerdictBody | ScanClose | AuditBody | NoteBody | ExhibitBody | StampBody | UnknownBody;

/** Wraps a signed body whose `kind` this release does not recognize. */
export interface UnknownBody {
  readonly kind: 'unknown';
  readonly signed: { readonly kind: string };
}

/** A body with its leaf index. */
export interface LogEntry<B extends Body = Body> {
  readonly index: number;
  readonly body: B;
}

/** The unsigned bodies of one scan. Structured-cloneable, so a worker can return them. */
export interface ScanBodies {
  readonly open: ScanOpen;
  readonly findings: readonly VerdictBody[];
  readonly close: ScanClose;
}

/** Returns true if `body` is an examiner's note or exhibit label. No scan or verdict depends on those. */
export function isAnnotation(body: unknown): boolean {
  const { kind } = (body ?? {}) as { kind?: unknown };
  return kind === 'note' || kind === 'exhibit';
}

export interface ScanClose {
  readonly kind: 'scan-close';
  readonly scan: string;
  readonly counts: Readonly<Record<Verdict, number>>;
  /** The count of clean records, by reason code. */
  readonly explained: Readonly<Record<string, number>>;
  /** The episodes with findings and the largest other episodes, in time order. Absent in rules version 1. */
  readonly episodes?: readonly (WireType<typeof episodeCodec> & { readonly volume: string })[];
  /** Context events for the first groups of findings. Absent in rules version 1. */
  readonly around?: readonly ContextEvents[];
}

/** Other events near the inferred creation time of a group of findings. */
export interface ContextEvents {
  readonly volume: string;
  readonly group: string;
  readonly events: readonly {
    readonly time: string;
    readonly source: string;
    readonly event: string;
    readonly record: number | null;
    readonly path: string;
  }[];
}

export interface Period {
  readonly records: number;
  /** Null if the journal has no timestamps. */
  readonly from: string | null;
  readonly to: string | null;
}

export interface Coverage {
  readonly volume: string;
  /** The count of $MFT records, including unused ones. */
  readonly records: number;
  readonly artifacts: readonly WireType<typeof metadataFileCodec>[];
  readonly journal: Period | null;
  readonly log: Period | null;
  readonly snapshots: readonly { readonly name: string; readonly taken: string }[];
  /** The parsed artifact files. Absent if there are none. */
  readonly witnesses?: readonly WireType<typeof artifactFileCodec>[];
  readonly notes: readonly WireType<typeof diagnosticCodec>[];
}

export interface ScanOpen {
  readonly kind: 'scan-open';
  /** The scan ID: a hash of the rest of this body. Every leaf of the scan repeats it. */
  readonly scan: string;
  readonly rules: number;
  readonly evidence: string;
  readonly volumes: readonly Coverage[];
  readonly refused: readonly WireType<typeof readErrorCodec>[];
  /** The release that signed this leaf. Absent in release 0.1.0. */
  readonly release?: string;
  /**
   * A hash of the evidence path. Present only if nothing could be read, so that no content hash identifies the
   * evidence.
   */
  readonly place?: string;
  /** The IDs of earlier scans that could not read this evidence. Absent if there are none. */
  readonly retries?: readonly string[];
}

type WireJudgement = WireType<typeof judgementCodec>;
type FieldsSinceRulesVersion2 = 'acts' | 'steps';

export interface VerdictBody {
  readonly kind: 'verdict';
  readonly scan: string;
  readonly rules: number;
  readonly evidence: string;
  readonly volume: string;
  /** True if the verdict was signed on request for this record. It is then excluded from the scan's counts. */
  readonly asked: boolean;
  readonly file: WireType<typeof fileCodec>;
  /** The only field whose schema depends on `rules`. */
  readonly facts: WireType<typeof factsCodec> | null;
  readonly judgement: Omit<WireJudgement, FieldsSinceRulesVersion2> &
    Partial<Pick<WireJudgement, FieldsSinceRulesVersion2>>;
}

/** One step of an agent run, for the audit trail. No verdict or count depends on it. */
export interface AuditBody {
  readonly kind: 'audit';
  /** The run ID, shared by all steps of one run. */
  readonly run: string;
  readonly event:
    | 'start'
    | 'tool-call'
    | 'hypothesis'
    | 'claim'
    | 'rejection'
    | 'retraction'
    | 'review'
    | 'context'
    | 'narration'
    | 'end';
  readonly actor: 'investigator' | 'sceptic' | 'code';
  /** In UTC, from the system clock of the examiner's machine. */
  readonly time: string;
  /** The number of the $MFT record that the step concerns, or null. */
  readonly record: number | null;
  /** Human-readable and untrusted. Text from a model is also unverified. */
  readonly text: string;
  /** Depends on `event`: tool arguments, result hash, token usage and so on. */
  readonly details: Readonly<Record<string, unknown>>;
}

/** In descending order of severity. */
export const DECISIONS = ['malicious', 'undecided', 'benign'] as const;
export type Decision = (typeof DECISIONS)[number];

/** An examiner's decision on one or more verdicts. It never changes a verdict. */
export interface NoteBody {
  readonly kind: 'note';
  /** The indexes of earlier verdict leaves in the same log. */
  readonly about: readonly number[];
  readonly decision: Decision;
  readonly text: string;
  readonly examiner: string | null;
  readonly release?: string;
}

/** The examiner and case number, as stated by the signer. A later exhibit leaf replaces an earlier one. */
export interface ExhibitBody {
  readonly kind: 'exhibit';
  readonly examiner: string | null;
  readonly caseNumber: string | null;
}

/** A timestamp authority's attestation that an earlier checkpoint of this log existed at a given time. */
export interface StampBody {
  readonly kind: 'stamp';
  /** The complete signed checkpoint. The token's message imprint is the SHA-256 of this text. */
  readonly checkpoint: string;
  /** An RFC 3161 TimeStampToken, in base64. */
  readonly token: string;
  readonly release?: string;
}
