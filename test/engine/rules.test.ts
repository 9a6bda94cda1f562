import { describe, expect, test } from 'vitest';
import { CASES_BY_TOPIC } from './cases/index.ts';
import { findUnmetTags } from './tags.ts';

// `node bench/mutations/main.ts` runs the same cases with each clause of the rules disabled.

describe.each(Object.entries(CASES_BY_TOPIC))('%s', (_, cases) => {
  test.each(cases.map((row) => [row[0], row]))('%s', (_, row) => expect(findUnmetTags(row)).toEqual([]));
});
