import { cpSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { buildCase, createStompRecipe, STOMP_SCENARIOS } from '../../synthetic-case/index.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory, hasPrograms } from '../support/environment.ts';
import { createDirectoryWithFiles, createZip } from './helpers.ts';

const PASSWORD = ['--password', 'letmein'];

describe.skipIf(!hasPrograms('zip'))('--password', () => {
  const { layout, truth } = buildCase(createStompRecipe(Object.keys(STOMP_SCENARIOS).slice(0, 1)));
  const { record } = truth.find(({ stomped }) => stomped);
  const createEncryptedZip = () =>
    createZip(createDirectoryWithFiles({ 'C/$MFT': layout.mft, 'C/$Extend/$J': layout.journal }), '-P', 'letmein');

  test.each([
    ['explain', [`${record}`], 2],
    ['episodes', [], 2],
    ['timeline', [], 0],
    ['investigate', [], 2],
  ])('opens the evidence of %s', (command, args, status) => {
    expect(runUnstomp([command, createEncryptedZip(), ...args, ...PASSWORD]).status).toBe(status);
  });

  test('opens every host of a sweep, and the evidence of verify-db', () => {
    const [first, second] = [createEncryptedZip(), join(createTempDirectory(), 'second.zip')];
    cpSync(first, second);
    const caseDirectory = join(createTempDirectory(), 'case');
    expect(runUnstomp([...PASSWORD, 'scan', first, second, '--case', caseDirectory]).status).toBe(2);
    expect(runUnstomp(['verify-db', caseDirectory, '--evidence', first, ...PASSWORD]).status).toBe(0);
  });

  test('opens the evidence of the MCP server', () => {
    const path = createEncryptedZip();
    const clientInfo = { name: 'test', version: '1' };
    const input = [
      { id: 1, method: 'initialize', params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo } },
      { id: 2, method: 'tools/call', params: { name: 'scan_image', arguments: { image_path: basename(path) } } },
    ]
      .map((request) => `${JSON.stringify({ jsonrpc: '2.0', ...request })}\n`)
      .join('');
    const { stdout } = runUnstomp(['mcp', '--evidence-root', dirname(path), ...PASSWORD], { input });
    expect(stdout).toContain(`"record":${record}`);
  });

  test('is not an option of a command that reads no evidence', () => {
    expect(runUnstomp(['report', '--help']).stdout).not.toContain('--password');
  });
});
