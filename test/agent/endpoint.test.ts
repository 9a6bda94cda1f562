import { expect, test } from 'vitest';
import { formatDisclosure, resolveEndpoint } from '../../src/agent/drivers/endpoint.ts';

// These tests only resolve a URL and a key. They load no SDK and send nothing.

const ENVIRONMENT_WITH_KEY = { OPENAI_API_KEY: 'made-up\r\n' };

test('a hosted model requires a key, and the notice says that names leave the machine', () => {
  expect(() => resolveEndpoint('anthropic', {}, ENVIRONMENT_WITH_KEY)).toThrow('set ANTHROPIC_API_KEY');
  const endpoint = resolveEndpoint('openai', { model: 'm' }, ENVIRONMENT_WITH_KEY);
  expect(endpoint.key).toBe('made-up');
  expect(formatDisclosure(endpoint)).toContain('will leave this machine, for m at https://api.openai.com.');
});

test.each([
  ['http://localhost:11434/v1', {}, 'none'],
  ['http://127.0.0.1:8080/v1', ENVIRONMENT_WITH_KEY, 'made-up'],
  ['https://models.example/v1', ENVIRONMENT_WITH_KEY, 'made-up'],
  ['http://models.example/v1', ENVIRONMENT_WITH_KEY, 'none'],
  ['http://127.0.0.1.example/v1', ENVIRONMENT_WITH_KEY, 'none'],
])('%s needs no key, and receives one only over HTTPS or loopback', (baseUrl, environment, key) => {
  expect(resolveEndpoint('openai', { baseUrl }, environment)).toMatchObject({ url: baseUrl, key });
});

test('the SDK’s base URL variable is honoured, and an invalid URL is rejected', () => {
  expect(resolveEndpoint('openai', {}, { OPENAI_BASE_URL: 'http://localhost:1/v1' }).url).toBe('http://localhost:1/v1');
  for (const baseUrl of ['', 'localhost:11434'])
    expect(() => resolveEndpoint('openai', { baseUrl }, ENVIRONMENT_WITH_KEY)).toThrow('http://');
});
