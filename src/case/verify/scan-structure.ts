// Validates the order and the counts of the leaves that make up each scan.

import { UnstompError } from '../../core/errors.ts';
import { VERDICTS, type Verdict } from '../../engine/rules/judgement.ts';
import { canonicalizeJson } from '../../ledger/canonical-json.ts';
import { isUnreadScan } from '../identity.ts';
import { listInputGaps } from '../inventory.ts';
import type { LogEntry, NoteBody, ScanClose, ScanOpen, VerdictBody } from '../schema/bodies.ts';

export interface ScanOutline {
  readonly scan: string;
  readonly evidence: string;
  readonly rules: number;
  /** The indexes of the `scan-open` and `scan-close` leaves. If `close` is null, the scan may lack findings. */
  readonly open: number;
  close: number | null;
  findings: number;
  /** Whether the scan could read nothing. `retried` is true if a later scan read that evidence. */
  readonly unread: boolean;
  retried: boolean;
  /** The number of inputs that were read only in part, or not at all. */
  readonly gaps: number;
}

export interface EarlierLeaves {
  findScanOpen(scanId: string): ScanOpen | undefined;
  isVerdict(index: number): boolean;
}

/** Receives the leaves of a case in order, and throws on one that is inconsistent with its scan. */
export class ScanStructureValidator {
  readonly scans: ScanOutline[] = [];
  readonly #scanOpensById = new Map<string, ScanOpen>();
  /** A scan that is signed again must have the same counts. */
  readonly #countsByScanId = new Map<string, string>();
  readonly #verdictIndexes = new Set<number>();
  /** The verdict leaves of the latest scan. */
  #verdictCounts = new Map<Verdict, number>();
  readonly #earlier: EarlierLeaves | undefined;

  /** @param earlier Looks up the leaves that precede the first one passed to `addLeaf`. */
  constructor(earlier?: EarlierLeaves) {
    this.#earlier = earlier;
  }

  addLeaf({ index, body }: LogEntry): void {
    if (body.kind === 'scan-open') this.#addScanOpen(index, body);
    if (body.kind === 'verdict') this.addVerdict(index, body, body.judgement.verdict);
    if (body.kind === 'note') this.#addNote(body);
    if (body.kind === 'scan-close') this.#addScanClose(index, body);
  }

  #addScanOpen(index: number, body: ScanOpen): void {
    const { scan, evidence, rules } = body;
    this.scans.push({
      scan,
      evidence,
      rules,
      open: index,
      close: null,
      findings: 0,
      unread: isUnreadScan(body),
      retried: false,
      gaps: listInputGaps(body).length,
    });
    const earlier = this.#scanOpensById.get(scan) ?? this.#earlier?.findScanOpen(scan);
    this.#scanOpensById.set(scan, body);
    this.#verdictCounts = new Map();
    if (earlier && canonicalizeJson(earlier) !== canonicalizeJson(body)) {
      throw new UnstompError('scan-repeated', `scan ${scan} was already opened with different content`);
    }
    if (new Set(body.volumes.map(({ volume }) => volume)).size < body.volumes.length) {
      throw new UnstompError('scan-mismatch', `scan ${scan} has two volumes with the same name`);
    }
    if (isUnreadScan(body) || !body.retries) return;
    for (const outline of this.scans) if (body.retries.includes(outline.scan)) outline.retried = true;
  }

  #addNote({ about }: NoteBody): void {
    const invalidIndex = about.find((leaf) => !this.#verdictIndexes.has(leaf) && !this.#earlier?.isVerdict(leaf));
    if (invalidIndex === undefined) return;
    throw new UnstompError('note-mismatch', `the note refers to leaf ${invalidIndex}, which is not an earlier verdict`);
  }

  addVerdict(
    index: number,
    { scan, rules, evidence, volume, asked }: Pick<VerdictBody, 'scan' | 'rules' | 'evidence' | 'volume' | 'asked'>,
    verdict: Verdict,
  ): void {
    this.#verdictIndexes.add(index);
    const open = this.#scanOpensById.get(scan) ?? this.#earlier?.findScanOpen(scan);
    if (!open) throw new UnstompError('scan-not-open', `no earlier leaf opens scan ${scan}`);
    if (!asked) {
      this.#getOpenScan(scan).findings++;
      this.#verdictCounts.set(verdict, (this.#verdictCounts.get(verdict) ?? 0) + 1);
    }
    if (
      open.rules !== rules ||
      open.evidence !== evidence ||
      !open.volumes.some((coverage) => coverage.volume === volume)
    ) {
      throw new UnstompError(
        'scan-mismatch',
        `the rules version, evidence or volume differs from that of scan ${scan}`,
      );
    }
  }

  #addScanClose(index: number, { scan, counts }: ScanClose): void {
    this.#getOpenScan(scan).close = index;
    for (const verdict of VERDICTS) {
      const statedCount = counts[verdict];
      const leafCount = this.#verdictCounts.get(verdict) ?? 0;
      // A scan counts its clean records, but signs no leaves for them.
      if (leafCount === (verdict === 'clean' ? 0 : statedCount)) continue;
      throw new UnstompError(
        'scan-counts',
        `counts.${verdict} is ${statedCount}, but the scan has ${leafCount} ${verdict} leaves`,
      );
    }
    const earlier = this.#countsByScanId.get(scan);
    const stated = canonicalizeJson(counts);
    this.#countsByScanId.set(scan, earlier ?? stated);
    if (earlier === undefined || earlier === stated) return;
    throw new UnstompError('scan-repeated', `scan ${scan} was already closed with different counts`);
  }

  #getOpenScan(scan: string): ScanOutline {
    const latest = this.scans.at(-1);
    if (latest?.scan === scan && latest.close === null) return latest;
    throw new UnstompError('scan-not-open', `scan ${scan} is not open at this index`);
  }
}
