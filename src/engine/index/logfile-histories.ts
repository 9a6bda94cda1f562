import { appendToList } from '../../core/maps.ts';
import { type Replay, replayOverwrittenRecords, replayRecord } from '../../ntfs/logfile/replay.ts';
import { RecordKind } from '../../ntfs/mft/mft-table.ts';
import { UsnPathResolver } from '../../ntfs/usn/usn-path-resolver.ts';
import type { Volume } from '../../ntfs/volume/volume.ts';
import type { History } from '../rules/facts.ts';
import { JUDGED_FIELDS } from '../rules/judgement.ts';
import { findLastUpdate, getSetFields } from '../rules/logfile-updates.ts';
import { NO_TIMESTAMP_MATCHES } from './timestamp-matches.ts';
import type { UsnSessionReader } from './usn-sessions.ts';

/** Bound the leaf size. Only timestamp writes and each field's last change decide the verdict. */
const MAX_EARLIEST_WRITE_COUNT = 8;
const MAX_LATEST_WRITE_COUNT = 16;

/** Replays $LogFile for every record that it updates, which is a few thousand at most. */
export function replayLoggedRecords({ log, mft, live }: Volume): Map<number, Replay> {
  const replays = new Map<number, Replay>();
  for (const record of log?.updates.keys() ?? []) {
    if (!log || mft.kind[record] !== RecordKind.File) continue;
    // A live disk lags behind its cache, so its records can legitimately differ from $LogFile.
    const replayed = { ...replayRecord(log, mft, record), ...(live ? { unlogged: [] } : {}) };
    if (replayed.updates.length > 0 || replayed.initial || replayed.unlogged.length > 0) {
      replays.set(record, trimReplay(replayed));
    }
  }
  return replays;
}

function trimReplay(replayed: Replay): Replay {
  const { updates } = replayed;
  const writes = new Set(updates.filter((update) => getSetFields(update).length > 0));
  const latest = [...writes].slice(-MAX_LATEST_WRITE_COUNT);
  const kept = new Set([
    ...[...writes].slice(0, MAX_EARLIEST_WRITE_COUNT),
    ...JUDGED_FIELDS.map((field) => findLastUpdate(replayed, field)),
    ...latest.flatMap((write) => [
      write,
      // The preceding update shows whether the undo value of `write` is genuine or an earlier forgery.
      updates.findLast(({ lsn, before, after }) => lsn < write.lsn && before.modified !== after.modified),
      updates.find(({ lsn, renames }) => lsn > write.lsn && renames),
    ]),
  ]);
  return { ...replayed, updates: updates.filter((update) => kept.has(update)) };
}

/** Builds the histories of files whose timestamps $LogFile shows being set, and whose records were later reused. */
export function buildOverwrittenHistories({ log, mft }: Volume, readers: readonly UsnSessionReader[]): History[] {
  const overwritten = (log ? replayOverwrittenRecords(log, mft) : []).filter(({ updates }) =>
    updates.some((update) => getSetFields(update).length > 0),
  );
  if (overwritten.length === 0) return [];
  const journals = readers.map((reader) => {
    const { journal } = reader.index;
    const records = new Set(overwritten.map(({ record }) => record));
    const rows = new Map<string, number[]>();
    for (let row = 0; row < journal.count; row++) {
      if (records.has(journal.record[row])) appendToList(rows, `${journal.record[row]} ${journal.sequence[row]}`, row);
    }
    return { reader, rows, paths: new UsnPathResolver(journal, mft) };
  });
  return overwritten.map(({ record, sequence, directory, ...replayed }) => {
    const matchingJournal = journals.find(({ rows }) => rows.has(`${record} ${sequence}`));
    const rows = matchingJournal?.rows.get(`${record} ${sequence}`) ?? [];
    const journal = matchingJournal?.reader.getFacts(record, rows) ?? null;
    const si = replayed.updates[replayed.updates.length - 1].after;
    const createdAt = journal?.creation?.time ?? replayed.initial?.times.changed;
    const offset = record * mft.recordSize;
    const path = matchingJournal?.paths.getPath(rows[rows.length - 1]) ?? '';
    return {
      file: { record, sequence, path, deleted: true, directory, offset, si, fn: null, damage: null, size: null },
      facts: {
        si,
        fn: null,
        siOffset: offset,
        fnOffset: null,
        attributes: 0,
        reparseTag: 0,
        hasCoarseClock: false,
        inferredCreation:
          createdAt === undefined ? null : { time: createdAt, source: 'journal', predatesRecord: false },
        creationBatch: null,
        recurringDayCount: 0,
        lastChildAddedAt: null,
        journal,
        log: trimReplay(replayed),
        observations: [],
        clockRollback: null,
        clockSteps: [],
        timestampMatches: { both: NO_TIMESTAMP_MATCHES, created: NO_TIMESTAMP_MATCHES, modified: NO_TIMESTAMP_MATCHES },
        donors: [],
        group: null,
      },
    };
  });
}
