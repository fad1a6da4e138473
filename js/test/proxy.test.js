// Real clients, over a link that loses responses, through the real proxy, to an Express app that knows nothing of keys.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import cors from 'cors';
import express from 'express';
import multer from 'multer';
import Stripe from 'stripe';
import { wrapFetch } from '../dist/esm/index.js';
import { launch } from './chromium.js';
import { buildGo, listen, lossyLink, root, startProxy } from './rig.js';

async function startShop(t, program, losses, ...flags) {
  const orders = [];
  const app = express();
  app.use(cors({ origin: true, allowedHeaders: ['Content-Type'] }), express.json(), express.urlencoded(), multer().any());
  app.get('/', (_, res) => res.send('<script src="axios.js"></script><script src="onceward.js"></script>'));
  app.get('/axios.js', (_, res) => res.sendFile('node_modules/axios/dist/axios.min.js', { root }));
  app.get('/onceward.js', (_, res) => res.sendFile(join('dist', 'onceward.min.js'), { root }));
  app.post(['/orders', '/v1/charges'], (req, res) => {
    const id = orders.push(req.body.item ?? req.body.amount);
    setTimeout(() => res.status(Number(req.query.status ?? 201)).json({ id }), Number(req.query.takes ?? 0));
  });
  app.post('/echo', (req, res) => res.json(req.get('Idempotency-Key') ?? null));
  const upstream = await listen(t, app);
  const link = await lossyLink(t, await startProxy(t, program, upstream.url, ...flags), losses);
  return { orders, upstream, ...link };
}

/** Checks that each order was made once, although it was sent several times, always with the same bytes. */
function assertOnce(shop, orders, sends) {
  assert.deepEqual(shop.orders, orders);
  assert.deepEqual(
    [...shop.sent.values()].map((bodies) => [bodies.length, new Set(bodies).size]),
    orders.map(() => [sends, 1]),
  );
}

/** Opens a page on plain HTTP, which is no secure context. */
async function open(t, browser, shop) {
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(shop.url.replace('127.0.0.1', 'shop.test'));
  await page.evaluate(() => {
    window.viaXHR = (url, body, prepare = () => {}) =>
      new Promise((resolve) => {
        const xhr = new XMLHttpRequest();
        const events = [];
        for (const type of ['loadstart', 'load', 'error', 'timeout', 'abort']) xhr[`on${type}`] = () => events.push(type);
        xhr.onreadystatechange = () => xhr.readyState === 4 && events.push('done');
        xhr.onloadend = () => resolve({ status: xhr.status, events: events.join(' ') });
        xhr.open('POST', url);
        if (typeof body === 'string') xhr.setRequestHeader('Content-Type', 'application/json');
        prepare(xhr);
        xhr.send(body);
      });
  });
  return page;
}

async function placeOrders(adapter) {
  const options = { firstDelay: 1, maxAttempts: 6 };
  const instance = axios.create();
  if (adapter.includes('patch')) onceward.patchGlobals(options);
  if (adapter.includes('interceptor')) onceward.interceptAxios(instance, options);
  const send = adapter.includes('wrapper') ? onceward.wrapFetch(fetch, options) : fetch;
  const form = new FormData();
  form.append('item', 'milk');
  form.append('photo', new File(['pixels'], 'milk.png'));
  const statuses = [typeof crypto.randomUUID];
  for (const body of ['{"item":"tea"}', form]) {
    const headers = body === form ? {} : { 'Content-Type': 'application/json' };
    if (adapter.startsWith('fetch')) statuses.push((await send('/orders', { method: 'POST', body, headers })).status);
    if (adapter.startsWith('XHR')) statuses.push((await viaXHR('/orders', body)).status);
    if (adapter.startsWith('axios')) statuses.push((await instance.post('/orders', body, { headers })).status);
  }
  return statuses;
}

