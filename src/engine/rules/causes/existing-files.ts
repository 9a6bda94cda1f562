import { LIMITS } from '../limits.ts';
import { changesFileSize, findLastDataWrite, isWithin } from '../predicates.ts';
import { isInstallationBatch } from './creation.ts';
import { type Cause, toCauseOutcome } from './write-context.ts';

// Causes that change the timestamps of existing files.

/** An imaging or servicing tool writes all files first, then sets their timestamps in one bulk update. */
export const INSTALLER_BULK_UPDATE: Cause = {
  name: 'creation-batch',
  maxVerdict: 'anomaly',
  test({ facts: { inferredCreation, creationBatch }, write }) {
    const isInstalled = creationBatch !== null && isInstallationBatch(creationBatch);
    // If $J does not cover the whole bulk update, the creation batch approximates its size.
    const isFullyCovered = write.session?.isCoveredBefore && write.session.isCoveredAfter;
    const updatedCount = write.session?.bulkUpdate?.relatedFileCount ?? 1;
    const fileCount = Math.max(updatedCount, isFullyCovered ? 1 : (creationBatch?.fileCount ?? 1));
    const isRecorded = updatedCount >= LIMITS.minPatternCount || (write.update !== undefined && !write.session);
    const isPossible =
      fileCount >= LIMITS.minPatternCount && isWithin(inferredCreation?.time, write.at, LIMITS.maxBenignOffset);
    return toCauseOutcome(
      isPossible,
      isRecorded && isInstalled && isWithin(inferredCreation?.time, write.at, LIMITS.maxInstallDuration),
    );
  },
};

/** Extractors and mirroring tools set a directory's timestamps last, because adding files would update them again. */
export const DIRECTORY_POPULATED: Cause = {
  name: 'folder-filled',
  maxVerdict: 'provisional',
  test({ file, facts, write, clone }) {
    const at = write.at ?? facts.si.changed;
    // Without a journal, files that were added and removed again leave no trace.
    const isUncovered = file.directory && write.kind === 'logged' && !write.session;
    const isPossible =
      isUncovered || (write.kind !== 'unrecorded' && isWithin(facts.lastChildAddedAt, at, LIMITS.maxBenignOffset));
    return toCauseOutcome(isPossible, isWithin(facts.lastChildAddedAt, at, LIMITS.maxAntivirusDelay) && !clone);
  },
};

/** The call changed only attributes, and $SI modified is stale because of an earlier memory-mapped write. */
export const ATTRIBUTE_CHANGE: Cause = {
  name: 'attribute-change',
  maxVerdict: 'provisional',
  test({ facts, write }) {
    const dataWrite = findLastDataWrite(facts);
    const isMapped =
      write.field === 'modified' &&
      dataWrite !== undefined &&
      dataWrite !== write.session &&
      !changesFileSize(dataWrite);
    return toCauseOutcome(write.kind === 'call' && write.session?.changesAttributes === true, isMapped);
  },
};
