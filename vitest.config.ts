import { globSync, readFileSync } from 'node:fs';
import { defineConfig } from 'vitest/config';

/** The fields of an ESTree node that `isBundlerStatement` reads. */
interface SyntaxNode {
  type: string;
  name?: string;
  id?: SyntaxNode;
  init?: SyntaxNode;
  expression?: SyntaxNode;
  callee?: SyntaxNode;
  right?: SyntaxNode;
}

/** Matches what esbuild emits for imports, exports and class declarations, which would count as covered lines. */
function isBundlerStatement({ id, init, expression }: SyntaxNode): boolean {
  const value = init ?? expression?.right ?? expression;
  return (
    value?.type === 'ClassExpression' ||
    /^(init_\w+|__(esm|export|reExport|require|toESM))$/.test(value?.callee?.name ?? '') ||
    /_exports\d*$/.test(id?.name ?? '')
  );
}

const testFiles = globSync('test/**/*.test.ts');
/** These replace modules or globals, so each needs a process of its own. */
const mockingTestFiles = testFiles.filter((path) =>
  /\bvi\.(mock|doMock|spyOn)|defineProperty/.test(readFileSync(path, 'utf8')),
);

export default defineConfig({
  test: {
    // The other files reuse a process and its loaded modules, except in a full run.
    projects: [
      { extends: true, test: { name: 'isolated', include: mockingTestFiles } },
      {
        extends: true,
        test: {
          name: 'shared',
          include: testFiles,
          exclude: mockingTestFiles,
          isolate: Boolean(process.env.UNSTOMP_FULL),
        },
      },
    ],
    setupFiles: ['test/support/setup.ts'],
    // The default leaves one core idle, which halves the throughput on two cores.
    maxWorkers: '100%',
    // Node parses NODE_EXTRA_CA_CERTS at every startup, and tests spawn it often. Only the install tests need it.
    env: { NODE_EXTRA_CA_CERTS: '', UNSTOMP_TEST_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? '' },
    // The timeouts only detect hangs. Performance is measured in bench/.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    chaiConfig: { truncateThreshold: 1500 },
    coverage: {
      // Subprocesses and workers run the bundles in dist, whose source maps attribute their coverage to src.
      autoAttachSubprocess: true,
      include: ['src/**/*.ts', 'dist/*.cjs', 'dist/unstomp.js'],
      excludeAfterRemap: true,
      ignoreNode: (node, type) => type === 'statement' && isBundlerStatement(node as SyntaxNode),
      reporter: ['text', 'html', 'json-summary'],
      reportOnFailure: true,
      thresholds: { lines: 85 },
    },
  },
});
