import { execFileSync } from 'node:child_process';
import { mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { ensureInput, ensureVolume } from '../inputs.ts';
import { formatRatio, printTiming, timeProcess, timeUnstomp } from '../measure.ts';

const raw = ensureVolume(1_000_000);

function ensureConvertedInput(name: string, program: string, args: (path: string) => string[]): string {
  return ensureInput(`volume-1000000.${name}`, (path) => {
    mkdirSync(path);
    execFileSync(program, args(join(path, 'disk')), { stdio: 'ignore' });
  });
}

const e01 = join(
  ensureConvertedInput('e01', 'ewfacquire', (path) => ['-u', '-c', 'fast', '-t', path, raw]),
  'disk.E01',
);
// One run only, since a listing takes over a minute.
const fls = timeProcess('fls', ['-r', '-m', '/', e01], 1);
printTiming('fls -r -m /, a million files, compressed E01', fls);
const scan = timeUnstomp(['scan', e01]);
printTiming('scan, compressed E01', scan, `${formatRatio(fls, scan)} fls`);

const CONVERSIONS = {
  VHDX: ['-O', 'vhdx'],
  'compressed QCOW2': ['-O', 'qcow2', '-c'],
  'stream-optimised VMDK': ['-O', 'vmdk', '-o', 'subformat=streamOptimized'],
};
printTiming('scan, raw', timeUnstomp(['scan', raw], 3));
for (const [name, flags] of Object.entries(CONVERSIONS)) {
  const directory = ensureConvertedInput(flags[1], 'qemu-img', (path) => ['convert', '-f', 'raw', ...flags, raw, path]);
  printTiming(`scan, ${name}`, timeUnstomp(['scan', join(directory, 'disk')], 3));
}

const collection = ensureInput('volume-1000000.collection', (path) => {
  mkdirSync(join(path, 'C'), { recursive: true });
  execFileSync('icat', [raw, '0'], { stdio: ['ignore', openSync(join(path, 'C/$MFT'), 'w'), 'inherit'] });
});
const drive = join(collection, 'C');
const ARCHIVES: Record<string, [string, (path: string) => string[]]> = {
  zip: ['7z', (path) => ['a', '-tzip', '-mx1', `${path}.`, drive]],
  'Deflate64-zip': ['7z', (path) => ['a', '-tzip', '-mx1', '-mm=Deflate64', `${path}.`, drive]],
  'AES-zip': ['7z', (path) => ['a', '-tzip', '-mx1', '-mem=AES256', '-pbench', `${path}.`, drive]],
  'tar.gz': ['tar', (path) => ['-cf', path, '-I', 'gzip -1', '-C', collection, 'C']],
  'tar.xz': ['tar', (path) => ['-cf', path, '-I', 'xz -0', '-C', collection, 'C']],
};
process.env.UNSTOMP_ZIP_PASSWORD = 'bench';
printTiming('scan, a collected $MFT of a million files', timeUnstomp(['scan', collection], 3));
for (const [name, [program, args]] of Object.entries(ARCHIVES)) {
  // A trailing dot in the archive name stops 7z from appending an extension.
  printTiming(
    `scan, the same as ${name}`,
    timeUnstomp(['scan', join(ensureConvertedInput(name, program, args), 'disk')], 3),
  );
}
