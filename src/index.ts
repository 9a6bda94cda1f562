export { Case, type CaseOptions } from './case/case.ts';
export { addNote } from './case/notes.ts';
export { detectRecord, explainRecord } from './case/query/detect-record.ts';
export { type EpisodeRow, listEpisodes } from './case/query/episodes.ts';
export { type FileQuery, type FoundFile, findFiles } from './case/query/find-files.ts';
export { inspectMft, type RecordDetail } from './case/query/inspect-mft.ts';
export { inspectUsnJrnl, type JournalQuery, type JournalRecord } from './case/query/inspect-usnjrnl.ts';
export { AmbiguousFileError, type Target } from './case/query/locate.ts';
export { createRow as rowOf, type Row } from './case/query/row.ts';
export type { TimelineEvent } from './case/query/timeline/event.ts';
export { Timeline, type TimelineQuery } from './case/query/timeline/timeline.ts';
export { type Examination, type ExamineOptions, examineEvidence as examine } from './case/scan/examine.ts';
export type { SignedScan } from './case/scan/finding-refs.ts';
export { listEvidencePaths as piecesAmong } from './case/scan/hosts.ts';
export { type Scan, type ScanOptions, scanImage } from './case/scan/scan-image.ts';
export type * from './case/schema/bodies.ts';

export { addStamp, requestStamp, type SignedStamp } from './case/stamps.ts';
export {
  buildCaseState as standingOf,
  type CaseState,
  type FileState,
  groupCaseFindings as groupsOf,
  type HostState,
} from './case/state.ts';
export { proveLeaf } from './case/verify/prove-leaf.ts';
export { type CheckedDb, type DbVerification, type VerifyOptions, verifyDb } from './case/verify/verify-db.ts';
export { type LeafVerification, verifyCaseLeaf, verifyProof } from './case/verify/verify-leaf.ts';
export type { ErrorCode } from './core/error-codes.ts';
export { UnstompError } from './core/errors.ts';
export type { Verdict } from './engine/rules/judgement.ts';
export { listCleanRows as cleanRows } from './export/clean-rows.ts';
export type { Checkpoint } from './ledger/checkpoint.ts';
export type { Failure } from './ledger/failure.ts';
export { keygen, loadTrustedKeys } from './ledger/key-files.ts';
export { parseVerifierKey, type VerifierKey } from './ledger/verifier-key.ts';
export { type ReportResult, writeReport } from './report/write-report.ts';
