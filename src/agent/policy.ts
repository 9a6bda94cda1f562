import type { FindingLeaf } from '../mcp/findings.ts';
import type { Finding } from '../mcp/schemas.ts';
import type { Caller } from '../mcp/tool-calls.ts';
import { createFindingView } from '../mcp/views.ts';
import { getTargetArguments, type Run } from './run.ts';
import { needsManualReview, reviewByCode } from './sceptic.ts';
import type { VerifiedScan } from './verified-scan.ts';

/** A finding in the review queue. */
export interface QueuedFinding {
  readonly finding: FindingLeaf;
  readonly objections: readonly string[];
  /** The model's reason for disagreeing. Unverified. */
  readonly modelObjection: string | null;
}

/**
 * Examines each opened finding that no model examined, and reviews all opened findings by code. The returned `queue`
 * has the disputed findings and all that `needsManualReview`, examined or not.
 */
export async function examineAndReviewFindings(run: Run, { open, findings }: VerifiedScan, examiner: Caller) {
  const volumesWithJournal = new Set(open.body.volumes.filter(({ journal }) => journal).map(({ volume }) => volume));
  const reviewed = new Map<FindingLeaf, QueuedFinding>();
  for (const { finding, examinedBy, modelReview } of run.guard.recordStates.opened) {
    const view = createFindingView(run.firewall, finding);
    if (!examinedBy) await examineByPolicy(run, view, examiner);
    const objections = await reviewByCode(run, view, finding.body, volumesWithJournal.has(finding.body.volume));
    reviewed.set(finding, {
      finding,
      objections,
      modelObjection: modelReview?.agrees === false ? modelReview.reason : null,
    });
  }
  const queue = findings
    .map((finding) => reviewed.get(finding) ?? { finding, objections: [], modelObjection: null })
    .filter((queued) => needsManualReview(queued.finding.body.judgement.verdict) || isDisputed(queued));
  return { queue, examinedCount: reviewed.size };
}

export function isDisputed({ objections, modelObjection }: QueuedFinding): boolean {
  return objections.length > 0 || modelObjection !== null;
}

/** The offline investigator: states a hypothesis, makes the one call that tests it, and submits a claim. */
async function examineByPolicy(run: Run, finding: Finding, caller: Caller): Promise<void> {
  const target = getTargetArguments(finding);
  const testHypothesis = finding.verdict === 'unreadable' ? testDamage : testRewriting;
  const refutation = await testHypothesis(run, finding, caller);
  if (refutation) run.guard.submitRetraction({ ...target, reason: refutation }, caller);
  await run.guard.submitClaim(
    { ...target, leaf: finding.leaf, verdict: finding.verdict, times: finding.changes },
    caller,
  );
}

async function testRewriting({ tools, guard, imagePath }: Run, finding: Finding, caller: Caller) {
  const target = getTargetArguments(finding);
  const fields = finding.changes.map(({ field }) => field).join(', ') || 'stored';
  const suspicion = `A program on this volume set its $SI timestamps (${fields}).`;
  const refuted_if = 'the journals that cover the file record no such change.';
  guard.submitHypothesis({ ...target, suspicion, refuted_if }, caller);
  const { gates } = await tools.callTool(
    'detect_record',
    { image_path: imagePath, ...target, sequence: finding.sequence },
    caller,
  );
  return gates.recorded.result === 'fail' ? gates.recorded.facts.join(' ') : undefined;
}

async function testDamage({ tools, guard, imagePath }: Run, finding: Finding, caller: Caller) {
  const target = getTargetArguments(finding);
  guard.submitHypothesis(
    { ...target, suspicion: 'The record is too damaged to give its timestamps.', refuted_if: '$SI can be read.' },
    caller,
  );
  const { si } = await tools.callTool('inspect_mft', { image_path: imagePath, ...target }, caller);
  return si ? 'The record has a readable $SI.' : undefined;
}
