import { UnstompError } from '../../core/errors.ts';

const SERVICES = {
  anthropic: { prefix: 'ANTHROPIC', url: 'https://api.anthropic.com', model: 'claude-sonnet-5-6' },
  openai: { prefix: 'OPENAI', url: 'https://api.openai.com/v1', model: 'gpt-5.4' },
} as const;

export type ModelDriver = keyof typeof SERVICES;

export interface Endpoint {
  readonly driver: ModelDriver;
  readonly model: string;
  readonly url: string;
  readonly key: string;
}

/** The SDKs require a key, and without one they search this machine for other credentials. */
const PLACEHOLDER_KEY = 'none';

/**
 * Resolves the model, URL and key from `options` and the SDK's environment variables. The real key is used only over
 * HTTPS or loopback.
 */
export function resolveEndpoint(
  driver: ModelDriver,
  options: { model?: string; baseUrl?: string },
  environment: NodeJS.ProcessEnv = process.env,
): Endpoint {
  const { prefix, ...defaults } = SERVICES[driver];
  const customUrl = options.baseUrl ?? (environment[`${prefix}_BASE_URL`] || undefined);
  const key = environment[`${prefix}_API_KEY`]?.trim() || undefined;
  const url = customUrl ?? defaults.url;
  if (customUrl === undefined && key === undefined)
    throw new UnstompError('no-api-key', `set ${prefix}_API_KEY, or name a local server with --base-url`);
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url))
    throw new UnstompError('bad-url', 'the base URL must be an http:// or https:// address');
  const isSecure = new URL(url).protocol === 'https:' || isLoopback(url);
  return { driver, model: options.model ?? defaults.model, url, key: (isSecure && key) || PLACEHOLDER_KEY };
}

/** Returns the privacy notice to print before the first request. */
export function formatDisclosure({ model, url }: Endpoint): string {
  const subject = `File names, paths and times from the evidence will`;
  const destination = `${model} at ${new URL(url).origin}`;
  return isLoopback(url)
    ? `${subject} be sent to ${destination}, and will leave this machine if that server passes them on.`
    : `${subject} leave this machine, for ${destination}.`;
}

function isLoopback(url: string): boolean {
  return /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);
}
