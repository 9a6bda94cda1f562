import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { collectArtifactTimestamps } from '../../src/artifacts/collect.ts';
import { buildCoverage } from '../../src/case/scan/examine.ts';
import { serializeTimes } from '../../src/case/schema/json.ts';
import { UnstompError } from '../../src/core/errors.ts';
import { judgeVolume } from '../../src/engine/judged-volume.ts';
import { createMemorySource, readHead } from '../../src/evidence/byte-source.ts';
import { EvidenceFiles } from '../../src/evidence/files.ts';
import { VolumeFinder } from '../../src/evidence/volume-finder.ts';
import { canonicalizeJson } from '../../src/ledger/canonical-json.ts';
import { readVolumes } from '../../src/ntfs/volume/read-volumes.ts';
import { readOptionalSource } from '../../src/ntfs/volume/volume.ts';
import { Random } from '../../synthetic-case/random.ts';
import { listJudgedFindings } from '../support/volumes.ts';
import { mutateBytes } from './mutate.ts';

// Usage: node test/fuzz/main.ts COUNT [FIRST_SEED] [TARGET...]. Runs COUNT inputs and prints one JSON line per target.
// With UNSTOMP_FUZZ_KEEP=DIRECTORY, each failing input is saved there, as a directory that can be scanned.

const MAX_CPU_SECONDS = 10;
const MAX_RSS_BYTES = 2 ** 30;

const tempDirectory = mkdtempSync(join(tmpdir(), 'unstomp-fuzz-'));
process.on('exit', () => rmSync(tempDirectory, { recursive: true, force: true }));
process.env.UNSTOMP_TEST_SCRATCH = tempDirectory;
process.env.UNSTOMP_ZIP_PASSWORD = 'letmein';
const { TARGETS } = await import('./targets.ts');

/** Scans `sources` from memory, up to and including the JSON that would be signed. */
async function scanSources(sources) {
  const files = new EvidenceFiles();
  const members = Object.entries<never>(sources).map(([name, source]) => ({ path: [name], open: async () => source }));
  const volumes = [];
  try {
    const volumeSources = (await new VolumeFinder(files).searchCollection(members)).filter((item) => 'kind' in item);
    const evidence = { volumeSources, readErrors: [], listChangedFiles: async () => [] };
    for await (const opened of readVolumes(evidence as never, {})) {
      if ('cause' in opened) continue;
      const { volume } = opened;
      // Exercises the file reads of the artifact parsers, and then the parsers themselves.
      const treeFiles = opened.trees.flatMap(({ tree }) => [
        ...tree.findBySuffix(['.lnk']),
        ...tree.listDirectory('\\packed'),
      ]);
      for (const file of treeFiles)
        await readOptionalSource([], file.path, () => file.read((source) => readHead(source, 1 << 20)));
      const timestamps = await collectArtifactTimestamps(volume, opened.trees, {});
      const judged = judgeVolume(volume, true, timestamps);
      const findings = listJudgedFindings(judged);
      canonicalizeJson(serializeTimes([buildCoverage(judged), findings]));
      volumes.push({ volume, findings });
    }
  } catch (error) {
    if (!(error instanceof UnstompError)) throw error;
  } finally {
    await files.close();
  }
  return volumes;
}

function findFault(volumes, stomped, expectedHashes) {
  for (const { volume, findings } of volumes) {
    const falsePositive = findings.find(
      ({ history, judgement }) => judgement.verdict === 'confirmed' && !stomped.includes(history.file.record),
    );
    if (falsePositive) return `innocent record ${falsePositive.history.file.record} is confirmed`;
    const isReported = (name) => volume.diagnostics.some(({ source }) => source === name);
    const changed = volume.artifacts.find(
      ({ name, sha256 }) => expectedHashes && !expectedHashes.includes(sha256) && !isReported(name),
    );
    if (changed) return `${changed.name} changed unnoticed`;
  }
  return undefined;
}

function saveFailingInput(label, files) {
  if (!process.env.UNSTOMP_FUZZ_KEEP) return;
  const directory = join(process.env.UNSTOMP_FUZZ_KEEP, label);
  mkdirSync(directory, { recursive: true });
  for (const [name, bytes] of Object.entries<Buffer>(files)) writeFileSync(join(directory, name), bytes);
}

let currentInput = '';
// A promise that never settles ends the process silently, so the input is reported on exit.
process.on('exit', () => currentInput && console.error(`${currentInput} never settled`));

async function fuzzTarget(target, firstSeed, count) {
  const [, createSeed] = TARGETS[target];
  const { files, stomped, updateChecksums, isFullyChecksummed } = createSeed();
  const [[name, original]] = Object.entries(files);
  const sources = Object.fromEntries(Object.entries(files).map(([name, bytes]) => [name, createMemorySource(bytes)]));
  const readRanges = new Map<string, [number, number]>();
  const read = (buffer, position) => {
    readRanges.set(`${position} ${buffer.length}`, [position, buffer.length]);
    return sources[name].read(buffer, position);
  };
  const [{ volume }] = await scanSources({ ...sources, [name]: { size: original.length, read } });
  const hashes = volume.artifacts.map(({ sha256 }) => sha256);
  const reads = [...readRanges.values()].sort((a, b) => a[0] - b[0] || a[1] - b[1]);

  const bytes = Buffer.from(original);
  const result = { target, inputs: count, scanned: 0, slowest: 0, faults: [] };
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    // Reads from memory never return to the event loop, which is where Node frees a failed inflater.
    await setImmediate();
    currentInput = `${target}, seed ${seed}`;
    original.copy(bytes);
    const input = bytes.subarray(0, mutateBytes(bytes, reads, new Random(seed)));
    const hasValidChecksums = updateChecksums && seed % 2 === 0;
    if (hasValidChecksums) updateChecksums(bytes, original, reads);
    const start = process.cpuUsage();
    let fault = await scanSources({ ...sources, [name]: createMemorySource(input) }).then(
      (volumes) => {
        result.scanned += Math.min(1, volumes.length);
        return findFault(volumes, stomped, isFullyChecksummed && !hasValidChecksums && hashes);
      },
      (error) => error.stack,
    );
    const { user, system } = process.cpuUsage(start);
    const seconds = (user + system) / 1e6;
    result.slowest = Math.max(result.slowest, seconds);
    if (seconds > MAX_CPU_SECONDS) fault ??= `took ${seconds} s of CPU time, and the limit is ${MAX_CPU_SECONDS} s`;
    if (fault) result.faults.push(`seed ${seed}: ${fault}`);
    if (fault) saveFailingInput(`${target}-${seed}`, { ...files, [name]: input });
    if (process.resourceUsage().maxRSS * 1024 > MAX_RSS_BYTES)
      throw new Error(`${target}, seed ${seed}: peak memory exceeds ${MAX_RSS_BYTES} bytes`);
  }
  currentInput = '';
  return result;
}

const [count, firstSeed = '1', ...targetNames] = process.argv.slice(2);
for (const target of targetNames.length > 0 ? targetNames : Object.keys(TARGETS).filter((name) => TARGETS[name][0])) {
  const result = await fuzzTarget(target, Number(firstSeed), Number(count));
  console.log(JSON.stringify(result));
  if (result.faults.length > 0) process.exitCode = 1;
}
