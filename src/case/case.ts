import { UnstompError } from '../core/errors.ts';
import { canonicalizeJson } from '../ledger/canonical-json.ts';
import type { Checkpoint } from '../ledger/checkpoint.ts';
import { getDefaultKeyStem, loadSigner } from '../ledger/key-files.ts';
import { LedgerStore, type Recovery } from '../ledger/store.ts';
import { isDemoKey, type VerifierKey } from '../ledger/verifier-key.ts';
import { getLedgerDirectory, requireOutsideEvidence } from './case-directory.ts';
import { CaseIndex, INDEXED_KIND_MARKERS } from './case-index.ts';
import { isUnreadScan } from './identity.ts';
import type { FindingRef } from './scan/finding-refs.ts';
import { createScanDraft, createSignedScan, type ScanDraft, type SignedScan } from './scan/finding-refs.ts';
import { assignScanId, replaceScanOpen } from './scan/scan-id.ts';
import type { Body, ExhibitBody, LogEntry, ScanBodies, ScanOpen } from './schema/bodies.ts';
import { isAnnotation } from './schema/bodies.ts';
import { isWellFormedBody, parseBody } from './schema/validation.ts';
import type { CaseState } from './state.ts';
import { buildCaseState, compactVerdict } from './state.ts';
import { ScanStructureValidator } from './verify/scan-structure.ts';
import { verifyVerdict } from './verify/verify-verdict.ts';

export interface CaseOptions {
  /** The path of a private key file. The default is the user's own key, which is created on first use. */
  readonly key?: string;
  /** Paths of the evidence to be scanned. `Case.open` throws if the case or a new key would be inside one. */
  readonly evidence?: readonly string[];
  readonly onKeyCreated?: (stem: string) => void;
  /** Exhibit details. They are signed after the next leaves, unless the case already has the same values. */
  readonly examiner?: string;
  readonly caseNumber?: string;
}

/** Controls how a new scan is matched with the scans already in the case. */
export interface DeduplicationOptions {
  /** Returns true if an equal scan named `name` may be reused. By default any name is accepted. */
  readonly acceptsName?: (name: string) => boolean;
  /** Returns true if the failed scan `unread` was of the same evidence. */
  readonly isRetryOf?: (unread: ScanOpen) => boolean;
}

/**
 * A case directory, open for signing. Nothing is written to it before the first leaf, and it holds no file or lock
 * between appends. Appends take effect in the order of the calls.
 */
export class Case {
  readonly #index: CaseIndex;
  readonly directory: string;
  readonly #store: LedgerStore;
  #pendingExhibit: Pick<CaseOptions, 'examiner' | 'caseNumber'>;

  /** The input of `getState`, by leaf index: the leaves read so far, without audit leaves and with compact verdicts. */
  readonly #compactLeaves = new Map<number, LogEntry>();
  #state: { readonly leafCount: number; readonly value: CaseState } | undefined;

  private constructor(directory: string, store: LedgerStore, details: Pick<CaseOptions, 'examiner' | 'caseNumber'>) {
    this.directory = directory;
    this.#store = store;
    this.#pendingExhibit = details;
    this.#index = new CaseIndex(store);
  }

  static async open(directory: string, options: CaseOptions = {}): Promise<Case> {
    const { key, evidence = [], onKeyCreated, examiner, caseNumber } = options;
    for (const path of evidence) {
      requireCaseOutside(directory, path);
      if (key === undefined) requireOutsideEvidence(getDefaultKeyStem(), path, 'your key', 'give one with --key');
    }
    validateBody({ kind: 'exhibit', examiner: examiner ?? null, caseNumber: caseNumber ?? null });
    const signer = await loadSigner(key, onKeyCreated);
    return new Case(directory, await LedgerStore.open(getLedgerDirectory(directory), signer, INDEXED_KIND_MARKERS), {
      examiner,
      caseNumber,
    });
  }

  get key(): VerifierKey {
    return this.#store.signer.key;
  }

  get canConfirm(): boolean {
    return !isDemoKey(this.key);
  }

