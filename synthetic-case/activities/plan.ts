import { Random } from '../random.ts';
import { HOUR, MILLISECOND, MINUTE, SECOND } from '../time.ts';

/**
 * Forged values are whole seconds (`typed`), an older file's times (`cloned`) or any fraction (`random`). For a benign
 * activity, the style describes the source's times.
 */
export const STYLES = ['typed', 'cloned', 'random'] as const;
export type Style = (typeof STYLES)[number];

/** The longest that a benign tool takes to set the times of a file that it has just written. */
const MAX_BENIGN_DELAY = 2n * MINUTE;

/** The shortest delay that always exceeds `MAX_BENIGN_DELAY`, allowing for the latency of the tool's own calls. */
export const MIN_LATE_DELAY = MAX_BENIGN_DELAY + 10n * SECOND;

interface FamilySpec {
  readonly title: string;
  readonly delay: readonly [bigint, bigint];
  /** Inclusive ranges. The seed picks one range, and then a count within it. */
  readonly fileCounts?: readonly (readonly [number, number])[];
  readonly styles?: readonly Style[];
}

const SHORT_DELAY = [0n, MAX_BENIGN_DELAY - SECOND] as const;
const LONG_DELAY = [MIN_LATE_DELAY, HOUR] as const;
const ANY_DELAY = [0n, HOUR] as const;
const ONE_FILE = [1, 1] as const;
const FILE_BATCH = [4, 40] as const;
const SEVERAL_FILES = [2, 30] as const;

const ATTACK_SPECS = {
  A1: { title: 'drop, stomp over two minutes later', delay: LONG_DELAY },
  A2: { title: 'drop, stomp within two minutes', delay: SHORT_DELAY },
  A3: { title: 'drop and stomp 4 to 40 files', delay: ANY_DELAY, fileCounts: [FILE_BATCH] },
  A4: {
    title: 'stomp, then rename, move, write or hide',
    delay: ANY_DELAY,
    fileCounts: [ONE_FILE, ONE_FILE, FILE_BATCH],
  },
  A5: { title: 'stomp while an installer runs', delay: ANY_DELAY, fileCounts: [ONE_FILE, ONE_FILE, FILE_BATCH] },
  A6: { title: 'edit an old file, set its times', delay: ANY_DELAY },
  A7: { title: 'edit an old file, restore its time', delay: ANY_DELAY, styles: ['cloned'] },
  A8: { title: 'replace a system file', delay: ANY_DELAY },
  A9: { title: 'overwrite a program, restore its times', delay: ANY_DELAY, styles: ['cloned'] },
  A10: { title: 'stomp, delete, record reused', delay: LONG_DELAY },
  A11: { title: 'clone from a file only hours older', delay: ANY_DELAY, styles: ['cloned'] },
} satisfies Record<string, FamilySpec>;

const BENIGN_SPECS = {
  O1: { title: 'slow unzip, robocopy or download', delay: SHORT_DELAY, fileCounts: [ONE_FILE, SEVERAL_FILES] },
  O2: { title: 'BITS download', delay: ANY_DELAY, styles: ['typed'] },
  O3: { title: 'sync of times alone', delay: ANY_DELAY, fileCounts: [ONE_FILE, SEVERAL_FILES] },
  O4: {
    title: 'times set on existing directories',
    delay: SHORT_DELAY,
    fileCounts: [ONE_FILE, [2, 5]],
    styles: ['typed', 'random'],
  },
  O5: { title: 'updater overwrites and sets times', delay: SHORT_DELAY, styles: ['typed', 'random'] },
  O6: { title: 'single-file robocopy keeps entry-changed', delay: [0n, 2n * SECOND] },
  O7: { title: 'clock days ahead during installation', delay: ANY_DELAY, styles: ['random'] },
  everyday: { title: 'copy or download', delay: [0n, SECOND], fileCounts: [ONE_FILE, SEVERAL_FILES] },
} satisfies Record<string, FamilySpec>;

export type AttackFamily = keyof typeof ATTACK_SPECS;
export type BenignFamily = keyof typeof BENIGN_SPECS;
export type Family = AttackFamily | BenignFamily;
export const ATTACK_FAMILIES = Object.keys(ATTACK_SPECS) as AttackFamily[];
export const BENIGN_FAMILIES = Object.keys(BENIGN_SPECS) as BenignFamily[];
export const FAMILIES: Record<Family, FamilySpec> = { ...ATTACK_SPECS, ...BENIGN_SPECS };

