import { LEDGERS_ELEMENT_ID } from '../../case/verify/embedded-ledgers.ts';
import { type CheckedCase, verifyCase } from '../../case/verify/verify-case.ts';
import { UNKNOWN_RULES } from '../../case/verify/verify-verdict.ts';
import { getErrorMessage } from '../../core/errors.ts';
import { formatCount } from '../../core/text.ts';
import { browserCrypto } from '../../ledger/browser-crypto.ts';
import { parseVerifierKey } from '../../ledger/verifier-key.ts';
import type { LedgerText } from '../../ledger/verify-log.ts';
import { renderAuditTrailSection } from './audit-trail.ts';
import { renderCoverageSection } from './coverage.ts';
import { renderDecisionsSection, renderReviewSection } from './decisions.ts';
import { h, openDetails, renderLink, setAttributes } from './dom.ts';
import { renderEpisodesSection } from './episodes.ts';
import { renderExplainedSection } from './explained.ts';
import { FindingList } from './finding-list.ts';
import { renderTermsSection } from './glossary.ts';
import { renderAcrossHostsSection } from './hosts.ts';
import { renderVerification } from './key-check.ts';
import { buildReport, type Report } from './model.ts';
import { installLinkNavigation } from './navigation.ts';
import { formatHeadline, renderOverview } from './overview.ts';
import { expandAllLists } from './pager.ts';

const MAX_FAILURE_COUNT = 20;

const FAILURE_EXPLANATIONS = {
  changed:
    'Its signed statements have been changed or damaged, so no findings are shown. Ask the examiner for a new copy.',
  newer:
    'It holds verdicts of rules that this page does not know, so it cannot check them and shows no findings. ' +
    'Make the report again with a newer release of Unstomp.',
};

/** Further findings are printed as one line each. */
const MAX_PRINTED_CARD_COUNT = 100;
const PAINT_INTERVAL_MS = 50;

/** Returns the only content of a report that fails verification. */
export function renderFailurePage(problems: readonly string[], cause: keyof typeof FAILURE_EXPLANATIONS): HTMLElement {
  const page = h(
    'section.overview',
    h('p.seal.broken', h('strong', 'Verification failed.')),
    h('h1', 'Do not rely on this report'),
    h('p.lede', FAILURE_EXPLANATIONS[cause]),
    h(
      'ul.limits',
      problems.slice(0, MAX_FAILURE_COUNT).map((problem) => h('li', problem)),
      problems.length > MAX_FAILURE_COUNT &&
        h('li', `and ${formatCount(problems.length - MAX_FAILURE_COUNT, 'more failure')}`),
    ),
  );
  return setAttributes(page, { role: 'alert' });
}

/** Clears the search and expands everything before printing, and restores the view afterwards. */
export function installPrintHandler(list: FindingList): void {
  addEventListener('beforeprint', () => {
    const { view } = list;
    list.applySearch('');
    // Open the other <details> elements first, because groups contain the cards.
    const closed = [...openAllDetails('details:not(.finding)'), ...openAllDetails('.finding', MAX_PRINTED_CARD_COUNT)];
    const restore = () => {
      for (const details of closed) details.open = false;
      list.view = view;
    };
    addEventListener('afterprint', restore, { once: true });
  });
}

/** Opens the first `maxCount` matches of `selector`, and returns those that were closed. */
function openAllDetails(selector: string, maxCount?: number): HTMLDetailsElement[] {
  expandAllLists();
  const closed = [...document.querySelectorAll<HTMLDetailsElement>(selector)]
    .slice(0, maxCount)
    .filter(({ open }) => !open);
  for (const details of closed) openDetails(details);
  return closed;
}

const main = document.querySelector('main') as HTMLElement;

/**
 * Verifies against the embedded keys. The page has no trust anchor, so it displays the keys for the reader to compare.
 */
async function verifyEmbeddedLedgers(): Promise<CheckedCase[]> {
  const ledgers: LedgerText[] = JSON.parse(document.getElementById(LEDGERS_ELEMENT_ID)?.textContent ?? '');
  const signers = decodeURIComponent(main.dataset.signers ?? '')
    .split('\n')
    .map(parseVerifierKey);
  if (ledgers.length === 0) throw new Error('it holds no case');
  const progress = h('progress') as HTMLProgressElement;
  progress.max = ledgers.reduce((sum, { lines }) => sum + lines.length, 0);
  main.replaceChildren(h('label.lede', 'Checking the signed statements… ', progress));
  const cases: CheckedCase[] = [];
  let verifiedLeafCount = 0;
  let lastPaintTime = performance.now();
  const onProgress = async (leafCount: number) => {
    if (performance.now() - lastPaintTime < PAINT_INTERVAL_MS) return;
    progress.value = verifiedLeafCount + leafCount;
    await waitForNextTask();
    lastPaintTime = performance.now();
  };
  for (const ledger of ledgers) {
    cases.push(await verifyCase(ledger, signers, browserCrypto, { onProgress }));
    verifiedLeafCount += ledger.lines.length;
  }
  return cases;
}

/** Uses a MessageChannel, because timers are throttled in a background tab. */
function waitForNextTask(): Promise<unknown> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(null);
  });
}

function showReport(report: Report): void {
  const list = new FindingList(report);
  const { banner, section } = renderVerification(report);
  const sections = [
    report.findings.length + report.notedFiles.length > 0 && list.element,
    renderDecisionsSection(report),
    renderReviewSection(report),
    renderEpisodesSection(report),
    renderAcrossHostsSection(report),
    renderCoverageSection(report),
    renderExplainedSection(report),
    renderAuditTrailSection(report),
    section,
    renderTermsSection(),
  ].filter((element) => element !== false);
  const links = sections.map((element) => renderLink(element.id, element.querySelector('h2')?.textContent));
  const contents = setAttributes(h('nav', links), { 'aria-label': 'Contents' });
  main.replaceChildren(banner, renderOverview(report), contents, ...sections);
  document.title = `${formatHeadline(report)} · Unstomp`;
  installLinkNavigation(list);
  installPrintHandler(list);
}

function showFailure(...failure: Parameters<typeof renderFailurePage>): void {
  main.replaceChildren(renderFailurePage(...failure));
  document.title = 'Verification failed · Unstomp';
  main.dataset.state = 'failed';
}

function showCases(cases: readonly CheckedCase[]): void {
  const failures = cases.flatMap(({ verification }, caseIndex) =>
    verification.excludedLeaves.length > 0 ? [] : verification.failures.map((failure) => ({ ...failure, caseIndex })),
  );
  if (failures.length > 0) {
    const problems = failures.map(
      ({ caseIndex, leaf, message }) => `Case ${caseIndex + 1}${leaf === null ? '' : `, leaf ${leaf}`}: ${message}.`,
    );
    showFailure(problems, failures.every(({ code }) => code === UNKNOWN_RULES) ? 'newer' : 'changed');
    return;
  }
  showReport(buildReport(cases));
  main.dataset.state = cases.every(({ verification }) => verification.verified) ? 'verified' : 'partial';
}

verifyEmbeddedLedgers()
  .then(showCases)
  .catch((error) => showFailure([`The page cannot read its statements: ${getErrorMessage(error)}.`], 'changed'));
