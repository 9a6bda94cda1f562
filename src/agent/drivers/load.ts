import type { Endpoint } from './endpoint.ts';
import type { Model } from './model.ts';

/** Imports only the SDK for `endpoint.driver`. */
export async function loadModel(endpoint: Endpoint): Promise<Model> {
  return endpoint.driver === 'anthropic'
    ? (await import('./anthropic.ts')).createAnthropicModel(endpoint)
    : (await import('./openai.ts')).createOpenAiModel(endpoint);
}
