import { DAY, HOUR, MINUTE, SECOND } from '../../../src/core/filetime.ts';
import { UsnReason } from '../../../src/ntfs/usn/usn-record.ts';
import {
  BOTH,
  CREATED_AT,
  createFile,
  createOldFile,
  DROPPED_BATCH,
  INSTALLATION_BATCH,
  J,
  LOG_WITHOUT_USN,
  MFT,
  TYPED,
  toBothFields,
  ZIPPED,
} from '../history-builder.ts';

const toBulkUpdate = (relatedFileCount) => ({ bulkUpdate: { relatedFileCount, oldFileCount: 0, sameCreatedCount: 0 } });
const createBackdated = (delay, creationBatch = INSTALLATION_BATCH) =>
  createFile().advance(delay).setTimes(toBothFields(ZIPPED)).overrideFacts({ creationBatch });
const createDirectory = (delay) => createOldFile().populateDirectory().advance(delay).setTimes(toBothFields(ZIPPED));
const createStomped = () => createFile().advance(HOUR).setTimes(toBothFields(TYPED));
const [CLOUD_TAG, SYMBOLIC_LINK, REPARSE_POINT, RECALL_ON_ACCESS] = [0x9000601a, 0xa000000c, 0x400, 0x400000];
const createRollback = (createdFileCount) => ({
  source: '$J',
  from: CREATED_AT + BigInt(900 * DAY),
  to: CREATED_AT + BigInt(901 * DAY),
  createdFileCount,
  process: null,
});

