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
const [EARLIER, WHOLE] = [backdateBy(3 * HOUR)(CREATED_AT), backdateToWholeSecond(3 * HOUR)(CREATED_AT)];
const COARSE = { hasCoarseClock: true };
const TO_WHOLE_SECOND = HOUR - 1234567 - 1237;

export const TIMESTAMP_WRITE_CASES = [
  ...Object.entries({
    $MFT: MFT,
    $J: J,
    'both journals': BOTH,
    '$LogFile without USN records': LOG_WITHOUT_USN,
  }).flatMap(([sourceName, source]) =>
    [
      ['a new file', createFile()],
      [
        'written, renamed and hidden',
        createFile().advance(HOUR).writeData().advance(HOUR).rename().advance(HOUR).setAttributes(),
      ],
      ['an old file that is hidden', createOldFile().setAttributes()],
      ['an old file with a BASIC_INFO_CHANGE and a rename', createOldFile().setTimes({}).advance(SECOND).rename()],
      ['written through a mapped view', createOldFile().patchMappedData()],
      [
        'written under a clock that has stepped back',
        createFile()
          .advance(-3 * HOUR)
          .writeData(),
      ],
      [
        'a modified time set to now',
        createFile()
          .advance(HOUR)
          .setTimes({ modified: backdateBy(0) }),
      ],
    ].map(([name, builder]) => [`${name}, from ${sourceName}`, builder.build(source), 'clean as:consistent']),
  ),
  [
    'a damaged record is unreadable',
    { file: { ...createFile().build(MFT).file, si: null, damage: 'bad fixup at 0x1fe' }, facts: null },
    'unreadable as:damaged-record',
  ],
  [
    'a file with no $FN is clean',
    createFile().overrideFacts({ fn: null, fnOffset: null, inferredCreation: null }).build(MFT),
    'clean as:consistent',
  ],
  [
    'a stomp of a file with no $FN is provisional',
    createOldFile()
      .setTimes(toBothFields(TYPED))
      .overrideFacts({ fn: null, fnOffset: null, inferredCreation: null })
      .build(BOTH),
    'provisional',
  ],

  [
    '$LogFile records the call with its values',
    createStomped().build(BOTH),
    `recorded:logged created:${CREATED_AT}>${TYPED}`,
  ],
  ['$J records the call without values', createStomped().build(J), `recorded:call created:null>${TYPED}`],
  ['only $FN contradicts $SI created', createStomped().build(MFT), 'anomaly as:arrived-alone recorded:no-call'],
  [
    '$J records the call after $LogFile has wrapped',
    createStomped().wrapLogFile().advance(HOUR).setAttributes().build(BOTH),
    'confirmed recorded:call',
  ],
  [
    '$LogFile reveals a raw edit of $SI created',
    createFile().editRawDisk({ created: TYPED }).build(BOTH),
    `anomaly as:raw-edit created.original:${CREATED_AT}`,
  ],
  [
    '$LogFile reveals a raw edit of $SI modified',
    createFile().editRawDisk({ modified: TYPED }).build(BOTH),
    'anomaly as:raw-edit changes:modified',
  ],
  [
    '$J reveals an unrecorded change of $SI created',
    createFile().editRawDisk({ created: TYPED }).build(J),
    'anomaly as:unrecorded-change',
  ],
  [
    '$J reveals an unrecorded change of $SI modified',
    createFile().editRawDisk({ modified: TYPED }).build(J),
    'anomaly as:unrecorded-change changes:modified',
  ],
  [
    'USN records in $LogFile reveal an unrecorded change',
    createFile().editRawDisk({ created: TYPED }).overrideFacts({ log: null }).build(LOG),
    'anomaly as:unrecorded-change',
  ],
  [
    'a freed name does not explain a value that $FN lacks',
    createFile({ replacedRecord: 7 }).editRawDisk({ created: TYPED }).build(J),
    'anomaly as:unrecorded-change',
  ],
  [
    'a journal gap may hide the call',
    createFile().editRawDisk(toBothFields(TYPED)).overrideJournal({ isContinuous: false }).build(J),
    'anomaly as:arrived-alone',
  ],
  [
    'a journal collected before the $MFT may lack the call',
    createFile().editRawDisk(toBothFields(TYPED)).overrideJournal({ matchesRecordUsn: false }).build(J),
    'anomaly as:arrived-alone',
  ],
  [
    'a copy with a journal gap is clean',
    createFile().editRawDisk({ modified: OLD }).overrideJournal({ isContinuous: false }).build(J),
    'clean',
  ],
  [
    'a copy with a later memory-mapped write is clean',
    createFile({ times: { modified: OLD } })
      .advance(HOUR)
      .patchMappedData()
      .build(J),
    'clean',
  ],
  [
    'a memory-mapped write with a complete journal is clean',
    createFile().advance(HOUR).patchMappedData().build(J),
    'clean as:consistent',
  ],

  [
    'a call that suppresses the update of $SI modified is an anomaly',
    createOldFile()
      .writeData()
      .advance(9 * DAY)
      .addSession(UsnReason.DataOverwrite | UsnReason.BasicInfoChange)
      .build(BOTH),
    'anomaly as:redated',
  ],
  [
    'a suppressed update is an anomaly if $LogFile records the creation',
    createFile()
      .advance(9 * DAY)
      .addSession(UsnReason.DataOverwrite | UsnReason.BasicInfoChange)
      .build(BOTH),
    'anomaly as:redated',
  ],
  [
    'a later data write overwrites the forged $SI modified',
    createStomped().advance(HOUR).writeData().build(J),
    'confirmed changes:created',
  ],
  [
    'a call before the last data write cannot have set $SI modified',
    createFile().advance(HOUR).setTimes({}).advance(HOUR).patchMappedData().build(J),
    'clean as:consistent',
  ],
  [
    '$J shows $SI modified set into the future',
    createStomped({ modified: backdateBy(-900 * DAY) }).build(J),
    'provisional changes:modified',
  ],
  [
    '$LogFile shows $SI modified set into the future',
    createStomped({ modified: backdateBy(-900 * DAY) }).build(BOTH),
    'provisional changes:modified',
  ],
  [
    'a future $SI modified on a file older than the journal is provisional',
    createOldFile()
      .setTimes({ modified: backdateBy(-900 * DAY) })
      .build(J),
    'provisional changes:modified',
  ],
  [
    'a data write followed by a call under an earlier clock is clean',
    createFile()
      .advance(HOUR)
      .writeData()
      .advance(-3 * HOUR)
      .setAttributes()
      .build(J),
    'clean as:consistent',
  ],
  [
    '$J shows a whole second between the data write and the call',
    createStomped({ modified: backdateToWholeSecond(10 * MINUTE) }).build(J),
    'provisional',
  ],
  [
    '$LogFile shows a whole second between the data write and the call',
    createStomped({ modified: backdateToWholeSecond(10 * MINUTE) }).build(BOTH),
    'provisional',
  ],
  [
    'a coarse clock writes whole seconds by chance',
    createStomped({ modified: backdateToWholeSecond(10 * MINUTE) })
      .overrideFacts(COARSE)
      .build(J),
    'clean',
  ],
  [
    'any clock can write a whole second during a session',
    createFile().advance(TO_WHOLE_SECOND).writeData().advance(HOUR).setTimes({}).build(J),
    'clean as:consistent',
  ],
  [
    'a typed $SI modified after an old file’s creation is provisional',
    createOldFile()
      .setTimes({ modified: backdateToWholeSecond(9 * DAY) })
      .build(J),
    'provisional',
  ],
  [
    'a whole second after an old file’s creation is clean under a coarse clock',
    createOldFile()
      .setTimes({ modified: backdateToWholeSecond(9 * DAY) })
      .overrideFacts(COARSE)
      .build(J),
    'clean',
  ],
  [
    'a coarse clock does not explain a whole second before the creation',
    createOldFile().setTimes({ modified: TYPED }).overrideFacts(COARSE).build(J),
    'anomaly',
  ],
  [
    'a whole second that $FN already has is clean',
    createOldFile({ times: { modified: ZIPPED } })
      .rename()
      .wrapJournals()
      .advance(DAY)
      .setTimes({})
      .build(J),
    'clean',
  ],
  [
    'an old copy with a BASIC_INFO_CHANGE is clean',
    createOldFile({ times: { modified: OLD } })
      .setTimes({})
      .build(J),
    'clean',
  ],
  [
    'one later value in both fields of an old file is a finding',
    createOldFile()
      .setTimes(toBothFields(backdateBy(9 * DAY)))
      .build(J),
    '!clean changes:created+modified',
  ],
  [
    'setting only $SI created of an old file is provisional',
    createOldFile().setTimes({ created: TYPED }).build(J),
    'provisional changes:created',
  ],

  [
    'an old file may have been created with timestamps that show no pattern',
    createOldFile().setTimes({ created: RANDOM, modified: OLD }).build(J),
    'anomaly',
  ],
  [
    'a match with a file of equal size counts as a pattern',
    createOldFile().setTimes({ created: RANDOM, modified: OLD }).addCopySource('both', { sameName: false }).build(J),
    'provisional',
  ],
  [
    'an attribute change on an old file is not a candidate write',
    createOldFile({ times: toBothFields(TYPED) })
      .setAttributes()
      .build(J),
    'anomaly recorded:fail',
  ],
  [
    'a call before a rename cannot have set a value that $FN lacks',
    createFile().advance(HOUR).setTimes({}).advance(HOUR).rename().editRawDisk({ created: TYPED }).build(J),
    'anomaly as:unrecorded-change',
  ],
  [
    'a call after a rename cannot have set a value that $FN has',
    createFile({ times: toBothFields(TYPED) })
      .advance(HOUR)
      .rename()
      .advance(HOUR)
      .setTimes({})
      .build(J),
    'anomaly as:arrived-alone',
  ],
  [
    'a hard link has its own $FN',
    createStomped({ created: TYPED })
      .advance(HOUR)
      .addSession(UsnReason.HardLinkChange)
      .addSession(UsnReason.RenameNewName)
      .build(J),
    'recorded:call',
  ],
  [
    'an old file renamed and then stomped is provisional',
    createOldFile().rename().advance(HOUR).setTimes({ created: RANDOM }).build(J),
    'provisional',
  ],
  [
    'a journal gap since the rename lowers the verdict to anomaly',
    createOldFile()
      .rename()
      .advance(HOUR)
      .setTimes({ created: RANDOM })
      .overrideJournal({ isContinuous: false })
      .build(J),
    'anomaly',
  ],
  [
    'renaming another hard link does not update this $FN',
    createOldFile({ times: { created: RANDOM } })
      .addSession(UsnReason.HardLinkChange)
      .addSession(UsnReason.RenameNewName)
      .advance(HOUR)
      .setTimes({})
      .build(J),
    'anomaly',
  ],
  [
    'an old file with set timestamps and no call since its rename is an anomaly',
    createOldFile({ times: toBothFields(TYPED) })
      .addSession(UsnReason.RenameNewName)
      .build(J),
    'anomaly as:arrived-alone',
  ],
  [
    'setting all four timestamps of an old file and moving it is provisional',
    createOldFile()
      .setTimes(toAllFields(RANDOM))
      .advance(SECOND)
      .rename()
      .overrideFacts({ inferredCreation: { time: RANDOM, source: 'fn-created', predatesRecord: false } })
      .build(J),
    'provisional',
  ],
  [
    'an attribute change before a move of an old file is clean',
    createOldFile()
      .setAttributes()
      .overrideSession({ changesAttributes: true })
      .addSession(UsnReason.RenameNewName)
      .build(J),
    'clean',
  ],
  [
    'a call after a journal gap is provisional',
    createStomped({ created: RANDOM }).overrideJournal({ isContinuous: false }).build(J),
    'provisional recorded:broken-life',
  ],

  [
    'a data write that is logged much later is clean',
    createFile()
      .advance(HOUR)
      .patchMappedData()
      .advance(HOUR)
      .setTimes({ modified: backdateBy(HOUR) })
      .build(BOTH),
    'clean as:consistent acts:',
  ],
  [
    'a directory’s $SI modified changes without a call',
    createFile()
      .advance(HOUR)
      .addSession(UsnReason.DataExtend)
      .overrideUpdate(({ after }) => ({ after: { ...after, modified: OLD } }))
      .build(BOTH),
    'clean',
  ],
  [
    'an attribute change writes the old $SI changed back',
    createFile().advance(HOUR).writeData().advance(HOUR).setTimes({ changed: CREATED_AT }).build(BOTH),
    'clean as:consistent',
  ],
  [
    'one typed value in modified and changed is a timestamp write',
    createFile().advance(HOUR).setTimes({ modified: TYPED, changed: TYPED }).build(LOG_WITHOUT_USN),
    `modified:${CREATED_AT}>${TYPED}`,
  ],
  [
    'one random value in all fields is a timestamp write without USN records',
    createFile().advance(HOUR).setTimes(toAllFields(RANDOM)).build(LOG_WITHOUT_USN),
    `!clean modified:${CREATED_AT}>${RANDOM}`,
  ],
  [
    'one random value in modified and changed is provisional with a USN record',
    createFile().advance(HOUR).setTimes({ modified: RANDOM, changed: RANDOM }).build(BOTH),
    'provisional',
  ],
  [
    'advancing created and modified together sets both',
    createOldFile()
      .setTimes({ created: backdateBy(9 * DAY), modified: backdateBy(8 * DAY) })
      .build(BOTH),
    'changes:created+modified',
  ],
  [
    '$SI modified rounded by a sync client is clean',
    createFile()
      .advance(HOUR)
      .setTimes({ modified: backdateToWholeSecond(HOUR) })
      .build(BOTH),
    'clean as:consistent',
  ],
  [
    '$SI modified set to the whole second of the call is clean',
    createFile()
      .advance(HOUR)
      .setTimes({ modified: backdateToWholeSecond(0) })
      .build(BOTH),
    'clean as:consistent',
  ],

  [
    'a late-logged whole-second data write is clean without USN records',
    createFile()
      .advance(HOUR)
      .patchMappedData()
      .advance(HOUR)
      .setTimes({ modified: backdateToWholeSecond(HOUR) })
      .build(LOG_WITHOUT_USN),
    'clean as:consistent',
  ],
  [
    'moving a future $SI modified back is provisional',
    createFile({ times: { modified: backdateBy(-900 * DAY) } })
      .advance(HOUR)
      .setTimes({ modified: backdateBy(10 * MINUTE) })
      .build(BOTH),
    'provisional',
  ],
  [
    'advancing an old $SI modified to another old date is provisional',
    createFile({ times: { modified: RANDOM } })
      .advance(HOUR)
      .setTimes({ modified: OLD })
      .build(BOTH),
    'provisional',
  ],
  [
    'a BASIC_INFO_CHANGE after a move of an old file is clean',
    createOldFile().rename().advance(HOUR).setTimes({}).build(J),
    'clean as:consistent',
  ],
  [
    'a memory-mapped write and a move of an old file are clean',
    createOldFile().patchMappedData().rename().build(J),
    'clean as:consistent',
  ],
  [
    'a BASIC_INFO_CHANGE on a file last written before the journal is clean',
    createOldFile().writeData().wrapJournals().advance(DAY).setTimes({}).build(J),
    'clean as:consistent',
  ],
  [
    'an old $SI changed written back before a move is clean',
    createFile()
      .advance(9 * DAY)
      .setTimes({ changed: CREATED_AT })
      .rename()
      .build(J),
    'clean as:consistent',
  ],
  [
    'a BASIC_INFO_CHANGE and a move of an old file with set timestamps are an anomaly',
    createOldFile({ times: { created: RANDOM, modified: OLD } })
      .setTimes({})
      .rename()
      .build(J),
    'anomaly',
  ],
  [
    'a forged $FN is no evidence about a later value',
    createOldFile()
      .setTimes(toAllFields(OLD))
      .rename()
      .advance(HOUR)
      .setTimes({ created: RANDOM })
      .overrideJournal({ isContinuous: false })
      .build(J),
    'anomaly',
  ],
  [
    'one call gives an old file both timestamps of a donor',
    createOldFile().setTimes({ created: RANDOM, modified: OLD }).addDonor().build(J),
    `provisional modified.at:${createOldFile().now}`,
  ],
  ['the source is $FN if that contradicts $SI', createStomped().build(MFT), 'by:$FILE_NAME'],
  [
    'the source is the $MFT if only $SI changed contradicts the value',
    createStomped(toAllFields(TYPED)).advance(SECOND).rename().build(MFT),
    'anomaly by:$MFT',
  ],
  [
    'the source is the $MFT if only the record number contradicts the value',
    createStomped(toAllFields(TYPED))
      .rename()
      .setTimes(toAllFields(TYPED))
      .overrideFacts({ inferredCreation: { time: CREATED_AT, source: 'record-number', predatesRecord: true } })
      .build(MFT),
    'anomaly by:$MFT',
  ],
  [
    'a raw edit of which $LogFile shows only the other field is unrecorded',
    createFile().editRawDisk({ created: TYPED }).wrapLogFile().editRawDisk({ modified: TYPED }).build(BOTH),
    'anomaly as:unrecorded-change',
  ],

  [
    'a logged call whose session $J lacks names no tool',
    createStomped().overrideSession({ usn: 2500, lastUsn: 2700 }).build(BOTH),
    '!clean tools:none',
  ],
  [
    'a session of one USN record is matched to its update',
    createStomped().overrideSession({ lastUsn: 2000 }).build(BOTH),
    'confirmed tools:NewFileTime+SKTimeStamp',
  ],
  [
    'an update with the USN of the previous CLOSE is matched by time',
    createStomped().overrideUpdate({ embedded: null, usn: 1200 }).build(BOTH),
    'confirmed',
  ],
  [
    'an update with no USN is matched by time',
    createStomped().overrideUpdate({ embedded: null, usn: 0 }).build(BOTH),
    'confirmed',
  ],
  [
    'a second call in an unclosed session belongs to that session',
    createFile({ times: toBothFields(ZIPPED) })
      .overrideSession({ lastUsn: 1000, reasons: UsnReason.FileCreate | UsnReason.BasicInfoChange })
      .advance(HOUR)
      .setTimesAgain(toBothFields(TYPED))
      .build(BOTH),
    'anomaly possible:set-at-creation',
  ],

  ['an unchanged old file has no timestamp write', createOldFile().build(MFT), 'clean acts:'],

  [
    'backdating modified and changed by a year is a finding without USN records',
    createOldFile()
      .writeData()
      .advance(HOUR)
      .setTimes({ modified: CREATED_AT, changed: CREATED_AT })
      .build(LOG_WITHOUT_USN),
    '!clean',
  ],

  [
    'a USN record shows that one value in modified and changed was no data write',
    createStomped({ modified: EARLIER, changed: EARLIER }).build(BOTH),
    'provisional',
  ],
  [
    'a change of $SI created shows that one value in all fields was no data write',
    createStomped(toAllFields(EARLIER)).build(LOG_WITHOUT_USN),
    `modified:${CREATED_AT}>${EARLIER}`,
  ],
  [
    'a whole second shows that one value in modified and changed was no data write',
    createStomped({ modified: WHOLE, changed: WHOLE }).build(LOG_WITHOUT_USN),
    `modified:${CREATED_AT}>${WHOLE}`,
  ],
  [
    'an old file that is hidden and moved is clean',
    createOldFile()
      .setAttributes()
      .rename()
      .overrideFacts({ inferredCreation: { time: createOldFile().now, source: 'fn-changed', predatesRecord: false } })
      .build(BOTH),
    'clean',
  ],

  ...Object.entries({
    typed: createStomped(),
    cloned: createStomped(toBothFields(RANDOM)).addDonor(),
    'too old for its record': createStomped(toBothFields(RANDOM)),
  }).map(([style, builder]) => {
    const { now } = builder
      .wrapJournals()
      .advance(9 * DAY)
      .setAttributes()
      .rename();
    const inferredCreation = { time: now, source: 'fn-changed', predatesRecord: style.startsWith('too old') };
    return [
      `a stomp from before $LogFile, ${style}, and then hidden and moved`,
      builder.overrideFacts({ inferredCreation }).build(BOTH),
      'anomaly changes:created+modified',
    ];
  }),
];
