import { Case } from '../case/case.ts';
import { discoverEvidence, nameHosts } from '../case/scan/hosts.ts';
import { scanImage } from '../case/scan/scan-image.ts';
import { prefixErrorWithPath, UnstompError } from '../core/errors.ts';
import { clearProgress, printDiagnostic, showProgress } from '../core/output.ts';
import { getDeviceWriteWarning } from '../evidence/device.ts';
import { formatScanSummary } from '../report/text/scan-summary.ts';
import { printCheckpoint, printKeyCreated } from './case-access.ts';
import { ExitStatus, getScanExitStatus } from './exit-status.ts';
import { DEFAULT_CASE, getOpenOptions } from './options.ts';
import type { ScanArguments } from './scan-output.ts';
import { ScanOutput } from './scan-output.ts';

/** A table prints few findings in full, so the others are evaluated again for signing rather than kept in memory. */
const MAX_CACHED_TABLE_FINDING_COUNT = 2000;

export async function runScan(args: ScanArguments): Promise<ExitStatus> {
  const { itemPaths, nonEvidence } = await discoverEvidence(args.evidence);
  const { hosts, repeats } = nameHosts(itemPaths);
  validateScanArguments(args, hosts.length);
  const signingCase = await Case.open(args.case, { ...args, onKeyCreated: printKeyCreated });
  for (const path of repeats) printDiagnostic(`${path} was given more than once, and is scanned once.`);
  for (const path of args.evidence) {
    const warning = await getDeviceWriteWarning(args.case, path);
    if (warning) printDiagnostic(warning);
  }
  const exitStatus =
    hosts.length === 1
      ? await scanSingleHost(signingCase, hosts[0].path, args)
      : await (await import('./run-sweep.ts')).runSweep(signingCase, hosts, nonEvidence, args);
  printCheckpoint(signingCase);
  return exitStatus;
}

function validateScanArguments(args: ScanArguments, hostCount: number): void {
  const { workers = 1 } = args;
  if (!Number.isInteger(workers) || workers < 1) {
    throw new UnstompError('usage', '--workers takes a whole number, 1 or more');
  }
  const singleHostOption = (['usn', 'logfile', 'boot', 'name'] as const).find((option) => args[option] !== undefined);
  if (singleHostOption && hostCount > 1) {
    throw new UnstompError('usage', `--${singleHostOption} goes with one evidence item, and you gave ${hostCount}`);
  }
}

async function scanSingleHost(signingCase: Case, path: string, args: ScanArguments): Promise<ExitStatus> {
  const { format, all, name } = args;
  const output = await ScanOutput.open(format, false);
  // With no --case and no existing case, an unreadable file is probably a mistake, so it creates no case.
  const recordUnread = signingCase.checkpoint !== undefined || signingCase.directory !== DEFAULT_CASE;
  const options = {
    ...getOpenOptions(args),
    name,
    recordUnread,
    maxCachedFindingCount: format === 'table' ? MAX_CACHED_TABLE_FINDING_COUNT : undefined,
    visit: output.format.visit,
    onProgress: showProgress,
  };
  const { open, findingRefs, close, reused, examination } = await scanImage(signingCase, path, options).catch(
    prefixErrorWithPath(path),
  );
  clearProgress();
  output.registerScan(open.body);
  await output.writeFindings(findingRefs, examination);
  if (all) await output.writeCleanRecords(examination);
  await output.writeSummary(formatScanSummary(open.body, close.body));
  if (reused) printDiagnostic(`The case already holds this scan, as ${open.body.evidence}, from leaf ${open.index}.`);
  for (const earlier of signingCase.listOtherHostScans(open)) {
    printDiagnostic(
      `The scan of ${earlier.body.evidence} from leaf ${earlier.index} has the same $MFT: the two count as one host.`,
    );
  }
  if (name !== undefined && signingCase.hasUnreadScan(name)) {
    printDiagnostic(
      `${name} stays unread: the case holds these bytes under another name, so they are not a copy of it.`,
    );
    return ExitStatus.Failed;
  }
  return getScanExitStatus(open.body, findingRefs.length);
}
