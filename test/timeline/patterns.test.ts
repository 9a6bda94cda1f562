import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { FileName } from '../../src/ntfs/mft/file-record.ts';
import { NameGlob } from '../../src/ntfs/mft/name-glob.ts';
import { NameTable } from '../../src/ntfs/mft/name-table.ts';
import { PathPattern } from '../../src/ntfs/mft/path-pattern.ts';

function createNameTable(texts) {
  const names = new NameTable(2);
  for (const text of texts) {
    const value = Buffer.concat([Buffer.alloc(FileName.Name), Buffer.from(text, 'utf16le')]);
    value[FileName.Length] = text.length;
    names.add(new DataView(value.buffer, value.byteOffset), 0, 0, 0);
  }
  return names;
}

const createStringArbitrary = (units, maxLength) => fc.string({ unit: fc.constantFrom(...units), maxLength });
const globToRegExp = (glob) =>
  new RegExp(`^${glob.replaceAll('.', '\\.').replaceAll('?', '.').replaceAll('*', '.*')}$`, 'i');

test('a glob matches like the equivalent regular expression, in a table large enough for the prefilter', async () => {
  const texts = [
    ...(await fc.sample(createStringArbitrary('aAbB.c', 9), { numRuns: 16_000 })),
    ...(await fc.sample(createStringArbitrary('abéÉš', 5), { numRuns: 1000 })),
  ];
  const sparseTexts = texts.map((name, index) => (index % 200 < 190 ? 'zzzzzzzzz' : name));
  for (const candidates of [texts, sparseTexts]) {
    const names = createNameTable(candidates);
    await fc.assert(
      fc.property(createStringArbitrary('abB.é?***', 7), (pattern) => {
        const [glob, regex] = [new NameGlob(pattern), globToRegExp(pattern)];
        glob.buildPrefilter(names);
        const mismatches = candidates.filter(
          (name, index) => glob.matchesPooledName(names.pool, names.name[index + 1]) !== regex.test(name),
        );
        expect(mismatches).toEqual([]);
      }),
      { numRuns: 100, examples: [['*ab*'], ['a*bb?c*'], ['*É*']] },
    );
  }
});

test.each([
  ['evil.exe', '\\Windows\\Temp\\EVIL.EXE', true],
  ['evil', '\\Windows\\Temp\\evil.exe', false],
  ['C:/windows/*/evil.*', '\\Windows\\Temp\\evil.exe', true],
  ['\\\\?\\C:\\Windows\\Temp\\evil.exe', '\\Windows\\Temp\\evil.exe', true],
  ['.\\Windows\\Temp\\', '\\Windows\\Temp\\a\\evil.exe', true],
  ['\\Windows\\*.exe', '\\Windows\\Temp\\evil.exe', false],
  ['\\Windows\\**\\*.exe', '\\Windows\\evil.exe', true],
  ['\\Windows\\**', '\\Windows\\a\\b', true],
  ['*\\Temp\\*.exe', '\\Users\\a\\Temp\\evil.exe', true],
  ['temp\\*.exe', '\\Temp\\Temp\\evil.exe', true],
  ['\\Temp', '\\Windows\\Temp\\evil.exe', false],
  ['*emp*', '\\Windows\\Temp\\evil.exe', true],
  ['[orphan]\\*', '[orphan]\\evil.exe', true],
  ['a<U+202E>txt.exe', '\\a\u202etxt.exe', true],
])('%s on %s is %s', (pattern, path, expected) => {
  expect(new PathPattern(pattern, { includeDescendants: true }).matches(path)).toBe(expected);
});

test('a pattern over the component limit is rejected', () => {
  expect(() => new PathPattern('a\\'.repeat(31))).toThrow(/up to 30 parts/);
  expect(new PathPattern('a\\'.repeat(30)).matches('\\a'.repeat(40))).toBe(true);
});
