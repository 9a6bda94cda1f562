import type { ClockStep } from '../../artifacts/observation.ts';
import { type FileTime, getElapsedTicks } from '../../core/filetime.ts';
import { findPartitionPoint } from '../../ntfs/columns.ts';
import type { ClockRollback, Facts } from '../rules/facts.ts';
import { LIMITS } from '../rules/limits.ts';
import type { CreationTimeIndex } from './creation-times.ts';
import type { JournalIndex } from './journal-index.ts';

/** Bounds the leaf size and the work per timestamp. */
const MAX_STEP_COUNT = 16;

/** Finds system clock changes that can have lengthened the interval between two events of one file. */
export class ClockStepIndex {
  /** Both ends of each step, in time order. */
  readonly #endpoints: { time: FileTime; step: ClockStep }[];

  constructor(steps: readonly ClockStep[]) {
    this.#endpoints = steps
      .filter(({ from, to }) => Math.abs(getElapsedTicks(from, to)) > LIMITS.maxStepDelay)
      .flatMap((step) => [step.from, step.to].map((time) => ({ time, step })))
      .sort((a, b) => Number(a.time - b.time));
  }

  /** Returns the largest clock steps that start or end within `LIMITS.maxInstallDuration` of an event of the file. */
  findNear({
    inferredCreation,
    journal,
    log,
    observations,
  }: Pick<Facts, 'inferredCreation' | 'journal' | 'log' | 'observations'>): Facts['clockSteps'] {
    const endpoints = this.#endpoints;
    if (endpoints.length === 0) return [];
    const times = [
      inferredCreation?.time,
      ...(journal?.sessions ?? []).flatMap(({ start, end }) => [start, end]),
      ...(log?.updates ?? []).flatMap(({ before, after }) => [before.changed, after.changed]),
      ...observations.map(({ at }) => at),
    ].filter((time) => time != null);
    const steps = new Set<ClockStep>();
    for (const time of times) {
      const next = findPartitionPoint(endpoints.length, (index) => endpoints[index].time >= time);
      for (const endpoint of endpoints.slice(Math.max(0, next - MAX_STEP_COUNT), next + MAX_STEP_COUNT)) {
        if (Math.abs(getElapsedTicks(endpoint.time, time)) <= LIMITS.maxInstallDuration) steps.add(endpoint.step);
      }
    }
    return [...steps]
      .sort((a, b) => Math.abs(getElapsedTicks(b.from, b.to)) - Math.abs(getElapsedTicks(a.from, a.to)))
      .slice(0, MAX_STEP_COUNT)
      .map(({ from, to }) => ({ from, to }));
  }
}

/** Returns, by record, the clock rollback during which each file was created. */
export function findClockRollbacks(
  indexes: readonly JournalIndex[],
  steps: readonly ClockStep[],
  creationTimes: CreationTimeIndex,
): Map<number, ClockRollback> {
  const rollbacks = new Map<number, ClockRollback>();
  const addRollback = (records: readonly number[], clockRollback: Omit<ClockRollback, 'createdFileCount'>) => {
    const withCount = { ...clockRollback, createdFileCount: records.length };
    for (const record of records) rollbacks.set(record, withCount);
  };
  for (const index of indexes.toReversed()) {
    const { time, record: records } = index.journal;
    for (const [start, end] of findRollbackRowRanges(index)) {
      const createdRecords = Array.from(records.subarray(start, end)).filter(
        (record, offset) => index.creationRow[record] === start + offset + 1,
      );
      addRollback(createdRecords, {
        source: index.source,
        from: time.get(start - 1),
        to: time.get(end),
        process: null,
      });
    }
  }
  for (const backwardStep of steps.filter(
    ({ isBySystem, process, from, to }) => process && !isBySystem && getElapsedTicks(to, from) > LIMITS.minClockStep,
  )) {
    // The step that ends the rollback starts at the false time and lands shortly after the true time.
    const forwardStep = steps.find(
      ({ from, to }) =>
        from >= backwardStep.to &&
        from < backwardStep.from &&
        to >= backwardStep.from &&
        getElapsedTicks(backwardStep.to, from) <= LIMITS.maxBenignOffset,
    );
    if (!forwardStep) continue;
    const [startTicks, endTicks] = [Number(backwardStep.to), Number(forwardStep.from)];
    const createdRecords = [];
    for (let record = 0; record < creationTimes.isCreatedSet.length; record++) {
      const time = creationTimes.getNameCreatedTicks(record);
      if (time >= startTicks && time <= endTicks) createdRecords.push(record);
    }
    addRollback(createdRecords, {
      source: backwardStep.source,
      from: backwardStep.from,
      to: forwardStep.to,
      process: backwardStep.process,
    });
  }
  return rollbacks;
}

/**
 * Yields each range of rows written during a clock rollback. USNs only increase, so a decreasing timestamp indicates a
 * clock change.
 */
function* findRollbackRowRanges({
  journal: { time, count },
  backwardJumpRows,
}: JournalIndex): Generator<[start: number, end: number]> {
  let endRow = 0;
  for (const startRow of backwardJumpRows) {
    if (startRow < endRow) continue;
    for (
      endRow = startRow + 1;
      endRow < count && time.getTicksUntil(startRow - 1, time, endRow) < -LIMITS.minClockStep;
    )
      endRow++;
    // After a correction, timestamps catch up gradually. After a rollback, they return in one jump.
    const isJump = endRow < count && time.getTicksUntil(endRow - 1, time, endRow) > LIMITS.maxBenignOffset;
    if (isJump && time.getTicksUntil(startRow - 1, time, endRow) <= LIMITS.maxBenignOffset) yield [startRow, endRow];
  }
}
