import type { Environment } from '../../../synthetic-case/activities/actor.ts';
import { FileAttribute } from '../../../synthetic-case/disk/file-record.ts';
import type { Random } from '../../../synthetic-case/random.ts';
import { DAY, HOUR, MINUTE } from '../../../synthetic-case/time.ts';
import type { File } from '../../../synthetic-case/windows/file.ts';
import type { Overlay } from './overlay.ts';
import { findPartitionPoint, type RealVolume } from './real-volume.ts';
import type { StoredFile } from './stored-file.ts';

const COMMON_DIRECTORY_PATTERN =
  /^\\(windows(\\(system32(\\drivers)?|syswow64|temp|tasks|help|fonts|inf))?|programdata|program files\\[^\\]+|(users|documents and settings)\\[^\\]+\\(desktop|(my )?documents|downloads|(appdata\\local|local settings)\\temp|appdata\\roaming|application data))$/i;
/** Directories that only Windows writes to. */
const SYSTEM_STORE_PATTERN = /^\\(\$|system volume information|windows\\(winsxs|assembly|servicing|\$))/i;
const PROGRAM_PATTERN = /\.(exe|dll|sys)$/i;
const MAX_DIRECTORY_DEPTH = 5;
/** This many back-dated files created within a minute count as an installation. */
const MIN_INSTALLATION_FILE_COUNT = 20;

export interface DirectoryListing {
  readonly directory: StoredFile;
  readonly files: readonly StoredFile[];
}

/** The directories, files and times of a real volume that activities may use. */
export class Candidates {
  readonly directories: readonly StoredFile[];
  /** The directories where attackers and users most often put files. */
  readonly commonDirectories: readonly StoredFile[];
  readonly programFiles: StoredFile;
  /** `program`: executables in the Windows system directories. `plain`: files with one link, in any directory. */
  readonly listings: Record<'program' | 'plain', readonly DirectoryListing[]>;
  readonly donors: readonly StoredFile[];
  /** Times in the middle of the volume's own installations, ascending. */
  readonly installationTimes: readonly bigint[];

  constructor(real: RealVolume) {
    const allDirectories = [...real.children.keys()].flatMap((record) => real.files[record] ?? []);
    const paths = new Map(allDirectories.map((directory) => [directory, real.getPath(directory)]));
    const filterDirectories = (predicate: (path: string) => boolean) =>
      allDirectories.filter((directory) => predicate(paths.get(directory) as string));
    this.directories = filterDirectories(
      (path) => path !== '' && !SYSTEM_STORE_PATTERN.test(path) && path.split('\\').length <= MAX_DIRECTORY_DEPTH + 1,
    ).filter(({ flags }) => !(flags & FileAttribute.ReparsePoint));
    this.commonDirectories = this.directories.filter((directory) =>
      COMMON_DIRECTORY_PATTERN.test(paths.get(directory) as string),
    );
    [this.programFiles] = filterDirectories((path) => /^\\program files$/i.test(path));
    const buildListings = (directories: readonly StoredFile[], predicate: (file: StoredFile) => boolean) =>
      directories
        .map((directory) => ({
          directory,
          files: (real.children.get(directory.record) ?? []).filter(
            (file) => file.isEditable && !file.directory && predicate(file),
          ),
        }))
        .filter(({ files }) => files.length > 0);
    const systemDirectories = filterDirectories((path) => /^\\windows(\\(system32|syswow64))?$/i.test(path));
    this.listings = {
      program: buildListings(systemDirectories, ({ names }) => PROGRAM_PATTERN.test(names[0].text)),
      plain: buildListings(this.directories, ({ names }) => names.length === 1),
    };
    this.donors = this.listings.program.flatMap(({ files }) => files);
    const creationTimes = real.liveFiles
      .filter(
        (file) =>
          real.getCreationTime(file) >= real.clockReadings[0] && file.times.created < real.getCreationTime(file) - DAY,
      )
      .map((file) => real.getCreationTime(file))
      .sort((a, b) => Number(a - b));
    const countUpTo = (time: bigint) => findPartitionPoint(creationTimes, (other) => other > time);
    const halfWindow = MINUTE / 2n;
    this.installationTimes = [...new Set(creationTimes)].filter(
      (time) =>
        Math.min(countUpTo(time) - countUpTo(time - halfWindow), countUpTo(time + halfWindow) - countUpTo(time)) >=
        MIN_INSTALLATION_FILE_COUNT / 2,
    );
  }
}

const MAX_DRAW_COUNT = 300;

