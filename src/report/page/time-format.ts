import { DAY, type FileTime, getElapsedTicks, HOUR, MINUTE, parseTime, SECOND } from '../../core/filetime.ts';
import { formatCount } from '../../core/text.ts';
import { h } from './dom.ts';

export const MONTHS = ['Jan', 'Feb', 'Mar', 'Apr', 'May', 'Jun', 'Jul', 'Aug', 'Sep', 'Oct', 'Nov', 'Dec'];
const DURATION_UNITS = [
  ['year', 365.2425 * DAY],
  ['month', 30.436875 * DAY],
  ['day', DAY],
  ['hour', HOUR],
  ['minute', MINUTE],
  ['second', SECOND],
] as const;

/** `13 Dec 2020` */
export function formatDay(time: string): string {
  const [year, month, day] = time.split(/[-T]/, 3).map(Number);
  return `${day} ${MONTHS[month - 1]} ${year}`;
}

/** `13 Dec 2020, 14:39:04` */
export function formatDayAndTime(time: string): string {
  return `${formatDay(time)}, ${formatTimeOfDay(time)}`;
}

/** `13 Dec 2020, 14:39:04 to 14:56:19`. The day is repeated only if it differs. */
export function formatTimeRange(from: string, to: string): string {
  if (formatDayAndTime(from) === formatDayAndTime(to)) return formatDayAndTime(from);
  return `${formatDayAndTime(from)} to ${formatDay(from) === formatDay(to) ? formatTimeOfDay(to) : formatDayAndTime(to)}`;
}

export function formatTimeOfDay(time: string): string {
  return time.slice(-17, -9);
}

/** Renders `time` to 100 ns. */
export function renderExactTime(time: string): HTMLElement {
  const timeOfDay = h('span.clock', formatTimeOfDay(time), h('span.fraction', time.slice(-9, -1)));
  return h('span.time', h('span.day', formatDay(time)), ' ', timeOfDay);
}

export function parseTicks(time: string): FileTime {
  return parseTime(time) ?? (0n as FileTime);
}

export function getTicksBetween(from: string, to: string): number {
  return getElapsedTicks(parseTicks(from), parseTicks(to));
}

export function sortTimes(times: readonly (string | null | undefined)[]): string[] {
  return times
    .flatMap((time) => (time ? { time, ticks: parseTicks(time) } : []))
    .sort((a, b) => getElapsedTicks(b.ticks, a.ticks))
    .map(({ time }) => time);
}

/** Formats the interval in the largest unit that fits at least 1.9 times, rounded to an integer. */
export function formatTimeSpan(from: string, to: string): string {
  const ticks = Math.abs(getTicksBetween(from, to));
  if (ticks < SECOND) return ticks === 0 ? 'no time' : 'under a second';
  const [unit, unitTicks] = DURATION_UNITS.find(([, unitTicks]) => ticks >= 1.9 * unitTicks) ?? DURATION_UNITS[5];
  return formatCount(Math.round(ticks / unitTicks), unit);
}
