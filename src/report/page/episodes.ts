import { DAY } from '../../core/filetime.ts';
import { appendToList } from '../../core/maps.ts';
import { formatCount, formatNumber } from '../../core/text.ts';
import {
  type Child,
  h,
  renderDetails,
  renderEvidenceText,
  renderSection,
  setAttributes,
  setHorizontalPosition,
} from './dom.ts';
import { describeCleanReason } from './explained.ts';
import { renderFileLink, renderShape, renderVerdictBadge } from './labels.ts';
import { type Episode, formatLocation, type Group, type Report } from './model.ts';
import { renderPagedList } from './pager.ts';
import { formatDay, formatTimeOfDay, formatTimeRange, getTicksBetween } from './time-format.ts';
import { LOGARITHMIC_SCALE, TimeScale } from './time-scale.ts';

const INITIAL_VOLUME_COUNT = 3;
const INITIAL_ROW_COUNT = 20;

/** Renders a chart of each volume's episodes, with time on the x axis and file count on the y axis. */
export function renderEpisodesSection(report: Report): HTMLElement | false {
  const episodesByLocation = new Map<string, Episode[]>();
  const sortedHosts = new Set([...report.findings.map(({ host }) => host), ...report.hosts]);
  for (const { name, current } of sortedHosts) {
    for (const episode of current.close?.episodes ?? []) {
      appendToList(episodesByLocation, formatLocation(name, current.body, episode.volume), episode);
    }
  }
  const groupsByEpisode = new Map(
    report.groups.flatMap((group) => (group.episode ? [[group.episode, group] as const] : [])),
  );
  const intro =
    'Each mark is one job that set file times. Installers and bulk copies handle many files, and are plotted high. ' +
    'An intruder usually handles a few, and is plotted low. So do many harmless jobs: of the explained ones, only the largest are drawn.';
  const list = renderPagedList('div', [...episodesByLocation], INITIAL_VOLUME_COUNT, ([location, episodes]) =>
    renderVolumePanel(location, episodes, groupsByEpisode),
  );
  return episodesByLocation.size > 0 && renderSection('episodes', 'Episodes', intro, list);
}

function renderVolumePanel(
  location: string,
  episodes: readonly Episode[],
  groupsByEpisode: ReadonlyMap<Episode, Group>,
): HTMLElement {
  const episodeSet = new Set(episodes);
  const mostSerious = [...groupsByEpisode].find(([episode]) => episodeSet.has(episode));
  const verdicts = new Set(episodes.map(({ verdict }) => verdict));
  verdicts.delete('clean');
  const renderRow = (episode: Episode) => renderEpisodeRow(episode, groupsByEpisode.get(episode));
  return h(
    '.panel',
    h(
      '.whole',
      h('h3', renderEvidenceText(location), h('span.faint', ` ${formatCount(episodes.length, 'episode')}`)),
      renderChart(episodes, mostSerious),
      h('p.legend', h('span.badge.unreadable', h('span.crowd'), 'Explained'), [...verdicts].map(renderVerdictBadge)),
    ),
    renderDetails('.aside', 'The same as a list', () =>
      renderPagedList('ol.rows.steps', episodes, INITIAL_ROW_COUNT, renderRow),
    ),
  );
}

function renderChart(episodes: readonly Episode[], mostSerious: readonly [Episode, Group] | undefined): Child {
  const scale = TimeScale.create(
    episodes.map(({ from }) => from),
    LOGARITHMIC_SCALE,
  );
  if (!scale) return null;
  const decades = Math.max(
    1,
    Math.ceil(Math.log10(episodes.reduce((maxCount, { files }) => Math.max(maxCount, files), 1))),
  );
  const getHeightPercent = (files: number) => (100 * Math.log10(Math.max(1, files))) / decades;
  const gridLines = Array.from({ length: decades + 1 }, (_, power) =>
    setVerticalPosition(h('.rule', h('span', formatNumber(10 ** power))), getHeightPercent(10 ** power)),
  );
  const renderMark = (episode: Episode) => {
    const { verdict, files, from, to, where } = episode;
    const element =
      verdict === 'clean'
        ? h('span.crowd')
        : renderShape(`.${verdict}${episode === mostSerious?.[0] ? '.gravest' : ''}`);
    element.style.setProperty('--decades', `${Math.log10(Math.max(1, files))}`);
    const title = `${formatCount(files, 'file')} in ${where}, ${formatTimeRange(from, to)}`;
    return setVerticalPosition(
      setHorizontalPosition(setAttributes(element, { title }), scale.getPercent(from)),
      getHeightPercent(files),
    );
  };
  const [explained, unexplained] = [true, false].map((isClean) =>
    episodes.filter(({ verdict }) => (verdict === 'clean') === isClean),
  );
  const left = mostSerious && scale.getPercent(mostSerious[0].from);
  const stem =
    mostSerious &&
    setVerticalPosition(
      setHorizontalPosition(h(`.stem.${mostSerious[0].verdict}`), left ?? 0),
      getHeightPercent(mostSerious[0].files),
    );
  const plot = h('.plot', gridLines, explained.map(renderMark), stem, unexplained.map(renderMark));
  return h(
    'figure.episodes',
    mostSerious && renderCallout(mostSerious[1], left ?? 0),
    setAttributes(plot, { role: 'img', 'aria-label': 'Episodes by time and by number of files. A list follows.' }),
    renderAxisLabels(scale),
    h(
      'figcaption',
      'Across: when each episode began, in UTC, with quiet periods shortened. Up: how many files it has.',
    ),
  );
}

/** The chart's only label has a line of its own, so that it cannot overlap a mark. */
function renderCallout({ files }: Group, left: number): HTMLElement {
  const label = h(
    'p.callout',
    'Most serious: ',
    renderFileLink(files[0]),
    files.length > 1 && ` and ${formatNumber(files.length - 1)} more`,
  );
  label.style.textAlign = left > 50 ? 'right' : 'left';
  label.style[left > 50 ? 'marginRight' : 'marginLeft'] = `${Math.min(left, 100 - left)}%`;
  return label;
}

function renderAxisLabels(scale: TimeScale): HTMLElement {
  const length = getTicksBetween(scale.first, scale.last);
  const labels = (length === 0 ? [50] : [0, 25, 50, 75, 100]).map((percent) => {
    const time = scale.getTimeAt(percent);
    return setHorizontalPosition(
      h('span', formatDay(time), length < 10 * DAY && h('small', formatTimeOfDay(time))),
      percent,
    );
  });
  return h('.ticks', labels);
}

function renderEpisodeRow({ verdict, reason, files, from, to, where }: Episode, group: Group | undefined): HTMLElement {
  return h(
    'li',
    renderVerdictBadge(verdict),
    h(
      'div',
      h('p', `${formatTimeRange(from, to)} · ${formatCount(files, 'file')} in `, renderEvidenceText(where)),
      h('p.fact', group ? ['With ', renderFileLink(group.files[0])] : describeCleanReason(reason)),
    ),
  );
}

function setVerticalPosition(element: HTMLElement, bottom: number): HTMLElement {
  element.style.bottom = `${bottom}%`;
  return element;
}
