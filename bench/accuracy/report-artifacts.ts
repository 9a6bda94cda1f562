import {
  type ArtifactTimestamps,
  EMPTY_ARTIFACT_TIMESTAMPS,
  type MatchedObservation,
} from '../../src/artifacts/observation.ts';
import type { SetTimesCall } from '../../synthetic-case/activities/actor.ts';
import { isAttack, type Plan, type Trial, type TrialFile } from '../../synthetic-case/index.ts';
import { DAY, MILLISECOND, roundDown, SECOND } from '../../synthetic-case/time.ts';
import { getCorpusPath } from '../inputs.ts';
import { HOSTS, Injector, UNINJECTABLE_FAMILIES } from './injector/injector.ts';
import {
  evaluateTrial,
  formatFraction,
  formatOutcome,
  isFound,
  isReviewed,
  MAX_REVIEWED_GROUP_COUNT,
  type Outcome,
  printTable,
} from './outcomes.ts';
import { evaluateVolume, isAboveAnomaly, readInMemory } from './scan.ts';
import { createPlans, MFT_ONLY, type Settings } from './trials.ts';

/** The fields of an observation that differ from the defaults, with times as plain `bigint` values. */
interface ModelledObservation extends Partial<Omit<MatchedObservation, 'value' | 'before' | 'at'>> {
  readonly source: string;
  readonly event: string;
  readonly value: bigint;
  readonly before?: bigint;
  readonly at: bigint | null;
}

type ArtifactModel = (file: TrialFile, plan: Plan) => ModelledObservation[];

/**
 * Returns the file's state between its last write and the stomp. Undefined if that leaves under a second to open it.
 */
function getObservedState({ calls }: TrialFile): Pick<SetTimesCall, 'path' | 'before' | 'at'> | undefined {
  const call = calls.find(({ at }) => at > calls[calls.length - 1].at - SECOND / 2n);
  if (!call || call.at - call.before.changed < SECOND) return undefined;
  return { ...call, at: (call.before.changed + call.at) / 2n };
}

/** Models an artifact that identifies files by path, and so has no observation of a renamed file. */
function createPathBasedModel(
  createObservations: (
    state: Pick<SetTimesCall, 'before' | 'at'>,
    file: TrialFile,
    plan: Plan,
  ) => ModelledObservation[],
): ArtifactModel {
  return (file, plan) => {
    const state = getObservedState(file);
    return state?.path === file.path ? createObservations(state, file, plan) : [];
  };
}

function getProcessPath({ family, calls }: Plan): string {
  if (!isAttack(family)) return `C:\\Windows\\System32\\${family === 'O2' ? 'svchost' : 'Robocopy'}.exe`;
  return calls === 'each'
    ? 'C:\\Windows\\System32\\WindowsPowerShell\\v1.0\\powershell.exe'
    : 'C:\\Users\\Public\\a.exe';
}

/** The best case for each artifact: it recorded the file in time, and has not been overwritten. */
const ARTIFACT_MODELS: Record<string, ArtifactModel> = {
  'LNK or Jump List'(file) {
    const state = getObservedState(file);
    if (!state) return [];
    const opened = { source: 'shortcut', event: 'opened', tie: 'reference', at: state.at } as const;
    return (['created', 'modified'] as const).map((field) => ({ ...opened, field, value: state.before[field] }));
  },

  'Sysmon events 2 and 11'({ creationTime, calls, path }, plan) {
    const roundToMillisecond = (time: bigint) => roundDown(time, MILLISECOND);
    const logged = { source: 'Sysmon', resolution: Number(MILLISECOND), process: getProcessPath(plan) };
    const observations: ModelledObservation[] = [];
    if (creationTime && calls[0]?.path === path) {
      observations.push({
        ...logged,
        event: 'created',
        value: roundToMillisecond(calls[0].before.created),
        at: roundToMillisecond(creationTime),
      });
    }
    for (const { before, times, at } of calls.filter((call) => call.path === path)) {
      if (times.created === undefined || times.created === before.created) continue;
      const values = {
        value: roundToMillisecond(times.created),
        before: roundToMillisecond(before.created),
        at: roundToMillisecond(at),
      };
      observations.push({ ...logged, event: 'time-set', relation: 'set-to', ...values });
    }
    return observations;
  },

  ShimCache: createPathBasedModel(({ before }) => [
    { source: 'ShimCache', event: 'cached', field: 'modified', value: before.modified, at: null },
  ]),

  // An attacker's tool was linked a week ago; a benign program, a day before its earliest timestamp.
  'Amcache, with link times': createPathBasedModel(({ at }, { calls }, { family }) => {
    const dates = calls.flatMap(({ before, times }) => [before.created, ...Object.values(times)]);
    const linkTime = isAttack(family) ? at - 7n * DAY : dates.sort((a, b) => Number(a - b))[0] - DAY;
    const linked = { value: roundDown(linkTime, SECOND), resolution: Number(SECOND), basis: 'content' } as const;
    return [
      { source: 'Amcache', event: 'first-seen', relation: 'not-after', value: at, at, basis: 'clock' },
      { source: 'Amcache', event: 'linked', relation: 'not-before', at, ...linked },
    ];
  }),

  Prefetch: createPathBasedModel(({ at }) => [
    { source: 'Prefetch', event: 'ran', relation: 'not-after', value: at, at, basis: 'clock' },
  ]),
};

