import yargs from 'yargs';
import { FAMILIES, type Family } from '../../synthetic-case/index.ts';
import { HOSTS, type HostName } from './injector/injector.ts';
import { reportArtifacts } from './report-artifacts.ts';
import { reportMixtures } from './report-mixtures.ts';
import { reportReal } from './report-real.ts';
import { reportGenerated, reportInjected } from './report-trials.ts';
import type { Settings } from './trials.ts';

const PARTS = {
  mixtures: reportMixtures,
  generated: reportGenerated,
  real: reportReal,
  witnesses: reportArtifacts,
  planted: reportInjected,
} satisfies Record<string, (settings: Settings) => Promise<boolean>>;
const DEFAULT_SEED_COUNT = 30;
const QUICK_SEED_COUNT = 5;

const createChoicesOption = <Name extends string>(table: Record<Name, unknown>, describe: string) => {
  const choices = Object.keys(table) as Name[];
  return { array: true, choices, default: choices, defaultDescription: 'all', describe } as const;
};

const options = yargs(process.argv.slice(2))
  .usage('npm run accuracy -- [options]\n\nExits 1 on a false confirmed.')
  .options({
    only: createChoicesOption(PARTS, 'The parts to run'),
    family: createChoicesOption<Family>(FAMILIES, 'The activity families'),
    volume: createChoicesOption<HostName>(HOSTS, 'The real volumes to inject activities into'),
    first: { type: 'number', default: 1, describe: 'The first seed' },
    seeds: { type: 'number', defaultDescription: `${DEFAULT_SEED_COUNT}`, describe: 'The number of seeds' },
    quick: { type: 'boolean', default: false, describe: `Only ${QUICK_SEED_COUNT} seeds` },
    list: { type: 'boolean', default: false, describe: 'List each miss and false positive, tab-separated' },
    write: { type: 'string', describe: 'Keep each injected or generated volume in this directory' },
  })
  .epilogue(
    'A listed line ends in the name of its volume: VOLUME-SEED-KIND. To get that volume for `unstomp explain`, run the ' +
      'same command with --first SEED --seeds 1 --write DIRECTORY.',
  )
  .version(false)
  .strict()
  .parseSync();

const {
  only,
  family,
  volume,
  first,
  quick,
  seeds = quick ? QUICK_SEED_COUNT : DEFAULT_SEED_COUNT,
  list,
  write,
} = options;
const settings: Settings = {
  seeds: Array.from({ length: seeds }, (_, index) => first + index),
  families: family,
  hosts: volume,
  list,
  outputDirectory: write,
};
for (const part of only) if (!(await PARTS[part](settings))) process.exitCode = 1;
