import { FileAttribute } from '../disk/file-record.ts';
import { createUniformTimes, DAY, HOUR, MILLISECOND, MINUTE, roundDown, SECOND, type Times } from '../time.ts';
import type { Script } from '../windows/clock.ts';
import type { File } from '../windows/file.ts';
import { type Actor, getSettableTimes } from './actor.ts';
import type { BenignFamily } from './plan.ts';

interface SourceFile {
  readonly name: string;
  readonly size: number;
  readonly times: Times;
}

/** Picks the files that a tool copies. In the `cloned` style they are files of this volume. */
function pickSourceFiles(actor: Actor): SourceFile[] {
  const { style, files } = actor.plan;
  if (style === 'cloned') return actor.environment.pickOldFiles(actor.random, 'plain', files);
  return Array.from({ length: files }, () => ({
    name: actor.generateName(),
    size: actor.drawFileSize(),
    times: actor.drawForeignTimes(),
  }));
}

function pickDestination(actor: Actor, sources: readonly SourceFile[]): File {
  const directory = actor.pickDirectory();
  const hasNameConflict = sources.some(({ name }) => directory.getChild(name));
  return actor.pickVariation('existing directory', 'new directory') === 'new directory' || hasNameConflict
    ? actor.createDirectory(directory)
    : directory;
}

/**
 * Writes each file, then sets the times chosen by `selectTimes`. One file is delayed by `plan.delay`, as by a virus
 * scan. `selectEarlyTimes` chooses times to set before the first close.
 */
function* transferFiles(
  actor: Actor,
  selectTimes: (times: Times) => Partial<Times>,
  selectEarlyTimes?: typeof selectTimes,
): Script {
  const sources = pickSourceFiles(actor);
  const directory = pickDestination(actor, sources);
  const delayedSource = actor.random.pick(sources);
  const { delay } = actor.plan;
  for (const source of sources) {
    const handle = actor.addTarget(actor.writeFile(directory, source.name, source.size));
    if (selectEarlyTimes) actor.setTimes(handle.overwrite(), selectEarlyTimes(source.times));
    const wait = source === delayedSource || delay < SECOND ? delay : actor.random.nextDuration(MILLISECOND, SECOND);
    actor.setTimes(yield* actor.reopenAfter(wait, handle), selectTimes(source.times)).close();
    yield actor.random.nextDuration(MILLISECOND, 200n * MILLISECOND);
  }
}

const getModifiedTimeOnly = ({ modified }: Times) => ({ modified });

