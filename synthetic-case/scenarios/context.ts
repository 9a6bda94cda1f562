import { MIN_LATE_DELAY } from '../activities/plan.ts';
import type { FileAnnotation } from '../ground-truth.ts';
import type { Random } from '../random.ts';
import { DAY, type Field, roundDown, SECOND, type Times } from '../time.ts';
import type { Script } from '../windows/clock.ts';
import type { File } from '../windows/file.ts';
import type { Volume } from '../windows/file-system.ts';
import { Handle } from '../windows/handle.ts';

export type { Script };
export type Scenario = (scene: ScenarioContext) => Script;

/** State shared by all scenarios of a case. */
export interface CaseContext {
  readonly volume: Volume;
  readonly annotations: Map<File, FileAnnotation>;
  /** `installed` and `documents` are pools of old files. `takeFile` removes a file, so only one scenario uses it. */
  readonly installed: File[];
  readonly documents: File[];
  /** Old files that no scenario changes. */
  readonly donors: File[];
  readonly transformName: (name: string) => string;
  nameCount: number;
}

export interface ScenarioOptions {
  /** The name of the scenario's first file. */
  readonly name?: string;
  /** The default directory: a backslash-separated path from the root, created if missing. */
  readonly directory?: string;
  /** If true, the seed varies the file's origin and what happens to it afterwards. */
  readonly varied?: boolean;
}

const NAME_STEMS = ['report', 'budget', 'notes', 'setup', 'update', 'photo', 'Quarterly figures', 'cache', 'résumé'];
export const COMMON_DIRECTORIES = [
  'Users\\user\\Documents',
  'Users\\user\\Downloads',
  'ProgramData',
  'Windows\\Temp',
  'Windows\\System32',
];

/** One scenario's access to the volume: file operations, and annotations for the ground truth. */
export class ScenarioContext {
  readonly volume: Volume;
  readonly #labels: string[];
  readonly #defaultDirectory: string;
  #firstName?: string;
  readonly shared: CaseContext;
  readonly random: Random;
  readonly options: ScenarioOptions;

  constructor(shared: CaseContext, random: Random, label: string, options: ScenarioOptions = {}) {
    this.shared = shared;
    this.random = random;
    this.options = options;
    this.volume = shared.volume;
    this.#labels = [label];
    this.#firstName = options.name;
    this.#defaultDirectory = options.directory ?? random.pick(COMMON_DIRECTORIES);
  }

  get now(): bigint {
    return this.volume.clock.now;
  }

  ensureDirectory(path = this.#defaultDirectory): File {
    const names = path.split('\\').filter(Boolean).map(this.shared.transformName);
    const ensureChild = (parent: File, name: string) =>
      parent.getChild(name) ?? this.volume.create(parent, name, true).close();
    return names.reduce(ensureChild, this.volume.root);
  }

  /** Returns a unique name. The first call returns `options.name`, if given. */
  generateName(extension = 'txt'): string {
    const name = this.#firstName ?? `${this.random.pick(NAME_STEMS)}-${++this.shared.nameCount}.${extension}`;
    this.#firstName = undefined;
    return this.shared.transformName(name);
  }

  createFile(name = this.generateName(), parent = this.ensureDirectory(), isDirectory = false): Handle {
    const handle = this.volume.create(parent, name, isDirectory);
    this.annotateFile(handle.file);
    return handle;
  }

  createSubdirectory(parent = this.ensureDirectory()): File {
    return this.createFile(this.generateName('d'), parent, true).close();
  }

  /** Creates a file with data and returns its open handle. */
  writeFile(name?: string, parent?: File): Handle {
    return this.createFile(name, parent).append(this.random.pick([40, 180, 900, 5000]));
  }

  openFile(file: File): Handle {
    this.annotateFile(file);
    return this.volume.open(file);
  }

  /** Removes and returns a random file from `pool`. Writes a new file if `pool` is empty. */
  takeFile(pool: File[]): File {
    return pool.splice(this.random.nextInteger(0, pool.length - 1), 1)[0] ?? this.writeFile().close();
  }

  /** Draws a time 3 to 3,000 days ago, at 100 ns resolution. */
  drawPastTime(): bigint {
    return this.now - this.random.nextDuration(3n * DAY, 3000n * DAY);
  }

  /** Draws a past time with a zero sub-second part, as a person would type it. */
  drawWholeSecondTime(): bigint {
    return roundDown(this.drawPastTime(), SECOND);
  }

  /** Picks one of `choices` and appends it to the scenario's labels. */
  pickVariation<Choice extends string>(choices: readonly Choice[]): Choice {
    const choice = this.random.pick(choices);
    this.#labels.push(choice);
    return choice;
  }

  annotateFile(file: File, annotation: Partial<FileAnnotation> = {}): void {
    this.shared.annotations.set(file, { ...this.shared.annotations.get(file), labels: this.#labels, ...annotation });
  }

  /** Sets `times` and records the forgery. If `target` is a file, opens and closes a handle for it. */
  forgeTimes(target: File | Handle, times: Partial<Times>): void {
    const handle = target instanceof Handle ? target : this.openFile(target);
    const { journal, log } = this.volume;
    const usn = journal?.nextUsn;
    const lsn = log?.file.nextLsn;
    this.recordForgery(handle.file, times, () => handle.setTimes(times), { usn, lsn });
    if (handle !== target) handle.close();
  }

  /** Calls `applyForgery`, and records each field of `times` that it changed as forged. */
  recordForgery(
    file: File,
    times: Partial<Times>,
    applyForgery: () => void,
    journalPosition: { usn?: number; lsn?: number } = {},
  ): void {
    const before = { ...file.times };
    const systemTimes = { ...file.systemTimes };
    applyForgery();
    const forgeries = { ...this.shared.annotations.get(file)?.forgeries };
    for (const [field, value] of Object.entries(times) as [Field, bigint][]) {
      // Writing the stored value again is not a new forgery.
      if (value === before[field]) continue;
      forgeries[field] = {
        value,
        original: forgeries[field]?.original ?? before[field],
        systemTime: systemTimes[field],
        at: this.now,
        ...journalPosition,
      };
    }
    this.annotateFile(file, { forgeries });
    if (this.now - systemTimes.modified < MIN_LATE_DELAY) {
      this.annotateFile(file, {
        anomalyReason: 'benign tools also set a file’s times within two minutes of writing it',
      });
    }
  }
}
