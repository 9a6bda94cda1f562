import { UnstompError } from '../../core/errors.ts';
import type { FileTree, TreeFile } from '../../evidence/file-tree.ts';
import type { ArtifactReader } from '../parser.ts';
import { createDamageError, type DamageCollector } from '../structure.ts';
import {
  type BaseBlock,
  BINS_OFFSET,
  parseBaseBlock,
  parseTransactionLog,
  SECTOR_BYTES,
  type Transaction,
  type TransactionLog,
} from './transaction-log.ts';

export interface FilePosition {
  readonly file: string;
  readonly offset: number;
}

/** The hive bins after recovery, as Windows would load them. */
export interface HiveImage {
  readonly base: BaseBlock;
  readonly bins: Buffer;
  /** Maps `position` in `bins` to its source: the primary file or a transaction log. */
  getFilePosition(position: number): FilePosition;
}

/** For a hive and for each transaction log. Typical ones have tens of MiB. */
const MAX_HIVE_BYTES = 512 << 20;
const LOG_SUFFIXES = ['.LOG1', '.LOG2', '.LOG'];

/** Reads `file` and, if it is dirty, replays its transaction logs from `tree`. A clean hive's logs are not read. */
export async function recoverHive(
  file: TreeFile,
  reader: ArtifactReader,
  tree: FileTree,
  damage: DamageCollector,
): Promise<HiveImage> {
  const bytes = await reader.readAll(file, MAX_HIVE_BYTES);
  if (bytes.toString('latin1', 0, 4) !== 'regf') throw createDamageError('not a registry hive: no regf signature');
  const primaryBase = parseBaseBlock(bytes);
  const bins = bytes.subarray(BINS_OFFSET);
  if (primaryBase && primaryBase.primarySequence === primaryBase.secondarySequence)
    return replayTransactions(file.path, primaryBase, bins, []);

  const logs = await readTransactionLogs(file, reader, tree, damage);
  // Without a valid base block the applicable logs are unknown. Windows then uses the latest.
  const applicableLogs = primaryBase ? logs.filter((log) => isLogApplicable(log, primaryBase)) : logs.slice(-1);
  const base = primaryBase ?? applicableLogs[0]?.base;
  if (!base) throw createDamageError('the base block is damaged, and no transaction log holds a copy');
  const transactions = listConsecutiveTransactions(applicableLogs, damage);
  if (transactions.length === 0)
    damage.add('the latest changes are missing: the hive is dirty, and has no applicable .LOG1 or .LOG2 file');
  return replayTransactions(file.path, base, bins, transactions);
}

/** Returns the non-empty transaction logs of `hive`, oldest first. */
async function readTransactionLogs(hive: TreeFile, reader: ArtifactReader, tree: FileTree, damage: DamageCollector) {
  const logs: TransactionLog[] = [];
  for (const file of LOG_SUFFIXES.flatMap((suffix) => tree.getFile(hive.path + suffix) ?? [])) {
    const bytes = await reader.readAll(file, MAX_HIVE_BYTES).catch((error: unknown) => {
      if (!(error instanceof UnstompError)) throw error;
      damage.add(`${file.path}: ${error.message}`);
    });
    const log = bytes && damage.tryRead(() => parseTransactionLog(file.path, bytes, damage));
    if (log?.transactions.length) logs.push(log);
  }
  return logs.sort((a, b) => a.base.primarySequence - b.base.primarySequence);
}

function isLogApplicable(log: TransactionLog, hive: BaseBlock): boolean {
  return log.isOldFormat
    ? log.base.lastWritten === hive.lastWritten
    : log.base.primarySequence >= hive.secondarySequence;
}

function listConsecutiveTransactions(logs: readonly TransactionLog[], damage: DamageCollector): readonly Transaction[] {
  // An old-format log contains all dirty pages.
  const latest = logs.at(-1);
  if (latest?.isOldFormat) return latest.transactions;
  const transactions = logs.flatMap((log) => log.transactions);
  const gapIndex = transactions.findIndex(({ sequence }, index) => sequence !== transactions[0].sequence + index);
  if (gapIndex < 0) return transactions;
  damage.add(
    `the latest changes are missing: ${transactions[gapIndex].file} has sequence number ${transactions[gapIndex].sequence}; expected ${transactions[0].sequence + gapIndex}`,
  );
  return transactions.slice(0, gapIndex);
}

function replayTransactions(
  file: string,
  base: BaseBlock,
  stored: Buffer,
  transactions: readonly Transaction[],
): HiveImage {
  const pages = transactions.flatMap(({ file, pages }) => pages.map((page) => ({ ...page, file })));
  // A hive grows only by logged pages, whatever size a header declares.
  const maxSize = pages.reduce((sum, page) => sum + page.bytes.length, stored.length);
  const size = Math.min(transactions.at(-1)?.binsSize ?? base.binsSize, maxSize);
  const bins = pages.length > 0 ? Buffer.concat([stored], size) : stored.subarray(0, size);

  const pageBySector = new Map<number, (typeof pages)[number]>();
  for (const page of pages.filter(({ binsOffset }) => binsOffset < size)) {
    page.bytes.copy(bins, page.binsOffset);
    for (let offset = 0; offset < page.bytes.length; offset += SECTOR_BYTES)
      pageBySector.set((page.binsOffset + offset) / SECTOR_BYTES, page);
  }
  const getFilePosition = (position: number) => {
    const page = pageBySector.get(Math.floor(position / SECTOR_BYTES));
    return page
      ? { file: page.file, offset: page.logOffset + position - page.binsOffset }
      : { file, offset: BINS_OFFSET + position };
  };
  return { base, bins, getFilePosition };
}
