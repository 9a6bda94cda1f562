import { formatEstimate, isEstimated } from '../../case/query/estimate.ts';
import type { Explanation } from '../../case/query/record-history.ts';
import type { VerdictBody } from '../../case/schema/bodies.ts';
import { FIELDS } from '../../core/filetime.ts';
import { wrapLine } from '../../core/terminal.ts';
import { escapeUnsafeCharacters, formatCount } from '../../core/text.ts';
import { describeRank } from '../../engine/judge.ts';
import { GATES } from '../../engine/rules/judgement.ts';
import { SystemRecord } from '../../ntfs/mft/file-record.ts';
import { getCauseName, getSourceLabel, getTimestampLabel } from '../terms.ts';
import { formatTimestampWrite, formatVerdict } from './findings-table.ts';

type Facts = NonNullable<VerdictBody['facts']>;

interface HistoryEvent {
  readonly time: string | null;
  readonly source: string;
  readonly lines: readonly string[];
}

const TIME_WIDTH = 30;
const SOURCE_WIDTH = 12;
const EVENT_COLUMN = 2 + TIME_WIDTH + SOURCE_WIDTH;
/** The number of USN sessions shown at each end of a long history, in addition to those that the rules used. */
const EDGE_SESSION_COUNT = 25;

const CREATION_DESCRIPTIONS = {
  'fn-created': 'created, according to $FN',
  'fn-changed': '$FN entry-changed: last changed before a rename, so it existed by then',
  'si-changed': '$SI entry-changed: it existed by then',
  'record-number': 'neighboring $MFT records were first allocated',
} as const;

const RELATION_DESCRIPTIONS = { was: 'was', 'not-before': 'cannot be before', 'not-after': 'cannot be after' } as const;

/** Yields the verdict, the stored timestamps, the history, the gate results and the tested causes of one file. */
export function* formatExplanation({ body, detail, journal }: Explanation): Generator<string> {
  const { file, facts, judgement } = body;
  yield escapeUnsafeCharacters(file.path || '[no name]');
  yield `record ${file.record}, sequence ${file.sequence}, $MFT offset ${file.offset}${file.deleted ? ', deleted' : ''}`;
  for (const { path } of detail?.names ?? []) {
    if (path !== file.path && file.record !== SystemRecord.Root) yield `also ${escapeUnsafeCharacters(path)}`;
  }
  yield '';
  yield* formatJudgement(body);
  if (!facts) return;
  if (facts.group) yield `  group ${facts.group.id}, of ${formatCount(facts.group.files, 'file')}`;
  const copySource = facts.lookalikes.both.twin ?? facts.lookalikes.modified.twin;
  if (copySource && judgement.reason === 'copied') yield `  possible copy source: record ${copySource.record}`;
  yield '';
  const fnHeading = file.fn ? `$FN, offset ${facts.fnOffset}` : '';
  yield `${'STORED'.padEnd(12)}${`$SI, offset ${facts.siOffset}`.padEnd(TIME_WIDTH)}${fnHeading}`;
  for (const field of FIELDS) {
    yield `  ${field.padEnd(10)}${file.si?.[field].padEnd(TIME_WIDTH)}${file.fn?.[field] ?? ''}`;
  }
  yield* ['', 'HISTORY'];
  for (const { time, source, lines } of listHistoryEvents(body, facts, journal)) {
    const sourceColumn = `${escapeUnsafeCharacters(getSourceLabel(source))} `.padEnd(SOURCE_WIDTH);
    yield* wrapLine(`  ${(time ?? 'time not recorded').padEnd(TIME_WIDTH)}${sourceColumn}${lines[0]}`, EVENT_COLUMN);
    for (const line of lines.slice(1)) yield* wrapLine(' '.repeat(EVENT_COLUMN) + line, EVENT_COLUMN);
  }
  yield* ['', 'GATES'];
  for (const name of GATES) {
    yield `  ${name.padEnd(15)}${judgement.gates[name].result}`;
    for (const fact of judgement.gates[name].facts) yield* wrapLine(`      ${escapeUnsafeCharacters(fact)}`, 8);
  }
  yield* formatTestedCauses(body);
  yield* formatRank(body);
}

