import { execFileSync, spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { buildCase, createStompRecipe, writeCollection } from '../../synthetic-case/index.ts';
import { ensureInput } from '../inputs.ts';
import { CLI, createTempDirectory, printTiming, summarizeTimings, timeCall, timeUnstomp } from '../measure.ts';

const STOMP_COUNT = 10_000;
const RUN_COUNT = 3;

const names = Array.from({ length: STOMP_COUNT }, (_, index) => `file-${index}.txt`);
const evidence = ensureInput(`stomps-${STOMP_COUNT}`, (path) =>
  writeCollection(buildCase(createStompRecipe(names)), path),
);
const caseDirectory = createTempDirectory();
const reportPath = join(caseDirectory, 'report.html');
spawnSync(process.execPath, [CLI, 'scan', evidence, '--case', caseDirectory], { stdio: 'ignore' });
const reportTiming = timeUnstomp(['report', caseDirectory, '--out', reportPath], RUN_COUNT);
printTiming('report on 10,000 stomped files', reportTiming, `${Math.round(statSync(reportPath).size / 2 ** 20)} MiB`);

const browser = await chromium.launch({
  executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
  args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'],
});
const page = await browser.newPage();
const openReport = async () => {
  await page.goto(pathToFileURL(reportPath).href);
  await page.waitForSelector('main[data-state="verified"]', { timeout: 300_000 });
};
printTiming('opening it in Chromium, verification included', await timeCall(openReport, RUN_COUNT));

/** Times the control at `selector` from its input event to completed layout, once for each of `values`. */
async function timeControl(selector: string, values: readonly string[]) {
  const seconds = await page.locator(selector).evaluate(
    (control: HTMLInputElement, values) =>
      values.map((value) => {
        const start = performance.now();
        control.value = value;
        control.dispatchEvent(new Event('input', { bubbles: true }));
        document.body.getBoundingClientRect();
        return (performance.now() - start) / 1000;
      }),
    values,
  );
  return summarizeTimings(seconds);
}
printTiming('a search', await timeControl('.controls input', ['f', 'file-9', 'file-99 txt', 'nothing', '']));
const sortSelector = '.controls label:last-child select';
// Omit the first option, which is already selected.
const sortOrders = await page
  .locator(sortSelector)
  .evaluate((select: HTMLSelectElement) => Array.from(select.options, ({ value }) => value).slice(1));
printTiming('a sort', await timeControl(sortSelector, sortOrders));
printTiming(
  'following a link to a finding far down',
  await timeCall(async () => {
    await page.evaluate((id) => location.assign(id), `#finding-1-${STOMP_COUNT / 2}`);
    await page.waitForSelector(`#finding-1-${STOMP_COUNT / 2}[open]`);
  }, 1),
);
printTiming(
  'preparing to print it all',
  await timeCall(() => page.evaluate(() => dispatchEvent(new Event('beforeprint'))), 1),
);
await browser.close();
