import { join } from 'node:path';
import { buildCase, writeCollection } from '../../synthetic-case/index.ts';
import { createTempDirectory } from '../support/environment.ts';

/** A formula, quotes, a pipe, newlines, terminal escapes, a direction override and HTML. */
export const HOSTILE_NAME = '=1+1,"a";=2|%7C\r\n\x1b[31m\u202e</script><img src=x onerror=alert(1)>é\'.txt';
export const ESCAPED_HOSTILE_NAME = HOSTILE_NAME.replace('\r\n\x1b', '<U+000D><U+000A><U+001B>').replace(
  '\u202e',
  '<U+202E>',
);
export const UNSAFE_PATTERN = /[\p{Cc}\p{Cf}]/u;

/** Writes a collection with `HOSTILE_NAME` on a stomped file, a clean file and the clean file's directory. */
export function writeHostileCollection() {
  const parts = [
    { scenario: 'set-file-time', name: HOSTILE_NAME, directory: 'Users' },
    { scenario: 'word-save', name: HOSTILE_NAME, directory: `${HOSTILE_NAME}\\Ordner ü` },
  ];
  return writeCollection(buildCase({ parts }), join(createTempDirectory(), '@host')).directory;
}
