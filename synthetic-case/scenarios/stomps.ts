import { FileAttribute } from '../disk/file-record.ts';
import { createUniformTimes, DAY, HOUR, MINUTE, SECOND, type Times } from '../time.ts';
import type { File } from '../windows/file.ts';
import type { Scenario, ScenarioContext, Script } from './context.ts';

const FILE_ORIGINS = ['written', 'slowly written', 'edited', 'copied in', 'long there'] as const;
const FOLLOW_UPS = ['then edited', 'then hidden', 'then renamed', 'then linked', 'then deleted'] as const;

const RANDOM_THEN_CHANGED = 'the values have no pattern, and the file changed afterwards';

/** Maps a variation to the reason why it leaves no pattern in the stored times. */
type NoPatternReasons = Partial<Record<(typeof FILE_ORIGINS)[number] | (typeof FOLLOW_UPS)[number], string>>;

/** Creates or takes the file to stomp, and lets it age. */
function* prepareTargetFile(context: ScenarioContext, noPatternReasons: NoPatternReasons = {}): Script<File> {
  const origin = context.options.varied ? context.pickVariation(FILE_ORIGINS) : 'written';
  if (origin === 'long there') return context.takeFile(context.shared.documents);
  const handle = context.writeFile(context.generateName('exe'));
  if (origin === 'copied in') handle.setTimes({ modified: context.drawPastTime() });
  if (origin === 'slowly written') {
    yield context.random.nextDuration(SECOND, HOUR);
    handle.append(900);
  }
  const file = handle.close();
  context.annotateFile(file, { hasPreservedTimes: origin === 'copied in', noPatternReason: noPatternReasons[origin] });
  if (origin === 'edited') {
    yield context.random.nextDuration(MINUTE, HOUR);
    context.openFile(file).append(120).close();
  }
  yield context.random.nextDuration(context.options.varied ? 10n * SECOND : 5n * MINUTE, 4n * HOUR);
  return file;
}

function* applyFollowUp(context: ScenarioContext, file: File, noPatternReasons: NoPatternReasons): Script {
  if (!context.options.varied || context.random.nextBoolean(0.5)) return;
  yield context.random.nextDuration(SECOND, HOUR);
  const followUp = context.pickVariation(FOLLOW_UPS);
  if (noPatternReasons[followUp]) context.annotateFile(file, { noPatternReason: noPatternReasons[followUp] });
  if (context.shared.annotations.get(file)?.isRandom)
    context.annotateFile(file, { anomalyReason: RANDOM_THEN_CHANGED });
  const handle = context.openFile(file);
  if (followUp === 'then deleted') return handle.delete();
  if (followUp === 'then edited') handle.append(60);
  if (followUp === 'then hidden') handle.setFlags(file.flags | FileAttribute.Hidden);
  if (followUp === 'then renamed') handle.rename(context.generateName('dat'));
  if (followUp === 'then linked') handle.link(context.ensureDirectory(), context.generateName('dat'));
  handle.close();
}

/** Returns a scenario that prepares a file, calls `stomp` on it, and may then change it again. */
function createStompScenario(
  stomp: (context: ScenarioContext, file: File) => Script | undefined,
  noPatternReasons: NoPatternReasons = {},
): Scenario {
  return function* (context) {
    const file = yield* prepareTargetFile(context, noPatternReasons);
    yield* stomp(context, file) ?? [];
    yield* applyFollowUp(context, file, noPatternReasons);
  };
}

const ONLY_CREATED_LEFT = { 'then edited': 'the edit left only the created time, whose value has no pattern' };

/** Omits the entry-changed time, which SetFileTime cannot set. */
function createSettableTimes(time: bigint): Partial<Times> {
  return { created: time, modified: time, accessed: time };
}

function pickDonorTimes(context: ScenarioContext, file: File): Times {
  const donor = context.random.pick(context.shared.donors);
  context.annotateFile(file, { donor: donor.record });
  return donor.times;
}

