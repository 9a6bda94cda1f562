import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatTime, getElapsedTicks, getSubSecondTicks, parseTime } from '../../src/core/filetime.ts';
import { TimeColumn } from '../../src/ntfs/columns.ts';
import { NamePool } from '../../src/ntfs/name-pool.ts';

const ticks = fc.bigInt(0n, 2n ** 64n - 1n);

test('formatTime prints seven decimals', () => {
  expect(formatTime(0n)).toBe('1601-01-01T00:00:00.0000000Z');
  expect(formatTime(116_444_736_000_000_001n)).toBe('1970-01-01T00:00:00.0000001Z');
  expect(formatTime(2n ** 63n - 1n)).toBe('+030828-09-14T02:48:05.4775807Z');
  expect(parseTime('2021-02-30T00:00:00Z')).toBeUndefined();
});

test('every FILETIME round-trips through formatTime and parseTime', async () => {
  await fc.assert(
    fc.property(ticks, (time) => parseTime(formatTime(time)) === time),
    { numRuns: 2000 },
  );
});

test('TimeColumn arithmetic equals bigint arithmetic', async () => {
  await fc.assert(
    fc.property(ticks, ticks, (a, b) => {
      const column = new TimeColumn(2);
      const view = new DataView(BigUint64Array.of(a, b).buffer);
      column.read(0, view, 0);
      column.read(1, view, 8);
      expect([column.get(0), column.getSubSecondTicks(0), column.getTicksUntil(0, column, 1)]).toEqual([
        a,
        getSubSecondTicks(a),
        getElapsedTicks(a, b),
      ]);
    }),
    { numRuns: 2000 },
  );
});

test('NamePool escapes any name reversibly into a well-formed string', async () => {
  const fragment = fc.constantFrom('a', '\\', '<', '<U+', '0041>', '\ud800', '\udc00', '😀');
  await fc.assert(
    fc.property(
      fc.array(fragment).map((fragments) => fragments.join('')),
      (name) => {
        const pool = new NamePool(1);
        const text = pool.getText(
          pool.add(new DataView(Uint16Array.from(name.split(''), (unit) => unit.charCodeAt(0)).buffer), 0, name.length),
        );
        expect(text.isWellFormed() && !text.includes('\\')).toBe(true);
        expect(text.replace(/<U\+(\w{4})>/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)))).toBe(name);
      },
    ),
    { numRuns: 1000 },
  );
});
