import { basename, dirname, resolve } from 'node:path';
import { UnstompError } from '../core/errors.ts';
import { isWindowsDevice } from '../core/paths.ts';
import { decompressSource } from './archives/compressed.ts';
import { createNoMftError } from './collections/collection.ts';
import { skipLeadingHole } from './collections/sparse.ts';
import { isDevice, openDevice } from './device.ts';
import { findDiskVolumes } from './disk.ts';
import { type DiscoveryResult, type Evidence, type OpenOptions, splitDiscoveryResults } from './evidence.ts';
import { EvidenceFiles } from './files.ts';
import { createLocalMember, getBaseName, listDirectoryMembers, SiblingFiles } from './members.ts';
import { detectContentType } from './signatures.ts';
import { VolumeFinder } from './volume-finder.ts';

/** Opens the evidence at `path`, detecting its format by content. The caller must close the result. */
export async function openEvidence(path: string, options: OpenOptions = {}): Promise<Evidence> {
  const files = new EvidenceFiles(options.root, path);
  try {
    const hasCompanions = Boolean(options.usn || options.logfile || options.boot);
    if (hasCompanions) await requireLooseMft(files, path);
    const { parts: volumeSources, refused: readErrors } = splitDiscoveryResults(
      await discoverVolumes(files, path, options),
    );
    if (volumeSources.length + readErrors.length === 0) throw createNoMftError();
    if (hasCompanions) {
      if (volumeSources[0]?.kind !== 'collected' || volumeSources[0].journals) throw createNotLooseMftError();
      volumeSources[0] = { ...volumeSources[0], ...(await openCompanions(files, options)) };
    }
    return {
      label: isWindowsDevice(path) ? getBaseName(path) : basename(resolve(path)),
      volumeSources,
      readErrors,
      files: files.opened,
      listChangedFiles: () => files.listChangedFiles(),
      close: () => files.close(),
    };
  } catch (error) {
    await files.close();
    throw error;
  }
}

async function discoverVolumes(
  files: EvidenceFiles,
  path: string,
  { signal, password }: OpenOptions,
): Promise<DiscoveryResult[]> {
  const finder = new VolumeFinder(files, signal, password);
  const { real, stats } = await files.resolvePath(path);
  if (isDevice(stats)) return findDeviceVolumes(files, real);
  if (stats?.isDirectory())
    return finder.searchCollection(await listDirectoryMembers(files, path), 0, basename(resolve(path)));
  const directory = dirname(real);
  const name = basename(real);
  const member = createLocalMember(files, directory, [name]);
  // A file can be readable in a directory that cannot be listed.
  const siblings = (await files.listDirectory(directory).catch(() => []))
    .filter((entry) => entry.name !== name && (entry.isFile() || entry.isSymbolicLink()))
    .map((entry) => createLocalMember(files, directory, [entry.name], entry.isSymbolicLink()));
  return finder.searchFile(member, new SiblingFiles([...siblings, member]));
}

async function findDeviceVolumes(files: EvidenceFiles, path: string): Promise<DiscoveryResult[]> {
  const { handle, source, isLive } = await openDevice(path);
  files.registerHandle(handle);
  if (source.size === 0) throw new UnstompError('empty', 'the device has no medium, or no readable sector');
  const results = await findDiskVolumes({ source }, await detectContentType(source));
  return results.map((item) => ('kind' in item ? { ...item, isLive } : item));
}

async function requireLooseMft(files: EvidenceFiles, path: string): Promise<void> {
  const isFile = (await files.resolvePath(path)).stats?.isFile();
  if (!isFile || !['mft', 'gzip', 'xz'].includes(await files.peek(path, detectContentType)))
    throw createNotLooseMftError();
}

function createNotLooseMftError(): UnstompError {
  return new UnstompError('not-loose-mft', '--usn, --logfile and --boot go with a loose $MFT, and this is not one');
}

async function openCompanions(files: EvidenceFiles, { usn, logfile, boot, signal }: OpenOptions) {
  const openFile = async (path: string) => decompressSource(await files.open(path), files, signal);
  return {
    usn: usn ? await skipLeadingHole(await openFile(usn)) : undefined,
    logfile: logfile ? await openFile(logfile) : undefined,
    boot: boot ? await openFile(boot) : undefined,
  };
}
