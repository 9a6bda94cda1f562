import { Random } from '../random.ts';
import { DAY, MINUTE, roundDown, SECOND, type Times } from '../time.ts';
import type { Script } from '../windows/clock.ts';
import type { File } from '../windows/file.ts';
import type { FileSystem } from '../windows/file-system.ts';
import type { Handle } from '../windows/handle.ts';
import type { Plan } from './plan.ts';

/** A generated or real volume on which a plan runs. Every file that it returns exists at the current simulated time. */
export interface Environment {
  readonly volume: FileSystem;
  /** Picks a directory that users and programs write to. */
  pickDirectory(random: Random): File;
  /** Picks a directory whose times no other activity changes. */
  pickIdleDirectory(random: Random): File;
  /** Returns the directory under which installers create theirs. */
  getProgramFilesDirectory(): File;
  /** Reserves up to `count` files of one directory. Only files of `kind` `program` may have several hard links. */
  pickOldFiles(random: Random, kind: 'program' | 'plain', count: number): File[];
  /** Picks a file that is at least three days old and whose times will not change. */
  pickDonor(random: Random): File;
  /** Picks a donor that was created on this volume a few hours ago, if there is one. */
  pickRecentDonor(random: Random): File | undefined;
  /** Whether one of the volume's own installations is in progress. */
  isInstalling(): boolean;
}

/** One call that set `times`. `path` and `before` are the file's state just before the call. */
export interface SetTimesCall {
  readonly path: string;
  readonly before: Times;
  readonly times: Partial<Times>;
  readonly at: bigint;
}

const NAME_STEMS = ['svc', 'update', 'helper', 'report', 'Quarterly figures', 'net', 'config', 'index', 'agent', 'lib'];
const EXTENSIONS = ['exe', 'dll', 'dll', 'ps1', 'aspx', 'dat', 'txt', 'pdf'];

/**
 * Executes one plan and records its calls. Attacks and benign activities draw names and sizes from the same pools, so
 * that neither identifies an attack.
 */
export class Actor {
  readonly random: Random;
  /** The files whose verdicts are measured. */
  readonly targetFiles: File[] = [];
  /** The labels returned by `pickVariation`. */
  readonly variations: string[] = [];
  /** Every `setTimes` call, in order. */
  readonly calls: (SetTimesCall & { file: File })[] = [];
  readonly #names = new Set<string>();
  readonly environment: Environment;
  readonly plan: Plan;

  constructor(environment: Environment, plan: Plan) {
    this.environment = environment;
    this.plan = plan;
    this.random = new Random(~plan.seed).fork();
  }

  get now(): bigint {
    return this.environment.volume.clock.now;
  }

  pickVariation<Choice extends string>(...choices: Choice[]): Choice {
    const choice = this.random.pick(choices);
    this.variations.push(choice);
    return choice;
  }

  generateName(extension = this.random.pick(EXTENSIONS)): string {
    const name = `${this.random.pick(NAME_STEMS)}${this.random.nextInteger(0, 36 ** 4).toString(36)}.${extension}`;
    if (this.#names.has(name)) return this.generateName(extension);
    this.#names.add(name);
    return name;
  }

  drawFileSize(): number {
    return this.random.nextInteger(800, 60_000);
  }

  pickDirectory(): File {
    return this.environment.pickDirectory(this.random);
  }

  createDirectory(parent = this.pickDirectory()): File {
    return this.environment.volume.create(parent, this.generateName('d').slice(0, -2), true).close();
  }

  pickOldFile(kind: 'program' | 'plain'): File {
    return this.environment.pickOldFiles(this.random, kind, 1)[0];
  }

  pickDonor(): File {
    return this.environment.pickDonor(this.random);
  }

  /** Creates a file of `size` bytes and returns its open handle. */
  writeFile(parent: File, name = this.generateName(), size = this.drawFileSize()): Handle {
    return this.environment.volume.create(parent, name).append(size);
  }

  openFile(file: File): Handle {
    return this.environment.volume.open(file);
  }

  addTarget(handle: Handle): Handle {
    this.targetFiles.push(handle.file);
    return handle;
  }

  setTimes(handle: Handle, times: Partial<Times>): Handle {
    const before = { ...handle.file.times };
    this.calls.push({ file: handle.setTimes(times).file, path: handle.file.path, before, times, at: this.now });
    return handle;
  }

  /** Closes `handle`, waits for `delay` and reopens the file. If `delay` is 0, returns `handle` unclosed. */
  *reopenAfter(delay: bigint, handle: Handle): Script<Handle> {
    if (delay === 0n) return handle;
    handle.close();
    yield delay;
    return this.openFile(handle.file);
  }

  drawPastTime(): bigint {
    return this.now - this.random.nextDuration(3n * DAY, 3000n * DAY);
  }

  /** Draws the times of a file from another machine. With `evenSeconds`, they have the 2 s resolution of an archive. */
  drawForeignTimes(evenSeconds = this.plan.style === 'typed'): Times {
    const resolution = evenSeconds ? 2n * SECOND : 1n;
    const created = roundDown(this.drawPastTime(), resolution);
    const edited = roundDown(created + this.random.nextDuration(MINUTE, 2n * DAY), resolution);
    const modified = this.random.nextBoolean(0.5) ? created : edited;
    return { created, modified, changed: modified, accessed: modified };
  }
}

/** Omits the entry-changed time, which SetFileTime cannot set. */
export function getSettableTimes({ created, modified, accessed }: Times): Partial<Times> {
  return { created, modified, accessed };
}
