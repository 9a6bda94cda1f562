/** Times are FILETIME values, and durations use the same 100 ns unit. */
export const MILLISECOND = 10_000n;
export const SECOND = 1000n * MILLISECOND;
export const MINUTE = 60n * SECOND;
export const HOUR = 60n * MINUTE;
export const DAY = 24n * HOUR;

const UNIX_EPOCH = 11_644_473_600n * SECOND;

export const FIELDS = ['created', 'modified', 'changed', 'accessed'] as const;
export type Field = (typeof FIELDS)[number];
export type Times = Record<Field, bigint>;

export function createUniformTimes(time: bigint): Times {
  return { created: time, modified: time, changed: time, accessed: time };
}

export function roundDown(time: bigint, resolution: bigint): bigint {
  return time - (time % resolution);
}

export function toIso(time: bigint): string {
  const seconds = new Date(Number((roundDown(time, SECOND) - UNIX_EPOCH) / 10_000n)).toISOString().slice(0, 19);
  return `${seconds}.${`${time % SECOND}`.padStart(7, '0')}Z`;
}

export function fromIso(text: string): bigint {
  const fraction = text.slice(20, -1).padEnd(7, '0');
  return BigInt(Date.parse(`${text.slice(0, 19)}Z`)) * 10_000n + UNIX_EPOCH + BigInt(fraction);
}
