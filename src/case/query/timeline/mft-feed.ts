import { FIELDS, formatTime, getElapsedTicks, SECOND } from '../../../core/filetime.ts';
import { memoizeByKey } from '../../../core/maps.ts';
import type { JudgedVolume } from '../../../engine/judged-volume.ts';
import type { Change } from '../../../engine/rules/judgement.ts';
import { type TimeColumn, TimesColumns } from '../../../ntfs/columns.ts';
import { type MftTable, RecordKind } from '../../../ntfs/mft/mft-table.ts';
import { formatEstimate, isEstimated } from '../estimate.ts';
import { createWindow } from '../time-window.ts';
import { createRecordEvent, getRecordFinding } from './create-event.ts';
import type { EventCollector, EventFeed, Selection, TimelineEvent } from './event.ts';
import { visitRowsInWindow } from './event-index.ts';
import { type ListEntry, memoizeListFeed } from './list-feed.ts';

/** Times within this tolerance count as equal, because FAT and zip round to two seconds. */
export const TIME_TOLERANCE_TICKS = 2 * SECOND;

/**
 * Indexes of a record's nine times: inferred creation, four $SI and four $FN. Equal times form one event, in the first
 * slot.
 */
const Slot = {
  InferredCreation: 0,
  Si: 1,
  Fn: 5,
  Count: 9,
} as const;
type Slot = number;

/** MACB notation (modified, accessed, changed, born), indexed by a bit mask over `FIELDS`. */
const MACB = Array.from({ length: 16 }, (_, mask) =>
  [1, 3, 2, 0].map((field, index) => (mask & (1 << field) ? 'MACB'[index] : '.')).join(''),
);

/** Returns true if $SI created differs from the inferred creation time of `record`. */
export function isMisdated({ inferredCreationTimes, volume }: JudgedVolume, record: number): boolean {
  return (
    inferredCreationTimes.getApproximateTicks(record) > 0 &&
    Math.abs(volume.mft.si.created.getTicksUntil(record, inferredCreationTimes, record)) > TIME_TOLERANCE_TICKS
  );
}

/** Returns true if the timeline lists `change.original` as the `arrived` event of `record`. */
function isListedAsInferredCreation(judged: JudgedVolume, record: number, { field, original }: Change): boolean {
  if (field !== 'created' || original === null || !isMisdated(judged, record)) return false;
  return Math.abs(getElapsedTicks(original, judged.inferredCreationTimes.get(record))) <= TIME_TOLERANCE_TICKS;
}

/** Returns the change whose estimated original time is the inferred creation time of `record`, if any. */
export function findInferredCreationEstimate(judged: JudgedVolume, record: number): Change | undefined {
  return getRecordFinding(judged, record)?.changes.find(
    (change) => isEstimated(change) && isListedAsInferredCreation(judged, record, change),
  );
}

/** Returns the changes whose estimated original time an $MFT event gives, as its `time`, `arrived` or `detail`. */
export function findEventEstimates(
  judged: JudgedVolume,
  { event, record, arrived }: Pick<TimelineEvent, 'event' | 'record' | 'arrived'>,
): Change[] {
  if (record === null) return [];
  return (getRecordFinding(judged, record)?.changes ?? []).filter((change) => {
    if (!isEstimated(change)) return false;
    if (isListedAsInferredCreation(judged, record, change)) return event === 'arrived' || arrived !== null;
    return event === `original-${change.field}` || (change.field !== 'created' && event === `stored-${change.field}`);
  });
}

/** The $SI and $FN times, and inferred creation times. An event's variant is the bit mask of its slots. */
export class MftFeed implements EventFeed {
  readonly #columns: readonly TimeColumn[];
  readonly #judged: JudgedVolume;

  constructor(judged: JudgedVolume) {
    this.#judged = judged;
    const { mft } = judged.volume;
    this.#columns = [judged.inferredCreationTimes, ...mft.si.all, ...getFileNameTimes(mft).all];
  }

  select({ window: requested, files }: Selection, collect: EventCollector): void {
    // A stored time of 0 means unset.
    const window = createWindow(requested.from || 1n, requested.to);
    const { count, kind } = this.#judged.volume.mft;
    for (const [slot, column] of this.#columns.entries()) {
      visitRowsInWindow(column, count, window, (record) => {
        if (kind[record] !== RecordKind.File || files?.isMatchByRecord[record] === 0) return;
        const slots = this.#getEqualSlots(record, slot);
        if (slots !== 0) collect(column, record, record, slots);
      });
    }
  }

