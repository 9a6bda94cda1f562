import { compareBySeverity } from '../../src/engine/judged-volume.ts';
import { createMemorySource } from '../../src/evidence/byte-source.ts';
import { openEvidence } from '../../src/evidence/open.ts';
import { MetadataReader } from '../../src/ntfs/volume/metadata-reader.ts';
import { openVolume } from '../../src/ntfs/volume/read-volume.ts';

export const readVolume = async (volumeSource, options = {}) => (await openVolume(volumeSource, options)).volume;

export async function readVolumeFromPath(path, openOptions = {}) {
  const evidence = await openEvidence(path, openOptions);
  return readVolume(evidence.volumeSources[0]).finally(evidence.close);
}

/** Reads a volume from the bytes of its metadata files. */
export function readLooseVolume({ mft, usn = undefined, logfile = undefined }) {
  const createSource = (bytes) => bytes && createMemorySource(bytes);
  return readVolume({
    kind: 'collected',
    name: 'volume',
    mft: createSource(mft),
    usn: createSource(usn),
    logfile: createSource(logfile),
  });
}

export function parseJournal(bytes) {
  return new MetadataReader({}).readJournal('$J', createMemorySource(bytes));
}

/** Returns the findings of `judgedVolume` in descending order of severity. */
export function listJudgedFindings(judgedVolume) {
  return judgedVolume.findings
    .map((record) => judgedVolume.judgeRecord(record))
    .sort((a, b) => compareBySeverity(a.judgement, b.judgement));
}
