import { formatCount, formatNumber } from '../../core/text.ts';
import { VERDICTS } from '../../engine/rules/judgement.ts';
import { describeFinding } from './change-description.ts';
import { renderDecisionTags } from './decisions.ts';
import { type Child, h, renderEvidenceText, renderLink, setAttributes } from './dom.ts';
import { renderExhibitDetails } from './exhibit.ts';
import { renderShortDefinition } from './glossary.ts';
import { describeGroup } from './group-panel.ts';
import { isFullyRead, renderHostList } from './hosts.ts';
import { capitalize, renderFileLink, renderVerdictBadge } from './labels.ts';
import { listLimitations } from './limitations.ts';
import { type Finding, formatFindingLocation, type Group, type Report } from './model.ts';

const MAX_FILE_LINK_COUNT = 5;
/** Singular and plural forms. */
const HEADLINES = {
  confirmed: ['had its timestamps rewritten', 'had their timestamps rewritten'],
  provisional: ['shows signs of rewritten timestamps', 'show signs of rewritten timestamps'],
  anomaly: ['has suspicious timestamps', 'have suspicious timestamps'],
};

/** Renders the summary: the verdict counts, the hosts, the decisions and the limitations of the evidence. */
export function renderOverview(report: Report): HTMLElement {
  const tiles = VERDICTS.filter((verdict) => verdict !== 'unreadable' || report.counts.unreadable > 0).map((verdict) =>
    h(
      `li${report.counts[verdict] === 0 ? '.none' : ''}`,
      h('span.number', formatNumber(report.counts[verdict])),
      renderVerdictBadge(verdict),
      h('p', renderShortDefinition(capitalize(verdict))),
    ),
  );
  const limitations = listLimitations(report).map((limitation) => h('li', limitation));
  const section = h(
    'section.overview',
    renderExhibitDetails(report),
    h('h1', formatHeadline(report)),
    renderIntroduction(report),
    report.groups.length > 0 && renderMostSeriousGroup(report.groups[0], report),
    renderReviewState(report),
    h('ul.tiles', tiles),
    h(
      '.columns',
      h('div', h('h2', 'Where'), renderHostList(report)),
      h('div', h('h2', 'What the evidence could not show'), h('ul.limits', limitations)),
    ),
  );
  return setAttributes(section, { id: 'summary' });
}

export function formatHeadline({ counts, hosts, unread, findings, decided }: Report): string {
  if (findings.length > 0 && decided.open === 0 && counts.confirmed === 0) {
    const suspicious = formatCount(
      findings.length,
      'file with suspicious timestamps',
      'files with suspicious timestamps',
    );
    return `Of ${suspicious}, the examiner judged ${decided.malicious > 0 ? formatNumber(decided.malicious) : 'none'} malicious`;
  }
  const verdict = (['confirmed', 'provisional', 'anomaly'] as const).find((verdict) => counts[verdict] > 0);
  if (verdict) {
    const affectedHostCount = hosts.filter(({ counts }) => counts[verdict] > 0).length;
    const hostText = hosts.length + unread.length > 1 ? ` on ${formatCount(affectedHostCount, 'host')}` : '';
    return `${formatCount(counts[verdict], 'file')}${hostText} ${HEADLINES[verdict][counts[verdict] > 1 ? 1 : 0]}`;
  }
  if (!hosts.some(({ current }) => current.close)) return 'No evidence was examined to the end';
  const isComplete =
    unread.length === 0 &&
    counts.unreadable === 0 &&
    hosts.every(({ current }) => current.close && isFullyRead(current.body));
  return `No forged timestamps were found${isComplete ? '' : ' in what could be read'}`;
}

function renderIntroduction({ counts, hosts, unread, findings, groups }: Report): HTMLElement {
  const fileCount = Object.values(counts).reduce((sum, fileCount) => sum + fileCount);
  const hostText = `${unread.length > 0 ? `${formatNumber(hosts.length)} of ` : ''}${formatCount(hosts.length + unread.length, 'host')}`;
  const unconfirmedCount = counts.provisional + counts.anomaly;
  const more = counts.confirmed > 0 ? 'more ' : '';
  return h(
    'p.lede',
    `Unstomp examined ${formatCount(fileCount, 'file or directory', 'files and directories')} on ${hostText}. `,
    unconfirmedCount > 0 && [
      counts.confirmed === 0 && 'Nothing is confirmed. ',
      `${formatCount(unconfirmedCount, `${more}file has suspicious timestamps, which`, `${more}files have suspicious timestamps, which`)} may be harmless. `,
    ],
    groups.length < findings.length && `The findings fall into ${formatCount(groups.length, 'group')}.`,
  );
}

function renderMostSeriousGroup(group: Group, { groups, hosts }: Report): HTMLElement {
  const { files } = group;
  return h(
    `.first.${files[0].body.judgement.verdict}`,
    h(
      'p',
      groups.length > 1 && 'The most serious: ',
      files.length > 1 && `${groups.length > 1 ? 'a' : 'A'} group of ${formatNumber(files.length)} (`,
      renderFileLinks(files),
      files.length > 1 && ')',
      hosts.length > 1 && [' on ', renderEvidenceText(formatFindingLocation(files[0]))],
      ' ',
      renderDecisionTags(files),
    ),
    h('p', files.length > 1 ? describeGroup(group) : describeFinding(files[0].body), ' All times are UTC.'),
  );
}

function renderReviewState({ decided: { malicious, benign, open }, findings, notedFiles, disputes }: Report): Child {
  const maliciousFiles = notedFiles.filter(({ decision }) => decision === 'malicious');
  const sentences = [
    findings.length > 0 && [
      malicious + benign > 0
        ? [
            renderLink('decisions', `${formatNumber(malicious + benign)} decided`),
            ` (${formatNumber(malicious)} malicious, ${formatNumber(benign)} benign)`,
          ]
        : '0 decided',
      ', ',
      renderLink('review', `${formatNumber(open)} open`),
      '. ',
    ],
    maliciousFiles.length > 0 && [
      'Also judged malicious, though not for forged times: ',
      renderFileLinks(maliciousFiles),
      '. ',
    ],
    disputes.size > 0 && renderLink('trail', `The agent disputes ${formatCount(disputes.size, 'finding')}.`),
  ];
  return sentences.some(Boolean) && h('p.review-state', h('strong', 'The examiner’s review: '), sentences);
}

function renderFileLinks(files: readonly Finding[]): Child {
  return [
    files.slice(0, MAX_FILE_LINK_COUNT).map((file, index) => [index > 0 && ', ', renderFileLink(file)]),
    files.length > MAX_FILE_LINK_COUNT && ` and ${formatNumber(files.length - MAX_FILE_LINK_COUNT)} more`,
  ];
}
