// Compares the signed leaves of one volume with a rescan of that volume from the same sources.

import { UnstompError } from '../../core/errors.ts';
import { formatList } from '../../core/text.ts';
import { RULES_VERSION } from '../../engine/rules/version.ts';
import { canonicalizeJson } from '../../ledger/canonical-json.ts';
import { type Failure, SOURCE_NOT_GIVEN } from '../../ledger/failure.ts';
import { isGapNote } from '../inventory.ts';
import { explainRecord } from '../query/detect-record.ts';
import type { Examination } from '../scan/examine.ts';
import { buildScanBodies } from '../scan/scan-bodies.ts';
import type { Coverage, ScanBodies, ScanClose, VerdictBody } from '../schema/bodies.ts';
import { EvidenceLookup } from './evidence-lookup.ts';
import {
  type Claim,
  getFileDigest,
  getFileKey,
  getJournalDigest,
  getVerdictDigest,
  type ScanClaims,
} from './signed-claims.ts';
import { isContainerNote, subtractSources } from './sources.ts';

const MAX_NAMED_SOURCE_COUNT = 5;

export interface SignedVolume {
  readonly scan: ScanClaims;
  readonly coverage: Coverage;
  readonly claims: readonly Claim[];
  /** False for an interrupted scan, which may lack findings, if the case also has a complete scan of its sources. */
  readonly mustBeComplete: boolean;
}

export interface VolumeResult {
  readonly failures: Failure[];
  /** The signed names and diagnostics that this form of the evidence does not contain. */
  readonly unchecked: string[];
  /** This volume's share of the `scan-close` totals. Undefined if a source was not given. */
  readonly totals?: Pick<ScanClose, 'counts' | 'explained'>;
}

/** One volume of the evidence, scanned as if it were the only one. */
export class Rescan {
  readonly examination: Examination;
  #bodies: ScanBodies | undefined;
  #findingsByFileKey: Map<string, VerdictBody> | undefined;

  constructor(examination: Examination, volumeIndex: number) {
    const open = { ...examination.open, volumes: [examination.open.volumes[volumeIndex]] };
    this.examination = { ...examination, open, volumes: [examination.volumes[volumeIndex]] };
  }

  get coverage(): Coverage {
    return this.examination.open.volumes[0];
  }

  get bodies(): ScanBodies {
    this.#bodies ??= buildScanBodies(this.examination);
    return this.#bodies;
  }

  findFinding(claim: Claim): VerdictBody | undefined {
    this.#findingsByFileKey ??= new Map(this.bodies.findings.map((body) => [getFileKey(body.file), body]));
    return this.#findingsByFileKey.get(getFileKey(claim));
  }

  /** Returns undefined if `claim.record` holds no file. */
  findVerdict(claim: Claim): VerdictBody | undefined {
    try {
      return this.findFinding(claim) ?? explainRecord(this.examination, { record: claim.record });
    } catch (error) {
      if (error instanceof UnstompError) return undefined;
      throw error;
    }
  }
}

/** @param rescan Must have read only sources that `signed` lists. */
export function compareVolume(signed: SignedVolume, rescan: Rescan): VolumeResult {
  const missingSources = subtractSources(signed.coverage, rescan.coverage);
  if (missingSources.length > 0) return compareWithoutSources(signed, rescan, missingSources);
  const isCurrent = signed.scan.open.body.rules === RULES_VERSION;
  const { failures, unchecked } = compareCoverage(signed, rescan.coverage, isCurrent);
  failures.push(...(isCurrent ? reproduceVerdicts(signed, rescan) : lookUpVerdicts(signed, rescan)));
  return { failures, unchecked, totals: rescan.bodies.close };
}

function compareWithoutSources({ scan, claims }: SignedVolume, rescan: Rescan, missingSources: string[]): VolumeResult {
  const message = `the scan read ${formatList(missingSources, MAX_NAMED_SOURCE_COUNT)}, which the given evidence does not contain with that SHA-256`;
  const failures: Failure[] = [{ code: SOURCE_NOT_GIVEN, leaf: scan.open.index, message }];
  const hasJournals = !missingSources.some((name) => /\$(?:J|LogFile)$/.test(name));
  for (const claim of claims) {
    const actual = rescan.findVerdict(claim);
    // Only $LogFile describes an overwritten record.
    if (!hasJournals && actual?.file.sequence !== claim.sequence) continue;
    const comparesJournals = hasJournals && !claim.assertions;
    if (
      actual &&
      getFileDigest(actual) === claim.fileDigest &&
      (!comparesJournals || getJournalDigest(actual) === claim.journalDigest)
    )
      continue;
    failures.push(createFactsFailure(claim, actual));
  }
  return { failures, unchecked: [] };
}

