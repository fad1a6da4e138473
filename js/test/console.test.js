import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'node:test';
import { launch } from './chromium.js';
import { buildGo, record, scratch } from './rig.js';

const token = 'a-token-for-the-test';
const markup = '<img src=x onerror="document.title=1">';

test('the console', async (t) => {
  const browser = await launch(t);
  if (!browser) return;
  // The first request with each key meets the fault that its body names.
  const upstream = await record(t, (response, n) => {
    const { key, body } = upstream.seen[n - 1];
    if (runs(key) > 1) response.writeHead(201).end();
    else if (body === 'hang up') response.destroy();
    else response.writeHead(401).end();
  });
  const runs = (key) => upstream.seen.filter((request) => request.key === key).length;

  const flags = ['--listen=127.0.0.1:0', '--admin=127.0.0.1:0', '--store=memory:', '--defer=/', `--upstream=${upstream.url}`];
  const env = { ...process.env, ONCEWARD_ADMIN_TOKEN: token, ONCEWARD_JOURNAL: scratch(t), ONCEWARD_LOG_FORMAT: 'json' };
  const proxy = spawn(buildGo(t, './cmd/onceward'), ['proxy', ...flags], { env });
  t.after(() => proxy.kill('SIGKILL'));
  let log = '';
  proxy.stderr.on('data', (text) => (log += text));
  const [front, admin] = String((await once(proxy.stdout, 'data'))[0]).match(/http:\S+/g);
  const post = (key, body) =>
    fetch(`${front}/pay?card=secret`, {
      method: 'POST',
      body,
      headers: { 'Idempotency-Key': key, Prefer: 'respond-async', Authorization: 'secret' },
    });
  await Promise.all([post(markup, 'hang up'), post('lost', 'hang up'), post('refused', 'secret'), post('unwanted', 'secret')]);

  const page = await browser.newPage();
  const faults = [];
  let received = '';
  page.on('pageerror', (error) => faults.push(error));
  page.on(
    'response',
    (response) =>
      response.url().includes('/api/') &&
      response.text().then(
        (text) => (received += text),
        () => {},
      ),
  );
  await page.goto(admin);
  const button = (name) => page.getByRole('button', { name, exact: true });
  const until = (id, text) => page.locator(`#${id}`).filter({ hasText: text }).waitFor();
  const act = async (name, confirm) => {
    await button(name).click();
    await button(confirm).click();
    await button(name).waitFor({ state: 'detached' });
  };

  await t.test('asks for the token', async () => {
    await page.getByLabel('Admin token').fill('wrong');
    await page.keyboard.press('Enter');
    await until('login-error', 'not the token');
    await page.keyboard.type(`${token}\n`);
    await Promise.all([until('in-doubt', /^2$/), until('failed', /^4$/)]);
  });

  await t.test('records "it happened" by keyboard, for a key that holds HTML', async () => {
    await button(`It happened: ${markup}`).focus();
    await page.waitForResponse(/status/); // a refresh must not take the focus away
    await page.keyboard.press('Enter');
    assert.equal(await page.locator('#ask-key').textContent(), markup);
    await page.keyboard.press('ControlOrMeta+A');
    for (const input of ['201', 'Tab', '{"id":7}', 'Tab', 'Tab', 'Enter']) {
      await (/^[A-Z]/.test(input) ? page.keyboard.press(input) : page.keyboard.type(input));
    }
    await Promise.all([until('in-doubt', /^1$/), until('failed', /^3$/)]);
    const replay = await post(markup, 'hang up');
    assert.deepEqual([replay.status, await replay.json(), runs(markup)], [201, { id: 7 }, 1]);
  });

  await t.test('does nothing when cancelled', async () => {
    await button('Discard: refused').click();
    await page.keyboard.press('Escape');
    assert.equal(await page.evaluate(() => document.activeElement.ariaLabel), 'Discard: refused');
  });

  await t.test('sends again after "it did not" and "retry", and not after "discard"', async () => {
    await act('Discard: unwanted', 'Discard for good');
    await act('It did not: lost', 'Let it run again');
    await act('Retry: refused', 'Send again');
    await Promise.all([until('in-doubt', /^0$/), until('failed', /^0$/), until('pending', /^0$/), until('total-0', /^2$/)]);
    assert.deepEqual(['lost', 'refused', 'unwanted'].map(runs), [2, 2, 1]);
  });

  await t.test('finds a key by its start', async () => {
    await page.keyboard.press('/');
    await page.keyboard.type('<img\n');
    await until('result-rows', `${markup}POST /paydone answered 201`);
  });

  await t.test('has shown text as text and no credentials, and logged each action', async () => {
    assert.deepEqual([await page.title(), await page.locator('main img, dialog img').count(), faults], ['Onceward', 0, []]);
    assert.match(received, /refused/);
    assert.doesNotMatch(received + log, /secret|a-token/);
    const actions = log.split('\n').filter((line) => line.includes('console action'));
    assert.deepEqual(
      actions.map((line) => JSON.parse(line).action),
      ['resolve', 'discard', 'resolve', 'retry'],
    );
  });
});