export const EXISTING_FILE_CASES = [
  [
    'an installer’s final bulk update is clean',
    createBackdated(10 * MINUTE)
      .overrideSession(toBulkUpdate(20))
      .build(J),
    'clean as:creation-batch shown:creation-batch',
  ],
  [
    'an installer’s final bulk update is clean without USN records',
    createBackdated(10 * MINUTE).build(LOG_WITHOUT_USN),
    'clean as:creation-batch',
  ],
  [
    'a bulk update of files dropped into an existing directory is an anomaly',
    createBackdated(10 * MINUTE, DROPPED_BATCH)
      .overrideSession(toBulkUpdate(10))
      .build(J),
    'anomaly possible:creation-batch',
  ],
  [
    'a bulk update of files from no creation batch is an anomaly',
    createBackdated(10 * MINUTE, null)
      .overrideSession(toBulkUpdate(10))
      .build(J),
    'anomaly possible:creation-batch',
  ],
  [
    'a bulk update hours after creation is an anomaly',
    createBackdated(5 * HOUR)
      .overrideSession(toBulkUpdate(20))
      .build(J),
    'anomaly possible:creation-batch',
  ],
  [
    'a bulk update a week after creation is confirmed',
    createBackdated(7 * DAY)
      .overrideSession(toBulkUpdate(20))
      .build(J),
    'confirmed refuted:creation-batch',
  ],
  [
    'a call on only one installed file is confirmed',
    createBackdated(10 * MINUTE)
      .overrideSession(toBulkUpdate(1))
      .build(BOTH),
    'confirmed refuted:creation-batch',
  ],
  [
    'a call on one installed file is an anomaly if the journal starts just before',
    createBackdated(10 * MINUTE)
      .overrideSession({ ...toBulkUpdate(1), isCoveredBefore: false })
      .build(BOTH),
    'anomaly possible:creation-batch',
  ],
  [
    'a call on one installed file is an anomaly if a gap follows',
    createBackdated(10 * MINUTE)
      .overrideSession({ ...toBulkUpdate(1), isCoveredAfter: false })
      .build(BOTH),
    'anomaly possible:creation-batch',
  ],

  [
    'a mirroring tool sets timestamps on a directory that it populated',
    createDirectory(SECOND).build(BOTH),
    'clean as:folder-filled shown:folder-filled',
  ],
  ['a populated directory is clean from the $MFT', createDirectory(SECOND).build(MFT), 'clean as:folder-filled'],
  [
    'a directory set hours after it was populated is provisional',
    createDirectory(5 * HOUR).build(BOTH),
    'provisional possible:folder-filled',
  ],
  [
    'a populated directory with cloned timestamps is provisional',
    createDirectory(SECOND).addDonor().build(BOTH),
    'provisional possible:folder-filled',
  ],
  [
    'folder-filled is refuted a week after the last addition',
    createDirectory(7 * DAY).build(BOTH),
    '!clean refuted:folder-filled',
  ],
  [
    'folder-filled stays possible without USN records',
    createDirectory(7 * DAY).build(LOG_WITHOUT_USN),
    'provisional possible:folder-filled',
  ],
  [
    'folder-filled is refuted after a week with no recorded call',
    createDirectory(7 * DAY).build(MFT),
    'anomaly refuted:folder-filled',
  ],
  ['folder-filled is refuted for a file', createStomped().build(LOG_WITHOUT_USN), 'provisional refuted:folder-filled'],
  [
    'folder-filled is refuted for a raw edit',
    createFile().populateDirectory().editRawDisk(toBothFields(TYPED)).build(BOTH),
    'anomaly refuted:folder-filled',
  ],

  [
    'a memory-mapped write followed by an attribute change is clean',
    createOldFile().patchMappedData().advance(HOUR).setAttributes().build(J),
    'clean as:attribute-change shown:attribute-change',
  ],
  [
    'one call for attributes and $SI modified after a rewrite is provisional',
    createOldFile()
      .writeData()
      .advance(HOUR)
      .setTimes({ modified: CREATED_AT })
      .overrideSession({ changesAttributes: true })
      .build(J),
    'provisional possible:attribute-change',
  ],
  [
    'a patch, an attribute change and a timestamp write in one session are an anomaly',
    createOldFile()
      .patchData({ times: { modified: CREATED_AT } })
      .overrideSession({ changesAttributes: true })
      .build(J),
    'anomaly possible:attribute-change',
  ],
  [
    'one call for attributes and $SI created is provisional',
    createFile()
      .advance(HOUR)
      .patchData()
      .advance(HOUR)
      .setTimes({ created: TYPED })
      .overrideSession({ changesAttributes: true })
      .build(J),
    'provisional possible:attribute-change recorded:changed-attributes',
  ],
  [
    '$LogFile shows that an attribute change also set a timestamp',
    createStomped().overrideSession({ changesAttributes: true }).build(BOTH),
    'confirmed refuted:attribute-change',
  ],
  [
    'a stomp followed by a separate attribute change is confirmed',
    createStomped().advance(MINUTE).setAttributes().build(J),
    'confirmed refuted:attribute-change',
  ],

  [
    'a placeholder with a cloud reparse tag is clean',
    createStomped().overrideFacts({ reparseTag: CLOUD_TAG }).build(BOTH),
    'clean as:cloud-placeholder shown:cloud-placeholder',
  ],
  [
    'a placeholder with RECALL_ON_DATA_ACCESS is clean',
    createStomped().overrideFacts({ attributes: RECALL_ON_ACCESS }).build(BOTH),
    'clean as:cloud-placeholder',
  ],
  [
    'a file whose reparse tag was removed may be a placeholder',
    createStomped().advance(HOUR).addSession(UsnReason.ReparsePointChange).build(BOTH),
    'provisional possible:cloud-placeholder',
  ],
  [
    'an unknown reparse point may be a placeholder',
    createStomped().overrideFacts({ attributes: REPARSE_POINT }).build(BOTH),
    'provisional possible:cloud-placeholder',
  ],
  [
    'a symbolic link is not a placeholder',
    createStomped().overrideFacts({ attributes: REPARSE_POINT, reparseTag: SYMBOLIC_LINK }).build(BOTH),
    'confirmed refuted:cloud-placeholder',
  ],
  [
    'a raw edit of a placeholder is an anomaly',
    createFile().editRawDisk(toBothFields(TYPED)).overrideFacts({ reparseTag: CLOUD_TAG }).build(BOTH),
    'anomaly refuted:cloud-placeholder',
  ],

  [
    'a file created during a clock rollback is an anomaly',
    createFile()
      .overrideFacts({ clockRollback: createRollback(2) })
      .build(J),
    'anomaly as:clock-set-back recorded:excursion',
  ],
  [
    'a file among thousands created under a wrong clock is clean',
    createFile()
      .overrideFacts({ clockRollback: createRollback(3000) })
      .build(J),
    'clean as:clock-step',
  ],

  [
    'Sysmon shows one call but no bulk update',
    createBackdated(10 * MINUTE)
      .logSysmonEvent()
      .build(MFT),
    'anomaly possible:creation-batch',
  ],
];
