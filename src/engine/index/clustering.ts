import { LIMITS } from '../rules/limits.ts';
import { KeyIndex } from './key-index.ts';

/** Union-find over items numbered from 0. The root of a set is its lowest item. */
export class DisjointSets {
  readonly #parents: Uint32Array;
  readonly #firstItemByKey = new Map<string | number, number>();

  constructor(itemCount: number) {
    this.#parents = new Uint32Array(itemCount).map((_, item) => item);
  }

  findRoot(item: number): number {
    const parents = this.#parents;
    let root = item;
    while (parents[root] !== root) root = parents[root] = parents[parents[root]];
    return root;
  }

  #union(a: number, b: number): void {
    const [rootA, rootB] = [this.findRoot(a), this.findRoot(b)];
    this.#parents[Math.max(rootA, rootB)] = Math.min(rootA, rootB);
  }

  /** Merges the set of `item` with that of every other item given the same `key`. */
  unionByKey(item: number, key: string | number): void {
    const firstItem = this.#firstItemByKey.get(key);
    if (firstItem === undefined) this.#firstItemByKey.set(key, item);
    else this.#union(item, firstItem);
  }
}

export interface Bursts {
  /** Bursts are numbered in time order. */
  readonly burstByItem: Uint32Array;
  /** Start and end by burst, in approximate ticks. */
  readonly from: readonly number[];
  readonly to: readonly number[];
}

/**
 * Splits `count` times into bursts at each gap longer than `maxGap`. Only the occupied buckets of width `maxGap` are
 * sorted, which are far fewer than the items.
 */
export function findBursts(
  count: number,
  getTime: (item: number) => number,
  maxGap: number = LIMITS.maxJobPause,
): Bursts {
  const index = new KeyIndex();
  const burstByItem = new Uint32Array(count);
  const earliest: number[] = [];
  const latest: number[] = [];
  for (let item = 0, bucket = -1, bucketKey = Number.NaN; item < count; item++) {
    const time = getTime(item);
    if (Math.floor(time / maxGap) !== bucketKey) {
      bucketKey = Math.floor(time / maxGap);
      bucket = index.getOrAddWide(bucketKey);
      if (bucket === earliest.length) earliest[bucket] = latest[bucket] = time;
    }
    burstByItem[item] = bucket;
    if (time < earliest[bucket]) earliest[bucket] = time;
    if (time > latest[bucket]) latest[bucket] = time;
  }
  const from: number[] = [];
  const to: number[] = [];
  const burstByBucket = new Uint32Array(index.size);
  for (const bucket of earliest.map((_, bucket) => bucket).sort((a, b) => earliest[a] - earliest[b])) {
    if (from.length === 0 || earliest[bucket] - to[to.length - 1] > maxGap) from.push(earliest[bucket]);
    to[from.length - 1] = latest[bucket];
    burstByBucket[bucket] = from.length - 1;
  }
  for (let item = 0; item < count; item++) burstByItem[item] = burstByBucket[burstByItem[item]];
  return { burstByItem, from, to };
}
