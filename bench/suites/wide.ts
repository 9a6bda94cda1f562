// Times volumes that are each large in one dimension, at a tenth and at full size, to show how the time scales.

import { buildCase, type Recipe, writeCollection } from '../../synthetic-case/index.ts';
import type { Scenario } from '../../synthetic-case/scenarios/context.ts';
import { MINUTE, SECOND } from '../../synthetic-case/time.ts';
import { ensureInput } from '../inputs.ts';
import { measurePeakMemory, printLowerBound, printTiming, timeUnstomp } from '../measure.ts';

const RUN_COUNT = 3;
const MIB = 1 << 20;
const FILES_PER_DIRECTORY = 500;
/** A record after those that every generated volume starts with. */
const EXPLAINED_RECORD = '100';

function createRecipe(scenario: Scenario, volume: Recipe['volume']): Recipe {
  return { parts: [{ scenario }], volume };
}

/** Benign activity on a few thousand files, until a $LogFile of `mebibytes` MiB wraps. */
function createFullLogRecipe(mebibytes: number): Recipe {
  const size = Math.ceil(mebibytes) * MIB;
  const scenario: Scenario = function* (context) {
    const firstLsn = context.volume.log?.file.nextLsn ?? 0;
    const files = [];
    while (context.volume.log?.file.containsLsn(firstLsn)) {
      const file = context.writeFile().setTimes({ modified: context.drawPastTime() }).close();
      if (context.random.nextBoolean(0.5)) files.push(file);
      else context.openFile(file).delete();
      for (let editCount = 0; editCount < 3 && files.length > 0; editCount++)
        context.openFile(context.random.pick(files)).append(1).close();
      yield SECOND / 10n;
    }
  };
  return createRecipe(scenario, { log: { version: '2.0', size, staged: true } });
}

/** Installation batches recorded by $J, in which each file has a distinct old time. */
function createBackdatedRecipe(fileCount: number): Recipe {
  const scenario: Scenario = function* (context) {
    for (let createdCount = 0; createdCount < fileCount; createdCount += FILES_PER_DIRECTORY) {
      const directory = context.createSubdirectory();
      for (let member = 0; member < FILES_PER_DIRECTORY; member++) {
        context
          .createFile(context.generateName('dll'), directory)
          .setTimes({ created: context.drawPastTime(), modified: context.drawWholeSecondTime() })
          .close();
      }
      yield context.random.nextDuration(SECOND, 10n * MINUTE);
    }
  };
  return createRecipe(scenario, { log: null });
}

/** `count` old files, each stomped with a distinct value. */
function createFindingsRecipe(count: number): Recipe {
  const scenario: Scenario = function* (context) {
    const directories = Array.from({ length: count / FILES_PER_DIRECTORY }, () => context.createSubdirectory());
    const files = Array.from({ length: count }, () =>
      context.createFile(context.generateName(), context.random.pick(directories)).close(),
    );
    yield 3000n * MINUTE;
    for (const file of files) {
      context.forgeTimes(file, { created: context.drawWholeSecondTime(), modified: context.drawWholeSecondTime() });
      yield SECOND / 20n;
    }
  };
  return createRecipe(scenario, { log: null });
}

/**
 * `depth` nested directories of ten files each, with a stomp at every 100th level. Short names keep paths within 32,767
 * characters.
 */
function createDeepPathRecipe(depth: number): Recipe {
  const scenario: Scenario = function* (context) {
    const targets = [];
    for (let level = 1, directory = context.ensureDirectory(); level <= depth; level++) {
      directory = context.createFile('ab', directory, true).close();
      const [file] = Array.from({ length: 10 }, () =>
        context.createFile(context.generateName(), directory).setTimes({ created: context.drawPastTime() }).close(),
      );
      if (level % 100 === 0) targets.push(file);
    }
    yield 3000n * MINUTE;
    for (const file of targets) context.forgeTimes(file, { created: context.drawWholeSecondTime() });
  };
  return createRecipe(scenario, { log: null });
}

const SHAPES = [
  { unit: 'MiB of $LogFile', size: 64, recipe: createFullLogRecipe },
  { unit: 'back-dated files', size: 1_000_000, recipe: createBackdatedRecipe },
  { unit: 'findings', size: 100_000, recipe: createFindingsRecipe },
  { unit: 'directory levels', size: 10_000, recipe: createDeepPathRecipe },
];

for (const { unit, size, recipe } of SHAPES) {
  const [tenth, full] = [size / 10, size].map((amount) => ({
    label: `${Math.ceil(amount).toLocaleString('en')} ${unit}`,
    path: ensureInput(`wide-${recipe.name}-${amount}`, (directory) =>
      writeCollection(buildCase(recipe(amount)), directory),
    ),
  }));
  const small = timeUnstomp(['scan', tenth.path], RUN_COUNT);
  printTiming(`scan, ${tenth.label}`, small);
  const large = timeUnstomp(['scan', full.path], RUN_COUNT);
  printTiming(`scan, ${full.label}`, large, `${(large.median / small.median).toFixed(1)}x the time`);
  console.log(`    peak ${await measurePeakMemory(['scan', full.path])}`);
  if (unit === 'findings') await printLowerBound(full.path);
  printTiming(`explain, ${full.label}`, timeUnstomp(['explain', full.path, EXPLAINED_RECORD], 1));
}
