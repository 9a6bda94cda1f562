import { isGapNote } from '../../case/inventory.ts';
import type { Coverage } from '../../case/schema/bodies.ts';
import { formatCount, formatList } from '../../core/text.ts';
import { quoteName } from './labels.ts';
import { formatLocation, type Host, type Report } from './model.ts';
import { formatTimeRange, formatTimeSpan } from './time-format.ts';

const MAX_LOCATION_COUNT = 4;
const MAX_PERIOD_COUNT = 2;

interface VolumeCoverage {
  readonly location: string;
  readonly coverage: Coverage;
}

type SentenceTemplate = (names: string) => string;

/** Returns one sentence for each limitation of the evidence, most serious first. */
export function listLimitations({ hosts, unread, counts, cases, findings }: Report): string[] {
  const volumes = hosts.flatMap(({ name, current: { body } }) =>
    body.volumes.map((coverage) => ({ location: formatLocation(name, body, coverage.volume), coverage })),
  );
  const describeHosts = (predicate: (host: Host) => unknown, template: SentenceTemplate) =>
    formatLimitation(
      hosts.filter(predicate).map(({ name }) => name),
      template,
    );
  const describeVolumes = (predicate: (coverage: Coverage) => unknown, template: SentenceTemplate) =>
    formatLimitation(
      volumes.filter(({ coverage }) => predicate(coverage)).map(({ location }) => location),
      template,
    );
  const supersededCount = findings.filter(({ now }) => now !== null).length;
  return [
    formatLimitation(
      unread.map(({ body }) => body.evidence),
      (names) => `Nothing is known about ${names}: the evidence could not be read.`,
    ),
    describeHosts(
      ({ current }) => current.close === null,
      (names) => `The scan of ${names} is incomplete, so findings may be missing.`,
    ),
    describeHosts(
      ({ current }) => current.body.refused.length > 0,
      (names) => `Part of ${names} could not be read.`,
    ),
    describeHosts(
      ({ current }) => current.body.refused.some(({ code }) => code === 'encrypted'),
      (names) => `Encrypted data on ${names} was not examined.`,
    ),
    formatLimitation(
      hosts.flatMap(({ scans }) => scans.flatMap(({ state, body }) => (state === 'unread' ? body.evidence : []))),
      (names) =>
        `At first ${names} could not be read. That a later scan read the same evidence is the examiner’s statement.`,
    ),
    supersededCount > 0 &&
      `Scans of one host disagree on ${formatCount(supersededCount, 'file')}. The more serious verdict is counted, and marked as superseded.`,
    describeVolumes(
      ({ journal, log }) => !journal && !log,
      (names) =>
        `No $J or $LogFile came with ${names}. Without one, a rewrite can seldom be confirmed and may go unseen.`,
    ),
    describeJournalPeriods(volumes.filter(({ coverage }) => coverage.journal || coverage.log)),
    describeVolumes(
      ({ journal, log }) => !journal !== !log,
      (names) => `One of the two journals is missing for ${names}, so less can be confirmed there.`,
    ),
    describeVolumes(
      ({ notes }) => notes.some(isGapNote),
      (names) =>
        `A source of ${names} is damaged, truncated or unusable, so findings may be missing. Coverage says which.`,
    ),
    counts.unreadable > 0 && `${formatCount(counts.unreadable, 'record was', 'records were')} too damaged to judge.`,
    cases.some(({ signer }) => signer?.demo) &&
      'The public demo key signed these results, and it cannot confirm a finding or show who signed.',
    'The evidence can show that a time was changed, but not by whom or why.',
  ].filter((limitation) => typeof limitation === 'string');
}

function formatLimitation(names: readonly string[], template: SentenceTemplate): string | false {
  return names.length > 0 && template(formatList(names.map(quoteName), MAX_LOCATION_COUNT));
}

function describeJournalPeriods(volumes: readonly VolumeCoverage[]): string | false {
  const periods = volumes.flatMap(({ location, coverage: { journal, log } }) => {
    const { from, to } = journal ?? log ?? {};
    return from && to
      ? `The journal of ${quoteName(location)} covers ${formatTimeSpan(from, to)}: ${formatTimeRange(from, to)}.`
      : [];
  });
  const covered =
    periods.length === volumes.length && periods.length <= MAX_PERIOD_COUNT
      ? periods.join(' ')
      : formatLimitation(
          volumes.map(({ location }) => location),
          (names) => `A journal came with ${names}, and covers only the period shown under Coverage.`,
        );
  return volumes.length > 0 && `${covered} A rewrite at another time may have left no trace.`;
}
