import { formatEstimate, isEstimated } from '../../case/query/estimate.ts';
import type { LogEntry } from '../../case/schema/bodies.ts';
import type { VolumeComparison } from '../../case/verify/compare-evidence.ts';
import type { Verification } from '../../case/verify/verify-case.ts';
import type { DbVerification } from '../../case/verify/verify-db.ts';
import type { LeafVerification } from '../../case/verify/verify-leaf.ts';
import type { ReportVerification } from '../../case/verify/verify-report.ts';
import { UNKNOWN_RULES } from '../../case/verify/verify-verdict.ts';
import { wrapLine } from '../../core/terminal.ts';
import { escapeUnsafeCharacters, formatCount, formatList, formatNumber } from '../../core/text.ts';
import { formatFailure, SOURCE_NOT_GIVEN, TEXT_CONVERTED } from '../../ledger/failure.ts';

type CaseResult = Verification & Partial<DbVerification>;
type Outcome = Pick<Verification, 'verified' | 'signer' | 'checkpoint' | 'failures'>;

const MAX_LINE_COUNT = 20;
const VALUE_COLUMN = 15;
/** Failure codes that mean a check could not be run, rather than that it found a mismatch. */
const INCONCLUSIVE_CODES = new Set([TEXT_CONVERTED, UNKNOWN_RULES, SOURCE_NOT_GIVEN]);

export function* formatVerification(result: CaseResult): Generator<string> {
  yield* formatOutcome(result, listCaveats(result));
  yield* formatField('incomplete', truncateLines(listIncompleteScans(result), 'scan'));
  yield* formatField('not read', truncateLines(listUnreadScans(result), 'scan'));
  yield* formatField('read in part', truncateLines(listPartialScans(result), 'scan'));
  yield* formatField('read later', truncateLines(listRetriedScans(result), 'scan'));
  if (result.excludedLeaves.length > 0) {
    const soundCount = (result.checkpoint?.size ?? 0) - result.excludedLeaves.length;
    yield* formatField('sound', [`the other ${formatCount(soundCount, 'leaf', 'leaves')}, which unstomp report shows`]);
  }
  if (!result.verified) return;
  yield* formatField('stamped', truncateLines(listTrustedStamps(result), 'stamp'));
  yield* formatField('checked', listCompletedChecks(result));
  yield* formatField('today', truncateLines(listChangedVerdicts(result), 'file'));
  yield* formatField('not checked', listOmittedChecks(result));
}

export function* formatReportVerification({ verified, cases }: ReportVerification): Generator<string> {
  if (cases.length > 1) {
    const status = getStatusLabel(cases.flatMap(({ failures }) => failures));
    const caveats = verified
      ? new Set(cases.flatMap((result, index) => listCaveats(result).map((text) => `Case ${index + 1}: ${text}`)))
      : [];
    yield [`${status}: the report holds ${cases.length} cases.`, ...truncateLines([...caveats], 'remark')].join(' ');
  }
  for (const [index, result] of cases.entries()) {
    if (cases.length > 1) yield* ['', `Case ${index + 1}`];
    yield* formatVerification(result);
  }
  yield '';
  yield 'This checked the ledgers embedded in the report, not the page’s code, which decides what the page shows.';
  yield 'To be sure of that too, make the report again from the case.';
}

export function* formatLeafVerification(result: LeafVerification): Generator<string> {
  const isUnknown = result.leaf?.body.kind === 'unknown';
  yield* formatOutcome(result, [
    ...result.rederiveWith.map((release) => `Its verdict is of older rules: only ${release} can re-derive it.`),
    ...(isUnknown ? ['Only a newer release can read this leaf.'] : []),
  ]);
  if (!result.leaf) return;
  const { index, body } = result.leaf;
  yield* formatField(`leaf ${index}`, describeLeafBody(result.leaf));
  yield* formatField('checked', [
    'its signature, and its place under the checkpoint',
    ...(result.rederived ? ['its verdict, re-derived from its facts'] : []),
  ]);
  yield* formatField('not checked', [
    ...(body.kind === 'verdict' && !result.rederived
      ? [describeOlderRulesCheck(`its verdict, of rules version ${body.rules}`)]
      : []),
    'the rest of the case, and whether the facts are in the evidence (verify-db --evidence)',
  ]);
}

function getStatusLabel(failures: Outcome['failures']): string {
  if (failures.length === 0) return 'Verified';
  return failures.every(({ code }) => INCONCLUSIVE_CODES.has(code)) ? 'Could not be verified' : 'FAILED';
}

