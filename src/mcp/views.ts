import type { z } from 'zod';
import { isEstimated } from '../case/query/estimate.ts';
import type { Coverage, LogEntry, VerdictBody } from '../case/schema/bodies.ts';
import { type FindingGroup, getGroupId } from './findings.ts';
import type { Firewall } from './firewall.ts';
import type * as schemas from './schemas.ts';

// Compact forms of leaves for a model, with every name marked by the firewall.

const MAX_GROUP_RECORD_COUNT = 5;

export function createFindingView(firewall: Firewall, { index, body }: LogEntry<VerdictBody>): schemas.Finding {
  const { verdict, reason, changes } = body.judgement;
  return {
    ...createFileView(firewall, body.volume, body.file),
    verdict,
    reason,
    leaf: index,
    group: verdict === 'clean' ? null : getGroupId({ index, body }),
    changes: changes.map(({ field, stored, original, at, sources }) => ({
      field,
      stored,
      original,
      at,
      estimated: isEstimated({ original, sources }),
      sources: [...sources],
    })),
  };
}

export function createGroupView(
  firewall: Firewall,
  { id, members }: FindingGroup,
): z.infer<typeof schemas.groupSchema> {
  const { volume, file, judgement } = members[0].body;
  const firstChanges = members.flatMap(({ body }) => body.judgement.changes.slice(0, 1));
  const span = getTimeSpan(firstChanges.flatMap(({ at, original }) => at ?? original ?? []));
  const estimates = firstChanges.filter(
    (change) => change.at === null && isEstimated(change) && [span.from, span.to].includes(change.original),
  );
  return {
    group: id,
    volume: firewall.markPath(volume),
    verdict: judgement.verdict,
    reason: judgement.reason,
    path: firewall.markPath(file.path),
    files: members.length,
    records: members.slice(0, MAX_GROUP_RECORD_COUNT).map(({ body }) => body.file.record),
    ...span,
    ...getEstimateFields(estimates),
  };
}

/** Returns the `estimateFields` of a result that gives the original times of `estimates`. */
export function getEstimateFields(estimates: readonly { readonly sources: readonly string[] }[]): {
  estimated?: true;
  sources?: string[];
} {
  if (estimates.length === 0) return {};
  return { estimated: true, sources: [...new Set(estimates.flatMap(({ sources }) => sources))] };
}

export function createFileView(
  firewall: Firewall,
  volume: string,
  { record, sequence, path, deleted }: VerdictBody['file'],
) {
  return { volume: firewall.markPath(volume), record, sequence, path: firewall.markPath(path), deleted };
}

export function createCoverageView(
  firewall: Firewall,
  { volume, records, journal, log, snapshots, witnesses = [], notes }: Coverage,
): z.infer<typeof schemas.coverageSchema> {
  return {
    volume: firewall.markPath(volume),
    records,
    journal,
    log,
    snapshots: snapshots.map(({ name, taken }) => ({ name: firewall.markPath(name), taken })),
    witnesses: [...new Set(witnesses.map(({ source }) => source))].map((source) => {
      const files = witnesses.filter((file) => file.source === source);
      const timestampCount = files.reduce((sum, file) => sum + file.facts, 0);
      return {
        source,
        files: files.length,
        facts: timestampCount,
        ...getTimeSpan(files.flatMap(({ from, to }) => [from ?? [], to ?? []].flat())),
      };
    }),
    notes: notes.map(({ kind, text }) => ({ kind, text: firewall.markMessage(text) })),
  };
}

/** Sorts `times` in place and returns the first and last. */
function getTimeSpan(times: string[]): { from: string | null; to: string | null } {
  times.sort();
  return { from: times.at(0) ?? null, to: times.at(-1) ?? null };
}
