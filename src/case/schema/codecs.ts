// The wire format of a verdict leaf's `file`, `facts` and `judgement`, and of the lists in a scan's other leaves.

import type { ArtifactFile, MatchedObservation } from '../../artifacts/observation.ts';
import type { ErrorCode } from '../../core/error-codes.ts';
import { type FileTime, formatTime, type Times } from '../../core/filetime.ts';
import type {
  BulkUpdate,
  ClockRollback,
  CreationBatch,
  Donor,
  Facts,
  FileFacts,
  Group,
  InferredCreationTime,
  JournalFacts,
  TimestampMatches,
  UsnSession,
} from '../../engine/rules/facts.ts';
import type {
  Change,
  EpisodeSummary,
  Gate,
  GateResult,
  Judgement,
  Method,
  ReportedWrite,
  Step,
  Verdict,
} from '../../engine/rules/judgement.ts';
import type { VolumeReadError } from '../../evidence/evidence.ts';
import type { Replay, TimeUpdate } from '../../ntfs/logfile/replay.ts';
import type { ArtifactDigest, Diagnostic } from '../../ntfs/volume/volume.ts';
import {
  booleanCodec,
  type Codec,
  defineArray,
  defineNullable,
  defineOptional,
  definePrimitive,
  defineStruct,
  numberCodec,
  stringCodec,
  timeCodec,
} from './codec.ts';

const nullableString = defineNullable(stringCodec);
const nullableNumber = defineNullable(numberCodec);
const nullableTime = defineNullable(timeCodec);
const stringArray = defineArray(stringCodec);

/** Defines a codec for a string union. The rules validate the value, not the codec. */
function defineCode<Value extends string>(): Codec<Value, Value> {
  return definePrimitive<Value>('string');
}

const timesCodec = defineStruct<Times>()({
  created: ['created', timeCodec],
  modified: ['modified', timeCodec],
  changed: ['changed', timeCodec],
  accessed: ['accessed', timeCodec],
});

export const fileCodec = defineStruct<FileFacts>()({
  record: ['record', numberCodec],
  sequence: ['sequence', numberCodec],
  path: ['path', stringCodec],
  deleted: ['deleted', booleanCodec],
  directory: ['directory', booleanCodec],
  offset: ['offset', numberCodec],
  si: ['si', defineNullable(timesCodec)],
  fn: ['fn', defineNullable(timesCodec)],
  damage: ['damage', nullableString],
  size: ['size', defineOptional(nullableNumber)],
});

const inferredCreationCodec = defineStruct<InferredCreationTime>()({
  time: ['time', timeCodec],
  source: ['from', defineCode<'journal' | 'fn-created' | 'fn-changed' | 'si-changed' | 'record-number'>()],
  predatesRecord: ['outOfStep', booleanCodec],
});

const creationBatchCodec = defineStruct<CreationBatch>()({
  fileCount: ['files', numberCodec],
  directoryCount: ['folders', numberCodec],
  createdDirectory: ['madeFolder', booleanCodec],
  hasVariedTimes: ['varied', booleanCodec],
  hasClonedTimes: ['borrowed', booleanCodec],
});

const bulkUpdateCodec = defineStruct<BulkUpdate>()({
  relatedFileCount: ['neighbours', numberCodec],
  oldFileCount: ['oldFiles', numberCodec],
  sameCreatedCount: ['sameValue', numberCodec],
});

const nameReuseCodec = defineStruct<NonNullable<UsnSession['nameReuse']>>()({
  time: ['time', timeCodec],
  by: ['by', defineCode<'create' | 'rename'>()],
  from: ['from', definePrimitive<number | 'unknown'>('number', 'string')],
});

const usnSessionCodec = defineStruct<UsnSession>()({
  usn: ['usn', numberCodec],
  lastUsn: ['lastUsn', numberCodec],
  offset: ['offset', numberCodec],
  start: ['start', timeCodec],
  end: ['end', timeCodec],
  reasons: ['reasons', numberCodec],
  basicInfoChangeAt: ['setAt', nullableTime],
  changesAttributes: ['changesAttributes', booleanCodec],
  replacesSource: ['replacesSource', booleanCodec],
  clearsHidden: ['unhides', booleanCodec],
  nameReuse: ['takeover', defineNullable(nameReuseCodec)],
  isCoveredBefore: ['seenBefore', booleanCodec],
  isCoveredAfter: ['seenAfter', booleanCodec],
  bulkUpdate: ['pass', defineNullable(bulkUpdateCodec)],
});

const creationRecordCodec = defineStruct<NonNullable<JournalFacts['creation']>>()({
  usn: ['usn', numberCodec],
  offset: ['offset', numberCodec],
  time: ['time', timeCodec],
});

