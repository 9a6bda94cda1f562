import { createDirectoryScope } from '../mcp/scope.ts';
import { startServer } from '../mcp/server.ts';
import { Workspace } from '../mcp/workspace.ts';
import type { CaseArguments } from './case-access.ts';
import { printCheckpoint, printKeyCreated } from './case-access.ts';
import { ExitStatus } from './exit-status.ts';

interface McpArguments extends CaseArguments {
  readonly evidenceRoot: string;
  readonly password?: string;
}

/** Standard output carries the protocol and nothing else. */
export async function runMcp({ evidenceRoot, key, examiner, caseNumber, ...args }: McpArguments): Promise<ExitStatus> {
  const workspace = await Workspace.open(createDirectoryScope(evidenceRoot, args.password), args.case, {
    key,
    examiner,
    caseNumber,
    onKeyCreated: printKeyCreated,
  });
  const server = await startServer(workspace);
  await new Promise((stop) => {
    process.stdin.once('end', () => server.flush().then(stop, stop));
    // EPIPE from a disconnected client must not end the process before the last calls are signed.
    process.stdout.removeAllListeners('error').on('error', stop);
    // Not `once`: the lock library's handler kills the process if it is the only listener left for a signal.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stop);
  });
  await server.close();
  printCheckpoint(workspace.signingCase);
  return ExitStatus.Clear;
}
