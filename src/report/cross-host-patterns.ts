import type { VerdictBody } from '../case/schema/bodies.ts';

/** A stored timestamp or a method that findings on several hosts share. */
export interface CrossHostPattern {
  readonly kind: 'time' | 'method';
  readonly value: string;
  readonly hosts: readonly string[];
  readonly fileCount: number;
}

/** Counts stored timestamps and methods by host. The findings of one host must be added consecutively. */
export class PatternCounter {
  readonly #tallies = { time: new Map<string, Tally>(), method: new Map<string, Tally>() };

  addFinding(host: string, { changes, methods }: VerdictBody['judgement']): void {
    for (const time of new Set(changes.map(({ stored }) => stored))) incrementTally(this.#tallies.time, time, host);
    for (const { name } of methods) incrementTally(this.#tallies.method, name, host);
  }

  /** Returns timestamp patterns, then method patterns, each in descending order of host count. */
  listSharedPatterns(): CrossHostPattern[] {
    return (['time', 'method'] as const).flatMap((kind) =>
      [...this.#tallies[kind]]
        .filter(([, { hosts }]) => hosts.length > 1)
        .map(([value, { hosts, fileCount }]) => ({ kind, value, hosts, fileCount }))
        .sort((a, b) => b.hosts.length - a.hosts.length || b.fileCount - a.fileCount),
    );
  }
}

interface Tally {
  readonly hosts: string[];
  fileCount: number;
}

function incrementTally(tallies: Map<string, Tally>, value: string, host: string): void {
  const tally = tallies.get(value) ?? { hosts: [host], fileCount: 0 };
  if (tally.hosts.at(-1) !== host) tally.hosts.push(host);
  tally.fileCount++;
  tallies.set(value, tally);
}
