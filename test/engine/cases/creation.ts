import { DAY, HOUR, MINUTE, parseTime, SECOND } from '../../../src/core/filetime.ts';
import {
  BOTH,
  backdateBy,
  backdateToWholeSecond,
  createFile,
  createOldFile,
  INSTALLATION_BATCH,
  J,
  LOG_WITHOUT_USN,
  MFT,
  OLD,
  RANDOM,
  TYPED,
  toAllFields,
  toBothFields,
  ZIPPED,
} from '../history-builder.ts';

const createBackdated = () => createFile({ times: { created: RANDOM, modified: OLD } });
const buildInBatch = (batch) =>
  createBackdated()
    .overrideFacts({ creationBatch: { ...INSTALLATION_BATCH, ...batch } })
    .build(MFT);
const LARGE_BATCH = { fileCount: 500, createdDirectory: false, directoryCount: 4 };
const createExtracted = (delay, times = toBothFields(ZIPPED)) => createFile().advance(delay).setTimes(times);
const createSafeSaved = (created = RANDOM) =>
  createFile().advance(SECOND).rename({ replacedRecord: 7, tunneledTime: created });
const INCOMPLETE_COPY_MARKER = parseTime('1980-01-02T00:00:00Z');

export const CREATION_CASES = [
  [
    'an installation batch in new directories with varied dates is clean',
    buildInBatch({}),
    'clean as:arrived-in-company shown:arrived-in-company',
  ],
  [
    'an installation batch is clean with both journals',
    createBackdated().overrideFacts({ creationBatch: INSTALLATION_BATCH }).build(BOTH),
    'clean as:arrived-in-company recorded:pass unexplained:fail',
  ],
  ['3 files are not an installation batch', buildInBatch({ fileCount: 3 }), 'anomaly refuted:arrived-in-company'],
  [
    '20 files in an existing directory are not an installation batch',
    buildInBatch({ createdDirectory: false }),
    'anomaly',
  ],
  ['20 files with one date are not an installation batch', buildInBatch({ hasVariedTimes: false }), 'anomaly'],
  ['20 files with cloned dates are not an installation batch', buildInBatch({ hasClonedTimes: true }), 'anomaly'],
  [
    '500 files with one date in a new directory are an installation batch',
    buildInBatch({ fileCount: 500, hasVariedTimes: false }),
    'clean',
  ],
  ['500 files in several directories are an installation batch', buildInBatch(LARGE_BATCH), 'clean'],
  [
    '500 files in one existing directory are not an installation batch',
    buildInBatch({ ...LARGE_BATCH, directoryCount: 1 }),
    'anomaly',
  ],
  [
    '500 files with one date in existing directories are not an installation batch',
    buildInBatch({ ...LARGE_BATCH, hasVariedTimes: false }),
    'anomaly',
  ],
  [
    'an installed file stomped a week later is confirmed',
    createBackdated()
      .advance(7 * DAY)
      .setTimes(toBothFields(TYPED))
      .overrideFacts({ creationBatch: INSTALLATION_BATCH })
      .build(BOTH),
    'confirmed',
  ],

  [
    'a copy preserves $SI modified',
    createFile({ times: { modified: OLD } }).build(BOTH),
    'clean as:set-at-creation shown:set-at-creation',
  ],
  [
    'a copy is only consistent without $LogFile',
    createFile({ times: { modified: OLD } }).build(J),
    'clean as:consistent',
  ],
  [
    'a copy is only consistent from the $MFT',
    createFile({ times: { modified: OLD } }).build(MFT),
    'clean as:consistent',
  ],
  [
    'a slow copy is clean',
    createFile({ duration: HOUR, times: { modified: OLD } }).build(BOTH),
    'clean as:set-at-creation',
  ],
  [
    'a slow copy is clean after $LogFile loses its creation',
    createFile({ duration: HOUR }).wrapLogFile().setTimesAgain({ modified: OLD }).build(BOTH),
    'clean as:set-at-creation',
  ],
  [
    'a slow copy is clean if $J lacks its session',
    createFile({ duration: HOUR, times: { modified: OLD } })
      .overrideFacts({ journal: null })
      .build(BOTH),
    'clean as:set-at-creation',
  ],
  [
    '$SI modified cloned at creation is an anomaly',
    createFile({ times: { modified: OLD } })
      .addDonor('modified')
      .build(BOTH),
    'anomaly possible:set-at-creation',
  ],
  [
    'a same-day move from another volume is clean',
    createFile({ times: toBothFields(backdateBy(3 * HOUR)) }).build(J),
    'clean as:set-at-creation',
  ],
  [
    'a whole second from the last hour is clean',
    createFile({ times: toBothFields(backdateToWholeSecond(10 * MINUTE)) }).build(J),
    'clean',
  ],
  [
    'a whole second from hours ago is an anomaly',
    createFile({ times: toBothFields(backdateToWholeSecond(3 * HOUR)) }).build(J),
    'anomaly',
  ],
  [
    'a copy to a freed name with a same-day date is clean',
    createFile({ replacedRecord: 7, times: { modified: backdateToWholeSecond(3 * HOUR) } }).build(J),
    'clean',
  ],
  [
    'a call after the creating session is not set-at-creation',
    createExtracted(SECOND).build(BOTH),
    'anomaly refuted:set-at-creation possible:set-after-creation',
  ],

  ...[1, 5, 35, 60, 120].flatMap((seconds) => [
    [
      `an extraction delayed by ${seconds} s`,
      createExtracted(seconds * SECOND).build(BOTH),
      '!confirmed !clean possible:set-after-creation',
    ],
    [
      `a download with timestamps set after ${seconds} s`,
      createExtracted(seconds * SECOND, { modified: ZIPPED }).build(BOTH),
      'clean shown:set-after-creation',
    ],
  ]),
  [
    'a delayed call with no forgery pattern is an anomaly',
    createExtracted(MINUTE, { created: RANDOM, modified: OLD }).build(BOTH),
    'anomaly as:arrived-alone',
  ],
  ['a delayed call with a forgery pattern is provisional', createExtracted(MINUTE).build(BOTH), 'provisional'],
  [
    'a delayed call that clones $SI modified is an anomaly',
    createExtracted(MINUTE, { modified: OLD }).addDonor('modified').build(BOTH),
    'anomaly',
  ],
  [
    'a delayed call is an anomaly if no journal shows the CLOSE',
    createExtracted(MINUTE).build(LOG_WITHOUT_USN),
    'anomaly',
  ],
  [
    'a mirror of a same-day file is clean',
    createExtracted(SECOND, toBothFields(backdateBy(3 * HOUR))).build(BOTH),
    'clean as:set-after-creation',
  ],
  [
    'a call in the creating session refutes the later causes',
    createBackdated().build(BOTH),
    'refuted:set-after-creation refuted:carried-over refuted:content-rewritten',
  ],
  [
    'with no recorded call, only carried-over is possible',
    createBackdated().build(MFT),
    'refuted:set-after-creation possible:carried-over',
  ],
  [
    'a call after three minutes is confirmed',
    createExtracted(3 * MINUTE).build(BOTH),
    'confirmed refuted:set-after-creation',
  ],
  [
    'a download over several sessions is clean',
    createFile()
      .advance(100 * SECOND)
      .writeData()
      .advance(100 * SECOND)
      .writeData()
      .advance(SECOND)
      .setTimes({ modified: ZIPPED })
      .build(J),
    'clean',
  ],
  [
    'a call after an idle hour is not part of the creation',
    createFile().advance(HOUR).writeData().advance(SECOND).setTimes({ modified: ZIPPED }).build(J),
    'anomaly as:redated',
  ],
  [
    'two calls in quick succession are an anomaly',
    createFile({ times: toBothFields(OLD) })
      .advance(SECOND)
      .setTimes(toBothFields(ZIPPED))
      .build(BOTH),
    'anomaly',
  ],
  [
    'robocopy’s incomplete-copy marker does not count as an earlier call',
    createFile({ times: toBothFields(INCOMPLETE_COPY_MARKER) })
      .advance(MINUTE)
      .setTimes(toBothFields(ZIPPED))
      .build(BOTH),
    '!confirmed possible:set-after-creation',
  ],
  [
    'a copy whose $SI modified is set after an antivirus scan is clean',
    createFile({ times: toBothFields(backdateBy(HOUR)) })
      .advance(MINUTE)
      .setTimes({ modified: ZIPPED })
      .build(BOTH),
    'clean',
  ],
  [
    'a tunneled creation time does not count as an earlier call',
    createSafeSaved().advance(MINUTE).setTimes(toBothFields(ZIPPED)).build(BOTH),
    '!confirmed possible:set-after-creation',
  ],
  [
    'an old $SI modified does not count as an earlier call',
    createFile({ times: { modified: OLD } })
      .advance(MINUTE)
      .setTimes(toBothFields(ZIPPED))
      .build(BOTH),
    '!confirmed possible:set-after-creation',
  ],
  [
    'a large file may be written for minutes if no journal shows the CLOSE',
    createFile({ duration: 10 * MINUTE, times: { modified: OLD } })
      .overrideFile({ size: 1e9 })
      .build(LOG_WITHOUT_USN),
    'clean',
  ],
  [
    'a small file cannot take minutes to write',
    createExtracted(10 * MINUTE)
      .overrideFile({ size: 1e3 })
      .build(LOG_WITHOUT_USN),
    'provisional',
  ],

  [
    'a same-day move is clean from the $MFT',
    createFile({ times: toBothFields(backdateBy(3 * HOUR)) }).build(MFT),
    'clean as:carried-over shown:carried-over',
  ],
  [
    'a safe save is clean from the $MFT',
    createFile({ duration: SECOND }).rename({ replacedRecord: 7, tunneledTime: RANDOM }).build(MFT),
    'clean as:carried-over',
  ],
  [
    'a safe save within one clock tick is clean',
    createFile().rename({ replacedRecord: 7, tunneledTime: RANDOM }).build(MFT),
    'clean as:carried-over',
  ],
  [
    'a safe save that sets $SI created before the rename is clean',
    createFile().advance(SECOND).setTimes({ created: RANDOM }).rename({ replacedRecord: 7 }).build(MFT),
    'clean as:carried-over',
  ],
  [
    'a file that was never renamed is not a safe save',
    createExtracted(HOUR, { created: RANDOM }).build(MFT),
    'anomaly',
  ],
  [
    'a renamed file with a typed $SI created is not a safe save',
    createFile().advance(SECOND).setTimes({ created: TYPED }).rename().build(MFT),
    'anomaly',
  ],
  [
    'a whole second shared with another file can come from a safe save',
    createFile().advance(SECOND).setTimes({ created: ZIPPED }).rename().addTimestampMatch('created').build(MFT),
    'clean',
  ],
  [
    'a renamed file with cloned timestamps is not a safe save',
    createFile()
      .advance(SECOND)
      .setTimes(toBothFields(backdateBy(HOUR)))
      .rename()
      .advance(HOUR)
      .setTimes({ created: backdateBy(2 * HOUR) })
      .addDonor()
      .build(MFT),
    'anomaly',
  ],
  [
    'a renamed file with equal created and modified is not a safe save',
    createExtracted(SECOND, toBothFields(backdateToWholeSecond(5 * HOUR)))
      .rename()
      .addTimestampMatch('created')
      .build(MFT),
    'anomaly',
  ],
  [
    'an old copy with a whole second and a later call is an anomaly',
    createOldFile({ times: { modified: ZIPPED } })
      .rename()
      .advance(HOUR)
      .setTimes({ modified: TYPED })
      .build(J),
    'anomaly',
  ],
  [
    'an old copy with a whole second and no call is clean',
    createOldFile({ times: { modified: ZIPPED } }).build(J),
    'clean',
  ],

  [
    'a recurring job that writes the same file is clean',
    createBackdated().addTimestampMatch('created').overrideFacts({ recurringDayCount: 9 }).build(MFT),
    'clean as:routine shown:routine',
  ],
  [
    'a unique timestamp in a recurring job’s directory is an anomaly',
    createBackdated().overrideFacts({ recurringDayCount: 9 }).build(MFT),
    'anomaly possible:routine',
  ],
  [
    'a typed timestamp in a recurring job’s directory is an anomaly',
    createFile({ times: toBothFields(TYPED) })
      .overrideFacts({ recurringDayCount: 9 })
      .build(MFT),
    'anomaly possible:routine',
  ],
  [
    'cloned timestamps in a recurring job’s directory are an anomaly',
    createBackdated().addDonor().overrideFacts({ recurringDayCount: 9 }).build(MFT),
    'anomaly possible:routine',
  ],
  [
    'a job on two days is not recurring',
    createBackdated().overrideFacts({ recurringDayCount: 2 }).build(MFT),
    'anomaly refuted:routine',
  ],
  [
    'a later stomp in a recurring job’s directory is confirmed',
    createExtracted(HOUR).overrideFacts({ recurringDayCount: 9 }).build(J),
    'confirmed refuted:routine',
  ],

  [
    'tar truncates $SI created to the second',
    createFile({ times: { created: backdateToWholeSecond(0) } }).build(J),
    'clean as:rounded',
  ],
  [
    'a small offset with a sub-second part is not rounding',
    createFile({ times: { created: backdateBy(SECOND) } }).build(J),
    'clean as:consistent',
  ],
  [
    'a whole second after the creation is not rounding',
    createFile({ times: { created: backdateToWholeSecond(-SECOND) } }).build(J),
    'clean as:consistent',
  ],

  [
    'a same-day move of a copy, followed by a call, is clean',
    createOldFile({ times: { created: backdateBy(3 * HOUR), modified: OLD } })
      .setTimes({})
      .build(J),
    'clean',
  ],
  [
    'a slowly installed file is clean if $J lacks its session',
    createFile({ duration: HOUR, times: toBothFields(ZIPPED) })
      .overrideFacts({ journal: null, creationBatch: INSTALLATION_BATCH })
      .build(BOTH),
    'clean as:arrived-in-company',
  ],
  [
    '$LogFile without USN records shows only a preceding data write',
    createOldFile().setTimes(toBothFields(ZIPPED)).overrideUpdate({ followsWrite: true }).build(LOG_WITHOUT_USN),
    'anomaly possible:content-rewritten',
  ],
  [
    'robocopy leaves no call time in a $LogFile without USN records',
    createFile().advance(SECOND).setTimes(toAllFields(OLD)).build(LOG_WITHOUT_USN),
    'anomaly created.possible:set-after-creation',
  ],
  [
    'a data write after the call does not explain it',
    createExtracted(HOUR).advance(SECOND).writeData().build(BOTH),
    'confirmed',
  ],
  [
    'a data write after the call does not hide the earlier CLOSE',
    createExtracted(MINUTE).advance(HOUR).writeData().build(BOTH),
    'provisional',
  ],
  [
    'a safe save with an attribute change before the rename is clean',
    createFile().advance(SECOND).setAttributes().rename({ replacedRecord: 7, tunneledTime: RANDOM }).build(MFT),
    'clean as:carried-over',
  ],
  [
    'a move that also sets attributes, followed by a call, is clean',
    createFile({ times: toBothFields(backdateBy(3 * HOUR)) })
      .overrideSession({ changesAttributes: true })
      .advance(HOUR)
      .setTimes({})
      .build(J),
    'clean as:set-at-creation',
  ],

  [
    'a USN record shows that the data write was in another session',
    createExtracted(HOUR).overrideUpdate({ followsWrite: true }).build(BOTH),
    'confirmed',
  ],

  [
    'a delayed call after overwriting a file with set timestamps is an anomaly',
    createBackdated()
      .advance(HOUR)
      .writeData()
      .advance(30 * SECOND)
      .setTimes(toBothFields(ZIPPED))
      .build(BOTH),
    'anomaly possible:content-rewritten',
  ],
  [
    'a safe save whose $SI modified is then backdated is an anomaly',
    createFile()
      .advance(SECOND)
      .setTimes({ created: RANDOM })
      .rename()
      .advance(HOUR)
      .setTimes({ modified: OLD })
      .build(MFT),
    'anomaly',
  ],
  [
    'a native call on an old file is not part of its creation',
    createOldFile().writeData().advance(HOUR).setTimes({ modified: TYPED, changed: TYPED }).build(LOG_WITHOUT_USN),
    '!clean refuted:set-after-creation',
  ],

  [
    'a file renamed with an old $SI modified is not a safe save',
    createExtracted(HOUR, { created: RANDOM, modified: OLD }).rename().advance(HOUR).writeData().build(MFT),
    'anomaly',
  ],

  [
    'a delayed call after a copy over the file that backdated $SI modified is an anomaly',
    createBackdated()
      .advance(HOUR)
      .writeData({ times: { modified: ZIPPED } })
      .advance(30 * SECOND)
      .setTimes(toBothFields(ZIPPED))
      .build(BOTH),
    'anomaly possible:content-rewritten',
  ],
  [
    'a cloned $SI created in a recurring job’s directory is an anomaly',
    createBackdated().addDonor('created').overrideFacts({ recurringDayCount: 9 }).build(MFT),
    'anomaly possible:routine',
  ],
];
