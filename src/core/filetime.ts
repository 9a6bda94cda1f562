/** 100-nanosecond ticks since 1601-01-01 UTC. */
export type FileTime = bigint & { readonly brand: 'FileTime' };

/** Durations are plain numbers of ticks. */
export const SECOND = 10_000_000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** In on-disk order, which $STANDARD_INFORMATION and $FILE_NAME share. */
export const FIELDS = ['created', 'modified', 'changed', 'accessed'] as const;
export type Field = (typeof FIELDS)[number];
export type Times = Readonly<Record<Field, FileTime>>;

const TICKS_PER_SECOND = BigInt(SECOND);
const UNIX_EPOCH_SECONDS = 11_644_473_600;

export function readFileTime(view: DataView, offset: number): FileTime {
  return view.getBigUint64(offset, true) as FileTime;
}

export function readTimes(view: DataView, offset: number): Times {
  return {
    created: readFileTime(view, offset),
    modified: readFileTime(view, offset + 8),
    changed: readFileTime(view, offset + 16),
    accessed: readFileTime(view, offset + 24),
  };
}

/** Returns `to - from` in ticks. Exact up to 28 years, and zero only for equal times. */
export function getElapsedTicks(from: FileTime, to: FileTime): number {
  return Number(to - from);
}

export function getSubSecondTicks(time: FileTime): number {
  return Number(time % TICKS_PER_SECOND);
}

export function toUnixSeconds(time: FileTime): number {
  return Number(time / TICKS_PER_SECOND) - UNIX_EPOCH_SECONDS;
}

const MAX_MEMOIZED_COUNT = 50_000;
const SECONDS_PER_DAY = DAY / SECOND;
const TWO_DIGITS = Array.from({ length: 60 }, (_, value) => String(value).padStart(2, '0'));
const ISO_TIME = /^((?:\d{4}|\+\d{6})-\d\d-\d\d)T([01]\d|2[0-3]):([0-5]\d):([0-5]\d)(?:\.(\d{1,7}))?Z$/;

/** Caches date conversions: `Date` is slow, and the timestamps of one volume fall on few distinct days. */
function memoize<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const cache = new Map<Key, Value>();
  return (key) => {
    let value = cache.get(key);
    if (value !== undefined) return value;
    if (cache.size > MAX_MEMOIZED_COUNT) cache.clear();
    value = compute(key);
    cache.set(key, value);
    return value;
  };
}

/** Formats `day`, counted from 1970-01-01, as an ISO 8601 date. Years after 9999 use the expanded form, `+030828-…`. */
export const formatEpochDay = memoize(
  (day: number) => new Date(day * SECONDS_PER_DAY * 1000).toISOString().split('T')[0],
);

const parseEpochDay = memoize((date: string) => {
  const day = Date.parse(`${date}T00:00:00Z`) / 1000 / SECONDS_PER_DAY;
  return !Number.isNaN(day) && formatEpochDay(day) === date ? day : undefined;
});

/**
 * A direct-mapped cache, indexed by a hash of a time's low 32 bits. A verdict formats the same few times repeatedly.
 */
const CACHE_INDEX_BITS = 8;
const cachedTimes = new Array<FileTime | undefined>(1 << CACHE_INDEX_BITS).fill(undefined);
const cachedTexts = new Array<string>(1 << CACHE_INDEX_BITS).fill('');
const scratchTime = new BigUint64Array(1);
const scratchWords = new Int32Array(scratchTime.buffer);

/** Formats `time` as ISO 8601 in UTC, with all seven fractional digits. */
export function formatTime(time: FileTime): string {
  scratchTime[0] = time;
  const cacheIndex = Math.imul(scratchWords[0], 0x9e3779b1) >>> (32 - CACHE_INDEX_BITS);
  if (cachedTimes[cacheIndex] !== time) {
    cachedTexts[cacheIndex] = formatTimeUncached(time);
    cachedTimes[cacheIndex] = time;
  }
  return cachedTexts[cacheIndex];
}

function formatTimeUncached(time: FileTime): string {
  const seconds = toUnixSeconds(time);
  const day = Math.floor(seconds / SECONDS_PER_DAY);
  const secondOfDay = (seconds - day * SECONDS_PER_DAY) | 0;
  const timeOfDay = `${TWO_DIGITS[(secondOfDay / 3600) | 0]}:${TWO_DIGITS[((secondOfDay / 60) | 0) % 60]}:${TWO_DIGITS[secondOfDay % 60]}.`;
  // `join` returns a flat string. A template literal would return a rope that retains each substring.
  return [formatEpochDay(day), 'T', timeOfDay, `${SECOND + getSubSecondTicks(time)}`.slice(1), 'Z'].join('');
}

/** Parses an ISO 8601 UTC time with up to seven fractional digits. Returns undefined if `text` is invalid. */
export function parseTime(text: string): FileTime | undefined {
  const match = ISO_TIME.exec(text);
  const day = match ? parseEpochDay(match[1]) : undefined;
  if (!match || day === undefined) return undefined;
  const seconds = day * SECONDS_PER_DAY + Number(match[2]) * 3600 + Number(match[3]) * 60 + Number(match[4]);
  return (BigInt(seconds + UNIX_EPOCH_SECONDS) * TICKS_PER_SECOND +
    BigInt(Number((match[5] ?? '').padEnd(7, '0')))) as FileTime;
}
