import type { Case } from '../case/case.ts';
import { isUnreadScan } from '../case/identity.ts';
import type { SignedFindingRef } from '../case/scan/finding-refs.ts';
import type { Host } from '../case/scan/hosts.ts';
import { sweepHosts } from '../case/scan/sweep-hosts.ts';
import type { LogEntry, VerdictBody } from '../case/schema/bodies.ts';
import { clearProgress, printDiagnostic, showProgress } from '../core/output.ts';
import { compareBySeverity } from '../engine/judged-volume.ts';
import type { DirectoryInventory } from '../evidence/inventory.ts';
import { SweepSummary } from '../report/text/sweep-summary.ts';
import { ExitStatus, getScanExitStatus } from './exit-status.ts';
import type { ScanArguments } from './scan-output.ts';
import { ScanOutput } from './scan-output.ts';

/** Formats that need the examination are printed host by host, so each host is read once. Others are ranked overall. */
export async function runSweep(
  signingCase: Case,
  hosts: readonly Host[],
  nonEvidence: DirectoryInventory['nonEvidence'],
  args: ScanArguments,
): Promise<ExitStatus> {
  const output = await ScanOutput.open(args.format, true);
  const examineOptions = args.all || output.format.needsColumns ? { visit: output.format.visit } : undefined;
  const summary = new SweepSummary();
  const pendingFindings: SignedFindingRef[] = [];
  const exitStatuses: ExitStatus[] = [];
  for await (const sweptHost of sweepHosts(signingCase, hosts, {
    workers: args.workers,
    password: args.password,
    examineOptions,
  })) {
    const { host, open, findingRefs, examination } = sweptHost;
    summary.addScan(sweptHost);
    output.registerScan(open.body);
    exitStatuses.push(getScanExitStatus(open.body, findingRefs.length));
    if (isUnreadScan(open.body)) printDiagnostic(`unstomp: ${host.path}: ${open.body.refused[0].cause}`);
    if (examination) {
      clearProgress();
      await output.writeFindings(findingRefs, examination);
      if (args.all) await output.writeCleanRecords(examination);
    } else {
      for (const findingRef of findingRefs) pendingFindings.push(createLedgerBackedRef(signingCase, findingRef));
    }
    showProgress('hosts', exitStatuses.length, hosts.length);
  }
  clearProgress();
  await output.writeFindings(pendingFindings.sort(compareBySeverity));
  await output.writeSummary(summary.formatLines(nonEvidence));
  return (
    [ExitStatus.Failed, ExitStatus.Found].find((exitStatus) => exitStatuses.includes(exitStatus)) ?? ExitStatus.Clear
  );
}

/** Returns a reference that reads its body from the ledger, so that the host's findings can be garbage-collected. */
function createLedgerBackedRef(
  signingCase: Case,
  { verdict, score, group, volume, scan, index }: SignedFindingRef,
): SignedFindingRef {
  return {
    verdict,
    score,
    group,
    volume,
    scan,
    index,
    readLeaf: () => signingCase.readLeaf(index) as LogEntry<VerdictBody>,
  };
}
