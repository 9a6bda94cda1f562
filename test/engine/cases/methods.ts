import { DAY, HOUR, SECOND } from '../../../src/core/filetime.ts';
import {
  BOTH,
  CREATED_AT,
  createFile,
  createOldFile,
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

const createStomped = (times) => createFile().advance(HOUR).setTimes(times);
const FRACTIONS = { created: RANDOM, modified: OLD };
const createSetMaceFile = (pause = SECOND) =>
  createStomped(toAllFields(TYPED)).advance(pause).rename().advance(pause).setTimes(toAllFields(TYPED));

export const METHOD_CASES = [
  [
    'a whole second is typed',
    createStomped({ created: TYPED, modified: OLD }).build(BOTH),
    'method:typed:created !method:uniform',
  ],
  [
    'a value with a sub-second part matches no method',
    createStomped(FRACTIONS).build(BOTH),
    '!method:typed !method:shifted !method:cloned !method:forged-changed tools:none',
  ],
  [
    'one value in several fields is uniform',
    createStomped({ ...toBothFields(RANDOM), accessed: RANDOM }).build(BOTH),
    'confirmed method:uniform:created+modified+accessed',
  ],
  [
    'the true time minus whole days is shifted',
    createStomped({ created: CREATED_AT - BigInt(90 * DAY) }).build(BOTH),
    'confirmed method:shifted:created',
  ],
  [
    'a whole second that replaces a whole second is not shifted',
    createOldFile({ times: toBothFields(ZIPPED) })
      .setTimes({ modified: ZIPPED - BigInt(DAY) })
      .build(BOTH),
    'method:typed !method:shifted',
  ],

  [
    'both timestamps of an unrelated file are cloned',
    createStomped(FRACTIONS).addDonor().build(BOTH),
    'method:cloned:both',
  ],
  [
    '$SI created of an unrelated file is cloned',
    createStomped({ created: RANDOM }).addDonor('created').build(BOTH),
    'confirmed method:cloned:created',
  ],
  [
    '$SI modified of an unrelated file is cloned',
    createStomped({ modified: OLD }).addDonor('modified').build(BOTH),
    'method:cloned:modified',
  ],
  [
    'a copy source for both timestamps excludes cloned',
    createStomped(FRACTIONS).addDonor().addCopySource('both', { sameName: false }).build(BOTH),
    '!method:cloned',
  ],
  [
    'a copy source for $SI modified excludes cloned',
    createStomped({ modified: OLD }).addDonor('modified').addCopySource('modified', { sameName: false }).build(BOTH),
    '!method:cloned',
  ],
  [
    'a copy source for $SI created excludes cloned',
    createStomped({ created: RANDOM }).addDonor('created').addCopySource('created', { sameName: false }).build(BOTH),
    '!method:cloned',
  ],
  [
    'a genuine $SI modified that another file shares is not cloned',
    createStomped({ created: RANDOM }).addDonor('modified').build(BOTH),
    'provisional !method:cloned',
  ],
  [
    'a genuine $SI created that another file shares is not cloned',
    createStomped({ modified: OLD }).addDonor('created').build(BOTH),
    'provisional !method:cloned',
  ],
  [
    '$SI created that may be tunneled is not cloned',
    createFile({ replacedRecord: 7 }).advance(HOUR).setTimes({ created: RANDOM }).addDonor('created').build(BOTH),
    '!method:cloned',
  ],
  [
    '$SI created of a renamed file is not cloned',
    createFile()
      .advance(SECOND)
      .writeData()
      .rename()
      .advance(HOUR)
      .setTimes({ created: RANDOM })
      .addDonor('created')
      .build(BOTH),
    '!method:cloned',
  ],

  [
    'all four fields set on an existing file match forged-changed',
    createStomped(toAllFields(RANDOM)).build(BOTH),
    'method:forged-changed changes:created+modified+changed',
  ],
  ['forged-changed matches from $J', createStomped(toAllFields(RANDOM)).build(J), 'method:forged-changed'],
  [
    'forged-changed matches after a move copies the value into $FN',
    createStomped(toAllFields(RANDOM)).advance(HOUR).rename().build(J),
    'method:forged-changed',
  ],
  [
    'an old $FN changed does not match forged-changed',
    createFile()
      .advance(9 * DAY)
      .setTimes(toBothFields(TYPED))
      .build(J),
    '!method:forged-changed',
  ],
  [
    '$SI changed before $SI created matches forged-changed',
    createFile({ times: { created: OLD, modified: RANDOM, changed: RANDOM } }).build(MFT),
    'method:forged-changed',
  ],
  [
    '$SI changed before $SI modified matches forged-changed',
    createFile({ times: { created: RANDOM, modified: OLD, changed: RANDOM } }).build(MFT),
    'method:forged-changed',
  ],
  [
    'one whole second in all fields matches forged-changed',
    createFile({ times: toAllFields(TYPED) }).build(MFT),
    'method:forged-changed',
  ],
  [
    'robocopy copies a genuine $SI changed',
    createFile({ times: { created: RANDOM, modified: OLD, changed: OLD } }).build(BOTH),
    'anomaly !method:forged-changed',
  ],
  [
    'robocopy copies equal timestamps from an unedited file',
    createFile({ times: toAllFields(RANDOM) }).build(MFT),
    '!method:forged-changed',
  ],
  [
    'robocopy copies a whole-second $SI changed from a coarse clock',
    createFile({ times: { created: RANDOM, modified: OLD, changed: ZIPPED } }).build(MFT),
    '!method:forged-changed',
  ],

  ['set, move and set matches stomp-move-stomp', createSetMaceFile().build(J), 'method:stomp-move-stomp tools:SetMACE'],
  ['set, move and set over hours does not match', createSetMaceFile(HOUR).build(J), '!method:stomp-move-stomp'],
  [
    'set and move does not match',
    createStomped(toBothFields(TYPED)).advance(SECOND).rename().build(J),
    '!method:stomp-move-stomp',
  ],
  [
    'set, move and set to another value does not match',
    createStomped(toBothFields(ZIPPED)).advance(SECOND).rename().advance(SECOND).setTimes(toBothFields(TYPED)).build(J),
    '!method:stomp-move-stomp',
  ],
  [
    'a moved copy with a later BASIC_INFO_CHANGE does not match',
    createFile({ times: toBothFields(TYPED) })
      .advance(SECOND)
      .rename()
      .advance(SECOND)
      .setTimes({})
      .build(J),
    '!method:stomp-move-stomp',
  ],

  [
    'one call for two typed fields names the GUI tools',
    createStomped(toBothFields(TYPED)).build(BOTH),
    'tools:NewFileTime+SKTimeStamp',
  ],
  [
    'a following attribute change in $J does not count as a second call',
    createStomped(toBothFields(TYPED)).advance(SECOND).setAttributes().build(J),
    'tools:NewFileTime+SKTimeStamp',
  ],
  [
    'one call for a donor’s timestamps names Cobalt Strike',
    createStomped(FRACTIONS).addDonor().build(BOTH),
    'tools:CobaltStrike',
  ],
  ['one call for one field names PowerShell', createStomped({ created: TYPED }).build(BOTH), 'tools:PowerShell'],
  [
    'one call per field in $J names PowerShell',
    createStomped({ created: TYPED })
      .advance(SECOND / 100)
      .setTimes({ modified: TYPED })
      .build(J),
    'tools:PowerShell',
  ],
  [
    'two calls an hour apart do not name PowerShell',
    createStomped({}).advance(HOUR).setTimes(toBothFields(TYPED)).build(J),
    'tools:NewFileTime+SKTimeStamp',
  ],
  ['$J cannot show that one call set only one field', createStomped({ created: TYPED }).build(J), 'tools:none'],
  [
    'four typed fields name Metasploit and nTimestomp',
    createStomped(toAllFields(TYPED)).build(BOTH),
    'tools:Metasploit+nTimestomp',
  ],
  [
    'four cloned fields name Metasploit and nTimestomp',
    createStomped(toAllFields(RANDOM)).addDonor().build(BOTH),
    'tools:Metasploit+nTimestomp',
  ],
  [
    'four fields with a sub-second part name nTimestomp',
    createStomped(toAllFields(RANDOM)).build(BOTH),
    'tools:nTimestomp',
  ],
  [
    'an anomaly names no tool',
    createFile({ times: toAllFields(TYPED) }).build(BOTH),
    'anomaly method:typed tools:none',
  ],
  [
    'a call without a USN session names no tool',
    createStomped(toBothFields(TYPED)).build(LOG_WITHOUT_USN),
    'provisional tools:none',
  ],
];
