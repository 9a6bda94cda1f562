// Worker threads. The build bundles each source file whose name ends in `-worker.ts`.
import { parentPort, Worker, type WorkerOptions } from 'node:worker_threads';
import { getAssetPath, isSingleExecutable, readAssetBytes } from './assets.ts';

type WorkerName = `${string}-worker`;

function startWorker(name: WorkerName, options: WorkerOptions): Worker {
  const script = `${name}.cjs`;
  if (isSingleExecutable) return new Worker(readAssetBytes(script).toString(), { ...options, eval: true });
  return new Worker(getAssetPath(script), options);
}

/** Call in a worker. Responds to each request from its `WorkerClient` with the result of `handleRequest`. */
export function serveRequests<Request>(handleRequest: (request: Request) => unknown): void {
  parentPort?.on('message', async (request: Request) => parentPort?.postMessage(await handleRequest(request)));
}

/** The client of a worker that responds in request order. Keeps the process alive only while a request is pending. */
export class WorkerClient<Request, Response> {
  readonly #worker: Worker;
  readonly #pendingResponses: PromiseWithResolvers<Response>[] = [];
  #error: unknown;

  /** @param youngGenerationMb Caps V8's young generation, which otherwise grows for as long as the worker lives. */
  constructor(name: WorkerName, workerData?: unknown, youngGenerationMb = 1) {
    this.#worker = startWorker(name, { workerData, resourceLimits: { maxYoungGenerationSizeMb: youngGenerationMb } });
    this.#worker.on('message', (response: Response) => {
      this.#pendingResponses.shift()?.resolve(response);
      if (this.#pendingResponses.length === 0) this.#worker.unref();
    });
    this.#worker.on('error', (error) => {
      this.#error = error;
      for (const { reject } of this.#pendingResponses.splice(0)) reject(error);
    });
  }

  get pendingCount(): number {
    return this.#pendingResponses.length;
  }

  request(request: Request): Promise<Response> {
    if (this.#error) return Promise.reject(this.#error);
    const response = Promise.withResolvers<Response>();
    this.#pendingResponses.push(response);
    this.#worker.ref();
    this.#worker.postMessage(request);
    return response.promise;
  }

  stop(): void {
    void this.#worker.terminate();
  }
}

/** Dispatches each request to an idle worker, starting up to `maxWorkerCount` workers. Replaces a worker that fails. */
export class WorkerPool<Request, Response> {
  readonly #queue: { request: Request; response: PromiseWithResolvers<Response> }[] = [];
  readonly #workers = new Set<WorkerClient<Request, Response>>();
  readonly #idleWorkers: WorkerClient<Request, Response>[] = [];
  readonly #maxWorkerCount: number;
  readonly #createWorker: () => WorkerClient<Request, Response>;

  constructor(maxWorkerCount: number, createWorker: () => WorkerClient<Request, Response>) {
    this.#maxWorkerCount = maxWorkerCount;
    this.#createWorker = createWorker;
  }

  submit(request: Request): Promise<Response> {
    const response = Promise.withResolvers<Response>();
    this.#queue.push({ request, response });
    this.#dispatchJob();
    return response.promise;
  }

  [Symbol.dispose](): void {
    this.#queue.length = 0;
    for (const worker of this.#workers) worker.stop();
  }

  #dispatchJob(): void {
    if (this.#idleWorkers.length === 0 && this.#workers.size >= this.#maxWorkerCount) return;
    const job = this.#queue.shift();
    if (!job) return;
    const worker = this.#idleWorkers.pop() ?? this.#createWorker();
    this.#workers.add(worker);
    worker
      .request(job.request)
      .then(
        (response) => {
          this.#idleWorkers.push(worker);
          job.response.resolve(response);
        },
        (error) => {
          this.#workers.delete(worker);
          job.response.reject(error);
        },
      )
      .then(() => this.#dispatchJob());
  }
}
