import { getErrorMessage } from '../core/errors.ts';
import { formatCount } from '../core/text.ts';
import { toJsonSchema } from '../mcp/schemas.ts';
import type { Caller } from '../mcp/tool-calls.ts';
import { formatSchemaIssues } from '../mcp/tool-errors.ts';
import { RejectionError } from './actions.ts';
import { type Chat, type Model, NO_TIMEOUT_MS, type Reply, replySchema, type ToolResult } from './drivers/model.ts';
import { INVESTIGATOR, type Role, SCEPTIC } from './roles.ts';
import type { Run } from './run.ts';

/** The total for both roles. */
export const MAX_TURN_COUNT = 24;
const MAX_INVESTIGATOR_TURN_COUNT = 16;
const MAX_REMINDER_RECORD_COUNT = 25;
const MAX_TURN_CALL_COUNT = 100;
const TURN_TIMEOUT_MS = 20 * 60_000;
const STATUS_INTERVAL_MS = 15_000;
const MAX_ERROR_LENGTH = 300;
const MALFORMED_REPLY = { failure: 'the reply does not match the API’s format' };

export interface TurnOptions {
  /** The timeout for one turn, including retries. */
  readonly turnTimeoutMs?: number;
  /** Receives a status line when a turn starts, and periodically until it ends. */
  readonly onStatus?: (line: string) => void;
}

export interface ConversationResult {
  readonly actor: Role['actor'];
  readonly ending: 'finished' | 'stopped' | 'cut-off' | 'failed' | 'capped';
  /** The API's stop reason or error. It is printed but never signed, because an error may contain an API key. */
  readonly cause?: string;
  readonly turns: number;
  readonly tokens: Reply['tokens'];
  /** The model's last non-empty text. Unverified. */
  readonly narration: string;
  /** The number of required findings that the model did not complete. */
  readonly remainingCount: number;
}

type ToolCall = Reply['calls'][number];

/** Runs the investigator, then the sceptic in a new conversation with the remaining turns. */
export async function runConversations(
  run: Run,
  model: Model,
  turnOptions: TurnOptions,
): Promise<ConversationResult[]> {
  const investigator = await runConversation(run, model, INVESTIGATOR, [1, MAX_INVESTIGATOR_TURN_COUNT], turnOptions);
  if (investigator.ending === 'failed' || run.guard.recordStates.required.length === 0) return [investigator];
  return [
    investigator,
    await runConversation(run, model, SCEPTIC, [investigator.turns + 1, MAX_TURN_COUNT], turnOptions),
  ];
}

/** Runs `model` in `role` from `firstTurn` to `lastTurn`. A model failure is returned in `ending`, not thrown. */
async function runConversation(
  run: Run,
  model: Model,
  role: Role,
  [firstTurn, lastTurn]: [number, number],
  turnOptions: TurnOptions,
): Promise<ConversationResult> {
  const chat = await openChat(run, model, role);
  const progress = { actor: role.actor, turns: 0, tokens: { input: 0, output: 0 }, narration: '' };
  const listRemaining = () => run.guard.recordStates.required.filter((state) => !role.isDone(state));
  const createResult = (ending: ConversationResult['ending'], cause?: string) => ({
    ...progress,
    ending,
    cause,
    remainingCount: listRemaining().length,
  });
  let input: string | ToolResult[] = `Begin. You have ${lastTurn - firstTurn + 1} turns.`;
  let wasReminded = false;
  for (let turn = firstTurn; turn <= lastTurn; turn++) {
    progress.turns++;
    // Sign before sending, so that killing the run loses no step that the model has seen.
    await run.tools.server.flush();
    const reply = await requestReply(
      chat,
      input,
      `Turn ${turn} of at most ${MAX_TURN_COUNT} (${role.actor})`,
      turnOptions,
    );
    if ('failure' in reply) return createResult('failed', reply.failure);
    const caller = { actor: role.actor, turn, tokens: reply.tokens };
    progress.tokens.input += reply.tokens.input;
    progress.tokens.output += reply.tokens.output;
    progress.narration = run.guard.restoreNames(reply.text.trim()) || progress.narration;
    const hasRunnableCalls = reply.calls.length > 0 && reply.stop !== 'cut';
    if (reply.text.trim() || !hasRunnableCalls)
      run.guard.auditStep('narration', caller, reply.text, { stop: reply.reason });
    if (reply.stop === 'cut') return createResult('cut-off', reply.reason);
    input = await dispatchCalls(run, role, reply.calls, caller);
    if (hasRunnableCalls || reply.stop === 'paused') continue;
    if (listRemaining().length === 0) return createResult('finished');
    if (wasReminded) return createResult('stopped');
    wasReminded = true;
    const records = listRemaining().map(({ finding: { index, body } }) => `${body.file.record} (leaf ${index})`);
    input = `You cannot conclude: ${records.length} findings are still open, first records ${records.slice(0, MAX_REMINDER_RECORD_COUNT).join(', ')}.`;
  }
  return createResult('capped');
}

