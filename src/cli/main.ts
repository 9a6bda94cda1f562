import yargs from 'yargs';
import manifest from '../../package.json' with { type: 'json' };
import { getErrorMessage, UnstompError } from '../core/errors.ts';
import { finishOutput, isTerminal, printDiagnostic, printLines } from '../core/output.ts';
import { enableV8Tuning } from '../core/v8-tuning.ts';
import { SelectedCommand } from './command.ts';
import * as analysis from './commands/analysis.ts';
import * as caseCommands from './commands/case.ts';
import { scanCommand } from './commands/scan.ts';
import { ExitStatus } from './exit-status.ts';

/** In the order of the help page. */
const COMMANDS = [
  analysis.demoCommand,
  scanCommand,
  analysis.explainCommand,
  analysis.episodesCommand,
  analysis.timelineCommand,
  caseCommands.noteCommand,
  caseCommands.stampCommand,
  caseCommands.reportCommand,
  caseCommands.verifyDbCommand,
  caseCommands.proveCommand,
  caseCommands.verifyLeafCommand,
  analysis.investigateCommand,
  analysis.mcpCommand,
  caseCommands.keygenCommand,
  caseCommands.licencesCommand,
];
const MAX_HELP_WIDTH = 110;

function createParser(words: readonly string[]) {
  return yargs()
    .parserConfiguration({ 'dot-notation': false, 'parse-numbers': false, 'parse-positional-numbers': false })
    .scriptName('unstomp')
    .usage('Finds forged NTFS timestamps, recovers the original times, and signs each verdict.\n\n$0 <command>')
    .command(COMMANDS.map((createModule) => createModule(words)))

    .epilogue(
      'Exit status: 0 nothing found, or verified; 2 findings, or verification failed; 1 the job could not be finished.',
    )
    .demandCommand(1, 'name a command')
    .recommendCommands()
    .strict()
    .locale('en')
    .version(manifest.version)
    .alias('help', 'h')
    .wrap(Math.min(MAX_HELP_WIDTH, (isTerminal(1) && process.stdout.columns) || MAX_HELP_WIDTH))
    .fail((message, error) => {
      throw error ?? new UnstompError('usage', `${message.replace(/\s*\n\s*/g, ' ')} (see unstomp --help)`);
    });
}

async function runCommandLine(words: string[]): Promise<ExitStatus> {
  let helpOrVersion = '';
  try {
    createParser(words).parseSync(words, {}, (_error, _args, output) => {
      helpOrVersion = output;
    });
  } catch (error) {
    if (error instanceof SelectedCommand) return error.run();
    throw error;
  }
  // yargs also handles hidden requests, such as shell completion, which must not exit 0.
  if (!helpOrVersion) throw new UnstompError('usage', 'name a command (see unstomp --help)');
  await printLines([helpOrVersion]);
  return ExitStatus.Clear;
}

function reportFailure(error: unknown): void {
  printDiagnostic(`unstomp: ${getErrorMessage(error)}`);
  process.exitCode = ExitStatus.Failed;
}

// Set first, so that any early exit reports failure.
process.exitCode = ExitStatus.Failed;
process.on('uncaughtException', (error) => {
  reportFailure(error);
  process.exit();
});
// With a handler, a write past RLIMIT_FSIZE fails with EFBIG and is reported. The default action kills the process.
process.on('SIGXFSZ', () => {});
enableV8Tuning();

runCommandLine(process.argv.slice(2))
  .then(async (exitStatus) => {
    await finishOutput('the output');
    process.exitCode = exitStatus;
  })
  .catch(reportFailure);