/** One activity of one family. `seed` determines every choice that the other fields leave open. */
export interface Plan {
  readonly family: Family;
  readonly seed: number;
  readonly style: Style;
  /** `one` call sets all fields, or `each` field has its own handle and call. */
  readonly calls: 'one' | 'each';
  /** From the last write to setting the times. At 0 both use the same handle. */
  readonly delay: bigint;
  readonly files: number;
}

export function isAttack(family: Family): family is AttackFamily {
  return family in ATTACK_SPECS;
}

export function getStyles(family: Family): readonly Style[] {
  return FAMILIES[family].styles ?? STYLES;
}

/** Draws the fields missing from `overrides`. Overriding one field does not change the draws of the others. */
export function createPlan(overrides: Pick<Plan, 'family' | 'seed'> & Partial<Plan>): Plan {
  const random = new Random(overrides.seed).fork();
  const { delay, fileCounts = [ONE_FILE] } = FAMILIES[overrides.family];
  return {
    style: random.pick(getStyles(overrides.family)),
    calls: random.pick(['one', 'one', 'each']),
    files: random.nextInteger(...random.pick(fileCounts)),
    delay: drawDelay(random, ...delay),
    ...overrides,
  };
}

/** Draws from three ranges: zero, under a second (a script), and up to `max` (a person). */
function drawDelay(random: Random, min: bigint, max: bigint): bigint {
  if (min > 0n) return random.nextDuration(min, max);
  const rangeDraw = random.nextFraction();
  if (rangeDraw < 0.15) return 0n;
  return rangeDraw < 0.3 || max <= SECOND ? random.nextDuration(MILLISECOND, SECOND) : random.nextDuration(SECOND, max);
}

/** In ascending order of severity. */
export const VERDICT_ORDER = ['clean', 'anomaly', 'provisional', 'confirmed'] as const;
export type VerdictLevel = (typeof VERDICT_ORDER)[number];

/** Which journals are read with the $MFT: $J (`journal`) and $LogFile (`log`). */
export interface Sources {
  readonly journal: boolean;
  readonly log: boolean;
}

export interface VerdictRange {
  readonly lowest: VerdictLevel;
  readonly highest: VerdictLevel;
}

/** Returns the correct verdicts for the files of `plan`, assuming that the journals in `sources` still hold it. */
export function getAllowedVerdicts(plan: Plan, sources: Sources): VerdictRange {
  const { family } = plan;
  const hasJournal = sources.journal || sources.log;
  if (!isAttack(family)) return { lowest: 'clean', highest: getHighestBenignVerdict(family, hasJournal) };
  if (hasJournal) return { lowest: getLowestJournalledVerdict(family, plan, sources), highest: 'confirmed' };
  return { lowest: JOURNAL_ONLY_FAMILIES.includes(family) ? 'clean' : 'anomaly', highest: 'anomaly' };
}

const JOURNAL_ONLY_FAMILIES: readonly AttackFamily[] = ['A6', 'A7', 'A8', 'A9', 'A10'];

function getLowestJournalledVerdict(
  family: AttackFamily,
  { delay, files, style }: Plan,
  { log }: Sources,
): VerdictLevel {
  const isLate = delay >= MIN_LATE_DELAY;
  const dropVerdict = !isLate || files > 1 ? 'anomaly' : style === 'random' ? 'provisional' : 'confirmed';
  switch (family) {
    case 'A4':
      return dropVerdict === 'confirmed' ? 'provisional' : 'anomaly';
    case 'A6':
    case 'A7':
      return isLate ? 'provisional' : 'anomaly';
    case 'A8':
    case 'A9':
      return 'anomaly';
    case 'A10':
      // With a shorter delay, the evidence equals that of an installer's temporary file.
      return log && isLate ? 'provisional' : 'clean';
    default:
      return dropVerdict;
  }
}

/** O1 to O3 do change the times of an existing file, so they may be `provisional` if a journal records them. */
function getHighestBenignVerdict(family: BenignFamily, hasJournal: boolean): VerdictLevel {
  if (family === 'everyday') return 'clean';
  return hasJournal && ['O1', 'O2', 'O3'].includes(family) ? 'provisional' : 'anomaly';
}
