import type { VerdictBody } from '../case/schema/bodies.ts';
import { timeCodec } from '../case/schema/codec.ts';
import { differsBeyondRounding } from '../engine/rules/predicates.ts';
import type { Finding } from '../mcp/schemas.ts';
import type { ToolOutput } from '../mcp/tool-calls.ts';
import type { RecordView } from '../mcp/tools/inspect-mft.ts';
import { getTargetArguments, type Run } from './run.ts';

const CALLER = { actor: 'sceptic' } as const;

/** A finding with its file's $MFT record and USN records. The gates' facts are deliberately excluded. */
interface ReviewInput {
  readonly finding: Finding;
  /** The timestamp writes, which name the source to check each change against. */
  readonly acts: NonNullable<VerdictBody['judgement']['acts']>;
  /** Undefined if the record was reused for another file. */
  readonly record: RecordView | undefined;
  readonly journal: ToolOutput<'inspect_usnjrnl'>['records'];
}

/** Each check returns an objection to the finding, or undefined. */
const OBJECTION_CHECKS = [
  checkStoredTimes,
  checkCreationAtStoredTime,
  checkCreationAtOriginalTime,
  checkWriteIsJournalled,
  checkWriteAfterCreation,
];

/** Tries to refute `finding` from its $MFT record and USN records, and audits the review. Returns the objections. */
export async function reviewByCode(
  run: Run,
  finding: Finding,
  { file, judgement }: VerdictBody,
  hasJournal: boolean,
): Promise<string[]> {
  const { tools, guard, imagePath } = run;
  const args = { image_path: imagePath, ...getTargetArguments(finding) };
  const currentRecord = (await tools.callTool('inspect_mft', args, CALLER).catch((error) => {
    if (finding.deleted && error.code === 'no-such-record') return undefined;
    throw error;
  })) as RecordView | undefined;
  // If the record was reused, its current contents are irrelevant to `finding`.
  const record = finding.deleted && currentRecord?.sequence !== finding.sequence ? undefined : currentRecord;
  // Freeing a record increments its sequence number.
  const sequences = [finding.sequence, ...(record && finding.deleted ? [finding.sequence - 1] : [])];
  const journal = [];
  for await (const records of hasJournal ? tools.readJournalPages(args, CALLER) : [])
    journal.push(...records.filter(({ sequence }) => sequences.includes(sequence)));
  const objections = findObjections({ finding, acts: judgement.acts ?? [], record, journal });
  const recordState = guard.recordStates.get(args);
  const agrees = objections.length === 0;
  const queued = !agrees || needsManualReview(finding.verdict);
  const text = objections.join(' ') || `Nothing in the record${hasJournal ? ' or the journal' : ''} refutes it.`;
  guard.auditStep(
    'review',
    CALLER,
    text,
    { leaf: finding.leaf, path: file.path, agrees, queued, calls: [...recordState.scepticCalls] },
    recordState,
  );
  return objections;
}

/** Returns true for verdicts that no journal can resolve. They are queued even without objections. */
export function needsManualReview(verdict: Finding['verdict']): boolean {
  return verdict === 'anomaly' || verdict === 'unreadable';
}

export function findObjections(input: ReviewInput): string[] {
  return OBJECTION_CHECKS.flatMap((check) => check(input) ?? []);
}

function checkStoredTimes({ finding, record }: ReviewInput): string | undefined {
  if (!record) return undefined;
  if (record.sequence !== finding.sequence) return 'The record now belongs to another file.';
  const change = finding.changes.find(({ field, stored }) => record.si?.[field] !== stored);
  return change && `The record does not store ${change.stored} as $SI ${change.field}.`;
}

function checkCreationAtStoredTime(input: ReviewInput): string | undefined {
  const creation = findCreationRecord(input);
  const change = findCreatedChange(input);
  if (!creation || !change || areTimesDifferent(creation.time, change.stored)) return undefined;
  return `$J has FILE_CREATE at the stored creation time (USN ${creation.usn}).`;
}

function checkCreationAtOriginalTime(input: ReviewInput): string | undefined {
  const creation = findCreationRecord(input);
  const change = findCreatedChange(input);
  if (!creation || !change?.original || !areTimesDifferent(creation.time, change.original)) return undefined;
  return `$J has FILE_CREATE at ${creation.time} (USN ${creation.usn}), not at the original time given.`;
}

/** Skips writes known only from an artifact, and $LogFile writes if `record.logged` is truncated. */
function checkWriteIsJournalled({ finding, acts, record, journal }: ReviewInput): string | undefined {
  const hasLog = record !== undefined && record.logged.length === record.logged_total;
  const isCheckable = ({ source, before }: ReviewInput['acts'][number]) =>
    source === '$J' || (source === '$LogFile' && before !== null && hasLog);
  const change = finding.changes.find(
    ({ field, at }) =>
      at !== null &&
      acts.some((write) => write.field === field && write.at === at && isCheckable(write)) &&
      !record?.logged.some(({ changes }) => changes.some((logged) => logged.field === field)) &&
      !journal.some(({ time, reasons }) => reasons.includes('BASIC_INFO_CHANGE') && !areTimesDifferent(time, at)),
  );
  return change && `Neither $J nor $LogFile shows $SI ${change.field} being set at ${change.at}.`;
}

function checkWriteAfterCreation({ journal }: ReviewInput): string | undefined {
  const basicInfoChanges = journal.filter(({ reasons }) => reasons.includes('BASIC_INFO_CHANGE'));
  if (basicInfoChanges.length === 0 || !basicInfoChanges.every(({ reasons }) => reasons.includes('FILE_CREATE')))
    return undefined;
  return `BASIC_INFO_CHANGE occurs only together with FILE_CREATE (USN ${basicInfoChanges[0].usn}), as in a file copy.`;
}

/** Requires FILE_CREATE alone. Reasons accumulate, so a record with more may be from the middle of the USN session. */
function findCreationRecord({ journal: [first] }: ReviewInput) {
  return first?.reasons.join() === 'FILE_CREATE' ? first : undefined;
}

function findCreatedChange({ finding }: ReviewInput) {
  return finding.changes.find(({ field }) => field === 'created');
}

function areTimesDifferent(first: string, second: string): boolean {
  const [a, b] = [first, second].map(timeCodec.decode) as Parameters<typeof differsBeyondRounding>;
  return differsBeyondRounding(a, b);
}
