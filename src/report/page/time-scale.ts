import { type FileTime, formatTime, HOUR } from '../../core/filetime.ts';
import { getTicksBetween, parseTicks, sortTimes } from './time-format.ts';

/** Maps an interval of `ticks` to a length on the axis. */
type IntervalScale = (ticks: number) => number;

export const LINEAR_SCALE: IntervalScale = (ticks) => ticks;
/** An idle year gets about three times the length of an idle day, so that busy days stay distinguishable. */
export const LOGARITHMIC_SCALE: IntervalScale = (ticks) => Math.log1p(ticks / HOUR);

/** Maps times to positions on an axis that runs from the earliest of `times` to the latest. */
export class TimeScale {
  /** The position of each of `times`, in percent. */
  readonly #positions: readonly number[];
  readonly #times: readonly string[];

  private constructor(times: readonly string[], scaleInterval: IntervalScale) {
    this.#times = times;
    let length = 0;
    const offsets = times.map((time, index) => {
      length += index === 0 ? 0 : scaleInterval(getTicksBetween(times[index - 1], time));
      return length;
    });
    this.#positions = offsets.map((offset) => (length === 0 ? 50 : (100 * offset) / length));
  }

  static create(times: readonly (string | null | undefined)[], scaleInterval: IntervalScale): TimeScale | undefined {
    const sorted = sortTimes([...new Set(times)]);
    return sorted.length > 0 ? new TimeScale(sorted, scaleInterval) : undefined;
  }

  get first(): string {
    return this.#times[0];
  }

  get last(): string {
    return this.#times[this.#times.length - 1];
  }

  /** Returns the position of `time`, clamped to the axis. */
  getPercent(time: string): number {
    const nextIndex = this.#findFirstIndex((index) => getTicksBetween(time, this.#times[index]) >= 0);
    if (nextIndex === 0) return this.#positions[0];
    const fraction =
      getTicksBetween(this.#times[nextIndex - 1], time) /
      getTicksBetween(this.#times[nextIndex - 1], this.#times[nextIndex]);
    return (
      this.#positions[nextIndex - 1] +
      Math.min(1, fraction) * (this.#positions[nextIndex] - this.#positions[nextIndex - 1])
    );
  }

  getTimeAt(percent: number): string {
    const nextIndex = this.#findFirstIndex((index) => this.#positions[index] >= percent);
    if (nextIndex === 0 || this.#positions[nextIndex] <= percent) return this.#times[nextIndex];
    const fraction =
      (percent - this.#positions[nextIndex - 1]) / (this.#positions[nextIndex] - this.#positions[nextIndex - 1]);
    const ticks = Math.round(fraction * getTicksBetween(this.#times[nextIndex - 1], this.#times[nextIndex]));
    return formatTime((parseTicks(this.#times[nextIndex - 1]) + BigInt(ticks)) as FileTime);
  }

  /** Binary search. Returns the last index if `predicate` is false for all. */
  #findFirstIndex(predicate: (index: number) => boolean): number {
    let [low, high] = [0, this.#times.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (predicate(middle)) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
