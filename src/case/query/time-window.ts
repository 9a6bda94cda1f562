import { UnstompError } from '../../core/errors.ts';
import { DAY, type FileTime, HOUR, MINUTE, parseTime, SECOND, toUnixSeconds } from '../../core/filetime.ts';

/** An inclusive range of FILETIME values. */
export interface TimeWindow {
  readonly from: FileTime;
  readonly to: FileTime;
}

export const ALL_TIME: TimeWindow = { from: 0n as FileTime, to: (2n ** 64n - 1n) as FileTime };

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const DATE_PATTERN = /^(?:(?<year>\d{4}|\+\d{6})[-/](?<month>\d\d?)[-/](?<day>\d\d?)|(?<date>\d\d? \p{L}{3,} \d{4}))/u;
const CLOCK_PATTERN = /^(?:(?:t|,? )(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<decimals>\d+))?)?)?/;
const ZONE_PATTERN = /^ ?(?:z|utc|gmt|\(utc\))? ?(?:(?<sign>[+-])(?<hours>[01]\d)(?::?(?<minutes>[0-5]\d))?)?$/;
const DATE_TIME_PATTERN = new RegExp(
  DATE_PATTERN.source + CLOCK_PATTERN.source.slice(1) + ZONE_PATTERN.source.slice(1),
  'u',
);
const FILETIME_DECIMAL_COUNT = 7;
const UNIX_EPOCH = BigInt(-toUnixSeconds(0n as FileTime)) * BigInt(SECOND);
const TICKS_BY_UNIT = {
  seconds: SECOND,
  secs: SECOND,
  minutes: MINUTE,
  mins: MINUTE,
  hours: HOUR,
  hrs: HOUR,
  days: DAY,
};

/**
 * Returns the period that `text` denotes at its precision: a date is that whole day, and `14:39` that whole minute. The
 * zone is UTC unless `text` has an offset. A numeric date must start with the year, since day-month order is ambiguous.
 */
export function parsePeriod(text: string): TimeWindow {
  const normalized = text.trim().replace(/\s+/g, ' ').toLowerCase();
  const period = parseUnixPeriod(normalized) ?? parseDatePeriod(normalized);
  if (period) return period;
  throw new UnstompError(
    'bad-time',
    `${text} is not a time such as 2024-05-01, "2024-05-01 13:00" (UTC) or 2024-05-01T15:00:00+02:00`,
  );
}

/** Parses Unix seconds (body file) or microseconds (Timesketch), distinguished by digit count. */
function parseUnixPeriod(text: string): TimeWindow | undefined {
  const unit = /^\d{9,10}$/.test(text) ? SECOND : /^\d{15,16}$/.test(text) ? SECOND / 1e6 : undefined;
  return unit === undefined ? undefined : createPeriod(UNIX_EPOCH + BigInt(text) * BigInt(unit), unit);
}

function parseDatePeriod(text: string): TimeWindow | undefined {
  const groups = DATE_TIME_PATTERN.exec(text)?.groups;
  if (!groups) return undefined;
  const { hour, minute, second, sign, hours = 0, minutes = 0 } = groups;
  // After a date without a time, `-04` is more likely a mistyped hour than an offset.
  if (sign && !hour) return undefined;
  const [day, month, year] = groups.date?.split(' ') ?? [groups.day, groups.month, groups.year];
  const monthNumber = groups.date ? MONTHS.findIndex((name) => name.startsWith(month)) + 1 : month;
  const decimals = groups.decimals?.slice(0, FILETIME_DECIMAL_COUNT);
  const padTwoDigits = (value: string | number = 0) => String(value).padStart(2, '0');
  const clock = `${padTwoDigits(hour)}:${padTwoDigits(minute)}:${padTwoDigits(second)}.${decimals ?? 0}`;
  const localTime = parseTime(`${year}-${padTwoDigits(monthNumber)}-${padTwoDigits(day)}T${clock}Z`);
  if (localTime === undefined) return undefined;
  const offset = (sign === '-' ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * MINUTE);
  const precisionTicks = decimals
    ? 10 ** (FILETIME_DECIMAL_COUNT - decimals.length)
    : second
      ? SECOND
      : minute
        ? MINUTE
        : DAY;
  return createPeriod(localTime - BigInt(offset), precisionTicks);
}

function createPeriod(start: bigint, ticks: number): TimeWindow {
  return createWindow(start, start + BigInt(ticks) - 1n);
}

/** Clamps `from` and `to` to the FILETIME range. */
export function createWindow(from: bigint, to: bigint): TimeWindow {
  const clampTime = (time: bigint) =>
    time < 0n ? ALL_TIME.from : time > ALL_TIME.to ? ALL_TIME.to : (time as FileTime);
  return { from: clampTime(from), to: clampTime(to) };
}

/** Parses `text` such as `90s`, `10m`, `1h30m` or `2 days` into 100 ns ticks. */
export function parseDuration(text: string): number {
  let ticks = 0;
  const unparsed = text.toLowerCase().replace(/(\d{1,9}(?:\.\d+)?) ?([a-z]+) ?/g, (_, amount, unit) => {
    ticks += amount * (Object.entries(TICKS_BY_UNIT).find(([name]) => name.startsWith(unit))?.[1] ?? Number.NaN);
    return '';
  });
  if (text.trim() !== '' && unparsed.trim() === '' && !Number.isNaN(ticks)) return Math.round(ticks);
  throw new UnstompError('bad-time', `${text} is not a duration such as 30s, 10m, 2h or 1d`);
}
