import { DAY, HOUR, SECOND } from '../../../src/core/filetime.ts';
import {
  BOTH,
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

const createWithLnk = () => createFile().advance(HOUR).createLnk().advance(HOUR);
const createStomped = (delay = HOUR) => createFile().advance(delay).setTimes(toBothFields(TYPED));
const POWERSHELL = 'C:\\Windows\\System32\\WindowsPowerShell\\v1.0\\powershell.exe';
const EXECUTION = { source: 'Prefetch', event: 'ran', relation: 'not-after', basis: 'clock' };
const CREATION_EVENT = { source: 'Sysmon', event: 'created', tie: 'path' };
const INSTALLER = 'C:\\Windows\\servicing\\TrustedInstaller.exe';
const createStompedByShell = (delay = HOUR, creation = {}, process = POWERSHELL) =>
  createFile()
    .addObservation({ ...CREATION_EVENT, process: POWERSHELL, isLogComplete: true, ...creation })
    .advance(delay)
    .setTimes(toBothFields(TYPED))
    .logSysmonEvent(process);
const createStep = (fromAge, toAge) => ({ from: CREATED_AT + BigInt(fromAge), to: CREATED_AT + BigInt(toAge) });
const EARLIER = CREATED_AT - BigInt(9 * DAY);

export const ARTIFACT_CASES = [
  [
    'an LNK file records another creation time',
    createWithLnk().setTimes({ created: RANDOM }).build(MFT),
    `provisional as:changed-since-witness recorded:witnessed recorded:no-moment unexplained:call-unseen created.original:${CREATED_AT}`,
  ],
  ['an LNK file with equal timestamps is consistent', createWithLnk().build(MFT), 'clean as:consistent'],
  ['$SI modified advances in normal use', createWithLnk().writeData().build(MFT), 'clean as:consistent'],
  [
    '$SI modified earlier than an LNK file’s is an anomaly',
    createWithLnk().setTimes({ modified: OLD }).build(MFT),
    `anomaly as:changed-since-witness possible:content-rewritten modified.original:${CREATED_AT}`,
  ],
  [
    'a VSS snapshot records another creation time',
    createFile().advance(HOUR).takeSnapshot().advance(HOUR).setTimes({ created: RANDOM }).build(MFT),
    'provisional as:changed-since-snapshot',
  ],
  [
    'a VSS snapshot can capture a file before its timestamps are set',
    createFile().advance(SECOND).takeSnapshot().setTimes({ created: RANDOM }).build(MFT),
    'anomaly as:changed-since-snapshot',
  ],
  [
    'an LNK file implies a completely written file',
    createFile().advance(SECOND).createLnk().advance(HOUR).setTimes({ created: RANDOM }).build(MFT),
    'provisional',
  ],
  [
    'a VSS snapshot survives a raw edit of $FN',
    createFile().advance(HOUR).takeSnapshot().editRawDisk(toBothFields(RANDOM), { includesFn: true }).build(MFT),
    `provisional as:changed-since-snapshot created.original:${CREATED_AT}`,
  ],
  [
    'a VSS snapshot takes precedence over $FN with a third value',
    createFile()
      .advance(HOUR)
      .takeSnapshot()
      .editRawDisk({ created: OLD }, { includesFn: true })
      .editRawDisk({ created: RANDOM })
      .build(MFT),
    `created.original:${CREATED_AT}`,
  ],
  [
    'a VSS snapshot takes precedence over a raw edit that $LogFile shows',
    createFile().advance(HOUR).takeSnapshot().editRawDisk({ created: RANDOM }).build(BOTH),
    'as:changed-since-snapshot',
  ],
  [
    'a call after the observation is the write',
    createOldFile().createLnk().advance(HOUR).setTimes({ created: RANDOM }).build(J),
    `provisional as:rewritten created:${CREATED_AT}>${RANDOM}`,
  ],
  [
    'a call before the observation is not the write',
    createOldFile().setTimes({}).advance(HOUR).createLnk().editRawDisk({ created: RANDOM }).build(J),
    'as:changed-since-witness',
  ],
  [
    'an observation reveals a call that $FN conceals',
    createOldFile()
      .createLnk()
      .advance(HOUR)
      .setTimes({ created: RANDOM })
      .rename()
      .overrideFacts({ inferredCreation: { time: RANDOM, source: 'fn-created', predatesRecord: false } })
      .build(J),
    'provisional recorded:call',
  ],
  [
    'a path match cannot show that $SI created changed',
    createFile().advance(HOUR).addObservation({ tie: 'path', value: OLD }).build(MFT),
    'clean',
  ],
  [
    'a path match can show that $SI modified decreased',
    createFile().advance(HOUR).createLnk({ tie: 'path' }).setTimes({ modified: OLD }).build(MFT),
    'anomaly as:changed-since-witness',
  ],
  [
    'a path match from before the file’s creation is ignored',
    createFile({ times: { modified: OLD } })
      .addObservation({ tie: 'path', field: 'modified', value: EARLIER, at: EARLIER })
      .build(MFT),
    'clean',
  ],
  [
    'a file reference match counts regardless of its time',
    createFile().addObservation({ value: EARLIER, at: EARLIER }).build(MFT),
    'provisional',
  ],
  [
    'an execution long before $SI created is an anomaly',
    createFile()
      .addObservation({ ...EXECUTION, value: EARLIER, at: EARLIER })
      .build(MFT),
    'anomaly as:changed-since-witness',
  ],
  [
    'an execution after $SI created is clean',
    createFile()
      .advance(9 * DAY)
      .addObservation(EXECUTION)
      .build(MFT),
    'clean',
  ],
  [
    'a PE link time contradicts nothing',
    createFile({ times: { modified: OLD } })
      .addObservation({ relation: 'not-before', value: EARLIER })
      .addObservation({ field: 'modified', relation: 'not-before', value: EARLIER })
      .build(MFT),
    'clean',
  ],

  [
    'Sysmon records the call, and $FN the original',
    createStompedByShell().build(MFT),
    'confirmed recorded:logged created.sources:$FILE_NAME+Sysmon tools:none',
  ],
  [
    'Sysmon alone cannot exclude an overwrite',
    createStomped().logSysmonEvent(POWERSHELL).build(MFT),
    'provisional unexplained:writes-unseen',
  ],
  [
    'a non-shell process may have set timestamps across an unlogged clock change',
    createStompedByShell(HOUR, { process: INSTALLER }, INSTALLER).build(MFT),
    'provisional unexplained:writes-unseen',
  ],
  [
    'a file created by another process is not confirmed',
    createStompedByShell(HOUR, { process: INSTALLER }).build(MFT),
    'provisional unexplained:writes-unseen',
  ],
  [
    'a damaged event log does not confirm',
    createStompedByShell(HOUR, { isLogComplete: undefined }).build(MFT),
    'provisional unexplained:writes-unseen',
  ],
  [
    'a creation event in another event log does not confirm',
    createStompedByShell(HOUR, { file: '\\archive' }).build(MFT),
    'provisional unexplained:writes-unseen',
  ],
  [
    'a logged clock change between the data write and the call blocks confirmation',
    createStomped()
      .overrideFacts({ clockSteps: [createStep(SECOND, HOUR - SECOND)] })
      .build(BOTH),
    '!confirmed possible:set-after-creation',
  ],
  [
    'a clock change long after the data write is ignored',
    createStomped()
      .overrideFacts({ clockSteps: [createStep(HOUR / 2, HOUR - SECOND)] })
      .build(BOTH),
    'confirmed',
  ],
  [
    'a clock change long before the call is ignored',
    createStomped()
      .overrideFacts({ clockSteps: [createStep(SECOND, HOUR / 2)] })
      .build(BOTH),
    'confirmed',
  ],
  ['Sysmon and $J record the same call', createStomped().logSysmonEvent().build(J), 'confirmed tools:none'],
  ['Sysmon and $LogFile record the same call', createStomped().logSysmonEvent().build(BOTH), 'confirmed'],
  [
    'a Sysmon call that did not produce the stored value is ignored',
    createStomped().logSysmonEvent().advance(HOUR).setTimes({ created: RANDOM }).build(MFT),
    'anomaly',
  ],
  [
    'a Sysmon call that changed nothing is ignored',
    createFile({ times: toBothFields(TYPED) })
      .advance(HOUR)
      .setTimes(toBothFields(TYPED))
      .logSysmonEvent()
      .build(MFT),
    'anomaly recorded:no-call',
  ],
  [
    'Explorer sets an extracted file’s timestamps after ten seconds',
    createStomped(10 * SECOND)
      .logSysmonEvent('C:\\Windows\\explorer.exe')
      .build(MFT),
    'anomaly possible:set-after-creation',
  ],
  [
    'a large download gets its timestamps when it ends',
    createStomped().logSysmonEvent().overrideFile({ size: 1e9 }).build(MFT),
    '!confirmed possible:set-after-creation',
  ],
  [
    '$J shows that a large file was closed long before',
    createStomped().logSysmonEvent().overrideFile({ size: 1e9 }).build(J),
    'confirmed',
  ],
  [
    'Sysmon records an overwrite just before the call',
    createFile()
      .advance(HOUR)
      .addObservation({ ...CREATION_EVENT, value: CREATED_AT })
      .advance(SECOND)
      .setTimes(toBothFields(TYPED))
      .logSysmonEvent()
      .build(MFT),
    'anomaly possible:content-rewritten',
  ],
  [
    '$SI modified shows a data write just before the call',
    createFile().advance(HOUR).writeData().advance(SECOND).setTimes({ created: TYPED }).logSysmonEvent().build(MFT),
    'anomaly possible:content-rewritten',
  ],
  [
    'the process name of a sync tool caps the verdict',
    createStomped().logSysmonEvent('C:\\Tools\\rclone.exe').build(MFT),
    'provisional possible:time-sync',
  ],
  [
    'Explorer caps the verdict, because its extraction can wait on a prompt',
    createStomped().logSysmonEvent('C:\\Windows\\explorer.exe').build(MFT),
    'provisional possible:time-sync',
  ],
  [
    'a process name does not cap the verdict if $J records the session',
    createStomped().logSysmonEvent('C:\\Tools\\rclone.exe').build(J),
    'confirmed created.refuted:time-sync',
  ],
  [
    'an updater may set timestamps on an old file',
    createStomped(90 * DAY)
      .logSysmonEvent('C:\\Windows\\System32\\svchost.exe')
      .build(MFT),
    'provisional possible:updated',
  ],
  ['a shell is not an updater', createStompedByShell(90 * DAY).build(MFT), 'confirmed refuted:updated'],
  [
    'after a rename, an equal value links the call to the file',
    createStomped().logSysmonEvent().advance(HOUR).rename().build(MFT),
    `provisional unexplained:rename-unseen created.original:${CREATED_AT - (CREATED_AT % 10_000n)}`,
  ],
  [
    'after a rename, a different value does not link the call to the file',
    createFile()
      .advance(HOUR)
      .setTimes(toBothFields(ZIPPED))
      .logSysmonEvent()
      .advance(HOUR)
      .setTimes(toBothFields(TYPED))
      .rename()
      .build(MFT),
    'anomaly acts:created+modified',
  ],
  [
    'after a rename, a path match does not link an observation to the file',
    createStomped().advance(HOUR).rename().advance(HOUR).addObservation({ tie: 'path', field: 'modified' }).build(MFT),
    'anomaly as:arrived-alone !possible:content-rewritten',
  ],

  [
    '$J records the rename but not the call',
    createStomped().logSysmonEvent().wrapJournals().advance(HOUR).rename().build(J),
    '!confirmed unexplained:rename-unseen',
  ],
  [
    'two Sysmon calls are both reported',
    createFile()
      .advance(HOUR)
      .setTimes({ created: ZIPPED })
      .logSysmonEvent()
      .advance(HOUR)
      .setTimes({ created: TYPED })
      .logSysmonEvent()
      .build(MFT),
    'acts:created+created',
  ],
];
