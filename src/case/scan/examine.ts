import { collectArtifactTimestamps, collectLinkTimes } from '../../artifacts/collect.ts';
import type { FlaggedFile } from '../../artifacts/pe/link-time.ts';
import { UnstompError } from '../../core/errors.ts';
import { formatTime } from '../../core/filetime.ts';
import { RELEASE } from '../../core/release.ts';
import { truncateList } from '../../core/text.ts';
import { limitYoungGeneration, tuneV8ForRules } from '../../core/v8-tuning.ts';
import { evaluateVolume, type VolumeEvaluation } from '../../engine/evaluate-volume.ts';
import { JudgedVolume } from '../../engine/judged-volume.ts';
import { RULES_VERSION } from '../../engine/rules/version.ts';
import { DEFAULT_VOLUME_NAME, type Evidence, type OpenOptions, type VolumeReadError } from '../../evidence/evidence.ts';
import { stopHashing } from '../../evidence/hashed-stream.ts';
import { openEvidence } from '../../evidence/open.ts';
import type { UsnTable } from '../../ntfs/usn/usn-table.ts';
import type { VolumeOptions } from '../../ntfs/volume/read-volume.ts';
import { readVolumes } from '../../ntfs/volume/read-volumes.ts';
import type { Coverage, Period, ScanOpen } from '../schema/bodies.ts';
import { artifactFileCodec, diagnosticCodec, metadataFileCodec, readErrorCodec } from '../schema/codecs.ts';
import { assignScanId } from './scan-id.ts';

const MAX_LISTED_CAUSE_COUNT = 8;
/** From this size on, V8's young generation is capped, which trades a few percent of time for memory. */
const LARGE_VOLUME_RECORD_COUNT = 500_000;

export interface ExamineOptions extends OpenOptions, VolumeOptions {
  /** True if the signer is not the demo key. If false, no verdict is `confirmed`. */
  readonly privateKey: boolean;
  /** The number of findings per volume to cache. The others are evaluated again on each use. */
  readonly maxCachedFindingCount?: number;
}

/** One evidence item, read and judged but not signed. It holds no open file. */
export interface Examination {
  readonly open: ScanOpen;
  readonly canConfirm: boolean;
  readonly volumes: readonly JudgedVolume[];
  readonly files: Evidence['files'];
}

/** Reads and judges every readable volume at `path`, and lists the others in `open.refused`. Throws if none is readable. */
export async function examineEvidence(path: string, options: ExamineOptions): Promise<Examination> {
  const evidence = await openEvidence(path, options);
  const volumes: JudgedVolume[] = [];
  const readErrors: VolumeReadError[] = [...evidence.readErrors];
  try {
    for await (const result of readVolumes(evidence, options)) {
      if ('cause' in result) readErrors.push(result);
      else {
        const artifactTimestamps = await collectArtifactTimestamps(result.volume, result.trees, options);
        stopHashing();
        tuneV8ForRules();
        if (result.volume.mft.count >= LARGE_VOLUME_RECORD_COUNT) limitYoungGeneration();
        const evaluation = evaluateVolume(
          result.volume,
          options.privateKey,
          artifactTimestamps,
          options.maxCachedFindingCount,
        );
        const enriched = await collectLinkTimes(
          artifactTimestamps,
          result.trees,
          listReadableFindings(evaluation),
          options,
        );
        volumes.push(new JudgedVolume(evaluation, enriched));
      }
    }
  } finally {
    await evidence.close();
  }
  if (volumes.length === 0) throw createNothingReadError(readErrors);
  return {
    open: buildScanOpen(evidence.label, volumes, readErrors),
    canConfirm: options.privateKey,
    volumes,
    files: evidence.files,
  };
}

/** The findings whose content can still be read. */
function* listReadableFindings({ findings, volumeIndex }: VolumeEvaluation): Generator<FlaggedFile> {
  for (const record of findings.keys()) {
    const { path, deleted, directory, si, fn } = volumeIndex.getFileFacts(record);
    if (deleted || directory || !si) continue;
    yield { record, path, existedBy: fn && fn.changed > si.changed ? fn.changed : si.changed };
  }
}

function createNothingReadError(readErrors: readonly VolumeReadError[]): UnstompError {
  const causes = readErrors.map(({ name, cause }) => (name === DEFAULT_VOLUME_NAME ? cause : `${name}: ${cause}`));
  return new UnstompError(readErrors[0].code, truncateList(causes, MAX_LISTED_CAUSE_COUNT).join('; '));
}

function buildScanOpen(
  evidence: string,
  volumes: readonly JudgedVolume[],
  readErrors: readonly VolumeReadError[],
): ScanOpen {
  const coverage = volumes.map(buildCoverage);
  return assignScanId({
    kind: 'scan-open',
    rules: RULES_VERSION,
    release: RELEASE,
    evidence,
    volumes: coverage,
    refused: readErrors.map(readErrorCodec.encode),
  });
}

export function buildCoverage({ volume, artifactTimestamps }: JudgedVolume): Coverage {
  const { name, mft, artifacts, journal, log, snapshots, diagnostics } = volume;
  return {
    volume: name,
    records: mft.count,
    artifacts: artifacts.map(metadataFileCodec.encode),
    journal: journal ? getJournalPeriod(journal, journal.count + journal.rangeRecordCount) : null,
    // $LogFile records have no timestamps, so the period is that of the USN records inside them.
    log: log ? getJournalPeriod(log.journal, log.parsed.records.length) : null,
    snapshots: snapshots.map(({ name, taken: usedNames }) => ({ name, taken: formatTime(usedNames) })),
    ...(artifactTimestamps.files.length > 0
      ? { witnesses: artifactTimestamps.files.map(artifactFileCodec.encode) }
      : {}),
    notes: [...diagnostics, ...artifactTimestamps.diagnostics].map(diagnosticCodec.encode),
  };
}

function getJournalPeriod({ count, time }: UsnTable, records: number): Period {
  if (count === 0) return { records, from: null, to: null };
  return { records, from: formatTime(time.get(0)), to: formatTime(time.get(count - 1)) };
}
