import { readFileSync } from 'node:fs';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { ACTIVE_MUTANT_GLOBAL, instrumentSource, type Mutant } from './instrument.ts';
import { filterTypeGuards } from './type-guards.ts';

// Disables each rule and clause of src/engine/rules in turn, and lists those that no case in test/engine needs.

type Case = readonly [name: string, ...rest: unknown[]];

interface Suite {
  readonly CASES_BY_TOPIC: Record<string, readonly Case[]>;
  findUnmetTags(row: Case): string[];
}

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

async function buildSuite(mutants: Mutant[]): Promise<Suite> {
  const contents = "export { CASES_BY_TOPIC } from './cases/index.ts'; export { findUnmetTags } from './tags.ts';";
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: `${ROOT}test/engine` },
    bundle: true,
    format: 'esm',
    write: false,
    plugins: [
      {
        name: 'mutants',
        setup: ({ onLoad }) =>
          onLoad({ filter: /src[\\/]engine[\\/]rules[\\/]/ }, ({ path }) => ({
            contents: instrumentSource(readFileSync(path, 'utf8'), relative(ROOT, path), mutants),
            loader: 'ts',
          })),
      },
    ],
  });
  return import(`data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString('base64')}`);
}

const mutants: Mutant[] = [];
const { CASES_BY_TOPIC, findUnmetTags } = await buildSuite(mutants);
const cases = Object.values(CASES_BY_TOPIC).flat();

function isFailing(row: Case): boolean {
  try {
    return findUnmetTags(row).length > 0;
  } catch {
    return true;
  }
}

// A case that fails without a mutation would appear to detect every mutant.
const failingCases = cases.filter(isFailing);
for (const [name] of failingCases) console.log(`fails with no active mutant: ${name}`);
const passingCases = cases.filter((row) => !failingCases.includes(row));
const undetected = mutants.filter((_, index) => {
  Object.assign(globalThis, { [ACTIVE_MUTANT_GLOBAL]: index });
  return !passingCases.some(isFailing);
});

const guards = filterTypeGuards(undetected, ROOT);
const survivors = undetected.filter((mutant) => !guards.includes(mutant));
survivors.sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
for (const { file, line, kind, text } of survivors) console.log(`${file}:${line}  ${kind}  ${text}`);
for (const kind of ['cause', 'gate', 'method', 'signal', 'if', 'operand']) {
  const [totalCount, undetectedCount] = [mutants, undetected].map(
    (list) => list.filter((mutant) => mutant.kind === kind).length,
  );
  console.log(`${kind.padEnd(8)} ${totalCount - undetectedCount} of ${totalCount} fail a case`);
}
console.log(
  `${mutants.length} mutants, ${passingCases.length} cases: ${mutants.length - undetected.length} fail a case, ` +
    `${guards.length} more do not compile, ${survivors.length} survive`,
);
process.exitCode = failingCases.length + survivors.length > 0 ? 1 : 0;
