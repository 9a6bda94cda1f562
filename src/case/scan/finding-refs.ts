import type { Judgement } from '../../engine/rules/judgement.ts';
import type { LogEntry, ScanBodies, ScanClose, ScanOpen, VerdictBody } from '../schema/bodies.ts';

// The leaves of a scan may not fit in memory. A `FindingRef` holds only the fields that sorting, counting and grouping
// need, and creates the leaf body on demand.

export interface FindingRef extends Pick<Judgement, 'verdict' | 'score' | 'group'> {
  readonly volume: string;
  /** Creates the body of its leaf in the scan that `open` opens. */
  createBody(open: ScanOpen): VerdictBody;
}

/** One scan, ready to sign. */
export interface ScanDraft {
  readonly open: ScanOpen;
  /** Most serious first. */
  readonly findingRefs: readonly FindingRef[];
  readonly close: ScanClose;
}

export interface SignedFindingRef extends Omit<FindingRef, 'createBody'> {
  readonly scan: string;
  readonly index: number;
  readLeaf(): LogEntry<VerdictBody>;
}

export interface SignedScan {
  readonly open: LogEntry<ScanOpen>;
  /** Most serious first. Created on first access. */
  readonly findings: readonly LogEntry<VerdictBody>[];
  /** Lazy references to `findings`, in the same order. */
  readonly findingRefs: readonly SignedFindingRef[];
  readonly close: LogEntry<ScanClose>;
  /** True if the case already had an equal scan, so nothing was signed. */
  readonly reused: boolean;
}

export function createScanBodies({ open, findingRefs, close }: ScanDraft): ScanBodies {
  return { open, findings: findingRefs.map((findingRef) => findingRef.createBody(open)), close };
}

export function createScanDraft({ open, findings, close }: ScanBodies): ScanDraft {
  const findingRefs = findings.map((body): FindingRef => {
    const { verdict, score, group } = body.judgement;
    const createBody = ({ scan, evidence }: ScanOpen) => (scan === open.scan ? body : { ...body, scan, evidence });
    return { verdict, score, group, volume: body.volume, createBody };
  });
  return { open, findingRefs, close };
}

/** @param openIndex The index of the scan's opening leaf. */
export function createSignedScan(
  { open, findingRefs, close }: ScanDraft,
  openIndex: number,
  reused: boolean,
): SignedScan {
  const signed = findingRefs.map((findingRef, offset): SignedFindingRef => {
    const { verdict, score, group, volume } = findingRef;
    const index = openIndex + 1 + offset;
    return {
      verdict,
      score,
      group,
      volume,
      scan: open.scan,
      index,
      readLeaf: () => ({ index, body: findingRef.createBody(open) }),
    };
  });
  let findings: SignedScan['findings'] | undefined;
  return {
    open: { index: openIndex, body: open },
    get findings() {
      findings ??= [...readFindingLeaves(signed)];
      return findings;
    },
    findingRefs: signed,
    close: { index: openIndex + 1 + findingRefs.length, body: close },
    reused,
  };
}

export function toFindingRef(leaf: LogEntry<VerdictBody>): SignedFindingRef {
  const { scan, volume, judgement } = leaf.body;
  const { verdict, score, group } = judgement;
  return { verdict, score, group, volume, scan, index: leaf.index, readLeaf: () => leaf };
}

export function* readFindingLeaves(findingRefs: readonly SignedFindingRef[]): Generator<LogEntry<VerdictBody>> {
  for (const findingRef of findingRefs) yield findingRef.readLeaf();
}
