import { findCreationEstimate, formatEstimate } from '../case/query/estimate.ts';
import { escapeUnsafeCharacters, formatCount, formatNumber } from '../core/text.ts';
import { type FindingIndex, type FindingLeaf, getFindingIndex } from '../mcp/findings.ts';
import { formatLabeledLine } from '../report/text/scan-summary.ts';
import { type ConversationResult, MAX_TURN_COUNT } from './conversation.ts';
import type { GroupContext, Link, Links } from './correlation.ts';
import type { RetractedStatement } from './guard.ts';
import type { Investigation } from './investigate.ts';
import { isDisputed, type QueuedFinding } from './policy.ts';

const MAX_PRINTED_QUEUE_COUNT = 20;
const MAX_PRINTED_RETRACTION_COUNT = 5;

const ENDING_TEXTS: Record<ConversationResult['ending'], string> = {
  finished: 'finished',
  stopped: 'stopped early',
  'cut-off': 'was truncated',
  failed: 'failed',
  capped: 'reached its turn limit',
};

const LINK_SECTIONS = {
  suspects: { label: 'suspect', maxCount: 4 },
  related: { label: 'related', maxCount: 4 },
  ran: { label: 'ran', maxCount: 6 },
  arrived: { label: 'other', maxCount: 3 },
} as const;
const SUBSECOND_PATTERN = /\.\d+Z$/;

/** Formats `path` for the terminal, prefixed with `volume` if the evidence has several. */
type PathFormatter = (volume: string, path: string | undefined) => string;

/** Yields the lines that follow the scan summary: context, review queue, retractions, run summary and narration. */
export function* formatInvestigation(investigation: Investigation): Generator<string> {
  const { queue, conversations, open, contexts, retractedStatements } = investigation;
  const formatPath: PathFormatter = (volume, path) =>
    escapeUnsafeCharacters(`${open.body.volumes.length > 1 ? `${volume}:` : ''}${path || '[no name]'}`);
  yield* formatGroupContexts(contexts, getFindingIndex(investigation), formatPath);
  yield* formatReviewQueue(queue, formatPath);
  yield* formatRetractions(retractedStatements, formatPath);
  yield* ['', `RUN ${investigation.runId}`, ...formatRunSummary(investigation)];
  const narration = conversations[0]?.narration;
  if (!narration) return;
  yield* ['', 'NARRATION: unverified model output; it affects no verdict, count or exit status'];
  // The `|` prefix prevents a model from forging table rows.
  for (const text of narration.split(/\r?\n/)) yield `  | ${escapeUnsafeCharacters(text)}`;
}

/** Lists each disputed finding individually, then the other queued findings by group. */
function* formatReviewQueue(queue: readonly QueuedFinding[], formatPath: PathFormatter): Generator<string> {
  if (queue.length === 0) return;
  const undisputed = getFindingIndex({
    findings: queue.filter((queued) => !isDisputed(queued)).map(({ finding }) => finding),
  });
  const items = [
    ...queue.filter(isDisputed).map((queued) => ({ ...queued, otherCount: 0 })),
    ...undisputed.groups.map(({ members }) => ({
      finding: members[0],
      objections: [],
      modelObjection: null,
      otherCount: members.length - 1,
    })),
  ];
  yield* ['', `REVIEW QUEUE: ${formatCount(queue.length, 'finding')} to decide with unstomp note`];
  for (const { finding, objections, modelObjection, otherCount } of items.slice(0, MAX_PRINTED_QUEUE_COUNT)) {
    const { volume, file, judgement } = finding.body;
    const suffix = otherCount === 0 ? '' : ` and ${formatNumber(otherCount)} more of ${judgement.group}`;
    yield `${judgement.verdict.padEnd(13)}${formatPath(volume, file.path)}  (record ${file.record}, leaf ${finding.index})${suffix}`;
    for (const objection of objections) yield formatLabeledLine('sceptic', objection);
    if (modelObjection !== null)
      yield formatLabeledLine('model', `disagrees, unverified: ${escapeUnsafeCharacters(modelObjection)}`);
  }
  const omittedCount = items.slice(MAX_PRINTED_QUEUE_COUNT).reduce((sum, { otherCount }) => sum + 1 + otherCount, 0);
  if (omittedCount > 0) yield `  and ${formatCount(omittedCount, 'more finding')}; unstomp report lists them`;
}

function* formatRetractions(
  retractedStatements: readonly RetractedStatement[],
  formatPath: PathFormatter,
): Generator<string> {
  if (retractedStatements.length > 0)
    yield* ['', 'RETRACTIONS: hypotheses and claims that the evidence refuted; no verdict is changed'];
  for (const { recordState, withdrawn, reason, byModel } of retractedStatements.slice(
    0,
    MAX_PRINTED_RETRACTION_COUNT,
  )) {
    yield `${formatPath(recordState.volume, recordState.path)}  (record ${recordState.record})${byModel ? ', in a model’s turn, unverified' : ''}`;
    yield* [
      formatLabeledLine('retracted', escapeUnsafeCharacters(withdrawn)),
      formatLabeledLine('reason', escapeUnsafeCharacters(reason)),
    ];
  }
  if (retractedStatements.length > MAX_PRINTED_RETRACTION_COUNT)
    yield `  and ${formatNumber(retractedStatements.length - MAX_PRINTED_RETRACTION_COUNT)} more in the report’s audit trail`;
}

