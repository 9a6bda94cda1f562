import type { ArgumentsCamelCase, Argv, CommandModule } from 'yargs';
import { UnstompError } from '../core/errors.ts';
import { expandGlob } from '../core/glob.ts';
import { enableReachabilityCache } from '../core/reachable-paths.ts';
import { enablePrompts } from '../core/terminal.ts';
import { getOptionDeclarations, requireEvidenceExists, validateArguments } from './arguments.ts';
import type { ExitStatus } from './exit-status.ts';

interface Command<Args> {
  readonly usage: string;
  readonly describe: string;
  declareOptions(yargs: Argv): Argv<Args>;
  /** Imports the implementation lazily, so that a command loads no other command's modules. */
  run(args: ArgumentsCamelCase<Args>): Promise<ExitStatus>;
}

type Arguments = Record<string, unknown>;

/** Thrown from the handler to leave yargs after validation. Otherwise yargs spends time formatting an unused help page. */
export class SelectedCommand {
  readonly run: () => Promise<ExitStatus>;

  constructor(run: () => Promise<ExitStatus>) {
    this.run = run;
  }
}

const OUT_OPTION = {
  type: 'string',
  requiresArg: true,
  describe: 'Write to this file, not to standard output',
} as const;

/** @param words The raw command-line arguments, which the module validates before yargs parses them. */
type CommandModuleFactory = (words: readonly string[]) => CommandModule;

/** Adds argument validation, glob expansion, prompts, and `--out` unless the command declares its own. */
export function defineCommand<Args>({ usage, describe, declareOptions, run }: Command<Args>): CommandModuleFactory {
  // The server's standard input and output carry the protocol, so it can neither prompt nor redirect.
  const isServer = usage === 'mcp';
  let usesSharedOutOption = false;

  async function startCommand(parsedArgs: Arguments): Promise<ExitStatus> {
    const args = expandPathArguments(parsedArgs, usage);
    requireEvidenceExists(args);

    if (!isServer) {
      enablePrompts();
      enableReachabilityCache();
    }
    const runCommand = () => run(args as ArgumentsCamelCase<Args>);
    if (!usesSharedOutOption || typeof args.out !== 'string' || args.out === '-') return runCommand();
    return (await import('./out-option.ts')).runWithOutputFile(args.out, args, runCommand);
  }

  return (words) => ({
    command: usage,
    describe,
    builder(yargs) {
      const builder = declareOptions(yargs);
      usesSharedOutOption = !isServer && !('out' in getOptionDeclarations(builder).key);
      if (usesSharedOutOption) builder.option('out', OUT_OPTION);
      validateArguments(words, usage, getOptionDeclarations(builder));
      return builder;
    },
    handler(args) {
      throw new SelectedCommand(() => startCommand(args));
    },
  });
}

/** Expands globs in evidence paths and in a positional case. `--case` may name a new directory, so it is literal. */
function expandPathArguments(args: Arguments, usage: string): Arguments {
  const expanded = { ...args };
  for (const name of /[<[]case\b/.test(usage) ? ['evidence', 'case'] : ['evidence']) {
    const value = args[name];
    if (Array.isArray(value)) expanded[name] = value.flatMap(expandGlob);
    else if (typeof value === 'string') expanded[name] = expandSinglePath(value);
  }
  return expanded;
}

function expandSinglePath(pattern: string): string {
  const paths = expandGlob(pattern);
  if (paths.length === 1) return paths[0];
  throw new UnstompError('usage', `${pattern} matches ${paths.length} paths, and this command takes one`);
}
