import OpenAI from 'openai';
import { formatNumber } from '../../core/text.ts';
import type { Endpoint } from './endpoint.ts';
import type { Model, Reply, SendOptions, ToolResult } from './model.ts';
import { getClientOptions } from './transport.ts';

type CompletionRequest = Omit<OpenAI.ChatCompletionCreateParamsStreaming, 'stream'>;

interface Completion {
  readonly message: OpenAI.ChatCompletionMessage;
  readonly reason: string;
  readonly usage?: OpenAI.CompletionUsage | null;
}

type FunctionCall = OpenAI.ChatCompletionMessageFunctionToolCall;

/** Uses the Chat Completions API, which Ollama, llama.cpp and OpenRouter also serve. */
export function createOpenAiModel(endpoint: Endpoint): Model {
  const complete = createCompleter(new OpenAI({ ...getClientOptions(endpoint), adminAPIKey: null }));
  return {
    driver: endpoint.driver,
    name: endpoint.model,
    createChat(system, specs) {
      const tools = specs.map(({ name, description, schema }) => ({
        type: 'function' as const,
        function: { name, description, parameters: schema },
      }));
      const messages: OpenAI.ChatCompletionMessageParam[] = [{ role: 'system', content: system }];
      const truncationDetector = new TruncationDetector();
      return {
        async send(input, sendOptions) {
          if (typeof input === 'string') messages.push({ role: 'user', content: input });
          else for (const { id, text } of input) messages.push({ role: 'tool', tool_call_id: id, content: text });
          const completion = await complete({ model: endpoint.model, tools, messages }, sendOptions);
          truncationDetector.assertNotTruncated(input, completion.usage?.prompt_tokens);
          // Send unknown fields back unchanged, because some servers store reasoning there. Omit an empty `tool_calls`,
          // which the API rejects.
          const { tool_calls, ...message } = completion.message;
          messages.push(
            tool_calls?.length ? { ...message, tool_calls } : { ...message, content: message.content ?? '' },
          );
          return toReply(completion);
        },
      };
    },
  };
}

/**
 * OpenAI's newer models accept tools on this API only with `reasoning_effort: 'none'`, which older models and other
 * servers may reject. The returned function sends it only after an error that names `reasoning_effort`.
 */
function createCompleter(client: OpenAI) {
  let effort: Pick<CompletionRequest, 'reasoning_effort'> = {};
  return async function complete(request: CompletionRequest, sendOptions: SendOptions): Promise<Completion> {
    try {
      const { data, response } = await client.chat.completions
        .create(
          { ...request, ...effort, stream: true, stream_options: { include_usage: true } },
          { signal: sendOptions.signal },
        )
        .withResponse();
      if (!response.headers.get('content-type')?.includes('application/json'))
        return await collectStream(data, sendOptions.onChunk);
      // A server without streaming returns one JSON body.
      const { choices, usage } = (await response.json()) as OpenAI.ChatCompletion;
      return { message: choices[0].message, reason: choices[0].finish_reason, usage };
    } catch (error) {
      const isEffortError = error instanceof OpenAI.BadRequestError && error.message.includes('reasoning_effort');
      if (!isEffortError || effort.reasoning_effort) throw error;
      effort = { reasoning_effort: 'none' };
      return complete(request, sendOptions);
    }
  };
}

function toReply({ message, reason, usage }: Completion): Reply {
  const isTruncated = reason === 'length' || reason === 'content_filter' || Boolean(message.refusal);
  return {
    text: message.content ?? message.refusal ?? '',
    // Local servers often report `stop` together with tool calls, so `calls` determines whether the turn continues.
    calls: (message.tool_calls ?? []).map((call) =>
      call.type === 'custom'
        ? { id: call.id, name: call.custom.name, input: call.custom.input }
        : { id: call.id, name: call.function.name, input: parseArguments(call.function.arguments) },
    ),
    stop: isTruncated ? 'cut' : 'done',
    reason: message.refusal ? 'refusal' : reason,
    tokens: { input: usage?.prompt_tokens ?? 0, output: usage?.completion_tokens ?? 0 },
  };
}

