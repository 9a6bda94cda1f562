import { UnstompError } from '../../core/errors.ts';
import { type FileTime, formatTime } from '../../core/filetime.ts';
import type { JudgedVolume } from '../../engine/judged-volume.ts';
import type { Examination } from '../scan/examine.ts';
import { locateRecord, locateVolume } from './locate.ts';
import { ALL_TIME, createWindow, parseDuration, parsePeriod, type TimeWindow } from './time-window.ts';

const DEFAULT_WITHIN = '10m';

/** The volumes and time window of a query. All given fields must match. */
export interface ScopeQuery {
  /** Defaults to every volume. */
  readonly volume?: string;
  /** Inclusive bounds, in any form that `parsePeriod` accepts. */
  readonly from?: string;
  readonly to?: string;
  /** The centre of the window: a date with a time of day, or a record number, path or name, for its creation time. */
  readonly around?: number | string;
  /** The radius of the window around `around`, such as `5m`. */
  readonly within?: string;
}

interface Centre {
  readonly time: FileTime;
  /** Undefined if `around` was a time. */
  readonly file?: { readonly judged: JudgedVolume; readonly record: number };
}

export interface QueryScope {
  readonly volumes: readonly JudgedVolume[];
  readonly window: TimeWindow;
  readonly centre?: Centre;
}

/** Distinguishes a time from a file name, which cannot contain a colon on Windows. */
const TIME_OF_DAY_PATTERN = /\d:\d\d/;

/** Parses `from` and `to`, and validates `within`. Needs no evidence, so callers can fail before reading it. */
export function parseQueryWindow({ from, to, around, within }: ScopeQuery): TimeWindow {
  if (within !== undefined && around === undefined) {
    throw new UnstompError('usage', 'within is the radius around a file or time: give around as well');
  }
  parseDuration(within ?? DEFAULT_WITHIN);
  const window = {
    from: from === undefined ? ALL_TIME.from : parsePeriod(from).from,
    to: to === undefined ? ALL_TIME.to : parsePeriod(to).to,
  };
  if (window.from > window.to) throw new UnstompError('bad-time', `the window ends (${to}) before it starts (${from})`);
  return window;
}

export function resolveScope(examination: Examination, query: ScopeQuery): QueryScope {
  const { volume, around, within = DEFAULT_WITHIN } = query;
  const bounds = parseQueryWindow(query);
  const volumes = volume === undefined ? examination.volumes : [locateVolume(examination, volume)];
  if (around === undefined) return { volumes, window: bounds };
  const centre = resolveCentre(examination, around, volume);
  const radius = BigInt(parseDuration(within));
  const [from, to] = [centre.time - radius, centre.time + radius];
  const window = createWindow(from > bounds.from ? from : bounds.from, to < bounds.to ? to : bounds.to);
  if (window.from <= window.to) return { volumes, window, centre };
  throw new UnstompError('bad-time', `from and to exclude the whole window around ${formatTime(centre.time)}`);
}

function resolveCentre(examination: Examination, around: number | string, volume: string | undefined): Centre {
  if (typeof around === 'string' && TIME_OF_DAY_PATTERN.test(around)) return { time: parsePeriod(around).from };
  const file = locateRecord(examination, { record: around, volume });
  const time = getEffectiveCreationTime(file.judged, file.record);
  if (time !== undefined) return { time, file };
  throw new UnstompError('no-arrival', `record ${file.record} has no creation time; give a time as around`);
}

/** Returns the inferred creation time of `record`, or else $SI created. Returns undefined if both are zero. */
export function getEffectiveCreationTime(
  { inferredCreationTimes, volume }: JudgedVolume,
  record: number,
): FileTime | undefined {
  return inferredCreationTimes.get(record) || volume.mft.si.created.get(record) || undefined;
}
