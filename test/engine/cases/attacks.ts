import { HOUR, MINUTE, SECOND } from '../../../src/core/filetime.ts';
import {
  BOTH,
  backdateBy,
  CREATED_AT,
  createFile,
  createOldFile,
  DROPPED_BATCH,
  J,
  LOG,
  MFT,
  OLD,
  RANDOM,
  TYPED,
  toBothFields,
  ZIPPED,
} from '../history-builder.ts';

const ANY_FINDING = 'anomaly|provisional|confirmed';
const ABOVE_ANOMALY = 'provisional|confirmed';
const JOURNALS = { $J: J, $LogFile: LOG, 'both journals': BOTH };
const SOURCES = { ...JOURNALS, 'the $MFT': MFT };

/** For each style of value: the timestamps to set, and a function that adds the matching files. */
const STYLES = {
  typed: [toBothFields(TYPED), (builder) => builder],
  cloned: [{ created: RANDOM, modified: OLD }, (builder) => builder.addDonor()],
  random: [{ created: RANDOM, modified: OLD }, (builder) => builder],
};

/** Returns one case per value style and entry of `sources`. */
function createCaseMatrix(name, sources, createBuilder, expected) {
  return Object.entries(STYLES).flatMap(([style, [times, addMatches]]) =>
    Object.entries(sources).map(([sourceName, source]) => [
      `${name}, ${style}, from ${sourceName}`,
      addMatches(createBuilder(times)).build(source),
      typeof expected === 'string' ? expected : expected(style, source),
    ]),
  );
}

const getExpectedVerdict = (style, source) =>
  source === MFT ? 'anomaly' : style === 'random' ? 'provisional' : 'confirmed';
const createStomped = (times) =>
  createFile()
    .advance(10 * MINUTE)
    .setTimes(times);
const IN_BULK_UPDATE = { bulkUpdate: { relatedFileCount: 10, oldFileCount: 0, sameCreatedCount: 0 } };

export const ATTACK_CASES = [
  ...createCaseMatrix('stomped ten minutes after the drop', SOURCES, createStomped, getExpectedVerdict),
  ...createCaseMatrix(
    'stomped in the creating session',
    SOURCES,
    (times) => createFile({ times }),
    'anomaly as:arrived-alone',
  ),
  ...createCaseMatrix(
    'stomped a second after the drop',
    SOURCES,
    (times) => createFile().advance(SECOND).setTimes(times),
    'anomaly',
  ),
  ...createCaseMatrix(
    'stomped a minute after the drop',
    SOURCES,
    (times) => createFile().advance(MINUTE).setTimes(times),
    'anomaly|provisional',
  ),
  ...createCaseMatrix(
    'one of ten, stomped in one bulk update',
    SOURCES,
    (times) => createStomped(times).overrideSession(IN_BULK_UPDATE).overrideFacts({ creationBatch: DROPPED_BATCH }),
    ANY_FINDING,
  ),
  ...createCaseMatrix(
    'stomped and renamed',
    SOURCES,
    (times) => createStomped(times).advance(SECOND).rename(),
    ANY_FINDING,
  ),
  ...createCaseMatrix(
    'stomped and hidden',
    SOURCES,
    (times) => createStomped(times).advance(SECOND).setAttributes(),
    ANY_FINDING,
  ),
  ...createCaseMatrix(
    'stomped and written',
    SOURCES,
    (times) => createStomped(times).advance(HOUR).writeData(),
    ANY_FINDING,
  ),
  ...createCaseMatrix(
    'an old file edited and backdated',
    JOURNALS,
    (times) => createOldFile().writeData().advance(SECOND).setTimes(times),
    ANY_FINDING,
  ),
  ...createCaseMatrix(
    'an old file edited and backdated later',
    JOURNALS,
    (times) => createOldFile().writeData().advance(HOUR).setTimes(times),
    ABOVE_ANOMALY,
  ),
  ...createCaseMatrix(
    'stomped and moved over another',
    JOURNALS,
    (times) => createStomped(times).advance(SECOND).rename({ replacedRecord: 7 }),
    ANY_FINDING,
  ),
  ...Object.entries(JOURNALS).flatMap(([sourceName, source]) =>
    [
      [
        'modified time restored in the same session',
        createOldFile().patchData({ times: { modified: CREATED_AT } }),
        'anomaly as:redated',
      ],
      [
        'modified time restored at once',
        createOldFile().writeData().advance(SECOND).setTimes({ modified: CREATED_AT }),
        'anomaly as:redated',
      ],
      [
        'modified time restored later',
        createOldFile().writeData().advance(HOUR).setTimes({ modified: CREATED_AT }),
        'provisional as:rewritten',
      ],
      [
        'a patch, with old copies present',
        createOldFile()
          .patchData()
          .advance(SECOND)
          .setTimes({ modified: CREATED_AT })
          .addCopySource('both', { sameName: true }),
        'anomaly',
      ],
      [
        'dropped under a freed name with the old timestamps',
        createFile({ replacedRecord: 7, tunneledTime: RANDOM }).advance(SECOND).setTimes({ modified: OLD }),
        'anomaly',
      ],
      [
        'cloned from a file hours older',
        createFile({ times: toBothFields(backdateBy(3 * HOUR)) }).addDonor(),
        'anomaly',
      ],
      [
        'cloned later from a file hours older',
        createStomped(toBothFields(backdateBy(3 * HOUR))).addDonor(),
        'confirmed',
      ],
    ].map(([name, builder, expected]) => [`${name}, from ${sourceName}`, builder.build(source), expected]),
  ),
  [
    'cloned from a file hours older, from the $MFT',
    createFile({ times: toBothFields(backdateBy(3 * HOUR)) })
      .addDonor()
      .build(MFT),
    'anomaly',
  ],
  [
    'timestamps set at creation and again within a minute',
    createFile({ times: toBothFields(ZIPPED) })
      .advance(48 * SECOND)
      .setTimes(toBothFields(TYPED))
      .build(BOTH),
    'confirmed',
  ],
  ['only $SI modified is typed', createStomped({ modified: TYPED }).build(BOTH), 'provisional'],
  [
    'deleted, with its record reused',
    createStomped(toBothFields(TYPED))
      .overrideFacts({ fn: null, fnOffset: null })
      .overrideJournal({ matchesRecordUsn: false })
      .build(BOTH),
    'provisional',
  ],
];
