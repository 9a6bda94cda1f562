import { type FileTime, SECOND } from '../../core/filetime.ts';
import type { RawObservation } from '../observation.ts';
import type { LoggedClockStep } from '../parser.ts';
import type { EventRecord } from './event-record.ts';

/** Per event type and log. Bounds memory use for a log of any size. */
export const MAX_EVENT_COUNT = 100_000;
const MAX_MACHINE_COUNT = 256;
const MILLISECOND = SECOND / 1000;

const SYSMON = 'Microsoft-Windows-Sysmon';
const PROVIDER_BY_EVENT_ID = new Map([
  [1, 'Microsoft-Windows-Kernel-General'],
  [2, SYSMON],
  [11, SYSMON],
  [4616, 'Microsoft-Windows-Security-Auditing'],
]);

/** The `Reason` field of Kernel-General event 1. */
const ClockChangeReason = { HardwareClock: 2, TimeZone: 3 };
/** Matches the time service, Windows Setup and hypervisor tools, in directories that only administrators can write. */
const TIME_SERVICE_PATTERN = new RegExp(
  String.raw`^(?:[a-z]:|\\Device\\HarddiskVolume\d+)\\(?:` +
    String.raw`Windows\\System32\\(?:svchost|oobe\\(?:msoobe|setup|windeploy)|VBoxService)|` +
    String.raw`Program Files(?: \(x86\))?\\.+\\(?:vmtoolsd|VBoxService|qemu-ga|prl_tools_service|XenGuestAgent)` +
    String.raw`)\.exe$`,
  'i',
);

/** Keeps the newest `MAX_EVENT_COUNT` items. A log is circular, so file order is not time order. */
class NewestItems<Item extends { readonly offset: number }> {
  items: Item[] = [];
  droppedCount = 0;
  readonly #getTime: (item: Item) => FileTime | null;

  constructor(getTime: (item: Item) => FileTime | null) {
    this.#getTime = getTime;
  }

  add(item: Item): void {
    if (this.items.push(item) >= 1.5 * MAX_EVENT_COUNT) this.trim();
  }

  trim(): Item[] {
    const excess = this.items.length - MAX_EVENT_COUNT;
    if (excess <= 0) return this.items;
    this.items.sort((a, b) => Number((this.#getTime(a) ?? 0n) - (this.#getTime(b) ?? 0n))).splice(0, excess);
    this.droppedCount += excess;
    return this.items;
  }
}

/** Extracts file timestamp events and clock changes from one event log. */
export class EventExtractor {
  readonly machines = new Set<string>();
  readonly #timestampWrites = new NewestItems<RawObservation>(({ at }) => at);
  readonly #creations = new NewestItems<RawObservation>(({ at }) => at);
  readonly #steps = new NewestItems<LoggedClockStep>(({ from }) => from);
  #zoneChange: { readonly at: FileTime; readonly processId: number | undefined } | undefined;
  #lastMachine = '';
  #lastProcess: string | null = null;
  readonly #file: string;

  constructor(file: string) {
    this.#file = file;
  }

  /** Throws `RangeError` if a relevant `event` lacks a required field. */
  add(event: EventRecord, offset: number, isFirstInChunk: boolean): void {
    const { id } = event;
    const provider = PROVIDER_BY_EVENT_ID.get(id ?? 0);
    const isRelevant = provider !== undefined && event.getText('Provider.Name') === provider;
    if (!isRelevant && !isFirstInChunk) return;
    const machine = this.#internMachine(requireField(event.getText('Computer')));
    if (!isRelevant) return;
    if (provider === SYSMON) this.#addSysmon(event.getEventData(), id === 2, machine, offset);
    else this.#addStep(event.getEventData(), id === 1, machine, offset);
  }

  finish() {
    return {
      observations: this.#timestampWrites.trim().concat(this.#creations.trim()),
      clockSteps: this.#steps.trim(),
      droppedCount: this.#timestampWrites.droppedCount + this.#creations.droppedCount + this.#steps.droppedCount,
    };
  }

  #addSysmon(data: EventRecord, isTimestampWrite: boolean, machine: string, offset: number): void {
    const target = requireField(data.getText('Data.TargetFilename'));
    const streamIndex = target.indexOf(':', target.lastIndexOf('\\') + 1);
    // Creating a stream such as Zone.Identifier creates no file, but a timestamp set through a stream is the file's.
    if (streamIndex >= 0 && !isTimestampWrite) return;
    (isTimestampWrite ? this.#timestampWrites : this.#creations).add({
      source: 'Sysmon',
      event: isTimestampWrite ? 'time-set' : 'created',
      field: 'created',
      relation: isTimestampWrite ? 'set-to' : 'was',
      // Event 11 also fires on overwrite and on name reuse. CreationUtcTime is then the older creation time.
      value: requireField(data.getTime('Data.CreationUtcTime')),
      before: isTimestampWrite ? requireField(data.getTime('Data.PreviousCreationUtcTime')) : null,
      resolution: MILLISECOND,
      at: requireField(data.getTime('Data.UtcTime')),
      basis: 'stored',
      process: this.#internProcess(data.getText('Data.Image')),
      file: this.#file,
      offset,
      subject: {
        path: streamIndex < 0 ? target : target.slice(0, streamIndex),
        reference: null,
        serial: null,
        machine,
      },
    });
  }

  #addStep(data: EventRecord, isKernel: boolean, machine: string, offset: number): void {
    // Vista's Security log has separate date and time strings in local time. Its System log has the same change.
    if (data.getText('Data.PreviousDate') !== undefined) return;
    const from = requireField(data.getTime(isKernel ? 'Data.OldTime' : 'Data.PreviousTime'));
    const to = requireField(data.getTime('Data.NewTime'));
    const [reason, processId] = [data.getNumber('Data.Reason'), data.getNumber('Data.ProcessID')];
    if (reason === ClockChangeReason.TimeZone) this.#zoneChange = { at: from, processId };
    if (from === to) return;
    const process = this.#internProcess(data.getText('Data.ProcessName'));
    // Windows Setup changes the time zone and, at the same timestamp, adjusts the clock by the difference.
    const followsZoneChange = this.#zoneChange?.at === from && this.#zoneChange.processId === processId;
    const isBySystem =
      reason === ClockChangeReason.HardwareClock || followsZoneChange || TIME_SERVICE_PATTERN.test(process ?? '');
    const source = isKernel ? 'System log' : 'Security log';
    this.#steps.add({ source, from, to, process, isBySystem, file: this.#file, offset, machine });
  }

  /** Consecutive events repeat the machine and process names, so they share one string. */
  #internMachine(name: string): string {
    if (name === this.#lastMachine) return this.#lastMachine;
    this.#lastMachine = name;
    if (this.machines.size < MAX_MACHINE_COUNT) this.machines.add(name);
    return name;
  }

  #internProcess(path: string | undefined): string | null {
    if (!path || path === '<unknown process>') return null;
    if (path !== this.#lastProcess) this.#lastProcess = path;
    return this.#lastProcess;
  }
}

function requireField<T>(value: T | undefined): T {
  if (value === undefined) throw new RangeError('a required event field is missing');
  return value;
}
