import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, ROOT } from '../support/environment.ts';

const KAPE_COLLECTION = getCorpusPath('kape-stomp/collection');
const readIntegration = (path) => readFileSync(join(ROOT, 'integrations', path), 'utf8');

describe.skipIf(!hasCorpus)('the command lines in integrations/', () => {
  test.each(['Unstomp', 'Unstomp_Live'])('KAPE’s %s', (name) => {
    const kapeDirectory = createTempDirectory();
    mkdirSync(join(kapeDirectory, 'Modules/bin'), { recursive: true });
    runUnstomp(['keygen', 'field'], { cwd: join(kapeDirectory, 'Modules/bin') });
    const lines = [...readIntegration(`kape/${name}.mkape`).matchAll(/CommandLine: (.*)/g)];
    expect(lines).toHaveLength(2);
    for (const [, line] of lines) {
      const values = { sourceDirectory: KAPE_COLLECTION, destinationDirectory: createTempDirectory(), kapeDirectory };
      const args = line
        .replace('\\\\.\\%sourceDriveLetter%', '%sourceDirectory%')
        .split(' ')
        .map((argument) => argument.replaceAll('\\', '/').replace(/%(\w+)%/, (_, variable) => values[variable]));
      expect(runUnstomp(args).status).toBe(2);
      expect(readFileSync(args.at(-1), 'utf8')).toContain('confirmed');
    }
  });

  test('Velociraptor’s artifact', () => {
    const cwd = createTempDirectory();
    const calls = readIntegration('velociraptor/Windows.NTFS.Unstomp.yaml').matchAll(
      /argv=\[Tool\[0\]\.OSPath, (.*)\]/g,
    );
    const runCall = ([, argumentList]) =>
      runUnstomp(JSON.parse(`[${argumentList.replace('Evidence', JSON.stringify(KAPE_COLLECTION))}]`), { cwd }).status;
    expect([...calls].map(runCall)).toEqual([0, 2]);
    expect(readFileSync(join(cwd, 'findings.jsonl'), 'utf8')).toContain('"verdict":"confirmed"');
    expect(runUnstomp(['verify-db', 'case', '--key', 'host.pub'], { cwd }).status).toBe(0);
  });
});
