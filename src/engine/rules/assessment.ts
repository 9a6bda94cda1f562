import { getElapsedTicks } from '../../core/filetime.ts';
import { type TestedWrite, testCauses } from './causes/catalogue.ts';
import { SET_AFTER_CREATION, SET_AT_CREATION } from './causes/creation.ts';
import { type Cause, createWriteContext } from './causes/write-context.ts';
import type { Facts, FileFacts } from './facts.ts';
import type { ReportedWrite } from './judgement.ts';
import { LIMITS } from './limits.ts';
import { getSetFields } from './logfile-updates.ts';
import { matchMethods } from './methods.ts';
import { findOriginalTime } from './original-times.ts';
import { findLastDataWrite, isWithin } from './predicates.ts';
import {
  createLoggedWrite,
  createObservedWrite,
  findTimestampWrites,
  getFileObservations,
  isTimestampChange,
  type TimestampWrite,
} from './timestamp-writes.ts';

/** The status of one stored timestamp, given every write that can have produced it. */
export interface FieldAssessment {
  readonly testedWrites: readonly TestedWrite[];
  /** The write with a shown cause, or else the most incriminating write. */
  readonly decisive: TestedWrite;
  /** `provisional` if a source shows the change on an existing file. The gates decide whether it is confirmed. */
  readonly status: 'clean' | 'anomaly' | 'provisional';
}

/** Returns one assessment per field that a source contradicts, `created` first. */
export function assessFields(file: FileFacts, facts: Facts): FieldAssessment[] {
  const assessments = [];
  for (const field of ['created', 'modified'] as const) {
    const writes = findTimestampWrites(facts, field);
    const testWrite = (write: TimestampWrite) =>
      testCauses({ file, facts, write, alternatives: writes.filter((other) => other !== write) });
    if (writes.length > 0) assessments.push(assessWrites(writes.map(testWrite)));
  }
  return assessments;
}

/** $J records no values, so one write with a shown cause explains the timestamp regardless of the other writes. */
function assessWrites(testedWrites: readonly TestedWrite[]): FieldAssessment {
  const explainedWrite = testedWrites.find(({ shownCause }) => shownCause);
  if (explainedWrite) return { testedWrites, decisive: explainedWrite, status: 'clean' };
  const existingFileWrite = testedWrites.findLast(isOnExistingFile);
  if (existingFileWrite) return { testedWrites, decisive: existingFileWrite, status: 'provisional' };
  return { testedWrites, decisive: testedWrites[testedWrites.length - 1], status: 'anomaly' };
}

function isOnExistingFile(tested: TestedWrite): boolean {
  const { write, alternatives, possibleCauses } = tested;
  if (write.kind === 'unrecorded') return false;
  // A VSS snapshot can capture a file before its writer sets the timestamps, and an execution time proves only
  // existence.
  if (write.kind === 'witnessed' && (write.before === null || wasSnapshotDuringCreation(tested))) return false;
  const cappingCauses = possibleCauses.filter(({ maxVerdict }) => maxVerdict === 'anomaly');
  if (cappingCauses.length > 0)
    return (
      cappingCauses.every((cause) => cause === SET_AFTER_CREATION) &&
      isSeparateFromDataWrite(tested) &&
      hasForgeryPattern(tested)
    );
  // A file older than the journal may have been created with these timestamps, and this call may have changed nothing.
  const mayBeInherited = alternatives.some(({ kind }) => kind === 'arrival');
  return !mayBeInherited || (write.field === 'created' && hasForgeryPattern(tested));
}

function hasForgeryPattern({ facts, write }: TestedWrite): boolean {
  const changes = [findOriginalTime(facts, write.field, write).change];
  return matchMethods({ facts, write, changes }).length > 0 || facts.timestampMatches.both.copySource !== null;
}

function wasSnapshotDuringCreation({ write: { observation, before } }: TestedWrite): boolean {
  return observation?.event === 'snapshot' && isWithin(before, observation.at, LIMITS.maxAntivirusDelay);
}

/** Whether the file was closed for a while before the write. Only an antivirus scan delays an extractor that long. */
function isSeparateFromDataWrite({ facts, write }: TestedWrite): boolean {
  const dataWrite = write.session && findLastDataWrite(facts, write.session.usn);
  return (
    write.field === 'created' &&
    dataWrite != null &&
    getElapsedTicks(dataWrite.end, write.at ?? dataWrite.end) > LIMITS.maxStepDelay
  );
}

interface WriteWithCause {
  readonly write: TimestampWrite;
  readonly shownCause: Cause | undefined;
}

/** Returns the writes that sources record with values, and those that produced the stored timestamps, oldest first. */
export function listReportedWrites(
  file: FileFacts,
  facts: Facts,
  assessments: readonly FieldAssessment[],
): ReportedWrite[] {
  const decisiveWrites = assessments.map(({ decisive }) => decisive);
  const overwritten = listLoggedWrites(facts)
    .filter(
      (write) => !decisiveWrites.some((other) => other.write.field === write.field && isSameCall(write, other.write)),
    )
    // The stored timestamps say nothing about an overwritten write, so only its timing relative to creation is tested.
    .map((write) => ({
      write,
      shownCause: [SET_AT_CREATION, SET_AFTER_CREATION].find(
        (cause) => cause.test(createWriteContext({ file, facts, write, alternatives: [] })) !== 'refuted',
      ),
    }));
  const all: WriteWithCause[] = [...overwritten, ...decisiveWrites];
  // One call cannot be ordinary for one field and a forgery for another.
  const isUnexplained = (write: TimestampWrite) =>
    all.some((other) => !other.shownCause && isSameCall(write, other.write));
  return all
    .sort((a, b) => Number((a.write.at ?? 0n) - (b.write.at ?? 0n)))
    .map(({ write, shownCause }) => {
      const { field, before, after, at, source, observation } = write;
      const cause = shownCause && !isUnexplained(write) ? shownCause.name : null;
      return { field, before, after, at, source, cause, process: observation?.process ?? null };
    });
}

function listLoggedWrites(facts: Facts): TimestampWrite[] {
  const observed = [...getFileObservations(facts, 'created'), ...getFileObservations(facts, 'modified')].filter(
    isTimestampChange,
  );
  const logged = (facts.log?.updates ?? []).flatMap((update) =>
    getSetFields(update).flatMap((field) => (field === 'changed' ? [] : createLoggedWrite(facts, field, update))),
  );
  // The $LogFile of a VSS snapshot and the current $LogFile can record the same call.
  const isInLog = ({ field, before, after }: TimestampWrite) =>
    logged.some((other) => other.field === field && other.before === before && other.after === after);
  return [
    ...observed.map((observation) => createObservedWrite(facts, observation)).filter((write) => !isInLog(write)),
    ...logged,
  ];
}

function isSameCall(a: TimestampWrite, b: TimestampWrite): boolean {
  return a.kind === b.kind && a.update === b.update && a.observation === b.observation && a.session === b.session;
}
