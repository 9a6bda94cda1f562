// The text for each code of the rules. Sentences are signed, so changing one requires a new `RULES_VERSION`.

import { type FileTime, formatTime } from '../core/filetime.ts';
import { formatCount, formatList } from '../core/text.ts';
import type { Step } from './rules/judgement.ts';

/** For each reason of a `clean` verdict: the explanation, and the evidence for it. */
export const CAUSE_DESCRIPTIONS: Readonly<Record<string, readonly [explanation: string, evidence: string]>> = {
  consistent: ['No source contradicts its timestamps.', ''],
  rounded: [
    '$SI created was truncated to the second, as tar does.',
    'It is at most 4 seconds before the inferred creation time.',
  ],
  'clock-step': [
    'The file was created while the system clock was wrong.',
    'Many other files were created under the same clock.',
  ],
  'arrived-in-company': [
    'The file was installed, extracted or bulk-copied with its original dates.',
    'The same job created new directories for its files, or populated several at once.',
  ],
  'cloud-placeholder': [
    "A cloud sync client set the provider's timestamps.",
    'The file is marked as a cloud placeholder.',
  ],
  tunnelled: [
    'File system tunnelling restored $SI created from the previous file of this name.',
    'A journal shows the name being reused, with no call that set the timestamp.',
  ],
  'safe-save': [
    'A program saved by replacing a file, and preserved its $SI created.',
    'A journal shows the rename onto the old name, and $SI modified is recent.',
  ],
  downloaded: [
    "A BITS download set the server's date.",
    'The file was given a whole-second timestamp, unhidden and renamed within seconds.',
  ],
  'set-at-creation': [
    'A copy or a move set the timestamps while creating the file.',
    'Only $SI modified is old, or the timestamps are from the same day and match no forgery pattern.',
  ],
  'set-after-creation': [
    'An extraction or mirroring tool set the timestamps just after creating the file.',
    'Only $SI modified is old, or the timestamps are from the same day and match no forgery pattern.',
  ],
  'content-rewritten': [
    'The timestamps were set along with new content.',
    "They are from the same day, match no forgery pattern, and do not restore the file's earlier values.",
  ],
  copied: ['The file is a copy of another file.', 'A file of the same size has the same timestamps.'],
  routine: ['A recurring job wrote the file.', 'Similar files were written to the same location on many days.'],
  'creation-batch': [
    'An installer set the timestamps at the end of an installation.',
    'One bulk update covered files that had just been created together in new directories.',
  ],
  'folder-filled': ["The directory's timestamps were set after it was populated.", 'Files had just been added to it.'],
  'carried-over': [
    'The file kept an earlier $SI created, as after a move or a safe save.',
    'That value is from the same day and matches no forgery pattern, or the file was renamed and $SI modified is recent.',
  ],
  'attribute-change': [
    'The BASIC_INFO_CHANGE changed attributes only.',
    'The preceding data write may have been memory-mapped, which leaves $SI modified unchanged.',
  ],
};

/** A noun phrase for each cause, used to list those that are not ruled out. */
export const CAUSE_NAMES: Readonly<Record<string, string>> = {
  'arrived-in-company': 'an installer',
  'cloud-placeholder': 'a cloud sync client',
  tunnelled: 'file system tunnelling',
  'safe-save': 'a safe save (save by replacement)',
  downloaded: 'a BITS download',
  'set-at-creation': 'a copy that preserved timestamps',
  'set-after-creation': 'an extraction or mirroring tool',
  'content-rewritten': 'a copy or download over the file',
  copied: 'a sync with a file of the same size',
  routine: 'a recurring job',
  'creation-batch': "an installer's final bulk update",
  'folder-filled': 'a tool that populated the directory',
  'carried-over': 'a file created with earlier timestamps',
  'attribute-change': 'an attribute-only change',
  'time-sync': 'a timestamp-only sync',
  converted: 'an archiver that gave the file the timestamps of its source',
  updated: "an updater setting a newer version's date",
};

/** For each reason of a `clean` verdict: the words that follow a count of files in a summary. */
export const CAUSE_LABELS: Readonly<Record<string, string>> = {
  consistent: 'with no contradicted timestamp',
  rounded: 'with $SI created rounded to the second',
  'clock-step': 'created while the clock was wrong',
  'arrived-in-company': 'installed or extracted with their original dates',
  'cloud-placeholder': 'dated by a cloud sync client',
  tunnelled: 'given $SI created by file system tunnelling',
  'safe-save': 'saved by replacing a file',
  downloaded: 'dated by a BITS download',
  'set-at-creation': 'dated while being copied or moved',
  'set-after-creation': 'dated just after being extracted or mirrored',
  'content-rewritten': 'dated along with new content',
  copied: 'copied from a file with the same times',
  routine: 'written by a recurring job',
  'creation-batch': 'dated at the end of an installation',
  'folder-filled': 'directories dated after being filled',
  'carried-over': 'moved or saved with an earlier $SI created',
  'attribute-change': 'with only their attributes changed',
};

