import { type FileTime, getElapsedTicks } from '../../../core/filetime.ts';
import type { JudgedVolume } from '../../../engine/judged-volume.ts';
import { JUDGED_FIELDS } from '../../../engine/rules/judgement.ts';
import type { TimeUpdate } from '../../../ntfs/logfile/replay.ts';
import { createRecordEvent, createReferenceEvent, formatTimestampWrite } from './create-event.ts';
import { type ListEntry, memoizeListFeed } from './list-feed.ts';
import { TIME_TOLERANCE_TICKS } from './mft-feed.ts';

/** The timestamp updates in $LogFile. */
export const getLogFileFeed = memoizeListFeed(function* (judged: JudgedVolume): Generator<ListEntry> {
  for (const record of judged.volume.log?.updates.keys() ?? []) {
    let previousTime = judged.inferredCreationTimes.get(record);
    for (const update of judged.getLoggedUpdates(record)) {
      const { before, embedded } = update;
      const exactTime = embedded?.time ?? inferUpdateTime(update, previousTime);
      const time = exactTime ?? (getElapsedTicks(previousTime, before.changed) > 0 ? before.changed : previousTime);
      previousTime = time;
      const event = isExplicitWrite(update, time) ? 'time-set' : 'time-updated';
      const createEvent = () => ({
        ...createRecordEvent(judged, { time, source: 'log', origin: '$LogFile', event }, record),
        detail:
          formatUpdate(update, time) + (exactTime ? '' : '; at this time or later, unless the clock was set back'),
      });
      yield { time, file: record, createEvent };
    }
  }
  yield* listOverwrittenRecordEntries(judged);
});

function* listOverwrittenRecordEntries(judged: JudgedVolume): Generator<ListEntry> {
  for (const { history, judgement } of judged.overwrittenFiles) {
    const { record, sequence, path } = history.file;
    for (const time of new Set(judgement.acts.flatMap(({ at }) => at ?? []))) {
      const header = { time, source: 'log', origin: '$LogFile', event: 'time-set' } as const;
      const detail = judgement.acts
        .filter(({ at }) => at === time)
        .map(formatTimestampWrite)
        .join('; ');
      const createEvent = () => ({ ...createReferenceEvent(judged, header, record, sequence, path), detail });
      yield { time, file: { path, record, sequence }, createEvent };
    }
  }
}

/**
 * $LogFile has no timestamps, but Windows sets the entry-changed time to the current time. Returns that value, or
 * undefined if it did not advance or the caller appears to have set it.
 */
function inferUpdateTime({ before, after }: TimeUpdate, previousTime: FileTime): FileTime | undefined {
  if (after.changed <= before.changed) return undefined;
  const isSetWithCreated =
    before.created !== after.created &&
    (after.changed < previousTime || !isDifferentTime(after.created, after.changed));
  return isSetWithCreated ? undefined : after.changed;
}

/** Returns true if a field was set to other than `time`. Windows itself only sets the current time. */
function isExplicitWrite({ before, after }: TimeUpdate, time: FileTime): boolean {
  return JUDGED_FIELDS.some((field) => before[field] !== after[field] && isDifferentTime(after[field], time));
}

function isDifferentTime(value: FileTime, time: FileTime): boolean {
  return Math.abs(getElapsedTicks(value, time)) > TIME_TOLERANCE_TICKS;
}

function formatUpdate(update: TimeUpdate, time: FileTime): string {
  const { before, after } = update;
  const isExplicit = isExplicitWrite(update, time);
  return JUDGED_FIELDS.filter(
    (field) => before[field] !== after[field] && (!isExplicit || isDifferentTime(after[field], time)),
  )
    .map((field) => formatTimestampWrite({ field, before: before[field], after: after[field] }))
    .join('; ');
}
