import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { LINEAR_SCALE, LOGARITHMIC_SCALE, TimeScale } from '../../src/report/page/time-scale.ts';

const time = fc
  .date({ min: new Date('1601-01-02'), max: new Date('9999-01-01'), noInvalidDate: true })
  .map((date) => date.toISOString().replace('Z', '0000Z'));

test.each([LINEAR_SCALE, LOGARITHMIC_SCALE])(
  'TimeScale is monotonic, and getTimeAt inverts getPercent',
  async (scaleInterval) => {
    await fc.assert(
      fc.property(fc.uniqueArray(time, { minLength: 2 }), fc.integer({ min: 0, max: 100 }), (times, percent) => {
        const scale = TimeScale.create(times, scaleInterval);
        const positions = times.toSorted().map((time) => scale.getPercent(time));
        expect(positions).toEqual(positions.toSorted((a, b) => a - b));
        expect([positions[0], positions.at(-1), scale.getPercent(scale.getTimeAt(percent))]).toEqual([
          0,
          expect.closeTo(100),
          expect.closeTo(percent, 1),
        ]);
      }),
    );
  },
);
