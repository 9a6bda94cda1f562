import { memoizeByKey } from '../../core/maps.ts';
import { SystemRecord } from '../../ntfs/mft/file-record.ts';
import { RecordKind } from '../../ntfs/mft/mft-table.ts';
import type { Case } from '../case.ts';
import type { Examination } from '../scan/examine.ts';
import { encodeVerdictBody } from '../scan/scan-bodies.ts';
import type { Scan } from '../scan/scan-image.ts';
import type { LogEntry, VerdictBody } from '../schema/bodies.ts';
import { serializeTimes } from '../schema/json.ts';
import { locateRecord, type Target } from './locate.ts';

/** Returns the unsigned facts and verdict of `target`. */
export function explainRecord(examination: Examination, target: Target): VerdictBody {
  const { judged, record } = locateRecord(examination, target);
  return encodeVerdictBody(examination.open, judged.volume.name, judged.judgeRecord(record), true);
}

/** Builds the lazy indexes that histories use, by evaluating the system records. */
export function buildHistoryIndexes({ volumes }: Examination): void {
  for (const judged of volumes) {
    for (let record = 0; record <= SystemRecord.Root; record++) {
      if (judged.volume.mft.kind[record] === RecordKind.File) serializeTimes(judged.judgeRecord(record));
    }
  }
}

/** Signs the verdict of `target`, even if it is clean. */
export function detectRecord(signingCase: Case, { examination }: Scan, target: Target): Promise<LogEntry<VerdictBody>> {
  return signingCase.append(explainRecord(examination, target));
}

/** Per scan, the verdicts that are already signed, by file key. */
const getSignedVerdicts = memoizeByKey(
  ({ findings }: Scan) => new Map(findings.map((leaf) => [getFileKey(leaf.body.volume, leaf.body.file), leaf])),
);

/** Returns the leaf with the verdict of `target`, signing one only if none exists. */
export async function getOrSignVerdict(signingCase: Case, scan: Scan, target: Target): Promise<LogEntry<VerdictBody>> {
  const signed = getSignedVerdicts(scan);
  const { judged, record } = locateRecord(scan.examination, target);
  const key = getFileKey(judged.volume.name, judged.getFileFacts(record));
  const leaf = signed.get(key) ?? (await detectRecord(signingCase, scan, target));
  signed.set(key, leaf);
  return leaf;
}

/** Includes `sequence`, because an earlier file in the same record may have its own finding. */
function getFileKey(volume: string, { record, sequence }: Pick<VerdictBody['file'], 'record' | 'sequence'>): string {
  return `${record} ${sequence} ${volume}`;
}