test('behind the proxy', async (t) => {
  const program = buildGo(t, './cmd/onceward');

  await t.test('the Go transport makes each order once', async (t) => {
    const shop = await startShop(t, program, 2);
    const { stdout } = await promisify(execFile)(buildGo(t, './examples/client'), [`${shop.url}/orders`]);
    assert.equal(stdout, '201 {"id":1}\n201 {"id":2}\n');
    assertOnce(shop, ['tea', 'milk'], 3);
  });

  await t.test("Stripe's client makes one charge", async (t) => {
    const shop = await startShop(t, program, 1);
    const { hostname, port } = new URL(shop.url);
    const stripe = new Stripe('not-a-key', { host: hostname, port, protocol: 'http', maxNetworkRetries: 2, telemetry: false });
    const charge = await stripe.charges.create({ amount: 500, currency: 'eur' });
    assert.deepEqual([charge.id, charge.lastResponse.headers['idempotent-replayed']], [1, 'true']);
    assertOnce(shop, ['500'], 2);
  });

  await t.test('a timeout and then "in progress" end with the result', async (t) => {
    const shop = await startShop(t, program, 0, '--wait=0');
    const send = wrapFetch(fetch, { attemptTimeout: 300, firstDelay: 1, maxAttempts: 20 });
    const response = await send(`${shop.url}/orders?takes=1000`, { method: 'POST', body: new URLSearchParams('item=tea') });
    assert.deepEqual([response.status, response.headers.get('Idempotent-Replayed'), shop.orders], [201, 'true', ['tea']]);
  });

  const browser = await launch(t);
  if (!browser) return;

  for (const adapter of [
    'fetch wrapper',
    'fetch patch',
    'XHR patch',
    'axios interceptor',
    'axios patch',
    'axios interceptor and patch',
  ]) {
    await t.test(`in Chromium, ${adapter} makes each order once`, async (t) => {
      const shop = await startShop(t, program, 3);
      assert.deepEqual(await (await open(t, browser, shop)).evaluate(placeOrders, adapter), ['undefined', 201, 201]);
      assertOnce(shop, ['tea', 'milk'], 4);
    });
  }

  await t.test('an XMLHttpRequest hears only of its last attempt', async (t) => {
    const shop = await startShop(t, program, 0, '--wait=0');
    const got = await (await open(t, browser, shop)).evaluate(async () => {
      let undo = onceward.patchGlobals({ firstDelay: 1, maxAttempts: 20 });
      const slow = await viaXHR('/orders?takes=1000', '{"item":"tea"}', (xhr) => Object.assign(xhr, { timeout: 300 }));
      const replayed = await viaXHR('/orders?status=500', '{"item":"milk"}');
      undo();
      undo = onceward.patchGlobals({ firstDelay: 1e9, maxDelay: 1e9, maxAttempts: 2 });
      const aborted = await viaXHR('/orders?status=429', '{"item":"gin"}', (xhr) => setTimeout(() => xhr.abort(), 500));
      return [slow, replayed, aborted.events.split(' ').at(-1)];
    });
    const events = 'loadstart done load';
    assert.deepEqual(got, [{ status: 201, events }, { status: 500, events }, 'abort']);
    assert.deepEqual(shop.orders.slice(0, 2), ['tea', 'milk']);
    assert.equal([...shop.sent.values()][1].length, 2);
  });

  await t.test('a retry keeps its URL when the page moves on, and ends when the page is stopped', async (t) => {
    const shop = await startShop(t, program, 1);
    const got = await (await open(t, browser, shop)).evaluate(async () => {
      onceward.patchGlobals({ firstDelay: 1, maxAttempts: 6 });
      const both = (url) => [
        viaXHR(url, '{}'),
        fetch(url, { method: 'POST', body: new URLSearchParams('item=tea') }).catch((e) => e),
      ];
      const moved = both('orders');
      history.pushState(null, '', '/elsewhere/');
      const statuses = (await Promise.all(moved)).map((answer) => answer.status);
      const stopped = viaXHR('/orders?takes=5000', '{}', (xhr) =>
        xhr.addEventListener('loadstart', () => setTimeout(() => stop())),
      );
      return [...statuses, (await stopped).events];
    });
    assert.deepEqual(got, [201, 201, 'loadstart abort']);
  });

  await t.test('a double click makes one order', async (t) => {
    const shop = await startShop(t, program, 0);
    await (await open(t, browser, shop)).evaluate(() => {
      onceward.patchGlobals({ reuseKeys: true });
      return Promise.all([1, 2].map(() => viaXHR('/orders?takes=100', '{"item":"tea"}')));
    });
    assertOnce(shop, ['tea'], 2);
  });

  await t.test('the patch keeps to its origins, does not retry unasked, and can be undone', async (t) => {
    const [home, away] = [await startShop(t, program, 0), await startShop(t, program, 0)];
    const got = await (await open(t, browser, home)).evaluate(async (away) => {
      const before = [fetch, XMLHttpRequest];
      const keyed = async (url) => [
        (await (await fetch(url, { method: 'POST' })).json()) !== null,
        (await axios.post(url)).data !== null,
      ];
      const undo = onceward.patchGlobals();
      const results = [await keyed('/echo'), await keyed(`${away}/echo`), (await viaXHR('/orders?status=429', '{}')).status];
      undo();
      return [...results, await keyed('/echo'), before[0] === fetch && before[1] === XMLHttpRequest];
    }, away.url);
    assert.deepEqual(got, [[true, true], [false, false], 429, [false, false], true]);
    assert.equal(home.orders.length, 1);
  });

  await t.test("an allowed origin can send keys, see replays and read the proxy's errors", async (t) => {
    const home = await startShop(t, program, 0);
    const page = await open(t, browser, home);
    const post = (shop, item) =>
      page.evaluate(
        ([url, item]) =>
          fetch(`${url}/orders`, {
            method: 'POST',
            headers: { 'Idempotency-Key': 'k' },
            body: new URLSearchParams({ item }),
          }).then(
            async (r) => `${r.status} ${r.headers.get('Idempotent-Replayed')} ${(await r.json()).type}`,
            () => 'blocked',
          ),
        [shop.url, item],
      );
    assert.equal(await post(await startShop(t, program, 0, '--cors-origin=http://other.test'), 'tea'), 'blocked');
    const api = await startShop(t, program, 0, `--cors-origin=${new URL(page.url()).origin}`);
    assert.equal(await post(api, 'tea'), '201 null undefined');
    assert.equal(await post(api, 'tea'), '201 true undefined');
    assert.equal(await post(api, 'gin'), '422 null urn:onceward:key-reused');
    const down = await startShop(t, program, 0, '--cors-origin=*');
    down.upstream.stop();
    assert.equal(await post(down, 'tea'), '502 null urn:onceward:upstream-unreachable');
  });
});
