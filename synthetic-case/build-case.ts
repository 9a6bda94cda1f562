import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buildGroundTruth, type GroundTruth } from './ground-truth.ts';
import { Layout } from './layout.ts';
import { Random } from './random.ts';
import { BENIGN_SCENARIOS, generateNoise, populateVolume } from './scenarios/benign.ts';
import { type CaseContext, type Scenario, ScenarioContext, type ScenarioOptions } from './scenarios/context.ts';
import { STOMP_SCENARIOS } from './scenarios/stomps.ts';
import { DAY, fromIso, HOUR, SECOND } from './time.ts';
import { interleaveScripts } from './windows/clock.ts';
import { Volume, type VolumeOptions } from './windows/file-system.ts';

const SCENARIOS = { ...STOMP_SCENARIOS, ...BENIGN_SCENARIOS, noise: generateNoise };
type ScenarioName = keyof typeof SCENARIOS;

interface ScenarioSpec extends ScenarioOptions {
  readonly scenario: ScenarioName | Scenario;
}

export interface Recipe {
  readonly parts: readonly (ScenarioName | ScenarioSpec)[];
  readonly seed?: number;
  readonly volume?: Partial<VolumeOptions>;
  /** The newest fraction of $J to keep, from 0 to 1. Default: 1. */
  readonly journalKept?: number;
  /** Maps every file and directory name. Distinct names must stay distinct. */
  readonly transformName?: (name: string) => string;
}

export interface SyntheticCase {
  readonly volume: Volume;
  readonly layout: Layout;
  /** One entry per named record, in record order. */
  readonly truth: readonly GroundTruth[];
}

const WINDOWS_10: VolumeOptions = {
  clusterSize: 4096,
  recordSize: 1024,
  clock: 'fine',
  shortNames: false,
  firstUsn: 0,
  log: { version: '2.0', size: 2 << 20, staged: false },
};

const EPOCH = fromIso('2023-01-09T08:00:00Z');

/** Formats and populates a volume, then runs `parts` interleaved, each starting within 8 simulated hours. */
export function buildCase({
  parts,
  seed = 1,
  journalKept = 1,
  transformName = (name) => name,
  ...recipe
}: Recipe): SyntheticCase {
  const random = new Random(seed);
  const formatTime = EPOCH + random.nextDuration(DAY, 300n * DAY);
  const volume = new Volume({ ...WINDOWS_10, ...recipe.volume }, formatTime, random.fork());
  const shared: CaseContext = {
    volume,
    annotations: new Map(),
    installed: [],
    documents: [],
    donors: [],
    transformName,
    nameCount: 0,
  };
  for (const duration of populateVolume(new ScenarioContext(shared, random.fork(), 'background')))
    volume.wait(duration);
  const scripts = parts.map((part) => {
    const { scenario, ...options } = typeof part === 'string' ? { scenario: part } : part;
    const [label, script] = typeof scenario === 'string' ? [scenario, SCENARIOS[scenario]] : ['custom', scenario];
    return script(new ScenarioContext(shared, random.fork(), label, options));
  });
  const drawStartTime = () =>
    volume.clock.elapsed + SECOND + BigInt(Math.floor(random.nextFraction() * Number(8n * HOUR)));
  interleaveScripts(
    volume,
    scripts.map((script) => ({ script, wakeTime: drawStartTime() })),
  );
  volume.journal?.rollOver(journalKept);
  let truth: GroundTruth[] | undefined;
  return {
    volume,
    layout: new Layout(volume),
    // Computed lazily: on a very large or deep volume, the paths need more memory than the image.
    get truth() {
      truth ??= buildGroundTruth(volume, shared.annotations);
      return truth;
    },
  };
}

const GEOMETRIES = [
  { clusterSize: 4096, recordSize: 1024 },
  { clusterSize: 4096, recordSize: 1024 },
  { clusterSize: 4096, recordSize: 4096 },
  { clusterSize: 512, recordSize: 1024 },
  { clusterSize: 2048, recordSize: 1024 },
  { clusterSize: 65_536, recordSize: 1024 },
];

/** Returns a mixture of stomps, benign scenarios and noise. `seed` also picks every volume option. */
export function createMixtureRecipe(seed: number): Recipe {
  const random = new Random(~seed);
  const pickScenarios = (catalogue: object, count: number) =>
    Array.from({ length: count }, () => random.pick(Object.keys(catalogue)) as ScenarioName);
  const scenarios = [
    ...pickScenarios(STOMP_SCENARIOS, random.nextInteger(2, 6)),
    ...pickScenarios(BENIGN_SCENARIOS, random.nextInteger(5, 12)),
  ];
  return {
    seed,
    parts: [...scenarios.map((scenario) => ({ scenario, varied: true })), 'noise', 'noise'],
    journalKept: random.pick([1, 1, 0.7, 0.5, 0.25]),
    volume: {
      ...random.pick(GEOMETRIES),
      clock: random.pick(['grid', 'coarse', 'fine']),
      shortNames: random.nextBoolean(0.5),
      firstUsn: random.pick([0, 1 << 20, 5 * 2 ** 32]),
      log: {
        version: random.pick(['1.1', '2.0']),
        size: random.pick([256, 384, 512, 2048]) * 1024,
        staged: random.nextBoolean(0.5),
      },
    },
  };
}

/** Returns a recipe that stomps each of `names` in `directory` with a whole-second value, recorded by both journals. */
export function createStompRecipe(names: readonly string[], directory = 'Users\\user\\Documents'): Recipe {
  const logFileBytes = (2 + Math.ceil(names.length / 128)) << 20;
  return {
    parts: names.map((name) => ({ scenario: 'set-file-time', name, directory })),
    volume: { log: { version: '2.0', size: logFileBytes, staged: false } },
  };
}

/** The volume that `unstomp demo` scans: a few stomped files among a day's benign activity. */
export const DEMO_RECIPE: Recipe = {
  seed: 7,
  parts: [
    { scenario: 'cobalt-strike', name: 'svchost32.exe', directory: 'Windows\\System32' },
    { scenario: 'powershell', name: 'contract.pdf', directory: 'Users\\user\\Documents' },
    { scenario: 'stomp-then-move', name: 'updater.exe', directory: 'Windows\\Temp' },
    { scenario: 'raw-edit', name: 'beacon.dll', directory: 'ProgramData' },
    { scenario: 'word-save', name: 'minutes.docx', directory: 'Users\\user\\Documents' },
    'copy',
    'installer',
    'expand-archive',
    'tunnel-on-rename',
    'wim-apply',
    'cloud-placeholder',
    'noise',
  ],
};

/** Writes a raw NTFS volume to `path`, and returns `path`. */
export function writeImage({ layout }: { layout: Layout }, path: string): string {
  writeFileSync(path, layout.buildImage());
  return path;
}

/** Writes the metadata files to `outputDirectory` in KAPE's layout, and returns their paths. */
export function writeCollection({ layout }: { layout: Layout }, outputDirectory: string) {
  const writeMetadataFile = (name: string, bytes: Buffer | undefined) => {
    const path = join(outputDirectory, 'C', name);
    mkdirSync(dirname(path), { recursive: true });
    if (bytes) writeFileSync(path, bytes);
    return path;
  };
  return {
    directory: outputDirectory,
    mft: writeMetadataFile('$MFT', layout.mft),
    usn: writeMetadataFile('$Extend/$J', layout.journal),
    logfile: writeMetadataFile('$LogFile', layout.logFile),
    boot: writeMetadataFile('$Boot', layout.boot),
  };
}
