import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { examine } from '../../src/index.ts';
import { createTempDirectory, findProgram, hasPrograms, ROOT } from '../support/environment.ts';
import { listJudgedFindings } from '../support/volumes.ts';

export const examineEvidence = (path, options = {}) => examine(path, { privateKey: true, ...options });

/** Returns the result of scanning `path`, without the evidence label, so that two formats can be compared. */
export async function getScanOutcome(path, options = {}) {
  const { open, volumes } = await examineEvidence(path, options);
  return {
    names: open.volumes.map(({ volume }) => volume),
    hashes: open.volumes.map(({ artifacts }) =>
      Object.fromEntries(artifacts.map(({ name, sha256 }) => [name, sha256])),
    ),
    findings: volumes.map((judgedVolume) =>
      listJudgedFindings(judgedVolume).map(({ history, judgement }) => `${history.file.record} ${judgement.verdict}`),
    ),
    notes: open.volumes.flatMap(({ notes }) => notes.map(({ kind, text }) => `${kind}: ${text}`)),
    refused: open.refused.map(({ name, code }) => `${name}: ${code}`),
  };
}

export function getScanError(path, options = {}) {
  return examineEvidence(path, options).then(
    () => 'no error',
    ({ code, message }) => `${code}: ${message}`,
  );
}

export function runProgram(program, args, options = {}) {
  return execFileSync(findProgram(program), args, { encoding: 'utf8', stdio: 'pipe', maxBuffer: 1 << 28, ...options });
}

/** Returns a new temporary directory. `files` maps each relative path to its content. */
export function createDirectoryWithFiles(files) {
  const directory = createTempDirectory();
  for (const [path, bytes] of Object.entries<Buffer>(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), bytes);
  }
  return directory;
}

export function createEvidenceFile(bytes, name = 'evidence') {
  return join(createDirectoryWithFiles({ [name]: bytes }), name);
}

export function createZip(directory, ...flags) {
  const path = join(createTempDirectory(), 'evidence.zip');
  runProgram('zip', ['-qr', ...flags, path, '.'], { cwd: directory });
  return path;
}

export function createZipWith7z(directory, ...flags) {
  const path = join(createTempDirectory(), 'evidence.zip');
  runProgram('7z', ['a', '-tzip', '-mx1', ...flags, path, '.'], { cwd: directory });
  return path;
}

export function createTar(directory, ...flags) {
  const path = join(createTempDirectory(), 'evidence.tar');
  runProgram('tar', ['-cf', path, ...flags, '.'], { cwd: directory });
  return path;
}

export function convertImage(raw, name, format, ...flags) {
  const path = join(createTempDirectory(), name);
  runProgram('qemu-img', ['convert', '-f', 'raw', '-O', format, ...flags, raw, path]);
  return path;
}

export function acquireEwf(raw, ...flags) {
  const stem = join(createTempDirectory(), 'disk');
  runProgram('ewfacquire', ['-u', '-q', '-t', stem, ...flags, raw]);
  return `${stem}.${flags.includes('smart') ? 's01' : 'E01'}`;
}

export const hasNtfs3g = hasPrograms('mkntfs', 'gcc') && existsSync('/usr/include/ntfs-3g/volume.h');
let editorPath: string;

/** Returns the path of a volume that mkntfs formats and libntfs-3g fills. ntfs-edit.c defines `commands`. */
export function createNtfsVolume(commands, { size = 32 << 20, cluster = 4096, sector = 512 } = {}) {
  if (!editorPath) {
    editorPath = join(createTempDirectory(), 'ntfs-edit');
    runProgram('gcc', ['-o', editorPath, join(ROOT, 'test/evidence/ntfs-edit.c'), '-lntfs-3g']);
  }
  const path = createEvidenceFile('', 'volume.raw');
  truncateSync(path, size);
  runProgram('mkntfs', [
    '-F',
    '-Q',
    '-q',
    '-c',
    `${cluster}`,
    '-s',
    `${sector}`,
    '-p',
    '0',
    '-H',
    '255',
    '-S',
    '63',
    path,
  ]);
  runProgram('env', [editorPath, path], { input: commands.map((fields) => `${fields.join('\t')}\n`).join('') });
  return path;
}
