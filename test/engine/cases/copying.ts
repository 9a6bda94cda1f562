import { DAY, HOUR, MINUTE, SECOND } from '../../../src/core/filetime.ts';
import { UsnReason } from '../../../src/ntfs/usn/usn-record.ts';
import {
  BOTH,
  backdateBy,
  backdateToWholeSecond,
  CREATED_AT,
  createFile,
  createOldFile,
  J,
  MFT,
  OLD,
  RANDOM,
  TYPED,
  toBothFields,
  ZIPPED,
} from '../history-builder.ts';

const SAME_NAME = { sameName: true };
const OTHER_NAME = { sameName: false };
const createBackdated = () => createFile({ times: { created: RANDOM, modified: OLD } });
const createSetAfterWeek = (times) =>
  createFile()
    .advance(7 * DAY)
    .setTimes(times);
const createInBulkUpdate = (oldFileCount, sameCreatedCount) =>
  createSetAfterWeek(toBothFields(ZIPPED)).overrideSession({
    bulkUpdate: { relatedFileCount: 1, oldFileCount, sameCreatedCount },
  });
const createBitsDownload = (times) =>
  createFile()
    .advance(HOUR)
    .setTimes(times)
    .advance(SECOND / 10);
const createEdited = () => createOldFile().writeData().advance(SECOND);

