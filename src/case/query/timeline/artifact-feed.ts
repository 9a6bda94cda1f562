import type { ClockStep, Observation } from '../../../artifacts/observation.ts';
import { formatTime } from '../../../core/filetime.ts';
import type { JudgedVolume } from '../../../engine/judged-volume.ts';
import { normalizeVolumePath } from '../../../ntfs/mft/path-pattern.ts';
import { createRecordEvent, createReferenceEvent, type EventHeader, formatTimestampWrite } from './create-event.ts';
import { type ListEntry, memoizeListFeed } from './list-feed.ts';

/** The artifact observations, whether or not they match an $MFT record, and the system clock changes. */
export const getArtifactFeed = memoizeListFeed(function* (judged: JudgedVolume): Generator<ListEntry> {
  const { byRecord, unmatched, clockSteps } = judged.artifactTimestamps;
  for (const [record, observations] of byRecord) {
    for (const group of groupObservations(observations)) {
      const header = createEventHeader(group[0]);
      const createEvent = () => ({ ...createRecordEvent(judged, header, record), detail: formatObservations(group) });
      yield { time: header.time, file: record, artifactEvent: header.event, createEvent };
    }
  }
  for (const group of groupObservations(unmatched, ({ subject }) => `${subject.path} ${subject.reference?.record}`)) {
    const { path, reference } = group[0].subject;
    const header = createEventHeader(group[0]);
    const file = normalizeVolumePath(path ?? '').replace(/^\\+/, '\\');
    const createEvent = () => ({
      ...createReferenceEvent(judged, header, reference?.record ?? null, reference?.sequence ?? null, file),
      detail: formatObservations(group),
    });
    yield {
      time: header.time,
      file: { path: file, ...reference },
      artifactEvent: header.event,
      createEvent,
    };
  }
  for (const step of clockSteps) yield createClockEntry(judged, step);
});

/** Groups `observations` by event. One event, such as an LNK open, yields an observation per copied timestamp. */
function groupObservations<Item extends Observation>(
  observations: readonly Item[],
  getSubjectKey = (_: Item) => '',
): Iterable<Item[]> {
  return Map.groupBy(
    observations,
    (item) => `${item.at ?? item.value} ${item.source} ${item.event} ${getSubjectKey(item)}`,
  ).values();
}

/** An undated copy of a stored time, as in ShimCache, becomes a `had-FIELD` event at that time. */
function createEventHeader({ at, value, source, event, field, basis }: Observation): EventHeader {
  const isUndated = at === null && basis === 'stored';
  return { time: at ?? value, source: 'witness', origin: source, event: isUndated ? `had-${field}` : event };
}

function formatObservations(observations: readonly Observation[]): string {
  const facts = observations.flatMap(({ field, relation, value, before, at }) => {
    if (relation === 'set-to') return formatTimestampWrite({ field, before, after: value });
    return relation === 'was' && at !== null && at !== value ? `${field} was ${formatTime(value)}` : [];
  });
  const { process, file } = observations[0];
  return [...new Set(facts), ...(process ? [`by ${process}`] : []), `in ${file}`].join('; ');
}

function createClockEntry(judged: JudgedVolume, { source, from, to, process, file }: ClockStep): ListEntry {
  const header = { time: from, source: 'witness', origin: source, event: 'clock-set' } as const;
  const detail = [`to ${formatTime(to)}`, ...(process ? [`by ${process}`] : []), `in ${file}`].join('; ');
  return {
    time: from,
    file: { path: '' },
    artifactEvent: header.event,
    createEvent: () => ({ ...createReferenceEvent(judged, header, null, null, ''), detail }),
  };
}
