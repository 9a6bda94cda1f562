import type { Coverage, ScanOpen } from './schema/bodies.ts';

// Identifies volumes and hosts by content hash, never by file name. This module also runs in a browser.

/** Returns the hash of the $MFT, which is equal in any container and with or without the journals. */
export function getVolumeIdentity({ artifacts, volume }: Coverage): string {
  return artifacts.find(({ name }) => name === '$MFT')?.sha256 ?? volume;
}

/** Lists the hashes of the files read, except $Boot: an image yields only its first sector, and a collection all of it. */
export function listSourceHashes({ volumes }: ScanOpen): string[] {
  const hashes = volumes
    .flatMap(({ artifacts, witnesses = [] }) => [...artifacts.filter(({ name }) => name !== '$Boot'), ...witnesses])
    .map(({ sha256 }) => sha256);
  return [...new Set(hashes)].sort();
}

export function hasSameSources(a: ScanOpen, b: ScanOpen): boolean {
  return listSourceHashes(a).join() === listSourceHashes(b).join();
}

export function isUnreadScan({ volumes }: ScanOpen): boolean {
  return volumes.length === 0;
}

/**
 * Equal for the scans of one host: those that have exactly the same volumes. A partial match is not enough, since
 * machines made from one image share a recovery partition. A volume that was not read can be anything, so a scan with
 * one must also agree in its name and in the fingerprints of its unread volumes.
 */
export function getHostKey({ volumes, refused, evidence }: ScanOpen): string {
  const unread = refused.map(({ name, fingerprint }) => `${name} ${fingerprint}`);
  return JSON.stringify([volumes.map(getVolumeIdentity).sort(), unread, unread.length > 0 && evidence]);
}
