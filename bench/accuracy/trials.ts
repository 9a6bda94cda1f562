import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  buildTrial,
  createPlan,
  type Family,
  getStyles,
  type Plan,
  type Sources,
  writeCollection,
} from '../../synthetic-case/index.ts';
import type { HostName, InjectedVolume } from './injector/injector.ts';
import { evaluateTrial, type Outcome } from './outcomes.ts';
import { evaluateVolume, readInMemory, scanInProcess } from './scan.ts';

/** The options of one accuracy run. */
export interface Settings {
  readonly seeds: readonly number[];
  readonly families: readonly Family[];
  readonly hosts: readonly HostName[];
  readonly list: boolean;
  /** If set, each generated or injected volume is kept in a subdirectory. */
  readonly outputDirectory?: string;
}

/** Low enough that the injected activities do not change which groups are rare on a volume. */
const PLANS_PER_COPY = 6;
export const MFT_ONLY: Sources = { journal: false, log: false };
export const WITH_JOURNAL: Sources = { journal: true, log: false };

/** Returns `count` plans. Consecutive seeds cycle through `families`, and through each family's styles. */
export function createPlans(seed: number, families: readonly Family[], count = PLANS_PER_COPY): Plan[] {
  return Array.from({ length: count }, (_, index) => {
    const planSeed = seed * count + index;
    const family = families[planSeed % families.length];
    const styles = getStyles(family);
    return createPlan({
      family,
      seed: planSeed,
      style: styles[Math.floor(planSeed / families.length) % styles.length],
    });
  });
}

/** Evaluates `injected` under each of `sourceSets`. `otherFindings` are those on records that no activity modified. */
export async function evaluateInjectedVolume(injected: InjectedVolume, sourceSets: readonly Sources[]) {
  const volume = await readInMemory(injected);
  return sourceSets.map((sources) => {
    const volumeFindings = evaluateVolume(sources.journal ? volume : { ...volume, journal: undefined });
    return {
      sources,
      outcomes: injected.trials.map((trial) => evaluateTrial(trial, sources, volumeFindings, injected.modifiedRecords)),
      otherFindings: volumeFindings.findings.filter(({ record }) => !injected.modifiedRecords.has(record)),
    };
  });
}

export function writeInjectedVolume({ mft, journal }: InjectedVolume, directory: string): void {
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, '$MFT'), mft);
  if (journal) writeFileSync(join(directory, '$J'), journal);
}

/** Generates a volume for `plan` in `directory`, and scans it under each set of sources, from fewest to all. */
export async function evaluateGeneratedVolume(plan: Plan, directory: string): Promise<Outcome[]> {
  const syntheticCase = buildTrial(plan);
  const { mft: path, usn, logfile, boot } = writeCollection(syntheticCase, directory);
  const modifiedRecords = new Set(syntheticCase.trial.files.map(({ record }) => record));
  const outcomes = [];
  for (const input of [{ path }, { path, usn }, { path, logfile, boot }, { path, usn, logfile, boot }]) {
    const { findings, examination } = await scanInProcess(input);
    const getCleanReason = (record: number) => examination.volumes[0].judgeRecord(record).judgement.reason;
    const sources = { journal: 'usn' in input, log: 'logfile' in input };
    outcomes.push(evaluateTrial(syntheticCase.trial, sources, { findings, getCleanReason }, modifiedRecords));
  }
  return outcomes;
}
