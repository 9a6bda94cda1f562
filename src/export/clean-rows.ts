import type { Row } from '../case/query/row.ts';
import type { Examination } from '../case/scan/examine.ts';
import { serializeTimes } from '../case/schema/json.ts';
import { FINDING, OUTCOMES } from '../engine/judged-volume.ts';

/**
 * Yields a `Row` for each clean record, for library users. The exporters write the same rows directly from the columns.
 */
export function* listCleanRows({ open, volumes }: Examination, withEvidence: boolean): Generator<Row> {
  for (const judged of volumes) {
    const { outcomes } = judged;
    for (let record = 0; record < outcomes.length; record++) {
      if (outcomes[record] <= FINDING) continue;
      const { sequence, path, si, fn, deleted, directory } = serializeTimes(judged.getFileFacts(record));
      const evidence = withEvidence ? { evidence: open.evidence } : {};
      const reason = OUTCOMES[outcomes[record]];
      const volume = judged.volume.name;
      yield {
        record,
        sequence,
        path,
        verdict: 'clean',
        reason,
        leaf: null,
        si,
        fn,
        changes: [],
        ...evidence,
        volume,
        deleted,
        directory,
      };
    }
  }
}
