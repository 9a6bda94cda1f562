import { basename, dirname, extname, join, relative, resolve } from 'node:path';
import { format, inspect } from 'node:util';
import Parser from 'yargs-parser';

/**
 * The platform shim that the build substitutes for yargs's own, which at every start opens standard output, loads
 * Unicode tables, and searches parent directories for a package.json and translations.
 */
export default {
  Parser,
  inspect,
  path: { basename, dirname, extname, join, relative, resolve },
  // Loaded only for a help page, with `require` because yargs calls this synchronously.
  cliui: (options: object) => require('cliui').default(options),
  // yargs measures only command and option names, which are ASCII.
  stringWidth: (text: string) => text.length,
  y18n: {
    __: format,
    __n: (one: string, many: string, count: number, ...values: unknown[]) => format(count > 1 ? many : one, ...values),
    setLocale() {},
    getLocale: () => 'en',
  },
  assert: {
    strictEqual: (actual: unknown, expected: unknown) => assertCondition(actual === expected),
    notStrictEqual: (actual: unknown, expected: unknown) => assertCondition(actual !== expected),
  },
  getEnv() {},
  findUp() {},
  getProcessArgvBin: () => 'unstomp',
  mainFilename: 'unstomp',
  process: {
    argv: () => process.argv,
    cwd: () => '.',
    emitWarning: process.emitWarning,
    execPath: () => process.execPath,
    exit: process.exit,
    nextTick: process.nextTick,
    stdColumns: null,
  },
};

function assertCondition(condition: boolean): void {
  if (!condition) throw new Error('a yargs assertion on the command declarations failed');
}
