import { FileAttribute } from '../disk/file-record.ts';
import { createUniformTimes, DAY, HOUR, MILLISECOND, MINUTE, roundDown, SECOND, type Times } from '../time.ts';
import type { Script } from '../windows/clock.ts';
import type { File } from '../windows/file.ts';
import type { Handle } from '../windows/handle.ts';
import { type Actor, getSettableTimes } from './actor.ts';
import type { AttackFamily } from './plan.ts';

/** Forges the times of the file behind `handle`, and closes `handle`. */
type Forger = (handle: Handle) => void;

/** Creates a timestomping tool in the plan's style. It applies the same method to every file. */
function createForger(actor: Actor, donor?: File): Forger {
  const generateTimes = createTimesGenerator(actor, donor);
  const setsAllFields =
    actor.plan.calls === 'one' && actor.pickVariation('three fields', 'three fields', 'four fields') === 'four fields';
  return (handle) =>
    setTimesAndClose(actor, handle, setsAllFields ? generateTimes() : getSettableTimes(generateTimes()));
}

/** Sets `times` and closes `handle`. If `plan.calls` is `each`, opens the file once per field, as PowerShell does. */
function setTimesAndClose(actor: Actor, handle: Handle, times: Partial<Times>): void {
  const calls =
    actor.plan.calls === 'one' ? [times] : Object.entries(times).map(([field, time]) => ({ [field]: time }));
  for (const [index, call] of calls.entries()) {
    if (index > 0) actor.environment.volume.wait(actor.random.nextDuration(MILLISECOND, 30n * MILLISECOND));
    actor.setTimes(index === 0 ? handle : actor.openFile(handle.file), call).close();
  }
}

function createTimesGenerator(actor: Actor, donor?: File): () => Times {
  const createConstant = (times: Times) => () => times;
  if (actor.plan.style === 'cloned') return createConstant({ ...(donor ?? actor.pickDonor()).times });
  if (actor.plan.style === 'typed')
    return createConstant(
      createUniformTimes(roundDown(actor.drawPastTime(), actor.random.pick([SECOND, MINUTE, DAY]))),
    );
  const kind = actor.pickVariation('one value', 'separate values', 'days before now');
  if (kind === 'one value') return createConstant(createUniformTimes(actor.drawPastTime()));
  const days = BigInt(actor.random.nextInteger(30, 2000)) * DAY;
  if (kind === 'days before now') return () => createUniformTimes(actor.now - days);
  return () => {
    const created = actor.drawPastTime();
    const drawLaterTime = () => created + actor.random.nextDuration(MINUTE, 2n * DAY);
    return { created, modified: drawLaterTime(), changed: drawLaterTime(), accessed: drawLaterTime() };
  };
}

const INSTALLER_STEP_COUNT = 20n;

/**
 * Drops `plan.files` files into an existing directory. If `plan.delay` is under a second, each is stomped as it is
 * dropped; otherwise all are stomped together.
 */
function* dropAndStomp(actor: Actor, donor?: File): Script {
  const { delay, files } = actor.plan;
  const directory = actor.pickDirectory();
  const forge = createForger(actor, donor);
  for (let count = 0; count < files; count++) {
    if (count > 0) yield actor.random.nextDuration(MILLISECOND, 500n * MILLISECOND);
    const handle = actor.addTarget(actor.writeFile(directory));
    if (delay < SECOND) forge(yield* actor.reopenAfter(delay, handle));
    else handle.close();
  }
  if (delay < SECOND) return;
  yield delay;
  for (const file of actor.targetFiles) forge(actor.openFile(file));
}

/** Runs `script` while an installer writes back-dated files to a new directory, before, during and after it. */
function* runDuringInstallation(actor: Actor, script: Script): Script {
  const directory = actor.createDirectory(actor.environment.getProgramFilesDirectory());
  const evenSeconds = actor.random.nextBoolean(0.5);
  function* writeInstallerFiles(duration: bigint): Script {
    const stepCount = duration < SECOND ? 1n : INSTALLER_STEP_COUNT;
    for (let step = 0n; step < stepCount; step++) {
      actor
        .writeFile(directory)
        .setTimes(getSettableTimes(actor.drawForeignTimes(evenSeconds)))
        .close();
      yield duration / stepCount;
    }
  }
  yield* writeInstallerFiles(actor.random.nextDuration(SECOND, 20n * SECOND));
  for (const wait of script) yield* writeInstallerFiles(wait);
  yield* writeInstallerFiles(actor.random.nextDuration(SECOND, 20n * SECOND));
}

