import { Actor, type Environment, type SetTimesCall } from './activities/actor.ts';
import { ATTACK_SCRIPTS } from './activities/attacks.ts';
import { BENIGN_SCRIPTS } from './activities/benign.ts';
import type { Plan } from './activities/plan.ts';
import { buildCase, createMixtureRecipe, type Recipe, type SyntheticCase } from './build-case.ts';
import { COMMON_DIRECTORIES, type Scenario, type ScenarioContext } from './scenarios/context.ts';
import type { Script } from './windows/clock.ts';

/** The result of running a plan. `getAllowedVerdicts` gives the correct verdicts for its `files`. */
export interface Trial {
  readonly plan: Plan;
  readonly variations: readonly string[];
  readonly files: readonly TrialFile[];
}

export interface TrialFile {
  readonly record: number;
  /** The sequence number while the file was in use. Deletion increments the stored one. */
  readonly sequence: number;
  readonly path: string;
  /** The true creation time. Null for a file that a real volume already had. */
  readonly creationTime: bigint | null;
  /** The calls that set the file's times, oldest first. */
  readonly calls: readonly SetTimesCall[];
}

export function* runPlan(actor: Actor): Script {
  yield* { ...ATTACK_SCRIPTS, ...BENIGN_SCRIPTS }[actor.plan.family](actor);
}

export function createTrial({ plan, variations, targetFiles, calls }: Actor): Trial {
  return {
    plan,
    variations,
    files: targetFiles.map((file) => ({
      record: file.record,
      sequence: file.sequence,
      path: file.path,
      creationTime: file.systemTimes.created || null,
      calls: calls.filter((call) => call.file === file).map(({ file: _, ...call }) => call),
    })),
  };
}

/** Large enough that the largest plan does not wrap $LogFile. */
const LOG_FILE_BYTES = 2 << 20;

/** Runs `plan`, with background noise, on a generated volume. `plan.seed` picks the options missing from `volume`. */
export function buildTrial(plan: Plan, volume: Recipe['volume'] = {}): SyntheticCase & { readonly trial: Trial } {
  const actors: Actor[] = [];
  const scenario: Scenario = (context) => {
    actors.push(new Actor(createEnvironment(context), plan));
    return runPlan(actors[0]);
  };
  const volumeOptions = createMixtureRecipe(plan.seed).volume;
  const log = volumeOptions?.log && { ...volumeOptions.log, size: LOG_FILE_BYTES };
  const syntheticCase = buildCase({
    seed: plan.seed,
    parts: [{ scenario }, 'noise'],
    volume: { ...volumeOptions, log, ...volume },
  });
  return Object.assign(syntheticCase, { trial: createTrial(actors[0]) });
}

function createEnvironment(context: ScenarioContext): Environment {
  const { installed, documents, donors } = context.shared;
  const idleDirectories = ['Public', 'Pictures', 'Music', 'Videos', 'Desktop'].map((name) =>
    context.ensureDirectory(`Users\\user\\${name}`),
  );
  const programFiles = context.ensureDirectory('Program Files');
  return {
    volume: context.volume,
    pickDirectory: (random) => context.ensureDirectory(random.pick(COMMON_DIRECTORIES)),
    pickIdleDirectory: () => context.takeFile(idleDirectories),
    getProgramFilesDirectory: () => programFiles,
    pickOldFiles(_, kind, count) {
      const pool = kind === 'program' || count > documents.length ? installed : documents;
      return Array.from({ length: count }, () => context.takeFile(pool));
    },
    pickDonor: (random) => random.pick(donors),
    pickRecentDonor: () => undefined,
    isInstalling: () => false,
  };
}