/** Supplies the files of a real volume to one activity. */
export class RealEnvironment implements Environment {
  readonly volume: Overlay;
  readonly #candidates: Candidates;
  readonly #reservedRecords: Set<number>;
  readonly #isDuringInstallation: boolean;

  /** `reservedRecords` is shared by all activities on one copy, so that no two use the same directory or file. */
  constructor(volume: Overlay, candidates: Candidates, reservedRecords: Set<number>, isDuringInstallation: boolean) {
    this.volume = volume;
    this.#candidates = candidates;
    this.#reservedRecords = reservedRecords;
    this.#isDuringInstallation = isDuringInstallation;
  }

  pickDirectory(random: Random): File {
    const { commonDirectories, directories } = this.#candidates;
    const isSuitable = (directory: StoredFile) =>
      this.#exists(directory) && !(this.#isDuringInstallation && this.#isBeingFilled(directory));
    return this.#reserveFile(() => random.pick(random.nextBoolean(0.7) ? commonDirectories : directories), isSuitable);
  }

  pickIdleDirectory(random: Random): File {
    const isSuitable = (directory: StoredFile) =>
      directory.isEditable && this.#isIdle(directory) && !this.volume.files.has(directory.record);
    return this.#reserveFile(() => random.pick(this.#candidates.directories), isSuitable);
  }

  getProgramFilesDirectory(): File {
    return this.volume.loadFile(this.#candidates.programFiles);
  }

  pickOldFiles(random: Random, kind: 'program' | 'plain', count: number): File[] {
    let best = { directory: 0, files: [] as StoredFile[] };
    for (let draw = 0; draw < MAX_DRAW_COUNT && best.files.length < count; draw++) {
      const listing = random.pick(this.#candidates.listings[kind]);
      const files = listing.files.filter(
        (file) => this.#isIdle(file) && this.#isOld(file) && !this.#reservedRecords.has(file.record),
      );
      if (files.length > best.files.length) best = { directory: listing.directory.record, files };
    }
    if (best.files.length === 0) throw new NoCandidateError(`no suitable file in ${MAX_DRAW_COUNT} draws`);
    const firstIndex = random.nextInteger(0, Math.max(0, best.files.length - count));
    return best.files.slice(firstIndex, firstIndex + count).map((file) => {
      this.#reservedRecords.add(file.record);
      return this.volume.loadFile(file, best.directory);
    });
  }

  pickDonor(random: Random): File {
    return this.#reserveFile(
      () => random.pick(this.#candidates.donors),
      (file) => this.#exists(file) && this.#isOld(file),
    );
  }

  pickRecentDonor(random: Random): File | undefined {
    const { locallyCreatedFiles } = this.volume.real;
    const { now } = this.volume.clock;
    const countCreatedBy = (time: bigint) =>
      findPartitionPoint(locallyCreatedFiles, ({ times }) => times.created > time);
    const recentFiles = locallyCreatedFiles
      .slice(countCreatedBy(now - 20n * HOUR), countCreatedBy(now - HOUR))
      .filter(({ inUse, directory, times }) => inUse && !directory && times.modified < now - HOUR);
    return recentFiles.length > 0 ? this.volume.loadFile(random.pick(recentFiles)) : undefined;
  }

  isInstalling(): boolean {
    return this.#isDuringInstallation;
  }

  readonly #exists = (file: StoredFile) => this.volume.real.getCreationTime(file) < this.volume.clock.now;

  /** Whether `directory` or a child was created within a minute of now. An A5 attack must avoid such directories. */
  #isBeingFilled(directory: StoredFile): boolean {
    const { real, clock } = this.volume;
    const gaps = [directory, ...(real.children.get(directory.record) ?? [])].map(
      (file) => real.getCreationTime(file) - clock.now,
    );
    return gaps.some((gap) => gap > -MINUTE && gap < MINUTE);
  }

  #isIdle(file: StoredFile): boolean {
    return this.volume.real.getLastChangeTime(file) < this.volume.clock.now;
  }

  #isOld({ times }: StoredFile): boolean {
    return [times.created, times.modified].every((time) => time < this.volume.clock.now - 3n * DAY);
  }

  #reserveFile(draw: () => StoredFile, isSuitable: (file: StoredFile) => boolean): File {
    for (let count = 0; count < MAX_DRAW_COUNT; count++) {
      const file = draw();
      if (this.#reservedRecords.has(file.record) || !isSuitable(file)) continue;
      this.#reservedRecords.add(file.record);
      return this.volume.loadFile(file);
    }
    throw new NoCandidateError(`no suitable file in ${MAX_DRAW_COUNT} draws`);
  }
}

/** Thrown if the volume has no suitable file at the start time drawn for an activity. */
export class NoCandidateError extends Error {}
