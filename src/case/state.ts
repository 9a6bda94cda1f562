import { appendToList } from '../core/maps.ts';
import { compareBySeverity } from '../engine/judged-volume.ts';
import { VERDICTS, type Verdict } from '../engine/rules/judgement.ts';
import { getHostKey, getVolumeIdentity, hasSameSources, isUnreadScan, listSourceHashes } from './identity.ts';
import { listInputGaps } from './inventory.ts';
import { type SignedFindingRef, toFindingRef } from './scan/finding-refs.ts';
import {
  type Body,
  DECISIONS,
  type Decision,
  type ExhibitBody,
  type LogEntry,
  type NoteBody,
  type ScanClose,
  type ScanOpen,
  type StampBody,
  type VerdictBody,
} from './schema/bodies.ts';

// The read model of a set of cases, built from verified leaves alone. No appended leaf can remove a signed finding or
// lower its verdict. This module also runs in a browser.

/** A leaf with the index of its case in the argument of `buildCaseState`. */
export interface CaseLeaf<B extends Body = Body> extends LogEntry<B> {
  readonly caseIndex: number;
}

export interface ScanState extends CaseLeaf<ScanOpen> {
  /** Null when the scan was never finished. */
  close: ScanClose | null;
  /** A `copy` read the same bytes under the same rules as the current scan. `unread` could read nothing. */
  state: 'current' | 'superseded' | 'copy' | 'unread';
  readonly verdicts: CaseLeaf<VerdictBody>[];
}

export interface HostState {
  /** Unique among the hosts. */
  readonly name: string;
  /** The finished scan with the most sources, then the newest rules, then the latest. */
  readonly current: ScanState;
  /** Every scan of the host, including failed attempts that were retried. */
  readonly scans: readonly ScanState[];
  /** Most serious first. */
  readonly findings: FileState[];
  /** Counts `findings` by verdict, and the current scan's other records as clean. */
  readonly counts: Record<Verdict, number>;
}

/** One file, represented by the leaf with its most serious verdict in any scan. */
export interface FileState extends CaseLeaf<VerdictBody> {
  readonly host: HostState;
  /** The verdict in the host's current scan if it is less serious, and otherwise null. */
  readonly now: Verdict | null;
  /** Every leaf on this file, this one included. */
  readonly leaves: readonly CaseLeaf<VerdictBody>[];
  /** Oldest first within each case. */
  readonly notes: CaseLeaf<NoteBody>[];
  /** The decision of the latest note. If cases disagree, the first in `DECISIONS`. */
  decision: Decision | null;
}

export interface CaseState {
  /** The hosts of which at least one volume was read. */
  readonly hosts: readonly HostState[];
  /** Evidence that no scan has read: the last attempt at each. The cause is in `body.refused`. */
  readonly unread: readonly ScanState[];
  /** Most serious first. */
  readonly findings: readonly FileState[];
  /** Clean files that were asked about, or noted. */
  readonly asked: readonly FileState[];
  readonly counts: Readonly<Record<Verdict, number>>;
  /** Counts `findings` by decision. `open` counts those with no note or an `undecided` one. */
  readonly decided: Readonly<Record<'malicious' | 'benign' | 'open', number>>;
  /** In leaf order. The last one of each case applies. */
  readonly exhibits: readonly CaseLeaf<ExhibitBody>[];
  readonly stamps: readonly CaseLeaf<StampBody>[];
  /** Returns the file of the verdict at index `leaf`. */
  findFile(caseIndex: number, leaf: number): FileState | undefined;
}

/** @param cases Each case's leaves in order. Audit leaves may be left out. */
export function buildCaseState(cases: readonly (readonly LogEntry[])[]): CaseState {
  const leaves = cases.flatMap((entries, caseIndex) => entries.map(({ index, body }) => ({ index, body, caseIndex })));
  const selectKind = <B extends Body>(kind: B['kind']) =>
    leaves.filter(({ body }) => body.kind === kind) as CaseLeaf<B>[];
  const scans = collectScans(leaves);
  const hosts = groupScansByHost(scans);
  const files = hosts.flatMap(collectHostFiles);
  const byLeaf = cases.map(() => new Map<number, FileState>());
  for (const file of files) for (const { caseIndex, index } of file.leaves) byLeaf[caseIndex].set(index, file);
  const findFile = (caseIndex: number, leaf: number) => byLeaf[caseIndex]?.get(leaf);
  for (const note of selectKind<NoteBody>('note')) {
    for (const file of new Set(note.body.about.map((leaf) => findFile(note.caseIndex, leaf)))) file?.notes.push(note);
  }
  for (const file of files) if (file.notes.length > 0) file.decision = resolveDecision(file.notes);
  const findings = hosts.flatMap((host) => host.findings).sort(compareEntriesBySeverity);
  const decided = { malicious: 0, benign: 0, open: 0 };
  for (const { decision } of findings) decided[decision === null || decision === 'undecided' ? 'open' : decision]++;
  return {
    hosts,
    unread: listUnreadScans(scans),
    findings,
    asked: files.filter(({ body }) => body.judgement.verdict === 'clean'),
    counts: createVerdictCounts((verdict) => hosts.reduce((sum, { counts }) => sum + counts[verdict], 0)),
    decided,
    exhibits: selectKind<ExhibitBody>('exhibit'),
    stamps: selectKind<StampBody>('stamp'),
    findFile,
  };
}

