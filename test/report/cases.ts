import { join } from 'node:path';
import { expect } from 'vitest';
import { Case } from '../../src/case/case.ts';
import { examineEvidence } from '../../src/case/scan/examine.ts';
import { buildScanBodies } from '../../src/case/scan/scan-bodies.ts';
import { loadTrustedKeys } from '../../src/ledger/key-files.ts';
import { writeReport } from '../../src/report/write-report.ts';
import { buildCase, writeCollection } from '../../synthetic-case/index.ts';
import { createTempDirectory } from '../support/environment.ts';

export function createCollection(recipe, name = 'collection') {
  return writeCollection(buildCase(recipe), join(createTempDirectory(), name)).directory;
}

/** Returns the unsigned leaf bodies of a scan of `evidence`. */
export async function buildScanLeafBodies(evidence) {
  return buildScanBodies(await examineEvidence(evidence, { privateKey: true }));
}

/** Returns a new open case in which `scans` are signed. */
export async function createSignedCase(scans, options = {}) {
  const openCase = await Case.open(join(createTempDirectory(), 'case'), options);
  for (const scan of scans) await openCase.signScan(scan);
  return openCase;
}

/** @param cases Case directories or open `Case` objects. */
export async function createReport(cases, keys = undefined) {
  const outputPath = join(createTempDirectory(), 'report.html');
  const directories = [cases].flat().map((item) => item.directory ?? item);
  const { cases: results } = await writeReport(directories, await loadTrustedKeys(keys), outputPath);
  expect(results.flatMap(({ verification }) => verification.failures)).toEqual([]);
  return outputPath;
}

export function createNoteBody(about, decision, text) {
  return { kind: 'note', about: about.map(({ index }) => index), decision, text, examiner: 'The Examiner' };
}

/** Returns the audit body of a model's review that disagrees with the verdict in leaf `index`. */
export function createDisputeBody({ index, body }, text) {
  const step = { kind: 'audit', run: 'disputing', actor: 'sceptic', time: '2024-01-01T00:00:00.000Z' };
  return {
    ...step,
    event: 'review',
    record: body.file.record,
    text,
    details: { leaf: index, agrees: false, queued: true, turn: 1 },
  };
}
