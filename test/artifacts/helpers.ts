import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { HashingReader } from '../../src/artifacts/hashing-reader.ts';
import { UnstompError } from '../../src/core/errors.ts';
import { createMemorySource } from '../../src/evidence/byte-source.ts';
import type { FileTree } from '../../src/evidence/file-tree.ts';
import { Random } from '../../synthetic-case/random.ts';
import { mutateBytes } from '../fuzz/mutate.ts';
import { getCorpusPath } from '../support/environment.ts';

/** Creates a tree from `contents`, which maps paths such as `\Windows\a.pf` to bytes or to a local file path. */
export function createFileTree(contents: Record<string, Uint8Array | string>): FileTree {
  const files = Object.keys(contents)
    .sort()
    .map((path) => {
      const content = contents[path];
      return {
        path,
        read: (callback) => callback(createMemorySource(typeof content === 'string' ? readFileSync(content) : content)),
      };
    });
  const toUpperCase = (text) => text.toUpperCase();
  const getDirectory = (path) => toUpperCase(path.slice(0, path.lastIndexOf('\\')));
  return {
    getFile: (targetPath) => files.find(({ path }) => toUpperCase(path) === toUpperCase(targetPath)),
    listDirectory: (directory) =>
      files.filter(({ path }) => getDirectory(path) === toUpperCase(directory).replace(/\\$/, '')),
    findBySuffix: (suffixes) =>
      files.filter(({ path }) => suffixes.some((suffix) => toUpperCase(path).endsWith(toUpperCase(suffix)))),
  };
}

/** Lists the files below the local `directory` for `createFileTree`, with `volumePrefix` before each path. */
export function listFiles(directory: string, volumePrefix = ''): Record<string, string> {
  const names = readdirSync(directory, { recursive: true, encoding: 'utf8' });
  const files = names.filter((name) => statSync(join(directory, name)).isFile());
  return Object.fromEntries(
    files.map((name) => [`${volumePrefix}\\${name.replaceAll('/', '\\')}`, join(directory, name)]),
  );
}

/** Runs `parser` on `content`, which is bytes or a local file path. */
export function parseSample(parser, content: Uint8Array | string, path = '\\sample', companions = {}) {
  const tree = createFileTree({ [path]: content, ...companions });
  return parser.parseFile(tree.getFile(path), new HashingReader(), tree);
}

const RECENT = 'Users/user/AppData/Roaming/Microsoft/Windows/Recent';
const ARTIFACT_DIRECTORIES = {
  evtx: 'Windows/System32/winevt/Logs',
  prefetch: 'Windows/Prefetch',
  amcache: 'Windows/AppCompat/Programs',
  lnk: RECENT,
  jumplists: `${RECENT}/AutomaticDestinations`,
};

/** Returns the artifacts and $Boot of the corpus machine `host`, keyed by the paths that a collector would use. */
export function readHostArtifacts(host: string): Record<string, Buffer> {
  const names = readdirSync(getCorpusPath('witnesses/hosts', host), { recursive: true, encoding: 'utf8' });
  return Object.fromEntries(
    names
      .filter((name) => !(name in ARTIFACT_DIRECTORIES))
      .map((name) => [
        name.replace(/^\w+(?=\/)/, (kind) => ARTIFACT_DIRECTORIES[kind]),
        readFileSync(getCorpusPath('witnesses/hosts', host, name)),
      ]),
  );
}

/** Parses seeded mutations of `original`. A result is undefined after an `UnstompError`; other errors are rethrown. */
export async function parseMutations(
  original: Buffer,
  mutationCount: number,
  parse,
  ranges: [number, number][] = [[0, original.length]],
) {
  const results = [];
  for (let seed = 1; seed <= (process.env.UNSTOMP_THOROUGH ? 30 * mutationCount : mutationCount); seed++) {
    const bytes = Buffer.from(original);
    try {
      results.push(await parse(bytes.subarray(0, mutateBytes(bytes, ranges, new Random(seed)))));
    } catch (error) {
      if (!(error instanceof UnstompError)) throw new Error(`seed ${seed}`, { cause: error });
      results.push(undefined);
    }
  }
  return results;
}
