import { spawn, spawnSync } from 'node:child_process';
import { createHash, generateKeyPairSync, hash, sign } from 'node:crypto';
import { once } from 'node:events';
import {
  closeSync,
  fsyncSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeSync,
} from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

// Loading extra certificates would add tens of milliseconds to every Node startup.
delete process.env.NODE_EXTRA_CA_CERTS;

export const CLI = fileURLToPath(new URL('../dist/unstomp.js', import.meta.url));
export const DEFAULT_RUN_COUNT = Number(process.env.UNSTOMP_BENCH_RUNS ?? 5);

/** In seconds. */
export interface Timing {
  readonly median: number;
  readonly min: number;
  readonly max: number;
}

const TEMP_ROOT = mkdtempSync(join(tmpdir(), 'unstomp-bench-'));
process.on('exit', () => rmSync(TEMP_ROOT, { recursive: true, force: true }));
process.env.XDG_CONFIG_HOME = join(TEMP_ROOT, 'config');

export function createTempDirectory(): string {
  return mkdtempSync(join(TEMP_ROOT, 'run-'));
}

export function summarizeTimings(seconds: readonly number[]): Timing {
  const sorted = seconds.toSorted((a, b) => a - b);
  return { median: sorted[sorted.length >> 1], min: sorted[0], max: sorted[sorted.length - 1] };
}

/**
 * Times `runCount` runs of `program`, each in a new directory, with stdout discarded. Status 2 (findings) is success.
 */
export function timeProcess(program: string, args: readonly string[], runCount = DEFAULT_RUN_COUNT): Timing {
  const timeOnce = () => {
    const cwd = createTempDirectory();
    const start = performance.now();
    const { status, stderr, error } = spawnSync(program, args, { cwd, stdio: ['ignore', 'ignore', 'pipe'] });
    const seconds = (performance.now() - start) / 1000;
    rmSync(cwd, { recursive: true });
    if (status !== 0 && status !== 2)
      throw new Error(
        `${program} ${args.join(' ')} exited with status ${status}, expected 0 or 2: ${error ?? stderr}`,
        { cause: error },
      );
    return seconds;
  };
  return summarizeTimings(Array.from({ length: runCount }, timeOnce));
}

export function timeUnstomp(args: readonly string[], runCount = DEFAULT_RUN_COUNT): Timing {
  return timeProcess(process.execPath, [CLI, ...args], runCount);
}

export async function timeCall(call: () => unknown, runCount = DEFAULT_RUN_COUNT): Promise<Timing> {
  const seconds = [];
  for (let run = 0; run < runCount; run++) {
    const start = performance.now();
    await call();
    seconds.push((performance.now() - start) / 1000);
  }
  return summarizeTimings(seconds);
}

export function printTiming(label: string, { median, min, max }: Timing, remark = ''): void {
  const formatNumber = (seconds: number) => seconds.toFixed(seconds < 0.1 ? 4 : 2);
  console.log(
    `  ${label.padEnd(52)}${`${formatNumber(median)} s (${formatNumber(min)} to ${formatNumber(max)})`.padEnd(30)}${remark}`,
  );
}

/** Formats `numerator / denominator`, with the range between the extreme runs. */
export function formatRatio(numerator: Timing, denominator: Timing): string {
  const formatNumber = (ratio: number) => ratio.toFixed(1);
  return `${formatNumber(numerator.median / denominator.median)}x (${formatNumber(numerator.min / denominator.max)} to ${formatNumber(numerator.max / denominator.min)})`;
}

/** Prints VmHWM on exit. On Linux, `maxRSS` would include the memory of the parent process. */
const PRINT_PEAK_MODULE = `data:text/javascript,${encodeURIComponent(`
  import { readFileSync } from 'node:fs';
  process.on('exit', () => console.error('peak', readFileSync('/proc/self/status', 'utf8').match(/VmHWM:\\s*(\\d+)/)[1]));
`)}`;

/** Returns the peak memory of the CLI run with `args`. Its stdout is not read for the first `stallMs`. */
export async function measurePeakMemory(args: readonly string[], stallMs = 0): Promise<string> {
  const child = spawn(process.execPath, ['--import', PRINT_PEAK_MODULE, CLI, ...args], { cwd: createTempDirectory() });
  const stderr = text(child.stderr);
  await setTimeout(stallMs);
  child.stdout.resume();
  await once(child, 'close');
  return `${Math.round(Number((await stderr).trim().split(' ').at(-1)) / 1024)} MiB`;
}

const HASH_CHUNK = Buffer.alloc(256 << 10);
const NEWLINE = 0x0a;

/**
 * Prints the time that a scan of `evidence` would take if reading, parsing, rules and encoding were free: Node's
 * startup, SHA-256 on one core, then signing, hashing and writing the leaves on all cores. Signing cannot overlap the
 * SHA-256, because each leaf holds the scan ID, which derives from it.
 */
export async function printLowerBound(evidence: string): Promise<void> {
  const directory = createTempDirectory();
  timeUnstomp(['scan', evidence, '--case', directory], 1);
  const leaves = readFileSync(join(directory, 'ledger/leaves.jsonl'));
  const phases = [
    timeProcess(process.execPath, ['-e', '']),
    await timeCall(() => hashEquivalentBytes(evidence), 3),
    scaleTiming(await timeCall(() => signAndWrite(leaves, join(directory, 'copy')), 3), 1 / availableParallelism()),
  ];
  rmSync(directory, { recursive: true });
  const sumPhases = (key: keyof Timing) => phases.reduce((total, phase) => total + phase[key], 0);
  const [start, hashing, signing] = phases.map(({ median }) => median.toFixed(2));
  const lowerBound = { median: sumPhases('median'), min: sumPhases('min'), max: sumPhases('max') };
  printTiming('  lower bound', lowerBound, `start ${start}, hash ${hashing}, signing ${signing}`);
}

function scaleTiming({ median, min, max }: Timing, factor: number): Timing {
  return { median: median * factor, min: min * factor, max: max * factor };
}

function hashEquivalentBytes(directory: string): void {
  const sha256 = createHash('sha256');
  for (const name of readdirSync(directory, { recursive: true, encoding: 'utf8' })) {
    const stats = statSync(join(directory, name));
    for (let remaining = stats.isFile() ? stats.size : 0; remaining > 0; remaining -= HASH_CHUNK.length)
      sha256.update(HASH_CHUNK);
  }
}

function signAndWrite(leaves: Buffer, path: string): void {
  const { privateKey } = generateKeyPairSync('ed25519');
  for (let [from, to] = [0, leaves.indexOf(NEWLINE)]; to >= 0; from = to + 1, to = leaves.indexOf(NEWLINE, from)) {
    sign(null, leaves.subarray(from, to), privateKey);
    hash('sha256', leaves.subarray(from, to));
  }
  const file = openSync(path, 'w');
  for (let writtenBytes = 0; writtenBytes < leaves.length;) writtenBytes += writeSync(file, leaves, writtenBytes);
  fsyncSync(file);
  closeSync(file);
  rmSync(path);
}
