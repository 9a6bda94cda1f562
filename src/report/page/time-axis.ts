import type { Verdict } from '../../engine/rules/judgement.ts';
import { formatFieldName } from '../../engine/sentences.ts';
import { isOriginalEstablished, type TimestampChange } from './change-description.ts';
import { h, setHorizontalPosition } from './dom.ts';
import { renderShape } from './labels.ts';
import { formatTimeSpan, getTicksBetween, renderExactTime } from './time-format.ts';

interface AxisPoint {
  readonly kind: 'stored' | 'original' | 'act';
  readonly label: string;
  readonly time: string;
}

/**
 * Renders the original time, the stored time and the time of the write in chronological order, with an arrow from the
 * original to the stored time. On a narrow screen the points form a column.
 */
export function renderTimeAxis(change: TimestampChange, verdict: Verdict): HTMLElement {
  const points = listAxisPoints(change, verdict);
  const width = 100 / points.length;
  const getCenterPercent = (index: number) => width * (index + 0.5);
  const [originalIndex, storedIndex] = ['original', 'stored'].map((kind) =>
    points.findIndex((point) => point.kind === kind),
  );
  const arrow =
    change.original !== null &&
    setHorizontalPosition(
      h(
        storedIndex < originalIndex ? '.arc.back' : '.arc.forward',
        h(
          'span',
          `claims ${formatTimeSpan(change.original, change.stored)} ${storedIndex < originalIndex ? 'earlier' : 'later'}`,
        ),
      ),
      getCenterPercent(Math.min(originalIndex, storedIndex)),
      width * Math.abs(originalIndex - storedIndex),
    );
  const spans = points.slice(1).map(({ time }, index) => formatTimeSpan(points[index].time, time));
  const caption = [
    `The ${formatFieldName(change.field)} time, in UTC. Spans are rounded, and not to scale.`,
    change.original === null && 'No source holds the original.',
    change.at === null && 'No source shows when it was set.',
  ];
  return h(
    'figure.axis',
    h('.arcs', arrow),
    h(
      '.line',
      spans.map((span, index) => setHorizontalPosition(h('.gap', h('span', span)), getCenterPercent(index), width)),
      points.map(({ kind }, index) => setHorizontalPosition(renderShape(`.${kind}`), getCenterPercent(index))),
    ),
    h(
      '.stations',
      points.map(({ kind, label, time }, index) =>
        h(
          `.station.${kind}`,
          renderShape(),
          h('strong', label),
          renderExactTime(time),
          spans[index] && h('small', `↓ ${spans[index]}`),
        ),
      ),
    ),
    h('figcaption', caption.filter(Boolean).join(' ')),
  );
}

function listAxisPoints(change: TimestampChange, verdict: Verdict): AxisPoint[] {
  const { stored, original, at } = change;
  const isConfirmed = verdict === 'confirmed';
  const candidates = [
    { kind: 'stored', label: isConfirmed ? 'Forged time' : 'Claimed time', time: stored },
    {
      kind: 'original',
      label: isOriginalEstablished(change, verdict) ? 'Original time' : 'Estimated original',
      time: original,
    },
    { kind: 'act', label: isConfirmed ? 'Rewritten at' : 'Changed at', time: at },
  ] as const;
  return candidates
    .flatMap(({ time, ...point }) => (time === null ? [] : { ...point, time }))
    .sort((a, b) => getTicksBetween(b.time, a.time));
}
