// Every input is read, is identified as not evidence, or is reported with a non-zero exit status.

import {
  cpSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Uint8ArrayReader, Uint8ArrayWriter, ZipWriter } from '@zip.js/zip.js';
import * as fc from 'fast-check';
import tar from 'tar-stream';
import { describe, expect, test } from 'vitest';
import { buildCase, createStompRecipe, writeCollection, writeImage } from '../../synthetic-case/index.ts';
import { runUnstomp, scanRows } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, selectSampleSize } from '../support/environment.ts';

const buildHost = (name) => buildCase(createStompRecipe([`${name}.exe`]));

function buildDriveFiles(...names) {
  return names.flatMap((name, index) => {
    const { layout } = buildHost(name);
    const drive = 'CD'[index];
    return [
      [`${drive}/$MFT`, layout.mft],
      [`${drive}/$LogFile`, layout.logFile],
      [`${drive}/$Extend/$J`, layout.journal],
    ];
  });
}

async function createZip(files) {
  const writer = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false, lastModDate: new Date(2024, 0, 1) });
  for (const [name, bytes] of files) await writer.add(name, new Uint8ArrayReader(new Uint8Array(bytes)));
  return Buffer.from(await writer.close());
}

async function createTar(files) {
  const pack = tar.pack();
  for (const [name, bytes] of files) pack.entry({ name, mtime: new Date(0) }, bytes);
  pack.finalize();
  return Buffer.concat(await Array.fromAsync(pack));
}

const hostsDirectory = join(createTempDirectory(), 'hosts');
mkdirSync(hostsDirectory);
writeCollection(buildHost('a'), join(hostsDirectory, 'ws01'));
writeImage(buildHost('b'), join(hostsDirectory, 'ws02.raw'));
writeFileSync(join(hostsDirectory, 'ws03.zip'), await createZip(buildDriveFiles('c', 'd')));
writeFileSync(join(hostsDirectory, 'ws04.tar'), await createTar(buildDriveFiles('e', 'f')));
writeFileSync(join(hostsDirectory, 'ws05.tar.gz'), gzipSync(await createTar(buildDriveFiles('g'))));
writeFileSync(join(hostsDirectory, 'notes.txt'), 'Collected on site.\n');

function copyHostsDirectory() {
  const hostsCopy = join(createTempDirectory(), 'hosts');
  cpSync(hostsDirectory, hostsCopy, { recursive: true });
  return hostsCopy;
}

const listFindings = ({ rows }) => rows.map(({ verdict, path }) => `${verdict} ${path}`).sort();
const baseline = scanRows(hostsDirectory, '--workers', '1');

test('a sweep of intact hosts lists the files that are not evidence', () => {
  expect(baseline).toMatchObject({ status: 2, rows: { length: 7 } });
  expect(baseline.stderr).toMatch(/5 of 5 hosts read: .*not evidence: .*notes\.txt \(text\)/s);
});

test('with one input damaged, emptied, renamed or truncated, the findings are unchanged or its host is reported as incomplete', async () => {
  const zeroFileRange = (path, start, end) => writeFileSync(path, readFileSync(path).fill(0, start, end));
  const faults = {
    empty: (path) => truncateSync(path, 0),
    truncate: (path, offset) => truncateSync(path, offset),
    truncateToBlock: (path, offset) => truncateSync(path, offset - (offset % 512)),
    zeroHeader: (path) => zeroFileRange(path, 0, Math.min(512, statSync(path).size)),
    zeroTail: (path, offset) => zeroFileRange(path, offset - (offset % 512)),
    zeroAll: (path) => zeroFileRange(path, 0),
    rename: (path) => renameSync(path, join(dirname(path), 'renamed')),
    renameToText: (path) => renameSync(path, join(dirname(path), 'renamed.txt')),
    renameAndZeroHeader(path) {
      zeroFileRange(path, 0, 512);
      renameSync(path, `${path}.part`);
    },
  };
  const inputs = [
    'ws01/C/$MFT',
    'ws01/C/$Extend/$J',
    'ws01/C/$LogFile',
    'ws02.raw',
    'ws03.zip',
    'ws04.tar',
    'ws05.tar.gz',
  ];
  await fc.assert(
    fc.property(
      fc.constantFrom(...inputs),
      fc.constantFrom(...Object.keys(faults)),
      fc.nat(999),
      (input, fault, permille) => {
        const hostsCopy = copyHostsDirectory();
        const path = join(hostsCopy, input);
        faults[fault](path, Math.floor((statSync(path).size * permille) / 1000));
        const result = scanRows(hostsCopy, '--workers', '1');
        rmSync(hostsCopy, { recursive: true });
        if (listFindings(result).join() === listFindings(baseline).join()) return;
        expect(result.status).not.toBe(0);
        const hostName = input.slice(0, 4);
        const diagnosticLine = `^  (?:NOT READ|damaged|unusable|lost|cut-off|skewed) +${hostName}`;
        // A partly zeroed $MFT record may be reported only in the host's count of unreadable records.
        const unreadableCountLine = `^${hostName}\\S*: .*\\b[1-9]\\d* unreadable`;
        expect(result.stderr).toMatch(new RegExp(`${diagnosticLine}|${unreadableCountLine}`, 'm'));
      },
    ),
    { numRuns: selectSampleSize({ quick: 4, full: 30, thorough: 600 }) },
  );
});

