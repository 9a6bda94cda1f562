// Tests which forged leaves, signed with the trusted key, `verify-db --evidence` rejects.

import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { assignScanId } from '../../src/case/scan/scan-id.ts';
import {
  addNote,
  Case,
  detectRecord,
  examine,
  explainRecord,
  loadTrustedKeys,
  scanImage,
  standingOf,
  verifyDb,
} from '../../src/index.ts';
import { buildCase, createStompRecipe, DEMO_RECIPE, writeCollection } from '../../synthetic-case/index.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, selectSampleSize } from '../support/environment.ts';
import { createExaminer, listFailureCodes, scanEvidence, signUnchecked } from './cases.ts';

const examiner = await createExaminer();
const FABRICATED_TIME = '2011-11-11T11:11:11.1111111Z';
const FABRICATED_PATH = 'C:\\invented.exe';
const PREFETCH = {
  source: 'Prefetch',
  path: '\\Windows\\Prefetch\\A.EXE-00000000.pf',
  size: 9,
  sha256: 'a'.repeat(64),
  facts: 1,
  from: null,
  to: null,
};

const runVerifyDb = (directory, ...evidence) =>
  runUnstomp(['verify-db', directory, '--key', examiner.pub, ...evidence.flatMap((path) => ['--evidence', path])]);

function copyWithout(directory, name) {
  const copy = join(createTempDirectory(), 'collection');
  cpSync(directory, copy, { recursive: true, filter: (path) => !path.endsWith(name) });
  return copy;
}

/** Recomputes the scan ID and the counts, so that the edited leaves are mutually consistent. */
function createConsistentBodies({ open: changed, findings, close }) {
  const open = assignScanId(changed);
  const { scan, rules, evidence } = open;
  const counts = { confirmed: 0, provisional: 0, anomaly: 0, unreadable: 0, clean: close.counts.clean };
  for (const { judgement } of findings) counts[judgement.verdict]++;
  return [open, ...findings.map((body) => ({ ...body, scan, rules, evidence })), { ...close, scan, counts }];
}

/** Each edit takes a scan and an arbitrary index, and returns the altered scan. */
function createEdits(cleanFile) {
  const editVolume = (edit) => (scan) => ({
    ...scan,
    open: { ...scan.open, volumes: scan.open.volumes.map((item) => ({ ...item, ...edit(item) })) },
  });
  const editFinding = (edit) => (scan, index) => ({
    ...scan,
    findings: scan.findings.map((body, findingIndex) =>
      findingIndex === index % scan.findings.length ? { ...body, ...edit(body) } : body,
    ),
  });
  const editJudgement = (edit) => editFinding(({ judgement }) => ({ judgement: { ...judgement, ...edit(judgement) } }));
  const editClose = (edit) => (scan) => ({
    ...scan,
    close: { ...scan.close, ...edit(scan.close, scan.open.volumes[0].volume) },
  });
  const editOpen = (fields) => (scan) => ({ ...scan, open: { ...scan.open, ...fields } });
  return {
    rules1: editOpen({ rules: 1 }),
    rules2: editOpen({ rules: 2 }),
    release: editOpen({ release: '9.9.9' }),
    rename: editOpen({ evidence: 'renamed' }),
    addArtifact: editVolume(({ witnesses = [] }) => ({ witnesses: [...witnesses, PREFETCH] })),
    dropLog: editVolume(({ artifacts }) => ({
      log: null,
      artifacts: artifacts.filter(({ name }) => name !== '$LogFile'),
    })),
    repeatJournal: editVolume(({ artifacts }) => ({
      artifacts: [...artifacts, ...artifacts.filter(({ name }) => name === '$J').flatMap((item) => [item, item])],
    })),
    inventPeriod: editVolume(() => ({ journal: { records: 1, from: FABRICATED_TIME, to: FABRICATED_TIME } })),
    addVolume: (scan) => {
      const [first] = scan.open.volumes;
      const artifacts = [{ ...first.artifacts[0], sha256: 'b'.repeat(64) }];
      return editOpen({
        volumes: [...scan.open.volumes, { ...first, volume: `X${scan.open.volumes.length}`, artifacts }],
      })(scan);
    },
    dropFinding: (scan, index) => ({
      ...scan,
      findings: scan.findings.toSpliced(index % (scan.findings.length || 1), 1),
    }),
    dropAll: (scan) => ({ ...scan, findings: [] }),
    replaceFile: editFinding(() => ({ file: cleanFile })),
    inventPath: editFinding(({ file }) => ({ file: { ...file, path: FABRICATED_PATH } })),
    inventOriginal: editJudgement(({ changes }) => ({
      changes: changes.map((item) => ({ ...item, original: FABRICATED_TIME })),
    })),
    inventProcess: editJudgement(({ acts }) => ({ acts: acts.map((item) => ({ ...item, process: FABRICATED_PATH })) })),
    inventDonor: editJudgement(() => ({ donors: [{ record: 0, path: FABRICATED_PATH }] })),
    inventSentence: editJudgement(() => ({ summary: `Set at ${FABRICATED_TIME}.` })),
    inventProgram: editJudgement(() => ({ summary: `Set by ${FABRICATED_PATH}.` })),
    inventEvent: editClose((_close, volume) => ({
      around: [
        {
          volume,
          group: 'episode-1',
          events: [{ time: FABRICATED_TIME, source: 'Prefetch', event: 'ran', record: null, path: FABRICATED_PATH }],
        },
      ],
    })),
    inventEpisode: editClose(({ episodes }) => ({
      episodes: episodes.map((item) => ({ ...item, where: FABRICATED_PATH })),
    })),
  };
}

