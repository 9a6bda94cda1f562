import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { expect, onTestFinished } from 'vitest';
import { createDirectoryScope } from '../../src/mcp/scope.ts';
import { startServer } from '../../src/mcp/server.ts';
import { Workspace } from '../../src/mcp/workspace.ts';
import { CLI, parseJsonLines } from '../support/cli.ts';
import { createTempDirectory } from '../support/environment.ts';

async function createInProcessTransport(root, caseDirectory, key) {
  const [clientTransport, transport] = InMemoryTransport.createLinkedPair();
  const server = await startServer(await Workspace.open(createDirectoryScope(root), caseDirectory, { key }), {
    transport,
  });
  // Closing fails in tests that corrupt the ledger.
  onTestFinished(() => server.close().catch(() => {}));
  return clientTransport;
}

function createChildTransport(root, caseDirectory) {
  return new StdioClientTransport({
    command: process.execPath,
    args: [CLI, 'mcp', '--evidence-root', root, '--case', caseDirectory],
    env: { XDG_CONFIG_HOME: process.env.XDG_CONFIG_HOME },
    stderr: 'ignore',
  });
}

/**
 * Connects a client that validates each result against its output schema. The server runs in this process, or as the
 * built command if `built`.
 */
export async function openSession(
  root,
  { key = undefined, built = false, caseDirectory = join(createTempDirectory(), 'case') } = {},
) {
  const client = new Client({ name: 'test', version: '1' });
  const transport = built
    ? createChildTransport(root, caseDirectory)
    : await createInProcessTransport(root, caseDirectory, key);
  const protocolErrors = [];
  client.onerror = (error) => protocolErrors.push(error);
  await client.connect(transport);
  onTestFinished(() => client.close());
  const { tools } = await client.listTools();
  const transcript = [client.getInstructions()];
  async function sendCall(name, args, requestOptions) {
    const reply = await client.callTool({ name, arguments: args }, undefined, requestOptions);
    transcript.push(JSON.stringify(reply));
    return { ...reply, parsed: JSON.parse(reply.content[0].text) };
  }
  return {
    client,
    transport,
    tools,
    caseDirectory,
    /** All text that a model would have read. */
    transcript,
    /** Client errors, such as non-protocol text on standard output. */
    protocolErrors,
    async call(name, args = {}, requestOptions = undefined) {
      const { parsed, structuredContent } = await sendCall(name, args, requestOptions);
      expect(structuredContent).toEqual(parsed);
      return parsed;
    },
    /** Asserts that the call fails, and returns its error code. */
    async callExpectingError(name, args = {}) {
      const { parsed, isError } = await sendCall(name, args, undefined);
      expect(isError).toBe(true);
      expect(parsed).toMatchObject({ message: { untrusted: expect.any(String) }, next: expect.any(String) });
      return parsed.error;
    },
  };
}

export function getLeavesPath(caseDirectory) {
  return join(caseDirectory, 'ledger/leaves.jsonl');
}

export function readLeafBodies(caseDirectory) {
  return existsSync(getLeavesPath(caseDirectory))
    ? parseJsonLines(readFileSync(getLeavesPath(caseDirectory), 'utf8')).map(({ body }) => body)
    : [];
}
