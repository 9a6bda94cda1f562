import type { Random } from '../random.ts';

/** The system clock's resolution, in 100 ns units. */
export const TIMER_INTERVALS = {
  /** Exactly 1/64 s, as on XP: one reading in 64 has a zero sub-second part. */
  grid: 156_250n,
  coarse: 156_001n,
  fine: 10_007n,
} as const;

export class Clock {
  /** The true time, which is monotonic. */
  #elapsed: bigint;
  #offset = 0n;
  readonly #timerInterval: bigint;
  readonly #random: Random;

  constructor(start: bigint, timerInterval: bigint, random: Random) {
    this.#timerInterval = timerInterval;
    this.#random = random;
    this.#elapsed = start;
  }

  get elapsed(): bigint {
    return this.#elapsed;
  }

  /** The system time: `elapsed` plus all adjustments, rounded down to the timer interval. */
  get now(): bigint {
    const time = this.#elapsed + this.#offset;
    return time - (time % this.#timerInterval);
  }

  wait(duration: bigint): void {
    this.#elapsed += duration;
  }

  /** Advances the clock by the duration of one system call. */
  simulateCallLatency(): void {
    this.wait(BigInt(this.#random.nextInteger(500, 12_000)));
  }

  adjustTime(offset: bigint): void {
    this.#offset += offset;
  }
}

/** A coroutine that yields the duration of each wait. Other scripts run during the wait. */
export type Script<Result = void> = Generator<bigint, Result, void>;

/** Runs `scripts` to completion, always resuming the one with the earliest `wakeTime` (on the `elapsed` scale). */
export function interleaveScripts(
  volume: { readonly clock: Clock; wait(duration: bigint): void },
  scripts: readonly { script: Script; wakeTime: bigint }[],
): void {
  const { clock } = volume;
  const queue = scripts.toSorted((a, b) => Number(b.wakeTime - a.wakeTime));
  for (let next = queue.pop(); next; next = queue.pop()) {
    if (next.wakeTime > clock.elapsed) volume.wait(next.wakeTime - clock.elapsed);
    const step = next.script.next();
    if (step.done) continue;
    const wakeTime = clock.elapsed + step.value;
    queue.splice(queue.findLastIndex((other) => other.wakeTime > wakeTime) + 1, 0, { script: next.script, wakeTime });
  }
}
