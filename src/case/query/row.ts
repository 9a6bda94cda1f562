import type { LogEntry, VerdictBody } from '../schema/bodies.ts';
import { isEstimated } from './estimate.ts';

type File = VerdictBody['file'];
type Judgement = VerdictBody['judgement'];

export type RowChange = Judgement['changes'][number] & {
  /** True if fewer than two sources give `original`. It is derived, and is not a field of the leaf. */
  readonly estimated: boolean;
};

/** One line of `--format jsonl`. */
export interface Row
  extends Pick<File, 'record' | 'sequence' | 'path' | 'deleted' | 'directory' | 'si' | 'fn'>,
    Pick<Judgement, 'verdict' | 'reason'>,
    Partial<Pick<Judgement, 'summary' | 'methods' | 'donors' | 'group' | 'acts'>> {
  readonly changes: readonly RowChange[];
  /** Present only when several evidence items are scanned together. */
  readonly evidence?: string;
  readonly volume: string;
  /** Null for a clean record, which has no leaf. */
  readonly leaf: number | null;
}

/** Converts a verdict leaf to an output row. */
export function createRow({ index, body }: LogEntry<VerdictBody>, includeEvidence = false): Row {
  const { record, sequence, path, deleted, directory, si, fn } = body.file;
  const { verdict, reason, summary, changes, methods, donors, group, acts = [] } = body.judgement;
  const orderTimes = (times: File['si']) =>
    times && { created: times.created, modified: times.modified, changed: times.changed, accessed: times.accessed };
  return {
    record,
    sequence,
    path,
    verdict,
    reason,
    leaf: index,
    si: orderTimes(si),
    fn: orderTimes(fn),
    // Keys are listed explicitly, so that their order is the same for a new leaf and one parsed from canonical JSON.
    changes: changes.map(({ field, original, stored, at, sources }) => ({
      field,
      original,
      stored,
      at,
      sources,
      estimated: isEstimated({ original, sources }),
    })),
    ...(includeEvidence ? { evidence: body.evidence } : {}),
    volume: body.volume,
    deleted,
    directory,
    summary,
    methods: methods.map(({ name, detail, tools }) => ({ name, detail, tools })),
    donors: donors.map(({ record, path }) => ({ record, path })),
    group,
    acts: acts.map(({ field, before, after, at, source, cause, process }) => ({
      field,
      before,
      after,
      at,
      source,
      cause,
      process,
    })),
  };
}
