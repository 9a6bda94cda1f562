import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { ws as WebSocket } from 'playwright-core/lib/utilsBundle';
import { createTempDirectory, findProgram } from '../support/environment.ts';

// Playwright needs a patched Firefox, so this module implements the WebDriver BiDi commands that the tests use.

const OFFLINE_PREFERENCES = {
  'network.dns.disabled': true,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
};

export async function launchFirefox(problems) {
  const profile = createTempDirectory();
  const settings = Object.entries(OFFLINE_PREFERENCES).map(([name, value]) => `user_pref("${name}", ${value});\n`);
  writeFileSync(join(profile, 'user.js'), settings.join(''));
  const args = ['--headless', '--no-remote', '--profile', profile, '--remote-debugging-port', '0', 'about:blank'];
  const child = spawn(findProgram('firefox-esr'), args, {
    env: { ...process.env, HOME: profile },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const send = await connectBidi(await readBidiAddress(child), ({ text }) => problems.push(text));
  await send('session.new', { capabilities: {} });
  const { context } = await send('browsingContext.create', { type: 'tab' });
  await send('session.subscribe', { events: ['log.entryAdded'], contexts: [context] });

  async function evaluate(source) {
    const expression = `(async () => JSON.stringify((await ${source}) ?? null))()`;
    const { result, exceptionDetails } = await send('script.evaluate', {
      expression,
      target: { context },
      awaitPromise: true,
    });
    if (exceptionDetails) throw new Error(exceptionDetails.text);
    return JSON.parse(result.value);
  }
  return {
    evaluate,
    goto: (url) => send('browsingContext.navigate', { context, url, wait: 'complete' }),
    resize: (width) => send('browsingContext.setViewport', { context, viewport: { width, height: 800 } }),
    click: (selector) => evaluate(`document.querySelector(${JSON.stringify(selector)}).click()`),
    pdf: async () => Buffer.from((await send('browsingContext.print', { context })).data, 'base64'),
    close: () => Promise.all([once(child, 'exit'), send('browser.close', {})]),
  };
}

async function readBidiAddress(child) {
  for await (const line of createInterface(child.stderr)) {
    const [, address] = /WebDriver BiDi listening on (\S+)/.exec(line) ?? [];
    if (address) {
      child.stderr.resume();
      return address;
    }
  }
  throw new Error('Firefox exited before printing its WebDriver BiDi address');
}

async function connectBidi(address, onEvent) {
  const socket = new WebSocket(`${address}/session`);
  await once(socket, 'open');
  const pendingRequests = [];
  socket.on('message', (data) => {
    const { type, id, result, message, params } = JSON.parse(data);
    if (type === 'event') onEvent(params);
    else if (type === 'error') pendingRequests[id].reject(new Error(message));
    else pendingRequests[id].resolve(result);
  });
  return (method, params) =>
    new Promise((resolve, reject) => {
      socket.send(JSON.stringify({ id: pendingRequests.push({ resolve, reject }) - 1, method, params }));
    });
}
