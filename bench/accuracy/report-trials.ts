import { join } from 'node:path';
import { isAttack } from '../../synthetic-case/index.ts';
import { getCorpusPath } from '../inputs.ts';
import { createTempDirectory } from '../measure.ts';
import { HOSTS, type HostName, Injector, UNINJECTABLE_FAMILIES } from './injector/injector.ts';
import {
  formatFraction,
  formatOutcome,
  formatSources,
  isFound,
  isReviewed,
  MAX_REVIEWED_GROUP_COUNT,
  type Outcome,
  printAttackTables,
  printBenignTables,
  printTable,
} from './outcomes.ts';
import { type Finding, groupFindings, isAboveAnomaly } from './scan.ts';
import {
  createPlans,
  evaluateGeneratedVolume,
  evaluateInjectedVolume,
  MFT_ONLY,
  type Settings,
  WITH_JOURNAL,
  writeInjectedVolume,
} from './trials.ts';

const SOURCES = { real: [WITH_JOURNAL, MFT_ONLY], none: [MFT_ONLY], added: [WITH_JOURNAL] };
/** O7 changes every record, so it gets a separate copy, on every seed divisible by this. */
const CLOCK_AHEAD_SEED_INTERVAL = 5;

type CopyKind = 'attacks' | 'ordinary' | 'clock-ahead';

interface CopyResult {
  readonly host: HostName;
  readonly kind: CopyKind;
  readonly outcomes: readonly Outcome[];
  readonly otherFindings: readonly Finding[];
}

/** Prints the results on real volumes. Returns false if a benign activity or an unmodified file is confirmed. */
export async function reportInjected(settings: Settings): Promise<boolean> {
  const copies: CopyResult[] = [];
  for (const host of settings.hosts) {
    const injector = new Injector(host, getCorpusPath(''));
    for (const seed of settings.seeds) copies.push(...(await evaluateSeed(injector, seed, settings)));
  }
  const selectOutcomes = (kind: CopyKind) =>
    copies.filter((copy) => copy.kind === kind).flatMap(({ outcomes }) => outcomes);
  const attacks = selectOutcomes('attacks');
  const benign = selectOutcomes('ordinary');
  printAttackTables('Attacks injected into real volumes', attacks);
  printBenignTables('Benign activities injected into real volumes', benign);
  printByHost(copies);
  const selectRequired = (journal: boolean) =>
    attacks.filter((outcome) => outcome.isRequired && outcome.sources.journal === journal);
  const slowTransfers = benign.filter(
    ({ trial, sources }) => sources.journal && ['O1', 'O3'].includes(trial.plan.family),
  );
  const buildSummaryRow = (name: string, subset: readonly Outcome[], predicate: (outcome: Outcome) => boolean) => {
    const percent = subset.length > 0 ? `${((100 * subset.filter(predicate).length) / subset.length).toFixed(1)}%` : '';
    return [name, formatFraction(subset, predicate), percent];
  };
  const isConfirmed = ({ verdict }: Outcome | Finding) => verdict === 'confirmed';
  printTable(`Summary, seeds ${settings.seeds[0]} to ${settings.seeds.at(-1)}`, [
    buildSummaryRow('Attacks found, with $J', selectRequired(true), isFound),
    buildSummaryRow(
      `Attacks within the first ${MAX_REVIEWED_GROUP_COUNT} groups, from the $MFT alone`,
      selectRequired(false),
      isReviewed,
    ),
    buildSummaryRow('Slow unzips and time-only syncs confirmed', slowTransfers, isConfirmed),
  ]);
  return !benign.some(isConfirmed) && !copies.some(({ otherFindings }) => otherFindings.some(isConfirmed));
}

