// The state of every input of a scan, derived from its opening leaf. The exit status, the summaries, verification and
// the report all read this module. It runs in a browser too.
import type { Diagnostic } from '../ntfs/volume/volume.ts';
import type { ScanOpen } from './schema/bodies.ts';

type InputState = 'read' | 'not-evidence' | 'partial' | 'failed';

export interface InputGap {
  readonly state: 'partial' | 'failed';
  /** The name of the input's volume, or the input's own name if it is a volume or an archive. */
  readonly volume: string;
  /** True if the input is, or may contain, a whole volume. */
  readonly isVolume: boolean;
  readonly reason: string;
}

/** `missing` names no input, and `skewed` one that was read whole. */
const STATE_BY_NOTE_KIND: Readonly<Record<Diagnostic['kind'], InputState>> = {
  missing: 'not-evidence',
  skipped: 'not-evidence',
  skewed: 'read',
  damaged: 'partial',
  'cut-off': 'partial',
  lost: 'partial',
  changed: 'partial',
  unusable: 'failed',
};

/** A note of an unknown kind counts as `partial`. */
function getNoteState({ kind }: Pick<Diagnostic, 'kind'>): InputState {
  return Object.hasOwn(STATE_BY_NOTE_KIND, kind) ? STATE_BY_NOTE_KIND[kind] : 'partial';
}

export function isGapNote(note: Pick<Diagnostic, 'kind'>): boolean {
  return ['partial', 'failed'].includes(getNoteState(note));
}

/** Every input of the scan that was not read in full. */
export function listInputGaps({ volumes, refused }: Pick<ScanOpen, 'volumes' | 'refused'>): InputGap[] {
  return [
    ...refused.map(({ name, cause }): InputGap => ({ state: 'failed', volume: name, isVolume: true, reason: cause })),
    ...volumes.flatMap(({ volume, notes }) =>
      notes.filter(isGapNote).map((note) => ({
        state: getNoteState(note) as InputGap['state'],
        volume,
        isVolume: note.kind === 'cut-off',
        reason: note.text,
      })),
    ),
  ];
}
