import { FileAttribute } from '../../../ntfs/mft/file-record.ts';
import { UsnReason } from '../../../ntfs/usn/usn-record.ts';
import { LIMITS } from '../limits.ts';
import {
  changesFileSize,
  findLastDataWrite,
  getSessions,
  hasZeroFraction,
  isClearlyBefore,
  isWithin,
  wasRenamed,
} from '../predicates.ts';
import { type Cause, hasUniqueWholeSecondCreated, isBenignOffset, toCauseOutcome } from './write-context.ts';

// Causes that take timestamps from another copy of the file.

const SYNC_TOOL_PATTERN =
  /(?:copy|sync|backup|restore|onedrive|dropbox|googledrive|rclone|icloud|7z|rar|zip|msiexec|explorer)[^\\]*$/i;

export const SHELL_PATTERN = /\\(?:powershell(?:_ise)?|pwsh|cmd|[wc]script|mshta|rundll32)\.exe$/i;

/**
 * A copy has a source with equal size and timestamps. Tools that preserve $SI created or sync a file also preserve its
 * name.
 */
export const COPIED: Cause = {
  name: 'copied',
  maxVerdict: 'provisional',
  test(context) {
    const { facts, write } = context;
    const { both, created, modified } = facts.timestampMatches;
    const isNew = context.isAtCreation;
    // An update has its own $SI modified, and inherits $SI created from the file that it replaces.
    const isInherited = created.isShared || (wasRenamed(facts) && !hasUniqueWholeSecondCreated(facts));
    const isUpdate = isNew && modified.copySource?.sameName && isInherited && !context.clone;
    const copySource =
      write.field === 'modified' || isUpdate ? (both.copySource ?? modified.copySource) : both.copySource;
    // Copying over a file truncates it. An in-place patch keeps the size, so old copies would be mistaken for its
    // source.
    const dataWrite = findLastDataWrite(facts);
    const isSynced = copySource?.sameName === true && (!dataWrite || changesFileSize(dataWrite));
    return toCauseOutcome(
      copySource !== null && write.kind !== 'unrecorded',
      isNew ? write.field === 'modified' || copySource?.sameName === true : isSynced,
    );
  },
};

/** A copy or download over an existing file sets timestamps along with the content. So does planting a backdoor. */
export const CONTENT_REWRITTEN: Cause = {
  name: 'content-rewritten',
  maxVerdict: 'anomaly',
  test(context) {
    const { facts, write } = context;
    if (write.kind === 'witnessed') return toCauseOutcome(write.field === 'modified', false);
    if (context.isAtCreation || !context.followsDataWrite) return 'refuted';
    const dataWrite = findLastDataWrite(facts);
    const isRestored =
      write.after === facts.fn?.modified ||
      facts.log?.updates.some(({ lsn, before }) => lsn < (write.update?.lsn ?? 0) && before.modified === write.after) ||
      getSessions(facts).some(
        (session) => session !== dataWrite && isWithin(session.end, write.after, LIMITS.maxRoundingError),
      );
    // A memory-mapped write leaves the earlier $SI modified unchanged.
    const isMapped =
      dataWrite !== undefined && dataWrite === write.session && !changesFileSize(dataWrite) && !write.update;
    return toCauseOutcome(true, isBenignOffset(context) && (isMapped || !isRestored));
  },
};

/** A sync that finds equal content sets only timestamps: $SI modified, or varied dates in one bulk update. */
export const TIME_SYNC: Cause = {
  name: 'time-sync',
  maxVerdict: 'provisional',
  test({ write }) {
    const { oldFileCount = 0, sameCreatedCount = 0 } = write.session?.bulkUpdate ?? {};
    const isVariedBulkUpdate = oldFileCount >= LIMITS.minPatternCount && 2 * sameCreatedCount <= oldFileCount;
    // A process name can be forged, so it only caps the verdict, and only if no journal records the session.
    const isBySyncTool = !write.session && SYNC_TOOL_PATTERN.test(write.observation?.process ?? '');
    return toCauseOutcome(
      write.kind !== 'arrival' && (write.field === 'modified' || isVariedBulkUpdate || isBySyncTool),
      false,
    );
  },
};

/** An updater sets a timestamp to the date of the new version. */
export const UPDATED: Cause = {
  name: 'updated',
  maxVerdict: 'provisional',
  test({ write: { before, after, at, session, observation } }) {
    if (before === null || at === null) return 'refuted';
    if (session)
      return toCauseOutcome(
        hasZeroFraction(before) && isClearlyBefore(before, after) && !isClearlyBefore(at, after),
        false,
      );
    // No journal shows whether the data was rewritten, but an updater replaces an older file and is not a shell.
    return toCauseOutcome(
      !isWithin(before, at, LIMITS.maxBenignOffset) && !SHELL_PATTERN.test(observation?.process ?? ''),
      false,
    );
  },
};

/** Servicing and gzip give an archive the timestamps of the file that it contains, and then delete that file. */
export const CONVERTED: Cause = {
  name: 'converted',
  maxVerdict: 'anomaly',
  test: ({ write }) => toCauseOutcome(write.session?.replacesSource === true, false),
};

/**
 * BITS keeps a download hidden. On completion it sets the server's whole-second date, unhides the file and renames it.
 */
export const DOWNLOADED: Cause = {
  name: 'downloaded',
  maxVerdict: 'provisional',
  test({ facts, write }) {
    if (!hasZeroFraction(write.after)) return 'refuted';
    const nearbySessions = getSessions(facts).filter(({ start }) =>
      isWithin(start, write.session?.start, LIMITS.maxStepDelay),
    );
    const isRenamed = nearbySessions.some(({ reasons }) => reasons & UsnReason.RenameNewName);
    const isUnhidden = nearbySessions.some(({ clearsHidden }) => clearsHidden);
    // Without an earlier USN record, the journal cannot show whether the file was hidden.
    return toCauseOutcome(isRenamed && (isUnhidden || nearbySessions[0] === getSessions(facts)[0]), isUnhidden);
  },
};

const CLOUD_TAG = 0x9000001a;
const CLOUD_TAG_SUBTYPE_MASK = 0xf000;
/** Junction, symbolic link, data deduplication, WOF compression, app execution alias. */
const LOCAL_REPARSE_TAGS = [0xa0000003, 0xa000000c, 0x80000013, 0x80000017, 0x8000001b];

/**
 * A sync client can set a placeholder's timestamps at any time. A file that is no longer synced loses its reparse tag.
 */
export const CLOUD_PLACEHOLDER: Cause = {
  name: 'cloud-placeholder',
  maxVerdict: 'provisional',
  test({ facts, write }) {
    const { reparseTag, attributes } = facts;
    const isPlaceholder =
      (reparseTag & ~CLOUD_TAG_SUBTYPE_MASK) >>> 0 === CLOUD_TAG ||
      (attributes & FileAttribute.RecallOnDataAccess) !== 0;
    const wasTagged = getSessions(facts).some(({ reasons }) => reasons & UsnReason.ReparsePointChange);
    const mayBeSynced =
      (wasTagged || attributes & FileAttribute.ReparsePoint) && !LOCAL_REPARSE_TAGS.includes(reparseTag);
    return toCauseOutcome(write.kind !== 'unrecorded' && Boolean(isPlaceholder || mayBeSynced), isPlaceholder);
  },
};
