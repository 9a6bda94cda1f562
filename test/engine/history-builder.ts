import { DAY, parseTime } from '../../src/core/filetime.ts';
import { UsnReason } from '../../src/ntfs/usn/usn-record.ts';

// Simulates the operations on one file, and builds the `History` that a given set of sources would record.

export const CREATED_AT = parseTime('2024-03-01T10:00:00.1234567Z');
/** Forged or inherited values, years before `CREATED_AT`. */
export const TYPED = parseTime('2019-01-01T00:00:01Z');
export const ZIPPED = parseTime('2020-02-02T02:02:02Z');
export const RANDOM = parseTime('2018-05-06T07:08:09.4242424Z');
export const OLD = parseTime('2018-06-07T08:09:10.5353535Z');

/** These two return a function of the time of the call. */
export const backdateBy = (ticks) => (now) => now - BigInt(ticks) - 4321n;
export const backdateToWholeSecond = (ticks) => (now) => ((now - BigInt(ticks)) / 10_000_000n) * 10_000_000n;

export const toBothFields = (time) => ({ created: time, modified: time });
export const toAllFields = (time) => ({ created: time, modified: time, changed: time, accessed: time });

/** The sources collected with the $MFT. $LogFile embeds USN records unless the USN journal is disabled. */
export const MFT = {};
export const J = { journal: '$J' };
export const LOG = { journal: '$LogFile', log: true };
export const BOTH = { journal: '$J', log: true };
export const LOG_WITHOUT_USN = { log: true };

export const INSTALLATION_BATCH = {
  fileCount: 20,
  directoryCount: 3,
  createdDirectory: true,
  hasVariedTimes: true,
  hasClonedTimes: false,
};
export const DROPPED_BATCH = {
  fileCount: 10,
  directoryCount: 1,
  createdDirectory: false,
  hasVariedTimes: false,
  hasClonedTimes: false,
};

const NO_MATCHES = { isShared: false, donorCount: 0, copySource: null };
const MILLISECOND = 10_000n;

class HistoryBuilder {
  now = CREATED_AT;
  #usn = 0;
  #lsn = 0;
  #sessions = [];
  #updates = [];
  #unlogged = [];
  #observations = [];
  #timestampMatches = { both: NO_MATCHES, created: NO_MATCHES, modified: NO_MATCHES };
  #overrides = { file: {}, facts: {}, journal: {} };
  #si;
  #fn;
  #firstCreated;
  #initial;
  #creation;
  #followsWrite = false;

  /** `replacedRecord` had just freed the name. `tunneledTime` is the creation time that tunneling restored. */
  constructor({ replacedRecord, tunneledTime, ...writeOptions }) {
    this.#firstCreated = tunneledTime ?? CREATED_AT;
    this.#fn = this.#si = { ...toAllFields(CREATED_AT), created: this.#firstCreated };
    this.#initial = { lsn: ++this.#lsn, offset: 64, times: this.#si };
    this.#addDataWrite(UsnReason.FileCreate | UsnReason.DataExtend, writeOptions);
    this.#creation = { usn: this.#sessions[0].usn, offset: this.#sessions[0].offset, time: CREATED_AT };
    if (replacedRecord) this.overrideSession({ nameReuse: { time: CREATED_AT, by: 'create', from: replacedRecord } });
  }

  /** Advances the clock by slightly more than `ticks`, so that no two times have equal sub-second parts. */
  advance(ticks) {
    this.now += BigInt(ticks) + 1237n;
    return this;
  }

  /** Replaces the content. The session lasts `options.duration` ticks, and also sets `options.times` if given. */
  writeData(options = {}) {
    return this.#addDataWrite(UsnReason.DataTruncation | UsnReason.DataExtend, options);
  }

  /** Writes in place, so the size is unchanged. */
  patchData(options = {}) {
    return this.#addDataWrite(UsnReason.DataOverwrite, options);
  }

  /** Writes through a mapped view, which updates no timestamp. */
  patchMappedData() {
    this.#startSession(UsnReason.DataOverwrite);
    return this;
  }

  /** Opens the file only to set `times`. */
  setTimes(times) {
    this.#startSession(UsnReason.BasicInfoChange);
    return this.#logUpdate(times);
  }

  /** Makes another call in the last session, which writes no USN record. */
  setTimesAgain(times) {
    return this.#logUpdate(times).overrideUpdate({ embedded: null });
  }

