import { type FileTime, parseTime, SECOND } from '../../core/filetime.ts';
import type { FileTree, TreeFile } from '../../evidence/file-tree.ts';
import { enforceLimit } from '../../evidence/limits.ts';
import type { Observation, RawObservation, Subject } from '../observation.ts';
import type { ArtifactReader, ParseResult } from '../parser.ts';
import { createDamageError, type DamageCollector } from '../structure.ts';
import { type Hive, type Key, parseHive, type ValueData } from './hive.ts';

/** The key of one program. A hive can contain both formats. */
interface Entry {
  readonly key: Key;
  readonly path: ValueData | undefined;
  readonly reference: Subject['reference'];
  readonly created?: ValueData;
  readonly linked?: { readonly time: FileTime | null; readonly data: ValueData };
}

/** A large Amcache has tens of thousands. */
const MAX_PROGRAM_COUNT = 500_000;
const UNIX_EPOCH = 116_444_736_000_000_000n;
/** The year of Windows NT. Earlier link times are constants, such as zero or Delphi's date in 1992. */
const MIN_LINK_TIME = parseTime('1993-01-01T00:00:00Z') as FileTime;
const LINK_DATE_PATTERN = /^(\d\d)\/(\d\d)\/(\d{4}) (\d\d:\d\d:\d\d)$/;
/** A file reference as two unpadded hexadecimal halves: the sequence number and 16 zero bits, then the record. */
const REFERENCE_PATTERN = /^([1-9a-f][0-9a-f]{0,3})0000([1-9a-f][0-9a-f]{0,7})$/i;
/** No sample allows comparing this value with its $MFT record, so it is not trusted to 100 ns. */
const CREATED_RESOLUTION = 2 * SECOND;

export function parseAmcache(file: TreeFile, reader: ArtifactReader, tree: FileTree): Promise<ParseResult> {
  return parseHive(file, reader, tree, readAmcache);
}

function readAmcache(hive: Hive, damage: DamageCollector): RawObservation[] {
  const root = hive.root.findSubkey('Root');
  if (!root) throw createDamageError('not an Amcache hive: no Root key');
  const observations: RawObservation[] = [];
  const forEachSubkey = (getParent: () => Key | undefined, visit: (key: Key) => void) =>
    damage.tryRead(() => {
      for (const openKey of getParent()?.listSubkeys() ?? []) damage.tryRead(() => visit(openKey()));
    });
  let programCount = 0;
  const addEntry = (entry: Entry) => {
    enforceLimit('the Amcache', ++programCount, MAX_PROGRAM_COUNT, 'programs');
    observations.push(...toObservations(entry));
  };
  forEachSubkey(
    () => root.findSubkey('File'),
    (volume) =>
      forEachSubkey(
        () => volume,
        (key) => addEntry(readFileEntry(key)),
      ),
  );
  forEachSubkey(
    () => root.findSubkey('InventoryApplicationFile'),
    (key) => addEntry(readInventoryEntry(key)),
  );
  return observations;
}

/** The format of Windows 8 to early 10: a key per volume, a subkey per file, and numeric value names. */
function readFileEntry(key: Key): Entry {
  const [path, created, linked] = key.readValues('15', '12', 'f');
  const [, sequence, record] = REFERENCE_PATTERN.exec(key.name) ?? [];
  return {
    key,
    path,
    reference: record ? { record: Number.parseInt(record, 16), sequence: Number.parseInt(sequence, 16) } : null,
    created,
    linked: linked && { data: linked, time: (UNIX_EPOCH + BigInt(linked.fields.u32(0)) * BigInt(SECOND)) as FileTime },
  };
}

function readInventoryEntry(key: Key): Entry {
  const [path, linked] = key.readValues('LowerCaseLongPath', 'LinkDate');
  const [, month, day, year, time] = LINK_DATE_PATTERN.exec(linked?.fields.readText('utf16le', 0) ?? '') ?? [];
  return {
    key,
    path,
    reference: null,
    linked: linked && { data: linked, time: parseTime(`${year}-${month}-${day}T${time}Z`) ?? null },
  };
}

type ObservationFields = Pick<
  Observation,
  'event' | 'relation' | 'value' | 'resolution' | 'at' | 'basis' | 'file' | 'offset'
>;

function toObservations({ key, reference, linked, ...entry }: Entry): RawObservation[] {
  const path = entry.path?.fields.readText('utf16le', 0) ?? '';
  const { time: keyWriteTime, filePosition } = key.lastWritten;
  if (keyWriteTime === null || !/^[a-z]:\\/i.test(path)) return [];

  // A key can be rewritten, so its write time is only an upper bound on the file's creation.
  const fieldSets: ObservationFields[] = [
    {
      event: 'first-seen',
      relation: 'not-after',
      value: keyWriteTime,
      resolution: 0,
      at: keyWriteTime,
      basis: 'clock',
      ...filePosition,
    },
  ];
  const created = entry.created?.fields.readTime(0);
  // Because keys are rewritten, the time at which this value was copied is unknown.
  if (entry.created && created)
    fieldSets.push({
      event: 'cached',
      relation: 'was',
      value: created,
      resolution: CREATED_RESOLUTION,
      at: null,
      basis: 'stored',
      ...entry.created.getFilePosition(0),
    });
  // Reproducible builds store a hash as the link time. Most hashes fall outside this range.
  if (linked?.time && linked.time >= MIN_LINK_TIME && linked.time <= keyWriteTime)
    fieldSets.push({
      event: 'linked',
      relation: 'not-before',
      value: linked.time,
      resolution: SECOND,
      at: keyWriteTime,
      basis: 'content',
      ...linked.data.getFilePosition(0),
    });

  const subject = { path, reference, serial: null, machine: null };
  return fieldSets.map((fields) => ({
    source: 'Amcache',
    field: 'created',
    before: null,
    process: null,
    subject,
    ...fields,
  }));
}
