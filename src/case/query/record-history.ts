import type { Examination } from '../scan/examine.ts';
import { encodeVerdictBody } from '../scan/scan-bodies.ts';
import type { VerdictBody } from '../schema/bodies.ts';
import type { Serialized } from '../schema/json.ts';
import { explainRecord } from './detect-record.ts';
import { inspectMft, type RecordDetail } from './inspect-mft.ts';
import { inspectUsnJrnl, type JournalRecord } from './inspect-usnjrnl.ts';
import { locateVolume, type Target } from './locate.ts';

/** The verdict on one file, with the metadata behind it. */
export interface Explanation {
  readonly body: VerdictBody;
  /** Null for an earlier file whose $MFT record has been reused. */
  readonly detail: Serialized<RecordDetail> | null;
  /** The $J records with this file's record and sequence numbers. */
  readonly journal: readonly JournalRecord[];
}

/** Explains the file in the `target` record, followed by each finding on an earlier file in the same record. */
export function explainRecordHistory(examination: Examination, target: Target): Explanation[] {
  const body = explainRecord(examination, target);
  const recordTarget = { record: body.file.record, volume: target.volume };
  const { volume, overwrittenFiles } = locateVolume(examination, target.volume);
  const usnRecords = volume.journal ? inspectUsnJrnl(examination, recordTarget).records : [];
  const selectUsnRecords = (sequence: number) => usnRecords.filter((entry) => entry.sequence === sequence);
  return [
    {
      body,
      detail: inspectMft(examination, recordTarget),
      journal: selectUsnRecords(volume.mft.getReferenceSequence(recordTarget.record)),
    },
    ...overwrittenFiles
      .filter(({ history }) => history.file.record === recordTarget.record)
      .map((overwrittenFile) => ({
        body: encodeVerdictBody(examination.open, body.volume, overwrittenFile, true),
        detail: null,
        journal: selectUsnRecords(overwrittenFile.history.file.sequence),
      })),
  ];
}
