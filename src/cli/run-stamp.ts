import { writeFileSync } from 'node:fs';
import { addStamp, requestStamp } from '../case/stamps.ts';
import { prefixErrorWithPath, UnstompError } from '../core/errors.ts';
import { printLines } from '../core/output.ts';
import { resolveRealPath } from '../core/paths.ts';
import { escapeUnsafeCharacters } from '../core/text.ts';
import { readSmallBytes, wrapWriteError } from '../ledger/files.ts';
import { sendTimeStampRequest } from '../ledger/time-stamp/http-client.ts';
import { getReservedPathReason } from '../report/output-path.ts';
import { type CaseArguments, openExistingCase, printCheckpoint } from './case-access.ts';
import { ExitStatus } from './exit-status.ts';

interface StampArguments extends CaseArguments {
  readonly tsa?: string;
  readonly request?: string;
  readonly reply?: string;
}

export async function runStamp({ tsa, request, reply, ...args }: StampArguments): Promise<ExitStatus> {
  const [source, ...others] = [tsa, request, reply].filter((value) => value !== undefined);
  if (source === undefined || others.length > 0) {
    throw new UnstompError(
      'usage',
      'give one of --tsa URL, --request FILE and --reply FILE; there is no default authority',
    );
  }
  if (request !== undefined) return writeRequest(args.case, request);
  const signingCase = await openExistingCase(args);
  const replyBytes =
    tsa === undefined
      ? await readSmallBytes(source, 'a reply')
      : await sendTimeStampRequest(tsa, await requestStamp(args.case));
  const { leaf, size, time, authority } = await addStamp(signingCase, replyBytes).catch(
    prefixErrorWithPath(reply ?? 'the reply'),
  );
  await printLines([
    escapeUnsafeCharacters(
      `Signed as leaf ${leaf}: ${authority ?? 'the authority'} dates leaves 0 to ${size - 1} at ${time}.`,
    ),
    'Check it with verify-db --tsa-cert, and the authority’s certificate.',
  ]);
  printCheckpoint(signingCase);
  return ExitStatus.Clear;
}

async function writeRequest(caseDirectory: string, path: string): Promise<ExitStatus> {
  const target = resolveRealPath(path);
  const reason = getReservedPathReason(target);
  if (reason) throw new UnstompError('bad-out', `${path} ${reason}; choose another file with --request`);
  const request = await requestStamp(caseDirectory);
  try {
    writeFileSync(target, request, { flag: 'wx' });
  } catch (error) {
    throw wrapWriteError(error, path);
  }
  await printLines([
    escapeUnsafeCharacters(`Wrote ${path}. Send it to the authority, and give its reply to stamp --reply.`),
  ]);
  return ExitStatus.Clear;
}
