import { ensureVolume, getCorpusPath } from '../inputs.ts';
import { runWithMcpServer } from '../mcp-client.ts';
import { formatRatio, measurePeakMemory, printTiming, timeCall, timeUnstomp } from '../measure.ts';
import { ensureTiledVolume } from '../tiled.ts';

const CALL_COUNT = 11;

/** On both volumes, a file that was created with many others. */
const CENTRE_RECORD = 20_000;

printTiming(
  'timeline --around, xp-intrusion',
  timeUnstomp(['timeline', getCorpusPath('xp-intrusion'), '--around', '3022']),
);

for (const name of ['xp-intrusion', 'win7-benign'] as const) {
  const evidence = ensureTiledVolume(name);
  const scan = timeUnstomp(['scan', evidence], 3);
  printTiming(`scan, ${name} tiled`, scan);
  for (const args of [
    ['--around', `${CENTRE_RECORD}`],
    ['--path', '*spinlock*', '--to', '2015-01-01'],
  ]) {
    const timing = timeUnstomp(['timeline', evidence, ...args], 3);
    printTiming(`timeline ${args.join(' ')}`, timing, `${formatRatio(timing, scan)} the scan’s time`);
  }
  await timeQueries(evidence);
}

// A tiled $J has gaps between tiles, so its full timeline exits 1. Use the generated volume instead.
const largest = ensureVolume(1_000_000);
for (const format of ['table', 'jsonl', 'csv', 'mftecmd']) {
  printTiming(`a whole timeline as ${format}`, timeUnstomp(['timeline', largest, '--format', format], 1));
}
const stalledPeak = await measurePeakMemory(['timeline', largest, '--format', 'jsonl'], 8000);
console.log(
  `  peak memory: ${await measurePeakMemory(['scan', largest])} for scan, ${stalledPeak} for jsonl behind a stalled reader`,
);

/** Times searches on an MCP server that has already scanned `evidence`. */
async function timeQueries(evidence: string): Promise<void> {
  await runWithMcpServer(evidence, async (callTool) => {
    await callTool('scan_image', { image_path: '.' });
    for (const query of [
      { name: 'spinlock.exe' },
      { name: '*katz*' },
      { name: '*.dll' },
      { folder: '\\Windows\\Temp' },
      { around: CENTRE_RECORD },
      { from: '2012-04-03', to: '2012-04-03' },
    ]) {
      const timing = await timeCall(() => callTool('inspect_mft', { image_path: '.', ...query }), CALL_COUNT);
      printTiming(`inspect_mft ${Object.entries(query).flat().join(' ')}`, timing);
    }
  });
}
