import canonicalize from 'canonicalize';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { isJsonEqual, serializeTimes } from '../../src/case/schema/json.ts';

test('isJsonEqual is true exactly when the canonical JSON is equal', async () => {
  const scalar = fc.constantFrom(null, undefined, 0, -0, 1, '', '0', false, 0n, 1n, '1601-01-01T00:00:00.0000000Z');
  const key = fc.constantFrom('a', '0', 'length', 'constructor');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      scalar,
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(key, tie('value'), { maxKeys: 2 }),
    ),
  }));
  const encodeJson = (part) => canonicalize(serializeTimes({ part }));
  const texts = (await fc.sample(value, { numRuns: 300 })).map(encodeJson);
  const property = fc.property(value, (part) => {
    const expectedText = encodeJson(part);
    const serialized = serializeTimes({ part });
    const equalTexts = [...texts, expectedText].filter((text) => isJsonEqual(serialized, JSON.parse(text)));
    expect(new Set(equalTexts)).toEqual(new Set([expectedText]));
  });
  await fc.assert(property, { numRuns: 300 });
});
