import type { Coverage, Period } from '../../case/schema/bodies.ts';
import type { ScanState } from '../../case/state.ts';
import { appendToList } from '../../core/maps.ts';
import { formatCount, formatList, formatNumber } from '../../core/text.ts';
import { formatArtifactCounts, getSourceLabel } from '../terms.ts';
import { type Child, h, renderDetails, renderEvidenceText, renderSection, setHorizontalPosition } from './dom.ts';
import { formatReadErrors } from './hosts.ts';
import { capitalize, quoteName, renderShape } from './labels.ts';
import { formatLeafName, formatLocation, type Host, type Report } from './model.ts';
import { renderPagedList } from './pager.ts';
import { formatDayAndTime, formatTimeRange, formatTimeSpan, sortTimes } from './time-format.ts';
import { LINEAR_SCALE, TimeScale } from './time-scale.ts';

type ArtifactFileCoverage = NonNullable<Coverage['witnesses']>[number];

const INITIAL_HOST_COUNT = 8;
const INITIAL_FILE_COUNT = 20;
/** Positions are rounded to this many steps, so that marks that would overlap are rendered once. */
const AXIS_STEP_COUNT = 200;

const SCAN_STATE_LABELS = {
  current: 'Current',
  superseded: 'Superseded',
  copy: 'Same bytes',
  unread: 'Not read then',
};

/** Renders the period that each journal, shadow copy and artifact covers, by volume. */
export function renderCoverageSection(report: Report): HTMLElement {
  const intro =
    'Windows keeps two journals of changes to files, and overwrites them as it goes. Shadow copies and artifacts, such ' +
    'as event logs and LNK files, last longer but cover fewer files. Outside these periods, “clean” is weak evidence.';
  const sortedHosts = report.hosts.toSorted((a, b) => b.current.body.refused.length - a.current.body.refused.length);
  const panels = [
    ...report.unread.map(
      ({ body }) =>
        () =>
          renderUnreadPanel(body.evidence, formatReadErrors(body)),
    ),
    ...sortedHosts.map((host) => () => renderHostCoverage(host, report)),
  ];
  const list = renderPagedList('div', panels, INITIAL_HOST_COUNT, (render) => render());
  return renderSection('coverage', 'Coverage', intro, list);
}

function renderHostCoverage(host: Host, report: Report): HTMLElement {
  const { body } = host.current;
  return h(
    'div',
    body.volumes.map((coverage) => renderVolumePanel(host, coverage)),
    body.refused.map(({ name, cause }) => renderUnreadPanel(formatLocation(host.name, body, name), cause)),
    host.scans.length > 1 &&
      h(
        '.panel.scans',
        h('h3', 'The scans of ', renderEvidenceText(host.name)),
        h('p.fact', 'They read the same $MFT, so they count as one host. The one that read the most is current.'),
        renderPagedList('ul.rows.steps', host.scans, INITIAL_FILE_COUNT, (scan) => renderScanRow(scan, report)),
      ),
  );
}

function renderUnreadPanel(location: string, cause: string): HTMLElement {
  return h(
    '.panel.unread',
    h('h3', renderEvidenceText(location)),
    h('p', h('strong', 'Not read. '), `${capitalize(cause)}.`),
  );
}

function renderScanRow(scan: ScanState, report: Report): HTMLElement {
  const { body, close, state, verdicts } = scan;
  const sources = body.volumes.flatMap(({ artifacts, witnesses = [] }) => [
    ...artifacts.map(({ name }) => name),
    ...witnesses.map(({ source }) => getSourceLabel(source)),
  ]);
  const findings = formatCount(verdicts.filter(({ body }) => !body.asked).length, 'finding');
  const outcome =
    state === 'unread'
      ? formatReadErrors(body)
      : `${findings} from ${formatList([...new Set(sources)])}${close ? '' : '; incomplete'}`;
  return h(
    'li',
    h('span.tag', SCAN_STATE_LABELS[state]),
    h(
      'p',
      renderEvidenceText(quoteName(body.evidence)),
      `: ${outcome}`,
      h('span.faint', ` rules version ${body.rules} · ${formatLeafName(scan, report)}`),
    ),
  );
}

function renderVolumePanel(host: Host, coverage: Coverage): HTMLElement {
  const { volume, records, notes } = coverage;
  const writeTimes = host.findings.flatMap(({ body }) =>
    body.volume === volume ? (body.judgement.changes.find(({ at }) => at)?.at ?? []) : [],
  );
  return h(
    '.panel',
    h(
      '.whole',
      h(
        'h3',
        renderEvidenceText(formatLocation(host.name, host.current.body, volume)),
        h('span.faint', ` ${formatCount(records, 'file record')}`),
      ),
      host.current.close === null && h('p', h('strong', 'This scan is incomplete. '), 'It may lack findings.'),
      renderTracks(coverage, writeTimes),
    ),
    notes.map(({ text }) => h('p.fact', `${capitalize(text)}.`)),
    renderDetails('.aside', 'Each file that was read, with its SHA-256', () => renderFileHashes(coverage)),
  );
}

