import { execFileSync, spawnSync } from 'node:child_process';
import { closeSync, mkdirSync, openSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ensureInput, ensureVolume, getCorpusPath } from '../inputs.ts';
import {
  formatRatio,
  measurePeakMemory,
  printLowerBound,
  printTiming,
  type Timing,
  timeProcess,
  timeUnstomp,
} from '../measure.ts';
import { ensureTiledVolume, timeHash } from '../tiled.ts';

const RECORD_BYTES = 1024;

/** Extracts the $MFT and $J of `image`, and returns their directory. */
function extractMetadataFiles(name: string, image: string): string {
  return ensureInput(`${name}-artifacts`, (directory) => {
    mkdirSync(directory);
    const journal = execFileSync('ifind', ['-n', '/$Extend/$UsnJrnl:$J', image], { encoding: 'utf8' }).trim();
    const streams = execFileSync('istat', [image, journal], { encoding: 'utf8', maxBuffer: 1 << 28 });
    const stream = /\$DATA \((128-\d+)\)\s+Name: \$J/.exec(streams)?.[1];
    for (const [fileName, address] of Object.entries({ $MFT: '0', $J: `${journal}-${stream}` })) {
      const file = openSync(join(directory, fileName), 'w');
      execFileSync('icat', [image, address], { stdio: ['ignore', file, 'inherit'] });
      closeSync(file);
    }
  });
}

/** Times a scan of `evidence` against SHA-256 of the files in `metadataDirectory`. */
async function compareScanWithHash(name: string, evidence: string, metadataDirectory = evidence): Promise<Timing> {
  const hash = timeHash(metadataDirectory);
  const scan = timeUnstomp(['scan', evidence]);
  printTiming(`openssl dgst -sha256, ${name}`, hash);
  printTiming(`scan, ${name}`, scan, `${formatRatio(scan, hash)} the hash`);
  const mft = join(metadataDirectory, '$MFT');
  const recordMillions = (statSync(mft).size / RECORD_BYTES / 1e6).toFixed(2);
  console.log(`    peak ${await measurePeakMemory(['scan', evidence])} for ${recordMillions} million records`);
  if (spawnSync('mft_dump', ['--version']).status === 0) {
    const mftDumpTiming = timeProcess('mft_dump', ['-o', 'csv', mft]);
    printTiming(`mft_dump -o csv, ${name}`, mftDumpTiming, `scan is ${formatRatio(mftDumpTiming, scan)} as fast`);
  }
  return scan;
}

for (const name of ['win7-benign', 'xp-intrusion'] as const) {
  await compareScanWithHash(`${name} tiled`, ensureTiledVolume(name));
  await printLowerBound(ensureTiledVolume(name));
}

const [image, longJournal] = [ensureVolume(1_000_000), ensureVolume(1_000_000, 3_000_000)];
const fullTiming = await compareScanWithHash('a million new files', image, extractMetadataFiles('million', image));
await compareScanWithHash(
  'the same with 3 million in $J',
  longJournal,
  extractMetadataFiles('long-journal', longJournal),
);
const tenthTiming = timeUnstomp(['scan', ensureVolume(100_000)]);
printTiming(
  'scan, a tenth of those files',
  tenthTiming,
  `ten times that takes ${formatRatio(fullTiming, tenthTiming)} as long`,
);

printTiming('bare node', timeProcess(process.execPath, ['-e', ''], 11));
printTiming('--help', timeUnstomp(['--help'], 11));
for (const name of ['kape-stomp/collection', 'win7-benign', 'xp-intrusion']) {
  printTiming(`scan ${name}`, timeUnstomp(['scan', getCorpusPath(name)], 11));
  // The path of an executable built by `npm run package`.
  const executable = process.env.UNSTOMP_EXECUTABLE;
  if (executable) printTiming('  from the executable', timeProcess(executable, ['scan', getCorpusPath(name)], 11));
}
printTiming('episodes, win7-benign tiled', timeUnstomp(['episodes', ensureTiledVolume('win7-benign')]));
printTiming('explain, win7-benign tiled', timeUnstomp(['explain', ensureTiledVolume('win7-benign'), '100']));
