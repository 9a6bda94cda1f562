import type { InspectColor } from 'node:util';
import { isEstimated } from '../../case/query/estimate.ts';
import type { SignedFindingRef } from '../../case/scan/finding-refs.ts';
import type { LogEntry, VerdictBody } from '../../case/schema/bodies.ts';
import type { Serialized } from '../../case/schema/json.ts';
import { groupByEpisode } from '../../case/state.ts';
import { colorText, getTerminalWidth, wrapLine } from '../../core/terminal.ts';
import { escapeUnsafeCharacters, formatCount, formatNumber } from '../../core/text.ts';
import { type ReportedWrite, VERDICTS, type Verdict } from '../../engine/rules/judgement.ts';
import { getCauseName, getSourceLabel, getTimestampLabel } from '../terms.ts';
import { formatLabeledLine, TEXT_COLUMN, wrapLabeledLine } from './scan-summary.ts';

type PathPrefixGetter = (body: VerdictBody) => string;
type TimestampChange = VerdictBody['judgement']['changes'][number];

const TIME_WIDTH = 30;
/** The width of a row with three timestamps, the last of which has no padding. */
const TIME_ROW_WIDTH = TEXT_COLUMN + 3 * TIME_WIDTH - 2;
const INDENT = ' '.repeat(TEXT_COLUMN);
const MAX_DETAILED_GROUP_COUNT = 5;
const MAX_MEMBER_COUNT = 8;
const MAX_DONOR_COUNT = 3;

const VERDICT_STYLES: Readonly<Record<Verdict, InspectColor[]>> = {
  confirmed: ['bold', 'red'],
  provisional: ['bold', 'yellow'],
  anomaly: ['cyan'],
  unreadable: ['magenta'],
  clean: ['green'],
};

/** Returns `verdict` padded to `width` columns, in color if the output is a terminal. */
export function formatVerdict(verdict: Verdict, width = 0): string {
  return colorText(VERDICT_STYLES[verdict], verdict) + ' '.repeat(Math.max(0, width - verdict.length));
}

/**
 * Yields the counts by verdict, then `findings` by group, in the given order. The first `MAX_DETAILED_GROUP_COUNT`
 * groups are shown in detail, and each other group as one row. Lines that name a file are never wrapped, so that a
 * path with spaces can be copied.
 */
export function* formatFindingsTable(
  findings: readonly SignedFindingRef[],
  getPathPrefix: PathPrefixGetter,
): Generator<string> {
  if (findings.length === 0) return;
  const groups = groupByEpisode(findings, (findingRef) => findingRef);
  const findingsByVerdict = Map.groupBy(findings, ({ verdict }) => verdict);
  const counts = VERDICTS.flatMap((verdict) => {
    const count = findingsByVerdict.get(verdict)?.length;
    return count ? `${formatNumber(count)} ${formatVerdict(verdict)}` : [];
  });
  yield* wrapLine(`${counts.join(', ')} in ${formatCount(groups.length, 'group')}, most serious first`, 2);
  if (hasWidthForTimeColumns()) {
    yield '';
    yield `${'VERDICT'.padEnd(TEXT_COLUMN)}${formatTimeColumns('STORED IN $SI', 'ORIGINAL', 'LAST SET AT')}`;
  }
  for (const group of groups.slice(0, MAX_DETAILED_GROUP_COUNT)) yield* formatGroupDetails(group, getPathPrefix);
  yield '';
  if (groups.length <= MAX_DETAILED_GROUP_COUNT) return;
  yield `${'VERDICT'.padEnd(TEXT_COLUMN)}${formatGroupColumns('WHEN', 'FILES', 'GROUP')} FIRST FILE`;
  for (const group of groups.slice(MAX_DETAILED_GROUP_COUNT)) yield formatGroupRow(group, getPathPrefix);
  yield* wrapLabeledLine('', 'For the details of a file: unstomp explain EVIDENCE RECORD');
  yield '';
}

function hasWidthForTimeColumns(): boolean {
  return (getTerminalWidth() ?? TIME_ROW_WIDTH) >= TIME_ROW_WIDTH;
}

function formatTimeColumns(stored: string, original: string, setAt: string): string {
  return `${stored.padEnd(TIME_WIDTH)}${original.padEnd(TIME_WIDTH)}${setAt}`;
}

function formatGroupColumns(time: string, fileCount: string, group: string): string {
  return `${time.padEnd(18)}${fileCount.padStart(5)}  ${group.padEnd(15)}`;
}