function* formatJudgement({ judgement }: VerdictBody): Generator<string> {
  const { verdict, reason, summary, changes, donors, methods } = judgement;
  yield* wrapLine(`${formatVerdict(verdict)} (${reason}): ${escapeUnsafeCharacters(summary)}`, 4);
  for (const change of changes) {
    const { field, stored, original, sources } = change;
    const basis = isEstimated(change) ? formatEstimate(change) : sources.map(getSourceLabel).join(', ');
    const originalText = original ? `${original} (${escapeUnsafeCharacters(basis)})` : 'unknown';
    yield* wrapLine(`  ${getTimestampLabel(field)} is ${stored}; the original is ${originalText}`, 4);
  }
  for (const { record, path } of donors) yield `  possible donor: ${escapeUnsafeCharacters(path)} (record ${record})`;
  const tools = [...new Set(methods.flatMap(({ tools }) => tools))];
  if (tools.length === 0) return;
  yield* wrapLine(`  the SetFileTime call fits ${tools.join(' or ')}, but any program can make the same call`, 4);
}

function* formatTestedCauses({ judgement: { steps = [] } }: VerdictBody): Generator<string> {
  const causeSteps = steps.filter(({ stage }) => stage === 'causes');
  if (causeSteps.length > 0) yield* ['', 'ORDINARY CAUSES'];
  let previousHeading: string | undefined;
  for (const { rule, outcome, values } of causeSteps) {
    const heading = `  for ${getTimestampLabel(`${values.field}`)}${values.at ? `, set at ${values.at}` : ''}`;
    if (heading !== previousHeading) yield heading;
    previousHeading = heading;
    const causeName = outcome === 'refuted' ? 'every other cause' : `${getCauseName(rule)} (${rule})`;
    yield* wrapLine(`      ${outcome.padEnd(10)}${causeName}`, 16);
  }
}

function* formatRank({ judgement: { verdict, steps = [], score } }: VerdictBody): Generator<string> {
  const signals = steps.filter(({ stage }) => stage === 'rank').map(({ rule, values }) => `${rule} ${values.points}`);
  if (signals.length === 0) return;
  yield* ['', 'RANK'];
  if (verdict === 'anomaly') yield* wrapLine(`  ${escapeUnsafeCharacters(describeRank(steps))}`, 2);
  yield* wrapLine(`  score ${score}: ${signals.join(', ')}`, 4);
}

function listHistoryEvents(body: VerdictBody, facts: Facts, journal: Explanation['journal']): HistoryEvent[] {
  const events = [
    ...listCreationEvents(body, facts),
    ...listUsnEvents(facts, journal),
    ...listLogFileEvents(body, facts),
    ...listArtifactEvents(facts),
  ];
  // Events without a time sort last. The sort is stable, so equal times keep the order of their source.
  return events.sort((a, b) => Number((a.time ?? '~') > (b.time ?? '~')) - Number((a.time ?? '~') < (b.time ?? '~')));
}

/**
 * Returns the inferred creation as an event. Returns none if a journal records the creation, or if another source shows
 * that $FILE_NAME was forged too.
 */
function listCreationEvents({ judgement }: VerdictBody, { arrival, fnOffset, delivery, log }: Facts): HistoryEvent[] {
  const created = judgement.changes.find(({ field }) => field === 'created');
  const isForged =
    created?.original != null && arrival?.from === 'fn-created' && !created.sources.includes('$FILE_NAME');
  if (!arrival || arrival.from === 'journal' || isForged || log?.initial) return [];
  const otherFileCount = (delivery?.files ?? 1) - 1;
  const batchNote =
    otherFileCount > 0
      ? `, in a batch with ${formatCount(otherFileCount, 'other file')} whose timestamps were set`
      : '';
  const estimateNote = created?.original === arrival.time && isEstimated(created) ? ' (estimated)' : '';
  return [
    {
      time: arrival.time,
      source: '$MFT',
      lines: [`${CREATION_DESCRIPTIONS[arrival.from]}${estimateNote}${batchNote}  (offset ${fnOffset})`],
    },
  ];
}

