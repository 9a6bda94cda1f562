import type { SignedScan } from '../case/scan/finding-refs.ts';
import type { LogEntry, VerdictBody } from '../case/schema/bodies.ts';
import { groupCaseFindings } from '../case/state.ts';
import { memoizeByKey } from '../core/maps.ts';

export type FindingLeaf = LogEntry<VerdictBody>;

/** The findings of one episode on one volume, most serious first. */
export interface FindingGroup {
  readonly id: string;
  readonly members: readonly FindingLeaf[];
}

export interface FindingIndex {
  /** Ordered by each group's first finding. */
  readonly groups: readonly FindingGroup[];
  /** Returns several findings if `record` was reused and more than one of its files has a finding. */
  getByRecord(volume: string, record: number): readonly FindingLeaf[];
}

/** Returns the index of `findings` by group and by record. It is cached per array. */
export function getFindingIndex({ findings }: Pick<SignedScan, 'findings'>): FindingIndex {
  return indexFindings(findings);
}

const indexFindings = memoizeByKey((findings: readonly FindingLeaf[]): FindingIndex => {
  const findingsByRecord = Map.groupBy(findings, ({ body }) => `${body.file.record} ${body.volume}`);
  return {
    groups: groupCaseFindings({ findings }).map((members) => ({ id: getGroupId(members[0]), members })),
    getByRecord: (volume, record) => findingsByRecord.get(`${record} ${volume}`) ?? [],
  };
});

/** Falls back to `leaf-INDEX`, because older rules assigned no group to a single finding. */
export function getGroupId({ index, body: { judgement } }: FindingLeaf): string {
  return judgement.group ?? `leaf-${index}`;
}