async function evaluateSeed(
  injector: Injector,
  seed: number,
  { families, list, outputDirectory }: Settings,
): Promise<CopyResult[]> {
  const host = injector.name;
  const copies: CopyResult[] = [];
  const { journal } = HOSTS[host];
  const injectableFamilies = families.filter((family) => !UNINJECTABLE_FAMILIES.includes(family));
  const hasClockAhead =
    families.includes('O7') &&
    journal !== 'added' &&
    (injectableFamilies.length === 0 || seed % CLOCK_AHEAD_SEED_INTERVAL === 0);
  const kinds = [
    ['attacks', injectableFamilies.filter(isAttack)],
    ['ordinary', injectableFamilies.filter((family) => !isAttack(family))],
    ['clock-ahead', hasClockAhead ? (['A1', 'A2'] as const) : []],
  ] as const;
  for (const [kind, subset] of kinds) {
    if (subset.length === 0) continue;
    const name = `${host}-${seed}-${kind}`;
    const injected = injector.inject(createPlans(seed, subset), { seed, clockAhead: kind === 'clock-ahead' });
    if (outputDirectory) writeInjectedVolume(injected, join(outputDirectory, name));
    for (const { sources, outcomes, otherFindings } of await evaluateInjectedVolume(injected, SOURCES[journal])) {
      copies.push({ host, kind, outcomes, otherFindings });
      if (!list) continue;
      for (const outcome of outcomes) {
        const shouldList = kind === 'ordinary' ? isFound(outcome) : outcome.isRequired && !isReviewed(outcome);
        if (outcome.fault || shouldList) console.log(`${formatOutcome(outcome)}\t${name}`);
      }
      for (const { verdict, reason, record, path } of otherFindings.filter(isAboveAnomaly)) {
        console.log(
          ['untouched', '', formatSources(sources), `${verdict} (${reason})`, `record ${record} ${path}`, name].join(
            '\t',
          ),
        );
      }
    }
  }
  return copies;
}

function printByHost(copies: readonly CopyResult[]): void {
  const formatLabel = ({ host, kind, outcomes }: CopyResult) =>
    `${host}, ${formatSources(outcomes[0].sources)}${kind === 'clock-ahead' ? ', A1 and A2 after O7' : ''}`;
  const rows = [...new Set(copies.map(formatLabel))].sort().map((name) => {
    const subset = copies.filter((copy) => formatLabel(copy) === name);
    const attacks = subset.flatMap(({ outcomes }) => outcomes).filter(({ isRequired }) => isRequired);
    const formatMaximum = (count: (findings: readonly Finding[]) => number) =>
      `${Math.max(...subset.map(({ otherFindings }) => count(otherFindings)))}`;
    const otherCounts = [
      formatMaximum((findings) => groupFindings(findings).length),
      formatMaximum((findings) => findings.filter(isAboveAnomaly).length),
    ];
    return [name, formatFraction(attacks, isFound), formatFraction(attacks, isReviewed), ...otherCounts];
  });
  const headings = [
    '',
    'attacks found',
    `in first ${MAX_REVIEWED_GROUP_COUNT}`,
    'other groups, at most',
    'other rows above anomaly',
  ];
  printTable('By volume', [headings, ...rows]);
}

/** Prints the results on one generated volume per family and seed. Returns false if a benign activity is confirmed. */
export async function reportGenerated({ seeds, families, list, outputDirectory }: Settings): Promise<boolean> {
  const directory = createTempDirectory();
  const outcomes: Outcome[] = [];
  for (const seed of seeds) {
    for (const family of families) {
      const name = `generated-${seed}-${family}`;
      const subset = await evaluateGeneratedVolume(
        createPlans(seed, [family], 1)[0],
        outputDirectory ? join(outputDirectory, name) : directory,
      );
      outcomes.push(...subset);
      for (const outcome of subset) if (list && outcome.fault) console.log(`${formatOutcome(outcome)}\t${name}`);
    }
  }
  const benign = outcomes.filter(({ trial }) => !isAttack(trial.plan.family));
  printAttackTables('Attacks on generated volumes', outcomes, false);
  printBenignTables('Benign activities on generated volumes', benign);
  return benign.every(({ verdict }) => verdict !== 'confirmed');
}
