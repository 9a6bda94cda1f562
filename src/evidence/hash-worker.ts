// The worker of `HashThread`. It hashes each chunk into its stream, and answers a null chunk with the stream's digest.
import { createHash, type Hash } from 'node:crypto';
import { serveRequests } from '../core/workers.ts';

const hashes = new Map<number, Hash>();

serveRequests<[streamId: number, chunk: Uint8Array | null]>(([streamId, chunk]) => {
  const hash = hashes.getOrInsertComputed(streamId, () => createHash('sha256'));
  if (chunk) {
    hash.update(chunk);
    return '';
  }
  hashes.delete(streamId);
  return hash.digest('hex');
});
