import type { ArtifactTimestamps } from '../../src/artifacts/observation.ts';
import { createRow, type Row } from '../../src/case/query/row.ts';
import { type Examination, examineEvidence } from '../../src/case/scan/examine.ts';
import { buildScanBodies } from '../../src/case/scan/scan-bodies.ts';
import { compareBySeverity, judgeVolume } from '../../src/engine/judged-volume.ts';
import { createMemorySource } from '../../src/evidence/byte-source.ts';
import type { OpenOptions } from '../../src/evidence/evidence.ts';
import { listCleanRows } from '../../src/export/clean-rows.ts';
import type { Verdict } from '../../src/index.ts';
import { MetadataReader } from '../../src/ntfs/volume/metadata-reader.ts';
import type { Volume } from '../../src/ntfs/volume/volume.ts';
import type { MetadataBytes } from './injector/write-back.ts';

export interface ScanInput extends OpenOptions {
  readonly path: string;
}

export interface ScanOutput {
  /** In descending order of severity. */
  readonly findings: readonly Row[];
  readonly examination: Examination;
}

/** Returns the findings that a scan with a private key would sign. Runs `src` directly, in this process. */
export async function scanInProcess({ path, ...companions }: ScanInput): Promise<ScanOutput> {
  const examination = await examineEvidence(path, { ...companions, privateKey: true });
  const findings = buildScanBodies(examination).findings.map((body, index) => createRow({ index: index + 1, body }));
  return { findings, examination };
}

export function getAllRows({ findings, examination }: ScanOutput): Row[] {
  return [...findings, ...listCleanRows(examination, false)];
}

export function isAboveAnomaly<Judged extends Pick<Row, 'verdict'>>(row: Judged | undefined): row is Judged {
  return row?.verdict === 'confirmed' || row?.verdict === 'provisional';
}

/** The fields of `Row` that scoring needs. */
export interface Finding {
  readonly record: number;
  readonly sequence: number;
  readonly path: string;
  readonly verdict: Verdict;
  readonly reason: string;
  readonly group?: string | null;
}

export interface VolumeFindings {
  /** In descending order of severity. */
  readonly findings: readonly Finding[];
  /** Returns the reason code of a `record` that has no finding. */
  getCleanReason(record: number): string;
}

export async function readInMemory({ mft, journal }: MetadataBytes): Promise<Volume> {
  const reader = new MetadataReader({});
  return {
    name: 'injected',
    mft: await reader.readMft('$MFT', createMemorySource(mft)),
    journal: journal && (await reader.readJournal('$J', createMemorySource(journal))),
    snapshots: [],
    artifacts: reader.digests,
    diagnostics: reader.diagnostics,
  };
}

/** Returns the findings that a scan with a private key would make on `volume`, without building leaves. */
export function evaluateVolume(volume: Volume, artifactTimestamps?: ArtifactTimestamps): VolumeFindings {
  const judged = judgeVolume(volume, true, artifactTimestamps);
  const findings = judged.findings
    .map((record) => {
      const { sequence, path } = judged.getFileFacts(record);
      const { judgement } = judged.judgeRecord(record);
      const { verdict, reason, group, score } = judgement;
      return { record, sequence, path, verdict, reason, group, score };
    })
    .sort(compareBySeverity);
  return { findings, getCleanReason: (record) => judged.judgeRecord(record).judgement.reason };
}

/** Groups `findings` in order of first appearance. A finding with no group forms its own. */
export function groupFindings(findings: readonly Finding[]): Finding[][] {
  return [...Map.groupBy(findings, (finding) => finding.group ?? finding).values()];
}
