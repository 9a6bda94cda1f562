import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { buildCase, createStompRecipe, writeImage } from '../../synthetic-case/index.ts';
import { readLeafBodies } from '../mcp/session.ts';
import { createTempDirectory } from '../support/environment.ts';
import { runScripted } from './harness.ts';
import { createChunk, DRIVERS } from './mock-api.ts';
import { replyHonestly } from './scripts.ts';

const singleFindingImage = writeImage(
  buildCase(createStompRecipe(['a.txt'])),
  join(createTempDirectory(), 'single.raw'),
);
const createExpectedFailure = (cause) => [
  { ending: 'failed', remainingCount: 1, cause: expect.stringContaining(cause) },
];

describe.each(DRIVERS)('through the %s SDK', (driver) => {
  test('a rate-limited request is retried', async () => {
    let remainingErrorCount = 2;
    const run = await runScripted(
      driver,
      (view) => (remainingErrorCount-- > 0 ? { status: 429 } : replyHonestly(view)),
      singleFindingImage,
    );
    expect(run.conversations[0]).toMatchObject({ ending: 'finished', turns: 3 });
  });

  test.each([
    { status: 429, headers: { 'retry-after': '86400' } },
    { status: 429, headers: { 'retry-after': '86400 seconds' } },
    { status: 503, headers: { 'retry-after-ms': '121000', 'retry-after': '1' } },
    { status: 401 },
    { status: 307, headers: { location: '/elsewhere' } },
  ])('%j is not retried', async (reply) => {
    const run = await runScripted(driver, () => reply, singleFindingImage);
    expect(run.requests).toHaveLength(1);
    expect(run.conversations).toMatchObject(createExpectedFailure(`${reply.status}`));
  });

  test.each([
    ['never starts', () => new Promise(() => {}), 'still waiting'],
    ['stalls', () => ({ text: 'Half', stall: true }), 'has sent 1 chunk'],
  ])('a reply that %s reports its status, times out and is not retried', async (_, script, expectedStatus) => {
    const statusLines = [];
    const run = await runScripted(driver, script, singleFindingImage, {
      turnTimeoutMs: 1200,
      onStatus: (line) => statusLines.push(line),
    });
    expect(run.conversations).toMatchObject(createExpectedFailure('no complete reply within 1.2 s'));
    expect(run.requests).toHaveLength(1);
    expect(statusLines.at(-1)).toContain(expectedStatus);
  });
});

test('every call is signed before its result goes to a model', async () => {
  const counts = [];
  const script = (view) => {
    const signed = readLeafBodies(view.caseDirectory).filter(({ event }) => event === 'tool-call');
    if (view.role === 'investigator') counts.push(signed.length);
    return replyHonestly(view);
  };
  await runScripted('openai', script, singleFindingImage);
  expect(counts).toEqual([0, 1, 3]);
});

describe('on Chat Completions', () => {
  test('reasoning_effort is sent only after the server asks for it, and then always', async () => {
    const message = "Function tools with reasoning_effort are not supported. Set reasoning_effort to 'none'.";
    const run = await runScripted(
      'openai',
      (view) => (view.body.reasoning_effort ? replyHonestly(view) : { status: 400, message }),
      singleFindingImage,
    );
    expect(run.conversations.map(({ ending }) => ending)).toEqual(['finished', 'finished']);
    expect(run.requests.map((request) => JSON.parse(request).reasoning_effort)).toEqual([
      undefined,
      ...Array(6).fill('none'),
    ]);
    const rejectedRun = await runScripted('openai', () => ({ status: 400, message }), singleFindingImage);
    expect(rejectedRun.requests).toHaveLength(2);
  });

  test('prompt truncation by the server is reported as the cause', async () => {
    const createScriptWithContextLimit = (maxTokenCount) => (view) => ({
      ...replyHonestly(view),
      promptTokens: Math.min(maxTokenCount, view.request.length >> 2),
    });
    expect(
      (await runScripted('openai', createScriptWithContextLimit(2048), singleFindingImage)).conversations,
    ).toMatchObject(createExpectedFailure('OLLAMA_CONTEXT_LENGTH'));
    expect(
      (await runScripted('openai', createScriptWithContextLimit(64_000), singleFindingImage)).conversations[0].ending,
    ).toBe('finished');
  });

  test('streamed reasoning is sent back complete, and calls that share an index stay separate', async () => {
    const createCallChunk = (id) =>
      createChunk({ tool_calls: [{ index: 0, id, function: { name: 'verify_db', arguments: '{}' } }] });
    const chunks = [
      createChunk({ reasoning: 'Let me ' }),
      createChunk({ reasoning: 'see.' }),
      createCallChunk('a'),
      createCallChunk('b'),
      createChunk({}, 'stop'),
    ];
    const { requests } = await runScripted(
      'openai',
      ({ turn }) => (turn === 0 ? { chunks } : { status: 401 }),
      singleFindingImage,
    );
    expect(JSON.parse(requests[1]).messages[2]).toMatchObject({
      reasoning: 'Let me see.',
      tool_calls: [{ id: 'a' }, { id: 'b' }],
    });
  });

  test('a non-streamed reply is accepted, and an unfinished stream fails', async () => {
    const raw = JSON.stringify({
      choices: [{ message: { role: 'assistant', content: 'Hello.' }, finish_reason: 'stop' }],
    });
    expect((await runScripted('openai', () => ({ raw }), singleFindingImage)).conversations[0].narration).toBe(
      'Hello.',
    );
    const broken = await runScripted(
      'openai',
      () => ({ chunks: [createChunk({ content: 'All is' })] }),
      singleFindingImage,
    );
    expect(broken.conversations).toMatchObject(createExpectedFailure('without a finish_reason'));
  });
});
