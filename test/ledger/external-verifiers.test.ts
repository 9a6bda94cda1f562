import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { proveLeaf } from '../../src/case/verify/prove-leaf.ts';
import { createTempDirectory, hasPrograms, ROOT } from '../support/environment.ts';
import {
  copyCaseWithLines,
  createAuditBody,
  createExaminer,
  createFile,
  createStompedImage,
  getCheckpointPath,
  scanEvidence,
} from './cases.ts';

/** The install path of Debian's golang-golang-x-mod-dev. */
const GOPATH = '/usr/share/gocode';
const hasGo = hasPrograms('go') && existsSync(join(GOPATH, 'src/golang.org/x/mod/sumdb'));

const earlierCheckpoints = [];
const examiner = await createExaminer();
const openCase = await examiner.open();
await openCase.signScan(await scanEvidence(createStompedImage('a.exe', 'Привет 😀 <&>\u2028.txt')));
while (openCase.checkpoint.size < 21) {
  earlierCheckpoints.push(createFile(readFileSync(getCheckpointPath(openCase.directory))));
  await openCase.append(createAuditBody(`step ${earlierCheckpoints.length}`));
}

describe.skipIf(!hasGo)('Go’s sumdb/note and sumdb/tlog', () => {
  const program = join(createTempDirectory(), 'checker');
  const runGoChecker = (command, ...args) => spawnSync(program, [command, examiner.pub, ...args], { encoding: 'utf8' });

  beforeAll(() => {
    const env = { ...process.env, GOPATH, GO111MODULE: 'off', GOCACHE: process.env.GOCACHE ?? createTempDirectory() };
    execFileSync('go', ['build', '-o', program, join(ROOT, 'test/checkers/go/main.go')], { env });
  });

  test('accept the key, the checkpoint, every leaf and the root', () => {
    expect(runGoChecker('case', join(openCase.directory, 'ledger'))).toMatchObject({
      status: 0,
      stdout: `case 21 ${openCase.checkpoint.root}\n`,
    });
  });

  test('accept the proof of every leaf', async () => {
    const indexes = [...Array(21).keys()];
    const proofs = await Promise.all(
      indexes.map(async (index) => createFile(await proveLeaf(openCase.directory, index))),
    );
    expect(runGoChecker('proof', ...proofs)).toMatchObject({
      status: 0,
      stdout: indexes.map((index) => `proof ${index}\n`).join(''),
    });
  });

  test('accept the consistency proof from every earlier checkpoint', async () => {
    for (const path of earlierCheckpoints) {
      const { since } = await examiner.verify(openCase.directory, { since: path });
      expect(runGoChecker('consistency', path, getCheckpointPath(openCase.directory), ...since.proof).stdout).toBe(
        `consistency ${since.size} 21\n`,
      );
    }
  });

  test('reject an edited leaf and an invalid audit path', async () => {
    const edited = copyCaseWithLines(openCase.directory, (lines) =>
      lines.with(1, lines[1].replace('"confirmed"', '"clean"')),
    );
    expect(runGoChecker('case', join(edited, 'ledger'))).toMatchObject({
      status: 1,
      stderr: 'invalid leaf signature\n',
    });
    const lines = (await proveLeaf(openCase.directory, 1)).split('\n');
    expect(runGoChecker('proof', createFile(lines.with(3, lines[4]).join('\n'))).stderr).toBe(
      'invalid transparency proof\n',
    );
  });
});

test.skipIf(!hasPrograms('openssl', 'bash'))(
  'OpenSSL verifies the checkpoint signature with the commands in docs/ledger.md',
  () => {
    const [, commands] = /```sh\n([^`]*openssl pkeyutl[^`]*)```/.exec(
      readFileSync(join(ROOT, 'docs/ledger.md'), 'utf8'),
    );
    const runCommands = (checkpoint) => {
      const script = commands.replaceAll('examiner.pub', examiner.pub).replaceAll('case/ledger/checkpoint', checkpoint);
      return spawnSync('bash', ['-ec', script], { cwd: createTempDirectory(), encoding: 'utf8' });
    };
    const path = getCheckpointPath(openCase.directory);
    expect(runCommands(path)).toMatchObject({ status: 0, stdout: 'Signature Verified Successfully\n' });
    expect(runCommands(createFile(readFileSync(path, 'utf8').replace('\n21\n', '\n20\n'))).status).toBe(1);
  },
);
