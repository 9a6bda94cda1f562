/** Locates the files of each artifact format. The parsing code is imported on first use, to keep startup fast. */
import type { FileTree, TreeFile } from '../evidence/file-tree.ts';
import { getBaseName } from '../evidence/members.ts';
import { type ArtifactParser, isInWindowsOld } from './parser.ts';
import { EVENT_LOG_DIRECTORY, LOCAL_EVENT_LOG_PATHS } from './windows-paths.ts';

/** A system upgraded from Windows 2000 stays in WINNT. Windows.old is excluded: its paths now name other files. */
const SYSTEM_DIRECTORIES = ['\\Windows', '\\WINNT'];

function createHiveParser(
  source: string,
  directory: string,
  name: string,
  parseFile: ArtifactParser['parseFile'],
): ArtifactParser {
  const findInstalled = (tree: FileTree) =>
    SYSTEM_DIRECTORIES.flatMap((system) => tree.getFile(`${system}\\${directory}\\${name}`) ?? []);
  const findFiles = (tree: FileTree) => {
    const installed = findInstalled(tree);
    return installed.length > 0 ? installed : findLooseHive(tree, name);
  };
  return {
    source,
    findFiles,
    findUnusedFiles(tree) {
      const usedPaths = findFiles(tree).map(({ path }) => path);
      const unusedFiles = tree
        .findBySuffix([name])
        .filter(
          ({ path }) => !usedPaths.includes(path) && /^(?:[a-z]_)?$/i.test(getBaseName(path).slice(0, -name.length)),
        );
      const hasInstalled = findInstalled(tree).length > 0;
      return unusedFiles.map((file) =>
        hasInstalled || isInWindowsOld(file)
          ? { file, kind: 'skipped', reason: 'this Windows installation does not load it' }
          : {
              file,
              kind: 'unusable',
              reason: `its machine is unknown; put exactly one ${name} beside the $MFT`,
            },
      );
    },
    parseFile,
  };
}

/**
 * Finds a manually collected hive `name` beside the $MFT or one directory down. Returns none if there are several,
 * because their machines are unknown.
 */
function findLooseHive(tree: FileTree, name: string): TreeFile[] {
  const candidates = tree.findBySuffix([name]).filter(({ path }) => {
    const parts = path.toLowerCase().split('\\').slice(1);
    return parts.length <= 2 && parts.at(-1) === name;
  });
  return candidates.length === 1 ? candidates : [];
}

/** The modified time that each program had when Windows checked it for compatibility. */
export const shimCacheParser = createHiveParser('ShimCache', 'System32\\config', 'system', async (file, reader, tree) =>
  (await import('./registry/shim-cache.ts')).parseShimCache(file, reader, tree),
);

/** The programs that Windows has run or inventoried. */
export const amcacheParser = createHiveParser(
  'Amcache',
  'AppCompat\\Programs',
  'amcache.hve',
  async (file, reader, tree) => (await import('./registry/amcache.ts')).parseAmcache(file, reader, tree),
);

const LNK_SOURCE = 'shortcut';
/** Typical LNK files have a few KiB. */
const MAX_LNK_BYTES = 16 << 20;

/** An LNK file stores its target's timestamps as of the LNK's last write, but not the time of that write. */
export const lnkParser: ArtifactParser = {
  source: LNK_SOURCE,
  hasManyFiles: true,
  findFiles: (tree) => tree.findBySuffix(['.lnk']),
  async parseFile(file, reader) {
    const { readLnkObservations } = await import('./lnk/lnk.ts');
    const bytes = await reader.readAll(file, MAX_LNK_BYTES);
    return {
      observations: readLnkObservations(bytes, {
        source: LNK_SOURCE,
        file: file.path,
        at: null,
        getFileOffset: (offset) => offset,
      }),
    };
  },
};

