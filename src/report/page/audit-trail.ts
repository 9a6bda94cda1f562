import { findCreationEstimate, formatEstimate } from '../../case/query/estimate.ts';
import type { AuditBody } from '../../case/schema/bodies.ts';
import { parseTime } from '../../core/filetime.ts';
import { formatCount } from '../../core/text.ts';
import { type AgentRun, type AgentStep, isModelText } from './agent-runs.ts';
import {
  type Child,
  h,
  renderDetails,
  renderEvidenceText,
  renderParagraphs,
  renderSection,
  renderSubsection,
} from './dom.ts';
import { capitalize, renderFileLink } from './labels.ts';
import { type Finding, formatLeafName, getDisplayName, isEstimatedCreation, type Report } from './model.ts';
import { renderPagedList } from './pager.ts';
import { formatDayAndTime } from './time-format.ts';

const INITIAL_ROW_COUNT = 12;
const INITIAL_CONTEXT_COUNT = 3;
const CONTEXT_TITLES = { ran: 'What ran', related: 'Files that look related', arrived: 'Files created around it' };

export function renderAuditTrailSection(report: Report): HTMLElement | false {
  const intro =
    'An automated agent looked into this case. It can ask questions but cannot change a verdict. ' +
    'Words in a dashed box are a language model’s own, and nothing has checked them. All others were written by ' +
    'Unstomp’s code during the run. The signatures show that these steps were recorded; this page has not repeated them.';
  const list = renderPagedList('div', report.runs, INITIAL_ROW_COUNT, (run, index) =>
    renderRunPanel(run, index, report),
  );
  return report.runs.length > 0 && renderSection('trail', 'The agent’s trail', intro, list);
}

/** Renders each review that disagrees with the verdict of `file`. */
export function renderDisputes(file: Finding, report: Report, showsFileName = false): Child {
  return report.disputes
    .get(file)
    ?.map((step) =>
      h(
        '.notice.dispute',
        h('strong', `${isModelText(step.body) ? 'The model' : 'The agent’s check'} disagrees`),
        showsFileName ? [' on ', renderFileLink(file)] : ' with this finding',
        '. The verdict stands.',
        h('span.faint', ` ${formatLeafName(step, report)}`),
        renderStepText(step.body),
      ),
    );
}

function renderRunPanel({ steps, model }: AgentRun, index: number, report: Report): HTMLElement {
  const [{ host, body }] = steps;
  const narration = steps.filter(({ body }) => body.event === 'narration' && body.text.trim());
  const contexts = steps.filter(({ body }) => body.event === 'context');
  const otherSteps = steps.filter(({ body }) => body.event !== 'narration' && body.event !== 'context');
  const disputed = new Set(steps.flatMap(({ body, file }) => (body.details.agrees === false && file) || []));
  const driver = model ? `model ${model}` : body.event === 'start' ? 'no model' : 'another client';
  const startTime = body.time.replace('T', ' ').slice(0, 19);
  return h(
    '.panel',
    h(
      'h3',
      `Run ${index + 1}`,
      host && [' on ', renderEvidenceText(host.name)],
      h(
        'span.faint',
        ` ${driver} · ${formatCount(otherSteps.length, 'step')}, from ${startTime} UTC by the examiner’s clock`,
      ),
    ),
    disputed.size > 0 &&
      h(
        'p.notice.dispute',
        h('strong', 'It disagrees on '),
        [...disputed].map((file, index) => [index > 0 && ', ', renderFileLink(file)]),
      ),
    narration.map(({ body }) => renderStepText(body)),
    renderPagedList('div', contexts, INITIAL_CONTEXT_COUNT, (step, index) =>
      renderContextPanel(step, index === 0, report),
    ),
    renderPagedList('ol.rows.steps', otherSteps, INITIAL_ROW_COUNT, (step) => renderStepRow(step, report)),
  );
}

function renderStepRow(step: AgentStep, report: Report): HTMLElement {
  const { event, record, details } = step.body;
  const isDispute = details.agrees === false;
  const label = event === 'review' ? (isDispute ? 'Disagrees' : 'Agrees') : capitalize(event.replace('-', ' '));
  const file = step.file
    ? renderFileLink(step.file)
    : typeof details.path === 'string' && renderEvidenceText(details.path);
  // In release 0.1.0, a run by another MCP client names its evidence only in the tool arguments.
  const host = step.host?.name ?? (details.arguments as { image_path?: unknown } | undefined)?.image_path;
  const facts = [typeof host === 'string' && host, record !== null && `record ${record}`, formatLeafName(step, report)];
  return h(
    'li',
    h(isDispute ? 'span.tag.wrong' : 'span.tag', label),
    h(
      'div',
      renderStepText(step.body),
      h('p.fact', file && [file, ' · '], renderEvidenceText(facts.filter(Boolean).join(' · '))),
    ),
  );
}

/** Renders the agent's context for one group. `details` has no schema, so its values are only converted to text. */
function renderContextPanel(step: AgentStep, isOpen: boolean, report: Report): HTMLElement {
  const { text, record, details } = step.body;
  const renderRow = (file: Record<string, unknown> | null) => {
    const timeText =
      typeof file?.time === 'string' && parseTime(file.time) !== undefined && formatDayAndTime(file.time);
    const estimateNote = file && step.file && isEstimatedCreation(report, step.file, file) && 'time estimated';
    return h(
      'li',
      renderEvidenceText(`${file?.path}`),
      h('p.fact', [timeText, estimateNote, file?.source, file?.why].filter(Boolean).join(' · ')),
    );
  };
  const renderLists = () =>
    Object.entries(CONTEXT_TITLES).map(([key, title]) => {
      const files = details[key];
      return Array.isArray(files) && files.length > 0 && renderSubsection(title, h('ul.donors', files.map(renderRow)));
    });
  const title = [
    'What it found around ',
    renderEvidenceText(step.file ? getDisplayName(step.file) : `record ${record}`),
  ];
  const renderReference = () =>
    h('p.fact', step.file && [renderFileLink(step.file), ' · '], formatLeafName(step, report));
  const estimate = step.file && findCreationEstimate(step.file.body.judgement.changes);
  const renderEstimateNote = () =>
    estimate && h('p.fact', `This file’s actual creation time is ${formatEstimate(estimate)}.`);
  return renderDetails(
    '.aside.context',
    title,
    () => [h('p', text), renderReference(), renderEstimateNote(), renderLists()],
    isOpen,
  );
}

/** Renders a step's text, marked as model output or as checked by code where either applies. */
function renderStepText(body: AuditBody): HTMLElement {
  if (isModelText(body))
    return h('blockquote', h('small', 'The model’s words, unverified'), renderParagraphs(body.text));
  const checkLabels = {
    claim: 'Checked by code against the signed verdict',
    review: 'Checked by code against the evidence',
  };
  const checkLabel = body.event === 'claim' || body.event === 'review' ? checkLabels[body.event] : null;
  return h('p', body.text, checkLabel && [' ', h('span.checked', checkLabel)]);
}
