import { execFileSync, spawnSync } from 'node:child_process';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTempDirectory, findProgram, hasPrograms, ROOT } from '../support/environment.ts';

const { UNSTOMP_WINDOWS_NODE } = process.env;

/** Runs a command with its standard streams redirected to files, because Node cannot open a Linux pipe under Wine. */
export function runWithFileStreams([program, ...args], { input = '', ...options }) {
  const streamDirectory = createTempDirectory();
  const paths = ['stdin', 'stdout', 'stderr'].map((name) => join(streamDirectory, name));
  writeFileSync(paths[0], input);
  const stdio = paths.map((path, index) => openSync(path, index === 0 ? 'r' : 'w'));
  const { status } = spawnSync(program, args, { ...options, stdio });
  stdio.forEach(closeSync);
  return { status, stdout: readFileSync(paths[1], 'utf8'), stderr: readFileSync(paths[2], 'utf8') };
}

function buildExecutable(outputPath, env, ...args) {
  execFileSync(process.execPath, ['scripts/package.ts', '--out', outputPath, ...args], {
    cwd: ROOT,
    env,
    stdio: 'pipe',
  });
  return outputPath;
}

/** One entry for each platform. `install` builds the executable in `directory` and returns its argv and environment. */
export const EXECUTABLE_FORMS = [
  {
    name: 'the Linux executable, with no Node on PATH',
    // A Node that links libnode dynamically, as Debian's does, cannot be packaged.
    isAvailable: process.platform === 'linux' && readFileSync(process.execPath).includes('NODE_SEA_FUSE'),
    separator: '/',
    install: (directory) => ({
      command: [buildExecutable(join(directory, 'unstomp'), process.env)],
      env: { ...process.env, PATH: '' },
    }),
  },
  {
    name: 'unstomp.exe under Wine',
    isAvailable: Boolean(UNSTOMP_WINDOWS_NODE) && hasPrograms('wine', 'winecfg', 'wineserver'),
    separator: '\\',
    install(directory) {
      const env = {
        ...process.env,
        WINEPREFIX: createTempDirectory(),
        WINEDEBUG: '-all',
        LC_ALL: 'C.UTF-8',
        XDG_CONFIG_HOME: undefined,
      };
      execFileSync('winecfg', ['-v', 'win10'], { env, stdio: 'ignore' });
      const executablePath = buildExecutable(join(directory, 'unstomp.exe'), env, '--node', UNSTOMP_WINDOWS_NODE);
      // `wineserver -k` stops only the server of this WINEPREFIX.
      const stop = () => spawnSync('wineserver', ['-k'], { env });
      return { command: [findProgram('wine'), executablePath], env, stop };
    },
  },
];