function editFile(actor: Actor, file: File) {
  const handle = actor.addTarget(actor.openFile(file));
  const editKind = actor.pickVariation('appended to', 'patched', 'saved anew');
  if (editKind === 'appended to') return handle.append(actor.random.nextInteger(20, 900));
  return editKind === 'patched' ? handle.overwrite() : handle.truncate().append(actor.drawFileSize());
}

export const ATTACK_SCRIPTS: Record<AttackFamily, (actor: Actor) => Script> = {
  A1: dropAndStomp,
  A2: dropAndStomp,
  A3: dropAndStomp,

  *A4(actor) {
    const followUp = actor.pickVariation('then renamed', 'then moved', 'then written', 'then hidden');
    yield* dropAndStomp(actor);
    yield actor.random.nextDuration(100n * MILLISECOND, 10n * MINUTE);
    const destination = actor.pickDirectory();
    for (const file of actor.targetFiles) {
      const handle = actor.openFile(file);
      if (followUp === 'then written') handle.append(60);
      else if (followUp === 'then hidden') handle.setFlags(file.flags | FileAttribute.Hidden);
      else if (followUp === 'then moved' && destination !== file.parent) handle.rename(file.name, destination);
      else handle.rename(actor.generateName());
      handle.close();
    }
  },

  A5(actor) {
    const hasRealInstallation = actor.environment.isInstalling();
    actor.variations.push(hasRealInstallation ? "the volume's own installer" : 'an added installer');
    return hasRealInstallation ? dropAndStomp(actor) : runDuringInstallation(actor, dropAndStomp(actor));
  },

  *A6(actor) {
    const handle = editFile(actor, actor.pickOldFile(actor.pickVariation('program', 'plain')));
    createForger(actor)(yield* actor.reopenAfter(actor.plan.delay, handle));
  },

  *A7(actor) {
    const file = actor.pickOldFile(actor.pickVariation('program', 'plain'));
    const { modified } = file.times;
    const times =
      actor.pickVariation('modified alone', 'three fields') === 'three fields'
        ? getSettableTimes(file.times)
        : { modified };
    setTimesAndClose(actor, yield* actor.reopenAfter(actor.plan.delay, editFile(actor, file)), times);
  },

  *A8(actor) {
    if (actor.pickVariation('old one renamed away', 'moved over') === 'moved over') {
      const oldFile = actor.pickOldFile('plain');
      const handle = yield* actor.reopenAfter(
        actor.plan.delay,
        actor.addTarget(actor.writeFile(actor.pickDirectory())),
      );
      createForger(actor, oldFile)(handle);
      yield actor.random.nextDuration(10n * MILLISECOND, MINUTE);
      actor.openFile(handle.file).rename(oldFile.name, oldFile.parent).close();
      return;
    }
    const oldFile = actor.pickOldFile('program');
    const { name, parent } = oldFile;
    const times = getSettableTimes(oldFile.times);
    actor.openFile(oldFile).rename(actor.generateName('bak')).close();
    // Within 15 s, tunnelling gives the old creation time to the new file.
    yield actor.random.nextDuration(500n * MILLISECOND, MINUTE);
    setTimesAndClose(
      actor,
      yield* actor.reopenAfter(actor.plan.delay, actor.addTarget(actor.writeFile(parent, name))),
      times,
    );
  },

  *A9(actor) {
    const file = actor.pickOldFile('program');
    const source = actor.pickDonor();
    const times = getSettableTimes(file.times);
    // CopyFile preserves the source's modified time.
    const handle = actor.addTarget(actor.openFile(file)).truncate().append(source.size).overwrite();
    handle.setTimes({ modified: source.times.modified });
    setTimesAndClose(actor, yield* actor.reopenAfter(actor.plan.delay, handle), times);
  },

  *A10(actor) {
    yield* dropAndStomp(actor);
    yield actor.random.nextDuration(SECOND, 10n * MINUTE);
    const [file] = actor.targetFiles;
    actor.openFile(file).delete();
    // The lowest free record is allocated first, so create files until this one is reused.
    while (actor.writeFile(file.parent).close().record < file.record);
  },

  *A11(actor) {
    let donor = actor.environment.pickRecentDonor(actor.random);
    if (!donor) {
      donor = actor.writeFile(actor.pickDirectory()).close();
      yield actor.random.nextDuration(HOUR, 20n * HOUR);
    }
    yield* dropAndStomp(actor, donor);
  },
};
