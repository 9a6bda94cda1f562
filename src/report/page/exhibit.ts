import type { StampBody } from '../../case/schema/bodies.ts';
import type { CaseLeaf, ScanState } from '../../case/state.ts';
import { describeRulesRelease } from '../../case/verify/verify-verdict.ts';
import { formatCount, formatList, formatNumber } from '../../core/text.ts';
import { type Child, h, renderLink } from './dom.ts';
import type { Report } from './model.ts';

const MAX_VALUE_COUNT = 4;

/** Renders the case number, the examiner, the signing releases and the time stamp status. */
export function renderExhibitDetails(report: Report): HTMLElement {
  const { exhibits, stamps, findings, notedFiles } = report;
  const latestExhibits = [...new Map(exhibits.map(({ caseIndex, body }) => [caseIndex, body])).values()];
  const notes = [...findings, ...notedFiles].flatMap(({ notes }) => notes);
  const releases = [
    ...listAllScans(report).map(({ body }) =>
      body.release ? `Unstomp ${body.release}` : describeRulesRelease(body.rules),
    ),
    ...[...notes, ...stamps].map(({ body }) => body.release && `Unstomp ${body.release}`),
  ];
  const renderEntry = (title: string, value: Child) => h('div', h('dt', title), h('dd', value));
  return h(
    'dl.exhibit',
    renderEntry('Case number', renderDistinctValues(latestExhibits.map(({ caseNumber }) => caseNumber))),
    renderEntry(
      'Examiner',
      renderDistinctValues([...latestExhibits, ...notes.map(({ body }) => body)].map(({ examiner }) => examiner)),
    ),
    renderEntry('Signed with', renderDistinctValues(releases)),
    renderEntry('Time stamp', renderStampSummary(report)),
  );
}

export function listAllScans({ hosts, unread }: Report): ScanState[] {
  return [...hosts.flatMap(({ scans }) => scans), ...unread];
}

/** Returns the tree size that the stamp claims to cover, which is the second line of its checkpoint. */
export function countStampedLeaves({ body, index }: CaseLeaf<StampBody>): number {
  return Math.min(index, Number(body.checkpoint.split('\n', 2)[1]) || 0);
}

/** Counts the leaves of case `caseIndex` that no time stamp covers, excluding stamp leaves. */
export function countUnstampedLeaves({ stamps, cases }: Report, caseIndex: number): number {
  const caseStamps = stamps.filter((stamp) => stamp.caseIndex === caseIndex);
  const stampedCount = Math.max(0, ...caseStamps.map(countStampedLeaves));
  return (
    (cases[caseIndex].checkpoint?.size ?? 0) -
    stampedCount -
    caseStamps.filter(({ index }) => index >= stampedCount).length
  );
}

function renderStampSummary(report: Report): Child {
  if (report.stamps.length === 0) return 'None';
  const unstampedCount = report.cases.reduce((sum, _, caseIndex) => sum + countUnstampedLeaves(report, caseIndex), 0);
  return [
    report.stamps.length > 1 ? `${formatNumber(report.stamps.length)} present, ` : 'Present, ',
    renderLink('stamps', 'not checked by this page'),
    unstampedCount > 0 && `. ${formatCount(unstampedCount, 'later statement has', 'later statements have')} none.`,
  ];
}

function renderDistinctValues(values: readonly (string | null | undefined)[]): Child {
  const distinctValues = [...new Set(values.flatMap((value) => value || []))].sort();
  return h('bdi', formatList(distinctValues, MAX_VALUE_COUNT) || 'Not given');
}
