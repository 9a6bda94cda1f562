import { FileAttribute } from '../disk/file-record.ts';
import { LogFile, type LogOptions } from '../disk/log-file.ts';
import { type Geometry, upcase } from '../disk/system-files.ts';
import { UsnJournal, UsnReason } from '../disk/usn-journal.ts';
import type { Random } from '../random.ts';
import { SECOND, type Times } from '../time.ts';
import { Clock, TIMER_INTERVALS } from './clock.ts';
import { File, generateShortName, type Link } from './file.ts';
import { type Driver, Handle } from './handle.ts';
import { TransactionLog } from './transaction-log.ts';

const RESERVED_RECORD_COUNT = 16;
const MAX_TUNNEL_AGE = 15n * SECOND;
const CHECKPOINT_INTERVAL = 5n * SECOND;

/** A model of the NTFS driver. Programs call `create` and `open`; the `Driver` methods are for `Handle`. */
export abstract class FileSystem implements Driver {
  journal?: UsnJournal;
  journalFile?: File;
  log?: TransactionLog;
  readonly #tunnelCache = new Map<string, { created: bigint; removalTime: bigint }>();
  readonly clock: Clock;
  readonly #shortNames: boolean;
  readonly updatesAccessTime: boolean;

  constructor(clock: Clock, shortNames: boolean, updatesAccessTime = true) {
    this.clock = clock;
    this.#shortNames = shortNames;
    this.updatesAccessTime = updatesAccessTime;
  }

  /** Allocates an MFT record for a new file. */
  protected abstract allocateRecord(isDirectory: boolean, flags: number): File;

  wait(duration: bigint): void {
    if (duration >= CHECKPOINT_INTERVAL) this.log?.writeCheckpoint();
    this.clock.wait(duration);
  }

  create(parent: File, name: string, isDirectory = false): Handle {
    this.clock.simulateCallLatency();
    const file = this.allocateRecord(isDirectory, isDirectory ? 0 : FileAttribute.Archive);
    file.times.created = this.takeTunnelledTime(parent, name) ?? file.times.created;
    file.storedSi = file.encodeSi();
    this.addLink(file, parent, name);
    this.log?.logCreate(file);
    this.addUsnReason(file, UsnReason.FileCreate);
    this.log?.commit();
    this.touchDirectory(parent);
    return new Handle(this, file);
  }

  open(file: File): Handle {
    this.clock.simulateCallLatency();
    return new Handle(this, file);
  }

  /** Adds a link whose $FN copies the current $SI times. Only a file's first link gets an 8.3 name. */
  addLink(file: File, parent: File, name: string): Link {
    if (parent.getChild(name)) throw new Error(`cannot add "${name}" to ${parent.path}: the name already exists`);
    const needsShortName = this.#shortNames && file.links.length === 0 && name.length < 200;
    const shortName =
      file.record < RESERVED_RECORD_COUNT ? name : needsShortName ? generateShortName(name, file.record) : undefined;
    const link = { parent, name, shortName, duplicatedInformation: file.getDuplicatedInformation() };
    file.links.push(link);
    parent.children?.set(upcase(name), file);
    return link;
  }

  /** Removes a link from its directory, and puts the file's creation time in the tunnel cache. */
  removeLink(file: File, { parent, name }: Link): void {
    parent.children?.delete(upcase(name));
    this.#tunnelCache.set(getTunnelKey(parent, name), { created: file.times.created, removalTime: this.clock.elapsed });
  }