/** A `Step`, or its form in a leaf, where times are already text. */
export interface PrintableStep extends Pick<Step, 'rule' | 'outcome' | 'values'> {
  readonly stage: string;
}

/** `Step.values` formatted as text. Null values stay null. */
type FormattedValues = Readonly<Record<string, string | null>>;
type SentenceTemplate = string | ((values: FormattedValues, outcome: string) => string);

export function formatFieldName(field: string | null): string {
  return field === 'changed' ? 'entry-changed' : `${field}`;
}

/** Formats space-separated `fields`: "created changed" becomes "$SI created and entry-changed". */
export function formatSiFields(fields: string | null): string {
  return `$SI ${formatList(`${fields}`.split(' ').map(formatFieldName))}`;
}

const SOURCE_NAMES = new Map<string | null, string>([
  ['$FILE_NAME', '$FN'],
  ['shortcut', 'LNK'],
  ['shadow copy', 'VSS snapshot'],
]);

/** Returns the name that sentences use for the `source` of an observation. */
export function formatSource(source: string | null): string {
  return SOURCE_NAMES.get(source) ?? `${source}`;
}

/** The `detail` clause of each method. */
const METHOD_SENTENCES: Readonly<Record<string, SentenceTemplate>> = {
  cloned: ({ fields, donors }) =>
    `${fields === 'both' ? '$SI created and modified equal those' : `$SI ${fields} equals that`} ` +
    `of ${donors === '1' ? 'an unrelated file' : 'unrelated files'} to 100 ns`,
  'stomp-move-stomp': '$SI was set, copied into $FN by a move, and set again',
  shifted: ({ field }) => `${formatSiFields(field)} moved by whole minutes and kept its sub-second part`,
  typed: ({ fields }) => `${formatSiFields(fields)} ${fields?.includes(' ') ? 'have' : 'has'} a zero sub-second part`,
  'forged-changed': '$SI entry-changed was set too, which SetFileTime cannot do',
  uniform: ({ fields }) => `${formatSiFields(fields)} are equal to 100 ns`,
};