function* formatRunSummary({
  conversations,
  findings,
  examinedCount,
  olderVerdictCount,
  counts,
}: Investigation): Generator<string> {
  const formatTotal = (getCount: (conversation: ConversationResult) => number) =>
    formatNumber(conversations.reduce((sum, conversation) => sum + getCount(conversation), 0));
  const tokenUsage = `${formatTotal(({ tokens }) => tokens.input)} tokens in, ${formatTotal(({ tokens }) => tokens.output)} out`;
  yield formatLabeledLine(
    'model',
    conversations.length === 0
      ? 'none: offline policy'
      : `${formatTotal(({ turns }) => turns)} of ${MAX_TURN_COUNT} turns, ${tokenUsage}`,
  );
  for (const { actor, ending, cause, remainingCount } of conversations) {
    const causeNote = cause === undefined ? '' : ` (${escapeUnsafeCharacters(cause)})`;
    const suffix =
      remainingCount === 0 ? '' : `; code finished the remaining ${formatCount(remainingCount, 'finding')}`;
    yield formatLabeledLine('', `the ${actor} ${ENDING_TEXTS[ending]}${causeNote}${suffix}`);
  }
  yield formatLabeledLine(
    'covered',
    examinedCount === findings.length
      ? `${formatCount(examinedCount, 'finding')}, each examined and checked against its record and journal`
      : `${formatNumber(examinedCount)} of ${formatCount(findings.length, 'finding')} examined, sampled across groups; the rest keep their verdicts`,
  );
  const rejectionNote = counts.rejections === 0 ? '' : `; ${formatCount(counts.rejections, 'model action')} rejected`;
  yield formatLabeledLine(
    'trail',
    `${formatCount(counts.calls, 'tool call')} and ${formatCount(counts.claims, 'checked claim')}, all signed${rejectionNote}`,
  );
  yield formatLabeledLine('checked', 'the case verifies, and the hashes of the $MFT and journals are unchanged');
  if (olderVerdictCount > 0)
    yield formatLabeledLine(
      '',
      `${formatCount(olderVerdictCount, 'verdict')} of older rules in the case could not be re-derived: see verify-db`,
    );
}

/** Formats the events around each group. `findings` also includes the groups that have no context. */
function* formatGroupContexts(
  contexts: readonly GroupContext[],
  findings: FindingIndex,
  formatPath: PathFormatter,
): Generator<string> {
  if (contexts.length === 0) return;
  const groupCount = findings.groups.length;
  yield* ['', 'AROUND THE FINDINGS: events within five minutes. Proximity in time proves nothing'];
  for (const { group, correlatedCount, ...links } of contexts) {
    const { body } = group.members[0];
    const otherCount = group.members.length - 1;
    const sampleNote = correlatedCount < group.members.length ? `; the first ${correlatedCount} were followed up` : '';
    yield* [
      '',
      `${group.id}: ${formatPath(body.volume, body.file.path)}${otherCount > 0 ? ` and ${formatCount(otherCount, 'more file')}` : ''}${sampleNote}`,
    ];
    yield* formatEstimatedCreationTimes(group.members.slice(0, correlatedCount));
    const isEstimatedLink = ({ record, source, time }: Link) =>
      record !== null &&
      source === '$MFT' &&
      findings
        .getByRecord(body.volume, record)
        .some((finding) => findCreationEstimate(finding.body.judgement.changes, time));
    for (const section of Object.keys(LINK_SECTIONS) as (keyof Links)[])
      yield* formatLinks(section, links[section], isEstimatedLink);
    if (Object.values(links).every(({ length }) => length === 0))
      yield formatLabeledLine('nothing', 'notable besides the group’s own files');
  }
  yield '';
  if (groupCount > contexts.length)
    yield `${formatCount(groupCount - contexts.length, 'more group was', 'more groups were')} not followed up.`;
  yield 'For all events around a record: unstomp timeline EVIDENCE --around RECORD';
}

/** Flags estimated creation times, because the intervals in each link's `why` are measured from them. */
function* formatEstimatedCreationTimes(members: readonly FindingLeaf[]): Generator<string> {
  for (const { body } of members) {
    const estimate = findCreationEstimate(body.judgement.changes);
    if (!estimate?.original) continue;
    const time = estimate.original.replace(SUBSECOND_PATTERN, 'Z');
    yield formatLabeledLine(
      'estimate',
      `${time}  the inferred creation time of record ${body.file.record} is ${escapeUnsafeCharacters(formatEstimate(estimate))}`,
    );
  }
}

function* formatLinks(
  section: keyof Links,
  links: readonly Link[],
  isEstimatedLink: (link: Link) => boolean,
): Generator<string> {
  const printedLinks = links.slice(0, LINK_SECTIONS[section].maxCount);
  for (const [index, link] of printedLinks.entries()) {
    const { time, source, record, path, why } = link;
    const origin = record === null ? source : `record ${record}, ${source}`;
    yield formatLabeledLine(
      index === 0 ? LINK_SECTIONS[section].label : '',
      `${time.replace(SUBSECOND_PATTERN, 'Z')}  ${escapeUnsafeCharacters(path || '[no name]')}  (${escapeUnsafeCharacters(origin)}${isEstimatedLink(link) ? ', time estimated' : ''})`,
    );
    if (section !== 'arrived' || !why.startsWith('created ')) yield formatLabeledLine('', `  ${why}`);
  }
  if (links.length > printedLinks.length)
    yield formatLabeledLine('', `and ${formatNumber(links.length - printedLinks.length)} more`);
}
