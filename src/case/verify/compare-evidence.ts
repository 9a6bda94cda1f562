// Compares a verified case with its evidence. A signed volume fails unless the evidence reproduces it, and a given
// volume fails unless a scan covers it. Volumes are matched by hash, never by name.

import { UnstompError } from '../../core/errors.ts';
import { addToSet, appendToList } from '../../core/maps.ts';
import { formatList } from '../../core/text.ts';
import type { Verdict } from '../../engine/rules/judgement.ts';
import { RULES_VERSION } from '../../engine/rules/version.ts';
import { canonicalizeJson } from '../../ledger/canonical-json.ts';
import { type Failure, SOURCE_NOT_GIVEN } from '../../ledger/failure.ts';
import type { SourceSelection } from '../../ntfs/volume/volume.ts';
import { getVolumeIdentity, listSourceHashes } from '../identity.ts';
import type { Examination } from '../scan/examine.ts';
import type { Coverage, ScanClose, ScanOpen } from '../schema/bodies.ts';
import {
  compareVolume,
  createFieldFailures,
  createVerdictFailure,
  listDifferingFields,
  Rescan,
  type SignedVolume,
  type VolumeResult,
} from './compare-volume.ts';
import { getFileKey, type ScanClaims } from './signed-claims.ts';
import { createSelection, getSourcesKey, indexSources, listUnreadSources, subtractSources } from './sources.ts';

/** The known fields of `scan-open`. The evidence does not determine `scan`, `evidence`, `release` or `retries`. */
const SCAN_OPEN_FIELDS = ['kind', 'scan', 'rules', 'evidence', 'release', 'retries', 'volumes', 'refused'];

/** The result for one volume of one signed scan. */
export interface VolumeComparison {
  /** The index of the `scan-open` leaf. */
  readonly scan: number;
  readonly evidence: string;
  readonly volume: string;
  /**
   * `compared`: the scan was reproduced exactly from the sources that it lists. `files-only`: the scan has older rules,
   * so each of its timestamps, paths and programs was looked up in the evidence.
   */
  readonly result: 'compared' | 'files-only' | 'not-given';
  /** The number of verdict leaves that were compared. */
  readonly verdicts: number;
  /** The verdicts that differ when this release's rules scan all the given sources. */
  readonly changes: readonly VerdictChange[];
  /** The signed values that this form of the evidence does not contain. */
  readonly unchecked: readonly string[];
  /** The given sources that the scan did not read. */
  readonly unreadSources: readonly string[];
}

interface VerdictChange {
  /** Null for a new finding. */
  readonly leaf: number | null;
  readonly record: number;
  readonly path: string;
  readonly was: Verdict;
  readonly now: Verdict;
}

/** Reads the same evidence again, restricting the volume whose $MFT has hash `mftSha256` to `selection`. */
export type RereadEvidence = (mftSha256: string, selection: SourceSelection) => Promise<Examination>;

/** The data that is retained from a given volume after its `Examination` is released. */
interface GivenVolume {
  readonly label: string;
  readonly coverage: Coverage;
  readonly findings: ReadonlyMap<string, { record: number; path: string; verdict: Verdict }>;
  readonly reread: RereadEvidence;
}

interface VolumeCheck extends SignedVolume {
  /** The result with the fewest failures so far, and the volume that gave it. */
  best?: { result: VolumeResult; given: GivenVolume };
}

export class EvidenceComparison {
  readonly #checks: VolumeCheck[];
  readonly #checksByMft = new Map<string, VolumeCheck[]>();
  readonly #checksBySources = new Map<string, VolumeCheck[]>();
  readonly #givenByMft = new Map<string, GivenVolume[]>();
  readonly #givenKeys = new Set<string>();
  /** By $MFT hash: the number of given volumes. */
  readonly #givenCounts = new Map<string, number>();
  /** By $MFT hash: the keys of the read errors in the same evidence item. */
  readonly #givenReadErrors = new Map<string, Set<string>>();
  readonly #signedReadErrors = new Map<string, Set<string>>();
  readonly #failures: Failure[] = [];
  readonly #scans: readonly ScanClaims[];

