import { readFile } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import type { BuildOptions, Plugin } from 'esbuild';

/** A module-level table of numbers, such as the field offsets of an on-disk structure. */
const NUMBER_TABLE =
  /^(export )?const ([A-Z][a-z]\w*) = \{((?:\s*(?:\/\*[\s\S]*?\*\/|\/\/.*|\w+: [-\d][\w *<]*,?))+\s*)\} as const;(?:(\n)(?:export )?type \2 = .*)?/gm;

/**
 * Node strips types and so cannot run an `enum`, while esbuild inlines only the members of one. This compiles each
 * table of numbers as an enum, which saves the parsers a property load for every field of every record.
 * Line numbers are preserved for the source maps.
 */
export const inlineConstantsPlugin: Plugin = {
  name: 'inline-constants',
  setup(build) {
    build.onLoad({ filter: /[\\/]src[\\/].*\.ts$/ }, async ({ path }) => {
      if (path.includes('node_modules')) return undefined;
      const contents = (await readFile(path, 'utf8')).replace(
        NUMBER_TABLE,
        (_table, exported = '', name, members, newline = '') =>
          `${exported}enum ${name} {${members.replace(/(\w+): (?=[-\d])/g, '$1 = ')}}${newline}`,
      );
      return { contents, loader: 'ts' };
    });
  },
};

/** Dependencies are bundled, which minimizes both the download size and the file reads at startup. */
export const NODE_BUNDLE_OPTIONS = {
  bundle: true,
  platform: 'node',
  target: 'node26',
  plugins: [inlineConstantsPlugin],
  // dist/licences.txt contains the full licence texts.
  legalComments: 'none',
  metafile: true,
  logLevel: 'warning',
} satisfies BuildOptions;

/** A single script that expects `require` and `__filename` in scope. A dynamic import still evaluates lazily. */
export const SCRIPT_BUNDLE_OPTIONS = {
  ...NODE_BUNDLE_OPTIONS,
  format: 'iife',
  // The whole script is read at startup. Identifiers are preserved for the profiler.
  minifyWhitespace: true,
  lineLimit: 200,
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': '__url' },
  banner: {
    js: `'use strict';const __url = require('node:url').pathToFileURL(__filename).href;`,
  },
} satisfies BuildOptions;

export const yargsPlatformPlugin: Plugin = {
  name: 'yargs-platform',
  setup(build) {
    build.onResolve({ filter: /\/platform-shims\/esm\.mjs$/ }, () => ({ path: resolve('src/cli/yargs-platform.ts') }));
  },
};

/** Excludes the modules that the files in src/cli/commands, other than `${name}.ts`, import dynamically. */
export function createSingleCommandPlugin(name: string): Plugin {
  return {
    name: 'single-command',
    setup(build) {
      build.onResolve({ filter: /^\./ }, ({ kind, importer }) => {
        const isOtherCommand = dirname(importer) === resolve('src/cli/commands') && basename(importer, '.ts') !== name;
        return kind === 'dynamic-import' && isOtherCommand ? { external: true } : undefined;
      });
    },
  };
}
