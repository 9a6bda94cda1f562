import { UnstompError } from '../../core/errors.ts';
import { joinExtents } from '../byte-source.ts';
import { isIncomplete } from '../disk.ts';
import { createMissingSegmentError } from '../errors.ts';
import { getMemberName, type Member, peekMember, type SiblingFiles } from '../members.ts';
import { type ContentType, detectContentType } from '../signatures.ts';
import type { Disk } from './container.ts';

const SPLITTABLE_TYPES: readonly ContentType[] = [
  'disk',
  'ntfs',
  'ewf',
  'vhd',
  'vhdx',
  'vmdk',
  'qcow2',
  'zip',
  'gzip',
  'xz',
  'tar',
];

/** One interpretation of a file name as a stem and a counter: `disk.001`, `disk00`, `xaa`. */
interface NameSeries {
  readonly givenNumber: number;
  readonly firstNumbers: readonly number[];
  /** True for names that split tools write. Separate images are often `host01` and `host02`, but rarely `host.001`. */
  readonly isConventional: boolean;
  getName(number: number): string;
}

/** Joins the split image that `member` belongs to. Returns undefined if it belongs to none. */
export async function openSplit(member: Member, siblings: SiblingFiles): Promise<Disk | undefined> {
  for (const series of parseNameSeries(getMemberName(member))) {
    const findSegment = (number: number) => siblings.find(series.getName(number));
    const detectSegmentType = async (segment?: Member) =>
      segment ? peekMember(segment, detectContentType) : 'unknown';
    const first = series.firstNumbers.find(findSegment);
    if (first === undefined) {
      const isOrphanSegment = /\.\d{3}$/.test(getMemberName(member)) && (await detectSegmentType(member)) === 'unknown';
      if (isOrphanSegment) throw createMissingSegmentError(series.getName(1));
      continue;
    }
    const firstType = await detectSegmentType(findSegment(first));
    if (!SPLITTABLE_TYPES.includes(firstType)) continue;
    const laterTypes = await Promise.all(
      [findSegment(first + 1), series.givenNumber > first ? member : undefined].map(detectSegmentType),
    );
    if (
      laterTypes.some(
        (contentType) =>
          contentType === firstType || (!series.isConventional && SPLITTABLE_TYPES.includes(contentType)),
      )
    )
      continue;
    if (
      !series.isConventional &&
      !(await peekMember(findSegment(first) as Member, (source) => isIncomplete(source, firstType)))
    )
      continue;
    let last = first;
    while (findSegment(last + 1)) last++;
    if (series.givenNumber > last && laterTypes[1] === 'unknown')
      throw createMissingSegmentError(series.getName(last + 1));
    if (series.givenNumber > last || (last === first && !series.isConventional)) continue;
    return joinSegments(series, first, last, siblings);
  }
  return undefined;
}

async function joinSegments(series: NameSeries, first: number, last: number, siblings: SiblingFiles): Promise<Disk> {
  const extents = [];
  for (let number = first; number <= last; number++) {
    const source = await siblings.open(siblings.find(series.getName(number)) as Member);
    extents.push({ source, position: 0, length: source.size });
  }
  // A short segment would shift all later data. `split -n` writes segments that differ by one byte.
  const segmentBytes = extents.slice(0, -1).reduce((max, { length }) => Math.max(max, length), 0);
  const shortIndex = extents.slice(0, -1).findIndex(({ length }) => length < segmentBytes - 1);
  if (shortIndex >= 0) {
    throw new UnstompError(
      'cut-off',
      `segment ${series.getName(first + shortIndex)} has ${extents[shortIndex].length} bytes, expected ${segmentBytes}; copy it again`,
    );
  }
  return { source: joinExtents(extents), nextSegment: series.getName(last + 1) };
}

function parseNameSeries(name: string): NameSeries[] {
  const digits = /\d{1,6}$/.exec(name)?.[0];
  if (digits) return [createNameSeries(name, digits.length, '0123456789', [0, 1], /(?:\.|part)\d{2,}$/.test(name))];
  const letterCount = /[a-z]{2,4}$/i.exec(name)?.[0].length ?? 0;
  // "xaa" and "disk.aa" are conventional segment names, unlike other names that end in "aa".
  const hasSeparator = (width: number) => /(^x|[._-])$/.test(name.slice(0, -width));
  const widths = [4, 3, 2].filter((width) => width <= letterCount);
  return widths.map((width) => createNameSeries(name, width, 'abcdefghijklmnopqrstuvwxyz', [0], hasSeparator(width)));
}

function createNameSeries(
  name: string,
  width: number,
  alphabet: string,
  firstNumbers: number[],
  isConventional: boolean,
): NameSeries {
  const stem = name.slice(0, -width);
  const base = alphabet.length;
  const givenNumber = [...name.slice(-width).toLowerCase()].reduce(
    (sum, character) => sum * base + alphabet.indexOf(character),
    0,
  );
  const getName = (number: number) =>
    stem + [...number.toString(base).padStart(width, '0')].map((digit) => alphabet[parseInt(digit, base)]).join('');
  return { givenNumber, firstNumbers, isConventional, getName };
}
