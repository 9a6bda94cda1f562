import { isUnreadScan } from '../../case/identity.ts';
import { isGapNote, listInputGaps } from '../../case/inventory.ts';
import type { SignedScan } from '../../case/scan/finding-refs.ts';
import type { LogEntry, ScanOpen } from '../../case/schema/bodies.ts';
import { buildCaseState, compactVerdict, type HostState } from '../../case/state.ts';
import { wrapLine } from '../../core/terminal.ts';
import { escapeUnsafeCharacters, formatCount, formatList, formatNumber } from '../../core/text.ts';
import { VERDICTS } from '../../engine/rules/judgement.ts';
import type { DirectoryInventory } from '../../evidence/inventory.ts';
import { type CrossHostPattern, PatternCounter } from '../cross-host-patterns.ts';
import { getSourceLabel } from '../terms.ts';
import { formatTotals, formatVerdictCounts, wrapLabeledLine } from './scan-summary.ts';

const MAX_PATTERN_COUNT = 10;
const MAX_LISTED_HOST_COUNT = 5;
const MAX_NAME_WIDTH = 40;

/** Collects the scans of a sweep, and formats the hosts, the cross-host patterns, the totals and the unread inputs. */
export class SweepSummary {
  readonly #leaves: LogEntry[] = [];
  readonly #scanOpens: ScanOpen[] = [];
  #reusedCount = 0;

  addScan({ open, findings, close, reused }: SignedScan): void {
    this.#leaves.push(open);
    for (const { index, body } of findings) {
      const { changes, methods } = body.judgement;
      this.#leaves.push({ index, body: compactVerdict(body, { changes, methods }) });
    }
    this.#leaves.push(close);
    this.#scanOpens.push(open.body);
    if (reused && !isUnreadScan(open.body)) this.#reusedCount++;
  }

