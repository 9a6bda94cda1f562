import canonicalize from 'canonicalize';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { canonicalizeJson } from '../../src/ledger/canonical-json.ts';
import { decodeBase64, encodeBase64 } from '../../src/ledger/encoding.ts';

function getOutputOrError(serialize, value) {
  try {
    return serialize(value);
  } catch (error) {
    return error.message;
  }
}

test('canonicalizeJson gives the same output or error as the canonicalize package', async () => {
  const edgeCaseText = fc.constantFrom('', '9', '10', '-1', '__proto__', 'toJSON', '\ud800', '\\ud800', '😀', '\uffff');
  const text = fc.oneof(
    { arbitrary: fc.stringMatching(/^[a-zA-Z]{1,3}$/), weight: 8 },
    edgeCaseText,
    fc.string({ unit: 'binary' }),
  );
  const scalar = fc.oneof(text, fc.double(), fc.integer(), fc.constantFrom(null, undefined, true, -0, new Date(0)));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      scalar,
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(text, tie('value'), { maxKeys: 4 }),
    ),
  }));
  await fc.assert(
    fc.property(
      value,
      (body) => getOutputOrError(canonicalizeJson, { body }) === getOutputOrError(canonicalize, { body }),
    ),
    { numRuns: 5000 },
  );
  expect(canonicalizeJson({ b: 1, 9: 2, 10: 3, a: [{ d: 1e21, c: -0 }] })).toBe(
    '{"10":3,"9":2,"a":[{"c":0,"d":1e+21}],"b":1}',
  );
});

test('decodeBase64 accepts only canonical base64', async () => {
  await fc.assert(
    fc.property(fc.uint8Array(), (bytes) => void expect(decodeBase64(encodeBase64(bytes))).toEqual(bytes)),
  );
  for (const text of ['QR==', 'QQ', 'QQ= =', ' QQ==', 'QQ==\n', '-_-_']) expect(decodeBase64(text)).toBeUndefined();
});