  getEvent(record: number, slots: number): TimelineEvent {
    const judged = this.#judged;
    const { inferredCreationTimes } = judged;
    const { si } = judged.volume.mft;
    const slot = 31 - Math.clz32(slots & -slots);
    const column = this.#columns[slot];
    const origin = slot === Slot.InferredCreation ? '$MFT' : slot < Slot.Fn ? '$SI' : '$FN';
    const field = FIELDS[slot - Slot.Si];
    const event = slot === Slot.InferredCreation ? 'arrived' : (field ?? 'name-time');
    const result = createRecordEvent(judged, { time: column.get(record), source: 'mft', origin, event }, record);
    result.macb = MACB[(slots >> (slot < Slot.Fn ? Slot.Si : Slot.Fn)) & 0xf];
    if (slot === Slot.InferredCreation) result.stored = formatTime(si.created.get(record));
    const isSetCreation = field === 'created' && isMisdated(judged, record);
    const change = getRecordFinding(judged, record)?.changes.find((change) => change.field === field);
    if (isSetCreation || change) result.event = `stored-${field}`;
    if (change?.original && field !== 'created') {
      const original = formatTime(change.original);
      result.detail = isEstimated(change)
        ? `possibly ${original} (${formatEstimate(change)})`
        : `originally ${original}`;
    }
    if (isSetCreation || column.getTicksUntil(record, inferredCreationTimes, record) > TIME_TOLERANCE_TICKS) {
      result.arrived = formatTime(inferredCreationTimes.get(record));
    }
    if (result.verdict === 'clean') return result;
    const estimates = findEventEstimates(judged, result);
    result.estimated = estimates.length > 0;
    const creationEstimate = estimates.find((estimate) => estimate.field === 'created');
    if (creationEstimate) {
      result.detail += `${result.detail && '; '}the inferred creation time is ${formatEstimate(creationEstimate)}`;
    }
    return result;
  }

  /** Returns the mask of the slots whose time equals that of `slot`, or 0 if another slot's event covers it. */
  #getEqualSlots(record: number, slot: Slot): number {
    const { words } = this.#columns[slot];
    const low = words[2 * record];
    const high = words[2 * record + 1];
    let slots = 0;
    for (let other = Slot.Si; other < Slot.Count; other++) {
      const otherWords = this.#columns[other].words;
      if (otherWords[2 * record] !== low || otherWords[2 * record + 1] !== high) continue;
      if (other < slot) return 0;
      slots |= 1 << other;
    }
    const inferredWords = this.#judged.inferredCreationTimes.words;
    const isInferredCreation =
      inferredWords[2 * record] === low && inferredWords[2 * record + 1] === high && isMisdated(this.#judged, record);
    return slot === Slot.InferredCreation ? (isInferredCreation ? slots | 1 : 0) : isInferredCreation ? 0 : slots;
  }
}

/** The $FN times of each record's first long name. */
const getFileNameTimes = memoizeByKey(({ count, longName, names }: MftTable): TimesColumns => {
  const times = new TimesColumns(count);
  for (let record = 0; record < count; record++) {
    times.copy(record, names.getTimeColumns(longName[record]), names.getTimeRow(longName[record]));
  }
  return times;
});

/** The recovered original times of findings, except those already listed as `arrived` events. */
export const getOriginalTimeFeed = memoizeListFeed(function* (judged: JudgedVolume): Generator<ListEntry> {
  for (const record of judged.findings) {
    for (const change of getRecordFinding(judged, record)?.changes ?? []) {
      const { field, original, stored, sources } = change;
      if (!original || isListedAsInferredCreation(judged, record, change)) continue;
      const estimated = isEstimated(change);
      const header = { time: original, source: 'mft', origin: '$MFT', event: `original-${field}` } as const;
      const detail = `${estimated ? 'an estimate from' : 'from'} ${sources.join(', ')}`;
      const createEvent = () => ({
        ...createRecordEvent(judged, header, record),
        stored: formatTime(stored),
        detail,
        estimated,
      });
      yield { time: original, file: record, createEvent };
    }
  }
});