  /** Undefined while the case is empty. */
  get checkpoint(): Checkpoint | undefined {
    return this.#store.checkpoint;
  }

  /** Set after an append has recovered the ledger from an interrupted run. */
  get recovery(): Recovery | undefined {
    return this.#store.recovery;
  }

  /** The details that the case has, or will have after the next append. */
  get exhibit(): ExhibitBody {
    const signed = this.#index.update().exhibit;
    const { examiner = signed?.examiner ?? null, caseNumber = signed?.caseNumber ?? null } = this.#pendingExhibit;
    return { kind: 'exhibit', examiner, caseNumber };
  }

  readLeaf(index: number): LogEntry {
    return { index, body: this.#readBody(index) };
  }

  /** Throws if there is no leaf `index`. */
  getLeafKind(index: number): Body['kind'] {
    return (this.#compactLeaves.get(index)?.body ?? this.#readBody(index)).kind;
  }

  /** Returns the read model, with compact verdicts. Reads only the leaves appended since the last call. */
  getState(): CaseState {
    const leafCount = this.#store.size;
    if (this.#state?.leafCount !== leafCount) {
      for (const { index, body } of this.leaves(this.#state?.leafCount)) {
        if (body.kind === 'audit') continue;
        this.#compactLeaves.set(index, { index, body: body.kind === 'verdict' ? compactVerdict(body) : body });
      }
      this.#state = { leafCount, value: buildCaseState([[...this.#compactLeaves.values()]]) };
    }
    return this.#state.value;
  }

  /** Yields the leaves in order, skipping malformed notes and exhibit details. Verdicts are not re-derived. */
  *leaves(startIndex = 0): Generator<LogEntry> {
    for (const leaf of this.#store.readLeaves(startIndex)) {
      const body = leaf.body as Body;
      if (!isAnnotation(body) || isWellFormedBody(body)) yield { index: leaf.index, body };
    }
  }

  /** The opening leaves of the other complete scans of the same host. */
  listOtherHostScans({ index, body }: LogEntry<ScanOpen>): LogEntry<ScanOpen>[] {
    const others = this.#index
      .update()
      .getHostScans(body)
      .filter(({ open }) => open !== index);
    return others.map(({ open }) => ({ index: open, body: this.#readBody(open) as ScanOpen }));
  }

  /** Whether a scan under another name has the same volumes as `open`. */
  hasHostUnderOtherName(open: ScanOpen): boolean {
    return this.#index
      .update()
      .getHostScans(open)
      .some(({ evidence }) => evidence !== open.evidence);
  }

  /** Whether evidence of this name is recorded as unread, and no later scan has read it. */
  hasUnreadScan(name: string): boolean {
    return [...this.#index.update().unreadScans.values()].some(({ evidence }) => evidence === name);
  }

  /** Returns the signed checkpoint of the first `size` leaves. */
  signCheckpointAt(size: number): Promise<string> {
    return this.#store.getSignedCheckpoint(size);
  }

  async append<B extends Body>(body: B): Promise<LogEntry<B>> {
    return { index: await this.appendAll([body]), body };
  }

  /** Signs consecutive leaves under one checkpoint, and returns the first one's index. */
  appendAll(bodies: readonly Body[]): Promise<number> {
    return this.#append(() => bodies);
  }

  /** Signs all leaves of a scan under one checkpoint. If the case has an equal scan, returns that one instead. */
  async signScan(
    input: ScanDraft | ScanBodies,
    { acceptsName = () => true, isRetryOf }: DeduplicationOptions = {},
  ): Promise<SignedScan> {
    const scan = 'findingRefs' in input ? input : createScanDraft(input);
    let signed = scan;
    let earlierIndex: number | undefined;
    const appended = await this.#append(() => {
      const unread = isUnreadScan(scan.open) || !isRetryOf ? [] : [...this.#index.update().unreadScans.values()];
      const retries = unread.filter((open) => isRetryOf?.(open)).map((open) => open.scan);
      // Equal volumes do not prove that the unread parts are equal, so a partly read scan must also match by name.
      const acceptsEarlierName = (name: string) =>
        acceptsName(name) && (scan.open.refused.length === 0 || isUnreadScan(scan.open) || name === scan.open.evidence);
      earlierIndex = retries.length > 0 ? undefined : this.#findEqualScan(scan, acceptsEarlierName);
      if (retries.length > 0) signed = replaceScanOpen(scan, assignScanId({ ...scan.open, retries }));
      const { open, findingRefs, close } = signed;
      if (earlierIndex === undefined) return [open, ...findingRefs, close];
      signed = replaceScanOpen(scan, this.#readBody(earlierIndex) as ScanOpen);
      return [];
    });
    return createSignedScan(signed, earlierIndex ?? appended, earlierIndex !== undefined);
  }

  /** Returns the index of the opening leaf of an equal scan, preferring one with the same evidence name. */
  #findEqualScan({ open, findingRefs, close }: ScanDraft, acceptsName: (name: string) => boolean): number | undefined {
    const encodeWithoutScanId = (body: Body) => canonicalizeJson({ ...body, scan: '' });
    const candidates = this.#index
      .update()
      .findEqualScans(open)
      .filter(
        (candidate) => acceptsName(candidate.evidence) && candidate.close === candidate.open + findingRefs.length + 1,
      )
      .filter((candidate) => encodeWithoutScanId(this.#readBody(candidate.close)) === encodeWithoutScanId(close));
    return (candidates.findLast(({ evidence }) => evidence === open.evidence) ?? candidates.at(-1))?.open;
  }

  /** The only path that signs leaves. New exhibit details go last, so that they shift no other leaf's index. */
  async #append(selectEntries: () => readonly (Body | FindingRef)[]): Promise<number> {
    const firstIndex = await this.#store.append(() => {
      const entries = [...selectEntries(), ...this.#createExhibitUpdate()];
      this.#validate(entries);
      const createBody = (body: Body | FindingRef) => ('kind' in body ? body : body.createBody(entries[0] as ScanOpen));
      return { length: entries.length, at: (offset) => createBody(entries[offset]) };
    });
    this.#pendingExhibit = {};
    return firstIndex;
  }

  /**
   * Throws unless a verifier would accept `entries` as the next leaves. A `FindingRef` belongs to the scan that
   * `entries[0]` opens. The engine creates its body, so only its position and verdict are checked.
   */
  #validate(entries: readonly (Body | FindingRef)[]): void {
    const { size } = this.#store;
    const structure = new ScanStructureValidator({
      findScanOpen: (scanId) => this.#index.update().findScanOpen(scanId),
      isVerdict: (index) => index < size && this.#readBody(index).kind === 'verdict',
    });
    for (const [offset, entry] of entries.entries()) {
      if ('kind' in entry) {
        validateBody(entry, () => {
          structure.addLeaf({ index: size + offset, body: entry });
          if (entry.kind === 'verdict') verifyVerdict(entry, this.canConfirm);
        });
      } else
        structure.addVerdict(
          size + offset,
          { ...(entries[0] as ScanOpen), volume: entry.volume, asked: false },
          entry.verdict,
        );
    }
  }

  #createExhibitUpdate(): ExhibitBody[] {
    if (this.#pendingExhibit.examiner === undefined && this.#pendingExhibit.caseNumber === undefined) return [];
    const [expected, signed] = [this.exhibit, this.#index.exhibit];
    return expected.examiner === signed?.examiner && expected.caseNumber === signed.caseNumber ? [] : [expected];
  }

  #readBody(index: number): Body {
    return this.#store.readLeaf(index).body as Body;
  }
}

/** @param checkContext Throws if the well-formed `body` does not fit the case. */
function validateBody(body: Body, checkContext?: () => void): void {
  try {
    parseBody(body);
    checkContext?.();
  } catch (error) {
    if (!(error instanceof UnstompError)) throw error;
    throw new UnstompError(error.code, `the ${body.kind} leaf was not signed: ${error.message}`);
  }
}

export function requireCaseOutside(directory: string, evidence: string): void {
  requireOutsideEvidence(getLedgerDirectory(directory), evidence, 'the case', 'choose another directory with --case');
}