/** Opens `file` once per field of `times`, as PowerShell's property setters do. */
function forgeEachField(context: ScenarioContext, file: File, times: Partial<Times>): undefined {
  for (const [field, time] of Object.entries(times)) context.forgeTimes(file, { [field]: time });
}

/** Timestomping methods, by scenario name. */
export const STOMP_SCENARIOS = {
  powershell: createStompScenario((context, file) =>
    forgeEachField(context, file, createSettableTimes(context.drawWholeSecondTime())),
  ),

  'powershell-created': createStompScenario((context, file) =>
    forgeEachField(context, file, { created: context.drawWholeSecondTime() }),
  ),

  'powershell-modified': createStompScenario(
    (context, file) => {
      forgeEachField(context, file, { modified: context.drawWholeSecondTime() });
      context.annotateFile(file, { deniableReason: 'a sync also sets the modified time alone' });
      if (context.shared.annotations.get(file)?.anomalyReason)
        context.annotateFile(file, { uncataloguedReason: 'every download sets its modified time in this way' });
      if (context.volume.options.clock === 'grid' && file.times.modified > file.times.created) {
        context.annotateFile(file, { noPatternReason: 'on this clock, one ordinary write in 64 leaves such a time' });
      }
    },
    {
      'copied in': 'a copy from an archive has an old, whole-second modified time too',
    },
  ),

  'powershell-clone': createStompScenario((context, file) => {
    const { created, modified, accessed } = pickDonorTimes(context, file);
    forgeEachField(context, file, { created, modified, accessed });
  }),

  // $file.CreationTime = $file.CreationTime.AddDays(-400)
  'powershell-shift': createStompScenario(
    (context, file) => {
      const shift = BigInt(context.random.nextInteger(30, 2000)) * DAY;
      forgeEachField(context, file, { created: file.times.created - shift, modified: file.times.modified - shift });
      context.annotateFile(file, { isRandom: true });
    },
    { 'then renamed': 'the rename overwrote the fraction in $FN that a shift is known by' },
  ),

  'set-file-time': createStompScenario((context, file) => {
    context.forgeTimes(file, createSettableTimes(context.drawWholeSecondTime()));
  }),

  'new-file-time': createStompScenario((context, file) => {
    const { flags } = file;
    context
      .openFile(file)
      .setFlags(flags & ~FileAttribute.Archive)
      .close();
    context.forgeTimes(file, createSettableTimes(context.drawWholeSecondTime()));
    context.openFile(file).setFlags(flags).close();
  }),

  metasploit: createStompScenario((context, file) => {
    context.forgeTimes(file, createUniformTimes(context.drawWholeSecondTime()));
  }),

  'metasploit-clone': createStompScenario((context, file) => {
    context.forgeTimes(file, pickDonorTimes(context, file));
  }),

  ntimestomp: createStompScenario(
    (context, file) => {
      const created = context.drawPastTime();
      const drawLaterTime = () => created + context.random.nextDuration(MINUTE, DAY);
      context.forgeTimes(file, {
        created,
        modified: drawLaterTime(),
        changed: drawLaterTime(),
        accessed: drawLaterTime(),
      });
      context.annotateFile(file, { isRandom: true });
    },
    { ...ONLY_CREATED_LEFT, 'then hidden': 'the attribute change overwrote the forged entry-changed time' },
  ),

  'cobalt-strike': createStompScenario((context, file) => {
    const { created, modified, accessed } = pickDonorTimes(context, file);
    context.forgeTimes(file, { created, modified, accessed });
  }),

  'one-value': createStompScenario((context, file) => {
    context.forgeTimes(file, createSettableTimes(context.drawPastTime()));
    context.annotateFile(file, { isRandom: true });
  }, ONLY_CREATED_LEFT),

  'forward-dated': createStompScenario((context, file) => {
    context.forgeTimes(file, createSettableTimes(context.drawWholeSecondTime() + 3100n * DAY));
  }),

  'stomp-twice': createStompScenario(function* (context, file) {
    context.forgeTimes(file, createSettableTimes(context.drawWholeSecondTime()));
    yield context.random.nextDuration(5n * SECOND, HOUR);
    context.forgeTimes(file, createSettableTimes(context.drawWholeSecondTime()));
  }),

  'stomp-then-rename': createStompScenario(function* (context, file) {
    context.forgeTimes(file, createSettableTimes(context.drawWholeSecondTime()));
    yield context.random.nextDuration(SECOND, 10n * MINUTE);
    context.openFile(file).rename(context.generateName('exe')).close();
  }),

  'stomp-then-move': createStompScenario(function* (context, file) {
    context.forgeTimes(file, createSettableTimes(context.drawWholeSecondTime()));
    yield context.random.nextDuration(SECOND, 10n * MINUTE);
    context.openFile(file).rename(file.name, context.ensureDirectory('Windows')).close();
  }),

  // Each move copies the forged $SI into $FN.
  setmace: createStompScenario((context, file) => {
    const times = createUniformTimes(context.drawPastTime());
    const originalParent = file.parent;
    for (const directory of [context.ensureDirectory('Windows'), originalParent]) {
      context.forgeTimes(file, times);
      context.openFile(file).rename(file.name, directory).close();
    }
    context.forgeTimes(file, times);
    context.annotateFile(file, { anomalyReason: RANDOM_THEN_CHANGED });
  }),

  *'stomp-folder'(context) {
    const directory = context.createSubdirectory();
    context.writeFile(context.generateName(), directory).close();
    yield context.random.nextDuration(10n * MINUTE, 4n * HOUR);
    context.forgeTimes(directory, createSettableTimes(context.drawWholeSecondTime()));
  },

  *'stomp-batch'(context) {
    const files = Array.from({ length: context.random.nextInteger(4, 8) }, () =>
      context.takeFile(context.shared.documents),
    );
    yield HOUR;
    const times = createSettableTimes(context.drawWholeSecondTime());
    for (const file of files) context.forgeTimes(file, times);
  },

  *'stomp-delete-reuse'(context) {
    const file = yield* prepareTargetFile(context);
    context.forgeTimes(file, createSettableTimes(context.drawWholeSecondTime()));
    yield context.random.nextDuration(SECOND, MINUTE);
    context.openFile(file).delete();
    // The file that reuses the record is benign, but back-dated as by an installer.
    context
      .writeFile()
      .setTimes(
        context.random.nextBoolean(0.5)
          ? createSettableTimes(context.drawWholeSecondTime())
          : { modified: context.drawPastTime() },
      )
      .close();
  },

  *'odd-value'(context) {
    const file = yield* prepareTargetFile(context);
    context.forgeTimes(file, { created: context.drawPastTime() });
    context.annotateFile(file, { uncataloguedReason: 'one field was given a value with no pattern' });
  },

  *'raw-edit'(context) {
    const file = yield* prepareTargetFile(context);
    const times = createUniformTimes(context.drawWholeSecondTime());
    context.recordForgery(file, times, () => context.volume.editRaw(file, times));
    context.annotateFile(file, { unprovableReason: 'the edit bypassed the driver, so no journal recorded it' });
  },

  *dropper(context) {
    const handle = context.writeFile(context.generateName('exe'));
    const { created, modified, accessed } = pickDonorTimes(context, handle.file);
    context.forgeTimes(handle, { created, modified, accessed });
    handle.close();
    yield SECOND;
  },

  *'dropper-reopens'(context) {
    const file = context.writeFile(context.generateName('exe')).close();
    yield context.random.nextDuration(SECOND / 1000n, SECOND / 2n);
    context.forgeTimes(file, createSettableTimes(context.drawWholeSecondTime()));
  },

  *'clock-set-back'(context) {
    const rollback = context.now - context.drawPastTime();
    context.volume.clock.adjustTime(-rollback);
    const file = context.writeFile(context.generateName('exe')).close();
    context.volume.clock.adjustTime(rollback);
    context.annotateFile(file, { forgeries: {}, unprovableReason: 'no time was rewritten: the clock was wrong' });
    yield SECOND;
  },
} satisfies Record<string, Scenario>;
