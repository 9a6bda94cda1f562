import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { buildCase, createMixtureRecipe, writeCollection } from '../../synthetic-case/index.ts';
import { ensureInput, getCorpusPath } from '../inputs.ts';
import { formatRatio, measurePeakMemory, printTiming, timeUnstomp } from '../measure.ts';
import { ensureTiledVolume, timeHash } from '../tiled.ts';

const RUN_COUNT = 3;
const MAX_HOST_COUNT = 400;
const REAL_HOST_COUNT = 40;

for (const name of ['win7-benign', 'xp-intrusion'] as const) {
  const hash = timeHash(ensureTiledVolume(name));
  printTiming(`openssl dgst -sha256, ${name} tiled`, hash);
  for (const format of ['csv', 'jsonl', 'mftecmd', 'bodyfile', 'timesketch']) {
    const timing = timeUnstomp(['scan', ensureTiledVolume(name), '--all', '--format', format], RUN_COUNT);
    printTiming(`scan --all as ${format}`, timing, `${formatRatio(timing, hash)} the hash`);
  }
}
const image = ensureTiledVolume('win7-benign');
const stalledPeak = await measurePeakMemory(['scan', image, '--all', '--format', 'jsonl'], 8000);
console.log(
  `  peak memory: ${await measurePeakMemory(['scan', image])} for scan, ${stalledPeak} for jsonl behind a stalled reader`,
);

const hostsDirectory = ensureInput(`hosts-${MAX_HOST_COUNT}`, (path) => {
  for (let seed = 0; seed < MAX_HOST_COUNT; seed++)
    writeCollection(buildCase(createMixtureRecipe(seed)), join(path, `${seed}`));
});
for (const count of [100, MAX_HOST_COUNT]) {
  const sweep = ['scan', ...Array.from({ length: count }, (_, seed) => join(hostsDirectory, `${seed}`))];
  printTiming(
    `a sweep of ${count} small collections`,
    timeUnstomp(sweep, RUN_COUNT),
    `peak ${await measurePeakMemory(sweep)}`,
  );
}
const realHostsDirectory = ensureInput(`real-hosts-${REAL_HOST_COUNT}`, (path) => {
  for (let host = 0; host < REAL_HOST_COUNT; host++) {
    cpSync(getCorpusPath(host % 2 === 0 ? 'win7-benign' : 'xp-intrusion'), join(path, `${host}`), { recursive: true });
  }
});
const peak = await measurePeakMemory(['scan', realHostsDirectory]);
printTiming(
  `a sweep of ${REAL_HOST_COUNT} copies of the two real volumes`,
  timeUnstomp(['scan', realHostsDirectory], RUN_COUNT),
  `peak ${peak}`,
);
