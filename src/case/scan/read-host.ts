import { dirname, resolve, sep } from 'node:path';
import { getErrorMessage, UnstompError } from '../../core/errors.ts';
import { resolveRealPath } from '../../core/paths.ts';
import { RELEASE } from '../../core/release.ts';
import { RULES_VERSION } from '../../engine/rules/version.ts';
import type { ScanBodies } from '../schema/bodies.ts';
import { createVerdictCounts } from '../state.ts';
import { type Examination, type ExamineOptions, examineEvidence } from './examine.ts';
import type { Host } from './hosts.ts';
import { buildScanBodies } from './scan-bodies.ts';
import { assignScanId, hashLocalPath } from './scan-id.ts';

export interface HostResult {
  readonly bodies: ScanBodies;
  /** Absent if the host was read in a worker, or could not be read. */
  readonly examination?: Examination;
}

/** Never throws: a host that cannot be read becomes a scan with no volumes, so that the case records the gap. */
export async function readHost(host: Host, options: ExamineOptions): Promise<HostResult> {
  try {
    const result = await examineEvidence(host.path, options);
    const examination = { ...result, open: assignScanId({ ...result.open, evidence: host.name }) };
    return { bodies: buildScanBodies(examination), examination };
  } catch (error) {
    return { bodies: createUnreadScan(host, error) };
  }
}

/** A scan with no volumes, by which the case records a host that could not be read. */
export function createUnreadScan({ path, name }: Host, error: unknown): ScanBodies {
  const code = error instanceof UnstompError ? error.code : 'unreadable';
  const open = assignScanId({
    kind: 'scan-open',
    rules: RULES_VERSION,
    release: RELEASE,
    evidence: name,
    place: hashLocalPath(path),
    volumes: [],
    refused: [{ name: 'evidence', code, cause: removeLocalDirectories(getErrorMessage(error), path) }],
  });
  const counts = createVerdictCounts(() => 0);
  return { open, findings: [], close: { kind: 'scan-close', scan: open.scan, counts, explained: {} } };
}

/** Removes the parent directories of `path` from `message`, since a leaf must not contain a local path. */
function removeLocalDirectories(message: string, path: string): string {
  const directories = [resolveRealPath(path), resolve(path), path]
    .map(dirname)
    .filter((directory) => directory.length > 1);
  return directories
    .sort((a, b) => b.length - a.length)
    .reduce((text, directory) => text.replaceAll(directory + sep, ''), message);
}