  constructor(scans: readonly ScanClaims[]) {
    this.#scans = scans;
    const getScanKey = ({ open }: ScanClaims) => `${open.body.rules} ${listSourceHashes(open.body)}`;
    const completedScanKeys = new Set(scans.filter(({ close }) => close).map(getScanKey));
    this.#checks = scans.flatMap((scan) =>
      scan.open.body.volumes.map((coverage) => ({
        scan,
        coverage,
        claims: scan.verdicts.filter(({ volume }) => volume === coverage.volume),
        mustBeComplete: scan.close !== undefined || !completedScanKeys.has(getScanKey(scan)),
      })),
    );
    for (const check of this.#checks) {
      const { coverage, scan } = check;
      appendToList(this.#checksByMft, getVolumeIdentity(coverage), check);
      appendToList(this.#checksBySources, getSourcesKey(coverage), check);
      for (const readError of scan.open.body.refused) {
        addToSet(this.#signedReadErrors, getVolumeIdentity(coverage), getReadErrorKey(readError, scan.open.body.rules));
      }
    }
  }

  addEvidence(examination: Examination, reread: RereadEvidence): void {
    const { evidence, volumes } = examination.open;
    this.#addReadErrors(examination.open);
    for (const [volumeIndex, coverage] of volumes.entries()) {
      const mftSha256 = getVolumeIdentity(coverage);
      this.#givenCounts.set(mftSha256, (this.#givenCounts.get(mftSha256) ?? 0) + 1);
      // Identical hosts are compared once.
      const key = canonicalizeJson({ ...coverage, volume: '' });
      if (this.#givenKeys.has(key)) continue;
      this.#givenKeys.add(key);

      const rescan = new Rescan(examination, volumeIndex);
      const findings = new Map(
        rescan.bodies.findings.map(({ file, judgement: { verdict } }) => [
          getFileKey(file),
          { record: file.record, path: file.path, verdict },
        ]),
      );
      const given = {
        label: evidence + (volumes.length > 1 ? `, ${coverage.volume},` : ''),
        coverage,
        findings,
        reread,
      };
      appendToList(this.#givenByMft, mftSha256, given);
      for (const check of this.#checksBySources.get(getSourcesKey(coverage)) ?? []) {
        if (check.best?.result.failures.length === 0 || listUnreadSources(check.coverage, coverage).length > 0)
          continue;
        const result = compareVolume(check, rescan);
        if (!check.best || result.failures.length < check.best.result.failures.length) check.best = { result, given };
      }
    }
  }

  /** Call once, after the last `addEvidence`. */
  async finish(): Promise<{ volumes: VolumeComparison[]; failures: Failure[] }> {
    await this.#compareRemaining();
    const failures = [...this.#failures, ...this.#checks.flatMap(({ best }) => best?.result.failures ?? [])];
    const unreadSources = new Map<VolumeCheck, string[]>();
    for (const [mftSha256, givenVolumes] of this.#givenByMft) {
      for (const given of givenVolumes) failures.push(...this.#checkGivenVolume(mftSha256, given, unreadSources));
    }
    const checksByScan = Map.groupBy(this.#checks, ({ scan }) => scan);
    for (const scan of this.#scans) failures.push(...this.#checkScan(scan, checksByScan.get(scan) ?? []));
    const distinctFailures = new Map(failures.map((failure) => [`${failure.leaf} ${failure.message}`, failure]));
    return {
      volumes: this.#checks.map((check) => createVolumeComparison(check, unreadSources.get(check) ?? [])),
      failures: [...distinctFailures.values()],
    };
  }

  #addReadErrors({ evidence, volumes, refused }: ScanOpen): void {
    const hashes = volumes.map(getVolumeIdentity);
    for (const readError of refused) {
      const keys = [getReadErrorKey(readError, RULES_VERSION), getReadErrorKey(readError, 0)];
      for (const hash of hashes) for (const key of keys) addToSet(this.#givenReadErrors, hash, key);
      if (hashes.some((hash) => keys.some((key) => this.#signedReadErrors.get(hash)?.has(key)))) continue;
      const message = `no scan states that ${readError.name} of ${evidence} could not be read: ${readError.cause}`;
      this.#failures.push({
        code: 'coverage-differs',
        leaf: this.#checksByMft.get(hashes[0])?.at(-1)?.scan.open.index ?? null,
        message,
      });
    }
  }

  /** Rereads the evidence for scans whose sources equal those of no given volume. Equal scans share one read. */
  async #compareRemaining(): Promise<void> {
    const remaining = Map.groupBy(
      this.#checks.filter(({ best, coverage }) => !best && this.#givenByMft.has(getVolumeIdentity(coverage))),
      ({ coverage }) => canonicalizeJson({ ...coverage, volume: '' }),
    );
    for (const checks of remaining.values()) {
      const [{ coverage }] = checks;
      const mftSha256 = getVolumeIdentity(coverage);
      const [{ given }] = (this.#givenByMft.get(mftSha256) ?? [])
        .map((given) => ({
          given,
          missingCount: subtractSources(coverage, given.coverage).length,
          unreadCount: listUnreadSources(coverage, given.coverage).length,
        }))
        .sort((a, b) => a.missingCount - b.missingCount || a.unreadCount - b.unreadCount);
      const examination = await given.reread(mftSha256, createSelection(coverage));
      const volumeIndex = examination.open.volumes.findIndex(
        (candidate) => candidate.volume === given.coverage.volume && getVolumeIdentity(candidate) === mftSha256,
      );
      if (volumeIndex < 0) throw new UnstompError('changed', `${given.label} changed while it was being verified`);
      const rescan = new Rescan(examination, volumeIndex);
      for (const check of checks) check.best = { result: compareVolume(check, rescan), given };
    }
  }

  /** Checks the whole case against all the sources of `given`, regardless of which sources each scan read. */
  #checkGivenVolume(mftSha256: string, given: GivenVolume, unreadSources: Map<VolumeCheck, string[]>): Failure[] {
    const checks = this.#checksByMft.get(mftSha256) ?? [];
    const createMismatch = (problem: string, check = checks.at(-1)): Failure => ({
      code: 'evidence-mismatch',
      leaf: check?.scan.open.index ?? null,
      message: `${given.label} is not what was scanned: ${problem}`,
    });
    if (checks.length === 0) {
      const [firstCheck, secondCheck] = this.#checks;
      return [
        createMismatch(
          firstCheck && !secondCheck ? 'its $MFT has a different SHA-256' : 'no scan in this case read its $MFT',
          secondCheck ? undefined : firstCheck,
        ),
      ];
    }
    const failures: Failure[] = [];
    if (!checks.some(({ coverage }) => listUnreadSources(coverage, given.coverage).length === 0)) {
      const latest = checks[checks.length - 1];
      const unreadNames = listUnreadSources(latest.coverage, given.coverage);
      unreadSources.set(latest, unreadNames);
      const alteredNames = unreadNames.filter((name) =>
        checks.every(({ coverage }) =>
          indexSources(coverage)
            .values()
            .some((sourceName) => sourceName === name),
        ),
      );
      if (alteredNames.length > 0)
        failures.push(createMismatch(`its ${formatList(alteredNames, 5)} has a different SHA-256`));
    }
    const listedFileKeys = new Set(
      checks.flatMap(({ claims }) => claims.filter(({ verdict }) => verdict !== 'clean').map(getFileKey)),
    );
    const isReported = checks.some(({ best }) => best?.result.failures.some(({ code }) => code === 'finding-left-out'));
    for (const [fileKey, { record, path, verdict }] of isReported ? [] : given.findings) {
      if (verdict !== 'confirmed' || listedFileKeys.has(fileKey)) continue;
      const message = `no scan lists record ${record}, ${path}, which all the given sources confirm`;
      failures.push({ code: 'finding-left-out', leaf: checks[checks.length - 1].scan.open.index, message });
    }
    return failures;
  }

  /** Checks the fields that span a scan's volumes, if the $MFT of at least one volume was given. */
  #checkScan({ open, close }: ScanClaims, checks: readonly VolumeCheck[]): Failure[] {
    if (!checks.some(({ best }) => best)) return [];
    const { rules, refused, volumes } = open.body;
    const failures: Failure[] = [];
    const addMissingSource = (message: string) => failures.push({ code: SOURCE_NOT_GIVEN, leaf: open.index, message });
    const signedCounts = new Map<string, number>();
    for (const { coverage, claims, best } of checks) {
      const hash = getVolumeIdentity(coverage);
      signedCounts.set(hash, (signedCounts.get(hash) ?? 0) + 1);
      if ((signedCounts.get(hash) ?? 0) > (this.#givenCounts.get(hash) ?? 0))
        addMissingSource(`the scan also read the $MFT of ${coverage.volume}, which was not given`);
      if (!best?.result.totals) continue;
      for (const claim of claims) {
        const verdict = best.given.findings.get(getFileKey(claim))?.verdict ?? 'clean';
        const isReported = best.result.failures.some(({ leaf }) => leaf === claim.leaf);
        if (claim.verdict !== 'confirmed' || verdict === 'confirmed' || verdict === 'provisional' || isReported)
          continue;
        failures.push(createVerdictFailure(claim, verdict));
      }
    }
    const statedErrorKeys = new Set<string>();
    for (const readError of refused) {
      const key = getReadErrorKey(readError, rules);
      const isRepeated = rules === RULES_VERSION && statedErrorKeys.has(key);
      statedErrorKeys.add(key);
      if (!isRepeated && volumes.some((coverage) => this.#givenReadErrors.get(getVolumeIdentity(coverage))?.has(key)))
        continue;
      addMissingSource(`the scan could not read ${readError.name}, but the given evidence has no such read error`);
    }
    const unknownFields = Object.keys(open.body).filter((field) => !SCAN_OPEN_FIELDS.includes(field));
    failures.push(...createFieldFailures(open.index, unknownFields));

    const results = checks.map(({ best }) => best?.result);
    if (!close || failures.length > 0 || results.some((result) => !result?.totals || result.failures.length > 0))
      return failures;
    const totals = results.flatMap((result) => result?.totals ?? []);
    const { kind: _kind, scan: _scan, episodes = [], around = [], ...stated } = close.body;
    const actual = {
      counts: sumRecords(totals.map(({ counts }) => counts)),
      explained: sumRecords(totals.map(({ explained }) => explained)),
    };
    const fields =
      rules === RULES_VERSION ? listDifferingFields(stated, actual) : listImpossibleTotals(stated, actual.counts);
    if ([...episodes, ...around].some(({ volume }) => !volumes.some((coverage) => coverage.volume === volume)))
      fields.push('volume');
    return createFieldFailures(close.index, fields);
  }
}

/** Uses only the error code for older `rules`, because the message text varies between releases. */
function getReadErrorKey(readError: ScanOpen['refused'][number], rules: number): string {
  return rules === RULES_VERSION ? canonicalizeJson(readError) : readError.code;
}

function sumRecords(records: readonly Readonly<Record<string, number>>[]): Record<string, number> {
  const sums: Record<string, number> = {};
  for (const [key, value] of records.flatMap(Object.entries)) sums[key] = (sums[key] ?? 0) + value;
  return sums;
}

/**
 * Lists the fields of `stated` that no rules version could produce. Other rules may assign different verdicts, but to
 * the same number of files.
 */
function listImpossibleTotals(
  stated: Pick<ScanClose, 'counts' | 'explained'>,
  actualCounts: Record<string, number>,
): string[] {
  const sumValues = (record: Readonly<Record<string, number>>) => Object.values(record).reduce((a, b) => a + b, 0);
  const { counts, explained } = stated;
  // Each finding on an overwritten record adds one to the total.
  const isPossible = counts.clean <= sumValues(actualCounts) && sumValues(counts) >= actualCounts.clean;
  return [...(isPossible ? [] : ['counts']), ...(sumValues(explained) === counts.clean ? [] : ['explained'])];
}

function createVolumeComparison(
  { scan: { open }, coverage, claims, best }: VolumeCheck,
  unreadByCase: readonly string[],
): VolumeComparison {
  const names = { scan: open.index, evidence: open.body.evidence, volume: coverage.volume };
  if (!best?.result.totals)
    return { ...names, result: 'not-given', verdicts: 0, changes: [], unchecked: [], unreadSources: [] };
  const { result, given } = best;
  const signedFileKeys = new Set(claims.map(getFileKey));
  const changes: VerdictChange[] = [];
  for (const [fileKey, { record, path, verdict }] of given.findings) {
    if (!signedFileKeys.has(fileKey)) changes.push({ leaf: null, record, path, was: 'clean', now: verdict });
  }
  for (const { leaf, record, sequence, path, verdict } of claims) {
    const now = given.findings.get(getFileKey({ record, sequence }))?.verdict ?? 'clean';
    if (now !== verdict) changes.push({ leaf, record, path, was: verdict, now });
  }
  const unreadSources = [...new Set([...listUnreadSources(coverage, given.coverage), ...unreadByCase])];
  const isCurrent = open.body.rules === RULES_VERSION;
  return {
    ...names,
    result: isCurrent ? 'compared' : 'files-only',
    verdicts: claims.length,
    changes: isCurrent && unreadSources.length === 0 ? [] : changes,
    unchecked: result.unchecked,
    unreadSources,
  };
}
