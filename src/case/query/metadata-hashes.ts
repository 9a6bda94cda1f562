import type { OpenOptions } from '../../evidence/evidence.ts';
import { openEvidence } from '../../evidence/open.ts';
import { readVolumes } from '../../ntfs/volume/read-volumes.ts';
import type { ScanOptions } from '../scan/scan-image.ts';
import type { Coverage } from '../schema/bodies.ts';

/** The hash of one metadata file, such as $MFT or $J. */
export interface MetadataHash {
  readonly volume: string;
  readonly name: string;
  readonly sha256: string;
}

export function listMetadataHashes(volumes: readonly Pick<Coverage, 'volume' | 'artifacts'>[]): MetadataHash[] {
  return volumes.flatMap(({ volume, artifacts }) => artifacts.map(({ name, sha256 }) => ({ volume, name, sha256 })));
}

/** Reads the evidence at `path` through the same containers as a scan, and hashes it without evaluating any rule. */
export async function readMetadataHashes(
  path: string,
  options: OpenOptions & Pick<ScanOptions, 'signal' | 'onProgress'>,
): Promise<MetadataHash[]> {
  const evidence = await openEvidence(path, options);
  const volumes = [];
  try {
    for await (const result of readVolumes(evidence, options))
      if ('volume' in result) volumes.push({ volume: result.volume.name, artifacts: result.volume.artifacts });
  } finally {
    await evidence.close();
  }
  return listMetadataHashes(volumes);
}
