import { formatCount, formatList, formatNumber } from '../../core/text.ts';
import { type Child, h, renderEvidenceText, renderSection, setAttributes } from './dom.ts';
import { countStampedLeaves, countUnstampedLeaves, listAllScans } from './exhibit.ts';
import { capitalize, quoteName } from './labels.ts';
import { formatLeafName, type Report } from './model.ts';
import { renderPagedList } from './pager.ts';

const INITIAL_ROW_COUNT = 5;
const MAX_EVIDENCE_NAME_COUNT = 6;

export function sumBy<T>(items: readonly T[], getValue: (item: T) => number): number {
  return items.reduce((total, item) => total + getValue(item), 0);
}

/** Renders the checks that the page ran, and the commands for those that it cannot run. */
export function renderVerificationSection(report: Report, keyCheck: Child): HTMLElement {
  const { cases } = report;
  const leafCount = sumBy(cases, ({ checkpoint }) => checkpoint?.size ?? 0);
  const rederived = sumBy(cases, ({ rederived }) => rederived);
  const olderRulesCount = sumBy(cases, ({ otherRules }) => otherRules);
  const intro =
    `This page carries ${formatCount(leafCount, 'signed statement')} (leaves), and is drawn from nothing else. When it opened, it ` +
    'checked every signature, checked that no leaf was changed, removed or moved, and worked out ' +
    `${formatCount(rederived, 'verdict')} again from the signed facts. ` +
    (olderRulesCount > 0 ? `It could not do so for ${formatCount(olderRulesCount, 'verdict')} of older rules. ` : '') +
    'It has not seen the evidence itself.';
  return renderSection(
    'verification',
    'Verification',
    intro,
    h('h3', 'Who signed it'),
    h(
      'p',
      'Anyone can make a key under any name, and the examiner’s name and case number are the signer’s own word. ',
      'A key means something only if the examiner gave you the same key by another route.',
    ),
    keyCheck,
    setAttributes(h('h3', 'When it was signed'), { id: 'stamps' }),
    renderStamps(report),
    h('h3', 'A page cannot vouch for its own code'),
    h(
      'p',
      'Whoever can edit this file can also make it say “Verified”, or show other findings, and a printout proves nothing. For proof, check the file with your own copy of Unstomp and the key that you were given, and draw the report again from the case:',
    ),
    h(
      'pre',
      h('code', 'unstomp verify-db THIS-FILE.html --key SIGNER.pub'),
      h('code', 'unstomp report CASE --key SIGNER.pub'),
    ),
  );
}

/**
 * Lists each of `signers` with the cases that it signed.
 * @param matched The keys that match the pasted text. Undefined if nothing is pasted.
 */
export function renderSignerList(
  report: Report,
  signers: readonly string[],
  matched?: ReadonlySet<string>,
): HTMLElement {
  return renderPagedList('div', signers, INITIAL_ROW_COUNT, (key) => {
    const caseIndexes = [...report.cases.keys()].filter((caseIndex) => report.cases[caseIndex].signer?.key === key);
    return h(
      '.panel.signer',
      matched &&
        h('p', matched.has(key) ? h('strong.checked', 'Matches') : h('strong.wrong', 'Not among the pasted keys')),
      h('pre', h('code', key)),
      report.cases[caseIndexes[0]].signer?.demo &&
        h('p', 'The demo key is public. Anyone can sign with it, so it shows nothing about who did.'),
      renderPagedList('ul.rows.steps', caseIndexes, INITIAL_ROW_COUNT, (caseIndex) => renderCaseRow(report, caseIndex)),
    );
  });
}

function renderCaseRow(report: Report, caseIndex: number): HTMLElement {
  const { checkpoint } = report.cases[caseIndex];
  const evidence = listAllScans(report).flatMap((scan) =>
    scan.caseIndex === caseIndex ? quoteName(scan.body.evidence) : [],
  );
  const exhibits = report.exhibits.filter((exhibit) => exhibit.caseIndex === caseIndex).reverse();
  return h(
    'li',
    h('span.tag', `Case ${caseIndex + 1}`),
    h(
      'div',
      h('p', renderEvidenceText(formatList([...new Set(evidence)], MAX_EVIDENCE_NAME_COUNT))),
      exhibits.map(({ index, body: { examiner, caseNumber } }, position) =>
        h(
          'p.fact',
          `${position > 0 ? 'Superseded details' : 'Details'} in leaf ${index}: `,
          renderEvidenceText(`examiner ${examiner ?? 'not given'}, case number ${caseNumber ?? 'not given'}`),
        ),
      ),
      h('p.fact', `${formatCount(checkpoint?.size ?? 0, 'leaf', 'leaves')}, root `, h('code', checkpoint?.root)),
    ),
  );
}

function renderStamps(report: Report): Child {
  if (report.stamps.length === 0) {
    return h(
      'p',
      'There is no time stamp, so nothing shows when this was signed. Its signer could have made it at any time.',
    );
  }
  const claims = report.stamps.map(
    (stamp) =>
      `${capitalize(formatLeafName(stamp, report))} holds a time stamp for the first ${formatNumber(countStampedLeaves(stamp))} leaves.`,
  );
  const gaps = [...report.cases.keys()].flatMap((caseIndex) => {
    const unstampedCount = countUnstampedLeaves(report, caseIndex);
    const caseSuffix = report.cases.length > 1 ? ` of case ${caseIndex + 1}` : '';
    return unstampedCount > 0
      ? `No time stamp covers the last ${formatCount(unstampedCount, 'leaf', 'leaves')}${caseSuffix}.`
      : [];
  });
  return [
    renderPagedList('ul', [...claims, ...gaps], INITIAL_ROW_COUNT, (sentence) => h('li', sentence)),
    h(
      'p',
      'This page has checked only that the examiner’s key signed each time stamp into the ledger. ',
      h('strong', 'It has not checked who issued it, what it covers or what time it gives. '),
      'That takes the authority’s certificate, which you must get by another route:',
    ),
    h('pre', h('code', 'unstomp verify-db THIS-FILE.html --key SIGNER.pub --tsa-cert AUTHORITY.pem')),
  ];
}
