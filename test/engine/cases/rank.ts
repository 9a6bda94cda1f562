import { DAY, HOUR, SECOND } from '../../../src/core/filetime.ts';
import {
  BOTH,
  backdateBy,
  CREATED_AT,
  createFile,
  createOldFile,
  DROPPED_BATCH,
  J,
  MFT,
  OLD,
  RANDOM,
  TYPED,
  toAllFields,
  toBothFields,
  ZIPPED,
} from '../history-builder.ts';

const FRACTIONS = { created: RANDOM, modified: OLD };
const createBackdated = (times = FRACTIONS) => createFile({ times });
const createStomped = (times = FRACTIONS) => createFile().advance(HOUR).setTimes(times);
const buildInGroup = (similarGroupCount, similarLocalGroupCount) =>
  createBackdated()
    .overrideFacts({ group: { id: 'episode-99', fileCount: 1, similarGroupCount, similarLocalGroupCount } })
    .build(MFT);
const buildWithLinkTime = (value) =>
  createBackdated().addObservation({ relation: 'not-before', value, at: null, basis: 'content' }).build(MFT);
const PREDATES_RECORD = { inferredCreation: { time: CREATED_AT, source: 'fn-created', predatesRecord: true } };

/** For each signal: a history that matches, followed by near misses. */
const HISTORIES_BY_SIGNAL = {
  'journals-deny': [createFile().editRawDisk(FRACTIONS).build(J), createStomped().build(J)],
  'write-denied': [
    createOldFile().writeData().advance(SECOND).setTimes({ modified: CREATED_AT }).build(J),
    createStomped().build(J),
    createOldFile().setTimes({ modified: TYPED }).build(BOTH),
    createBackdated({ modified: OLD }).addDonor('modified').build(J),
  ],
  borrowed: [createBackdated().addDonor().build(MFT), createBackdated().addDonor('modified').build(MFT)],
  shifted: [createBackdated({ created: CREATED_AT - BigInt(90 * DAY) }).build(J), createBackdated().build(J)],
  'own-call': [createStomped().build(J), createBackdated().build(J), createBackdated().build(MFT)],
  'impossible-times': [createBackdated(toAllFields(TYPED)).build(MFT), createBackdated(toBothFields(TYPED)).build(MFT)],
  'linked-later': [
    buildWithLinkTime(ZIPPED),
    buildWithLinkTime(RANDOM),
    createBackdated().addObservation({ relation: 'not-after' }).build(MFT),
  ],
  runnable: [
    createBackdated().overrideFile({ path: '\\a.DLL' }).build(MFT),
    createBackdated().overrideFile({ path: '\\a.dll.txt' }).build(MFT),
  ],
  'never-renamed': [
    createBackdated().build(MFT),
    createBackdated().advance(SECOND).rename().build(MFT),
    createStomped().build(J),
  ],
  'own-date': [
    createBackdated().build(MFT),
    createBackdated().addTimestampMatch('created').build(MFT),
    createStomped({ modified: OLD }).build(J),
  ],
  'old-folder': [
    createBackdated().overrideFacts({ creationBatch: DROPPED_BATCH }).build(MFT),
    createBackdated()
      .overrideFacts({ creationBatch: { ...DROPPED_BATCH, createdDirectory: true } })
      .build(MFT),
  ],
  'accessed-too': [createBackdated({ ...FRACTIONS, accessed: OLD }).build(MFT), createBackdated().build(MFT)],
  'odd-second': [createBackdated(toBothFields(TYPED)).build(MFT), createBackdated(toBothFields(ZIPPED)).build(MFT)],
  'out-of-step': [
    createBackdated().overrideFacts(PREDATES_RECORD).build(MFT),
    createBackdated().build(MFT),
    createStomped({ modified: OLD }).overrideFacts(PREDATES_RECORD).build(J),
  ],
  'package-date': [
    createBackdated(toBothFields(ZIPPED)).build(MFT),
    createBackdated(toBothFields(RANDOM)).build(MFT),
    createBackdated({ created: TYPED, modified: ZIPPED }).build(MFT),
    createBackdated({ ...toBothFields(ZIPPED), accessed: ZIPPED }).build(MFT),
  ],
  'small-package': [
    createBackdated()
      .overrideFacts({ creationBatch: { ...DROPPED_BATCH, createdDirectory: true } })
      .build(MFT),
    createBackdated().overrideFacts({ creationBatch: DROPPED_BATCH }).build(MFT),
    createBackdated()
      .overrideFacts({ creationBatch: { ...DROPPED_BATCH, createdDirectory: true, fileCount: 1 } })
      .build(MFT),
  ],
  'has-a-copy': [
    createBackdated().addCopySource('modified', { sameName: false }).build(MFT),
    createBackdated().build(MFT),
  ],
  'update-dates': [
    createBackdated({ created: RANDOM, modified: ZIPPED }).build(MFT),
    createBackdated().build(MFT),
    createBackdated(toBothFields(ZIPPED)).build(MFT),
  ],
  mirrored: [
    createBackdated({ ...FRACTIONS, changed: OLD }).build(MFT),
    createBackdated().build(MFT),
    createBackdated(toAllFields(TYPED)).build(MFT),
    createBackdated({ ...FRACTIONS, changed: OLD })
      .addDonor()
      .build(MFT),
  ],
  'same-day': [
    createStomped(toBothFields(backdateBy(3 * HOUR))).build(J),
    createStomped().build(J),
    createStomped(toBothFields(backdateBy(3 * HOUR)))
      .addDonor()
      .build(J),
  ],
};

export const RANK_CASES = [
  ...Object.entries(HISTORIES_BY_SIGNAL).flatMap(([signal, [matching, ...nearMisses]]) => [
    [`${signal} matches`, matching, `sign:${signal}`],
    ...nearMisses.map((history, index) => [
      `${signal} does not match (${index + 1})`,
      history,
      `!clean !sign:${signal}`,
    ]),
  ]),
  // The file of `buildInGroup` has 20 points from its signals.
  ['a unique group loses no points', buildInGroup(0, 0), 'sign:rarity score:20 group:episode-99'],
  ['each doubling of similar groups costs 3 points', buildInGroup(7, 0), 'score:11'],
  ['each doubling of similar local groups costs 4 more points', buildInGroup(7, 3), 'score:3'],
  ['each gate that a provisional finding passes adds 200 points', createStomped().build(J), 'provisional score:630'],

  [
    'a clean file has no group',
    createFile()
      .overrideFacts({ group: { id: 'episode-99', fileCount: 1, similarGroupCount: 0, similarLocalGroupCount: 0 } })
      .build(J),
    'clean group:null',
  ],
];