test('after any edits, a case that verifies contains no fabricated value and lists every confirmed file', async () => {
  const { directory, mft } = writeCollection(buildCase(DEMO_RECIPE), join(createTempDirectory(), 'collection'));
  const validScans = [
    await scanEvidence(directory),
    await scanEvidence(copyWithout(directory, '$LogFile')),
    await scanEvidence(mft),
  ];
  const confirmedPaths = validScans[0].findings
    .filter(({ judgement }) => judgement.verdict === 'confirmed')
    .map(({ file }) => file.path);
  const { file: cleanFile } = explainRecord(await examine(directory, { privateKey: true }), { record: 0 });
  const edits = createEdits(cleanFile);
  const scanArbitrary = fc.tuple(
    fc.constantFrom(0, 1, 2),
    fc.array(fc.tuple(fc.constantFrom(...Object.keys(edits)), fc.nat(20)), { maxLength: 3 }),
  );
  const outcomes = new Set();
  // A single edit with older rules is the most likely to verify.
  const examples = Object.keys(edits).map((name) => [
    [
      [
        0,
        [
          ['rules1', 0],
          [name, 0],
        ],
      ],
    ],
  ]);

  await fc.assert(
    fc.asyncProperty(fc.array(scanArbitrary, { minLength: 1, maxLength: 3 }), async (scans) => {
      const bodies = scans.flatMap(([base, editSteps]) =>
        createConsistentBodies(editSteps.reduce((scan, [name, index]) => edits[name](scan, index), validScans[base])),
      );
      const { verification, leaves } = await verifyDb(await examiner.sign(bodies), examiner.trusted, {
        evidence: [directory],
      });
      outcomes.add(verification.verified);
      if (!verification.verified) return;
      expect(JSON.stringify(leaves)).not.toMatch(/invented|2011-11-11|A\.EXE-0/);
      const { findings, hosts } = standingOf([leaves]);
      expect(hosts).toHaveLength(1);
      expect(findings.map(({ body }) => body.file.path)).toEqual(expect.arrayContaining(confirmedPaths));
      const confirmed = findings.filter(({ body }) => body.judgement.verdict === 'confirmed');
      expect(confirmed.map(({ body }) => body.file.path)).not.toContain(cleanFile.path);
    }),
    { numRuns: selectSampleSize({ quick: 20, full: 80, thorough: 2000 }), examples },
  );
  expect(confirmedPaths.length).toBeGreaterThan(0);
  expect(outcomes).toEqual(new Set([true, false]));
});

