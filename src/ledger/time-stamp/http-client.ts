import { getErrorMessage, UnstompError } from '../../core/errors.ts';

const REQUEST_TIMEOUT_MS = 30_000;
/** A reply with a certificate chain has about 10 KB. */
const MAX_REPLY_BYTES = 1 << 20;

/** Posts `request` to `address` (RFC 3161 section 3.4). Follows no redirect, so that no other host is contacted. */
export async function sendTimeStampRequest(address: string, request: Uint8Array): Promise<Uint8Array> {
  const url = URL.parse(address);
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new UnstompError('usage', '--tsa takes a URL that starts with http:// or https://');
  }
  const headers: Record<string, string> = { 'content-type': 'application/timestamp-query' };
  if (url.username) {
    const credentials = decodeURIComponent(`${url.username}:${url.password}`);
    headers.authorization = `Basic ${Buffer.from(credentials).toBase64()}`;
    url.username = '';
    url.password = '';
  }
  try {
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    const response = await fetch(url, {
      method: 'POST',
      headers,
      body: new Uint8Array(request),
      redirect: 'manual',
      signal,
    });
    const location = response.headers.get('location');
    if (!response.ok)
      throw new Error(
        `the server returned HTTP ${response.status}${location ? `, with a redirect to ${location}` : ''}`,
      );
    let reply = Buffer.alloc(0);
    for await (const chunk of response.body ?? []) {
      reply = Buffer.concat([reply, chunk]);
      if (reply.length > MAX_REPLY_BYTES) throw new Error(`the reply exceeds ${MAX_REPLY_BYTES} bytes`);
    }
    return reply;
  } catch (error) {
    const reason = getErrorMessage((error as Error).cause ?? error);
    const remedy = 'with no network, use --request and --reply';
    throw new UnstompError('no-stamp', `${url.host} returned no time stamp: ${reason}; ${remedy}`, { cause: error });
  }
}
