// Signs each `LineBatch` in place, in shared memory. `workerData` is the private key.

import { sign } from 'node:crypto';
import { workerData } from 'node:worker_threads';
import { serveRequests } from '../core/workers.ts';
import { type LineBatch, signLines } from './line-batch.ts';

serveRequests((batch: LineBatch) => {
  signLines(batch, (message) => sign(null, message, workerData));
  return null;
});
