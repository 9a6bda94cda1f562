import { formatNumber } from '../../core/text.ts';
import { CAUSE_DESCRIPTIONS } from '../../engine/sentences.ts';
import { h, renderEvidenceText, renderSection, setHorizontalPosition } from './dom.ts';
import { capitalize, renderFileLink, renderVerdictBadge } from './labels.ts';
import { type Finding, formatFindingLocation, getDisplayPath, type Report } from './model.ts';
import { renderPagedList } from './pager.ts';

const INITIAL_ROW_COUNT = 10;

/** Falls back to the code of a `reason` from another rules version. */
export function describeCleanReason(reason: string): string {
  return Object.hasOwn(CAUSE_DESCRIPTIONS, reason)
    ? CAUSE_DESCRIPTIONS[reason][0]
    : `${capitalize(reason.replaceAll('-', ' '))}.`;
}

/** Renders the number of clean files for each ordinary cause. */
export function renderExplainedSection({ hosts, asked }: Report): HTMLElement {
  const totals = new Map<string, number>();
  for (const [reason, fileCount] of hosts.flatMap(({ current }) => Object.entries(current.close?.explained ?? {}))) {
    totals.set(reason, (totals.get(reason) ?? 0) + fileCount);
  }
  const consistentCount = totals.get('consistent') ?? 0;
  totals.delete('consistent');
  const reasons = [...totals].sort((a, b) => b[1] - a[1]);
  const rows = reasons.map(([reason, fileCount]) =>
    h(
      'li',
      h('span.number', formatNumber(fileCount)),
      h(
        'div',
        h('.lane.bare', setHorizontalPosition(h('.bar'), 0, (100 * fileCount) / reasons[0][1])),
        h('p', describeCleanReason(reason), ' ', h('code.faint', reason)),
      ),
    ),
  );
  const explainedCount = reasons.reduce((sum, [, fileCount]) => sum + fileCount, 0);
  const intro =
    'Copying, installing and saving all leave odd-looking times. ' +
    `Of the clean files, ${formatNumber(consistentCount)} showed no contradiction and ${formatNumber(explainedCount)} fit an ordinary cause.`;
  return renderSection(
    'explained',
    'Explained away',
    intro,
    h('ul.rows.explained', rows),
    asked.length > 0 && [
      h('h3', 'Clean files that were asked about'),
      renderPagedList('ul.rows', asked, INITIAL_ROW_COUNT, renderRequestedFileRow),
    ],
  );
}

function renderRequestedFileRow(file: Finding): HTMLElement {
  const location = h('p.fact', renderEvidenceText(formatFindingLocation(file)), ` · ${file.body.judgement.summary}`);
  return h('li', renderVerdictBadge('clean'), h('div', renderFileLink(file, getDisplayPath(file)), location));
}
