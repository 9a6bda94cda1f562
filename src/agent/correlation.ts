import { FileKind, getFileKind } from '../case/query/file-kind.ts';
import type { ContextEvents } from '../case/schema/bodies.ts';
import { UnstompError } from '../core/errors.ts';
import { type FindingGroup, type FindingLeaf, getFindingIndex } from '../mcp/findings.ts';
import type { ToolInput, ToolOutput } from '../mcp/tool-calls.ts';
import type { Run } from './run.ts';
import type { VerifiedScan } from './verified-scan.ts';

type NearbyEvent = ContextEvents['events'][number];

/** The time at which a finding was created or had its timestamps set. */
interface Anchor {
  readonly time: string;
  readonly action: 'was created' | 'was changed';
  readonly record: number;
  readonly path: string;
}

/** An event and its relation to a finding. `why` contains no text from the evidence. */
export interface Link extends Omit<NearbyEvent, 'event'> {
  readonly why: string;
}

export interface Links {
  /** Programs that set a finding's timestamps, or may have created the file. */
  readonly suspects: Link[];
  readonly related: Link[];
  readonly ran: Link[];
  /** All other events. Signed under this name in `context` leaves. */
  readonly arrived: Link[];
}

/** The events around one group of findings. */
export interface GroupContext extends Links {
  readonly group: FindingGroup;
  /** The number of the group's findings whose nearby events were searched. */
  readonly correlatedCount: number;
}

/** Windows names a Prefetch file after the first 29 characters of the program's name, plus a hash of its path. */
const PREFETCH_NAME_LENGTH = 29;
const PREFETCH_SUFFIX = /-[0-9a-f]{8}\.pf$/i;
/** Windows writes a Prefetch file about 10 s after the program starts, and a dropper often finishes sooner. */
const PREFETCH_DELAY_SECONDS = 15;
const CREATION_EVENTS = new Set(['created', 'arrived']);

/** More related events than this around one anchor suggest an installer, so none is reported as related. */
const MAX_RELATED_EVENT_COUNT = 4;

/** Each search scans the whole volume, so the number of searches is bounded independently of the finding count. */
const MAX_GROUP_COUNT = 8;
const MAX_MEMBER_COUNT = 6;
/** Per flagged program. */
const MAX_EXECUTION_COUNT = 2;
/** A timestamp write closer than this to the file's creation shares the creation's anchor. */
const MIN_ANCHOR_GAP_SECONDS = 60;
const CALLER = { actor: 'code' } as const;
/** Names and times on disk are arbitrary. A search that fails with one of these codes yields no events. */
const UNSEARCHABLE_CODES = new Set(['bad-time', 'bad-pattern', 'bad-arguments', 'no-arrival']);

type Search = (query: Omit<ToolInput<'inspect_mft'>, 'image_path'>) => Promise<Partial<ToolOutput<'inspect_mft'>>>;

/** Collects and audits the events around the most serious groups: executions, creations and related files. */
export async function correlateGroups(run: Run, scan: VerifiedScan): Promise<GroupContext[]> {
  const groups = getFindingIndex(scan).groups.filter(
    ({ members }) => members[0].body.judgement.verdict !== 'unreadable',
  );
  const contexts = [];
  for (const group of groups.slice(0, MAX_GROUP_COUNT)) {
    const { index: leaf, body } = group.members[0];
    const { witnesses = [] } = scan.open.body.volumes.find(({ volume }) => volume === body.volume) ?? {};
    const members = group.members.slice(0, MAX_MEMBER_COUNT);
    const links = await collectLinks(
      run,
      group,
      members,
      witnesses.some(({ source, facts }) => source === 'Prefetch' && facts > 0),
    );
    const related = links.suspects.concat(links.related);
    const text = `Around ${group.id}: ${related.length} related, ${links.ran.length} ran, ${links.arrived.length} other.`;
    const details = { leaf, group: group.id, related, ran: links.ran, arrived: links.arrived };
    const { record, path } = body.file;
    run.guard.auditStep('context', CALLER, text, details, { record, path, volume: body.volume });
    contexts.push({ group, correlatedCount: members.length, ...links });
  }
  return contexts;
}

