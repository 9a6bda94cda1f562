import type { ArtifactTimestamps, MatchedObservation } from '../../artifacts/observation.ts';
import type { Snapshot, Volume } from '../../ntfs/volume/volume.ts';
import { getSetFields, getUpdateTime } from '../rules/logfile-updates.ts';

/** Bounds the leaf size: only the first and last observations per source, field and relation are kept. */
const MAX_COUNT_PER_END = 4;

/** Returns the observations of `record` from VSS snapshots and artifacts, oldest first. */
export function collectObservations(
  record: number,
  { snapshots }: Volume,
  { byRecord }: ArtifactTimestamps,
): MatchedObservation[] {
  if (snapshots.length === 0 && !byRecord.has(record)) return [];
  const all = [
    ...snapshots.flatMap((snapshot) => getSnapshotObservations(snapshot, record)),
    ...(byRecord.get(record) ?? []),
  ];
  const getTime = ({ at, value }: MatchedObservation) => at ?? value;
  all.sort((a, b) => Number(getTime(a) - getTime(b)));
  const byKind = Map.groupBy(all, ({ source, field, relation }) => `${source} ${field} ${relation}`);
  const kept = [...byKind.values()].flatMap((sameKind) => [
    ...sameKind.slice(0, MAX_COUNT_PER_END),
    ...sameKind.slice(-MAX_COUNT_PER_END),
  ]);
  return all.filter((observation) => kept.includes(observation));
}

function getSnapshotObservations({ name, taken, changed, logged }: Snapshot, record: number): MatchedObservation[] {
  const common = { tie: 'reference', basis: 'stored', resolution: 0, process: null } as const;
  const snapshotTimes = changed.get(record);
  const stored = (['created', 'modified'] as const).flatMap((field) => {
    const location = { source: 'shadow copy', file: `${name}/$MFT`, offset: 0 };
    const observation = { event: 'snapshot', field, relation: 'was', before: null, at: taken } as const;
    return snapshotTimes ? { ...common, ...location, ...observation, value: snapshotTimes[field] } : [];
  });
  const calls = (logged?.get(record)?.updates ?? [])
    // A rename that tunnels a creation time is not a SetFileTime call.
    .filter(({ finished, renames }) => finished && !renames)
    .flatMap((update) =>
      getSetFields(update).map((field) => ({
        ...common,
        source: '$LogFile',
        file: `${name}/$LogFile`,
        offset: update.offset,
        event: 'time-set',
        field,
        relation: 'set-to' as const,
        value: update.after[field],
        before: update.before[field],
        at: getUpdateTime(update),
      })),
    );
  return [...calls, ...stored];
}
