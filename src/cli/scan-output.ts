import type { Examination } from '../case/scan/examine.ts';
import { readFindingLeaves, type SignedFindingRef } from '../case/scan/finding-refs.ts';
import type { ScanOpen } from '../case/schema/bodies.ts';
import { printDiagnostic, printLines } from '../core/output.ts';
import type { ExportFormat } from '../export/entry.ts';
import type { Exporter, PathPrefixFormatter } from '../export/exporter.ts';
import { FORMATS, type FormatName } from '../export/formats.ts';
import { formatFindingsTable } from '../report/text/findings-table.ts';
import type { CaseArguments } from './case-access.ts';
import type { EvidenceArguments } from './options.ts';

export interface ScanArguments extends CaseArguments, EvidenceArguments {
  readonly name?: string;
  readonly evidence: readonly string[];
  readonly all?: boolean;
  readonly format: FormatName;
  readonly workers?: number;
}

/** Prints one scan or sweep in the chosen format. Only the table has its summary on standard output. */
export class ScanOutput {
  /** Loaded on demand: a table needs an exporter only for clean records, and loading one slows a small scan. */
  #exporter: Exporter | undefined;
  readonly #pendingFindings: SignedFindingRef[] = [];
  /** The names of evidence items with several volumes, whose paths get a volume prefix. */
  readonly #multiVolumeEvidence = new Set<string>();

  format: Pick<ExportFormat, 'needsColumns' | 'visit'> = {};
  readonly #isTable: boolean;
  readonly #name: FormatName;
  readonly #isSweep: boolean;

  private constructor(name: FormatName, isSweep: boolean) {
    this.#name = name;
    this.#isSweep = isSweep;
    this.#isTable = name === 'table';
  }

  static async open(name: FormatName, isSweep: boolean): Promise<ScanOutput> {
    const output = new ScanOutput(name, isSweep);
    if (!output.#isTable) await output.#loadExporter();
    return output;
  }

  /** Must be called for each scan before its rows are written. */
  registerScan({ evidence, volumes }: ScanOpen): void {
    if (volumes.length > 1) this.#multiVolumeEvidence.add(evidence);
  }

  /** The table format buffers findings, so that a group split across calls is printed as one. */
  async writeFindings(findingRefs: readonly SignedFindingRef[], examination?: Examination): Promise<void> {
    if (this.#isTable) for (const findingRef of findingRefs) this.#pendingFindings.push(findingRef);
    else await (await this.#loadExporter()).writeFindings(readFindingLeaves(findingRefs), examination);
  }

  async writeCleanRecords(examination: Examination): Promise<void> {
    await this.#printTable();
    await (await this.#loadExporter()).writeCleanRecords(examination);
  }

  async writeSummary(summary: Iterable<string>): Promise<void> {
    await this.#printTable();
    await this.#exporter?.flush();
    if (this.#isTable) await printLines(summary);
    else for (const line of summary) printDiagnostic(line);
  }

  async #loadExporter(): Promise<Exporter> {
    if (this.#exporter) return this.#exporter;
    const format = await FORMATS[this.#name](this.#isSweep);
    this.format = format;
    this.#exporter = new (await import('../export/exporter.ts')).Exporter(format, this.#getPathPrefix);
    return this.#exporter;
  }

  async #printTable(): Promise<void> {
    if (this.#pendingFindings.length === 0) return;
    await this.#exporter?.flush();
    await printLines(formatFindingsTable(this.#pendingFindings.splice(0), this.#getPathPrefix));
  }

  readonly #getPathPrefix: PathPrefixFormatter = ({ evidence, volume }) =>
    (this.#isSweep ? `${evidence}:` : '') + (this.#multiVolumeEvidence.has(evidence) ? `${volume}:` : '');
}
