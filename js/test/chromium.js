import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

/** Starts headless Chromium, in which every name under .test is loopback. Without it, it skips the test, or in CI fails. */
export async function launch(t) {
  const executablePath = process.env.PATH.split(delimiter)
    .flatMap((dir) => [join(dir, 'chromium'), join(dir, 'chromium-browser')])
    .find(existsSync);
  if (!executablePath) {
    const why = 'chromium is missing: install the package chromium, or run scripts/test';
    if (process.env.CI === 'true') throw new Error(why);
    return t.skip(why);
  }
  const browser = await chromium.launch({
    executablePath,
    args: [
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-gpu',
      '--disable-sync',
      '--no-proxy-server',
      '--host-resolver-rules=MAP *.test 127.0.0.1',
    ],
  });
  t.after(() => browser.close());
  return browser;
}
