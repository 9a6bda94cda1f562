import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { scanImage } from '../../src/case/scan/scan-image.ts';
import { getDefaultKeyStem } from '../../src/ledger/key-files.ts';
import { createStompRecipe, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { hasPrograms } from '../support/environment.ts';
import { BROWSERS, useBrowser } from './browser.ts';
import { createCollection, createDisputeBody, createNoteBody, createReport, createSignedCase } from './cases.ts';
import { findLayoutFaults, isOnScreen, openAllDetails } from './page-measurements.ts';

const SEARCH = '.controls input';
const HOST = '.controls label:nth-child(3) select';
const NAMES = '.finding .title > strong';
/** Phone widths, and the minimum width of each wider layout. */
const WIDTHS = process.env.UNSTOMP_THOROUGH
  ? [320, 360, 390, 401, 480, 641, 768, 833, 1024, 1440]
  : [320, 390, 641, 833];

/** A report of six hosts, with a note, a dispute and a long file name. */
let path: string;
let findingCount: number;
beforeAll(async () => {
  const openCase = await createSignedCase([], { examiner: 'The Examiner', caseNumber: 'IR-7' });
  const scans = [await scanImage(openCase, createCollection(DEMO_RECIPE, 'ws0'))];
  for (const name of ['b.exe', 'c.exe', 'd.exe', 'e.exe', `${'long'.repeat(30)}.exe`]) {
    scans.push(
      await scanImage(
        openCase,
        createCollection({ ...createStompRecipe([name]), seed: scans.length }, `ws${scans.length}`),
      ),
    );
  }
  const [first, second] = scans[0].findings;
  await openCase.appendAll([
    createNoteBody([first], 'malicious', 'The implant.'),
    createDisputeBody(second, 'An installer did this.'),
  ]);
  [path, findingCount] = [await createReport(openCase), scans.flatMap(({ findings }) => findings).length];
});

describe.each(Object.keys(BROWSERS))('in %s', (browser) => {
  describe.skipIf(!hasPrograms(browser, 'pdftotext'))('the report page', () => {
    const openReport = useBrowser(browser);

    test('has no overlapping or overflowing text at 320 px and wider', async () => {
      const { state, runInPage, resize, getTexts } = await openReport(path);
      expect(state).toBe('verified');
      await runInPage(openAllDetails);
      for (const width of WIDTHS) {
        await resize(width);
        expect([width, await runInPage(findLayoutFaults)]).toEqual([width, []]);
        expect((await getTexts('.confirmed .stations'))[0].match(/\d+ \w{3} \d{4}/g)).toHaveLength(3);
      }
    });

    test('opens a link from the queue, and Back restores the previous view', async () => {
      const { runInPage, getText, getTexts, click, fillControl, goBack } = await openReport(path);
      await fillControl(HOST, 'ws1');
      const link = '#review li:last-child a';
      await runInPage((link) => document.querySelector(link).scrollIntoView({ block: 'center' }), link);
      const id = await runInPage((link) => document.querySelector(link).hash, link);
      await click(link);
      expect([await getText('.status'), await runInPage(isOnScreen, `${id}[open]`)]).toEqual([
        `${findingCount} findings`,
        true,
      ]);
      await goBack();
      expect([await getTexts(NAMES), await runInPage(isOnScreen, link)]).toEqual([['b.exe'], true]);
      expect(await runInPage((host) => document.querySelector(host).value, HOST)).toBe('ws1');
      await click(link);
      await fillControl(HOST, 'ws2');
      expect(await getTexts(NAMES)).toEqual(['c.exe']);
      expect(await (await openReport(path, { hash: id })).runInPage(isOnScreen, `${id}[open]`)).toBe(true);
    });

    test('prints the whole report after a click or a search, and restores the search', async () => {
      const { getText, getTexts, click, fillControl, pdf } = await openReport(path);
      await click('.first a');
      await fillControl(SEARCH, 'ws2');
      const pages = execFileSync('pdftotext', ['-layout', '-', '-'], { input: await pdf(), encoding: 'utf8' })
        .split('\f')
        .slice(0, -1);
      expect(pages.join('').match(/unstomp prove CASE/g)).toHaveLength(findingCount);
      expect(pages[0]).toMatch(/Verified[\s\S]*IR-7 +The Examiner +Unstomp \d/);
      expect([await getText('.status'), await getTexts(NAMES)]).toEqual([`1 of ${findingCount} findings`, ['c.exe']]);
      // Firefox prints page numbers in its own footer, and ignores `break-after: avoid`.
      if (browser !== 'chromium') return;
      const headings = await getTexts('h2, h3, h4, .aside > summary, .topic > summary');
      for (const [index, page] of pages.entries()) {
        const [last, footer] = page.trim().split(/\n+/).slice(-2);
        expect(footer).toContain(`Page ${index + 1} of ${pages.length}`);
        expect(headings.filter((heading) => last.trim().replace(/^[▼▾] */, '') === heading)).toEqual([]);
      }
    });

    test('finds a file by any date copied from its card', async () => {
      const { getText, getTexts, fillControl } = await openReport(path);
      await fillControl(SEARCH, 'svchost32');
      const dates = [
        ...(await getTexts('.finding .time')),
        ...(await getText('.account')).match(/\d+ \w{3} \d{4}, [\d:]{8}/g),
      ];
      for (const date of new Set(dates)) {
        await fillControl(SEARCH, date);
        expect([date, await getTexts(NAMES)]).toEqual([date, expect.arrayContaining(['svchost32.exe'])]);
      }
    });

    test('matches a pasted key that an e-mail wrapped and quoted', async () => {
      const { getText, fillControl } = await openReport(path);
      const key = readFileSync(`${getDefaultKeyStem()}.pub`, 'utf8').trim();
      await fillControl('.paste textarea', `Here it is:\n> ${key.slice(0, 30)}\n> ${key.slice(30)}\n\nRegards`);
      expect([await getText('.seal'), await getText('.signer')]).toEqual([
        expect.stringMatching(/^Verified.*Matches/),
        expect.stringMatching(/^Matches/),
      ]);
    });
  });
});
