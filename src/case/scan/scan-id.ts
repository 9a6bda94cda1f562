import { createHash } from 'node:crypto';
import { resolveRealPath } from '../../core/paths.ts';
import { canonicalizeJson } from '../../ledger/canonical-json.ts';
import type { ScanOpen } from '../schema/bodies.ts';
import type { ScanDraft } from './finding-refs.ts';

function computeId(value: object): string {
  return createHash('sha256').update(canonicalizeJson(value)).digest('hex').slice(0, 32);
}

/** Returns `body` with `scan` set to the hash of its other fields. */
export function assignScanId({ scan: _scan, ...body }: Omit<ScanOpen, 'scan'> & { scan?: string }): ScanOpen {
  return { ...body, scan: computeId(body) };
}

/** Equal for scans of the same bytes under the same rules, regardless of evidence name, release and retries. */
export function getScanContentKey({
  scan: _scan,
  evidence: _name,
  release: _release,
  retries: _retries,
  ...content
}: ScanOpen) {
  return computeId(content);
}

/** Returns an ID for `path`, since a leaf must not contain a local path. */
export function hashLocalPath(path: string): string {
  return computeId({ path: resolveRealPath(path) });
}

/** Returns the draft with `open` as its opening leaf. */
export function replaceScanOpen({ findingRefs, close }: ScanDraft, open: ScanOpen): ScanDraft {
  return { open, findingRefs, close: { ...close, scan: open.scan } };
}
