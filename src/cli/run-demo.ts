import { existsSync, readFileSync } from 'node:fs';
import { cp, readFile, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { buildCase, DEMO_RECIPE, type GroundTruth } from '../../synthetic-case/index.ts';
import { Case } from '../case/case.ts';
import { getLedgerDirectory } from '../case/case-directory.ts';
import { scanImage } from '../case/scan/scan-image.ts';
import type { LogEntry, VerdictBody } from '../case/schema/bodies.ts';
import { verifyDb } from '../case/verify/verify-db.ts';
import { getAssetPath, isSingleExecutable, readAssetBytes } from '../core/assets.ts';
import { UnstompError } from '../core/errors.ts';
import { replaceFile } from '../core/files.ts';
import { printLines } from '../core/output.ts';
import { useTemporaryDirectory } from '../core/temporary.ts';
import { escapeUnsafeCharacters } from '../core/text.ts';
import { LEAVES_FILE } from '../ledger/files.ts';
import { loadTrustedKeys } from '../ledger/key-files.ts';
import type { VerifierKey } from '../ledger/verifier-key.ts';
import { formatFindingsTable } from '../report/text/findings-table.ts';
import { formatScanSummary } from '../report/text/scan-summary.ts';
import { formatVerification } from '../report/text/verification.ts';
import { ExitStatus } from './exit-status.ts';

export async function runDemo(caseDirectory: string): Promise<ExitStatus> {
  const { layout, truth } = buildCase(DEMO_RECIPE);
  const stomps = truth.filter(({ stomped }) => stomped);
  const image = await writeDemoImage(caseDirectory, layout.buildImage());
  const [key, publicKey] = [
    await getDemoKeyPath('demo.key', caseDirectory),
    await getDemoKeyPath('demo.pub', caseDirectory),
  ];
  await printLines([
    `1. Built ${quoteShellArgument(image)}, a synthetic NTFS volume on which ${stomps.length} files were stomped.`,
    '   Many more were back-dated in ordinary ways: installers, copies, Word saves, tunnelling.',
    '   One small installer leaves the same traces as a dropped tool kit, so it stays as the last finding.',
    '',
  ]);

  const scan = await scanImage(await Case.open(caseDirectory, { key, evidence: [image] }), image);
  await printLines([
    '2. Scanned it, and signed each verdict with the demo key.',
    '',
    ...formatFindingsTable(scan.findingRefs, () => ''),
    ...formatScanSummary(scan.open.body, scan.close.body),
    '',
    '   The highest verdict here is provisional: the demo key is public, so anyone could have signed this.',
    '   Only a private key can sign confirmed.',
    '',
  ]);
  assertDemoStep(containsAllStomps(stomps, scan.findings), 'the scan missed a stomped file');

  const trusted = await loadTrustedKeys([publicKey]);
  const { verification } = await verifyDb(caseDirectory, trusted);
  await printLines([
    '3. Checked the ledger, as a third party would.',
    ...indentLines(formatVerification(verification)),
    '',
  ]);
  assertDemoStep(verification.verified, 'the ledger did not verify');

  const [target] = scan.findings;
  const tampered = await verifyTamperedCopy(caseDirectory, target, trusted);
  await printLines([
    `4. Changed leaf ${target.index} to say clean, in a temporary copy, and checked that.`,
    ...indentLines(formatVerification({ ...tampered, signer: null, checkpoint: null })),
  ]);
  assertDemoStep(!tampered.verified, 'the tampered copy was not caught');

  await printLines([
    '   The tampering was caught, as it should be.',
    '',
    ...formatNextSteps(caseDirectory, image, publicKey, target),
  ]);
  return ExitStatus.Clear;
}

function assertDemoStep(condition: boolean, failure: string): void {
  if (!condition) throw new UnstompError('demo-failed', `the demo went wrong: ${failure}`);
}

function containsAllStomps(stomps: readonly GroundTruth[], findings: readonly LogEntry<VerdictBody>[]): boolean {
  const found = new Set(findings.map(({ body }) => body.file.record));
  return stomps.every(({ record }) => found.has(record));
}

/** Throws if `caseDirectory` has a case or image, unless that image equals `bytes` and so is from an earlier demo. */
async function writeDemoImage(caseDirectory: string, bytes: Buffer): Promise<string> {
  const path = join(caseDirectory, 'demo.raw');
  if (existsSync(path) && bytes.equals(await readFile(path))) return path;
  if (existsSync(path) || existsSync(getLedgerDirectory(caseDirectory))) {
    throw new UnstompError(
      'case-exists',
      `${caseDirectory} already holds another case or image; choose a directory with --case`,
    );
  }
  await replaceFile(path, bytes);
  return path;
}

function verifyTamperedCopy(
  caseDirectory: string,
  { index, body }: LogEntry<VerdictBody>,
  trusted: readonly VerifierKey[],
) {
  return useTemporaryDirectory(async (copyDirectory) => {
    await cp(getLedgerDirectory(caseDirectory), getLedgerDirectory(copyDirectory), {
      recursive: true,
      dereference: true,
    });
    const path = join(getLedgerDirectory(copyDirectory), LEAVES_FILE);
    const lines = (await readFile(path, 'utf8')).split('\n');
    lines[index] = lines[index].replace(`"verdict":"${body.judgement.verdict}"`, '"verdict":"clean"');
    await writeFile(path, lines.join('\n'));
    return (await verifyDb(copyDirectory, trusted)).verification;
  });
}

function formatNextSteps(
  caseDirectory: string,
  image: string,
  publicKey: string,
  { body }: LogEntry<VerdictBody>,
): string[] {
  const program = process.env.npm_command === 'exec' ? 'npx unstomp' : 'unstomp';
  const relativeKeyPath = relative('.', publicKey);
  const key = relativeKeyPath.startsWith('..') ? publicKey : relativeKeyPath;
  const formatStep = (purpose: string, ...words: string[]) =>
    `   ${purpose.padEnd(32)}${program} ${words.map(quoteShellArgument).join(' ')}`;
  return [
    'Try next:',
    formatStep('Confirm with your own key', 'scan', image),
    formatStep('Follow one file, gate by gate', 'explain', image, `${body.file.record}`),
    formatStep(
      'Write an HTML report',
      'report',
      caseDirectory,
      '--key',
      key,
      '--out',
      join(caseDirectory, 'report.html'),
    ),
  ];
}

function indentLines(lines: Iterable<string>): string[] {
  return Array.from(lines, (line) => `   ${line}`);
}

function quoteShellArgument(word: string): string {
  if (process.platform === 'win32') return /^[\w.:\\/-]+$/.test(word) ? word : `"${escapeUnsafeCharacters(word)}"`;
  return /^[\w./-]+$/.test(word) ? word : `'${escapeUnsafeCharacters(word).replaceAll("'", "'\\''")}'`;
}

/** Returns the path of a demo key. The single executable first extracts the key into `caseDirectory`. */
async function getDemoKeyPath(name: 'demo.key' | 'demo.pub', caseDirectory: string): Promise<string> {
  if (!isSingleExecutable) return getAssetPath(`../keys/${name}`);
  const path = join(caseDirectory, name);
  if (!existsSync(path)) await replaceFile(path, readAssetBytes(name));
  if (readAssetBytes(name).equals(readFileSync(path))) return path;
  throw new UnstompError('key-exists', `${path} is not the demo’s key; choose another directory with --case`);
}
