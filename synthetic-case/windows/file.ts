import {
  AttributeType,
  type DuplicatedInformation,
  encodeFileName,
  encodeResidentAttribute,
  encodeStandardInformation,
  FileAttribute,
  type FileName,
  Namespace,
} from '../disk/file-record.ts';
import { upcase } from '../disk/system-files.ts';
import { createUniformTimes, type Times } from '../time.ts';

/** One hard link. `duplicatedInformation` is the state that $FN copied when the link was created. */
export interface Link {
  readonly parent: File;
  readonly name: string;
  readonly shortName?: string;
  readonly duplicatedInformation: DuplicatedInformation;
}

/** The driver's in-memory state of a file or directory. */
export class File {
  links: Link[] = [];
  times: Times;
  /** The times that the driver last assigned, ignoring values set by programs. */
  readonly systemTimes: Times;
  size = 0;
  reparseTag = 0;
  deleted = false;
  usn = 0;
  lsn = 0;
  /** The $SI value in the MFT record. It is stale until `flushStandardInformation` runs. */
  storedSi: Buffer;
  /** The USN reasons accumulated since the file's last handle was closed. */
  reasons = 0;
  handleCount = 0;
  /** Keyed by upper-case name. Undefined unless this is a directory. */
  readonly children?: Map<string, File>;
  readonly record: number;
  readonly sequence: number;
  flags: number;

  constructor(record: number, sequence: number, isDirectory: boolean, flags: number, creationTime: bigint) {
    this.record = record;
    this.sequence = sequence;
    this.flags = flags;
    this.times = createUniformTimes(creationTime);
    this.systemTimes = createUniformTimes(creationTime);
    this.storedSi = this.encodeSi();
    if (isDirectory) this.children = new Map();
  }

  get name(): string {
    return this.links[0].name;
  }

  get parent(): File {
    return this.links[0].parent;
  }

  get path(): string {
    const names = [];
    for (let file: File = this; file.parent !== file; file = file.parent) names.push(file.name);
    return `\\${names.reverse().join('\\')}`;
  }

  /** The sequence number in the MFT record, which deletion increments. */
  get storedSequence(): number {
    return this.deleted ? this.sequence + 1 : this.sequence;
  }

  getChild(name: string): File | undefined {
    return this.children?.get(upcase(name));
  }

  encodeSi(): Buffer {
    return encodeStandardInformation(this.times, this.flags, this.usn);
  }

  getDuplicatedInformation(): DuplicatedInformation {
    const flags = this.flags | (this.children ? FileAttribute.HasNameIndex : 0);
    return { times: { ...this.times }, size: this.size, flags, reparseTag: this.reparseTag };
  }

  /** Encodes $STANDARD_INFORMATION and every $FILE_NAME. */
  encodeLeadingAttributes(): Buffer[] {
    return [
      encodeResidentAttribute(AttributeType.StandardInformation, this.storedSi),
      ...this.links.flatMap(encodeNameAttributes),
    ];
  }
}

export function getFileNames({ parent, name, shortName }: Link): FileName[] {
  if (shortName === undefined) return [{ parent, text: name, namespace: Namespace.Posix }];
  if (shortName === name) return [{ parent, text: name, namespace: Namespace.Both }];
  return [
    { parent, text: shortName, namespace: Namespace.Short },
    { parent, text: name, namespace: Namespace.Long },
  ];
}

export function encodeNameAttributes(link: Link): Buffer[] {
  return getFileNames(link).map((name) =>
    encodeResidentAttribute(AttributeType.FileName, encodeFileName(name, link.duplicatedInformation)),
  );
}

/** Returns an 8.3 name. `record` replaces the hash that Windows uses for uniqueness. */
export function generateShortName(name: string, record: number): string {
  if (/^[\w$~-]{1,8}(\.\w{1,3})?$/.test(name)) return name;
  const extension = /\.\w{1,3}(?=\w*$)/.exec(name)?.[0] ?? '';
  return upcase(`${name.replace(/\W/g, '').slice(0, 2)}${record.toString(36).padStart(4, '0')}~1${extension}`);
}
