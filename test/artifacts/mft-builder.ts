import {
  AttributeType,
  encodeFileName,
  encodeFileRecord,
  encodeResidentAttribute,
  encodeStandardInformation,
  Namespace,
} from '../../synthetic-case/disk/file-record.ts';
import { applyFixups } from '../../synthetic-case/disk/struct.ts';
import { createUniformTimes, fromIso, type Times } from '../../synthetic-case/time.ts';

const RECORD_BYTES = 1024;
const ROOT = { record: 5, sequence: 5 };
const INSTALLED = fromIso('2015-01-05T08:00:00.1234567Z');

export interface FileSpec {
  /** Relative to the root. Missing parent directories are created. */
  path: string;
  record?: number;
  sequence?: number;
  /** The default for every timestamp that `si` and `fn` omit. */
  born?: bigint;
  si?: Partial<Times>;
  fn?: Partial<Times>;
  shortName?: string;
  links?: string[];
  isFolder?: boolean;
  isDeleted?: boolean;
}

/** Builds an $MFT with `files` and a Windows directory. Files without `record` are numbered from 101. */
export function buildMft(files: FileSpec[], { hasWindows = true } = {}): Buffer {
  const records = new Map<number, Buffer>();
  const usedRecords = new Set(files.map(({ record }) => record));
  const directories = new Map([['', ROOT]]);
  let nextRecord = 100;
  const ensureParent = (path) => ensureDirectory(path.slice(0, path.lastIndexOf('\\')));
  const ensureDirectory = (path) => directories.get(path.toUpperCase()) ?? addFile({ path, isFolder: true });

  function addFile({ path, record, sequence = 1, born = INSTALLED, si, fn, shortName, links = [], ...kind }: FileSpec) {
    const buildFileName = (
      linkPath,
      text = linkPath.split('\\').pop(),
      namespace = shortName ? Namespace.Long : Namespace.Both,
    ) => {
      const copy = { times: { ...createUniformTimes(born), ...fn }, size: 0, flags: 0x20, reparseTag: 0 };
      return encodeResidentAttribute(
        AttributeType.FileName,
        encodeFileName({ parent: ensureParent(linkPath), text, namespace }, copy),
      );
    };
    const attributes = [
      encodeResidentAttribute(
        AttributeType.StandardInformation,
        encodeStandardInformation({ ...createUniformTimes(born), ...si }, 0x20, 0),
      ),
      ...[path, ...links].map((linkPath) => buildFileName(linkPath)),
      ...(shortName ? [buildFileName(path, shortName, Namespace.Short)] : []),
      ...(kind.isFolder ? [] : [encodeResidentAttribute(AttributeType.Data, Buffer.from('content'))]),
    ];
    while (record === undefined) if (!usedRecords.has(++nextRecord)) record = nextRecord;
    const [inUse, directory] = [!kind.isDeleted, Boolean(kind.isFolder)];
    const header = { record, sequence: sequence + Number(!inUse), lsn: 0, linkCount: 1, inUse, directory };
    records.set(record, applyFixups(Buffer.concat([encodeFileRecord(header, attributes, RECORD_BYTES)], RECORD_BYTES)));
    if (directory) directories.set(path.toUpperCase(), { record, sequence });
    return { record, sequence };
  }

  addFile({ path: '\\$MFT', record: 0 });
  addFile({ path: '\\.', ...ROOT, isFolder: true });
  if (hasWindows) ensureDirectory('\\Windows');
  for (const file of files) addFile(file);
  const count = Math.max(...records.keys()) + 1;
  const buildEmptyRecord = (record) =>
    encodeFileRecord({ record, sequence: 1, lsn: 0, linkCount: 0, inUse: false, directory: false }, [], RECORD_BYTES);
  const mft = Buffer.alloc(count * RECORD_BYTES);
  for (let record = 0; record < count; record++) {
    mft.set(
      records.get(record) ?? applyFixups(Buffer.concat([buildEmptyRecord(record)], RECORD_BYTES)),
      record * RECORD_BYTES,
    );
  }
  return mft;
}
