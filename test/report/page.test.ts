import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { investigate } from '../../src/agent/investigate.ts';
import { scanImage } from '../../src/case/scan/scan-image.ts';
import { createStompRecipe, DEMO_RECIPE } from '../../synthetic-case/index.ts';
import { runScripted } from '../agent/harness.ts';
import { createAlteredScript, replyHonestly } from '../agent/scripts.ts';
import { ESCAPED_HOSTILE_NAME, HOSTILE_NAME, UNSAFE_PATTERN, writeHostileCollection } from '../export/hostile.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, hasPrograms, ROOT } from '../support/environment.ts';
import { useBrowser } from './browser.ts';
import {
  buildScanLeafBodies,
  createCollection,
  createDisputeBody,
  createNoteBody,
  createReport,
  createSignedCase,
} from './cases.ts';
import { findLayoutFaults, isOnScreen, measureContrasts, openAllDetails } from './page-measurements.ts';

const SEARCH = '.controls input';
const ORDER = '.controls label:last-child select';
const NAMES = '.finding .title > strong';

describe.skipIf(!hasPrograms('chromium'))('report page content', () => {
  const openReport = useBrowser();

  test.skipIf(!hasCorpus)('kape-stomp: the finding, its coverage, and a trail that names and links it', async () => {
    const caseDirectory = join(createTempDirectory(), 'case');
    await investigate(getCorpusPath('kape-stomp/collection'), caseDirectory, {});
    const { getText, getTexts, fillControl, click, runInPage } = await openReport(await createReport(caseDirectory), {
      width: 320,
    });
    expect(await getText('h1')).toBe('1 file had its timestamps rewritten');
    expect(await getText('.stations')).toBe(
      'Forged time 13 Dec 2016 14:33:25.0000000 ↓ 4 years Original time 13 Dec 2020 14:38:16.5493588 ↓ 48 seconds ' +
        'Rewritten at 13 Dec 2020 14:39:04.9990060',
    );
    expect(await getText('#coverage')).toContain('4 Dec 2020, 13:37:09 to 13 Dec 2020, 14:56:19 · 321 entries');
    expect(await getText('.account')).toContain('set on 13 Dec 2020, 14:39:04, in place of 13 Dec 2018, 14:33:25.');
    const created = (await getTexts('.confirmed .acts tbody tr')).filter((row) => row.startsWith('Created'));
    expect(created.map((row) => row.match(/\d{4} [\d:]{8}/g))).toEqual([
      ['2020 14:38:16', '2020 14:38:16', '2018 14:33:25'],
      ['2020 14:39:04', '2018 14:33:25', '2016 14:33:25'],
    ]);
    expect(await getText('.confirmed .around')).toMatch(/record 50 14:38:16 created .*record 51 14:39:04 times set/);
    const [name] = await getTexts(NAMES);
    for (const search of ['13 Dec 2016, 14:33:25', 'record 51', '2016-12-13 14:33']) {
      await fillControl(SEARCH, search);
      expect(await getTexts(NAMES)).toEqual([name]);
    }
    await fillControl(SEARCH, 'record 5');
    expect(await getTexts(NAMES)).toEqual([]);

    const steps = await getTexts('#trail .steps .fact');
    expect(steps.filter((step) => !step.includes('collection'))).toEqual([]);
    expect(new Set(steps.filter((step) => step.includes('record 51 ')).map((step) => step.split(' · ')[0]))).toEqual(
      new Set([name]),
    );
    expect(await getText('#trail .context')).toMatch(/^What it found around .*timestomped\.txt .*13 Dec 2020, \d/);
    await click('#trail .steps a');
    expect(await runInPage(isOnScreen, '.finding.confirmed[open]')).toBe(true);
    await runInPage(openAllDetails);
    expect(await runInPage(findLayoutFaults)).toEqual([]);
  });

  test.skipIf(!hasCorpus)('findLayoutFaults detects the overlaps in a report of release 0.1.0', async () => {
    const { runInPage } = await openReport(getCorpusPath('released-v1/report.html'), { width: 320 });
    expect(await runInPage(findLayoutFaults)).toContainEqual(expect.stringContaining('overlaps'));
  });

  test.skipIf(!hasCorpus)('xp-intrusion: the five stomps are one group, which may be harmless', async () => {
    const { getText, getTexts, fillControl, runInPage, resize } = await openReport(
      await createReport(await createSignedCase([await buildScanLeafBodies(getCorpusPath('xp-intrusion'))])),
    );
    const group = (await getTexts('.group')).find((text) => text.includes('hydrakatz.exe'));
    expect(group).toMatch(/A group of 5 files[\s\S]*an estimate[\s\S]*may be harmless[\s\S]*svchost\.exe/);
    expect(group).toMatch(/What happened around it[\s\S]*pkxezy1tji98\.exe[\s\S]*00:35:02\s+created/);
    expect(await getText('.lede')).toMatch(/Nothing is confirmed.*may be harmless.*\d+ groups/);
    expect(await getText('.limits')).toContain('No $J or $LogFile came with “xp-intrusion”');

    const marks = await runInPage(() =>
      [...document.querySelectorAll('.plot > [title]')].map(({ title, className, offsetLeft, offsetTop }) => ({
        title,
        className,
        offsetLeft,
        offsetTop,
      })),
    );
    const intruder = marks.find(({ title }) => /^5 files in \\WINDOWS\\system32, 3 Apr 2012/.test(title));
    const largeEpisodes = marks.filter(({ title }) => /^\d,\d{3} files/.test(title));
    expect(largeEpisodes.length).toBeGreaterThan(2);
    expect(
      largeEpisodes.filter(({ className, offsetTop }) => className !== 'crowd' || offsetTop > intruder.offsetTop - 50),
    ).toEqual([]);
    // Seven idle years are compressed, so every tenth of the axis has a mark.
    expect(new Set(marks.map(({ offsetLeft }) => Math.floor(offsetLeft / 90))).size).toBeGreaterThanOrEqual(10);
    await resize(320);
    expect(await runInPage(findLayoutFaults)).toEqual([]);

    await fillControl(SEARCH, 'record 3022');
    expect([await getTexts(NAMES), await getText('.stations')]).toEqual([
      ['svchost.exe'],
      expect.stringContaining('Estimated original'),
    ]);
    await fillControl(SEARCH, await getText('.donors .name'));
    expect(await getTexts(NAMES)).toContain('svchost.exe');
    for (const search of ['1 Mar 2012', '3 Apr 2012', 'deleted']) {
      await fillControl(SEARCH, search);
      await runInPage(openAllDetails);
      const cards = await getTexts('.finding');
      expect(cards.filter((card) => !new RegExp(`\\b${search}`).test(card))).toEqual([]);
      if (search === '3 Apr 2012') expect(cards.length).toBeGreaterThanOrEqual(5);
    }
  });

  test('a model’s disagreement is shown, and model text is distinguished from checked text', async () => {
    const disagreeing = createAlteredScript('review', (review) => [
      ['review', { ...review, agrees: false, reason: '<b>Harmless</b>' }],
    ]);
    const script = (view) => (view.role === 'sceptic' ? disagreeing : replyHonestly)(view);
    const { directory: caseDirectory } = await runScripted(
      'anthropic',
      script,
      createCollection(createStompRecipe(['a.exe']), 'ws1'),
    );
    const { getText, getTexts, runInPage } = await openReport(await createReport(caseDirectory));
    await runInPage(() => document.querySelector('#trail .steps + .more').click());
    expect(await getText('.review-state')).toContain('The agent disputes 1 finding');
    for (const selector of ['.finding', '#review']) {
      expect(await getText(`${selector} .dispute`)).toMatch(
        /The model disagrees.*verdict stands.*unverified <b>Harmless<\/b>/,
      );
    }
    const steps = (await getTexts('#trail .steps > li')).map((step) => step.replace(/\s+/g, ' '));
    expect(steps).toEqual(
      expect.arrayContaining([
        expect.stringMatching(/^Hypothesis The model’s words, unverified Its times were forged.* a\.exe · ws1/),
        expect.stringMatching(/^Claim Record \d+ is \w+, by leaf 1\. Checked by code/),
        expect.stringMatching(/^Agrees (?!The model).*Checked by code/),
        expect.stringMatching(/^Disagrees The model’s words, unverified <b>Harmless/),
      ]),
    );
  });

  test('artifacts show their periods, and a search finds a file that occurs only in context events', async () => {
    const scan = await buildScanLeafBodies(createCollection(createStompRecipe(['a.exe'])));
    const [coverage] = scan.open.volumes;
    const toMorningTime = (date) => `${date}T08:00:00.0000000Z`;
    const createArtifactCoverage = (source, from, to) => ({
      source,
      path: '\\w',
      size: 1,
      sha256: 'a'.repeat(64),
      facts: 2,
      from: toMorningTime(from),
      to: toMorningTime(to),
    });
    const witnesses = [
      createArtifactCoverage('shortcut', '2021-03-01', '2021-03-02'),
      createArtifactCoverage('Sysmon', '2022-01-01', '2022-01-04'),
      createArtifactCoverage('shortcut', '2021-01-01', '2021-01-02'),
    ];
    const events = [
      {
        time: toMorningTime('2022-01-02'),
        source: 'Prefetch',
        event: 'ran',
        record: null,
        path: '\\Temp\\dropper.exe',
      },
    ];
    const around = [{ volume: coverage.volume, group: scan.findings[0].judgement.group, events }];
    const openCase = await createSignedCase([
      { ...scan, open: { ...scan.open, volumes: [{ ...coverage, witnesses }] }, close: { ...scan.close, around } },
    ]);
    const { getText, getTexts, fillControl } = await openReport(await createReport(openCase));
    expect(await getText('#coverage')).toContain(
      'LNK 2 months: 1 Jan 2021, 08:00:00 to 2 Mar 2021, 08:00:00 · 2 files read, 4 timestamps used Sysmon 3 days: 1 Jan 2022',
    );
    expect(await getTexts('.track:nth-of-type(3) .bar')).toHaveLength(2);
    await fillControl(SEARCH, 'dropper');
    expect(await getText('.results')).toBe(
      '\\Temp\\dropper.exe appears on 2 Jan 2022, 08:00:00, in what happened around a.exe.',
    );
  });

  test('a name with markup and control characters is rendered as escaped text', async () => {
    const openCase = await createSignedCase([], { examiner: HOSTILE_NAME });
    const { findings } = await scanImage(openCase, writeHostileCollection(), { name: HOSTILE_NAME });
    await openCase.appendAll([
      createNoteBody(findings, 'benign', HOSTILE_NAME),
      createDisputeBody(findings[0], HOSTILE_NAME),
    ]);
    const { page, getText, runInPage } = await openReport(await createReport(openCase));
    await runInPage(openAllDetails);
    expect(await page.locator(`${NAMES}, .hosts strong`).allTextContents()).toEqual(
      expect.arrayContaining([ESCAPED_HOSTILE_NAME, ESCAPED_HOSTILE_NAME]),
    );
    expect(await page.locator('main').innerHTML()).not.toMatch(UNSAFE_PATTERN);
    expect([await page.locator('img').count(), await getText('.seal')]).toEqual([
      0,
      expect.stringMatching(/^Verified/),
    ]);
  });

  test('a long list is paginated, sorts, opens by keyboard and by link, and prints in full', async () => {
    const names = Array.from({ length: 120 }, (_, index) => `file-${String((index * 7) % 120).padStart(3, '0')}.txt`);
    const path = await createReport(
      await createSignedCase([await buildScanLeafBodies(createCollection(createStompRecipe(names)))]),
    );
    const { page, getText, getTexts, fillControl, runInPage } = await openReport(path, { hash: '#finding-1-110' });
    expect([await runInPage(isOnScreen, '#finding-1-110[open]'), (await getTexts(NAMES)).length < 50]).toEqual([
      true,
      true,
    ]);
    await fillControl(ORDER, 'Path');
    expect(await getTexts(NAMES)).toEqual(names.toSorted().slice(0, 20));
    await page.locator(ORDER).focus();
    for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
    expect(await getTexts('.finding[open]')).toEqual([]);
    await page.locator('.results .more:visible').click();
    expect(await getTexts(NAMES)).toEqual(names.toSorted());
    await runInPage(() => dispatchEvent(new Event('beforeprint')));
    expect([(await getTexts(NAMES)).length, (await getTexts('.finding[open] .axis')).length]).toEqual([120, 100]);
    expect(await getText('.status')).toBe('120 findings');
  });

  test('text and marks meet the WCAG contrast ratios in the light, dark and high-contrast themes', async () => {
    const { page, runInPage } = await openReport(await getDemoReport());
    await runInPage(openAllDetails);
    const defaultMedia = { contrast: 'no-preference', forcedColors: 'none' };
    for (const colorScheme of ['light', 'dark']) {
      for (const [mediaFeatures, minContrast] of [
        [{}, 4.5],
        [{ contrast: 'more' }, 7],
        [{ forcedColors: 'active' }, 7],
      ]) {
        await page.emulateMedia({ colorScheme, ...defaultMedia, ...mediaFeatures });
        const { backgroundLuminance, text, marks } = await runInPage(measureContrasts);
        const setting = JSON.stringify([colorScheme, mediaFeatures]);
        expect(backgroundLuminance < 0.5, setting).toBe(colorScheme === 'dark');
        expect(text, setting).toBeGreaterThanOrEqual(minContrast);
        expect(marks, setting).toBeGreaterThanOrEqual(3);
      }
    }
    await page.emulateMedia({ media: 'print', ...defaultMedia });
    expect((await runInPage(measureContrasts)).backgroundLuminance).toBe(1);
    await page.emulateMedia({ media: null, colorScheme: 'light' });
  });

  test('the Terms section matches docs/glossary.md, each defined once', async () => {
    const { page, getTexts } = await openReport(await getDemoReport());
    const rows = readFileSync(join(ROOT, 'docs/glossary.md'), 'utf8')
      .split('\n')
      .filter((line) => /^\| (?!Term |-)/.test(line))
      .map((line) =>
        line
          .replaceAll('`', '')
          .split('|')
          .slice(1, 3)
          .map((cell) => cell.trim()),
      );
    const terms = await page.locator('.terms dt, .terms dd').allTextContents();
    expect(terms).toEqual(rows.flat());
    expect(new Set(rows.map(([term]) => term)).size).toBe(rows.length);
    expect((await getTexts('.tiles p'))[1]).toMatch(/^A source shows the change on an existing file/);
  });
});

let demo: Promise<string>;
function getDemoReport() {
  demo ??= (async () => {
    const openCase = await createSignedCase([]);
    const { findings } = await scanImage(openCase, createCollection(DEMO_RECIPE));
    const notes = ['benign', 'malicious'].map((decision) => createNoteBody([findings[0]], decision, 'So it is.'));
    await openCase.appendAll([
      ...notes,
      createNoteBody([findings[1]], 'benign', 'Ours.'),
      createDisputeBody(findings[1], 'No.'),
    ]);
    return createReport(openCase);
  })();
  return demo;
}
