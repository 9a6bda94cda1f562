// Signs the examiner's decisions. A note never changes a verdict.
import { UnstompError } from '../core/errors.ts';
import { RELEASE } from '../core/release.ts';
import type { Case } from './case.ts';
import { DECISIONS, type Decision, type LogEntry, type NoteBody } from './schema/bodies.ts';
import { type CaseState, type FileState, groupCaseFindings } from './state.ts';

const MAX_NOTE_LENGTH = 20_000;

export interface NoteRequest {
  /** The indexes of verdict leaves. */
  readonly about: readonly number[];
  readonly decision: Decision;
  readonly text: string;
}

export async function addNote(signingCase: Case, { about, decision, text }: NoteRequest): Promise<LogEntry<NoteBody>> {
  if (!DECISIONS.includes(decision)) throw new UnstompError('usage', `the decision is one of: ${DECISIONS.join(', ')}`);
  if (about.length === 0) throw new UnstompError('usage', 'name at least one leaf');
  if (text.length > MAX_NOTE_LENGTH) {
    throw new UnstompError('too-large', `the note has ${text.length} characters, and the limit is ${MAX_NOTE_LENGTH}`);
  }
  const indexes = [...new Set(about)].sort((a, b) => a - b);
  for (const index of indexes) {
    const kind = signingCase.getLeafKind(index);
    if (kind !== 'verdict') throw new UnstompError('not-a-verdict', `leaf ${index} is no verdict: its kind is ${kind}`);
  }
  const { examiner } = signingCase.exhibit;
  return signingCase.append({ kind: 'note', about: indexes, decision, text, examiner, release: RELEASE });
}

export interface DecisionResult {
  readonly note: LogEntry<NoteBody>;
  readonly fileCount: number;
  /** How many of the files already had a decision. */
  readonly supersededCount: number;
}

/**
 * Signs one note on the leaves in `request.about` and on every finding of `groups`.
 * @param groups Each is a group's name, as in rows, or the index of any leaf in the group.
 */
export async function decideFindings(
  signingCase: Case,
  request: NoteRequest,
  groups: readonly (string | number)[],
): Promise<DecisionResult> {
  const state = signingCase.getState();
  const allGroups = groups.length > 0 ? groupCaseFindings(state) : [];
  const members = [...new Set(groups.map((group) => findGroup(state, allGroups, group)))].flat();
  const note = await addNote(signingCase, {
    ...request,
    about: [...request.about, ...members.map(({ index }) => index)],
  });
  const files = [...new Set(note.body.about.map((index) => state.findFile(0, index)))];
  return { note, fileCount: files.length, supersededCount: files.filter((file) => file?.decision).length };
}

function findGroup(state: CaseState, groups: readonly FileState[][], nameOrIndex: string | number): FileState[] {
  const matches = groups.filter(([{ body }]) => body.judgement.group === nameOrIndex);
  if (matches.length === 1) return matches[0];
  if (matches.length > 1) {
    throw new UnstompError(
      'which-group',
      `${matches.length} volumes have a group ${nameOrIndex}; give one of its leaves`,
    );
  }
  const file = /^\d+$/.test(`${nameOrIndex}`) ? state.findFile(0, Number(nameOrIndex)) : undefined;
  if (file) return groups.find((group) => group.includes(file)) ?? [file];
  throw new UnstompError('no-such-group', `${nameOrIndex} is neither a group nor a verdict’s leaf in this case`);
}
