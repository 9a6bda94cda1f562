import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { EqualValueIndex, MAX_MATCH_COUNT } from '../../src/engine/index/equal-value-index.ts';
import { MftTable, RecordKind } from '../../src/ntfs/mft/mft-table.ts';

test('equal values are found however many files share another, and whether or not they were prefetched', async () => {
  const word = fc.constantFrom(0, 1, 2 ** 31, 2 ** 32 - 1);
  const rare = fc.tuple(fc.nat(40), word, word, word, fc.boolean());
  const commonValues = Array.from({ length: 2 * MAX_MATCH_COUNT }, () => [7, 0, 0, 0, true]);
  const property = fc.property(
    fc.array(rare, { minLength: 1000, maxLength: 1200 }),
    fc.nat(200),
    (others, prefetchCount) => {
      const files = [...commonValues, ...others];
      const mft = new MftTable(files.length, 1024);
      const { created, modified } = mft.si;
      for (const [record, [a, b, c, d, isFile]] of files.entries()) {
        created.words.set([a, b], 2 * record);
        modified.words.set([c, d], 2 * record);
        mft.kind[record] = isFile ? RecordKind.File : RecordKind.Extension;
        mft.longName[record] = 1;
      }
      const records = [...files.keys()];
      for (const [index, length] of [
        [new EqualValueIndex(mft, created.words), 2],
        [new EqualValueIndex(mft, created.words, modified.words), 4],
      ]) {
        const texts = files.map((file) => file.slice(0, length).join());
        index.prefetch(records.slice(files.length - prefetchCount));
        for (const record of records.slice(commonValues.length - 1)) {
          const expected = records.filter(
            (other) => other !== record && files[other][4] && texts[other] === texts[record],
          );
          expect(index.findMatches(record, MAX_MATCH_COUNT).join()).toBe(expected.slice(0, MAX_MATCH_COUNT).join());
        }
      }
    },
  );
  await fc.assert(property, { numRuns: 6 });
});
