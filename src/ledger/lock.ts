// The inter-process lock that serializes the writers of a ledger.

import fs, { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { UnstompError } from '../core/errors.ts';

/** The holder refreshes the lock's mtime every second. A lock older than this belongs to a dead process. */
const STALE_LOCK_TIMEOUT_MS = 4000;
const WRITER_TIMEOUT_MS = 120_000;
const POLL_INTERVAL_MS = 20;

type ReleaseLock = () => Promise<void>;

/** Loaded lazily, because the library installs signal handlers that would delay Ctrl-C during a scan. */
async function loadLockLibrary() {
  return (await import('proper-lockfile')).default;
}

const exitHandlersByLockPath = new Map<string, () => void>();

/** The library calls `rmdirSync` only when the process exits while it holds the lock, as on Ctrl-C. */
const lockingFs = {
  ...fs,
  rmdirSync(path: string) {
    try {
      exitHandlersByLockPath.get(path)?.();
    } finally {
      fs.rmdirSync(path);
    }
  },
};

/**
 * Runs `task` with the writer lock on `directory`. A long suspension can lose the lock, so `task` must still check the
 * files before it writes.
 * @param onExit Runs under the lock if the process is terminated during `task`.
 */
export async function runWithLock<T>(directory: string, task: () => Promise<T>, onExit: () => void): Promise<T> {
  const release = await acquireLock(directory);
  const lockPath = resolve(directory, 'writer.lock');
  exitHandlersByLockPath.set(lockPath, onExit);
  // Without a second listener, the library's handler exits silently when a file exceeds RLIMIT_FSIZE.
  const ignoreSignal = () => {};
  process.on('SIGXFSZ', ignoreSignal);
  try {
    return await task();
  } finally {
    exitHandlersByLockPath.delete(lockPath);
    await release();
    process.off('SIGXFSZ', ignoreSignal);
  }
}

export async function isLocked(directory: string): Promise<boolean> {
  const path = join(directory, 'writer');
  return (
    existsSync(`${path}.lock`) &&
    (await loadLockLibrary()).check(path, { stale: STALE_LOCK_TIMEOUT_MS, realpath: false })
  );
}

export async function waitUntilUnlocked(directory: string, deadline: number): Promise<void> {
  while (Date.now() < deadline && (await isLocked(directory))) await sleep(POLL_INTERVAL_MS);
}

async function acquireLock(directory: string): Promise<ReleaseLock> {
  for (
    const deadline = Date.now() + WRITER_TIMEOUT_MS;
    Date.now() < deadline;
    await sleep(Math.random() * POLL_INTERVAL_MS)
  ) {
    // The library replaces a stale lock non-atomically, so two waiters could both acquire it. The queue lock lets only
    // one try at a time.
    const releaseQueueLock = await tryLock(join(directory, 'queue'));
    const release = releaseQueueLock && (await tryLock(join(directory, 'writer')).finally(releaseQueueLock));
    if (release) return release;
    await waitUntilUnlocked(directory, deadline);
  }
  const remedy = `wait for it, or if there is none, remove the .lock directories in ${directory}`;
  throw new UnstompError(
    'case-busy',
    `another process has held the lock on this case for ${WRITER_TIMEOUT_MS / 1000} s; ${remedy}`,
  );
}

async function tryLock(path: string): Promise<ReleaseLock | undefined> {
  const { lock } = await loadLockLibrary();
  try {
    const release = await lock(path, {
      stale: STALE_LOCK_TIMEOUT_MS,
      update: 1000,
      realpath: false,
      fs: lockingFs,
      onCompromised() {},
    });
    // A release fails only if the lock was lost or will become stale.
    return () => release().catch(() => {});
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ELOCKED') return undefined;
    throw error;
  }
}
