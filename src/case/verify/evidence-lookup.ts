// A scan with older rules cannot be reproduced, so each signed timestamp, path and program is looked up instead.

import { type FileTime, formatTime, parseTime } from '../../core/filetime.ts';
import { appendToList } from '../../core/maps.ts';
import type { JudgedVolume } from '../../engine/judged-volume.ts';
import { LIMITS } from '../../engine/rules/limits.ts';
import { isWithin } from '../../engine/rules/predicates.ts';
import { UsnPathResolver } from '../../ntfs/usn/usn-path-resolver.ts';
import { shortenPath } from '../query/context-events.ts';
import { getArtifactFeed } from '../query/timeline/artifact-feed.ts';
import { shortenDirectory } from '../scan/scan-bodies.ts';
import type { ContextEvents, ScanClose, VerdictBody } from '../schema/bodies.ts';
import { serializeTimes } from '../schema/json.ts';

type Judgement = VerdictBody['judgement'];

/** The values that one verdict leaf states about the evidence. */
export interface Assertions extends Pick<Judgement, 'changes' | 'donors'> {
  readonly writes: NonNullable<Judgement['acts']>;
  readonly size: number | null | undefined;
  /** The other files that the facts refer to. */
  readonly references: readonly { readonly record: number; readonly path: string }[];
  /** Every timestamp in the facts and the judgement. */
  readonly times: readonly string[];
  /** Every string that contains a path or a program name. A `process` value is prefixed with NUL. */
  readonly texts: readonly string[];
}

const ISO_TIME_PATTERN = /(?:\d{4}|\+\d{6})-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?/g;
const PATH_OR_PROGRAM_PATTERN = /\\|\.(?:exe|com|scr|dll|ps1|bat|cmd|vbs)\b/i;

const EVENTS_BY_SOURCE = new Map([
  ['$MFT', ['created', 'arrived', 'modified']],
  ['$J', ['created', 'deleted', 'written']],
  ['$LogFile', ['created', 'deleted', 'written']],
]);

export function extractAssertions({ file, facts, judgement }: VerdictBody): Assertions {
  const times = new Set<string>();
  const texts = new Set<string>();
  for (const [key, value] of walkStrings([facts, judgement])) {
    const isName = ['path', 'name', 'file', 'process'].includes(key);
    if (!isName) for (const [time] of value.matchAll(ISO_TIME_PATTERN)) times.add(time);
    if (key === 'process' || PATH_OR_PROGRAM_PATTERN.test(value)) texts.add(key === 'process' ? `\0${value}` : value);
  }
  const { changes, donors, acts = [] } = judgement;
  const references: Assertions['references'][number][] = [];
  JSON.stringify(facts, (_key, value) => {
    if (Number.isInteger(value?.record) && typeof value.path === 'string') references.push(value);
    return value;
  });
  return { changes, donors, writes: acts, references, size: file.size, times: [...times], texts: [...texts] };
}

function* walkStrings(value: unknown, key = ''): Generator<[key: string, value: string]> {
  if (typeof value === 'string') yield [key, value];
  else if (Array.isArray(value)) for (const item of value) yield* walkStrings(item, key);
  else if (value && typeof value === 'object')
    for (const [name, item] of Object.entries(value)) yield* walkStrings(item, name);
}

/** The values that the sources contain for one MFT record. */
interface RecordEvidence {
  readonly times: Set<string>;
  readonly paths: Set<string>;
  readonly processes: Set<string>;
}

/**
 * Looks up the values of one scan in one volume. Each `findMissing` method returns a description of the first value
 * that the evidence does not contain, or undefined.
 */
export class EvidenceLookup {
  readonly #journalRows;
  readonly #absentTimes: Set<string>;
  readonly #judged: JudgedVolume;

