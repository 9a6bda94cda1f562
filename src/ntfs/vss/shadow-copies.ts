import { UnstompError } from '../../core/errors.ts';
import { type FileTime, formatTime } from '../../core/filetime.ts';
import { type ByteSource, readHead, toDataView } from '../../evidence/byte-source.ts';
import type { NamedTree } from '../../evidence/file-tree.ts';
import { enforceLimit } from '../../evidence/limits.ts';
import { readUint64 } from '../columns.ts';
import type { LogFile } from '../logfile/log-file.ts';
import { type Replay, replayRecord } from '../logfile/replay.ts';
import { matchesRecordNumber, SystemRecord } from '../mft/file-record.ts';
import { MftParser } from '../mft/mft-parser.ts';
import { findUsnJournalRecordNumber, MftTable, RecordKind } from '../mft/mft-table.ts';
import { createVolumeTree } from '../mft/mft-tree.ts';
import { getUsnBodyOffset, getUsnRecordLength, USN_PAGE_BYTES, UsnBody } from '../usn/usn-record.ts';
import type { UsnTable } from '../usn/usn-table.ts';
import { checkLogConsistency } from '../volume/journal-consistency.ts';
import { MAX_MFT_RECORD_COUNT, type MetadataReader, readLogFile } from '../volume/metadata-reader.ts';
import { NtfsVolume } from '../volume/ntfs-volume.ts';
import { type Diagnostic, readOptionalSource, type Snapshot, type SnapshotFile } from '../volume/volume.ts';
import { createVssError, readVssCatalog, type VssCatalog } from './catalog.ts';
import { VssStore } from './store.ts';

const UsnJournalMax = {
  JournalId: 0x10,
  End: 0x18,
} as const;

export interface SnapshotStore {
  readonly name: string;
  readonly taken: FileTime;
  readonly store: VssStore;
}

interface SnapshotJournal {
  readonly name: string;
  readonly source: ByteSource;
  readonly isCurrentJournal: boolean;
}

/** The snapshots, file trees and older USN records from a volume's shadow copies. */
export class ShadowCopies {
  /** Oldest first. */
  readonly snapshots: Snapshot[] = [];
  readonly trees: NamedTree[] = [];
  readonly #journals: SnapshotJournal[] = [];
  readonly #reader: MetadataReader;
  readonly #mft: MftTable;
  readonly #currentJournalId: string | undefined;

  constructor(reader: MetadataReader, mft: MftTable, currentJournalId: string | undefined) {
    this.#reader = reader;
    this.#mft = mft;
    this.#currentJournalId = currentJournalId;
  }

