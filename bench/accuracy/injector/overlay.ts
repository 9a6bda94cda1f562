import { UsnJournal } from '../../../synthetic-case/disk/usn-journal.ts';
import type { Random } from '../../../synthetic-case/random.ts';
import { roundDown } from '../../../synthetic-case/time.ts';
import { Clock, TIMER_INTERVALS } from '../../../synthetic-case/windows/clock.ts';
import { File, type Link } from '../../../synthetic-case/windows/file.ts';
import { FileSystem } from '../../../synthetic-case/windows/file-system.ts';
import type { Handle } from '../../../synthetic-case/windows/handle.ts';
import { findPartitionPoint, type RealVolume } from './real-volume.ts';
import type { StoredFile } from './stored-file.ts';

/** Counts timer intervals from the machine's last real clock reading, so that injected times align with real ones. */
class RealClock extends Clock {
  readonly #real: RealVolume;

  constructor(real: RealVolume, random: Random) {
    super(real.formatTime, TIMER_INTERVALS.grid, random);
    this.#real = real;
  }

  override get now(): bigint {
    const { clockReadings, formatTime } = this.#real;
    const last = clockReadings[findPartitionPoint(clockReadings, (time) => time > this.elapsed) - 1] ?? formatTime;
    return last + roundDown(this.elapsed - last, TIMER_INTERVALS.grid);
  }
}

/** Runs the driver model over a real volume. Holds only the files that the activities create or use. */
export class Overlay extends FileSystem {
  /** Collects the new USN records. `applyOverlay` renumbers them when it merges them with the real ones. */
  override readonly journal = new UsnJournal(8);
  /** By record number. */
  readonly files = new Map<number, File>();
  /** The original links of a real file, or the directory in which a new file was created. */
  readonly origins = new Map<File, { links: readonly Link[] } | { directory: File }>();
  #appendedRecordCount = 0;
  readonly real: RealVolume;

  constructor(real: RealVolume, random: Random) {
    super(new RealClock(real, random), true, real.updatesAccessTime);
    this.real = real;
  }

  /** Loads `stored` into the overlay. If it has several links, the one in `parentRecord` becomes the first. */
  loadFile(stored: StoredFile, parentRecord = stored.names[0].parent.record): File {
    const loaded = this.files.get(stored.record);
    if (loaded) return loaded;
    const file = new File(stored.record, stored.sequence, stored.directory, stored.flags, 0n);
    Object.assign(file, { times: { ...stored.times }, size: stored.size });
    this.files.set(file.record, file);
    file.links = stored.names
      .toSorted((a, b) => Number(b.parent.record === parentRecord) - Number(a.parent.record === parentRecord))
      .map(({ parent, text, times }) => ({
        parent: this.loadFile(this.real.files[parent.record] as StoredFile),
        name: text,
        duplicatedInformation: { ...file.getDuplicatedInformation(), times },
      }));
    for (const { parent, name } of file.links) parent.children?.set(name.toUpperCase(), file);
    this.origins.set(file, { links: [...file.links] });
    return file;
  }

  override create(parent: File, name: string, isDirectory = false): Handle {
    const handle = super.create(parent, name, isDirectory);
    this.origins.set(handle.file, { directory: parent });
    return handle;
  }

  /** Keeps a real time of `directory` that is later than now, since that change would have overwritten this one. */
  override touchDirectory(directory: File): void {
    const { now } = this.clock;
    if (directory.times.modified < now) directory.times.modified = now;
    if (directory.times.changed < now) directory.times.changed = now;
  }

  /** Allocates the free record nearest to the one that the machine allocated next, or else appends a record. */
  protected allocateRecord(isDirectory: boolean, flags: number): File {
    const { now } = this.clock;
    const { locallyCreatedFiles, freeRecords, files } = this.real;
    const nextRecord = (
      locallyCreatedFiles[findPartitionPoint(locallyCreatedFiles, ({ times }) => times.created >= now)] ??
      locallyCreatedFiles.at(-1)
    ).record;
    const getDistance = ({ record }: { record: number }) => Math.abs(record - nextRecord);
    const available = freeRecords.filter(({ record, freeTime }) => freeTime < now && !this.files.has(record));
    const { record, sequence } =
      available.length > 0
        ? available.reduce((best, other) => (getDistance(other) < getDistance(best) ? other : best))
        : { record: files.length + this.#appendedRecordCount++, sequence: 1 };
    const file = new File(record, sequence, isDirectory, flags, now);
    this.files.set(record, file);
    return file;
  }
}
