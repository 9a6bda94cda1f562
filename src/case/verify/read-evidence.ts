import { prefixErrorWithPath, UnstompError } from '../../core/errors.ts';
import { addToSet } from '../../core/maps.ts';
import { isUnreadScan } from '../identity.ts';
import { type ExamineOptions, examineEvidence } from '../scan/examine.ts';
import { listCandidateNames, listEvidencePaths, nameHosts } from '../scan/hosts.ts';
import { EvidenceComparison } from './compare-evidence.ts';
import type { ScanClaims } from './signed-claims.ts';

/**
 * Reads each evidence item in `evidencePaths`, and compares it with `scans`. Throws if an item is unreadable, unless
 * there are several items and the case records that one as unreadable.
 */
export async function compareWithEvidence(
  scans: readonly ScanClaims[],
  evidencePaths: readonly string[],
  options: ExamineOptions,
) {
  const paths = await listEvidencePaths(evidencePaths);
  const scanOpens = scans.map(({ open }) => open.body);
  const artifacts = scanOpens.flatMap(({ volumes }) => volumes.flatMap(({ artifacts }) => artifacts));
  const signedArtifacts = [
    ...new Map(artifacts.map((artifact) => [`${artifact.name} ${artifact.size} ${artifact.from}`, artifact])).values(),
  ];
  const retriedScanIds = new Set(scanOpens.flatMap((open) => (isUnreadScan(open) ? [] : (open.retries ?? []))));
  const unreadScanIdsByName = new Map<string, Set<string>>();
  for (const open of scanOpens)
    if (isUnreadScan(open) && !retriedScanIds.has(open.scan)) addToSet(unreadScanIdsByName, open.evidence, open.scan);

  /** Each unread scan accounts for one evidence item. */
  function takeUnreadScan(path: string): boolean {
    const scanIds = listCandidateNames(path)
      .map((name) => unreadScanIdsByName.get(name))
      .findLast((ids) => ids?.size);
    return scanIds?.delete([...scanIds][0]) ?? false;
  }

  const comparison = new EvidenceComparison(scans);
  for (const { path } of nameHosts(paths).hosts) {
    const readEvidence = (selectSources?: ExamineOptions['selectSources']) =>
      examineEvidence(path, { ...options, signedArtifacts, selectSources });
    const examination = await readEvidence().catch((error) => {
      const isUnreadable = error instanceof UnstompError && error.code !== 'not-found';
      return paths.length > 1 && isUnreadable && takeUnreadScan(path) ? undefined : prefixErrorWithPath(path)(error);
    });
    if (examination)
      comparison.addEvidence(examination, (mftSha256, selection) =>
        readEvidence((sha256) => (sha256 === mftSha256 ? selection : undefined)),
      );
  }
  return comparison.finish();
}
