import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'vitest';
import { loadModel } from '../../src/agent/drivers/load.ts';
import { investigate } from '../../src/agent/investigate.ts';
import { readLeafBodies } from '../mcp/session.ts';
import { CLI } from '../support/cli.ts';
import { createTempDirectory } from '../support/environment.ts';
import { FAKE_API_KEY, startMockApi } from './mock-api.ts';

// Ensure that no test uses a real key or host.
for (const name of Object.keys(process.env)) if (/^(ANTHROPIC|OPENAI)_/i.test(name)) delete process.env[name];

async function runWithMockApi(driver, script, run) {
  const caseDirectory = join(createTempDirectory(), 'case');
  const mock = await startMockApi(driver, (view) => script({ ...view, caseDirectory }));
  try {
    const result = await run(mock.url, caseDirectory);
    expect(mock.log.violations).toEqual([]);
    return { ...result, ...mock.log, directory: caseDirectory };
  } finally {
    mock.close();
  }
}

/** Runs an investigation in this process, through the real SDK, against a mock API that follows `script`. */
export function runScripted(driver, script, evidence, options = {}) {
  return runWithMockApi(driver, script, async (url, caseDirectory) => {
    const model = await loadModel({ driver, model: 'scripted', url, key: FAKE_API_KEY });
    const investigation = await investigate(evidence, caseDirectory, { model, ...options });
    const trail = readLeafBodies(caseDirectory).filter(({ kind }) => kind === 'audit');
    return { ...investigation, trail, steps: (event) => trail.filter((step) => step.event === event) };
  });
}

/** Runs the built command asynchronously, so that the mock API in this process can respond. */
export function runCommand(driver, script, args) {
  return runWithMockApi(driver, script, (url, caseDirectory) => {
    const commandArguments = [
      CLI,
      'investigate',
      ...args,
      '--case',
      caseDirectory,
      '--driver',
      driver,
      '--base-url',
      url,
    ];
    return new Promise((resolve) => {
      execFile(process.execPath, commandArguments, (error, stdout, stderr) =>
        resolve({ status: error?.code ?? 0, stdout, stderr }),
      );
    });
  });
}
