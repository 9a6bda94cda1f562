import type { CaseState, FileState } from '../../case/state.ts';
import { escapeUnsafeCharacters, formatCount, formatNumber } from '../../core/text.ts';
import { formatVerdict } from './findings-table.ts';

const VERDICT_WIDTH = 12;

/** Yields one row for each of `groups`, with the path of its first file. */
export function* formatReviewQueue({ hosts }: CaseState, groups: readonly FileState[][]): Generator<string> {
  if (groups.length > 0)
    yield formatQueueRow('LEAF', 'FILES', 'VERDICT'.padEnd(VERDICT_WIDTH), 'DECISION', 'FIRST FILE');
  for (const files of groups) {
    const [{ index, body, host }] = files;
    const decisions = [...new Set(files.map(({ decision }) => decision ?? 'open'))];
    const decision = decisions.length === 1 ? decisions[0] : decisions.includes('open') ? 'part open' : 'mixed';
    const path = `${hosts.length > 1 ? `${host.name}:` : ''}${body.file.path || `[record ${body.file.record}]`}`;
    yield formatQueueRow(
      `${index}`,
      formatNumber(files.length),
      formatVerdict(body.judgement.verdict, VERDICT_WIDTH),
      decision,
      escapeUnsafeCharacters(path),
    );
  }
}

export function formatDecisionCounts({ findings, decided: { malicious, benign, open } }: CaseState): string {
  return `${formatCount(findings.length, 'finding')}: ${formatNumber(malicious)} malicious, ${formatNumber(benign)} benign, ${formatNumber(open)} open.`;
}

function formatQueueRow(leaf: string, files: string, paddedVerdict: string, decision: string, path: string): string {
  return `${leaf.padStart(6)} ${files.padStart(6)}  ${paddedVerdict} ${decision.padEnd(10)} ${path}`;
}
