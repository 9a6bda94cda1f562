// Appends batches to a case, and prints SIZE:ROOT after each one.
// Usage: writer.mjs CASE KEY RUN_NAME BATCH_COUNT MAX_BATCH_SIZE
import { writeSync } from 'node:fs';
import { Case } from '../../dist/index.js';

const [directory, key, run, batchCount, maxBatchSize] = process.argv.slice(2);
const openCase = await Case.open(directory, { key });
writeSync(1, 'ready\n');
for (let batchIndex = 0; batchIndex < Number(batchCount); batchIndex++) {
  const body = { kind: 'audit', run, event: 'narration', actor: 'code', time: '', record: batchIndex, details: {} };
  await openCase.appendAll(
    Array([Number(maxBatchSize), 1, 2][batchIndex % 3]).fill({ ...body, text: 'x'.repeat(900) }),
  );
  writeSync(1, `${openCase.checkpoint.size}:${openCase.checkpoint.root}\n`);
}