const journalCodec = defineStruct<JournalFacts>()({
  source: ['source', defineCode<'$J' | '$LogFile'>()],
  creation: ['birth', defineNullable(creationRecordCodec)],
  matchesRecordUsn: ['inStep', booleanCodec],
  isContinuous: ['unbroken', booleanCodec],
  sessions: ['opens', defineArray(usnSessionCodec)],
});

const embeddedUsnCodec = defineStruct<NonNullable<TimeUpdate['embedded']>>()({
  usn: ['usn', numberCodec],
  time: ['time', timeCodec],
  reasons: ['reasons', numberCodec],
});

const timeUpdateCodec = defineStruct<TimeUpdate>()({
  lsn: ['lsn', numberCodec],
  offset: ['offset', numberCodec],
  before: ['before', timesCodec],
  after: ['after', timesCodec],
  finished: ['finished', booleanCodec],
  unbroken: ['unbroken', booleanCodec],
  renames: ['renames', booleanCodec],
  followsWrite: ['followsWrite', booleanCodec],
  usn: ['usn', numberCodec],
  embedded: ['embedded', defineNullable(embeddedUsnCodec)],
});

const initialTimesCodec = defineStruct<NonNullable<Replay['initial']>>()({
  lsn: ['lsn', numberCodec],
  offset: ['offset', numberCodec],
  times: ['times', timesCodec],
});

const fieldCodec = defineCode<'created' | 'modified' | 'changed'>();

const unloggedTimeCodec = defineStruct<Replay['unlogged'][number]>()({
  field: ['field', fieldCodec],
  lsn: ['lsn', numberCodec],
  logged: ['logged', nullableTime],
});

const logCodec = defineStruct<Replay>()({
  updates: ['updates', defineArray(timeUpdateCodec)],
  initial: ['initial', defineNullable(initialTimesCodec)],
  unlogged: ['unlogged', defineArray(unloggedTimeCodec)],
});

const observationCodec = defineStruct<MatchedObservation>()({
  source: ['source', stringCodec],
  event: ['event', stringCodec],
  field: ['field', fieldCodec],
  relation: ['relation', defineCode<'was' | 'set-to' | 'not-before' | 'not-after'>()],
  value: ['value', timeCodec],
  before: ['before', nullableTime],
  resolution: ['resolution', numberCodec],
  at: ['at', nullableTime],
  basis: ['basis', defineCode<'stored' | 'clock' | 'content'>()],
  process: ['process', nullableString],
  isLogComplete: ['isLogComplete', defineOptional(definePrimitive<true>('boolean'))],
  file: ['file', stringCodec],
  offset: ['offset', numberCodec],
  tie: ['tie', defineCode<'reference' | 'path'>()],
});

const clockRollbackCodec = defineStruct<ClockRollback>()({
  source: ['source', stringCodec],
  from: ['from', timeCodec],
  to: ['to', timeCodec],
  createdFileCount: ['births', numberCodec],
  process: ['process', nullableString],
});

const clockStepCodec = defineStruct<Facts['clockSteps'][number]>()({
  from: ['from', timeCodec],
  to: ['to', timeCodec],
});

const copySourceCodec = defineStruct<NonNullable<TimestampMatches['copySource']>>()({
  record: ['record', numberCodec],
  sameName: ['sameName', booleanCodec],
});

const matchesCodec = defineStruct<TimestampMatches>()({
  isShared: ['shared', booleanCodec],
  donorCount: ['donorCount', numberCodec],
  copySource: ['twin', defineNullable(copySourceCodec)],
});

const matchesByFieldCodec = defineStruct<Facts['timestampMatches']>()({
  both: ['both', matchesCodec],
  created: ['created', matchesCodec],
  modified: ['modified', matchesCodec],
});

const donorCodec = defineStruct<Donor>()({
  record: ['record', numberCodec],
  path: ['path', stringCodec],
});

const groupCodec = defineStruct<Group>()({
  id: ['id', stringCodec],
  fileCount: ['files', numberCodec],
  similarGroupCount: ['alike', numberCodec],
  similarLocalGroupCount: ['alikeHere', numberCodec],
});

