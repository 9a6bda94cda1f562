import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parseJsonLines, runUnstomp } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import { EXECUTABLE_FORMS, runWithFileStreams } from './forms.ts';

for (const { name, isAvailable, separator, install } of EXECUTABLE_FORMS) {
  describe.skipIf(!isAvailable || !hasCorpus || !hasPrograms('zip', 'tar', 'xz'))(name, () => {
    let cwd = '';
    let executable = { command: [], env: {} };
    const runExecutable = (args, input = '') =>
      runWithFileStreams([...executable.command, ...args], { cwd, env: executable.env, input });
    const runPackage = (...args) => runUnstomp(args, { cwd });
    const readText = (...path) => readFileSync(join(cwd, ...path), 'utf8');
    const readLedger = (caseDirectory) =>
      ['leaves.jsonl', 'checkpoint'].map((file) => readText(caseDirectory, 'ledger', file));

    beforeAll(() => {
      cwd = createTempDirectory();
      executable = install(cwd);
      mkdirSync(join(cwd, 'hosts'));
      execFileSync('zip', ['-qr', join(cwd, 'hosts/ws01.zip'), '.'], { cwd: getCorpusPath('kape-stomp/collection') });
      execFileSync('zip', ['-1qr', join(cwd, 'hosts/ws02.zip'), '.'], { cwd: getCorpusPath('xp-intrusion') });
      runPackage('keygen', 'examiner');
    });
    afterAll(() => void executable.stop?.());

    test('runs the demo, with the embedded keys', () => {
      expect(runExecutable(['demo'])).toMatchObject({
        status: 0,
        stdout: expect.stringContaining('tampering was caught'),
      });
      runPackage('demo', '--case', 'expected-demo');
      expect(readLedger('unstomp-demo')).toEqual(readLedger('expected-demo'));
    });

    test('confirms record 51 from a zip, with a generated key', () => {
      const { status, stdout } = runExecutable(['scan', `hosts${separator}ws01.zip`, '--format', 'jsonl']);
      expect(parseJsonLines(stdout)[0]).toMatchObject({ record: 51, verdict: 'confirmed' });
      expect([status, runExecutable(['verify-db', 'unstomp-case']).status]).toEqual([2, 0]);
    });

    test('sweeps a glob pattern in workers, with the same ledger and rows as the npm package', () => {
      const options = ['--key', 'examiner.key', '--workers', '2', '--format', 'csv'];
      expect(
        runExecutable(['scan', `hosts${separator}*.zip`, ...options, '--case', 'swept', '--out', 'rows.csv']).status,
      ).toBe(2);
      const { stdout } = runPackage('scan', 'hosts/ws01.zip', 'hosts/ws02.zip', ...options, '--case', 'expected');
      expect(readText('rows.csv')).toBe(stdout);
      expect(readLedger('swept')).toEqual(readLedger('expected'));
      expect(runPackage('verify-db', 'swept', '--key', 'examiner.pub').status).toBe(0);
    });

    test('opens zips with --password, in workers too, and omits the password from the ledger', () => {
      for (const name of ['a', 'b']) {
        execFileSync('zip', ['-qrP', 'letmein', join(cwd, `locked-${name}.zip`), '.'], {
          cwd: getCorpusPath('kape-stomp/collection'),
        });
      }
      const { status, stdout } = runExecutable([
        'scan',
        'locked-?.zip',
        '--password',
        'letmein',
        '--workers',
        '2',
        '--case',
        'locked',
      ]);
      expect([status, stdout]).toEqual([2, expect.stringContaining('confirmed')]);
      expect(readLedger('locked').join()).not.toContain('letmein');
    });

    test('reads a tar.xz, whose decoder is WebAssembly', () => {
      execFileSync('tar', ['-cJf', join(cwd, 'host.tar.xz'), '.'], { cwd: getCorpusPath('kape-stomp/collection') });
      const { stdout } = runExecutable(['scan', 'host.tar.xz', '--case', 'unpacked', '--format', 'jsonl']);
      expect(parseJsonLines(stdout)[0]).toMatchObject({ record: 51, verdict: 'confirmed' });
    });

    test('writes a report and a proof that the npm package verifies', () => {
      runExecutable(['scan', `hosts${separator}ws01.zip`, '--key', 'examiner.key', '--case', 'case-1']);
      expect(runExecutable(['report', 'case-*', '--key', 'examiner.pub', '--out', 'report.html']).status).toBe(0);
      expect(runPackage('verify-db', 'report.html', '--key', 'examiner.pub').status).toBe(0);
      expect(runExecutable(['prove', 'case-1', '1', '--out', 'one.tlog-proof']).status).toBe(0);
      expect(runPackage('verify-leaf', 'one.tlog-proof', '--key', 'examiner.pub').status).toBe(0);
    });

    test('rejects an --out path inside the evidence', () => {
      cpSync(getCorpusPath('kape-stomp/collection'), join(cwd, 'collection'), { recursive: true });
      const outputPath = separator === '/' ? 'collection/rows.csv' : 'COLLECTION\\rows.csv';
      expect(runExecutable(['scan', 'collection', '--out', outputPath])).toMatchObject({
        status: 1,
        stderr: expect.stringContaining('evidence'),
      });
      expect(readdirSync(join(cwd, 'collection'))).toEqual(readdirSync(getCorpusPath('kape-stomp/collection')));
    });

    test('ignores NODE_OPTIONS, in workers too', () => {
      writeFileSync(join(cwd, 'preload.cjs'), `require('node:fs').writeFileSync('preloaded', '');`);
      const options = { cwd, env: { ...executable.env, NODE_OPTIONS: '--require ./preload.cjs' } };
      const args = ['scan', `hosts${separator}*.zip`, '--workers', '2', '--case', 'node-options'];
      expect(runWithFileStreams([...executable.command, ...args], options).status).toBe(2);
      expect(existsSync(join(cwd, 'preloaded'))).toBe(false);
      // Control: Node itself runs the script.
      execFileSync(process.execPath, ['--eval', '0'], options);
      expect(existsSync(join(cwd, 'preloaded'))).toBe(true);
    });

    if (separator === '\\') {
      test('has an empty PE certificate table entry', () => {
        const binary = readFileSync(join(cwd, 'unstomp.exe'));
        const certificateEntryOffset = binary.readUInt32LE(0x3c) + 24 + 144;
        expect(binary.readBigUInt64LE(certificateEntryOffset)).toBe(0n);
      });

      test('scans a device, and flags the same records as in its image', () => {
        runPackage('demo', '--case', 'volume');
        // Wine maps the symlink `q::` to the device of drive Q.
        symlinkSync(createTempDirectory(), join(executable.env.WINEPREFIX, 'dosdevices/q:'));
        symlinkSync(join(cwd, 'volume/demo.raw'), join(executable.env.WINEPREFIX, 'dosdevices/q::'));
        // On Windows a device is treated as a live volume, which can leave a finding unconfirmed.
        const getFlagsByRecord = ({ stdout }) =>
          new Map(parseJsonLines(stdout).map(({ record, verdict }) => [record, verdict !== 'clean']));
        const options = ['--key', 'examiner.key', '--all', '--format', 'jsonl'];
        const device = runExecutable(['scan', '\\\\.\\Q:', ...options, '--case', 'device']);
        expect(device.status).toBe(2);
        expect(getFlagsByRecord(device)).toEqual(
          getFlagsByRecord(runPackage('scan', 'volume/demo.raw', ...options, '--case', 'image')),
        );
      });
    }

    test('serves MCP', () => {
      const initializeParams = {
        protocolVersion: '2025-06-18',
        capabilities: {},
        clientInfo: { name: 'test', version: '1' },
      };
      const messages = [
        { id: 1, method: 'initialize', params: initializeParams },
        { method: 'notifications/initialized' },
        { id: 2, method: 'tools/call', params: { name: 'scan_image', arguments: { image_path: 'ws01.zip' } } },
      ];
      const input = messages.map((message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`).join('');
      const { stdout } = runExecutable(
        ['mcp', '--evidence-root', 'hosts', '--case', 'served', '--key', 'examiner.key'],
        input,
      );
      expect(parseJsonLines(stdout)[1].result.isError).toBeFalsy();
      expect(readText('served/ledger/leaves.jsonl')).toContain('"verdict":"confirmed"');
      expect(runPackage('verify-db', 'served', '--key', 'examiner.pub').status).toBe(0);
    });

    test('embeds the licences of Node and the bundled packages', () => {
      const { stdout } = runExecutable(['licences']);
      for (const packageName of ['unstomp', 'yargs', 'zod', '@noble/ed25519', 'openai'])
        expect(stdout).toContain(`\n${packageName} `);
      expect(stdout).toMatch(/^Node\.js \d+\./m);
      expect(stdout).toMatch(/(Copyright|MIT, by the) Node\.js contributors/);
    });
  });
}
