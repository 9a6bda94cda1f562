import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseDuration, parsePeriod } from '../../src/case/query/time-window.ts';
import { DAY, formatTime, HOUR, MINUTE, SECOND } from '../../src/core/filetime.ts';

test.each([
  ['2012-04-03', '2012-04-03T00:00:00.0000000Z', DAY],
  [' 2012/4/3 ', '2012-04-03T00:00:00.0000000Z', DAY],
  ['2012-04-03 0:35', '2012-04-03T00:35:00.0000000Z', MINUTE],
  ['2012-04-03t00:35:02z', '2012-04-03T00:35:02.0000000Z', SECOND],
  ['2012-04-03 00:35:02 UTC', '2012-04-03T00:35:02.0000000Z', SECOND],
  ['2012-04-02 20:35:02-04:00', '2012-04-03T00:35:02.0000000Z', SECOND],
  ['2012-04-03 06:05:02 +0530', '2012-04-03T00:35:02.0000000Z', SECOND],
  ['2012-04-03T00:35:02.561Z', '2012-04-03T00:35:02.5610000Z', SECOND / 1000],
  ['2012-04-03 00:35:02.561549600 (UTC)', '2012-04-03T00:35:02.5615496Z', 1],
  ['3 Apr 2012, 00:35:02', '2012-04-03T00:35:02.0000000Z', SECOND],
  ['3 April 2012', '2012-04-03T00:00:00.0000000Z', DAY],
  ['1333413302', '2012-04-03T00:35:02.0000000Z', SECOND],
  ['1333413302561549', '2012-04-03T00:35:02.5615490Z', 10],
])('%s starts at %s', (text, start, ticks) => {
  const { from, to } = parsePeriod(text);
  expect([formatTime(from), Number(to - from) + 1]).toEqual([start, ticks]);
});

test.each([
  '',
  'yesterday',
  '03/04/2012',
  '2012-02-30',
  '2012-04-03 24:00',
  '3 Abc 2012',
  '2012-04-03 1:00 PM',
  '2012',
  '2012-04-03-04',
])('“%s” is rejected', (text) => expect(() => parsePeriod(text)).toThrow(/is not a time such as/));

test('every time round-trips through each printed form', async () => {
  await fc.assert(
    fc.property(fc.bigInt(0n, 2n ** 64n - 1n), (time) => {
      const text = formatTime(time);
      for (const form of [text, text.replace('T', ' ').slice(0, -1), text.replace('Z', '+00:00')]) {
        expect(parsePeriod(form)).toEqual({ from: time, to: time });
      }
    }),
  );
});

test('durations are parsed, and invalid ones rejected', () => {
  expect(['90s', '10m', '1h30m', '2 days', '0.5H', '5 min'].map(parseDuration)).toEqual([
    90 * SECOND,
    10 * MINUTE,
    90 * MINUTE,
    2 * DAY,
    HOUR / 2,
    5 * MINUTE,
  ]);
  for (const text of ['', ' ', '10', '-5m', '5ms', '1 month'])
    expect(() => parseDuration(text), text).toThrow(/is not a duration/);
});
