import type { FileTime } from '../../core/filetime.ts';
import type { Donor } from './facts.ts';

/** Most severe first. */
export const VERDICTS = ['confirmed', 'provisional', 'anomaly', 'unreadable', 'clean'] as const;
export type Verdict = (typeof VERDICTS)[number];

export const GATES = ['recorded', 'corroborated', 'unexplained', 'fingerprinted'] as const;
export type GateName = (typeof GATES)[number];

export const JUDGED_FIELDS = ['created', 'modified', 'changed'] as const;
export type JudgedField = (typeof JUDGED_FIELDS)[number];

export type GateResult = 'pass' | 'fail' | 'untestable';

export interface Gate {
  readonly result: GateResult;
  readonly facts: readonly string[];
}

export interface Change {
  readonly field: JudgedField;
  /** The best-supported true value; null when no source has one. */
  readonly original: FileTime | null;
  /** The sources that give `original`. With fewer than two it is an estimate. */
  readonly sources: readonly string[];
  readonly stored: FileTime;
  /** When `stored` was set; null if no source records it. `RuleResult.acts` has the value that it replaced. */
  readonly at: FileTime | null;
}

/** One timestamp write, as reported in a leaf. */
export interface ReportedWrite {
  readonly field: JudgedField;
  readonly before: FileTime | null;
  readonly after: FileTime | null;
  readonly at: FileTime | null;
  readonly source: string;
  /** The ordinary cause shown for this write, or null. */
  readonly cause: string | null;
  /** The process that made the write, if an artifact names it. */
  readonly process: string | null;
}

/** The timestamp writes of one job on one volume. */
export interface EpisodeSummary {
  /** Equal to the `group` of its findings. */
  readonly group: string;
  readonly from: FileTime;
  readonly to: FileTime;
  readonly files: number;
  /** The deepest directory that contains all files of the episode. */
  readonly where: string;
  /** The most severe verdict among the files, and the reason of that file. */
  readonly verdict: Verdict;
  readonly reason: string;
}

/** The outcome of one rule, as codes. All sentences are generated from steps. */
export interface Step {
  readonly stage: GateName | 'causes' | 'rank';
  readonly rule: string;
  readonly outcome: string;
  readonly values: Readonly<Record<string, FileTime | string | number | null>>;
}

export interface Method {
  readonly name: string;
  readonly detail: string;
  /** Tools whose call pattern matches the recorded write. This is not an attribution. */
  readonly tools: readonly string[];
}

/** The result of the rules, as codes only. */
export interface RuleResult {
  readonly verdict: Verdict;
  /** A stable code: the kind of finding, or the cause for `clean`. */
  readonly reason: string;
  readonly gates: Readonly<Record<GateName, { readonly result: GateResult }>>;
  readonly changes: readonly Change[];
  readonly acts: readonly ReportedWrite[];
  readonly methods: readonly Omit<Method, 'detail'>[];
  readonly donors: readonly Donor[];
  /** Orders findings of one verdict: higher first. */
  readonly score: number;
  /** Equal for the findings of one episode, within one volume. */
  readonly group: string | null;
  readonly steps: readonly Step[];
}

/** The part of a `RuleResult` needed to rank and group a file. */
export type ResultSummary = Pick<RuleResult, 'verdict' | 'reason' | 'changes' | 'methods' | 'score' | 'group'>;

/** A `RuleResult` with sentences. The only file names in them are those of artifacts and processes. */
export interface Judgement extends RuleResult {
  readonly summary: string;
  readonly gates: Readonly<Record<GateName, Gate>>;
  readonly methods: readonly Method[];
}

const NO_VALUES = {};

export function createStep(
  stage: Step['stage'],
  rule: string,
  outcome: string,
  values: Step['values'] = NO_VALUES,
): Step {
  return { stage, rule, outcome, values };
}

/** The condition for `confirmed`. Verifiers check it on every leaf, regardless of rules version. */
export function mayConfirm(gates: Readonly<Record<GateName, { result: string }>>, canConfirm: boolean): boolean {
  return canConfirm && GATES.every((gate) => gates[gate].result === 'pass');
}
