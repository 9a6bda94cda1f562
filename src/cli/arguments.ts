import type { Argv } from 'yargs';
import { UnstompError } from '../core/errors.ts';
import { isPathMissing } from '../core/paths.ts';

type Arguments = Readonly<Record<string, unknown>>;

export const EVIDENCE_ARGUMENTS = ['evidence', 'usn', 'logfile', 'boot'];

/** Returns the paths given for the arguments in `names`, each of which is a string, an array or absent. */
export function getPathArguments(args: Arguments, ...names: string[]): string[] {
  return names.flatMap((name) => args[name]).filter((value) => typeof value === 'string');
}

/** Throws `not-found` for the first missing evidence path, so that a mistyped argument is never signed as a host. */
export function requireEvidenceExists(args: Arguments): void {
  for (const name of EVIDENCE_ARGUMENTS) {
    const paths = getPathArguments(args, name);
    const index = paths.findIndex(isPathMissing);
    if (index < 0) continue;
    // The path may be the rest of an unquoted password, so it is identified by position.
    const mayBeSecret = args.password !== undefined && paths.length > 1;
    const message = mayBeSecret
      ? `evidence path ${index + 1} of ${paths.length} does not exist; quote a --password value that contains spaces`
      : `${name === 'evidence' ? '' : `--${name} `}${paths[index]} does not exist`;
    throw new UnstompError('not-found', message);
  }
}

/** The part of yargs's `getOptions()` result that describes the declared options and positionals. */
interface OptionDeclarations {
  readonly key: Readonly<Record<string, boolean>>;
  readonly boolean: readonly string[];
  readonly number: readonly string[];
  readonly array: readonly string[];
}

/** Every other non-boolean option requires a value. */
const OPTIONAL_VALUE_OPTIONS = new Set(['group']);
/** These hold free text rather than a path or name, so an empty string is valid. */
const FREE_TEXT_OPTIONS = new Set(['password', 'text']);
const BOOLEAN_VALUE = /^(?:true|false)$/;
/** As in yargs, `-` and an argument that starts like a negative number can be an option's value. */
const OPTION_PREFIX = /^-\D/;

export function getOptionDeclarations(yargs: Argv): OptionDeclarations {
  return (yargs as unknown as { getOptions(): OptionDeclarations }).getOptions();
}

/**
 * Throws a usage error for any argument that yargs would coerce or drop. It runs on the raw `words`, because after
 * parsing `--passphrase=secret` is indistinguishable from `--no-passphrase`. No message contains an option's value.
 *
 * @param usage The command's yargs signature, such as `note <case> [leaves..]`.
 */
export function validateArguments(words: readonly string[], usage: string, declarations: OptionDeclarations): void {
  const [commandName, ...positionalNames] = usage.split(' ').map((part) => part.replace(/[<>[\].]/g, ''));
  const isDeclared = (name: string) => Object.hasOwn(declarations.key, name) && !positionalNames.includes(name);
  const seenOptions = new Set<string>();
  const positionals: string[] = [];
  /** Explains a surplus positional that may be a secret, which yargs's own error would print. */
  let surplusMessage: string | undefined;

  for (let index = 0; index < words.length; index++) {
    const word = words[index] === '-h' ? '--help' : words[index];
    if (word === '--' && index === words.length - 1) break;
    if (word === '-' || word === '--') {
      throw createUsageError(`"${word}" is not a supported argument; write a path that starts with "-" as ./-name`);
    }
    if (!word.startsWith('-') || /^-\d+$/.test(word)) {
      positionals.push(word);
      continue;
    }
    if (!word.startsWith('--')) throw createUsageError(`unknown option ${word.slice(0, 2)}`);

    const separatorIndex = word.indexOf('=');
    const spelling = word.slice(2, separatorIndex < 0 ? undefined : separatorIndex);
    const name = spelling.replace(/^no-/, '');
    const isNegated = name !== spelling;
    const isBoolean = declarations.boolean.includes(name);
    if (!isDeclared(name) || (isNegated && !isBoolean)) throw createUsageError(`unknown option --${spelling}`);

    let value = separatorIndex < 0 ? undefined : word.slice(separatorIndex + 1);
    const nextValue = peekValue(words, index);
    if (isBoolean) {
      const message = getBooleanValueMessage(spelling);
      if (value !== undefined) {
        if (isNegated || !BOOLEAN_VALUE.test(value)) throw createUsageError(message);
      } else if (nextValue !== undefined) {
        if (!isNegated && BOOLEAN_VALUE.test(nextValue)) index++;
        // `keygen --passphrase secret` would otherwise write secret.key.
        else if (spelling === 'passphrase') throw createUsageError(message);
        else surplusMessage = message;
      }
      continue;
    }

    if (value === undefined && nextValue !== undefined) value = words[++index];
    if (seenOptions.has(name) && !declarations.array.includes(name)) throw createUsageError(`give --${name} only once`);
    seenOptions.add(name);
    validateOptionValue(name, value, declarations.number.includes(name));
    if (name === 'password' && peekValue(words, index) !== undefined) {
      surplusMessage = 'too many arguments; quote a --password value that contains spaces';
    }
  }

  // The first positional is the command name.
  const values = positionals.slice(1);
  if (surplusMessage && !usage.includes('..') && values.length > positionalNames.length) {
    throw createUsageError(surplusMessage);
  }
  const emptyIndex = values.indexOf('');
  if (emptyIndex >= 0) throw createUsageError(`argument ${emptyIndex + 1} of ${commandName} must not be empty`);
}

/** Returns the word after `index`, unless there is none or it is an option. */
function peekValue(words: readonly string[], index: number): string | undefined {
  const word = words.at(index + 1);
  return word === undefined || OPTION_PREFIX.test(word) ? undefined : word;
}

function validateOptionValue(name: string, value: string | undefined, isNumber: boolean): void {
  if (value === undefined) {
    if (!OPTIONAL_VALUE_OPTIONS.has(name)) throw createUsageError(`--${name} requires a value`);
  } else if (value.trim() === '' && !FREE_TEXT_OPTIONS.has(name)) {
    throw createUsageError(`--${name} must not be empty`);
  } else if (isNumber && !/^\d+$/.test(value)) {
    throw createUsageError(`--${name} takes a whole number, in decimal digits`);
  }
}

function getBooleanValueMessage(spelling: string): string {
  if (spelling.startsWith('no-')) return `--${spelling} takes no value`;
  const message = `--${spelling} takes no value other than true or false`;
  if (spelling !== 'passphrase') return message;
  return `${message}; put it after the key name, and type the passphrase at the prompt or set UNSTOMP_PASSPHRASE`;
}

function createUsageError(message: string): UnstompError {
  return new UnstompError('usage', `${message} (see unstomp --help)`);
}
