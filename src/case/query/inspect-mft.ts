import type { Times } from '../../core/filetime.ts';
import type { FileFacts } from '../../engine/rules/facts.ts';
import type { TimeUpdate } from '../../ntfs/logfile/replay.ts';
import type { Snapshot } from '../../ntfs/volume/volume.ts';
import type { Examination } from '../scan/examine.ts';
import { type Serialized, serializeTimes } from '../schema/json.ts';
import { locateRecord, type Target } from './locate.ts';

const MAX_LOGGED_UPDATE_COUNT = 40;
const NAMESPACES = ['posix', 'win32', 'dos', 'win32+dos'];

interface NameDetail {
  readonly path: string;
  readonly namespace: string;
  readonly parent: number;
  readonly parentSequence: number;
  readonly offset: number;
  readonly times: Times;
}

export interface RecordDetail extends FileFacts {
  readonly volume: string;
  readonly size: number;
  readonly attributes: number;
  readonly lsn: number;
  readonly usn: number;
  /** Every $FILE_NAME, including hard links and 8.3 names. */
  readonly names: readonly NameDetail[];
  readonly logged: readonly TimeUpdate[];
  /** The number of $LogFile updates. `logged` has only the last MAX_LOGGED_UPDATE_COUNT. */
  readonly loggedTotal: number;
  readonly snapshots: readonly (Pick<Snapshot, 'name' | 'taken'> & Pick<Times, 'created' | 'modified'>)[];
}

/** Returns the data on `target` in the $MFT, $LogFile and VSS snapshots, without a verdict. */
export function inspectMft(examination: Examination, target: Target): Serialized<RecordDetail> {
  const { judged, record } = locateRecord(examination, target);
  const { paths, volume } = judged;
  const { mft } = volume;
  const logged = judged.getLoggedUpdates(record);
  return serializeTimes<RecordDetail>({
    ...judged.getFileFacts(record),
    volume: volume.name,
    size: mft.size[record],
    attributes: mft.attributes[record],
    lsn: mft.lsn[record],
    usn: mft.usn[record],
    names: mft.getNameRows(record).map((row) => ({
      path: paths.getNamePath(row),
      namespace: NAMESPACES[mft.names.namespace[row]] ?? 'unknown',
      parent: mft.names.parent[row],
      parentSequence: mft.names.parentSequence[row],
      offset: mft.getNameOffset(row),
      times: mft.getNameTimes(row),
    })),
    logged: logged.slice(-MAX_LOGGED_UPDATE_COUNT),
    loggedTotal: logged.length,
    snapshots: volume.snapshots.flatMap(({ name, taken, changed }) => {
      const snapshotTimes = changed.get(record);
      return snapshotTimes ? { name, taken, created: snapshotTimes.created, modified: snapshotTimes.modified } : [];
    }),
  });
}
