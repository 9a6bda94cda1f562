import { UnstompError } from '../../core/errors.ts';
import { readSecret } from '../../core/terminal.ts';
import type { Member } from '../members.ts';

const PASSWORD_VARIABLE = 'UNSTOMP_ZIP_PASSWORD';

export interface ArchiveListing {
  readonly members: readonly Member[];
  /** Set if the archive contains, or may have contained, files that are not in `members`. */
  readonly error?: UnstompError;
}

export function splitArchivePath(name: string): string[] {
  return name.split('/').filter((component) => component !== '' && component !== '.');
}

export function createPasswordRequiredError(): UnstompError {
  return new UnstompError('encrypted', 'the zip has a password; give it with --password or in UNSTOMP_ZIP_PASSWORD');
}

/** The one password for all zips in an evidence item. It is prompted for at most once, and appears in no message. */
export class ZipPassword {
  #password: Promise<string | undefined> | undefined;

  constructor(password?: string) {
    if (password !== undefined) this.#password = Promise.resolve(password);
  }

  /** True if `get` would have to prompt. */
  get isUnknown(): boolean {
    return !this.#password && process.env[PASSWORD_VARIABLE] === undefined;
  }

  get(): Promise<string | undefined> {
    this.#password ??= readSecret(PASSWORD_VARIABLE, 'Password of the zip');
    return this.#password;
  }
}
