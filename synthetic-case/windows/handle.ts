import { FileAttribute } from '../disk/file-record.ts';
import { UsnReason } from '../disk/usn-journal.ts';
import type { Field, Times } from '../time.ts';
import type { Clock } from './clock.ts';
import type { File, Link } from './file.ts';
import type { TransactionLog } from './transaction-log.ts';

/** The file system operations that `Handle` uses. */
export interface Driver {
  readonly clock: Clock;
  /** Whether a write updates the accessed time. False on Vista and 7. */
  readonly updatesAccessTime: boolean;
  readonly log?: TransactionLog;
  open(file: File): { delete(): void };
  addLink(file: File, parent: File, name: string): Link;
  removeLink(file: File, link: Link): void;
  takeTunnelledTime(parent: File, name: string): bigint | undefined;
  freeRecord(file: File): void;
  addUsnReason(file: File, reason: UsnReason): void;
  writeJournal(file: File, reasons: number, link?: Link): void;
  flushStandardInformation(file: File, beforeCommit?: () => void): void;
  touchDirectory(directory: File): void;
}

/** An open file handle. Each method models one system call. */
export class Handle {
  /** Fields set through this handle. The driver does not update them for later operations on it. */
  readonly #explicitFields = new Set<Field>();
  private readonly volume: Driver;
  readonly file: File;

  constructor(volume: Driver, file: File) {
    this.volume = volume;
    this.file = file;
    file.handleCount++;
  }

  append(byteCount: number): this {
    this.file.size += byteCount;
    return this.#changeData(UsnReason.DataExtend);
  }

  overwrite(): this {
    return this.#changeData(UsnReason.DataOverwrite);
  }

  truncate(): this {
    this.file.size = 0;
    return this.#changeData(UsnReason.DataTruncation);
  }

  setTimes(times: Partial<Times>): this {
    for (const field of Object.keys(times)) this.#explicitFields.add(field as Field);
    Object.assign(this.file.times, times);
    return this.#changeMetadata(UsnReason.BasicInfoChange);
  }

  setFlags(flags: number): this {
    const indexingReason = (this.file.flags ^ flags) & FileAttribute.NotIndexed ? UsnReason.IndexableChange : 0;
    this.file.flags = flags;
    return this.#changeMetadata(UsnReason.BasicInfoChange | indexingReason);
  }

  setSecurity(): this {
    return this.#changeMetadata(UsnReason.SecurityChange);
  }

  setReparseTag(tag: number): this {
    this.file.reparseTag = tag;
    this.file.flags |= FileAttribute.ReparsePoint;
    return this.#changeMetadata(UsnReason.ReparsePointChange);
  }

  /** Renames or moves the file, replacing any file called `name` in `parent`. */
  rename(name: string, parent = this.file.parent): this {
    const { volume, file } = this;
    const [oldLink, ...otherLinks] = file.links;
    const replaced = parent.getChild(name);
    if (replaced && replaced !== file) volume.open(replaced).delete();
    volume.clock.simulateCallLatency();
    volume.log?.logLinkChange(file, oldLink, false);
    volume.removeLink(file, oldLink);
    file.links = [];
    const link = volume.addLink(file, parent, name);
    file.links.push(...otherLinks);
    volume.log?.logLinkChange(file, link, true);
    volume.writeJournal(file, file.reasons | UsnReason.RenameOldName, oldLink);
    file.reasons |= UsnReason.RenameNewName;
    volume.writeJournal(file, file.reasons);
    volume.log?.commit();
    // `addLink` has already copied the times into $FN, so a tunnelled time reaches only $SI.
    file.times.created = volume.takeTunnelledTime(parent, name) ?? file.times.created;
    this.#updateTimes('changed');
    for (const directory of new Set([oldLink.parent, parent])) volume.touchDirectory(directory);
    return this;
  }

  link(parent: File, name: string): this {
    const { volume, file } = this;
    volume.clock.simulateCallLatency();
    const link = volume.addLink(file, parent, name);
    volume.log?.logLinkChange(file, link, true);
    file.reasons |= UsnReason.HardLinkChange;
    volume.writeJournal(file, file.reasons, link);
    volume.log?.commit();
    this.#updateTimes('changed');
    volume.touchDirectory(parent);
    return this;
  }

  close(): File {
    const { volume, file } = this;
    volume.clock.simulateCallLatency();
    if (--file.handleCount === 0 && file.reasons !== 0) {
      volume.writeJournal(file, file.reasons | UsnReason.Close);
      file.reasons = 0;
    }
    volume.flushStandardInformation(file);
    return file;
  }

  /** Deletes the file and closes the handle. The record keeps its attributes until it is reused. */
  delete(): void {
    const { volume, file } = this;
    volume.clock.simulateCallLatency();
    volume.writeJournal(file, file.reasons | UsnReason.FileDelete | UsnReason.Close);
    volume.freeRecord(file);
    volume.log?.commit();
    volume.touchDirectory(file.parent);
  }

  #updateTimes(...fields: Field[]): void {
    const { file, volume } = this;
    for (const field of fields)
      if (!this.#explicitFields.has(field)) file.times[field] = file.systemTimes[field] = volume.clock.now;
  }

  /** The new times reach the record at the next `flushStandardInformation`. */
  #changeData(reason: UsnReason): this {
    this.volume.clock.simulateCallLatency();
    this.#updateTimes('modified', 'changed');
    if (this.volume.updatesAccessTime) this.#updateTimes('accessed');
    this.file.flags |= FileAttribute.Archive;
    this.volume.addUsnReason(this.file, reason);
    this.volume.log?.commit();
    return this;
  }

  #changeMetadata(reason: UsnReason): this {
    this.volume.clock.simulateCallLatency();
    this.#updateTimes('changed');
    this.volume.flushStandardInformation(this.file, () => this.volume.addUsnReason(this.file, reason));
    return this;
  }
}
