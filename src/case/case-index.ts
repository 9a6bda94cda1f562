import { appendToList } from '../core/maps.ts';
import type { LedgerStore } from '../ledger/store.ts';
import { getHostKey, isUnreadScan } from './identity.ts';
import { getScanContentKey } from './scan/scan-id.ts';
import type { Body, ExhibitBody, ScanOpen } from './schema/bodies.ts';
import { isWellFormedBody } from './schema/validation.ts';

/** Substrings of the canonical JSON of indexed leaves. Each starts with a rare letter, which speeds up the search. */
export const INDEXED_KIND_MARKERS = ['kind":"scan-', 'kind":"exhibit"'];

/** `open` and `close` are leaf indexes. */
export interface CompletedScan {
  readonly evidence: string;
  readonly open: number;
  readonly close: number;
}

/** Indexes the scans and exhibit details of a case, so that an append does not have to parse every leaf. */
export class CaseIndex {
  exhibit: ExhibitBody | undefined;
  /** The scans that read no volume and have no successful retry, by scan ID. */
  readonly unreadScans = new Map<string, ScanOpen>();
  readonly #scansByContentKey = new Map<string, CompletedScan[]>();
  readonly #scansByHostKey = new Map<string, CompletedScan[]>();
  readonly #openIndexByScan = new Map<string, number>();
  #latestOpen: { index: number; body: ScanOpen } | undefined;
  #indexedLeafCount = 0;
  readonly #store: LedgerStore;

  constructor(store: LedgerStore) {
    this.#store = store;
  }

  /** Indexes the leaves appended since the last call. */
  update(): this {
    for (const index of this.#store.listBookmarkedIndexes(this.#indexedLeafCount)) {
      const body = this.#store.readLeaf(index).body as Body;
      if (body.kind === 'exhibit' && isWellFormedBody(body)) this.exhibit = body;
      if (body.kind === 'scan-open') this.#openIndexByScan.set(body.scan, index);
      if (body.kind === 'scan-open') this.#latestOpen = { index, body };
      if (body.kind === 'scan-close' && body.scan === this.#latestOpen?.body.scan)
        this.#addCompletedScan(this.#latestOpen, index);
    }
    this.#indexedLeafCount = this.#store.size;
    return this;
  }

  /** Returns the complete scans with the same content key as `open`, oldest first. */
  findEqualScans(open: ScanOpen): readonly CompletedScan[] {
    return this.#scansByContentKey.get(getScanContentKey(open)) ?? [];
  }

  /** The complete scans of the same host, oldest first. */
  getHostScans(open: ScanOpen): readonly CompletedScan[] {
    return this.#scansByHostKey.get(getHostKey(open)) ?? [];
  }

  findScanOpen(scanId: string): ScanOpen | undefined {
    const index = this.#openIndexByScan.get(scanId);
    return index === undefined ? undefined : (this.#store.readLeaf(index).body as ScanOpen);
  }

  #addCompletedScan({ index, body }: { index: number; body: ScanOpen }, close: number): void {
    const scan = { evidence: body.evidence, open: index, close };
    appendToList(this.#scansByContentKey, getScanContentKey(body), scan);
    if (!isUnreadScan(body)) appendToList(this.#scansByHostKey, getHostKey(body), scan);
    if (isUnreadScan(body)) this.unreadScans.set(body.scan, body);
    for (const id of body.retries ?? []) this.unreadScans.delete(id);
  }
}
