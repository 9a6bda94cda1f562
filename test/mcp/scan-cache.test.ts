import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Case } from '../../src/case/case.ts';
import { ScanCache } from '../../src/mcp/scan-cache.ts';
import { createDirectoryScope } from '../../src/mcp/scope.ts';
import { buildCase, createStompRecipe, writeImage } from '../../synthetic-case/index.ts';
import { createTempDirectory } from '../support/environment.ts';

test('the cache evicts the least recently used scan when it exceeds maxBytes', async () => {
  const root = createTempDirectory();
  const [a, b, c] = ['a', 'b', 'c'].map((name) => writeImage(buildCase(createStompRecipe([name])), join(root, name)));
  const signingCase = await Case.open(join(createTempDirectory(), 'case'));
  const probe = await new ScanCache(signingCase, createDirectoryScope(root)).get(a);
  const bytes = probe.scan.open.body.volumes[0].artifacts.reduce((sum, { size, from }) => sum + size - from, 0);
  const cache = new ScanCache(signingCase, createDirectoryScope(root), 2.5 * bytes);
  const getScan = async (path) => (await cache.get(path)).scan;
  const [first, second] = [await getScan(a), await getScan(b)];
  await getScan(a);
  await getScan(c);
  expect((await getScan(a)) === first).toBe(true);
  const rescan = await cache.get(b);
  expect([rescan.scan === second, rescan.scan.reused, rescan.changed]).toEqual([false, true, false]);
});
