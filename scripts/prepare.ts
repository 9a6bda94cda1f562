// npm's `prepare` hook: builds the bundles and the type declarations.
import { execSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

// To install from a git URL, npm clones the repository and runs a nested `npm install` in the clone. With --global,
// the nested command inherits that flag: it installs no dependencies, and symlinks the global package to the clone.
const isNestedGlobalInstall =
  '_PACOTE_NO_PREPARE_' in process.env &&
  (process.env.npm_config_global === 'true' || process.env.npm_config_location === 'global');

/** The outer install unpacks the package at this path, and would follow the symlink into the temporary clone. */
function replaceGlobalSymlink(globalPrefix: string): void {
  const packagePath = join(globalPrefix, process.platform === 'win32' ? '' : 'lib', 'node_modules/unstomp');
  const isSymlink = existsSync(packagePath) && lstatSync(packagePath).isSymbolicLink();
  if (!isSymlink || realpathSync(packagePath) !== realpathSync('.')) return;
  unlinkSync(packagePath);
  mkdirSync(packagePath);
}

if (isNestedGlobalInstall) {
  execSync('npm ci --global=false --location=project --prefix=. --include=dev --ignore-scripts --no-audit', {
    stdio: 'inherit',
  });
  replaceGlobalSymlink(process.env.npm_config_global_prefix ?? '');
  // The outer install runs this hook again, and that run builds.
} else {
  execSync('node scripts/build.ts && tsc -p tsconfig.types.json', { stdio: 'inherit' });
}
