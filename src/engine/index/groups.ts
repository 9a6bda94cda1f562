import { type FileTime, getElapsedTicks } from '../../core/filetime.ts';
import { addToSet } from '../../core/maps.ts';
import type { Group, History } from '../rules/facts.ts';
import type { ResultSummary } from '../rules/judgement.ts';
import { LIMITS } from '../rules/limits.ts';
import { isWithin } from '../rules/predicates.ts';
import { DisjointSets, findBursts } from './clustering.ts';
import type { VolumeIndex } from './volume-index.ts';

/** The data of a finding that grouping needs. */
export interface GroupMember extends Pick<ResultSummary, 'verdict' | 'reason'> {
  readonly record: number;
  /** Defined only for a file whose record was reused. */
  readonly sequence?: number;
  /** When the timestamps were set, or null if unknown. */
  readonly at: FileTime | null;
  /** Best estimate of when the timestamps were set. */
  readonly approximateTicks: number;
  /** A key that is equal for findings of the same kind. */
  readonly pattern: string;
  /** $SI created and modified, if both were set and they differ. */
  readonly forgedTimesKey: string | undefined;
  /** Written once at creation, with no recorded timestamp change. Safe saves leave many such files. */
  readonly resemblesSafeSave: boolean;
  /** Created in a directory that a recurring job had just created. */
  readonly isInRecurringJob: boolean;
}

export function createGroupMember(
  { file, facts }: History,
  summary: ResultSummary,
  isOverwritten: boolean,
): GroupMember {
  const { verdict, reason, changes, methods } = summary;
  const time = facts?.clockRollback?.from ?? changes[0]?.at ?? facts?.inferredCreation?.time ?? 0n;
  const isTyped = methods.some(({ name }) => name === 'typed' || name === 'shifted');
  const hasDistinctSetTimes = changes.length > 1 && file.si && getElapsedTicks(file.si.created, file.si.modified) !== 0;
  return {
    record: file.record,
    verdict,
    reason,
    at: facts?.clockRollback?.from ?? changes[0].at,
    sequence: isOverwritten ? file.sequence : undefined,
    approximateTicks: Number(time),
    pattern: [
      reason,
      changes[0]?.field,
      facts?.inferredCreation?.source === 'fn-changed',
      ...methods.map(({ name }) => name),
    ].join(),
    resemblesSafeSave:
      reason === 'arrived-alone' &&
      !changes[0].at &&
      !isTyped &&
      isWithin(file.si?.modified, facts?.inferredCreation?.time, LIMITS.maxClockTick),
    isInRecurringJob: reason === 'arrived-alone' && (facts?.recurringDayCount ?? 0) >= LIMITS.minRecurringDayCount,
    forgedTimesKey: hasDistinctSetTimes ? `${file.si.created} ${file.si.modified}` : undefined,
  };
}

/**
 * Returns the group of each of `members`. Findings are merged by creation batch, by burst within a directory, by equal
 * forged timestamps, and by a pattern that recurs in one location.
 */
export function groupFindings(
  members: readonly GroupMember[],
  { volume: { mft }, creationBatches, recurringJobs }: VolumeIndex,
): Group[] {
  const sets = new DisjointSets(members.length);
  const bursts = findBursts(members.length, (item) => members[item].approximateTicks);
  const jobs = findBursts(members.length, (item) => members[item].approximateTicks, LIMITS.maxInstallDuration);
  for (const [item, member] of members.entries()) {
    const { record, sequence, pattern, forgedTimesKey, resemblesSafeSave, isInRecurringJob } = member;
    const burst = bursts.burstByItem[item];
    if (forgedTimesKey) sets.unionByKey(item, forgedTimesKey);
    if (resemblesSafeSave) sets.unionByKey(item, 'safe saves');
    if (isInRecurringJob) sets.unionByKey(item, `recurring job ${recurringJobs.findBaseDirectory(record)}`);
    if (sequence !== undefined) {
      sets.unionByKey(item, `${burst} overwritten`);
      continue;
    }
    if (creationBatches.batchByRecord[record] !== 0 && !creationBatches.isInInstallationBatch(record))
      sets.unionByKey(item, `batch ${creationBatches.batchByRecord[record]}`);
    sets.unionByKey(item, `${burst} directory ${mft.getParentRecordNumber(record)} ${mft.securityId[record]}`);
    sets.unionByKey(item, `${burst} modified ${mft.si.modified.getApproximateTicks(record)}`);
    sets.unionByKey(item, `${jobs.burstByItem[item]} pattern ${pattern}`);
  }
  const localPatterns = members.map(({ pattern, record }) => `${pattern} ${recurringJobs.findBaseDirectory(record)}`);
  const groupsByLocalPattern = collectGroupsByKey(localPatterns, sets);
  for (const [item, localPattern] of localPatterns.entries()) {
    if ((groupsByLocalPattern.get(localPattern)?.size ?? 0) >= LIMITS.minPatternCount)
      sets.unionByKey(item, localPattern);
  }
  const groupsByPattern = collectGroupsByKey(
    members.map(({ pattern }) => pattern),
    sets,
  );
  const fileCounts = new Uint32Array(members.length);
  for (let item = 0; item < members.length; item++) fileCounts[sets.findRoot(item)]++;
  return members.map(({ pattern }, item) => {
    const { record, sequence } = members[sets.findRoot(item)];
    return {
      id: `episode-${record}${sequence === undefined ? '' : `-${sequence}`}`,
      fileCount: fileCounts[sets.findRoot(item)],
      similarGroupCount: (groupsByPattern.get(pattern)?.size ?? 1) - 1,
      similarLocalGroupCount: (groupsByLocalPattern.get(localPatterns[item])?.size ?? 1) - 1,
    };
  });
}

/** Returns the groups in which each key occurs. `keys` is indexed by item. */
function collectGroupsByKey(keys: readonly string[], sets: DisjointSets): Map<string, Set<number>> {
  const groups = new Map<string, Set<number>>();
  for (const [item, key] of keys.entries()) addToSet(groups, key, sets.findRoot(item));
  return groups;
}
