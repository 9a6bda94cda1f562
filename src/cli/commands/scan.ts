// The build makes a smaller bundle that has only the lazy imports of this file, so that `scan` starts faster.
import { FORMATS, type FormatName } from '../../export/formats.ts';
import { defineCommand } from '../command.ts';
import {
  createFormatOption,
  evidenceOptions,
  evidencePositional,
  exhibitOptions,
  signingOptions,
  stringOption,
} from '../options.ts';

export const scanCommand = defineCommand({
  usage: 'scan <evidence..>',
  describe: 'Find forged timestamps and sign the verdicts',
  declareOptions: (yargs) =>
    yargs
      .positional('evidence', { ...evidencePositional, array: true, default: undefined })
      .options({
        ...signingOptions,
        ...exhibitOptions,
        all: { type: 'boolean', describe: 'List clean records too' },
        format: { ...createFormatOption(Object.keys(FORMATS) as FormatName[]), default: 'table' as FormatName },
        name: { ...stringOption, describe: 'A name for the evidence, such as its host name' },
        workers: {
          type: 'number',
          requiresArg: true,
          describe: 'How many hosts to read at once',
          defaultDescription: 'one for each core',
        },
        ...evidenceOptions,
      })
      .example('$0 scan collection --case case', 'Scan a KAPE collection')
      .example("$0 scan '$MFT' --usn '$J' --format jsonl", 'Scan loose files')
      .example('$0 scan hosts/*.zip --format csv --out found.csv', 'Sweep many hosts into one case'),
  run: async (args) => (await import('../run-scan.ts')).runScan(args),
});
