// Reads the files of a ledger directory, and small inputs such as keys and proofs.

import { isUtf8 } from 'node:buffer';
import { createReadStream, statSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { getSystemErrorMap } from 'node:util';
import { UnstompError } from '../core/errors.ts';
import { CORRUPTION_MARKER, MAX_LEAF_BYTES } from './leaf.ts';
import { isLocked, waitUntilUnlocked } from './lock.ts';
import type { LedgerText } from './verify-log.ts';

export const LEAVES_FILE = 'leaves.jsonl';
export const CHECKPOINT_FILE = 'checkpoint';

const NEWLINE = 0x0a;
const CHUNK_BYTES = 1 << 20;
/** The default limit of `readSmallBytes`. A key or a checkpoint has a few hundred bytes. */
const MAX_SMALL_FILE_BYTES = 1 << 20;
const READER_TIMEOUT_MS = 30_000;

/** A snapshot of a ledger on disk. `lines` is read lazily. */
interface LedgerFiles {
  readonly checkpoint: string;
  readonly lines: AsyncIterable<Buffer>;
}

/** Waits until no writer holds the lock on `directory`, so that an append in progress is not reported as corruption. */
export async function streamLedger(directory: string): Promise<LedgerFiles> {
  const path = join(directory, LEAVES_FILE);
  for (const deadline = Date.now() + READER_TIMEOUT_MS; ; await waitUntilUnlocked(directory, deadline)) {
    const checkpoint = await readCheckpoint(directory);
    const size = getFileSize(path);
    const isStable = !(await isLocked(directory)) && checkpoint === (await readCheckpoint(directory));
    if (isStable || Date.now() > deadline) return { checkpoint, lines: readLines(path, 0, size) };
  }
}

/**
 * Reads the ledger in `directory` into memory. Invalid UTF-8 becomes `CORRUPTION_MARKER`, so that the text verifies
 * only if the files do.
 */
export async function readLedger(directory: string): Promise<LedgerText> {
  const { checkpoint, lines } = await streamLedger(directory);
  const texts: string[] = [];
  for await (const line of lines)
    texts.push(isUtf8(line) ? `${line}` : `${line}`.replaceAll('\uFFFD', CORRUPTION_MARKER));
  return { checkpoint, lines: texts };
}

/** Returns an empty string if `directory` has no checkpoint. */
export async function readCheckpoint(directory: string): Promise<string> {
  const path = join(directory, CHECKPOINT_FILE);
  return getFileSize(path) === 0 ? '' : readSmallFile(path, 'a checkpoint');
}

/** Returns 0 if `path` does not exist. */
export function getFileSize(path: string): number {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats && !stats.isFile()) throw new UnstompError('not-a-case', `${path} is not a file`);
  return stats?.size ?? 0;
}

export async function readSmallFile(
  path: string,
  description: string,
  maxBytes = MAX_SMALL_FILE_BYTES,
): Promise<string> {
  return (await readSmallBytes(path, description, maxBytes)).toString();
}

/**
 * Throws once more than `maxBytes` are read, so that a disk image given by mistake fails quickly. `path` may be a pipe.
 * @param description The expected content, for error messages, such as "a key".
 */
export async function readSmallBytes(
  path: string,
  description: string,
  maxBytes = MAX_SMALL_FILE_BYTES,
): Promise<Buffer> {
  const bytes = await buffer(createReadStream(path, { end: maxBytes })).catch((error: NodeJS.ErrnoException) => {
    const reasons: Record<string, string> = { ENOENT: 'does not exist', EISDIR: `is a directory, not ${description}` };
    const reason = reasons[error.code ?? ''] ?? `cannot be read (${error.code})`;
    throw new UnstompError('unreadable-file', `${path} ${reason}`, { cause: error });
  });
  if (bytes.length > maxBytes)
    throw new UnstompError('too-large', `${path} is too large to be ${description}: the limit is ${maxBytes} bytes`);
  return bytes;
}

/**
 * Yields the lines from offset `start` to `end`, without newlines. An unterminated line ends in `CORRUPTION_MARKER`.
 */
export async function* readLines(path: string, start: number, end: number): AsyncGenerator<Buffer> {
  let partialLine: Buffer = Buffer.alloc(0);
  for await (const chunk of readChunks(path, start, end)) {
    let lineStart = 0;
    for (
      let lineEnd = chunk.indexOf(NEWLINE);
      lineEnd >= 0;
      lineStart = lineEnd + 1, lineEnd = chunk.indexOf(NEWLINE, lineStart)
    ) {
      yield lineStart === 0
        ? Buffer.concat([partialLine, chunk.subarray(0, lineEnd)])
        : chunk.subarray(lineStart, lineEnd);
    }
    if (lineStart > 0) partialLine = chunk.subarray(lineStart);
    // A line longer than MAX_LEAF_BYTES is invalid whatever follows, so the remainder is discarded.
    else if (partialLine.length <= MAX_LEAF_BYTES) partialLine = Buffer.concat([partialLine, chunk]);
  }
  if (partialLine.length > 0) yield Buffer.concat([partialLine, Buffer.from(CORRUPTION_MARKER)]);
}

export async function* readChunks(path: string, start: number, end: number): AsyncGenerator<Buffer> {
  if (start < end) yield* createReadStream(path, { start, end: end - 1, highWaterMark: CHUNK_BYTES });
}

/** Wraps a system `error` in an `UnstompError` that names `description`. Returns any other error unchanged. */
export function wrapWriteError(error: unknown, description: string): unknown {
  const [code, reason] = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0) ?? [];
  if (!code) return error;
  if (code !== 'ENOSPC')
    return new UnstompError('cannot-write', `cannot write ${description}: ${reason}`, { cause: error });
  return new UnstompError('disk-full', `cannot write ${description}: the disk is full; existing data is intact`, {
    cause: error,
  });
}
