// Builds a single executable application (SEA) from dist and a Node binary. See docs/field-kit.md.
import { spawnSync } from 'node:child_process';
import {
  appendFileSync,
  chmodSync,
  closeSync,
  cpSync,
  openSync,
  readdirSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import { getErrorMessage } from '../src/core/errors.ts';
import { replaceFile } from '../src/core/files.ts';
import { useTemporaryDirectory } from '../src/core/temporary.ts';
import { SCRIPT_BUNDLE_OPTIONS } from './bundles.ts';
import { createCodeCache } from './code-cache.ts';
import { readNodeLicenceSection } from './licences.ts';

const OPTIONS = { node: { type: 'string' }, licence: { type: 'string' }, out: { type: 'string' } } as const;
/** The files in dist that the CLI reads. Excludes the library and the code caches, which depend on the Node binary. */
const ASSET_PATTERN = /\.(cjs|css|txt)$|^report-.*\.js$/;
const MIN_NODE_MAJOR_VERSION = 26;

async function main(): Promise<void> {
  const { values } = parseArgs({ options: OPTIONS });
  const nodePath = realpathSync(values.node ?? process.execPath);
  const isWindowsTarget = /\.exe$/i.test(nodePath);
  const fileName = isWindowsTarget ? 'unstomp.exe' : 'unstomp';
  const outputPath = resolve(values.out ?? join('release', fileName));
  const nodeBinary = readFileSync(nodePath);
  if (!nodeBinary.includes('NODE_SEA_FUSE'))
    throw new Error(`${nodePath} is not a self-contained Node binary; pass one from Node's own archives with --node`);
  // The formats of the code cache and the SEA blob depend on the Node binary, so the target binary writes both.
  const nodeCommand = isWindowsTarget && process.platform !== 'win32' ? ['wine', nodePath] : [nodePath];

  await useTemporaryDirectory(async (buildDirectory) => {
    const nodeVersion = getNodeVersion(nodeCommand, buildDirectory);
    const licenceSection = readNodeLicenceSection(nodePath, nodeVersion, values.licence);
    const assets = await stageAssets(buildDirectory, nodeCommand, licenceSection);
    const baseBinary = isWindowsTarget ? removeAuthenticodeSignature(nodeBinary) : nodeBinary;
    writeFileSync(join(buildDirectory, fileName), baseBinary, { mode: 0o755 });
    await buildExecutable(buildDirectory, nodeCommand, assets, fileName);
    await replaceFile(outputPath, readFileSync(join(buildDirectory, fileName)));
  });
  chmodSync(outputPath, 0o755);
  console.log(`Wrote ${outputPath}`);
}

/** Returns stdout and stderr, combined. They go through a file because Node cannot open a Linux pipe under Wine. */
function runCommand([program, ...args]: readonly string[], cwd: string): string {
  const logPath = join(cwd, 'command.log');
  const logDescriptor = openSync(logPath, 'w');
  const { error, status, signal } = spawnSync(program, args, { cwd, stdio: ['ignore', logDescriptor, logDescriptor] });
  closeSync(logDescriptor);
  const output = readFileSync(logPath, 'utf8');
  if (status === 0) return output;
  const reason = error?.message ?? signal ?? `exit status ${status}`;
  throw new Error(`${[program, ...args].join(' ')} failed (${reason})\n${output}`.trim(), { cause: error });
}

function getNodeVersion(nodeCommand: readonly string[], cwd: string): string {
  const version = /^v(\d+\.\d+\.\d+)/m.exec(runCommand([...nodeCommand, '--version'], cwd))?.[1];
  if (version && Number.parseInt(version, 10) >= MIN_NODE_MAJOR_VERSION) return version;
  throw new Error(`expected Node ${MIN_NODE_MAJOR_VERSION} or newer at ${nodeCommand.at(-1)}, found ${version}`);
}

/** Copies the assets to `buildDirectory` in the package's layout. Returns their relative paths by asset name. */
async function stageAssets(buildDirectory: string, nodeCommand: readonly string[], licenceSection: string) {
  const distDirectory = join(buildDirectory, 'dist');
  for (const name of readdirSync('dist').filter((name) => ASSET_PATTERN.test(name)))
    cpSync(join('dist', name), join(distDirectory, name));
  cpSync('keys', join(buildDirectory, 'keys'), { recursive: true });
  appendFileSync(join(distDirectory, 'licences.txt'), licenceSection);
  await createCodeCache(distDirectory, nodeCommand);
  return Object.fromEntries(
    ['dist', 'keys'].flatMap((directory) =>
      readdirSync(join(buildDirectory, directory)).map((name) => [name, `${directory}/${name}`]),
    ),
  );
}

/** `--build-sea` keeps the PE certificate table entry, and an invalid entry prevents signing the result again. */
function removeAuthenticodeSignature(binary: Buffer): Buffer {
  const optionalHeaderOffset = binary.readUInt32LE(0x3c) + 24;
  const is64Bit = binary.readUInt16LE(optionalHeaderOffset) === 0x20b;
  const certificateEntryOffset = optionalHeaderOffset + (is64Bit ? 144 : 128);
  // The certificate table is at the end of the file.
  const unsignedLength = binary.readUInt32LE(certificateEntryOffset) || binary.length;
  return binary.fill(0, certificateEntryOffset, certificateEntryOffset + 8).subarray(0, unsignedLength);
}

/** Turns the copy of Node at `fileName` in `buildDirectory` into the executable, in place. */
async function buildExecutable(
  buildDirectory: string,
  nodeCommand: readonly string[],
  assets: Record<string, string>,
  fileName: string,
): Promise<void> {
  const main = 'launch.cjs';
  await build({ ...SCRIPT_BUNDLE_OPTIONS, entryPoints: ['src/cli/launch.ts'], outfile: join(buildDirectory, main) });
  const config = {
    main,
    executable: fileName,
    output: fileName,
    assets,
    disableExperimentalSEAWarning: true,
    // Ignores NODE_OPTIONS, with which an examined host could load its own code into the process.
    execArgvExtension: 'none',
  };
  writeFileSync(join(buildDirectory, 'sea.json'), JSON.stringify(config));
  runCommand([...nodeCommand, '--build-sea', 'sea.json'], buildDirectory);
  // macOS does not run a binary with an invalid signature.
  if (process.platform === 'darwin' && !fileName.endsWith('.exe'))
    runCommand(['codesign', '--force', '--sign', '-', fileName], buildDirectory);
}

await main().catch((error) => {
  console.error(`Cannot package: ${getErrorMessage(error)}`);
  process.exitCode = 1;
});