describe.skipIf(!hasCorpus)('on a real collection', async () => {
  if (!hasCorpus) return test('needs the corpus');
  const evidence = getCorpusPath('kape-stomp/collection');
  const validScan = await scanEvidence(evidence);
  const edits = createEdits(explainRecord(await examine(evidence, { privateKey: true }), { record: 45 }).file);

  test.each([
    [['addArtifact'], 1, /could not be verified.*A\.EXE-00000000\.pf/is],
    [['addArtifact', 'rules2', 'replaceFile'], 1, /A\.EXE-00000000\.pf/],
    [['addArtifact', 'rules2', 'inventPath'], 2, /finding-differs/],
    [['dropLog', 'repeatJournal'], 2, /coverage-differs/],
    [['rules1', 'dropAll'], 2, /record 51.*finding-left-out/],
    [['rules1', 'inventOriginal'], 2, /2011-11-11.*finding-differs/],
    [['rules1', 'inventProcess'], 2, /invented\.exe.*finding-differs/],
    [['rules2'], 0, /^Verified\. Only Unstomp 0\.2\.0/],
  ])('an appended scan with %j exits %i', async (names, status, output) => {
    const forged = names.reduce((scan, name) => edits[name](scan, 0), validScan);
    const result = runVerifyDb(await examiner.sign([...validScan.bodies, ...createConsistentBodies(forged)]), evidence);
    expect(result).toMatchObject({ status, stdout: expect.stringMatching(output) });
  });

  const sweep = [
    'kape-stomp/collection',
    'win7-benign',
    'raw-edit/si-vs-fn.raw',
    'images/two-volumes-shadows.raw',
    'images/bitlocker.raw',
  ];
  test.each([
    ['kape', 'examiner', ['kape-stomp/collection']],
    ['xp-agent', 'examiner', ['xp-intrusion']],
    ['sweep', 'examiner', sweep],
    ['synthetic', 'locked', ['released-v2/demo.raw']],
    ['sysmon', 'examiner', ['released-v2/sysmon-host']],
  ])('the rules version 2 case %s verifies against its evidence', async (name, key, paths) => {
    const keys = await loadTrustedKeys([getCorpusPath('released-v2', `${key}.pub`)]);
    const { verification } = await verifyDb(getCorpusPath('released-v2', name), keys, {
      evidence: paths.map((path) => getCorpusPath(path)),
    });
    expect(verification.failures).toEqual([]);
    expect(verification.evidence.map(({ result }) => result)).not.toContain('not-given');
  });
});

describe('two valid collections of one $MFT, one with a damaged hive', async () => {
  const { directory: intact } = writeCollection(
    buildCase(createStompRecipe(['a.exe'])),
    join(createTempDirectory(), 'plain'),
  );
  const damaged = copyWithout(intact, 'nothing');
  mkdirSync(join(damaged, 'C/Windows/System32/config'), { recursive: true });
  writeFileSync(join(damaged, 'C/Windows/System32/config/SYSTEM'), 'not a hive');
  const bodies = [...(await scanEvidence(intact)).bodies, ...(await scanEvidence(damaged)).bodies];

  test.each([
    ['both', [intact, damaged], 0],
    ['both, in the other order', [damaged, intact], 0],
    ['the one with the hive', [damaged], 0],
    ['the one without it', [intact], 1],
  ])('verify against %s', async (_name, evidence, status) => {
    expect(runVerifyDb(await examiner.sign(bodies), ...evidence).status).toBe(status);
  });
});

describe('a body that fails verification', async () => {
  const [first, second] = ['a.exe', 'b.exe'].map(
    (name) => writeCollection(buildCase(createStompRecipe([name])), createTempDirectory()).directory,
  );

  test('is not signed', async () => {
    await expect(Case.open(createTempDirectory(), { key: examiner.key, caseNumber: 24 })).rejects.toMatchObject({
      code: 'body-malformed',
    });
    const openCase = await examiner.open();
    await expect(scanImage(openCase, first, { name: 7 })).rejects.toMatchObject({ code: 'body-malformed' });
    await scanImage(openCase, first);
    const foreign = await scanImage(await examiner.open(), second);
    await expect(detectRecord(openCase, foreign, { record: 5 })).rejects.toMatchObject({ code: 'scan-not-open' });
    await expect(addNote(openCase, { about: [1], decision: 'benign', text: [] })).rejects.toMatchObject({
      code: 'body-malformed',
    });
    expect(await examiner.verify(openCase.directory)).toMatchObject({ verified: true, checkpoint: { size: 3 } });
  });

  test('does not prevent reports or notes on the other leaves', async () => {
    const directory = await examiner.sign((await scanEvidence(first)).bodies);
    const orphan = explainRecord(await examine(second, { privateKey: true }), { record: 5 });
    await signUnchecked(directory, examiner.key, [{ kind: 'exhibit', examiner: false, caseNumber: null }, orphan]);
    expect(
      runUnstomp(['note', directory, '1', '--decision', 'malicious', '--text', 'x', '--key', examiner.key]).status,
    ).toBe(0);

    const { verification, leaves } = await verifyDb(directory, examiner.trusted);
    expect(listFailureCodes(verification)).toEqual(['body-malformed@3', 'scan-not-open@4']);
    expect(standingOf([leaves]).findings).toMatchObject([{ decision: 'malicious' }]);
    const out = join(createTempDirectory(), 'report.html');
    expect(runUnstomp(['report', directory, '--key', examiner.pub, '--out', out])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('from the valid leaves'),
    });
    expect(readFileSync(out, 'utf8')).toContain('a.exe');
  });
});
