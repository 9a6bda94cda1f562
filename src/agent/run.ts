import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { type CallToolResult, ListToolsResultSchema } from '@modelcontextprotocol/sdk/types.js';
import manifest from '../../package.json' with { type: 'json' };
import { UnstompError } from '../core/errors.ts';
import type { Firewall } from '../mcp/firewall.ts';
import type { Finding } from '../mcp/schemas.ts';
import { type RunningServer, startServer } from '../mcp/server.ts';
import {
  CALL_KEY,
  CALLER_KEY,
  type Caller,
  type ToolInput,
  type ToolName,
  type ToolOutput,
  type ToolResponse,
} from '../mcp/tool-calls.ts';
import type { Workspace } from '../mcp/workspace.ts';
import { NO_TIMEOUT_MS, type ToolSpec } from './drivers/model.ts';
import type { Guard } from './guard.ts';

/** The dependencies of each investigation step. None opens the evidence directly. */
export interface Run {
  readonly tools: ToolClient;
  readonly guard: Guard;
  readonly firewall: Firewall;
  /** The `image_path` that the server lists. It may be a handle. */
  readonly imagePath: string;
}

/** Returns the arguments that identify a finding's record in a tool call or an action. */
export function getTargetArguments({ record, volume }: Finding): { mft_record: number; volume: string } {
  return { mft_record: record, volume: volume.untrusted };
}

type CallObserver = (tool: string, args: Record<string, unknown>, response: ToolResponse, caller: Caller) => void;

/**
 * The agent's only access to the evidence: an MCP session with the server that `unstomp mcp` runs. No other module
 * imports the client side of the MCP SDK.
 */
export class ToolClient {
  readonly #client: Client;
  readonly server: RunningServer;
  readonly #observe: CallObserver;

  private constructor(client: Client, server: RunningServer, observe: CallObserver) {
    this.#client = client;
    this.server = server;
    this.#observe = observe;
  }

  /** Runs the server in this process, so that it and the agent append to one audit trail in order. */
  static async connect(workspace: Workspace, observe: CallObserver): Promise<ToolClient> {
    const [clientTransport, serverTransport] = InMemoryTransport.createLinkedPair();
    const server = await startServer(workspace, { transport: serverTransport, signsEachCall: false });
    const client = new Client({ name: 'unstomp-investigate', version: manifest.version });
    await client.connect(clientTransport);
    return new ToolClient(client, server, observe);
  }

  get instructions(): string {
    return this.#client.getInstructions() ?? '';
  }

  async listToolSpecs(): Promise<ToolSpec[]> {
    // Avoid `listTools`, which compiles a validator per output schema. The server already validates results.
    const { tools } = await this.#client.request({ method: 'tools/list' }, ListToolsResultSchema);
    return tools.map(({ name, description = '', inputSchema }) => ({ name, description, schema: inputSchema }));
  }

  /** Makes a call for a model: `name` and `args` are unvalidated, and errors are returned, not thrown. */
  async relayCall(name: string, args: Record<string, unknown>, caller: Caller): Promise<ToolResponse> {
    const request = { name, arguments: args, _meta: { [CALLER_KEY]: caller } };
    // Verifying a large case exceeds the SDK's default timeout of one minute.
    const reply = (await this.#client.callTool(request, undefined, { timeout: NO_TIMEOUT_MS })) as CallToolResult;
    const [content] = reply.content;
    const response = {
      call: reply._meta?.[CALL_KEY] as number,
      text: content.type === 'text' ? content.text : '',
      result: reply.structuredContent,
    };
    this.#observe(name, args, response, caller);
    return response;
  }

  /** Makes a call for code, and throws if the tool returns an error. */
  async callTool<Name extends ToolName>(name: Name, args: ToolInput<Name>, caller: Caller): Promise<ToolOutput<Name>> {
    const { result, text } = await this.relayCall(name, args, caller);
    if (result) return result as ToolOutput<Name>;
    const { error, message } = JSON.parse(text);
    throw new UnstompError(error, `${name} failed: ${message.untrusted}`);
  }

  /** Yields each page of the USN records that match `args`. */
  async *readJournalPages(args: ToolInput<'inspect_usnjrnl'>, caller: Caller) {
    let page_token: string | undefined;
    do {
      const page = await this.callTool('inspect_usnjrnl', { ...args, page_token }, caller);
      yield page.records;
      page_token = page.next_page_token ?? undefined;
    } while (page_token);
  }
}
