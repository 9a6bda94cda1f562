/** The fields of a change, in a judgement or a leaf, that determine whether its original time is an estimate. */
interface OriginalTime {
  readonly original: string | bigint | null;
  readonly sources: readonly string[];
}

/** Returns true if `original` is known and fewer than two `sources` give it. Every output marks such a time. */
export function isEstimated({ original, sources }: OriginalTime): boolean {
  return original !== null && sources.length < 2;
}

/** Describes a change that `isEstimated`. The caller escapes the result for its output format. */
export function formatEstimate({ sources }: OriginalTime): string {
  return sources.length === 0 ? 'an estimate' : `an estimate from ${sources[0]} alone`;
}

/** Timestamps within 2 seconds describe one event: FAT and zip round to that resolution. */
const CREATION_TOLERANCE_MS = 2000;

/**
 * Returns the change in `changes` that has an estimated original creation time. If `time` is given, the estimate must
 * also be within CREATION_TOLERANCE_MS of it.
 */
export function findCreationEstimate<Change extends OriginalTime & { field: string; original: string | null }>(
  changes: readonly Change[],
  time?: string,
): Change | undefined {
  const change = changes.find(({ field }) => field === 'created');
  if (!change?.original || !isEstimated(change)) return undefined;
  if (time === undefined) return change;
  return Math.abs(Date.parse(time) - Date.parse(change.original)) <= CREATION_TOLERANCE_MS ? change : undefined;
}
