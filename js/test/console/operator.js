import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after } from 'node:test';
import { launch } from '../chromium.js';
import { tokens } from './site.js';

export const markup = '<img src=x onerror="document.title=1">';

const closers = [];
const browser = await launch({ after: (close) => closers.push(close), skip: assert.fail });
const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
after(() => Promise.all(closers.map((close) => close())));

/** Opens a console in a new tab, and signs in with a token or, at the Go service, as a user. */
export async function open(t, url, { hash = '', token = tokens.first, user } = {}) {
  if (user) await context.addCookies([{ name: 'user', value: user, url }]);
  const page = await context.newPage();
  t.after(() => page.close());
  const faults = [];
  page.on('pageerror', (error) => faults.push(error));
  await page.goto(url + hash);
  if (token && !user) {
    await page.getByLabel('Admin token').fill(token);
    await page.keyboard.press('Enter');
    await page.getByRole('button', { name: 'Sign out' }).waitFor();
  }

  const dialog = page.getByRole('dialog');
  const button = (name) => page.getByRole('button', { name, exact: true });
  /** Waits for a text, and if it does not come, says what was there. */
  const see = (selector, text) =>
    page
      .locator(selector)
      .filter({ hasText: text })
      .first()
      .waitFor()
      .catch(async () => assert.fail(`no ${selector} has ${text} in:\n${await page.locator('body').innerText()}`));
  /** Does something that leads to another view, and waits until this one has gone. */
  const leave = async (action) => {
    const view = await page.locator('main > *').first().elementHandle();
    await action();
    await view.waitForElementState('hidden');
  };
  const enter = async (field, text) => {
    await field.fill(text);
    await leave(() => field.press('Enter'));
  };
  return {
    page,
    dialog,
    button,
    see,
    rows: page.locator('main section').first().locator('tbody tr'),
    follow: (name) => leave(() => page.getByRole('link', { name, exact: true }).first().click()),
    tile: (title, figure) => see(`.tile[data-id="${title}"] b`, new RegExp(`^${figure}$`)),
    search: (text) => enter(page.getByLabel('Find a key'), text),
    filter: (name, text) => enter(page.getByRole('textbox', { name, exact: true }), text),
    async confirm(name, fields = {}) {
      for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label).fill(value);
      await dialog.getByRole('button', { name, exact: true }).click();
    },
    /** Presses Tab until the focus is on the control with this name. */
    async tabTo(name) {
      for (let presses = 0; presses < 60; presses++) {
        await page.keyboard.press('Tab');
        const focused = await page.evaluate(() => {
          const control = document.activeElement;
          return (control.ariaLabel ?? (control.labels?.[0] ?? control).textContent).trim();
        });
        if (focused === name) return;
      }
      assert.fail(`Tab does not reach ${name}`);
    },
    /**
     * Checks that the view fits a desktop and a phone, that no buttons touch, and that text has stayed text.
     * It saves pictures if CONSOLE_SHOTS names a folder.
     */
    async tidy(name) {
      for (const [look, width, colorScheme] of [
        ['phone', 375, 'light'],
        ['dark', 1280, 'dark'],
        ['light', 1280, 'light'],
      ]) {
        await page.setViewportSize({ width, height: 800 });
        await page.emulateMedia({ colorScheme });
        assert.deepEqual(await page.evaluate(blemishes), [], `${name}, ${look}`);
        const folder = process.env.CONSOLE_SHOTS;
        if (folder) await page.screenshot({ path: join(folder, `${name}-${look}.png`) });
      }
      assert.deepEqual([await page.title(), await page.locator('img').count(), faults], ['Onceward', 1, []]);
    },
  };
}

/** Runs in the page. */
function blemishes() {
  const boxes = [...document.querySelectorAll('html, dialog, .card, td')];
  const overflowing = boxes.filter((box) => box.scrollWidth > box.clientWidth + 1);
  const touching = [...document.querySelectorAll('button + button')].filter((button) => {
    const [a, b] = [button.previousElementSibling, button].map((element) => element.getBoundingClientRect());
    return b.left - a.right < 4 && b.top - a.bottom < 4;
  });
  return [...overflowing, ...touching].map((element) => element.outerHTML.slice(0, 120));
}