  async readSnapshot({ name, taken, store }: SnapshotStore): Promise<void> {
    const { recordSize } = this.#mft;
    const volume = await NtfsVolume.open(await store.openSnapshot());
    if (volume.boot.recordSize !== recordSize)
      throw createVssError(`the snapshot's record size is ${volume.boot.recordSize}; expected ${recordSize}`);
    enforceLimit(`${name}/$MFT`, volume.mft.size, MAX_MFT_RECORD_COUNT * recordSize);
    const snapshotMft = new MftTable(Math.floor(volume.mft.size / recordSize), recordSize);
    const parser = new MftParser(snapshotMft);
    await this.#reader.streamFile(`${name}/$MFT`, volume.mft, recordSize, (chunk, position) => {
      parser.push(chunk, position);
      markMisplacedRecords(snapshotMft, chunk, position);
    });
    parser.finish();
    const logged = await this.#readLog(`${name}/$LogFile`, volume, snapshotMft);
    this.snapshots.push({ name, taken, changed: findChangedFiles(snapshotMft, this.#mft), logged });
    this.trees.push({ snapshot: name, tree: createVolumeTree(volume, snapshotMft) });
    const record = findUsnJournalRecordNumber(snapshotMft);
    if (record === undefined) return;
    const source = await volume.openStream(record, '$J');
    const id = await readUsnJournalId(volume, record);
    const isCurrentJournal = id !== undefined && id === this.#currentJournalId;
    if (source) this.#journals.push({ name: `${name}/$J`, source, isCurrentJournal });
  }

  /** VSS does not guarantee a complete $LogFile in a snapshot, so an unusable one is reported as `missing`. */
  async #readLog(name: string, volume: NtfsVolume, snapshotMft: MftTable): Promise<Snapshot['logged']> {
    const failures: Diagnostic[] = [];
    const log = await readOptionalSource(failures, name, async () => {
      const source = await volume.openStream(SystemRecord.LogFile);
      if (!source) throw new UnstompError('missing', `${name} is not in this evidence`);
      const log = await readLogFile(this.#reader, name, source, snapshotMft, volume.boot.clusterSize);
      if (!checkLogConsistency(snapshotMft, log).isForeign) return log;
      throw new UnstompError('foreign', `${name} does not match the shadow copy's $MFT, and was not used`);
    });
    this.#reader.diagnostics.push(...failures.map((diagnostic): Diagnostic => ({ ...diagnostic, kind: 'missing' })));
    return log ? replaySnapshotLog(snapshotMft, this.#mft, log) : new Map();
  }

  /** @param until The first USN of the current journal. */
  async addOlderRecords(journal: UsnTable, until: number): Promise<void> {
    for (const { name, source, isCurrentJournal } of this.#journals) {
      const addsRecords = Math.max(source.dataStart ?? 0, journal.nextUsn) < Math.min(source.size, until);
      if (!isCurrentJournal || !addsRecords) continue;
      await readOptionalSource(this.#reader.diagnostics, name, () =>
        this.#reader.readJournalPages(name, source, (chunk, position) =>
          addSnapshotUsnPages(journal, chunk, position, until),
        ),
      );
    }
  }

  /** One diagnostic for each snapshot $J whose journal ID differs from the current one. */
  get skippedDiagnostics(): Diagnostic[] {
    const texts = this.#journals
      .filter(({ isCurrentJournal }) => !isCurrentJournal)
      .map(({ name }) => `${name} was not read: that journal has since been deleted or restarted`);
    return texts.map((text) => ({ kind: 'skipped', source: 'shadow copies', text }));
  }
}

export async function readShadowCopies(
  reader: MetadataReader,
  volume: NtfsVolume,
  diskVolumes: readonly ByteSource[],
  mft: MftTable,
): Promise<ShadowCopies | undefined> {
  const stores = await openVssStores(volume.source, diskVolumes, reader.diagnostics);
  if (stores.length === 0) return undefined;
  const record = findUsnJournalRecordNumber(mft);
  // Discard diagnostics here: damage to the current journal is reported when it is read.
  const id =
    record === undefined ? undefined : await readOptionalSource([], '$J', () => readUsnJournalId(volume, record));
  const shadowCopies = new ShadowCopies(reader, mft, id);
  for (const store of stores)
    await readOptionalSource(reader.diagnostics, store.name, () => shadowCopies.readSnapshot(store));
  return shadowCopies;
}

/**
 * Returns the stores, oldest first. A snapshot depends on all newer stores, so an unreadable store drops the older
 * ones.
 */
export async function openVssStores(
  currentVolume: ByteSource,
  diskVolumes: readonly ByteSource[],
  diagnostics: Diagnostic[],
) {
  const catalog = await readVssCatalog(currentVolume);
  const stores: SnapshotStore[] = [];
  for (const [index, { storeId, taken }] of [...catalog.snapshots.entries()].reverse()) {
    const name = `vss${index + 1}`;
    const store = await readOptionalSource(diagnostics, index === 0 ? name : `vss1 to ${name}`, async () =>
      VssStore.read(await findStoreLocation(storeId, catalog, diskVolumes), currentVolume, stores[0]?.store),
    );
    if (!store) break;
    stores.unshift({ name, taken, store });
  }
  return stores;
}

async function findStoreLocation(id: string, catalog: VssCatalog, diskVolumes: readonly ByteSource[]) {
  let location = catalog.stores.get(id);
  // Discard diagnostics here: errors in another volume are reported when that volume is scanned.
  for (const volume of diskVolumes)
    location ??= (await readOptionalSource([], id, () => readVssCatalog(volume)))?.stores.get(id);
  if (location) return location;
  throw new UnstompError('missing', 'the shadow storage is on a volume that is not in this image');
}

/**
 * Returns the UsnJournalID from $Max. It changes when the journal is recreated, or Windows detects unrecorded changes.
 */
async function readUsnJournalId(volume: NtfsVolume, record: number): Promise<string | undefined> {
  const stream = await volume.openStream(record, '$Max');
  return stream && stream.size >= UsnJournalMax.End
    ? (await readHead(stream, UsnJournalMax.End)).toString('hex', UsnJournalMax.JournalId)
    : undefined;
}

/**
 * Adds the records of a snapshot's $J from `journal.nextUsn` up to the USN `until`. In a volume image a record's USN
 * equals its offset, so any other record is stale: the snapshot was created before that page was written.
 */
function addSnapshotUsnPages(journal: UsnTable, chunk: Uint8Array, position: number, until: number): void {
  const view = toDataView(chunk);
  for (let page = 0; page < chunk.length && position + page < until; page += USN_PAGE_BYTES) {
    const end = Math.min(chunk.length, page + USN_PAGE_BYTES);
    for (let offset = page; position + end > journal.nextUsn;) {
      const length = getUsnRecordLength(view, offset, end);
      if (length === 0 || readUint64(view, getUsnBodyOffset(view, offset) + UsnBody.Usn) !== position + offset) break;
      journal.add(view, offset, length, position + offset);
      offset += length;
    }
  }
}

/** Reports each of `gaps`: a period that was purged from the journal before the next snapshot was created. */
export function describeUncoveredPeriods({ time }: UsnTable, gaps: readonly number[]): Diagnostic[] {
  const formatPeriod = (row: number) => `from ${formatTime(time.get(row - 1))} to ${formatTime(time.get(row))}`;
  return gaps.map((row) => ({
    kind: 'missing',
    source: '$J',
    text: `no copy of $J covers the time ${formatPeriod(row)}`,
  }));
}

/** Marks records with a wrong record number as damaged: a block that VSS did not preserve can contain any data. */
function markMisplacedRecords(snapshotMft: MftTable, chunk: Uint8Array, position: number): void {
  const { recordSize, kind } = snapshotMft;
  const view = toDataView(chunk);
  for (
    let offset = 0, record = position / recordSize;
    offset + recordSize <= chunk.length;
    offset += recordSize, record++
  ) {
    if (kind[record] !== RecordKind.Zeroed && !matchesRecordNumber(view, offset, record))
      kind[record] = RecordKind.Damaged;
  }
}

/** Returns the snapshot's times for each file whose $SI created or modified time differs in `currentMft`. */
function findChangedFiles(snapshotMft: MftTable, currentMft: MftTable): Map<number, SnapshotFile> {
  const changed = new Map<number, SnapshotFile>();
  const { created, modified } = snapshotMft.si;
  for (let record = 0; record < snapshotMft.count; record++) {
    if (!isSameFile(snapshotMft, currentMft, record)) continue;
    if (
      created.getTicksUntil(record, currentMft.si.created, record) === 0 &&
      modified.getTicksUntil(record, currentMft.si.modified, record) === 0
    )
      continue;
    changed.set(record, { created: created.get(record), modified: modified.get(record) });
  }
  return changed;
}

/** Replays the snapshot's `log` for each file that still exists in `currentMft`. */
function replaySnapshotLog(snapshotMft: MftTable, currentMft: MftTable, log: LogFile): Map<number, Replay> {
  const records = [...log.updates.keys()]
    .filter((record) => isSameFile(snapshotMft, currentMft, record))
    .sort((a, b) => a - b);
  const replays = records.map((record) => [record, replayRecord(log, snapshotMft, record)] as const);
  return new Map(replays.filter(([, { updates }]) => updates.length > 0));
}

function isSameFile(snapshotMft: MftTable, currentMft: MftTable, record: number): boolean {
  return (
    snapshotMft.kind[record] === RecordKind.File &&
    snapshotMft.isInUse(record) &&
    currentMft.matchesFileReference(record, snapshotMft.sequence[record])
  );
}
