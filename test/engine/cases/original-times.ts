import { DAY, HOUR, MINUTE } from '../../../src/core/filetime.ts';
import { UsnReason } from '../../../src/ntfs/usn/usn-record.ts';
import {
  BOTH,
  CREATED_AT,
  createFile,
  createOldFile,
  J,
  LOG,
  LOG_WITHOUT_USN,
  MFT,
  OLD,
  RANDOM,
  TYPED,
  toAllFields,
  toBothFields,
  ZIPPED,
} from '../history-builder.ts';

const createStomped = (times = toBothFields(TYPED)) => createFile().advance(HOUR).setTimes(times);
const createSetTwice = () =>
  createFile({ times: toBothFields(ZIPPED) })
    .advance(HOUR)
    .setTimes(toBothFields(TYPED));
const HOUR_LATER = createFile().advance(HOUR).now;
const createEdited = (options) => createFile().advance(HOUR).writeData(options).advance(HOUR);

export const ORIGINAL_TIME_CASES = [
  [
    'three sources report the creation time',
    createStomped().build(BOTH),
    `created.original:${CREATED_AT} created.sources:$FILE_NAME+$J+$LogFile created.at:${HOUR_LATER} words:3`,
  ],
  [
    'the original is the creation time, not an inherited date',
    createSetTwice().build(BOTH),
    `created.original:${CREATED_AT}`,
  ],
  [
    'each write reports its previous value',
    createSetTwice().build(BOTH),
    `created:${CREATED_AT}>${ZIPPED} created:${ZIPPED}>${TYPED} acts:created(set-at-creation)+modified(set-at-creation)+created+modified`,
  ],
  [
    'an undo value may be an earlier forgery',
    createOldFile().setTimes(toBothFields(ZIPPED)).advance(HOUR).setTimes(toBothFields(TYPED)).build(BOTH),
    `created.original:${CREATED_AT} modified.original:${CREATED_AT} created.sources:$FILE_NAME+$LogFile`,
  ],
  [
    '$FN with a copied forgery is not a source',
    createStomped(toBothFields(ZIPPED)).rename().advance(HOUR).setTimes(toBothFields(TYPED)).build(LOG),
    'corroborated:untestable',
  ],
  [
    '$FN with a copied forgery gives no original from the $MFT',
    createStomped(toBothFields(ZIPPED)).rename().advance(HOUR).setTimes(toBothFields(TYPED)).build(MFT),
    'created.original:null',
  ],
  [
    'an LNK file and a VSS snapshot count as one source',
    createFile().advance(HOUR).createLnk().takeSnapshot().setTimes(toBothFields(TYPED)).rename().build(MFT),
    'corroborated:untestable created.sources:shadow-copy+shortcut',
  ],
  [
    'an LNK file corroborates $LogFile',
    createOldFile().createLnk().setTimes(toBothFields(TYPED)).advance(HOUR).rename().build(BOTH),
    'corroborated:pass created.sources:$LogFile+shortcut',
  ],
  [
    '$LogFile gives the original of a raw edit of $SI created',
    createOldFile().editRawDisk({ created: TYPED }, { includesFn: true }).build(BOTH),
    `as:raw-edit created.original:${CREATED_AT} created.sources:$LogFile`,
  ],
  [
    '$LogFile gives the original of a raw edit of $SI modified',
    createOldFile().editRawDisk({ modified: TYPED }).build(BOTH),
    `modified.original:${CREATED_AT}`,
  ],

  [
    'the original $SI modified is the last data write',
    createEdited().setTimes({ modified: TYPED }).build(BOTH),
    `modified.original:${HOUR_LATER} modified.sources:$J+$LogFile words:2`,
  ],
  [
    '$J alone gives the time of a short data write',
    createEdited().setTimes({ modified: TYPED }).build(J),
    `modified.original:${HOUR_LATER} modified.sources:$J`,
  ],
  [
    '$J alone does not give the time of a long data write',
    createEdited({ duration: MINUTE }).setTimes({ modified: TYPED }).build(J),
    'modified.original:null',
  ],
  [
    '$J corroborates $LogFile for a long data write',
    createEdited({ duration: MINUTE }).setTimes({ modified: TYPED }).build(BOTH),
    'modified.sources:$J+$LogFile',
  ],
  [
    '$J gives no original for a data write that also set timestamps',
    createEdited({ times: { modified: OLD } })
      .setTimes({ modified: TYPED })
      .build(J),
    'modified.original:null',
  ],
  [
    '$J gives no original for a write that may be memory-mapped',
    createFile().advance(HOUR).patchMappedData().advance(HOUR).setTimes({ modified: TYPED }).build(J),
    'modified.original:null',
  ],
  [
    '$J gives no original for a data write without CLOSE',
    createFile()
      .advance(HOUR)
      .writeData()
      .overrideSession({ reasons: UsnReason.DataExtend })
      .advance(HOUR)
      .setTimes({ modified: TYPED })
      .build(J),
    'modified.original:null',
  ],
  ['$FN alone gives no original $SI modified', createStomped().build(MFT), 'modified.original:null'],
  [
    '$FN from before the last data write does not count as disagreement',
    createOldFile().writeData().advance(HOUR).wrapJournals().setTimes({ modified: TYPED }).build(BOTH),
    'corroborated:untestable',
  ],
  [
    'the inherited $SI modified of a copy is its original',
    createFile({ times: { modified: OLD } })
      .advance(HOUR)
      .setTimes({ modified: TYPED })
      .build(BOTH),
    `modified.original:${OLD}`,
  ],
  [
    'only $LogFile gives the original $SI changed',
    createStomped(toAllFields(TYPED)).build(BOTH),
    `changed.original:${CREATED_AT} changed.sources:$LogFile`,
  ],

  [
    'the old $SI modified of a copy is not part of a later stomp',
    createFile({ times: { modified: OLD } })
      .advance(HOUR)
      .setTimes({ created: TYPED })
      .build(BOTH),
    'changes:created',
  ],
  [
    '$SI modified is included if one call set both fields',
    createFile({ times: { created: RANDOM, modified: OLD } }).build(BOTH),
    'changes:created+modified acts:created+modified',
  ],
  [
    '$SI modified is included if it equals $SI created',
    createFile({ times: { modified: TYPED } })
      .advance(HOUR)
      .setTimes({ created: TYPED })
      .build(BOTH),
    'changes:created+modified',
  ],
  [
    'two unexplained calls are both included',
    createStomped({ created: TYPED }).advance(HOUR).setTimes({ modified: OLD }).build(BOTH),
    'changes:created+modified',
  ],
  [
    'a tunneled $SI created is not part of a later stomp',
    createFile({ replacedRecord: 7, tunneledTime: RANDOM }).advance(HOUR).setTimes({ modified: RANDOM }).build(BOTH),
    'changes:modified',
  ],
  [
    '$SI changed is excluded after Windows updates it again',
    createStomped(toAllFields(TYPED)).advance(HOUR).setAttributes().build(BOTH),
    'changes:created+modified',
  ],
  [
    '$SI changed is excluded after a move, from $J',
    createStomped(toAllFields(TYPED)).advance(HOUR).rename().build(J),
    'changes:created+modified',
  ],
  [
    'a write whose $SI modified was overwritten is still reported',
    createFile({ times: toBothFields(TYPED) })
      .advance(HOUR)
      .writeData()
      .build(BOTH),
    'acts:modified+created',
  ],
  [
    'a call in the $LogFile of a VSS snapshot is not reported twice',
    createStomped()
      .addObservation({ source: '$LogFile', relation: 'set-to', before: CREATED_AT, value: TYPED })
      .build(BOTH),
    'acts:created+modified',
  ],
  [
    'an earlier call that only Sysmon records is reported',
    createStomped(toBothFields(ZIPPED))
      .logSysmonEvent()
      .advance(HOUR)
      .wrapLogFile()
      .setTimes(toBothFields(TYPED))
      .build(BOTH),
    'acts:created+created+modified',
  ],

  [
    '$FN corroborates $SI modified of a file written once',
    createStomped({ modified: TYPED }).build(J),
    'modified.sources:$FILE_NAME+$J',
  ],
  [
    'a data write without USN records ends the search for the original',
    createEdited().setTimes({ modified: TYPED }).build(LOG_WITHOUT_USN),
    `modified.original:${HOUR_LATER}`,
  ],
  [
    'the undo value of an earlier data write is not the original',
    createEdited()
      .advance(9 * DAY)
      .addSession(UsnReason.DataOverwrite | UsnReason.BasicInfoChange)
      .build(BOTH),
    'anomaly modified.original:null',
  ],
  [
    '$SI changed is excluded after a later update without USN records',
    createStomped(toAllFields(TYPED)).advance(HOUR).setAttributes().build(LOG_WITHOUT_USN),
    'changes:created+modified',
  ],
  [
    'two calls in one session are both reported',
    createStomped({ created: ZIPPED }).setTimesAgain({ created: TYPED }).build(BOTH),
    'acts:created+created',
  ],
  [
    'the call of a copy keeps its cause beside a later call',
    createFile({ times: { modified: OLD } })
      .advance(HOUR)
      .rename()
      .advance(HOUR)
      .setTimes({ created: TYPED })
      .build(J),
    'acts:modified(set-at-creation)+created',
  ],
  [
    'the $SI modified of a copy keeps its cause beside a raw edit',
    createOldFile({ times: { modified: OLD } })
      .editRawDisk({ created: TYPED })
      .build(BOTH),
    'acts:created+modified(carried-over)',
  ],
  ...[
    ['another field', { field: 'modified', before: CREATED_AT, value: TYPED }],
    ['another value before', { before: OLD, value: TYPED }],
    ['another value after', { before: CREATED_AT, value: OLD }],
  ].map(([difference, call]) => [
    `an observed call with ${difference} is reported separately`,
    createStomped({ created: TYPED })
      .addObservation({ relation: 'set-to', ...call })
      .build(BOTH),
    `${call.field ?? 'created'}:${call.before}>${call.value}`,
  ]),
];
