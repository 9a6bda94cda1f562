import { getElapsedTicks, SECOND } from '../../core/filetime.ts';
import { UsnReason } from '../../ntfs/usn/usn-record.ts';
import type { TestedWrite } from './causes/catalogue.ts';
import { getUsnReasons } from './causes/write-context.ts';
import type { Group } from './facts.ts';
import { createStep, type Step } from './judgement.ts';
import { LIMITS } from './limits.ts';
import { findLastDataWrite, hasZeroFraction, isClearlyBefore, isFnCreatedSet, isWithin } from './predicates.ts';

interface RankInput extends Pick<TestedWrite, 'file' | 'facts' | 'write' | 'isAtCreation'> {
  readonly methods: readonly Step[];
}

interface RankSignal {
  readonly points: number;
  matches(input: RankInput): boolean;
}

const EXECUTABLE_EXTENSION = /\.(exe|dll|sys|scr|com|cpl|ps1|bat|cmd|vbs|js|hta|aspx?|ashx|jsp|php)$/i;

function hasMethod({ methods }: RankInput, method: string): boolean {
  return methods.some(({ rule }) => rule === method);
}

/** Signals that affect only the review order. An attacker controls the file name, so it must not affect a verdict. */
export const RANK_SIGNALS: Readonly<Record<string, RankSignal>> = {
  'journals-deny': { points: 50, matches: ({ write }) => write.kind === 'unrecorded' },
  'write-denied': {
    points: 30,
    matches: (input) =>
      input.write.field === 'modified' && findLastDataWrite(input.facts) !== undefined && !input.isAtCreation,
  },
  borrowed: { points: 30, matches: ({ methods }) => methods.some(({ values }) => values.fields === 'both') },
  shifted: { points: 25, matches: (input) => hasMethod(input, 'shifted') },
  'own-call': { points: 20, matches: ({ write }) => write.at !== null && !(getUsnReasons(write) & UsnReason.Writing) },
  'impossible-times': { points: 15, matches: (input) => hasMethod(input, 'forged-changed') },
  'linked-later': {
    points: 15,
    matches: ({ facts: { observations, si } }) =>
      observations.some(
        ({ relation, value }) =>
          relation === 'not-before' && getElapsedTicks(si.modified, value) > LIMITS.maxBenignOffset,
      ),
  },
  runnable: { points: 15, matches: ({ file }) => EXECUTABLE_EXTENSION.test(file.path) },
  // Installers rename a file after setting its timestamps far more often than attackers do.
  'never-renamed': { points: 10, matches: (input) => input.isAtCreation && !isFnCreatedSet(input.facts) },
  'own-date': {
    points: 10,
    matches: ({ write, facts }) => write.field === 'created' && !facts.timestampMatches.created.isShared,
  },
  'old-folder': { points: 10, matches: ({ facts }) => facts.creationBatch?.createdDirectory === false },
  // Most timestomping tools set $SI accessed along with $SI created, and most installers do not.
  'accessed-too': {
    points: 10,
    matches: ({ facts: { si, inferredCreation } }) =>
      inferredCreation !== null && isClearlyBefore(si.accessed, inferredCreation.time),
  },
  // CAB, ZIP and FAT store even seconds only.
  'odd-second': { points: 5, matches: ({ write }) => write.after % BigInt(2 * SECOND) === BigInt(SECOND) },
  'out-of-step': {
    points: 5,
    matches: ({ write, facts }) => write.field === 'created' && facts.inferredCreation?.predatesRecord === true,
  },
  'package-date': {
    points: -10,
    matches: ({ facts: { si } }) =>
      si.created === si.modified && hasZeroFraction(si.created) && si.accessed !== si.created,
  },
  'small-package': {
    points: -10,
    matches: ({ facts: { creationBatch } }) =>
      creationBatch?.createdDirectory === true && creationBatch.fileCount >= LIMITS.minPatternCount,
  },
  'has-a-copy': { points: -10, matches: ({ facts }) => facts.timestampMatches.modified.copySource !== null },
  // An update inherits $SI created from the file that it replaces, and a whole-second $SI modified from its archive.
  'update-dates': {
    points: -15,
    matches: ({ facts: { si } }) => !hasZeroFraction(si.created) && hasZeroFraction(si.modified),
  },
  mirrored: {
    points: -25,
    matches: (input) =>
      isClearlyBefore(input.facts.si.changed, input.facts.inferredCreation?.time ?? input.facts.si.changed) &&
      !hasMethod(input, 'forged-changed') &&
      !hasMethod(input, 'cloned'),
  },
  'same-day': {
    points: -20,
    matches: (input) =>
      isWithin(input.write.after, input.write.at ?? input.facts.inferredCreation?.time, LIMITS.maxBenignOffset) &&
      !hasMethod(input, 'cloned'),
  },
};

/** Points deducted per doubling of the number of similar groups: on the volume, and under the same base directory. */
const [PER_DOUBLING, PER_DOUBLING_HERE] = [3, 4];

/** Built once and shared by all findings. */
const SIGNAL_STEPS = Object.entries(RANK_SIGNALS).map(([rule, { points, matches }]) => ({
  matches,
  step: createStep('rank', rule, 'shown', { points }),
}));

/** Returns a step with the points of each matching signal. */
export function createRankSteps({ file, facts, write, isAtCreation }: TestedWrite, methods: readonly Step[]): Step[] {
  const input = { file, facts, write, isAtCreation, methods };
  return SIGNAL_STEPS.filter(({ matches }) => matches(input)).map(({ step }) => step);
}

/** Returns 0 for a unique group, and negative points for a common one. */
export function getRarityPoints({ similarGroupCount, similarLocalGroupCount }: Group): number {
  return (
    0 - PER_DOUBLING * countDoublings(similarGroupCount) - PER_DOUBLING_HERE * countDoublings(similarLocalGroupCount)
  );
}

export function createRarityStep(group: Group): Step {
  return createStep('rank', 'rarity', 'shown', {
    points: getRarityPoints(group),
    alike: group.similarGroupCount,
    alikeHere: group.similarLocalGroupCount,
  });
}

/** Computes floor(log2(`otherCount` + 1)) in integer arithmetic, so that every platform gets the same result. */
function countDoublings(otherCount: number): number {
  return 31 - Math.clz32(otherCount + 1);
}