test.each([
  ['an empty directory', (path) => mkdirSync(path)],
  [
    'a directory with only a collector log',
    (path) => writeFileWithParents(join(path, '2024_ConsoleLog.txt'), 'Access denied\n'),
  ],
  [
    'a directory with only event logs',
    (path) => writeFileWithParents(join(path, 'logs/System.evtx'), Buffer.alloc(69_632, 1)),
  ],
  ['an error page instead of a zip', (path) => writeFileSync(`${path}.zip`, '<html>403</html>\n')],
  ['a dangling symlink', (path) => symlinkSync('nowhere', `${path}.zip`)],
])('%s among the hosts is an unread host', (_name, createInput) => {
  const hostsCopy = copyHostsDirectory();
  createInput(join(hostsCopy, 'ws06'));
  expect(scanRows(hostsCopy)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/5 of 6 hosts read.*NOT READ +ws06/s),
  });
});

function writeFileWithParents(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

test('a drive that was collected without its $MFT is reported as unread', () => {
  const collectionDirectory = createTempDirectory();
  writeCollection(buildHost('a'), collectionDirectory);
  writeFileWithParents(join(collectionDirectory, 'D/Users/user/a.lnk'), 'x');
  expect(scanRows(collectionDirectory)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/NOT READ +D: .*not its \$MFT/),
  });
});

test('a drive’s own directory gives the same result as its parent', () => {
  const collectionDirectory = createTempDirectory();
  writeCollection(buildHost('a'), collectionDirectory);
  for (const name of ['Documents and Settings', 'shortcut', 'backup.zip'])
    symlinkSync('nowhere', join(collectionDirectory, 'C', name));
  writeFileSync(join(collectionDirectory, 'C/samples.7z'), '7z\xbc\xaf\x27\x1c', 'latin1');
  for (const path of [collectionDirectory, join(collectionDirectory, 'C')])
    expect(scanRows(path)).toMatchObject({ status: 2, rows: [{ verdict: 'confirmed' }] });
});

test('a second volume with no partition entry is reported as unread', () => {
  const path = join(createTempDirectory(), 'disk.raw');
  writeFileSync(path, Buffer.concat(['a', 'b'].map((name) => buildHost(name).layout.buildImage())));
  expect(scanRows(path)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/NOT READ +offset-\d+: a boot sector/),
  });
});

test('another host’s evidence does not count as a retry of an unread host, even under the same name', () => {
  const hostsCopy = copyHostsDirectory();
  const caseDirectory = createTempDirectory();
  truncateSync(join(hostsCopy, 'ws03.zip'), 1000);
  runUnstomp(['scan', hostsCopy, '--case', caseDirectory]);
  expect(runUnstomp(['scan', join(hostsCopy, 'ws02.raw'), '--name', 'ws03.zip', '--case', caseDirectory]).status).toBe(
    1,
  );
  expect(runUnstomp(['verify-db', caseDirectory, '--evidence', hostsCopy]).stdout).toMatch(
    /^Verified\. 1 scan could read nothing/,
  );

  // Evidence that is new to the case counts as a retry, but verification against the unreadable file then fails.
  runUnstomp([
    'scan',
    writeImage(buildHost('z'), join(createTempDirectory(), 'z.raw')),
    '--name',
    'ws03.zip',
    '--case',
    caseDirectory,
  ]);
  expect(runUnstomp(['verify-db', caseDirectory]).stdout).toMatch(/read later +ws03\.zip/);
  expect(runUnstomp(['verify-db', caseDirectory, '--evidence', hostsCopy])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('ws03.zip'),
  });
});

describe.skipIf(!hasCorpus)('regression inputs from the corpus', () => {
  test.each([
    ...['empty', 'zeroed-header', 'zeroed-image'].map((name) => [
      `sweeps/${name}`,
      1,
      /2 of 3 hosts read.*NOT READ +ws03/s,
    ]),
    ['sweeps/drive-letter-directory', 2, /record 51.*3 of 3 hosts read: 1 confirmed/s],
    ['sweeps/shared-recovery-partition', 1, /2 of 2 hosts read, 1 only in part.*ws02\.raw, p2: .*BitLocker/s],
    ['archives/low-entry-count.zip', 1, /NOT READ +archive: .*central directory/],
    ['archives/truncated.tar', 1, /NOT READ +archive: .*truncated/],
    ['archives/zeroed-tail.tar', 1, /NOT READ +archive: .*zeros/],
    ['dynamic-disk', 1, /NOT READ .*dynamic disk/],
    ...['bad-chunks', 'empty', 'header-only'].map((name) => [`damaged-evtx/${name}`, 1, /unusable .*Sysmon/]),
    ['damaged-evtx/zeroed-tail', 1, /damaged .*Sysmon.*zeros/],
    ['cdir-layout', 1, /unusable +Registry\/SYSTEM/],
    ['forwarded-events', 2, /\(Sysmon, by /],
    ['sysmon-clock-step', 2, / 0 confirmed/],
    ['sysmon-overwrite', 2, / 0 confirmed/],
    ['control-sysmon', 2, / 1 confirmed/],
  ])('%s exits %i', (name, status, expectedOutput) => {
    const path = getCorpusPath('failing-inputs', name);
    const caseDirectory = createTempDirectory();
    expect(runUnstomp(['scan', path, '--case', caseDirectory])).toMatchObject({
      status,
      stdout: expect.stringMatching(expectedOutput),
    });
    const { stdout } = runUnstomp(['verify-db', caseDirectory, '--evidence', path]);
    expect(stdout.split('\n')[0]).toMatch(
      status === 1 ? /^Verified\. 1 scan could read (nothing|only part)/ : /^Verified\.$/,
    );
  });
});
