import type { AuditBody, VerdictBody } from '../case/schema/bodies.ts';
import { nonNegativeInteger } from '../mcp/schemas.ts';
import type { ToolOutput } from '../mcp/tool-calls.ts';
import { type Caller, getResultSubject, type ToolResponse } from '../mcp/tool-calls.ts';
import type { Workspace } from '../mcp/workspace.ts';
import { type Claim, checkClaim, type Hypothesis, RejectionError, type Retraction, type Review } from './actions.ts';
import { type RecordState, RecordStates } from './record-states.ts';
import { createLedgerError, readVerifiedVerdict, type VerifiedScan } from './verified-scan.ts';

/** A hypothesis or claim that was retracted. */
export interface RetractedStatement {
  readonly recordState: RecordState;
  readonly withdrawn: string;
  readonly reason: string;
  /** If true, `withdrawn` and `reason` are unverified. */
  readonly byModel: boolean;
}

/** Validates every action, by a model or by code, and adds it to the audit trail. */
export class Guard {
  readonly recordStates: RecordStates;
  readonly counts = { calls: 0, claims: 0, rejections: 0, retractions: 0 };
  readonly retractedStatements: RetractedStatement[] = [];
  /** The leaves that a claim may cite. A leaf signed by `detect_record` during the run is read when first cited. */
  readonly #citableLeaves: Map<number, VerdictBody | undefined>;
  readonly #workspace: Workspace;

  constructor(workspace: Workspace, scan: VerifiedScan) {
    this.#workspace = workspace;
    this.recordStates = new RecordStates(scan, workspace.firewall);
    this.#citableLeaves = new Map(scan.findings.map(({ index, body }) => [index, body]));
  }

