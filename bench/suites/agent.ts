import { join } from 'node:path';
import { buildCase, createStompRecipe, writeCollection } from '../../synthetic-case/index.ts';
import { ensureInput, ensureVolume, getCorpusPath } from '../inputs.ts';
import { runWithMcpServer } from '../mcp-client.ts';
import { printTiming, type Timing, timeCall, timeUnstomp } from '../measure.ts';

const CALL_COUNT = 41;
const SEARCH_COUNT = 11;

function ensureStompCollection(count: number): string {
  const names = Array.from({ length: count }, (_, index) => `file-${index}.txt`);
  return ensureInput(`stomps-${count}`, (path) => writeCollection(buildCase(createStompRecipe(names)), path));
}

const image_path = ensureVolume(1_000_000);
await runWithMcpServer(join(image_path, '..'), async (callTool) => {
  printTiming(
    'scan_image, a million records, first call',
    await timeCall(() => callTool('scan_image', { image_path }), 1),
  );
  let queryIndex = 0;
  for (const tool of ['detect_record', 'inspect_mft', 'inspect_usnjrnl']) {
    // Use a different record each time, so that every detect_record call signs a new leaf.
    const timing = await timeCall(
      () => callTool(tool, { image_path, mft_record: 1000 + 7919 * queryIndex++ }),
      CALL_COUNT,
    );
    printTiming(`${tool} after it`, timing, tool === 'inspect_usnjrnl' ? 'the first call indexes $J' : '');
  }
  const { centre } = await callTool('inspect_mft', { image_path, around: 500_000 });
  const searches = {
    'a whole name': () => ({ name: `file-${queryIndex++}.txt` }),
    'part of a name': () => ({ name: `${7919 * queryIndex++}` }),
    'a pattern that matches most files': () => ({ name: '*e*' }),
    'a window': () => ({ from: centre, to: new Date(Date.parse(String(centre)) + 600_000).toISOString() }),
    'around a record': () => ({ around: 1000 + 7919 * (queryIndex++ % 100), within: '5m' }),
    'events around a record': () => ({
      around: 1000 + 7919 * (queryIndex++ % 100),
      within: '5m',
      sources: ['mft', 'usn'],
    }),
  };
  for (const [label, search] of Object.entries(searches)) {
    const timing = await timeCall(() => callTool('inspect_mft', { image_path, ...search() }), SEARCH_COUNT);
    printTiming(`inspect_mft, ${label}`, timing);
  }
});

printTiming('investigate kape-stomp', timeUnstomp(['investigate', getCorpusPath('kape-stomp/collection')]));
printTiming('investigate xp-intrusion', timeUnstomp(['investigate', getCorpusPath('xp-intrusion')], 3));
printTiming('investigate, a million records', timeUnstomp(['investigate', image_path], 3));

let previousTiming: Timing | undefined;
for (const count of [1000, 10_000]) {
  const evidence = ensureStompCollection(count);
  await runWithMcpServer(evidence, async (callTool) => {
    async function fetchAllPages(): Promise<void> {
      let page = await callTool('scan_image', { image_path: '.' });
      while (page.next_page_token)
        page = await callTool('scan_image', { image_path: '.', page_token: page.next_page_token });
    }
    printTiming(`scan_image, every page of ${count} findings`, await timeCall(fetchAllPages, 1));
  });
  const timing = timeUnstomp(['investigate', evidence, '--format', 'jsonl'], 1);
  printTiming(
    `investigate, ${count} findings`,
    timing,
    previousTiming && `${(timing.median / previousTiming.median).toFixed(1)}x the time`,
  );
  previousTiming = timing;
}
