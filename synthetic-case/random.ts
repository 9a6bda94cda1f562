/**
 * A seeded pseudorandom generator. It uses only exact arithmetic, so a seed gives the same values on every platform.
 */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = seed >>> 0;
  }

  /** Returns a number in [0, 1): a Weyl sequence mixed by MurmurHash3's finaliser. */
  nextFraction(): number {
    this.#state = (this.#state + 0x9e3779b9) >>> 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  /** Returns an integer from `min` to `max`, inclusive. */
  nextInteger(min: number, max: number): number {
    return min + Math.floor(this.nextFraction() * (max - min + 1));
  }

  nextBoolean(probability: number): boolean {
    return this.nextFraction() < probability;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.nextInteger(0, choices.length - 1)];
  }

  /** Returns a duration between `min` and `max`, approximately log-uniform. */
  nextDuration(min: bigint, max: bigint): bigint {
    const lowerBound = min << BigInt(this.nextInteger(0, Math.max(0, (max / min).toString(2).length - 2)));
    const span = (4n * lowerBound > max ? max : 2n * lowerBound) - lowerBound;
    return lowerBound + BigInt(Math.floor(this.nextFraction() * Number(span)));
  }

  /** Returns an independent generator, seeded by one draw from this one. */
  fork(): Random {
    return new Random(this.nextFraction() * 2 ** 32);
  }
}