  /**
   * Associates a tool call with its record, and retracts a hypothesis that `result` refutes. Throws if `result` is a
   * failed verification.
   */
  observeCall(tool: string, args: Record<string, unknown>, { call, result }: ToolResponse, caller: Caller): void {
    this.counts.calls++;
    if (result?.verified === false) {
      const { failures } = result as ToolOutput<'verify_db'>;
      throw createLedgerError(failures.map((failure) => ({ ...failure, message: failure.message.untrusted })));
    }
    const subject = getResultSubject(result);
    const record = subject.record ?? args.mft_record;
    if (!subject.volume || typeof record !== 'number') return;
    // The case may also contain verdicts on other evidence.
    if (tool === 'verify_leaf' && !this.#citableLeaves.has(args.leaf as number)) return;
    const recordState = this.recordStates.get({ mft_record: record, volume: subject.volume.untrusted });
    (caller.actor === 'sceptic' ? recordState.scepticCalls : recordState.calls).push(call);
    if (subject.path) recordState.path ??= this.restoreNames(subject.path.untrusted);
    if (subject.leaf === undefined) return;
    if (!this.#citableLeaves.has(subject.leaf)) this.#citableLeaves.set(subject.leaf, undefined);
    const expected = recordState.hypothesis?.retracted ? undefined : recordState.hypothesis?.expected_verdict;
    if (expected === undefined || expected === subject.verdict) return;
    // The hypothesis may refer to an earlier file in the same record.
    if (recordState.findingStates.some(({ finding }) => finding.body.judgement.verdict === expected)) return;
    const reason = `Expected ${expected}, and leaf ${subject.leaf} says ${subject.verdict}.`;
    this.submitRetraction(
      { mft_record: record, volume: subject.volume.untrusted, reason },
      { ...caller, actor: 'code' },
    );
  }

  submitHypothesis(hypothesis: Hypothesis, caller: Caller): void {
    const recordState = this.recordStates.get(hypothesis);
    recordState.hypothesis = { ...hypothesis, priorCallCount: recordState.calls.length };
    const text = `${hypothesis.suspicion} Refuted if: ${hypothesis.refuted_if}`;
    this.auditStep('hypothesis', caller, text, { expected: hypothesis.expected_verdict ?? null }, recordState);
  }

  submitRetraction(retraction: Retraction, caller: Caller): void {
    const recordState = this.recordStates.get(retraction);
    const hypothesis = requireTestedHypothesis(recordState);
    if (hypothesis.retracted)
      throw new RejectionError(
        'already-retracted',
        `the hypothesis on record ${retraction.mft_record} is already retracted`,
      );
    hypothesis.retracted = true;
    this.#auditRetraction(recordState, hypothesis.suspicion, retraction.reason, caller);
  }

  async submitClaim(claim: Claim, caller: Caller): Promise<void> {
    const recordState = this.recordStates.get(claim);
    const signed = await this.#getSignedVerdict(claim.leaf);
    const text = `Record ${claim.mft_record} is ${claim.verdict}, by leaf ${claim.leaf}.`;
    try {
      checkClaim(claim, recordState.volume, signed);
    } catch (error) {
      recordState.rejectedClaim = text;
      throw error;
    }
    requireTestedHypothesis(recordState);
    if (recordState.rejectedClaim)
      this.#auditRetraction(recordState, recordState.rejectedClaim, 'A claim was corrected.', caller);
    recordState.rejectedClaim = undefined;
    const findingState = recordState.findingStates.find(({ finding }) => finding.index === claim.leaf);
    if (findingState) findingState.examinedBy ??= caller.actor;
    this.counts.claims++;
    const { leaf, verdict } = claim;
    // `estimated` and `sources` follow from the verdict leaf, so the audit leaf does not repeat them.
    const times = claim.times.map(({ estimated: _estimated, sources: _sources, ...values }) => values);
    this.auditStep(
      'claim',
      caller,
      text,
      { leaf, verdict, times, calls: [...recordState.calls], path: signed?.file.path },
      recordState,
    );
  }

  /** Records a model's review. It supplements the review by code and never replaces it. */
  submitReview(review: Review, caller: Caller): void {
    const recordState = this.recordStates.get(review);
    const [findingState, secondMatch] = recordState.findingStates.filter(
      ({ finding }) => (review.leaf ?? finding.index) === finding.index,
    );
    if (!findingState) throw new RejectionError('not-a-finding', `record ${review.mft_record} has no such finding`);
    if (secondMatch)
      throw new RejectionError('which-finding', `record ${review.mft_record} has several findings; give leaf`);
    if (recordState.scepticCalls.length === 0)
      throw new RejectionError(
        'not-examined',
        `first call inspect_mft or inspect_usnjrnl on record ${review.mft_record}`,
      );
    // A disagreement is final, so that a later turn cannot remove the finding from the review queue.
    if (findingState.modelReview?.agrees !== false)
      findingState.modelReview = { agrees: review.agrees, reason: this.restoreNames(review.reason) };
    const details = {
      leaf: findingState.finding.index,
      path: findingState.finding.body.file.path,
      agrees: review.agrees,
      calls: [...recordState.scepticCalls],
    };
    this.auditStep('review', caller, review.reason, { ...details, queued: !review.agrees }, recordState);
  }

  auditRejection({ code, message }: RejectionError, caller: Caller, tool: string, input: unknown): void {
    const record = nonNegativeInteger.safeParse((input as { mft_record?: unknown } | null)?.mft_record).data ?? null;
    this.counts.rejections++;
    this.auditStep(
      'rejection',
      caller,
      message,
      { code, tool, arguments: this.#workspace.sanitizeArguments(input) },
      { record },
    );
  }

  /** Returns JSON with the same `error` and `message` fields as the server's errors. */
  formatRejection({ code, message }: RejectionError): string {
    return JSON.stringify({ error: code, message: this.#workspace.markMessage(message) });
  }

  auditStep(
    event: AuditBody['event'],
    { actor, ...turn }: Caller,
    text: string,
    details: object = {},
    { record = null, volume, path }: { record?: number | null; volume?: string; path?: string } = {},
  ): void {
    this.#workspace.trail.addStep({
      event,
      actor,
      record,
      text: this.restoreNames(text),
      details: { volume, path, ...details, ...turn },
    });
  }

  /** Replaces the handles in `text` with the real names, for output that people read. */
  restoreNames(text: string): string {
    return this.#workspace.firewall.restoreNames(text);
  }

  #auditRetraction(recordState: RecordState, withdrawn: string, reason: string, caller: Caller): void {
    this.counts.retractions++;
    this.retractedStatements.push({
      recordState,
      withdrawn: this.restoreNames(withdrawn),
      reason: this.restoreNames(reason),
      byModel: caller.turn !== undefined,
    });
    const details = { withdrawn: this.restoreNames(withdrawn), call: recordState.calls.at(-1) };
    this.auditStep('retraction', caller, reason, details, recordState);
  }

  async #getSignedVerdict(index: number): Promise<VerdictBody | undefined> {
    if (!this.#citableLeaves.has(index)) return undefined;
    const body = this.#citableLeaves.get(index) ?? (await readVerifiedVerdict(this.#workspace, index));
    this.#citableLeaves.set(index, body);
    return body;
  }
}

function requireTestedHypothesis({ hypothesis, calls, record }: RecordState): NonNullable<RecordState['hypothesis']> {
  if (hypothesis && calls.length > hypothesis.priorCallCount) return hypothesis;
  throw new RejectionError(
    'not-examined',
    `first state a hypothesis on record ${record}, then make the call that tests it`,
  );
}