  /** @param times Every timestamp that will be looked up across the whole volume. */
  constructor(judged: JudgedVolume, records: ReadonlySet<number>, times: Iterable<string>) {
    this.#judged = judged;
    const { journal, log } = judged.volume;
    this.#journalRows = [journal, log?.journal]
      .filter((table) => table !== undefined)
      .map((table) => {
        const rows = new Map<number, number[]>();
        for (let row = 0; row < table.count; row++)
          if (records.has(table.record[row])) appendToList(rows, table.record[row], row);
        return { table, rows };
      });
    this.#absentTimes = this.#findAbsentTimes(times);
  }

  /** @param current The verdict for the same file under this release's rules. */
  findMissingVerdictValue(assertions: Assertions, current: VerdictBody): string | undefined {
    const { file, judgement } = current;
    const recordEvidence = this.#collectRecordEvidence(file.record, current);
    const { changes, writes, donors, references, size, times, texts } = assertions;
    if (size !== undefined && size !== file.size) return `the size ${size}`;
    for (const { field, stored, original, sources } of changes) {
      if (stored !== file.si?.[field]) return `the stored ${field} time ${stored}`;
      const currentOriginal = judgement.changes.find(
        (change) => change.field === field && change.sources.length > 1,
      )?.original;
      if (
        original &&
        currentOriginal &&
        !isWithin(parseTime(original), parseTime(currentOriginal), LIMITS.maxRoundingError)
      ) {
        return `the original ${field} time ${original}; two sources give ${currentOriginal}`;
      }
      if (
        original &&
        sources.length > 1 &&
        !current.facts?.journal &&
        !current.facts?.log &&
        !current.facts?.observations.length
      ) {
        return `a second source for the original ${field} time`;
      }
    }
    const fileTimes = [
      ...changes.flatMap(({ original, at }) => [original, at]),
      ...writes.flatMap(({ before, after, at }) => [before, after, at]),
    ];
    const absentTime =
      fileTimes.find((time) => time !== null && !recordEvidence.times.has(time)) ??
      times.find((time) => !recordEvidence.times.has(time) && this.#absentTimes.has(time));
    if (absentTime) return `the time ${absentTime}`;

    const { mft } = this.#judged.volume;
    const donor = donors.find(({ record, path }) => {
      const { si, path: actualPath } = record < mft.count ? this.#judged.getFileFacts(record) : { si: null, path: '' };
      return (
        actualPath !== path || !si || !Object.values(si).some((time) => recordEvidence.times.has(formatTime(time)))
      );
    });
    if (donor) return `the donor ${donor.path}`;
    const reference = references.find(
      ({ record, path }) => record >= mft.count || this.#judged.paths.getPath(record) !== path,
    );
    if (reference) return `the path ${reference.path} for record ${reference.record}`;
    const names = [
      ...recordEvidence.paths,
      ...recordEvidence.processes,
      ...[...donors, ...references].map(({ path }) => path),
    ].sort((a, b) => b.length - a.length);
    const text = texts.find((value) =>
      value.startsWith('\0')
        ? !recordEvidence.processes.has(value.slice(1))
        : PATH_OR_PROGRAM_PATTERN.test(names.reduce((rest, name) => rest.replaceAll(name, ''), value)),
    );
    return text && `the path or program in "${text.replace('\0', '')}"`;
  }

  findMissingContextEvent({ time, source, event, record, path }: ContextEvents['events'][number]): string | undefined {
    const description = `the nearby event "${event} ${path}" at ${time}`;
    const events = EVENTS_BY_SOURCE.get(source);
    if (!events) {
      const ticks = parseTime(time);
      const isListed = getArtifactFeed(this.#judged).entries.some((entry) => {
        const actual = entry.time === ticks ? entry.createEvent() : undefined;
        return (
          actual?.origin === source &&
          actual.event === event &&
          actual.record === record &&
          shortenPath(actual.path) === path
        );
      });
      return isListed ? undefined : description;
    }
    if (record === null || !events.includes(event)) return description;
    const recordEvidence = this.#collectRecordEvidence(record);
    // An inferred creation time can come from the timestamp of another record.
    const hasTime = recordEvidence.times.has(time) || (event === 'arrived' && !this.#absentTimes.has(time));
    return hasTime && [...recordEvidence.paths].some((knownPath) => shortenPath(knownPath) === path)
      ? undefined
      : description;
  }

  findMissingEpisodeValue(episodes: NonNullable<ScanClose['episodes']>): string | undefined {
    const time = episodes.flatMap(({ from, to }) => [from, to]).find((bound) => this.#absentTimes.has(bound));
    if (time) return `the episode at ${time}`;
    const { paths, volume } = this.#judged;
    const directories = new Set(episodes.map(({ where }) => where));
    for (let record = 0; record < volume.mft.count && directories.size > 0; record++) {
      if (volume.mft.isDirectory(record)) directories.delete(shortenDirectory(paths.getPath(record)));
    }
    const [directory] = directories;
    return directory === undefined ? undefined : `the directory ${directory}`;
  }

  #collectRecordEvidence(record: number, current?: VerdictBody): RecordEvidence {
    const { volume, artifactTimestamps, paths } = this.#judged;
    const { mft, snapshots } = volume;
    const recordEvidence: RecordEvidence = { times: new Set(), paths: new Set(), processes: new Set() };
    const values: unknown[] = [current, artifactTimestamps.byRecord.get(record)];
    if (record < mft.count) {
      recordEvidence.paths.add(paths.getPath(record));
      values.push(mft.si.get(record), this.#judged.getLoggedUpdates(record));
      for (const row of mft.getNameRows(record)) values.push(mft.getNameTimes(row), { name: mft.names.getText(row) });
      values.push(snapshots.map(({ taken, changed, logged }) => [taken, changed.get(record), logged.get(record)]));
    }
    for (const { table, rows } of this.#journalRows) {
      for (const row of rows.get(record) ?? []) {
        recordEvidence.times.add(formatTime(table.time.get(row)));
        recordEvidence.paths.add(UsnPathResolver.getInstance(table, mft).getPath(row));
      }
    }
    for (const [key, value] of walkStrings(serializeTimes(values))) {
      if (key === 'process') recordEvidence.processes.add(value);
      else if (['path', 'name', 'file'].includes(key)) recordEvidence.paths.add(value);
      else if (parseTime(value) !== undefined) recordEvidence.times.add(value);
    }
    return recordEvidence;
  }

  /** Returns the members of `times` that occur nowhere in the volume. Makes one pass over each time column. */
  #findAbsentTimes(times: Iterable<string>): Set<string> {
    const absentTimes = new Set(times);
    const { volume, artifactTimestamps } = this.#judged;
    const { mft, snapshots } = volume;
    const lowWords = new Set(Array.from(absentTimes, (time) => Number(BigInt.asUintN(32, parseTime(time) ?? 0n))));
    const markPresent = (time: FileTime) => absentTimes.delete(formatTime(time));
    for (const column of [
      ...mft.si.all,
      this.#judged.inferredCreationTimes,
      ...this.#journalRows.map(({ table }) => table.time),
    ]) {
      for (let row = 0; 2 * row < column.words.length; row++)
        if (lowWords.has(column.words[2 * row])) markPresent(column.get(row));
    }
    for (let row = 1; row < mft.names.count && absentTimes.size > 0; row++) {
      for (const { words } of mft.names.getTimeColumns(row).all) {
        if (lowWords.has(words[2 * mft.names.getTimeRow(row)]))
          Object.values(mft.getNameTimes(row)).forEach(markPresent);
      }
    }
    for (const { from, to } of artifactTimestamps.clockSteps) [from, to].forEach(markPresent);
    for (const { taken } of snapshots) markPresent(taken);
    for (const { time } of getArtifactFeed(this.#judged).entries) markPresent(time);
    for (const record of volume.log?.updates.keys() ?? []) {
      const updates = record < mft.count ? this.#judged.getLoggedUpdates(record) : [];
      for (const { before, after } of updates) [...Object.values(before), ...Object.values(after)].forEach(markPresent);
    }
    return absentTimes;
  }
}