/** Returns `json` itself if it does not parse. */
function parseArguments(json: string): unknown {
  try {
    return JSON.parse(json || '{}');
  } catch {
    return json;
  }
}

/**
 * Assembles a streamed completion. The SDK's helper works only for OpenAI: it keeps only the last chunk of another
 * server's reasoning, and merges tool calls that share an index.
 */
async function collectStream(
  chunks: AsyncIterable<OpenAI.ChatCompletionChunk>,
  onChunk: () => void,
): Promise<Completion> {
  const fields: Record<string, unknown> = {};
  const calls: FunctionCall[] = [];
  const latestCallByIndex = new Map<number, FunctionCall>();
  let reason: string | undefined;
  let usage: Completion['usage'];
  for await (const chunk of chunks) {
    onChunk();
    usage = chunk.usage ?? usage;
    const choice = chunk.choices?.at(0);
    reason = choice?.finish_reason ?? reason;
    const { role: _, tool_calls: callDeltas, ...fieldDeltas } = choice?.delta ?? {};
    for (const [name, delta] of Object.entries(fieldDeltas)) fields[name] = appendDelta(fields[name], delta);
    for (const { index, id, type: _, function: delta, ...extra } of callDeltas ?? []) {
      let call = latestCallByIndex.get(index);
      if (!call || (id && id !== call.id)) {
        call = { id: id || `call_${calls.length}`, type: 'function', function: { name: '', arguments: '' } };
        calls.push(call);
        latestCallByIndex.set(index, call);
      }
      Object.assign(call, extra);
      call.function.name ||= delta?.name ?? '';
      call.function.arguments += delta?.arguments ?? '';
    }
  }
  if (reason === undefined) throw new Error('the reply stream ended without a finish_reason');
  const message = { role: 'assistant', content: null, ...fields, tool_calls: calls } as Completion['message'];
  return { message, reason, usage };
}

function appendDelta(accumulated: unknown, delta: unknown): unknown {
  if (typeof accumulated === 'string' && typeof delta === 'string') return accumulated + delta;
  return Array.isArray(accumulated) && Array.isArray(delta) ? accumulated.concat(delta) : (delta ?? accumulated);
}

/** An upper bound for any tokenizer. Tool results, which are JSON with many digits, average about 3. */
const MAX_CHARACTERS_PER_TOKEN = 8;
/** No context window is smaller, so a lower count means that the server counts only part of the prompt. */
const MIN_CONTEXT_TOKEN_COUNT = 1024;

/**
 * Ollama silently truncates a prompt to its context window (4,096 tokens on most machines), which this API cannot
 * raise. The only symptom is a prompt token count that stops growing with the conversation.
 */
class TruncationDetector {
  #minTokenCount: number | undefined;

  /** Throws if `promptTokenCount` is too small for the conversation so far, including `newInput`. */
  assertNotTruncated(newInput: string | readonly ToolResult[], promptTokenCount = 0): void {
    if (this.#minTokenCount === undefined) {
      this.#minTokenCount = promptTokenCount;
      return;
    }
    const characterCount = typeof newInput === 'string' ? 0 : newInput.reduce((sum, { text }) => sum + text.length, 0);
    this.#minTokenCount += characterCount / MAX_CHARACTERS_PER_TOKEN;
    if (promptTokenCount < MIN_CONTEXT_TOKEN_COUNT || promptTokenCount >= this.#minTokenCount) return;
    throw new Error(
      `the server read only ${formatNumber(promptTokenCount)} tokens of the conversation, so its context is too small; ` +
        'start Ollama with OLLAMA_CONTEXT_LENGTH set to 64000 or more',
    );
  }
}