/** The findings by group, most serious first. A finding with no group forms its own. */
export function groupCaseFindings<Finding extends LogEntry<VerdictBody>>({
  findings,
}: {
  readonly findings: readonly Finding[];
}): Finding[][] {
  return groupByEpisode(findings, toFindingRef);
}

/** A group belongs to one volume of one scan. Under older rules, a single finding has no group. */
export function groupByEpisode<Item>(
  items: readonly Item[],
  getFindingRef: (item: Item) => SignedFindingRef,
): Item[][] {
  const groups = new Map<unknown, Item[]>();
  for (const item of items) {
    const { scan, volume, group } = getFindingRef(item);
    appendToList(groups, group === null ? item : JSON.stringify([scan, volume, group]), item);
  }
  return [...groups.values()];
}

export function createVerdictCounts(getCount: (verdict: Verdict) => number): Record<Verdict, number> {
  return Object.fromEntries(VERDICTS.map((verdict) => [verdict, getCount(verdict)])) as Record<Verdict, number>;
}

function collectScans(leaves: readonly CaseLeaf[]): ScanState[] {
  const scans: ScanState[] = [];
  const latest = new Map<string, ScanState>();
  for (const leaf of leaves) {
    const { body, caseIndex } = leaf;
    if (body.kind !== 'scan-open' && body.kind !== 'verdict' && body.kind !== 'scan-close') continue;
    const key = `${caseIndex} ${body.scan}`;
    if (body.kind === 'scan-open') {
      scans.push({ ...leaf, body, close: null, state: isUnreadScan(body) ? 'unread' : 'superseded', verdicts: [] });
      latest.set(key, scans[scans.length - 1]);
      continue;
    }
    const scan = latest.get(key);
    if (body.kind === 'verdict') scan?.verdicts.push(leaf as CaseLeaf<VerdictBody>);
    else if (scan) scan.close = body;
  }
  return scans;
}

function groupScansByHost(scans: readonly ScanState[]): HostState[] {
  const failedScansById = new Map(
    scans.filter(({ state }) => state === 'unread').map((scan) => [scan.body.scan, scan]),
  );
  const readScans = scans.filter(({ state }) => state !== 'unread');
  const names = new Set<string>();
  const byHost = new Map<string, ScanState[]>();
  for (const scan of readScans) appendToList(byHost, getHostKey(scan.body), scan);
  return [...byHost.values()].map((hostScans) => {
    const current = hostScans.reduce((best, scan) => (isBetterScan(scan, best) ? scan : best));
    for (const scan of hostScans) {
      if (scan.close && scan.body.rules === current.body.rules && hasSameSources(scan.body, current.body))
        scan.state = 'copy';
    }
    current.state = 'current';
    let name = current.body.evidence;
    for (let suffix = 2; names.has(name); suffix++) name = `${current.body.evidence} #${suffix}`;
    names.add(name);
    const attempts = new Set(
      hostScans.flatMap(({ body }) => body.retries ?? []).flatMap((id) => failedScansById.get(id) ?? []),
    );
    return { name, current, scans: [...attempts, ...hostScans], findings: [], counts: createVerdictCounts(() => 0) };
  });
}