export const BENIGN_SCRIPTS: Record<BenignFamily, (actor: Actor) => Script> = {
  O1(actor) {
    // Archive members and downloads have no source on this volume, so only robocopy can clone.
    const tools = ['robocopy', 'modified alone', 'three fields'] as const;
    const tool = actor.plan.style === 'cloned' ? actor.pickVariation('robocopy') : actor.pickVariation(...tools);
    if (tool === 'robocopy') return transferFiles(actor, getSettableTimes, getModifiedTimeOnly);
    return transferFiles(actor, tool === 'three fields' ? getSettableTimes : getModifiedTimeOnly);
  },

  *O2(actor) {
    const name = `BIT${actor.random.nextInteger(0x1000, 0xffff).toString(16).toUpperCase()}.tmp`;
    const file = actor.addTarget(actor.environment.volume.create(actor.pickDirectory(), name)).close();
    actor
      .openFile(file)
      .setFlags(file.flags | FileAttribute.Hidden)
      .close();
    yield actor.random.nextDuration(10n * MILLISECOND, 5n * SECOND);
    const handle = yield* actor.reopenAfter(
      actor.plan.delay,
      actor.openFile(file).append(actor.drawFileSize()).overwrite(),
    );
    actor.setTimes(handle, getSettableTimes(createUniformTimes(roundDown(actor.drawPastTime(), SECOND)))).close();
    actor
      .openFile(file)
      .setFlags(file.flags & ~FileAttribute.Hidden)
      .close();
    actor.openFile(file).rename(actor.generateName()).close();
  },

  *O3(actor) {
    const { style, files, delay } = actor.plan;
    if (style !== 'cloned' && actor.pickVariation('old files', 'new files') === 'old files') {
      const isForward = actor.pickVariation('forward', 'forward', 'back') === 'forward';
      for (const file of actor.environment.pickOldFiles(actor.random, 'plain', files)) {
        const { modified } = file.times;
        const forward = modified + ((actor.now - modified) * BigInt(actor.random.nextInteger(1, 999))) / 1000n;
        const time = isForward ? forward : modified - actor.random.nextDuration(HOUR, 300n * DAY);
        actor
          .setTimes(actor.addTarget(actor.openFile(file)), {
            modified: roundDown(time, style === 'typed' ? SECOND : 1n),
          })
          .close();
        yield actor.random.nextDuration(MILLISECOND, 100n * MILLISECOND);
      }
      return;
    }
    // The files are transferred without their times, and the sync then sets them.
    const sources = pickSourceFiles(actor);
    const directory = pickDestination(actor, sources);
    for (const { name, size } of sources) actor.addTarget(actor.writeFile(directory, name, size)).close();
    yield delay;
    const selectTimes = style === 'cloned' ? getSettableTimes : getModifiedTimeOnly;
    for (const [index, file] of actor.targetFiles.entries())
      actor.setTimes(actor.openFile(file), selectTimes(sources[index].times)).close();
  },

  *O4(actor) {
    const directories = Array.from({ length: actor.plan.files }, () =>
      actor.environment.pickIdleDirectory(actor.random),
    );
    for (const directory of directories) {
      for (let remaining = actor.random.nextInteger(1, 4); remaining > 0; remaining--) {
        actor.writeFile(directory).setTimes(getModifiedTimeOnly(actor.drawForeignTimes())).close();
      }
      yield actor.random.nextDuration(MILLISECOND, 2n * SECOND);
    }
    yield actor.plan.delay;
    for (const directory of directories)
      actor.setTimes(actor.addTarget(actor.openFile(directory)), getSettableTimes(actor.drawForeignTimes())).close();
  },

  *O5(actor) {
    const file = actor.pickOldFile('plain');
    const age = actor.now - file.times.modified;
    const releaseTime = actor.now - (age * BigInt(actor.random.nextInteger(1, 900))) / 1000n;
    const times = createUniformTimes(roundDown(releaseTime, actor.plan.style === 'typed' ? SECOND : 1n));
    const selectTimes =
      actor.pickVariation('modified alone', 'three fields') === 'three fields' ? getSettableTimes : getModifiedTimeOnly;
    const handle = actor.addTarget(actor.openFile(file)).truncate().append(actor.drawFileSize());
    actor.setTimes(yield* actor.reopenAfter(actor.plan.delay, handle), selectTimes(times)).close();
  },

  O6: (actor) => transferFiles(actor, (times) => ({ ...times }), getModifiedTimeOnly),

  *O7(actor) {
    const { clock } = actor.environment.volume;
    const clockOffset = actor.random.nextDuration(2n * DAY, 20n * DAY);
    clock.adjustTime(clockOffset);
    const directory = actor.createDirectory(actor.environment.getProgramFilesDirectory());
    const installed = Array.from({ length: 80 }, () => actor.addTarget(actor.writeFile(directory)).close());
    const temporaryFiles = installed.filter(() => actor.random.nextBoolean(0.2));
    yield actor.random.nextDuration(SECOND, MINUTE);
    clock.adjustTime(-clockOffset);
    yield actor.plan.delay;
    for (const file of temporaryFiles) actor.openFile(file).delete();
    for (const file of installed.filter(({ deleted }) => !deleted).slice(0, 20)) {
      const handle = actor.openFile(file);
      if (actor.random.nextBoolean(0.5)) handle.append(50);
      if (actor.random.nextBoolean(0.5)) handle.setFlags(file.flags ^ FileAttribute.ReadOnly);
      handle.close();
      actor.addTarget(actor.writeFile(actor.pickDirectory())).close();
      yield actor.random.nextDuration(SECOND, 10n * MINUTE);
    }
  },

  everyday(actor) {
    if (actor.plan.style !== 'cloned' && actor.pickVariation('copy', 'download') === 'download')
      return transferFiles(actor, getModifiedTimeOnly);
    return copyFiles(actor);
  },
};

/** CopyFile sets the modified time before closing the file. Later versions also preserve the entry-changed time. */
function* copyFiles(actor: Actor): Script {
  const sources = pickSourceFiles(actor);
  const directory = pickDestination(actor, sources);
  const preservesChanged = actor.random.nextBoolean(0.5);
  for (const { name, size, times } of sources) {
    const { modified, changed } = times;
    actor
      .setTimes(
        actor.addTarget(actor.writeFile(directory, name, size)).overwrite(),
        preservesChanged ? { modified, changed } : { modified },
      )
      .close();
    yield actor.random.nextDuration(MILLISECOND, 200n * MILLISECOND);
  }
}
