import { constants } from 'node:buffer';
import * as z from 'zod/mini';
import { UnstompError } from '../../core/errors.ts';
import { getFileSize, readSmallFile } from '../../ledger/files.ts';
import type { VerifierKey } from '../../ledger/verifier-key.ts';
import type { LedgerText } from '../../ledger/verify-log.ts';
import { extractEmbeddedLedgers } from './embedded-ledgers.ts';
import { type DbVerification, type VerifyOptions, verifyLedger } from './verify-db.ts';

/** Covers only the ledgers that the report embeds. The page's code, and so what it displays, is not verified. */
export interface ReportVerification {
  readonly verified: boolean;
  readonly cases: readonly DbVerification[];
}

const LEDGERS_SCHEMA = z.array(z.object({ checkpoint: z.string(), lines: z.array(z.string()) })).check(z.minLength(1));

/** Verifies each ledger in the report at `path`, as `verifyDb` verifies a case directory. */
export async function verifyReport(
  path: string,
  trustedKeys: readonly VerifierKey[],
  options: VerifyOptions = {},
): Promise<ReportVerification> {
  const ledgers = await readReportLedgers(path);
  if (ledgers.length > 1 && (options.since !== undefined || options.evidence?.length)) {
    throw new UnstompError('usage', `--since and --evidence take one case, and ${path} holds ${ledgers.length}`);
  }
  const cases: DbVerification[] = [];
  for (const ledger of ledgers)
    cases.push((await verifyLedger(ledger, trustedKeys, { onLeaf() {}, ...options })).verification);
  return { verified: cases.every(({ verified }) => verified), cases };
}

async function readReportLedgers(path: string): Promise<LedgerText[]> {
  const maxBytes = constants.MAX_STRING_LENGTH;
  const json =
    getFileSize(path) > maxBytes ? undefined : extractEmbeddedLedgers(await readSmallFile(path, 'a report', maxBytes));
  if (json === undefined) {
    const hints = 'give the unpacked case directory, or for a proof use verify-leaf';
    throw new UnstompError(
      'not-a-case',
      `${path} is not a case directory, nor a report with one set of ledgers; ${hints}`,
    );
  }
  try {
    return LEDGERS_SCHEMA.parse(JSON.parse(json));
  } catch (cause) {
    throw new UnstompError(
      'report-damaged',
      `the ledgers in ${path} cannot be parsed: the file is truncated or was modified`,
      { cause },
    );
  }
}
