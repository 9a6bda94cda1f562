import { basename, relative, resolve } from 'node:path';
import { UnstompError } from '../../core/errors.ts';
import { formatList } from '../../core/text.ts';
import { listEvidenceItems } from '../../evidence/inventory.ts';
import { type Case, requireCaseOutside } from '../case.ts';
import { type Examination, type ExamineOptions, examineEvidence } from './examine.ts';
import type { SignedScan } from './finding-refs.ts';
import { createUnreadScan } from './read-host.ts';
import { draftScan } from './scan-bodies.ts';
import { assignScanId, hashLocalPath } from './scan-id.ts';

export interface ScanOptions extends Omit<ExamineOptions, 'privateKey'> {
  /** The evidence name to sign. The default is the base name of the path. */
  readonly name?: string;
  /** If true (the default), unreadable evidence is signed as an unread scan before the error is thrown. */
  readonly recordUnread?: boolean;
}

export interface Scan extends SignedScan {
  /** Answers queries on single records without reading the evidence again. */
  readonly examination: Examination;
}

const MAX_LISTED_ITEM_COUNT = 12;
/** These errors concern the request rather than the evidence, so they are never signed. */
const USAGE_ERROR_CODES = new Set(['not-found', 'not-loose-mft', 'outside-root', 'inside-evidence', 'usage']);

/**
 * Judges every record of the evidence item at `path`, and signs the result. If the case already has a scan of the same
 * bytes, returns that scan under its original name, unless `options.name` differs from it.
 */
export async function scanImage(signingCase: Case, path: string, options: ScanOptions = {}): Promise<Scan> {
  const { name, recordUnread = true, signal } = options;
  requireCaseOutside(signingCase.directory, path);
  const acceptsName = (signedName: string) => !name || signedName === name;
  const examination = await examineEvidence(path, { ...options, privateKey: signingCase.canConfirm }).catch(
    async (error) => {
      if (recordUnread && !signal?.aborted && !(error instanceof UnstompError && USAGE_ERROR_CODES.has(error.code))) {
        await signingCase.signScan(createUnreadScan({ path, name: name || basename(resolve(path)) }, error), {
          acceptsName,
        });
      }
      throw error;
    },
  );
  if (examination.open.volumes.length + examination.open.refused.length > 1) await requireOneHost(path, options.root);
  const open = name ? assignScanId({ ...examination.open, evidence: name }) : examination.open;
  const signed = await signingCase.signScan(draftScan({ ...examination, open }), {
    acceptsName,
    // A matching name does not count as a retry if the case has the same volumes under another host's name.
    isRetryOf: ({ place: pathHash, evidence }) =>
      pathHash === hashLocalPath(path) || (evidence === name && !signingCase.hasHostUnderOtherName(open)),
  });
  return Object.assign(signed, { examination: { ...examination, open: signed.open.body } });
}

/** Throws if `path` contains several evidence items, which one scan would count as a single host. */
async function requireOneHost(path: string, root: string | undefined): Promise<void> {
  const itemPaths = (await listEvidenceItems(path, root)).itemPaths.map((itemPath) => relative(path, itemPath));
  if (itemPaths.length === 1) return;
  const description = `${itemPaths.length} separate evidence items, ${formatList(itemPaths, MAX_LISTED_ITEM_COUNT)}`;
  throw new UnstompError('several-hosts', `the directory contains ${description}; give one of them`);
}
