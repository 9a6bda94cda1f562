import { UnstompError } from '../../core/errors.ts';
import { type ByteSource, joinExtents } from '../byte-source.ts';
import { enforceLimit, MAX_PARENT_DISK_COUNT } from '../limits.ts';
import { getBaseName, getMemberName, type Member, type SiblingFiles } from '../members.ts';
import { type ContentType, detectContentType } from '../signatures.ts';
import type { ContainerFile, Disk } from './container.ts';
import { openSplit } from './split.ts';

const CONTAINER_OPENERS: Partial<Record<ContentType, (file: ContainerFile) => Promise<Disk>>> = {
  ewf: async (file) => (await import('./ewf.ts')).openEwf(file),
  vhd: async (file) => (await import('./vhd.ts')).openVhd(file),
  vhdx: async (file) => (await import('./vhdx.ts')).openVhdx(file),
  vmdk: async (file) => (await import('./vmdk.ts')).openVmdk(file),
  qcow2: async (file) => (await import('./qcow2.ts')).openQcow2(file),
};

/**
 * Joins the segments of `givenMember` and decodes its container format. Any other file is returned unchanged.
 * @param childCount The number of differencing disks that depend on this one.
 */
export async function openImage(givenMember: Member, siblings: SiblingFiles, childCount = 0): Promise<Disk> {
  enforceLimit('the chain of differencing disks', childCount, MAX_PARENT_DISK_COUNT, 'parents');
  const member = (childCount === 0 && findVmdkDescriptor(givenMember, siblings)) || givenMember;
  const file = (await openSplit(member, siblings)) ?? { source: await siblings.open(member) };
  const openContainer = CONTAINER_OPENERS[await detectContentType(file.source)];
  if (!openContainer) return file;
  return openContainer({
    name: getMemberName(member),
    source: file.source,
    siblings,
    openParent: (paths, identities) => openParent(paths, identities, siblings, childCount + 1),
  });
}

/** Returns the descriptor if `member` is an extent of a split VMDK, so that any extent opens the whole disk. */
function findVmdkDescriptor(member: Member, siblings: SiblingFiles): Member | undefined {
  const stem = /^(.*)-[sf]\d{3,}\.vmdk$/i.exec(getMemberName(member))?.[1];
  return stem === undefined ? undefined : siblings.find(`${stem}.vmdk`);
}

async function openParent(
  paths: readonly string[],
  identities: readonly string[] | undefined,
  siblings: SiblingFiles,
  childCount: number,
): Promise<ByteSource> {
  const member = paths.map((path) => siblings.findReferenced(path)).find(Boolean);
  if (!member) {
    const name = paths.map(getBaseName).find(Boolean)?.slice(0, 255) ?? 'which it does not name';
    throw new UnstompError(
      'no-parent',
      `this is a differencing disk without its parent, ${name}; put that in the same directory`,
    );
  }
  const { source, identity } = await openImage(member, siblings, childCount);
  if (identities) {
    const actualIdentity = identity ?? (await (await import('./vhd.ts')).readFixedVhdIdentity(source));
    if (actualIdentity === undefined || !identities.includes(actualIdentity)) {
      const problem = `${getMemberName(member)} is not the parent of this differencing disk, or has changed since`;
      throw new UnstompError('wrong-parent', `${problem}; get the original parent`);
    }
  }
  // A child disk may have been enlarged beyond its parent, so the parent is padded with zeros.
  return joinExtents([
    { source, position: 0, length: source.size },
    { position: 0, length: Number.MAX_SAFE_INTEGER - source.size },
  ]);
}