/** Omits `si` and `fn`, which a leaf stores once, in `file`. */
export const factsCodec = defineStruct<Omit<Facts, 'si' | 'fn'>>()({
  siOffset: ['siOffset', numberCodec],
  fnOffset: ['fnOffset', nullableNumber],
  attributes: ['attributes', numberCodec],
  reparseTag: ['reparseTag', numberCodec],
  hasCoarseClock: ['hasCoarseClock', booleanCodec],
  inferredCreation: ['arrival', defineNullable(inferredCreationCodec)],
  creationBatch: ['delivery', defineNullable(creationBatchCodec)],
  recurringDayCount: ['routineDays', numberCodec],
  lastChildAddedAt: ['filledAt', nullableTime],
  journal: ['journal', defineNullable(journalCodec)],
  log: ['log', defineNullable(logCodec)],
  observations: ['observations', defineArray(observationCodec)],
  clockSteps: ['clockSteps', defineArray(clockStepCodec)],
  clockRollback: ['excursion', defineNullable(clockRollbackCodec)],
  timestampMatches: ['lookalikes', matchesByFieldCodec],
  donors: ['donors', defineArray(donorCodec)],
  group: ['group', defineNullable(groupCodec)],
});

const verdictCodec = defineCode<Verdict>();

const gateCodec = defineStruct<Gate>()({
  result: ['result', defineCode<GateResult>()],
  facts: ['facts', stringArray],
});

const gatesCodec = defineStruct<Judgement['gates']>()({
  recorded: ['recorded', gateCodec],
  corroborated: ['corroborated', gateCodec],
  unexplained: ['unexplained', gateCodec],
  fingerprinted: ['fingerprinted', gateCodec],
});

const changeCodec = defineStruct<Change>()({
  field: ['field', fieldCodec],
  original: ['original', nullableTime],
  sources: ['sources', stringArray],
  stored: ['stored', timeCodec],
  at: ['at', nullableTime],
});

const timestampWriteCodec = defineStruct<ReportedWrite>()({
  field: ['field', fieldCodec],
  before: ['before', nullableTime],
  after: ['after', nullableTime],
  at: ['at', nullableTime],
  source: ['source', stringCodec],
  cause: ['cause', nullableString],
  process: ['process', nullableString],
});

const methodCodec = defineStruct<Method>()({
  name: ['name', stringCodec],
  tools: ['tools', stringArray],
  detail: ['detail', stringCodec],
});

/** The keys depend on the rules version. A verifier recomputes the steps, so `decode` leaves their times as strings. */
const stepValuesCodec: Codec<Step['values'], Readonly<Record<string, string | number | null>>> = {
  encode(values) {
    const wire: Record<string, string | number | null> = {};
    for (const name in values) {
      const value = values[name];
      wire[name] = typeof value === 'bigint' ? formatTime(value as FileTime) : value;
    }
    return wire;
  },
  decode: (wire) => wire as Step['values'],
};

const stepCodec = defineStruct<Step>()({
  stage: ['stage', defineCode<Step['stage']>()],
  rule: ['rule', stringCodec],
  outcome: ['outcome', stringCodec],
  values: ['values', stepValuesCodec],
});

export const judgementCodec = defineStruct<Judgement>()({
  verdict: ['verdict', verdictCodec],
  reason: ['reason', stringCodec],
  changes: ['changes', defineArray(changeCodec)],
  acts: ['acts', defineArray(timestampWriteCodec)],
  donors: ['donors', defineArray(donorCodec)],
  score: ['score', numberCodec],
  group: ['group', nullableString],
  steps: ['steps', defineArray(stepCodec)],
  summary: ['summary', stringCodec],
  gates: ['gates', gatesCodec],
  methods: ['methods', defineArray(methodCodec)],
});

export const metadataFileCodec = defineStruct<ArtifactDigest>()({
  name: ['name', stringCodec],
  size: ['size', numberCodec],
  from: ['from', numberCodec],
  sha256: ['sha256', stringCodec],
});

export const artifactFileCodec = defineStruct<ArtifactFile>()({
  source: ['source', stringCodec],
  path: ['path', stringCodec],
  size: ['size', numberCodec],
  sha256: ['sha256', stringCodec],
  facts: ['facts', numberCodec],
  from: ['from', nullableTime],
  to: ['to', nullableTime],
});

export const diagnosticCodec = defineStruct<Diagnostic>()({
  kind: ['kind', defineCode<Diagnostic['kind']>()],
  source: ['source', stringCodec],
  text: ['text', stringCodec],
});

export const readErrorCodec = defineStruct<VolumeReadError>()({
  name: ['name', stringCodec],
  code: ['code', defineCode<ErrorCode>()],
  cause: ['cause', stringCodec],
  fingerprint: ['fingerprint', defineOptional(stringCodec)],
});

export const episodeCodec = defineStruct<EpisodeSummary>()({
  group: ['group', stringCodec],
  from: ['from', timeCodec],
  to: ['to', timeCodec],
  files: ['files', numberCodec],
  where: ['where', stringCodec],
  verdict: ['verdict', verdictCodec],
  reason: ['reason', stringCodec],
});
