import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Case } from '../../src/case/case.ts';
import { examineEvidence } from '../../src/case/scan/examine.ts';
import { buildScanBodies } from '../../src/case/scan/scan-bodies.ts';
import type { ScanBodies } from '../../src/case/schema/bodies.ts';
import { proveLeaf } from '../../src/case/verify/prove-leaf.ts';
import { verifyDb } from '../../src/case/verify/verify-db.ts';
import { loadTrustedKeys } from '../../src/ledger/key-files.ts';
import { buildCase, createStompRecipe, writeImage } from '../../synthetic-case/index.ts';
import { createTempDirectory, DEFAULT_RUN_COUNT, printTiming, timeCall, timeUnstomp } from '../measure.ts';

const SLOW_RUN_COUNT = Math.min(DEFAULT_RUN_COUNT, 3);

const names = Array.from({ length: 100 }, (_, index) => `file-${index}.exe`);
const image = writeImage(buildCase(createStompRecipe(names)), join(createTempDirectory(), 'disk.raw'));
const sample = buildScanBodies(await examineEvidence(image, { privateKey: true }));

/**
 * Returns a scan of `leafCount` leaves. Its findings are confirmed stomps with both journals, the costliest to verify.
 */
function buildCopiedBodies(leafCount: number): ScanBodies {
  const confirmed = sample.findings.filter(({ judgement }) => judgement.verdict === 'confirmed');
  const findings = Array.from({ length: leafCount - 2 }, (_, index) => confirmed[index % confirmed.length]);
  const counts = { confirmed: findings.length, provisional: 0, anomaly: 0, unreadable: 0, clean: 0 };
  return { open: sample.open, findings, close: { ...sample.close, counts } };
}

async function createSignedCase(leafCount: number): Promise<Case> {
  const signedCase = await Case.open(createTempDirectory());
  const scan = buildCopiedBodies(leafCount);
  const timing = await timeCall(() => signedCase.signScan(scan), 1);
  const megabytes = Math.round(statSync(join(signedCase.directory, 'ledger/leaves.jsonl')).size / 1e6);
  printTiming(`sign ${leafCount.toLocaleString('en')} leaves`, timing, `${megabytes} MB`);
  return signedCase;
}

const smallCase = await createSignedCase(10_000);
const largeCase = await createSignedCase(100_000);
const { verification } = await verifyDb(smallCase.directory, await loadTrustedKeys(), { onLeaf() {} });
if (!verification.verified) throw new Error(`the benchmark case in ${smallCase.directory} failed verification`);

const verifySmall = timeUnstomp(['verify-db', smallCase.directory]);
printTiming('verify-db, 10,000 leaves', verifySmall);
const verifyLarge = timeUnstomp(['verify-db', largeCase.directory], SLOW_RUN_COUNT);
printTiming(
  'verify-db, 100,000 leaves',
  verifyLarge,
  `${(verifyLarge.median / verifySmall.median).toFixed(1)}x the time`,
);

const requestedBody = { ...sample.findings[0], asked: true };
printTiming('append to an open case of 10,000', await timeCall(() => smallCase.append(requestedBody), 21));
printTiming('append to an open case of 100,000', await timeCall(() => largeCase.append(requestedBody), 21));
printTiming('open a case of 100,000', await timeCall(() => Case.open(largeCase.directory), SLOW_RUN_COUNT));

const noteArgs = ['1', '--group', '--decision', 'benign', '--text', 'Timed.'];
printTiming('note on a group, in a case of 10,000', timeUnstomp(['note', smallCase.directory, ...noteArgs]));
printTiming(
  'note on a group, in a case of 100,000',
  timeUnstomp(['note', largeCase.directory, ...noteArgs], SLOW_RUN_COUNT),
);
printTiming('prove, in a case of 100,000', timeUnstomp(['prove', largeCase.directory, '77777'], SLOW_RUN_COUNT));
const proof = join(createTempDirectory(), 'finding.tlog-proof');
writeFileSync(proof, await proveLeaf(largeCase.directory, 77_777));
printTiming('verify-leaf', timeUnstomp(['verify-leaf', proof]), `${statSync(proof).size} bytes`);
