import { listInputGaps } from '../../case/inventory.ts';
import type { ScanOpen } from '../../case/schema/bodies.ts';
import { formatCount, formatList } from '../../core/text.ts';
import { VERDICTS } from '../../engine/rules/judgement.ts';
import { type CrossHostPattern, PatternCounter } from '../cross-host-patterns.ts';
import { h, renderEvidenceText, renderSection } from './dom.ts';
import { getMethodLabel, quoteName, renderSearchLink } from './labels.ts';
import type { Host, Report } from './model.ts';
import { renderPagedList } from './pager.ts';
import { renderExactTime } from './time-format.ts';

const INITIAL_HOST_COUNT = 6;
const MAX_ALIAS_COUNT = 3;

const INITIAL_PATTERN_COUNT = 10;
const MAX_PATTERN_HOST_COUNT = 6;

/** Lists hosts with findings first, by severity, then unread hosts, then the others. */
export function renderHostList({ hosts, unread }: Report): HTMLElement {
  const getSortKey = ({ counts, current }: Host) => [
    ...VERDICTS.slice(0, -1).map((verdict) => counts[verdict]),
    Number(current.close === null),
  ];
  const rows = [
    ...hosts.map((host) => ({
      name: host.name,
      outcome: describeHostResult(host),
      otherScans: describeOtherScans(host),
      sortKey: getSortKey(host),
    })),
    ...unread.map(({ body }) => ({
      name: body.evidence,
      outcome: 'could not be read',
      otherScans: '',
      sortKey: [0, 0, 0, 0, 2],
    })),
  ].sort(
    (a, b) =>
      b.sortKey.map((value, index) => value - a.sortKey[index]).find(Boolean) ?? a.name.localeCompare(b.name, 'en'),
  );
  return renderPagedList('ul.hosts', rows, INITIAL_HOST_COUNT, ({ name, outcome, otherScans }) =>
    h('li', h('strong', renderEvidenceText(name)), h('span', outcome), otherScans && h('small', otherScans)),
  );
}

/** Returns the other evidence names under which the host was scanned. */
export function listHostAliases({ scans, current }: Host): string[] {
  const names = new Set(scans.map(({ body }) => body.evidence));
  names.delete(current.body.evidence);
  return [...names].sort();
}

export function isFullyRead(open: ScanOpen): boolean {
  return listInputGaps(open).length === 0;
}

export function formatReadErrors({ refused }: ScanOpen): string {
  return refused.map(({ cause }) => cause).join('; ');
}

function describeHostResult({ current: { body, close }, counts }: Host): string {
  const verdictCounts = VERDICTS.filter((verdict) => verdict !== 'clean' && counts[verdict] > 0).map((verdict) =>
    formatCount(counts[verdict], verdict, verdict === 'anomaly' ? 'anomalies' : verdict),
  );
  const gap = close === null ? 'scan incomplete' : !isFullyRead(body) && 'read in part';
  return [formatList(verdictCounts) || (close && 'nothing found'), gap].filter(Boolean).join('; ');
}

function describeOtherScans(host: Host): string {
  const supersededCount = host.scans.filter(({ state }) => state === 'superseded').length;
  const names = listHostAliases(host).map(quoteName);
  return [
    names.length > 0 && `Also scanned as ${formatList(names, MAX_ALIAS_COUNT)}, and counted once.`,
    supersededCount > 0 && `${formatCount(supersededCount, 'other scan is', 'other scans are')} superseded.`,
  ]
    .filter(Boolean)
    .join(' ');
}

export function renderAcrossHostsSection({ hosts }: Report): HTMLElement | false {
  const counter = new PatternCounter();
  for (const host of hosts) for (const { body } of host.findings) counter.addFinding(host.name, body.judgement);
  const sharedPatterns = counter.listSharedPatterns();
  const renderPattern = ({ kind, value, hosts, fileCount }: CrossHostPattern) =>
    h(
      'li',
      h('span.tag', kind === 'time' ? 'Same time' : 'Same method'),
      h(
        'div',
        kind === 'time'
          ? renderSearchLink(value, renderExactTime(value))
          : renderSearchLink(`method ${value}`, getMethodLabel(value)),
        h(
          'p.fact',
          `${formatCount(fileCount, 'file')} on ${formatCount(hosts.length, 'host')}: ${formatList(hosts, MAX_PATTERN_HOST_COUNT)}`,
        ),
      ),
    );
  const intro =
    'The same claimed time or the same method on several hosts may point to one intruder, or only to the same software.';
  return (
    sharedPatterns.length > 0 &&
    renderSection(
      'across',
      'Across hosts',
      intro,
      renderPagedList('ul.rows', sharedPatterns, INITIAL_PATTERN_COUNT, renderPattern),
    )
  );
}
