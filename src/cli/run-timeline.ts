import { listInputGaps } from '../case/inventory.ts';
import { parseQueryWindow, type QueryScope, resolveScope } from '../case/query/scope.ts';
import type { TimelineSource } from '../case/query/timeline/event.ts';
import { requireSource, Timeline, type TimelineQuery } from '../case/query/timeline/timeline.ts';
import { isJournalCompleteInWindow } from '../case/query/timeline/usn-feed.ts';
import { type Examination, examineEvidence } from '../case/scan/examine.ts';
import type { Coverage } from '../case/schema/bodies.ts';
import { prefixErrorWithPath, UnstompError } from '../core/errors.ts';
import { clearProgress, isTerminal, printDiagnostic, printLines, showProgress } from '../core/output.ts';
import { escapeUnsafeCharacters, formatCount } from '../core/text.ts';
import { ChunkedOutput } from '../export/line-buffer.ts';
import { formatLabeledLine } from '../report/text/scan-summary.ts';
import { formatTimelineSummary, TimelineTable } from '../report/text/timeline.ts';
import { ExitStatus } from './exit-status.ts';
import type { EvidenceArguments } from './options.ts';
import { getOpenOptions } from './options.ts';

interface TimelineArguments extends EvidenceArguments, Omit<TimelineQuery, 'sources'> {
  readonly evidence: string;
  readonly around?: string;
  readonly source?: readonly string[];
  readonly format: 'table' | 'jsonl' | 'csv' | 'timesketch' | 'mftecmd';
  readonly all?: boolean;
  readonly out?: string;
}

interface Listing {
  readonly scope: QueryScope;
  readonly events: number;
  readonly folded?: number;
}

/** Signs nothing. The exit status reports only whether the timeline is complete, not whether there are findings. */
export async function runTimeline(args: TimelineArguments): Promise<ExitStatus> {
  const { evidence, format } = args;
  const query = parseTimelineQuery(args);
  const options = { ...getOpenOptions(args), privateKey: true, onProgress: showProgress };
  const examination = await examineEvidence(evidence, options).catch(prefixErrorWithPath(evidence));
  clearProgress();
  const { scope, events, folded } = await writeTimeline(examination, query, args);
  const summary = [...formatTimelineSummary(examination.open, scope, events, folded)];
  const damagedRecordCount = scope.volumes.reduce((sum, { volume }) => sum + volume.mft.damage.size, 0);
  const isComplete = damagedRecordCount === 0 && isScopeComplete(examination, scope);
  if (events === 0 && /^[^*?\\/]+$/.test(query.path ?? '')) {
    summary.push(formatLabeledLine('try', escapeUnsafeCharacters(`--path "*${query.path}*" for part of a name`)));
  }
  if (!isComplete) {
    const unreadPart = damagedRecordCount > 0 ? formatCount(damagedRecordCount, '$MFT record') : 'part of the evidence';
    summary.push(formatLabeledLine('INCOMPLETE', `${unreadPart} could not be read, so events may be missing`));
  }
  if (format === 'table') await printLines(events > 0 ? ['', ...summary] : summary);
  else summary.forEach(printDiagnostic);
  return isComplete ? ExitStatus.Clear : ExitStatus.Failed;
}

function parseTimelineQuery({
  around,
  within,
  from,
  to,
  path,
  volume,
  source,
  format,
}: TimelineArguments): TimelineQuery {
  if (format === 'mftecmd' && source?.some((name) => name !== 'usn')) {
    throw new UnstompError('usage', '--format mftecmd lists $J alone; for the $MFT, use scan --all --format mftecmd');
  }
  const anchor = around !== undefined && /^\d+$/.test(around) ? Number(around) : around;
  const query = { around: anchor, within, from, to, path, volume, sources: source as TimelineSource[] | undefined };
  parseQueryWindow(query);
  return query;
}

async function writeTimeline(
  examination: Examination,
  query: TimelineQuery,
  args: TimelineArguments,
): Promise<Listing> {
  const { format, all, out } = args;
  const { evidence } = examination.open;
  const chunks = new ChunkedOutput();
  if (format === 'mftecmd') {
    const scope = resolveScope(examination, query);
    requireSource(scope.volumes, 'usn');
    const events = await (await import('../export/mftecmd-journal.ts')).writeJournal(
      chunks,
      evidence,
      scope,
      query.path,
    );
    await chunks.flush();
    return { scope, events };
  }
  const timeline = new Timeline(examination, query);
  const listing = { scope: timeline.scope, events: timeline.length };
  if (format !== 'table') {
    await (await import('../export/timeline-formats.ts')).writeEvents(chunks, format, evidence, timeline);
    await chunks.flush();
    return listing;
  }
  const width = out === undefined && isTerminal(1) ? process.stdout.columns || undefined : undefined;
  const table = new TimelineTable(timeline.scope, { all, foldsEpisodes: query.path === undefined, width });
  for (const text of table.formatEvents(timeline)) {
    chunks.buffer.writeText(`${text}\n`);
    if (chunks.buffer.isFull && !(await chunks.sendChunk())) break;
  }
  await chunks.flush();
  return { ...listing, folded: table.foldedCount };
}

/** Returns true if every input of `volumes` was read. A gap in $J counts only if it overlaps `window`. */
function isScopeComplete({ open }: Examination, { volumes, window }: QueryScope): boolean {
  const volumeCoverage = volumes.map((judged) => {
    const coverage = open.volumes.find(({ volume }) => volume === judged.volume.name) as Coverage;
    const { journal } = judged.volume;
    const isOutside = ({ kind, source }: Coverage['notes'][number]) =>
      kind === 'damaged' && source === '$J' && journal && isJournalCompleteInWindow(journal, window);
    return { ...coverage, notes: coverage.notes.filter((note) => !isOutside(note)) };
  });
  return listInputGaps({ ...open, volumes: volumeCoverage }).length === 0;
}
