import { isEstimated } from '../../case/query/estimate.ts';
import type { VerdictBody } from '../../case/schema/bodies.ts';
import { formatList } from '../../core/text.ts';
import type { Verdict } from '../../engine/rules/judgement.ts';
import { getSourceLabel } from '../terms.ts';
import { formatDayAndTime } from './time-format.ts';

export type TimestampChange = VerdictBody['judgement']['changes'][number];

/** Returns true if the original time can be stated as fact: the change is recorded, and two sources agree. */
export function isOriginalEstablished(change: TimestampChange, verdict: Verdict): boolean {
  return verdict !== 'anomaly' && change.original !== null && !isEstimated(change);
}

/** Names the sources of the original time, and says if it is an estimate. */
export function describeOriginalBasis(change: TimestampChange, verdict: Verdict): string {
  const { sources } = change;
  const sourceText =
    sources.length > 0 && `from ${formatList(sources.map(getSourceLabel))}${isEstimated(change) ? ' alone' : ''}`;
  return [!isOriginalEstablished(change, verdict) && 'an estimate', sourceText].filter(Boolean).join(' ');
}

/** Describes the finding's first changed timestamp for a non-specialist. */
export function describeFinding({ judgement, file }: VerdictBody): string {
  const [change] = judgement.changes;
  if (!change) return judgement.summary;
  const { field, stored, original } = change;
  const event = field === 'changed' ? 'its record last changed' : `it was ${field}`;
  const describeOriginal = isOriginalEstablished(change, judgement.verdict)
    ? (time: string) => `The original time was ${time}.`
    : (time: string) =>
        `The evidence points instead to ${time}, which is ${describeOriginalBasis(change, judgement.verdict)}.`;
  return [
    `This ${file.directory ? 'directory' : 'file'} claims that ${event} on ${formatDayAndTime(stored)}.`,
    original && describeOriginal(formatDayAndTime(original)),
    describeLastWrite(change, judgement),
  ]
    .filter(Boolean)
    .join(' ');
}

/** The last write may have replaced an intermediate value, such as one set by a copy, rather than the original. */
function describeLastWrite(
  { field, at, stored, original }: TimestampChange,
  { verdict, acts }: VerdictBody['judgement'],
) {
  if (!at) return null;
  const write = acts?.findLast((write) => write.field === field && write.after === stored);
  if (verdict !== 'confirmed' && !write) return `A change is recorded at ${formatDayAndTime(at)}.`;
  const replaced = write?.before && write.before !== original ? `, in place of ${formatDayAndTime(write.before)}` : '';
  return `The claimed time was set on ${formatDayAndTime(at)}${replaced}.`;
}
