import type { FileTime } from '../core/filetime.ts';
import { appendToList } from '../core/maps.ts';
import { formatList } from '../core/text.ts';
import type { MftTable } from '../ntfs/mft/mft-table.ts';
import type { ReadOptions } from '../ntfs/volume/metadata-reader.ts';
import type { Volume } from '../ntfs/volume/volume.ts';
import type {
  ArtifactFile,
  ArtifactTimestamps,
  ClockStep,
  MatchedObservation,
  Observation,
  RawObservation,
  Subject,
} from './observation.ts';
import { type DiscoveredFile, type ParsedFile, parseArtifactFiles } from './parse-files.ts';
import type { ArtifactDiagnostics } from './parser.ts';
import { foldCase, PathIndex } from './path-index.ts';
import {
  getProvenance,
  inferVolumeIdentifiers,
  listMachineNames,
  toNetbiosName,
  usesDriveLettersOnly,
  type VolumeIdentifiers,
} from './volume-identifiers.ts';
import { escapeLoneSurrogates, parseVolumePath, type VolumePath } from './windows-paths.ts';

/** Parses `discoveredFiles` and matches their observations to the records of `volume`. */
export async function matchArtifacts(
  volume: Volume,
  discoveredFiles: readonly DiscoveredFile[],
  diagnostics: ArtifactDiagnostics,
  options: ReadOptions,
): Promise<ArtifactTimestamps> {
  const parsedFiles = await parseArtifactFiles(discoveredFiles, diagnostics, options);
  const index = new PathIndex(volume.mft);
  const identifiers = inferVolumeIdentifiers(volume, index, parsedFiles);
  const isLocalMachine = createMachineFilter(parsedFiles, identifiers);
  const byRecord = new Map<number, MatchedObservation[]>();
  const unmatched: RawObservation[] = [];
  const steps: ClockStep[] = [];
  const files: ArtifactFile[] = [];
  for (const parsedFile of parsedFiles) {
    const { source, prefix, path } = parsedFile;
    const rejectionReason = getRejectionReason(parsedFile, index, identifiers);
    if (rejectionReason) {
      const isForeign = identifiers.machines.size > 0 && listMachineNames(parsedFile).length > 0;
      const kind = isForeign || getProvenance(parsedFile, index) === 'user-file' ? 'skipped' : 'unusable';
      diagnostics.add(kind, source, prefix + path, `not used: ${rejectionReason}`);
      files.push(...new FileUsage({ ...parsedFile, period: undefined }).listFiles());
      continue;
    }
    // A forwarded log's period spans all of its machines, so it is not used.
    const usage = new FileUsage(
      parsedFile.logLocation === 'forwarded' ? { ...parsedFile, period: undefined } : parsedFile,
    );
    for (const observation of parsedFile.observations) {
      if (parsedFile.logLocation === 'forwarded' && !isLocalMachine(observation.subject.machine)) continue;
      const match = matchRecord(observation.subject, volume.mft, index, identifiers);
      if (match === 'other-volume') continue;
      usage.add(observation.file, observation.at);
      if (match === 'no-record') unmatched.push(toUnmatchedObservation(observation, prefix));
      else appendToList(byRecord, match.record, Object.assign(toObservation(observation, prefix), { tie: match.tie }));
    }
    for (const { machine, ...step } of parsedFile.clockSteps ?? []) {
      if (
        !identifiers.machines.has(toNetbiosName(machine)) ||
        (parsedFile.logLocation === 'forwarded' && !isLocalMachine(machine))
      )
        continue;
      usage.add(step.file, null);
      steps.push({ ...step, process: step.process && escapeLoneSurrogates(step.process), file: prefix + step.file });
    }
    files.push(...usage.listFiles());
  }
  return { byRecord, unmatched, clockSteps: deduplicateClockSteps(steps), files, diagnostics: diagnostics.toArray() };
}

/**
 * Machines in different domains can share a NetBIOS name, so a forwarded event must have a full name that occurs in a
 * primary log.
 */
function createMachineFilter(parsedFiles: readonly ParsedFile[], identifiers: VolumeIdentifiers) {
  const primaryLogs = parsedFiles.filter(({ logLocation }) => logLocation === 'primary');
  const fullNames = new Set(primaryLogs.flatMap(({ machines = [] }) => machines.map((name) => name.toUpperCase())));
  return (machine: string | null) =>
    machine !== null &&
    (fullNames.size > 0 ? fullNames.has(machine.toUpperCase()) : identifiers.machines.has(toNetbiosName(machine)));
}

/** Returns why `parsedFile` cannot be attributed to this volume, or undefined if it can. */
function getRejectionReason(
  parsedFile: ParsedFile,
  index: PathIndex,
  identifiers: VolumeIdentifiers,
): string | undefined {
  const machines = listMachineNames(parsedFile);
  if (machines.length > 0 && !machines.some((machine) => identifiers.machines.has(toNetbiosName(machine)))) {
    const machineList = formatList(machines, 3);
    return identifiers.machines.size > 0
      ? `it is from another machine, ${machineList}`
      : `its machine, ${machineList}, is not known to have run from this volume`;
  }
  if (!usesDriveLettersOnly(parsedFile)) return undefined;
  const isMapped =
    identifiers.letter !== undefined && (machines.length > 0 || getProvenance(parsedFile, index) !== 'user-file');
  return isMapped ? undefined : 'its drive letters cannot be mapped to this volume';
}

