// Bundles src into dist. With --coverage, emits source maps and no code cache.
import { chmod, readdir, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { build, type Plugin } from 'esbuild';
import type { Program } from '../src/core/program.ts';
import {
  createSingleCommandPlugin,
  inlineConstantsPlugin,
  NODE_BUNDLE_OPTIONS,
  SCRIPT_BUNDLE_OPTIONS,
  yargsPlatformPlugin,
} from './bundles.ts';
import { createCodeCache } from './code-cache.ts';
import { collectLicences } from './licences.ts';

const isCoverageBuild = parseArgs({ options: { coverage: { type: 'boolean', default: false } } }).values.coverage;
const sourcemap = isCoverageBuild;
const workerPaths = (await readdir('src', { recursive: true })).filter((path) => path.endsWith('-worker.ts'));

function buildProgram(name: Program, plugins: Plugin[]) {
  return build({
    ...SCRIPT_BUNDLE_OPTIONS,
    sourcemap,
    entryPoints: ['src/cli/main.ts'],
    outfile: `dist/${name}.cjs`,
    plugins: [inlineConstantsPlugin, yargsPlatformPlugin, ...plugins],
    banner: { js: `(function (require, __filename) {${SCRIPT_BUNDLE_OPTIONS.banner.js}` },
    footer: { js: '})' },
  });
}

await rm('dist', { recursive: true, force: true });
const bundles = await Promise.all([
  build({
    ...NODE_BUNDLE_OPTIONS,
    entryPoints: ['src/index.ts'],
    outdir: 'dist',
    format: 'esm',
    splitting: true,
    // Bundled CommonJS dependencies call `require`.
    banner: { js: `const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);` },
  }),
  build({
    ...NODE_BUNDLE_OPTIONS,
    sourcemap,
    entryPoints: ['src/cli/launch.ts'],
    outfile: 'dist/unstomp.js',
    format: 'esm',
  }),
  buildProgram('command-line', []),
  buildProgram('scan', [createSingleCommandPlugin('scan')]),
  build({
    ...SCRIPT_BUNDLE_OPTIONS,
    sourcemap,
    entryPoints: Object.fromEntries(workerPaths.map((path) => [basename(path, '.ts'), join('src', path)])),
    outdir: 'dist',
    outExtension: { '.js': '.cjs' },
  }),
  // The script and stylesheet that `report` inlines into each HTML page.
  build({
    entryPoints: { 'report-page': 'src/report/page/main.ts', 'report-style': 'src/report/page/page.css' },
    outdir: 'dist',
    bundle: true,
    minify: true,
    metafile: true,
    target: 'es2023',
    logLevel: 'warning',
  }),
]);
await chmod('dist/unstomp.js', 0o755);
await writeFile('dist/licences.txt', collectLicences(bundles.map(({ metafile }) => metafile)));
// Cached bytecode has no block coverage counters.
if (!isCoverageBuild) await createCodeCache('dist', [process.execPath]);
