// The commands other than `scan` that read evidence.
import { TIMELINE_SOURCES } from '../../case/query/timeline/event.ts';
import { defineCommand } from '../command.ts';
import {
  createFormatOption,
  evidenceOptions,
  evidencePositional,
  exhibitOptions,
  passwordOption,
  signingOptions,
  stringOption,
} from '../options.ts';

export const demoCommand = defineCommand({
  usage: 'demo',
  describe: 'Scan a synthetic volume, verify the case, and detect a tampered copy',
  declareOptions: (yargs) =>
    yargs
      .options({ case: { ...stringOption, describe: 'Directory for the image and its case', default: 'unstomp-demo' } })
      .example('$0 demo', 'Writes the image and its case to unstomp-demo'),
  run: async (args) => (await import('../run-demo.ts')).runDemo(args.case),
});

export const explainCommand = defineCommand({
  usage: 'explain <evidence> <record>',
  describe: 'Show one file’s history and the result of each gate',
  declareOptions: (yargs) =>
    yargs
      .positional('evidence', evidencePositional)
      .positional('record', {
        type: 'string',
        demandOption: true,
        describe: 'An $MFT record number, a path, or all or part of a name',
      })
      .options({
        volume: { ...stringOption, describe: 'The volume, if there are several' },
        case: { ...stringOption, describe: 'Also sign the verdict into this case' },
        key: signingOptions.key,
        format: createFormatOption(['text', 'json']),
        content: { type: 'boolean', describe: 'Show the content of a file that is resident in its $MFT record' },
        ...evidenceOptions,
      })
      .example('$0 explain collection 51', 'By record number')
      .example("$0 explain disk.E01 '\\Windows\\evil.exe'", 'By path'),
  run: async (args) => (await import('../run-explain.ts')).runExplain(args),
});

export const episodesCommand = defineCommand({
  usage: 'episodes <evidence>',
  describe: 'List every activity that set timestamps, benign ones too',
  declareOptions: (yargs) =>
    yargs
      .positional('evidence', evidencePositional)
      .options({
        format: createFormatOption(['table', 'jsonl']),
        volume: { ...stringOption, describe: 'Only this volume' },
        ...evidenceOptions,
      })
      .example('$0 episodes collection', 'The time, file count, directory and cause of each'),
  run: async (args) => (await import('../run-episodes.ts')).runEpisodes(args),
});

export const timelineCommand = defineCommand({
  usage: 'timeline <evidence>',
  describe: 'List events in order, with each file at its original time',
  declareOptions: (yargs) =>
    yargs
      .positional('evidence', evidencePositional)
      .options({
        around: {
          ...stringOption,
          describe: 'Centre on a file’s creation (record number, path or name), or on a time',
        },
        within: {
          ...stringOption,
          describe: 'How far to each side of --around, such as 30s or 2h',
          defaultDescription: '10m',
        },
        from: { ...stringOption, describe: 'The earliest time, such as 2024-05-01; UTC unless it has an offset' },
        to: { ...stringOption, describe: 'The latest time; a date means all of that day' },
        path: { ...stringOption, describe: 'Only this name or path, with * and ?; a directory includes its contents' },
        source: {
          ...stringOption,
          array: true,
          nargs: 1,
          choices: TIMELINE_SOURCES,
          coerce: (values: string[]) => values.flatMap((list) => list.toLowerCase().split(',')),
          describe: 'Only this source; repeatable',
        },
        format: createFormatOption(
          ['table', 'jsonl', 'csv', 'timesketch', 'mftecmd'],
          'Output format; mftecmd is MFTECmd’s $J output',
        ),
        all: { type: 'boolean', describe: 'Collapse no rows of the table' },
        volume: { ...stringOption, describe: 'Only this volume' },
        ...evidenceOptions,
      })
      .example('$0 timeline collection --around 3022 --within 5m', 'The events around a finding')
      .example('$0 timeline disk.E01 --path "*evil*"', 'Every event of a file')
      .example('$0 timeline collection --format csv --out all.csv', 'Everything, for a spreadsheet'),
  run: async (args) => (await import('../run-timeline.ts')).runTimeline(args),
});

export const investigateCommand = defineCommand({
  usage: 'investigate <evidence>',
  describe: 'Review the findings, and list the programs run and files created around them',
  declareOptions: (yargs) =>
    yargs
      .positional('evidence', evidencePositional)
      .options({
        ...signingOptions,
        format: createFormatOption(['text', 'jsonl'], 'Output format; jsonl gives the rows of scan'),
        driver: {
          choices: ['policy', 'anthropic', 'openai'] as const,
          default: 'policy' as const,
          describe: 'policy is offline; the others send file names to a model',
        },
        model: { ...stringOption, describe: 'The model’s name' },
        'base-url': { ...stringOption, describe: 'Another server with the same API' },
        timeout: { ...stringOption, describe: 'The timeout for one turn of the model', defaultDescription: '20m' },
        ...evidenceOptions,
        ...exhibitOptions,
      })
      .example('$0 investigate collection', 'Offline, with no model')
      .example('$0 investigate disk.E01 --driver anthropic', 'With the key in ANTHROPIC_API_KEY'),
  run: async (args) => (await import('../run-investigate.ts')).runInvestigate(args),
});

export const mcpCommand = defineCommand({
  usage: 'mcp',
  describe: 'Serve the six tools to an MCP client, over stdio',
  declareOptions: (yargs) =>
    yargs
      .options({
        'evidence-root': {
          ...stringOption,
          demandOption: true,
          describe: 'The only directory that the tools may read',
        },
        ...signingOptions,
        ...exhibitOptions,
        password: { ...passwordOption.password, defaultDescription: 'UNSTOMP_ZIP_PASSWORD' },
      })
      .example('$0 mcp --evidence-root /evidence --case /cases/host1', 'The command for an MCP client to run'),
  run: async (args) => (await import('../run-mcp.ts')).runMcp(args),
});
