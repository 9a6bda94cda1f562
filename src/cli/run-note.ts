import type { Case } from '../case/case.ts';
import { decideFindings } from '../case/notes.ts';
import type { Decision } from '../case/schema/bodies.ts';
import { groupCaseFindings } from '../case/state.ts';
import { UnstompError } from '../core/errors.ts';
import { printLines } from '../core/output.ts';
import { formatCount } from '../core/text.ts';
import { formatDecisionCounts, formatReviewQueue } from '../report/text/review-queue.ts';
import { type CaseArguments, openExistingCase, printCheckpoint } from './case-access.ts';
import { ExitStatus } from './exit-status.ts';

interface NoteArguments extends CaseArguments {
  readonly leaves?: readonly string[];
  readonly decision?: Decision;
  readonly text?: string;
  /** Empty if `--group` is given with no value. */
  readonly group?: string;
}

export async function runNote({ leaves = [], decision, text, group, ...args }: NoteArguments): Promise<ExitStatus> {
  const isNote = leaves.length > 0 || [decision, text, group].some((value) => value !== undefined);
  if (!isNote) return printReviewQueue(await openExistingCase(args), args);
  if (decision === undefined || text === undefined) {
    throw new UnstompError('usage', 'a note needs both --decision and --text');
  }
  const signingCase = await openExistingCase(args);
  const about = leaves
    .flatMap((list) => list.split(',').filter(Boolean))
    .flatMap((range) => parseLeafRange(range, signingCase.checkpoint?.size ?? 0));
  const groups = group === undefined ? [] : group === '' ? about : [group];
  const { note, fileCount, supersededCount } = await decideFindings(signingCase, { about, decision, text }, groups);
  const superseded =
    supersededCount > 0 ? ` It supersedes the earlier note on ${formatCount(supersededCount, 'file')}.` : '';
  await printLines([
    `Signed as leaf ${note.index}: ${formatCount(fileCount, 'file')} ${decision}.${superseded}`,
    formatDecisionCounts(signingCase.getState()),
  ]);
  printCheckpoint(signingCase);
  return ExitStatus.Clear;
}

async function printReviewQueue(signingCase: Case, { examiner, caseNumber }: CaseArguments): Promise<ExitStatus> {
  const state = signingCase.getState();
  await printLines([...formatReviewQueue(state, groupCaseFindings(state)), formatDecisionCounts(state)]);
  if (examiner === undefined && caseNumber === undefined) return ExitStatus.Clear;
  // An empty append signs only the exhibit details.
  await signingCase.appendAll([]);
  printCheckpoint(signingCase);
  return ExitStatus.Clear;
}

/** Expands `range`, such as `6` or `6-14`, to leaf indexes below `leafCount`. */
function parseLeafRange(range: string, leafCount: number): number[] {
  const [, from, to = from] = /^(\d+)(?:-(\d+))?$/.exec(range) ?? [];
  const first = Number(from);
  const last = Number(to);
  if (!(first <= last))
    throw new UnstompError('usage', `a leaf is a number or a range such as 6-14, and ${range} is not`);
  if (last >= leafCount) {
    throw new UnstompError('no-such-leaf', `there is no leaf ${to}: the case has leaves 0 to ${leafCount - 1}`);
  }
  return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
}
