import Anthropic from '@anthropic-ai/sdk';
import type { Endpoint } from './endpoint.ts';
import type { Model, Reply, ToolResult } from './model.ts';
import { getClientOptions } from './transport.ts';

/** Large enough for thinking and many parallel tool calls. */
const MAX_OUTPUT_TOKEN_COUNT = 16_000;

const STOP_BY_REASON: Partial<Record<Anthropic.StopReason, Reply['stop']>> = {
  end_turn: 'done',
  stop_sequence: 'done',
  tool_use: 'done',
  pause_turn: 'paused',
};

export function createAnthropicModel(endpoint: Endpoint): Model {
  const client = new Anthropic(getClientOptions(endpoint));
  return {
    driver: endpoint.driver,
    name: endpoint.model,
    createChat(system, specs) {
      const tools = specs.map(({ name, description, schema }) => ({ name, description, input_schema: schema }));
      const messages: Anthropic.MessageParam[] = [];
      return {
        async send(input, { signal, onChunk }) {
          // The results of parallel calls must be sent in one message.
          if (input.length > 0) messages.push({ role: 'user', content: toMessageContent(input) });
          const request = { model: endpoint.model, max_tokens: MAX_OUTPUT_TOKEN_COUNT, system, tools, messages };
          const message = await client.messages
            .stream({ ...request, cache_control: { type: 'ephemeral' } }, { signal })
            .on('streamEvent', onChunk)
            .finalMessage();
          // The API requires thinking blocks to be sent back unchanged, and rejects empty messages.
          if (message.content.length > 0) messages.push({ role: 'assistant', content: message.content });
          return toReply(message);
        },
      };
    },
  };
}

function toMessageContent(input: string | readonly ToolResult[]): Anthropic.MessageParam['content'] {
  if (typeof input === 'string') return input;
  return input.map(({ id, text, isError }) => ({
    type: 'tool_result',
    tool_use_id: id,
    content: text,
    is_error: isError,
  }));
}

function toReply({ content, stop_reason: reason, usage }: Anthropic.Message): Reply {
  const cachedTokenCount = (usage?.cache_creation_input_tokens ?? 0) + (usage?.cache_read_input_tokens ?? 0);
  return {
    text: content.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n'),
    calls: content.filter((block) => block.type === 'tool_use'),
    stop: (reason && STOP_BY_REASON[reason]) ?? 'cut',
    reason: String(reason),
    tokens: { input: usage?.input_tokens + cachedTokenCount, output: usage?.output_tokens },
  };
}
