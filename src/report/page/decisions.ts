import { DECISIONS, type Decision, type NoteBody } from '../../case/schema/bodies.ts';
import type { CaseLeaf } from '../../case/state.ts';
import { appendToList } from '../../core/maps.ts';
import { formatCount, formatNumber } from '../../core/text.ts';
import { GATES } from '../../engine/rules/judgement.ts';
import { renderDisputes } from './audit-trail.ts';
import { type Child, h, renderEvidenceText, renderParagraphs, renderSection } from './dom.ts';
import { capitalize, renderFileLink, renderVerdictBadge } from './labels.ts';
import {
  type Finding,
  formatFindingLocation,
  formatLeafName,
  getDisplayPath,
  isUndecided,
  type Report,
} from './model.ts';
import { renderPagedList } from './pager.ts';

type NoteLeaf = CaseLeaf<NoteBody>;

const INITIAL_NOTE_COUNT = 10;
const INITIAL_FILE_COUNT = 5;

const INITIAL_QUEUE_ROW_COUNT = 10;
/** Shown for each gate that did not pass. */
const FAILED_GATE_DESCRIPTIONS = {
  recorded: 'no source fully records the timestamp change',
  corroborated: 'no second source backs the original time',
  unexplained: 'an ordinary cause is not ruled out',
  fingerprinted: 'it matches no known method',
};

/** A decision is styled as a box, to distinguish it from a verdict badge. */
function renderDecisionTag(decision: Decision, label = capitalize(decision)): HTMLElement {
  return h(`span.decision.${decision}`, label);
}

/** Returns one tag for each distinct decision on `files`. */
export function renderDecisionTags(files: readonly Finding[]): Child {
  return DECISIONS.map((decision) => {
    const decidedCount = files.filter((file) => file.decision === decision).length;
    const countPrefix = decidedCount < files.length ? `${formatNumber(decidedCount)} ` : '';
    return decidedCount > 0 && renderDecisionTag(decision, `Examiner: ${countPrefix}${decision}`);
  });
}

/** Renders the notes on `file`, latest first. */
export function renderFileNotes(file: Finding, report: Report): Child {
  return file.notes.toReversed().map((note) => renderNote(note, isSuperseded(note, file) ? 'Superseded' : '', report));
}

/** Renders each note with its files: current notes first, then in the order of `DECISIONS`. */
export function renderDecisionsSection(report: Report): HTMLElement | false {
  const filesByNote = new Map<NoteLeaf, Finding[]>();
  for (const file of [...report.findings, ...report.notedFiles])
    for (const note of file.notes) appendToList(filesByNote, note, file);
  const notes = [...filesByNote]
    .map(([note, files]) => ({ note, files, supersededCount: files.filter((file) => isSuperseded(note, file)).length }))
    .map((entry) => ({ ...entry, isFullySuperseded: entry.supersededCount === entry.files.length }))
    .sort(
      (a, b) =>
        Number(a.isFullySuperseded) - Number(b.isFullySuperseded) ||
        getDecisionOrder(a.note) - getDecisionOrder(b.note),
    );
  const list = renderPagedList(
    'div',
    notes,
    INITIAL_NOTE_COUNT,
    ({ note, files, supersededCount, isFullySuperseded }) => {
      const status = isFullySuperseded
        ? 'Superseded'
        : supersededCount > 0
          ? `Superseded for ${formatCount(supersededCount, 'file')}`
          : '';
      const renderRow = (file: Finding) =>
        h(
          'li',
          renderVerdictBadge(file.body.judgement.verdict),
          h(
            'div',
            renderFileLink(file, getDisplayPath(file)),
            report.hosts.length > 1 && h('span.faint', ' ', renderEvidenceText(formatFindingLocation(file))),
            !isFullySuperseded && isSuperseded(note, file) && h('span.faint', ' superseded'),
          ),
        );
      return renderNote(note, status, report, renderPagedList('ul.rows.steps', files, INITIAL_FILE_COUNT, renderRow));
    },
  );
  const intro =
    'What a person made of the files. Each note is signed, and none changes a verdict. ' +
    'A later note on a file supersedes an earlier one, and both are shown.';
  return notes.length > 0 && renderSection('decisions', 'The examiner’s decisions', intro, list);
}

/** Cases are unordered, so only a later note in the same case supersedes a note. */
function isSuperseded({ caseIndex, index }: NoteLeaf, { notes }: Finding): boolean {
  return notes.some((other) => other.caseIndex === caseIndex && other.index > index);
}

function getDecisionOrder({ body }: NoteLeaf): number {
  return DECISIONS.indexOf(body.decision);
}

function renderNote(note: NoteLeaf, status: string, report: Report, files?: Child): HTMLElement {
  const { decision, examiner, text } = note.body;
  return h(
    status === 'Superseded' ? '.note.superseded' : '.note',
    h(
      'p.byline',
      renderDecisionTag(decision),
      status && h('strong', `${status}. `),
      'Note by ',
      examiner === null ? 'the examiner' : renderEvidenceText(examiner),
      h('span.faint', ` ${formatLeafName(note, report)}`),
    ),
    renderParagraphs(text),
    files,
  );
}

/** Lists each group that has an undecided finding. */
export function renderReviewSection(report: Report): HTMLElement {
  const queue = report.groups.map(({ files }) => files.filter(isUndecided)).filter((files) => files.length > 0);
  const renderRow = (files: readonly Finding[]) =>
    h(
      'li',
      renderVerdictBadge(files[0].body.judgement.verdict),
      h(
        'div',
        renderFileLink(files[0], getDisplayPath(files[0])),
        files.length > 1 && ` and ${formatCount(files.length - 1, 'more file')} of its group`,
        ' ',
        renderDecisionTags(files),
        h('p.fact', renderEvidenceText(formatFindingLocation(files[0])), ` · ${describeFailedGates(files[0])}`),
        files.map((file) => renderDisputes(file, report, files.length > 1)),
      ),
    );
  const intro =
    queue.length > 0
      ? 'No examiner has yet signed these off as malicious or benign. A person should look at them, in this order.'
      : `The queue is empty${report.findings.length > 0 ? ': the examiner has decided every finding' : ''}.`;
  return renderSection(
    'review',
    'Review queue',
    intro,
    renderPagedList('ol.rows', queue, INITIAL_QUEUE_ROW_COUNT, renderRow),
  );
}

function describeFailedGates({ body: { judgement } }: Finding): string {
  if (judgement.verdict === 'confirmed')
    return 'The rewrite is proved. Whether it was malicious is for a person to say.';
  const descriptions = GATES.filter((gate) => judgement.gates[gate].result !== 'pass').map(
    (gate) => FAILED_GATE_DESCRIPTIONS[gate],
  );
  return descriptions.length > 0 && judgement.verdict !== 'unreadable'
    ? `In doubt: ${descriptions.join('; ')}.`
    : judgement.summary;
}
