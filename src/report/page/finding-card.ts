import type { VerdictBody } from '../../case/schema/bodies.ts';
import { describeRulesRelease } from '../../case/verify/verify-verdict.ts';
import { FIELDS } from '../../core/filetime.ts';
import { formatList, formatNumber } from '../../core/text.ts';
import { GATES } from '../../engine/rules/judgement.ts';
import { RULES_VERSION } from '../../engine/rules/version.ts';
import { formatFieldName } from '../../engine/sentences.ts';
import { getCauseName, getSourceLabel } from '../terms.ts';
import { renderDisputes } from './audit-trail.ts';
import { describeFinding, describeOriginalBasis, isOriginalEstablished } from './change-description.ts';
import { renderDecisionTags, renderFileNotes } from './decisions.ts';
import {
  type Child,
  h,
  renderDetails,
  renderEvidenceText,
  renderSubsection,
  renderTable,
  setAttributes,
} from './dom.ts';
import { CONTEXT_TITLE, renderContextTable } from './group-panel.ts';
import {
  capitalize,
  GATE_ANSWERS,
  GATE_QUESTIONS,
  getCardId,
  getMethodLabel,
  renderVerdictBadge,
  UNCONFIRMED_CAUTION,
} from './labels.ts';
import {
  type Finding,
  formatFindingLocation,
  formatLeafName,
  type Group,
  getDisplayName,
  getDisplayPath,
  getFindingScan,
  type Report,
} from './model.ts';
import { renderTimeAxis } from './time-axis.ts';
import { formatDay, renderExactTime } from './time-format.ts';

export interface CardOptions {
  readonly isOpen: boolean;
  /** Set for a card outside its group's panel, so that the card shows the context events itself. */
  readonly group?: Group;
}

/** Returns a <details> element for `finding`. Its content is rendered when it is first opened. */
export function renderFindingCard(finding: Finding, report: Report, { isOpen, group }: CardOptions): HTMLElement {
  const { judgement, file } = finding.body;
  const [change] = judgement.changes;
  const location = [
    renderEvidenceText(formatFindingLocation(finding)),
    ' · ',
    renderEvidenceText(getDisplayPath(finding)),
    file.deleted && ' · deleted',
  ];
  const tags = [
    renderDecisionTags([finding]),
    report.disputes.has(finding) && h('span.decision', 'Disputed by the agent'),
    finding.now && h('span.decision', `Superseded: now ${finding.now}`),
  ];
  const dates = change && [
    h('span', `says ${formatDay(change.stored)}`),
    change.original &&
      h(
        'span',
        `${isOriginalEstablished(change, judgement.verdict) ? 'was' : 'estimated'} ${formatDay(change.original)}`,
      ),
  ];
  const summary = [
    renderVerdictBadge(judgement.verdict),
    h('span.title', h('strong', renderEvidenceText(getDisplayName(finding))), ' ', tags, h('span.where', location)),
    h('span.dates', dates),
  ];
  const card = renderDetails(
    `.finding.${judgement.verdict}`,
    summary,
    () => renderCardBody(finding, report, group),
    isOpen,
  );
  return setAttributes(card, { id: getCardId(finding) });
}

function renderCardBody(finding: Finding, report: Report, group?: Group): Child {
  const { body } = finding;
  const { verdict, changes, summary, acts = [] } = body.judgement;
  const isUnconfirmed = verdict === 'anomaly' || verdict === 'provisional';
  return [
    h('p.account', describeFinding(body)),
    finding.now && renderSupersededNotice(finding, report),
    renderFileNotes(finding, report),
    renderDisputes(finding, report),
    changes.length > 0 && [
      renderTimeAxis(changes[0], verdict),
      h('p', h('strong', 'Why it is listed. '), summary, isUnconfirmed && ` ${UNCONFIRMED_CAUTION}`),
    ],
    verdict === 'clean' && h('p', 'Its times are not in doubt. It is here because of the examiner’s note.'),
    renderMethods(body),
    acts.length > 0 && renderSubsection('Each time that was set', renderWritesTable(body)),
    body.file.si && renderSubsection('The times on the disk', renderTimesTable(body)),
    verdict !== 'clean' && renderSubsection('The four gates', renderGateList(body)),
    group && group.contextEvents.length > 0 && renderSubsection(CONTEXT_TITLE, renderContextTable(group, report)),
    renderSubsection('Check it yourself', renderCheckCommands(finding, report)),
  ];
}

