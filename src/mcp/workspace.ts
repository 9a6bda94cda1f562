import { dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { Case, type CaseOptions } from '../case/case.ts';
import { type MetadataHash, readMetadataHashes } from '../case/query/metadata-hashes.ts';
import type { LogEntry } from '../case/schema/bodies.ts';
import type { Verification } from '../case/verify/verify-case.ts';
import { verifyDb } from '../case/verify/verify-db.ts';
import { isPathInside } from '../core/paths.ts';
import { createFailure, type Failure } from '../ledger/failure.ts';
import { AuditTrail, sanitizeArguments } from './audit-trail.ts';
import { Firewall, type Untrusted } from './firewall.ts';
import { type ProgressOptions, ScanCache } from './scan-cache.ts';
import type { EvidenceScope } from './scope.ts';

export type WorkspaceOptions = Omit<CaseOptions, 'evidence'>;

/** The state shared by all tools: the evidence scope, and the case and key that were fixed at startup. */
export class Workspace {
  readonly firewall = new Firewall();
  readonly trail: AuditTrail;
  readonly scans: ScanCache;
  readonly scope: EvidenceScope;
  readonly signingCase: Case;

  private constructor(scope: EvidenceScope, signingCase: Case) {
    this.scope = scope;
    this.signingCase = signingCase;
    this.trail = new AuditTrail(signingCase);
    this.scans = new ScanCache(signingCase, scope);
  }

  static async open(scope: EvidenceScope, caseDirectory: string, options: WorkspaceOptions = {}): Promise<Workspace> {
    return new Workspace(scope, await Case.open(caseDirectory, { ...options, evidence: [scope.path] }));
  }

  /** Returns the current scan of `imagePath`, and the `scanFields` that identify it in a result. */
  async getScan(imagePath: string, progress: ProgressOptions) {
    const { scan, changed } = await this.scans.get(this.scope.resolvePath(imagePath), progress);
    return {
      scan,
      scanIdentity: { scan: scan.open.body.scan, ...(changed ? { evidence_changed: true as const } : {}) },
    };
  }

  /** Hashes the metadata files at `path` again, bypassing the cache. */
  rehashEvidence(path: string, progress: ProgressOptions): Promise<MetadataHash[]> {
    // Evict the cached scan first, so that two parsed copies are never in memory together.
    this.scans.delete(path);
    return readMetadataHashes(path, { ...this.scope.options, ...progress });
  }

  /** Flushes the audit trail and verifies the case on disk. Also fails if the flush fails or the log has shrunk. */
  async verifyLedger(
    { signal, onProgress }: ProgressOptions = {},
    onLeaf: (leaf: LogEntry) => void = () => {},
  ): Promise<Verification> {
    const runFailures: Failure[] = await this.trail.flush().then(
      () => [],
      (error) => [createFailure(error, null)],
    );
    const { verification } = await verifyDb(this.signingCase.directory, [this.signingCase.key], {
      onLeaf,
      onProgress(done, total) {
        signal?.throwIfAborted();
        onProgress?.('ledger', done, total);
      },
    });
    const actualSize = verification.checkpoint?.size ?? 0;
    const expectedSize = this.signingCase.checkpoint?.size ?? 0;
    if (actualSize < expectedSize) {
      const message = `the log lost leaves during this run: expected at least ${expectedSize}, found ${actualSize}`;
      runFailures.push({ code: 'log-changed', leaf: null, message });
    }
    const failures = verification.verified ? runFailures : verification.failures;
    return { ...verification, verified: failures.length === 0, failures };
  }

  /** Removes local directory prefixes from `message` and marks it as untrusted. */
  markMessage(message: string): Untrusted {
    const directories = [this.scope.path, dirname(this.scope.path), dirname(resolve(this.signingCase.directory))];
    return this.firewall.markMessage(
      directories.reduce((text, directory) => text.replaceAll(directory + sep, ''), message),
    );
  }

  /** Returns `args` for an audit leaf, with handles restored to names and local paths made relative or redacted. */
  sanitizeArguments(args: unknown): unknown {
    const root = this.scope.path;
    return sanitizeArguments(args, (value) => {
      const text = this.firewall.restoreNames(value);
      if (!isAbsolute(text) && !text.startsWith('..')) return text;
      const path = resolve(root, text);
      return isPathInside(root, path) ? relative(root, path) || '.' : '[a path outside the evidence]';
    });
  }
}