function renderTracks({ journal, log, snapshots, witnesses = [] }: Coverage, writeTimes: readonly string[]): Child {
  const filesBySource = new Map<string, ArtifactFileCoverage[]>();
  for (const artifactFile of witnesses) appendToList(filesBySource, artifactFile.source, artifactFile);
  const taken = snapshots.map(({ taken }) => taken);
  const scale = TimeScale.create(
    [...[journal, log, ...witnesses].flatMap((period) => [period?.from, period?.to]), ...taken],
    LINEAR_SCALE,
  );
  const getRoundedPercent = (time: string) =>
    Math.round(((scale?.getPercent(time) ?? 0) * AXIS_STEP_COUNT) / 100) * (100 / AXIS_STEP_COUNT);
  const renderMarks = (kind: string, times: readonly string[]) =>
    [...new Set(times.map(getRoundedPercent))].map((left) => setHorizontalPosition(renderShape(kind), left));
  const renderBars = (periods: readonly (Pick<Period, 'from' | 'to'> | null)[]) => {
    const spans = periods.flatMap((period) =>
      period?.from && period.to ? [[getRoundedPercent(period.from), getRoundedPercent(period.to)]] : [],
    );
    return [...new Map(spans.map((span) => [`${span}`, span])).values()].map(([from, to]) =>
      setHorizontalPosition(h('.bar'), from, to - from),
    );
  };
  return [
    renderTrack('Change journal ($J)', renderBars([journal]), describeJournalCoverage(journal)),
    renderTrack('Transaction log ($LogFile)', renderBars([log]), describeJournalCoverage(log)),
    taken.length > 0 &&
      renderTrack('Shadow copies', renderMarks('.original', taken), taken.map(formatDayAndTime).join('; ')),
    [...filesBySource].map(([source, files]) =>
      renderTrack(capitalize(getSourceLabel(source)), renderBars(files), describeArtifactCoverage(files)),
    ),
    witnesses.length === 0 && renderTrack('Artifacts', [], 'None was read'),
    scale && [
      writeTimes.length > 0 &&
        renderTrack('Recorded changes', renderMarks('.act', writeTimes), formatCount(writeTimes.length, 'file')),
      h(
        '.track.scale',
        h('span'),
        h('.ends', h('span', formatDayAndTime(scale.first)), h('span', formatDayAndTime(scale.last))),
      ),
    ],
  ];
}

function renderTrack(label: string, elements: readonly HTMLElement[], text: string): HTMLElement {
  return h(
    '.track',
    h('span', label),
    h('div', h(elements.length > 0 ? '.lane' : '.lane.empty', elements), h('small', text)),
  );
}

function describeJournalCoverage(period: Period | null): string {
  return period
    ? `${describeCoveredPeriod([period.from, period.to])} · ${formatCount(period.records, 'entry', 'entries')}`
    : 'Not available';
}

function describeArtifactCoverage(files: readonly ArtifactFileCoverage[]): string {
  const counts = formatArtifactCounts(files);
  if (files.every(({ facts }) => facts === 0)) return counts;
  return `${describeCoveredPeriod(files.flatMap(({ from, to }) => [from, to]))} · ${counts}`;
}

function describeCoveredPeriod(endpoints: readonly (string | null)[]): string {
  const times = sortTimes(endpoints);
  if (times.length === 0) return 'Cannot be dated';
  const [from, to] = [times[0], times[times.length - 1]];
  return from === to ? formatDayAndTime(from) : `${capitalize(formatTimeSpan(from, to))}: ${formatTimeRange(from, to)}`;
}

function renderFileHashes({ artifacts, witnesses = [] }: Coverage): HTMLElement {
  const files = [
    ...artifacts.map((file) => ({ ...file, rangeNote: file.from > 0 ? `, from byte ${formatNumber(file.from)}` : '' })),
    ...witnesses.map((file) => ({
      ...file,
      name: file.path,
      rangeNote: file.from ? `, ${describeCoveredPeriod([file.from, file.to])}` : '',
    })),
  ];
  return renderPagedList('div', files, INITIAL_FILE_COUNT, ({ name, size, rangeNote, sha256 }) =>
    h('p.fact', renderEvidenceText(name), `, ${formatCount(size, 'byte')}${rangeNote}: `, h('code', sha256)),
  );
}
