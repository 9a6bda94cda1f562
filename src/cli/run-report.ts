import { printDiagnostic } from '../core/output.ts';
import { formatCount } from '../core/text.ts';
import { loadTrustedKeys } from '../ledger/key-files.ts';
import { formatVerification } from '../report/text/verification.ts';
import { writeReport } from '../report/write-report.ts';
import { ExitStatus } from './exit-status.ts';

export async function runReport(args: { case: string[]; key?: string[]; out: string }): Promise<ExitStatus> {
  const { written, cases } = await writeReport(args.case, await loadTrustedKeys(args.key), args.out);
  const failed = cases.filter(({ verification }) => !verification.verified);
  if (failed.length === 0) {
    printDiagnostic(`Wrote ${args.out} from ${formatCount(cases.length, 'verified case')}. Open it in a browser.`);
    return ExitStatus.Clear;
  }
  for (const { directory, verification } of failed) {
    printDiagnostic(`Case ${directory}:`);
    for (const line of formatVerification(verification)) printDiagnostic(line);
  }
  if (written) printDiagnostic(`Wrote ${args.out} from the valid leaves. It lists the excluded leaves.`);
  else printDiagnostic('No report was written: a report is built only from verified cases.');
  return ExitStatus.Found;
}