function modelArtifactTimestamps(trials: readonly Trial[], models: readonly ArtifactModel[]): ArtifactTimestamps {
  const defaults = { field: 'created', relation: 'was', before: null, resolution: 0, basis: 'stored' } as const;
  const origin = { process: null, file: 'modelled', offset: 0, tie: 'path' } as const;
  const entries = trials.flatMap(({ plan, files }) =>
    files.map((file) => {
      const observations = models.flatMap((model) => model(file, plan));
      return [
        file.record,
        observations.map((observation) => ({ ...defaults, ...origin, ...observation }) as MatchedObservation),
      ] as const;
    }),
  );
  return {
    ...EMPTY_ARTIFACT_TIMESTAMPS,
    byRecord: new Map(entries.filter(([, observations]) => observations.length > 0)),
  };
}

/** Each copy is evaluated seven times, so this part uses only the first third of the seeds. */
const SEED_FRACTION = 1 / 3;
const MODEL_SETS = [
  ['none', []],
  ...Object.entries(ARTIFACT_MODELS).map(([name, model]) => [name, [model]] as const),
  ['all of them', Object.values(ARTIFACT_MODELS)],
] as const;

const CAVEAT = `  The artifacts are modelled as observations; no artifact file is parsed. Each is assumed to have recorded every
  file that it could. No real stomp with such an artifact has been measured.`;

const isConfirmed = ({ verdict }: Outcome) => verdict === 'confirmed';

/** Prints what each artifact adds to the $MFT without journals. Returns false if a benign activity is confirmed. */
export async function reportArtifacts({ seeds, families, hosts, list }: Settings): Promise<boolean> {
  const results: (Outcome & { modelName: string; isSeen: boolean })[] = [];
  const injectableFamilies = families.filter((family) => !UNINJECTABLE_FAMILIES.includes(family));
  const kinds = {
    attacks: injectableFamilies.filter(isAttack),
    ordinary: injectableFamilies.filter((family) => !isAttack(family)),
  };
  for (const host of hosts.filter((name) => HOSTS[name].journal !== 'added')) {
    const injector = new Injector(host, getCorpusPath(''));
    for (const seed of seeds.slice(0, Math.ceil(seeds.length * SEED_FRACTION))) {
      for (const [kind, kindFamilies] of Object.entries(kinds).filter(([, { length }]) => length > 0)) {
        const { mft, trials, modifiedRecords } = injector.inject(createPlans(seed, kindFamilies), { seed });
        const volume = await readInMemory({ mft });
        for (const [modelName, models] of MODEL_SETS) {
          const timestamps = modelArtifactTimestamps(trials, models);
          const volumeFindings = evaluateVolume(volume, timestamps);
          for (const trial of trials) {
            const outcome = evaluateTrial(trial, MFT_ONLY, volumeFindings, modifiedRecords);
            const isSeen = trial.files.some(({ record }) => timestamps.byRecord.has(record));
            results.push({ ...outcome, modelName, isSeen });
            const isMissed = models.length > 1 && isSeen && !isFound(outcome);
            const fault = kind === 'attacks' ? isMissed && 'missed' : isConfirmed(outcome) && 'too-high';
            if (list && fault)
              console.log(`${formatOutcome({ ...outcome, fault })}\twith ${modelName}\t${host}-${seed}-${kind}`);
          }
        }
      }
    }
  }
  const selectResults = (isAttackKind: boolean) =>
    results.filter(({ trial }) => isAttack(trial.plan.family) === isAttackKind);
  const rows = MODEL_SETS.map(([name]) => {
    const [attacks, benign] = [true, false].map((isAttackKind) =>
      selectResults(isAttackKind).filter(({ modelName }) => modelName === name),
    );
    return [
      name,
      formatFraction(attacks, ({ isSeen }) => isSeen),
      ...[isFound, isReviewed, isAboveAnomaly, isConfirmed].map((predicate) => formatFraction(attacks, predicate)),
      ...[isFound, isAboveAnomaly, isConfirmed].map((predicate) => formatFraction(benign, predicate)),
    ];
  });
  const verdictHeadings = ['above anomaly', 'confirmed'];
  const headings = [
    '',
    'attacks seen',
    'found',
    `in first ${MAX_REVIEWED_GROUP_COUNT}`,
    ...verdictHeadings,
    'benign listed',
    ...verdictHeadings,
  ];
  printTable('What each artifact adds to the $MFT once the journals have rolled over, for every family', [
    headings,
    ...rows,
  ]);
  console.log(CAVEAT);
  return !selectResults(false).some(isConfirmed);
}