  takeTunnelledTime(parent: File, name: string): bigint | undefined {
    if (this.#tunnelCache.size === 0) return undefined;
    const entry = this.#tunnelCache.get(getTunnelKey(parent, name));
    this.#tunnelCache.delete(getTunnelKey(parent, name));
    return entry && this.clock.elapsed - entry.removalTime <= MAX_TUNNEL_AGE ? entry.created : undefined;
  }

  freeRecord(file: File): void {
    this.removeLink(file, file.links[0]);
    this.log?.logDelete(file);
    file.deleted = true;
  }

  /** Writes a USN record only if `reason` is new in the file's current USN session. */
  addUsnReason(file: File, reason: UsnReason): void {
    if ((file.reasons & reason) === reason) return;
    file.reasons |= reason;
    this.writeJournal(file, file.reasons);
  }

  writeJournal(file: File, reasons: number, { parent, name }: Link = file.links[0]): void {
    if (!this.journal) return;
    const flags = file.flags | (file.children ? FileAttribute.Directory : 0) || FileAttribute.Normal;
    const usnRecord = { file, parent, name, time: this.clock.now, reasons, flags };
    file.usn = this.journal.append(usnRecord);
    if (this.journalFile) this.log?.logUsnRecord(this.journalFile, usnRecord, file.usn);
  }

  /**
   * Writes $SI to the record, calls `beforeCommit` in the same transaction, then updates the directory's index entry.
   */
  flushStandardInformation(file: File, beforeCommit?: () => void): void {
    const before = file.storedSi;
    const value = file.encodeSi();
    this.log?.logSiChange(file, value);
    file.storedSi = value;
    beforeCommit?.();
    this.log?.commit();
    this.log?.logIndexEntryChange(file, before);
  }

  /** Updates the times of `directory` after a change to its entries. This writes no USN record. */
  touchDirectory(directory: File): void {
    const { now } = this.clock;
    for (const times of [directory.times, directory.systemTimes]) times.modified = times.changed = times.accessed = now;
    this.flushStandardInformation(directory);
  }
}

function getTunnelKey({ record, sequence }: File, name: string): string {
  return `${record}-${sequence}\\${upcase(name)}`;
}

export interface VolumeOptions extends Geometry {
  readonly clock: keyof typeof TIMER_INTERVALS;
  readonly shortNames: boolean;
  /** The USN of the first record, a multiple of 4,096. Null for a volume with no $J. */
  readonly firstUsn: number | null;
  /** Null for an empty $LogFile. */
  readonly log: LogOptions | null;
}

const SYSTEM_FILES = '$MFT $MFTMirr $LogFile $Volume $AttrDef . $Bitmap $Boot $BadClus $Secure $UpCase $Extend';
const FIRST_USER_RECORD = 24;

/** A newly formatted volume. */
export class Volume extends FileSystem {
  /** The most recent file in each record, by record number. */
  readonly records: (File | undefined)[] = [];
  readonly root: File;
  /** In descending order, so that `pop` returns the lowest free record. */
  readonly #freeRecords: number[] = [];
  readonly options: VolumeOptions;
  readonly formatTime: bigint;

  constructor(options: VolumeOptions, formatTime: bigint, random: Random) {
    super(new Clock(formatTime, TIMER_INTERVALS[options.clock], random), options.shortNames);
    this.options = options;
    this.formatTime = formatTime;
    const names = SYSTEM_FILES.split(' ');
    const systemFiles = Array.from({ length: RESERVED_RECORD_COUNT }, (_, record) => {
      const isDirectory = ['.', '$Extend'].includes(names[record]);
      return new File(record, record || 1, isDirectory, FileAttribute.Hidden | FileAttribute.System, this.clock.now);
    });
    this.records.push(...systemFiles);
    this.records.length = FIRST_USER_RECORD;
    this.root = systemFiles[names.indexOf('.')];
    for (const [record, name] of names.entries()) this.addLink(systemFiles[record], this.root, name);
    if (options.firstUsn !== null) {
      this.journalFile = this.allocateRecord(
        false,
        FileAttribute.Hidden | FileAttribute.System | FileAttribute.Archive | FileAttribute.Sparse,
      );
      this.addLink(this.journalFile, systemFiles[names.indexOf('$Extend')], '$UsnJrnl');
      this.journal = new UsnJournal(options.firstUsn);
    }
    if (options.log) this.log = new TransactionLog(new LogFile(options.log), options);
  }

  /** Writes `times` into $SI and every $FN, bypassing the driver: no USN record, log record or new LSN. */
  editRaw(file: File, times: Partial<Times>): void {
    file.times = { ...file.times, ...times };
    file.storedSi = file.encodeSi();
    file.links = file.links.map((link) => ({
      ...link,
      duplicatedInformation: {
        ...link.duplicatedInformation,
        times: { ...link.duplicatedInformation.times, ...times },
      },
    }));
  }

  override freeRecord(file: File): void {
    super.freeRecord(file);
    this.#freeRecords.push(file.record);
    this.#freeRecords.sort((a, b) => b - a);
  }

  protected allocateRecord(isDirectory: boolean, flags: number): File {
    const record = this.#freeRecords.pop() ?? this.records.length;
    const file = new File(record, this.records[record]?.storedSequence ?? 1, isDirectory, flags, this.clock.now);
    this.records[record] = file;
    return file;
  }
}
