import type { z } from 'zod';
import { getErrorMessage, UnstompError } from '../core/errors.ts';
import type { Workspace } from './workspace.ts';

const MAX_REPORTED_ISSUE_COUNT = 5;
const CHOOSE_EVIDENCE_HINT = 'Give one of candidates as image_path.';
const SEARCH_HINT = 'Search with inspect_mft and name, which also finds former names and deleted files.';

/** The `next` field of each error. Hints contain no text from the evidence, so they are not marked as untrusted. */
const HINT_BY_CODE: Readonly<Record<string, string>> = {
  'bad-arguments': 'Correct the arguments to fit the tool’s input schema.',
  'bad-page-token': 'Make the same call without page_token.',
  'bad-pattern': 'Give a shorter name, with * for any characters.',
  'bad-time': 'Give times such as 2024-05-01T13:00:00Z, and within such as 5m.',
  'no-arrival': 'Give around a time, or give from and to.',
  'no-journal':
    'Call inspect_mft with around, or with from and to: it dates files from the $MFT alone. If the journal was ' +
    'collected, give the directory that contains both as image_path.',
  'no-such-file': SEARCH_HINT,
  'no-such-group': 'Call scan_image without group for the groups.',
  'no-such-leaf': 'Take a leaf number from scan_image or detect_record.',
  'no-such-record': SEARCH_HINT,
  'no-witness': 'Call inspect_mft with name *.pf: a Prefetch file’s times show when its program ran.',
  'not-a-case': 'Call scan_image first: nothing has been signed yet.',
  'not-found': CHOOSE_EVIDENCE_HINT,
  'not-ntfs': CHOOSE_EVIDENCE_HINT,
  'outside-root': CHOOSE_EVIDENCE_HINT,
  'several-hosts': 'Call scan_image on each, with that directory and its name as image_path.',
  'unknown-tool': 'Start with scan_image.',
  usage: 'Give mft_record alone for one record, or any of name, folder, from, to and around to search.',
  'which-file': 'Give one of those record numbers instead of the name.',
  'which-volume': 'Give volume, as scan_image lists it.',
};
const DEFAULT_HINT = 'Tell the user the message: another call is unlikely to fix this.';

/** Returns the error code of `cause` and the JSON for the model. The message may contain a name, so it is marked. */
export function formatToolError(workspace: Workspace, cause: unknown): { error: string; text: string } {
  const error = cause instanceof UnstompError ? cause.code : 'failed';
  const next = HINT_BY_CODE[error] ?? DEFAULT_HINT;
  const candidates =
    next === CHOOSE_EVIDENCE_HINT
      ? workspace.scope.listPaths().paths.map((path) => workspace.firewall.markPath(path))
      : undefined;
  return {
    error,
    text: JSON.stringify({ error, message: workspace.markMessage(getErrorMessage(cause)), next, candidates }),
  };
}

/** Formats `issues` on one line, without `<` or `>`, which the firewall would withhold. */
export function formatSchemaIssues({ issues }: z.ZodError): string {
  return issues
    .slice(0, MAX_REPORTED_ISSUE_COUNT)
    .map(({ path, message }) =>
      [...path.map(String), message.replace('>=', 'at least ').replace('<=', 'at most ')].join(': '),
    )
    .join('; ');
}
