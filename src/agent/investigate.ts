import type { Case } from '../case/case.ts';
import { listMetadataHashes } from '../case/query/metadata-hashes.ts';
import { getErrorMessage, UnstompError } from '../core/errors.ts';
import { formatCount } from '../core/text.ts';
import { canonicalizeJson } from '../ledger/canonical-json.ts';
import type { ProgressOptions } from '../mcp/scan-cache.ts';
import { type CompanionFiles, createSingleItemScope } from '../mcp/scope.ts';
import { Workspace, type WorkspaceOptions } from '../mcp/workspace.ts';
import type { TurnOptions } from './conversation.ts';
import { type ConversationResult, runConversations } from './conversation.ts';
import { correlateGroups, type GroupContext } from './correlation.ts';
import type { Model } from './drivers/model.ts';
import { Guard } from './guard.ts';
import { examineAndReviewFindings, type QueuedFinding } from './policy.ts';
import type { Run } from './run.ts';
import { ToolClient } from './run.ts';
import { readVerifiedScan, type VerifiedScan } from './verified-scan.ts';

const CODE_CALLER = { actor: 'code' } as const;

export interface InvestigateOptions
  extends WorkspaceOptions,
    CompanionFiles,
    TurnOptions,
    Pick<ProgressOptions, 'onProgress'> {
  /** If undefined, the offline policy investigates. */
  readonly model?: Model;
}

/** `open`, `findings` and `close` are verified leaves. No other field affects them. */
export interface Investigation extends VerifiedScan {
  readonly runId: string;
  readonly signingCase: Case;
  readonly queue: readonly QueuedFinding[];
  readonly examinedCount: number;
  /** The events around the most serious groups. They affect no verdict. */
  readonly contexts: readonly GroupContext[];
  readonly retractedStatements: Guard['retractedStatements'];
  /** The number of verdicts in the case that use older rules and were not re-derived. */
  readonly olderVerdictCount: number;
  /** Empty under the offline policy. */
  readonly conversations: readonly ConversationResult[];
  readonly counts: Guard['counts'];
}

/** Scans, examines and reviews `evidence`. Throws if the ledger or the evidence changes during the run. */
export async function investigate(
  evidence: string,
  caseDirectory: string,
  { model, onProgress, onStatus, turnTimeoutMs, usn, logfile, boot, password, ...caseOptions }: InvestigateOptions = {},
): Promise<Investigation> {
  const scope = createSingleItemScope(evidence, { usn, logfile, boot, password });
  const workspace = await Workspace.open(scope, caseDirectory, caseOptions);
  // The scan is signed before any audit step, so its leaf numbers equal those that `scan` would assign.
  const { open, findings, close, reused } = (await workspace.scans.get(scope.path, { onProgress })).scan;
  // Verification dominates a large run. It also runs up front only if this run did not sign the leaves, or to avoid
  // spending a model's time on a broken case.
  const scan = reused || model ? await readVerifiedScan(workspace, open.index, close.index) : { open, findings, close };
  const guard = new Guard(workspace, scan);
  const tools = await ToolClient.connect(workspace, (...call) => guard.observeCall(...call));
  const { firewall } = workspace;
  const run = { tools, guard, firewall, imagePath: firewall.markPath(scope.listPaths().paths[0]).untrusted };
  try {
    const outcome = await runSteps(workspace, run, scan, {
      model,
      onProgress,
      onStatus,
      turnTimeoutMs,
    });
    await tools.server.close();
    return {
      ...scan,
      ...outcome,
      runId: workspace.trail.runId,
      signingCase: workspace.signingCase,
      counts: guard.counts,
      retractedStatements: guard.retractedStatements,
    };
  } catch (error) {
    const code = error instanceof UnstompError ? error.code : 'failed';
    guard.auditStep('end', CODE_CALLER, `The run failed: ${code}.`, { ...guard.counts, outcome: code });
    // A broken ledger may reject the `end` leaf. Report the original error instead.
    await tools.server.close().catch(() => {});
    throw new UnstompError(code, `${getErrorMessage(error)}; no finding is reported`, { cause: error });
  }
}

async function runSteps(
  workspace: Workspace,
  run: Run,
  scan: VerifiedScan,
  { model, onProgress, ...turnOptions }: InvestigateOptions,
) {
  const { tools, guard } = run;
  const initialHashes = listMetadataHashes(scan.open.body.volumes);
  const configuration = { driver: model?.driver ?? 'policy', model: model?.name ?? null, scan: scan.open.body.scan };
  guard.auditStep('start', CODE_CALLER, `Investigating with ${model?.name ?? 'the policy'}.`, {
    ...configuration,
    artifacts: initialHashes,
  });
  await tools.server.flush();
  const { recovery } = workspace.signingCase;

  const conversations = model ? await runConversations(run, model, turnOptions) : [];
  const { queue, examinedCount } = await examineAndReviewFindings(
    run,
    scan,
    model ? CODE_CALLER : { actor: 'investigator' },
  );
  const contexts = await correlateGroups(run, scan);

  await tools.server.flush();
  const finalHashes = await workspace.rehashEvidence(workspace.scope.path, { onProgress }).catch(() => []);
  if (canonicalizeJson(finalHashes) !== canonicalizeJson(initialHashes))
    throw new UnstompError('evidence-changed', 'the evidence changed during the run');
  const { other_rules: olderVerdictCount } = await tools.callTool('verify_db', {}, CODE_CALLER);
  // `Case` repairs a partial last line as a crash. If `recovery` changed during the run, the ledger was edited.
  if (workspace.signingCase.recovery !== recovery)
    throw new UnstompError('ledger-failed', 'data was appended to the ledger after its checkpoint during the run');

  const findings = scan.findings.length;
  guard.auditStep(
    'end',
    CODE_CALLER,
    `${examinedCount} of ${formatCount(findings, 'finding')} examined and reviewed. The evidence is unchanged.`,
    {
      ...guard.counts,
      outcome: 'complete',
      artifacts: finalHashes,
      findings,
      examined: examinedCount,
      queued: queue.length,
      passes: conversations.map(({ actor, ending, turns, tokens, remainingCount }) => ({
        actor,
        ending,
        turns,
        tokens,
        left: remainingCount,
      })),
    },
  );
  return { conversations, queue, examinedCount, contexts, olderVerdictCount };
}
