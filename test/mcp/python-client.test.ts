import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, ROOT } from '../support/environment.ts';

/** The path of a Python interpreter that has the `mcp` package. */
const PYTHON = process.env.UNSTOMP_MCP_PYTHON;

test.skipIf(!PYTHON || !hasCorpus)('the Python MCP SDK calls all six tools on a real collection', () => {
  const server = [
    CLI,
    'mcp',
    '--evidence-root',
    getCorpusPath('kape-stomp'),
    '--case',
    join(createTempDirectory(), 'case'),
  ];
  const script = join(ROOT, 'test/checkers/python/mcp_client.py');
  const output = execFileSync(PYTHON, [script, 'collection', process.execPath, ...server], { stdio: 'pipe' });
  const { listed, results, progress, refused } = JSON.parse(output.toString());
  const [stored, original] = ['2016-12-13T14:33:25.0000000Z', '2020-12-13T14:38:16.5493588Z'];
  const finding = { record: 51, verdict: 'confirmed', leaf: 1, changes: [{ field: 'created', stored, original }] };
  expect(listed.toSorted()).toEqual(Object.keys(results).toSorted());
  expect(results).toMatchObject({
    scan_image: { total: 2, next_page_token: null },
    detect_record: finding,
    inspect_mft: { si: { created: stored } },
    verify_leaf: { verified: true, rederived: true, finding },
    verify_db: { verified: true },
  });
  expect(results.inspect_usnjrnl.records[0].time).toBe(original);
  expect(progress[0]).toMatch(/^Reading/);
  expect(refused).toBe(true);
});
