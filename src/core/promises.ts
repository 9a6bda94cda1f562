/** Prevents an unhandled rejection of a `promise` that is awaited later. The later `await` still throws. */
export function markHandled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

/** Runs tasks one at a time, in the order of `enqueue`. A task that fails does not stop the later ones. */
export class SerialQueue {
  #tail: Promise<unknown> = Promise.resolve();

  enqueue<T>(task: () => T | Promise<T>): Promise<T> {
    const result = this.#tail.then(task);
    this.#tail = result.catch(() => {});
    return result;
  }

  /** Resolves when every task that was enqueued so far has settled. */
  async drain(): Promise<void> {
    await this.#tail;
  }
}
