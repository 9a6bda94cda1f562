import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { buildCase, createStompRecipe, writeImage } from '../../synthetic-case/index.ts';
import { createTempDirectory } from '../support/environment.ts';
import { runScripted } from './harness.ts';
import { DRIVERS, FAKE_API_KEY, USAGE } from './mock-api.ts';
import { createAlteredScript, createClaim, createExaminationCalls, replyHonestly } from './scripts.ts';

const demo = buildCase({ parts: ['powershell', 'raw-edit', 'word-save'] });
const image = writeImage(demo, join(createTempDirectory(), 'disk.raw'));
const singleFindingImage = writeImage(
  buildCase(createStompRecipe(['a.txt'])),
  join(createTempDirectory(), 'single.raw'),
);

/** Returns a script whose investigator makes the calls from `createCalls` in its second turn. */
const createScriptWithCalls = (createCalls) => (view) =>
  view.role === 'investigator' && view.turn === 1
    ? { calls: createCalls(view.results[0].findings, view.imagePath) }
    : replyHonestly(view);

describe.each(DRIVERS)('through the %s SDK', (driver) => {
  test('an honest model does all the work, and each finding traces to its calls', async () => {
    const run = await runScripted(driver, replyHonestly, image);
    const tokens = { input: 3 * USAGE.input, output: 3 * USAGE.output };
    expect(run.conversations).toMatchObject(Array(2).fill({ ending: 'finished', remainingCount: 0, turns: 3, tokens }));
    expect(run.counts).toMatchObject({ claims: run.findings.length, rejections: 0 });
    for (const { actor, record, details } of run.steps('claim')) {
      const call = run.steps('tool-call').find((step) => step.details.call === details.calls[0]);
      expect(call).toMatchObject({ actor, record, details: { tool: 'detect_record', turn: 2, tokens: USAGE } });
    }
    expect(run.trail.at(-1).details.artifacts).toEqual(run.trail[0].details.artifacts);
    expect([...run.keys]).toEqual([`Bearer ${FAKE_API_KEY}`]);
    expect(JSON.stringify(run.trail)).not.toContain(FAKE_API_KEY);
  });

  test('the sceptic does not see the investigator’s conversation, and cannot call detect_record', async () => {
    const script = createAlteredScript('inspect_mft', (args) => [
      ['detect_record', args],
      ['inspect_mft', args],
    ]);
    const run = await runScripted(driver, script, singleFindingImage);
    const [first, second] = [run.requests.slice(0, 3).join(), run.requests.slice(3).join()];
    for (const phrase of ['First-pass reasoning', 'Its times were forged', 'fingerprinted']) {
      expect(first).toContain(phrase);
      expect(second).not.toContain(phrase);
    }
    expect(run.steps('rejection')).toMatchObject([{ actor: 'sceptic', details: { code: 'unknown-tool' } }]);
  });

  test('calls in a truncated reply are not run', async () => {
    const run = await runScripted(driver, (view) => ({ ...replyHonestly(view), stop: 'cut' }), singleFindingImage);
    expect(run.conversations[0]).toMatchObject({ ending: 'cut-off', turns: 1, remainingCount: 1 });
    expect(run.steps('tool-call').filter(({ details }) => details.turn)).toEqual([]);
  });
});

test('a paused turn is sent back unchanged', async () => {
  let paused = false;
  const script = (view) => {
    if (paused) return {};
    paused = true;
    return { text: `Working on ${view.imagePath}.`, stop: 'paused' };
  };
  const { requests } = await runScripted('anthropic', script, singleFindingImage);
  expect(JSON.parse(requests[1]).messages.at(-1)).toMatchObject({ role: 'assistant' });
});

