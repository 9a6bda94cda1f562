// Verifies batches of leaf signatures. `workerData` is the public key.

import { workerData } from 'node:worker_threads';
import { serveRequests } from '../core/workers.ts';
import { createSequentialVerifier } from './crypto-provider.ts';
import { nodeCrypto } from './node-crypto.ts';

serveRequests(createSequentialVerifier(nodeCrypto.createVerifier(workerData)).verify);