/** Iterates over the fields of `coverage` and `actual`, so that a field added later is also compared. */
function compareCoverage({ scan, coverage }: SignedVolume, actual: Coverage, isCurrent: boolean): VolumeResult {
  const leaf = scan.open.index;
  const unchecked: string[] = [];
  const [signedBoot, actualBoot] = [coverage, actual].map(({ artifacts }) =>
    artifacts.filter(({ name }) => name === '$Boot'),
  );
  const comparesBoot = signedBoot.length > 1 || signedBoot[0]?.size === actualBoot[0]?.size;
  if (!comparesBoot) unchecked.push('the hash of $Boot');
  if (coverage.volume !== actual.volume) unchecked.push('the volume name');

  const normalize = ({ volume: _volume, notes: _notes, artifacts, witnesses = [], ...rest }: Coverage) => ({
    ...rest,
    // An older release read fewer of a shadow copy's metadata files.
    artifacts: artifacts
      .filter(({ name }) =>
        name === '$Boot'
          ? comparesBoot
          : isCurrent || coverage.artifacts.some((signedItem) => signedItem.name === name),
      )
      .sort((a, b) => (a.name < b.name ? -1 : 1)),
    // An older parser may have extracted a different number of timestamps from the same file.
    witnesses: witnesses.map(({ path, facts, ...file }) => ({
      ...file,
      path: path.toUpperCase(),
      facts: isCurrent ? facts : 0,
    })),
  });
  const fields = listDifferingFields(normalize(coverage), normalize(actual));

  // Diagnostic text varies between releases, so for older rules only the source of each gap is compared.
  const getKey = (diagnostic: Coverage['notes'][number]) =>
    isCurrent ? canonicalizeJson(diagnostic).toUpperCase() : `${diagnostic.source} ${isGapNote(diagnostic)}`;
  const unmatched = [...actual.notes];
  const failures: Failure[] = [];
  for (const diagnostic of coverage.notes) {
    const index = unmatched.findIndex((other) => getKey(other) === getKey(diagnostic));
    if (index >= 0) unmatched.splice(index, 1);
    else if (!isCurrent || isContainerNote(diagnostic)) unchecked.push(`the diagnostic "${diagnostic.text}"`);
    else if (isGapNote(diagnostic) && !actual.artifacts.some(({ name }) => name === diagnostic.source)) {
      failures.push({
        code: SOURCE_NOT_GIVEN,
        leaf,
        message: `the given evidence does not produce the signed diagnostic "${diagnostic.text}"`,
      });
    } else fields.push('notes');
  }
  const isStated = (diagnostic: Coverage['notes'][number]) =>
    !isCurrent && coverage.notes.some((signedItem) => getKey(signedItem) === getKey(diagnostic));
  const isRequired = (diagnostic: Coverage['notes'][number]) =>
    isGapNote(diagnostic) ? diagnostic.kind !== 'changed' : isCurrent && !isContainerNote(diagnostic);
  if (unmatched.some((diagnostic) => isRequired(diagnostic) && !isStated(diagnostic))) fields.push('notes');
  return { failures: [...failures, ...createFieldFailures(leaf, fields)], unchecked };
}

function reproduceVerdicts(signed: SignedVolume, rescan: Rescan): Failure[] {
  const { scan, coverage, claims } = signed;
  const unsignedFindings = new Set(rescan.bodies.findings);
  const failures: Failure[] = [];
  for (const claim of claims) {
    const actual = rescan.findVerdict(claim);
    const isExpected = claim.asked || (actual !== undefined && unsignedFindings.delete(actual));
    if (!actual || getVerdictDigest(actual) !== claim.digest) {
      const isOtherVerdict = actual && actual.judgement.verdict !== claim.verdict;
      failures.push(
        isOtherVerdict ? createVerdictFailure(claim, actual.judgement.verdict) : createFactsFailure(claim, actual),
      );
    } else if (!isExpected) {
      failures.push(
        createClaimFailure(
          claim,
          `a scan of the evidence does not produce this additional finding for record ${claim.record}`,
        ),
      );
    }
  }
  failures.push(...createOmissionFailures(signed, [...unsignedFindings]));
  // A wrong or missing finding also changes `scan-close`, and is the more specific failure.
  if (!scan.close || failures.length > 0) return failures;
  const selectVolumeFields = ({ episodes, around }: ScanClose, volume: string) => {
    const filterByVolume = <Item extends { volume: string }>(items?: readonly Item[]) =>
      items?.filter((item) => item.volume === volume).map((item) => ({ ...item, volume: '' }));
    return { episodes: filterByVolume(episodes), around: filterByVolume(around) };
  };
  const fields = listDifferingFields(
    selectVolumeFields(scan.close.body, coverage.volume),
    selectVolumeFields(rescan.bodies.close, rescan.coverage.volume),
  );
  return createFieldFailures(scan.close.index, fields);
}

