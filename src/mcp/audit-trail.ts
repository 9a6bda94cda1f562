import { randomBytes } from 'node:crypto';
import type { Case } from '../case/case.ts';
import type { AuditBody } from '../case/schema/bodies.ts';

export type AuditStep = Pick<AuditBody, 'event' | 'actor' | 'text'> & Partial<Pick<AuditBody, 'record' | 'details'>>;

const MAX_PENDING_STEP_COUNT = 2000;
const MAX_TEXT_LENGTH = 8000;
const MAX_ARGUMENT_COUNT = 12;

/** Buffers the steps of one run and signs them in batches, because each append costs a checkpoint and an fsync. */
export class AuditTrail {
  readonly runId = randomBytes(8).toString('hex');
  #pending: AuditBody[] = [];
  readonly #signingCase: Case;

  constructor(signingCase: Case) {
    this.#signingCase = signingCase;
  }

  get isFull(): boolean {
    return this.#pending.length >= MAX_PENDING_STEP_COUNT;
  }

  addStep({ event, actor, text, record = null, details = {} }: AuditStep): void {
    const time = new Date().toISOString();
    const body = { kind: 'audit', run: this.runId, event, actor, time, record, text, details };
    // A string that cannot be signed would block all later steps, so every string is sanitized here.
    const json = JSON.stringify(body, (_, value) => (typeof value === 'string' ? sanitizeText(value) : value));
    this.#pending.push(JSON.parse(json));
  }

  /** Signs the pending steps. If the append fails, they stay pending. */
  async flush(): Promise<void> {
    const batch = this.#pending.splice(0);
    if (batch.length === 0) return;
    await this.#signingCase.appendAll(batch).catch((error) => {
      this.#pending = batch.concat(this.#pending);
      throw error;
    });
  }
}

/** Truncates `text` to MAX_TEXT_LENGTH and replaces unpaired surrogates, which canonical JSON rejects. */
function sanitizeText(text: string): string {
  const excessLength = text.length - MAX_TEXT_LENGTH;
  const truncated = excessLength > 0 ? `${text.slice(0, MAX_TEXT_LENGTH)}… [${excessLength} more characters]` : text;
  return truncated.toWellFormed();
}

/** Returns a flat, size-limited copy of a client's `args` for an audit leaf. Applies `rewrite` to every string. */
export function sanitizeArguments(args: unknown, rewrite: (text: string) => string): unknown {
  const flattenValue = (value: unknown) => {
    if (typeof value === 'string') return sanitizeText(rewrite(value));
    if (typeof value === 'object') return value && '[nested]';
    return typeof value === 'boolean' || Number.isFinite(value) ? value : String(value);
  };
  if (args === null || typeof args !== 'object') return flattenValue(args);
  const entries = Object.entries(args);
  const keptEntries = entries
    .slice(0, MAX_ARGUMENT_COUNT)
    .map(([name, value]) => [flattenValue(name), flattenValue(value)]);
  return Object.fromEntries(
    entries.length > keptEntries.length
      ? [...keptEntries, ['[more]', entries.length - keptEntries.length]]
      : keptEntries,
  );
}