const JUMP_LIST_SOURCE = 'Jump List';
/** A full Jump List of about 2,000 entries has a few MiB. */
const MAX_JUMP_LIST_BYTES = 64 << 20;
const AUTOMATIC_SUFFIX = '.automaticdestinations-ms';
const CUSTOM_SUFFIX = '.customdestinations-ms';

/** A program's recent and pinned files, each stored as an embedded LNK. */
export const jumpListParser: ArtifactParser = {
  source: JUMP_LIST_SOURCE,
  hasManyFiles: true,
  findFiles: (tree) => tree.findBySuffix([AUTOMATIC_SUFFIX, CUSTOM_SUFFIX]),
  async parseFile(file, reader) {
    const { parseAutomaticDestinations, parseCustomDestinations } = await import('./jump-list/jump-list.ts');
    const parse = file.path.toLowerCase().endsWith(CUSTOM_SUFFIX)
      ? parseCustomDestinations
      : parseAutomaticDestinations;
    return parse(await reader.readAll(file, MAX_JUMP_LIST_BYTES), { source: JUMP_LIST_SOURCE, file: file.path });
  },
};

/** Excludes other uses of the `.pf` suffix, such as Java's colour profiles. */
const PREFETCH_PATH_PATTERN = /\\Prefetch\\[^\\]*$|-[0-9a-f]{8}\.pf$/i;

export const prefetchParser: ArtifactParser = {
  source: 'Prefetch',
  hasManyFiles: true,
  findFiles: (tree) =>
    tree.findBySuffix(['.pf']).filter((file) => PREFETCH_PATH_PATTERN.test(file.path) && !isInWindowsOld(file)),
  parseFile: async (file, reader) => (await import('./prefetch/prefetch.ts')).parsePrefetch(file, reader),
};

export const evtxParser: ArtifactParser = {
  source: 'event log',
  findFiles(tree) {
    const primaryLogs = LOCAL_EVENT_LOG_PATHS.flatMap((path) => tree.getFile(path) ?? []);
    const otherLogs = tree.findBySuffix(['.evtx']).filter((file) => !isInWindowsOld(file));
    return [
      ...new Map(
        [...primaryLogs, ...tree.listDirectory(EVENT_LOG_DIRECTORY), ...otherLogs].map((file) => [file.path, file]),
      ).values(),
    ];
  },
  findUnusedFiles: (tree) =>
    tree
      .findBySuffix(['.evtx'])
      .filter(isInWindowsOld)
      .map((file) => ({ file, kind: 'skipped', reason: 'it belongs to an earlier Windows installation' })),
  parseFile: async (file, reader) => (await import('./evtx/evtx.ts')).parseEventLog(file, reader),
};

/**
 * In parsing order. The SYSTEM hive is first because it is the most reliable source of the machine name. Event logs are
 * last because they are the most likely to reach `MAX_OBSERVATION_COUNT`.
 */
export const ARTIFACT_PARSERS: readonly ArtifactParser[] = [
  shimCacheParser,
  amcacheParser,
  lnkParser,
  jumpListParser,
  prefetchParser,
  evtxParser,
];

const ARTIFACT_SUFFIXES = ['.evtx', '.lnk', 'destinations-ms', '.pf', 'system', 'amcache.hve'];

/** Wraps `tree` so that all parsers share one `findBySuffix` call, which scans every name on the volume. */
export function cacheSuffixSearch(tree: FileTree): FileTree {
  const candidates = tree.findBySuffix(ARTIFACT_SUFFIXES);
  const hasSuffix = (text: string, suffixes: readonly string[]) =>
    suffixes.some((suffix) => text.toLowerCase().endsWith(suffix.toLowerCase()));
  return {
    getFile: (path) => tree.getFile(path),
    listDirectory: (directory) => tree.listDirectory(directory),
    findBySuffix: (suffixes) =>
      suffixes.every((suffix) => hasSuffix(suffix, ARTIFACT_SUFFIXES))
        ? candidates.filter(({ path }) => hasSuffix(path, suffixes))
        : tree.findBySuffix(suffixes),
  };
}
