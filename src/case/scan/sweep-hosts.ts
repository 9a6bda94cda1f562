import { availableParallelism, totalmem } from 'node:os';
import { WorkerClient, WorkerPool } from '../../core/workers.ts';
import { type Case, requireCaseOutside } from '../case.ts';
import type { ScanBodies } from '../schema/bodies.ts';
import type { Examination, ExamineOptions } from './examine.ts';
import type { SignedScan } from './finding-refs.ts';
import { type Host, listCandidateNames } from './hosts.ts';
import { createUnreadScan, type HostResult, readHost } from './read-host.ts';
import { hashLocalPath } from './scan-id.ts';

/** For each worker: how many hosts may be read ahead of a slow one. It bounds the results held in memory. */
const READ_AHEAD_COUNT = 4;
const YOUNG_GENERATION_MB = 12;

/** Reads `hosts` on `workerCount` threads, and yields their results in the order of `hosts`. */
async function* readHostsInWorkers(
  hosts: readonly Host[],
  options: Pick<ExamineOptions, 'privateKey' | 'password'>,
  workerCount: number,
): AsyncGenerator<HostResult> {
  using pool = new WorkerPool(
    workerCount,
    () => new WorkerClient<Host, ScanBodies>('host-worker', options, YOUNG_GENERATION_MB),
  );
  // A worker that dies, as when it runs out of memory, fails only the host that it was reading.
  const submit = (host: Host) => pool.submit(host).catch((error) => createUnreadScan(host, error));
  const pending = hosts.slice(0, workerCount * READ_AHEAD_COUNT).map(submit);
  for (let nextIndex = pending.length; pending.length > 0; nextIndex++) {
    const bodies = await (pending.shift() as Promise<ScanBodies>);
    if (nextIndex < hosts.length) pending.push(submit(hosts[nextIndex]));
    yield { bodies };
  }
}

/** Enough for a volume of several million files. */
const MEMORY_BYTES_PER_WORKER = 2 * 2 ** 30;

export interface SweepOptions {
  /** How many hosts to read at once. By default one for each core, as far as memory allows. */
  readonly workers?: number;
  /** The password of zipped evidence. */
  readonly password?: string;
  /** If set, hosts are read one at a time on this thread with these options, and each result has its examination. */
  readonly examineOptions?: Omit<ExamineOptions, 'privateKey'>;
}

export interface SweptHost extends SignedScan {
  readonly host: Host;
  readonly examination?: Examination;
}

/**
 * Scans many evidence items into one case. Each is signed atomically and in the order of `hosts`, so the ledger does not
 * depend on `workers`. One that cannot be read is signed as a scan with no volumes, and the rest go on.
 */
export async function* sweepHosts(
  signingCase: Case,
  hosts: readonly Host[],
  { workers = getDefaultWorkerCount(), examineOptions, password }: SweepOptions = {},
): AsyncGenerator<SweptHost> {
  for (const { path } of hosts) requireCaseOutside(signingCase.directory, path);
  const usedNames = new Set(hosts.map(({ name }) => name));
  const results = examineOptions
    ? readHostsInProcess(hosts, { ...examineOptions, password, privateKey: signingCase.canConfirm })
    : readHostsInWorkers(hosts, { password, privateKey: signingCase.canConfirm }, Math.min(workers, hosts.length));
  let hostIndex = 0;
  for await (const { bodies, examination } of results) {
    const host = hosts[hostIndex++];
    const pathHash = hashLocalPath(host.path);
    const signed = await signingCase.signScan(bodies, {
      // A host's name depends on the other hosts in the sweep, so an earlier run may have used another suffix.
      acceptsName: (name) =>
        name === host.name || (!usedNames.has(name) && listCandidateNames(host.path).includes(name)),
      isRetryOf: (unread) => unread.place === pathHash,
    });
    usedNames.add(signed.open.body.evidence);
    yield Object.assign(signed, { host, examination: examination && { ...examination, open: signed.open.body } });
  }
}

async function* readHostsInProcess(hosts: readonly Host[], options: ExamineOptions): AsyncGenerator<HostResult> {
  for (const host of hosts) yield await readHost(host, options);
}

function getDefaultWorkerCount(): number {
  const memory = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  return Math.max(1, Math.min(availableParallelism(), Math.floor(memory / MEMORY_BYTES_PER_WORKER)));
}