/** Returns the caveats for the first line, which may be the only line that is read. */
function listCaveats(result: CaseResult): string[] {
  const { otherRules, rederiveWith, unknownKinds, scans, evidence } = result;
  const unknownLeafCount = unknownKinds.reduce((sum, { leaves }) => sum + leaves, 0);
  const completeScanIds = new Set(scans.filter(({ close }) => close !== null).map(({ scan }) => scan));
  const caveats: [number, (count: number) => string][] = [
    [
      otherRules,
      (count) => `Only ${formatList(rederiveWith)} can re-derive its ${formatCount(count, 'verdict')} of older rules.`,
    ],
    [unknownLeafCount, (count) => `Only a newer release can read ${formatNumber(count)} of its leaves.`],
    [
      scans.filter(({ scan }) => !completeScanIds.has(scan)).length,
      (count) => `${formatCount(count, 'scan was', 'scans were')} never finished.`,
    ],
    [listUnreadScans(result).length, (count) => `${formatCount(count, 'scan')} could read nothing.`],
    [listPartialScans(result).length, (count) => `${formatCount(count, 'scan')} could read only part of the evidence.`],
    [
      evidence?.filter(({ unreadSources }) => unreadSources.length > 0).length ?? 0,
      (count) => `${formatCount(count, 'volume was', 'volumes were')} scanned from fewer sources than were given.`,
    ],
    [listChangedVerdicts(result).length, (count) => `A scan today says otherwise of ${formatCount(count, 'file')}.`],
    [
      evidence?.filter((volume) => volume.result === 'not-given').length ?? 0,
      (count) => `The evidence of ${formatCount(count, 'volume')} was not given.`,
    ],
  ];
  return caveats.flatMap(([count, formatCaveat]) => (count > 0 ? formatCaveat(count) : []));
}

function* formatOutcome(
  { verified, signer, checkpoint, failures }: Outcome,
  caveats: readonly string[],
): Generator<string> {
  yield [`${getStatusLabel(failures)}.`, ...(verified ? caveats : [])].join(' ');
  const messages = failures.map((failure) => `${formatFailure(failure)} [${failure.code}]`);
  for (const cause of truncateLines(messages, 'failure')) yield `  ${escapeUnsafeCharacters(cause)}`;
  if (failures[0]?.code === 'untrusted-signer') yield '  If you trust that signer, give their public key with --key.';
  if (signer)
    yield* formatField('signer', [
      signer.key,
      ...(signer.demo ? ['the public demo key: anyone can sign with it'] : []),
    ]);
  if (checkpoint)
    yield* formatField('log', [`${formatCount(checkpoint.size, 'leaf', 'leaves')}, root ${checkpoint.root}`]);
}

function listIncompleteScans({ scans }: CaseResult): string[] {
  const completeScanStarts = new Map(scans.flatMap(({ scan, open, close }) => (close === null ? [] : [[scan, open]])));
  return scans
    .filter(({ close }) => close === null)
    .map(({ scan, evidence, open }) => {
      const effect = completeScanStarts.has(scan)
        ? `it is whole from leaf ${completeScanStarts.get(scan)}`
        : 'findings may be missing';
      return `the scan of ${evidence} from leaf ${open} has no closing leaf; ${effect}`;
    });
}

function listUnreadScans({ scans }: CaseResult): string[] {
  return scans
    .filter(({ unread, retried }) => unread && !retried)
    .map(({ evidence, open }) => `${evidence}: leaf ${open} says why`);
}

function listPartialScans({ scans }: CaseResult): string[] {
  return scans
    .filter(({ unread, gaps }) => !unread && gaps > 0)
    .map(
      ({ evidence, open, gaps }) => `${evidence}: leaf ${open} names ${formatCount(gaps, 'input')} not read in full`,
    );
}

function listRetriedScans({ scans }: CaseResult): string[] {
  return scans
    .filter(({ retried }) => retried)
    .map(({ evidence, open }) => `${evidence}: unread in leaf ${open}; the signer states that a later scan read it`);
}

function listTrustedStamps({ stamps = [] }: CaseResult): string[] {
  return stamps
    .filter(({ trusted }) => trusted)
    .map(
      ({ leaf, size, time, authority }) =>
        `leaves 0 to ${size - 1} existed by ${time} (leaf ${leaf}, from ${authority})`,
    );
}

function listChangedVerdicts({ evidence }: CaseResult): string[] {
  return (evidence ?? []).flatMap((volume) =>
    volume.changes.map(({ leaf, record, path, was, now }) => {
      const previous = leaf === null ? 'a new finding' : `${was} in leaf ${leaf}`;
      return `${now}, ${previous}: ${volume.evidence}, ${volume.volume}, record ${record}, ${path}`;
    }),
  );
}

function* listCompletedChecks({ rederived, scans, since, evidence }: CaseResult): Generator<string> {
  const completeCount = scans.filter(({ close, unread }) => close !== null && !unread).length;
  yield `the signer, every signature, the root, and the counts of ${formatCount(completeCount, 'complete scan')}`;
  yield `${formatCount(rederived, 'verdict')}, re-derived from the signed facts`;
  if (since) yield `the log only grew since it had ${formatCount(since.size, 'leaf', 'leaves')}`;
  const givenVolumes = (evidence ?? []).filter(({ result }) => result !== 'not-given');
  const describeMatch = (volume: VolumeComparison) => {
    const verdicts = formatCount(volume.verdicts, 'verdict');
    const conclusion =
      volume.result === 'compared'
        ? `a new scan agrees with its ${verdicts}`
        : `the files, times and programs in its ${verdicts} are in the evidence`;
    return `${formatVolumeLabel(volume)}: the same hashes, and ${conclusion}`;
  };
  yield* truncateLines(givenVolumes.map(describeMatch), 'volume');
  if (
    givenVolumes.length > 0 &&
    givenVolumes.every(({ result, unreadSources }) => result === 'compared' && unreadSources.length === 0)
  )
    yield 'no finding in that evidence is left out';
}

