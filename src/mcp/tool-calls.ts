import { createHash } from 'node:crypto';
import { z } from 'zod';
import { UnstompError } from '../core/errors.ts';
import { SerialQueue } from '../core/promises.ts';
import type { ProgressOptions } from './scan-cache.ts';
import { type Finding, nonNegativeInteger } from './schemas.ts';
import { formatSchemaIssues, formatToolError } from './tool-errors.ts';
import { detectRecordTool } from './tools/detect-record.ts';
import { inspectMftTool } from './tools/inspect-mft.ts';
import { inspectUsnJrnlTool } from './tools/inspect-usnjrnl.ts';
import { scanImageTool } from './tools/scan-image.ts';
import type { Tool } from './tools/tool.ts';
import { verifyDbTool, verifyLeafTool } from './tools/verify.ts';
import type { Workspace } from './workspace.ts';

export const TOOLS = {
  scan_image: scanImageTool,
  detect_record: detectRecordTool,
  inspect_mft: inspectMftTool,
  inspect_usnjrnl: inspectUsnJrnlTool,
  verify_leaf: verifyLeafTool,
  verify_db: verifyDbTool,
};

export type ToolName = keyof typeof TOOLS;
export type ToolInput<Name extends ToolName> = z.infer<(typeof TOOLS)[Name]['input']>;
export type ToolOutput<Name extends ToolName> = z.infer<(typeof TOOLS)[Name]['output']>;

/** `_meta` keys: the caller, in a request, and the call's number within the run, in a result. */
export const CALLER_KEY = 'unstomp/caller';
export const CALL_KEY = 'unstomp/call';

const callerSchema = z.strictObject({
  actor: z.enum(['investigator', 'sceptic', 'code']),
  turn: nonNegativeInteger.optional(),
  tokens: z.strictObject({ input: nonNegativeInteger, output: nonNegativeInteger }).optional(),
});
export type Caller = z.infer<typeof callerSchema>;

export interface ToolRequest {
  readonly name: string;
  readonly arguments?: Record<string, unknown>;
  readonly _meta?: Record<string, unknown>;
}

export interface ToolResponse {
  readonly call: number;
  /** The text that the model reads: the result or the error, as JSON. */
  readonly text: string;
  /** Undefined for an error. */
  readonly result?: Record<string, unknown>;
  readonly error?: string;
}

/** Runs tool calls one at a time, and adds each to the audit trail, including rejected ones. */
export class ToolCallRunner {
  #callCount = 0;
  readonly #queue = new SerialQueue();
  readonly #workspace: Workspace;
  readonly #signsEachCall: boolean;

  /** If `signsEachCall`, a call's leaf is on disk before `run` resolves. Otherwise the caller must call `flush`. */
  constructor(workspace: Workspace, signsEachCall: boolean) {
    this.#workspace = workspace;
    this.#signsEachCall = signsEachCall;
  }

  run(request: ToolRequest, progress: ProgressOptions): Promise<ToolResponse> {
    return this.#queue.enqueue(async () => {
      const startMs = performance.now();
      const response = { call: ++this.#callCount, ...(await this.#executeTool(request, progress)) };
      this.#auditCall(request, response, Math.round(performance.now() - startMs));
      if (!this.#signsEachCall && !this.#workspace.trail.isFull) return response;
      return this.#workspace.trail.flush().then(
        () => response,
        // If the ledger rejects appends, only the verify tools still respond, because they report the cause.
        (error) =>
          request.name.startsWith('verify_')
            ? response
            : { call: response.call, ...formatToolError(this.#workspace, error) },
      );
    });
  }

  /** Waits for queued calls, then signs the pending audit steps. */
  flush(): Promise<void> {
    return this.#queue.enqueue(() => this.#workspace.trail.flush());
  }

  async #executeTool(
    { name, arguments: args = {} }: ToolRequest,
    progress: ProgressOptions,
  ): Promise<Omit<ToolResponse, 'call'>> {
    const workspace = this.#workspace;
    try {
      if (!Object.hasOwn(TOOLS, name))
        throw new UnstompError('unknown-tool', `unknown tool; expected one of: ${Object.keys(TOOLS).join(', ')}`);
      const tool: Tool = TOOLS[name as ToolName];
      const parsed = tool.input.safeParse(args);
      if (!parsed.success) throw new UnstompError('bad-arguments', formatSchemaIssues(parsed.error));
      progress.signal?.throwIfAborted();
      const restoredEntries = Object.entries(parsed.data).map(([key, value]) => [
        key,
        typeof value === 'string' ? workspace.firewall.restoreNames(value) : value,
      ]);
      const result = tool.output.parse(await tool.run(workspace, Object.fromEntries(restoredEntries), progress));
      return { result, text: JSON.stringify(result) };
    } catch (error) {
      const cause = progress.signal?.aborted
        ? new UnstompError('cancelled', 'the client cancelled the call', { cause: error })
        : error;
      return formatToolError(workspace, cause);
    }
  }

  #auditCall(
    { name, arguments: args = {}, _meta }: ToolRequest,
    { call, text, result, error }: ToolResponse,
    ms: number,
  ): void {
    const { trail, firewall } = this.#workspace;
    const { actor, ...turn } = callerSchema.safeParse(_meta?.[CALLER_KEY]).data ?? { actor: 'investigator' };
    const { scan, volume, path, leaf, record } = getResultSubject(result);
    const withheld = firewall.takeNewHandles();
    trail.addStep({
      event: 'tool-call',
      actor,
      record: record ?? nonNegativeInteger.safeParse(args.mft_record ?? args.around).data ?? null,
      text: error ? `${name}: ${error}` : name,
      details: {
        call,
        tool: name,
        arguments: this.#workspace.sanitizeArguments(args),
        result: createHash('sha256').update(text).digest('hex'),
        ms,
        ...turn,
        ...(error ? { error } : {}),
        scan,
        leaf,
        volume: volume && firewall.restoreNames(volume.untrusted),
        path: path && firewall.restoreNames(path.untrusted),
        ...(Object.keys(withheld).length > 0 ? { withheld } : {}),
      },
    });
  }
}

/** Returns the fields of `result` that identify its scan and file, including those nested in `finding`. */
export function getResultSubject(result: ToolResponse['result']): Partial<Finding> & { scan?: string } {
  return { ...result, ...(result?.finding as object | undefined) };
}
