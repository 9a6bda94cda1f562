import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { afterAll, afterEach, beforeAll } from 'vitest';
import { findProgram } from '../support/environment.ts';
import { launchFirefox } from './firefox.ts';

const CHROMIUM_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
];

/** Launchers by program name. Each returns one tab, and appends every request, error and dialog to `problems`. */
export const BROWSERS = { chromium: launchChromium, 'firefox-esr': launchFirefox };

async function launchChromium(problems) {
  const browser = await chromium.launch({ executablePath: findProgram('chromium'), args: CHROMIUM_FLAGS });
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  page.on('request', (request) => request.isNavigationRequest() || problems.push(request.url()));
  page.on('console', (message) => problems.push(message.text()));
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('dialog', (dialog) => problems.push(dialog.message()) && dialog.dismiss());
  return {
    page,
    goto: (url) => page.goto(url),
    evaluate: (source) => page.evaluate(source),
    resize: (width) => page.setViewportSize({ width, height: 800 }),
    click: (selector) => page.locator(selector).first().click(),
    pdf: () => page.pdf({ format: 'A4' }),
    close: () => browser.close(),
  };
}

/** Starts a browser for the enclosing suite, and returns a function that opens a report. Any problem fails the test. */
export function useBrowser(name = 'chromium') {
  const problems = [];
  let tab: Awaited<ReturnType<typeof launchChromium>>;
  beforeAll(async () => {
    tab = await BROWSERS[name](problems);
  });
  afterEach(({ expect }) => expect(problems.splice(0)).toEqual([]));
  afterAll(() => tab.close());

  const runInPage = (code, ...args) => tab.evaluate(`(${code})(...${JSON.stringify(args)})`);
  const getTexts = (selector) => runInPage(getVisibleTexts, selector);
  return async (path, { width = 1200, hash = '' } = {}) => {
    await tab.resize(width);
    await tab.goto('about:blank');
    await tab.goto(pathToFileURL(path).href + hash);
    return {
      ...tab,
      state: await runInPage(waitForPageState),
      runInPage,
      getTexts,
      /** Returns the text of the first match of `selector`, on one line. */
      getText: async (selector) => (await getTexts(selector))[0]?.replace(/\s+/g, ' '),
      fillControl: (selector, value) => runInPage(fillControl, selector, value),
      goBack: () => runInPage(goBack),
    };
  };
}

// The functions below run in the page.

async function waitForPageState() {
  const { dataset } = document.querySelector('main');
  while (!dataset.state) await new Promise((resolve) => setTimeout(resolve, 10));
  return dataset.state;
}

function getVisibleTexts(selector) {
  // biome-ignore lint/performance/useDomNodeTextContent: the tests are about what a reader sees
  return [...document.querySelectorAll(selector)].map((element) => element.innerText);
}

function fillControl(selector, value) {
  const control = document.querySelector(selector);
  control.value = value;
  control.dispatchEvent(new Event('input', { bubbles: true }));
}

/** Waits after `popstate`, because the browser restores the scroll position after that event. */
function goBack() {
  history.back();
  return new Promise((resolve) => addEventListener('popstate', () => setTimeout(resolve, 100), { once: true }));
}
