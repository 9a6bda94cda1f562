import { UnstompError } from '../../core/errors.ts';
import { MINUTE } from '../../core/filetime.ts';
import { formatList } from '../../core/text.ts';
import { type ByteSource, sliceSource } from '../../evidence/byte-source.ts';
import { JOURNAL_NAMES } from '../../evidence/collections/collection.ts';
import type { CollectedJournal, VolumeSource } from '../../evidence/evidence.ts';
import { filterTree, overlayTrees } from '../../evidence/file-tree.ts';
import { SystemRecord } from '../mft/file-record.ts';
import { LostRecordDetector } from '../mft/lost-records.ts';
import type { AttributeVisitor } from '../mft/mft-parser.ts';
import { findUsnJournalRecordNumber, type MftTable, RecordKind } from '../mft/mft-table.ts';
import { createVolumeTree, MftTree } from '../mft/mft-tree.ts';
import { ResidentFiles } from '../mft/resident-files.ts';
import type { UsnTable } from '../usn/usn-table.ts';
import { describeUncoveredPeriods, readShadowCopies, type ShadowCopies } from '../vss/shadow-copies.ts';
import { BOOT_SECTOR_BYTES } from './boot-sector.ts';
import { acceptJournal, type CheckedJournal, checkLogConsistency, checkUsnConsistency } from './journal-consistency.ts';
import { JournalMatcher } from './journal-matcher.ts';
import { allocateUsnTable, MetadataReader, type ReadOptions, readLogFile } from './metadata-reader.ts';
import { NtfsVolume } from './ntfs-volume.ts';
import { type Diagnostic, type OpenVolume, readOptionalSource, type Volume } from './volume.ts';

/** The longest interval between the copies of $J and the $MFT in a live collection. */
const MAX_COLLECTION_TICKS = 60 * MINUTE;

export interface VolumeOptions extends ReadOptions {
  readonly visit?: AttributeVisitor;
  /** Retains resident file content for `Volume.residentContent`. */
  readonly keepResident?: boolean;
}

type JournalRole = CollectedJournal['role'];

/** The metadata files of one volume. In a volume image, the journals are located through the parsed $MFT. */
interface MetadataSources {
  readonly mft: ByteSource;
  readonly boot: ByteSource | undefined;
  readonly volume?: NtfsVolume;
  openJournal(role: JournalRole, mft: MftTable): Promise<ByteSource | undefined>;
}

const MAX_NAMED_FILE_COUNT = 5;

const LIVE_VOLUME_DIAGNOSTIC: Diagnostic = {
  kind: 'skewed',
  source: 'evidence',
  text: 'the volume may have been in use while it was read, so its newest changes may be missing, and a later scan will have other hashes',
};

