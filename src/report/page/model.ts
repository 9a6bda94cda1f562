import { findCreationEstimate } from '../../case/query/estimate.ts';
import type { AuditBody, ContextEvents, ScanClose, ScanOpen } from '../../case/schema/bodies.ts';
import {
  buildCaseState,
  type CaseLeaf,
  type CaseState,
  type FileState,
  groupCaseFindings,
  type HostState,
  type ScanState,
} from '../../case/state.ts';
import type { CheckedCase, Verification } from '../../case/verify/verify-case.ts';
import { appendToList, memoizeByKey } from '../../core/maps.ts';
import { type AgentRun, buildAgentRuns } from './agent-runs.ts';

export type Host = HostState;
export type Finding = FileState;
export type Episode = NonNullable<ScanClose['episodes']>[number];

/** The findings of one episode, most serious first. A finding outside any episode is a group of one. */
export interface Group {
  readonly files: readonly Finding[];
  readonly episode: Episode | undefined;
  readonly contextEvents: ContextEvents['events'];
}

/** The page's data model, built only from verified leaves. */
export interface Report extends CaseState {
  readonly cases: readonly Verification[];
  /** `findings` by group, most serious first. */
  readonly groups: readonly Group[];
  /** Clean files that have a note. */
  readonly notedFiles: readonly Finding[];
  readonly runs: readonly AgentRun[];
  /** The agent's reviews that disagree with each finding, from all cases. */
  readonly disputes: ReadonlyMap<Finding, readonly CaseLeaf<AuditBody>[]>;
}

export function buildReport(cases: readonly CheckedCase[]): Report {
  const leaves = cases.map(({ leaves }) => leaves);
  const state = buildCaseState(leaves);
  const runs = buildAgentRuns(leaves, state);
  const disputes = new Map<Finding, CaseLeaf<AuditBody>[]>();
  for (const step of runs.flatMap(({ steps }) => steps)) {
    if (step.file && step.body.details.agrees === false) appendToList(disputes, step.file, step);
  }
  return {
    ...state,
    cases: cases.map(({ verification }) => verification),
    groups: groupCaseFindings(state).map(buildGroup),
    notedFiles: state.asked.filter(({ notes }) => notes.length > 0),
    runs,
    disputes,
  };
}

function buildGroup(files: readonly Finding[]): Group {
  const { volume, judgement } = files[0].body;
  const isMatch = (entry: { volume: string; group: string }) =>
    entry.volume === volume && entry.group === judgement.group;
  const { close } = getFindingScan(files[0]);
  return { files, episode: close?.episodes?.find(isMatch), contextEvents: close?.around?.find(isMatch)?.events ?? [] };
}

const getRecordKey = ({ body }: Finding, record: number) => `${body.scan} ${record} ${body.volume}`;

const indexCreationEstimates = memoizeByKey((findings: readonly Finding[]) => {
  const index = new Map<string, Finding[]>();
  for (const finding of findings) {
    const { file, judgement } = finding.body;
    if (findCreationEstimate(judgement.changes)) appendToList(index, getRecordKey(finding, file.record), finding);
  }
  return index;
});

/** Returns true if `event`, on the volume of `finding`, is at the estimated creation time of the record that it names. */
export function isEstimatedCreation(
  { findings }: Report,
  finding: Finding,
  { record, source, time }: { record?: unknown; source?: unknown; time?: unknown },
): boolean {
  if (typeof record !== 'number' || typeof time !== 'string' || source !== '$MFT') return false;
  const candidates = indexCreationEstimates(findings).get(getRecordKey(finding, record)) ?? [];
  return candidates.some(({ body }) => findCreationEstimate(body.judgement.changes, time));
}

/** Returns the scan that signed the finding's verdict, which may not be its host's current scan. */
export function getFindingScan({ host, body, caseIndex, index }: Finding): ScanState {
  const isMatch = (scan: ScanState) =>
    scan.caseIndex === caseIndex && scan.body.scan === body.scan && scan.index < index;
  return host.scans.findLast(isMatch) ?? host.current;
}

export function isUndecided({ decision }: Finding): boolean {
  return decision === null || decision === 'undecided';
}

export function getDisplayPath({ body: { file } }: Finding): string {
  return file.path || `[record ${file.record}, no name]`;
}

export function getDisplayName(finding: Finding): string {
  const path = getDisplayPath(finding);
  return path.slice(path.lastIndexOf('\\') + 1) || path;
}

/** Returns `host`, followed by `volume` if the scan has several volumes. */
export function formatLocation(host: string, { volumes, refused }: ScanOpen, volume: string): string {
  return volumes.length + refused.length > 1 ? `${host}, ${volume}` : host;
}

export function formatFindingLocation(finding: Finding): string {
  return formatLocation(finding.host.name, getFindingScan(finding).body, finding.body.volume);
}

export function formatLeafName({ index, caseIndex }: Pick<CaseLeaf, 'index' | 'caseIndex'>, { cases }: Report): string {
  return `leaf ${index}${cases.length > 1 ? ` of case ${caseIndex + 1}` : ''}`;
}
