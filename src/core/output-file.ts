import { closeSync, existsSync, rmSync } from 'node:fs';
import { dirname, extname } from 'node:path';
import { createWriteError } from './errors.ts';
import { createDirectory, createDraftPath, openDraft, renameWithRetry } from './files.ts';
import { finishOutput, redirectOutput } from './output.ts';

const TERMINATION_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Redirects all results to a draft file, which is renamed to `path` only on commit. */
export class OutputFile {
  readonly #draftPath: string;
  #descriptor: number | undefined;
  readonly #path: string;
  readonly #displayPath: string;

  /** @param displayPath `path` as the user typed it, for error messages. */
  constructor(path: string, displayPath: string) {
    this.#path = path;
    this.#displayPath = displayPath;
    this.#draftPath = createDraftPath(path);
    try {
      // Fail before a long scan, not after it, if `path` is not writable.
      createDirectory(dirname(path));
      closeSync(openDraft(this.#draftPath, path));
      rmSync(this.#draftPath);
    } catch (error) {
      throw createWriteError(error, displayPath);
    }
    redirectOutput(() => this.#openDraft());
  }

  async commit(): Promise<void> {
    await this.#renameDraft(this.#path);
  }

  /**
   * Commits the output of an incomplete run without replacing an existing file. Returns the alternative path if `path`
   * exists, and undefined if `path` was used or nothing was written.
   */
  async commitIncomplete(): Promise<string | undefined> {
    await finishOutput(this.#displayPath);
    if (this.#descriptor === undefined) return undefined;
    const extension = extname(this.#path);
    const stem = this.#path.slice(0, this.#path.length - extension.length);
    let path = this.#path;
    for (let suffix = 1; existsSync(path); suffix++) path = `${stem}.incomplete-${suffix}${extension}`;
    await this.#renameDraft(path);
    return path === this.#path ? undefined : path;
  }

  /** Deletes the draft and removes the process listeners. Safe to call after a commit. */
  readonly discard = (): void => {
    for (const signal of TERMINATION_SIGNALS) process.off(signal, this.#handleSignal);
    process.off('exit', this.discard);
    this.#closeDraft();
    rmSync(this.#draftPath, { force: true });
  };

  /** Adds the signal listeners only once a draft exists, because a listener makes Ctrl-C wait for the event loop. */
  #openDraft(): number {
    if (this.#descriptor !== undefined) return this.#descriptor;
    this.#descriptor = openDraft(this.#draftPath, this.#path);
    for (const signal of TERMINATION_SIGNALS) process.on(signal, this.#handleSignal);
    process.on('exit', this.discard);
    return this.#descriptor;
  }

  readonly #handleSignal = (signal: NodeJS.Signals): void => {
    for (const registeredSignal of TERMINATION_SIGNALS) process.off(registeredSignal, this.#handleSignal);
    rmSync(this.#draftPath, { force: true });
    process.kill(process.pid, signal);
  };

  #closeDraft(): void {
    const descriptor = this.#descriptor;
    this.#descriptor = undefined;
    if (descriptor !== undefined) closeSync(descriptor);
  }

  async #renameDraft(path: string): Promise<void> {
    await finishOutput(this.#displayPath);
    try {
      this.#openDraft();
      this.#closeDraft();
      await renameWithRetry(this.#draftPath, path);
    } catch (error) {
      throw createWriteError(error, this.#displayPath);
    }
  }
}
