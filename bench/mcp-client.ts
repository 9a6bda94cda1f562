import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { CLI, createTempDirectory } from './measure.ts';

const TOOL_TIMEOUT_MS = 600_000;

/** Calls the tool `name` and returns its structured content. Throws if the tool reports an error. */
type CallTool = (name: string, args: object) => Promise<Record<string, unknown>>;

/**
 * Starts `unstomp mcp` on `evidenceRoot` for the duration of `callback`. Calls go through stdio and both schema checks,
 * so their timings are those that a client sees.
 */
export async function runWithMcpServer(
  evidenceRoot: string,
  callback: (callTool: CallTool) => Promise<void>,
): Promise<void> {
  const client = new Client({ name: 'bench', version: '1' });
  const args = [CLI, 'mcp', '--evidence-root', evidenceRoot, '--case', join(createTempDirectory(), 'case')];
  const env = { XDG_CONFIG_HOME: process.env.XDG_CONFIG_HOME ?? '' };
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: 'ignore' }));
  try {
    // The client validates results only against the output schemas that it has listed.
    await client.listTools();
    await callback(async (name, toolArgs) => {
      const reply = await client.callTool({ name, arguments: { ...toolArgs } }, undefined, {
        timeout: TOOL_TIMEOUT_MS,
      });
      if (reply.isError) throw new Error(`${name} failed: ${JSON.stringify(reply.content)}`);
      return reply.structuredContent as Record<string, unknown>;
    });
  } finally {
    await client.close();
  }
}
