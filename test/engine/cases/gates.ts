import { DAY, HOUR } from '../../../src/core/filetime.ts';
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
const skewUsnTime = ({ embedded }) => ({ embedded: { ...embedded, time: embedded.time + BigInt(HOUR) } });
const PASSES_ALL = 'recorded:pass corroborated:pass unexplained:pass fingerprinted:pass';

export const GATE_CASES = [
  [
    '$LogFile records the committed call',
    createStomped().build(BOTH),
    `confirmed as:rewritten recorded:chain may-confirm:true ${PASSES_ALL}`,
  ],
  ['$J covers the file since its creation', createStomped().build(J), `confirmed recorded:whole-life ${PASSES_ALL}`],
  [
    'the demo key cannot confirm',
    createStomped().build(BOTH),
    `provisional as:rewritten may-confirm:false ${PASSES_ALL}`,
    { canConfirm: false },
  ],
  ['the demo key does not change an anomaly', createStomped().build(MFT), 'anomaly', { canConfirm: false }],
  ['the demo key does not change a clean verdict', createFile().build(BOTH), 'clean', { canConfirm: false }],

  [
    'recorded is untestable without a journal',
    createStomped().build(MFT),
    'recorded:untestable recorded:no-call unexplained:untestable unexplained:call-unseen',
  ],
  [
    'recorded fails if $J has no call',
    createOldFile({ times: toBothFields(TYPED) })
      .writeData()
      .build(J),
    'anomaly recorded:fail recorded:no-call',
  ],
  [
    'recorded fails if $LogFile has no call',
    createOldFile({ times: toBothFields(TYPED) })
      .writeData()
      .build(LOG_WITHOUT_USN),
    'anomaly recorded:fail recorded:no-call',
  ],
  [
    'recorded fails for a raw edit',
    createFile().editRawDisk(toBothFields(TYPED)).build(BOTH),
    'anomaly recorded:fail recorded:unrecorded',
  ],
  [
    'recorded is untestable for an unfinished transaction',
    createStomped().overrideUpdate({ finished: false }).build(BOTH),
    'provisional recorded:untestable recorded:unfinished',
  ],
  [
    'recorded is untestable with a gap in $LogFile',
    createStomped().overrideUpdate({ unbroken: false }).build(BOTH),
    'provisional recorded:broken-chain',
  ],
  [
    'recorded is untestable for a file older than $J',
    createOldFile().setTimes(toBothFields(TYPED)).build(J),
    'provisional recorded:older-than-journal',
  ],
  ['$LogFile need not record the creation', createOldFile().setTimes(toBothFields(TYPED)).build(BOTH), 'confirmed'],
  [
    'recorded is untestable if $J lacks the record’s USN',
    createStomped().overrideJournal({ matchesRecordUsn: false }).build(J),
    'provisional recorded:out-of-step',
  ],
  [
    '$J cannot prove a write of $SI modified',
    createStomped({ modified: TYPED }).build(J),
    'provisional recorded:not-by-elimination',
  ],
  [
    '$J cannot refute timestamps set at creation',
    createFile({ times: toBothFields(ZIPPED) })
      .advance(HOUR)
      .setTimes(toBothFields(TYPED))
      .build(J),
    'provisional unexplained:untestable possible:set-at-creation',
  ],

  ['corroborated is untestable with one source', createStomped().build(MFT), 'corroborated:untestable'],
  [
    'corroborated is untestable after a rename overwrites $FN',
    createStomped().advance(HOUR).rename().build(J),
    'provisional corroborated:untestable',
  ],
  [
    'USN records in $LogFile are not a second source',
    createStomped().advance(HOUR).rename().build(LOG),
    'provisional corroborated:untestable',
  ],
  [
    'corroborated fails if two sources disagree',
    createStomped()
      .overrideFacts({ fn: toAllFields(OLD) })
      .build(J),
    'provisional corroborated:fail',
  ],

  [
    'unexplained fails if a cause is shown',
    createFile({ times: { modified: OLD } }).build(BOTH),
    'unexplained:fail corroborated:explained fingerprinted:untestable',
  ],
  [
    'unexplained is untestable without a USN session',
    createStomped().build(LOG_WITHOUT_USN),
    'provisional unexplained:untestable unexplained:open-unseen !unexplained:gap-nearby',
  ],
  [
    'unexplained is untestable with a gap just before the call',
    createStomped().overrideSession({ isCoveredBefore: false }).build(J),
    'provisional unexplained:gap-nearby',
  ],
  [
    'unexplained is untestable with a gap just after the call',
    createStomped().overrideSession({ isCoveredAfter: false }).build(J),
    'provisional unexplained:gap-nearby',
  ],
  [
    '$LogFile and $FN compensate for a nearby gap',
    createStomped().overrideSession({ isCoveredAfter: false }).build(BOTH),
    'confirmed',
  ],
  [
    '$LogFile does not compensate for a gap in the file’s own USN records',
    createStomped().overrideSession({ isCoveredAfter: false }).overrideJournal({ isContinuous: false }).build(BOTH),
    'provisional unexplained:gap-nearby',
  ],
  [
    '$LogFile does not compensate for a nearby gap after a rename',
    createStomped().overrideSession({ isCoveredAfter: false }).advance(HOUR).rename().build(BOTH),
    'provisional unexplained:gap-nearby',
  ],
  [
    'a rename that the journal records does not block confirmation',
    createStomped().advance(HOUR).rename().build(BOTH),
    'confirmed',
  ],
  [
    'a rename that the journal may lack blocks confirmation',
    createStomped().advance(HOUR).rename().overrideJournal({ matchesRecordUsn: false }).build(BOTH),
    'provisional unexplained:rename-unseen',
  ],
  [
    'a stale journal does not block confirmation without a rename',
    createStomped().overrideJournal({ matchesRecordUsn: false }).build(BOTH),
    'confirmed',
  ],
  [
    '$J and $LogFile disagree on the time of the call',
    createStomped()
      .overrideSession({ basicInfoChangeAt: CREATED_AT + BigInt(2 * HOUR) })
      .build(BOTH),
    'provisional unexplained:two-clocks',
  ],
  [
    '$LogFile has two different times for the call',
    createStomped()
      .overrideUpdate(skewUsnTime)
      .overrideSession({ basicInfoChangeAt: CREATED_AT + BigInt(2 * HOUR) })
      .build(BOTH),
    'provisional unexplained:two-clocks',
  ],
  ['a backdated $SI changed is not the time of the call', createStomped(toAllFields(TYPED)).build(BOTH), 'confirmed'],
  [
    'a future $SI changed equal to $SI created is not the time of the call',
    createStomped(toAllFields(backdateBy(-900 * DAY))).build(BOTH),
    'confirmed',
  ],
  [
    'a future whole second in $SI changed is not the time of the call',
    createStomped({ ...toBothFields(TYPED), changed: backdateToWholeSecond(-900 * DAY) }).build(BOTH),
    'confirmed',
  ],
  [
    '$SI changed earlier than its previous value is not the time of the call',
    createStomped({ ...toBothFields(TYPED), changed: OLD }).build(BOTH),
    'confirmed',
  ],

  [
    'fingerprinted fails if no method matches',
    createStomped({ created: RANDOM, modified: OLD }).build(BOTH),
    'provisional fingerprinted:fail fingerprinted:no-method may-confirm:false',
  ],
];
