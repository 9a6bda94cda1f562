import type { AuditBody, LogEntry } from '../../case/schema/bodies.ts';
import type { CaseLeaf, CaseState, FileState, HostState } from '../../case/state.ts';
import { appendToList } from '../../core/maps.ts';

export interface AgentStep extends CaseLeaf<AuditBody> {
  readonly host: HostState | undefined;
  /** The file that the step concerns, if it has a signed verdict. */
  readonly file: FileState | undefined;
}

export interface AgentRun {
  readonly steps: readonly AgentStep[];
  /** The model that the run's start leaf names. Null for a run without a model, or by another MCP client. */
  readonly model: string | null;
}

/** Groups the audit leaves of `cases` by run, and resolves the host and file of each step. */
export function buildAgentRuns(cases: readonly (readonly LogEntry[])[], state: CaseState): AgentRun[] {
  const leavesByRun = new Map<string, CaseLeaf<AuditBody>[]>();
  for (const [caseIndex, leaves] of cases.entries()) {
    for (const { index, body } of leaves) {
      if (body.kind === 'audit') appendToList(leavesByRun, `${caseIndex} ${body.run}`, { index, body, caseIndex });
    }
  }
  if (leavesByRun.size === 0) return [];
  const hostsByScanId = new Map<unknown, HostState>(
    state.hosts.flatMap((host) => host.scans.map(({ body }) => [body.scan, host] as const)),
  );
  const files = indexFilesByRecord(state);
  return [...leavesByRun.values()].map((leaves) => {
    const startDetails = leaves.find(({ body }) => body.event === 'start')?.body.details;
    const steps = leaves.map((leaf): AgentStep => {
      const { record, details } = leaf.body;
      const scan = details.scan ?? startDetails?.scan;
      const citedFile = typeof details.leaf === 'number' ? state.findFile(leaf.caseIndex, details.leaf) : undefined;
      const host = hostsByScanId.get(scan);
      const file = citedFile ?? files.get(`${host?.name} ${record} ${details.volume ?? getSingleVolumeName(host)}`);
      return { ...leaf, file, host: file?.host ?? host };
    });
    return { steps, model: typeof startDetails?.model === 'string' ? startDetails.model : null };
  });
}

function indexFilesByRecord({ findings, asked }: CaseState): Map<string, FileState> {
  const listRecordKeys = ({ host, leaves }: FileState) =>
    leaves.map(({ body }) => `${host.name} ${body.file.record} ${body.volume}`);
  return new Map([...asked, ...findings].flatMap((file) => listRecordKeys(file).map((key) => [key, file] as const)));
}

function getSingleVolumeName(host: HostState | undefined): string | undefined {
  const volumes = host?.current.body.volumes ?? [];
  return volumes.length === 1 ? volumes[0].volume : undefined;
}

/** Returns true if the step's text is unverified model output, rather than text that Unstomp generated. */
export function isModelText({ event, actor, details }: AuditBody): boolean {
  if (event === 'narration') return true;
  return 'turn' in details && actor !== 'code' && !['tool-call', 'claim', 'rejection'].includes(event);
}