/** Reads a volume's metadata files. Only the $MFT is required: any other unusable source becomes a diagnostic. */
export async function openVolume(
  volumeSource: VolumeSource,
  options: VolumeOptions,
  matcher = new JournalMatcher(),
): Promise<OpenVolume> {
  const reader = new MetadataReader(options);
  const { diagnostics } = reader;
  const sources = await openMetadataSources(volumeSource, diagnostics);
  const { mft, resident, lostRecordDetector } = await readMftWithRetry(reader, volumeSource, sources.mft, options);
  const selection = options.selectSources?.(reader.digests[0].sha256);
  const isSelected = (source: string) => selection?.hasSource(source) ?? true;
  const { volume } = sources;
  const boot = isSelected('$Boot') ? sources.boot : undefined;
  const bootSector =
    boot && (await readOptionalSource(diagnostics, '$Boot', () => reader.readBootSector('$Boot', boot)));
  const diskVolumes = (volumeSource.kind === 'volume' && volumeSource.diskVolumes) || [];
  const shadowCopies =
    volume && isSelected('shadow copies')
      ? await readOptionalSource(diagnostics, 'shadow copies', () => readShadowCopies(reader, volume, diskVolumes, mft))
      : undefined;

  const readJournalByRole = <T>(
    role: JournalRole,
    read: (reader: MetadataReader, source: ByteSource) => Promise<CheckedJournal<T>>,
  ) =>
    readOptionalSource(diagnostics, JOURNAL_NAMES[role], async () => {
      const missingError = new UnstompError('missing', `${JOURNAL_NAMES[role]} is not in this evidence`);
      if (!isSelected(JOURNAL_NAMES[role])) throw missingError;
      const source = await sources.openJournal(role, mft);
      if (source) return read(reader, source);
      const selected =
        volumeSource.kind === 'collected' &&
        volumeSource.journals &&
        (await matcher.selectJournal(role, volumeSource.journals, reader, read));
      if (selected) return selected;
      throw missingError;
    });
  const journal = await readJournalByRole('usn', (reader, source) => readUsnJournal(reader, source, mft, shadowCopies));
  diagnostics.push(...(shadowCopies?.skippedDiagnostics ?? []));
  const log = await readJournalByRole('logfile', async (reader, source) => {
    const log = await readLogFile(reader, '$LogFile', source, mft, mft.clusterSize ?? bootSector?.clusterSize);
    return acceptJournal('$LogFile', log, checkLogConsistency(mft, log), reader.diagnostics);
  });
  diagnostics.push(
    ...lostRecordDetector.getDiagnostics({ journal, log }, Boolean(volumeSource.isLive)),
    ...(volumeSource.isLive ? [LIVE_VOLUME_DIAGNOSTIC] : []),
  );
  for (const text of volumeSource.skipped ?? []) diagnostics.push({ kind: 'skipped', source: 'evidence', text });

  if (volumeSource.kind === 'collected' && volumeSource.unassignedArtifacts?.length && isSelected('collection')) {
    const text = `${formatList(volumeSource.unassignedArtifacts, MAX_NAMED_FILE_COUNT)}: not used, since its location matches no single $MFT; move it into the directory of its $MFT`;
    diagnostics.push({ kind: 'unusable', source: 'collection', text });
  }

  const [collected, ...snapshotTrees] = (volumeSource.kind === 'collected' && volumeSource.trees) || [];
  const mftTree = volume ? createVolumeTree(volume, mft) : new MftTree(mft, resident as ResidentFiles);
  return {
    volume: {
      name: volumeSource.name,
      serial: bootSector?.serial,
      live: volumeSource.isLive,
      mft,
      residentContent: options.keepResident ? createResidentContentGetter(resident) : undefined,
      journal: journal?.value,
      log: log?.value,
      snapshots: shadowCopies?.snapshots ?? [],
      artifacts: reader.digests,
      diagnostics,
    },
    trees: [
      { snapshot: null, tree: collected ? overlayTrees(collected.tree, mftTree) : mftTree },
      ...snapshotTrees,
      ...(shadowCopies?.trees ?? []),
    ].map(({ snapshot, tree }) => ({
      snapshot,
      tree: selection ? filterTree(tree, ({ path }) => selection.hasFile((snapshot ?? '') + path)) : tree,
    })),
  };
}

/** Separate from `openVolume`, so that the closure does not retain that function's other variables. */
function createResidentContentGetter(resident: ResidentFiles | undefined): Volume['residentContent'] {
  return (record) => resident?.getContent(record);
}

/** Reads a live volume's $MFT twice if it has damaged records: a record that Windows is writing reads as torn. */
async function readMftWithRetry(
  reader: MetadataReader,
  volumeSource: VolumeSource,
  source: ByteSource,
  { visit, keepResident }: VolumeOptions,
) {
  const readOnce = async () => {
    const fork = reader.fork();
    let resident: ResidentFiles | undefined;
    let lostRecordDetector!: LostRecordDetector;
    const mft = await fork.readMft('$MFT', source, visit, (table) => {
      lostRecordDetector = new LostRecordDetector(table);
      if (volumeSource.kind === 'collected' || keepResident)
        resident = new ResidentFiles(table, source, Boolean(keepResident || source.isSequential));
      return (chunk, position) => {
        lostRecordDetector.push(chunk, position);
        resident?.push(chunk, position);
      };
    });
    return { fork, mft, resident, lostRecordDetector };
  };
  let result = await readOnce();
  if (volumeSource.isLive && result.mft.damage.size > 0) {
    const { damage } = result.mft;
    result = await readOnce();
    const transientRecords = [...result.mft.damage.keys()].filter((record) => !damage.has(record));
    for (const record of transientRecords) {
      result.mft.damage.delete(record);
      result.mft.kind[record] = RecordKind.Unused;
      const text = `record ${record} was being written while it was read, and was not judged`;
      result.fork.diagnostics.push({ kind: 'skewed', source: '$MFT', text });
    }
  }
  reader.merge(result.fork);
  return result;
}

