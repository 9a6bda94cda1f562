import { fstatSync, write, writeSync } from 'node:fs';
import { promisify } from 'node:util';
import { createWriteError } from './errors.ts';
import { SerialQueue } from './promises.ts';
import { escapeUnsafeCharacters } from './text.ts';

const STDOUT = 1;
const STDERR = 2;
type StandardDescriptor = typeof STDOUT | typeof STDERR;
const MAX_WRITE_BYTES = 1 << 30;
const FLUSH_THRESHOLD_LENGTH = 1 << 16;
/** The error codes of a write to a pipe whose reader has closed it. */
const BROKEN_PIPE_CODES = ['EPIPE', 'ECONNRESET', 'EOF'];

const writeAsync = promisify(write);
let getOutputDescriptor: () => number = () => STDOUT;
const writeQueue = new SerialQueue();
let isRedirected = false;
let writeError: NodeJS.ErrnoException | undefined;

/** Writes `lines` to standard output, or to the `--out` file. */
export async function printLines(lines: Iterable<string>): Promise<void> {
  let bufferedText = '';
  for (const line of lines) {
    bufferedText += `${line}\n`;
    if (bufferedText.length < FLUSH_THRESHOLD_LENGTH) continue;
    await writeOutput(bufferedText);
    bufferedText = '';
  }
  await writeOutput(bufferedText);
}

/**
 * Queues `data` for writing in call order, and resolves when `data` may be reused. Never rejects: after a write error,
 * later output is dropped, so that the command still signs its leaves and computes its exit status. `finishOutput`
 * reports the error.
 */
export function writeOutput(data: string | Uint8Array): Promise<void> {
  return writeQueue
    .enqueue(() =>
      writeError ? undefined : writeAll(getOutputDescriptor(), typeof data === 'string' ? Buffer.from(data) : data),
    )
    .catch((error) => {
      writeError = error;
    });
}

/** Returns true after a write error. The caller may then skip work that affects neither the log nor the exit status. */
export function isOutputClosed(): boolean {
  return writeError !== undefined;
}

/** @param getDescriptor Called for each write, so it can open its file lazily. */
export function redirectOutput(getDescriptor: () => number): void {
  getOutputDescriptor = getDescriptor;
  isRedirected = true;
}

/** Returns true if results go to a terminal, not to a pipe or the `--out` file. */
export function isInteractiveOutput(): boolean {
  return !isRedirected && isTerminal(STDOUT);
}

/** Waits for the queued writes, and throws if one failed. Ignores a broken pipe, such as one that `head` closed. */
export async function finishOutput(outputName: string): Promise<void> {
  await writeQueue.drain();
  if (writeError && !BROKEN_PIPE_CODES.includes(writeError.code ?? '')) throw createWriteError(writeError, outputName);
}

/** Uses `process.stdout` only for a terminal or after EAGAIN, because Node's stream for a file ignores short writes. */
async function writeAll(descriptor: number, bytes: Uint8Array): Promise<void> {
  let writtenByteCount = 0;
  try {
    while (writtenByteCount < bytes.length && !(descriptor === STDOUT && isTerminal(STDOUT))) {
      const length = Math.min(bytes.length - writtenByteCount, MAX_WRITE_BYTES);
      writtenByteCount += (await writeAsync(descriptor, bytes, writtenByteCount, length)).bytesWritten;
    }
  } catch (error) {
    if (descriptor !== STDOUT || !isWouldBlockError(error)) throw error;
  }
  if (writtenByteCount === bytes.length) return;
  await new Promise<void>((resolve, reject) => {
    getStream(STDOUT).write(bytes.subarray(writtenByteCount), (error) => (error ? reject(error) : resolve()));
  });
}

/** Writes `message` to standard error, with unsafe characters escaped. Ignores write errors. */
export function printDiagnostic(message: string): void {
  clearProgress();
  const bytes = Buffer.from(`${escapeUnsafeCharacters(message)}\n`);
  let writtenByteCount = 0;
  try {
    while (writtenByteCount < bytes.length && !isTerminal(STDERR) && !streams.get(STDERR)?.writableLength) {
      writtenByteCount += writeSync(STDERR, bytes, writtenByteCount);
    }
  } catch (error) {
    if (!isWouldBlockError(error)) return;
  }
  if (writtenByteCount < bytes.length) getStream(STDERR).write(bytes.subarray(writtenByteCount));
}

/** EAGAIN means that a non-blocking pipe is full. Only a stream can wait for the pipe to drain. */
function isWouldBlockError(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === 'EAGAIN';
}

const streams = new Map<StandardDescriptor, NodeJS.WriteStream>();

function getStream(descriptor: StandardDescriptor): NodeJS.WriteStream {
  const stream = descriptor === STDOUT ? process.stdout : process.stderr;
  if (!streams.has(descriptor)) stream.on('error', () => {});
  streams.set(descriptor, stream);
  return stream;
}

const isTerminalByDescriptor: boolean[] = [];

/** Does not create the stream for a pipe, which saves start-up time and keeps the pipe in blocking mode. */
export function isTerminal(descriptor: StandardDescriptor): boolean {
  try {
    isTerminalByDescriptor[descriptor] ??=
      fstatSync(descriptor).isCharacterDevice() && getStream(descriptor).isTTY === true;
  } catch {
    // A Windows service has no standard handles.
    isTerminalByDescriptor[descriptor] = false;
  }
  return isTerminalByDescriptor[descriptor];
}

const PROGRESS_INTERVAL_MS = 200;
let isProgressShown = false;
let lastProgressTimeMs = Date.now();

export function showProgress(step: string, completed: number, total: number): void {
  if (!isTerminal(STDERR) || Date.now() - lastProgressTimeMs < PROGRESS_INTERVAL_MS) return;
  lastProgressTimeMs = Date.now();
  isProgressShown = true;
  process.stderr.write(`\r\x1b[KReading ${escapeUnsafeCharacters(step)}: ${Math.floor((100 * completed) / total)}%`);
}

export function clearProgress(): void {
  if (isProgressShown) process.stderr.write('\r\x1b[K');
  isProgressShown = false;
}
