import type { FileTime } from '../../../core/filetime.ts';
import { memoizeByKey } from '../../../core/maps.ts';
import { TimeColumn } from '../../../ntfs/columns.ts';
import type { EventCollector, EventFeed, Selection, TimelineEvent } from './event.ts';
import { splitTime, visitRowsInWindow } from './event-index.ts';

/** An event of a source that is small enough to store as objects. */
export interface ListEntry {
  readonly time: FileTime;
  /** The file's record number, or the known identifiers of a file that has no record. */
  readonly file: number | { readonly path: string; readonly record?: number; readonly sequence?: number };
  /** The event name, for artifact entries only. */
  readonly artifactEvent?: string;
  createEvent(): TimelineEvent;
}

export class ListFeed implements EventFeed {
  readonly times: TimeColumn;
  readonly entries: readonly ListEntry[];

  constructor(entries: readonly ListEntry[]) {
    this.entries = entries;
    this.times = new TimeColumn(entries.length);
    for (const [row, { time }] of entries.entries()) this.times.words.set(splitTime(time), 2 * row);
  }

  select({ window, files }: Selection, collect: EventCollector): void {
    visitRowsInWindow(this.times, this.entries.length, window, (row) => {
      if (!files || isSelectedFile(files, this.entries[row].file)) collect(this.times, row, row, 0);
    });
  }

  getEvent(row: number): TimelineEvent {
    return this.entries[row].createEvent();
  }
}

function isSelectedFile(files: NonNullable<Selection['files']>, file: ListEntry['file']): boolean {
  if (typeof file === 'number') return files.isMatchByRecord[file] === 1;
  const { path, record, sequence } = file;
  if (record !== undefined && sequence !== undefined && files.has(record, sequence)) return true;
  return path !== '' && files.pattern.matches(path);
}

/** Returns a function that builds a feed from `listEntries` once per `key`, and caches it for the lifetime of `key`. */
export function memoizeListFeed<Key extends object>(
  listEntries: (key: Key) => Iterable<ListEntry>,
): (key: Key) => ListFeed {
  return memoizeByKey((key: Key) => new ListFeed([...listEntries(key)]));
}