async function openMetadataSources(volumeSource: VolumeSource, diagnostics: Diagnostic[]): Promise<MetadataSources> {
  if (volumeSource.kind === 'collected')
    return { mft: volumeSource.mft, boot: volumeSource.boot, openJournal: async (role) => volumeSource[role] };
  const volume = await NtfsVolume.open(volumeSource.source);
  const { volumeSize, clusterSize } = volume.boot;
  // Windows does not allow reading the last, partial cluster of a mounted volume.
  if (volumeSource.source.size < volumeSize - (volumeSource.isLive ? volumeSize % clusterSize : 0)) {
    const text = `the image is truncated: it has ${volumeSource.source.size} of the volume's ${volumeSize} bytes`;
    diagnostics.push({ kind: 'cut-off', source: 'evidence', text });
  }
  return {
    mft: volume.mft,
    boot: sliceSource(volumeSource.source, 0, BOOT_SECTOR_BYTES),
    volume,
    async openJournal(role, mft) {
      if (role === 'logfile') return volume.openStream(SystemRecord.LogFile);
      const record = findUsnJournalRecordNumber(mft);
      return record === undefined ? undefined : volume.openStream(record, '$J');
    },
  };
}

/**
 * Returns the ticks from the last USN record to the latest $SI changed time of a file whose USN is past the journal.
 */
function getUncoveredTailTicks(mft: MftTable, journal: UsnTable): number {
  let ticks = 0;
  for (let record = 0; record < mft.count; record++) {
    if (mft.usn[record] < journal.nextUsn || mft.kind[record] !== RecordKind.File) continue;
    ticks = Math.max(ticks, journal.time.getTicksUntil(journal.count - 1, mft.si.changed, record));
  }
  return ticks;
}

/** Reads $J, preceded by older records from `shadowCopies`, and appends its diagnostics to `reader`. */
async function readUsnJournal(
  reader: MetadataReader,
  source: ByteSource,
  mft: MftTable,
  shadowCopies: ShadowCopies | undefined,
): Promise<CheckedJournal<UsnTable>> {
  const { diagnostics } = reader;
  const journal = allocateUsnTable(source);
  await shadowCopies?.addOlderRecords(journal, source.dataStart ?? 0);
  const olderRowCount = journal.count;
  await reader.readJournal('$J', source, journal);
  if (journal.count === 0) {
    if (journal.unreadableBytes > 0) throw new UnstompError('not-journal', '$J contains no valid USN records');
    if (findUsnJournalRecordNumber(mft) !== undefined && mft.usn.some((usn) => usn > 0)) {
      throw new UnstompError(
        'not-journal',
        `$J has no records in its ${source.size} bytes, although the $MFT refers to some`,
      );
    }
    throw new UnstompError('missing', '$J is empty');
  }
  const result = acceptJournal('$J', journal, checkUsnConsistency(mft, journal), diagnostics);
  const missingTicks = getUncoveredTailTicks(mft, journal);
  if (result.consistency.aheadRecordCount > 0 && missingTicks > MAX_COLLECTION_TICKS) {
    const text = `$J is truncated: the $MFT refers to entries from ${Math.round(missingTicks / MINUTE)} minutes after its end`;
    diagnostics.push({ kind: 'damaged', source: '$J', text });
  }
  const uncoveredRows = journal.gaps.filter((row) => row <= olderRowCount && row < journal.count);
  diagnostics.push(...describeUncoveredPeriods(journal, uncoveredRows));
  const gapCount = journal.gaps.length - uncoveredRows.length;
  if (journal.unreadableBytes > 0 || gapCount > 0) {
    const text = `$J has ${journal.unreadableBytes} unreadable bytes and ${gapCount} gaps`;
    diagnostics.push({ kind: 'damaged', source: '$J', text });
  }
  return result;
}
