import { DAY, HOUR, MINUTE, SECOND } from '../../../src/core/filetime.ts';
import { UsnReason } from '../../../src/ntfs/usn/usn-record.ts';
import {
  BOTH,
  backdateBy,
  backdateToWholeSecond,
  CREATED_AT,
  createFile,
  J,
  LOG_WITHOUT_USN,
  OLD,
  RANDOM,
  TYPED,
  toBothFields,
  ZIPPED,
} from '../history-builder.ts';

const createReplaced = (replacedRecord = 7) =>
  createFile().advance(SECOND).rename({ replacedRecord, tunneledTime: RANDOM });
const createTemporaryFile = (times = { created: RANDOM }) =>
  createFile().advance(SECOND).setTimes(times).advance(SECOND);
const createSetAfterHour = (times) => createFile().advance(HOUR).setTimes(times).advance(SECOND);

export const REPLACEMENT_CASES = [
  ...Object.entries({ $J: J, 'both journals': BOTH, '$LogFile without USN records': LOG_WITHOUT_USN }).flatMap(
    ([sourceName, source]) => [
      [
        `tunneling at creation, from ${sourceName}`,
        createFile({ replacedRecord: 7, tunneledTime: RANDOM }).build(source),
        'clean',
      ],
      [
        `tunneling at a rename, from ${sourceName}`,
        createReplaced().build(source),
        'clean as:tunnelled shown:tunnelled',
      ],
      [
        `a safe save by Word, from ${sourceName}`,
        createTemporaryFile().rename({ replacedRecord: 7 }).build(source),
        'clean as:safe-save shown:safe-save',
      ],
    ],
  ),
  [
    '$LogFile shows a record initialized with a tunneled time',
    createFile({ replacedRecord: 7, tunneledTime: RANDOM }).build(BOTH),
    'clean as:tunnelled',
  ],
  [
    '$J shows a creation under a freed name',
    createFile({ replacedRecord: 7, tunneledTime: RANDOM }).build(J),
    'clean as:tunnelled',
  ],
  [
    'a copy to a freed name is tunneled',
    createFile({ replacedRecord: 7, tunneledTime: RANDOM, times: { modified: backdateBy(HOUR) } }).build(J),
    'clean as:tunnelled',
  ],
  [
    'a tunneled file that is renamed later is clean',
    createFile({ replacedRecord: 7, tunneledTime: RANDOM }).advance(HOUR).rename().build(J),
    'clean as:tunnelled',
  ],
  [
    'an attribute change before tunneling is clean',
    createFile().advance(HOUR).setAttributes().rename({ replacedRecord: 7, tunneledTime: RANDOM }).build(J),
    'clean as:tunnelled',
  ],
  [
    'a rename at the start of the journal counts as tunneling',
    createReplaced('unknown').build(J),
    'clean as:tunnelled',
  ],
  [
    'a rename at the start of the journal with a later call is a finding',
    createReplaced('unknown').advance(HOUR).setTimes({ created: OLD }).build(J),
    '!clean !confirmed possible:tunnelled',
  ],
  [
    'a creation with a call at the start of the journal is an anomaly',
    createFile({ replacedRecord: 'unknown', times: { created: RANDOM } }).build(J),
    'anomaly',
  ],
  [
    'a later call that kept the tunneled time is clean',
    createReplaced().advance(HOUR).setTimes({}).build(J),
    'clean as:tunnelled',
  ],
  [
    'a later call with a typed time is provisional',
    createReplaced().advance(HOUR).setTimes({ created: TYPED }).build(J),
    'provisional possible:tunnelled recorded:earlier-call',
  ],
  [
    'a later call with cloned timestamps is a finding',
    createReplaced()
      .advance(HOUR)
      .setTimes(toBothFields(backdateBy(2 * HOUR)))
      .addDonor()
      .build(J),
    '!clean possible:tunnelled',
  ],
  [
    'a later call with an old $SI modified is a finding',
    createReplaced().advance(HOUR).setTimes({ created: OLD, modified: OLD }).build(J),
    '!clean possible:tunnelled',
  ],
  [
    'a tunneled whole second with no later call is clean',
    createFile().advance(SECOND).rename({ replacedRecord: 7, tunneledTime: ZIPPED }).build(J),
    'clean as:tunnelled',
  ],
  [
    'a later call in $LogFile refutes tunneling',
    createReplaced().advance(HOUR).setTimes({ created: TYPED }).build(BOTH),
    'confirmed refuted:tunnelled',
  ],
  [
    'a logged call just after a rename is not tunneling',
    createFile()
      .advance(HOUR)
      .rename()
      .advance(HOUR)
      .setTimes({ created: TYPED })
      .overrideUpdate({ renames: true })
      .build(BOTH),
    'confirmed refuted:tunnelled',
  ],
  [
    'tunneling does not change $SI modified',
    createFile().advance(HOUR).setTimes(toBothFields(TYPED)).overrideUpdate({ renames: true }).build(LOG_WITHOUT_USN),
    'provisional refuted:tunnelled',
  ],
  [
    'a call in the renaming session is not tunneling',
    createFile()
      .advance(HOUR)
      .setTimes(toBothFields(TYPED))
      .overrideSession({ nameReuse: { time: CREATED_AT + BigInt(HOUR), by: 'rename', from: 7 } })
      .build(J),
    '!clean refuted:tunnelled',
  ],
  [
    'a freed name does not explain $SI modified',
    createFile({ replacedRecord: 7, tunneledTime: RANDOM, times: { modified: OLD } }).build(J),
    'anomaly changes:modified',
  ],

  [
    'a call just after the rename is a safe save',
    createFile()
      .advance(SECOND)
      .rename({ replacedRecord: 7 })
      .advance(SECOND)
      .setTimes({ created: RANDOM })
      .build(BOTH),
    'clean as:safe-save',
  ],
  [
    'a call three minutes after the rename is not a safe save',
    createFile()
      .advance(HOUR)
      .rename({ replacedRecord: 7 })
      .advance(180 * SECOND)
      .setTimes({ created: TYPED })
      .build(BOTH),
    'confirmed refuted:safe-save',
  ],
  [
    'a call an hour before the rename is not a safe save',
    createSetAfterHour({ created: TYPED }).advance(HOUR).rename({ replacedRecord: 7 }).build(BOTH),
    'confirmed refuted:safe-save',
  ],
  [
    'a creation under a freed name is not a safe save',
    createFile({ replacedRecord: 7 }).advance(SECOND).setTimes({ created: TYPED }).build(BOTH),
    'anomaly refuted:safe-save',
  ],
  [
    'a safe save does not set $SI modified',
    createTemporaryFile({ created: RANDOM, modified: backdateBy(HOUR) })
      .rename({ replacedRecord: 7 })
      .build(BOTH),
    'anomaly possible:safe-save',
  ],
  [
    'a safe save does not leave an old $SI modified',
    createFile({ times: { modified: OLD } })
      .advance(HOUR)
      .setTimes({ created: RANDOM })
      .rename({ replacedRecord: 7 })
      .build(BOTH),
    'anomaly possible:safe-save',
  ],
  [
    'a rename over an unknown file may be a safe save',
    createSetAfterHour({ created: RANDOM }).rename({ replacedRecord: 'unknown' }).build(BOTH),
    'anomaly possible:safe-save',
  ],
  [
    'a rename over an unknown file with an old $SI modified is not a safe save',
    createSetAfterHour(toBothFields(TYPED)).rename({ replacedRecord: 'unknown' }).build(BOTH),
    'refuted:safe-save',
  ],
  [
    'a rename to an unused name is not a safe save',
    createSetAfterHour({ created: TYPED }).rename().build(BOTH),
    'confirmed refuted:safe-save',
  ],
  [
    'without USN records, a file that was not renamed is not a safe save',
    createSetAfterHour({ created: TYPED }).build(LOG_WITHOUT_USN),
    'provisional refuted:safe-save',
  ],
  [
    'without USN records, a much later rename is not a safe save',
    createSetAfterHour({ created: TYPED }).advance(HOUR).rename().build(LOG_WITHOUT_USN),
    'provisional refuted:safe-save',
  ],
  [
    'without USN records, an old $SI modified refutes a safe save',
    createSetAfterHour(toBothFields(TYPED)).rename().build(LOG_WITHOUT_USN),
    'provisional refuted:safe-save',
  ],
  [
    'a safe save with later attribute changes is clean',
    createFile()
      .advance(SECOND)
      .rename()
      .advance(HOUR)
      .setTimes({ created: RANDOM })
      .advance(SECOND)
      .setAttributes()
      .rename()
      .advance(HOUR)
      .setAttributes()
      .build(LOG_WITHOUT_USN),
    'clean as:safe-save',
  ],
  [
    'a safe save does not explain $SI modified',
    createFile()
      .advance(HOUR)
      .setTimes({ modified: backdateToWholeSecond(5 * HOUR) })
      .rename({ replacedRecord: 7 })
      .build(BOTH),
    '!clean refuted:safe-save',
  ],

  [
    'an attribute change after the call is not a rename',
    createSetAfterHour({ created: TYPED }).setAttributes().advance(HOUR).rename().build(LOG_WITHOUT_USN),
    'provisional refuted:safe-save',
  ],
  [
    'a safe save that is written again a week later is clean',
    createTemporaryFile()
      .rename({ replacedRecord: 7 })
      .advance(7 * DAY)
      .writeData()
      .build(LOG_WITHOUT_USN),
    'clean as:safe-save',
  ],
  [
    'a later rename is not a call',
    createFile()
      .advance(SECOND)
      .rename({ replacedRecord: 7, tunneledTime: ZIPPED })
      .advance(HOUR)
      .rename({ replacedRecord: 'unknown' })
      .build(J),
    'clean as:tunnelled',
  ],
  [
    'an earlier call cannot overwrite a tunneled time',
    createFile()
      .advance(HOUR)
      .setTimes({})
      .advance(HOUR)
      .rename({ replacedRecord: 7, tunneledTime: RANDOM })
      .advance(HOUR)
      .rename()
      .build(J),
    'clean as:tunnelled',
  ],
  [
    'an earlier call with a typed time is an anomaly',
    createFile().advance(HOUR).setTimes({ created: TYPED }).advance(SECOND).rename({ replacedRecord: 7 }).build(J),
    'anomaly possible:tunnelled',
  ],
  [
    'tunneling with an attribute change and a later call is clean',
    createReplaced().overrideSession({ changesAttributes: true }).advance(HOUR).setTimes({}).build(J),
    'clean as:tunnelled',
  ],
  [
    'a hard link under a freed name is tunneled',
    createFile()
      .advance(HOUR)
      .addSession(UsnReason.HardLinkChange)
      .overrideSession({ nameReuse: { time: CREATED_AT + BigInt(HOUR), by: 'rename', from: 7 } })
      .setTimesAgain({ created: RANDOM })
      .build(J),
    'clean as:tunnelled',
  ],

  [
    'a delayed call after the rename may be a safe save',
    createFile()
      .advance(HOUR)
      .rename({ replacedRecord: 7 })
      .advance(5 * SECOND)
      .setTimes({ created: ZIPPED })
      .addTimestampMatch('created')
      .build(BOTH),
    'anomaly possible:safe-save',
  ],
  [
    'a delayed call that backdates $SI modified is confirmed',
    createFile().advance(HOUR).rename({ replacedRecord: 7 }).advance(MINUTE).setTimes(toBothFields(TYPED)).build(BOTH),
    'confirmed',
  ],
  [
    'a typed $SI created and a move over another file are an anomaly',
    createSetAfterHour({ created: TYPED }).rename({ replacedRecord: 7 }).build(BOTH),
    'anomaly possible:safe-save',
  ],
  [
    'a value that $FN lacks was not tunneled at creation',
    createFile({ replacedRecord: 7, times: { created: TYPED } }).build(J),
    'anomaly refuted:tunnelled',
  ],

  [
    'a call in a creating session at the start of the journal is an anomaly',
    createFile({ replacedRecord: 'unknown', tunneledTime: RANDOM, times: {} }).build(J),
    'anomaly possible:tunnelled',
  ],

  [
    'a tunneled time copied to $SI modified is an anomaly',
    createFile({ replacedRecord: 7, tunneledTime: RANDOM, times: { modified: RANDOM } }).build(J),
    'anomaly changes:modified',
  ],
];