function toObservation(observation: RawObservation, prefix: string): Observation {
  const { source, event, field, relation, value, before, resolution, at, basis, offset } = observation;
  const process = observation.process && escapeLoneSurrogates(observation.process);
  const file = prefix + observation.file;
  const copy = { source, event, field, relation, value, before, resolution, at, basis, process, file, offset };
  return observation.isLogComplete ? { ...copy, isLogComplete: true } : copy;
}

function toUnmatchedObservation(observation: RawObservation, prefix: string): RawObservation {
  const { path, machine, reference, serial } = observation.subject;
  const subject = {
    path: path && escapeLoneSurrogates(path),
    reference,
    serial,
    machine: machine && escapeLoneSurrogates(machine),
  };
  return Object.assign(toObservation(observation, prefix), { subject });
}

/** Tracks, for a parsed file and its companions, the count and period of the observations that were used. */
class FileUsage {
  readonly #observationCounts = new Map<string, number>();
  #from: FileTime | null;
  #to: FileTime | null;
  readonly #parsedFile: ParsedFile;

  constructor(parsedFile: ParsedFile) {
    this.#parsedFile = parsedFile;
    this.#from = parsedFile.period?.from ?? null;
    this.#to = parsedFile.period?.to ?? null;
  }

  add(file: string, at: FileTime | null): void {
    this.#observationCounts.set(file, (this.#observationCounts.get(file) ?? 0) + 1);
    if (at === null) return;
    if (this.#from === null || at < this.#from) this.#from = at;
    if (this.#to === null || at > this.#to) this.#to = at;
  }

  listFiles(): ArtifactFile[] {
    const { source, prefix, digests } = this.#parsedFile;
    return digests.map(({ path, size, sha256 }) => {
      const observationCount = this.#observationCounts.get(path) ?? 0;
      return { source, path: prefix + path, size, sha256, facts: observationCount, from: this.#from, to: this.#to };
    });
  }
}

/** `no-record`: the file was on this volume but has no record now. `other-volume`: not proven to be on this volume. */
type RecordMatch = { readonly record: number; readonly tie: MatchedObservation['tie'] } | 'no-record' | 'other-volume';

/** Finds the record that `subject` identifies. A false match can cause a false finding, so ambiguity gives no match. */
export function matchRecord(
  subject: Subject,
  mft: MftTable,
  index: PathIndex,
  identifiers: VolumeIdentifiers,
): RecordMatch {
  const { reference, serial, machine } = subject;
  // Machines cloned from one image share a serial number, and roaming profiles copy LNK files between them.
  if (machine !== null && identifiers.machines.size > 0 && !identifiers.machines.has(toNetbiosName(machine)))
    return 'other-volume';
  if (serial !== null && identifiers.likelySerial !== undefined && serial !== identifiers.likelySerial)
    return 'other-volume';
  const volumePath = parseVolumePath(subject.path === null ? null : escapeLoneSurrogates(subject.path));
  const isPathOnVolume = volumePath !== undefined && isOnVolume(volumePath, serial, identifiers);
  if (reference) {
    const { record, sequence } = reference;
    const isCurrentReference = mft.matchesFileReference(record, sequence);
    if (serial !== null && serial === identifiers.serial)
      return isCurrentReference ? { record, tie: 'reference' } : 'no-record';
    const mayBeOnVolume = volumePath !== undefined && (serial !== null || isPathOnVolume);
    if (isCurrentReference && mayBeOnVolume && hasFileName(mft, record, volumePath.path))
      return { record, tie: 'reference' };
    // No fallback to the path: the reference proves that the file now at that path is a different one.
    return isPathOnVolume ? 'no-record' : 'other-volume';
  }
  if (!isPathOnVolume) return 'other-volume';
  const record = index.findRecord(volumePath.path);
  return record === undefined ? 'no-record' : { record, tie: 'path' };
}

function isOnVolume({ root }: VolumePath, serial: number | null, { letter, likelySerial }: VolumeIdentifiers): boolean {
  if (serial === null) return letter !== undefined && (root === letter || root === 'system');
  // A different drive letter can be a `subst` alias, whose root is a subdirectory of the volume.
  return serial === likelySerial && (root === 'device' || letter === undefined || root === letter);
}

function hasFileName(mft: MftTable, record: number, path: string): boolean {
  const name = foldCase(path.slice(path.lastIndexOf('\\') + 1));
  return mft.getNameRows(record).some((row) => foldCase(mft.names.getText(row)) === name);
}

/** Returns the distinct `steps` in time order. The Security and System logs record equal times, to 100 ns. */
export function deduplicateClockSteps(steps: readonly ClockStep[]): ClockStep[] {
  const stepsByKey = new Map<string, ClockStep>();
  for (const step of steps) {
    const key = `${step.from} ${step.to}`;
    const existing = stepsByKey.get(key) ?? step;
    const preferred = rankProcessDetail(step) > rankProcessDetail(existing) ? step : existing;
    stepsByKey.set(key, { ...preferred, isBySystem: existing.isBySystem || step.isBySystem });
  }
  return [...stepsByKey.values()].sort((a, b) => Number(a.from - b.from) || Number(a.to - b.to));
}

/** Prefers a drive-letter path. The System log has no process before Windows 10, and a device path after. */
function rankProcessDetail({ process }: ClockStep): number {
  return process === null ? 0 : process.startsWith('\\') ? 1 : 2;
}
