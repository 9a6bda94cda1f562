import { z } from 'zod';

/** The maximum timer delay, for SDKs that require a timeout. */
export const NO_TIMEOUT_MS = 2 ** 31 - 1;

export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  readonly schema: { readonly type: 'object'; readonly [keyword: string]: unknown };
}

const tokenCount = z.int().min(0).catch(0);

/** One model turn, independent of the API. A server can send anything, so every reply is validated. */
export const replySchema = z.object({
  text: z.string(),
  /** `input` is unvalidated: it may be a non-object, or the raw text of invalid JSON. */
  calls: z.array(z.object({ id: z.string(), name: z.string(), input: z.unknown() })),
  /** A `paused` reply must be sent back unchanged. After `cut`, `calls` may be truncated and must not be run. */
  stop: z.enum(['done', 'paused', 'cut']),
  /** The API's own stop reason. */
  reason: z.string().max(64).catch('unknown'),
  tokens: z.object({ input: tokenCount, output: tokenCount }),
});
export type Reply = z.infer<typeof replySchema>;

export interface ToolResult {
  readonly id: string;
  readonly text: string;
  readonly isError: boolean;
}

export interface SendOptions {
  readonly signal: AbortSignal;
  /** Called for each streamed chunk of the reply. */
  onChunk(): void;
}

/** A conversation that stores its own history. */
export interface Chat {
  /** `input` is a user message, or one result per call of the previous reply. It is empty after a paused reply. */
  send(input: string | readonly ToolResult[], sendOptions: SendOptions): Promise<Reply>;
}

export interface Model {
  readonly driver: string;
  readonly name: string;
  createChat(system: string, tools: readonly ToolSpec[]): Chat;
}
