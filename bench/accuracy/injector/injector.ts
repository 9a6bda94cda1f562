import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Actor } from '../../../synthetic-case/activities/actor.ts';
import type { Family, Plan, Trial } from '../../../synthetic-case/index.ts';
import { Random } from '../../../synthetic-case/random.ts';
import { HOUR, MINUTE, SECOND } from '../../../synthetic-case/time.ts';
import { createTrial, runPlan } from '../../../synthetic-case/trial.ts';
import { interleaveScripts, type Script } from '../../../synthetic-case/windows/clock.ts';
import { Overlay } from './overlay.ts';
import { Candidates, NoCandidateError, RealEnvironment } from './real-environment.ts';
import { RealVolume } from './real-volume.ts';
import { applyClockError, applyOverlay, drawClockError, type MetadataBytes } from './write-back.ts';

/** The real volumes. With `journal: 'added'`, activities go into a new $J that starts after the last real change. */
export const HOSTS = {
  'win7-benign': { directory: 'win7-benign', journal: 'real', updatesAccessTime: false },
  'xp-intrusion': { directory: 'xp-intrusion', journal: 'none', updatesAccessTime: true },
  'xp-intrusion+J': { directory: 'xp-intrusion', journal: 'added', updatesAccessTime: true },
} as const;
export type HostName = keyof typeof HOSTS;

/** A10 shows only in $LogFile, which these volumes lack. O7 is modelled by `InjectOptions.clockAhead`. */
export const UNINJECTABLE_FAMILIES: readonly Family[] = ['A10', 'O7'];

/** Activities start at least this far apart, if the volume's active periods allow. */
const MIN_START_INTERVAL = 3n * MINUTE;
const MAX_ATTEMPT_COUNT = 50;

export interface InjectedVolume extends MetadataBytes {
  readonly trials: readonly Trial[];
  /** Every record that an activity created or changed, including those outside `Trial.files`. */
  readonly modifiedRecords: ReadonlySet<number>;
}

export interface InjectOptions {
  /** Determines the start times. Each plan's own seed determines the rest. */
  readonly seed: number;
  /** O7: the clock was days ahead during installation, and the activities start within the skipped period. */
  readonly clockAhead?: boolean;
}

/** Writes activities into copies of one real volume, as Windows would have recorded them. */
export class Injector {
  readonly original: MetadataBytes;
  readonly #real: RealVolume;
  readonly #candidates: Candidates;
  readonly #minutes: readonly bigint[][];
  readonly name: HostName;

  constructor(name: HostName, corpusDirectory: string) {
    this.name = name;
    const { directory, journal, updatesAccessTime } = HOSTS[name];
    const readCorpusFile = (file: string) => readFileSync(join(corpusDirectory, directory, file));
    this.original = { mft: readCorpusFile('$MFT'), journal: journal === 'real' ? readCorpusFile('$J') : undefined };
    this.#real = new RealVolume(this.original.mft, this.original.journal, updatesAccessTime);
    this.#candidates = new Candidates(this.#real);
    this.#minutes = this.#real.groupReadingsByMinute();
  }

  inject(plans: readonly Plan[], options: InjectOptions): InjectedVolume {
    const random = new Random(options.seed).fork();
    for (let attempt = 1; ; attempt++) {
      try {
        return this.#attemptInjection(plans, random, options.clockAhead);
      } catch (error) {
        if (!(error instanceof NoCandidateError) || attempt === MAX_ATTEMPT_COUNT) throw error;
      }
    }
  }

  #attemptInjection(plans: readonly Plan[], random: Random, clockAhead = false): InjectedVolume {
    const { journal } = HOSTS[this.name];
    const error = clockAhead ? drawClockError(this.#real, random) : undefined;
    const isAllowed = (time: bigint) => !error || (time > error.to && time < error.to + error.offset);
    const minutes = this.#minutes.filter(([time]) => isAllowed(time));
    const installationTimes = journal === 'added' ? [] : this.#candidates.installationTimes.filter(isAllowed);
    const { lastChangeTime } = this.#real;
    const drawStartTime = () =>
      (journal === 'added'
        ? lastChangeTime + HOUR + BigInt(random.nextInteger(0, 8 * 3600)) * SECOND
        : random.pick(random.pick(minutes))) + BigInt(random.nextInteger(0, Number(SECOND)));

    const overlay = new Overlay(this.#real, random.fork());
    const reservedRecords = new Set<number>();
    const startTimes: bigint[] = [];
    const actors = plans.map((plan) => {
      const isDuringInstallation = plan.family === 'A5' && installationTimes.length > 0 && random.nextBoolean(0.5);
      startTimes.push(
        drawSeparatedTime(startTimes, isDuringInstallation ? () => random.pick(installationTimes) : drawStartTime),
      );
      return new Actor(new RealEnvironment(overlay, this.#candidates, reservedRecords, isDuringInstallation), plan);
    });
    const scripts = actors.map((actor, index) => ({ script: runPlan(actor), wakeTime: startTimes[index] }));
    if (journal === 'added')
      scripts.push({ script: appendToLog(overlay, this.#candidates), wakeTime: lastChangeTime + MINUTE });
    interleaveScripts(overlay, scripts);

    const bytes = applyOverlay(overlay, journal !== 'none');
    if (error) applyClockError(bytes, error);
    const modifiedRecords = new Set(overlay.journal.entries.map(({ file }) => file.record));
    return { ...bytes, trials: actors.map(createTrial), modifiedRecords };
  }
}

function drawSeparatedTime(otherTimes: readonly bigint[], draw: () => bigint): bigint {
  for (let attempt = 1; ; attempt++) {
    const time = draw();
    if (
      attempt === MAX_ATTEMPT_COUNT ||
      otherTimes.every((other) => time > other + MIN_START_INTERVAL || time < other - MIN_START_INTERVAL)
    )
      return time;
  }
}

/** Appends to a log every 5 minutes, so that an added $J starts before the activities and continues between them. */
function* appendToLog(overlay: Overlay, candidates: Candidates): Script {
  const log = overlay.create(overlay.loadFile(candidates.programFiles), 'service.log').close();
  for (let count = 0; count < 120; count++) {
    yield 5n * MINUTE;
    overlay.open(log).append(900).close();
  }
}