/** Returns one event for each USN session, with the time of its first record and the reasons of its last. */
function listUsnEvents({ journal }: Facts, records: Explanation['journal']): HistoryEvent[] {
  const sessionsByLastUsn = new Map(journal?.opens.map((session) => [session.lastUsn, session]));
  const endRecords = records.filter(({ usn, reasons }) => reasons.includes('CLOSE') || sessionsByLastUsn.has(usn));
  const isShown = (usn: number, index: number) =>
    sessionsByLastUsn.has(usn) || index < EDGE_SESSION_COUNT || index >= endRecords.length - EDGE_SESSION_COUNT;
  const previousEndUsns = new Map(endRecords.map((endRecord, index) => [endRecord, endRecords[index - 1]?.usn ?? -1]));
  let previousPath: string | undefined;
  let startIndex = 0;
  const events = endRecords.flatMap((endRecord, index) => {
    while (records[startIndex].usn <= (previousEndUsns.get(endRecord) ?? -1)) startIndex++;
    const { time, usn, offset } = records[startIndex];
    const session = sessionsByLastUsn.get(endRecord.usn);
    if (!isShown(endRecord.usn, index)) {
      return isShown(endRecords[index - 1].usn, index - 1)
        ? { time, source: '$J', lines: ['more USN records, which unstomp timeline lists'] }
        : [];
    }
    const lines = [`${endRecord.reasons.join(' ')}  (USN ${usn}, offset ${offset})`];
    if (endRecord.path !== previousPath) lines.push(`named ${escapeUnsafeCharacters(endRecord.path)}`);
    previousPath = endRecord.path;
    if (typeof session?.takeover?.from === 'number')
      lines.push(`took a name just freed by record ${session.takeover.from}`);
    if (session?.setAt && session.changesAttributes) lines.push('its attributes changed');
    return { time, source: journal?.source ?? '$J', lines };
  });
  return events;
}

function listLogFileEvents({ judgement: { acts = [] } }: VerdictBody, { log }: Facts): HistoryEvent[] {
  const formatPosition = ({ lsn, offset }: { lsn: number; offset: number }) => `  (LSN ${lsn}, offset ${offset})`;
  const initialEvent = log?.initial && {
    time: log.initial.times.changed,
    source: '$LogFile',
    lines: [`$MFT record initialized with $SI created ${log.initial.times.created}${formatPosition(log.initial)}`],
  };
  const writeEvents = acts
    .filter(({ before }) => before !== null)
    .map((write) => {
      const field = write.field as 'created';
      const update = log?.updates.find(
        ({ before, after }) => before[field] === write.before && after[field] === write.after,
      );
      return {
        time: write.at,
        source: write.source,
        lines: [`${formatTimestampWrite(write)}${update ? formatPosition(update) : ''}`],
      };
    });
  return [...(initialEvent ? [initialEvent] : []), ...writeEvents];
}

function listArtifactEvents({ observations }: Facts): HistoryEvent[] {
  return observations.flatMap(({ source, event, field, relation, value, at, file, offset, tie }) => {
    if (relation === 'set-to') return [];
    const location = `${escapeUnsafeCharacters(file)}${offset > 0 ? `, offset ${offset}` : ''}${tie === 'path' ? ', matched by path only' : ''}`;
    return {
      time: at,
      source,
      lines: [`${event}: ${getTimestampLabel(field)} ${RELATION_DESCRIPTIONS[relation]} ${value}  (${location})`],
    };
  });
}

/**
 * Returns `content` as lines that are safe to print. Decodes it as UTF-16LE after a byte order mark, and otherwise as
 * UTF-8.
 */
export function formatResidentContent(content: Buffer | undefined): string[] {
  if (!content) return ['[not stored in the $MFT record: only files of a few hundred bytes are]'];
  const text = new TextDecoder(content[0] === 0xff && content[1] === 0xfe ? 'utf-16le' : 'utf-8').decode(content);
  return text.split(/\r?\n/).map(escapeUnsafeCharacters);
}
