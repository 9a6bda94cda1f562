import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

export const FAKE_API_KEY = 'made-up-key';
export const DRIVERS = ['anthropic', 'openai'];
export const USAGE = { input: 100, output: 10 };

/**
 * Starts a loopback mock of the `driver` API, and logs each violation of its request rules.
 *
 * `script` receives `{ role, turn, imagePath, results, request, body }`, and returns `{ text, calls, stop }`, `{
 * status, message }`, `{ raw }` or `{ chunks }`. `stall` leaves the stream open after its first event.
 */
export async function startMockApi(driver, script) {
  const api = { anthropic, openai }[driver];
  const log = { requests: [], keys: new Set(), violations: [], replyCount: 0 };
  let callCount = 0;
  const server = createServer(async (request, response) => {
    const body = await json(request);
    log.requests.push(JSON.stringify(body));
    log.keys.add(request.headers.authorization ?? request.headers['x-api-key']);
    if (body.stream !== true) log.violations.push('not streamed');
    if (request.url !== api.path) log.violations.push(`path ${request.url}`);
    const { system, turn, results } = api.read(body, (violation) => log.violations.push(violation));
    const role = system.includes('sceptical') ? 'sceptic' : 'investigator';
    const imagePath = JSON.parse(/image_path: (.*)/.exec(system)[1])[0].untrusted;
    const parsed = results.map((text) => JSON.parse(text));
    const view = { role, turn, imagePath, results: parsed, request: log.requests.at(-1), body };
    // If `script` throws, log a violation and respond, so that the test fails instead of hanging.
    const reply = await (async () => script(view))().catch((error) => log.violations.push(error) && { status: 400 });
    const {
      status = 200,
      headers = { 'retry-after-ms': '1' },
      raw,
      text = '',
      calls = [],
      stop,
      chunks,
      stall,
    } = reply;
    const error = { type: 'error', error: { type: 'api_error', message: reply.message ?? 'scripted failure' } };
    const numberedCalls = calls.map(([name, input]) => ({ id: `call_${++callCount}`, name, input }));
    if (status === 200) log.replyCount++;
    const isStream = status === 200 && raw === undefined;
    response.writeHead(status, { 'content-type': isStream ? 'text/event-stream' : 'application/json', ...headers });
    if (!isStream) return response.end(raw ?? JSON.stringify(error));
    const events = (chunks ?? api.write(text, numberedCalls, stop, reply.promptTokens)).map(
      (data) => `${data.type ? `event: ${data.type}\n` : ''}data: ${JSON.stringify(data)}\n\n`,
    );
    if (stall) response.write(events[0]);
    else response.end(events.join(''));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    log,
    url: `http://127.0.0.1:${server.address().port}${api.base}`,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

const anthropic = {
  base: '',
  path: '/v1/messages',
  read({ system, messages, max_tokens }, reportViolation) {
    const getBlocks = (message, type) =>
      (Array.isArray(message?.content) ? message.content : []).filter((block) => block.type === type);
    if (!(max_tokens > 0)) reportViolation('no max_tokens');
    for (const [index, message] of messages.entries()) {
      if (message.content.length === 0) reportViolation('an empty message');
      const callIds = getBlocks(message, 'tool_use').map(({ id }) => id);
      const resultIds = getBlocks(messages[index + 1], 'tool_result').map(({ tool_use_id }) => tool_use_id);
      if (callIds.join() !== resultIds.join()) reportViolation('the next message does not answer each tool_use');
      if (callIds.length > 0 && message.content[0].signature !== 'signed')
        reportViolation('a thinking block was dropped');
    }
    return {
      system,
      turn: messages.filter(({ role }) => role === 'assistant').length,
      results: messages.flatMap((message) => getBlocks(message, 'tool_result').map(({ content }) => content)),
    };
  },
  write(text, calls, stop) {
    const thinking = [
      { type: 'thinking', thinking: '', signature: '' },
      { type: 'thinking_delta', thinking: 'private thoughts' },
      { type: 'signature_delta', signature: 'signed' },
    ];
    const blocks = [
      ...(calls.length > 0 ? [thinking] : []),
      ...(text
        ? [[{ type: 'text', text: '' }, ...splitInHalf(text).map((text) => ({ type: 'text_delta', text }))]]
        : []),
      ...calls.map(({ input, ...call }) => [
        { type: 'tool_use', ...call, input: {} },
        ...splitInHalf(JSON.stringify(input)).map((partial_json) => ({ type: 'input_json_delta', partial_json })),
      ]),
    ];
    const usage = { input_tokens: USAGE.input - 60, cache_read_input_tokens: 60, output_tokens: 1 };
    const stop_reason =
      { cut: 'max_tokens', refused: 'refusal', paused: 'pause_turn' }[stop] ??
      (calls.length > 0 ? 'tool_use' : 'end_turn');
    return [
      { type: 'message_start', message: { type: 'message', role: 'assistant', content: [], usage } },
      ...blocks.flatMap(([content_block, ...deltas], index) => [
        { type: 'content_block_start', index, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: USAGE.output } },
      { type: 'message_stop' },
    ];
  },
};

const openai = {
  base: '/v1',
  path: '/v1/chat/completions',
  read({ messages }, reportViolation) {
    for (const [index, { role, content, tool_calls }] of messages.entries()) {
      if (tool_calls?.length === 0) reportViolation('an empty tool_calls');
      if (role === 'assistant' && content === null && !tool_calls) reportViolation('an empty message');
      if (tool_calls?.some(({ id }, offset) => messages[index + 1 + offset]?.tool_call_id !== id))
        reportViolation('a tool call has no tool message');
    }
    return {
      system: messages[0].content,
      turn: messages.filter(({ role }) => role === 'assistant').length,
      results: messages.filter(({ role }) => role === 'tool').map(({ content }) => content),
    };
  },
  write: (text, calls, stop, prompt_tokens = USAGE.input) => [
    createChunk({ role: 'assistant', content: null }),
    ...(text ? splitInHalf(text).map((content) => createChunk({ content })) : []),
    ...calls.flatMap(({ id, name, input }, index) => [
      createChunk({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] }),
      ...splitInHalf(typeof input === 'string' ? input : JSON.stringify(input)).map((delta) =>
        createChunk({ tool_calls: [{ index, function: { arguments: delta } }] }),
      ),
    ]),
    createChunk({}, { cut: 'length', refused: 'content_filter' }[stop] ?? (calls.length > 0 ? 'tool_calls' : 'stop')),
    { choices: [], usage: { prompt_tokens, completion_tokens: USAGE.output } },
  ],
};

export function createChunk(delta, finish_reason = null) {
  return { object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason }] };
}

function splitInHalf(text) {
  return [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];
}