  setAttributes(overrides = {}) {
    return this.setTimes({}).overrideSession({ changesAttributes: true, ...overrides });
  }

  /** Copies $SI into $FN, and then writes `tunneledTime` to $SI only. */
  rename({ replacedRecord, tunneledTime } = {}) {
    this.#fn = this.#si;
    this.#startSession(UsnReason.RenameOldName | UsnReason.RenameNewName);
    if (replacedRecord) this.overrideSession({ nameReuse: { time: this.now, by: 'rename', from: replacedRecord } });
    return this.#logUpdate(tunneledTime ? { created: tunneledTime } : {}).overrideUpdate({ renames: true });
  }

  /** Adds a session with `reasons` that updates only $SI changed. */
  addSession(reasons) {
    this.#startSession(reasons);
    return this.#logUpdate({});
  }

  /** Writes `times` directly to the disk, bypassing the journals. */
  editRawDisk(times, { includesFn = false } = {}) {
    for (const field in times) this.#unlogged.push({ field, lsn: this.#lsn, logged: this.#si[field] });
    this.#si = { ...this.#si, ...times };
    if (includesFn) this.#fn = { ...this.#fn, ...times };
    return this;
  }

  /** Discards all $LogFile records so far. */
  wrapLogFile() {
    [this.#updates, this.#unlogged, this.#initial] = [[], [], null];
    return this;
  }

  /** Discards all $J and $LogFile records so far. */
  wrapJournals() {
    [this.#sessions, this.#creation] = [[], null];
    return this.wrapLogFile();
  }

  /** Adds an older, unrelated file with equal `fields`. */
  addDonor(fields = 'both') {
    return this.#addMatches(fields, { donorCount: 1 });
  }

  /** Adds a file with equal size and `fields`. */
  addCopySource(fields, { sameName }) {
    return this.#addMatches(fields, { copySource: { record: 7, sameName } });
  }

  /** Adds a file with equal `fields` that is neither a donor nor a copy source. */
  addTimestampMatch(fields) {
    return this.#addMatches(fields, {});
  }

  takeSnapshot() {
    return this.#observeBothFields({ source: 'shadow copy', event: 'snapshot' });
  }

  createLnk(overrides = {}) {
    return this.#observeBothFields({ source: 'shortcut', event: 'opened', ...overrides });
  }

  /** Logs Sysmon event 2 for the last call. */
  logSysmonEvent(process = 'C:\\Users\\a\\evil.exe') {
    const { before, after } = this.#updates.at(-1);
    const [from, to, at] = [before.created, after.created, this.now].map((time) => time - (time % MILLISECOND));
    const call = { event: 'time-set', relation: 'set-to', before: from, value: to, at, process };
    return this.addObservation({ source: 'Sysmon', tie: 'path', resolution: Number(MILLISECOND), ...call });
  }

  addObservation(observation) {
    const defaults = {
      source: 'witness',
      event: 'seen',
      field: 'created',
      relation: 'was',
      value: this.now,
      at: this.now,
    };
    const rest = { before: null, resolution: 0, basis: 'stored', process: null, tie: 'reference' };
    this.#observations.push({ ...defaults, ...rest, file: '\\witness', offset: 512, ...observation });
    return this;
  }

  /** The `override` methods patch the last session, the last $LogFile update, or the built history. */
  overrideSession(overrides) {
    Object.assign(this.#sessions.at(-1), overrides);
    return this;
  }

  overrideUpdate(overrides) {
    Object.assign(this.#updates.at(-1), typeof overrides === 'function' ? overrides(this.#updates.at(-1)) : overrides);
    return this;
  }

  overrideJournal(overrides) {
    Object.assign(this.#overrides.journal, overrides);
    return this;
  }

  overrideFile(file) {
    Object.assign(this.#overrides.file, file);
    return this;
  }

  overrideFacts(facts) {
    Object.assign(this.#overrides.facts, facts);
    return this;
  }

  /** Makes this a directory to which a file was just added. */
  populateDirectory() {
    return this.overrideFile({ directory: true }).overrideFacts({ lastChildAddedAt: this.now });
  }

  build(sources) {
    const [si, fn, overrides] = [this.#si, this.#fn, this.#overrides];
    const completeJournal = {
      source: sources.journal,
      creation: this.#creation,
      matchesRecordUsn: true,
      isContinuous: true,
      sessions: this.#sessions,
    };
    const journal = sources.journal && this.#sessions.length > 0 ? { ...completeJournal, ...overrides.journal } : null;
    const identity = { record: 99, sequence: 1, path: '\\a.txt', offset: 99 * 1024 };
    return {
      file: { ...identity, deleted: false, directory: false, si, fn, damage: null, size: 100, ...overrides.file },
      facts: {
        ...{ si, fn, siOffset: 80, fnOffset: 176, attributes: 0x20, reparseTag: 0, hasCoarseClock: false },
        ...{
          creationBatch: null,
          recurringDayCount: 0,
          lastChildAddedAt: null,
          clockRollback: null,
          clockSteps: [],
          donors: [],
          group: null,
        },
        inferredCreation: { ...this.#inferCreation(journal), predatesRecord: false },
        journal,
        log: sources.log ? this.#buildReplay(sources.journal) : null,
        observations: this.#observations,
        timestampMatches: this.#timestampMatches,
        ...overrides.facts,
      },
    };
  }

  #inferCreation(journal) {
    const [si, fn] = [this.#si, this.#fn];
    if (journal?.creation) return { time: CREATED_AT, source: 'journal' };
    if (fn.created === this.#firstCreated) return { time: fn.created, source: 'fn-created' };
    return fn.changed >= CREATED_AT
      ? { time: fn.changed, source: 'fn-changed' }
      : { time: si.changed, source: 'si-changed' };
  }

  #buildReplay(hasJournal) {
    const [initial, unlogged] = [this.#initial, this.#unlogged];
    const updates = this.#updates.map((update) => (hasJournal ? update : { ...update, usn: 0, embedded: null }));
    return initial || updates.length + unlogged.length > 0 ? { initial, updates, unlogged } : null;
  }

  #addDataWrite(reasons, { times, duration = 0 }) {
    this.#startSession(reasons);
    this.#followsWrite = true;
    if (duration) this.advance(duration).overrideSession({ end: this.now });
    if (this.now !== this.#si.modified) this.#logUpdate({ modified: this.now });
    this.#followsWrite &&= Boolean(times);
    if (!times) return this;
    this.overrideSession({
      reasons: (reasons | UsnReason.BasicInfoChange | UsnReason.Close) >>> 0,
      basicInfoChangeAt: this.now,
    });
    return this.#logUpdate(times);
  }

  #startSession(reasons) {
    this.#usn += 1000;
    const [usn, time] = [this.#usn, this.now];
    this.#sessions.push({
      ...{ usn, lastUsn: usn + 200, offset: usn, start: time, end: time, reasons: (reasons | UsnReason.Close) >>> 0 },
      basicInfoChangeAt: reasons & UsnReason.BasicInfoChange ? time : null,
      ...{
        changesAttributes: false,
        clearsHidden: false,
        replacesSource: false,
        nameReuse: null,
        isCoveredBefore: true,
        isCoveredAfter: true,
        bulkUpdate: null,
      },
    });
  }

  #logUpdate(times) {
    const [before, { usn, reasons }] = [this.#si, this.#sessions.at(-1)];
    this.#si = { ...before, changed: this.now };
    for (const [field, time] of Object.entries(times))
      this.#si[field] = typeof time === 'function' ? time(this.now) : time;
    this.#updates.push({
      ...{ lsn: ++this.#lsn, offset: 64 * this.#lsn, before, after: this.#si, finished: true, unbroken: true },
      ...{ renames: false, followsWrite: this.#followsWrite, usn },
      embedded: { usn, time: this.now, reasons: reasons & ~UsnReason.Close },
    });
    this.#followsWrite = false;
    return this;
  }

  #addMatches(fields, overrides) {
    for (const field of fields === 'both' ? ['both', 'created', 'modified'] : [fields])
      this.#timestampMatches[field] = { ...this.#timestampMatches[field], isShared: true, ...overrides };
    return this;
  }

  #observeBothFields(overrides) {
    for (const field of ['created', 'modified']) this.addObservation({ field, value: this.#si[field], ...overrides });
    return this;
  }
}

/** Creates and writes a file at `CREATED_AT`. */
export const createFile = (options = {}) => new HistoryBuilder(options);

/** Creates a file over a year before the journals begin. */
export const createOldFile = (options = {}) =>
  createFile(options)
    .advance(400 * DAY)
    .wrapJournals();