  /** @param nonEvidence The files in the swept directories that are not evidence. */
  *formatLines(nonEvidence: DirectoryInventory['nonEvidence'] = []): Generator<string> {
    const { hosts, unread, counts } = buildCaseState([this.#leaves]);
    const nameWidth = hosts.reduce(
      (maxWidth, { name }) => Math.max(maxWidth, Math.min(name.length, MAX_NAME_WIDTH)),
      0,
    );
    for (const host of hosts) yield* wrapLine(formatHostLine(host, nameWidth), nameWidth + 2);
    yield '';
    yield* formatPatterns(hosts);
    for (const host of hosts) yield* formatRelatedScans(host);
    if (this.#reusedCount > 0) {
      const reusedHosts = formatCount(this.#reusedCount, 'host');
      yield* wrapLabeledLine('resumed', `${reusedHosts} already in the case, and not signed again`);
    }
    yield* wrapLabeledLine('note', 'Outside the period that a host’s sources cover, clean is weak evidence.');

    const partialCount = hosts.filter(({ scans }) => scans.some(({ body }) => listInputGaps(body).length > 0)).length;
    const partialNote = partialCount > 0 ? `, ${formatNumber(partialCount)} only in part` : '';
    const hostRatio = `${formatNumber(hosts.length)} of ${formatCount(hosts.length + unread.length, 'host')}`;
    const ignored = nonEvidence.map(({ path, reason }) => `${path} (${reason})`);
    const ignoredText = `not evidence: ${formatList(ignored, MAX_LISTED_HOST_COUNT)}`;
    yield* formatTotals(
      `${hostRatio} read${partialNote}: ${formatVerdictCounts(counts)}`,
      [
        ...(ignored.length > 0 ? wrapLabeledLine('ignored', ignoredText) : []),
        ...this.#scanOpens.flatMap((open) => [...formatDiagnostics(open)]),
        ...this.#scanOpens.flatMap((open) => [...formatReadErrors(open)]),
      ],
      this.#scanOpens.reduce((sum, open) => sum + listInputGaps(open).length, 0),
    );
  }
}

function formatHostLine({ name, counts, current }: HostState, nameWidth: number): string {
  const verdictCounts = VERDICTS.filter((verdict) => counts[verdict] > 0).map(
    (verdict) => `${formatNumber(counts[verdict])} ${verdict}`,
  );
  const { volumes } = current.body;
  const sources = new Set(
    volumes.flatMap(({ journal, log, snapshots, witnesses = [] }) => [
      ...(journal
        ? [journal.from ? `$J ${truncateToMinute(journal.from)} to ${truncateToMinute(journal.to ?? '')}` : '$J']
        : []),
      ...(log ? ['$LogFile'] : []),
      ...(snapshots.length > 0 ? [formatCount(snapshots.length, 'snapshot')] : []),
      ...witnesses.map(({ source }) => getSourceLabel(source)),
    ]),
  );
  const volumesWithoutJournal = volumes.filter(({ journal, log }) => !journal && !log);
  if (volumesWithoutJournal.length === volumes.length) sources.add('no journal');
  else for (const { volume } of volumesWithoutJournal) sources.add(`no journal on ${volume}`);
  if (listInputGaps(current.body).length > 0) sources.add('read in part');
  return escapeUnsafeCharacters(
    `${`${name}:`.padEnd(nameWidth + 1)} ${verdictCounts.join(', ')} (${[...sources].join(', ')})`,
  );
}

function truncateToMinute(time: string): string {
  return time.replace(/:\d\d\.\d+Z$/, 'Z');
}

function* formatPatterns(hosts: readonly HostState[]): Generator<string> {
  const counter = new PatternCounter();
  for (const { name, findings } of hosts) for (const { body } of findings) counter.addFinding(name, body.judgement);
  const sharedPatterns = counter.listSharedPatterns();
  for (const [kind, label] of [
    ['time', 'same time'],
    ['method', 'same way'],
  ]) {
    const patternsOfKind = sharedPatterns.filter((pattern) => pattern.kind === kind);
    for (const pattern of patternsOfKind.slice(0, MAX_PATTERN_COUNT)) {
      yield* wrapLabeledLine(label, formatPattern(pattern));
    }
    const omittedCount = patternsOfKind.length - MAX_PATTERN_COUNT;
    if (omittedCount > 0)
      yield* wrapLabeledLine('', `and ${formatNumber(omittedCount)} more; unstomp report lists them`);
  }
}

function formatPattern({ value, hosts, fileCount }: CrossHostPattern): string {
  const hostNames = formatList(hosts, MAX_LISTED_HOST_COUNT);
  return `${value}: ${formatCount(fileCount, 'file')} on ${formatCount(hosts.length, 'host')} (${hostNames})`;
}

function* formatRelatedScans({ name, scans }: HostState): Generator<string> {
  const listEvidenceNames = (...states: string[]) =>
    scans.filter(({ state }) => states.includes(state)).map(({ body }) => body.evidence);
  const identical = listEvidenceNames('current', 'copy');
  const superseded = listEvidenceNames('superseded');
  if (identical.length > 1) {
    const names = formatList(identical, MAX_LISTED_HOST_COUNT);
    yield* wrapLabeledLine('identical', `${names} hold the same bytes, and count as one host`);
  }
  if (superseded.length > 0) {
    const names = formatList(superseded, MAX_LISTED_HOST_COUNT);
    yield* wrapLabeledLine('superseded', `${names}, by ${name}, which has the same $MFT`);
  }
}

function* formatDiagnostics(open: ScanOpen): Generator<string> {
  for (const { volume, notes } of open.volumes) {
    const location = open.evidence + (open.volumes.length > 1 ? `, ${volume}` : '');
    const shownNotes = notes.filter((note) => isGapNote(note) || note.kind === 'skewed');
    for (const { kind, text } of shownNotes) yield* wrapLabeledLine(kind, `${location}: ${text}`);
  }
}

function* formatReadErrors(open: ScanOpen): Generator<string> {
  for (const { name, cause } of open.refused) {
    yield* wrapLabeledLine('NOT READ', `${open.evidence}${isUnreadScan(open) ? '' : `, ${name}`}: ${cause}`);
  }
}
