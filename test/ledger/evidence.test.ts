import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { explainRecord } from '../../src/case/query/detect-record.ts';
import { examineEvidence } from '../../src/case/scan/examine.ts';
import { buildCase, createStompRecipe, writeCollection, writeImage } from '../../synthetic-case/index.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus } from '../support/environment.ts';
import { createExaminer, createFile, createStompedImage, listFailureCodes, scanEvidence } from './cases.ts';

const examiner = await createExaminer();
const syntheticCase = buildCase(createStompRecipe(['a.exe', 'b.exe']));
const image = writeImage(syntheticCase, join(createTempDirectory(), 'disk.raw'));
const collection = writeCollection(syntheticCase, join(createTempDirectory(), 'collection'));
const scan = await scanEvidence(image);

const runVerifyDb = (directory, ...args) => runUnstomp(['verify-db', directory, '--key', examiner.pub, ...args]);
const createScanClose = (confirmed) => ({ ...scan.close, counts: { ...scan.close.counts, confirmed } });

/** Signs `bodies`, asserts that the case verifies alone, and returns its failures against the evidence. */
async function listEvidenceFailures(...bodies) {
  const directory = await examiner.sign(bodies);
  expect(listFailureCodes(await examiner.verify(directory))).toEqual([]);
  return listFailureCodes(await examiner.verify(directory, { evidence: [image] }));
}

describe('a valid case', () => {
  test('matches its evidence when renamed, as a collection, or as loose files', async () => {
    const directory = await examiner.sign(scan.bodies);
    const { mft, usn, logfile, boot } = collection;
    for (const options of [
      { evidence: [createFile(readFileSync(image), 'Exhibit 7.dd')] },
      { evidence: [collection.directory] },
      { evidence: [mft], reading: { usn, logfile, boot } },
    ]) {
      expect(await examiner.getOutput(directory, options)).toMatch(
        /^Verified\.\n.*a new scan agrees with its 2 verdicts/s,
      );
    }
  });

  test('reports which of its scans were compared', async () => {
    const second = createStompedImage('c.exe');
    const directory = await examiner.sign([...scan.bodies, ...(await scanEvidence(second)).bodies]);
    const getResults = async (...evidence) =>
      (await examiner.verify(directory, { evidence })).evidence.map((volume) => volume.result);
    expect(await getResults(second)).toEqual(['not-given', 'compared']);
    expect(await getResults(second, image)).toEqual(['compared', 'compared']);
    expect(await examiner.getFirstLine(directory, { evidence: [second] })).toBe(
      'Verified. The evidence of 1 volume was not given.',
    );
  });

  test('may contain a scan of the $MFT alone and a full scan, or come from another release', async () => {
    expect(await listEvidenceFailures(...(await scanEvidence(collection.mft)).bodies, ...scan.bodies)).toEqual([]);
    expect(await listEvidenceFailures(...scan.bodies.with(0, { ...scan.open, release: '9.9.9' }))).toEqual([]);
  });

  test('may contain an interrupted scan and the complete one', async () => {
    expect(await listEvidenceFailures(scan.open, scan.findings[0], ...scan.bodies)).toEqual([]);
  });

  test.skipIf(!hasCorpus)('matches a real collection, including asked verdicts', () => {
    const [directory, evidence] = [createTempDirectory(), getCorpusPath('kape-stomp/collection')];
    runUnstomp(['explain', evidence, '48', '--case', directory, '--key', examiner.key]);
    const result = JSON.parse(runVerifyDb(directory, '--evidence', evidence, '--format', 'json').stdout);
    expect(result).toMatchObject({
      verified: true,
      evidence: [{ result: 'compared', verdicts: result.checkpoint.size - 2 }],
    });
  });
});

describe('--evidence detects a signer who', () => {
  test('omitted a finding, or the end of the scan', async () => {
    expect(await listEvidenceFailures(scan.open, scan.findings[0], createScanClose(1))).toEqual(['finding-left-out@0']);
    expect(await listEvidenceFailures(scan.open, scan.findings[0])).toEqual(['finding-left-out@0']);
  });

  test('fabricated facts', async () => {
    const [first, second] = scan.findings;
    const wrongFileBody = { ...first, file: { ...first.file, path: first.file.path.replace(/.\.exe/, 'z.exe') } };
    const missingRecordBody = { ...first, file: { ...first.file, record: 999_999 } };
    expect(await listEvidenceFailures(scan.open, wrongFileBody, second, scan.close)).toEqual(['finding-differs@1']);
    expect(await listEvidenceFailures(scan.open, first, second, missingRecordBody, createScanClose(3))).toEqual([
      'finding-differs@3',
    ]);
    expect(await listEvidenceFailures(scan.open, first, second, first, createScanClose(3))).toEqual([
      'finding-differs@3',
    ]);
    expect(await listEvidenceFailures(...scan.bodies, { ...wrongFileBody, asked: true })).toEqual([
      'finding-differs@4',
    ]);
  });

  test('misstated the coverage or the clean records', async () => {
    const open = { ...scan.open, volumes: [{ ...scan.open.volumes[0], journal: null }] };
    expect(await listEvidenceFailures(...scan.bodies.with(0, open))).toEqual(['coverage-differs@0']);
    expect(await listEvidenceFailures(...scan.bodies.with(3, { ...scan.close, explained: {} }))).toEqual([
      'coverage-differs@3',
    ]);
  });

  test('scanned without the journals', async () => {
    const directory = await examiner.sign((await scanEvidence(collection.mft)).bodies);
    const { stdout } = runVerifyDb(directory, '--evidence', image);
    expect(stdout.split('\n')[0]).toContain('1 volume was scanned from fewer sources than were given');
    expect(stdout).toContain('$LogFile, which its scan did not read');
    expect(stdout).toContain('confirmed, anomaly in leaf 1');
    expect(stdout).not.toContain('no finding in that evidence is left out');
  });

  test('added a confirmed finding to a scan that lists fewer sources', async () => {
    const { open, close } = await scanEvidence(collection.mft);
    const { file } = explainRecord(await examineEvidence(image, { privateKey: true }), { record: 0 });
    const wrongFileBody = {
      ...scan.findings[0],
      scan: open.scan,
      evidence: open.evidence,
      volume: open.volumes[0].volume,
      file,
    };
    const counts = { ...createScanClose(1).counts, clean: close.counts.clean };
    const directory = await examiner.sign([...scan.bodies, open, wrongFileBody, { ...close, counts }]);
    expect((await examiner.verify(directory, { evidence: [image] })).verified).toBe(false);
  });
});

test('different evidence fails and names the file, and unreadable evidence gives exit status 1', async () => {
  const directory = await examiner.sign(scan.bodies);
  const other = runVerifyDb(directory, '--evidence', createStompedImage('a.exe', 'x.exe'));
  expect(other).toMatchObject({ status: 2, stdout: expect.stringContaining('its $MFT has a different SHA-256') });
  expect(runVerifyDb(directory, '--evidence', createFile('text', 'notes.txt'))).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^unstomp: .*notes\.txt.*\n$/),
  });
});