function* listOmittedChecks(result: CaseResult): Generator<string> {
  const { otherRules: olderCount, unknownKinds, since, evidence, stamps = [], checkpoint } = result;
  if (olderCount > 0) yield describeOlderRulesCheck(`${formatCount(olderCount, 'verdict')} of older rules`);
  const kinds = unknownKinds.map(
    ({ kind, leaves }) => `${formatCount(leaves, 'leaf', 'leaves')} of the unknown kind ${kind}`,
  );
  yield* truncateLines(kinds, 'kind');
  if (!since) yield 'whether the log was rolled back or signed afresh (--since CHECKPOINT)';
  if (!evidence) yield 'whether the facts are in the evidence, and no finding is left out (--evidence EVIDENCE)';
  const uncheckedItems = (evidence ?? []).flatMap((volume) =>
    (volume.result === 'not-given'
      ? ['its evidence was not given']
      : [...volume.unchecked, ...volume.unreadSources.map((name) => `${name}, which its scan did not read`)]
    ).map((subject) => `${formatVolumeLabel(volume)}: ${subject}`),
  );
  yield* truncateLines(uncheckedItems, 'line');
  const untrustedStamps = stamps.filter(({ trusted }) => !trusted);
  yield* truncateLines(
    untrustedStamps.map(
      ({ leaf, time }) => `who made the time stamp in leaf ${leaf}, which claims ${time} (--tsa-cert FILE)`,
    ),
    'stamp',
  );
  const stampedCount = Math.max(0, ...stamps.filter(({ trusted }) => trusted).map(({ size }) => size));
  const unstampedCount =
    (checkpoint?.size ?? 0) - stampedCount - stamps.filter(({ leaf }) => leaf >= stampedCount).length;
  if (stampedCount > 0 && unstampedCount > 0)
    yield `when ${formatCount(unstampedCount, 'later leaf was', 'later leaves were')} signed: no stamp covers them`;
}

function describeOlderRulesCheck(subject: string): string {
  return `${subject}: checked only for four passed gates and a private key behind each confirmed`;
}

function formatVolumeLabel({ evidence, volume, scan }: VolumeComparison): string {
  return `${evidence}, ${volume} (leaf ${scan})`;
}

function describeLeafBody({ body }: LogEntry): string[] {
  if (body.kind === 'scan-close')
    return [
      `closes a scan: ${Object.entries(body.counts)
        .map(([verdict, count]) => `${count} ${verdict}`)
        .join(', ')}`,
    ];
  if (body.kind === 'audit') return [`an agent’s ${body.event} step, whose text is unverified`, body.text];
  if (body.kind === 'scan-open') {
    const hashes = body.volumes.flatMap(({ volume, artifacts }) =>
      artifacts.map(({ name, sha256 }) => `${volume} ${name}: SHA-256 ${sha256}`),
    );
    return [`opens a scan of ${body.evidence}`, ...hashes];
  }
  if (body.kind === 'note') {
    const author = body.examiner === null ? '' : `, by ${body.examiner}`;
    return [
      `a note on leaf ${formatList(body.about.map(String), MAX_LINE_COUNT)}: ${body.decision}${author}`,
      body.text,
    ];
  }
  if (body.kind === 'exhibit') {
    return [`examiner: ${body.examiner ?? 'not given'}`, `case number: ${body.caseNumber ?? 'not given'}`];
  }
  if (body.kind === 'stamp') return ['a time stamp, which verify-db --tsa-cert checks'];
  if (body.kind === 'unknown') return [`of a kind that this release does not know: ${body.signed.kind}`];
  const { file, judgement } = body;
  return [
    `${judgement.verdict}: ${file.path}`,
    `record ${file.record}, sequence ${file.sequence}, in ${body.evidence}, ${body.volume}`,
    judgement.summary,
    ...judgement.changes.map((change) => {
      const { field, stored, original, at } = change;
      const originalText = isEstimated(change)
        ? `possibly ${original} (${formatEstimate(change)})`
        : `originally ${original ?? 'unknown'}`;
      return `${field}: stored ${stored}, ${originalText}${at ? `, rewritten ${at}` : ''}`;
    }),
  ];
}

function truncateLines(lines: readonly string[], noun: string): readonly string[] {
  if (lines.length <= MAX_LINE_COUNT) return lines;
  return [
    ...lines.slice(0, MAX_LINE_COUNT),
    `and ${formatCount(lines.length - MAX_LINE_COUNT, `more ${noun}`)}; --format json lists all`,
  ];
}

function formatField(label: string, lines: Iterable<string>): string[] {
  return [...lines].flatMap((line, index) =>
    wrapLine(`  ${index === 0 ? label : ''} `.padEnd(VALUE_COLUMN) + escapeUnsafeCharacters(line), VALUE_COLUMN),
  );
}
