import { createHash } from 'node:crypto';
import type { z } from 'zod';
import { UnstompError } from '../../core/errors.ts';
import type { ProgressOptions } from '../scan-cache.ts';
import type { Workspace } from '../workspace.ts';

export interface Tool<Input extends z.ZodObject = z.ZodObject, Output extends z.ZodObject = z.ZodObject> {
  readonly title: string;
  readonly description: string;
  readonly input: Input;
  readonly output: Output;
  run(workspace: Workspace, args: z.infer<Input>, progress: ProgressOptions): Promise<z.infer<Output>>;
}

/** Returns `definition` unchanged. It exists to infer the argument and result types of `run` from the schemas. */
export function defineTool<Input extends z.ZodObject, Output extends z.ZodObject>(
  definition: Tool<Input, Output>,
): Tool<Input, Output> {
  return definition;
}

/**
 * One page of a query's results. `query` includes the scan ID, so a token becomes invalid when the evidence changes.
 */
export class Page {
  readonly start: number;
  readonly #query: readonly unknown[];
  readonly size: number;

  constructor(query: readonly unknown[], token: string | undefined, size: number) {
    this.#query = query;
    this.size = size;
    this.start = token === undefined ? 0 : Number.parseInt(token, 10);
    if (token === undefined || token === this.#createToken(this.start)) return;
    throw new UnstompError(
      'bad-page-token',
      'page_token belongs to another query, or the evidence has changed; repeat the call without page_token',
    );
  }

  slice<Item>(items: { slice(start: number, end: number): Item[] }): Item[] {
    return items.slice(this.start, this.start + this.size);
  }

  getPageFields(total: number): { total: number; next_page_token: string | null } {
    const nextStart = this.start + this.size;
    return { total, next_page_token: nextStart < total ? this.#createToken(nextStart) : null };
  }

  #createToken(start: number): string {
    const digest = createHash('sha256').update(JSON.stringify([start, ...this.#query]));
    return `${start}-${digest.digest('hex').slice(0, 12)}`;
  }
}
