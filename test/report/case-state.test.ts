import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { detectRecord } from '../../src/case/query/detect-record.ts';
import { scanImage } from '../../src/case/scan/scan-image.ts';
import { addStamp, requestStamp } from '../../src/case/stamps.ts';
import { readLedger } from '../../src/ledger/files.ts';
import { getDefaultKeyStem, keygen } from '../../src/ledger/key-files.ts';
import { renderHtmlReport } from '../../src/report/html-report.ts';
import { createStompRecipe, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { createAuthority } from '../ledger/authority.ts';
import { signUnchecked } from '../ledger/cases.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory, DEMO_KEY, DEMO_PUBLIC_KEY_PATH, hasPrograms, ROOT } from '../support/environment.ts';
import { useBrowser } from './browser.ts';
import {
  buildScanLeafBodies,
  createCollection,
  createDisputeBody,
  createNoteBody,
  createReport,
  createSignedCase,
} from './cases.ts';

const SEARCH = '.controls input';
const PASTE = '.paste textarea';
const NAMES = '.finding .title > strong';

const demo = createCollection(DEMO_RECIPE, 'ws1');
const scan = await buildScanLeafBodies(demo);
const other = await buildScanLeafBodies(
  createCollection({ ...DEMO_RECIPE, parts: [...DEMO_RECIPE.parts, 'copy'] }, 'ws2'),
);
const readOwnPublicKey = () => readFileSync(`${getDefaultKeyStem()}.pub`, 'utf8').trim();

function copyCollection(collection, name, isKept = () => true) {
  const copy = join(createTempDirectory(), name);
  cpSync(collection, copy, { recursive: true });
  for (const file of readdirSync(copy, { recursive: true })) if (!isKept(file)) rmSync(join(copy, file));
  return copy;
}
const copyWithoutJournals = (collection, name) =>
  copyCollection(collection, name, (file) => !/\$J$|\$LogFile$/.test(file));

describe.skipIf(!hasPrograms('chromium'))('case state on the report page', () => {
  const openReport = useBrowser();

  test.each([
    [
      'a changed leaf',
      (html) => html.replace(/(\\"verdict\\":\\")(?!clean)\w+/, '$1clean'),
      /leaf \d+: the signature does not match/,
    ],
    [
      'a removed leaf',
      (html) => html.replace(/,"\{\\"body\\":\{(?:(?!"\{\\"body).)*\}"\]/, ']'),
      /leaf \d+: the leaf is missing/,
    ],
    ['no ledger', (html) => html.replace(/(id="unstomp-ledgers">)[^<]*/, '$1[]'), /holds no case/],
  ])('%s fails verification in the page and in verify-db', async (_, edit, cause) => {
    const path = await createReport(await createSignedCase([scan]));
    writeFileSync(path, edit(readFileSync(path, 'utf8')));
    const { state, getText } = await openReport(path);
    expect([state, await getText('main')]).toEqual(['failed', expect.stringMatching(cause)]);
    expect(await getText('main')).not.toMatch(/svchost32|Verified/);
    expect(runUnstomp(['verify-db', path]).status).not.toBe(0);
  });

  test('unknown rules are never verified, and unknown kinds of leaf are counted and named', async () => {
    const openCase = await createSignedCase([scan]);
    await openCase.append({ kind: 'custody', holder: 'a courier' });
    expect(await (await openReport(await createReport(openCase))).getText('.seal')).toMatch(
      /^Verified.*newer release.*1 statement of the kind “custody”/,
    );

    await signUnchecked(openCase.directory, `${getDefaultKeyStem()}.key`, [
      { ...scan.findings[0], asked: true, rules: 999, facts: null },
    ]);
    const path = join(createTempDirectory(), 'report.html');
    writeFileSync(
      path,
      await renderHtmlReport([await readLedger(join(openCase.directory, 'ledger'))], [readOwnPublicKey()]),
    );
    const { state, getText } = await openReport(path);
    expect([state, await getText('main')]).toEqual(['failed', expect.stringContaining('needs a newer release')]);
    expect(await getText('main')).not.toMatch(/svchost32|Verified/);
  });

  test('a malformed note is reported and excluded, and the findings are still shown', async () => {
    const openCase = await createSignedCase([scan]);
    const leaf = await signUnchecked(openCase.directory, `${getDefaultKeyStem()}.key`, [
      { kind: 'note', examiner: false },
    ]);
    const path = join(createTempDirectory(), 'report.html');
    writeFileSync(
      path,
      await renderHtmlReport([await readLedger(join(openCase.directory, 'ledger'))], [readOwnPublicKey()]),
    );
    const { state, getText } = await openReport(path);
    expect([state, await getText('.seal')]).toEqual([
      'partial',
      expect.stringMatching(`^Not wholly verified.*leaf ${leaf}`),
    ]);
    expect(await getText('main')).toContain('svchost32');
  });

  test('a pasted key is compared with each signer’s, case by case', async () => {
    const stem = join(createTempDirectory(), 'second');
    await keygen(stem);
    const cases = [await createSignedCase([scan]), await createSignedCase([other], { key: `${stem}.key` })];
    const second = readFileSync(`${stem}.pub`, 'utf8');
    const { getText, getTexts, fillControl } = await openReport(
      await createReport(cases, [`${getDefaultKeyStem()}.pub`, `${stem}.pub`]),
    );
    for (const [pasted, expected] of [
      [readFileSync(DEMO_PUBLIC_KEY_PATH, 'utf8'), /not confirmed.*another key/],
      [readOwnPublicKey().slice(0, -1), /not confirmed.*not a whole public key/],
      [readFileSync(`${stem}.key`, 'utf8'), /not confirmed.*private key/],
      [`${readOwnPublicKey().replace(/.{20}/g, '$&=\r\n')}\n${second}`, /^Verified.*Matches/],
      [second, /not confirmed.*matches 1 of its 2 signers/],
    ]) {
      await fillControl(PASTE, pasted);
      expect(await getText('.seal')).toMatch(expected);
    }
    expect((await getTexts('.signer')).sort()).toEqual([
      expect.stringMatching(/^Matches\s+second\+[\s\S]*“ws2”/),
      expect.stringMatching(/^Not among the pasted keys\s+examiner\+[\s\S]*“ws1”/),
    ]);
  });

  test('a case of release 0.1.0 is shown in full, and the banner names the release that can re-derive it', async () => {
    const getFixturePath = (name) => join(ROOT, 'test/fixtures/v1-whole', name);
    const { getText, getTexts, runInPage } = await openReport(
      await createReport(getFixturePath('case'), [getFixturePath('throw-away.pub')]),
    );
    const { lines } = await readLedger(getFixturePath('case/ledger'));
    const verdicts = lines
      .map((line) => JSON.parse(line).body)
      .filter(({ kind, asked }) => kind === 'verdict' && !asked);
    expect(await getText('.seal')).toMatch(/^Verified.*older rules, and only Unstomp 0\.1\.0 can re-derive/);
    await runInPage(() => dispatchEvent(new Event('beforeprint')));
    const paths = (await getTexts('.finding .where')).join('\n');
    expect(verdicts.filter(({ file }) => !paths.includes(file.path))).toEqual([]);
    expect([verdicts.length > 3, await getTexts('.acts, #episodes')]).toEqual([true, []]);
    expect(await getText('main')).not.toMatch(/undefined|NaN/);
  });

  test.skipIf(!hasPrograms('openssl'))(
    'a time stamp is shown as unchecked, and the displayed command verifies it',
    async () => {
      const [openCase, authority] = [await createSignedCase([scan]), createAuthority()];
      const stamp = await addStamp(openCase, authority.reply(await requestStamp(openCase.directory)));
      await openCase.append(createNoteBody([{ index: 1 }], 'benign', 'Too late for the stamp.'));
      const path = await createReport(openCase);
      const { getText } = await openReport(path);
      expect(await getText('.exhibit')).toContain('Present, not checked by this page. 1 later statement has none.');
      expect(await getText('#verification')).toMatch(
        new RegExp(`for the first ${stamp.size} leaves.*has not checked who issued it`),
      );
      expect(runUnstomp(['verify-db', path, '--tsa-cert', authority.root]).status).toBe(0);

      const misplaced = await createSignedCase([other]);
      await misplaced.append(openCase.readLeaf(stamp.leaf).body);
      expect(runUnstomp(['report', misplaced.directory]).status).toBe(2);
    },
  );

  test('the demo key is labeled as public', async () => {
    const openCase = await createSignedCase([], { key: DEMO_KEY });
    await scanImage(openCase, demo);
    const { getText } = await openReport(await createReport(openCase, [DEMO_PUBLIC_KEY_PATH]));
    expect([await getText('h1'), await getText('.seal')]).toEqual([
      expect.stringContaining('signs of'),
      expect.stringContaining('public demo key'),
    ]);
  });

  test('a copy counts as the same host, a scan with more sources supersedes, and an unread host is named', async () => {
    const [first, broken] = [await createSignedCase([]), copyCollection(demo, 'broken')];
    await scanImage(first, copyWithoutJournals(demo, 'early'));
    await scanImage(first, demo);
    for (const file of readdirSync(broken, { recursive: true }))
      if (file.endsWith('$MFT')) writeFileSync(join(broken, file), 'x');
    await expect(scanImage(first, broken)).rejects.toThrow();
    const { getText, getTexts, fillControl } = await openReport(
      await createReport([first, await createSignedCase([await buildScanLeafBodies(copyCollection(demo, 'twin'))])]),
    );
    expect(await getText('.lede')).toContain('on 1 of 2 hosts');
    expect(await getText('.hosts')).toMatch(
      /Also scanned as “early” and “\w+”, and counted once. 1 other scan is superseded.*broken could not be read/,
    );
    expect((await getTexts('.scans .tag')).sort()).toEqual(['Current', 'Same bytes', 'Superseded']);
    expect([await getTexts('#across'), await getText('.limits')]).toEqual([
      [],
      expect.stringContaining('Nothing is known about “broken”'),
    ]);
    await fillControl(SEARCH, 'broken');
    expect(await getText('.results')).toMatch(/^broken could not be read, so nothing is known about it: \S/);
  });

  test('hosts are compared, and each journal period names its host', async () => {
    const noJournalScan = await buildScanLeafBodies(
      copyWithoutJournals(createCollection(createStompRecipe(['a.exe'])), 'bare'),
    );
    const { page, getText, getTexts } = await openReport(
      await createReport(await createSignedCase([scan, noJournalScan, other])),
    );
    expect(await getText('.limits')).toMatch(
      /came with “bare”.*The journal of “ws1” covers .* The journal of “ws2” covers/,
    );
    await page.locator('#across').getByRole('link', { name: 'Times copied from another file' }).click();
    expect([await page.locator(SEARCH).inputValue(), await getTexts(NAMES)]).toEqual([
      'method cloned',
      ['svchost32.exe', 'svchost32.exe'],
    ]);
  });

  test('an appended empty scan hides no finding, and an unfinished scan shows', async () => {
    const openCase = await createSignedCase([scan]);
    const counts = { confirmed: 0, provisional: 0, anomaly: 0, unreadable: 0, clean: 9 };
    await openCase.appendAll([
      { ...scan.open, scan: 'again' },
      { ...scan.close, scan: 'again', counts },
      other.open,
      other.findings[0],
    ]);
    const { getText } = await openReport(await createReport(openCase));
    expect(await getText('.status')).toBe(`${scan.findings.length + 1} findings`);
    expect(await getText('h1')).toContain('timestamps rewritten');
    expect(await getText('.limits')).toMatch(
      /The scan of “ws2” is incomplete.*Scans of one host disagree on \d+ files/,
    );
    expect(await getText('#finding-1-1')).toMatch(/Superseded: now clean.*has no finding on this file/);
  });

  test('the headline of a scan without findings is qualified if a source is truncated', async () => {
    const quiet = await buildScanLeafBodies(createCollection(createStompRecipe([])));
    const notes = [{ kind: 'cut-off', source: '$MFT', text: 'its last records are missing' }];
    const truncatedScan = { ...quiet, open: { ...quiet.open, volumes: [{ ...quiet.open.volumes[0], notes }] } };
    expect(await (await openReport(await createReport(await createSignedCase([quiet])))).getText('h1')).toBe(
      'No forged timestamps were found',
    );
    const { getText } = await openReport(await createReport(await createSignedCase([truncatedScan])));
    expect([await getText('h1'), await getText('.hosts')]).toEqual([
      'No forged timestamps were found in what could be read',
      'collection nothing found; read in part',
    ]);
  });

  test('once every unconfirmed finding is decided, the headline gives the examiner’s count beside the scan’s', async () => {
    const openCase = await createSignedCase([]);
    const { findings } = await scanImage(openCase, copyWithoutJournals(demo, 'bare'));
    await openCase.appendAll([
      createNoteBody(findings, 'benign', 'Ours.'),
      createNoteBody([findings[0]], 'malicious', 'Not this.'),
    ]);
    const { getText } = await openReport(await createReport(openCase));
    expect(await getText('h1')).toMatch(
      new RegExp(`^Of ${findings.length} files? with suspicious timestamps, the examiner judged 1 malicious$`),
    );
  });

  test('a dispute in one case shows on the same file of another, in either order', async () => {
    const [quiet, disputing] = [await createSignedCase([scan]), await createSignedCase([scan])];
    await disputing.append(createDisputeBody({ index: 1, body: scan.findings[0] }, 'Look again.'));
    for (const cases of [
      [quiet, disputing],
      [disputing, quiet],
    ]) {
      const path = join(createTempDirectory(), 'report.html');
      const ledgers = await Promise.all(cases.map(({ directory }) => readLedger(join(directory, 'ledger'))));
      writeFileSync(path, await renderHtmlReport(ledgers, [readOwnPublicKey()]));
      expect(await (await openReport(path)).getText('#review .dispute')).toContain('Look again.');
    }
  });

  test('notes empty the queue, supersede each other, and add a clean file to the findings list', async () => {
    const openCase = await createSignedCase([], { examiner: 'The Examiner', caseNumber: 'IR-7' });
    const signed = await scanImage(openCase, demo);
    const [first, ...rest] = signed.findings;
    await openCase.appendAll([
      createNoteBody(signed.findings, 'benign', 'All ours.'),
      createNoteBody([first], 'undecided', 'On second thought.'),
    ]);
    const before = await openReport(await createReport(openCase));
    expect(await before.getText('.review-state')).toContain(
      `${rest.length} decided (0 malicious, ${rest.length} benign), 1 open`,
    );
    expect([await before.getTexts('#review a'), await before.getText('.exhibit')]).toEqual([
      [first.body.file.path],
      expect.stringMatching(/^Case number IR-7 Examiner The Examiner Signed with Unstomp \d\S+ Time stamp None$/),
    ]);

    const [dropper] = [
      await detectRecord(openCase, signed, { record: 0 }),
      await detectRecord(openCase, signed, { record: 1 }),
    ];
    await openCase.appendAll([
      createNoteBody([first], 'malicious', 'The implant.'),
      createNoteBody([dropper], 'malicious', 'The dropper.'),
    ]);
    const { getText, getTexts, click } = await openReport(await createReport(openCase));
    expect(await getText('.review-state')).toMatch(/0 open\. Also judged malicious.*\$MFT\./);
    expect([await getText('#review .intro'), await getTexts('#review li')]).toEqual([
      expect.stringContaining('The queue is empty'),
      [],
    ]);
    expect(await getText('.status')).toBe(`${signed.findings.length} findings, and 1 clean file with a note`);
    await click('.first a');
    expect(await getTexts(`#finding-1-${first.index} .note`)).toEqual([
      expect.stringMatching(/^Malicious\s*Note by The Examiner[\s\S]*The implant/),
      expect.stringMatching(/^Undecided\s*Superseded[\s\S]*On second thought/),
      expect.stringMatching(/^Benign\s*Superseded[\s\S]*All ours/),
    ]);
    await click('.review-state a[href^="#finding"]');
    expect(await getText('.finding.clean')).toMatch(/Examiner: malicious.*The dropper.*not in doubt/);
    expect([await getText('#decisions'), await getText('#explained')]).toEqual([
      expect.stringContaining('Superseded for 1 file'),
      expect.stringMatching(/asked about.*\$MFTMirr/),
    ]);
  });
});
