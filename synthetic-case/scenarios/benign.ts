// Benign scenarios, and the background activity of every generated volume.

import { FileAttribute } from '../disk/file-record.ts';
import { DAY, HOUR, MILLISECOND, MINUTE, roundDown, SECOND, type Times } from '../time.ts';
import type { File } from '../windows/file.ts';
import type { Scenario, ScenarioContext, Script } from './context.ts';

const PACKAGE_COUNT = 3;
const FILES_PER_PACKAGE = 12;
const DOCUMENT_COUNT = 24;
const DONOR_NAMES = ['kernel32.dll', 'ntdll.dll', 'svchost.exe'];

/** Writes the volume's history: back-dated installation batches, then months of documents. */
export function* populateVolume(context: ScenarioContext): Script {
  const { installed, documents, donors, transformName } = context.shared;
  const systemDirectory = context.ensureDirectory('Windows\\System32');
  for (const path of ['Windows\\Temp', 'ProgramData', 'Users\\user\\Documents', 'Users\\user\\Downloads'])
    context.ensureDirectory(path);
  for (let packageIndex = 0; packageIndex < PACKAGE_COUNT; packageIndex++) {
    const buildTime = context.drawPastTime();
    for (let fileIndex = 0; fileIndex < FILES_PER_PACKAGE; fileIndex++) {
      // CAB files store times at 2 s resolution.
      const created =
        packageIndex === 1 ? roundDown(buildTime, 2n * SECOND) : buildTime + context.random.nextDuration(SECOND, HOUR);
      const modified = packageIndex === 1 ? created : created + context.random.nextDuration(SECOND, HOUR);
      const donor = packageIndex === 0 ? DONOR_NAMES[fileIndex] : undefined;
      const handle = context.writeFile(donor ? transformName(donor) : context.generateName('dll'), systemDirectory);
      (donor ? donors : installed).push(handle.setTimes({ created, modified, accessed: created }).close());
    }
    yield context.random.nextDuration(SECOND, MINUTE);
  }
  for (let count = 0; count < DOCUMENT_COUNT; count++) {
    yield context.random.nextDuration(HOUR, 30n * DAY);
    const file = context
      .writeFile(context.generateName('docx'), context.ensureDirectory('Users\\user\\Documents'))
      .close();
    yield context.random.nextDuration(MINUTE, DAY);
    if (context.random.nextBoolean(0.5)) context.openFile(file).append(300).close();
    documents.push(file);
  }
  yield 7n * DAY;
}

/** Background activity: a growing log, and temporary files whose records are soon reused. */
export function* generateNoise(context: ScenarioContext): Script {
  const log = context.writeFile(context.generateName('log')).close();
  for (let round = context.random.nextInteger(4, 12); round > 0; round--) {
    const temporary = context.writeFile(context.generateName('tmp')).close();
    yield context.random.nextDuration(SECOND, 20n * MINUTE);
    context.openFile(log).append(80).close();
    if (context.random.nextBoolean(0.8)) context.openFile(temporary).delete();
  }
}

const CLOUD_TAG = 0x9000_601a;

/** Draws the times of a copy source: on this volume, on another, or on one with 2 s resolution. */
function drawSourceTimes(context: ScenarioContext): Times {
  if (context.options.varied && context.random.nextBoolean(0.3))
    return context.random.pick(context.shared.donors).times;
  const resolution = context.random.nextBoolean(0.3) ? 2n * SECOND : 1n;
  const created = roundDown(context.drawPastTime(), resolution);
  const modified = context.random.nextBoolean(0.5)
    ? created
    : roundDown(created + context.random.nextDuration(MINUTE, DAY), resolution);
  return { created, modified, changed: modified, accessed: modified };
}

function drawPreservedTimes(context: ScenarioContext): Partial<Times> {
  const { created, modified, accessed } = drawSourceTimes(context);
  return { created, modified, accessed };
}

function repeatRandomly<T>(context: ScenarioContext, minCount: number, maxCount: number, callback: () => T): T[] {
  return Array.from({ length: context.random.nextInteger(minCount, maxCount) }, callback);
}

/** Returns an old document, or writes a new one and lets it age. */
function* prepareExistingFile(context: ScenarioContext): Script<File> {
  if (context.options.varied && context.random.nextBoolean(0.5)) return context.takeFile(context.shared.documents);
  const file = context.writeFile(context.generateName('docx')).close();
  yield context.random.nextDuration(MINUTE, 3n * HOUR);
  return file;
}

function toggleAttribute(
  context: ScenarioContext,
  file: File,
  flag: FileAttribute = context.random.pick([FileAttribute.ReadOnly, FileAttribute.Hidden, FileAttribute.Archive]),
): void {
  context
    .openFile(file)
    .setFlags(file.flags ^ flag)
    .close();
}

