import { join } from 'node:path';
import { expect, test } from 'vitest';
import { examineEvidence } from '../../src/case/scan/examine.ts';
import { buildScanBodies } from '../../src/case/scan/scan-bodies.ts';
import { assignScanId } from '../../src/case/scan/scan-id.ts';
import { parseBody } from '../../src/case/schema/validation.ts';
import { EvidenceComparison } from '../../src/case/verify/compare-evidence.ts';
import { ScanStructureValidator } from '../../src/case/verify/scan-structure.ts';
import { SignedClaims } from '../../src/case/verify/signed-claims.ts';
import { buildCase, createStompRecipe, writeImage } from '../../synthetic-case/index.ts';
import { createTempDirectory } from '../support/environment.ts';

const image = writeImage(buildCase(createStompRecipe(['a.exe'])), join(createTempDirectory(), 'disk.raw'));
const originalExamination = await examineEvidence(image, { privateKey: true });
const time = '2024-05-01T12:00:00.0000000Z';
const coverage = {
  ...originalExamination.open.volumes[0],
  witnesses: [{ source: 'shortcut', path: '\\a.lnk', size: 9, sha256: 'a'.repeat(64), facts: 1, from: time, to: time }],
  notes: [
    { kind: 'damaged', source: '$J', text: '$J has 3 bad pages' },
    { kind: 'missing', source: 'Prefetch', text: 'there is none' },
  ],
};
const refused = [{ name: 'p2', code: 'encrypted', cause: 'it is BitLocker' }];
const examination = {
  ...originalExamination,
  open: assignScanId({ ...originalExamination.open, volumes: [coverage], refused }),
};
const { open, findings, close } = buildScanBodies(examination);
const validBodies = JSON.parse(JSON.stringify([open, ...findings, close]));

/** Yields `[path, copy]` for each single change, removal or addition within `value`. */
function* generateMutations(value, path = '') {
  if (typeof value === 'string')
    yield [path, value.replace(/\d(?=\D*$)|(?<!\d.*)$/, (digit) => (digit === '1' ? '2' : '1'))];
  else if (typeof value === 'number') yield [path, value + 1];
  else if (typeof value === 'boolean') yield [path, !value];
  else if (value === null) yield [path, time];
  else {
    const isArray = Array.isArray(value);
    if (isArray && value.length > 0) yield [`${path} doubled`, [...value, value[0]]];
    if (!isArray) yield [`${path} extended`, { ...value, extra: 1 }];
    for (const [key, item] of Object.entries(value)) {
      const { [key]: _, ...others } = value;
      yield [`${path}/${key} removed`, isArray ? Object.values(others) : others];
      for (const [itemPath, mutatedItem] of generateMutations(item, `${path}/${key}`)) {
        yield [itemPath, isArray ? value.with(Number(key), mutatedItem) : { ...value, [key]: mutatedItem }];
      }
    }
  }
}

/** Runs the checks of `verify-db --evidence`, except signatures and re-derivation, on the cached examination. */
async function isVerified(bodies) {
  const [structure, claims] = [new ScanStructureValidator(), new SignedClaims()];
  try {
    for (const [index, body] of bodies.entries()) {
      structure.addLeaf({ index, body: parseBody(body) });
      claims.addLeaf({ index, body });
    }
  } catch {
    return false;
  }
  const comparison = new EvidenceComparison(claims.scans);
  comparison.addEvidence(examination, async () => examination);
  // If the kind of the closing leaf is mutated, the case verifies, but the scan is reported as incomplete.
  return (await comparison.finish()).failures.length === 0 && structure.scans[0].close !== null;
}

test('every mutation of a signed field fails, unless the evidence does not determine that field', async () => {
  expect(await isVerified(validBodies)).toBe(true);
  const results = [];
  for (const [index, body] of validBodies.entries()) {
    for (const [path, mutatedBody] of generateMutations(body, body.kind))
      results.push([path, await isVerified(validBodies.with(index, mutatedBody))]);
  }
  expect(results.length).toBeGreaterThan(300);
  const bootPath = `scan-open/volumes/0/artifacts/${coverage.artifacts.findIndex(({ name }) => name === '$Boot')}`;
  // A collection has more of $Boot than an image, or none, so the result lists $Boot as not checked.
  expect(
    results
      .filter(([, isAccepted]) => isAccepted)
      .map(([path]) => path)
      .sort(),
  ).toEqual(['scan-open/release', 'scan-open/release removed', `${bootPath} removed`, `${bootPath}/size`].sort());
});
