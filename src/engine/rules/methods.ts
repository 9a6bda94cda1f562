import { FIELDS, getElapsedTicks, MINUTE } from '../../core/filetime.ts';
import { UsnReason } from '../../ntfs/usn/usn-record.ts';
import type { Facts } from './facts.ts';
import { type Change, createStep, type Step } from './judgement.ts';
import { LIMITS } from './limits.ts';
import { getSetFields } from './logfile-updates.ts';
import {
  differsBeyondRounding,
  findClonedTimes,
  getSessions,
  hasZeroFraction,
  isClearlyBefore,
  isWithin,
} from './predicates.ts';
import type { TimestampWrite } from './timestamp-writes.ts';

interface Forgery {
  readonly facts: Facts;
  readonly write: TimestampWrite;
  readonly changes: readonly Change[];
}

/** The known forgery methods. Each returns the step values if it matches, and otherwise undefined. */
export const METHODS: Readonly<Record<string, (forgery: Forgery) => Step['values'] | undefined>> = {
  cloned({ facts }) {
    const clone = findClonedTimes(facts);
    return clone && { fields: clone.fields, donors: clone.donorCount };
  },

  'stomp-move-stomp'({ facts, write }) {
    const operations = getSessions(facts)
      .filter(
        ({ start, reasons }) => isWithin(start, write.at, LIMITS.maxJobPause) && !(reasons & UsnReason.FileCreate),
      )
      .map(
        ({ basicInfoChangeAt, reasons }) =>
          `${basicInfoChangeAt === null ? '' : 's'}${reasons & UsnReason.RenameNewName ? 'm' : ''}`,
      );
    return facts.fn?.created === facts.si.created && /sm+s/.test(operations.join('')) ? {} : undefined;
  },

  // Requires whole minutes, because on a 1/64 s clock one pair of timestamps in 64 has equal sub-second parts by
  // chance.
  shifted({ changes }) {
    const isShifted = ({ original, stored }: Change) =>
      original !== null && !hasZeroFraction(stored) && (stored - original) % BigInt(MINUTE) === 0n;
    const change = changes.find(isShifted);
    return change && { field: change.field };
  },

  typed({ changes }) {
    const fields = changes.filter(({ stored }) => hasZeroFraction(stored)).map(({ field }) => field);
    return fields.length > 0 ? { fields: fields.join(' ') } : undefined;
  },

  'forged-changed': (forgery) => (hasForgedChanged(forgery) ? {} : undefined),

  uniform({ facts: { si }, changes: [first, ...others] }) {
    if (!others.some(({ stored }) => stored === first.stored)) return undefined;
    return { fields: FIELDS.filter((field) => si[field] === first.stored).join(' ') };
  },
};

export function matchMethods(forgery: Forgery): Step[] {
  const matched = [];
  for (const name in METHODS) {
    const values = METHODS[name](forgery);
    if (values) matched.push(createStep('fingerprinted', name, 'matched', values));
  }
  return matched;
}

/** Only the native API can set $SI changed. Robocopy copies a genuine value, which is never the earliest timestamp. */
export function hasForgedChanged({
  facts: { si, fn, inferredCreation },
  write: { update, at },
}: Pick<Forgery, 'facts' | 'write'>): boolean {
  const fnChanged = fn?.created === si.created && fn.changed;
  const times = update?.after ?? si;
  const isSet = update
    ? getSetFields(update).includes('changed')
    : [si.changed, fnChanged].some((time) => time && at !== null && getElapsedTicks(time, at) > LIMITS.maxBenignOffset);
  const isImpossible = isClearlyBefore(times.changed, times.created) || isClearlyBefore(times.changed, times.modified);
  const isOneValue = hasZeroFraction(times.changed) && !differsBeyondRounding(times.changed, times.created);
  const isAtCreation = at === null || isWithin(at, inferredCreation?.time, LIMITS.maxAntivirusDelay);
  return isAtCreation ? isImpossible || isOneValue : isSet;
}

/** Returns the tools whose call pattern matches the recorded calls. A value alone identifies no tool. */
export function findMatchingTools({ facts, write, changes }: Forgery, methods: readonly string[]): string[] {
  if (write.observation || !write.session) return [];
  if (methods.includes('stomp-move-stomp')) return ['SetMACE'];
  const [isTyped, isCloned] = [methods.includes('typed'), methods.includes('cloned')];
  if (methods.includes('forged-changed')) return isTyped || isCloned ? ['Metasploit', 'nTimestomp'] : ['nTimestomp'];
  const calls = getSessions(facts).filter(
    ({ basicInfoChangeAt, changesAttributes }) =>
      isWithin(basicInfoChangeAt, write.at, LIMITS.maxStepDelay) && !changesAttributes,
  );
  // PowerShell has a setter for each field. The others set all in one call.
  const fieldsPerCall = write.update ? getSetFields(write.update).length : calls.length === 1 ? changes.length : 1;
  if (fieldsPerCall === 1) return write.update || calls.length > 1 ? ['PowerShell'] : [];
  if (isCloned) return ['Cobalt Strike'];
  return isTyped ? ['NewFileTime', 'SKTimeStamp'] : [];
}
