import { once } from 'node:events';
import { request as http, type IncomingMessage } from 'node:http';
import { request as https } from 'node:https';
import { ReadableStream } from 'node:stream/web';
import type { Endpoint } from './endpoint.ts';
import { NO_TIMEOUT_MS } from './model.ts';

const MAX_RETRY_COUNT = 4;
const MAX_RETRY_DELAY_MS = 120_000;

/** Returns the options common to both SDKs. They retry 408, 409, 429 and 5xx with backoff, and honour Retry-After. */
export function getClientOptions({ url, key }: Endpoint) {
  // SDK logging is off because it writes to standard output. The turn timeout is the only timeout.
  return {
    baseURL: url,
    apiKey: key,
    maxRetries: MAX_RETRY_COUNT,
    timeout: NO_TIMEOUT_MS,
    logLevel: 'off',
    fetch: sendRequest,
  } as const;
}

/**
 * Replaces Node's `fetch`, whose 300 s idle timeout is too short for a local model to process a prompt. Follows no
 * redirect, so that names go only to the disclosed host.
 */
async function sendRequest(input: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const url = new URL(String(input));
  const request = (url.protocol === 'https:' ? https : http)(url, {
    method: init.method,
    headers: Object.fromEntries(new Headers(init.headers)),
    signal: init.signal ?? undefined,
  });
  // After the response starts, errors are delivered through the body stream.
  request.on('error', () => {}).end(init.body);
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  const headers = new Headers(
    Object.entries(response.headers).map(([name, value]) => [name, String(value)] as [string, string]),
  );
  if (parseRetryDelays(headers).some((delayMs) => delayMs > MAX_RETRY_DELAY_MS)) headers.set('x-should-retry', 'false');
  return new Response(ReadableStream.from(response) as ConstructorParameters<typeof Response>[0], {
    status: response.statusCode,
    headers,
  });
}

/** Returns the delays in `retry-after-ms` and `retry-after`, in milliseconds, parsed as the SDKs do. NaN if absent. */
function parseRetryDelays(headers: Headers): number[] {
  const retryAfter = headers.get('retry-after') ?? '';
  const seconds = Number.parseFloat(retryAfter);
  return [
    Number.parseFloat(headers.get('retry-after-ms') ?? ''),
    Number.isNaN(seconds) ? Date.parse(retryAfter) - Date.now() : 1000 * seconds,
  ];
}
