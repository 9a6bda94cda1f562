import { isEstimated } from '../../case/query/estimate.ts';
import { formatCount, formatList, formatNumber } from '../../core/text.ts';
import { formatFieldName } from '../../engine/sentences.ts';
import { getSourceLabel } from '../terms.ts';
import { isOriginalEstablished } from './change-description.ts';
import { renderDecisionTags } from './decisions.ts';
import { type Child, h, renderDetails, renderEvidenceText, renderSubsection, renderTable } from './dom.ts';
import { renderVerdictBadge, UNCONFIRMED_CAUTION } from './labels.ts';
import {
  type Finding,
  formatFindingLocation,
  type Group,
  getDisplayName,
  getDisplayPath,
  isEstimatedCreation,
  type Report,
} from './model.ts';
import {
  formatDay,
  formatDayAndTime,
  formatTimeOfDay,
  formatTimeRange,
  getTicksBetween,
  sortTimes,
} from './time-format.ts';

export const CONTEXT_TITLE = 'What happened around it';

const MAX_MARKED_FILE_COUNT = 5;

const MAX_FILE_NAME_COUNT = 2;

/** Renders the group's context events, merged with the highlighted events of its first files. */
export function renderContextTable({ contextEvents, files }: Group, report: Report): Child {
  const findingEvents = files.slice(0, MAX_MARKED_FILE_COUNT).flatMap(listFindingEvents);
  const events = [...contextEvents, ...findingEvents].sort((a, b) => getTicksBetween(b.time, a.time));
  const rows = events.map((entry, index) => {
    const { time, event, record, path } = entry;
    const source = isEstimatedCreation(report, files[0], entry) ? `${entry.source}, estimate` : entry.source;
    const isNewDay = index === 0 || formatDay(time) !== formatDay(events[index - 1].time);
    return {
      isMarked: findingEvents.includes(entry),
      cells: [
        h('span.time', isNewDay && [h('span.day', formatDay(time)), ' '], h('span.clock', formatTimeOfDay(time))),
        [formatEventName(event), source && h('span.faint', ` ${getSourceLabel(source)}`)],
        [renderEvidenceText(path), record !== null && h('span.faint', ` record ${record}`)],
      ],
    };
  });
  return [
    renderTable('.data.around', ['UTC', 'Event', 'File'], rows),
    h(
      'p.fact',
      'Shaded rows are of this finding. The others are a selection, and being close in time does not make them related.',
    ),
  ];
}

/** The code `arrived` marks a creation whose time is inferred, rather than read from $SI. */
function formatEventName(event: string): string {
  return event === 'arrived' ? 'created' : event.replaceAll('-', ' ');
}

function listFindingEvents(file: Finding): Group['contextEvents'] {
  const { changes, verdict } = file.body.judgement;
  const created = changes.find(({ field }) => field === 'created');
  const fileFields = { record: file.body.file.record, path: getDisplayPath(file) };
  const events = [
    created?.original && {
      time: created.original,
      event: 'arrived',
      source: isOriginalEstablished(created, verdict) ? '' : 'estimate',
    },
    changes[0]?.at && { time: changes[0].at, event: 'times set', source: '' },
  ];
  return events.flatMap((event) => (event ? { ...event, ...fileFields } : []));
}

export interface GroupPanelOptions {
  /** The number of the group's files that match the search. */
  readonly matchCount: number;
  readonly isOpen: boolean;
  readonly renderCards: () => HTMLElement;
}

/** Returns a <details> element with the group's description, cards and context events. */
export function renderGroupPanel(
  group: Group,
  report: Report,
  { matchCount, isOpen, renderCards }: GroupPanelOptions,
): HTMLDetailsElement {
  const { files, contextEvents, episode } = group;
  const { verdict, summary, changes } = files[0].body.judgement;
  const location = [
    renderEvidenceText(formatFindingLocation(files[0])),
    episode && episode.where !== '\\' && [' · in ', renderEvidenceText(episode.where)],
    [' · ', renderEvidenceText(formatList(files.map(getDisplayName), MAX_FILE_NAME_COUNT))],
    matchCount < files.length && ` · the search finds ${formatNumber(matchCount)} of them`,
  ];
  const startTime = episode?.from ?? changes[0]?.at ?? changes[0]?.original;
  const isTimeEstimated = changes.length > 0 && startTime === changes[0].original && isEstimated(changes[0]);
  const summaryLine = [
    renderVerdictBadge(verdict),
    h(
      'span.title',
      h('strong', `A group of ${formatCount(files.length, 'file')}`),
      ' ',
      renderDecisionTags(files),
      h('span.where', location),
    ),
    h('span.dates', startTime && `from ${formatDay(startTime)}${isTimeEstimated ? ' (estimated)' : ''}`),
  ];
  const renderContent = () => [
    h('p.account', describeGroup(group)),
    h(
      'p',
      h('strong', 'Why its first file is listed. '),
      summary,
      verdict !== 'confirmed' && ` ${UNCONFIRMED_CAUTION}`,
    ),
    renderCards(),
    contextEvents.length > 0 && renderSubsection(CONTEXT_TITLE, renderContextTable(group, report)),
  ];
  return renderDetails(`.group.${verdict}`, summaryLine, renderContent, isOpen);
}

export function describeGroup({ files }: Group): string {
  const firstChanges = files.flatMap(({ body: { judgement } }) =>
    judgement.changes
      .slice(0, 1)
      .map((change) => ({ ...change, isEstablished: isOriginalEstablished(change, judgement.verdict) })),
  );
  const [first] = firstChanges;
  if (firstChanges.length < files.length || firstChanges.some(({ field }) => field !== first.field)) {
    return 'Their times appear to have been set in one job.';
  }
  const formatRange = (times: readonly (string | null)[]) => {
    const sorted = sortTimes(times);
    return sorted.length === files.length && formatTimeRange(sorted[0], sorted[sorted.length - 1]);
  };
  const field = formatFieldName(first.field);
  const [originals, writeTimes] = [
    formatRange(firstChanges.map(({ original }) => original)),
    formatRange(firstChanges.map(({ at }) => at)),
  ];
  return [
    firstChanges.every(({ stored }) => stored === first.stored)
      ? `They all claim the same ${field} time, ${formatDayAndTime(first.stored)}.`
      : `Their claimed ${field} times run from ${formatRange(firstChanges.map(({ stored }) => stored))}.`,
    originals &&
      (firstChanges.every(({ isEstablished }) => isEstablished)
        ? `The original times were ${originals}.`
        : `The evidence points instead to ${originals}, which is an estimate.`),
    writeTimes && `The recorded changes are dated ${writeTimes}.`,
  ]
    .filter(Boolean)
    .join(' ');
}