async function openChat({ tools }: Run, model: Model, role: Role): Promise<Chat> {
  const toolSpecs = (await tools.listToolSpecs()).filter(({ name }) => role.tools.includes(name));
  const actionSpecs = [...role.actions].map(([name, { schema }]) => {
    const { description, ...keywords } = toJsonSchema(schema);
    return { name, description: String(description), schema: { ...keywords, type: 'object' as const } };
  });
  return model.createChat(`${tools.instructions}\n\n${role.prompt}`, [...toolSpecs, ...actionSpecs]);
}

/** Sends `input` and waits for one reply. Returns `failure` on an error or timeout, so that the run can continue. */
async function requestReply(
  chat: Chat,
  input: string | ToolResult[],
  label: string,
  { turnTimeoutMs = TURN_TIMEOUT_MS, onStatus = () => {} }: TurnOptions,
): Promise<Reply | { failure: string }> {
  const startMs = performance.now();
  const abortController = new AbortController();
  let chunkCount = 0;
  const reportStatus = () => {
    const state =
      chunkCount === 0
        ? 'still waiting for the model'
        : `the model has sent ${formatCount(chunkCount, 'chunk')} of its reply`;
    onStatus(`${label}: ${state}, after ${Math.round((performance.now() - startMs) / 1000)} s`);
  };
  onStatus(`${label}: asking the model`);
  const statusTimer = setInterval(reportStatus, Math.min(STATUS_INTERVAL_MS, turnTimeoutMs / 4));
  // Race against a timer, because an SDK ignores the abort signal while it waits to retry.
  const timeout = Promise.withResolvers<never>();
  const timeoutTimer = setTimeout(
    () => timeout.reject(new Error(`no complete reply within ${turnTimeoutMs / 1000} s; increase --timeout`)),
    Math.min(turnTimeoutMs, NO_TIMEOUT_MS),
  );
  try {
    const reply = await Promise.race([
      chat.send(input, { signal: abortController.signal, onChunk: () => chunkCount++ }),
      timeout.promise,
    ]);
    return replySchema.safeParse(reply).data ?? MALFORMED_REPLY;
  } catch (error) {
    abortController.abort();
    return error instanceof TypeError
      ? MALFORMED_REPLY
      : { failure: getErrorMessage(error).slice(0, MAX_ERROR_LENGTH) };
  } finally {
    clearInterval(statusTimer);
    clearTimeout(timeoutTimer);
  }
}

/**
 * Runs one turn's `calls` in order. Both APIs require a result for every call, so a rejected call gets an error result.
 */
async function dispatchCalls(run: Run, role: Role, calls: readonly ToolCall[], caller: Caller): Promise<ToolResult[]> {
  const results: ToolResult[] = [];
  for (const [index, call] of calls.entries()) {
    try {
      if (index >= MAX_TURN_CALL_COUNT)
        throw new RejectionError('too-many-calls', `only the first ${MAX_TURN_CALL_COUNT} calls of a turn are run`);
      results.push({ id: call.id, ...(await executeCall(run, role, call, caller)) });
    } catch (error) {
      if (!(error instanceof RejectionError)) throw error;
      run.guard.auditRejection(error, caller, call.name, call.input);
      results.push({ id: call.id, isError: true, text: run.guard.formatRejection(error) });
    }
  }
  return results;
}

async function executeCall({ tools, guard }: Run, role: Role, { name, input }: ToolCall, caller: Caller) {
  const action = role.actions.get(name);
  if (!action && !role.tools.includes(name))
    throw new RejectionError(
      'unknown-tool',
      `unknown tool; expected one of: ${[...role.tools, ...role.actions.keys()].join(', ')}`,
    );
  if (input === null || typeof input !== 'object' || Array.isArray(input))
    throw new RejectionError('bad-json', 'the arguments must be one JSON object');
  if (!action) {
    const { text, result } = await tools.relayCall(name, input as Record<string, unknown>, caller);
    return { text, isError: !result };
  }
  const parsed = action.schema.safeParse(input);
  if (!parsed.success) throw new RejectionError('bad-arguments', formatSchemaIssues(parsed.error));
  await action.submit(guard, parsed.data, caller);
  return { text: '{"accepted":true}', isError: false };
}