function renderSupersededNotice({ host, now }: Finding, report: Report): HTMLElement {
  return h(
    'p.notice',
    h('strong', 'This verdict is from a superseded scan. '),
    `The current scan of this host (${formatLeafName(host.current, report)}) `,
    now === 'clean' ? 'has no finding on this file. ' : `gives it as ${now}. `,
    'The more serious verdict is shown, so that no later scan can hide a finding.',
  );
}

function renderMethods({ judgement: { methods, donors, verdict } }: VerdictBody): Child {
  // An anomaly has no recorded write to attribute to a tool, although leaves of rules version 1 name tools.
  const tools = verdict === 'anomaly' ? [] : [...new Set(methods.flatMap(({ tools }) => tools))];
  return [
    methods.length > 0 &&
      h(
        'p',
        h('strong', 'Signs of the method. '),
        methods.map(({ name }) => `${getMethodLabel(name)}. `),
        tools.length > 0 && `This fits ${formatList(tools)}, but does not prove which tool was used.`,
      ),
    donors.length > 0 && [
      h(
        'p',
        h('strong', 'Possible donor. '),
        `The same times are on ${donors.length > 1 ? 'these files' : 'this file'}:`,
      ),
      h(
        'ul.donors',
        donors.map(({ path, record }) => h('li', renderEvidenceText(path), h('span.faint', ` record ${record}`))),
      ),
    ],
  ];
}

/** The volume name goes into a command only if it has no shell metacharacters. No other evidence text does. */
function renderCheckCommands(finding: Finding, report: Report): Child {
  const { file, volume, rules } = finding.body;
  const hasVolumes = getFindingScan(finding).body.volumes.length > 1;
  const volumeOption = hasVolumes ? ` --volume ${/^\w[\w.-]*$/.test(volume) ? volume : 'VOLUME'}` : '';
  return [
    h(
      'p.fact',
      `Record ${file.record}, sequence ${file.sequence}, at byte ${formatNumber(file.offset)} of the $MFT. `,
      `Signed as ${formatLeafName(finding, report)}, under rules version ${rules}.`,
      rules !== RULES_VERSION && ` Only ${describeRulesRelease(rules)} can work this verdict out again.`,
    ),
    h(
      'pre',
      h('code', `unstomp explain EVIDENCE ${file.record}${volumeOption}`),
      h('code', `unstomp prove CASE ${finding.index} --out finding.proof`),
      h('code', 'unstomp verify-leaf finding.proof --key SIGNER.pub'),
    ),
    h('p.fact', 'The first command judges this file again from the evidence. The other two check its signature.'),
  ];
}

/** Renders each timestamp write with its previous and new values. */
function renderWritesTable({ judgement: { acts = [] } }: VerdictBody): HTMLElement {
  const renderKnownTime = (time: string | null) => (time ? renderExactTime(time) : 'not recorded');
  const rows = acts.map(({ field, before, after, at, source, cause, process }) => ({
    isMarked: cause === null,
    cells: [
      capitalize(formatFieldName(field)),
      renderKnownTime(at),
      renderKnownTime(before),
      renderKnownTime(after),
      [
        getSourceLabel(source),
        process !== null && h('small', 'by ', renderEvidenceText(process)),
        h('small', cause === null ? 'no ordinary cause shown' : `explained by ${getCauseName(cause)}`),
      ],
    ],
  }));
  return renderTable('.data.acts', ['Time', 'Set at (UTC)', 'Before', 'After', 'Shown by'], rows);
}

function renderTimesTable({ file: { si, fn }, judgement: { changes, verdict } }: VerdictBody): HTMLElement {
  const mark = verdict === 'confirmed' ? 'forged' : 'in doubt';
  const rows = FIELDS.map((field) => {
    const change = changes.find((change) => change.field === field);
    const original: Child = change?.original
      ? [renderExactTime(change.original), h('small', describeOriginalBasis(change, verdict))]
      : change && 'unknown';
    return {
      isMarked: change !== undefined,
      cells: [
        [capitalize(formatFieldName(field)), change && h('small.mark', mark)],
        si && renderExactTime(si[field]),
        fn ? renderExactTime(fn[field]) : 'none',
        original,
      ],
    };
  });
  return renderTable('.data.times', ['UTC', 'Shown by Windows ($SI)', 'Kept with the name ($FN)', 'Original'], rows);
}

function renderGateList({ judgement }: VerdictBody): HTMLElement {
  const items = GATES.map((name) => {
    const { result, facts } = judgement.gates[name];
    return h(
      `li.${result}`,
      h('span.answer', GATE_ANSWERS[result]),
      h(
        'div',
        h('strong', GATE_QUESTIONS[name]),
        h('span.faint', ` ${name}`),
        facts.map((fact) => h('p.fact', fact)),
      ),
    );
  });
  return h('ol.gates', items);
}