export const COPYING_CASES = [
  [
    'a copy with the name, size and timestamps of its source is clean',
    createBackdated().addCopySource('both', SAME_NAME).build(MFT),
    'clean as:copied shown:copied',
  ],
  [
    'a copy source with another name is only possible',
    createBackdated().addCopySource('both', OTHER_NAME).build(MFT),
    'anomaly possible:copied',
  ],
  ['copied is refuted without a copy source', createBackdated().build(MFT), 'anomaly refuted:copied'],
  [
    'a copy source for $SI modified alone does not explain $SI created',
    createBackdated().addCopySource('modified', SAME_NAME).build(MFT),
    'anomaly',
  ],
  [
    'an update that inherits $SI created is clean',
    createBackdated().addCopySource('modified', SAME_NAME).addTimestampMatch('created').build(MFT),
    'clean as:copied',
  ],
  [
    'an update that is renamed to its final name is clean',
    createBackdated().advance(SECOND).rename().addCopySource('modified', SAME_NAME).build(J),
    'clean as:copied',
  ],
  [
    'an update with a typed $SI created is an anomaly',
    createFile({ times: { created: TYPED, modified: OLD } })
      .advance(SECOND)
      .rename()
      .addCopySource('modified', SAME_NAME)
      .build(J),
    'anomaly',
  ],
  [
    'an update with a cloned $SI created is an anomaly',
    createBackdated().addCopySource('modified', SAME_NAME).addDonor('created').build(MFT),
    'anomaly',
  ],
  [
    'an update whose source has another name is an anomaly',
    createBackdated().addCopySource('modified', OTHER_NAME).addTimestampMatch('created').build(MFT),
    'anomaly created.refuted:copied',
  ],
  [
    '$SI created set a week later is not an update',
    createSetAfterWeek({ created: ZIPPED })
      .addCopySource('modified', SAME_NAME)
      .addTimestampMatch('created')
      .build(BOTH),
    'confirmed refuted:copied',
  ],
  [
    'a copy to a freed name from a source with another name is clean',
    createFile({ replacedRecord: 7, times: { modified: OLD } })
      .addCopySource('modified', OTHER_NAME)
      .build(BOTH),
    'clean as:copied',
  ],
  [
    'a timestamp sync from a file of equal name and size is clean',
    createSetAfterWeek(toBothFields(ZIPPED)).addCopySource('both', SAME_NAME).build(BOTH),
    'clean as:copied',
  ],
  [
    'a timestamp sync of a file older than the journals is clean',
    createOldFile().setTimes(toBothFields(ZIPPED)).addCopySource('both', SAME_NAME).build(BOTH),
    'clean as:copied',
  ],
  [
    'a timestamp sync from a file with another name is provisional',
    createSetAfterWeek(toBothFields(ZIPPED)).addCopySource('both', OTHER_NAME).build(BOTH),
    'provisional possible:copied',
  ],
  [
    'a copy over an old file is clean',
    createOldFile()
      .writeData({ times: { modified: OLD } })
      .addCopySource('modified', SAME_NAME)
      .build(J),
    'clean as:copied',
  ],
  [
    'a raw edit is not a copy',
    createFile().editRawDisk(toBothFields(RANDOM)).addCopySource('both', SAME_NAME).build(BOTH),
    'anomaly refuted:copied',
  ],

  [
    'new content with a same-day date is clean',
    createEdited()
      .setTimes({ modified: backdateBy(3 * HOUR) })
      .build(J),
    'clean as:content-rewritten shown:content-rewritten',
  ],
  [
    'a download over an old file is an anomaly',
    createEdited().setTimes({ modified: ZIPPED }).build(BOTH),
    'anomaly possible:content-rewritten',
  ],
  [
    'a download over an old file, delayed by antivirus, is an anomaly',
    createOldFile().writeData().advance(MINUTE).setTimes(toBothFields(ZIPPED)).build(BOTH),
    'anomaly possible:content-rewritten',
  ],
  [
    'a download over an old file in one long session is an anomaly',
    createOldFile()
      .writeData({ duration: HOUR, times: toBothFields(ZIPPED) })
      .build(J),
    'anomaly possible:content-rewritten',
  ],
  [
    'a call an hour after the data write is provisional',
    createOldFile().writeData().advance(HOUR).setTimes({ modified: ZIPPED }).build(BOTH),
    'provisional refuted:content-rewritten',
  ],
  [
    'restoring the first $SI modified of a same-day file is an anomaly',
    createFile().advance(HOUR).wrapJournals().writeData().advance(SECOND).setTimes({ modified: CREATED_AT }).build(J),
    'anomaly',
  ],
  [
    'restoring $SI modified of the previous edit is an anomaly',
    createOldFile()
      .writeData()
      .advance(HOUR)
      .writeData({ times: { modified: backdateBy(HOUR) } })
      .build(J),
    'anomaly',
  ],
  [
    'restoring $SI modified in a session after a patch is an anomaly',
    createOldFile()
      .writeData()
      .advance(HOUR)
      .patchData()
      .advance(SECOND)
      .setTimes({ modified: backdateBy(HOUR + SECOND) })
      .build(J),
    'anomaly',
  ],
  [
    'restoring $SI modified after a patch, as $LogFile shows, is an anomaly',
    createOldFile()
      .writeData()
      .advance(HOUR)
      .patchData({ times: { modified: backdateBy(HOUR) } })
      .build(BOTH),
    'anomaly',
  ],
  [
    'a memory-mapped write in a session with BASIC_INFO_CHANGE is clean',
    createOldFile()
      .writeData()
      .advance(HOUR)
      .addSession(UsnReason.DataOverwrite | UsnReason.BasicInfoChange)
      .build(J),
    'clean as:content-rewritten',
  ],
  [
    'a sync that rounds the time of its own data write is clean',
    createOldFile()
      .writeData()
      .advance(10 * SECOND)
      .setTimes({ modified: backdateToWholeSecond(10 * SECOND) })
      .build(J),
    'clean',
  ],

  [
    'a sync may advance $SI modified',
    createSetAfterWeek({ modified: backdateToWholeSecond(DAY) }).build(BOTH),
    'provisional possible:time-sync',
  ],
  [
    'a bulk update of 30 files with varied dates may be a sync',
    createInBulkUpdate(30, 1).build(BOTH),
    'provisional possible:time-sync',
  ],
  [
    'a bulk update of 30 files with one date is not a sync',
    createInBulkUpdate(30, 30).build(BOTH),
    'confirmed created.refuted:time-sync',
  ],
  ['a bulk update of two files is not a sync', createInBulkUpdate(2, 1).build(BOTH), 'confirmed'],
  [
    'a sync requires a call',
    createFile({ times: { modified: OLD } })
      .addDonor('modified')
      .build(MFT),
    'anomaly refuted:time-sync',
  ],

  [
    'an updater may advance a whole-second date',
    createOldFile({ times: toBothFields(TYPED) })
      .setTimes(toBothFields(ZIPPED))
      .build(BOTH),
    'provisional possible:updated',
  ],
  [
    'an archive may get the timestamps of a source that is then deleted',
    createOldFile().setTimes(toBothFields(TYPED)).overrideSession({ replacesSource: true }).build(BOTH),
    'anomaly possible:converted',
  ],
  [
    'a call with no deleted source is no conversion',
    createOldFile().setTimes(toBothFields(TYPED)).build(BOTH),
    'refuted:converted',
  ],
  [
    'an updater does not move a date back',
    createOldFile({ times: toBothFields(ZIPPED) })
      .setTimes(toBothFields(TYPED))
      .build(BOTH),
    'refuted:updated',
  ],
  [
    'an updater does not move a date into the future',
    createOldFile({ times: toBothFields(ZIPPED) })
      .setTimes(toBothFields(backdateToWholeSecond(-900 * DAY)))
      .build(BOTH),
    'refuted:updated',
  ],
  [
    'an updater does not replace a timestamp with a sub-second part',
    createOldFile()
      .setTimes(toBothFields(backdateToWholeSecond(9 * DAY)))
      .build(BOTH),
    'refuted:updated',
  ],

  [
    'BITS sets timestamps, unhides and renames',
    createBitsDownload(toBothFields(ZIPPED)).setAttributes({ clearsHidden: true }).rename().build(BOTH),
    'clean as:downloaded shown:downloaded',
  ],
  [
    'a BITS download is clean from $J',
    createBitsDownload(toBothFields(ZIPPED)).setAttributes({ clearsHidden: true }).rename().build(J),
    'clean as:downloaded',
  ],
  [
    'a BITS download is possible if the journal starts at the call',
    createOldFile().setTimes(toBothFields(ZIPPED)).advance(SECOND).rename().build(BOTH),
    '!confirmed possible:downloaded',
  ],
  [
    'a server date has no sub-second part',
    createBitsDownload(toBothFields(RANDOM)).setAttributes({ clearsHidden: true }).rename().build(BOTH),
    '!clean refuted:downloaded',
  ],
  [
    'a BITS download requires a rename',
    createBitsDownload(toBothFields(ZIPPED)).setAttributes({ clearsHidden: true }).build(BOTH),
    'confirmed refuted:downloaded',
  ],
  [
    'a BITS download requires a hidden file',
    createBitsDownload(toBothFields(ZIPPED)).rename().build(BOTH),
    'confirmed refuted:downloaded',
  ],

  [
    'Windows Update gives a rewritten file a recent whole second',
    createOldFile()
      .writeData()
      .advance(10 * SECOND)
      .setTimes({ created: backdateToWholeSecond(10 * SECOND) })
      .build(BOTH),
    'clean as:content-rewritten',
  ],
  [
    'an update copied in one clock tick and renamed over the old version is clean',
    createFile({ times: { modified: OLD } })
      .advance(SECOND)
      .rename({ replacedRecord: 7, tunneledTime: RANDOM })
      .addCopySource('modified', SAME_NAME)
      .build(MFT),
    'clean as:copied',
  ],

  [
    'restoring a $SI modified that only $LogFile records is an anomaly',
    createOldFile()
      .writeData()
      .wrapJournals()
      .advance(HOUR)
      .writeData()
      .advance(SECOND)
      .setTimes({ modified: createOldFile().now })
      .build(BOTH),
    'anomaly',
  ],

  [
    'a same-day copy over an old file, edited later, is clean',
    createEdited()
      .setTimes(toBothFields(backdateBy(3 * HOUR)))
      .advance(HOUR)
      .writeData()
      .build(BOTH),
    'clean as:content-rewritten',
  ],
  [
    'a raw edit is not a content rewrite',
    createFile()
      .editRawDisk({ created: CREATED_AT - BigInt(3 * HOUR) })
      .build(BOTH),
    'anomaly refuted:content-rewritten',
  ],
];
