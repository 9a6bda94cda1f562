import { formatTime, parseTime } from '../../core/filetime.ts';
import type { JudgedFile, RankedFinding } from '../../engine/evaluate-volume.ts';
import { compareBySeverity, FINDING, type JudgedVolume, OUTCOMES } from '../../engine/judged-volume.ts';
import { findContextEvents } from '../query/context-events.ts';
import type { ContextEvents, ScanBodies, ScanClose, ScanOpen, VerdictBody } from '../schema/bodies.ts';
import { episodeCodec, factsCodec, fileCodec, judgementCodec } from '../schema/codecs.ts';
import { createVerdictCounts } from '../state.ts';
import type { Examination } from './examine.ts';
import { createScanBodies, type FindingRef, type ScanDraft } from './finding-refs.ts';

// Per-volume limits that keep the closing leaf small.

const MAX_EPISODE_COUNT = 150;
const MAX_CONTEXT_GROUP_COUNT = 40;
const MAX_DIRECTORY_LENGTH = 260;

/** The largest episodes with findings and the largest without, in time order. */
function selectSignedEpisodes({ episodes, volume }: JudgedVolume): NonNullable<ScanClose['episodes']> {
  const selectLargest = (isClean: boolean) =>
    episodes
      .filter(({ verdict }) => (verdict === 'clean') === isClean)
      .sort((a, b) => b.files - a.files)
      .slice(0, MAX_EPISODE_COUNT);
  const selected = new Set([...selectLargest(true), ...selectLargest(false)]);
  return episodes
    .filter((episode) => selected.has(episode))
    .map((episode) => ({
      ...episodeCodec.encode(episode),
      where: shortenDirectory(episode.where),
      volume: volume.name,
    }));
}

/**
 * A group can span hours, so its context events are taken at its start and at its most serious file.
 * @param findings Most serious first.
 */
function selectContextEvents(judged: JudgedVolume, findings: readonly RankedFinding[]): ContextEvents[] {
  const centersByGroup = new Map<string, [first: ContextCenter, earliest: ContextCenter]>();
  for (const { record, group, eventTime } of findings) {
    if (eventTime === undefined || !group) continue;
    const existing = centersByGroup.get(group);
    const center = { record, time: eventTime === null ? '' : formatTime(eventTime) };
    if (existing && center.time < existing[1].time) existing[1] = center;
    if (!existing && centersByGroup.size < MAX_CONTEXT_GROUP_COUNT) centersByGroup.set(group, [center, center]);
  }
  const centers = [...centersByGroup.values()].flat();
  const records = centers.map(({ record }) => record);
  const events = findContextEvents(judged, records, (_, index) => parseTime(centers[index].time));
  return [...centersByGroup.keys()].map((group, index) => {
    const nearbyEvents = [...events[2 * index + 1], ...events[2 * index]];
    const uniqueEvents = new Map(nearbyEvents.map((event) => [`${event.time} ${event.event} ${event.path}`, event]));
    return { volume: judged.volume.name, group, events: [...uniqueEvents.values()] };
  });
}

export function shortenDirectory(path: string): string {
  return path.length <= MAX_DIRECTORY_LENGTH ? path : Array.from(path).slice(-MAX_DIRECTORY_LENGTH).join('');
}

interface ContextCenter {
  readonly record: number;
  readonly time: string;
}

export function draftScan(examination: Examination): ScanDraft {
  const { open, volumes } = examination;
  const ranked = volumes.map((judged) => judged.getRankedFindings());
  const findingRefs = volumes
    .flatMap((judged, index) => ranked[index].map((finding) => createFindingRef(judged, finding)))
    .sort(compareBySeverity);
  return { open, findingRefs, close: buildScanClose(examination, ranked) };
}

export function buildScanBodies(examination: Examination): ScanBodies {
  return createScanBodies(draftScan(examination));
}

function createFindingRef(
  judged: JudgedVolume,
  { verdict, score, group, record, overwrittenFile }: RankedFinding,
): FindingRef {
  const volume = judged.volume.name;
  return {
    verdict,
    score,
    group,
    volume,
    createBody: (open) => encodeVerdictBody(open, volume, overwrittenFile ?? judged.judgeRecord(record), false),
  };
}

export function encodeVerdictBody(
  { scan, rules, evidence }: ScanOpen,
  volume: string,
  { history, judgement }: JudgedFile,
  asked: boolean,
): VerdictBody {
  return {
    kind: 'verdict',
    scan,
    rules,
    evidence,
    volume,
    asked,
    file: fileCodec.encode(history.file),
    facts: history.facts && factsCodec.encode(history.facts),
    judgement: judgementCodec.encode(judgement),
  };
}

/** @param ranked The findings of each of `volumes`. */
function buildScanClose({ open, volumes }: Examination, ranked: readonly (readonly RankedFinding[])[]): ScanClose {
  const countsByOutcome = new Uint32Array(OUTCOMES.length);
  for (const { outcomes } of volumes)
    for (let record = 0; record < outcomes.length; record++) countsByOutcome[outcomes[record]]++;
  const counts = createVerdictCounts(() => 0);
  const explained: Record<string, number> = {};
  for (const { verdict } of ranked.flat()) counts[verdict]++;
  for (let outcome = FINDING + 1; outcome < OUTCOMES.length; outcome++) {
    counts.clean += countsByOutcome[outcome];
    if (countsByOutcome[outcome] > 0) explained[OUTCOMES[outcome]] = countsByOutcome[outcome];
  }
  const episodes = volumes.flatMap(selectSignedEpisodes);
  const around = volumes.flatMap((judged, index) => selectContextEvents(judged, ranked[index]));
  return { kind: 'scan-close', scan: open.scan, counts, explained, episodes, around };
}
