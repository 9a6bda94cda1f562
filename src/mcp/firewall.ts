import { createHash } from 'node:crypto';
import { isHostileName, spellsInstruction } from './injection-detection.ts';

/** The only form in which a name from the evidence reaches a model. */
export interface Untrusted {
  readonly untrusted: string;
}

const HANDLE_PATTERN = /\[withheld-[0-9a-f]{8,64}\]/g;
const MIN_DIGEST_LENGTH = 8;
/** Far above any ordinary path. Longer text could fill a model's context window. */
const MAX_TEXT_LENGTH = 1024;
const MAX_CACHED_NAME_COUNT = 50_000;

/** Protects a model from attacker-controlled names: marks each as untrusted, and replaces hostile ones with handles. */
export class Firewall {
  readonly #namesByHandle = new Map<string, string>();
  readonly #hostileByName = new Map<string, boolean>();
  #newHandles: Record<string, string> = {};

  /** Marks `path` as untrusted. Withholds only its hostile components, so the location stays readable. */
  markPath(path: string): Untrusted {
    return { untrusted: this.#withholdHostileParts(path, /([\\/])/, spellsInstruction) };
  }

  /** Marks `text`, a message that may contain names from the evidence, as untrusted. */
  markMessage(text: string): Untrusted {
    const isSafe = text.length <= MAX_TEXT_LENGTH && !this.#isHostile(text);
    return { untrusted: isSafe ? text : this.#withholdHostileParts(text, /([:;,] )/, isHostileName) };
  }

  /** Replaces each occurrence of `names` in `sentence` with its marked form, as JSON. */
  markEmbeddedNames(sentence: string, names: readonly string[]): string {
    const patterns = names
      .filter((name) => name !== '' && sentence.includes(name))
      .sort((a, b) => b.length - a.length)
      .map((name) => RegExp.escape(name));
    const parts = patterns.length > 0 ? sentence.split(new RegExp(`(${patterns.join('|')})`)) : [sentence];
    return parts
      .map((part, index) => (index % 2 ? JSON.stringify(this.markPath(part)) : this.markMessage(part).untrusted))
      .join('');
  }

  /** Replaces each known handle in `text` with its name. */
  restoreNames(text: string): string {
    return text.replace(HANDLE_PATTERN, (handle) => this.#namesByHandle.get(handle) ?? handle);
  }

  /** Returns the handles issued since the previous call, with their names, for the audit trail. */
  takeNewHandles(): Record<string, string> {
    const handles = this.#newHandles;
    this.#newHandles = {};
    return handles;
  }

  /**
   * `separator` must have one capture group. Withholds all of `text` if `isHostileTogether` accepts the remaining
   * parts.
   */
  #withholdHostileParts(text: string, separator: RegExp, isHostileTogether: (rest: string) => boolean): string {
    if (text.length > MAX_TEXT_LENGTH) return this.#getHandle(text);
    const parts = text.split(separator);
    const isHostile = parts.map((part, index) => index % 2 === 0 && this.#isHostile(part));
    if (isHostileTogether(parts.filter((_, index) => !isHostile[index]).join(''))) return this.#getHandle(text);
    return parts.map((part, index) => (isHostile[index] ? this.#getHandle(part) : part)).join('');
  }

  #isHostile(name: string): boolean {
    let isHostile = this.#hostileByName.get(name);
    if (isHostile !== undefined) return isHostile;
    // A name that imitates a handle would be restored to another file's name.
    isHostile = name.includes('[withheld-') || isHostileName(name);
    if (this.#hostileByName.size >= MAX_CACHED_NAME_COUNT) this.#hostileByName.clear();
    this.#hostileByName.set(name, isHostile);
    return isHostile;
  }

  /** The handle is a SHA-256 prefix of `name`, so it is stable across restarts. A collision lengthens the prefix. */
  #getHandle(name: string): string {
    const digest = createHash('sha256').update(name).digest('hex');
    for (let length = MIN_DIGEST_LENGTH; ; length++) {
      const handle = `[withheld-${digest.slice(0, length)}]`;
      if (!this.#namesByHandle.has(handle)) {
        this.#namesByHandle.set(handle, name);
        this.#newHandles[handle] = name;
      }
      if (this.#namesByHandle.get(handle) === name) return handle;
    }
  }
}