async function collectLinks(
  run: Run,
  group: FindingGroup,
  members: readonly FindingLeaf[],
  hasPrefetch: boolean,
): Promise<Links> {
  const search = createSearch(run, members[0].body.volume);
  const groupPaths = new Set(group.members.map(({ body }) => body.file.path));
  const memberLinks: Links[] = [];
  for (const member of members) {
    memberLinks.push({
      suspects: listWritingProcesses(member),
      related: [],
      ran: await findExecutions(run, search, member, hasPrefetch),
      arrived: [],
    });
    for (const anchor of getAnchors(member)) {
      // A record number refers to the record's current file. Searching by it also prioritizes that file's directory.
      const isByRecord = anchor.action === 'was created' && !member.body.file.deleted;
      const { centre, nearby = [] } = await search({ around: isByRecord ? anchor.record : anchor.time });
      const otherEvents = nearby
        .map((event) => restoreEvent(run, event))
        .filter(({ path, event }) => event === 'ran' || !groupPaths.has(path));
      memberLinks.push(classifyEvents({ ...anchor, time: centre ?? anchor.time }, otherEvents));
    }
  }
  const seenKeys = new Set<string>();
  const mergeSection = (section: keyof Links) =>
    memberLinks
      .flatMap((links) => links[section])
      .filter(({ time, path }) => !seenKeys.has(`${time} ${path}`) && seenKeys.add(`${time} ${path}`))
      .sort((a, b) => getElapsedSeconds(b.time, a.time));
  return {
    suspects: mergeSection('suspects'),
    related: mergeSection('related'),
    ran: mergeSection('ran'),
    arrived: mergeSection('arrived'),
  };
}

/** Returns the finding's creation time, and the time of its timestamp write unless the two are close. */
function getAnchors({ body: { file, judgement } }: FindingLeaf): Anchor[] {
  const { record, path } = file;
  const created = judgement.changes.find(({ field }) => field === 'created');
  const creationTime = created ? created.original : file.si?.created;
  const writeTime = judgement.changes[0]?.at;
  const anchors: Anchor[] = creationTime ? [{ record, path, time: creationTime, action: 'was created' }] : [];
  if (writeTime && !(creationTime && Math.abs(getElapsedSeconds(creationTime, writeTime)) < MIN_ANCHOR_GAP_SECONDS))
    anchors.push({ record, path, time: writeTime, action: 'was changed' });
  return anchors;
}

function listWritingProcesses({ body: { file, judgement } }: FindingLeaf): Link[] {
  return (judgement.acts ?? []).flatMap(({ process, at, source, field }) =>
    process && at
      ? { time: at, source, record: null, path: process, why: `set $SI ${field} of record ${file.record}` }
      : [],
  );
}

/**
 * Finds executions of `finding`, if it is a program. Unless `hasPrefetch`, uses the Prefetch file names in the $MFT.
 */
async function findExecutions(run: Run, search: Search, finding: FindingLeaf, hasPrefetch: boolean): Promise<Link[]> {
  const { record, path } = finding.body.file;
  if (getFileKind(path) !== FileKind.Program) return [];
  if (hasPrefetch) {
    const { events = [] } = await search({ name: run.firewall.markPath(path).untrusted, sources: ['witness'] });
    const executions = events.filter(({ event }) => event === 'ran').map((event) => restoreEvent(run, event));
    return executions
      .slice(0, MAX_EXECUTION_COUNT)
      .map(({ event: _, ...link }) => ({ ...link, why: `record ${record} itself ran` }));
  }
  const name = `${getFileName(path).slice(0, PREFETCH_NAME_LENGTH)}-????????.pf`;
  const { files = [] } = await search({ name, from: getAnchors(finding)[0]?.time });
  // A Prefetch file created before the finding belongs to another program with the same name.
  return files
    .flatMap(({ event, time, ...file }) => (event === 'arrived' && time ? { time, ...file } : []))
    .slice(0, MAX_EXECUTION_COUNT)
    .map(({ time, record: prefetchRecord, path }) => ({
      time,
      source: '$MFT',
      record: prefetchRecord,
      path: run.firewall.restoreNames(path.untrusted),
      why: `a program with the name of record ${record} ran: this Prefetch file was created`,
    }));
}

function createSearch({ tools, firewall, imagePath }: Run, volumeName: string): Search {
  const volume = firewall.markPath(volumeName).untrusted;
  return (query) =>
    tools.callTool('inspect_mft', { image_path: imagePath, volume, ...query }, CALLER).catch((error) => {
      if (error instanceof UnstompError && UNSEARCHABLE_CODES.has(error.code)) return {};
      throw error;
    });
}

