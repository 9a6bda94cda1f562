import { appendFileSync, copyFileSync, cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { collectArtifactTimestamps } from '../../src/artifacts/collect.ts';
import { openEvidence } from '../../src/evidence/open.ts';
import { readVolumes } from '../../src/ntfs/volume/read-volumes.ts';
import { ensureInput, ensureVolume, getCorpusPath } from '../inputs.ts';
import { formatRatio, measurePeakMemory, printTiming, timeCall, timeProcess, timeUnstomp } from '../measure.ts';

const HEADER_BYTES = 4096;
const CHUNK_BYTES = 65_536;
const MEBIBYTE = 2 ** 20;
const LOG_PATH = 'Windows/System32/winevt/Logs/Security.evtx';
const SAMPLES = {
  Security: 'witnesses/evtx/clock/win11/Security.evtx',
  System: 'witnesses/hosts/szechuan-dc01/evtx/System.evtx',
  // Half of its events are relevant, which is the worst case.
  Sysmon: 'witnesses/evtx/sysmon-851.evtx',
};
const MFT_PATH = getCorpusPath('win7-benign/$MFT');

/** Returns a directory with a system volume's $MFT and an event log of `mebibytes` MiB that repeats real chunks. */
function ensureEventLogInput(name: keyof typeof SAMPLES, mebibytes: number): string {
  return ensureInput(`witnesses-${name}-${mebibytes}`, (directory) => {
    const sample = readFileSync(getCorpusPath(SAMPLES[name]));
    const sampleChunks = [];
    for (
      let offset = HEADER_BYTES;
      sample.toString('latin1', offset, offset + 7) === 'ElfChnk';
      offset += CHUNK_BYTES
    ) {
      sampleChunks.push(sample.subarray(offset, offset + CHUNK_BYTES));
    }
    const chunkCount = (mebibytes * MEBIBYTE) / CHUNK_BYTES;
    const header = sample.subarray(0, HEADER_BYTES);
    header.writeUInt16LE(chunkCount, 42);
    header.writeUInt32LE(crc32(header.subarray(0, 120)), 124);
    mkdirSync(dirname(join(directory, LOG_PATH)), { recursive: true });
    copyFileSync(MFT_PATH, join(directory, '$MFT'));
    writeFileSync(join(directory, LOG_PATH), header);
    for (let chunk = 0; chunk < chunkCount; chunk++)
      appendFileSync(join(directory, LOG_PATH), sampleChunks[chunk % sampleChunks.length]);
  });
}

const mftOnlyTiming = timeUnstomp(['scan', MFT_PATH]);
printTiming('scan, an $MFT alone', mftOnlyTiming);
for (const name of ['Security', 'System', 'Sysmon'] as const) {
  const directory = ensureEventLogInput(name, 256);
  const evtxexportTiming = timeProcess('evtxexport', ['-f', 'xml', join(directory, LOG_PATH)], 1);
  printTiming(`evtxexport, 256 MiB of ${name} events`, evtxexportTiming);
  const scan = timeUnstomp(['scan', directory]);
  const logSpeedup = (evtxexportTiming.median / (scan.median - mftOnlyTiming.median)).toFixed(0);
  printTiming(
    'scan, that $MFT and that log',
    scan,
    `${formatRatio(evtxexportTiming, scan)}; the log alone ${logSpeedup}x`,
  );
  console.log(`    peak ${await measurePeakMemory(['scan', directory])}`);
}
const largeLogInput = ensureEventLogInput('Sysmon', 2048);
printTiming(
  'scan, that $MFT and 2 GiB of Sysmon events',
  timeUnstomp(['scan', largeLogInput], 1),
  `peak ${await measurePeakMemory(['scan', largeLogInput])}`,
);

const realMachineInput = ensureInput('witnesses-win10-busy', (directory) => {
  cpSync(getCorpusPath('witnesses/hosts/win10-busy'), directory, { recursive: true });
  copyFileSync(MFT_PATH, join(directory, '$MFT'));
});
printTiming("scan, a real machine's 200 artifact files and that $MFT", timeUnstomp(['scan', realMachineInput]));

const evidence = await openEvidence(ensureVolume(1_000_000), {});
for await (const read of readVolumes(evidence, {})) {
  if ('cause' in read) throw new Error(`cannot read the benchmark volume: ${read.cause}`);
  const searchTiming = await timeCall(() => collectArtifactTimestamps(read.volume, read.trees), 1);
  printTiming('searching a million files that include no artifacts', searchTiming);
}
await evidence.close();