const GATE_SENTENCES: Readonly<Record<string, SentenceTemplate>> = {
  'no-time-set': 'No source shows a timestamp being set.',
  explained: 'Not tested, since an ordinary cause is shown.',
  unreadable: 'The MFT record cannot be read.',
  excursion: ({ source, from, to, process }) =>
    `${source} shows the clock set back at ${from}${process ? ` by ${process}` : ''}, and restored at ${to}.`,
  'no-call': (_, outcome) =>
    outcome === 'fail'
      ? 'The journals record no operation that set the timestamp.'
      : 'No journal has a record of this file.',
  unrecorded: ({ source, field }) => `${source} should record the change to ${formatSiFields(field)}, and does not.`,
  logged: ({ source, field, before, after, at, file, offset, lsn, process }) =>
    `${source} ${lsn ? `LSN ${lsn} (offset ${offset})` : offset ? `(${file}, offset ${offset})` : 'record initialization'} ` +
    `${before ? `changes ${formatSiFields(field)} from ${before}` : `sets ${formatSiFields(field)}`} to ${after}` +
    `${at ? `, at ${at}` : ''}${process ? `, by ${process}` : ''}.`,
  call: ({ source, usn, offset, at }) =>
    `${source} USN ${usn} (offset ${offset}) shows a BASIC_INFO_CHANGE or a name reuse at ${at} ` +
    'that can have set the timestamp. USN records do not contain $SI values.',
  witnessed: ({ source, field, before, file, offset, seen }) =>
    `${formatSource(source)} (${file}${offset === '0' ? '' : `, offset ${offset}`}) records this file ` +
    `${before ? `with ${formatSiFields(field)} ${before}` : 'before its $SI created'}` +
    `${seen ? `, at ${seen}. The timestamp changed after that` : ''}.`,
  chain: 'The transaction finished, and $LogFile has every later change up to the stored value.',
  'whole-life':
    'The USN journal covers the file since FILE_CREATE, so one of its BASIC_INFO_CHANGE records set the value.',
  'no-moment': 'No source records the timestamp change itself.',
  unfinished: '$LogFile does not record the end of the transaction.',
  'broken-chain': '$LogFile has no continuous chain of updates from there to the MFT record.',
  'older-than-journal': 'The file is older than the USN journal, so an earlier operation may have set the timestamp.',
  'broken-life': "Some of the file's USN records are missing.",
  'out-of-step': "The USN in $SI is not among the file's USN records.",
  'not-by-elimination': 'USN records do not contain $SI values, so they can prove a change to $SI created only.',
  'changed-attributes': 'That BASIC_INFO_CHANGE changed attributes, and may have changed nothing else.',
  'earlier-call': "The file also reused another file's name, so tunnelling may have set $SI created.",
  word: ({ source, value, file, offset }) =>
    `${formatSource(source)} gives ${value} (${file}${offset === '0' ? '' : `, offset ${offset}`}).`,
  agreement: ({ field, sources }, outcome) =>
    outcome === 'pass'
      ? `${formatList(`${sources}`.split(', ').map(formatSource))} agree on the original ${formatSiFields(field)}.`
      : outcome === 'fail'
        ? 'No two independent sources agree.'
        : `No second, independent source records the original ${formatSiFields(field)}.`,
  cause: ({ causes, field }, outcome) =>
    outcome === 'refuted'
      ? `Every ordinary cause of the change to ${formatSiFields(field)} was tested and ruled out.`
      : outcome === 'shown'
        ? CAUSE_DESCRIPTIONS[`${causes}`].join(' ')
        : `Not ruled out: ${`${causes}`
            .split(' ')
            .map((cause) => CAUSE_NAMES[cause])
            .join('; ')}.`,
  'call-unseen': 'No journal records the timestamp change, so not every ordinary cause can be tested.',
  'open-unseen': 'No USN record shows what else the program did while it had the file open.',
  'writes-unseen': 'No journal covers the change, so an overwrite or a clock change just before it may be unlogged.',
  'gap-nearby': 'USN records are missing near the change, and they may have shown an ordinary cause.',
  'rename-unseen': 'The file was renamed later, and no journal shows whether that was a safe save.',
  'two-clocks': 'Two sources give different times for the same event, so one of them is damaged.',
  'no-method': 'The $SI timestamps match no known forgery method.',
};

/** Clauses that follow "It ranks higher because" or "It ranks lower because". */
const RANK_SENTENCES: Readonly<Record<string, SentenceTemplate>> = {
  'journals-deny': 'no Windows API call can have made the change',
  'write-denied': '$SI modified contradicts a recorded data write',
  borrowed: "$SI created and modified equal an unrelated file's",
  shifted: 'the timestamp is the true one, shifted by whole minutes',
  'own-call': 'the timestamp was set separately from any data write',
  'impossible-times': 'its $SI timestamps cannot all be genuine',
  'linked-later': 'its PE link time is later than $SI modified',
  runnable: 'it is an executable or a script',
  'never-renamed': 'it was not renamed after its timestamps were set',
  'own-date': 'no unrelated file has the same $SI created',
  'old-folder': 'it was created in an existing directory',
  'odd-second': 'CAB, ZIP and FAT cannot store its odd second',
  'out-of-step': 'its MFT record was first allocated after $SI created',
  'package-date': 'installers leave such timestamps',
  mirrored: 'mirroring tools leave such timestamps',
  'small-package': 'small installers also put several files with one date in a new directory',
  'has-a-copy': 'a file of the same size has the same $SI modified',
  'update-dates': 'software updates leave such timestamps',
  'accessed-too': '$SI accessed was set too',
  'same-day': 'the timestamp moved by less than a day',
  rarity: ({ alike }) =>
    alike === '0'
      ? 'no other group on this volume is similar'
      : `${formatCount(Number(alike), 'other group')} on this volume ${alike === '1' ? 'is' : 'are'} similar`,
};

/** Formats a gate step as a sentence, and a method or rank step as a clause. */
export function formatStep({ stage, rule, outcome, values }: PrintableStep): string {
  const template =
    stage === 'rank' ? RANK_SENTENCES[rule] : outcome === 'matched' ? METHOD_SENTENCES[rule] : GATE_SENTENCES[rule];
  if (typeof template === 'string') return template;
  const texts: Record<string, string | null> = {};
  for (const name in values) {
    const value = values[name];
    texts[name] = typeof value === 'bigint' ? formatTime(value as FileTime) : value === null ? null : `${value}`;
  }
  return template(texts, outcome);
}
