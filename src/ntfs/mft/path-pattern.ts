import { UnstompError } from '../../core/errors.ts';
import type { NamePool } from '../name-pool.ts';
import { NameGlob } from './name-glob.ts';
import type { NameTable } from './name-table.ts';

/** Replaces the unresolvable ancestors of an orphan. Unambiguous, since every real path starts with a backslash. */
export const ORPHAN_ROOT = '[orphan]';

/** A drive or device prefix, as Windows, artifacts and MFTECmd write it. */
const DRIVE_PREFIX = /^(?:\\[\\?][?.]\\)?[a-z]:|^\\(?:device\\harddisk)?volume(?:\d+|\{[^}]*\})(?=\\)|^\.(?=\\)/i;
const GLOBSTAR = '**';
/** Limit for a pattern with `**`, where each component needs one bit of a transition key. */
const MAX_COMPONENT_COUNT = 30;

export interface PatternOptions {
  /** Treats `*` and `?` as literal characters, and anchors the path at the root. */
  readonly isLiteral?: boolean;
  /** Also matches everything under a matching directory. */
  readonly includeDescendants?: boolean;
}

/** Converts slashes in `path` to backslashes, and removes its drive or device prefix. */
export function normalizeVolumePath(path: string): string {
  return path.replaceAll('/', '\\').replace(DRIVE_PREFIX, '\\');
}

export function isRooted(path: string): boolean {
  const normalized = normalizeVolumePath(path);
  return normalized.startsWith('\\') || normalized.toLowerCase().startsWith(ORPHAN_ROOT);
}

/** A state of the pattern's automaton: the indexes of the components that the next name may match. */
export class MatchState {
  /** Next states, keyed by a bit mask of the `componentIndexes` that a directory name matched. */
  readonly transitions = new Map<number, MatchState>();
  readonly componentIndexes: readonly number[];
  /** True if the directory and all of its descendants match. */
  readonly matchesDescendants: boolean;

  constructor(componentIndexes: readonly number[], matchesDescendants: boolean) {
    this.componentIndexes = componentIndexes;
    this.matchesDescendants = matchesDescendants;
  }
}

/**
 * A path glob: `*` and `?` match within a name, and `**` matches any number of directories. A pattern that is not
 * rooted may start in any directory. Matching advances one name at a time, so each directory is evaluated once.
 */
export class PathPattern {
  readonly initialState: MatchState;
  /** Null for `**`. */
  readonly #components: (NameGlob | null)[];
  readonly #includeDescendants: boolean;
  readonly #statesByKey = new Map<string, MatchState>();
  readonly #statesByDirectory = new Map<string, MatchState>();

  constructor(text: string, { isLiteral = false, includeDescendants = false }: PatternOptions = {}) {
    const names = normalizeVolumePath(text).split('\\').filter(Boolean);
    if (!isLiteral && !isRooted(text)) names.splice(0, names.length > 1 && names[0] === '*' ? 1 : 0, GLOBSTAR);
    if (names.length === 0 || (!isLiteral && names.at(-1) === GLOBSTAR)) names.push('*');
    if (!isLiteral && names.includes(GLOBSTAR) && names.length > MAX_COMPONENT_COUNT + 1) {
      throw new UnstompError(
        'bad-pattern',
        `a pattern that has ** or is not rooted may have up to ${MAX_COMPONENT_COUNT} parts; found ${names.length - 1}`,
      );
    }
    this.#components = names.map((name) => (name === GLOBSTAR && !isLiteral ? null : new NameGlob(name, isLiteral)));
    this.#includeDescendants = includeDescendants;
    this.initialState = this.#internState([0]);
  }

  /** Prepares for matching all of `names`. */
  buildPrefilters(names: NameTable): void {
    for (const glob of this.#components) glob?.buildPrefilter(names);
  }

  /** Returns false if a file called `name` cannot match in any directory. */
  mayMatchName(pool: NamePool, name: number): boolean {
    return this.#includeDescendants || this.#lastComponent.matchesPooledName(pool, name);
  }

  /** Returns true if `name` matches in a directory whose state is `directory`. */
  matchesNameInDirectory(directory: MatchState, pool: NamePool, name: number): boolean {
    return (
      directory.matchesDescendants ||
      (this.#expectsLastComponent(directory) && this.#lastComponent.matchesPooledName(pool, name))
    );
  }

  /**
   * Returns the state of a subdirectory of `from`. `hasMatchingName` tests a glob against that subdirectory's names.
   */
  enterDirectory(from: MatchState, hasMatchingName: (glob: NameGlob) => boolean): MatchState {
    if (from.matchesDescendants || from.componentIndexes.length === 0) return from;
    const components = this.#components;
    let matched = 0;
    for (let index = 0; index < from.componentIndexes.length; index++) {
      const glob = components[from.componentIndexes[index]];
      if (glob && hasMatchingName(glob)) matched |= 1 << index;
    }
    let next = from.transitions.get(matched);
    if (!next) {
      next = this.#internState(
        from.componentIndexes.flatMap((component, index) =>
          matched & (1 << index) ? component + 1 : components[component] ? [] : component,
        ),
      );
      from.transitions.set(matched, next);
    }
    return next;
  }

  /** Returns the state of the directory at path `directory`. */
  getDirectoryState(directory: string): MatchState {
    let state = this.#statesByDirectory.get(directory);
    if (state) return state;
    const names = directory.split('\\').filter(Boolean);
    state = names.reduce((from, name) => this.enterDirectory(from, (glob) => glob.matches(name)), this.initialState);
    this.#statesByDirectory.set(directory, state);
    return state;
  }

  matches(path: string): boolean {
    const normalized = normalizeVolumePath(path);
    const separatorIndex = normalized.lastIndexOf('\\');
    const directory = this.getDirectoryState(normalized.slice(0, separatorIndex + 1));
    return (
      directory.matchesDescendants ||
      (this.#expectsLastComponent(directory) && this.#lastComponent.matches(normalized.slice(separatorIndex + 1)))
    );
  }

  get #lastComponent(): NameGlob {
    return this.#components[this.#components.length - 1] as NameGlob;
  }

  #expectsLastComponent({ componentIndexes: components }: MatchState): boolean {
    return components.length > 0 && components[components.length - 1] === this.#components.length - 1;
  }

  #internState(initialIndexes: readonly number[]): MatchState {
    const end = this.#components.length;
    const indexes = new Set(initialIndexes);
    // `**` may match zero directories.
    for (const component of indexes) if (this.#components[component] === null) indexes.add(component + 1);
    const matchesDescendants = indexes.delete(end) && this.#includeDescendants;
    const components = [...indexes].sort((a, b) => a - b);
    const key = `${matchesDescendants} ${components}`;
    const state = this.#statesByKey.get(key) ?? new MatchState(components, matchesDescendants);
    this.#statesByKey.set(key, state);
    return state;
  }
}