/** Classifies the `nearby` events by their relation to `anchor`. */
export function classifyEvents(anchor: Anchor, nearby: readonly NearbyEvent[]): Links {
  const links: Links = { suspects: [], related: [], ran: [], arrived: [] };
  const executions = nearby.filter(isExecution);
  const isBatch = nearby.filter(({ path }) => describeRelation(anchor, path)).length > MAX_RELATED_EVENT_COUNT;
  for (const nearbyEvent of nearby) {
    const { event, ...link } = nearbyEvent;
    const eventLabel = CREATION_EVENTS.has(event) ? 'created' : event;
    const interval = `${formatInterval(anchor.time, link.time)} record ${anchor.record} ${anchor.action}`;
    const relation = isBatch ? undefined : describeRelation(anchor, link.path);
    if (isExecution(nearbyEvent)) links.ran.push({ ...link, why: `${describeExecution(nearbyEvent)} ${interval}` });
    else if (isCreatedAndRunBefore(anchor, nearbyEvent, executions)) {
      const role = anchor.action === 'was created' ? 'possible dropper' : 'may have set the times';
      links.suspects.push({ ...link, why: `${role}: a program created ${interval}, and run in between` });
    } else if (relation) links.related.push({ ...link, why: `${relation}, ${eventLabel} ${interval}` });
    else links.arrived.push({ ...link, why: `${eventLabel} ${interval}` });
  }
  return links;
}

/** Returns true if the event creates a program that then ran before `anchor`, as a dropper must. */
function isCreatedAndRunBefore(
  anchor: Anchor,
  { time, event, path }: NearbyEvent,
  executions: readonly NearbyEvent[],
): boolean {
  if (getFileKind(path) !== FileKind.Program || !CREATION_EVENTS.has(event) || time > anchor.time) return false;
  return executions.some(
    (execution) =>
      isExecutionOfProgram(execution, path) && time <= execution.time && hasStartedBy(execution, anchor.time),
  );
}

function describeRelation(anchor: Anchor, path: string): string | undefined {
  const directory = getDirectoryPath(anchor.path);
  // Sharing the root directory is not a relation.
  if (directory !== '' && path === directory) return 'the finding’s directory';
  if (directory !== '' && getDirectoryPath(path) === directory) return 'in the same directory';
  return getFileKind(path) === FileKind.Program ? 'a program, script or LNK' : undefined;
}

function isExecution({ event, path }: NearbyEvent): boolean {
  return event === 'ran' || (PREFETCH_SUFFIX.test(path) && event !== 'deleted');
}

function hasStartedBy(execution: NearbyEvent, time: string): boolean {
  return getElapsedSeconds(time, execution.time) <= (execution.event === 'ran' ? 0 : PREFETCH_DELAY_SECONDS);
}

function isExecutionOfProgram(execution: NearbyEvent, program: string): boolean {
  if (execution.event === 'ran') return execution.path.toUpperCase() === program.toUpperCase();
  return (
    getFileName(execution.path).replace(PREFETCH_SUFFIX, '').toUpperCase() ===
    getFileName(program).slice(0, PREFETCH_NAME_LENGTH).toUpperCase()
  );
}

function describeExecution({ event }: NearbyEvent): string {
  return event === 'ran'
    ? 'ran'
    : `its program ran: this Prefetch file was ${CREATION_EVENTS.has(event) ? 'created' : 'written'}`;
}

function getFileName(path: string): string {
  return path.slice(path.lastIndexOf('\\') + 1);
}

function getDirectoryPath(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf('\\')));
}

function getElapsedSeconds(from: string, to: string): number {
  return (Date.parse(to) - Date.parse(from)) / 1000;
}

/** Formats the time from `from` to `to`, such as `1 min 47 s before`. */
function formatInterval(from: string, to: string): string {
  const elapsedSeconds = getElapsedSeconds(from, to);
  const seconds = Math.round(Math.abs(elapsedSeconds));
  const duration =
    seconds === 0 ? 'just' : seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${duration} ${elapsedSeconds < 0 ? 'before' : 'after'}`;
}

function restoreEvent(
  { firewall }: Run,
  { time, source, event, record, path }: NonNullable<ToolOutput<'inspect_mft'>['nearby']>[number],
): NearbyEvent {
  return { time, source, event, record, path: firewall.restoreNames(path.untrusted) };
}
