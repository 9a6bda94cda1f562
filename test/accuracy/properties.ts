import { formatOutcome } from '../../bench/accuracy/outcomes.ts';
import { FAMILIES, isAttack } from '../../synthetic-case/index.ts';
import { SECOND } from '../../synthetic-case/time.ts';

export const THOROUGH = Boolean(process.env.UNSTOMP_THOROUGH);

/** From 0 (the same handle) to an hour, with a value on each side of every known delay of Windows or a tool. */
const DELAYS = [0, 0.01, 0.9, 1.6, 4, 6, 14, 16, 34, 61, 119, 121, 130, 600, 1800, 3600].map((seconds) =>
  BigInt(Math.round(seconds * Number(SECOND))),
);

/** Returns the delays to test: all of them for an attack, and those within its range for a benign family. */
export function getDelays(family) {
  return isAttack(family) ? DELAYS : DELAYS.filter((delay) => delay <= FAMILIES[family].delay[1]);
}

/** Returns a line for each violated property. `outcomes` are those of one trial under each set of sources. */
export function findViolations(outcomes) {
  const isSubset = (fewer, more) => (more.journal || !fewer.journal) && (more.log || !fewer.log);
  return outcomes.flatMap((outcome) => {
    const { trial, verdict, sources, isRequired } = outcome;
    const formatViolation = (property) => `${property}: seed ${trial.plan.seed}\t${formatOutcome(outcome)}`;
    if (!isAttack(trial.plan.family))
      return verdict === 'confirmed' ? formatViolation('a benign activity is confirmed') : [];
    if (verdict !== 'clean') return [];
    const wasFound = outcomes.some((other) => other.verdict !== 'clean' && isSubset(other.sources, sources));
    return wasFound
      ? formatViolation('an additional source made it clean')
      : isRequired
        ? formatViolation('an attack is clean')
        : [];
  });
}
