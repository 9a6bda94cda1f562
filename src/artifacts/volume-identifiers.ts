import type { Volume } from '../ntfs/volume/volume.ts';
import type { ParsedFile } from './parse-files.ts';
import type { PathIndex } from './path-index.ts';
import { parseVolumePath } from './windows-paths.ts';

/** The identifiers by which artifacts refer to this volume and its machine. */
export interface VolumeIdentifiers {
  /** The low 32 bits of the serial number in the boot sector. */
  readonly serial: number | undefined;
  /** `serial` if known, otherwise the serial number that Prefetch records for the Windows directory. */
  readonly likelySerial: number | undefined;
  /** The drive letter under this volume's own Windows. Undefined if the artifacts are not from that installation. */
  readonly letter: string | undefined;
  /** Every name that the machine has had, normalized by `toNetbiosName`. Empty if unknown. */
  readonly machines: ReadonlySet<string>;
}

const WINDOWS_PATH_PATTERN = /^\\(?:Windows|WINNT)\\/i;
const INSTALLED_PATH_PATTERN = /^\\(?:Windows|WINNT)\\(?:Prefetch|System32\\config|AppCompat\\Programs)\\[^\\]+$/i;
/** The system volume's letter, unless Windows Setup was started from an older Windows. */
const DEFAULT_DRIVE_LETTER = 'C';
const MAX_NETBIOS_NAME_LENGTH = 15;

/** Event logs store the DNS name and LNK files the NetBIOS name, so names are compared in NetBIOS form. */
export function toNetbiosName(machine: string): string {
  return machine.slice(0, MAX_NETBIOS_NAME_LENGTH).split('.')[0].toUpperCase();
}

/**
 * `installed`: at the path where this volume's Windows keeps the artifact. `added`: not in the $MFT, so the examiner
 * supplied it. `user-file`: elsewhere on the volume, and possibly a copy from another machine.
 */
export function getProvenance(
  { path, logLocation }: ParsedFile,
  index: PathIndex,
): 'installed' | 'added' | 'user-file' {
  if (logLocation ? logLocation === 'primary' : INSTALLED_PATH_PATTERN.test(path)) return 'installed';
  return index.findRecord(path) === undefined ? 'added' : 'user-file';
}

export function inferVolumeIdentifiers(
  volume: Volume,
  index: PathIndex,
  parsedFiles: readonly ParsedFile[],
): VolumeIdentifiers {
  const { serial } = volume;
  const machines = inferMachineNames(parsedFiles, index);
  const isLocalMachine = (machine: string | null) => machine === null || machines.has(toNetbiosName(machine));
  const localFiles = parsedFiles.filter((parsedFile) => {
    if (parsedFile.machines) return parsedFile.machines.some(isLocalMachine);
    if (parsedFile.isFailed) return false;
    const provenance = getProvenance(parsedFile, index);
    return provenance === 'installed' || (provenance === 'added' && usesDriveLettersOnly(parsedFile));
  });
  const letters = new VoteCounter<string>();
  const serials = new VoteCounter<number>();
  for (const { subject, process } of localFiles.flatMap(({ observations }) => observations)) {
    const volumePath = parseVolumePath(process ?? subject.path);
    if (!volumePath || !WINDOWS_PATH_PATTERN.test(volumePath.path) || !isLocalMachine(subject.machine)) continue;
    if (subject.serial !== null) serials.add(subject.serial);
    else if (volumePath.root.length === 1) letters.add(volumePath.root);
  }
  const hasWindows = index.findRecord('\\Windows') !== undefined || index.findRecord('\\WINNT') !== undefined;
  const ranFromOtherVolume = serial !== undefined && serials.size > 0 && !serials.has(serial);
  if (localFiles.length === 0 || !hasWindows || ranFromOtherVolume) {
    return { serial, likelySerial: serial, letter: undefined, machines: new Set() };
  }
  const letter = letters.size > 0 ? letters.getMajority() : DEFAULT_DRIVE_LETTER;
  return { serial, likelySerial: serial ?? serials.getMajority(), letter, machines };
}

/** True if no observation has a serial number. Such paths are valid only on the machine that wrote them. */
export function usesDriveLettersOnly({ observations }: ParsedFile): boolean {
  return observations.length > 0 && observations.every(({ subject }) => subject.serial === null);
}

/** Returns the machine names in an event log or hive. */
export function listMachineNames(parsedFile: ParsedFile): readonly string[] {
  if (parsedFile.machines || !usesDriveLettersOnly(parsedFile)) return parsedFile.machines ?? [];
  return [...new Set(parsedFile.observations.flatMap(({ subject }) => subject.machine ?? []))];
}

/** The first installed artifact names the machine. A later one that shares a name adds the machine's earlier names. */
function inferMachineNames(parsedFiles: readonly ParsedFile[], index: PathIndex): Set<string> {
  const installedNames = new Set<string>();
  const otherNameLists: string[][] = [];
  for (const parsedFile of parsedFiles) {
    const names = [...new Set(listMachineNames(parsedFile).map(toNetbiosName))];
    if (names.length === 0 || parsedFile.logLocation === 'forwarded') continue;
    const provenance = getProvenance(parsedFile, index);
    if (provenance === 'installed') {
      if (installedNames.size === 0 || names.some((name) => installedNames.has(name)))
        for (const name of names) installedNames.add(name);
      // A log of collected events has many machine names. A log with one name is only a renamed local log.
    } else if (provenance === 'added' || (parsedFile.logLocation === 'log-directory' && names.length === 1))
      otherNameLists.push(names);
  }
  // Without installed artifacts, the other files are used if they all share a name.
  const othersAgree =
    installedNames.size === 0 &&
    otherNameLists[0]?.some((name) => otherNameLists.every((names) => names.includes(name)));
  return othersAgree ? new Set(otherNameLists.flat()) : installedNames;
}

class VoteCounter<Choice> extends Map<Choice, number> {
  #total = 0;

  add(choice: Choice): void {
    this.set(choice, (this.get(choice) ?? 0) + 1);
    this.#total++;
  }

  /** Returns the choice with more than two thirds of the votes, if any. */
  getMajority(): Choice | undefined {
    return [...this].find(([, votes]) => 3 * votes > 2 * this.#total)?.[0];
  }
}