function lookUpVerdicts(signed: SignedVolume, rescan: Rescan): Failure[] {
  const { scan, coverage, claims } = signed;
  const isInVolume = ({ volume }: { volume: string }) => volume === coverage.volume;
  const episodes = scan.close?.body.episodes?.filter(isInVolume) ?? [];
  const events = scan.close?.body.around?.filter(isInVolume).flatMap((group) => group.events) ?? [];
  const lookup = new EvidenceLookup(
    rescan.examination.volumes[0],
    new Set([...claims, ...events].flatMap(({ record }) => record ?? [])),
    [
      ...claims.flatMap(({ assertions }) => assertions?.times ?? []),
      ...episodes.flatMap(({ from, to }) => [from, to]),
      ...events.map(({ time }) => time),
    ],
  );

  const failures: Failure[] = [];
  const omitted = new Set(rescan.bodies.findings.filter(({ judgement }) => judgement.verdict === 'confirmed'));
  for (const claim of claims) {
    const actual = rescan.findVerdict(claim);
    if (!actual || !claim.assertions || getFileDigest(actual) !== claim.fileDigest) {
      failures.push(createFactsFailure(claim, actual));
      continue;
    }
    if (claim.verdict !== 'clean' && !claim.asked) omitted.delete(actual);
    const missingValue = lookup.findMissingVerdictValue(claim.assertions, actual);
    if (missingValue)
      failures.push(
        createClaimFailure(claim, `the evidence for record ${claim.record} does not contain ${missingValue}`),
      );
  }
  failures.push(...createOmissionFailures(signed, [...omitted]));
  const missingValue = [
    lookup.findMissingEpisodeValue(episodes),
    ...events.map((event) => lookup.findMissingContextEvent(event)),
  ].find(Boolean);
  if (missingValue && scan.close) {
    failures.push({
      code: 'coverage-differs',
      leaf: scan.close.index,
      message: `the evidence does not contain ${missingValue}`,
    });
  }
  return failures;
}

function createOmissionFailures({ scan, mustBeComplete }: SignedVolume, omitted: readonly VerdictBody[]): Failure[] {
  return (mustBeComplete ? omitted : []).map(({ file, judgement }) => ({
    code: 'finding-left-out',
    leaf: scan.open.index,
    message: `the scan has no leaf for record ${file.record}, ${file.path}, which the evidence gives as ${judgement.verdict}`,
  }));
}

export function listDifferingFields(signed: object, actual: object): string[] {
  const encode = (body: object, field: string) => canonicalizeJson({ value: body[field as keyof object] });
  return Object.keys({ ...signed, ...actual }).filter((field) => encode(signed, field) !== encode(actual, field));
}

export function createFieldFailures(leaf: number, fields: readonly string[]): Failure[] {
  const message = `the evidence does not reproduce the signed value of ${formatList([...new Set(fields)])}`;
  return fields.length > 0 ? [{ code: 'coverage-differs', leaf, message }] : [];
}

export function createVerdictFailure(claim: Claim, actualVerdict: string): Failure {
  return createClaimFailure(
    claim,
    `the signed verdict is ${claim.verdict}, but the evidence gives ${actualVerdict} for record ${claim.record}`,
  );
}

function createFactsFailure(claim: Claim, actual: VerdictBody | undefined): Failure {
  const { record } = claim;
  return createClaimFailure(
    claim,
    actual
      ? `the signed facts differ from those of record ${record} in the evidence`
      : `the evidence has no file in record ${record}`,
  );
}

function createClaimFailure({ leaf }: Claim, message: string): Failure {
  return { code: 'finding-differs', leaf, message };
}