/** Returns true if `a` should replace `b` as the current scan. Cases are unordered, so the scan ID breaks their ties. */
function isBetterScan(a: ScanState, b: ScanState): boolean {
  const getQuality = ({ close, body }: ScanState) => [
    Number(close !== null),
    // An artifact that yielded no timestamps, such as a damaged hive, does not count as a source.
    listSourceHashes({
      ...body,
      volumes: body.volumes.map((volume) => ({
        ...volume,
        witnesses: volume.witnesses?.filter(({ facts }) => facts > 0),
      })),
    }).length,
    body.rules,
    listInputGaps(body).length,
  ];
  const otherQuality = getQuality(b);
  const differences = getQuality(a).map((value, index) => value - otherQuality[index]);
  const isLater = a.caseIndex === b.caseIndex ? a.index > b.index : a.body.scan > b.body.scan;
  return (differences.find((difference) => difference !== 0) ?? Number(isLater)) > 0;
}

function listUnreadScans(scans: readonly ScanState[]): ScanState[] {
  const retried = new Set(scans.flatMap(({ body }) => (isUnreadScan(body) ? [] : (body.retries ?? []))));
  const open = scans.filter(({ body }) => isUnreadScan(body) && !retried.has(body.scan));
  return [...new Map(open.map((scan) => [scan.body.place ?? scan.body.scan, scan])).values()];
}

/** Fills in the host's findings and counts, and returns its clean files too. */
function collectHostFiles(host: HostState): FileState[] {
  const { current, findings, counts } = host;
  const currentVerdicts = new Set(current.verdicts);
  const byFile = new Map<string, CaseLeaf<VerdictBody>[]>();
  const volumes = new Map<string, number>();
  for (const scan of [current, ...host.scans.filter((other) => other !== current)]) {
    const numbers = numberVolumes(scan.body, volumes);
    for (const leaf of scan.verdicts) {
      const { record, sequence, path } = leaf.body.file;
      appendToList(byFile, `${numbers.get(leaf.body.volume)} ${record} ${sequence} ${path}`, leaf);
    }
  }
  const getSeverityRank = ({ body }: LogEntry<VerdictBody>) => VERDICTS.indexOf(body.judgement.verdict);
  counts.clean = current.close?.counts.clean ?? 0;
  const files = [...byFile.values()].map((leaves): FileState => {
    // The current scan's leaves come first, and so win a tie.
    const mostSerious = leaves.reduce((a, b) => (getSeverityRank(b) < getSeverityRank(a) ? b : a));
    const { verdict } = mostSerious.body.judgement;
    const currentVerdict = currentVerdicts.has(leaves[0]) ? leaves[0].body.judgement.verdict : 'clean';
    const file = {
      ...mostSerious,
      host,
      now: currentVerdict === verdict ? null : currentVerdict,
      leaves,
      notes: [],
      decision: null,
    };
    if (verdict === 'clean') return file;
    findings.push(file);
    counts[verdict]++;
    if (currentVerdict === 'clean' && counts.clean > 0) counts.clean--;
    return file;
  });
  findings.sort(compareEntriesBySeverity);
  return files;
}

/** Maps each volume name to a number that is equal across a host's scans. Identical volumes in one scan differ. */
function numberVolumes({ volumes }: ScanOpen, numbersByKey: Map<string, number>): Map<string, number> {
  const countsByIdentity = new Map<string, number>();
  return new Map(
    volumes.map((coverage) => {
      const identity = getVolumeIdentity(coverage);
      countsByIdentity.set(identity, (countsByIdentity.get(identity) ?? 0) + 1);
      const key = `${identity} ${countsByIdentity.get(identity)}`;
      if (!numbersByKey.has(key)) numbersByKey.set(key, numbersByKey.size);
      return [coverage.volume, numbersByKey.get(key) as number];
    }),
  );
}

function resolveDecision(notes: readonly CaseLeaf<NoteBody>[]): Decision | null {
  const latest = [...new Map(notes.map(({ caseIndex, body }) => [caseIndex, body.decision])).values()];
  return DECISIONS.find((decision) => latest.includes(decision)) ?? null;
}

function compareEntriesBySeverity(a: LogEntry<VerdictBody>, b: LogEntry<VerdictBody>): number {
  return compareBySeverity(a.body.judgement, b.body.judgement);
}

type Judgement = VerdictBody['judgement'];

/** Returns `body` with only the fields that counting and grouping need, to bound the memory of a large case. */
export function compactVerdict(body: VerdictBody, extraFields: Partial<Judgement> = {}): VerdictBody {
  const { kind, scan, rules, evidence, volume, asked, file } = body;
  const { verdict, score, group } = body.judgement;
  const judgement = { verdict, score, group, ...extraFields } as Judgement;
  return { kind, scan, rules, evidence, volume, asked, file: { ...file, si: null, fn: null }, facts: null, judgement };
}
