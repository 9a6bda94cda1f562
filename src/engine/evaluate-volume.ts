// The first stages of the pipeline: index the volume, select the records that a source contradicts, and run the rules.

import { type ArtifactTimestamps, EMPTY_ARTIFACT_TIMESTAMPS } from '../artifacts/observation.ts';
import type { FileTime } from '../core/filetime.ts';
import { RecordKind } from '../ntfs/mft/mft-table.ts';
import type { Volume } from '../ntfs/volume/volume.ts';
import { selectCandidates } from './index/candidate-selection.ts';
import { CONSISTENT, FINDING, INSTALLED, OUTCOMES, ROUNDED } from './index/episodes.ts';
import type { GroupMember } from './index/groups.ts';
import { createGroupMember } from './index/groups.ts';
import { VolumeIndex } from './index/volume-index.ts';
import { assessFields } from './rules/assessment.ts';
import {
  capVerdictForDemoKey,
  evaluateClockRollback,
  evaluateRules,
  evaluateVerdict,
  findExplainingWrite,
  getCleanReason,
} from './rules/evaluate.ts';
import type { History } from './rules/facts.ts';
import type { Judgement, ResultSummary, RuleResult } from './rules/judgement.ts';
import { isRounded } from './rules/predicates.ts';

/** Beyond this many findings, running the rules again costs less than keeping their results. */
const MAX_CACHED_FINDING_COUNT = 20_000;

/** The data needed to sort and group a finding. */
export interface RankedFinding extends Pick<Judgement, 'verdict' | 'score' | 'group'> {
  readonly record: number;
  /** When the timestamps were set, or else when the file was created. Null if unknown, and undefined for a damaged record. */
  readonly eventTime: FileTime | null | undefined;
  /** Defined only for a file whose record was reused. */
  readonly overwrittenFile?: JudgedFile;
}

export interface JudgedFile {
  readonly history: History;
  readonly judgement: Judgement;
}

export interface VolumeEvaluation {
  readonly volumeIndex: VolumeIndex;
  readonly canConfirm: boolean;
  /** By record: an index into `OUTCOMES`. */
  readonly outcomes: Uint8Array;
  /** By record, in record order. A score does not yet include the rarity of its group. */
  readonly findings: Map<number, RankedFinding>;
  /** By record, for the first findings only. */
  readonly cache: Map<number, { history: History; result: RuleResult }>;
  /** The findings that are not `unreadable`. */
  readonly members: readonly GroupMember[];
  /** By record: when the timestamps of a clean file were set, if known. */
  readonly cleanWriteTimes: ReadonlyMap<number, FileTime>;
}

export function evaluateVolume(
  volume: Volume,
  canConfirm: boolean,
  artifactTimestamps: ArtifactTimestamps = EMPTY_ARTIFACT_TIMESTAMPS,
  maxCachedCount = MAX_CACHED_FINDING_COUNT,
): VolumeEvaluation {
  const volumeIndex = new VolumeIndex(volume, artifactTimestamps);
  const outcomes = new Uint8Array(volume.mft.count);
  const findings = new Map<number, RankedFinding>();
  const cache: VolumeEvaluation['cache'] = new Map();
  const members: GroupMember[] = [];
  const cleanWriteTimes = new Map<number, FileTime>();

  const candidates = classifyCleanRecords(volumeIndex, outcomes);
  volumeIndex.prefetchMatches(candidates);
  for (const record of candidates) {
    const history = volumeIndex.buildHistory(record);
    const { file, facts } = history;
    const assessments = facts ? assessFields(file, facts) : [];
    if (facts && !evaluateClockRollback(facts) && assessments.every(({ status }) => status === 'clean')) {
      const explainedWrite = findExplainingWrite(assessments);
      outcomes[record] = OUTCOMES.indexOf(getCleanReason(facts, explainedWrite));
      if (explainedWrite?.write.at) cleanWriteTimes.set(record, explainedWrite.write.at);
      continue;
    }
    const result = cache.size < maxCachedCount ? evaluateRules(history, assessments) : undefined;
    const summary = capVerdictForDemoKey<ResultSummary>(result ?? evaluateVerdict(history, assessments), canConfirm);
    outcomes[record] = FINDING;
    findings.set(record, createRankedFinding(history, summary));
    if (result) cache.set(record, { history, result });
    if (facts) members.push(createGroupMember(history, summary, false));
  }
  return { volumeIndex, canConfirm, outcomes, findings, cache, members, cleanWriteTimes };
}

/** Writes to `outcomes` the records that the columns alone show to be clean, and returns the others. */
function classifyCleanRecords(volumeIndex: VolumeIndex, outcomes: Uint8Array): number[] {
  const { creationTimes, creationBatches } = volumeIndex;
  const { kind, count, si } = volumeIndex.volume.mft;
  const isCandidate = selectCandidates(volumeIndex);
  const candidates = [];
  for (let record = 0; record < count; record++) {
    if (kind[record] !== RecordKind.File && kind[record] !== RecordKind.Damaged) continue;
    if (kind[record] === RecordKind.Damaged || isCandidate[record]) candidates.push(record);
    else if (creationBatches.batchByRecord[record] === 0) {
      const mayBeRounded = si.created.isWholeSecond(record) && creationTimes.isKnown(record);
      outcomes[record] = mayBeRounded && isRounded(creationTimes.getBackdatedTicks(record), 0) ? ROUNDED : CONSISTENT;
    } else if (creationBatches.isInInstallationBatch(record))
      outcomes[record] = creationTimes.isCreatedSet[record] ? INSTALLED : CONSISTENT;
    else candidates.push(record);
  }
  return candidates;
}

export function createRankedFinding(
  { file, facts }: History,
  { verdict, score, group, changes }: ResultSummary,
): RankedFinding {
  const eventTime = facts ? (changes[0].at ?? facts.inferredCreation?.time ?? null) : undefined;
  return { verdict, score, group, record: file.record, eventTime: eventTime };
}