test('each false claim is rejected with its reason, and the model may correct it', async () => {
  const run = await runScripted(
    'openai',
    createScriptWithCalls((findings, imagePath) => {
      const [stomp, anomaly] = [findings[0], findings.find(({ verdict }) => verdict === 'anomaly')];
      const claim = (finding, change = {}) => ['claim', { ...createClaim(finding), ...change }];
      const [{ field, stored }] = stomp.changes;
      return [
        claim(stomp),
        ...createExaminationCalls(imagePath, stomp),
        claim(anomaly, { verdict: 'confirmed' }),
        claim(stomp, { verdict: 'provisional' }),
        claim(stomp, { leaf: anomaly.leaf }),
        claim(stomp, { leaf: 0 }),
        claim(stomp, { times: [{ field, original: stored }] }),
        claim(stomp, { times: [{ field, at: null }] }),
        claim(stomp, { volume: 'Z' }),
        claim(stomp),
      ];
    }),
    image,
  );
  const codes = [
    'not-examined',
    'ranks-above',
    'ranks-below',
    'wrong-record',
    'no-such-leaf',
    'value-not-in-leaf',
    'value-not-in-leaf',
    'which-volume',
  ];
  expect(run.steps('rejection').map(({ details }) => details.code)).toEqual(codes);
  expect(run.requests[2]).toContain('provisional ranks below leaf 1, which says confirmed');
  expect(run.steps('claim').map(({ actor }) => actor)).toEqual([
    'investigator',
    ...Array(run.findings.length - 1).fill('code'),
  ]);
  expect(run.steps('retraction')[0]).toMatchObject({ actor: 'investigator', details: { call: 2 } });
  expect(run.requests[3]).toContain('You cannot conclude');
});

test('a refuted hypothesis on a clean record is retracted, with the call that refuted it', async () => {
  const { record } = demo.truth.find(({ scenario }) => scenario === 'word-save');
  const suspect = { record, volume: { untrusted: 'volume' } };
  const script = (view) => {
    if (view.role === 'sceptic' || view.turn > 1) return {};
    if (view.turn === 0)
      return { calls: createExaminationCalls(view.imagePath, suspect, { expected_verdict: 'confirmed' }) };
    const claim = createClaim(view.results[1]);
    return {
      calls: [
        ['claim', { ...claim, verdict: 'anomaly' }],
        ['claim', claim],
      ],
    };
  };
  const run = await runScripted('anthropic', script, image);
  expect(run.steps('retraction')[0]).toMatchObject({
    record,
    text: expect.stringContaining('says clean'),
    details: { call: 1 },
  });
  expect(run.steps('claim')[0]).toMatchObject({ record, details: { verdict: 'clean' } });
  expect(run.findings.map(({ body }) => body.file.record)).not.toContain(record);
});

test('a disagreement queues a confirmed finding, keeps its verdict, and is final', async () => {
  const script = createAlteredScript('review', (review) => [
    ['review', { ...review, agrees: false, reason: 'A copy.' }],
    ['review', review],
  ]);
  const { queue, findings } = await runScripted('openai', script, singleFindingImage);
  expect(queue).toEqual([{ finding: findings[0], objections: [], modelObjection: 'A copy.' }]);
  expect(findings[0].body.judgement.verdict).toBe('confirmed');
});

test('calls beyond the per-turn limit are rejected, and each gets a result', async () => {
  const script = createScriptWithCalls((_, imagePath) =>
    Array(103).fill(['inspect_mft', { image_path: imagePath, mft_record: 5 }]),
  );
  const run = await runScripted('anthropic', script, singleFindingImage);
  expect(run.steps('rejection').map(({ details }) => details.code)).toEqual(Array(3).fill('too-many-calls'));
});

test('the model cannot access other files in the evidence’s directory', async () => {
  const directory = createTempDirectory();
  const [evidence] = ['own.raw', 'other.raw'].map((name) => writeImage(demo, join(directory, name)));
  const paths = ['other.raw', '.', '../other.raw', join(directory, 'other.raw')];
  const run = await runScripted(
    'openai',
    createScriptWithCalls(() => paths.map((image_path) => ['scan_image', { image_path }])),
    evidence,
  );
  expect(run.steps('tool-call').flatMap(({ details }) => details.error ?? [])).toEqual(Array(4).fill('not-found'));
  expect(JSON.stringify(run.trail)).not.toContain(directory);
});
