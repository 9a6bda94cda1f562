import { buildCase, createMixtureRecipe } from '../../synthetic-case/index.ts';
import { createTempDirectory } from '../measure.ts';
import {
  excludeEarlierStomps,
  findMismatches,
  formatMismatch,
  type Mismatch,
  mustBeFound,
  writeCaseWithoutJournal,
  writeSourceCombinations,
} from './mixtures.ts';
import { scanInProcess } from './scan.ts';
import { addScan, createEmptyScore, printHeading, printScore } from './score.ts';
import type { Settings } from './trials.ts';

/** Mixtures are small, so each seed of a run expands to several. */
const MIXTURES_PER_SEED = 10;

/** Prints the scores of generated mixtures. Returns false if a benign file is confirmed. */
export async function reportMixtures({ seeds, list }: Settings): Promise<boolean> {
  const firstSeed = (seeds[0] - 1) * MIXTURES_PER_SEED + 1;
  const mixtureCount = seeds.length * MIXTURES_PER_SEED;
  const directory = createTempDirectory();
  const totals = new Map<string, ReturnType<typeof createEmptyTotal>>();
  for (let seed = firstSeed; seed < firstSeed + mixtureCount; seed++) {
    const journalled = buildCase(createMixtureRecipe(seed));
    const runs = writeSourceCombinations(journalled, directory).map(
      (combination) => [journalled, combination] as const,
    );
    for (const [syntheticCase, { name, input, ...sources }] of [
      ...runs,
      writeCaseWithoutJournal(createMixtureRecipe(seed), directory),
    ]) {
      const stomped = new Set(syntheticCase.truth.filter((truth) => truth.stomped).map(({ record }) => record));
      const total = totals.getOrInsertComputed(name, createEmptyTotal);
      const result = await scanInProcess(input);
      addScan(
        total.score,
        { ...result, findings: excludeEarlierStomps(syntheticCase.truth, result.findings) },
        stomped,
      );
      total.requiredCount += syntheticCase.truth.filter((truth) => mustBeFound(truth, sources)).length;
      total.recordedCount += syntheticCase.truth.filter((truth) =>
        mustBeFound({ ...truth, needsLogReason: undefined }, sources),
      ).length;
      for (const mismatch of findMismatches(syntheticCase.truth, result.findings, sources)) {
        total.mismatchCounts.set(mismatch.kind, (total.mismatchCounts.get(mismatch.kind) ?? 0) + 1);
        if (list) console.log(formatMismatch(`seed ${seed}`, name, mismatch));
      }
    }
  }
  printHeading(`Synthetic: seeds ${firstSeed} to ${firstSeed + mixtureCount - 1}`);
  for (const [name, { score }] of totals) printScore(name, score);
  console.log('\nSynthetic: catalogued stomps that a journal recorded, and errors in findings above anomaly');
  for (const [name, { recordedCount, requiredCount, mismatchCounts }] of totals) {
    const errors = [...mismatchCounts].filter(([kind]) => kind === 'overclaimed' || kind.startsWith('wrong-')).sort();
    const found = `${requiredCount - (mismatchCounts.get('missed') ?? 0)} of ${requiredCount} at or above the required verdict`;
    const exemptions =
      recordedCount > requiredCount
        ? [`${recordedCount - requiredCount} more that $J cannot distinguish from a no-op BASIC_INFO_CHANGE`]
        : [];
    console.log(
      `  ${name.padEnd(24)}${[found, ...exemptions, ...errors.map(([kind, count]) => `${count} ${kind}`)].join('; ')}`,
    );
  }
  return [...totals.values()].every(({ mismatchCounts }) => !mismatchCounts.has('false-confirmed'));
}

function createEmptyTotal() {
  return {
    score: createEmptyScore(),
    recordedCount: 0,
    requiredCount: 0,
    mismatchCounts: new Map<Mismatch['kind'], number>(),
  };
}
