import { cpSync, existsSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Case } from '../../src/case/case.ts';
import { getLedgerDirectory } from '../../src/case/case-directory.ts';
import { examineEvidence } from '../../src/case/scan/examine.ts';
import { buildScanBodies } from '../../src/case/scan/scan-bodies.ts';
import { verifyDb } from '../../src/case/verify/verify-db.ts';
import { keygen, loadSigner } from '../../src/ledger/key-files.ts';
import { LedgerStore } from '../../src/ledger/store.ts';
import { formatVerification } from '../../src/report/text/verification.ts';
import { buildCase, createStompRecipe, writeImage } from '../../synthetic-case/index.ts';
import { createTempDirectory } from '../support/environment.ts';

/** `UNSTOMP_THOROUGH=1` tests every byte value and 200 kills. The default tests a sample. */
export const THOROUGH = Boolean(process.env.UNSTOMP_THOROUGH);

export async function createExaminer() {
  const stem = join(createTempDirectory(), 'examiner');
  const trusted = [await keygen(stem)];
  const key = `${stem}.key`;
  return {
    key,
    pub: `${stem}.pub`,
    trusted,
    open: (directory = createTempDirectory()) => Case.open(directory, { key }),
    /** Signs `bodies` into a new case without validating them, and returns its directory. */
    async sign(bodies) {
      const directory = createTempDirectory();
      await signUnchecked(directory, key, bodies);
      return directory;
    },
    getOutput: async (directory, options) =>
      [...formatVerification((await verifyDb(directory, trusted, options)).verification)].join('\n'),
    async getFirstLine(directory, options) {
      return (await this.getOutput(directory, options)).split('\n')[0];
    },
    verify: async (directory, options) => (await verifyDb(directory, trusted, options)).verification,
  };
}

/** Appends `bodies` as a dishonest key holder can, without the validation that `Case` applies. */
export async function signUnchecked(directory, key, bodies) {
  const store = await LedgerStore.open(getLedgerDirectory(directory), await loadSigner(key), []);
  return store.append(() => bodies);
}

export function createStompedImage(...names) {
  return writeImage(buildCase(createStompRecipe(names)), join(createTempDirectory(), 'disk.raw'));
}

export async function scanEvidence(evidence, canConfirm = true) {
  const scan = buildScanBodies(await examineEvidence(evidence, { privateKey: canConfirm }));
  return { ...scan, bodies: [scan.open, ...scan.findings, scan.close] };
}

export function createAuditBody(text) {
  const time = '2024-05-01T12:00:00.000Z';
  return { kind: 'audit', run: 'run', event: 'narration', actor: 'code', time, record: null, text, details: {} };
}

export function createAuditBodies(count, label = 'step') {
  return Array.from({ length: count }, (_, index) => createAuditBody(`${label} ${index}`));
}

export const getLeavesPath = (directory) => join(directory, 'ledger/leaves.jsonl');
export const getCheckpointPath = (directory) => join(directory, 'ledger/checkpoint');
export const readLeafLines = (directory) => readFileSync(getLeavesPath(directory), 'utf8').split('\n').slice(0, -1);

export function copyCase(directory) {
  const copy = createTempDirectory();
  cpSync(directory, copy, { recursive: true });
  return copy;
}

export function rewriteFile(path, transform) {
  writeFileSync(path, transform(readFileSync(path, 'utf8')));
}

/** Copies the case in `directory`, and applies `transform` to its leaf lines. The checkpoint is unchanged. */
export function copyCaseWithLines(directory, transform) {
  const copy = copyCase(directory);
  writeFileSync(
    getLeavesPath(copy),
    transform(readLeafLines(copy))
      .map((line) => `${line}\n`)
      .join(''),
  );
  return copy;
}

export function createFile(content, name = 'file') {
  const path = join(createTempDirectory(), name);
  writeFileSync(path, content);
  return path;
}

/** Returns each failure as `code@leaf`. */
export function listFailureCodes({ failures }) {
  return failures.map(({ code, leaf }) => (leaf === null ? code : `${code}@${leaf}`));
}

/** Makes the locks in `directory` stale, so that a test does not wait for their timeout. */
export function expireLocks(directory) {
  for (const path of ['writer.lock', 'queue.lock'].map((name) => join(directory, 'ledger', name))) {
    if (existsSync(path)) utimesSync(path, 0, 0);
  }
}
