import { workerData } from 'node:worker_threads';
import { enableV8Tuning } from '../../core/v8-tuning.ts';
import { serveRequests } from '../../core/workers.ts';
import type { Host } from './hosts.ts';
import { readHost } from './read-host.ts';

// V8 flags are process-wide, which is safe here because only the command line starts this worker.
enableV8Tuning();
serveRequests(async (host: Host) => (await readHost(host, workerData)).bodies);
