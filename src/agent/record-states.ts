import { type FindingGroup, type FindingLeaf, getFindingIndex } from '../mcp/findings.ts';
import type { Firewall } from '../mcp/firewall.ts';
import type { Caller } from '../mcp/tool-calls.ts';
import { type Hypothesis, RejectionError } from './actions.ts';
import type { VerifiedScan } from './verified-scan.ts';

/** Each examination costs several signed steps, and the members of a large group are similar. */
export const MAX_EXAMINED_COUNT = 200;

/** A run's progress on one finding. */
export interface FindingState {
  readonly finding: FindingLeaf;
  examinedBy?: Caller['actor'];
  modelReview?: { readonly agrees: boolean; readonly reason: string };
}

/** A run's progress on one $MFT record. */
export interface RecordState {
  readonly volume: string;
  readonly record: number;
  path?: string;
  /** Empty for a clean record. Has several if earlier files in the record also have findings. */
  readonly findingStates: readonly FindingState[];
  /** The numbers of the tool calls on this record, except the sceptic's. */
  readonly calls: number[];
  readonly scepticCalls: number[];
  /** `priorCallCount` is the length of `calls` when the hypothesis was stated. */
  hypothesis?: Hypothesis & { readonly priorCallCount: number; retracted?: true };
  /** The last rejected claim. Cleared when a claim is accepted. */
  rejectedClaim?: string;
}

/** The record states of one run, by volume and record number. */
export class RecordStates {
  /** The findings that the run must examine: at most MAX_EXAMINED_COUNT, sampled across groups. */
  readonly required: readonly FindingState[];
  readonly #volumes: readonly string[];
  readonly #statesByKey = new Map<string, RecordState>();
  readonly #scan: VerifiedScan;
  readonly #firewall: Firewall;

  constructor(scan: VerifiedScan, firewall: Firewall) {
    this.#scan = scan;
    this.#firewall = firewall;
    this.#volumes = scan.open.body.volumes.map(({ volume }) => volume);
    this.required = sampleFindings(getFindingIndex(scan).groups).flatMap(({ index, body }) =>
      this.#getOrCreate(body.volume, body.file.record).findingStates.filter(({ finding }) => finding.index === index),
    );
  }

  /** The required findings and any others that a model accessed, in leaf order. */
  get opened(): FindingState[] {
    return [...this.#statesByKey.values()]
      .flatMap(({ findingStates }) => findingStates)
      .sort((a, b) => a.finding.index - b.finding.index);
  }

  /** `volume` is a model's argument: it may be a handle, and may be omitted if the scan has one volume. */
  get({ mft_record: record, volume: volumeArgument }: { mft_record: number; volume?: string }): RecordState {
    const volumeName = volumeArgument === undefined ? undefined : this.#firewall.restoreNames(volumeArgument);
    const volume =
      volumeName === undefined && this.#volumes.length === 1
        ? this.#volumes[0]
        : (this.#volumes.find((name) => name === volumeName) ??
          this.#volumes.find((name) => name.toLowerCase() === volumeName?.toLowerCase()));
    if (volume === undefined) throw new RejectionError('which-volume', 'give volume as scan_image lists it');
    return this.#getOrCreate(volume, record);
  }

  #getOrCreate(volume: string, record: number): RecordState {
    return this.#statesByKey.getOrInsertComputed(`${record} ${volume}`, () => {
      const findings = getFindingIndex(this.#scan).getByRecord(volume, record);
      const path = findings.length === 1 ? findings[0].body.file.path : undefined;
      const findingStates = findings.map((finding) => ({ finding }));
      return { volume, record, path, findingStates, calls: [], scepticCalls: [] };
    });
  }
}

/** Samples `groups` round-robin, so that a large group cannot displace a small one. The result is in leaf order. */
function sampleFindings(groups: readonly FindingGroup[]): FindingLeaf[] {
  return groups
    .slice(0, MAX_EXAMINED_COUNT)
    .flatMap(({ members }) => members.slice(0, MAX_EXAMINED_COUNT).map((finding, rank) => ({ finding, rank })))
    .sort((a, b) => a.rank - b.rank)
    .slice(0, MAX_EXAMINED_COUNT)
    .map(({ finding }) => finding)
    .sort((a, b) => a.index - b.index);
}
