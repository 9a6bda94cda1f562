import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Metafile } from 'esbuild';

/** Relative to the binary's directory: Node's Windows archive, its other archives, and Debian's packages. */
const NODE_LICENCE_PATHS = ['LICENSE', '../LICENSE', '../share/doc/nodejs/LICENSE', '../share/doc/nodejs/copyright'];

function formatLicenceSection(title: string, text: string): string {
  return `${'='.repeat(80)}\n${title}\n${'='.repeat(80)}\n\n${text.trim()}\n\n`;
}

/** Returns the licences of Unstomp and of every package that contributes code to one of `bundles`. */
export function collectLicences(bundles: readonly Metafile[]): string {
  const sources = bundles.flatMap(({ outputs }) => Object.values(outputs)).flatMap(({ inputs }) => Object.keys(inputs));
  const packages = new Set(sources.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  return ['.', ...[...packages].sort()].map(readPackageLicenceSection).join('');
}

function readPackageLicenceSection(packageDirectory: string): string {
  const { name, version, license, author } = JSON.parse(readFileSync(join(packageDirectory, 'package.json'), 'utf8'));
  const texts = readdirSync(packageDirectory)
    .filter((file) => /^(licen[cs]e|copying|notice)/i.test(file))
    .map((file) => readFileSync(join(packageDirectory, file), 'utf8'));
  if (texts.length === 0 && !license) throw new Error(`package ${name} has no licence file and no "license" field`);
  const fallback = `${license}, by ${author?.name ?? author ?? 'its authors'}. The package includes no licence text.`;
  return formatLicenceSection(`${name} ${version}`, texts.join('\n') || fallback);
}

/** Reads `licencePath`, or else the licence installed with `nodePath`. Without either, warns and links to the text. */
export function readNodeLicenceSection(nodePath: string, nodeVersion: string, licencePath?: string): string {
  const title = `Node.js ${nodeVersion}`;
  licencePath ??= NODE_LICENCE_PATHS.map((path) => join(dirname(nodePath), path)).find(
    // A shared directory such as /usr/local may hold the LICENSE of another program.
    (path) => existsSync(path) && readFileSync(path, 'utf8').includes('Node.js contributors'),
  );
  if (licencePath) return formatLicenceSection(title, readFileSync(licencePath, 'utf8'));

  const url = `https://github.com/nodejs/node/blob/v${nodeVersion}/LICENSE`;
  console.warn(
    `Node's LICENSE is not installed with ${nodePath}, so the executable only links to it. ` +
      `Before you redistribute the executable, save ${url} and pass it with --licence.`,
  );
  return formatLicenceSection(title, `MIT, by the Node.js contributors. The text, with third-party notices: ${url}`);
}