/** Benign activities that change a timestamp, or appear to. */
export const BENIGN_SCENARIOS = {
  *copy(context) {
    const { modified, changed } = drawSourceTimes(context);
    context.writeFile().overwrite().setTimes({ modified, changed }).close();
    yield SECOND;
  },

  *'copy-keeping-created'(context) {
    context.writeFile().setTimes(drawPreservedTimes(context)).close();
    yield SECOND;
  },

  *'slow-copy'(context) {
    const handle = context.writeFile();
    yield context.random.nextDuration(MINUTE, 30n * MINUTE);
    handle.overwrite().setTimes(drawPreservedTimes(context)).close();
  },

  *installer(context) {
    const directory = context.createSubdirectory();
    const times = drawPreservedTimes(context);
    repeatRandomly(context, 5, 15, () =>
      context.writeFile(context.generateName('dll'), directory).setTimes(times).close(),
    );
    yield SECOND;
  },

  *'installer-renames'(context) {
    const directory = context.createSubdirectory();
    const files = repeatRandomly(context, 5, 10, () =>
      context.writeFile(context.generateName('tmp'), directory).setTimes(drawPreservedTimes(context)).close(),
    );
    yield context.random.nextDuration(SECOND, MINUTE);
    for (const file of files) context.openFile(file).rename(context.generateName('dll')).close();
  },

  *robocopy(context) {
    const directory = context.createSubdirectory();
    for (let remaining = context.random.nextInteger(1, 8); remaining > 0; remaining--) {
      const times = drawSourceTimes(context);
      const file = context.writeFile(context.generateName(), directory).setTimes({ modified: times.modified }).close();
      yield context.random.nextDuration(MILLISECOND, 1400n * MILLISECOND);
      context.openFile(file).setTimes(times).close();
    }
  },

  *'expand-archive'(context) {
    const directory = context.createSubdirectory();
    for (let remaining = context.random.nextInteger(1, 8); remaining > 0; remaining--) {
      const file = context.writeFile(context.generateName(), directory).close();
      yield context.random.nextDuration(MILLISECOND, 1400n * MILLISECOND);
      context
        .openFile(file)
        .setTimes({ modified: roundDown(context.drawPastTime(), 2n * SECOND) })
        .close();
    }
  },

  *tar(context) {
    const directory = context.createSubdirectory();
    repeatRandomly(context, 1, 8, () => {
      const handle = context.writeFile(context.generateName(), directory);
      return handle
        .setTimes({ created: roundDown(handle.file.times.created, SECOND), modified: context.drawWholeSecondTime() })
        .close();
    });
    yield SECOND;
  },

  *'tunnel-on-create'(context) {
    const oldFile = yield* prepareExistingFile(context);
    context.openFile(oldFile).delete();
    yield context.random.nextDuration(MILLISECOND, 14n * SECOND);
    const file = context.writeFile(oldFile.name, oldFile.parent).close();
    yield context.random.nextDuration(SECOND, HOUR);
    if (context.random.nextBoolean(0.5)) toggleAttribute(context, file);
  },

  *'tunnel-on-rename'(context) {
    const oldFile = yield* prepareExistingFile(context);
    const file = context.writeFile(context.generateName('tmp'), oldFile.parent).close();
    yield context.random.nextDuration(MILLISECOND, 10n * MINUTE);
    if (context.random.nextBoolean(0.7)) toggleAttribute(context, file);
    if (context.random.nextBoolean(0.5)) context.openFile(oldFile).delete();
    else context.openFile(oldFile).rename(context.generateName('bak')).close();
    yield context.random.nextDuration(MILLISECOND, 14n * SECOND);
    context.openFile(file).rename(oldFile.name).close();
    yield context.random.nextDuration(SECOND, HOUR);
    if (context.random.nextBoolean(0.3)) toggleAttribute(context, file);
  },

  *'name-reused-late'(context) {
    const oldFile = yield* prepareExistingFile(context);
    context.openFile(oldFile).delete();
    yield context.random.nextDuration(16n * SECOND, MINUTE);
    toggleAttribute(context, context.writeFile(oldFile.name, oldFile.parent).close());
  },

  *'word-save'(context) {
    let document = yield* prepareExistingFile(context);
    for (let remainingSaves = context.random.nextInteger(1, 3); remainingSaves > 0; remainingSaves--) {
      const { name, parent, times } = document;
      const draftHandle = context.writeFile(context.generateName('tmp'), parent).overwrite();
      yield context.random.nextDuration(MILLISECOND, 3n * SECOND);
      const draft = draftHandle.close();
      yield context.random.nextDuration(MILLISECOND, 3n * SECOND);
      const replacementHandle = context.openFile(draft).setTimes({ created: times.created }).setSecurity();
      context.openFile(document).rename(context.generateName('tmp')).close();
      replacementHandle.rename(name).close();
      toggleAttribute(context, document, FileAttribute.Hidden);
      context.openFile(document).delete();
      document = draft;
      yield context.random.nextDuration(20n * SECOND, 20n * MINUTE);
    }
  },

  // The update is downloaded well before it replaces the old file, which is kept as a backup.
  *'replace-file'(context) {
    const oldFile = context.takeFile(context.shared.installed);
    const { name, parent } = oldFile;
    const update = context.writeFile().close();
    yield context.random.nextDuration(MINUTE, HOUR);
    const replacementHandle = context.openFile(update).setTimes({ created: oldFile.times.created }).setSecurity();
    context.openFile(oldFile).rename(context.generateName('bak')).close();
    replacementHandle.rename(name, parent).close();
  },

  *'attribute-change'(context) {
    const file = yield* prepareExistingFile(context);
    toggleAttribute(context, file);
  },

  *'attribute-change-on-installed'(context) {
    repeatRandomly(context, 1, 5, () => toggleAttribute(context, context.takeFile(context.shared.installed)));
    yield SECOND;
  },

  *'attribute-change-on-copy'(context) {
    const files = repeatRandomly(context, 1, 5, () =>
      context.writeFile().setTimes(drawPreservedTimes(context)).close(),
    );
    yield context.random.nextDuration(10n * SECOND, 3n * HOUR);
    for (const file of files) toggleAttribute(context, file);
  },

  *'copy-over'(context) {
    const file = yield* prepareExistingFile(context);
    const times = context.random.nextBoolean(0.5)
      ? drawPreservedTimes(context)
      : { modified: drawSourceTimes(context).modified };
    context.openFile(file).truncate().append(700).overwrite().setTimes(times).close();
  },

  *'move-over'(context) {
    const oldFile = yield* prepareExistingFile(context);
    const file = context
      .writeFile(context.generateName(), context.ensureDirectory('Windows\\Temp'))
      .setTimes({ modified: context.drawPastTime() })
      .close();
    yield context.random.nextDuration(SECOND, HOUR);
    context.openFile(file).rename(oldFile.name, oldFile.parent).close();
  },

  *'wim-apply'(context) {
    const directory = context.createSubdirectory();
    const files = repeatRandomly(context, 10, 25, () =>
      context.writeFile(context.generateName('dll'), directory).close(),
    );
    yield context.random.nextDuration(2n * SECOND, 5n * MINUTE);
    for (const file of [...files, directory]) context.openFile(file).setTimes(drawPreservedTimes(context)).close();
  },

  *'seven-zip-folders'(context) {
    const directories = repeatRandomly(context, 1, 8, () => context.createSubdirectory());
    for (const directory of directories) {
      repeatRandomly(context, 1, 4, () =>
        context.writeFile(context.generateName(), directory).setTimes(drawPreservedTimes(context)).close(),
      );
      yield context.random.nextDuration(MILLISECOND, 20n * SECOND);
    }
    for (const directory of directories) context.openFile(directory).setTimes(drawPreservedTimes(context)).close();
  },

  *'cloud-placeholder'(context) {
    const handle = context.createFile().setReparseTag(CLOUD_TAG);
    const cloudFlags = context.random.nextBoolean(0.5)
      ? FileAttribute.Offline | FileAttribute.RecallOnDataAccess
      : FileAttribute.Pinned;
    const file = handle.setFlags(handle.file.flags | cloudFlags).close();
    yield context.random.nextDuration(MINUTE, 4n * HOUR);
    context
      .openFile(file)
      .setTimes({ created: context.drawWholeSecondTime(), modified: context.drawWholeSecondTime() })
      .close();
  },

  // The time service sets a fast clock back.
  *'clock-step'(context) {
    const file = context.writeFile().close();
    yield context.random.nextDuration(SECOND, MINUTE);
    context.volume.clock.adjustTime(-context.random.nextDuration(2n * MINUTE, 9n * HOUR));
    context.openFile(file).append(50).close();
    yield context.random.nextDuration(SECOND, MINUTE);
    toggleAttribute(context, file);
  },

  *'hard-link'(context) {
    const file = context.takeFile(context.shared.installed);
    context.openFile(file).link(context.ensureDirectory(), context.generateName('dll')).close();
    yield context.random.nextDuration(SECOND, HOUR);
    toggleAttribute(context, file);
  },

  // Build tools set the modified time to now, some with a zero sub-second part.
  *touch(context) {
    const file = yield* prepareExistingFile(context);
    const now = roundDown(context.now, context.random.pick([1n, SECOND]));
    context.openFile(file).setTimes({ modified: now, accessed: now }).close();
  },

  // A scanner or backup program restores the times that it read.
  *'times-restored'(context) {
    const file = context.takeFile(context.random.pick([context.shared.installed, context.shared.documents]));
    const { created, modified, accessed } = file.times;
    context.openFile(file).setTimes({ created, modified, accessed }).close();
    yield SECOND;
  },

  // The BASIC_INFO_CHANGE is a no-op. Without $LogFile it resembles a stomp to the copy's preserved times.
  *'attributes-unchanged'(context) {
    const times = context.random.nextBoolean(0.5)
      ? drawPreservedTimes(context)
      : { modified: drawSourceTimes(context).modified };
    const file = context.writeFile().setTimes(times).close();
    yield context.random.nextDuration(10n * SECOND, 3n * HOUR);
    context.openFile(file).setFlags(file.flags).close();
    context.annotateFile(file, { mimickedStomp: 'a copied file that is later given these times' });
  },
} satisfies Record<string, Scenario>;
