import type { Examination } from '../case/scan/examine.ts';
import type { LogEntry, VerdictBody } from '../case/schema/bodies.ts';
import { escapeUnsafeCharacters } from '../core/text.ts';
import { tuneV8ForRows } from '../core/v8-tuning.ts';
import { FINDING, type JudgedVolume } from '../engine/judged-volume.ts';
import { ExportEntry, type ExportFormat } from './entry.ts';
import { ChunkedOutput } from './line-buffer.ts';
import { TextEscaper } from './text-escaper.ts';

export type PathPrefixFormatter = (location: Pick<VerdictBody, 'evidence' | 'volume'>) => string;

/** Streams findings and clean records to the output in one format. */
export class Exporter {
  readonly #output = new ChunkedOutput();
  readonly #out = this.#output.buffer;
  readonly #entry = new ExportEntry();
  readonly #format: ExportFormat;
  readonly #formatPathPrefix: PathPrefixFormatter;

  constructor(format: ExportFormat, formatPathPrefix: PathPrefixFormatter) {
    this.#format = format;
    this.#formatPathPrefix = formatPathPrefix;
    this.#out.writeText(format.header ?? '');
  }

  /** @param examination The examination of the evidence of `findings`. Required if the format has `needsColumns`. */
  async writeFindings(findings: Iterable<LogEntry<VerdictBody>>, examination?: Examination): Promise<void> {
    const entry = this.#entry;
    for (const finding of findings) {
      entry.setFinding(
        finding,
        examination?.volumes.find(({ volume }) => volume.name === finding.body.volume),
      );
      if (this.#format.needsColumns) entry.parseFindingTimes();
      entry.pathPrefix = this.#formatPathPrefix(finding.body);
      this.#format.write(this.#out, entry);
      if (this.#out.isFull && !(await this.#output.sendChunk())) break;
    }
    entry.judged = undefined;
  }

  async writeCleanRecords({ open, volumes }: Examination): Promise<void> {
    tuneV8ForRows();
    const entry = this.#entry;
    for (const judged of volumes) {
      entry.judged = judged;
      entry.evidence = open.evidence;
      entry.volume = judged.volume.name;
      entry.pathPrefix = this.#formatPathPrefix(entry);
      let record = 0;
      while (record < judged.outcomes.length && (await this.#output.sendChunk()))
        record = this.#fillChunk(judged, record);
    }
    TextEscaper.releaseVolumes();
    entry.judged = undefined;
  }

  flush(): Promise<void> {
    return this.#output.flush();
  }

  /** Writes clean records from `firstRecord` until the buffer is full. Returns the next record number. */
  #fillChunk(judged: JudgedVolume, firstRecord: number): number {
    const { outcomes } = judged;
    let record = firstRecord;
    for (; record < outcomes.length && !this.#out.isFull; record++) {
      if (outcomes[record] <= FINDING) continue;
      this.#entry.setClean(judged, record);
      this.#format.write(this.#out, this.#entry);
    }
    return record;
  }
}

const TERMINAL_ESCAPER = new TextEscaper(escapeUnsafeCharacters);

/** The clean records of `--format table`. */
export const cleanTableFormat: ExportFormat = {
  write(out, entry) {
    out.writeAscii('clean        ');
    entry.writePath(out, TERMINAL_ESCAPER, entry.pathPrefix);
    out.writeAscii('  (record ');
    out.writeInteger(entry.record);
    out.writeAscii(', ');
    out.writeLiteral(entry.reasonLiteral);
    out.writeAscii(')\n');
  },
};