function* formatGroupDetails(members: readonly SignedFindingRef[], getPathPrefix: PathPrefixGetter): Generator<string> {
  const [firstRef, ...otherRefs] = members;
  const firstLeaf = firstRef.readLeaf();
  yield '';
  yield `${formatVerdict(firstRef.verdict, TEXT_COLUMN)}${formatFileLabel(firstLeaf, getPathPrefix)}`;
  yield* formatFindingDetails(firstLeaf.body);
  if (otherRefs.length === 0) return;
  yield* wrapLabeledLine('group', `${firstRef.group ?? ''}, with ${formatCount(otherRefs.length, 'more file')}:`);
  for (const member of otherRefs.slice(0, MAX_MEMBER_COUNT)) {
    const verdictNote = member.verdict === firstRef.verdict ? '' : ` ${formatVerdict(member.verdict)}`;
    yield `${INDENT}${formatFileLabel(member.readLeaf(), getPathPrefix)}${verdictNote}`;
  }
  const omittedCount = otherRefs.length - MAX_MEMBER_COUNT;
  if (omittedCount > 0) yield `${INDENT}and ${omittedCount} more; --format jsonl lists each`;
}

function formatGroupRow(members: readonly SignedFindingRef[], getPathPrefix: PathPrefixGetter): string {
  const firstLeaf = members[0].readLeaf();
  const { file, judgement } = firstLeaf.body;
  const [change] = judgement.changes;
  const time = (change?.at ?? change?.original ?? file.fn?.changed)?.slice(0, 16).replace('T', ' ') ?? '';
  const estimateNote = change && change.at === null && isEstimated(change) ? '  (time estimated)' : '';
  const columns = formatGroupColumns(time, `${members.length}`, escapeUnsafeCharacters(judgement.group ?? ''));
  const label = formatFileLabel(firstLeaf, getPathPrefix);
  return `${formatVerdict(judgement.verdict, TEXT_COLUMN)}${columns} ${label}${estimateNote}`;
}

function formatFileLabel({ index, body }: LogEntry<VerdictBody>, getPathPrefix: PathPrefixGetter): string {
  const { path, deleted, record } = body.file;
  const displayPath = escapeUnsafeCharacters(`${getPathPrefix(body)}${path || '[no name]'}`);
  return `${displayPath}${deleted ? ' [deleted]' : ''}  (record ${record}, leaf ${index})`;
}

function* formatFindingDetails({ judgement }: VerdictBody): Generator<string> {
  const { changes, acts: writes = [], methods, donors, summary } = judgement;
  for (const change of changes) yield* formatChange(change);
  for (const { field, original, sources } of changes.filter((change) => isEstimated(change))) {
    const basis = `according to ${getSourceLabel(sources[0])} alone`;
    yield* wrapLabeledLine('estimate', `${getTimestampLabel(field)} was ${original}, ${basis}`);
  }
  for (const write of writes) {
    if (write.before === null || !changes.some(({ field }) => field === write.field)) continue;
    yield* wrapLabeledLine('set', `${write.at ?? 'time not recorded'}  ${formatTimestampWrite(write)}`);
  }
  if (methods.length > 0) yield* wrapLabeledLine('how', methods.map(({ detail }) => detail).join('; '));
  if (donors.length > 0) {
    const paths = donors.slice(0, MAX_DONOR_COUNT).map(({ path }) => escapeUnsafeCharacters(path));
    yield formatLabeledLine('donor', `${paths.join(' or ')}${donors.length > MAX_DONOR_COUNT ? ' or another' : ''}`);
  }
  for (const [index, sentence] of summary.split(/(?<=\.) /).entries()) {
    yield* wrapLabeledLine(index === 0 ? 'why' : '', sentence);
  }
}

/** Returns one row of three columns, or one labeled line for each value if the terminal is too narrow. */
function formatChange(change: TimestampChange): string[] {
  const { field, stored } = change;
  const original = isEstimated(change) ? 'only estimated' : (change.original ?? 'unknown');
  const setAt = change.at ?? 'not recorded';
  if (hasWidthForTimeColumns()) return [formatLabeledLine(field, formatTimeColumns(stored, original, setAt))];
  return [
    formatLabeledLine(field, `stored in $SI  ${stored}`),
    `${INDENT}original       ${original}`,
    `${INDENT}last set at    ${setAt}`,
  ];
}

/** Formats one timestamp write, with the previous value if it is known. */
export function formatTimestampWrite(write: Serialized<ReportedWrite>): string {
  const { field, before, after, source, cause, process } = write;
  const notes = [getSourceLabel(source), process && `by ${process}`, cause && `explained by ${getCauseName(cause)}`];
  const values = `${before ? `${before} -> ` : 'set to '}${after}`;
  return escapeUnsafeCharacters(`${getTimestampLabel(field)} ${values} (${notes.filter(Boolean).join(', ')})`);
}
