import { CLOUD_PLACEHOLDER, CONTENT_REWRITTEN, CONVERTED, COPIED, DOWNLOADED, TIME_SYNC, UPDATED } from './copying.ts';
import { CARRIED_OVER, INSTALLATION_BATCH, RECURRING_JOB, SET_AFTER_CREATION, SET_AT_CREATION } from './creation.ts';
import { ATTRIBUTE_CHANGE, DIRECTORY_POPULATED, INSTALLER_BULK_UPDATE } from './existing-files.ts';
import { SAFE_SAVE, TUNNELING } from './replacement.ts';
import type { Cause, WriteContext, WriteInput } from './write-context.ts';
import { createWriteContext } from './write-context.ts';

/** The first shown cause is the reason. `INSTALLATION_BATCH` is first because it is decided once for a whole batch. */
export const CAUSES: readonly Cause[] = [
  INSTALLATION_BATCH,
  CLOUD_PLACEHOLDER,
  TUNNELING,
  SAFE_SAVE,
  DOWNLOADED,
  SET_AT_CREATION,
  SET_AFTER_CREATION,
  CONTENT_REWRITTEN,
  COPIED,
  RECURRING_JOB,
  INSTALLER_BULK_UPDATE,
  DIRECTORY_POPULATED,
  CARRIED_OVER,
  ATTRIBUTE_CHANGE,
  TIME_SYNC,
  UPDATED,
  CONVERTED,
];

export interface TestedWrite extends WriteContext {
  readonly shownCause: Cause | undefined;
  readonly possibleCauses: readonly Cause[];
}

/** Tests `CAUSES` in order, and stops at the first that is shown. */
export function testCauses(input: WriteInput): TestedWrite {
  const context = createWriteContext(input);
  const { file, facts, write, alternatives, isAtCreation, followsDataWrite, clone } = context;
  const possibleCauses: Cause[] = [];
  const shownCause = CAUSES.find((cause) => {
    const outcome = cause.test(context);
    if (outcome === 'possible') possibleCauses.push(cause);
    return outcome === 'shown';
  });
  return {
    file,
    facts,
    write,
    alternatives,
    isAtCreation,
    followsDataWrite,
    clone,
    shownCause,
    possibleCauses,
  };
}
