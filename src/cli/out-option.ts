import { closeSync, existsSync, openSync, readSync, statSync } from 'node:fs';
import { getLedgerDirectory } from '../case/case-directory.ts';
import { UnstompError } from '../core/errors.ts';
import { printDiagnostic } from '../core/output.ts';
import { OutputFile } from '../core/output-file.ts';
import { isPathInside, resolveRealPath } from '../core/paths.ts';
import { isReachableFrom } from '../core/reachable-paths.ts';
import { isEncryptedKey } from '../ledger/private-key.ts';
import { PRIVATE_KEY_PREFIX } from '../ledger/verifier-key.ts';
import { getReservedPathReason } from '../report/output-path.ts';
import { EVIDENCE_ARGUMENTS, getPathArguments } from './arguments.ts';
import { ExitStatus } from './exit-status.ts';

type Arguments = Readonly<Record<string, unknown>>;

const INPUT_FILE_OPTIONS = ['key', 'proof', 'since', 'reply', 'tsa-cert'];
const PUBLIC_KEY = /^\S+\+[0-9a-f]{8}\+[\w+/]{44}\s*$/;
const SAMPLE_BYTES = 1 << 16;

/** Calls `run` with standard output redirected to `out`, which is replaced only if the command does not fail. */
export async function runWithOutputFile(
  out: string,
  args: Arguments,
  run: () => Promise<ExitStatus>,
): Promise<ExitStatus> {
  const target = resolveRealPath(out);
  const rejectionReason = checkOutputLocation(target, args) ?? checkExistingContent(target);
  if (rejectionReason) throw new UnstompError('bad-out', `${out} ${rejectionReason}; choose another file with --out`);
  const file = new OutputFile(target, out);
  try {
    const exitStatus = await run();
    if (exitStatus !== ExitStatus.Failed) await file.commit();
    else {
      const incompletePath = await file.commitIncomplete();
      if (incompletePath)
        printDiagnostic(
          `The job was not finished, so ${out} is left as it was. This run’s output is in ${incompletePath}.`,
        );
    }
    return exitStatus;
  } finally {
    file.discard();
  }
}

function checkOutputLocation(target: string, args: Arguments): string | undefined {
  const resolvePaths = (...names: string[]) => getPathArguments(args, ...names).map(resolveRealPath);
  const containsTarget = (path: string) => isPathInside(path, target);
  if (getPathArguments(args, ...EVIDENCE_ARGUMENTS).some((path) => isReachableFrom(path, target)))
    return 'is the evidence, or inside it';
  if (resolvePaths(...INPUT_FILE_OPTIONS).some(containsTarget)) return 'is read by this command';
  if (resolvePaths('request').some(containsTarget)) return 'is the --request file';
  if (resolvePaths('case').some((directory) => isPathInside(target, directory)))
    return 'is the case, or a directory above it';
  if (resolvePaths('case').map(getLedgerDirectory).some(containsTarget)) return 'is inside a ledger';
  return getReservedPathReason(target);
}

/** Returns the reason not to overwrite `target`, or undefined if it is absent or could be an earlier run's output. */
function checkExistingContent(target: string): string | undefined {
  if (!existsSync(target)) return undefined;
  const stats = statSync(target);
  if (!stats.isFile()) return stats.isDirectory() ? 'is a directory' : 'is not a file';
  const startCommand = readFileStart(target);
  // PowerShell's `>` writes UTF-16.
  const text = startCommand
    .toString(startCommand[0] === 0xff && startCommand[1] === 0xfe ? 'utf16le' : 'utf8')
    .trimStart();
  if (text.includes('\0')) return 'already exists and is not text';
  if (PUBLIC_KEY.test(text) || text.split('\n').some(isPrivateKeyOrPemLine)) return 'holds a key';
  return /^<!doctype html/i.test(text) ? 'is a web page, and may be a report' : undefined;
}

function isPrivateKeyOrPemLine(line: string): boolean {
  const text = line.trim();
  return text.startsWith(PRIVATE_KEY_PREFIX) || isEncryptedKey(text) || text.startsWith('-----BEGIN');
}

function readFileStart(path: string): Buffer {
  const bytes = Buffer.alloc(SAMPLE_BYTES);
  const file = openSync(path, 'r');
  try {
    return bytes.subarray(0, readSync(file, bytes));
  } finally {
    closeSync(file);
  }
}
